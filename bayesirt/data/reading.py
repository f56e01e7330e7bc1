"""Read wide and long tables into `Responses`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ..errors import DataError, listing
from . import limits
from .cells import labels
from .design import check_groups, nested
from .marking import NOT_GIVEN, Marker, match_key, read_codes, read_key
from .names import Names
from .record import Reading
from .responses import Responses
from .roles import (
    Roster,
    check_spellings,
    long_roster,
    person_columns,
    replicate_weights,
    wide_roster,
)
from .sources import Source, open_source
from .survey import build_design


def read(
    source: Any,
    *,
    items: Any = None,
    person: Any = None,
    group: Any = None,
    codes: Any = None,
    key: Any = None,
    count: Any = None,
    weight: Any = None,
    cluster: Any = None,
    stratum: Any = None,
    replicates: Any = None,
    replicate_method: str | float | None = None,
    separate_samples: bool | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Responses:
    """Read a table with one row per person and one column per item.

    After `codes` and `key`, every answer must be 1 (right), 0 (wrong) or empty (not given).
    Anything else is an error, never a guess.

    Parameters
    ----------
    source : path, DataFrame, 2-D array or DataArray
        A file may be CSV or TSV (also compressed), Excel, Parquet, SPSS, SAS or Stata.
    items : str or list of str, optional
        Names or globs. By default, every column with no other role.
    person, group : str, optional
        The columns that identify persons and their groups. Ids may restart in each group. These
        and the other roles also take an array with one value per row.
    codes : dict, optional
        What other values mean, such as ``{9: None, 6: 0}`` or ``{"yes": 1, "no": 0}``.
    key : dict, Series or path, optional
        Each item's correct value; any other answer to it is wrong. Applied after `codes`.
    count : str, optional
        The column that says how many identical persons a row stands for.
    weight, cluster, stratum : str, optional
        The columns of a survey design. Cluster ids may restart in each stratum.
    replicates : str, list of str, DataFrame or path, optional
        Replicate weights: columns (names or globs), or a table that is joined on `person`.
    replicate_method : {"fay", "brr", "jk1", "jk2", "bootstrap"} or float, optional
        Their kind (Fay's with coefficient 0.5) or variance factor. Required with `replicates`.
    separate_samples : bool, optional
        True if each group was sampled on its own, as countries are; cluster and stratum ids may
        then restart in each group. By default, an id that groups share is one cluster or stratum.
    sheet : str, optional
        The sheet of an Excel file, by default the first.
    encoding : str, default "utf-8"
        The encoding of text files.

    Returns
    -------
    Responses

    Raises
    ------
    DataError
        If anything cannot be used as given. The message names the place, the value and the fix.

    Examples
    --------
    >>> import pandas as pd, bayesirt as irt
    >>> table = pd.DataFrame({"id": ["ann", "bo"], "q1": [1, 9], "q2": ["B", "C"]})
    >>> irt.read(table, person="id", codes={9: None}, key={"q2": "C"}).to_matrix()
    array([[ 1,  0],
           [-1,  1]], dtype=int8)
    """
    table = open_source(source, sheet, encoding)
    roster = _wide_roster(table, person, group)
    roles = {"count": count, "weight": weight, "cluster": cluster, "stratum": stratum}
    survey = _Survey(table, roster, roles, replicates, replicate_method, separate_samples, encoding)
    marker = Marker(read_codes(codes), match_key(read_key(key, encoding), table.names))
    return survey.responses(*_wide_answers(table, items, marker), marker)


def read_long(
    source: Any,
    *,
    person: Any = "person",
    item: Any = "item",
    response: Any = "response",
    items: Any = None,
    group: Any = None,
    codes: Any = None,
    key: Any = None,
    count: Any = None,
    weight: Any = None,
    cluster: Any = None,
    stratum: Any = None,
    replicates: Any = None,
    replicate_method: str | float | None = None,
    separate_samples: bool | None = None,
    sheet: str | None = None,
    encoding: str = "utf-8",
) -> Responses:
    """Read a table with one row per answer.

    Time and memory follow the number of rows, not persons times items. Persons and items come in
    order of first appearance. A person who answers an item twice is an error.

    Parameters
    ----------
    source : path or DataFrame
        As for `read`.
    person, item, response : str
        The columns that say who answered, which item, and with what.
    items : str or list of str, optional
        Names or globs of the items to keep. By default, all.
    group, codes, key, count, weight, cluster, stratum : optional
        As for `read`. What describes a person must be the same in all their rows.
    replicates, replicate_method, separate_samples, sheet, encoding : optional
        As for `read`.

    Returns
    -------
    Responses

    Examples
    --------
    >>> import pandas as pd, bayesirt as irt
    >>> log = pd.DataFrame({"who": [7, 7, 3], "task": ["a", "b", "b"], "ok": [1, 0, 1]})
    >>> irt.read_long(log, person="who", item="task", response="ok").to_matrix()
    array([[ 1,  0],
           [-1,  1]], dtype=int8)
    """
    table = open_source(source, sheet, encoding)
    roster, item_index, names = _long_layout(table, person, group, item)
    answers = _required(table, "response", response)
    roles = {"count": count, "weight": weight, "cluster": cluster, "stratum": stratum}
    survey = _Survey(table, roster, roles, replicates, replicate_method, separate_samples, encoding)
    marker = Marker(read_codes(codes), match_key(read_key(key, encoding), names))
    chosen = _long_answers(answers, roster, item_index, names, items, marker)
    return survey.responses(*chosen, marker)


def as_responses(data: Any) -> Responses:
    """`Responses` as they are, and anything else through `read`."""
    return data if isinstance(data, Responses) else read(data)


def read_like(source: Any, reading: Reading, **options: Any) -> Responses:
    """Read new persons as `reading` says that the calibration's were read.

    Its codes and key apply. Its person and group columns are used if the table has them, and its
    other columns that were not items are passed over. The table is long if `options` or, given
    such columns, `reading` name the item and response columns. Any keyword of `read` or
    `read_long` in `options` overrides the record; `Responses` only have ``items=`` applied.
    """
    given = {name: value for name, value in options.items() if value is not None}
    items = given.pop("items", None)
    if isinstance(source, Responses):
        return source.select(items=items)
    encoding = given.pop("encoding", "utf-8")
    table = open_source(source, given.pop("sheet", None), encoding)
    for role in ("person", "group", "item", "response"):
        name = getattr(reading, role)
        if name is not None and (table.names.find(name) is not None):
            given.setdefault(role, name)
    person, group, key = (given.pop(name, None) for name in ("person", "group", "key"))
    codes = read_codes(given.pop("codes", reading.codes))
    if long := "item" in given or "response" in given:
        item, response = given.pop("item", "item"), given.pop("response", "response")
        roster, item_index, names = _long_layout(table, person or "person", group, item)
        answers = _required(table, "response", response)
    else:
        roster, names = _wide_roster(table, person, group), table.names
    roles = {role: given.pop(role, None) for role in ("count", "weight", "cluster", "stratum")}
    design = [given.pop(n, None) for n in ("replicates", "replicate_method", "separate_samples")]
    if given:
        raise DataError(f"Unknown options for reading: {listing(given)}. See irt.read.")
    survey = _Survey(table, roster, roles, design[0], design[1], design[2], encoding)
    saved = {item: value for item, value in reading.key.items() if names.find(item) is not None}
    marker = Marker(codes, match_key(saved if key is None else read_key(key, encoding), names))
    known = {names.names[at] for at in map(names.find, reading.other_columns) if at is not None}
    if not long:
        table.reserved |= known if items is None else set()
        return survey.responses(*_wide_answers(table, items, marker), marker)
    items = [name for name in names.names if name not in known] if items is None else items
    chosen = _long_answers(answers, roster, item_index, names, items, marker)
    return survey.responses(*chosen, marker)


class _Survey:
    """The persons' counts and design, read before the items so that their columns are taken."""

    def __init__(
        self,
        table: Source,
        roster: Roster,
        roles: dict[str, Any],
        replicates: Any,
        method: Any,
        separate_samples: bool | None,
        encoding: str,
    ) -> None:
        parts = person_columns(table, roster, roles)
        columns: tuple[str, ...] = ()
        if replicates is not None:
            parts["replicates"], columns = replicate_weights(table, roster, replicates, encoding)
        self.roster = roster
        self.count = parts.pop("count", np.ones(len(roster.persons)))
        self.design = build_design(
            roster.group_index, roster.groups, parts, method, separate_samples
        )
        names: dict[str, Any] = table.roles
        self.reading = Reading(**names, replicates=columns)

    def responses(
        self, answers: csr_array, items: list[str], ignored: list[str], marker: Marker
    ) -> Responses:
        roster = self.roster
        data = Responses(
            answers,
            pd.Index(items, name="item"),
            roster.persons,
            roster.groups,
            roster.group_index,
            self.count,
            self.design,
            replace(self.reading, ignored=tuple(ignored), codes=marker.codes, key=marker.key),
        )
        check_groups(data)
        return data


def _wide_roster(table: Source, person: Any, group: Any) -> Roster:
    limits.check_persons(len(table.frame))
    if isinstance(person, str) and table.names.find(person) is not None:
        table.without_blank_rows()
    return wide_roster(table, person, group)


def _wide_answers(
    table: Source, items: Any, marker: Marker
) -> tuple[csr_array, list[str], list[str]]:
    """The answers, their items, and the columns passed over."""
    free = table.free_columns()
    chosen = free if items is None else [free[at] for at in Names(free).match(items, "items")]
    if not chosen:
        raise DataError(f"No column is left to be an item among {listing(table.names.names)}.")
    limits.check_items(len(chosen))
    limits.check_cells(len(table.frame), len(chosen))
    frame = table.frame if chosen == table.names.names else table.frame[chosen]
    return marker.mark_wide(frame), chosen, sorted(set(free) - set(chosen))


def _required(table: Source, option: str, name: Any) -> pd.Series:
    if (column := table.column(option, name)) is None:
        raise DataError(f"A long table needs {option}=, one of {listing(table.names.names)}.")
    return column


def _long_layout(
    table: Source, person: Any, group: Any, item: Any
) -> tuple[Roster, np.ndarray, Names]:
    """The persons, each row's item, and the items' names."""
    limits.check_table(*table.frame.shape)
    if isinstance(person, str) and table.names.find(person) is not None:
        table.without_blank_rows()
    _required(table, "person", person)
    roster = long_roster(table, person, group)
    column = _required(table, "item", item)
    item_index, items = labels(column, "item", roster.place, from_file=table.from_file)
    limits.check_limit(len(items), limits.MAX_ITEMS, "items", "Check the column given as item=.")
    check_spellings(items, "items", table)
    return roster, item_index, Names(items, "item")


def _long_answers(
    response: pd.Series,
    roster: Roster,
    item_index: np.ndarray,
    names: Names,
    items: Any,
    marker: Marker,
) -> tuple[csr_array, list[str], list[str]]:
    """The answers, their items, and the items passed over."""
    chosen, rows = names.names, np.asarray(roster.of_row)
    if items is not None:
        positions = names.match(items, "items")
        if not positions:
            raise DataError("items= leaves no items. Keep at least one.")
        chosen = [names.names[at] for at in positions]
        item_index = pd.Index(positions).get_indexer(np.arange(len(names.names)))[item_index]
        kept = item_index >= 0
        response, rows, item_index = response[kept], rows[kept], item_index[kept]
    marks = marker.mark_long(response, item_index, pd.Index(chosen))
    given = marks != NOT_GIVEN
    rows, columns = rows[given].astype(np.int32), item_index[given].astype(np.int32)
    answers = csr_array((marks[given], (rows, columns)), shape=(len(roster.persons), len(chosen)))
    if answers.nnz < len(rows):
        raise _answered_twice(rows, columns, roster, chosen)
    return answers, chosen, sorted(set(names.names) - set(chosen))


def _answered_twice(
    rows: np.ndarray, columns: np.ndarray, roster: Roster, items: list[str]
) -> DataError:
    twice = np.flatnonzero(pd.Index(nested(rows, columns)).duplicated())
    examples = "; ".join(
        f"{roster.describe(rows[at])}, item {items[columns[at]]!r}" for at in twice[:4]
    )
    return DataError(
        f"A person answers an item twice or more (duplicate rows: {len(twice):,}): {examples}. "
        "Keep one answer each; if ids restart in each group, give group=."
    )
