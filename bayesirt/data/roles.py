"""Everything about the persons that is not an answer: ids, groups, counts and the design."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError, listing
from . import limits
from .cells import amounts, as_text, labels, row_number
from .design import nested
from .files import UNNAMED, is_path
from .names import Names, folded
from .sources import Source, open_source


@dataclass(frozen=True)
class Roster:
    """The persons of a table. In a long one, `of_row` gives each row's person."""

    persons: pd.Index
    groups: pd.Index
    group_index: np.ndarray
    of_row: np.ndarray | None = None
    first_rows: np.ndarray | None = None

    def describe(self, person: int) -> str:
        """A person as a message names them."""
        group = self.groups[self.group_index[person]]
        where = f" of group {str(group)!r}" if len(self.groups) > 1 else ""
        return f"person {str(self.persons[person])!r}{where}"

    def place(self, row: int) -> str:
        """The person of a row as a message names them."""
        return self.describe(row if self.of_row is None else int(self.of_row[row]))

    def per_person(self, values: np.ndarray, option: str) -> np.ndarray:
        """One value per person, from one per row."""
        if self.of_row is None:
            return values
        first = values[self.first_rows]
        if (differs := first[self.of_row] != values).any():
            raise DataError(
                f"The {option} differs between the rows of {self.place(int(differs.argmax()))}. "
                "It must be the same in all of a person's rows; if ids restart, give group=."
            )
        return first


def wide_roster(source: Source, person: Any, group: Any) -> Roster:
    """The persons of a table with a row for each."""
    if person is None and UNNAMED in source.frame.columns:
        column, named = source.frame[UNNAMED], False
    else:
        column, named = source.column("person", person), True
    if column is None:
        index = source.frame.index
        named = any(name is not None for name in index.names)
        if isinstance(index, pd.MultiIndex):
            index = pd.Index(["/".join(map(str, levels)) for levels in index])
        persons = pd.Index(np.asarray(index)) if index.dtype == "category" else index
        ids = None if persons.is_unique else pd.factorize(persons, use_na_sentinel=False)[0]
    else:
        ids, values = labels(column, "person", row_number, from_file=source.from_file)
        persons, ids = (values, None) if len(values) == len(ids) else (values[ids], ids)
    groups, group_index = _groups(source, group, lambda row: f"person {str(persons[row])!r}")
    roster = Roster(persons.rename("person"), groups, group_index)
    if ids is None or not (twice := pd.Index(nested(group_index, ids)).duplicated()).any():
        return roster
    if not named:  # Row labels repeat after pd.concat or resampling, and then identify nobody.
        return Roster(pd.RangeIndex(len(persons), name="person"), groups, group_index)
    examples = ", ".join(map(roster.describe, np.flatnonzero(twice)[:3]))
    raise DataError(
        f"Ids are duplicated in {twice.sum():,} rows: {examples}. Each person needs one row. If "
        "ids restart in each group, give group=; if a row is one answer, use irt.read_long."
    )


def long_roster(source: Source, person: Any, group: Any) -> Roster:
    """The persons of a table with a row per answer, in order of first appearance."""
    column = source.column("person", person)
    ids, values = labels(column, "person", row_number, from_file=source.from_file)
    groups, group_index = _groups(source, group, lambda row: f"person {str(values[ids[row]])!r}")
    of_row = nested(group_index, ids) if len(groups) > 1 else ids
    limits.check_persons(int(of_row.max()) + 1)
    first = np.flatnonzero(np.diff(np.maximum.accumulate(of_row), prepend=-1))
    return Roster(values[ids[first]].rename("person"), groups, group_index[first], of_row, first)


def person_columns(source: Source, roster: Roster, given: dict[str, Any]) -> dict[str, np.ndarray]:
    """Whichever of count, weight, cluster and stratum are given, with a value per person."""
    found = {}
    for option, name in given.items():
        if (column := source.column(option, name)) is None:
            continue
        if option in ("count", "weight"):
            values = amounts(column, option, roster.place)
        else:
            values = labels(column, option, roster.place, from_file=source.from_file)[0]
        found[option] = roster.per_person(values, option)
    return found


def replicate_weights(
    source: Source, roster: Roster, given: Any, encoding: str
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Persons by replicates, and the columns of the source that held them."""
    if np.ndim(given) == 2 or _is_file(given, source):
        return _joined(open_source(given, encoding=encoding), source, roster), ()
    free = source.free_columns()
    names = [free[at] for at in Names(free).match(given, "replicates")]
    source.reserved.update(names)
    columns = (amounts(source.frame[name], "replicate weight", roster.place) for name in names)
    return _stacked([roster.per_person(c, "replicate weight") for c in columns]), tuple(names)


def _groups(source: Source, group: Any, place: Any) -> tuple[pd.Index, np.ndarray]:
    if (column := source.column("group", group)) is None:
        return pd.Index(["all"], name="group"), np.zeros(len(source.frame), np.intp)
    group_index, groups = labels(column, "group", place, from_file=source.from_file)
    fix = f"Check that {column.name!r} is the column of groups, or merge some."
    limits.check_limit(len(groups), limits.MAX_GROUPS, "groups", fix)
    check_spellings(groups, "groups", source)
    return groups.rename("group"), group_index


def check_spellings(names: pd.Index, kind: str, source: Source) -> None:
    """Refuse names that may be one name typed in two ways."""
    alike = pd.Index([folded(name) if source.from_file else str(name) for name in names])
    if alike.has_duplicates:
        raise DataError(
            f"The {kind} {listing(names[alike == alike[alike.duplicated()][0]])} differ only in "
            "how they are typed. Spell them alike if they are one, or rename one if they are not."
        )


def _is_file(given: Any, source: Source) -> bool:
    """A text names columns if any match; otherwise, if it has a suffix, a file."""
    if not isinstance(given, str):
        return is_path(given)
    try:
        source.names.match(given, "replicates")
    except DataError:
        return "." in given
    return False


def _stacked(columns: list[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(np.array(columns).T) if columns else np.empty((0, 0))


def _joined(table: Source, source: Source, roster: Roster) -> np.ndarray:
    """Replicates from a table of their own, in the order of the persons."""
    for option, name in source.roles.items():
        if table.names.find(name) is not None or name in table.frame.index.names:
            table.column(option, name)
    rows = _matching_rows(table, source, roster)
    columns = (table.frame[name].iloc[rows] for name in table.free_columns())
    return _stacked([amounts(column, "replicate weight", roster.describe) for column in columns])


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
    return Roster(values[ids], *_groups(table, table.roles.get("group"), row_number))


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
