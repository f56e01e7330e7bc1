"""The kernel for two or three dimensions when each item loads on one: a lattice shared by all.

On the normal scores u (see `batch`), a row's answers give one factor for each axis, so

    L(row) = Σ_u π(u) · l₀(u₀) · l₁(u₁) · l₂(u₂)

needs a single multiplication for each point. π is the correlated normal, normalised over the points
within a Mahalanobis radius. Two dimensions take the last two axes, and the first has one node.
Eight rows are summed at a time, one in each lane.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesirt.likelihood import integration as shared
from bayesirt.likelihood.batch import locate
from bayesirt.likelihood.integration import GRADIENT, aligned
from bayesirt.likelihood.patterns import ANSWERS, GROUP, START, TERM, section
from bayesirt.native import lanes
from bayesirt.native.kernels import part, step
from bayesirt.native.lanes import WIDTH, pack, split

AXES = 3
# Work space [field, axis, node, lane]: the factors, those times u, and the weighted posteriors.
FACTOR, MOMENT, MARGINAL = range(3)
WEIGHT, LOG_SUM = range(2)
# Three factors of at least this log have a product that does not underflow.
_LOWEST = -220.0


class Points(NamedTuple):
    """The lattice, as runs along the last axis."""

    nodes: NDArray
    runs: NDArray  # [run, (node of axis 0, node of axis 1, first node of axis 2, its end)]
    mass: NDArray  # The unnormalised π of each point, run after run.


class Curves(NamedTuple):
    """Each group's response curves. All but the first have the nodes as their last dimension."""

    axis: NDArray  # [item]
    theta: NDArray  # [group·dimension]
    logistic: NDArray  # [group·item]
    log_p: NDArray  # [group·item·score]


