"""What the cells of a table mean: as numbers, as identifiers and as answers."""

import re
from collections.abc import Callable
from contextlib import suppress
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa

from bayesirt.data.names import folded
from bayesirt.data.record import Value
from bayesirt.errors import DataError

type Place = Callable[[int], str]
"""Says, for a message, whose row a position is."""

EMPTY = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "."})
_TRUTH = {"true": 1, "false": 0}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_THOUSANDS = r"[+-]?[1-9]\d{{0,2}}(?:[{0}]\d{{3}})+"


def meaning(cell: object) -> Value | None:
    """One form for every spelling of a value: 9, 9.0 and " 9" are 9, "Yes" is "yes"."""
    if isinstance(cell, Real | np.bool_):
        number = float(cell)
        return None if np.isnan(number) else int(number) if number.is_integer() else number
    if cell is None or cell is pd.NA or cell is pd.NaT:
        return None
    text = folded(cell)
    if _NUMBER.fullmatch(text):
        return meaning(float(text.replace(",", ".")))
    return None if text in EMPTY else _TRUTH.get(text, text)


def distinct(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Each cell's position among the column's values, or -1 if it is empty, and those values."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.array.categories
    try:
        return pd.factorize(column)
    except TypeError:
        raise DataError(
            f"Column {column.name!r} holds lists or other collections. Give one value per cell."
        ) from None


def as_text(values: pd.Index) -> pd.Index:
    """Values as a person would type them: 17.0 is "17"."""
    if values.dtype.kind == "f" and (np.abs(values) < 2**63).all() and (values % 1 == 0).all():
        values = values.astype("int64")
    return values.astype(str)


def labels(
    column: pd.Series, option: str, place: Place, *, from_file: bool = False, verbatim: bool = False
) -> tuple[np.ndarray, pd.Index]:
    """Identifiers as codes in order of first appearance, and their values. None may be empty.

    A file's identifiers are text without padding. With `verbatim` they keep their spaces, unless
    all have some or they would split one identifier in two.
    """
    codes, values = distinct(column)
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, seen = pd.factorize(np.where(codes < 0, np.nan, codes))
        values = values[seen.astype(np.intp)]
    if from_file:
        values = as_text(values)
    empty = codes < 0
    if isinstance(values.dtype, pd.StringDtype) and len(values):
        bare = values.str.strip()
        if from_file and not bare.str.isascii().all():
            bare = bare.str.normalize("NFC")
        empty |= np.asarray(bare == "")[codes]
        if from_file and _is_padding(values, bare, verbatim):
            merged, values = pd.factorize(bare)
            codes = merged[codes]
    if empty.any():
        raise DataError(
            f"The {option} ({column.name!r}) is empty for {_some(empty, place)}. "
            "Fill it in, or remove those rows."
        )
    return codes, values


def numbers(column: pd.Series, place: Place) -> np.ndarray:
    """A column as a new array of floats, with NaN where it is empty."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan, copy=True)
    if isinstance(column.dtype, pd.StringDtype):
        with suppress(pa.ArrowInvalid):
            return _floats(column).copy()
    codes, values = distinct(column)
    text = values.astype(str)
    parsed = _written_numbers(text, column.name)
    wrong = np.isnan(parsed) & ~text.str.strip().str.lower().isin(EMPTY)
    if (rows := np.append(wrong, False)[codes]).any():
        raise DataError(
            f"Column {column.name!r} must hold numbers, but has "
            f"{text[codes[rows.argmax()]]!r} for {_some(rows, place)}. Correct it."
        )
    return np.append(parsed, np.nan)[codes]


def amounts(column: pd.Series, option: str, place: Place) -> np.ndarray:
    """Counts or weights: finite numbers, none of them negative."""
    values = numbers(column, place)
    if (wrong := ~((values >= 0) & (values < np.inf))).any():
        first = values[wrong.argmax()]
        found = (
            "empty" if np.isnan(first) else f"{'negative' if first < 0 else 'infinite'}, {first:g},"
        )
        raise DataError(
            f"The {option} ({column.name!r}) is {found} for {_some(wrong, place)}. "
            f"Every {option} must be a finite number, zero or more: correct it or remove the row."
        )
    return values


def row_number(position: int) -> str:
    """The `Place` of a table whose rows have no names."""
    return f"row {position + 1:,} of the data"


def _some(rows: np.ndarray, place: Place) -> str:
    others = int(rows.sum()) - 1
    return place(int(rows.argmax())) + (f" (and {others:,} more rows)" if others else "")


def _is_padding(values: pd.Index, bare: pd.Index, verbatim: bool) -> bool:
    padded = values != bare
    return bool(padded.any()) and (not verbatim or padded.all() or not bare.is_unique)


def _floats(text: pd.Series | pd.Index) -> np.ndarray:
    return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)


def _written_numbers(text: pd.Index, name: object) -> np.ndarray:
    """Numbers with padding, a decimal comma or thousands marks; NaN for any other text."""
    with suppress(pa.ArrowInvalid):
        return _floats(text)
    text = text.str.normalize("NFKC").str.strip().str.replace("−", "-")
    commas = text[text.str.contains(",", regex=False)]
    if len(commas) and commas.str.fullmatch(_THOUSANDS.format(",") + r"(?:\.\d*)?").all():
        if not text.str.contains(r"\d\.\d").any():
            raise DataError(
                f"Column {name!r} has {commas[0]!r}, whose comma may mark decimals or thousands. "
                "Save the numbers with a decimal point and no thousands marks."
            )
        commas = commas[:0]
    marks = ("." if len(commas) else ",") + " '’"
    decimals = r"(?:,\d*)?" if len(commas) else r"(?:\.\d*)?"
    grouped = text.str.fullmatch(_THOUSANDS.format(marks) + decimals)
    if len(commas) and not text[text.str.contains(".", regex=False)].isin(text[grouped]).all():
        grouped &= ~text.str.fullmatch(r"[+-]?\d+\.\d+")  # Points mark decimals here as well.
    text = text.where(~grouped, text.str.replace(f"[{marks}]", "", regex=True))
    text = text.str.replace(",", ".")
    with suppress(pa.ArrowInvalid):  # Arrow rounds correctly, pandas only nearly.
        return _floats(text.where(~text.str.lower().isin(EMPTY)))
    return np.asarray(pd.to_numeric(text, errors="coerce"), float)
