"""The kernel for several dimensions: each row gets its own nodes, around its own posterior.

With z standard normal, θ_d = T[group, d]((Lz)_d), where L is the Cholesky factor of the
correlations and T tabulates the margin's quantiles against evenly spaced normal scores: a
Gaussian copula. Newton's method finds the row's posterior mode m and curvature RRᵀ in z, and

    L(row) = Σ_s w_s · f(m + R⁻ᵀx_s) · exp(|x_s|²/2) / det R,    f(z) = P(answers | z)·exp(−|z|²/2),

for a rule (x, w) for the standard normal. Working in z keeps this accurate as correlations
approach 1. The gradient is the posterior mean of the gradient at fixed z, under the same rule.
Eight rows go through together, one in each lane.
"""

import numpy as np
from numpy.typing import NDArray

from bayesirt.likelihood.integration import GRADIENT, POSTERIOR, SKIP, weighted_sum
from bayesirt.likelihood.patterns import ANSWERS, GROUP, START, TERM, section
from bayesirt.measurement.tilting import SCORE_RANGE
from bayesirt.native import lanes
from bayesirt.native.kernels import kernel, step
from bayesirt.native.lanes import WIDTH, pack

# An answer's probability is FLOOR + SPAN·Ψ(y), y = Σ slope·θ − SHIFT, with signs turned if wrong.
# SCORE and CURVE hold d log P/dy and Ψ(y) at the latest point. The slopes come last.
SHIFT, FLOOR, SPAN, SCORE, CURVE, SLOPE = range(6)
# Vectors over the dimensions. PULL is the log likelihood's gradient in θ, STRETCH is dθ/du.
Z, U, THETA, STRETCH, PULL, MODE, MOVE, MEAN, SD, BY_MEAN, BY_SD = range(11)
# Matrices over the dimensions.
ROOT, BEST_ROOT, HALF, BY_CHOLESKY = range(4)


