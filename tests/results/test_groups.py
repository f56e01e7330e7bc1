import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from results import made_up
from results.made_up import THETA, columns, fit_of, flat, metric_values, populations, summarised
from scipy import stats

import bayesirt as irt

METRICS = ["theta", "delta", "tau", "rho", "xi"]
TRAITS = ["normal", "beta", "loglinear"]


def moments(mass, values):
    mean = np.einsum("dgq,dq->dg", mass, values)
    return mean, np.sqrt(np.einsum("dgq,dq->dg", mass, values**2) - mean**2)


@pytest.mark.parametrize("trait", TRAITS)
@pytest.mark.parametrize("metric", METRICS)
def test_means_and_sds_equal_plain_integrals(trait, metric):
    fit = fit_of(family="3pl", trait=trait)
    mean, sd = moments(populations(fit), metric_values(fit, metric))
    table = fit.groups(metric, ci_prob=0.8)
    assert_allclose(columns(table, "mean"), summarised(mean, 0.8), atol=2e-5)
    assert_allclose(columns(table, "sd"), summarised(sd, 0.8), atol=2e-5)
    assert list(table.index) == ["C", "A", "B"]
    assert table["rank"].tolist() == [1, 2, 3] and table["n"].tolist() == [20] * 3
    assert (table.attrs["metric"], table.attrs["ci_prob"]) == (metric, 0.8)


@pytest.mark.parametrize("metric", METRICS)
def test_sample_estimand_averages_the_weighted_posteriors(metric):
    fit = fit_of(made_up.read(made_up.answers(), weight="w"), spread=0)
    weight = fit.data.weight * (fit.data.group_index == np.arange(3)[:, None])
    mass = weight / weight.sum(1, keepdims=True) @ made_up.person_posteriors(fit, True)
    mean, sd = moments(mass, metric_values(fit, metric))
    table = fit.groups(metric, estimand="sample")
    assert_allclose(table[["mean", "sd"]].T, [mean[0], sd[0]], atol=2e-5)


def test_sample_estimand_takes_the_populations_spread():
    fit = fit_of()
    sample, population = fit.groups(estimand="sample"), fit.groups()
    assert_allclose(sample["mean_se"], population["mean_se"])
    assert_allclose(
        sample["mean_upper"] - sample["mean"], population["mean_upper"] - population["mean"]
    )
    difference = fit.contrasts(estimand="sample").loc[("C", "B"), "difference"]
    assert difference == pytest.approx(sample.loc["C", "mean"] - sample.loc["B", "mean"])


def test_complete_pooling_ties_the_groups_and_claims_no_sample_errors():
    data = made_up.read(made_up.answers())
    dataset = made_up.posterior(data)
    dataset["trait_mean"][:], dataset["trait_sd"][:] = 0, 1
    fit = fit_of(data, dataset=dataset, pooling="complete")
    assert fit.groups("tau")["rank"].tolist() == [1, 1, 1]
    assert set(fit.groups()["flag"]) == {"mean and sd fixed"}
    assert (fit.contrasts()["p_greater"] == 0.5).all()
    sample = fit.groups(estimand="sample")
    assert sample["mean"].nunique() == 3 and sample["mean_se"].isna().all()


def test_rank_intervals_and_contrasts_come_from_the_draws():
    fit = fit_of(draws=400, spread=0.4)
    mean = flat(fit, "trait_mean")
    ranks = stats.rankdata(-mean, axis=1)
    assert_allclose(columns(fit.groups(), "rank")[:, 1:], summarised(ranks)[:, 1:])
    table = fit.contrasts()
    assert len(table) == 6 and table.index.names == ["first", "second"]
    for pair, difference in {
        ("C", "B"): mean[:, 0] - mean[:, 2],
        ("B", "A"): mean[:, 2] - mean[:, 1],
    }.items():
        assert_allclose(columns(table.loc[[pair]], "difference"), summarised(difference))
        assert table.loc[pair, "p_greater"] == pytest.approx((difference > 0).mean())
    assert list(fit.contrasts(groups=["B", "C"]).index) == [("B", "C"), ("C", "B")]


def test_a_wide_group_changes_rank_between_metrics():
    data = made_up.read(made_up.answers())
    dataset = made_up.posterior(data, spread=0)
    dataset["trait_mean"][:], dataset["trait_sd"][:] = [1.0, 0.9, 0.0], [2.0, 0.3, 1.0]
    fit = fit_of(data, dataset=dataset)
    table = fit.ranks(["theta", "delta"])
    assert table[["theta", "delta", "max_rank_difference"]].T.to_numpy().tolist() == [
        [1, 2, 3],
        [2, 1, 3],
        [1, 1, 0],
    ]
    assert fit.ranks({"spread": "theta"}, by="sd")["spread"].tolist() == [1, 3, 2]
    assert fit.rank_correlations().loc["theta", "delta"] == pytest.approx(0.5)


