"""The validated answers that every model is fitted to."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from bayesirt.data import display
from bayesirt.data.design import Design
from bayesirt.data.item_statistics import item_statistics
from bayesirt.data.limits import check_cells
from bayesirt.data.names import Names, as_list
from bayesirt.data.record import Reading
from bayesirt.errors import DataError, listing


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """Right and wrong answers of persons to items, with their groups and survey design.

    Made by `read` and `read_long`, and never changed afterwards. Print it to see what was read
    and which items look mistaken.

    Attributes
    ----------
    answers : scipy.sparse.csr_array
        Persons by items. Only the answers given are stored: 1 is wrong and 2 is right.
    items, persons, groups : pandas.Index
        Their names, in the order of the source. A person's id may recur in another group.
    group_index : numpy.ndarray
        Each person's position in `groups`.
    count : numpy.ndarray
        How many identical persons each row stands for.
    design : Design or None
        Sampling weights, clusters, strata and replicate weights.
    reading : Reading
        The columns, codes and key with which the source was read.

    Examples
    --------
    >>> import bayesirt as irt
    >>> data = irt.datasets.lsat7()
    >>> data.n_persons, data.n_items
    (1000, 5)
    """

    answers: csr_array
    items: pd.Index
    persons: pd.Index
    groups: pd.Index
    group_index: np.ndarray
    count: np.ndarray
    design: Design | None = None
    reading: Reading = field(default_factory=Reading)

    def __post_init__(self) -> None:
        answers = self.answers
        answers.sum_duplicates()  # SciPy cannot sort the indices once they are locked.
        for array in (answers.data, answers.indices, answers.indptr, self.group_index, self.count):
            array.setflags(write=False)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    def __repr__(self) -> str:
        return display.as_text("Responses", display.summary(self))

    def _repr_html_(self) -> str:
        return display.as_html("Responses", display.summary(self))

    @property
    def n_persons(self) -> int:
        """The number of rows, whatever their counts."""
        return len(self.persons)

    @property
    def n_items(self) -> int:
        """The number of items."""
        return len(self.items)

    @cached_property
    def weight(self) -> np.ndarray:
        """Each row's count times its sampling weight."""
        weight = self.count if self.design is None else self.count * self.design.weight
        weight.setflags(write=False)
        return weight

    def select(self, items: Any = None, persons: Any = None, groups: Any = None) -> Responses:
        """Keep some items, persons or groups.

        Parameters
        ----------
        items : str or list of str, optional
            Names or globs.
        persons : list, optional
            Ids, or one True or False per person. Persons stay in their order.
        groups : str or list, optional
            Names or globs.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.datasets.lsat7().select(items="Item[12]", persons=[0, 999]).to_matrix()
        array([[0, 0],
               [1, 1]], dtype=int8)
        """
        keep = np.ones(self.n_persons, bool) if persons is None else self._is_among(persons)
        if groups is not None:
            keep = keep & np.isin(
                self.group_index, Names(self.groups, "group").match(groups, "groups")
            )
        data = self if keep.all() else self.take(np.flatnonzero(keep))
        if items is None:
            return data
        return data._with_items(Names(self.items, "item").match(items, "items"))

    def drop(self, items: Any) -> Responses:
        """Leave out items, given by names or globs.

        Examples
        --------
        >>> import bayesirt as irt
        >>> list(irt.datasets.lsat7().drop(items=["Item1", "Item4"]).items)
        ['Item2', 'Item3', 'Item5']
        """
        dropped = set(Names(self.items, "item").match(items, "items"))
        return self._with_items([i for i in range(self.n_items) if i not in dropped])

    def take(self, rows: ArrayLike | slice) -> Responses:
        """Keep persons by position, in the order given. Groups left without persons go.

        Examples
        --------
        >>> import bayesirt as irt
        >>> list(irt.datasets.lsat7().take([5, 2]).persons)
        [5, 2]
        """
        positions: Any = rows if isinstance(rows, slice) else np.atleast_1d(rows)
        if not np.size(positions) or not len(at := np.arange(self.n_persons)[positions]):
            raise DataError("The selection leaves no persons. Keep at least one.")
        group_index, kept = pd.factorize(self.group_index[at])
        return replace(
            self,
            answers=self.answers[at],
            persons=self.persons[at],
            groups=self.groups[kept],
            group_index=group_index,
            count=self.count[at],
            design=None if self.design is None else self.design.take(at),
        )

    def align(self, items: Any) -> Responses:
        """Put the columns in the order of `items`; those that the data lack are not given.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.read([[0, 1]]).align(["item2", "item3", "item1"]).to_matrix()
        array([[ 1, -1,  0]], dtype=int8)
        """
        names = Names(as_list(items), "item")
        if names.names == list(self.items):
            return self
        positions = [names.find(item) for item in self.items]
        if unknown := [item for item, at in zip(self.items, positions, strict=True) if at is None]:
            raise DataError(
                f"The data have items that the calibration lacks: {listing(unknown)}. Rename "
                f"them, or leave them out with items=. Its items are {listing(names.names)}."
            )
        if len(set(positions)) < len(positions):
            twice = self.items[pd.Index(positions).duplicated(keep=False)]
            raise DataError(f"{listing(twice)} name the same item. Choose one with items=.")
        old = self.answers
        columns = np.array(positions, old.indices.dtype)[old.indices]
        shape = (self.n_persons, len(names.names))
        answers = csr_array((old.data.copy(), columns, old.indptr.copy()), shape=shape)
        return replace(self, answers=answers, items=pd.Index(names.names, name="item"))

    def with_scores(self, scores: ArrayLike) -> Responses:
        """The same persons given the same items, with a new 0 or 1 for each stored answer.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.read([[0, None], [1, 1]]).with_scores([1, 0, 0]).to_matrix()
        array([[ 1, -1],
               [ 0,  0]], dtype=int8)
        """
        old, new = self.answers, np.asarray(scores)
        right = new == 1
        if new.shape != old.data.shape or not (right | (new == 0)).all():
            raise DataError(f"scores must be {old.nnz:,} zeros and ones, one per answer given.")
        answers = csr_array((right.view(np.int8) + 1, old.indices, old.indptr), shape=old.shape)
        answers.has_canonical_format = True
        return replace(self, answers=answers)

    def to_matrix(self) -> np.ndarray:
        """A persons by items array of 0, 1 and, where no answer was given, -1.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.read([[0, None], [1, 1]]).to_matrix()
        array([[ 0, -1],
               [ 1,  1]], dtype=int8)
        """
        check_cells(self.n_persons, self.n_items)
        matrix = self.answers.toarray()
        matrix -= 1
        return matrix

    def to_frame(self) -> pd.DataFrame:
        """A persons by items frame of 0, 1 and, where no answer was given, NaN.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.read([[0, None], [1, 1]]).to_frame().mean().tolist()
        [0.5, 1.0]
        """
        values = np.array([0.0, 1.0, np.nan])[self.to_matrix()]
        return pd.DataFrame(values, self.persons.copy(), self.items.copy(), copy=False)

    def item_statistics(self) -> pd.DataFrame:
        """Classical statistics of each item, which need no model.

        Returns
        -------
        pandas.DataFrame
            By item: `n`, the number of answers; `p_correct`, weighted; `item_rest_correlation`,
            with the person's mean residual on the other items, which is comparable between
            booklets; and `flag`, which is empty or one of "not answered", "all correct",
            "all wrong", "reversed" and "hardly answered".

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.datasets.lsat7().item_statistics()["p_correct"].tolist()
        [0.828, 0.658, 0.772, 0.606, 0.843]
        """
        return self._item_statistics.copy()

    @cached_property
    def _item_statistics(self) -> pd.DataFrame:
        return item_statistics(self)

    def _with_items(self, positions: list[int]) -> Responses:
        if not positions:
            raise DataError("The selection leaves no items. Keep at least one.")
        items = self.items[positions]
        left_out = self.items.difference(items, sort=False)
        reading = replace(self.reading, ignored=(*self.reading.ignored, *left_out))
        return replace(self, answers=self.answers[:, positions], items=items, reading=reading)

    def _is_among(self, persons: Any) -> np.ndarray:
        """Which rows a list of ids, or a mask, picks. An id matches as a number or as text."""
        wanted = pd.Index(persons if np.ndim(persons) else as_list(persons))
        if wanted.dtype == bool:
            if len(wanted) != self.n_persons:
                raise DataError(
                    f"persons= has {len(wanted):,} True or False values for "
                    f"{self.n_persons:,} persons. Give one each, or give ids."
                )
            return wanted.to_numpy()
        ids = self.persons
        if not wanted.isin(ids).all():
            ids, wanted = ids.astype(str), wanted.astype(str)
        if len(unknown := wanted[~wanted.isin(ids)]):
            raise DataError(
                f"persons= names {listing(unknown)}, but the data have no such person. "
                f"Their ids begin {listing(ids[:3])}."
            )
        return ids.isin(wanted)
