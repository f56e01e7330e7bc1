"""Exponential families on a grid: from moments to coefficients, and from those to quantiles.

Both kernels return their result [n, out] and its Jacobian [n, out, in].
"""

import math

import numpy as np
from numpy.typing import NDArray

from bayesirt.native import lanes
from bayesirt.native.kernels import kernel, step

# Quantiles are tabulated at evenly spaced normal scores within this bound.
SCORE_RANGE = 6.0


@kernel
def match_moments(moments: NDArray, nodes: NDArray) -> tuple[NDArray, NDArray]:
    """The coefficients of θ, ..., θ⁴ that give a mean, SD, skewness and kurtosis; else NaN.

    The log-linear trait is sampled in its moments, because in its coefficients the posterior ends
    at a wall, where the quartic turns up and the mass moves to the end of the range. Newton's
    method minimises the convex log Z(λ) − λ·target, for the powers of z = (θ − mean)/SD.
    """
    natural, jacobian = np.zeros((len(moments), 4)), np.zeros((len(moments), 4, 4))
    z, power, system, work = np.zeros(len(nodes)), np.zeros(9), np.zeros((4, 9)), np.zeros((4, 4))
    target, best, move, trial = work[0], work[1], work[2], work[3]
    for n in range(len(moments)):
        mean, sd = moments[n, 0], moments[n, 1]
        target[0], target[1], target[2], target[3] = 0.0, 1.0, moments[n, 2], moments[n, 3]
        for q in range(len(nodes)):
            z[q] = (nodes[q] - mean) / sd
        for k in range(4):
            best[k], move[k] = -0.5 * (k == 1), 0.0
        lowest, decrement = math.inf, math.inf
        for _ in range(400):
            for k in range(4):
                trial[k] = best[k] + move[k]
            value = _power_means(power, trial, lanes.split(z))
            for k in range(4):
                value -= trial[k] * target[k]
            if not value <= lowest + 1e-13:
                for k in range(4):
                    move[k] *= 0.3
                continue
            _solve_covariance(system, power, target, sd)
            lowest, decrement = value, 0.0
            for k in range(4):
                best[k], move[k] = trial[k], system[k, 4]
                decrement += move[k] * (target[k] - power[k + 1])
            if not decrement > 1e-18:
                break
        for k in range(4):
            factor = 1.0 if abs(decrement) < 1e-9 else math.nan
            # The binomial expansion of zᵏ⁺¹, from its highest power of θ down.
            for _ in range(k + 1):
                factor /= sd
            for j in range(k, -1, -1):
                natural[n, j] += factor * (best[k] + move[k])
                for m in range(4):
                    jacobian[n, j, m] += factor * system[k, 5 + m]
                factor *= -mean * (j + 1) / (k + 1 - j)
    return natural, jacobian


@step
def _power_means(power: NDArray, coefficient: NDArray, z: NDArray) -> float:
    """Fill power[k] = E zᵏ, and return log Z."""
    c1, c2, c3, c4 = coefficient[0], coefficient[1], coefficient[2], coefficient[3]
    peak = lanes.spread(-math.inf)
    for v in range(len(z)):
        peak = lanes.maximum(z[v] * (c1 + z[v] * (c2 + z[v] * (c3 + z[v] * c4))), peak)
    shift = lanes.largest(peak)
    for k in range(9):
        power[k] = 0.0
    for v in range(len(z)):
        term = lanes.exp(z[v] * (c1 + z[v] * (c2 + z[v] * (c3 + z[v] * c4))) - shift)
        for k in range(9):
            power[k] += lanes.total(term)
            term *= z[v]
    for k in range(1, 9):
        power[k] /= power[0]
    mass, power[0] = power[0], 1.0
    return shift + math.log(mass)


@step
def _solve_covariance(system: NDArray, power: NDArray, target: NDArray, sd: float) -> None:
    """Cov(z, ..., z⁴)⁻¹ times the gap to the target (column 4) and its derivatives (5 to 8)."""
    for k in range(4):
        for j in range(4):
            system[k, j] = power[k + j + 2] - power[k + 1] * power[j + 1]
        system[k, 4] = target[k] - power[k + 1]
        system[k, 5], system[k, 6] = (k + 1) * power[k] / sd, (k + 1) * power[k + 1] / sd
        system[k, 7], system[k, 8] = k == 2, k == 3
    for k in range(4):
        for j in range(8, k - 1, -1):
            system[k, j] /= system[k, k]
        for other in range(4):
            for j in range(8, k - 1 if other != k else 8, -1):
                system[other, j] -= system[other, k] * system[k, j]


@kernel
def tabulate_quantiles(
    natural: NDArray, features: NDArray, nodes: NDArray, levels: NDArray
) -> tuple[NDArray, NDArray]:
    """The quantiles at increasing `levels`, with each node's mass spread evenly over its cell."""
    n_features, n_nodes, spacing = len(features), len(nodes), nodes[1] - nodes[0]
    table = np.zeros((len(natural), len(levels)))
    jacobian = np.zeros((len(natural), len(levels), n_features))
    mass, below, centre = np.zeros(n_nodes), np.zeros(n_features), np.zeros(n_features)
    for n in range(len(natural)):
        peak, whole = -math.inf, 0.0
        for q in range(n_nodes):
            mass[q] = 0.0
            for k in range(n_features):
                mass[q] += natural[n, k] * features[k, q]
            peak = max(peak, mass[q])
        for q in range(n_nodes):
            mass[q] = math.exp(mass[q] - peak)
            whole += mass[q]
        for k in range(n_features):
            below[k] = centre[k] = 0.0
            for q in range(n_nodes):
                centre[k] += mass[q] * features[k, q] / whole

        q, passed = 0, 0.0
        for t in range(len(levels)):
            while q < n_nodes - 1 and passed + mass[q] < levels[t] * whole:
                for k in range(n_features):
                    below[k] += mass[q] * (features[k, q] - centre[k])
                q, passed = q + 1, passed + mass[q]
            fraction = (levels[t] * whole - passed) / mass[q]
            table[n, t] = nodes[q] + spacing * (fraction - 0.5)
            for k in range(n_features):
                own = fraction * (features[k, q] - centre[k])
                jacobian[n, t, k] = -spacing * (below[k] / mass[q] + own)
    return table, jacobian
