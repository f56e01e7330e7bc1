"""Persons' posterior distributions of θ, recovered draw by draw and batch by batch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.likelihood.resolution import information_bound, person_grid
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.native.threads import parallel, slices
from bayesirt.results.nodes import GridBatch, GridNodes
from bayesirt.results.points import PointBatch, PointNodes

type Batch = GridBatch | PointBatch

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

    def each[R](self, work: Callable[[Batch], R], among: NDArray | bool = True) -> list[R]:
        """`work(batch)` for batches that hold every person once, or those in the mask `among`."""
        return parallel(lambda persons: work(self.batch(persons)), list(self._pieces(among)))

    def batch(self, persons: NDArray) -> Batch:
        """Of persons in one class of test length."""
        group = np.zeros(len(persons), np.intp) if self.group is None else self.group[persons]
        return self._nodes[self._class[persons[0]]].batch(persons, self.answers[persons], group)

    @cached_property
    def _nodes(self) -> dict[int, GridNodes | PointNodes]:
        draws, common = self.calibration, self.group is None
        if len(draws.dimensions) == 1:
            return {k: GridNodes(draws, grid, common) for k, grid in self.grids.items()}
        return {k: PointNodes(draws, grid, common, self.n_points) for k, grid in self.grids.items()}

    @cached_property
    def _class(self) -> NDArray:
        return np.searchsorted(_LENGTHS, np.diff(self.answers.indptr))

    def _grid(self, length: int) -> Grid:
        grid = person_grid(self.calibration, information_bound(self.calibration, length), 1.5)
        return Grid.with_step(grid.lower, grid.upper, min(grid.step, 0.2))

    def _pieces(self, among: NDArray | bool) -> Iterator[NDArray]:
        n_dims = len(self.calibration.dimensions)
        for k, nodes in self._nodes.items():
            persons, width = np.flatnonzero((self._class == k) & among), nodes.grid.size
            if n_dims > 1:
                width = n_dims * max(width, self.n_points) // 2
            # A batch tabulates every item anew, which must not outweigh its persons.
            size = max(2**18 // width, min(len(self.calibration.items), 2**21 // width))
            size = min(size, max(-(-len(persons) // 2), 64))
            yield from (persons[piece] for piece in slices(len(persons), size))


def affordable_draws(calibration: Calibration, answers: csr_array, least: int, most: int) -> int:
    """How many draws of everyone's posterior take about half a second."""
    cost = answers.shape[0] + answers.nnz / 20 + 2 * answers.shape[1]
    return int(np.clip(5e6 / (cost * len(calibration.dimensions) ** 2), least, most))
