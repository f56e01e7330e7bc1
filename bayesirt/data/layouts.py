"""From a table in the wide or the long layout, and the user's keywords, to `Responses`."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bayesirt.data import limits
from bayesirt.data.cells import labels
from bayesirt.data.design import check_groups, nested
from bayesirt.data.keys import match_key, read_codes, read_key
from bayesirt.data.marking import NOT_GIVEN, Marker
from bayesirt.data.names import Names
from bayesirt.data.record import Reading
from bayesirt.data.replicates import replicate_weights
from bayesirt.data.responses import Responses
from bayesirt.data.roles import Roster, check_spellings, long_roster, person_columns, wide_roster
from bayesirt.data.sources import Source
from bayesirt.data.survey import build_design
from bayesirt.errors import DataError, listing


@dataclass(frozen=True)
class Options:
    """The keywords of `read` and `read_long`. `earlier` is how a calibration's data were read."""

    items: Any = None
    person: Any = None
    group: Any = None
    item: Any = None
    response: Any = None
    codes: Any = None
    key: Any = None
    count: Any = None
    weight: Any = None
    cluster: Any = None
    stratum: Any = None
    replicates: Any = None
    replicate_method: Any = None
    separate_samples: bool | None = None
    sheet: str | None = None
    encoding: str = "utf-8"
    earlier: Reading | None = None

    @classmethod
    def among(cls, values: dict[str, Any]) -> Self:
        """The options among these named values."""
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})


def from_wide(table: Source, options: Options) -> Responses:
    """Read a row per person."""
    limits.check_persons(len(table.frame))
    table.drop_blank_rows(options.person)
    roster = wide_roster(table, options.person, options.group)
    persons = _without_answers(table, roster, options)
    columns = Names(table.free_columns(), "item column")
    items = [columns.names[at] for at in _chosen(columns, options)]
    limits.check_cells(len(table.frame), len(items))
    marker = _marker(table.names, options)
    answers = marker.mark_wide(table.frame if items == table.names.names else table.frame[items])
    return _with_answers(persons, answers, items, columns, marker)


def from_long(table: Source, options: Options) -> Responses:
    """Read a row per answer."""
    limits.check_table(*table.frame.shape)
    table.drop_blank_rows(options.person)
    person, item, response = (
        _required(table, role, getattr(options, role)) for role in ("person", "item", "response")
    )
    roster = long_roster(table, person, options.group)
    persons = _without_answers(table, roster, options)
    columns, names = _long_items(table, item, roster)
    positions, rows = _chosen(names, options), np.asarray(roster.of_row)
    items = [names.names[at] for at in positions]
    if items != names.names:
        columns = pd.Index(positions).get_indexer(np.arange(len(names.names)))[columns]
        response, rows, columns = (each[columns >= 0] for each in (response, rows, columns))
    marker = _marker(names, options)
    answers = _sparse(marker.mark_long(response, columns, items), rows, columns, roster, items)
    return _with_answers(persons, answers, items, names, marker)


def _without_answers(table: Source, roster: Roster, options: Options) -> Responses:
    """The persons with their counts and design. The columns that these take are not items."""
    roles = {role: getattr(options, role) for role in ("count", "weight", "cluster", "stratum")}
    parts = person_columns(table, roster, roles)
    if options.replicates is not None:
        parts["replicates"] = replicate_weights(table, roster, options.replicates, options.encoding)
    n = len(roster.persons)
    count = parts.pop("count", np.ones(n))
    design = build_design(roster, parts, options.replicate_method, options.separate_samples)
    named: dict[str, Any] = table.roles
    data = Responses(
        answers=csr_array((n, 0), dtype=np.int8),
        items=pd.Index([]),
        persons=roster.persons,
        groups=roster.groups,
        group_index=roster.group_index,
        count=count,
        design=design,
        reading=Reading(**named, ignored=tuple(sorted(table.reserved))),
    )
    check_groups(data)
    return data


def _with_answers(
    persons: Responses, answers: csr_array, items: list[str], candidates: Names, marker: Marker
) -> Responses:
    reading = replace(
        persons.reading,
        ignored=(*persons.reading.ignored, *sorted(set(candidates.names) - set(items))),
        codes=marker.codes,
        key=marker.key,
        keyed_zeros=marker.saw_zero,
    )
    return replace(persons, answers=answers, items=pd.Index(items, name="item"), reading=reading)


def _chosen(candidates: Names, options: Options) -> list[int]:
    if options.items is not None:
        positions = candidates.match(options.items, "items")
    else:
        known = set(map(candidates.find, options.earlier.other_columns if options.earlier else ()))
        positions = [at for at in range(len(candidates.names)) if at not in known]
    if not positions:
        raise DataError("No column is left to be an item. Check items= and the other roles.")
    limits.check_items(len(positions))
    return positions


def _marker(names: Names, options: Options) -> Marker:
    codes, earlier = read_codes(options.codes), options.earlier
    if earlier is None or options.key is not None:
        return Marker(codes, match_key(read_key(options.key, options.encoding), names))
    # New persons need not have been given every item of the key.
    key = {item: value for item, value in earlier.key.items() if names.find(item) is not None}
    return Marker(codes, match_key(key, names), expects_zeros=earlier.keyed_zeros)


def _required(table: Source, option: str, name: Any) -> pd.Series:
    if (column := table.column(option, name)) is None:
        raise DataError(f"A long table needs {option}=, one of {listing(table.names.names)}.")
    return column


def _long_items(table: Source, column: pd.Series, roster: Roster) -> tuple[np.ndarray, Names]:
    item_index, items = labels(column, "item", roster.place, from_file=table.from_file)
    limits.check_limit(len(items), limits.MAX_COLUMNS, "items", "Check the column given as item=.")
    check_spellings(items, "items", table)
    return item_index, Names(items, "item")


def _sparse(
    marks: np.ndarray, rows: np.ndarray, columns: np.ndarray, roster: Roster, items: list[str]
) -> csr_array:
    given = marks != NOT_GIVEN
    rows, columns = rows[given].astype(np.int32), columns[given].astype(np.int32)
    answers = csr_array((marks[given], (rows, columns)), shape=(len(roster.persons), len(items)))
    if answers.nnz == len(rows):
        return answers
    twice = np.flatnonzero(pd.Index(nested(rows, columns)).duplicated())
    examples = "; ".join(
        f"{roster.describe(rows[at])}, item {items[columns[at]]!r}" for at in twice[:4]
    )
    raise DataError(
        f"A person answers an item twice or more (duplicate rows: {len(twice):,}): {examples}. "
        "Keep one answer each; if ids restart in each group, give group=."
    )
