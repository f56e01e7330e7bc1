"""Independence Metropolis from the normal approximation: exact, and with no gradients."""

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray

from bayesirt.inference.chains import Chains, Settings
from bayesirt.inference.density import Density
from bayesirt.inference.progress import Progress
from bayesirt.inference.proposal import Proposal
from bayesirt.inference.whitening import Whitening
from bayesirt.native.threads import slices

_PILOT, _WARM_UP, _MOST_ROUNDS, _SMALL_TAPE = 200, 25, 5, 10_000
_LARGEST_K, _LONGEST_STICK, _HARMLESS_WEIGHT = 0.7, 50, 20


def sample_independently(
    density: Density,
    laplace: Whitening,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
    least_efficiency: float,
) -> Chains | None:
    """The chains, or None if the pilot or the whole run shows that NUTS is the safer choice."""
    if (proposal := Proposal.near(density, laplace, rng)) is None:
        return None
    positions, log_q = proposal.draw(_PILOT, rng)
    if not _efficiency(density.values_at(positions) - log_q) > least_efficiency:
        return None
    return _run(density, proposal, settings, rng, progress)


def _run(
    density: Density,
    proposal: Proposal,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> Chains | None:
    """Lengthen the chains, and thin them, until few of the kept draws are repeats."""
    # On small data, more proposals take less time than the rest of the fit does.
    enough = 0.5 if len(density.target.patterns.tape) > _SMALL_TAPE else 0.7
    rounds: list[list[NDArray]] = []
    for thin in range(settings.thin, (_MOST_ROUNDS + 1) * settings.thin, settings.thin):
        length = settings.draws * settings.thin + _WARM_UP * (not rounds)
        new, log_q = proposal.draw(settings.chains * length, rng)
        parts = new, _evaluated(density, new, progress), log_q, np.log(rng.random(len(new)))
        rounds.append([x.reshape(settings.chains, length, *x.shape[1:]) for x in parts])
        positions, log_p, log_q, log_uniform = map(np.hstack, zip(*rounds, strict=True))
        state = np.array(list(map(_metropolis, log_p - log_q, log_uniform)))
        kept = state[:, _WARM_UP::thin]
        if kept.size / sum(np.bincount(each) @ np.bincount(each) for each in kept) > enough:
            break
    longest = max(np.bincount(each).max() for each in state)
    if longest > _LONGEST_STICK * thin or _has_heavy_tail((log_p - log_q).ravel(), thin):
        return None
    chain = np.arange(settings.chains)[:, None]
    statistics = {"lp": log_p[chain, kept], "diverging": np.zeros(kept.shape, bool)}
    return Chains("independence", positions[chain, kept], statistics)


def _evaluated(density: Density, positions: NDArray, progress: Progress) -> NDArray:
    progress.stage("sampling", len(positions))
    log_p = np.empty(len(positions))
    for rows in slices(len(positions), 20 * density.batch_size):
        log_p[rows] = density.values_at(positions[rows])
        progress.reach(rows.stop)
    return log_p


def _efficiency(log_weight: NDArray) -> float:
    if not np.isfinite(log_weight.max()):
        return 0.0
    weight = np.exp(log_weight - log_weight.max())
    return float(weight.mean() ** 2 / (weight**2).mean())


def _has_heavy_tail(log_weight: NDArray, thin: int) -> bool:
    """Whether Pareto k is large. Being blind to scale, it counts only if a weight is large."""
    finite = log_weight[np.isfinite(log_weight)]
    if np.exp(finite - finite.max()).mean() > 1 / (_HARMLESS_WEIGHT * thin):
        return False
    # ArviZ takes log likelihoods, whose negatives are the log weights.
    return len(finite) < 100 or not array_stats.psislw(-finite)[1] < _LARGEST_K


def _metropolis(log_weight: NDArray, log_uniform: NDArray) -> NDArray:
    """Which proposal a chain is at after each one."""
    state, current, weights = [], 0, log_weight.tolist()
    for n, (weight, chance) in enumerate(zip(weights, log_uniform.tolist(), strict=True)):
        if chance < weight - weights[current]:
            current = n
        state.append(current)
    return np.array(state)
