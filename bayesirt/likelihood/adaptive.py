"""The general kernel for several dimensions: each row gets its own nodes, around its own posterior.

Newton's method finds the mode m and the curvature RRᵀ of the row's log f(z) (see `batch`), and

    L(row) = Σ_s w_s · f(m + R⁻ᵀx_s) · exp(|x_s|²/2) / det R

for a rule (x, w) for the standard normal. Working in z keeps this accurate as correlations
approach 1. The gradient is the posterior mean of the gradient at fixed z, under the same rule.
"""

import numpy as np
from numpy.typing import NDArray

from bayesirt.likelihood.batch import (
    BEND,
    BLOCK,
    FLOOR,
    LOG_F,
    PULL,
    SHIFT,
    SLOPE,
    STRETCH,
    TERM_OF,
    THETA,
    Batch,
    U,
    Z,
    differentiate,
    evaluate,
    load,
    locate,
)
from bayesirt.likelihood.integration import GRADIENT, POSTERIOR, aligned
from bayesirt.likelihood.patterns import ANSWERS, START, TERM, section
from bayesirt.measurement.tilting import SCORE_RANGE
from bayesirt.native import lanes
from bayesirt.native.kernels import part, step
from bayesirt.native.lanes import WIDTH, pack

# Work space of one matrix over the dimensions each; the last holds vectors.
ROOT, BEST_ROOT, HALF, BY_CHOLESKY, VECTORS = range(5)
MODE, MOVE = range(2)


