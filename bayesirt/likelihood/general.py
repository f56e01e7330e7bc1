"""The general kernel, for any response curves on a grid.

    L(row) = Σ_q π[group, q] · Π_i P[i, xᵢ, q]

is a product of a few rows of a table, with no `exp`. A row so unlikely that this could underflow
is summed in logs, so that no test is too long. By Fisher's identity the gradient with respect to
log P and log π is the table of expected counts.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bayesirt.likelihood import integration as shared
from bayesirt.likelihood.integration import GRADIENT, aligned
from bayesirt.likelihood.patterns import (
    ANSWERS,
    GROUP,
    LEAF,
    PARENT,
    START,
    TERM,
    pass_down,
    section,
    sum_up,
)
from bayesirt.native import lanes
from bayesirt.native.kernels import kernel, step
from bayesirt.native.lanes import split

# Above this, what a product loses below exp(−700) cannot matter.
_SMALLEST = 1e-250


@kernel
def tabulated(
    log_p: NDArray, log_mass: NDArray, tape: NDArray, weight: NDArray, task: int
) -> tuple:
    """From log_p[2·item + score, node] and the normalised log_mass[group, node]."""
    n_nodes, n_rows = log_p.shape[1], len(weight)
    size = len(log_p) + len(section(tape, ANSWERS + PARENT))
    tables, counts = aligned((2, size, n_nodes)), aligned((size, n_nodes))
    population, rows = aligned(log_mass.shape), np.empty(n_rows)
    mass, shifts = split(aligned(log_mass.shape)), np.zeros(n_rows)
    _tabulate(split(tables), mass, split(log_p), split(log_mass), tape)
    _integrate(
        split(tables), mass, split(log_mass), tape, weight, task, rows, shifts,
        split(counts), split(population), split(aligned((1, n_nodes))[0]),
    )  # fmt: skip
    return shared.weighted_sum(rows, weight), rows, counts[: len(log_p)], population


@step
def _tabulate(
    tables: NDArray, mass: NDArray, log_p: NDArray, log_mass: NDArray, tape: NDArray
) -> None:
    """Fill the masses, the table of products, and the leaves of the table of logs."""
    parent, leaf = section(tape, ANSWERS + PARENT), section(tape, ANSWERS + LEAF)
    products, logs, width = tables[0], tables[1], log_p.shape[1]
    for g in range(len(mass)):
        for v in range(width):
            mass[g, v] = lanes.exp(log_mass[g, v])
    for n in range(len(log_p)):
        for v in range(width):
            products[n, v], logs[n, v] = lanes.exp(log_p[n, v]), log_p[n, v]
    for n in range(len(parent)):
        for v in range(width):
            products[len(log_p) + n, v] = products[parent[n], v] * products[leaf[n], v]


@step
def _integrate(
    tables: NDArray,
    mass: NDArray,
    log_mass: NDArray,
    tape: NDArray,
    weight: NDArray,
    task: int,
    rows: NDArray,
    shifts: NDArray,
    counts: NDArray,
    population: NDArray,
    terms: NDArray,
) -> None:
    group, products, logs, has_logs = section(tape, GROUP), tables[0], tables[1], False
    start, term = section(tape, ANSWERS + START), section(tape, ANSWERS + TERM)
    for r in range(len(rows)):
        nodes, partial = term[start[r] : start[r + 1]], lanes.spread(0.0)
        for v in range(len(terms)):
            value = mass[group[r], v]
            for k in range(len(nodes)):
                value *= products[nodes[k], v]
            terms[v] = value
            partial += value
        total = lanes.total(partial)
        if not _SMALLEST < total < 1 / _SMALLEST:
            if not has_logs:
                sum_up(logs, tape, ANSWERS)
                has_logs = True
            shared.gather(terms, log_mass[group[r]], logs, nodes)
            shifts[r], total = shared.exponentiate(terms)
        rows[r] = total
        if task == GRADIENT:
            shared.scatter(terms, weight[r] / total, population[group[r]], counts, nodes)
    if task == GRADIENT:
        pass_down(counts, tape, ANSWERS)
    packed = split(rows)
    for v in range(len(packed)):
        packed[v] = split(shifts)[v] + lanes.log(packed[v])
    for r in range(lanes.WIDTH * len(packed), len(rows)):
        rows[r] = shifts[r] + math.log(rows[r])


@kernel
def with_guessing(
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    natural: NDArray,
    features: NDArray,
    nodes: NDArray,
    tape: NDArray,
    weight: NDArray,
    task: int,
) -> tuple:
    """For P = c + (1 − c)·Ψ(aθ − d) and log π = natural[group] @ features[:, node]."""
    n_items, n_nodes = len(slope), len(nodes)
    d_slope, d_intercept, d_guess = np.zeros(len(slope)), np.zeros(len(slope)), np.zeros(len(slope))
    d_natural, log_mass = np.zeros(natural.shape), aligned((len(natural), n_nodes))
    log_p, curve = aligned((2 * n_items, n_nodes)), split(aligned((n_items, n_nodes)))

    theta, leaves = split(nodes), split(log_p)
    shared.fill_populations(
        split(log_mass), natural, split(features), split(aligned((1, n_nodes))[0])
    )
    for i in range(n_items):
        shared.fill_curve(curve[i], leaves[2 * i :], slope[i], intercept[i], guess[i], theta)
    value, rows, expected, population = tabulated(log_p, log_mass, tape, weight, task)

    if task == GRADIENT:
        counts = split(expected)
        shared.population_gradient(d_natural, split(population), split(log_mass), split(features))
        for i in range(n_items):
            found = shared.curve_gradient(curve[i], counts[2 * i :], guess[i], theta)
            d_slope[i], d_intercept[i], d_guess[i] = found
    return value, rows, d_slope, d_intercept, d_guess, d_natural
