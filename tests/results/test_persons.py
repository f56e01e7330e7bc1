import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from results import made_up
from results.made_up import THETA, columns, curves, fit_of, metric_values, person_posteriors
from scipy import stats

import bayesirt as irt


def with_extremes(n=60):
    frame = made_up.answers(n)
    frame.iloc[1, :12], frame.iloc[2, :12], frame.iloc[[0, -1], :12] = 1, 0, np.nan
    return made_up.read(frame)


def expected_scores(mass, values, cut):
    mean = np.einsum("dpq,dq->p", mass, values) / len(mass)
    sd = np.sqrt(np.einsum("dpq,dq->p", mass, values**2) / len(mass) - mean**2)
    below, points = mass.cumsum(-1) - mass / 2, np.linspace(values.min(), values.max(), 20001)
    ends, above = [], []
    for own in below.swapaxes(0, 1):
        share = np.mean([np.interp(points, *pair) for pair in zip(values, own, strict=True)], 0)
        ends.append(np.interp([0.055, 0.945], share, points))
        above.append(1 - np.interp(cut, points, share))
    return np.column_stack([mean, sd, ends]), np.array(above)


@pytest.mark.parametrize(
    ("family", "trait", "population"),
    [("2pl", "normal", "common"), ("3pl", "beta", "group"), ("3pl", "loglinear", "common")],
)
@pytest.mark.parametrize("metric", ["theta", "delta", "tau", "rho", "xi"])
def test_eap_equals_a_plain_integral_over_draws(family, trait, population, metric):
    fit = fit_of(with_extremes(12), family, trait)
    values = metric_values(fit, metric)
    cut = np.interp(0.3, THETA, values[0])
    expected, above = expected_scores(person_posteriors(fit, population == "group"), values, cut)
    table = fit.persons(metric, population=population, cut=cut)
    assert_allclose(columns(table, "score")[:, :2], expected[:, :2], atol=5e-5)
    assert_allclose(table["p_above"], above, atol=3e-4)
    # On a metric that depends on the draw, the interval is an approximation.
    error = abs(columns(table, "score")[:, 2:] - expected[:, 2:]) / expected[:, 1:2]
    assert error.max() < (0.002 if metric in ("theta", "delta") else 0.1)


def test_a_few_draws_stand_for_all():
    fit = fit_of(with_extremes(8), draws=400, spread=0.05)
    mass = person_posteriors(fit, False).mean(axis=0)
    table = fit.persons()
    assert_allclose(table["score"], mass @ THETA, atol=1e-3)
    assert_allclose(table["score_se"] ** 2, mass @ THETA**2 - (mass @ THETA) ** 2, atol=3e-3)


@pytest.mark.parametrize("family", ["2pl", "3pl"])
def test_ml_and_wle_solve_their_equations(family):
    fit = fit_of(made_up.read(made_up.answers(150)), family, spread=0)
    p, x = curves(fit)[0].clip(1e-300, 1 - 1e-16), fit.data.to_matrix()
    rise = np.gradient(p, THETA, axis=1)
    information = (x >= 0) @ (rise**2 / (p * (1 - p)))
    loglik = (x == 1) @ np.log(p) + (x == 0) @ np.log1p(-p)
    best, table = THETA[loglik.argmax(axis=1)], fit.persons(method="ml")
    inside = abs(best) < 10
    assert_allclose(table["score"][inside], best[inside], atol=0.004)
    assert (table["score"][~inside] == np.sign(best[~inside]) * np.inf).all() and not inside.all()

    bend = (x >= 0) @ (rise * np.gradient(rise, THETA, axis=1) / (p * (1 - p)))
    equation = np.gradient(loglik, THETA, axis=1) + bend / (2 * information + 1e-300)
    for k, row in enumerate(fit.persons(method="wle").itertuples()):
        assert abs(np.interp(row.score, THETA, equation[k])) < 1e-4
        assert row.score_se == pytest.approx(
            np.interp(row.score, THETA, information[k]) ** -0.5, 1e-4
        )
        assert row.score_upper == pytest.approx(row.score + stats.norm.ppf(0.945) * row.score_se)