@part
def on_lattice(
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    cholesky: NDArray,
    quantiles: NDArray,
    spacing: float,
    radius: float,
    tape: NDArray,
    weight: NDArray,
    task: int,
    rows: NDArray,
    gradients: tuple,
) -> None:
    """Fill each row's log likelihood and, if asked, the gradients of the first five arguments."""
    n_items, n_dims, n_nodes = len(slope), len(cholesky), 2 * int(radius / spacing) + 1
    width, n_curves = (n_nodes + WIDTH - 1) // WIDTH * WIDTH, len(quantiles) // n_dims * n_items
    nodes, root, square = np.empty(n_nodes), np.zeros((AXES, AXES)), np.zeros((AXES, AXES))
    for q in range(n_nodes):
        nodes[q] = (q - n_nodes // 2) * spacing
    root[0, 0] = 1.0
    for d in range(n_dims):
        for e in range(d + 1):
            root[AXES - n_dims + d, AXES - n_dims + e] = cholesky[d, e]
    runs = np.empty((n_nodes ** (n_dims - 1), 4), np.uint32)
    mass = np.empty(n_nodes**n_dims + WIDTH)
    n_runs = _fill_points(Points(nodes, runs, mass), root, radius, n_dims)

    curves = Curves(
        np.zeros(n_items, np.uint32),
        aligned((len(quantiles), width)),
        aligned((n_curves, width)),
        aligned((2 * n_curves, width)),
    )
    _fill_curves(curves, slope, intercept, guess, quantiles, nodes)
    counts = split(aligned((2 * n_curves * (task == GRADIENT), width)))
    _integrate(
        Points(nodes, runs[:n_runs], mass), split(curves.log_p), curves.axis, tape, weight, task,
        rows, counts, square, aligned((3, AXES, width, WIDTH)), aligned((AXES + 1, width)),
        aligned((2, WIDTH)),
    )  # fmt: skip
    if task == GRADIENT:
        d_theta = aligned(curves.theta.shape)
        _curve_gradients(curves, counts, slope, guess, nodes, d_theta, gradients)
        _cholesky_gradient(root, square, gradients[3])


@step
def _fill_curves(
    curves: Curves,
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    quantiles: NDArray,
    nodes: NDArray,
) -> None:
    (n_items, n_dims), theta = slope.shape, curves.theta
    for q in range(len(nodes)):
        knot, fraction = locate(nodes[q], quantiles.shape[1])
        for m in range(len(quantiles)):
            theta[m, q] = (1 - fraction) * quantiles[m, knot] + fraction * quantiles[m, knot + 1]
    for n in range(len(curves.logistic)):
        g, i, d = n // n_items, n % n_items, 0
        while d < n_dims - 1 and slope[i, d] == 0:
            d += 1
        curves.axis[i], log_p = AXES - n_dims + d, split(curves.log_p)[2 * n :]
        own = split(theta)[g * n_dims + d]
        shared.fill_curve(
            split(curves.logistic)[n], log_p, slope[i, d], intercept[i], guess[i], own
        )


@step
def _curve_gradients(
    curves: Curves,
    counts: NDArray,
    slope: NDArray,
    guess: NDArray,
    nodes: NDArray,
    d_theta: NDArray,
    gradients: tuple,
) -> None:
    """From the expected counts to the items' parameters and the quantiles."""
    d_slope, d_intercept, d_guess, _, d_quantiles = gradients
    (n_items, n_dims), logistic = slope.shape, split(curves.logistic)
    for n in range(len(logistic)):
        i = n % n_items
        d = int(curves.axis[i]) - AXES + n_dims
        margin = n // n_items * n_dims + d
        own = split(curves.theta)[margin]
        found = shared.curve_gradient(logistic[n], counts[2 * n :], guess[i], own)
        d_slope[i, d] += found[0]
        d_intercept[i] += found[1]
        d_guess[i] += found[2]
        for v in range(len(own)):
            split(d_theta)[margin, v] += slope[i, d] * logistic[n, v]
    for q in range(len(nodes)):
        knot, fraction = locate(nodes[q], d_quantiles.shape[1])
        for m in range(len(d_quantiles)):
            d_quantiles[m, knot] += (1 - fraction) * d_theta[m, q]
            d_quantiles[m, knot + 1] += fraction * d_theta[m, q]


@step
def _cholesky_gradient(root: NDArray, square: NDArray, gradient: NDArray) -> None:
    """With S the rows' E[uuᵀ] less the population's, it is the lower part of L⁻ᵀL⁻¹SL⁻ᵀ."""
    first = AXES - len(gradient)
    _solve_and_transpose(root, square)
    _solve_and_transpose(root, square)
    for d in range(AXES - 1, first - 1, -1):
        for e in range(first, d + 1):
            for j in range(d + 1, AXES):
                square[d, e] -= root[j, d] * square[j, e]
            square[d, e] /= root[d, d]
            gradient[d - first, e - first] = square[d, e]


@step
def _solve_and_transpose(root: NDArray, matrix: NDArray) -> None:
    for d in range(AXES):
        for e in range(AXES):
            for j in range(d):
                matrix[d, e] -= root[d, j] * matrix[j, e]
            matrix[d, e] /= root[d, d]
    for d in range(AXES):
        for e in range(d):
            matrix[d, e], matrix[e, d] = matrix[e, d], matrix[d, e]


@step
def _fill_points(points: Points, root: NDArray, radius: float, n_dims: int) -> int:
    """Fill the runs and masses for the Cholesky factor `root`; return the number of runs."""
    u, n_runs, n_points = points.nodes, 0, 0
    middle, spacing = len(u) // 2, u[1] - u[0]
    skipped = middle * (AXES - n_dims)
    for q0 in range(skipped, len(u) - skipped):
        z0 = u[q0] / root[0, 0]
        for q1 in range(len(u)):
            z1 = (u[q1] - root[1, 0] * z0) / root[1, 1]
            room = radius * radius - z0 * z0 - z1 * z1
            if not room > 0:
                continue
            centre, reach = root[2, 0] * z0 + root[2, 1] * z1, root[2, 2] * math.sqrt(room)
            if not abs(centre) + reach < 2 * radius:
                continue
            first = max(0, middle + math.ceil((centre - reach) / spacing))
            end = max(first, min(len(u), middle + 1 + math.floor((centre + reach) / spacing)))
            run, n_runs = points.runs[n_runs], n_runs + 1
            run[0], run[1], run[2], run[3] = q0, q1, first, end
            for q2 in range(first, end):
                z2 = (u[q2] - centre) / root[2, 2]
                points.mass[n_points] = -0.5 * (z0 * z0 + z1 * z1 + z2 * z2)
                n_points += 1
    packed = split(points.mass[: n_points + WIDTH - 1])
    for v in range(len(packed)):
        packed[v] = lanes.exp(packed[v])
    return n_runs


@step
def _integrate(
    points: Points,
    log_p: NDArray,
    axis: NDArray,
    tape: NDArray,
    weight: NDArray,
    task: int,
    rows: NDArray,
    counts: NDArray,
    square: NDArray,
    work: NDArray,
    by_axis: NDArray,
    scalars: NDArray,
) -> None:
    """After the real rows comes one with no answers, whose sum normalises π."""
    group, n_rows, n_nodes = section(tape, GROUP), len(rows), len(points.nodes)
    start, term = section(tape, ANSWERS + START), section(tape, ANSWERS + TERM)
    own, persons, constant = split(by_axis), 0.0, 0.0
    for first in range(0, n_rows + 1, WIDTH):
        for lane in range(WIDTH):
            r = min(first + lane, n_rows)
            for d in range(AXES):
                for v in range(own.shape[1]):
                    own[d, v] = lanes.spread(0.0)
            if r < n_rows:
                table = log_p[2 * len(axis) * group[r] :]
                leaves = term[start[r] : start[r + 1]]
                while len(leaves):
                    d, alike, leaves = _first_run(leaves, axis)
                    shared.gather(own[d], own[d], table, alike)
                persons += weight[r]
            scalars[WEIGHT, lane] = weight[r] if r < n_rows else -persons * (first + lane == n_rows)
            for d in range(AXES):
                for q in range(n_nodes):
                    work[FACTOR, d, q, lane] = by_axis[d, q]

        _sum_points(points, pack(work), pack(scalars), square, task == GRADIENT)
        for lane in range(min(WIDTH, n_rows + 1 - first)):
            r = first + lane
            if r == n_rows:
                constant = scalars[LOG_SUM, lane]
                break
            rows[r] = scalars[LOG_SUM, lane]
            if task == GRADIENT:
                for d in range(AXES):
                    for q in range(n_nodes):
                        by_axis[d, q] = work[MARGINAL, d, q, lane]
                    for q in range(n_nodes, by_axis.shape[1]):
                        by_axis[d, q] = 0.0
                table = counts[2 * len(axis) * group[r] :]
                leaves = term[start[r] : start[r + 1]]
                while len(leaves):
                    d, alike, leaves = _first_run(leaves, axis)
                    shared.scatter(own[d], 1.0, own[AXES], table, alike)
    for r in range(n_rows):
        rows[r] -= constant


@step
def _first_run(leaves: NDArray, axis: NDArray) -> tuple[int, NDArray, NDArray]:
    """The first answer's axis, the answers up to one on another axis, and the rest."""
    d, end = axis[leaves[0] >> np.uint32(1)], np.uint64(1)
    while end < np.uint64(len(leaves)) and axis[leaves[end] >> np.uint32(1)] == d:
        end += np.uint64(1)
    return d, leaves[:end], leaves[end:]


@step
def _sum_points(
    points: Points, work: NDArray, scalars: NDArray, square: NDArray, with_gradient: bool
) -> None:
    """From the factors' logs: LOG_SUM and, weighted, the marginals and E[uuᵀ] added to `square`."""
    u, factor, marginal, zero = points.nodes, work[FACTOR], work[MARGINAL], lanes.spread(0.0)
    shift = total = cross01 = cross02 = cross12 = zero
    for d in range(AXES):
        peak = factor[d, 0]
        for q in range(1, len(u)):
            peak = lanes.maximum(factor[d, q], peak)
        for q in range(len(u)):
            factor[d, q] = lanes.exp(lanes.maximum(factor[d, q] - peak, _LOWEST))
            work[MOMENT, d, q], marginal[d, q] = factor[d, q] * u[q], zero
        shift += peak

    last, last_moment, last_marginal, at = factor[2], work[MOMENT, 2], marginal[2], np.uint64(0)
    for n in range(len(points.runs)):
        run = points.runs[n]
        q0, q1, first, end = run[0], run[1], np.uint64(run[2]), np.uint64(run[3])
        pair, along, moment = factor[0, q0] * factor[1, q1], zero, zero
        if with_gradient:
            for q2 in range(first, end):
                mass, at = points.mass[at], at + np.uint64(1)
                along += mass * last[q2]
                moment += mass * last_moment[q2]
                last_marginal[q2] += mass * pair
            marginal[0, q0] += pair * along
            marginal[1, q1] += pair * along
            cross01 += pair * along * (u[q0] * u[q1])
            cross02 += pair * moment * u[q0]
            cross12 += pair * moment * u[q1]
        else:
            for q2 in range(first, end):
                mass, at = points.mass[at], at + np.uint64(1)
                along += mass * last[q2]
        total += pair * along
    scalars[LOG_SUM] = shift + lanes.log(total)
    if not with_gradient:
        return

    share = scalars[WEIGHT] / total
    for d in range(AXES):
        own = zero
        for q in range(len(u)):
            marginal[d, q] *= share * last[q] if d == 2 else share
            own += marginal[d, q] * (u[q] * u[q])
        square[d, d] += lanes.total(own)
    for d, e, cross in (0, 1, cross01), (0, 2, cross02), (1, 2, cross12):
        square[d, e] = square[e, d] = square[d, e] + lanes.total(share * cross)
