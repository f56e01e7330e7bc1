"""In one dimension: persons' posterior probabilities at the nodes of a grid.

A long test's posterior is narrow, but its logarithm is as smooth as one item's curve. So the log
likelihood is summed at a few knots and interpolated to the nodes, and only then exponentiated.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.likelihood.integration import exponentiate, logistic
from bayesirt.likelihood.patterns import encode
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.interpolation import as_rows, lagrange_weights, quantiles
from bayesirt.measurement.margins import node_masses
from bayesirt.native import lanes
from bayesirt.native.kernels import kernel


class GridNodes:
    """What all batches on one grid share. If `common`, the prior is the groups' mixture."""

    def __init__(self, calibration: Calibration, grid: Grid, common: bool) -> None:
        self.calibration, self.grid = calibration, grid
        self.natural = calibration.trait.natural(calibration.population[:, :, 0], grid)
        self.features, self.mixture = as_rows(calibration.trait.features(grid.nodes)), None
        if common and len(calibration.groups) > 1:
            masses = [node_masses(as_rows(own), self.features).mean(axis=0) for own in self.natural]
            self.mixture = np.log(masses)
        slope = np.abs(calibration.slope.mean(axis=0))
        step = min(0.7 / np.quantile(slope, 0.98), 1.2 / slope.max(), 1.0)
        knots = Grid.with_step(grid.lower - 3 * step, grid.upper + 3 * step, step)
        self.knots, self.refine = grid.nodes, None
        if 2 * knots.size <= grid.size:
            self.knots, self.refine = knots.nodes, lagrange_weights(knots, grid.nodes)

    def batch(self, persons: NDArray, answers: csr_array, group: NDArray) -> "GridBatch":
        """For some persons' answers and groups."""
        return GridBatch(self, persons, answers, group)


class GridBatch:
    """Some persons. `row` is each one's row in the results, where equal persons may share one."""

    def __init__(
        self, nodes: GridNodes, persons: NDArray, answers: csr_array, group: NDArray
    ) -> None:
        self.nodes, self.grid, self.persons = nodes, nodes.grid, persons
        self.row = np.arange(len(persons))
        # Finding equal rows costs as much as scoring them once or twice.
        if len(nodes.calibration) > 2:
            self.row = encode(answers, group, "answers").row
            first = np.unique(self.row, return_index=True)[1]
            answers, group = answers[first], group[first]
        self._groups, self._group = np.unique(group, return_inverse=True)
        self._start = answers.indptr.astype(np.int64)
        self._codes = (2 * answers.indices + (answers.data - 1)).astype(np.uint32)

    def masses(self, draw: int) -> list[NDArray]:
        """For the one dimension, the posterior probabilities [row, node]."""
        return [self._posterior(self._log_likelihood(draw), draw, self._group)]

    def tilted(self, shifts: NDArray) -> NDArray:
        """The first row's posterior if its Σ aᵢxᵢ were larger by each of these, [shift, node]."""
        terms = self._log_likelihood(0)[0] + shifts[:, None] * self.grid.nodes
        return self._posterior(terms, 0, self._group[:1].repeat(len(shifts)))

    def traits(self, draw: int, level: NDArray) -> NDArray:
        """θ[person, 1], a draw from the posterior if `level[person]` is uniform."""
        return quantiles(self.masses(draw)[0], self.grid, level[:, None], self.row)

    def _log_likelihood(self, draw: int) -> NDArray:
        nodes, items = self.nodes, self.nodes.calibration
        curves = np.array([items.slope[draw, :, 0], items.intercept[draw], items.guess[draw]])
        terms = _sum_answers(_log_probabilities(curves, nodes.knots), self._start, self._codes)
        return terms if nodes.refine is None else terms @ nodes.refine

    def _posterior(self, terms: NDArray, draw: int, group: NDArray) -> NDArray:
        if self.nodes.mixture is None:
            log_prior = self.nodes.natural[draw, self._groups] @ self.nodes.features
        else:
            log_prior = self.nodes.mixture[draw, None]
        _normalise(terms, log_prior, group)
        return terms


@kernel
def _log_probabilities(curves: NDArray, knots: NDArray) -> NDArray:
    """[2·item + score, knot] from curves[(a, d, c), item], up to a constant in each row."""
    table = np.empty((2 * curves.shape[1], len(knots)))
    rows, theta = lanes.split(table), lanes.split(knots)
    for i in range(curves.shape[1]):
        a, d, c = curves[0, i], curves[1, i], curves[2, i]
        for v in range(len(theta)):
            logit = a * theta[v] - d
            curve, wrong = logistic(logit)
            rows[2 * i, v] = wrong
            rows[2 * i + 1, v] = lanes.log(c + (1 - c) * curve) if c > 0 else wrong + logit
    return table


@kernel
def _sum_answers(table: NDArray, start: NDArray, codes: NDArray) -> NDArray:
    """Each row's sum of the table's rows `codes[start[row]:start[row + 1]]`."""
    result = np.empty((len(start) - 1, table.shape[1]))
    sums, rows = lanes.split(result), lanes.split(table)
    for r in range(len(result)):
        first, last = start[r], start[r + 1]
        odd = first + (last - first) % 4
        for v in range(sums.shape[1]):
            value = lanes.spread(0.0)
            for k in range(first, odd):
                value += rows[codes[k], v]
            sums[r, v] = value
        for k in range(odd, last, 4):
            w, x, y, z = codes[k], codes[k + 1], codes[k + 2], codes[k + 3]
            for v in range(sums.shape[1]):
                sums[r, v] += (rows[w, v] + rows[x, v]) + (rows[y, v] + rows[z, v])
    return result


@kernel
def _normalise(log_likelihood: NDArray, log_prior: NDArray, group: NDArray) -> None:
    """Turn log likelihoods [row, node] into posterior probabilities, in place."""
    rows, prior = lanes.split(log_likelihood), lanes.split(log_prior)
    for r in range(len(rows)):
        for v in range(rows.shape[1]):
            rows[r, v] += prior[group[r], v]
        factor = 1 / exponentiate(rows[r])[1]
        for v in range(rows.shape[1]):
            rows[r, v] *= factor
