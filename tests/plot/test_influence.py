import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesirt as irt


@pytest.fixture(scope="module")
def study(lsat):
    tight = lsat.model.replace(priors={"a": irt.Prior("LogNormal", mu=0, sigma=0.1)})
    return irt.prior_study({"default": lsat.model, "_tight": tight}, random_seed=1)


def test_the_prior_bars_are_the_prior_quantiles(study):
    bars = irt.plot.priors(study.fits["_tight"], ci_prob=0.9).axes[0].patches
    ends = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in bars]
    assert_allclose(ends, np.exp([[-0.1645, 0.1645]] * 5), atol=0.03)


def test_a_tight_prior_lies_right_of_the_threshold(study):
    left, right = irt.plot.sensitivity(study.fits["_tight"]).axes
    assert left.lines[0].get_label() == "a"
    assert left.lines[0].get_xdata().min() > 0.05
    assert right.get_yticklabels()[0].get_text().startswith("a[")


def test_a_sensitivity_table_keeps_its_metric(lsat):
    with pytest.raises(irt.ModelError, match="theta"):
        irt.plot.sensitivity(irt.sensitivity(lsat), metric="delta")


def test_each_variant_is_drawn_in_its_item_row(study):
    figure = irt.plot.prior_study(study)
    names = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["default", "_tight"]
    for line, fit in zip(figure.axes[0].lines, study.fits.values(), strict=True):
        assert_allclose(line.get_xdata(), fit.items().loc[names, "a"])
