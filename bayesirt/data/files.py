"""The one place that reads tables from files and writes them."""

import csv
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bayesirt.data import limits
from bayesirt.data.cells import meaning, numbers, row_number
from bayesirt.data.delimited import SAMPLE_ROWS, find_header, read_delimited
from bayesirt.data.names import folded
from bayesirt.errors import DataError, listing

UNNAMED = "Unnamed: 0"
"""What pandas, too, calls a first column with no name: the row names that R and pandas write."""

_EXCEL = {".xlsx", ".xlsm", ".xls", ".ods"}
_PARQUET = {".parquet", ".pq"}
_SURVEY = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta"}
_SURVEY |= {".sas7bdat": "sas7bdat", ".xpt": "xport"}
_TOTALS = ("total", "totals", "grand total")
_DAMAGED = (OSError, EOFError, ValueError, LookupError, SyntaxError, pa.ArrowException)
_BADLY_PACKED = (lzma.LZMAError, zipfile.BadZipFile, zlib.error)
# Text that already has an apostrophe gets another, so that protecting it can be undone.
_FORMULA = r"(?s)'*(?:\s*[=+\-@]|[\t\r]).*"
_PLAIN_NUMBER = r"-\d+(?:\.\d+)?"


def is_path(source: object) -> bool:
    """Whether a source names a file."""
    return isinstance(source, str | os.PathLike)


