"""Persons' posterior means, SDs and intervals, averaged over the calibration's draws."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.interpolation import quantiles, share_below
from bayesirt.measurement.margins import margins_of
from bayesirt.measurement.metrics import Metric
from bayesirt.measurement.scales import Scale
from bayesirt.results.posteriors import Batch, Posteriors
from bayesirt.results.samples import powers
from bayesirt.results.sufficiency import crowds, interpolated
from bayesirt.results.summaries import tails


def representative(calibration: Calibration) -> Calibration:
    """A few draws, more if the items are less certain, moved to have the mean of all the draws.

    Matching the mean removes the first-order error of using so few.
    """
    doubt = float(calibration.thinned(200).intercept.std(axis=0).mean())
    most = 128 if len(calibration.dimensions) == 1 else 32
    few = calibration.thinned(int(np.clip(1000 * doubt, 16, most)))
    if len(few) == len(calibration):
        return calibration
    whole, moved = calibration.mean(), {}
    for name in ("slope", "intercept", "guess", "population"):
        values, target = getattr(few, name), getattr(whole, name)
        mean, positive = values.mean(axis=0), (values > 0).all(axis=0) & (target > 0)
        scaled = values * target / np.where(positive, mean, 1)
        moved[name] = np.where(positive, scaled, values + (target - mean))
    arrays: Any = moved | {"guess": moved["guess"].clip(0, 0.999)}
    return replace(few, **arrays)


def posterior_summaries(
    calibration: Calibration,
    answers: csr_array,
    group: NDArray | None,
    metric: Metric,
    ci_prob: float,
    cut: float | None,
) -> NDArray:
    """[5, person, dimension]: mean, SD, lower, upper and the probability of reaching the cut."""
    draws = representative(calibration)
    n_points = 2 ** max(int(np.log2(1024 / len(draws))), 6)
    posteriors = Posteriors(draws, answers, group, n_points)
    scales = [metric.on(margin) for margin in margins_of(draws)]
    readers = {
        grid: [_Reader.of(scale, grid, len(draws), cut) for scale in scales]
        for grid in posteriors.grids.values()
    }
    result = np.empty((5, answers.shape[0], len(scales)))

    def fill(batch: Batch) -> None:
        own = readers[batch.grid]
        sums = [reader.read(mass, 0) for reader, mass in zip(own, batch.masses(0), strict=True)]
        for draw in range(1, len(draws)):
            for reader, totals, mass in zip(own, sums, batch.masses(draw), strict=True):
                for total, term in zip(totals, reader.read(mass, draw), strict=True):
                    total += term
        for d, (reader, totals) in enumerate(zip(own, sums, strict=True)):
            result[:, batch.persons, d] = reader.summarise(*totals, ci_prob)[:, batch.row]

    left = np.ones(answers.shape[0], bool)
    for persons, statistic in crowds(draws, answers, group):
        first = posteriors.batch(persons[:1])
        summarise = partial(readers[first.grid][0].of_tilts, first, ci_prob)
        where = slice(None) if len(persons) == len(left) else persons
        result[:, where, 0], left[where] = interpolated(summarise, statistic - statistic[0]), False
    posteriors.each(fill, left)
    result[4] = result[4].clip(0, 1)
    return result


@dataclass(frozen=True)
class _Reader:
    """Reads posteriors on one grid in one metric. `table` is [draw, node, (m, m², above)].

    `average` tabulates the draws' average m(θ), for a metric that depends on the draw.
    """

    scale: Scale
    grid: Grid
    table: NDArray
    centre: float
    average: tuple[NDArray, NDArray] | None

    @classmethod
    def of(cls, scale: Scale, grid: Grid, n_draws: int, cut: float | None) -> "_Reader":
        values = scale.values(grid.nodes)
        centre, above = float(values[0, grid.size // 2]), np.zeros((n_draws, grid.size, 1))
        if cut is not None:
            # The distribution function is linear in the masses, so each node has a weight.
            theta = scale.theta_at(np.array([cut])).T
            above += 1 - share_below(np.eye(grid.size), grid, theta).T[..., None]
        table = np.concatenate([powers(values - centre, n_draws), above], axis=-1)
        fine = np.linspace(grid.lower, grid.upper, 16 * grid.size)
        average = (fine, scale.values(fine).mean(axis=0)) if len(values) > 1 else None
        return cls(scale, grid, table, centre, average)

    def read(self, mass: NDArray, draw: int) -> tuple[NDArray, NDArray]:
        return mass, mass @ self.table[draw]

    def of_tilts(self, batch: Any, ci_prob: float, shifts: NDArray) -> NDArray:
        return self.summarise(*self.read(batch.tilted(shifts), 0), ci_prob)

    def summarise(self, mass: NDArray, sums: NDArray, ci_prob: float) -> NDArray:
        """From the results of `read`, summed over the draws."""
        n_draws = len(self.table)
        mean, sd = _mean_and_sd(sums / n_draws)
        theta = quantiles(mass, self.grid, tails(ci_prob) * n_draws)
        if self.average:
            ends = self._stretched(mass, np.interp(theta, *self.average), mean, sd)
        else:
            ends = self.scale.values(theta.ravel()).reshape(-1, 2)
        return np.stack([mean + self.centre, sd, *ends.T, sums[:, 2] / n_draws])

    def _stretched(self, mass: NDArray, ends: NDArray, mean: NDArray, sd: NDArray) -> NDArray:
        """The quantiles on the draws' average metric, stretched to the exact mean and SD."""
        values = self.table[..., 0]
        average = values.mean(axis=0)
        rough_mean, rough_sd = _mean_and_sd(mass @ powers(average[None], 1)[0] / len(values))
        ends = ends - self.centre - rough_mean[:, None]
        ends = mean[:, None] + ends * (sd / np.maximum(rough_sd, 1e-100))[:, None]
        return ends.clip(values.min(), values.max()) + self.centre


def _mean_and_sd(moments: NDArray) -> tuple[NDArray, NDArray]:
    return moments[:, 0], np.sqrt(np.maximum(moments[:, 1] - moments[:, 0] ** 2, 0))
