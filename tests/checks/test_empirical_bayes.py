from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats
from scipy.special import expit

import bayesirt as irt

eb = irt.empirical_bayes
NAMES = list("vwxyz")
PATTERNS = np.array(list(product([0, 1], repeat=5)))
THETA = np.linspace(-7, 7, 141)


def enumerated(slopes):
    """All 32 patterns with their probabilities as counts, and the curves [node, item]."""
    curves = expit(np.array(slopes) * (THETA[:, None] - np.linspace(-1, 1, 5)))
    terms = np.where(PATTERNS[:, None], curves, 1 - curves)
    frame = pd.DataFrame(PATTERNS, columns=NAMES)
    frame["n"] = 1000 * terms.prod(axis=2) @ stats.norm.pdf(THETA)
    return irt.read(frame, count="n"), curves


def test_a_patterns_share_is_the_posterior_mean_of_the_items_probability():
    data, curves = enumerated([0.5, 1, 2, 1.5, 0.8])
    posterior = stats.norm.pdf(THETA) * curves[:, 1] * curves[:, 4]
    posterior *= (1 - curves[:, 2]) * (1 - curves[:, 3])
    share = eb.pattern_shares(data).loc[("v", 2, "*1001"), "share"]
    assert share == pytest.approx(np.average(curves[:, 0], weights=posterior))


def test_patterns_with_one_rest_score_agree_under_the_rasch_model_only():
    rasch, other = (eb.pattern_shares(enumerated(a)[0]) for a in ([1.3] * 5, [0.5, 1, 2, 1.5, 1]))
    np.testing.assert_allclose(rasch["share"], rasch["expected"])
    assert (other["share"] - other["expected"]).abs().max() > 0.1


def test_known_slopes_make_the_rest_score_sufficient():
    slopes = [0.5, 1, 2, 1, 1]
    data, _ = enumerated(slopes)
    weighted = eb.item_subtest_regression(data, slopes=dict(zip(NAMES, slopes, strict=True)))
    patterns = eb.pattern_shares(data, items="v")["share"]
    for pattern in "*0100", "*1010":
        share = patterns.xs(pattern, level="pattern").item()
        assert weighted.loc[("v", 2.0), "share"] == pytest.approx(share)
    with pytest.raises(irt.ModelError, match="lacks the items 'w'"):
        eb.item_subtest_regression(data, slopes={"v": 1})


def test_the_interval_is_wilsons():
    frame = irt.datasets.lsat7().to_frame()
    chosen = frame.loc[frame.drop(columns="Item2").sum(axis=1) == 1, "Item2"]
    wilson = stats.binomtest(int(chosen.sum()), len(chosen)).proportion_ci(0.9, "wilson")
    row = eb.item_subtest_regression(frame, ci_prob=0.9).loc["Item2", 1]
    found = row[["n", "share", "share_lower", "share_upper"]]
    np.testing.assert_allclose(found, [len(chosen), chosen.mean(), *wilson])


def test_clusters_of_clones_widen_the_interval_to_that_of_the_originals():
    frame = irt.datasets.lsat7().to_frame()
    clones = pd.concat([frame.assign(school=range(1000))] * 4, ignore_index=True)
    plain = eb.item_subtest_regression(frame)
    clustered = eb.item_subtest_regression(irt.read(clones, cluster="school"))
    np.testing.assert_allclose(clustered["share_se"], plain["share_se"], rtol=0.02)


def test_binomial_scores_reach_the_beta_binomials_answer():
    k, alpha, beta = 12, 4, 2
    y = np.arange(k + 1)
    frame = pd.DataFrame((np.arange(k) < y[:, None]).astype(int)).add_prefix("i")
    exact = irt.read(frame.assign(n=stats.betabinom.pmf(y, k, alpha, beta)), count="n")
    # The posterior mean given the other k - 1 items, averaged over the item left out.
    known = (alpha + y * (k - 1) / k) / (alpha + beta + k - 1)
    np.testing.assert_allclose(eb.binomial_scores(exact)["score"], known)
    rng = np.random.default_rng(1)
    sampled = rng.random((50_000, k)) < rng.beta(alpha, beta, (50_000, 1))
    np.testing.assert_allclose(eb.binomial_scores(sampled)["score"][2:], known[2:], atol=0.015)


def test_booklets_are_kept_apart():
    frame = irt.datasets.lsat7().to_frame()
    short = frame.iloc[::2].assign(Item5=np.nan)
    both = pd.concat([frame, short, frame.iloc[:1] * np.nan], ignore_index=True)
    for method in eb.binomial_scores, eb.item_subtest_regression:
        np.testing.assert_allclose(method(both).loc[1], method(frame))
        np.testing.assert_allclose(method(both).loc[2], method(short))
    persons = eb.binomial_scores(both, by="person")["score"]
    assert persons.isna().tolist() == [False] * 1500 + [True]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(arrays(float, (12, 4), elements=st.sampled_from([0, 1, 1, 0, np.nan])))
def test_binomial_scores_are_proportions_that_rise_with_the_total(matrix):
    data = irt.read(np.vstack([matrix, [1, 0, 1, 0]]))
    table = eb.binomial_scores(data, by="person").dropna().sort_values("total")
    assert table["score"].between(0, 1).all()
    assert (table.groupby("item_set")["score"].diff().dropna() > -1e-9).all()


def test_d_scores_follow_their_formula():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.choice([0, 1, np.nan], (40, 6))).add_prefix("i")
    frame.iloc[3] = np.nan
    weight = pd.Series(rng.uniform(1, 5, 40))
    hard = 1 - frame.mul(weight, axis=0).sum() / frame.notna().mul(weight, axis=0).sum()
    expected = (frame * hard).sum(axis=1) / (frame.notna() * hard).sum(axis=1)
    found = irt.d_scores(irt.read(frame.assign(w=weight), weight="w"))
    np.testing.assert_allclose(found["score"], expected)
    assert found["n"].tolist() == frame.count(axis=1).tolist()
