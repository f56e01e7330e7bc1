"""The largest inputs that are accepted. Each is checked before its memory is allocated."""

from bayesirt.errors import DataError

MAX_PERSONS = 20_000_000
MAX_ITEMS = 20_000
MAX_GROUPS = 2_000
MAX_DIMENSIONS = 10
MAX_REPLICATES = 2_000
MAX_COLUMNS = 25_000
MAX_CELLS = 1_000_000_000
MAX_LONG_ROWS = 200_000_000
MAX_FILE_BYTES = 2_000_000_000


def check_limit(found: int, limit: int, what: str, fix: str) -> None:
    """Refuse more than `limit` of `what`."""
    if found > limit:
        raise DataError(f"The data have {found:,} {what}; the limit is {limit:,}. {fix}")


def check_persons(n_persons: int) -> None:
    """Refuse too many persons."""
    fix = "Use a sample, or merge equal rows and give their number as count=."
    check_limit(n_persons, MAX_PERSONS, "persons", fix)


def check_items(n_items: int) -> None:
    """Refuse too many items."""
    fix = "Check that rows are persons and columns are items, or choose some with items=."
    check_limit(n_items, MAX_ITEMS, "items", fix)


def check_cells(n_rows: int, n_columns: int) -> None:
    """Refuse a table with too many cells, empty ones included."""
    fix = "If most are empty, keep one row per answer (irt.read_long); otherwise use a sample."
    check_limit(n_rows * n_columns, MAX_CELLS, f"cells ({n_rows:,} x {n_columns:,})", fix)


def check_file_size(n_bytes: int, path: object) -> None:
    """Refuse a file that is too large, or that unpacks to too much."""
    if n_bytes > MAX_FILE_BYTES:
        raise DataError(
            f"{path} holds more than {MAX_FILE_BYTES:,} bytes, which is the limit. "
            "Keep only the columns that are needed, or use a sample."
        )


def check_table(n_rows: int, n_columns: int, max_rows: int = MAX_LONG_ROWS) -> None:
    """Refuse a table, wide or long, from its shape alone."""
    check_limit(n_columns, MAX_COLUMNS, "columns", f"At most {MAX_ITEMS:,} can be items.")
    check_limit(n_rows, max_rows, "rows or more", "Use a sample of the persons.")
    check_cells(n_rows, n_columns)
