"""Where θ is evaluated: on a grid; in several dimensions, a lattice or a rule for each row."""

import math
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, roots_genlaguerre

from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid

# Gauss-Hermite points on the first axis and on each other, by level. Given the first normal score,
# correlated traits have little freedom left, so the other axes are nearly normal and need fewer.
_POINTS = {
    2: [(5, 3), (7, 5), (10, 7), (14, 10), (21, 15), (31, 23), (45, 35), (63, 51)],
    3: [(5, 3), (6, 4), (8, 5), (10, 7), (14, 9), (19, 13), (27, 17), (35, 23)],
}
# Beyond three dimensions: the radii, and the rotations at each.
_SPHERES = [(3, 1), (3, 3), (4, 4), (4, 9), (5, 15), (5, 30), (6, 50), (7, 90)]
FINEST_LEVEL = 7
# A lattice with this many points for each answer, or this step, costs as much as the first rule.
_POINTS_PER_ANSWER, _LEAST_STEP = {2: 300, 3: 700}, {2: 0.05, 3: 0.1}
MOST_NODES = 4096


@dataclass(frozen=True)
class Lattice:
    """Even normal scores within a Mahalanobis radius. Below `least_step` it is too dear."""

    step: float
    least_step: float
    radius: float = 5.5

    def finer(self) -> "Lattice | None":
        """Also wider; None where rules around each person would cost less."""
        finer = Lattice(self.step / 1.25, self.least_step, self.radius + 0.5)
        return finer if finer.step / finer.radius > self.least_step / Lattice.radius else None


@dataclass(frozen=True)
class Quadrature:
    """One dimension's nodes; for several, the margins' grid and a lattice or a rule's level."""

    grid: Grid
    level: int = 0
    lattice: Lattice | None = None

    def rules(self, n_dims: int) -> NDArray:
        """As the kernel for several dimensions takes it."""
        if self.lattice:
            return np.array([[[self.lattice.step, self.lattice.radius]]])
        return rules(n_dims, self.level)


def lattice_for(correlation: NDArray, information: NDArray, n_answers: float) -> Lattice | None:
    """For persons with this many answers, and at most this information on each normal score.

    An even lattice errs by 2·exp(−2π²·kᵀΣk/step²) for a normal with covariance Σ, summed over the
    integer vectors k. So the posterior's narrowest direction among those sets the step.
    """
    n_dims = len(correlation)
    covariance = np.linalg.solve(np.eye(n_dims) + correlation * information, correlation)
    k = np.array([k for k in product(range(-2, 3), repeat=n_dims) if any(k)])
    step = min(0.7, 1.4 * math.sqrt(max((k @ covariance * k).sum(axis=1).min(), 0)))
    ball = (math.pi * Lattice.radius**2) ** (n_dims / 2) / math.gamma(n_dims / 2 + 1)
    volume = ball * math.sqrt(max(np.linalg.det(correlation), 0))
    least = (volume / (_POINTS_PER_ANSWER[n_dims] * (n_answers + 10))) ** (1 / n_dims)
    lattice = Lattice(step, max(least, _LEAST_STEP[n_dims]))
    return lattice if step > 1.1 * lattice.least_step else None


def person_grid(calibration: Calibration, information: float, per_sd: float = 1.0) -> Grid:
    """A grid that covers every possible person's posterior, with `per_sd` nodes to its SD.

    `information` is the most that any person's items give. Extreme answers pull a posterior to the
    last item's location, or as far as the slopes outweigh the population's tail.
    """
    sample = calibration.thinned(50)
    sd = sample.trait.moments(sample.population)[1]
    lower, upper = sample.trait.reach(sample.population, 5.5)
    if not sample.trait.support:
        lowest, highest = _reach_of_extremes(sample.mean())
        lower, upper = min(lower, lowest), max(upper, highest)
    step = min((information + sd.min() ** -2.0) ** -0.5 / per_sd, 1.5 / sample.mean().slope.max())
    if sample.trait.support:
        step = min(step, sample.population_grid().step)
    return Grid.with_step(lower, upper, max(step, (upper - lower) / MOST_NODES))


