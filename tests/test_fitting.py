import _thread
import os
import signal
import subprocess
import sys
import threading

import numba.core.event
import numpy as np
import pandas as pd
import plain
import pytest
from scipy import stats

import bayesirt as irt
from bayesirt.inference import accuracy, progress
from bayesirt.likelihood.quadrature import Quadrature
from bayesirt.measurement.grid import Grid


def standardised_errors(table, name, truth):
    return ((table[name] - truth) / table[f"{name}_se"]).to_numpy()


@pytest.mark.parametrize("sampler", ["auto", "nuts"])
def test_one_seed_gives_one_result_whatever_the_cores(sampler):
    model = irt.Model(plain.base_data(n=3000))
    first, second, other = (
        irt.fit(model, random_seed=seed, cores=cores, sampler=sampler).idata["posterior"]["a"]
        for seed, cores in [(1, 1), (1, 2), (2, 2)]
    )
    assert first.equals(second) and not first.equals(other)


def test_the_run_that_compiles_gives_the_draws_of_later_ones(tmp_path):
    code = (
        "import bayesirt as irt; model = irt.Model(irt.datasets.lsat7());"
        "print(irt.fit(model, random_seed=1, sampler='nuts').items()['a'].tolist())"
    )
    empty_cache = os.environ | {"PYTENSOR_FLAGS": f"base_compiledir={tmp_path}"}
    first, later = (
        subprocess.check_output([sys.executable, "-c", code], env=empty_cache) for _ in range(2)
    )
    assert first == later


def test_other_data_and_prior_values_compile_nothing():
    def fit(frame, sigma):
        priors = {
            "b": irt.Prior(
                "Normal",
                mu=irt.Prior("Normal", mu=0, sigma=sigma),
                sigma=irt.Prior("InverseGamma", alpha=3, beta=3),
            )
        }
        return irt.fit(irt.Model(frame, priors=priors), random_seed=1, sampler="nuts")

    fit(plain.base_data(), 1)
    with numba.core.event.install_recorder("numba:compile") as compiled:
        second = fit(plain.base_data(1, 300).iloc[:, :7], 0.001)
    assert not compiled.buffer
    assert float(abs(second.idata["posterior"]["b_mu"]).max()) < 0.01


@pytest.mark.parametrize(("n_groups", "size"), [(200, 20), (2, 300)])
def test_many_small_groups_and_two_groups(n_groups, size):
    means = np.random.default_rng(1).normal(0, 0.4, n_groups)
    fit = irt.fit(
        irt.Model(irt.read(plain.grouped_data(means, size), group="group")), random_seed=1
    )
    errors = standardised_errors(
        fit.groups(), "mean", (means - means.mean()) / np.sqrt(1 + means.var())
    )
    assert fit.converged
    assert np.abs(errors).max() < stats.norm.isf(0.001 / 2 / n_groups)
    assert 0.001 < stats.chi2.sf((errors**2).sum(), n_groups - 1) < 0.999


def test_anchors_free_the_first_group_too():
    frame = plain.grouped_data([0.8, 0, -0.5], 1500, n_items=24)
    for k, (first, last) in enumerate([(0, 10), (7, 17), (14, 24)]):
        frame.loc[frame["group"] == f"g{k}", frame.columns[:24].delete(slice(first, last))] = np.nan
    anchors = pd.DataFrame({"a": 1.2, "b": np.linspace(-1.5, 1.5, 24)[:5]}, frame.columns[:5])
    fit = irt.fit(irt.Model(irt.read(frame, group="group"), anchors=anchors), random_seed=1)
    assert np.abs(standardised_errors(fit.groups(), "mean", [0.8, 0, -0.5])).max() < 3
    np.testing.assert_allclose(fit.items()["b"][:5], anchors["b"])


def test_constant_and_empty_items():
    with pytest.warns(irt.DataWarning):
        model = irt.Model(plain.base_data().assign(i01=1, i12=0, i07=np.nan))
    items = irt.fit(model, random_seed=1).items()
    assert items.loc["i07", ["a", "b"]].isna().all()
    assert np.isfinite(items.drop("i07")[["a", "b", "b_se"]]).all(axis=None)
    assert (items["b"].idxmin(), items["b"].idxmax()) == ("i01", "i12")


def test_with_many_items_the_priors_do_not_set_the_scale():
    rng = np.random.default_rng(1)
    frame = plain.answers(
        rng.normal(size=60), rng.lognormal(0.8, 0.3, 400), rng.normal(0.3, 0.7, 400), rng
    )
    with pytest.warns(irt.DataWarning):
        model = irt.Model(frame.assign(i01=0))
    fit = irt.fit(model, random_seed=1)
    spread = fit.plausible_values(draws=20, random_seed=1).filter(like="pv").std().mean()
    assert fit.converged and spread == pytest.approx(1, abs=0.15)


