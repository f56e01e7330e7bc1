"""How fine and how wide a quadrature must be for given parameters."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from bayesirt.data.responses import Responses
from bayesirt.likelihood.quadrature import MOST_NODES, Lattice, Quadrature
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid

# A lattice with this many points for each answer, or this step, costs as much as the first rule.
_POINTS_PER_ANSWER, _LEAST_STEP = {2: 300, 3: 700}, {2: 0.05, 3: 0.1}
_MOST_CURVES = 20_000


def quadrature_for(data: Responses, calibration: Calibration, margin: float = 1.0) -> Quadrature:
    """A quadrature that should do near these draws; `margin` times finer, and somewhat wider."""
    if len(calibration.dimensions) > 1:
        grid, lattice = calibration.population_grid(per_sd=10), _lattice(data, calibration)
    else:
        grid, lattice = person_grid(calibration, most_information(data, calibration), 0.8), None
    extra = 0 if calibration.trait.support else (margin - 1) * (grid.upper - grid.lower) / 4
    grid = Grid.with_step(grid.lower - extra, grid.upper + extra, grid.step / margin)
    return Quadrature(grid, lattice=lattice)


def most_information(data: Responses, calibration: Calibration) -> float:
    """A bound on the information about θ that any person's items give, at the mean draw."""
    return information_bound(calibration, int(np.diff(data.answers.indptr).max()))


def information_bound(calibration: Calibration, n_answers: int) -> float:
    """The most information about θ that any set of this many items gives."""
    point = calibration.thinned(50).mean()
    slope = np.abs(point.slope[0]).sum(axis=1)
    location = point.intercept[0] / slope
    theta = np.quantile(location, np.linspace(0, 1, 15))
    tail = np.exp(-np.abs(slope * (theta[:, None] - location)))
    information = slope**2 * tail / (1 + tail) ** 2
    return float(np.sort(information)[:, ::-1][:, :n_answers].sum(axis=1).max())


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


def _lattice(data: Responses, calibration: Calibration) -> Lattice | None:
    """One that suits these draws, if each item has one loading and it is the cheaper method."""
    point, lengths = calibration.thinned(50).mean(), np.diff(data.answers.indptr)
    loads, tables = point.slope[0] != 0, len(point.groups) * data.n_items
    # Each group has its own table of curves.
    if loads.shape[1] > 3 or (loads.sum(axis=1) != 1).any() or tables > _MOST_CURVES:
        return None
    # The posterior may reach a singular matrix, whose thin slab a cubic lattice hits erratically.
    thinnest = np.linalg.eigvalsh(point.correlation[0])[0]
    if loads.shape[1] == 3 and thinnest * math.sqrt(data.count.sum()) < 1.2:
        return None
    sd = point.trait.moments(point.population[0])[1].max(axis=0)
    parts = (
        replace(point, slope=point.slope[:, own], intercept=point.intercept[:, own])
        for own in loads.T
    )
    most = (data.answers.astype(bool) @ loads.astype(np.int32)).max(axis=0)
    information = np.array(list(map(information_bound, parts, most))) * sd**2
    return _lattice_resolving(point.correlation[0], information, lengths.mean())


def _lattice_resolving(
    correlation: NDArray, information: NDArray, n_answers: float
) -> Lattice | None:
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
    lattice = Lattice(step, max(float(least), _LEAST_STEP[n_dims]))
    return lattice if step > 1.1 * lattice.least_step else None
