"""Independence Metropolis from the normal approximation: exact, and with no gradients."""

import numpy as np
from arviz_stats.base import array_stats
from numpy.typing import NDArray
from scipy.special import gammaln

from bayesirt.inference.chains import Chains, Settings
from bayesirt.inference.density import Density
from bayesirt.inference.progress import Progress
from bayesirt.inference.whitening import Whitening
from bayesirt.native.threads import slices

_SHARES, _DEGREES = (0.68, 0.3, 0.02), 5
_PILOT, _WARM_UP, _SMALL_TAPE = 200, 25, 20_000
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
    # The mean gradient over mirrored points moves the centre from the mode towards the mean.
    z = rng.standard_normal((24, density.size))
    slopes = laplace.gradients(density.gradients_at(laplace.positions(np.vstack([z, -z]))))
    if not np.isfinite(slopes).all():
        return None
    proposal = laplace.at(laplace.positions(slopes.mean(axis=0)))
    skewed = np.linalg.qr(laplace.gradients(np.eye(density.size)[density.target.shared]).T)[0]
    z, log_q = _propose(_PILOT, skewed, rng)
    efficiency = _efficiency(density.values_at(proposal.positions(z)) - log_q)
    if not efficiency > least_efficiency:
        return None

    # On small data, more proposals take less time than the rest of the fit does.
    dear = len(density.target.patterns.tape) > _SMALL_TAPE
    thin = settings.thin * (1 if dear and efficiency > 0.72 else 2)
    length = _WARM_UP + settings.draws * thin
    z, log_q = _propose(settings.chains * length, skewed, rng)
    positions, log_p = proposal.positions(z), np.empty(len(z))
    progress.stage("sampling", len(z))
    for rows in slices(len(z), 20 * density.batch_size):
        log_p[rows] = density.values_at(positions[rows])
        progress.reach(rows.stop)
    log_weight = log_p - log_q
    state = _metropolis(log_weight, np.log(rng.random(len(z))), length)
    if np.bincount(state).max() > _LONGEST_STICK * thin or _has_heavy_tail(log_weight, thin):
        return None
    kept = state.reshape(settings.chains, length)[:, _WARM_UP::thin]
    statistics = {"lp": log_p[kept], "diverging": np.zeros(kept.shape, bool)}
    return Chains("independence", positions[kept], statistics)


def _propose(n: int, skewed: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Draws from the standard normal with a little t mixed in, and their log density.

    With many coordinates a t in all of them guards no single tail, so a second t acts only in the
    orthonormal directions `skewed` [size, k]. Those of the hyperparameters are never normal,
    because their information comes from the few items and groups, not from the many persons.
    """
    size, rank = skewed.shape
    kind = rng.choice(3, n, p=_SHARES)
    z = rng.standard_normal((n, size))
    excess = np.sqrt(_DEGREES / rng.chisquare(_DEGREES, (n, 1))) - 1
    z[kind == 1] += (excess * (z @ skewed))[kind == 1] @ skewed.T
    z[kind == 2] *= 1 + excess[kind == 2]
    whole, part = (z**2).sum(axis=1), ((z @ skewed) ** 2).sum(axis=1)
    parts = -whole / 2, _student(part, rank) - (whole - part) / 2, _student(whole, size)
    return z, np.logaddexp.reduce(np.log(_SHARES)[:, None] + parts)


def _student(square: NDArray, size: int) -> NDArray:
    """The log density of the t, without the constant that it shares with the normal."""
    half = _DEGREES / 2
    constant = gammaln(half + size / 2) - gammaln(half) - size / 2 * np.log(half)
    return constant - (half + size / 2) * np.log1p(square / _DEGREES)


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


def _metropolis(log_weight: NDArray, log_uniform: NDArray, length: int) -> NDArray:
    """Which proposal the chain is at after each one. A new chain starts every `length`."""
    state, current, weights = [], 0, log_weight.tolist()
    for n, (weight, chance) in enumerate(zip(weights, log_uniform.tolist(), strict=True)):
        if n % length == 0 or chance < weight - weights[current]:
            current = n
        state.append(current)
    return np.array(state)
