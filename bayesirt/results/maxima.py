"""Persons' maximum likelihood and Warm's weighted likelihood estimates, with the items as known.

ML solves S(θ) = Σ (x − P)·P′/(PQ) = 0, and WLE solves S + J/(2I) = 0, with J = Σ P′P″/(PQ).
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtr, ndtri

from bayesirt.errors import ModelError, listing
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.information import item_terms
from bayesirt.measurement.margins import margins_of
from bayesirt.measurement.metrics import Metric
from bayesirt.native import lanes
from bayesirt.native.kernels import kernel, step
from bayesirt.native.threads import parallel, slices
from bayesirt.results.sufficiency import plain_arrays
from bayesirt.results.summaries import tails

SLOPE, INTERCEPT, GUESS, RIGHT = range(4)


def likelihood_summaries(
    point: Calibration,
    answers: csr_array,
    method: str,
    metric: Metric,
    ci_prob: float,
    cut: float | None,
) -> NDArray:
    """[5, person, dimension], as `posterior_summaries`; intervals are Wald's on θ, transformed."""
    result = np.empty((5, answers.shape[0], len(point.dimensions)))
    for d, margin in enumerate(margins_of(point)):
        if len(margin.crossed):
            raise ModelError(
                f"method={method!r} scores each dimension on its own items, but "
                f"{listing(margin.crossed)} load on several. Use method='eap'."
            )
        test, scale = margin.calibration, metric.on(margin)
        own = answers if test is point else answers[:, point.items.get_indexer(test.items)]
        theta, error = _estimates(test, own, method == "wle")
        finite = np.isfinite(theta)
        centre = np.where(finite, theta, 0)
        ends = centre + ndtri(tails(ci_prob))[:, None] * error
        result[[0, 2, 3], :, d] = [scale.values(x)[0] for x in (theta, *ends)]
        unbounded = np.where(np.isinf(result[0, :, d]), np.inf, np.nan)
        result[1, :, d] = np.where(
            finite, scale.slopes(centre)[0] * np.where(finite, error, 0), unbounded
        )
        if cut is not None:
            with np.errstate(invalid="ignore"):
                result[4, :, d] = ndtr((theta - scale.theta_at(np.array([cut]))[0]) / error)
        result[:, np.isnan(theta), d] = np.nan
    return result


def _estimates(test: Calibration, answers: csr_array, weighted: bool) -> NDArray:
    """θ and its standard error, [2, person]."""
    items = np.stack([test.slope[0, :, 0], test.intercept[0], test.guess[0]], axis=1)
    location = items[:, INTERCEPT] / items[:, SLOPE]
    low, middle, high = np.quantile(location, [0.02, 0.5, 0.98])
    # With guessing the likelihood can have several peaks, so the search starts from the best node.
    starts = np.linspace(low - 2, high + 2, 24) if test.guess.any() else np.array([middle])
    start, item, value = plain_arrays(answers)

    def solve(rows: slice) -> NDArray:
        return _maximise(items, start[rows.start : rows.stop + 1], item, value, starts, weighted)

    return np.concatenate(parallel(solve, slices(answers.shape[0], 8192)), axis=1)


@kernel
def _maximise(
    items: NDArray, start: NDArray, item: NDArray, value: NDArray, starts: NDArray, weighted: bool
) -> NDArray:
    result = np.empty((2, len(start) - 1))
    buffer = np.zeros((4, (len(items) // lanes.WIDTH + 1) * lanes.WIDTH))
    own = lanes.split(buffer)
    for p in range(len(start) - 1):
        n, right, floor = start[p + 1] - start[p], 0, 0.0
        size = -(-n // lanes.WIDTH)
        for k in range(n):
            i, score = item[start[p] + k], value[start[p] + k] - 1
            for j in range(3):
                buffer[j, k] = items[i, j]
            buffer[RIGHT, k], right = score, right + score
            if len(starts) > 1:
                floor += math.log(items[i, GUESS] if score else 1 - items[i, GUESS])
        for k in range(n, size * lanes.WIDTH):
            # A flat item that is right for certain adds nothing to any sum.
            buffer[SLOPE, k], buffer[INTERCEPT, k], buffer[GUESS, k], buffer[RIGHT, k] = 0, 0, 1, 1
        theta, information = math.nan, math.nan
        if n > 0 and not weighted and right in (0, n):
            theta, information = math.inf if right else -math.inf, 0.0
        elif n > 0:
            theta, information = _root(own, size, _best(own, size, starts, weighted), weighted)
            guessed = len(starts) > 1 and not weighted
            if guessed and _objective(own, size, theta, weighted) <= floor + 1e-9:
                theta, information = -math.inf, 0.0
        result[0, p], result[1, p] = theta, 1 / math.sqrt(information)
    return result


@step
def _best(own: NDArray, size: int, starts: NDArray, weighted: bool) -> float:
    best, highest = starts[0], -math.inf
    if len(starts) == 1:
        return best
    for k in range(len(starts)):
        height = _objective(own, size, starts[k], weighted)
        if height > highest:
            best, highest = starts[k], height
    return best


@step
def _objective(own: NDArray, size: int, theta: float, weighted: bool) -> float:
    """The log likelihood, plus ½ log I if weighted."""
    total = information = lanes.spread(0.0)
    for v in range(size):
        a, c = own[SLOPE, v], own[GUESS, v]
        curve, rest, right, change = item_terms(a, a * theta - own[INTERCEPT, v], c)
        total += lanes.log(lanes.if_greater(own[RIGHT, v], 0.5, right, (1.0 - c) * rest))
        information += a * change * curve / right
    return lanes.total(total) + (math.log(lanes.total(information)) / 2 if weighted else 0.0)


@step
def _equation(own: NDArray, size: int, theta: float, weighted: bool) -> tuple[float, float]:
    """The estimating function, and the information."""
    score = information = bend = lanes.spread(0.0)
    for v in range(size):
        a, c = own[SLOPE, v], own[GUESS, v]
        curve, rest, right, change = item_terms(a, a * theta - own[INTERCEPT, v], c)
        weight = a * curve / right
        score += weight * lanes.if_greater(own[RIGHT, v], 0.5, (1.0 - c) * rest, 0.0 - right)
        information += weight * change
        bend += weight * change * a * (rest - curve)
    whole = lanes.total(information)
    return lanes.total(score) + (lanes.total(bend) / (2 * whole) if weighted else 0.0), whole


@step
def _root(own: NDArray, size: int, start: float, weighted: bool) -> tuple[float, float]:
    """Secant steps uphill, kept within the bracket found so far."""
    low, high, theta, move, before = -math.inf, math.inf, start, 0.0, 0.0
    for _ in range(100):
        value, information = _equation(own, size, theta, weighted)
        low, high = (theta, high) if value > 0 else (low, theta)
        secant, limit = (before - value) / move if move else 0.0, 1.5 + abs(theta - start)
        move, before = (
            max(min(value / (secant if secant > 0 else information), limit), -limit),
            value,
        )
        if not abs(move) > 1e-10:
            break
        if not low < theta + move < high:
            move = (low + high) / 2 - theta
        theta += move
    return theta, information
