"""The sufficient-statistic kernel, for logistic items without guessing.

With s = Σ aᵢxᵢ and t = Σ dᵢxᵢ, and for the cell (a group and a set of items given)
C[q] = π[group, q] · Π_i (1 − Pᵢ(θ_q)),

    L(row) = exp(−t) · Σ_q C[q] · exp(s·θ_q).

On an even grid the sum is a polynomial in exp(step·s), evaluated for eight rows at a time. Rows
for which it could overflow, and those left over, are summed in logs.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bayesirt.likelihood import integration as shared
from bayesirt.likelihood.integration import GRADIENT
from bayesirt.likelihood.patterns import (
    ANSWERS,
    CELL_START,
    GROUP,
    ITEM_SETS,
    PARENT,
    START,
    TERM,
    pass_down,
    section,
    sum_up,
)
from bayesirt.native import lanes
from bayesirt.native.kernels import kernel, step
from bayesirt.native.lanes import WIDTH, pack, split

_RUN = 32 * WIDTH
# Powers stay within exp(±300), so a coefficient lost below exp(−700) cannot matter.
_LARGEST_EXPONENT = 300.0


@kernel
def without_guessing(
    slope: NDArray,
    intercept: NDArray,
    natural: NDArray,
    features: NDArray,
    nodes: NDArray,
    tape: NDArray,
    weight: NDArray,
    task: int,
) -> tuple:
    """For P = Ψ(aθ − d) and log π = natural[group] @ features[:, node]."""
    n_items, n_nodes, n_rows = len(slope), len(nodes), len(weight)
    d_slope, d_intercept, d_natural = np.zeros(n_items), np.zeros(n_items), np.zeros(natural.shape)
    rows = np.empty(n_rows)

    n_sums = 2 * n_items + len(section(tape, ANSWERS + PARENT))
    n_sets = n_items + len(section(tape, ITEM_SETS + PARENT))
    log_wrong, curve = split(np.empty((n_sets, n_nodes))), split(np.empty((n_items, n_nodes)))
    log_mass, work = split(np.empty((len(natural), n_nodes))), np.empty((4, n_nodes))
    theta, sums = split(nodes), np.zeros((n_sums, 2))
    shared.fill_populations(log_mass, natural, split(features), split(work[0]))
    for i in range(n_items):
        sums[2 * i + 1, 0], sums[2 * i + 1, 1] = slope[i], intercept[i]
        for v in range(len(theta)):
            curve[i, v], log_wrong[i, v] = shared.logistic(slope[i] * theta[v] - intercept[i])
    sum_up(sums, tape, ANSWERS)
    sum_up(log_wrong, tape, ITEM_SETS)

    wanted = task == GRADIENT
    d_sums, counts = np.zeros((n_sums * wanted, 2)), split(np.zeros((n_sets * wanted, n_nodes)))
    population = split(np.zeros((len(natural), n_nodes)))
    _integrate(
        sums, log_wrong, log_mass, nodes, tape, weight, task,
        rows, d_sums, counts, population,
        work, np.empty((2, _RUN)), pack(np.empty((n_nodes, WIDTH))),
    )  # fmt: skip

    if wanted:
        pass_down(d_sums, tape, ANSWERS)
        pass_down(counts, tape, ITEM_SETS)
        shared.population_gradient(d_natural, population, log_mass, split(features))
        for i in range(n_items):
            right = moment = lanes.spread(0.0)
            for v in range(len(theta)):
                right += counts[i, v] * curve[i, v]
                moment += counts[i, v] * curve[i, v] * theta[v]
            d_slope[i] = d_sums[2 * i + 1, 0] - lanes.total(moment)
            d_intercept[i] = lanes.total(right) - d_sums[2 * i + 1, 1]
    return shared.weighted_sum(rows, weight), rows, d_slope, d_intercept, d_natural


@step
def _integrate(
    sums: NDArray,
    log_wrong: NDArray,
    log_mass: NDArray,
    nodes: NDArray,
    tape: NDArray,
    weight: NDArray,
    task: int,
    rows: NDArray,
    d_sums: NDArray,
    counts: NDArray,
    population: NDArray,
    work: NDArray,
    run: NDArray,
    powers: NDArray,
) -> None:
    group, cell_start = section(tape, GROUP), section(tape, CELL_START)
    start, term = section(tape, ANSWERS + START), section(tape, ANSWERS + TERM)
    set_start, set_term = section(tape, ITEM_SETS + START), section(tape, ITEM_SETS + TERM)
    theta, log_cell, terms, expected = split(nodes), split(work[0]), split(work[1]), split(work[2])
    statistic, mean = run[0], run[1]
    for cell in range(len(cell_start) - 1):
        g, items = group[cell_start[cell]], set_term[set_start[cell] : set_start[cell + 1]]
        shared.gather(log_cell, log_mass[g], log_wrong, items)
        for v in range(len(theta)):
            expected[v] = lanes.spread(0.0)

        for first in range(cell_start[cell], cell_start[cell + 1], _RUN):
            size = min(_RUN, cell_start[cell + 1] - first)
            own, own_weight, bounds = rows[first:], weight[first:], start[first:]
            for r in range(size):
                s = t = 0.0
                for k in range(bounds[r], bounds[r + 1]):
                    s, t = s + sums[term[k], 0], t + sums[term[k], 1]
                statistic[r], own[r] = s, -t

            done = 0
            if size >= WIDTH:
                done = _by_horner(
                    statistic[:size], nodes, own_weight, task, own, mean, work, powers
                )
            for r in range(done, size):
                for v in range(len(theta)):
                    terms[v] = log_cell[v] + statistic[r] * theta[v]
                shift, mass = shared.exponentiate(terms)
                own[r] += shift + math.log(mass)
                moment = lanes.spread(0.0)
                for v in range(len(theta)):
                    share = terms[v] * (1 / mass)
                    moment += share * theta[v]
                    expected[v] += own_weight[r] * share
                mean[r] = lanes.total(moment)

            if task == GRADIENT:
                for r in range(size):
                    w, weighted_mean = own_weight[r], own_weight[r] * mean[r]
                    for k in range(bounds[r], bounds[r + 1]):
                        d_sums[term[k], 0] += weighted_mean
                        d_sums[term[k], 1] += w
        if task == GRADIENT:
            shared.scatter(expected, 1.0, population[g], counts, items)


@step
def _by_horner(
    statistic: NDArray,
    nodes: NDArray,
    weight: NDArray,
    task: int,
    rows: NDArray,
    mean: NDArray,
    work: NDArray,
    powers: NDArray,
) -> int:
    """Integrate the whole lanes of a run of rows, if that is safe; return how many rows it did."""
    s, theta, spacing = split(statistic), split(nodes), nodes[1] - nodes[0]
    low = high = s[0]
    for b in range(1, len(s)):
        low, high = lanes.minimum(s[b], low), lanes.maximum(s[b], high)
    reach = (lanes.largest(high) + lanes.largest(0.0 - low)) / 2
    if not reach * (nodes[-1] - nodes[0]) < _LARGEST_EXPONENT:
        return 0

    centre = lanes.largest(high) - reach
    log_cell, moment, expected, coefficient = split(work[0]), work[1], work[2], work[3]
    tilted, own, own_weight, own_mean = split(coefficient), split(rows), split(weight), split(mean)
    for v in range(len(theta)):
        tilted[v] = log_cell[v] + centre * theta[v]
    shift, _ = shared.exponentiate(tilted)
    if task == GRADIENT:
        for q in range(len(nodes)):
            powers[q], moment[q] = lanes.spread(0.0), coefficient[q] * nodes[q]

    for b in range(len(s)):
        z = lanes.exp(spacing * (s[b] - centre))
        value = _polynomial(coefficient, z)
        own[b] += shift + (s[b] - centre) * nodes[0] + lanes.log(value)
        if task == GRADIENT:
            own_mean[b] = _polynomial(moment, z) / value
            even = own_weight[b] / value
            odd, square = even * z, z * z
            for q in range(np.uint64(len(nodes) // 2)):
                powers[q + q] += even
                powers[q + q + np.uint64(1)] += odd
                even, odd = even * square, odd * square
    if task == GRADIENT:
        for q in range(len(nodes)):
            expected[q] += coefficient[q] * lanes.total(powers[q])
    return WIDTH * len(s)


@step
def _polynomial(coefficient: NDArray, z: np.ndarray) -> np.ndarray:
    """Horner's rule in z⁴, four times over, so that no step waits for the one before."""
    square = z * z
    fourth = square * square
    p0 = p1 = p2 = p3 = lanes.spread(0.0)
    for q in range(len(coefficient) - 4, -1, -4):
        c = coefficient[np.uint64(q) :]
        p0, p1 = p0 * fourth + c[0], p1 * fourth + c[1]
        p2, p3 = p2 * fourth + c[2], p3 * fourth + c[3]
    return p0 + p1 * z + (p2 + p3 * z) * square
