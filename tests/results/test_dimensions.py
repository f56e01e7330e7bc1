import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from results import made_up
from results.made_up import columns, fit_of, flat, summarised
from scipy import stats
from scipy.special import expit, softmax

import bayesirt as irt

NAMES = list(made_up.item_table().index)
SIMPLE = {"x": NAMES[::2], "y": NAMES[1::2]}
CROSSED = {"x": NAMES[:7], "y": NAMES[5:]}
AXIS = np.linspace(-7, 7, 141)
PLANE = np.stack(np.meshgrid(AXIS, AXIS, indexing="ij"), -1).reshape(-1, 2)


def data():
    frame = made_up.answers(9)
    frame.iloc[0, :12], frame.iloc[1, :12] = np.nan, 1
    return made_up.read(frame)


def plane_posteriors(fit, own_group):
    """Mass[person, point], averaged over the draws."""
    x, masses = fit.data.to_matrix(), []
    names = ("a", "d", "trait_mean", "trait_sd", "correlation")
    for a, d, mean, sd, correlation in zip(*(flat(fit, name) for name in names), strict=True):
        p = expit(PLANE @ a.T - d).T.clip(1e-15, 1 - 1e-15)
        covariance = sd[:, None] * sd[..., None] * correlation
        if not own_group:
            covariance[:] = covariance.mean(axis=0) + np.cov(mean.T, bias=True)
            mean = np.tile(mean.mean(axis=0), (3, 1))
        prior = np.array(
            [
                stats.multivariate_normal.logpdf(PLANE, *g)
                for g in zip(mean, covariance, strict=True)
            ]
        )
        loglik = (x == 1) @ np.log(p) + (x == 0) @ np.log1p(-p)
        masses.append(softmax(loglik + prior[fit.data.group_index], axis=1))
    return np.mean(masses, axis=0)


@pytest.mark.parametrize("population", ["common", "group"])
def test_scores_equal_an_integral_over_the_plane(population):
    fit = fit_of(data(), dimensions=CROSSED)
    mass, table = (
        plane_posteriors(fit, population == "group"),
        fit.persons(population=population, cut=0.05),
    )
    assert table.index.names == ["person", "dimension"] and table["n"].iloc[:4].tolist() == [
        0,
        0,
        7,
        7,
    ]
    assert_allclose(table["score"], (mass @ PLANE).ravel(), atol=0.006)
    assert_allclose(
        table["score_se"], np.sqrt(mass @ PLANE**2 - (mass @ PLANE) ** 2).ravel(), atol=0.006
    )
    assert_allclose(table["p_above"], (mass @ (PLANE > 0.05)).ravel(), atol=0.015)
    margins = np.stack([mass.reshape(9, 141, 141).sum(axis) for axis in (2, 1)], 1).reshape(18, -1)
    ends = [np.interp([0.055, 0.945], own.cumsum(), AXIS + 0.05) for own in margins]
    assert_allclose(columns(table, "score")[:, 2:], ends, atol=0.08)


def test_plausible_values_are_drawn_jointly():
    fit = fit_of(data(), dimensions=SIMPLE, spread=0.02)
    mass, values = plane_posteriors(fit, True), fit.plausible_values(1000, 1).iloc[:, 1:].to_numpy()
    for own, drawn in zip(mass[:3], values.reshape(9, 2, -1), strict=False):
        assert_allclose(drawn.mean(axis=1), own @ PLANE, atol=0.1)
        assert_allclose(np.cov(drawn), np.cov(PLANE.T, aweights=own, bias=True), atol=0.12)


@pytest.mark.parametrize("trait", ["normal", "beta", "loglinear"])
def test_each_dimension_has_the_tables_of_its_own_margin(trait):
    fit = fit_of(data(), "3pl", trait, dimensions=SIMPLE)
    part = fit.idata["posterior"].to_dataset().sel(dimension="y", item=SIMPLE["y"], drop=True)
    part = part.assign(b=part["d"] / part["a"]).drop_vars(["d", "correlation"])
    alone = fit_of(fit.data.select(items=SIMPLE["y"]), "3pl", trait, dataset=part)
    calls = [
        lambda fit: fit.groups("xi").iloc[:, :-1],
        lambda fit: fit.levels([0.5], "tau"),
        lambda fit: fit.quantiles(metric="rho"),
        lambda fit: fit.ranks(),
        lambda fit: fit.contrasts("delta"),
        lambda fit: fit.information("tau"),
        lambda fit: fit.persons("tau", method="wle").drop(columns="group"),
    ]
    for call in calls:
        assert_allclose(call(fit).xs("y", level="dimension"), call(alone), atol=2e-3, rtol=1e-3)
    assert_allclose(fit.items("tau")["location"][SIMPLE["y"]], alone.items("tau")["location"])
    assert fit.rank_correlations().loc[("y", "theta"), "rho"] == 1
    assert fit.reliability()["reliability"].between(0.05, 0.95).all()
    silent = fit.persons(rank=True).iloc[:2]
    groups = fit.groups()
    assert_allclose(silent["score"], groups["mean"].groupby("dimension").mean(), atol=0.03)


def test_items_correlations_and_draws():
    fit = fit_of(data(), dimensions=CROSSED)
    assert_allclose(columns(fit.items(), "a_y"), summarised(flat(fit, "a")[..., 1]))
    assert_allclose(columns(fit.items("delta"), "beta"), summarised(expit(flat(fit, "d"))))
    assert fit.items("rho")["location"].isna().tolist() == [
        name in ("i06", "i07") for name in NAMES
    ]
    assert_allclose(
        columns(fit.correlations(), "correlation"), summarised(flat(fit, "correlation")[:, 0, 1])
    )
    assert fit.draws("delta")["alpha"].dims == ("chain", "draw", "item", "dimension")
    assert "tau" not in fit.ranks()


def test_a_table_of_items_scores_like_the_fit_that_it_came_from():
    one_group = irt.read(made_up.answers(9).iloc[:, :12])
    dataset = made_up.posterior(one_group, spread=0, dimensions=CROSSED)
    dataset["trait_mean"][:], dataset["trait_sd"][:] = 0, 1
    fit = fit_of(one_group, dataset=dataset, dimensions=CROSSED)
    scored = irt.score(fit.items(), one_group, correlation=np.tanh(0.8))
    pd.testing.assert_series_equal(scored["score"], fit.persons()["score"], atol=0.005)


@pytest.mark.parametrize("options", [{"metric": "tau"}, {"metric": "xi"}, {"method": "ml"}])
def test_what_cross_loadings_leave_undefined_is_refused(options):
    with pytest.raises(irt.ModelError, match="'i06', 'i07' load on several"):
        fit_of(data(), dimensions=CROSSED).persons(**options)


def test_a_reference_test_is_split_among_the_dimensions():
    fit = fit_of(data(), dimensions=CROSSED, spread=0)
    table = fit.quantiles(0.5, irt.metrics.TrueScore(["i01", "i12"])).loc["C", "x"]
    assert table["quantile"].item() == pytest.approx(expit(0.8 * 0.6 + 1.5))
