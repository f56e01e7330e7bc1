"""Read wide and long tables into `Responses`."""

from dataclasses import fields
from typing import Any

from bayesirt.data.keys import read_codes
from bayesirt.data.layouts import Options, from_long, from_wide
from bayesirt.data.limits import MAX_LONG_ROWS, MAX_PERSONS
from bayesirt.data.record import Reading
from bayesirt.data.responses import Responses
from bayesirt.data.sources import Source, open_source
from bayesirt.errors import DataError, listing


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
        The sheet of an Excel file, by default the first that holds a table.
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
    options = Options.among(locals())
    if isinstance(source, Responses):
        if any(value is not None for name, value in vars(options).items() if name != "encoding"):
            raise DataError("The data are read already. Use their select or drop, or their source.")
        return source
    return from_wide(_open(source, options, MAX_PERSONS), options)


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
    options = Options.among(locals())
    return from_long(_open(source, options, MAX_LONG_ROWS), options)


def as_responses(data: Any) -> Responses:
    """`Responses` as they are, and anything else through `read`."""
    return read(data)


def read_like(source: Any, reading: Reading, **options: Any) -> Responses:
    """Read new persons as `reading` says that the calibration's were read.

    Its codes and key apply. Its person and group columns are used if the table has them, and its
    other columns that were not items are passed over. The table is long if `options` or, given
    such columns, `reading` name the item and response columns. Any keyword of `read` or
    `read_long` in `options` overrides the record; `Responses` only have ``items=`` applied.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if unknown := set(given) - {each.name for each in fields(Options)}:
        raise DataError(f"There is no reading option {listing(sorted(unknown))}. See irt.read.")
    if isinstance(source, Responses):
        return source.select(items=given.get("items"))
    given = {"codes": reading.codes, "earlier": reading} | given
    may_be_long = reading.item is not None or "item" in given or "response" in given
    table = _open(source, Options.among(given), MAX_LONG_ROWS if may_be_long else MAX_PERSONS)
    for role in ("person", "group", "item", "response"):
        name = getattr(reading, role)
        if name is not None and table.has(name):
            given.setdefault(role, name)
    if "item" not in given and "response" not in given:
        return from_wide(table, Options.among(given))
    usual = {role: role for role in ("person", "item", "response")}
    return from_long(table, Options.among(usual | given))


def _open(source: Any, options: Options, max_rows: int) -> Source:
    coded = read_codes(options.codes)
    return open_source(
        source, sheet=options.sheet, encoding=options.encoding, max_rows=max_rows, coded=coded
    )
