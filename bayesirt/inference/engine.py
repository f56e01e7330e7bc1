"""From a model's density to its mode, its normal approximation and its grid."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayesirt.inference.accuracy import Integral
from bayesirt.inference.contrasts import centred
from bayesirt.inference.density import Density
from bayesirt.inference.mode import find_mode
from bayesirt.inference.progress import Progress
from bayesirt.inference.whitening import Whitening, laplace
from bayesirt.likelihood.quadrature import Quadrature
from bayesirt.likelihood.resolution import quadrature_for
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.model.graph import Graph


@dataclass
class Engine:
    """A graph with its density, whose coordinates `approximate` moves to suit the mode."""

    graph: Graph
    density: Density
    to_calibration: Callable[[xr.Dataset], Calibration]
    progress: Progress

    def dataset(self, positions: NDArray) -> xr.Dataset:
        """The model's variables at positions [chain, draw, coordinate]."""
        return self.graph.labelled(self.density.records_at(positions)["posterior"])

    def calibration(self, positions: NDArray) -> Calibration:
        """The same at positions [draw, coordinate], as plain arrays."""
        return self.to_calibration(self.dataset(positions[None]))

    def mode(self) -> tuple[Integral, NDArray]:
        """The mode, on a grid that suits it."""
        self.progress.stage("finding the mode")
        data, mode = self.graph.data, self.density.target.start
        wanted = quadrature_for(data, self.graph.start.calibration, margin=1.1)
        for _ in range(5):
            integral = Integral(self.graph, self.density, wanted)
            mode = self._climb(integral, mode)
            wanted = quadrature_for(data, self.calibration(mode[None]))
            if _serves_for(integral.quadrature, wanted):
                break
        return integral, mode

    def approximate(self, rng: np.random.Generator) -> tuple[Integral, Whitening]:
        """The normal approximation, and the cheapest quadrature that will do under it."""
        integral, mode = self.mode()
        point = self.calibration(mode[None])
        mode, by_group = centred(integral.density, mode, rng)
        mode, by_item = self.density.target.recentred(mode, point)
        if constants := by_group | by_item:
            self.density = self.density.using(**constants)
            integral = replace(integral, base=self.density)
            mode = self._climb(integral, mode)
        whitening = laplace(integral.density, mode, rng)
        self.progress.stage("choosing the grid")
        # A lattice fails towards singular correlations, where the posterior has a long tail.
        z = rng.standard_normal((12, len(mode))) * (2 if integral.quadrature.lattice else 1)
        chosen = integral.cheapest(whitening.positions(z), point)
        if chosen.quadrature.level > integral.quadrature.level:
            whitening = whitening.at(find_mode(chosen.density, whitening))
        return chosen, whitening

    def _climb(self, integral: Integral, start: NDArray) -> NDArray:
        return find_mode(integral.density, Whitening.diagonal(start, self.density.target.error))


def _serves_for(used: Quadrature, wanted: Quadrature) -> bool:
    alike = used.lattice == wanted.lattice
    if used.lattice and wanted.lattice:
        alike = 0.7 < used.lattice.step / wanted.lattice.step < 1.15
    return alike and _covers(used.grid, wanted.grid)


def _covers(used: Grid, wanted: Grid) -> bool:
    slack = (used.upper - used.lower) / 8
    covered = used.lower - slack < wanted.lower and wanted.upper < used.upper + slack
    return covered and used.step < 1.3 * wanted.step
