import pandas as pd
import pytest
from numpy.testing import assert_allclose

import bayesirt as irt


@pytest.fixture(scope="module")
def twins(make_fit):
    """The checks of a test whose item q3 repeats the answers to q1."""
    table = pd.DataFrame({"a": 1.0, "b": [0.1] * 8}).rename(index="q{}".format)
    fit = make_fit(table, {"all": 0.0}, per_group=1500)
    frame = fit.data.to_frame()
    data = irt.read(frame.assign(q3=frame["q1"]))
    return irt.check(irt.Fit(fit.specification, data, fit.idata))


def test_the_observed_scores_are_the_data(lsat):
    dots = irt.plot.check(lsat, "scores").axes[0].lines[1]
    assert_allclose(dots.get_ydata(), [0.012, 0.040, 0.114, 0.205, 0.321, 0.308])


def test_a_long_tests_scores_are_joined_into_ranges(large):
    middle, drawn = irt.plot.check(large, "scores").axes[0].lines[1].get_data()
    totals, half = large.data.to_frame().sum(axis=1), (middle[1] - middle[0]) / 2
    assert len(middle) <= 25
    assert_allclose(drawn, [((totals - x).abs() < half).mean() for x in middle])


def test_a_dependent_pair_is_crossed(twins):
    crosses = irt.plot.check(twins, "pairs").axes[0].lines[0].get_xydata().tolist()
    assert crosses == [[3, 1], [1, 3]]


def test_the_worst_items_come_first(twins):
    titles = [ax.get_title()[:2] for ax in irt.plot.check(twins, "rest_scores").axes]
    assert set(titles[:2]) == {"q1", "q3"}


def test_groups_are_compared_only_if_there_are_several(twins, fit):
    assert "Items by group" not in [ax.get_title() for ax in irt.plot.check(twins).axes]
    assert "Items by group" in [ax.get_title() for ax in irt.plot.check(fit).axes]


def test_options_that_cannot_be_met_are_refused(twins):
    with pytest.raises(irt.ModelError, match="rest_scores"):
        irt.plot.check(twins, "nope")
    with pytest.raises(irt.ModelError, match="ci_prob"):
        irt.plot.check(twins, ci_prob=0.5)
