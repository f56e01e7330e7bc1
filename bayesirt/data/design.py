"""A survey design, and the variances that it gives to weighted totals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array, issparse

from bayesirt.data.item_statistics import residual_sums
from bayesirt.errors import DataError, listing

if TYPE_CHECKING:
    from bayesirt.data.responses import Responses

_PER_PERSON = ("weight", "cluster", "stratum", "replicates")
_PERSONS_PER_BLOCK = 2048
# A group's design effect is pulled towards that of all groups with this many degrees of freedom.
_POOLED_DEGREES = 10


@dataclass(frozen=True, eq=False)
class Design:
    """How the persons were sampled.

    Attributes
    ----------
    weight : numpy.ndarray
        Each person's sampling weight, in any units.
    cluster, stratum : numpy.ndarray or None
        Integer codes. No cluster code occurs in two strata, and with separate samples no code
        occurs in two groups.
    replicates : numpy.ndarray or None
        Persons by replicates, in the units of `weight`.
    factor : float
        What multiplies the sum of the replicates' squared deviations.
    separate_samples : bool
        Whether each group was sampled independently of the others.
    """

    weight: np.ndarray
    cluster: np.ndarray | None = None
    stratum: np.ndarray | None = None
    replicates: np.ndarray | None = None
    factor: float = 1.0
    separate_samples: bool = True

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            array.setflags(write=False)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    def arrays(self) -> dict[str, Any]:
        """The arrays that the design has, by name; each has a row per person."""
        arrays = {name: getattr(self, name) for name in _PER_PERSON}
        return {name: array for name, array in arrays.items() if array is not None}

    def take(self, rows: np.ndarray) -> Design:
        """The design of the persons at these positions."""
        return replace(self, **{name: array[rows] for name, array in self.arrays().items()})


def nested(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Codes for the pairs of two sets of codes, in order of first appearance."""
    return pd.factorize(outer.astype(np.int64) * (int(inner.max()) + 1) + inner)[0]


def check_groups(data: Responses) -> None:
    """Refuse a group that has no weight, or whose variance its clusters cannot show."""
    if len(empty := data.groups[_by_group(data, data.weight) == 0]):
        where = f" in group {listing(empty)}" if len(data.groups) > 1 else ""
        option = "weight" if _by_group(data, data.count).all() else "count"
        raise DataError(f"Every {option} is zero{where}. Correct {option}=, or leave those out.")
    design = _design(data)
    if design.cluster is None or design.replicates is not None:
        return
    clusters = _distinct_by_group(data, design.cluster, data.weight > 0)
    if len(lonely := data.groups[clusters < 2]):
        raise DataError(
            f"Group {listing(lonely)} has only one cluster, so its sampling variance cannot be "
            "estimated. Merge it with another group, leave it out, or read without cluster=."
        )


def design_covariance(
    data: Responses, values: np.ndarray, scale: np.ndarray, rows: np.ndarray | None = None
) -> np.ndarray:
    """The design's estimate of the covariance of a weighted total.

    The total is Σₚ scale[group of p] · weightₚ · values[rows[p]], with `values` of shape
    [rows, k] and by default a row per person. The estimate, of shape [k, k], comes from the
    replicates if there are any, else from clusters within strata, else from persons.
    """
    check_groups(data)
    rows = np.arange(data.n_persons) if rows is None else np.asarray(rows)
    scale = np.broadcast_to(np.asarray(scale, float), len(data.groups))
    design, values = _design(data), np.asarray(values, float)
    if design.replicates is None:
        return _between_units(data, values, scale[data.group_index], rows)
    groups = zip(scale, _replicate_deviations(data, values, rows), strict=True)
    deviations = (by * deviation for by, deviation in groups)
    samples: Any = deviations if design.separate_samples else [sum(deviations)]
    return design.factor * np.asarray(sum(sample.T @ sample for sample in samples))


