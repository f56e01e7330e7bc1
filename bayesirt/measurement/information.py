"""A test's expected score and Fisher information in one dimension."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.interpolation import as_rows
from bayesirt.native import lanes
from bayesirt.native.kernels import kernel, step
from bayesirt.native.threads import parallel, slices


class Totals(NamedTuple):
    """Sums over the items, [draw, point]: of P, of dP/dθ, and of (dP/dθ)² / (P(1 − P))."""

    score: NDArray
    slope: NDArray
    information: NDArray


def totals(calibration: Calibration, theta: ArrayLike) -> Totals:
    """At theta[point], or at each draw's own theta[draw, point]."""
    items = calibration.slope[..., 0], calibration.intercept, calibration.guess
    return Totals(*_totals(items, as_rows(theta)))


def item_information(calibration: Calibration, theta: ArrayLike) -> NDArray:
    """Each item's Fisher information, [draw, point, item]."""
    n_draws, n_items = calibration.intercept.shape
    arrays = calibration.slope, calibration.intercept, calibration.guess
    theta = np.broadcast_to(as_rows(theta), (n_draws, np.shape(theta)[-1])).repeat(n_items, axis=0)
    information = _totals(tuple(array.reshape(-1, 1) for array in arrays), theta)[2]
    return information.reshape(n_draws, n_items, -1).swapaxes(1, 2)


def _totals(items: tuple[NDArray, ...], theta: NDArray) -> NDArray:
    n_rows, n_points = max(len(items[0]), len(theta)), theta.shape[1]
    theta = np.pad(theta, [(0, 0), (0, -n_points % lanes.WIDTH)])
    result = np.empty((3, n_rows, n_points))

    def fill(rows: slice) -> None:
        own = (as_rows(array[rows] if len(array) > 1 else array) for array in (*items, theta))
        result[:, rows] = _sum_items(*own)[..., :n_points]

    parallel(fill, slices(n_rows, 2**21 // max(n_points * (items[0].shape[1] + 8), 1)))
    return result


@step
def item_terms(slope: NDArray, logit: NDArray, guess: NDArray) -> tuple:
    """Ψ, 1 − Ψ, P and dP/dθ, for lanes of logits."""
    odds = lanes.exp(0.0 - lanes.minimum(lanes.maximum(logit, -300.0), 300.0))
    curve = 1.0 / (1.0 + odds)
    rest, part = odds * curve, (1.0 - guess) * curve
    return curve, rest, guess + part, slope * part * rest


@kernel
def _sum_items(slope: NDArray, intercept: NDArray, guess: NDArray, theta: NDArray) -> NDArray:
    result = np.empty((3, max(len(slope), len(theta)), theta.shape[1]))
    points, sums = lanes.split(theta), lanes.split(result)
    for row in range(result.shape[1]):
        r = row % len(slope)
        for v in range(points.shape[1]):
            at = points[row % len(theta), v]
            score = rise = information = lanes.spread(0.0)
            for i in range(slope.shape[1]):
                a, c = slope[r, i], guess[r, i]
                curve, _, right, change = item_terms(a, a * at - intercept[r, i], c)
                score += right
                rise += change
                information += a * change * curve / right if c > 0 else a * change
            sums[0, row, v], sums[1, row, v], sums[2, row, v] = score, rise, information
    return result
