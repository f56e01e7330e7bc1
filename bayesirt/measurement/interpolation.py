"""Integrals, interpolation and quantiles of smooth functions known at evenly spaced knots.

Positions are counted in knots, so a density times the spacing is both a node's mass and the slope
of its integral. An array with one row stands for all rows.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesirt.measurement.grid import Grid
from bayesirt.native.kernels import kernel, step


def as_rows(values: ArrayLike) -> NDArray:
    """Two-dimensional, contiguous and writeable: any other array would compile a kernel again."""
    return np.require(np.atleast_2d(values), float, ["C", "W"])


def position_on(grid: Grid, theta: ArrayLike) -> NDArray:
    """θ counted in nodes from the first."""
    return (as_rows(theta) - grid.lower) / grid.step - 0.5


def share_below(mass: NDArray, grid: Grid, theta: ArrayLike) -> NDArray:
    """The distribution function of mass[row, node] at theta[row, point]."""
    position = position_on(grid, theta)
    share = interpolate(cumulative(mass), mass, position)[0]
    return np.where(position < -0.5, 0.0, np.where(position > grid.size - 0.5, 1.0, share))


def quantiles(mass: NDArray, grid: Grid, levels: ArrayLike, rows: NDArray | None = None) -> NDArray:
    """θ[k, level] below which mass[rows[k]] has the shares levels[k]; by default of every row."""
    rows = np.arange(len(mass)) if rows is None else rows
    return grid.lower + grid.step * (_positions_of(mass, rows, as_rows(levels)) + 0.5)


def lagrange_weights(knots: Grid, theta: NDArray, order: int = 8) -> NDArray:
    """[knot, point]: what takes values at the knots to the polynomial through the nearest ones."""
    position, local = position_on(knots, theta)[0], np.arange(order)
    first = (np.floor(position).astype(int) + 1 - order // 2).clip(0, knots.size - order)
    weights = np.zeros((knots.size, len(theta)))
    for j in local:
        others = np.delete(local, j)[:, None]
        basis = ((position - first - others) / (j - others)).prod(axis=0)
        weights[first + j, np.arange(len(theta))] = basis
    return weights


@kernel
def cumulative(mass: NDArray) -> NDArray:
    """The integral up to each knot, of mass[row, knot]."""
    area = np.empty(mass.shape)
    for r in range(len(mass)):
        passed = 0.0
        for q in range(mass.shape[1]):
            area[r, q] = passed + _own_part(mass, r, q)
            passed += mass[r, q]
    return area


@step
def _own_part(mass: NDArray, r: int, q: int) -> float:
    """What the integral up to a knot adds to the earlier masses, by Euler and Maclaurin."""
    last = mass.shape[1] - 1
    near = mass[r, min(q + 1, last)] - mass[r, max(q - 1, 0)]
    far = mass[r, min(q + 2, last)] - mass[r, max(q - 2, 0)]
    return mass[r, q] / 2 - near / 24 + (far - 2 * near) * (11 / 1440)


@step
def _cubic(rise: float, left: float, right: float, t: float) -> tuple[float, float]:
    """Value and slope of the cubic from 0 to `rise` on [0, 1] with these slopes at its ends."""
    third, second = left + right - 2 * rise, 3 * rise - 2 * left - right
    return t * (left + t * (second + t * third)), left + t * (2 * second + 3 * t * third)


@kernel
def interpolate(values: NDArray, slopes: NDArray, position: NDArray) -> tuple[NDArray, NDArray]:
    """Hermite's values and slopes at position[row, point]; the end values hold beyond the knots."""
    shape, last = (max(len(values), len(position)), position.shape[1]), values.shape[1] - 1.0
    value, slope = np.empty(shape), np.empty(shape)
    for row in range(shape[0]):
        r, own = row % len(values), position[row % len(position)]
        for k in range(len(own)):
            q = int(min(own[k], last - 1)) if own[k] > 0 else 0
            t = 0.0 if own[k] < 0 else 1.0 if own[k] > last else own[k] - q
            rise = values[r, q + 1] - values[r, q]
            part, slope[row, k] = _cubic(rise, slopes[r, q], slopes[r, q + 1], t)
            value[row, k] = values[r, q] + part
    return value, slope


@kernel
def _positions_of(mass: NDArray, rows: NDArray, levels: NDArray) -> NDArray:
    """Invert the interpolated integral, for levels that increase along a row."""
    position, last = np.empty((len(rows), levels.shape[1])), mass.shape[1] - 1
    for k in range(len(rows)):
        r, cell, passed = rows[k], 0, 0.0
        for j in range(levels.shape[1]):
            level = levels[k if len(levels) > 1 else 0, j]
            while cell < last and passed + mass[r, cell] < level:
                cell, passed = cell + 1, passed + mass[r, cell]
            q, before = cell, passed
            if q == last or (q > 0 and passed + _own_part(mass, r, q) > level):
                q, before = q - 1, passed - mass[r, q - 1]
            low = before + _own_part(mass, r, q)
            rise = before + mass[r, q] + _own_part(mass, r, q + 1) - low
            t = _held((level - low) / rise)
            for _ in range(3):
                part, slope = _cubic(rise, mass[r, q], mass[r, q + 1], t)
                t = _held(t - (low + part - level) / max(slope, rise / 4))
            position[k, j] = q + t
    return position


@step
def _held(t: float) -> float:
    """Within [0, 1], a NaN too: far tails can be flat to rounding."""
    return min(t, 1.0) if t > 0 else 0.0