def _reach_of_extremes(point: Calibration) -> tuple[float, float]:
    """Where the posteriors of all wrong and all right answers fall to exp(−15) of their peaks."""
    trait, parameters = point.trait, point.population.reshape(-1, point.population.shape[-1])
    theta = trait.moments(parameters)[0].mean() + 4 * np.sinh(np.linspace(-3.5, 3.5, 281))
    prior = np.stack(trait.coefficients(*parameters.T), axis=1) @ trait.features(theta)
    logit = np.abs(point.slope[0]).sum(axis=1) * theta[:, None] - point.intercept[0]
    wrong = -np.logaddexp(0, logit).sum(axis=1)
    posterior = np.concatenate([prior + wrong, prior + wrong + logit.sum(axis=1)])
    within = np.flatnonzero((posterior > posterior.max(axis=1, keepdims=True) - 15).any(axis=0))
    return theta[max(within[0] - 1, 0)], theta[min(within[-1] + 1, len(theta) - 1)]


@cache
def rules(n_dims: int, level: int) -> NDArray:
    """[rule, point, n_dims + 1] for nodes around each row: a product rule, or randomised ones."""
    if n_dims not in _POINTS:
        return _spherical_radial(n_dims, *_SPHERES[min(level, FINEST_LEVEL)])
    first, other = _POINTS[n_dims][min(level, FINEST_LEVEL)]
    axes = [np.polynomial.hermite_e.hermegauss(k) for k in [first, *[other] * (n_dims - 1)]]
    points = np.stack(np.meshgrid(*(x for x, _ in axes), indexing="ij"), -1).reshape(-1, n_dims)
    weight = reduce(np.multiply.outer, (w / w.sum() for _, w in axes)).ravel()
    rule = np.column_stack([points, np.log(weight) + (points**2).sum(axis=1) / 2])
    return rule[None, weight > 1e-14].copy()


def _spherical_radial(n_dims: int, n_radii: int, n_rotations: int) -> NDArray:
    """Randomly rotated axes at Gauss-Laguerre radii (Genz and Monahan 1999), exact for cubics.

    Each batch of persons gets other rotations, so that their errors cancel and do not add up.
    """
    size = 2 * n_dims * n_radii * n_rotations
    shape = (min(4096, 2**18 // size), n_radii, n_rotations, n_dims, n_dims)
    axes = np.linalg.qr(np.random.default_rng(0).standard_normal(shape))[0].mT
    half_square, weight = roots_genlaguerre(n_radii, n_dims / 2 - 1)
    points = np.concatenate([axes, -axes], axis=2) * np.sqrt(2 * half_square)[:, None, None, None]
    last = np.repeat(np.log(weight / weight.sum() * n_radii / size) + half_square, size // n_radii)
    return np.dstack([points.reshape(-1, size, n_dims), np.broadcast_to(last, (len(axes), size))])


def quasi_random(n_dims: int, size: int, seed: int | np.random.Generator) -> NDArray:
    """A rule of mirrored Sobol' points, made exact for a normal posterior's first two moments.

    The points are wider than the standard normal, because posteriors have heavier tails than
    their curvature says.
    """
    from scipy.stats import qmc  # Slow to import, and one-dimensional models never need it.

    half = ndtri(qmc.Sobol(n_dims, rng=seed).random(size // 2).clip(1e-9, 1 - 1e-9))
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    points = np.concatenate([half, -half]) * (1 + 0.3 / n_dims)
    square = (points**2).sum(axis=1)
    weight = np.exp(-square / 2 * (1 - (1 + 0.3 / n_dims) ** -2))
    weight /= weight.sum()
    points = points @ np.linalg.inv(np.linalg.cholesky(points.T * weight @ points)).T
    return np.column_stack([points, np.log(weight) + (points**2).sum(axis=1) / 2])
