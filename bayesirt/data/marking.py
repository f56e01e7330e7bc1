"""Mark raw answers right or wrong: codes first, then the key. Nothing else is guessed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bayesirt.data.cells import distinct, meaning
from bayesirt.data.keys import as_code
from bayesirt.data.record import Value
from bayesirt.errors import DataError, listing

NOT_GIVEN, WRONG, RIGHT, INVALID = 0, 1, 2, 3
_MARKS: dict[Value | None, int] = {None: NOT_GIVEN, 0: WRONG, 1: RIGHT}
_CELLS_PER_BLOCK = 1 << 18
# Among this many answers, none beyond 0 and 1 is no longer chance.
_ENOUGH_TO_TELL = 200
_MOST_VALUES = 10_000
_NOT_AN_ITEM = (
    "If a column is not an item, give it a role, such as person= or group=, or choose the items "
    "with items=."
)


@dataclass
class Marker:
    """Marks answers, and collects those that it cannot mark for one message."""

    codes: dict[Value, Value | None]
    key: dict[str, Value]
    expects_zeros: bool = True
    saw_zero: bool = False
    _invalid: dict[str, Counter[Value | None]] = field(default_factory=dict)
    _spellings: dict[Value | None, str] = field(default_factory=dict)
    _keyed: Counter[tuple[Value, Value | None]] = field(default_factory=Counter)

    def mark_wide(self, frame: pd.DataFrame) -> csr_array:
        """Mark a frame with a column per item."""
        step = max(_CELLS_PER_BLOCK // frame.shape[1], 2048)
        starts = range(0, len(frame), step)
        if not self.codes and not self.key and all(map(_is_plain, frame.dtypes)):
            common = np.result_type(*set(frame.dtypes))
            blocks = (_mark_numbers(frame.iloc[at : at + step].to_numpy(common)) for at in starts)
            if (answers := _stack(blocks, frame.shape)) is not None:
                return answers
        marks = np.empty(frame.shape[::-1], np.int8)
        for row, (item, column) in zip(marks, frame.items(), strict=True):
            cells, values = distinct(column) if item in self.key else _choices(column)
            self.saw_zero |= item in self.key and 0 in map(meaning, values)
            row[:] = self._marks(str(item), self._coded(values), cells)[cells]
        self._check()
        return _stack((marks[:, at : at + step].T.copy() for at in starts), frame.shape)

    def mark_long(
        self, response: pd.Series, item_index: np.ndarray, items: list[str]
    ) -> np.ndarray:
        """Mark a column of answers, each to the item at its position in `item_index`."""
        cells, values = distinct(response)
        coded, width = self._coded(values), len(values) + 1
        pair_index, pairs = pd.factorize(item_index * width + cells.astype(np.int64) % width)
        self.saw_zero |= bool(self.key) and 0 in map(meaning, values)
        answers = [(items[pair // width], coded[pair % width]) for pair in pairs.tolist()]
        counts = np.bincount(pair_index).tolist()
        marks = [self._mark(*answer, n) for answer, n in zip(answers, counts, strict=True)]
        self._check()
        return np.array(marks, np.int8)[pair_index]

    def _coded(self, values: pd.Index) -> list[Value | None]:
        """What each value means after the codes, and last what an empty cell means."""
        self._spellings |= {meaning(value): value for value in values if isinstance(value, str)}
        return [
            self.codes.get(as_code(value), meaning(value)) for value in [*values.tolist(), None]
        ]

    def _marks(self, item: str, coded: list[Value | None], cells: np.ndarray) -> np.ndarray:
        if item not in self.key and all(value in _MARKS for value in coded):
            return np.array([_MARKS[value] for value in coded], np.int8)
        counts = np.roll(np.bincount(cells.astype(np.intp) + 1, minlength=len(coded)), -1).tolist()
        return np.array([self._mark(item, *p) for p in zip(coded, counts, strict=True)], np.int8)

    def _mark(self, item: str, value: Value | None, count: int) -> int:
        if value is None or not count:
            return NOT_GIVEN
        if item in self.key:
            self._keyed[self.key[item], value] += count
            return RIGHT if value == self.key[item] else WRONG
        if value not in _MARKS:
            self._invalid.setdefault(item, Counter())[self._written(value)] += count
        return _MARKS.get(value, INVALID)

    def _written(self, value: Value) -> Value:
        """Text in the letter case that the data use."""
        return self._spellings.get(value, value).strip() if isinstance(value, str) else value

    def _check(self) -> None:
        if self._invalid:
            raise DataError(_invalid_message(self._invalid, bool(self.key)))
        keys, values = ({pair[side] for pair in self._keyed} for side in (0, 1))
        unreached = sum(n for (key, _), n in self._keyed.items() if key not in (0, 1))
        other_kind = {isinstance(k, str) for k in keys}.isdisjoint(
            isinstance(value, str) for value in values
        )
        enough = 1 if self.saw_zero and not self.expects_zeros else _ENOUGH_TO_TELL
        scored = values <= {0, 1} and unreached >= enough
        if scored or (other_kind and (len(values) > 1)):
            raise DataError(
                f"The key has the values {listing(sorted(keys, key=str))}, but the answers are "
                f"{listing(sorted(values, key=str))}. If they are scored already, read them with "
                "irt.read and no key; otherwise write both alike, or translate with codes=."
            )


def _choices(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """A column's cells and values, unless there are far too many for answers."""
    cells, values = distinct(column)
    if len(values) > _MOST_VALUES:
        raise DataError(
            f"Column {column.name!r} has {len(values):,} different values, such as "
            f"{listing(values[:3])}, so it holds no answers. {_NOT_AN_ITEM}"
        )
    return cells, values


