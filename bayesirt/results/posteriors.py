"""Persons' posterior distributions of θ, recovered draw by draw and batch by batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from bayesirt.likelihood.integration import POSTERIOR
from bayesirt.likelihood.marginal import KERNELS, Marginal, information_bound, layout_for
from bayesirt.likelihood.patterns import encode
from bayesirt.likelihood.quadrature import person_grid, quasi_random
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.interpolation import as_rows, quantiles
from bayesirt.measurement.margins import node_masses
from bayesirt.measurement.traits import Beta
from bayesirt.native.kernels import kernel
from bayesirt.native.threads import parallel, slices

# A person's grid depends on how many answers they gave, never on who is scored with them.
_LENGTHS = 64 * 4 ** np.arange(6)


@dataclass(frozen=True, eq=False)
class Posteriors:
    """The posteriors of persons under each draw of a calibration.

    `group` is each person's population; without it they share the groups' equal-weight mixture.
    In several dimensions each draw places `n_points` around each person.
    """

    calibration: Calibration
    answers: csr_array
    group: NDArray | None
    n_points: int = 64

    @cached_property
    def grids(self) -> dict[int, Grid]:
        """The grid of each class of test length that occurs."""
        return {int(k): self._grid(_LENGTHS[k]) for k in np.flatnonzero(np.bincount(self._class))}

    def each[R](self, work: Callable[["Batch"], R]) -> list[R]:
        """`work(batch)` for batches that together hold every person once."""
        n_dims = len(self.calibration.dimensions)
        layout = layout_for(n_dims, bool(self.calibration.guess.any()))
        group = np.zeros(len(self._class), np.intp) if self.group is None else self.group

        def run(piece: tuple[_Nodes, NDArray]) -> R:
            nodes, persons = piece
            patterns = encode(self.answers[persons], group[persons], layout)
            return work(Batch(nodes, persons, Marginal(layout, patterns)))

        return parallel(run, list(self._pieces(n_dims)))

    @cached_property
    def _class(self) -> NDArray:
        return np.searchsorted(_LENGTHS, np.diff(self.answers.indptr))

    def _grid(self, length: int) -> Grid:
        grid = person_grid(self.calibration, information_bound(self.calibration, length), 1.5)
        return Grid.with_step(grid.lower, grid.upper, min(grid.step, 0.2))

    def _pieces(self, n_dims: int) -> Iterator[tuple["_Nodes", NDArray]]:
        kind = _GridNodes if n_dims == 1 else _PointNodes
        for k, grid in self.grids.items():
            nodes, persons = kind(self, grid), np.flatnonzero(self._class == k)
            width = grid.size if n_dims == 1 else n_dims * max(grid.size, self.n_points) // 2
            # A batch tabulates every item anew, which must not outweigh its persons.
            size = max(2**19 // width, min(len(self.calibration.items), 2**22 // width))
            yield from ((nodes, persons[piece]) for piece in slices(len(persons), size))


@dataclass(frozen=True)
class Batch:
    """Some persons, with equal ones merged into rows."""

    nodes: "_Nodes"
    persons: NDArray
    marginal: Marginal

    @property
    def grid(self) -> Grid:
        """The nodes that `masses` refers to."""
        return self.nodes.grid

    @property
    def row(self) -> NDArray:
        """Each person's row."""
        return self.marginal.patterns.row

    def masses(self, draw: int) -> list[NDArray]:
        """For each dimension, the posterior probabilities [row, node]."""
        return self.nodes.masses(self.marginal, draw)

    def traits(self, draw: int, level: NDArray) -> NDArray:
        """θ[person, dimension], a joint draw from the posterior if `level[person]` is uniform."""
        return self.nodes.traits(self.marginal, draw, level)


class _GridNodes:
    """One dimension: the posterior at the nodes themselves."""

    def __init__(self, posteriors: Posteriors, grid: Grid) -> None:
        self.grid, self.calibration = grid, posteriors.calibration
        trait = self.calibration.trait
        natural = trait.natural(self.calibration.population[:, :, 0], grid)
        features = as_rows(trait.features(grid.nodes))
        self.populations = [(as_rows(own), features) for own in natural]
        if posteriors.group is None and natural.shape[1] > 1:
            # Any density is an exponential family whose one feature is its own logarithm.
            mixtures = (node_masses(*each).mean(axis=0) for each in self.populations)
            self.populations = [(np.ones((1, 1)), np.log(mass)[None]) for mass in mixtures]

    def masses(self, marginal: Marginal, draw: int) -> list[NDArray]:
        items, patterns = self.calibration, marginal.patterns
        curve = [items.slope[draw, :, 0], items.intercept[draw], items.guess[draw]]
        arrays = [np.array(x) for x in curve[: 3 if marginal.layout == "blocks" else 2]]
        arrays += [
            *self.populations[draw],
            self.grid.nodes,
            patterns.tape,
            np.zeros(patterns.n_rows),
        ]
        return [KERNELS[marginal.layout](*arrays, POSTERIOR)[-1]]

    def traits(self, marginal: Marginal, draw: int, level: NDArray) -> NDArray:
        [mass] = self.masses(marginal, draw)
        return quantiles(mass, self.grid, level[:, None], marginal.patterns.row)


class _PointNodes:
    """Several dimensions: weighted points around each person, spread over the nodes on demand."""

    def __init__(self, posteriors: Posteriors, grid: Grid) -> None:
        self.grid, self.calibration = grid, posteriors.calibration
        if posteriors.group is None:
            self.calibration = _pooled(self.calibration)
        self.margin_grid = self.calibration.population_grid(per_sd=16)
        n_dims, draws = len(self.calibration.dimensions), range(len(self.calibration))
        self.rules = [quasi_random(n_dims, posteriors.n_points, seed) for seed in draws]

    def masses(self, marginal: Marginal, draw: int) -> list[NDArray]:
        theta, share = self._points(marginal, draw)
        return list(_spread(theta, share, self.grid.nodes))

    def traits(self, marginal: Marginal, draw: int, level: NDArray) -> NDArray:
        (theta, share), row = self._points(marginal, draw), marginal.patterns.row
        point = (share.cumsum(axis=1)[row, :-1] < level[:, None]).sum(axis=1)
        return theta[row, point]

    def _points(self, marginal: Marginal, draw: int) -> tuple[NDArray, NDArray]:
        return marginal.point_posterior(self.calibration, draw, self.margin_grid, self.rules[draw])


type _Nodes = _GridNodes | _PointNodes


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
