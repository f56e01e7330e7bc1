"""Mark raw answers right or wrong: codes first, then the key. Nothing else is guessed."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ..errors import DataError, listing
from .cells import as_text, distinct, meaning
from .files import is_path, read_cells
from .names import Names
from .record import Value

NOT_GIVEN, WRONG, RIGHT, INVALID = 0, 1, 2, 3
_MARKS: dict[Value | None, int] = {None: NOT_GIVEN, 0: WRONG, 1: RIGHT}
_KEY_HEADERS = ("key", "correct", "answer", "correct_answer", "solution")
_CELLS_PER_BLOCK = 1 << 18
# Among this many answers, none beyond 0 and 1 is no longer chance.
_ENOUGH_TO_TELL = 200


def read_codes(codes: Any) -> dict[Value, Value | None]:
    """Codes with each value in the one form that all its spellings share."""
    if codes is None:
        return {}
    if not isinstance(codes, Mapping | pd.Series):
        raise DataError(
            f"codes= must say what each value means, as in {{9: None, 6: 0}}, but is {codes!r}."
        )
    meanings: dict[Value, Value | None] = {}
    for raw, new in codes.items():
        value = _code(raw)
        if meanings.setdefault(value, meaning(new)) != meaning(new):
            raise DataError(f"codes= gives {raw!r} two meanings. Keep one.")
    return meanings


def read_key(key: Any, encoding: str = "utf-8") -> dict[str, Value]:
    """A key from a dict, a Series, or a table with a row per item or one row under the items."""
    if key is None:
        return {}
    if is_path(key):
        key = read_cells(key, encoding=encoding)
    if isinstance(key, pd.DataFrame):
        key = _key_column(key)
    if not isinstance(key, Mapping | pd.Series):
        raise DataError(
            "key= must name each item with its correct value (a dict, a Series or a file), "
            f"but is a {type(key).__name__}."
        )
    correct: dict[str, Value] = {}
    for item, raw in key.items():
        value = meaning(raw) if pd.api.types.is_scalar(raw) else None
        if value is None:
            raise DataError(f"key= has {raw!r} for item {item!r}. Give one correct value.")
        if correct.setdefault(str(item), value) != value:
            raise DataError(f"key= gives item {item!r} two correct values. Keep one.")
    return correct


def match_key(key: dict[str, Value], names: Names) -> dict[str, Value]:
    """The key under the data's spelling of the items. It may name no others."""
    if unknown := [item for item in key if names.find(item) is None]:
        raise names.unknown(unknown, "key")
    return {names.names[names.position(item, "key")]: value for item, value in key.items()}


@dataclass
class Marker:
    """Marks answers, and collects those that it cannot mark for one message."""

    codes: dict[Value, Value | None]
    key: dict[str, Value]
    _invalid: dict[str, Counter[Value | None]] = field(default_factory=dict)
    _keyed: Counter[tuple[Value, Value | None]] = field(default_factory=Counter)

    def mark_wide(self, frame: pd.DataFrame) -> csr_array:
        """Mark a frame with a column per item."""
        step = max(_CELLS_PER_BLOCK // frame.shape[1], 64)
        starts = range(0, len(frame), step)
        if not self.codes and not self.key and all(map(_is_plain, frame.dtypes)):
            blocks = (_mark_numbers(frame.iloc[at : at + step].to_numpy()) for at in starts)
            if (answers := _stack(blocks, frame.shape)) is not None:
                return answers
        marks = np.empty(frame.shape[::-1], np.int8)
        for row, (item, column) in zip(marks, frame.items(), strict=True):
            cells, values = distinct(column)
            row[:] = self._marks(str(item), self._coded(values), cells)[cells]
        self._check()
        return _stack((marks[:, at : at + step].T.copy() for at in starts), frame.shape)

    def mark_long(self, response: pd.Series, item_index: np.ndarray, items: pd.Index) -> np.ndarray:
        """Mark a column of answers, each to the item at its position in `item_index`."""
        cells, values = distinct(response)
        coded, width = self._coded(values), len(values) + 1
        pair_index, pairs = pd.factorize(item_index * width + cells.astype(np.int64) % width)
        names = items.tolist()
        answers = [(names[pair // width], coded[pair % width]) for pair in pairs.tolist()]
        counts = np.bincount(pair_index).tolist()
        marks = [self._mark(*answer, n) for answer, n in zip(answers, counts, strict=True)]
        self._check()
        return np.array(marks, np.int8)[pair_index]

    def _coded(self, values: pd.Index) -> list[Value | None]:
        """What each value means after the codes, and last what an empty cell means."""
        return [self.codes.get(_code(value), meaning(value)) for value in [*values.tolist(), None]]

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
            self._invalid.setdefault(item, Counter())[value] += count
        return _MARKS.get(value, INVALID)

    def _check(self) -> None:
        if self._invalid:
            raise DataError(_invalid_message(self._invalid, bool(self.key)))
        keys, values = ({pair[side] for pair in self._keyed} for side in (0, 1))
        unreached = sum(n for (key, _), n in self._keyed.items() if key not in (0, 1))
        other_kind = {isinstance(k, str) for k in keys}.isdisjoint(
            isinstance(value, str) for value in values
        )
        scored = values <= {0, 1} and unreached >= _ENOUGH_TO_TELL
        if scored or (other_kind and (len(values) > 1)):
            raise DataError(
                f"The key has the values {listing(sorted(keys, key=str))}, but the answers are "
                f"{listing(sorted(values, key=str))}. If they are scored already, read them with "
                "irt.read and no key; otherwise write both alike, or translate with codes=."
            )


def _code(value: object) -> Value:
    """A value as codes know it. All spellings of an empty cell are one code."""
    known = meaning(value)
    return "" if known is None else known


def _key_column(table: pd.DataFrame) -> pd.Series:
    names = Names(table.columns)
    item = names.find("item")
    found = [at for at in map(names.find, _KEY_HEADERS) if at is not None]
    if item is None and not found and len(table) == 1:
        return table.iloc[0]
    if table.shape[1] == 1 and item is None:
        return table.iloc[:, 0]
    if not found and table.shape[1] == 2 and item is not None:
        found = [1 - item]
    if item is None and found and table.shape[1] == 2:
        item = 1 - found[0]
    if item is None and found and table.index.dtype.kind == "O":
        return table.iloc[:, found[0]]
    if item is None or not found:
        raise DataError(
            f"The key has the columns {listing(table.columns)}. Head two of them 'item' and 'key'."
        )
    items = as_text(pd.Index(table.iloc[:, item].tolist())).str.strip()
    return table.iloc[:, found[0]].set_axis(items)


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
    example = {1: 0, 2: 1} if set(overall) == {2} else dict.fromkeys(list(overall)[:3])
    if len(overall) > 10 or any(isinstance(value, str) for value in overall):
        example = {9: None, "yes": 1, "no": 0}
    key = "Add raw items to key=." if keyed else "Score raw choices or partial credit with key=."
    return "\n".join(
        [
            "Answers must be 0, 1 or empty, but these items have other values:",
            *lines,
            f"Say what they mean with codes=, such as codes={example} (1 is right, 0 wrong, None "
            f"not given). {key} If a column is not an item, give it a role, such as person= or "
            "group=, or choose the items with items=.",
        ]
    )
