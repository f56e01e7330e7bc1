import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesirt as irt


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_the_forest_has_each_group_beside_its_interval(fit):
    ax = irt.plot.groups(fit, irt.metrics.Linear(500, 100), ci_prob=0.95).axes[0]
    assert rows(ax) == ["high", "middle", "low"]
    assert ax.yaxis_inverted()
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    assert_allclose(ends, np.add.outer([560, 500, 440], [-9.8, 9.8]), atol=2)


def test_the_forest_of_some_groups(fit):
    assert rows(irt.plot.groups(fit, groups=["low", "high"]).axes[0]) == ["high", "low"]


def test_a_row_above_a_column_has_probability_one(fit):
    ax = irt.plot.contrasts(fit).axes[0]
    assert rows(ax) == ["high", "middle", "low"]
    assert ax.images[0].get_array().tolist() == [[None, 1, 1], [0, None, 1], [0, 0, None]]


def test_one_group_has_no_contrasts(lsat):
    with pytest.raises(irt.ModelError, match="two groups"):
        irt.plot.contrasts(lsat)


def test_ranks_cross_where_a_metric_rewards_spread(make_fit, items):
    fit = make_fit(items, {"narrow": 0.2, "wide": 0.0})
    fit.idata["posterior"]["trait_sd"].values[..., 1] += 1
    ax = irt.plot.ranks(fit, {"theta": "theta", "exp": np.exp}).axes[0]
    assert rows(ax) == ["narrow (1)", "wide (2)"]
    assert rows(ax.child_axes[0]) == ["(1) wide", "(2) narrow"]
    assert [list(line.get_ydata()) for line in ax.lines[:2]] == [[0, 1], [1, 0]]
