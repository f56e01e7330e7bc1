"""Rough values of the parameters and of their standard errors, from classical statistics."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, ndtri

from bayesirt.data.responses import Responses
from bayesirt.measurement.calibration import Calibration
from bayesirt.model.specification import Specification
from bayesirt.model.structure import Structure

# The logistic curve is close to the normal one with this variance.
_LOGISTIC_VARIANCE = 2.9


@dataclass(frozen=True)
class Start:
    """A first guess.

    Attributes
    ----------
    origin, unit
        The mean and SD of the trait.
    information
        For each item, about its logit.
    """

    calibration: Calibration
    origin: float
    unit: float
    information: NDArray


def first_guess(data: Responses, spec: Specification, structure: Structure) -> Start:
    """Turn proportions and biserial correlations into curves, and put them on the model's scale."""
    statistics = data.item_statistics().fillna({"p_correct": 0.5, "item_rest_correlation": 0.3})
    n, p, correlation = (statistics[name].to_numpy() for name in statistics.columns[:3])
    guess = np.zeros(data.n_items)
    if structure.guess is not None:
        guess = np.where(
            structure.guess.free, np.minimum(0.15, p / 2 + 0.01), structure.guess.values
        )
    p = (n * p + 0.5) / (n + 1)
    biserial = correlation * np.sqrt(2 * np.pi * p * (1 - p)) * np.exp(ndtri(p) ** 2 / 2)
    loading = np.clip(biserial / (0.85 - guess), 0.25, 0.88)
    slope = np.sqrt(_LOGISTIC_VARIANCE) * loading / np.sqrt(1 - loading**2)
    if not structure.slope.free.any():
        slope[:] = np.median(slope)
    known = np.maximum(p - guess, p / 4) / (1 - guess)
    location = -logit(known) / loading / np.sqrt(_LOGISTIC_VARIANCE)

    origin, unit = _link(spec, structure, slope, location)
    location = origin + unit * location
    held = structure.slope.values.reshape(data.n_items, -1)
    shared = (slope / unit / (held != 0).sum(axis=1))[:, None]
    slopes = np.where(np.isnan(held), shared, held)
    per_location = 1 if spec.dimensions else slopes[:, 0]
    free, fixed = structure.location.free, structure.location.values
    intercept = np.where(free, slopes.sum(axis=1) * location, per_location * fixed)

    n_dims, population = slopes.shape[1], spec.trait.parameters
    if not structure.trait[1].held and spec.trait.name == "beta":
        population = (1 + np.exp([origin, -origin])) / min(unit, 1.5) ** 2
    elif not structure.trait[1].held:
        population[:2] = origin, unit
    calibration = Calibration(
        data.items,
        data.groups,
        structure.dimensions,
        spec.trait,
        slopes[None],
        intercept[None],
        guess[None],
        np.tile(population, (1, len(data.groups), n_dims, 1)),
        np.where(np.eye(n_dims), 1.0, 0.5)[None],
    )
    return Start(calibration, origin, unit, n * p * (1 - p) * (1 - loading**2 / 2))


def _link(
    spec: Specification, structure: Structure, slope: NDArray, location: NDArray
) -> tuple[float, float]:
    """The trait's mean and SD, given items on a standard scale."""
    origin, unit = (float(x) for x in spec.trait.moments(spec.trait.parameters))
    held = np.nansum(structure.slope.values.reshape(len(slope), -1), axis=1)
    if not structure.trait[1].held and (fixed := (held > 0) & structure.answered).any():
        unit = float(np.median(slope[fixed] / held[fixed]))
    if not structure.trait[0].held:
        at = structure.known & structure.answered
        known = structure.location.values[at] / (held[at] if spec.dimensions else 1)
        origin = float(np.median(known - unit * location[at]))
    if support := spec.trait.support:
        origin = float(np.clip(origin, support[0] / 3, support[1] / 3))
        unit = min(unit, support[1] / 4)
    return origin, unit
