import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr

import bayesirt as irt


def test_a_curve_on_delta_is_the_lds_curve(fit):
    delta, drawn = irt.plot.items(fit, "delta", items="v").axes[0].lines[0].get_data()
    beta = expit(0.6)
    assert_allclose(drawn, 1 / (1 + ((1 - delta) / delta * beta / (1 - beta)) ** 1.5), atol=0.005)


def test_the_curves_on_tau_average_to_the_diagonal(fit):
    lines = irt.plot.items(fit, "tau", overlay=True).axes[0].lines
    assert_allclose(
        np.mean([x.get_ydata() for x in lines], axis=0), lines[0].get_xdata(), atol=1e-3
    )


def test_the_observed_shares_follow_a_true_curve(fit, items):
    for ax, b in zip(irt.plot.items(fit).axes, items["b"], strict=True):
        theta, share = ax.lines[1].get_data()
        assert len(theta) > 10
        assert_allclose(share, expit(1.5 * (theta - b)), atol=0.04)


def test_the_observed_shares_leave_a_wrong_curve(make_fit):
    table = pd.DataFrame({"a": [0.3] + [1.5] * 29, "b": 0.1}).rename(index="q{}".format)
    true = make_fit(table, {"all": 0.0}, per_group=3000)
    idata = true.idata.copy(deep=True)
    idata["posterior"]["a"].values[..., 0] = 1.5
    wrong = irt.Fit(true.specification, true.data, idata)
    theta, share = irt.plot.items(wrong, items="q0").axes[0].lines[1].get_data()
    assert np.abs(share - expit(1.5 * (theta - 0.1))).max() > 0.15


def test_a_cross_loading_item_has_a_curve_on_each_dimension_and_no_dots(crossed):
    assert [len(ax.lines) for ax in irt.plot.items(crossed, items="e").axes] == [1, 1]


def test_a_long_test_says_which_items_are_shown(large):
    figure = irt.plot.items(large)
    assert len(figure.axes) == 24
    assert "24 of 500" in figure.get_suptitle()


def test_an_unknown_item_is_named(fit):
    with pytest.raises(ValueError, match="nope"):
        irt.plot.items(fit, items="nope")


def test_the_standard_error_on_delta(fit, items):
    delta, drawn = irt.plot.information(fit, "delta").axes[1].lines[0].get_data()
    p = expit(1.5 * (np.log(delta / (1 - delta))[:, None] - items["b"].to_numpy()))
    assert_allclose(drawn, delta * (1 - delta) / np.sqrt((2.25 * p * (1 - p)).sum(1)), rtol=0.02)


def test_the_metrics_against_theta(fit, items):
    (theta, delta), (_, tau), (_, rho) = (x.get_data() for x in irt.plot.metrics(fit).axes[0].lines)
    assert_allclose(delta, expit(theta))
    assert_allclose(tau, expit(1.5 * (theta[:, None] - items["b"].to_numpy())).mean(1), atol=0.005)
    assert_allclose(rho, ndtr(theta[:, None] - [-0.6, 0, 0.6]).mean(1), atol=0.005)
