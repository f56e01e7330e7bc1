"""Steps that the grid kernels share. Arrays hold lanes of nodes in their last dimension.

Every likelihood kernel takes its parameters, its constants, the tape, the rows' weights and a
task. It returns the weighted log likelihood, each row's own, and the gradient with respect to each
parameter, which is left zero unless the task asks for it. Only the kernel for several dimensions
also gives the rows' posteriors.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bayesirt.native import lanes
from bayesirt.native.kernels import part, step

VALUE, GRADIENT, POSTERIOR = range(3)


@part
def aligned(shape: tuple) -> NDArray:
    """Zeros whose lanes each lie in one cache line. NumPy's would often straddle two."""
    size = 1
    for length in shape:
        size *= length
    room = np.zeros(size + lanes.WIDTH)
    first = -np.int64(room.ctypes.data) // 8 % lanes.WIDTH
    return room[first : first + size].reshape(shape)


@step
def exponentiate(terms: NDArray) -> tuple[float, float]:
    """Turn log terms into terms over their largest; return its log, and their sum."""
    peak = terms[0]
    for v in range(1, len(terms)):
        peak = lanes.maximum(terms[v], peak)
    shift, mass = lanes.largest(peak), lanes.spread(0.0)
    for v in range(len(terms)):
        terms[v] = lanes.exp(terms[v] - shift)
        mass += terms[v]
    return shift, lanes.total(mass)


@step
def fill_populations(
    log_mass: NDArray, natural: NDArray, features: NDArray, terms: NDArray
) -> None:
    """log_mass[group] = natural[group] @ features, normalised over the nodes."""
    for g in range(len(natural)):
        for v in range(len(terms)):
            value = lanes.spread(0.0)
            for k in range(len(features)):
                value += natural[g, k] * features[k, v]
            log_mass[g, v] = terms[v] = value
        shift, mass = exponentiate(terms)
        constant = shift + math.log(mass)
        for v in range(len(terms)):
            log_mass[g, v] -= constant


@step
def population_gradient(
    gradient: NDArray, counts: NDArray, log_mass: NDArray, features: NDArray
) -> None:
    """The features' totals under the expected counts, less those under the population."""
    for g in range(len(counts)):
        size = lanes.spread(0.0)
        for v in range(counts.shape[1]):
            size += counts[g, v]
        persons = lanes.total(size)
        for v in range(counts.shape[1]):
            counts[g, v] -= persons * lanes.exp(log_mass[g, v])
        for k in range(len(features)):
            excess = lanes.spread(0.0)
            for v in range(counts.shape[1]):
                excess += counts[g, v] * features[k, v]
            gradient[g, k] = lanes.total(excess)


@step
def gather(terms: NDArray, log_mass: NDArray, table: NDArray, nodes: NDArray) -> None:
    """terms = log_mass + the sum of these nodes' rows of the table."""
    for v in range(len(terms)):
        value = log_mass[v]
        for k in range(len(nodes)):
            value += table[nodes[k], v]
        terms[v] = value


@step
def scatter(
    terms: NDArray, factor: float, population: NDArray, counts: NDArray, nodes: NDArray
) -> None:
    """The transpose of `gather`, for the counts `factor · terms`."""
    for v in range(len(terms)):
        value = factor * terms[v]
        population[v] += value
        for k in range(len(nodes)):
            counts[nodes[k], v] += value


@step
def weighted_sum(values: NDArray, weight: NDArray) -> float:
    """Σ weight · values."""
    left, right, partial = lanes.split(values), lanes.split(weight), lanes.spread(0.0)
    for v in range(len(left)):
        partial += left[v] * right[v]
    result = lanes.total(partial)
    for r in range(lanes.WIDTH * len(left), len(values)):
        result += values[r] * weight[r]
    return result


@step
def logistic(logit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ψ and log(1 − Ψ) of a lane of logits."""
    positive = lanes.maximum(logit, 0.0)
    small = lanes.exp(logit - 2.0 * positive)
    curve = lanes.if_greater(logit, 0.0, 1.0, small) / (1.0 + small)
    return curve, 0.0 - positive - lanes.log(1.0 + small)


@step
def fill_curve(
    curve: NDArray, log_p: NDArray, slope: float, intercept: float, guess: float, theta: NDArray
) -> None:
    """curve = Ψ(aθ − d), and log_p[score] for P = c + (1 − c)·Ψ."""
    log_span = math.log1p(-guess)
    for v in range(len(theta)):
        curve[v], log_wrong = logistic(slope * theta[v] - intercept)
        log_p[0, v], log_p[1, v] = log_span + log_wrong, lanes.log(guess + (1 - guess) * curve[v])


@step
def curve_gradient(
    curve: NDArray, counts: NDArray, guess: float, theta: NDArray
) -> tuple[float, float, float]:
    """For a, d and c, from counts[score]. The curve is replaced by the gradient for each logit."""
    span = 1 - guess
    by_slope = by_logit = by_guess = lanes.spread(0.0)
    for v in range(len(theta)):
        # (1 − Ψ) times the derivative with respect to P.
        right = counts[1, v] * (1.0 - curve[v]) / (guess + span * curve[v])
        excess = right - counts[0, v] * (1 / span)
        curve[v] *= span * excess
        by_guess += excess
        by_logit += curve[v]
        by_slope += curve[v] * theta[v]
    return lanes.total(by_slope), -lanes.total(by_logit), lanes.total(by_guess)