def test_extreme_persons_rank_highest_and_lowest():
    fit = fit_of(with_extremes())
    for method in ("eap", "wle"):
        scores = fit.persons(method=method)["score"]
        assert (scores.iloc[1], scores.iloc[2]) == (scores.max(), scores.min())
        assert np.isfinite(scores.iloc[1:3]).all()
    assert fit.persons(method="ml")["score"].iloc[1:3].tolist() == [np.inf, -np.inf]
    for metric in ("delta", "tau", "rho"):
        assert_allclose(
            fit.persons(metric, method="ml", cut=0.5)["score"].iloc[1:3], [1, 0], atol=1e-12
        )
    ranks = fit.persons(method="ml", rank=True)["rank"]
    assert ranks.iloc[1] == 1 and np.isnan(ranks.iloc[0])


def test_persons_keep_their_order_and_silent_ones_get_the_population():
    fit = fit_of(with_extremes(), spread=0)
    table = fit.persons(population="group")
    assert table.index.equals(fit.data.persons) and table.index.name == "person"
    assert table["group"].tolist() == ["C", "A", "B"] * 20
    assert table["n"].iloc[[0, 1, -1]].tolist() == [0, 12, 0]
    expected = fit.groups().loc[["C", "B"], ["mean", "sd"]]
    assert_allclose(table[["score", "score_se"]].iloc[[0, -1]], expected, atol=1e-5)
    assert fit.persons(method="wle")["score"].isna().tolist() == (table["n"] == 0).tolist()


def test_equal_answers_get_equal_scores_unless_groups_are_asked_for():
    frame = made_up.answers(3)
    frame.iloc[1:, :12] = frame.iloc[[0, 0], :12].to_numpy()
    fit = fit_of(made_up.read(frame))
    assert fit.persons()["score"].nunique() == 1
    assert fit.persons(population="group")["score"].is_monotonic_decreasing
    assert fit.persons(population="group")["score"].nunique() == 3


def test_plausible_values_follow_each_posterior():
    fit = fit_of(with_extremes(9), "3pl", "beta")
    values = fit.plausible_values(800, 1)
    assert list(values)[:3] == ["group", "pv1", "pv2"]
    below = person_posteriors(fit, True).mean(axis=0).cumsum(axis=1)
    levels = [
        np.interp(x, THETA, f) for x, f in zip(values.iloc[:, 1:].to_numpy(), below, strict=True)
    ]
    assert stats.kstest(np.ravel(levels), "uniform").pvalue > 0.01
    assert abs(np.corrcoef(levels) - np.eye(9)).max() < 0.15
    pd.testing.assert_frame_equal(values, fit.plausible_values(800, 1))
    on_delta = fit.plausible_values(800, 1, metric="delta")
    assert_allclose(on_delta["pv7"], 1 / (1 + np.exp(-values["pv7"])))


def test_rank_intervals_agree_with_ranked_plausible_values():
    fit = fit_of(with_extremes(40))
    table = fit.persons(rank=True, population="group")
    ranks = fit.plausible_values(2000, 2).iloc[:, 1:].rank(ascending=False).to_numpy().T
    assert table["rank"].tolist() == table["score"].rank(ascending=False, method="min").tolist()
    assert_allclose(columns(table, "rank")[:, 1:], made_up.summarised(ranks)[:, 1:], atol=2.01)


@pytest.mark.parametrize(
    "options", [{"method": "map"}, {"population": "A"}, {"cut": [0, 1]}, {"cut": "high"}]
)
def test_bad_options_are_named(options):
    with pytest.raises(irt.ModelError, match=f"{next(iter(options))}="):
        fit_of().persons(**options)
