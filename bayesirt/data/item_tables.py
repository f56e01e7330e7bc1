"""Tables of item parameters, as anchors, for scoring and for simulation."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bayesirt.data import limits
from bayesirt.data.cells import labels, numbers, row_number
from bayesirt.data.files import UNNAMED, is_path, read_cells, unprotected
from bayesirt.data.names import folded
from bayesirt.errors import DataError, listing

_LOGISTIC, _LDS = ("a", "b", "c"), ("alpha", "beta", "gamma")
_SUMMARIES = ("se", "lower", "upper")
_EXPECTED = (
    "An item table has a row per item, named in its index or in a column 'item', with a, b and "
    "optionally c, or alpha, beta and optionally gamma; with several dimensions, a_<dimension> "
    "and d, or alpha_<dimension> and beta."
)


def read_item_table(source: Any, *, encoding: str = "utf-8") -> pd.DataFrame:
    """Item parameters on the theta scale, from a frame or a file under either family's names.

    The result is indexed by item. It has a, b and c or, with several dimensions, a_<dimension>,
    d and c, where logit = Σ aθ − d. Other columns, and rows with no estimates, are left out.
    ``attrs["guessing"]`` says whether c was given and ``attrs["lds"]`` whether the names were
    alpha, beta and gamma.
    """
    table = _Table(source, encoding)
    lds = not {"b", "d"} & set(table.columns) and "beta" in table.columns
    slope, location, guessing = _LDS if lds else _LOGISTIC
    loadings = table.loadings(slope)
    if loadings and not lds:
        location = "d"
    table.check_names(slope, location, guessing, bool(loadings))
    values = table.estimates([*(loadings.values() or [slope]), location, guessing])
    if lds:
        _require(values[location], lambda x: (x > 0) & (x < 1), "between 0 and 1")
        values[location] = np.log(values[location] / (1 - values[location]))
    _require(values[location], np.isfinite, "a finite number")
    columns = _loadings(values, loadings) if loadings else {"a": _slopes(values, slope)}
    columns["d" if loadings else "b"] = values[location]
    given = guessing in values and bool(values[guessing].notna().any())
    columns["c"] = values[guessing].fillna(0.0) if given else 0.0
    if given:
        _require(columns["c"], lambda x: (x >= 0) & (x < 1), "at least 0 and less than 1")
    result = pd.DataFrame(columns, index=values.index)
    inherited = table.frame.attrs if list(table.frame) == list(result) else {}
    result.attrs = {
        "guessing": given and (inherited.get("guessing", True) or bool(result["c"].any())),
        "lds": inherited.get("lds", lds),
    }
    return result


class _Table:
    """A table's item names, and its columns under their names in lower case."""

    def __init__(self, source: Any, encoding: str) -> None:
        self.from_file = is_path(source)
        if not self.from_file and not isinstance(source, pd.DataFrame | dict):
            raise DataError(f"Expected a DataFrame or a path, not {source!r:.60}. {_EXPECTED}")
        self.frame = read_cells(source, encoding=encoding) if self.from_file else _frame(source)
        fix = "Use the items that the test has."
        limits.check_limit(len(self.frame), limits.MAX_ITEMS, "items in the item table", fix)
        self.columns = {folded(name): name for name in self.frame.columns}
        if len(self.columns) < self.frame.shape[1]:
            raise self._refusal("repeats a name")

    def loadings(self, slope: str) -> dict[str, str]:
        """Each dimension's column; none if the table has a single slope."""
        if slope in self.columns:
            return {}
        found = [name for name in self.columns if name.startswith(f"{slope}_")]
        summaries = {f"{name}_{end}" for name in [slope, *found] for end in _SUMMARIES}
        return {
            str(self.columns[name]).strip()[len(slope) + 1 :]: name
            for name in found
            if name not in summaries
        }

    def check_names(self, slope: str, location: str, guessing: str, several: bool) -> None:
        """Refuse a table in which a parameter would be overlooked and take its default."""
        if location not in self.columns:
            hint = " With logit = a(θ − b), mirt's a1 and d give b = −d / a1."
            raise self._refusal(f"lacks {location!r}", hint if "d" in self.columns else "")
        others = {
            slope: () if several else ("a", "alpha", "a1", "slope", "discrimination", "dscrmn"),
            guessing: ("c", "gamma", "g", "guess", "guessing", "gussng"),
        }
        for name, spellings in others.items():
            found = [each for each in spellings if each in self.columns]
            if found and name not in self.columns:
                raise self._refusal(f"has {found[0]!r} beside {location!r}: rename it {name!r}")

    def estimates(self, wanted: list[str]) -> pd.DataFrame:
        """Those of the wanted columns that exist, as numbers, for the items that have any."""
        items = self._items()
        values = {
            name: numbers(self.frame[self.columns[name]], lambda row: f"item {items[row]!r}")
            for name in wanted
            if name in self.columns
        }
        frame = pd.DataFrame(values, index=items).dropna(how="all")
        if frame.empty:
            raise DataError("The item table has no item with parameters.")
        return frame

    def _items(self) -> pd.Index:
        name = self.columns.get("item", self.columns.get(folded(UNNAMED)))
        index = self.frame.index
        if name is not None:
            column = self.frame[name]
        elif index.dtype.kind == "i" and index.name is None and self._first_column_is_text():
            column = self.frame.iloc[:, 0]
        elif self.from_file:
            raise self._refusal("does not name its items")
        elif index.equals(pd.RangeIndex(len(index))) and index.name is None:
            column = pd.Series([f"item{i + 1}" for i in index])  # As `read` names an array's.
        else:
            column = pd.Series(index.to_flat_index())
        codes, names = labels(column, "item", row_number, from_file=self.from_file, verbatim=True)
        names = names.astype(str)
        items = (unprotected(names) if self.from_file else names)[codes]
        if items.has_duplicates:
            twice = listing(items[items.duplicated()].unique())
            raise DataError(f"The item table has more than one row for {twice}. Keep one each.")
        return items.rename("item")

    def _first_column_is_text(self) -> bool:
        try:
            numbers(self.frame.iloc[:, 0], row_number)
        except DataError:
            return next(iter(self.columns)) not in (*_LOGISTIC, *_LDS, "d", "flag")
        return False

    def _refusal(self, fault: str, hint: str = "") -> DataError:
        return DataError(
            f"The item table, with the columns {listing(self.frame.columns)}, {fault}. "
            f"{_EXPECTED}{hint}"
        )


