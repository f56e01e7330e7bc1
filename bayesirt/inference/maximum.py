"""The maximum of the likelihood alone, and its covariance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesirt.errors import ModelError
from bayesirt.inference.accuracy import Integral
from bayesirt.inference.density import Density
from bayesirt.inference.mode import find_mode, polish
from bayesirt.inference.survey import Reader, score_variances
from bayesirt.inference.whitening import Whitening, hessian, matrix_power

STEP = 1e-4
MOST_PARAMETERS = 8000
# A trace of the priors keeps a parameter with no maximum finite, and moves no other measurably.
_PRIOR_WEIGHT = 1e-4
_LOGLIK_TOLERANCE = 0.01


@dataclass(frozen=True)
class Maximum:
    """`points` is the maximum, then the maximum moved by STEP along a root of its covariance."""

    points: NDArray
    loglik: float
    integral: Integral
    problems: list[str]


def maximise(integral: Integral, near: NDArray, read: Reader) -> Maximum:
    """From a point near the maximum, refining the quadrature until the value is settled."""
    size, graph = len(near), integral.graph
    if size > MOST_PARAMETERS:
        raise ModelError(
            f"irt.mml takes {MOST_PARAMETERS:,} parameters, not {size:,}. Use irt.fit."
        )
    frame = Whitening.diagonal(near, integral.base.target.error)
    # A rule around each person errs a little for each; that offset moves no estimate.
    tolerance = _LOGLIK_TOLERANCE + 2e-5 * graph.weight.sum() * bool(graph.spec.dimensions)
    error = np.inf
    while error > tolerance and not integral.is_finest:
        integral, error, _ = _settled(integral, frame.centre, tolerance)
        frame = frame.at(find_mode(_likelihood(integral), frame, tolerance=1e-3))
        _, error, loglik = _settled(integral, frame.centre, np.inf)

    density = _likelihood(integral)
    frame, lowest = _whitened(density, frame)
    centre, slope = polish(density, frame, 1e-3)
    if np.abs((centre - frame.centre) / density.target.error).max() > 0.1:
        frame, lowest = _whitened(density, frame.at(centre))
        loglik = _settled(integral, centre, np.inf)[2]
    frame, root = frame.at(centre), np.eye(size)
    if graph.data.design is not None:
        root = matrix_power(score_variances(integral, frame, read)[0], 0.5)

    problems = []
    if not slope < 0.1 or lowest < -1e-2:
        problems.append("The search ended at no maximum: the likelihood is flat or still rising.")
    if error > 10 * tolerance:
        problems.append(f"Integrating over θ leaves an error of {error:.2g} in the log likelihood.")
    points = frame.positions(np.vstack([np.zeros(size), STEP * root]))
    return Maximum(points, loglik, integral, problems)


def _likelihood(integral: Integral) -> Density:
    return integral.density.using(prior_weight=_PRIOR_WEIGHT)


def _settled(integral: Integral, point: NDArray, tolerance: float) -> tuple[Integral, float, float]:
    """The first quadrature from this one on that a better one confirms; the change; that value."""

    def loglik(each: Integral) -> float:
        return float(each.density.using(prior_weight=0.0).values_at(point[None])[0])

    value = loglik(integral)
    while abs((better := loglik(integral.better())) - value) > tolerance and not integral.is_finest:
        integral, value = integral.better(), better
    return integral, abs(better - value), better


def _whitened(density: Density, frame: Whitening) -> tuple[Whitening, float]:
    """Whiten by the observed information; also return its lowest eigenvalue, in rough units."""
    rough = Whitening.diagonal(frame.centre, density.target.error)
    values, vectors = np.linalg.eigh(hessian(density, rough))
    stretch = np.maximum(np.abs(values), 1e-9) ** -0.5
    return Whitening(frame.centre, rough.blocks, vectors.T, stretch), float(values[0])
