"""Simulation-based calibration (Talts et al. 2018) of the default sampler.

Run: python -m benchmarks.calibration [--simulations 200] [MODEL ...]

Parameters are drawn from the priors and data from the parameters, by code that shares nothing with
the package. If the posterior is right, the true value's rank among its draws is uniform.
"""

import argparse
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, logit

import bayesirt as irt

PERSONS, ITEMS, GROUPS, RANKS, BINS = 200, 8, 5, 100, 10
SLOPE = irt.Prior("LogNormal", mu=0.2, sigma=0.3)
LOCATION = irt.Prior("Normal", mu=0, sigma=1)

type Simulation = tuple[irt.Model, dict[str, np.ndarray]]


def _items(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return rng.lognormal(0.2, 0.3, ITEMS), rng.normal(0, 1, ITEMS)


def _answers(rng: np.random.Generator, p: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(rng.random(p.shape) < p).add_prefix("i")


def two_parameters(rng: np.random.Generator) -> Simulation:
    """The 2PL under its default, exchangeable priors."""
    a_mu, b_mu, b_sigma = rng.normal(0, 1), rng.normal(0, 2), 5 / rng.gamma(4)
    a, b = rng.lognormal(a_mu, 0.6, ITEMS), rng.normal(b_mu, b_sigma, ITEMS)
    frame = _answers(rng, expit(a * (rng.normal(size=(PERSONS, 1)) - b)))
    return irt.Model(frame), {"a": a, "b": b, "a_mu": a_mu, "b_mu": b_mu, "b_sigma": b_sigma}


def three_parameters(rng: np.random.Generator) -> Simulation:
    """The 3PL with the default prior on guessing."""
    (a, b), c = _items(rng), rng.beta(3, 12, ITEMS)
    frame = _answers(rng, c + (1 - c) * expit(a * (rng.normal(size=(PERSONS, 1)) - b)))
    return irt.Model(frame, "3pl", priors={"a": SLOPE, "b": LOCATION}), {"a": a, "b": b, "c": c}


def beta_lds(rng: np.random.Generator) -> Simulation:
    """LDS with a beta trait, and priors on its own parameters."""
    alpha, beta = _items(rng)[0], rng.beta(3, 3, ITEMS)
    frame = _answers(rng, expit(alpha * (logit(rng.beta(2, 2, (PERSONS, 1))) - logit(beta))))
    priors = {"alpha": SLOPE, "beta": irt.Prior("Beta", alpha=3, beta=3)}
    return irt.Model(frame, "lds", trait="beta", priors=priors), {"alpha": alpha, "beta": beta}


def hierarchical(rng: np.random.Generator) -> Simulation:
    """Partially pooled groups of unequal sizes, under the default priors for groups."""
    (a, b), spreads = _items(rng), np.abs(rng.normal(0, [1, 0.3]))
    effects = rng.normal(0, spreads, (GROUPS, 2))
    mean, log_sd = (effects - effects.mean(axis=0)).T
    mean, sd = np.array([mean, np.exp(log_sd)]) / np.sqrt(np.mean(mean**2 + np.exp(2 * log_sd)))
    group = np.repeat(np.arange(GROUPS), [10, 20, 30, 50, 90])
    frame = _answers(rng, expit(a * (rng.normal(mean[group], sd[group])[:, None] - b)))
    data = irt.read(frame.assign(group=group), group="group")
    truth = {"a": a, "b": b, "trait_mean": mean, "trait_sd": sd}
    truth |= {"trait_mean_spread": spreads[0], "trait_sd_spread": spreads[1]}
    return irt.Model(data, priors={"a": SLOPE, "b": LOCATION}), truth


def two_dimensions(rng: np.random.Generator) -> Simulation:
    """Two dimensions, with the default uniform prior on their correlation."""
    (a, d), r = _items(rng), rng.uniform(-1, 1)
    dimension, correlation = np.arange(ITEMS) % 2, np.array([[1, r], [r, 1]])
    theta = rng.multivariate_normal([0, 0], correlation, PERSONS // 2)
    frame = _answers(rng, expit(a * theta[:, dimension] - d))
    model = irt.Model(frame, dimensions=np.eye(2)[dimension], priors={"a": SLOPE, "d": LOCATION})
    return model, {"a_free": a, "d": d, "correlation_partial": (r + 1) / 2}


MODELS = {
    "2pl": two_parameters,
    "3pl": three_parameters,
    "beta-lds": beta_lds,
    "hierarchical": hierarchical,
    "two-dimensions": two_dimensions,
}


def ranks(simulate: Callable[[np.random.Generator], Simulation], seed: int) -> dict[str, float]:
    """For each variable, the rank of one entry's true value; and whether the fit converged."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt.DataWarning)
        warnings.simplefilter("ignore", irt.ConvergenceWarning)
        model, truth = simulate(np.random.default_rng(seed))
        fit = irt.fit(model, random_seed=seed, draws=500, chains=2, cores=1, progressbar=False)
    found = {"converged": float(fit.converged)}
    for name, true in truth.items():
        # Entries of one fit are dependent, so each simulation lends one, in turn.
        entry, draws = (
            seed % np.size(true),
            fit.idata["posterior"][name].values.reshape(-1, np.size(true)),
        )
        spaced = draws[:: len(draws) // RANKS, entry][: RANKS - 1]
        found[name] = float((spaced < np.ravel(true)[entry]).sum())
    return found


def uniformity(model: str, simulations: int) -> pd.Series:
    """The chi-square p-value of each variable's ranks, and the share of fits that converged."""
    found = pd.DataFrame([ranks(MODELS[model], seed) for seed in range(simulations)])
    converged = found.pop("converged").mean()
    counts = found.apply(lambda rank: np.histogram(rank, BINS, (0, RANKS))[0])
    return pd.Series([*stats.chisquare(counts).pvalue, converged], [*found, "converged"])


def main() -> None:
    """Print each model's p-values."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=200)
    parser.add_argument("models", nargs="*", default=list(MODELS))
    arguments = parser.parse_args()
    for model in arguments.models:
        print(model, uniformity(model, arguments.simulations).round(3).to_dict(), flush=True)


if __name__ == "__main__":
    main()