def test_dimensions_with_cross_loadings_are_recovered():
    rng = np.random.default_rng(1)
    loads = np.repeat(np.eye(3), 5, axis=0)
    loads[[4, 9], [1, 2]] = 1
    names = [f"i{k}" for k in range(15)]
    items = pd.DataFrame(loads * rng.uniform(1, 2, loads.shape), names, ["a_x", "a_y", "a_z"])
    items["d"] = rng.normal(size=15)
    correlation = np.array([[1, 0.6, 0.3], [0.6, 1, 0.5], [0.3, 0.5, 1]])
    data = irt.simulate(items, n=500, correlation=correlation, random_seed=1)
    model = irt.Model(data, dimensions=pd.DataFrame(loads, names, list("xyz")))
    for result in irt.fit(model, random_seed=1, draws=400, chains=2), irt.mml(model):
        errors = np.concatenate([standardised_errors(result.items(), k, items[k]) for k in items])
        assert np.nanmax(np.abs(errors)) < 3.5
        assert (
            np.abs(standardised_errors(result.correlations(), "correlation", [0.6, 0.3, 0.5])).max()
            < 3
        )


@pytest.mark.parametrize("trait", ["normal", "beta"])
def test_dimensions_with_pooled_groups_and_a_design(trait):
    rng = np.random.default_rng(1)
    group, means = np.repeat([0, 1, 2], 100), np.array([[0.7, -0.5], [0, 0], [-0.7, 0.5]])
    theta = means[group] + rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 300)
    parts = [plain.answers(x, 1.6, np.linspace(-1, 1, 5), rng) for x in theta.T]
    frame = parts[0].add_prefix("x").join(parts[1].add_prefix("y"))
    frame = frame.assign(group=group, w=rng.uniform(0.5, 1.5, 300))
    data = irt.read(frame, group="group", weight="w")
    model = irt.Model(data, trait=trait, dimensions={"x": "x*", "y": "y*"})
    fit = irt.fit(model, random_seed=1, chains=2)
    truth = means / np.sqrt(1 + means.var(axis=0)) if trait == "normal" else 1.1 * means
    assert np.abs(standardised_errors(fit.groups(), "mean", truth.ravel())).max() < 3
    assert abs(standardised_errors(fit.correlations(), "correlation", 0.5)[0]) < 3


@pytest.mark.parametrize("name", ["traits.Beta", "metrics.Linear", "empirical_bayes.rasch_test"])
def test_public_modules_load_when_they_are_touched_first(name):
    code = f"import bayesirt as irt; print(irt.{name}.__name__)"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert shown.strip() == name.split(".")[1]


def test_a_grid_that_is_too_coarse_is_found_and_refined(monkeypatch):
    model = irt.Model(plain.base_data())
    expected = irt.fit(model, random_seed=1).items()
    coarse = Quadrature(Grid(-2, 2, 8))
    monkeypatch.setattr(accuracy.Integral, "cheapest", lambda self, *_: self.on(coarse))
    fit = irt.fit(model, random_seed=1)
    assert fit.converged and fit.run["attempts"] > 1 and fit.run["grid"][1] > 3
    np.testing.assert_allclose(fit.items()["a"], expected["a"], atol=0.02)


def test_a_run_that_is_too_short_says_so():
    with pytest.warns(irt.ConvergenceWarning, match="ESS"):
        fit = irt.fit(irt.Model(irt.datasets.lsat7()), draws=10, random_seed=1)
    assert not fit.converged


def test_too_little_tuning_is_mended():
    fit = irt.fit(irt.Model(irt.datasets.lsat7()), tune=1, random_seed=1, sampler="nuts")
    assert fit.converged and fit.idata["posterior"].sizes["draw"] == 1000


def test_an_interrupt_is_raised_and_returns_no_partial_run(monkeypatch, request):
    # A job in the background starts with this signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    model, once = irt.Model(plain.base_data(n=5000)), threading.Lock()

    def interrupt(self, done):
        if once.acquire(blocking=False):
            _thread.interrupt_main()

    monkeypatch.setattr(progress.Progress, "reach", interrupt)
    with pytest.raises(KeyboardInterrupt):
        irt.fit(model, random_seed=1, sampler="nuts", draws=50_000)


@pytest.mark.parametrize(
    "option",
    [
        {"draws": 0},
        {"chains": 1.5},
        {"tune": -1},
        {"sampler": "gibbs"},
        {"target_accept": 1.0},
        {"cores": 0},
        {"random_seed": "x"},
        {"draws": 10**9},
    ],
)
def test_bad_options_are_refused(option):
    with pytest.raises(irt.ModelError, match=next(iter(option))):
        irt.fit(irt.Model(irt.datasets.lsat7()), **option)