@kernel
def adaptive(
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    cholesky: NDArray,
    quantiles: NDArray,
    rules: NDArray,
    tape: NDArray,
    weight: NDArray,
    task: int,
) -> tuple:
    """From slope[item, D], cholesky[D, D], quantiles[group·D, score] and rules[rule, point, D + 1].

    A rule's last column is log w + |x|²/2; batches of rows take the rules in turn. The posterior
    is [row, point·(D + 1)]: each point's θ and its share.
    """
    n_dims, n_points, n_rows = slope.shape[1], rules.shape[1], len(weight) * (task != SKIP)
    d_slope, d_intercept, d_guess = (
        np.zeros(slope.shape),
        np.zeros(len(slope)),
        np.zeros(len(slope)),
    )
    d_cholesky, d_quantiles = np.zeros(cholesky.shape), np.zeros(quantiles.shape)
    rows = np.zeros(n_rows)
    posterior = np.zeros((n_rows * (task == POSTERIOR), n_points * (n_dims + 1)))
    start, longest = section(tape, ANSWERS + START), 0
    for r in range(n_rows):
        longest = max(longest, np.int64(start[r + 1] - start[r]))
    answers = np.zeros((longest, SLOPE + n_dims, WIDTH))
    totals = np.zeros((longest, SLOPE + n_dims, WIDTH))
    vectors, matrices = np.zeros((11, n_dims, WIDTH)), np.zeros((4, n_dims * n_dims, WIDTH))
    points, margin = np.zeros((n_points, 2 * n_dims + 1, WIDTH)), np.zeros(WIDTH, np.int64)
    result = np.zeros((2, WIDTH))

    for first in range(0, n_rows, WIDTH):
        size = min(WIDTH, n_rows - first)
        length = _load(answers, vectors, margin, slope, intercept, guess, quantiles, tape, first)
        batch = answers[:length], vectors, margin, cholesky, quantiles
        peak = _find_mode(batch, pack(matrices))
        rule = rules[first // WIDTH % len(rules)]
        _sum_points(batch, pack(matrices), rule, peak, task, pack(totals), pack(points), result)
        for lane in range(size):
            r, mass = first + lane, result[1, lane]
            rows[r] = result[0, lane]
            if task == GRADIENT:
                share = weight[r] / mass
                _add_item_gradient(d_slope, d_intercept, d_guess, totals, tape, r, lane, share)
                _add_trait_gradient(d_cholesky, d_quantiles, batch, matrices, points, lane, share)
            elif task == POSTERIOR:
                for s in range(n_points):
                    for d in range(n_dims):
                        posterior[r, s * (n_dims + 1) + d] = points[s, d, lane]
                    posterior[r, s * (n_dims + 1) + n_dims] = points[s, -1, lane] / mass
    value = weighted_sum(rows, weight)
    return value, rows, d_slope, d_intercept, d_guess, d_cholesky, d_quantiles, posterior


@step
def _load(
    answers: NDArray,
    vectors: NDArray,
    margin: NDArray,
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    quantiles: NDArray,
    tape: NDArray,
    first: int,
) -> int:
    """Copy eight rows' item and trait parameters into lanes; return their most answers."""
    group, n_dims = section(tape, GROUP), slope.shape[1]
    start, term = section(tape, ANSWERS + START), section(tape, ANSWERS + TERM)
    last = min(first + WIDTH, len(group)) - 1
    length = np.int64(start[last + 1]) - np.int64(start[last])  # Rows are sorted by length.
    for lane in range(WIDTH):
        r = min(first + lane, last)
        margin[lane], own = group[r] * n_dims, term[start[r] : start[r + 1]]
        for d in range(n_dims):
            low, high = quantiles[margin[lane] + d, 0], quantiles[margin[lane] + d, -1]
            vectors[MEAN, d, lane] = (high + low) / 2
            vectors[SD, d, lane] = (high - low) / (2 * SCORE_RANGE)
        for k in range(len(own)):
            i, right = np.uint64(own[k] >> 1), own[k] & 1
            sign = 2.0 * right - 1.0
            answers[k, SHIFT, lane] = sign * intercept[i]
            answers[k, FLOOR, lane], answers[k, SPAN, lane] = right * guess[i], 1 - guess[i]
            for d in range(n_dims):
                answers[k, SLOPE + d, lane] = sign * slope[i, d]
        for k in range(len(own), length):
            answers[k, FLOOR, lane], answers[k, SPAN, lane] = 1.0, 0.0
    return length


@step
def _locate(score: float, n_knots: int) -> tuple[int, float]:
    """The quantile table's interval for a normal score, and the position in it."""
    position = (score + SCORE_RANGE) / (2 * SCORE_RANGE) * (n_knots - 1)
    knot = int(min(position, n_knots - 2.0)) if position > 0 else 0
    return knot, position - knot


@step
def _evaluate(batch: tuple, derivatives: bool) -> np.ndarray:
    """log f at the point Z; fills U, THETA, STRETCH and, if asked, SCORE, CURVE and PULL."""
    plain_answers, plain, margin, cholesky, quantiles = batch
    answers, vector, n_dims, n_knots = (
        pack(plain_answers),
        pack(plain),
        len(cholesky),
        quantiles.shape[1],
    )
    value = lanes.spread(0.0)
    for d in range(n_dims):
        score = lanes.spread(0.0)
        for e in range(d + 1):
            score += cholesky[d, e] * vector[Z, e]
        value -= 0.5 * vector[Z, d] * vector[Z, d]
        vector[U, d], vector[STRETCH, d] = score, vector[SD, d]
        vector[THETA, d] = vector[MEAN, d] + vector[SD, d] * score
        for lane in range(WIDTH if n_knots > 2 else 0):
            knot, fraction = _locate(plain[U, d, lane], n_knots)
            low, high = quantiles[margin[lane] + d, knot], quantiles[margin[lane] + d, knot + 1]
            plain[THETA, d, lane] = low + fraction * (high - low)
            plain[STRETCH, d, lane] = (high - low) * (n_knots - 1) / (2 * SCORE_RANGE)

    for k in range(len(answers)):
        against = answers[k, SHIFT]
        for d in range(n_dims):
            against -= answers[k, SLOPE + d] * vector[THETA, d]
        answers[k, CURVE] = against
    # Sixteen probabilities of at least exp(−43) have a product that does not underflow.
    for first in range(0, len(answers), 16):
        product = lanes.spread(1.0)
        for k in range(np.uint64(first), np.uint64(min(first + 16, len(answers)))):
            curve = 1.0 / (1.0 + lanes.exp(lanes.minimum(answers[k, CURVE], 43.0)))
            answers[k, CURVE] = curve
            product *= answers[k, FLOOR] + answers[k, SPAN] * curve
        value += lanes.log(product)

    if derivatives:
        for k in range(len(answers)):
            known = answers[k, SPAN] * answers[k, CURVE]
            answers[k, SCORE] = known * (1.0 - answers[k, CURVE]) / (answers[k, FLOOR] + known)
        for d in range(n_dims):
            pull = lanes.spread(0.0)
            for k in range(len(answers)):
                pull += answers[k, SCORE] * answers[k, SLOPE + d]
            vector[PULL, d] = pull
    return value


@step
def _factor_curvature(batch: tuple, matrix: NDArray) -> None:
    """ROOT = the Cholesky factor of I + JᵀHJ, for J = dθ/dz and the answers' curvature H in θ."""
    answers, vector, cholesky, n = pack(batch[0]), pack(batch[1]), batch[3], len(batch[3])
    root, half = matrix[ROOT], matrix[HALF]
    for k in range(len(answers)):
        answers[k, CURVE] *= answers[k, SCORE]  # Exact without guessing, and never negative.
    for d in range(n):
        for e in range(d + 1):
            entry = lanes.spread(0.0)
            for k in range(len(answers)):
                entry += answers[k, CURVE] * answers[k, SLOPE + d] * answers[k, SLOPE + e]
            root[d * n + e] = root[e * n + d] = entry * vector[STRETCH, d] * vector[STRETCH, e]
    for d in range(n):
        for e in range(n):
            entry = lanes.spread(0.0)
            for j in range(e, n):
                entry += root[d * n + j] * cholesky[j, e]
            half[d * n + e] = entry
    for d in range(n):
        for e in range(d + 1):
            entry = lanes.spread(1.0 if d == e else 0.0)
            for j in range(d, n):
                entry += cholesky[j, d] * half[j * n + e]
            for j in range(e):
                entry -= root[d * n + j] * root[e * n + j]
            root[d * n + e] = lanes.sqrt(entry) if d == e else entry / root[e * n + e]


@step
def _solve_transposed(root: NDArray, x: NDArray) -> None:
    """x = R⁻ᵀx."""
    n = len(x)
    for d in range(n - 1, -1, -1):
        for j in range(d + 1, n):
            x[d] -= root[j * n + d] * x[j]
        x[d] /= root[d * n + d]


@step
def _find_mode(batch: tuple, matrix: NDArray) -> np.ndarray:
    """Newton's method with step halving; fills MODE and BEST_ROOT, and returns log f there."""
    vector, cholesky, n = pack(batch[1]), batch[3], len(batch[3])
    root, best_root, newton, best = matrix[ROOT], matrix[BEST_ROOT], vector[U], lanes.spread(-1e300)
    for d in range(n):
        vector[MODE, d] = vector[MOVE, d] = lanes.spread(0.0)
    for _ in range(40):
        for d in range(n):
            vector[Z, d] = vector[MODE, d] + vector[MOVE, d]
        value = _evaluate(batch, True)
        _factor_curvature(batch, matrix)
        for d in range(n):
            entry = 0.0 - vector[Z, d]
            for j in range(d, n):
                entry += cholesky[j, d] * vector[STRETCH, j] * vector[PULL, j]
            for j in range(d):
                entry -= root[d * n + j] * newton[j]
            newton[d] = entry / root[d * n + d]
        _solve_transposed(root, newton)
        distance = lanes.spread(0.0)
        for d in range(n):
            vector[MODE, d] = lanes.if_greater(value, best, vector[Z, d], vector[MODE, d])
            vector[MOVE, d] = lanes.if_greater(value, best, newton[d], 0.5 * vector[MOVE, d])
            distance += vector[MOVE, d] * vector[MOVE, d]
        for j in range(n * n):
            best_root[j] = lanes.if_greater(value, best, root[j], best_root[j])
        best = lanes.maximum(value, best)
        if not lanes.largest(distance) > 1e-5:
            break
    return best


@step
def _sum_points(
    batch: tuple,
    matrix: NDArray,
    rule: NDArray,
    peak: np.ndarray,
    task: int,
    totals: NDArray,
    points: NDArray,
    result: NDArray,
) -> None:
    """result = (log L, the sum of the points' terms); the gradient's totals share that scale."""
    answers, vector, n = pack(batch[0]), pack(batch[1]), len(batch[3])
    zero, root, by_cholesky = lanes.spread(0.0), matrix[BEST_ROOT], matrix[BY_CHOLESKY]
    if task == GRADIENT:
        for k in range(len(answers)):
            for j in range(SLOPE + n):
                totals[k, j] = zero
        for d in range(n):
            vector[BY_MEAN, d] = vector[BY_SD, d] = zero
            for e in range(n):
                by_cholesky[d * n + e] = zero

    mass = zero
    for s in range(len(rule)):
        for d in range(n):
            vector[Z, d] = lanes.spread(rule[s, d])
        _solve_transposed(root, vector[Z])
        for d in range(n):
            vector[Z, d] += vector[MODE, d]
        term = lanes.exp(_evaluate(batch, task == GRADIENT) - peak + rule[s, n])
        mass += term
        if task == POSTERIOR:
            points[s, 2 * n] = term
            for d in range(n):
                points[s, d] = vector[THETA, d]
        elif task == GRADIENT:
            for k in range(len(answers)):
                score = term * answers[k, SCORE]
                totals[k, SHIFT] += score
                totals[k, FLOOR] += score / answers[k, CURVE]
                for d in range(n):
                    totals[k, SLOPE + d] += score * vector[THETA, d]
            for d in range(n):
                pull = term * vector[PULL, d]
                points[s, d], points[s, n + d] = vector[U, d], pull
                vector[BY_MEAN, d] += pull
                vector[BY_SD, d] += pull * vector[U, d]
                for e in range(d + 1):
                    by_cholesky[d * n + e] += pull * vector[STRETCH, d] * vector[Z, e]

    determinant = lanes.spread(1.0)
    for d in range(n):
        determinant *= root[d * n + d]
    for k in range(len(answers) if task == GRADIENT else 0):
        # d log P/dc is (1 − Ψ)/P for a right answer, and −1/(1 − c) for a wrong one.
        totals[k, FLOOR] /= answers[k, SPAN]
        totals[k, SPAN] = mass / answers[k, SPAN]
    pack(result)[0], pack(result)[1] = peak + lanes.log(mass / determinant), mass


@step
def _add_item_gradient(
    d_slope: NDArray,
    d_intercept: NDArray,
    d_guess: NDArray,
    totals: NDArray,
    tape: NDArray,
    row: int,
    lane: int,
    share: float,
) -> None:
    start = section(tape, ANSWERS + START)
    own = section(tape, ANSWERS + TERM)[start[row] : start[row + 1]]
    for k in range(len(own)):
        i, right = np.uint64(own[k] >> 1), own[k] & 1
        signed = share * (2.0 * right - 1.0)
        d_intercept[i] -= signed * totals[k, SHIFT, lane]
        d_guess[i] += signed * totals[k, SPAN - right, lane]
        for d in range(d_slope.shape[1]):
            d_slope[i, d] += signed * totals[k, SLOPE + d, lane]


@step
def _add_trait_gradient(
    d_cholesky: NDArray,
    d_quantiles: NDArray,
    batch: tuple,
    matrices: NDArray,
    points: NDArray,
    lane: int,
    share: float,
) -> None:
    vectors, margin, n, n_knots = batch[1], batch[2][lane], len(d_cholesky), d_quantiles.shape[1]
    for d in range(n):
        for e in range(d + 1):
            d_cholesky[d, e] += share * matrices[BY_CHOLESKY, d * n + e, lane]
        if n_knots == 2:
            by_mean, by_sd = vectors[BY_MEAN, d, lane], vectors[BY_SD, d, lane] / SCORE_RANGE
            d_quantiles[margin + d, 0] += share * (by_mean - by_sd) / 2
            d_quantiles[margin + d, 1] += share * (by_mean + by_sd) / 2
        for s in range(len(points) if n_knots > 2 else 0):
            knot, fraction = _locate(points[s, d, lane], n_knots)
            d_quantiles[margin + d, knot] += share * points[s, n + d, lane] * (1 - fraction)
            d_quantiles[margin + d, knot + 1] += share * points[s, n + d, lane] * fraction
