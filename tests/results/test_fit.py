import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from results import made_up
from results.made_up import THETA, columns, curves, fit_of, flat, metric_values, summarised
from scipy import stats
from scipy.special import expit

import bayesirt as irt


def test_items_are_transformed_before_they_are_summarised():
    fit = fit_of(family="lds3", spread=0.4)
    on_delta, on_theta = fit.items(), fit.items("theta")
    for name, lds in [("a", "alpha"), ("b", "beta"), ("c", "gamma")]:
        values = flat(fit, name)
        assert_allclose(columns(on_theta, name), summarised(values))
        assert_allclose(
            columns(on_delta, lds), summarised(expit(values) if name == "b" else values)
        )
    assert list(on_delta)[-4:] == ["n", "p_correct", "item_rest_correlation", "flag"]
    assert "c" not in fit_of().items()


@pytest.mark.parametrize("metric", ["tau", "rho", "xi"])
@pytest.mark.parametrize("n_items", [12, 150])
def test_locations_are_the_metric_at_b(metric, n_items):
    fit = fit_of(made_up.read(made_up.answers(30, made_up.item_table(n_items))), "3pl")
    pairs = zip(flat(fit, "b"), metric_values(fit, metric), strict=True)
    expected = summarised(np.array([np.interp(b, THETA, values) for b, values in pairs]))
    assert_allclose(columns(fit.items(metric), "location"), expected, atol=1e-4, rtol=1e-4)


def test_flags_say_what_fixes_a_number():
    data = made_up.read(made_up.answers().assign(i01=1, i12=0))
    flags = fit_of(data, anchors=made_up.item_table()[4:5], reference_item="i06").items()["flag"]
    assert flags["i01"] == "all correct: set by the prior"
    assert flags["i12"] == "all wrong: set by the prior"
    assert flags[["i05", "i06"]].tolist() == ["anchor", "reference"]
    assert fit_of(reference_group="A").groups()["flag"].tolist() == ["", "reference", ""]


@pytest.mark.parametrize("metric", ["theta", "delta", "tau", "rho", "xi"])
def test_information_is_fishers_on_the_metric(metric):
    fit = fit_of(family="3pl")
    values, p = metric_values(fit, metric)[:, 4000:5600], curves(fit)[..., 4000:5600]
    points, expected = values[0, [600, 800, 1100]], []
    for m, own in zip(values, p, strict=True):
        each = np.gradient(own, m, axis=1) ** 2 / (own * (1 - own))
        expected.append([np.interp(points, m, item) for item in each])
    expected = np.swapaxes(expected, 1, 2)
    table, by_item = (fit.information(metric, at=points, per_item=x) for x in (False, True))
    close = {"rtol": 1e-3, "atol": 1e-4}
    assert_allclose(columns(table, "information"), summarised(expected.sum(-1)), **close)
    assert_allclose(columns(table, "standard_error"), summarised(expected.sum(-1) ** -0.5), **close)
    assert_allclose(columns(by_item, "information"), summarised(expected), **close)
    assert by_item.index.names == [metric, "item"]
    usual = fit.information(metric)
    assert len(usual) > 60 and np.isfinite(usual).all(axis=None)


def test_the_standard_error_of_xi_is_one():
    assert_allclose(
        columns(fit_of().information("xi"), "standard_error") - [1, 0, 1, 1], 0, atol=1e-9
    )


def test_draws_are_those_behind_the_tables():
    fit = fit_of()
    fit.idata["unadjusted_posterior"] = made_up.posterior(fit.data, seed=5)
    fit = irt.Fit(fit.specification, fit.data, fit.idata)
    draws = fit.draws("tau")
    assert draws["mean"].dims == ("chain", "draw", "group")
    assert_allclose(draws["sd"].mean(["chain", "draw"]), fit.groups("tau")["sd"])
    assert_allclose(draws["location"].mean(["chain", "draw"]), fit.items("tau")["location"])
    assert_allclose(fit.draws(raw=True)["b"], fit.idata["unadjusted_posterior"]["b"])
    before = fit.items()
    fit.draws()["a"].values[:] = 0
    assert fit.items().equals(before)


def test_the_default_interval_is_arvizs():
    from arviz_base import rc_context

    with rc_context({"stats.ci_prob": 0.5}):
        assert fit_of().items().attrs["ci_prob"] == 0.5


def test_displays_state_the_verdict_the_scale_and_the_weights():
    frame = made_up.answers().replace({"g": {"A": "<script>"}})
    good = fit_of(made_up.read(frame))
    assert all(text in repr(good) for text in ("yes", "The test says so.", "unweighted"))
    assert "&lt;script&gt;" in good._repr_html_() and "<script>" not in good._repr_html_()
    bad = fit_of(made_up.read(frame, weight="w"), run={"converged": False, "problems": ["Stuck."]})
    assert all(text in repr(bad) for text in ("NO", "Stuck.", "weighted: sampling weights"))
    assert not bad.converged
    assert all(table().attrs["converged"] is False for table in (bad.items, bad.persons, bad.ranks))


def estimate_of(df=None, step=1e-6):
    """Independent errors: 0.1 in the first b, 0.2 and 0.3 in the first two means."""
    data = made_up.read(made_up.answers())
    points = made_up.posterior(data, spread=0).isel(chain=[0]).copy(deep=True)
    points["b"][0, 1, 0] += 0.1 * step
    points["trait_mean"][0, 2:, :2] += xr.DataArray(
        np.diag([0.2, 0.3]) * step, dims=["draw", "group"]
    )
    run = made_up.RUN | {"df": df}
    return irt.Estimate(made_up.specification(data), data, points.assign_attrs(step=step), -5, run)


def test_an_estimate_has_delta_method_errors():
    estimate, z = estimate_of(), stats.norm.ppf(0.945)
    assert_allclose(columns(estimate.items(), "b")[0], [-1.5, 0.1, -1.5 - 0.1 * z, -1.5 + 0.1 * z])
    assert estimate.items("delta")["beta_se"].iloc[0] == pytest.approx(
        0.1 * expit(1.5) * expit(-1.5)
    )
    contrast = estimate.contrasts().loc["C", "A"]
    assert contrast["difference_se"] == pytest.approx(np.hypot(0.2, 0.3))
    assert contrast["p_greater"] == pytest.approx(stats.norm.cdf(0.55 / np.hypot(0.2, 0.3)))
    assert columns(estimate.groups(), "rank")[0, [0, 2, 3]].tolist() == [1, 1, 2]
    assert_allclose(estimate.persons()["score"], fit_of(spread=0).persons()["score"], atol=1e-6)
    assert list(estimate.groups()) == list(fit_of().groups()) and "-5.00" in repr(estimate)


def test_few_clusters_give_an_estimate_t_tails():
    estimate = estimate_of(df=[4, 9, 30])
    table, contrast = estimate.groups(), estimate.contrasts().loc["A", "C"]
    assert_allclose(
        (table["mean_upper"] - table["mean"])[:2], stats.t.ppf(0.945, [4, 9]) * [0.2, 0.3]
    )
    width = contrast["difference_upper"] - contrast["difference"]
    assert width == pytest.approx(stats.t.ppf(0.945, 4) * np.hypot(0.2, 0.3))
    assert np.isfinite(columns(estimate.levels([0], "theta"), "share")).all()
