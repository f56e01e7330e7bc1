"""The codes and the key that say what raw answers mean."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from bayesirt.data.cells import as_text, meaning
from bayesirt.data.files import is_path, read_cells
from bayesirt.data.names import Names
from bayesirt.data.record import Value
from bayesirt.errors import DataError, listing

_KEY_HEADERS = ("key", "correct", "answer", "correct_answer", "solution")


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
        value = as_code(raw)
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


def as_code(value: object) -> Value:
    """A value as codes know it. All spellings of an empty cell are one code."""
    known = meaning(value)
    return "" if known is None else known


def _key_column(table: pd.DataFrame) -> pd.Series:
    names = Names(table.columns)
    item = names.find("item")
    found = [at for at in map(names.find, _KEY_HEADERS) if at is not None]
    if item is None and not found and len(table) == 1:
        return table.iloc[0]
    if table.shape[1] == 1 and table.index.dtype.kind == "O":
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
    if table.empty:
        raise DataError("The key has no rows. Give each item with its correct value.")
    return table.iloc[:, found[0]].set_axis(items)
