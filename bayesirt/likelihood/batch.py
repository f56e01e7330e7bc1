"""Eight rows of answers, one in each lane, evaluated at a block of points in several dimensions.

With z standard normal, θ_d = T[group, d]((Lz)_d), where L is the Cholesky factor of the
correlations and T tabulates the margin's quantiles against evenly spaced normal scores: a
Gaussian copula. The function of interest is f(z) = P(answers | z)·exp(−|z|²/2).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesirt.likelihood.patterns import ANSWERS, GROUP, START, TERM, section
from bayesirt.measurement.tilting import SCORE_RANGE
from bayesirt.native import lanes
from bayesirt.native.kernels import step
from bayesirt.native.lanes import WIDTH, pack

BLOCK = 32
# An answer's probability is FLOOR + SPAN·Ψ(y), y = Σ slope·θ − SHIFT, with signs turned if wrong.
# BEND is the curvature of its log at the latest point. The slopes come last.
SHIFT, FLOOR, SPAN, BEND, SLOPE = range(5)
# For each dimension and point. U = Lz; STRETCH is dθ/du; PULL is d log P(answers)/dθ.
Z, U, THETA, STRETCH, PULL = range(5)
# For each point.
LOG_F, TERM_OF, SCRATCH = range(3)


class Batch(NamedTuple):
    """Work space. All but the integers and the last two have the lanes as their last dimension."""

    answers: NDArray  # [answer, field]
    totals: NDArray  # The same shape: the weighted gradient of log f.
    loaded: NDArray  # [answer, 1 + dimension]: on how many dimensions any lane loads, and which.
    curves: NDArray  # [answer, point]
    vectors: NDArray  # [field, dimension, point]
    scalars: NDArray  # [field, point]
    line: NDArray  # [2, dimension]: the quantiles' middle and slope, all that a normal needs.
    margin: NDArray  # [lane]: the first of the row's margins in `quantiles`.
    cholesky: NDArray
    quantiles: NDArray


@step
def load(
    batch: Batch, slope: NDArray, intercept: NDArray, guess: NDArray, tape: NDArray, first: int
) -> np.int64:
    """Copy the rows' item and trait parameters into lanes; return their most answers."""
    group, n_dims, answers = section(tape, GROUP), slope.shape[1], batch.answers
    start, term = section(tape, ANSWERS + START), section(tape, ANSWERS + TERM)
    last = min(first + WIDTH, len(group)) - 1
    length = np.int64(start[last + 1]) - np.int64(start[last])  # Rows are sorted by length.
    for lane in range(WIDTH):
        r = min(first + lane, last)
        batch.margin[lane], own = group[r] * n_dims, term[start[r] : start[r + 1]]
        for d in range(n_dims):
            table = batch.quantiles[batch.margin[lane] + d]
            batch.line[0, d, lane] = (table[-1] + table[0]) / 2
            batch.line[1, d, lane] = (table[-1] - table[0]) / (2 * SCORE_RANGE)
        for k in range(len(own)):
            i, right = np.uint64(own[k] >> 1), own[k] & 1
            sign = 2.0 * right - 1.0
            answers[k, SHIFT, lane] = sign * intercept[i]
            answers[k, FLOOR, lane], answers[k, SPAN, lane] = right * guess[i], 1 - guess[i]
            for d in range(n_dims):
                answers[k, SLOPE + d, lane] = sign * slope[i, d]
        for k in range(len(own), length):
            for field in range(SLOPE + n_dims):
                answers[k, field, lane] = field == FLOOR

    packed = pack(answers)
    for k in range(length):
        count = 0
        for d in range(n_dims):
            batch.loaded[k, 1 + count] = d
            count += lanes.total(packed[k, SLOPE + d] * packed[k, SLOPE + d]) != 0
        batch.loaded[k, 0] = count
    return length


@step
def locate(score: float, n_knots: int) -> tuple[int, float]:
    """The quantile table's interval for a normal score, and the position in it."""
    position = (score + SCORE_RANGE) / (2 * SCORE_RANGE) * (n_knots - 1)
    knot = int(min(position, n_knots - 2.0)) if position > 0 else 0
    return knot, position - knot


