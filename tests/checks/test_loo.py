import importlib

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit, logsumexp

import bayesirt as irt
from bayesirt.checks import psis

THETA = np.linspace(-8, 8, 65)
ITEMS = pd.DataFrame({"a": 1.2, "b": np.linspace(-1.5, 1.5, 6)}, list("uvwxyz"))


def log_likelihood(posterior, matrix):
    """[chain, draw, person] under a standard normal trait, the plain way."""
    a, b = (posterior[name].to_numpy()[..., None] for name in "ab")
    curves, mass = expit(a * (THETA - b)), stats.norm.pdf(THETA) * (THETA[1] - THETA[0])
    terms = (matrix == 1) @ np.log(curves) + (matrix == 0) @ np.log(expit(a * (b - THETA)))
    return np.log(np.exp(terms) @ mass)


@pytest.fixture(scope="module")
def small(quick_fit):
    return quick_fit(irt.simulate(ITEMS, 60, random_seed=1))


def test_it_equals_arviz_on_the_full_matrix(lsat):
    tree = lsat.idata.copy()
    patterns, row = np.unique(lsat.data.to_matrix(), axis=0, return_inverse=True)
    values = log_likelihood(tree["posterior"], patterns)[..., row]
    tree["log_likelihood"] = xr.Dataset({"y": (("chain", "draw", "person"), values)})
    expected, found = az.loo(tree, pointwise=True), irt.loo(lsat)
    for name in "elpd", "se", "p", "elpd_i", "pareto_k", "n_samples", "n_data_points", "good_k":
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-4, atol=5e-3)


def test_it_agrees_with_refits(small, quick_fit):
    found = irt.loo(small)
    for person in [*np.argsort(found.elpd_i.to_numpy())[:3], 0]:
        refit = quick_fit(small.data.take(np.delete(np.arange(60), person)))
        values = log_likelihood(refit.idata["posterior"], small.data.to_matrix()[[person]])
        assert found.elpd_i[person] == pytest.approx(logsumexp(values, b=1 / values.size), abs=0.06)


@pytest.mark.parametrize("spread", [0.01, 1, 4])
@pytest.mark.parametrize("draws", [100, 2000])
def test_smoothing_equals_arviz(spread, draws):
    values = np.random.default_rng(1).standard_t(8, (5, draws)) * spread - 1000
    array = xr.DataArray(values[:, None], dims=["unit", "chain", "draw"])
    elpd, k, p = array.azstats.loo(r_eff=0.8)
    np.testing.assert_allclose(psis.leave_out(values, 0.8), [elpd, p, k], atol=1e-7)
    weights = np.exp(array.azstats.psislw(r_eff=1)[0].transpose(*array.dims))[:, 0]
    np.testing.assert_allclose(psis.importance_weights(-values)[0], weights)


def test_counts_are_persons_and_compare_takes_the_result(lsat, counted, quick_fit):
    rows, patterns = irt.loo(lsat), irt.loo(counted)
    for name in "elpd", "se", "p", "n_data_points":
        assert patterns[name] == pytest.approx(rows[name])
    rasch = irt.loo(quick_fit(counted.data, "1pl"))
    table = az.compare({"2pl": patterns, "1pl": rasch}, round_to="none")
    assert abs(table["elpd_diff"]).max() == pytest.approx(abs(patterns.elpd - rasch.elpd))


def test_persons_without_answers_are_skipped(small):
    frame = small.data.to_frame()
    frame.iloc[[0, 59]] = np.nan
    found = irt.loo(irt.Fit(small.specification, irt.read(frame), small.idata))
    assert list(found.elpd_i["person"]) == list(range(1, 59))
    np.testing.assert_allclose(found.elpd_i, irt.loo(small).elpd_i[1:59])


def test_thinning_and_chunks_change_little(lsat, monkeypatch):
    expected = irt.loo(lsat)
    monkeypatch.setattr(importlib.import_module("bayesirt.checks.loo"), "MOST_VALUES", 8000)
    found = irt.loo(lsat)
    assert found.n_samples == 400
    assert found.elpd == pytest.approx(expected.elpd, abs=1)
    np.testing.assert_allclose(found.elpd_i, expected.elpd_i, atol=0.03)


def test_under_a_design_the_raw_draws_and_unweighted_likelihoods_count(small, quick_fit):
    frame = small.data.to_frame().assign(weight=np.linspace(1, 3, 60) * 1000)
    fit = quick_fit(irt.read(frame, weight="weight"))
    values = log_likelihood(fit.idata["unadjusted_posterior"], fit.data.to_matrix())
    plain = -logsumexp(-values, axis=(0, 1), b=1 / 4000)
    np.testing.assert_allclose(irt.loo(fit).elpd_i, plain, atol=0.03)


def test_a_likelihood_that_never_varies_is_its_own_answer():
    elpd, p, _ = psis.leave_out(np.full((1, 500), -3.0), 1.0)
    np.testing.assert_allclose([elpd, p], [[-3], [0]], atol=1e-12)
