"""Simulate and tally eight data sets at once, one in each lane (the last dimension of an array).

Person p gave the answers `start[p]` to `start[p + 1]`, to the items `item[...]`.
"""

# Numba's types for intrinsics do not describe how kernels call them.
# mypy: disable-error-code="call-arg, var-annotated"

import numpy as np
from numpy.typing import NDArray

from bayesirt.native import lanes
from bayesirt.native.kernels import kernel, step
from bayesirt.native.lanes import WIDTH, pack

_NEWTON_STEPS = 4
_TINY = 1e-9


@kernel
def draw_answers(
    start: NDArray,
    item: NDArray,
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    theta: NDArray,
    key: int,
) -> NDArray:
    """Scores [answer], from slope[item, dimension] and theta[person, dimension], all in lanes."""
    flat = np.empty(len(item) * WIDTH)
    _fill_uniform(flat, np.uint64(key))
    x, a, d, c, t = lanes.split(flat), pack(slope), pack(intercept), pack(guess), pack(theta)
    for p in range(len(theta)):
        for k in range(start[p], start[p + 1]):
            i = item[k]
            against = d[i]
            for m in range(a.shape[1]):
                against -= a[i, m] * t[p, m]
            x[k] = lanes.if_greater(1.0 - c[i], (x[k] - c[i]) * (1.0 + lanes.exp(against)), 1, 0)
    return flat.reshape(len(item), WIDTH)


@step
def _fill_uniform(out: NDArray, key: np.uint64) -> None:
    """SplitMix64, which has no state to carry from one number to the next and so vectorises."""
    for n in range(len(out)):
        z = key + np.uint64(n) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        out[n] = (np.int32(z >> np.uint64(33)) + 0.5) * 2.0**-31


@kernel
def fit_persons(
    start: NDArray,
    item: NDArray,
    scores: NDArray,
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    home: NDArray,
    mean: NDArray,
    sd: NDArray,
) -> tuple[NDArray, NDArray, NDArray]:
    """Each person's modal trait in SDs from the mean, residuals x − P there, and person fit.

    The parameters are one point for all lanes; `mean` and `sd` are [person, dimension], and
    `home` is each item's main dimension.
    """
    trait, person_fit = np.empty((*mean.shape, WIDTH)), np.empty((len(mean), WIDTH))
    residual, logits = np.empty((len(item), WIDTH)), np.empty((len(item), WIDTH))
    sums = np.empty((mean.shape[1], 2, WIDTH))
    x, z, e, logit = pack(scores), pack(trait), pack(residual), pack(logits)
    for p in range(len(mean)):
        first, last = start[p], start[p + 1]
        for k in range(first, last):
            centre = -intercept[item[k]]
            for m in range(mean.shape[1]):
                centre += slope[item[k], m] * mean[p, m]
            logit[k] = lanes.spread(centre)
        for m in range(mean.shape[1]):
            z[p, m] = lanes.spread(0.0)
        for _ in range(_NEWTON_STEPS):
            for m in range(mean.shape[1]):
                z[p, m] += _climb(first, last, item, x, logit, slope, guess, m, sd[p, m], z[p, m])
        for k in range(first, last):
            right = guess[item[k]] + (1 - guess[item[k]]) / (1.0 + lanes.exp(0.0 - logit[k]))
            e[k], logit[k] = x[k] - right, lanes.log((right + _TINY) / (1.0 + _TINY - right))
        pack(person_fit)[p] = _lz(first, last, item, x, e, logit, slope, home, pack(sums))
    return trait, residual, person_fit


@step
def _climb(
    first: int,
    last: int,
    item: NDArray,
    x: NDArray,
    logit: NDArray,
    slope: NDArray,
    guess: NDArray,
    m: int,
    sd: float,
    z: NDArray,
) -> NDArray:
    """One step of Fisher scoring on dimension m: move the logits, and return the step."""
    gradient, information = 0.0 - z, lanes.spread(1.0)
    for k in range(first, last):
        a, c = slope[item[k], m] * sd, guess[item[k]]
        if a != 0:
            curve = 1.0 / (1.0 + lanes.exp(0.0 - logit[k]))
            right = c + (1 - c) * curve
            known = a * (1 - c) * curve / right if c > 0 else lanes.spread(a)
            gradient += known * (x[k] - right)
            information += known * known * right * (1.0 - right)
    move = lanes.minimum(lanes.maximum(gradient / information, -1.2), 1.2)
    for k in range(first, last):
        logit[k] += slope[item[k], m] * sd * move
    return move