def read_table(
    source: Any, *, text: Collection[str] = (), sheet: str | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    """A small table, from a file or as it is if it is a frame already.

    Columns that hold nothing but numbers become floats, apart from those named in `text`.
    """
    if isinstance(source, pd.DataFrame):
        return source
    frame = read_cells(source, sheet=sheet, encoding=encoding).reset_index(drop=True)
    kept = set(map(folded, text))
    for name in frame.select_dtypes(["category", "str"]):
        column = frame[name]
        frame[name] = column.astype(str).str.strip()
        if folded(name) not in kept:
            with suppress(DataError):
                frame[name] = numbers(column, row_number)
    return frame


def read_cells(
    source: Any,
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
    max_rows: int = limits.MAX_LONG_ROWS,
    coded: Collection[object] = (),
) -> pd.DataFrame:
    """A file's table, without its title and empty rows. Cells of text files stay as written.

    The suffix gives the format; whatever is not Excel, Parquet, SPSS, SAS or Stata is read as
    delimited text. The index counts the rows under the header, so an empty row leaves a gap.
    Values that a file declares missing come back empty, apart from those in `coded`.
    """
    if not is_path(source):
        raise DataError(f"Expected a path or a DataFrame, but got a {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        limits.check_file_size(path.stat().st_size, path)
        return _tidied(_by_suffix(path, sheet, encoding, max_rows, coded), path)
    except DataError:
        raise
    except FileNotFoundError:
        raise DataError(f"There is no file {path}. Check the name and the folder.") from None
    except UnicodeError as error:
        raise DataError(
            f"{path} is not text in the encoding {encoding} ({error}). Save it as CSV UTF-8, or "
            'name its encoding, such as encoding="cp1252" or encoding="utf-16".'
        ) from None
    except ImportError as error:
        raise DataError(f"{path} needs a package that is not installed. {error}") from None
    except (*_DAMAGED, *_BADLY_PACKED) as error:
        raise _unreadable(path, error) from error


def write_csv(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table and its named index levels, so that no text can run as a formula.

    Such text gets a leading apostrophe. Numbers keep every digit. The file appears only when whole.
    """
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_writable(column) for _, column in frame.items()]
    header = io.StringIO()
    csv.writer(header).writerow(_protected(pd.Series(frame.columns.astype(str))))
    awkward = any(c.str.contains('[",;\t\r\n]').any() for c in columns if c.dtype == "str")
    table = pa.table({str(i): pa.array(c, from_pandas=True) for i, c in enumerate(columns)})
    options = pyarrow.csv.WriteOptions(
        include_header=False, batch_size=16384, quoting_style="needed" if awkward else "none"
    )
    with atomic_path(path) as temporary, temporary.open("wb") as stream:
        stream.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")
        pyarrow.csv.write_csv(table, stream, options)


def unprotected(names: pd.Index) -> pd.Index:
    """Names as they were before `write_csv` kept them from being formulas."""
    return names.where(~(names.str.startswith("'") & names.str.fullmatch(_FORMULA)), names.str[1:])


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".{uuid4().hex[:12]}.part{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.is_file():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    except OSError as error:
        if error.filename == str(temporary):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def _unreadable(path: Path, error: Exception) -> DataError:
    return DataError(
        f"{path} cannot be read ({error}). Check that the file is whole and that its suffix "
        "names its format."
    )


def _by_suffix(
    path: Path, sheet: str | None, encoding: str, max_rows: int, coded: Collection[object]
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in _EXCEL:
        return _read_excel(path, sheet)
    if suffix in _PARQUET:
        return _read_parquet(path, max_rows)
    if suffix in _SURVEY:
        return _read_survey_file(path, _SURVEY[suffix], max_rows, coded)
    return read_delimited(path, encoding, max_rows)


def _read_excel(path: Path, sheet: str | None) -> pd.DataFrame:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            limits.check_file_size(sum(part.file_size for part in archive.infolist()), path)
    with pd.ExcelFile(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise DataError(f"{path} has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        # A sheet with a single column, ahead of the others, holds notes.
        for name in book.sheet_names if sheet is None else [sheet]:
            cells = pd.read_excel(book, name, header=None, dtype=str, na_filter=False)
            if min(cells.shape) > 1:
                break
        # pandas blanks every error alike, but #REF! is no missing answer as #N/A is.
        if cells.isna().any(axis=None):
            named = pd.DataFrame(book.book[name].values) if book.engine == "openpyxl" else "#ERROR"
            cells = cells.fillna(named)
    rows = cells.head(SAMPLE_ROWS).to_numpy().tolist()
    if not any(cell.strip() for row in rows for cell in row):
        raise DataError(f"The sheet of {path} is empty. Name another with sheet=.")
    start, header = find_header(rows)
    return cells[start:].reset_index(drop=True).astype("category").set_axis(header, axis=1)


def _read_parquet(path: Path, max_rows: int) -> pd.DataFrame:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        limits.check_table(file.metadata.num_rows, file.metadata.num_columns, max_rows)
        frame = file.read().to_pandas()
    return frame.reset_index(drop=frame.index.names == [None])


def _read_survey_file(
    path: Path, kind: str, max_rows: int, coded: Collection[object]
) -> pd.DataFrame:
    """SPSS, SAS or Stata."""
    try:
        import pyreadstat
    except ImportError:
        raise ImportError('Install it with: pip install "bayesirt[survey-files]"') from None
    read = getattr(pyreadstat, f"read_{kind}")
    try:
        about = read(str(path), metadataonly=True)[1]
        limits.check_table(about.number_rows or 0, about.number_columns, max_rows)
        frame = read(str(path))[0]
        if coded and kind in ("sav", "dta", "sas7bdat"):
            for name, raw in read(str(path), user_missing=True)[0].items():
                declared = raw[frame[name].isna()].dropna().unique()
                if kept := [value for value in declared if meaning(value) in coded]:
                    frame[name] = raw.where(frame[name].notna() | raw.isin(kept))
        return frame
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise _unreadable(path, error) from error


def blank_rows(frame: pd.DataFrame) -> np.ndarray:
    """Which rows have nothing in any cell."""
    blank = np.ones(len(frame), bool)
    for _, column in frame.items():
        if not blank.any():
            break
        blank &= _is_blank(column)
    return blank


def _is_blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind != "O":
        return column.isna().to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.append(_is_blank(column.cat.categories.to_series()), True)[column.array.codes]
    text = column.astype(str)
    return (text.isna() | (text == "") | text.str.isspace()).to_numpy()


def _tidied(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Drop empty rows, and columns with neither a name nor content; name the other columns."""
    names = [str(name) for name in frame.columns]
    keep = [i for i, name in enumerate(names) if name or not _is_blank(frame.iloc[:, i]).all()]
    frame = frame.iloc[:, keep].set_axis(
        [names[i] or f"Unnamed: {position}" for position, i in enumerate(keep)], axis=1
    )
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()].unique()
        raise DataError(
            f"{path} has more than one column named {listing(twice)}. The header must be one row "
            "that gives each column a name of its own."
        )
    if path.suffix.lower() in (*_PARQUET, *_SURVEY):
        return frame  # Programs write these, so an empty row is a person with no answers.
    blank = blank_rows(frame)
    frame = frame[~blank] if blank.any() else frame
    if frame.size and folded(last := frame.iloc[-1, 0]) in _TOTALS:
        raise DataError(f"The last row of {path}, {last!r}, looks like a sum. Remove or rename it.")
    return frame


def _writable(column: pd.Series) -> pd.Series:
    column = column.infer_objects()
    return column if column.dtype.kind in "biuf" else _protected(column.astype(str))


def _protected(text: pd.Series) -> pd.Series:
    formula = text.str.fullmatch(_FORMULA)
    if not formula.any():
        return text
    return text.where(~formula | text.str.fullmatch(_PLAIN_NUMBER), "'" + text)