def degrees_of_freedom(data: Responses) -> tuple[float, np.ndarray]:
    """The degrees of freedom of the design's variances, overall and for each group.

    They are clusters (or persons) minus strata, or the rank of the replicates' deviations.
    """
    design = _design(data)
    if design.replicates is not None:
        return _replicate_ranks(data)
    present, stratum = data.count > 0, _strata(data)
    if design.cluster is None:
        units, all_units = _by_group(data, data.count), data.count.sum()
    else:
        units = _distinct_by_group(data, design.cluster, present)
        all_units = len(pd.unique(design.cluster[present]))
    units = np.append(units, all_units)
    strata = np.append(_distinct_by_group(data, stratum, present), len(pd.unique(stratum[present])))
    # Where every stratum has one unit, all are centred on one mean, as if in one stratum.
    degrees = np.maximum(units - np.where(units > strata, strata, 1), 1).astype(float)
    return float(degrees[-1]), degrees[:-1]


def effective_sizes(data: Responses) -> np.ndarray:
    """Each group's size over the design effect of its mean, and at most its size.

    The trait's stand-in is a person's mean residual from the items' proportions correct. The
    effect of unequal weights alone is Kish's. What the design adds to that is noisy when clusters
    are few, so it is pulled towards its average over the groups.
    """
    n = _by_group(data, data.count)
    if data.design is None:
        return n
    check_groups(data)
    share = data.design.weight / _by_group(data, data.weight)[data.group_index]
    kish = 1 / _by_group(data, data.count * share**2)
    proxy = _centred_proxy(data)
    spread = _by_group(data, data.count * share * proxy**2) / np.maximum(kish - 1, 1)
    degrees = np.where(spread > 1e-20, degrees_of_freedom(data)[1], 0)
    effect = _variances_of_means(data, proxy) / np.maximum(spread, 1e-20)
    pooled = np.average(effect, weights=degrees) if degrees.any() else 1.0
    effect = (degrees * effect + _POOLED_DEGREES * pooled) / (degrees + _POOLED_DEGREES)
    return np.minimum(n, np.maximum(kish / np.maximum(effect, 1e-12), 1))


def group_members(group_index: np.ndarray) -> list[np.ndarray]:
    """The positions of each group's persons."""
    order = np.argsort(group_index.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(group_index))[:-1])


def _design(data: Responses) -> Design:
    return data.design or Design(np.ones(data.n_persons))


def _by_group(data: Responses, values: np.ndarray) -> np.ndarray:
    return np.bincount(data.group_index, values, len(data.groups))


def _distinct_by_group(data: Responses, codes: np.ndarray, among: np.ndarray) -> np.ndarray:
    n_groups = len(data.groups)
    pairs = pd.unique((codes.astype(np.int64) * n_groups + data.group_index)[among])
    return np.bincount(pairs % n_groups, minlength=n_groups)


def _samples(data: Responses) -> np.ndarray:
    separate = _design(data).separate_samples
    return data.group_index if separate else np.zeros_like(data.group_index)


def _strata(data: Responses) -> np.ndarray:
    stratum = _design(data).stratum
    return _samples(data) if stratum is None else nested(_samples(data), stratum)


def _centred_proxy(data: Responses) -> np.ndarray:
    p_correct = data.item_statistics()["p_correct"].fillna(0).to_numpy()
    proxy = residual_sums(data.answers, p_correct) / np.maximum(np.diff(data.answers.indptr), 1)
    means = _by_group(data, data.weight * proxy) / _by_group(data, data.weight)
    return proxy - means[data.group_index]


def _variances_of_means(data: Responses, centred: np.ndarray) -> np.ndarray:
    """The design's variance of each group's weighted mean of values centred in the group."""
    design, persons = _design(data), np.arange(data.n_persons)
    scale = 1 / _by_group(data, data.weight)
    if design.replicates is None:
        by_group = csr_array((centred, (persons, data.group_index)))
        return _between_units(data, by_group, scale[data.group_index], persons).diagonal()
    deviations = _replicate_deviations(data, centred[:, None], persons)
    return design.factor * scale**2 * [np.square(each).sum() for each in deviations]


