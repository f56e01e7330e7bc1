"""CSV and its relatives: find the separator and the header, and let Arrow parse the rest."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayesirt.data import limits
from bayesirt.errors import DataError, listing

SAMPLE_ROWS = 60
_BLOCK_BYTES = 1 << 21
_HELD_BYTES = 1 << 27
_SEPARATORS = ",;\t| "
_LONG_NUMBER = re.compile(r"[\d.,]{5}")
_CATEGORY = pa.dictionary(pa.int32(), pa.string())


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in names if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise DataError(f"{path} holds {listing(names)}. Unpack it and name one table.")
        return archive.open(names[0])


OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
    ".zst": pa.input_stream,
}


def read_delimited(path: Path, encoding: str, max_rows: int) -> pd.DataFrame:
    """Every cell as text. Short values are categorical, so that each is handled only once."""
    blocks = _blocks(path, encoding)
    first = next(blocks, b"")
    if b"\0" in first:
        raise UnicodeError("it holds zero bytes")
    top = first.splitlines(keepends=True)[: 4 * SAMPLE_ROWS]
    sample = b"".join(top).decode("utf-8-sig")
    separator = max(_SEPARATORS, key=lambda each: _fit(sample, each))
    rows, lines = _rows(sample, separator)
    if not any(map(_filled, rows)):
        raise DataError(f"{path} is empty.")
    start, header = find_header(rows)
    rows = [row for row in rows[start:] if _filled(row)]
    header = _widened(header, rows)
    content = _within_limits(chain([first], blocks), path, len(header), max_rows, lines[start])
    body = pa.py_buffer(content or b"".join(_blocks(path, encoding)))
    body = body[sum(map(len, top[: lines[start]])) :]
    if not len(body):
        return pd.DataFrame(columns=header)
    long = {at for row in rows for at, cell in enumerate(row) if _LONG_NUMBER.match(cell)}
    types = {str(at): pa.string() if at in long else _CATEGORY for at in range(len(header))}
    return _parse(body, types, separator, path).set_axis(header, axis=1)


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, list[str]]:
    """The position of the first row of data, and the column names.

    A title or note above the table fills at most half of its columns. A first row of nothing
    but zeros and ones, some of them repeated, is answers: such a table has no header.
    """
    filled = [_filled(row) for row in rows]
    used = set().union(*filled)
    at = next(
        (i for i, row in enumerate(filled) if 2 * len(row) > len(used) or row == used - {0}),
        next(i for i, row in enumerate(filled) if row),
    )
    at = next(i for i in range(at, len(rows)) if filled[i])
    first = next(i for i, row in enumerate(filled) if row)
    cells = [cell.strip() for cell in rows[first]]
    if set(cells) <= {"0", "1", "", "NA"} and len(set(cells)) < len(cells):
        return first, [f"item{i + 1}" for i in range(len(cells))]
    return at + 1, [cell.strip() for cell in rows[at]]


def _blocks(path: Path, encoding: str) -> Iterator[bytes]:
    """The unpacked file in pieces, as UTF-8."""
    opener = OPENERS.get(path.suffix.lower(), lambda path: path.open("rb"))
    with opener(path) as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
        while block := text.read(_BLOCK_BYTES):
            yield block.encode()


def _within_limits(
    blocks: Iterable[bytes], path: Path, width: int, max_rows: int, above: int
) -> bytes | None:
    """The whole content, or None if it is too large to hold until it has passed the limits."""
    held, size, lines = [], 0, -above
    for block in blocks:
        size, lines = size + len(block), lines + block.count(b"\n")
        limits.check_file_size(size, path)
        limits.check_table(lines, width, max_rows)
        if size <= _HELD_BYTES:
            held.append(block)
    return b"".join(held) if size <= _HELD_BYTES else None


def _filled(row: Sequence[str]) -> set[int]:
    return {position for position, cell in enumerate(row) if cell.strip()}


def _rows(sample: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the number of lines before each and after the last."""
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    rows, lines = [], [0]
    try:
        for row in islice(reader, SAMPLE_ROWS):
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error:  # Under the wrong separator a whole line is one cell, and may be too long.
        pass
    return rows, lines


def _fit(sample: str, separator: str) -> tuple[float, int]:
    """How well a separator explains the sample: the rows that it cuts alike, then their width."""
    widths = Counter(len(row) for row in _rows(sample, separator)[0] if len(row) > 1)
    if not widths:
        return 0, 0
    width, rows = max(widths.items(), key=lambda pair: (pair[1], pair[0]))
    # Spaces also occur inside cells, so they separate only if nothing else does.
    return (0.5, width) if separator == " " and rows > 1 else (rows * (separator != " "), width)


def _widened(header: list[str], rows: list[list[str]]) -> list[str]:
    """Match a header that is one cell off: rows end in a separator, or begin with R's row names."""
    widths = {len(row) for row in rows}
    if widths == {len(header) + 1}:
        return ["", *header] if any(row[-1].strip() for row in rows) else [*header, ""]
    return header[:-1] if widths == {len(header) - 1} and not header[-1] else header


def _parse(body: pa.Buffer, types: dict[str, Any], separator: str, path: Path) -> pd.DataFrame:
    names, width = list(types), len(types)
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f'{separator} \t"\x1a'):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=max(2 * _BLOCK_BYTES, 4096 * width)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_ragged
            ),
            pyarrow.csv.ConvertOptions(column_types=types, check_utf8=False),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        raise DataError(
            f"A row of {path} has {ragged[0].actual_columns} cells where the header has {width}: "
            f"{ragged[0].text[:80]!r}. Remove it if it is a note; otherwise give it every cell, "
            f"and quote text that holds {separator!r}."
        ) from None
    return table.to_pandas()