@step
def _place(batch: Batch, count: int) -> None:
    """From Z, fill U, THETA and STRETCH, and start LOG_F."""
    vector, log_f, line = pack(batch.vectors), pack(batch.scalars)[LOG_F], pack(batch.line)
    plain, n_knots = batch.vectors, batch.quantiles.shape[1]
    for s in range(count):
        log_f[s] = lanes.spread(0.0)
    for d in range(len(batch.cholesky)):
        for s in range(count):
            score = lanes.spread(0.0)
            for e in range(d + 1):
                score += batch.cholesky[d, e] * vector[Z, e, s]
            log_f[s] -= 0.5 * vector[Z, d, s] * vector[Z, d, s]
            vector[U, d, s], vector[STRETCH, d, s] = score, line[1, d]
            vector[THETA, d, s], vector[PULL, d, s] = (
                line[0, d] + line[1, d] * score,
                lanes.spread(0.0),
            )
        for lane in range(WIDTH if n_knots > 2 else 0):
            table = batch.quantiles[batch.margin[lane] + d]
            for s in range(count):
                knot, fraction = locate(plain[U, d, s, lane], n_knots)
                rise = table[knot + 1] - table[knot]
                plain[THETA, d, s, lane] = table[knot] + fraction * rise
                plain[STRETCH, d, s, lane] = rise * ((n_knots - 1) / (2 * SCORE_RANGE))


@step
def evaluate(batch: Batch, length: int, count: int) -> None:
    """Fill LOG_F and the curves at the first `count` points of Z."""
    _place(batch, count)
    answers, theta, scalar = pack(batch.answers), pack(batch.vectors)[THETA], pack(batch.scalars)
    log_f, product, curves = scalar[LOG_F], scalar[SCRATCH], pack(batch.curves)
    # Sixteen probabilities of at least exp(−43) have a product that does not underflow.
    for first in range(0, length, 16):
        for s in range(count):
            product[s] = lanes.spread(1.0)
        for k in range(np.uint64(first), np.uint64(min(first + 16, length))):
            own, curve, loaded = answers[k], curves[k], batch.loaded[k]
            shift, floor, span, slope = own[SHIFT], own[FLOOR], own[SPAN], own[SLOPE + loaded[1]]
            trait, others = theta[loaded[1]], loaded[2 : 1 + loaded[0]]
            for s in range(count):
                against = shift - slope * trait[s]
                for j in range(len(others)):
                    against -= own[SLOPE + others[j]] * theta[others[j], s]
                value = 1.0 / (1.0 + lanes.exp(lanes.minimum(against, 43.0)))
                curve[s] = value
                product[s] *= floor + span * value
        for s in range(count):
            log_f[s] += lanes.log(product[s])


@step
def differentiate(batch: Batch, length: int, count: int) -> None:
    """After `evaluate`: add to `totals` and to PULL, with each point weighted by TERM_OF."""
    answers, totals, vector = pack(batch.answers), pack(batch.totals), pack(batch.vectors)
    term, score, curves = (
        pack(batch.scalars)[TERM_OF],
        pack(batch.scalars)[SCRATCH],
        pack(batch.curves),
    )
    for k in range(length):
        floor, span, curve = answers[k, FLOOR], answers[k, SPAN], curves[k]
        by_floor = by_shift = lanes.spread(0.0)
        for s in range(count):
            known = span * curve[s]
            ratio = term[s] * (1.0 - curve[s]) / (floor + known)
            score[s] = ratio * known
            by_floor, by_shift = by_floor + ratio, by_shift + ratio * known
        totals[k, FLOOR] += by_floor
        totals[k, SHIFT] += by_shift
        answers[k, BEND] = score[0] * curve[0]  # Exact without guessing, and never negative.
        for j in range(batch.loaded[k, 0]):
            d = batch.loaded[k, 1 + j]
            slope, theta, pull = answers[k, SLOPE + d], vector[THETA, d], vector[PULL, d]
            by_slope = lanes.spread(0.0)
            for s in range(count):
                by_slope += score[s] * theta[s]
                pull[s] += score[s] * slope
            totals[k, SLOPE + d] += by_slope
