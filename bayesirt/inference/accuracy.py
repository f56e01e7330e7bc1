"""Choose the quadrature, and verify it against a finer and wider one."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bayesirt.inference.density import Density
from bayesirt.likelihood.quadrature import FINEST_LEVEL, MOST_NODES, Quadrature
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.model.graph import Graph


@dataclass(frozen=True)
class Integral:
    """A density under one quadrature.

    Its error is the SD, over points of the posterior, of the change that a better quadrature makes
    to the log density. To first order that bounds the shift of any quantity, in posterior SDs; and
    with many parameters it is shared among them.
    """

    graph: Graph
    base: Density
    quadrature: Quadrature

    @property
    def density(self) -> Density:
        """The density itself."""
        return self.base.using(**self.graph.quadrature_values(self.quadrature))

    @property
    def tolerance(self) -> float:
        """The largest error that a finished run may have."""
        shared_among = max(1.0, self.base.size / 100) ** 0.5
        return shared_among * (0.4 if self.graph.spec.dimensions else 0.12)

    @property
    def is_finest(self) -> bool:
        """Whether there is no better one to turn to."""
        if self.graph.spec.dimensions:
            return self.quadrature.level >= FINEST_LEVEL - 1
        return self.quadrature.grid.size >= MOST_NODES

    def on(self, quadrature: Quadrature) -> "Integral":
        """Under another quadrature."""
        return replace(self, quadrature=quadrature)

    def better(self) -> "Integral":
        """Finer and, unless the range is part of the model, wider."""
        grid = self.quadrature.grid
        extra = 0 if self.graph.spec.trait.support else (grid.upper - grid.lower) / 8
        grid = Grid.with_step(grid.lower - extra, grid.upper + extra, grid.step / 1.5)
        if lattice := self.quadrature.lattice:
            return self.on(Quadrature(grid, lattice=lattice.finer()))
        return self.on(Quadrature(grid, self.quadrature.level + 1))

    def error(self, points: NDArray, reference: NDArray | None = None) -> float:
        """At these points; `reference` is the better density there, if it is known."""
        reference = self.better().density.values_at(points) if reference is None else reference
        if (possible := np.isfinite(reference)).sum() < 2:
            return 0.0
        change = self.density.values_at(points[possible]) - reference[possible]
        return float(change.std(ddof=1)) if np.isfinite(change).all() else np.inf

    def refined(self, points: NDArray) -> tuple["Integral", NDArray]:
        """The first from here on that is well within the tolerance; also its reference values."""
        best = self
        while True:
            reference = best.better().density.values_at(points)
            if best.is_finest or best.error(points, reference) <= self._goal:
                return best, reference
            best = best.better()

    def cheapest(self, points: NDArray, calibration: Calibration) -> "Integral":
        """The cheapest quadrature that is well within the tolerance at these points."""
        (best, reference), goal = self.refined(points), self._goal
        for candidate in map(self.on, best._coarser(calibration)):
            passes = (candidate.error(points[:n], reference[:n]) <= goal for n in (4, len(points)))
            if all(passes):
                return candidate
        return best

    @property
    def _goal(self) -> float:
        return self.tolerance * (0.7 if self.graph.spec.dimensions else 0.3)

    def _coarser(self, calibration: Calibration) -> list[Quadrature]:
        """The cheapest first."""
        grid, trait = self.quadrature.grid, calibration.trait
        if lattice := self.quadrature.lattice:
            coarser = (replace(lattice, step=lattice.step * k) for k in (1.6, 1.4, 1.25, 1.12))
            return [Quadrature(grid, lattice=each) for each in coarser]
        if self.graph.spec.dimensions:
            return []
        ranges = [trait.reach(calibration.population, sds) for sds in (4.3, 5.0, 6.0)]
        grids = dict.fromkeys(
            Grid.with_step(lower, upper, grid.step * factor)
            for lower, upper in [*ranges, (grid.lower, grid.upper)]
            for factor in (3.0, 2.2, 1.7, 1.3, 1.0)
        )
        smaller = (each for each in grids if 24 <= each.size < grid.size)
        return [Quadrature(each) for each in sorted(smaller, key=lambda each: each.size)]