def _frame(source: Any) -> pd.DataFrame:
    try:
        return source if isinstance(source, pd.DataFrame) else pd.DataFrame(source)
    except ValueError as error:
        raise DataError(f"The item table is not a table ({error}). {_EXPECTED}") from None


def _slopes(values: pd.DataFrame, slope: str) -> Any:
    if slope not in values:
        return 1.0
    _require(values[slope], lambda x: (x > 0) & np.isfinite(x), "positive and finite")
    return values[slope]


def _loadings(values: pd.DataFrame, loadings: dict[str, str]) -> dict[str, Any]:
    slopes = values[list(loadings.values())].fillna(0.0)
    for name in slopes:
        _require(slopes[name], np.isfinite, "finite, or empty where the item does not load")
    if len(idle := slopes.index[(slopes == 0).all(axis=1)]):
        raise DataError(f"In the item table, {listing(idle)} load on no dimension. Give a slope.")
    return {f"a_{dimension}": slopes[name] for dimension, name in loadings.items()}


def _require(column: pd.Series, holds: Callable[[Any], Any], rule: str) -> None:
    if len(wrong := column[~holds(column)]):
        found = "empty" if np.isnan(wrong.iloc[0]) else f"{wrong.iloc[0]:g}"
        others = f" (so too {listing(wrong.index[1:])})" if len(wrong) > 1 else ""
        raise DataError(
            f"In the item table, {column.name} is {found} for item {wrong.index[0]!r}, but must be "
            f"{rule}{others}. Correct it, or leave the item out."
        )
