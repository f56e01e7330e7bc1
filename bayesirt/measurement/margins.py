"""One dimension of a calibration: its items, and its groups' distributions draw by draw."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from bayesirt.measurement import interpolation
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.interpolation import as_rows
from bayesirt.measurement.traits import Normal
from bayesirt.native import lanes
from bayesirt.native.kernels import kernel
from bayesirt.native.threads import parallel, slices


def with_items(calibration: Calibration, keep: NDArray) -> Calibration:
    """The calibration of the items that a mask keeps."""
    if keep.all():
        return calibration
    names = ("slope", "intercept", "guess")
    arrays: Any = {name: getattr(calibration, name).compress(keep, axis=1) for name in names}
    return replace(calibration, items=calibration.items[keep], **arrays)


def margins_of(calibration: Calibration) -> list["Margin"]:
    """Each dimension. An item that loads on others too has those held at their means."""
    if len(calibration.dimensions) == 1:
        return [Margin(calibration, calibration.items[:0], calibration.items)]
    loads = calibration.slope[0] != 0
    centre = calibration.trait.moments(calibration.population)[0].mean(axis=1)
    margins = []
    for d, own in enumerate(loads.T):
        part, one = with_items(calibration, own), slice(d, d + 1)
        others = np.delete(part.slope, d, axis=2) @ np.delete(centre, d, axis=1)[..., None]
        single = replace(
            part,
            dimensions=part.dimensions[one],
            slope=part.slope[..., one].copy(),
            intercept=part.intercept - others[..., 0],
            population=part.population[:, :, one],
            correlation=part.correlation[:, one, one],
        )
        crossed = calibration.items[own & (loads.sum(axis=1) > 1)]
        margins.append(Margin(single, crossed, calibration.items))
    return margins


@dataclass(frozen=True, eq=False)
class Margin:
    """A one-dimensional calibration, and those of its items that load on other dimensions too.

    `all_items` are those of every dimension.
    Results are [draw, group, ...], with a single group if all have the same distribution.
    """

    calibration: Calibration
    crossed: pd.Index
    all_items: pd.Index

    @cached_property
    def parameters(self) -> NDArray:
        """[draw, group, parameter]."""
        every = self.calibration.population[:, :, 0]
        return every[:, :1] if (every[-1] == every[-1, 0]).all() and _alike(every) else every

    @cached_property
    def grid(self) -> Grid:
        """Nodes for integrals over the groups; finer where that costs little."""
        size = self.parameters[..., 0].size
        per_sd = 16 if size <= 20_000 else 6 if size <= 400_000 else 3
        return self.calibration.population_grid(per_sd)

    @cached_property
    def mixture(self) -> NDArray:
        """The mass [draw, node] of the groups' equal-weight mixture."""
        return self._each(lambda mass, _: mass.mean(axis=1))

    def theta_moments(self) -> tuple[NDArray, NDArray]:
        """The mean and SD of θ."""
        return self.calibration.trait.moments(self.parameters)

    def moments(self, values: NDArray) -> tuple[NDArray, NDArray]:
        """The mean and SD of a function of θ, given as values[draw, node]."""
        centre = values[0, self.grid.size // 2]
        powers = np.stack([values - centre, (values - centre) ** 2], axis=-1)

        def both(mass: NDArray, draws: slice) -> NDArray:
            sums = mass @ (powers[draws] if len(powers) > 1 else powers)
            mean, square = sums[..., 0], sums[..., 1]
            return np.stack([mean + centre, np.sqrt(np.maximum(square - mean**2, 0))], axis=1)

        moments = self._each(both)
        return moments[:, 0], moments[:, 1]

    def share_below(self, theta: NDArray) -> NDArray:
        """The share of each group that lies below theta[draw]."""
        theta = np.broadcast_to(theta, len(self.parameters))[:, None]
        if isinstance(self.calibration.trait, Normal):
            return ndtr((theta - self.parameters[..., 0]) / self.parameters[..., 1])

        def shares(mass: NDArray, draws: slice) -> NDArray:
            rows, points = mass.reshape(-1, self.grid.size), theta[draws].repeat(mass.shape[1], 0)
            return interpolation.share_below(rows, self.grid, points).reshape(mass.shape[:2])

        return self._each(shares)

    def quantile(self, level: float) -> NDArray:
        """The θ that has this share of a group below it."""
        if isinstance(self.calibration.trait, Normal):
            return self.parameters @ np.array([1, ndtri(level)])

        def find(mass: NDArray, _: slice) -> NDArray:
            rows = mass.reshape(-1, self.grid.size)
            return interpolation.quantiles(rows, self.grid, level).reshape(mass.shape[:2])

        return self._each(find)

    @cached_property
    def _solved(self) -> NDArray | None:
        """The natural parameters, kept only where they have no closed form."""
        trait, grid, parameters = self.calibration.trait, self.grid, self.parameters
        if not trait.support:
            return None
        pieces = np.array_split(parameters, min(len(parameters), 8))
        return np.concatenate(parallel(lambda piece: trait.natural(piece, grid), pieces))

    def _each(self, work: Callable[[NDArray, slice], NDArray]) -> NDArray:
        """Join `work(mass[draw, group, node], draws)` over pieces that fit the cache."""
        trait, grid, solved = self.calibration.trait, self.grid, self._solved
        features, n_groups = as_rows(trait.features(grid.nodes)), self.parameters.shape[1]

        def piece(draws: slice) -> NDArray:
            own = trait.natural(self.parameters[draws], grid) if solved is None else solved[draws]
            mass = node_masses(as_rows(own.reshape(-1, len(features))), features)
            return work(mass.reshape(-1, n_groups, grid.size), draws)

        pieces = slices(len(self.parameters), 2**18 // (n_groups * grid.size))
        result = np.empty((len(self.parameters), *piece(slice(0, 1)).shape[1:]))
        parallel(lambda draws: np.copyto(result[draws], piece(draws)), pieces)
        return result


def _alike(parameters: NDArray) -> bool:
    return bool((parameters == parameters[:, :1]).all())


@kernel
def node_masses(natural: NDArray, features: NDArray) -> NDArray:
    """softmax(natural[row] @ features[:, node]), as `Trait.mass` but several times faster."""
    result = np.empty((len(natural), features.shape[1]))
    mass, feature = lanes.split(result), lanes.split(features)
    for r in range(len(natural)):
        peak, whole = lanes.spread(-np.inf), lanes.spread(0.0)
        for v in range(mass.shape[1]):
            value = lanes.spread(0.0)
            for k in range(len(features)):
                value += natural[r, k] * feature[k, v]
            mass[r, v], peak = value, lanes.maximum(value, peak)
        shift = lanes.largest(peak)
        for v in range(mass.shape[1]):
            mass[r, v] = lanes.exp(mass[r, v] - shift)
            whole += mass[r, v]
        factor = 1 / lanes.total(whole)
        for v in range(mass.shape[1]):
            mass[r, v] *= factor
    return result