@pytest.mark.parametrize("trait", TRAITS)
@pytest.mark.parametrize("metric", METRICS)
def test_levels_and_quantiles_equal_plain_sums(trait, metric):
    fit = fit_of(trait=trait)
    mass, values = populations(fit), metric_values(fit, metric)
    below, cuts = mass.cumsum(-1) - mass / 2, np.interp([-1, 0.4], THETA, values[0])
    pairs = list(zip(values, below, strict=True))
    shares = np.diff([[np.interp(cuts, m, f) for f in fs] for m, fs in pairs], prepend=0, append=1)
    assert_allclose(columns(fit.levels(cuts, metric), "share"), summarised(shares), atol=3e-5)
    expected = np.array([[np.interp([0.05, 0.5], f, m) for f in fs] for m, fs in pairs])
    table = fit.quantiles([0.05, 0.5], metric)
    assert_allclose(columns(table, "quantile"), summarised(expected), atol=1e-4)
    assert table.index.names == ["group", "q"]


@pytest.mark.parametrize("trait", TRAITS)
def test_rho_is_uniform_in_the_population(trait):
    shares = fit_of(trait=trait).levels(np.arange(1, 10) / 10, "rho")["share"]
    assert_allclose(shares.groupby("level").mean(), 0.1, atol=1e-6)


def test_levels_take_names_and_cuts_out_of_reach():
    table = fit_of(family="3pl").levels({"chance": 0.05, "pass": 0.6}, "tau").loc["A", "share"]
    assert list(table.index) == ["below chance", "chance", "pass"]
    assert table["below chance"] == 0 and table.sum() == pytest.approx(1)


def test_reliability_is_the_share_of_variance_explained():
    frame = made_up.answers()
    frame.iloc[0, :12] = np.nan
    fit = fit_of(made_up.read(frame, weight="w"))
    mass, values = made_up.person_posteriors(fit, True), metric_values(fit, "tau")
    mean, sd = moments(mass, values)
    expected = np.empty((len(mean), 3))
    for draw, group in np.ndindex(expected.shape):
        weight = fit.data.weight * (fit.data.group_index == group) * (np.arange(60) > 0)
        between = np.cov(mean[draw], aweights=weight, bias=True)
        expected[draw, group] = between / (between + np.average(sd[draw] ** 2, weights=weight))
    assert_allclose(columns(fit.reliability("tau"), "reliability"), summarised(expected), atol=1e-5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.groups(estimand="all"), "estimand='all'.*'sample'"),
        (lambda fit: fit.groups(ci_prob=95), "ci_prob=95"),
        (lambda fit: fit.ranks(by="median"), "by='median'"),
        (lambda fit: fit.ranks([]), "empty"),
        (lambda fit: fit.levels([1, 0]), "must increase"),
        (lambda fit: fit.levels([np.nan]), "finite"),
        (lambda fit: fit.levels([400], "delta"), "400.*from 0 to 1"),
        (lambda fit: fit.quantiles(90), "q=90"),
        (lambda fit: fit.correlations(), "one dimension"),
    ],
)
def test_bad_options_are_named(call, message):
    with pytest.raises(irt.ModelError, match=message):
        call(fit_of())


def test_counts_give_the_same_tables_as_repeated_rows():
    frame = made_up.answers(30).assign(k=np.resize([1, 3], 30))
    repeated = frame.loc[frame.index.repeat(frame["k"])].assign(id=range(60))
    short, long = fit_of(made_up.read(frame, count="k")), fit_of(made_up.read(repeated))
    pd.testing.assert_frame_equal(short.groups(estimand="sample"), long.groups(estimand="sample"))
    pd.testing.assert_frame_equal(short.reliability(), long.reliability())
    ranks = short.persons(rank=True)["rank"].repeat(frame["k"])
    assert ranks.tolist() == long.persons(rank=True)["rank"].tolist()


def test_reliability_from_a_part_of_a_large_sample_is_that_of_the_whole(monkeypatch):
    fit = fit_of(made_up.read(made_up.answers(3000)), draws=40, spread=0.03)
    whole = fit.reliability()
    monkeypatch.setattr("bayesirt.results.samples.affordable_draws", lambda *_: 1)
    part = fit.reliability()
    assert not part.equals(whole)
    assert_allclose(part, whole, atol=0.003)
