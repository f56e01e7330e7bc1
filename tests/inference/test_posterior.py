"""The posterior against other ways of computing it."""

import arviz as az
import numpy as np
import pandas as pd
import plain
import pymc as pm
import pytest
from scipy import stats
from scipy.special import log_softmax, softmax

import bayesirt as irt
from bayesirt.inference.proposal import AXIS, Proposal
from bayesirt.inference.whitening import Whitening
from bayesirt.likelihood import resolution
from bayesirt.model import coordinates
from benchmarks.calibration import uniformity

PRIORS = {"a": irt.Prior("LogNormal", mu=0.2, sigma=0.2), "b": irt.Prior("Normal", mu=0, sigma=1)}


def assert_same_posterior(first, second, names):
    for name in names:
        both = [each["posterior"][name] for each in (first, second)]
        if name in ("trait_mean", "trait_sd"):
            both = [x[:, :, 1] for x in both]  # The first group is the reference.
        for method, statistic in ("mean", np.mean), ("sd", np.std):
            error = np.hypot(*(az.mcse(x, method=method).values for x in both))
            gap = np.subtract(*(statistic(x.values, axis=(0, 1)) for x in both))
            assert (np.abs(gap) < 4.5 * error).all(), (name, method, gap / error)


def test_both_samplers_match_plain_pymc_with_theta_sampled():
    frame = plain.grouped_data([0.4, -0.4], 250, n_items=6)
    group = (frame["group"] == "g1").to_numpy(int)
    with pm.Model():
        a, b = pm.LogNormal("a", 0.2, 0.2, shape=6), pm.Normal("b", 0, 1, shape=6)
        mean, sd = pm.Normal("mean", 0, 3), pm.LogNormal("sd", 0, 1)
        pm.Deterministic("trait_mean", pm.math.stack([0 * mean, mean]))
        pm.Deterministic("trait_sd", pm.math.stack([sd**0, sd]))
        theta = mean * group + sd**group * pm.Normal("z", shape=500)
        pm.Bernoulli(
            "x", logit_p=a * (theta[:, None] - b), observed=frame.iloc[:, :6].to_numpy(int)
        )
        reference = pm.sample(2000, tune=500, chains=2, random_seed=1, progressbar=False)

    model = irt.Model(
        irt.read(frame, group="group"), pooling="none", reference_group="g0", priors=PRIORS
    )
    for asked, used in ("auto", "independence"), ("nuts", "nuts"):
        fit = irt.fit(model, random_seed=1, sampler=asked)
        assert fit.run["sampler"] == used
        assert_same_posterior(fit.idata, reference, ["a", "b", "trait_mean", "trait_sd"])


def test_pooled_groups_match_pymc_in_its_own_coordinates():
    """Equal SDs put that spread near 0, where it is far from normal."""
    frame = plain.grouped_data([0.3, 0, -0.2, 0.1, -0.4], 150, n_items=6)
    model = irt.Model(irt.read(frame, group="group"), priors=PRIORS)
    fit = irt.fit(model, random_seed=1, draws=2000)
    assert fit.run["sampler"] == "independence"
    with model.pymc:
        reference = pm.sample(2000, chains=2, target_accept=0.9, random_seed=1, progressbar=False)
    names = ["a", "b", "trait_mean", "trait_sd", "trait_mean_spread", "trait_sd_spread"]
    assert_same_posterior(fit.idata, reference, names)


def test_the_proposal_draws_from_the_density_that_it_reports():
    skewed = log_softmax(
        [stats.gumbel_l.logpdf(AXIS.nodes), stats.norm.logpdf(AXIS.nodes, 1, 2)], 1
    )
    rng = np.random.default_rng(1)
    directions = np.linalg.qr(rng.normal(size=(4, 2)))[0]
    proposal = Proposal(Whitening.diagonal(np.zeros(4), np.ones(4)), directions, skewed)
    x, log_q = proposal.draw(400_000, rng)
    for mean, sd in (0.0, 0.7), (0.3, 1.0), (-0.5, 1.1):
        weight = softmax(stats.norm.logpdf(x, mean, sd).sum(axis=1) - log_q)
        np.testing.assert_allclose(weight @ x, mean, atol=0.025)
        np.testing.assert_allclose(weight @ (x - mean) ** 2, sd**2, rtol=0.03)


@pytest.mark.parametrize("correlation", [-0.5, 0.9])
def test_the_lattice_and_nodes_around_each_person_agree(correlation, monkeypatch):
    loads = np.repeat(np.eye(2), 6, axis=0)
    items = pd.DataFrame(1.5 * loads, columns=["a_x", "a_y"]).assign(d=np.linspace(-1, 1, 12))
    data = irt.simulate(items.add_prefix("i", axis=0), 800, correlation=correlation, random_seed=1)
    model = irt.Model(data, dimensions=loads)
    on_lattice = irt.mml(model)
    assert resolution.quadrature_for(data, on_lattice.scoring_calibration).lattice
    monkeypatch.setattr(resolution, "_MOST_CURVES", 0)
    around = irt.mml(model)
    assert on_lattice.loglik == pytest.approx(around.loglik, abs=0.05)
    pd.testing.assert_frame_equal(on_lattice.correlations(), around.correlations(), atol=0.003)
    pd.testing.assert_frame_equal(on_lattice.items(), around.items(), atol=0.01)


def test_freeing_the_scale_leaves_the_posterior_unchanged(monkeypatch):
    model = irt.Model(plain.base_data(n=30))
    ordinary = irt.fit(model, random_seed=1, draws=3000)
    monkeypatch.setattr(coordinates, "_MANY_ITEMS", 1)
    freed = irt.fit(model, random_seed=1, draws=3000)
    assert_same_posterior(ordinary.idata, freed.idata, ["a", "b", "a_mu", "b_mu", "b_sigma"])


@pytest.mark.parametrize("model", ["3pl", "hierarchical"])
def test_ranks_of_true_values_are_uniform(model):
    found = uniformity(model, 50)
    assert found.pop("converged") > 0.95
    assert (found > 0.002).all(), found


def test_log_prior_and_likelihood_are_recorded_without_jacobians():
    frame = plain.base_data()
    for sampler in "auto", "nuts":
        idata = irt.fit(irt.Model(frame), random_seed=1, sampler=sampler).idata.isel(
            chain=1, draw=7
        )
        a, b, a_mu = (idata["posterior"][name].values for name in ("a", "b", "a_mu"))
        assert idata["log_prior"]["a"] == pytest.approx(
            stats.lognorm.logpdf(a, 0.6, scale=np.exp(a_mu)).sum()
        )
        theta = np.linspace(-7, 7, 101)
        rows = plain.log_likelihood(
            frame.to_numpy(), a[:, None] * (theta - b[:, None]), 0, -(theta**2) / 2
        )
        assert idata["sample_stats"]["log_likelihood_total"] == pytest.approx(rows.sum(), abs=0.3)


def test_counts_are_repeated_rows():
    frame = irt.datasets.lsat7().to_frame()
    counted = irt.read(frame.value_counts().reset_index(), count="count")
    first, second = (irt.fit(irt.Model(data), random_seed=1) for data in (frame, counted))
    assert_same_posterior(first.idata, second.idata, ["a", "b"])
    pd.testing.assert_frame_equal(
        *(irt.mml(irt.Model(data)).items() for data in (frame, counted)), atol=1e-4
    )