@step
def _lz(
    first: int,
    last: int,
    item: NDArray,
    x: NDArray,
    e: NDArray,
    logit: NDArray,
    slope: NDArray,
    home: NDArray,
    sums: NDArray,
) -> NDArray:
    """Σ w(x − P)/√(Σ w²PQ), where w is the logit less what the estimated trait accounts for."""
    for m in range(len(sums)):
        sums[m, 0], sums[m, 1] = lanes.spread(0.0), lanes.spread(_TINY)
    for k in range(first, last):
        m, right = home[item[k]], x[k] - e[k]
        term = slope[item[k], m] * right * (1.0 - right)
        sums[m, 0] += term * logit[k]
        sums[m, 1] += term * slope[item[k], m]
    for m in range(len(sums)):
        sums[m, 0] /= sums[m, 1]
    total, variance = lanes.spread(0.0), lanes.spread(_TINY)
    for k in range(first, last):
        m, right = home[item[k]], x[k] - e[k]
        w = logit[k] - sums[m, 0] * slope[item[k], m]
        total += w * e[k]
        variance += w * w * right * (1.0 - right)
    return total / lanes.sqrt(variance)


@kernel
def score_persons(
    start: NDArray, item: NDArray, scores: NDArray, p_correct: NDArray, home: NDArray, top: NDArray
) -> tuple[NDArray, NDArray]:
    """Each person's number right, and each answer's rest score on the item's main dimension.

    Where items were left out, the rest score is the mean residual from `p_correct` on the others,
    carried over to a test of average items with the highest rest score `top[dimension]`.
    """
    totals, rests = np.zeros((len(start) - 1, WIDTH)), np.empty((len(item), WIDTH))
    sums, given = np.empty((len(top), WIDTH)), np.empty(len(top))
    size, ease = np.zeros(len(top)), np.zeros(len(top))
    x, total, rest, excess = pack(scores), pack(totals), pack(rests), pack(sums)
    for i in range(len(home)):
        size[home[i]] += 1
        ease[home[i]] += p_correct[i]
    for p in range(len(total)):
        for m in range(len(top)):
            excess[m], given[m] = lanes.spread(0.0), 0
        for k in range(start[p], start[p + 1]):
            total[p] += x[k]
            excess[home[item[k]]] += x[k] - p_correct[item[k]]
            given[home[item[k]]] += 1
        for k in range(start[p], start[p + 1]):
            m, own = home[item[k]], p_correct[item[k]]
            share = (excess[m] - x[k] + own) * (1 / max(given[m] - 1, 1))
            share += (ease[m] - own) / max(size[m] - 1, 1)
            rest[k] = lanes.minimum(lanes.maximum(share, 0.0), 1.0) * top[m]
    return totals, rests


@kernel
def tally_rests(
    start: NDArray,
    item: NDArray,
    scores: NDArray,
    rests: NDArray,
    weight: NDArray,
    home: NDArray,
    bins: NDArray,
    out: NDArray,
) -> None:
    """Add the weights to out[item, bin, score], where bins[dimension, rest score] is the bin."""
    for p in range(len(weight)):
        for k in range(start[p], start[p + 1]):
            i, m, w = np.uint32(item[k]), np.uint32(home[item[k]]), weight[p]
            for lane in range(WIDTH):
                at = np.uint32(bins[m, np.uint32(rests[k, lane] + 0.5)])
                out[i, at, np.uint32(scores[k, lane]), lane] += w


@kernel
def tally_cells(
    start: NDArray, cell: NDArray, values: NDArray, weight: NDArray, out: NDArray
) -> None:
    """Add each answer's weighted value to out[its cell]."""
    value, total = pack(values), pack(out)
    for p in range(len(weight)):
        for k in range(start[p], start[p + 1]):
            total[cell[k]] += weight[p] * value[k]


@kernel
def tally_pairs(
    start: NDArray,
    item: NDArray,
    values: NDArray,
    weight: NDArray,
    pair_start: NDArray,
    partner: NDArray,
    out: NDArray,
) -> None:
    """Add weighted products to out[pair]. Item i's pairs start at `pair_start[i]`."""
    by_item = np.zeros((len(pair_start), WIDTH))
    value, own, total = pack(values), pack(by_item), pack(out)
    for p in range(len(weight)):
        for k in range(start[p], start[p + 1]):
            own[item[k]] = value[k]
        for k in range(start[p], start[p + 1]):
            factor = weight[p] * value[k]
            for n in range(np.uint64(pair_start[item[k]]), np.uint64(pair_start[item[k] + 1])):
                total[n] += factor * own[np.uint32(partner[n])]
        for k in range(start[p], start[p + 1]):
            own[item[k]] = lanes.spread(0.0)
