"""The persons whose answers are replicated, their weights, and what the design does to a total."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.data.design import degrees_of_freedom, design_covariance
from bayesirt.data.responses import Responses

MOST_COPIES = 500_000
PROBES = 16


def copies(count: NDArray) -> NDArray:
    """How many persons stand for each row: its count rounded up, or fewer where counts are huge."""
    room = max(MOST_COPIES, 2 * len(count))
    return np.ceil(count * min(1.0, room / count.sum())).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows repeated by their counts and sorted by group and items given.

    Replicates follow that order, so neither counts nor the order of the rows change them.

    Attributes
    ----------
    source
        Each person's row in `data`.
    count, weight
        How many real persons each stands for, and that times the rescaled sampling weight.
        Both are 0 without answers.
    scale
        What multiplies each group's sampling weights.
    """

    data: Responses
    answers: csr_array
    source: NDArray
    count: NDArray
    weight: NDArray
    scale: NDArray

    @classmethod
    def of(cls, data: Responses, one_population: bool) -> "Sample":
        """Groups count by their effective sizes, unless they are parts of one population."""
        times = np.maximum(copies(data.count), 1)
        count = data.count / times * (np.diff(data.answers.indptr) > 0)
        scale = _kish_scale(data, one_population)
        weight = count * scale[data.group_index] * (data.design.weight if data.design else 1)
        order = np.lexsort((weight, fingerprints(data.answers), data.group_index, weight == 0))
        source = np.repeat(order, times[order])
        return cls(data, data.answers[source], source, count[source], weight[source], scale)

    @cached_property
    def group(self) -> NDArray:
        """Each person's group."""
        return self.data.group_index[self.source].astype(np.intp)

    @cached_property
    def length(self) -> NDArray:
        """Each person's number of answers."""
        return np.diff(self.answers.indptr)

    @cached_property
    def owner(self) -> NDArray:
        """Each answer's person."""
        return np.repeat(np.arange(len(self.source), dtype=np.int32), self.length)

    @cached_property
    def position(self) -> NDArray:
        """For each row of the data, one of its persons."""
        position = np.empty(self.data.n_persons, np.intp)
        position[self.source] = np.arange(len(self.source))
        return position

    @cached_property
    def square(self) -> NDArray:
        """What multiplies a person's variance in that of a weighted total."""
        return self.weight**2 / np.where(self.count > 0, self.count, 1)

    @cached_property
    def count_effect(self) -> float:
        """The variance of a total over that in the replicates; 1 when counts are whole numbers."""
        return float(self.square.sum() / (self.weight**2).sum())

    @cached_property
    def degrees(self) -> float:
        """The degrees of freedom of one design effect."""
        return np.inf if self.data.design is None else degrees_of_freedom(self.data)[0]

    def by_answer(self, values: NDArray) -> csr_array:
        """Persons by items, with one value for each answer."""
        return csr_array((values, self.answers.indices, self.answers.indptr), self.answers.shape)

    def design_effects(self, values: NDArray) -> NDArray:
        """For values[person, k]: the variance of their weighted means, over that in replicates.

        Replicates have the weights but no clusters, and their traits do not depend on the weights.
        """
        return np.maximum(self._design_ratios(values), 1) * self.count_effect

    def mean_design_effect(self, values: NDArray) -> float:
        """The same for a family of like statistics: steadier than each one's own (Rao-Scott)."""
        ratios = self._design_ratios(values)
        return max(float(ratios.sum()) / max(int((ratios > 0).sum()), 1), 1) * self.count_effect

    def _design_ratios(self, values: NDArray) -> NDArray:
        if self.data.design is None:
            return np.ones(values.shape[1])
        groups = csr_array((self.weight, (self.group, np.arange(len(values)))))
        sizes = np.maximum(groups.sum(axis=1), 1e-300)[:, None]
        centred = values - (groups @ values / sizes)[self.group]
        centred[self.length == 0] = 0
        plain = np.bincount(self.group, self.square) @ (groups @ centred**2 / sizes)
        actual = design_covariance(self.data, centred, self.scale, self.position).diagonal()
        return np.divide(actual, plain, out=np.zeros(len(plain)), where=plain > 1e-12)


def fingerprints(answers: csr_array, scores: bool = False) -> NDArray:
    """A number that is equal for persons with the same items or, with `scores`, answers."""
    keys = np.random.default_rng(0).integers(2**63, size=(answers.shape[1], 3), dtype=np.uint64)
    terms = keys[answers.indices, answers.data if scores else 0]
    return np.diff(np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])[answers.indptr])


def probes(n: int) -> NDArray:
    """The positions of the few statistics, among `n`, whose design effect is measured."""
    return np.linspace(0, n - 1, min(n, PROBES)).round().astype(np.intp)


def _kish_scale(data: Responses, one_population: bool) -> NDArray:
    if data.design is None:
        return np.ones(len(data.groups))
    part = data.group_index * (not one_population)
    scale = np.bincount(part, data.weight) / np.bincount(part, data.weight * data.design.weight)
    return np.broadcast_to(scale, len(data.groups))
