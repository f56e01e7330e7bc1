"""Everything about the persons that is not an answer: ids, groups, counts and the design."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesirt.data import limits
from bayesirt.data.cells import amounts, labels, row_number
from bayesirt.data.design import nested
from bayesirt.data.files import UNNAMED
from bayesirt.data.names import folded
from bayesirt.data.sources import Source
from bayesirt.errors import DataError, listing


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
        differs = (first[self.of_row] != values).reshape(len(values), -1).any(axis=1)
        if differs.any():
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
        ids, values = labels(
            column, "person", row_number, from_file=source.from_file, verbatim=True
        )
        persons, ids = (values, None) if len(values) == len(ids) else (values[ids], ids)
    groups, group_index = read_groups(source, group, lambda row: f"person {str(persons[row])!r}")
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


def long_roster(source: Source, column: pd.Series, group: Any) -> Roster:
    """The persons of a table with a row per answer, in order of first appearance."""
    ids, values = labels(column, "person", row_number, from_file=source.from_file, verbatim=True)
    groups, group_index = read_groups(
        source, group, lambda row: f"person {str(values[ids[row]])!r}"
    )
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


def read_groups(source: Source, group: Any, place: Any) -> tuple[pd.Index, np.ndarray]:
    """The groups, and each row's position among them."""
    if (column := source.column("group", group)) is None:
        return pd.Index(["all"], name="group"), np.zeros(len(source.frame), np.intp)
    group_index, groups = labels(column, "group", place, from_file=source.from_file)
    fix = f"Check that {column.name!r} is the column of groups, or merge some."
    limits.check_limit(len(groups), limits.MAX_GROUPS, "groups", fix)
    check_spellings(groups, "groups", source)
    return groups.rename("group"), group_index


def check_spellings(names: pd.Index, kind: str, source: Source) -> None:
    """Refuse names that may be one name typed in two ways."""
    alike = pd.Index(
        [folded(name).rstrip(".") if source.from_file else str(name) for name in names]
    )
    if alike.has_duplicates:
        raise DataError(
            f"The {kind} {listing(names[alike == alike[alike.duplicated()][0]])} differ only in "
            "how they are typed. Spell them alike if they are one, or rename one if they are not."
        )
