import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy.signal import lfilter

from bayesirt.inference.convergence import diagnose, judge


@pytest.mark.parametrize("autocorrelation", [-0.4, 0, 0.5, 0.95])
@pytest.mark.parametrize("decimals", [1, 12])
def test_diagnostics_equal_arviz(autocorrelation, decimals):
    noise = np.random.default_rng(1).normal(size=(6, 4, 1000))
    draws = np.exp(lfilter([1], [1, -autocorrelation], noise).round(decimals))
    labelled = xr.Dataset({"x": (("parameter", "chain", "draw"), draws)})
    found = diagnose(draws)
    np.testing.assert_allclose(found[:, 0], az.rhat(labelled)["x"], atol=2e-4)
    np.testing.assert_allclose(found[:, 1], az.ess(labelled)["x"], rtol=0.02)
    tail = az.ess(labelled, method="tail", prob=(0.05, 0.95))["x"]
    np.testing.assert_allclose(found[:, 2], tail, rtol=0.02)


def test_the_verdict_names_each_problem_and_skips_constants():
    draws = np.random.default_rng(1).normal(size=(4, 1000, 3))
    draws[..., 0] = 1
    posterior = xr.Dataset({"b": (("chain", "draw", "item"), draws)}, {"item": ["x", "y", "z"]})
    assert judge(posterior, 0, 1).problems == []
    draws[0, :, 2] += 2
    verdict = judge(posterior, 3, 1)
    assert list(verdict.table.index) == ["b[y]", "b[z]"]
    assert ["b[z]" in problem for problem in verdict.problems] == [True, True, False]
    assert "3 transitions diverged" in verdict.problems[-1]
