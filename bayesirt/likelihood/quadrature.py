"""Where θ is evaluated: on a grid; in several dimensions, a lattice or a rule for each row."""

from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, roots_genlaguerre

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