def _between_units(data: Responses, values: Any, scale: np.ndarray, rows: np.ndarray) -> Any:
    """Σₕ nₕ/(nₕ − 1) Σᵤ (tᵤ − cₕ)(tᵤ − cₕ)′ over the totals t of the units u in the strata h.

    The centre c is the stratum's mean or, for a stratum with one unit, its sample's mean. The
    square is expanded so that persons need no row of their own. `values` may be sparse.
    """
    design, stratum, n_rows = _design(data), _strata(data), values.shape[0]
    weight, n_strata = scale * data.weight, int(stratum.max()) + 1
    if design.cluster is None:
        n = np.bincount(stratum, data.count)
        squares = _inflation(n)[stratum] * weight * scale * design.weight
        units = _scaled(np.sqrt(np.bincount(rows, squares, n_rows)), values)
    else:
        cluster = nested(stratum, design.cluster)
        home = _value_of(cluster, stratum)
        n = np.bincount(home, np.bincount(cluster, data.count) > 0)
        inflated = weight * np.sqrt(_inflation(n))[stratum]
        units = csr_array((inflated, (cluster, rows)), shape=(len(home), n_rows)) @ values
    totals = csr_array((weight, (stratum, rows)), shape=(n_strata, n_rows)) @ values
    centres = _centres(totals, n, _value_of(stratum, _samples(data)))
    cross = _scaled(_inflation(n), centres).T @ (totals - _scaled(n / 2, centres))
    return units.T @ units - cross - cross.T


def _centres(totals: Any, n: np.ndarray, sample: np.ndarray) -> Any:
    """The mean unit of each stratum, or of its sample where the stratum has only one."""
    in_sample = csr_array((np.ones(len(n)), (np.arange(len(n)), sample)))
    sample_means = _scaled(1 / np.bincount(sample, n), in_sample.T @ totals)
    return _scaled((n >= 2) / np.maximum(n, 2), totals) + _scaled(n < 2, in_sample) @ sample_means


def _inflation(n: np.ndarray) -> np.ndarray:
    return np.where(n >= 2, n / np.maximum(n - 1, 1), 1)


def _value_of(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each code, the value that all its persons share."""
    shared = np.zeros(int(codes.max()) + 1, values.dtype)
    shared[codes] = values
    return shared


def _scaled(by: np.ndarray, matrix: Any) -> Any:
    return diags_array(by.astype(float)) @ matrix if issparse(matrix) else by[:, None] * matrix


def _weight_changes(
    data: Responses, members: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of persons, and their replicate weights minus their weights, times their counts."""
    design = _design(data)
    assert design.replicates is not None
    for start in range(0, len(members), _PERSONS_PER_BLOCK):
        block = members[start : start + _PERSONS_PER_BLOCK]
        changes = design.replicates[block]
        changes -= design.weight[block, None]
        changes *= data.count[block, None]
        yield block, changes


def _replicate_deviations(
    data: Responses, values: np.ndarray, rows: np.ndarray
) -> Iterator[np.ndarray]:
    """Group by group, each replicate's total minus the full sample's: [replicates, k]."""
    for members in group_members(data.group_index):
        blocks = _weight_changes(data, members)
        yield np.asarray(sum(changes.T @ values[rows[block]] for block, changes in blocks))


def _replicate_ranks(data: Responses) -> tuple[float, np.ndarray]:
    def rank(gram: Any) -> float:
        # The tolerance keeps the rounding of published weights from counting as a direction.
        return max(float(np.linalg.matrix_rank(gram, hermitian=True, rtol=1e-7)), 1.0)

    ranks, whole = [], 0.0
    for members in group_members(data.group_index):
        gram = np.asarray(sum(changes.T @ changes for _, changes in _weight_changes(data, members)))
        ranks.append(rank(gram))
        whole = whole + gram / (np.trace(gram) or 1.0)
    return sum(ranks) if _design(data).separate_samples else rank(whole), np.array(ranks)