def _is_plain(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _mark_numbers(block: np.ndarray) -> np.ndarray | None:
    """Marks for a block of 0, 1 and NaN; None if it holds anything else."""
    right = block == 1
    given = right | (block == 0)
    unmarked = given.size - np.count_nonzero(given)
    if unmarked and unmarked != np.count_nonzero(block != block):
        return None
    return np.add(given.view(np.int8), right.view(np.int8), order="C")


def _stack(blocks: Iterable[np.ndarray | None], shape: tuple[int, int]) -> Any:
    """Join dense blocks of marks into a sparse matrix; None as soon as a block is None."""
    kept = []
    for block in blocks:
        if block is None:
            return None
        kept.append(block)
    size = sum(map(np.count_nonzero, kept))
    data, indices = np.empty(size, np.int8), np.empty(size, np.int32)
    indptr = np.zeros(shape[0] + 1, np.int32)
    row = at = 0
    for marks, columns, ends in _entries(kept):
        data[at : at + len(marks)], indices[at : at + len(marks)] = marks, columns
        indptr[row + 1 : row + 1 + len(ends)] = at + ends
        row, at = row + len(ends), at + len(marks)
    answers = csr_array((data, indices, indptr), shape=shape)
    answers.has_canonical_format = True
    return answers


def _entries(blocks: list[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each block's marks of the answers given, their columns, and where each row's end."""
    height, width = blocks[0].shape
    columns = np.tile(np.arange(width, dtype=np.int32), height)
    for block in blocks:
        marks, ends = block.ravel(), np.arange(width, block.size + 1, width)
        if np.count_nonzero(marks) == len(marks):
            yield marks, columns[: len(marks)], ends
        else:
            given = np.flatnonzero(marks != NOT_GIVEN)
            yield marks.take(given), columns.take(given), np.searchsorted(given, ends)


def _invalid_message(invalid: dict[str, Counter[Value | None]], keyed: bool) -> str:
    def tally(values: Counter[Value | None]) -> str:
        shown = [f"{str(v)[:30]!r} ({n:,}×)" for v, n in values.most_common(4)]
        return ", ".join(shown) + (f" and {len(values) - 4:,} more" if len(values) > 4 else "")

    lines = [f"  {item}: {tally(values)}" for item, values in list(invalid.items())[:12]]
    if len(invalid) > 12:
        lines.append(f"  and {len(invalid) - 12:,} more items")
    overall: Counter[Value | None] = Counter()
    for values in invalid.values():
        overall.update(values)
    if len(invalid) > 1:
        lines.append(f"In all: {tally(overall)}.")
    example: Any = {1: 0, 2: 1} if set(overall) == {2} else dict.fromkeys(list(overall)[:3])
    if len(overall) > 10 or any(isinstance(value, str) for value in overall):
        example = {9: None, "yes": 1, "no": 0}
    key = "Add raw items to key=." if keyed else "Score raw choices or partial credit with key=."
    return "\n".join(
        [
            "Answers must be 0, 1 or empty, but these items have other values:",
            *lines,
            f"Say what they mean with codes=, such as codes={example} (1 is right, 0 wrong, None "
            f"not given). {key} {_NOT_AN_ITEM}",
        ]
    )