@part
def around_each_row(
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    cholesky: NDArray,
    quantiles: NDArray,
    rules: NDArray,
    tape: NDArray,
    weight: NDArray,
    task: int,
    rows: NDArray,
    gradients: tuple,
    posterior: NDArray,
) -> None:
    """A rule's last column is log w + |x|²/2; batches of rows take the rules in turn."""
    d_slope, d_intercept, d_guess, d_cholesky, d_quantiles = gradients
    n_dims, n_rows, summary = slope.shape[1], len(weight), aligned((2, WIDTH))
    start = section(tape, ANSWERS + START)
    longest = np.int64(start[n_rows]) - np.int64(start[max(n_rows - 1, 0)])
    batch = Batch(
        aligned((longest, SLOPE + n_dims, WIDTH)),
        aligned((longest, SLOPE + n_dims, WIDTH)),
        np.zeros((longest, 1 + n_dims), np.uint32),
        aligned((longest, BLOCK, WIDTH)),
        aligned((5, n_dims, BLOCK, WIDTH)),
        aligned((3, BLOCK, WIDTH)),
        aligned((2, n_dims, WIDTH)),
        np.zeros(WIDTH, np.uint32),
        cholesky,
        quantiles,
    )
    work, by_quantile = (
        aligned((5, n_dims, n_dims, WIDTH)),
        aligned((n_dims, quantiles.shape[1], WIDTH)),
    )

    for first in range(0, n_rows, WIDTH):
        length, shares = (
            load(batch, slope, intercept, guess, tape, first),
            posterior[first : first + WIDTH],
        )
        peak = _find_mode(batch, length, pack(work))
        rule = rules[first // WIDTH % len(rules)]
        _sum_points(batch, length, pack(work), rule, peak, task, summary, by_quantile, shares)
        for lane in range(min(WIDTH, n_rows - first)):
            r, mass = first + lane, summary[1, lane]
            rows[r] = summary[0, lane]
            for s in range(len(rule) if task == POSTERIOR else 0):
                shares[lane, s * (n_dims + 1) + n_dims] /= mass
            if task != GRADIENT:
                continue
            share, own = weight[r] / mass, section(tape, ANSWERS + TERM)[start[r] : start[r + 1]]
            for k in range(len(own)):
                i, right = np.uint64(own[k] >> 1), own[k] & 1
                signed = share * (2.0 * right - 1.0)
                d_intercept[i] -= signed * batch.totals[k, SHIFT, lane]
                d_guess[i] += signed * (
                    batch.totals[k, FLOOR, lane] if right else mass / (1 - guess[i])
                )
                for d in range(n_dims):
                    d_slope[i, d] += signed * batch.totals[k, SLOPE + d, lane]
            for d in range(n_dims):
                for e in range(d + 1):
                    d_cholesky[d, e] += share * work[BY_CHOLESKY, d, e, lane]
                for t in range(quantiles.shape[1]):
                    d_quantiles[batch.margin[lane] + d, t] += share * by_quantile[d, t, lane]


@step
def _factor_curvature(batch: Batch, length: int, work: NDArray) -> None:
    """ROOT = the Cholesky factor of I + JᵀHJ, for J = dθ/dz and the answers' curvature H in θ."""
    answers, stretch, cholesky = pack(batch.answers), pack(batch.vectors)[STRETCH], batch.cholesky
    root, half, n = work[ROOT], work[HALF], len(cholesky)
    _clear(root)
    for k in range(length):
        loaded = batch.loaded[k, 1 : 1 + batch.loaded[k, 0]]
        for i in range(len(loaded)):
            for j in range(len(loaded)):
                d, e = loaded[i], loaded[j]
                root[d, e] += answers[k, BEND] * answers[k, SLOPE + d] * answers[k, SLOPE + e]
    for d in range(n):
        for e in range(n):
            entry = lanes.spread(0.0)
            for j in range(n):
                entry += root[d, j] * stretch[j, 0] * cholesky[j, e]
            half[d, e] = entry * stretch[d, 0]
    for d in range(n):
        for e in range(d + 1):
            entry = lanes.spread(1.0 if d == e else 0.0)
            for j in range(n):
                entry += cholesky[j, d] * half[j, e]
            for j in range(e):
                entry -= root[d, j] * root[e, j]
            root[d, e] = lanes.sqrt(entry) if d == e else entry / root[e, e]


@step
def _clear(matrix: NDArray) -> None:
    for i in range(matrix.shape[0]):
        for j in range(matrix.shape[1]):
            matrix[i, j] = lanes.spread(0.0)


@step
def _solve_transposed(root: NDArray, x: NDArray, count: int) -> None:
    """x[:, :count] = R⁻ᵀx."""
    for d in range(len(x) - 1, -1, -1):
        row, inverse = x[d], 1.0 / root[d, d]
        for j in range(d + 1, len(x)):
            factor, other = root[j, d], x[j]
            for s in range(count):
                row[s] -= factor * other[s]
        for s in range(count):
            row[s] *= inverse


@step
def _find_mode(batch: Batch, length: int, work: NDArray) -> np.ndarray:
    """Newton's method with step halving; fills MODE and BEST_ROOT, and returns log f near there."""
    vector, scalar, n = pack(batch.vectors), pack(batch.scalars), len(batch.cholesky)
    root, mode, move, newton = work[ROOT], work[VECTORS, MODE], work[VECTORS, MOVE], vector[U]
    best, scalar[TERM_OF, 0], one = lanes.spread(-1e300), lanes.spread(1.0), min(n, 1)
    _clear(work[VECTORS])
    for _ in range(40):
        for d in range(n):
            vector[Z, d, 0] = mode[d] + move[d]
        evaluate(batch, length, one)
        differentiate(batch, length, one)
        _factor_curvature(batch, length, work)
        for d in range(n):
            entry = 0.0 - vector[Z, d, 0]
            for j in range(n):
                entry += batch.cholesky[j, d] * vector[STRETCH, j, 0] * vector[PULL, j, 0]
            for j in range(d):
                entry -= root[d, j] * newton[j, 0]
            newton[d, 0] = entry / root[d, d]
        _solve_transposed(root, newton, one)
        value, distance = scalar[LOG_F, 0], lanes.spread(0.0)
        for d in range(n):
            mode[d] = lanes.if_greater(value, best, vector[Z, d, 0], mode[d])
            move[d] = lanes.if_greater(value, best, newton[d, 0], 0.5 * move[d])
            distance += move[d] * move[d]
            for e in range(d + 1):
                work[BEST_ROOT, d, e] = lanes.if_greater(
                    value, best, root[d, e], work[BEST_ROOT, d, e]
                )
        best = lanes.maximum(value, best)
        if not lanes.largest(distance) > 1e-3:
            break
    for d in range(n):
        mode[d] += move[d]
    return best


@step
def _sum_points(
    batch: Batch,
    length: int,
    work: NDArray,
    rule: NDArray,
    peak: np.ndarray,
    task: int,
    summary: NDArray,
    by_quantile: NDArray,
    shares: NDArray,
) -> None:
    """summary = (log L, the sum of the points' terms); the gradient's totals share that scale."""
    vector, scalar, n = pack(batch.vectors), pack(batch.scalars), len(batch.cholesky)
    root, mass, determinant = work[BEST_ROOT], lanes.spread(0.0), lanes.spread(1.0)
    if task == GRADIENT:
        _clear(pack(batch.totals)[:length])
        _clear(work[BY_CHOLESKY])
        _clear(pack(by_quantile))
    for first in range(0, len(rule), BLOCK):
        points, count = rule[first:], min(BLOCK, len(rule) - first)
        for d in range(n):
            for s in range(count):
                vector[Z, d, s] = lanes.spread(points[s, d])
        _solve_transposed(root, vector[Z], count)
        for d in range(n):
            for s in range(count):
                vector[Z, d, s] += work[VECTORS, MODE, d]
        evaluate(batch, length, count)
        for s in range(count):
            scalar[TERM_OF, s] = term = lanes.exp(scalar[LOG_F, s] - peak + points[s, n])
            mass += term
        if task == GRADIENT:
            differentiate(batch, length, count)
            _add_trait_gradient(batch, count, work[BY_CHOLESKY], by_quantile)
        for lane in range(len(shares)):
            for s in range(count):
                for d in range(n):
                    shares[lane, (first + s) * (n + 1) + d] = batch.vectors[THETA, d, s, lane]
                shares[lane, (first + s) * (n + 1) + n] = batch.scalars[TERM_OF, s, lane]
    for d in range(n):
        determinant *= root[d, d]
    pack(summary)[0], pack(summary)[1] = peak + lanes.log(mass / determinant), mass


@step
def _add_trait_gradient(
    batch: Batch, count: int, by_cholesky: NDArray, by_quantile: NDArray
) -> None:
    vector, plain, n_knots = pack(batch.vectors), batch.vectors, by_quantile.shape[1]
    for d in range(len(by_cholesky)):
        for e in range(d + 1):
            entry = lanes.spread(0.0)
            for s in range(count):
                entry += vector[PULL, d, s] * vector[STRETCH, d, s] * vector[Z, e, s]
            by_cholesky[d, e] += entry
        if n_knots == 2:
            by_middle = by_slope = lanes.spread(0.0)
            for s in range(count):
                by_middle += vector[PULL, d, s]
                by_slope += vector[PULL, d, s] * vector[U, d, s]
            pack(by_quantile)[d, 0] += 0.5 * by_middle - by_slope * (0.5 / SCORE_RANGE)
            pack(by_quantile)[d, 1] += 0.5 * by_middle + by_slope * (0.5 / SCORE_RANGE)
        for lane in range(WIDTH if n_knots > 2 else 0):
            for s in range(count):
                knot, fraction = locate(plain[U, d, s, lane], n_knots)
                by_quantile[d, knot, lane] += plain[PULL, d, s, lane] * (1 - fraction)
                by_quantile[d, knot + 1, lane] += plain[PULL, d, s, lane] * fraction
