"""Find replicate weights, among the columns or in a table of their own, for each person."""

from typing import Any

import numpy as np
import pandas as pd

from bayesirt.data import limits
from bayesirt.data.cells import Place, amounts, as_text, labels, row_number
from bayesirt.data.files import is_path
from bayesirt.data.names import Names
from bayesirt.data.roles import Roster, read_groups
from bayesirt.data.sources import Source, open_source
from bayesirt.errors import DataError, listing


def replicate_weights(source: Source, roster: Roster, given: Any, encoding: str) -> np.ndarray:
    """A new array of persons by replicates."""
    if np.ndim(given) == 2 or _is_file(given, source):
        return _joined(open_source(given, encoding=encoding), source, roster)
    free = source.free_columns()
    names = [free[at] for at in Names(free).match(given, "replicates")]
    source.reserved.update(names)
    return roster.per_person(_weights(source.frame[names], roster.place), "replicate weight")


def _is_file(given: Any, source: Source) -> bool:
    """A text names columns if any match; otherwise, if it has a suffix, a file."""
    if not isinstance(given, str):
        return is_path(given)
    try:
        source.names.match(given, "replicates")
    except DataError:
        return "." in given
    return False


def _weights(frame: pd.DataFrame, place: Place) -> np.ndarray:
    limits.check_limit(frame.shape[1], limits.MAX_REPLICATES, "replicates", "Use fewer.")
    if frame.shape[1] < 2:
        raise DataError(f"replicates= gives {frame.shape[1]} columns; two or more are needed.")
    numeric = all(dtype.kind in "iuf" for dtype in frame.dtypes)
    weights = np.array(frame.to_numpy(float), order="C") if numeric else np.array(np.nan)
    if not (weights.min() >= 0 and weights.max() < np.inf):
        columns = [amounts(column, "replicate weight", place) for _, column in frame.items()]
        weights = np.ascontiguousarray(np.transpose(columns))
    totals = weights.sum(axis=0)
    if len(odd := frame.columns[totals > 5 * np.median(totals)]):
        raise DataError(
            f"{listing(odd)} sum to far more than the other replicate weights. "
            "Leave out columns that are not replicates."
        )
    return weights


def _joined(table: Source, source: Source, roster: Roster) -> np.ndarray:
    """Replicates from a table of their own, in the order of the persons."""
    for option, name in source.roles.items():
        if table.has(name):
            table.column(option, name)
    rows = _matching_rows(table, source, roster)
    names = table.free_columns()
    # What both tables have describes the persons, unless the replicates were cut from the source.
    own = [name for name in names if not source.has(name)]
    if not own and table.labelled:
        source.reserved.update(names)
    return _weights(
        table.frame[own if own and table.labelled else names].iloc[rows], roster.describe
    )


def _matching_rows(table: Source, source: Source, roster: Roster) -> np.ndarray | slice:
    n, index = len(roster.persons), table.frame.index
    if "person" not in table.roles and table.names.find("person") is not None:
        table.column("person", "person")
    if "person" not in table.roles:
        if not table.from_file and index.equals(source.frame.index) and len(index) == n:
            return slice(None)
        if table.from_file or index.equals(pd.RangeIndex(len(index))):
            return _by_position(table, source, n)
    theirs = _listed_persons(table)
    both = len(roster.groups) > 1 and "group" in table.roles
    if not both and theirs.persons.equals(roster.persons):
        return slice(None)
    mine, others = _join_keys(roster, theirs, both), _join_keys(theirs, roster, both)
    if not mine.is_unique or not others.is_unique:
        raise DataError(
            "Person ids repeat, so the replicates cannot be matched to the persons. "
            "Give the table of replicates the group column too, and each person one row."
        )
    rows = others.get_indexer(mine)
    if (absent := np.flatnonzero(rows < 0)).size:
        raise DataError(
            f"The replicates do not match the persons: {len(absent):,} have no row there, such as "
            f"{roster.describe(absent[0])}. The table's ids begin {listing(theirs.persons[:3])}."
        )
    return rows


def _listed_persons(table: Source) -> Roster:
    """The persons of a table of replicates, whose ids may repeat until they are joined."""
    column = table.column("person", table.roles.get("person"))
    column = pd.Series(table.frame.index) if column is None else column
    ids, values = labels(column, "person", row_number, from_file=table.from_file)
    return Roster(values[ids], *read_groups(table, table.roles.get("group"), row_number))


def _by_position(table: Source, source: Source, n: int) -> slice:
    if table.from_file and "person" in source.roles:
        raise DataError(
            f"The replicates have no column {source.roles['person']!r} to match the persons by. "
            f"Their columns are {listing(table.names.names)}."
        )
    if len(table.frame) != n:
        raise DataError(
            f"The replicates do not match the persons: {len(table.frame):,} rows for {n:,} "
            "persons. Give both tables the person column, and name it with person=."
        )
    return slice(None)


def _join_keys(roster: Roster, other: Roster, with_group: bool) -> pd.Index:
    ids = _comparable(roster.persons, other.persons)
    if not with_group:
        return ids
    groups = _comparable(roster.groups, other.groups)
    return pd.MultiIndex.from_arrays([groups[roster.group_index], ids])


def _comparable(ids: pd.Index, others: pd.Index) -> pd.Index:
    """Ids as text; without leading zeros if the other table holds them as numbers."""
    text = as_text(ids).str.strip()
    return text.str.replace(r"^0+(\d)", r"\1", regex=True) if others.dtype.kind in "iuf" else text
