"""In several dimensions: persons' posteriors as weighted points around each one's own mode."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from bayesirt.likelihood.marginal import Marginal
from bayesirt.likelihood.patterns import encode
from bayesirt.likelihood.quadrature import quasi_random
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.traits import Beta
from bayesirt.native.kernels import kernel

# Draws take these many quasi-random rules in turn.
_RULES = 64


class PointNodes:
    """What all batches share. If `common`, the prior has the moments of the groups' mixture."""

    def __init__(self, calibration: Calibration, grid: Grid, common: bool, n_points: int) -> None:
        self.grid, self.calibration = grid, _pooled(calibration) if common else calibration
        self.margin_grid = self.calibration.population_grid(per_sd=16)
        n_dims, seeds = len(calibration.dimensions), range(min(len(calibration), _RULES))
        self.rules = [quasi_random(n_dims, n_points, seed) for seed in seeds]

    def batch(self, persons: NDArray, answers: csr_array, group: NDArray) -> "PointBatch":
        """For some persons' answers and groups."""
        patterns = encode(answers, group, "answers")
        return PointBatch(self, self.grid, persons, patterns.row, Marginal("answers", patterns))


@dataclass(frozen=True)
class PointBatch:
    """Some persons. `row` is each one's row in the results, where equal persons share one."""

    nodes: PointNodes
    grid: Grid
    persons: NDArray
    row: NDArray
    marginal: Marginal

    def masses(self, draw: int) -> list[NDArray]:
        """For each dimension, the posterior probabilities [row, node]."""
        return list(_spread(*self._points(draw), self.grid.nodes))

    def traits(self, draw: int, level: NDArray) -> NDArray:
        """θ[person, dimension], a joint draw from the posterior if `level[person]` is uniform."""
        theta, share = self._points(draw)
        return theta[self.row, (share.cumsum(axis=1)[self.row, :-1] < level[:, None]).sum(axis=1)]

    def _points(self, draw: int) -> tuple[NDArray, NDArray]:
        nodes, rule = self.nodes, self.nodes.rules[draw % _RULES]
        return self.marginal.point_posterior(nodes.calibration, draw, nodes.margin_grid, rule)


@kernel
def _spread(theta: NDArray, share: NDArray, nodes: NDArray) -> NDArray:
    """[dimension, row, node]: each point on its three nearest nodes, keeping mean and variance."""
    n_rows, n_points, n_dims = theta.shape
    mass, per_step = np.zeros((n_dims, n_rows, len(nodes))), 1 / (nodes[1] - nodes[0])
    for r in range(n_rows):
        for s in range(n_points):
            for d in range(n_dims):
                position = (theta[r, s, d] - nodes[0]) * per_step
                position = min(position, len(nodes) - 2.0) if position > 1 else 1.0
                q = np.uint64(position - 0.5)
                t, weight = position - q - 1, share[r, s]
                mass[d, r, q] += weight * t * (t - 1) / 2
                mass[d, r, q + np.uint64(1)] += weight * (1 - t * t)
                mass[d, r, q + np.uint64(2)] += weight * t * (t + 1) / 2
    return mass


def _pooled(calibration: Calibration) -> Calibration:
    """One population of the same kind, with the moments of the groups' equal-weight mixture."""
    if len(calibration.groups) == 1:
        return calibration
    trait, grid = calibration.trait, calibration.population_grid(per_sd=4)
    mean, sd = trait.moments(calibration.population)
    apart, n_groups = mean - mean.mean(axis=1, keepdims=True), mean.shape[1]
    covariance = (sd.mT @ sd * calibration.correlation + apart.mT @ apart) / n_groups
    spread = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    moments = [mean.mean(axis=1), spread]
    if isinstance(trait, Beta) or trait.support:
        mass = np.stack([trait.mass(draw, grid).mean(axis=0) for draw in calibration.population])
        if trait.support:
            z = (grid.nodes - moments[0][..., None]) / spread[..., None]
            moments += [(mass * z**power).sum(axis=-1) for power in (3, 4)]
        else:
            first, second = (mass @ expit(grid.nodes) ** power for power in (1, 2))
            size = (first - second) / (second - first**2)
            moments = [first * size, (1 - first) * size]
    return replace(
        calibration,
        groups=calibration.groups[:1],
        population=np.stack(moments, axis=-1)[:, None],
        correlation=covariance / (spread[:, :, None] * spread[:, None]),
    )
