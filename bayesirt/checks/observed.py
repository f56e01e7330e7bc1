"""The observed answers under the fitted model: what fixes every statistic before replicating."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtr

from bayesirt.checks import kernels
from bayesirt.checks.sample import Sample
from bayesirt.measurement.calibration import Calibration
from bayesirt.native.lanes import WIDTH
from bayesirt.native.threads import parallel, slices

MOST_PAIRS = 5000
MOST_BINS = 10
_ANSWERS_PER_BLOCK = 8192


class Block(NamedTuple):
    """Consecutive persons whose answers, in lanes, fit in the processor's cache."""

    persons: slice
    answers: slice
    start: NDArray
    item: NDArray


def in_blocks(answers: csr_array) -> list[Block]:
    """Cut the answers into blocks."""
    start, item, blocks = answers.indptr, answers.indices.astype(np.int32), []
    for persons in slices(len(start) - 1, _ANSWERS_PER_BLOCK * len(start) // (len(item) + 1)):
        bounds = start[persons.start : persons.stop + 1].astype(np.intp)
        own = slice(bounds[0], bounds[-1])
        blocks.append(Block(persons, own, bounds - bounds[0], item[own]))
    return blocks


class Measures(NamedTuple):
    """What is measured on each person and each answer of a data set."""

    trait: NDArray
    residual: NDArray
    person_fit: NDArray
    total: NDArray
    rest: NDArray


@dataclass(frozen=True, eq=False)
class Observed:
    """A sample and the posterior mean, at which the observed and all replicates are measured."""

    sample: Sample
    point: Calibration

    @cached_property
    def blocks(self) -> list[Block]:
        """The sample, in pieces."""
        return in_blocks(self.sample.answers)

    @cached_property
    def home(self) -> NDArray:
        """Each item's main dimension."""
        return np.abs(self.point.slope[0]).argmax(axis=1)

    @cached_property
    def p_correct(self) -> NDArray:
        """Each item's share of right answers; a half where nobody answered."""
        return np.array(self.sample.data.item_statistics()["p_correct"].fillna(0.5))

    @cached_property
    def population(self) -> tuple[NDArray, NDArray]:
        """The mean and SD of each person's population, [person, dimension]."""
        mean, sd = self.point.trait.moments(self.point.population[0])
        return mean[self.sample.group], sd[self.sample.group]

    @cached_property
    def top(self) -> NDArray:
        """The highest rest score that anyone can have, by dimension."""
        given = self.sample.by_answer(np.ones(self.sample.answers.nnz))
        lengths = given @ np.eye(len(self.point.dimensions))[self.home]
        return np.maximum(lengths.max(axis=0) - 1, 0)

    def measure(self, block: Block, scores: NDArray) -> Measures:
        """For a block's scores[answer, lane]."""
        point, answers = self.point, (block.start, block.item, scores)
        curves = point.slope[0], point.intercept[0], point.guess[0]
        mean, sd = (moment[block.persons] for moment in self.population)
        fitted = kernels.fit_persons(*answers, *curves, self.home, mean, sd)
        scored = kernels.score_persons(*answers, self.p_correct, self.home, self.top)
        return Measures(*fitted, *scored)

    @cached_property
    def scores(self) -> NDArray:
        """The observed 0 or 1 of each answer."""
        return self.sample.answers.data - 1.0

    def in_lanes(self, block: Block) -> NDArray:
        """A block's observed scores, in every lane."""
        return np.repeat(self.scores[block.answers, None], WIDTH, axis=1)

    @cached_property
    def measures(self) -> Measures:
        """Of the observed answers, without lanes."""

        def first_lane(block: Block) -> list[NDArray]:
            return [each[..., 0].copy() for each in self.measure(block, self.in_lanes(block))]

        return Measures(*map(np.concatenate, zip(*parallel(first_lane, self.blocks), strict=True)))

    @cached_property
    def rest_scores(self) -> NDArray:
        """The weight of the answers at each [dimension, rest score]."""
        shape = len(self.top), int(self.top.max()) + 1
        at = self.home[self.sample.answers.indices] * shape[1] + (self.measures.rest + 0.5)
        weight = self.sample.weight[self.sample.owner]
        return np.bincount(at.astype(np.intp), weight, np.prod(shape)).reshape(shape)

    @cached_property
    def bins(self) -> NDArray:
        """The bin of each [dimension, rest score]. Those in the tails hold fewer persons."""
        answers = self.sample.count @ self.sample.length / len(self.home)
        n_bins = int(np.clip(answers**0.5 / 2.5, 3, MOST_BINS))
        edges = ndtr(np.linspace(-1, 1, n_bins - 1) * n_bins / 5.5)
        weight = self.rest_scores
        below = (weight.cumsum(axis=1) - weight / 2) / (weight.sum(axis=1, keepdims=True) + 1e-300)
        return np.array([pd.factorize(row)[0] for row in np.searchsorted(edges, below)])

    @cached_property
    def cells(self) -> tuple[NDArray, NDArray]:
        """Each answer's cell, and the cells that occur as group · items + item."""
        group = self.sample.group[self.sample.owner]
        return pd.factorize(group * len(self.home) + self.sample.answers.indices)

    @cached_property
    def pairs(self) -> tuple[NDArray, NDArray]:
        """The first and second items of all pairs or, on a long test, of the most suspect."""
        if len(self.home) * (len(self.home) - 1) // 2 <= MOST_PAIRS:
            first, second = np.triu_indices(len(self.home), 1)
            return first.copy(), second.copy()
        return np.divmod(np.sort(self._suspect_pairs()), len(self.home))

    @cached_property
    def pair_start(self) -> NDArray:
        """Where each item's pairs begin."""
        return np.searchsorted(self.pairs[0], np.arange(len(self.home) + 1))

    def _suspect_pairs(self) -> NDArray:
        """Those whose products of residuals are most clearly positive."""
        sample, n_items = self.sample, len(self.home)
        values = self.measures.residual * np.sqrt(sample.weight)[sample.owner]
        matrix = sample.by_answer(values.astype(np.float32)).tocsc()
        dense = matrix.nnz > 0.1 * np.prod(matrix.shape)
        matrix = matrix.toarray() if dense else matrix
        squares = matrix**2
        codes, sizes = np.empty(0, np.intp), np.empty(0)
        for part in slices(n_items, 2**21 // n_items):
            total, variance = (each[:, part].T @ each for each in (matrix, squares))
            total, variance = (total, variance) if dense else (total.toarray(), variance.toarray())
            first, second = np.nonzero(np.triu(variance > 0, part.start + 1))
            codes = np.append(codes, (first + part.start) * n_items + second)
            sizes = np.append(sizes, total[first, second] / np.sqrt(variance[first, second] + 0.1))
            keep = np.argpartition(-sizes, min(MOST_PAIRS, len(sizes)) - 1)[:MOST_PAIRS]
            codes, sizes = codes[keep], sizes[keep]
        return codes
