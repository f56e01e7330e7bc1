"""Whatever holds a table, as a frame whose columns can be given roles."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from bayesirt.data import limits
from bayesirt.data.files import UNNAMED, blank_rows, is_path, read_cells
from bayesirt.data.names import Names
from bayesirt.errors import DataError, listing


@dataclass
class Source:
    """A table being read. It is `labelled` if its columns came with names.

    `roles` collects the column that each keyword took, and `reserved` others that are not items.
    """

    frame: pd.DataFrame
    from_file: bool
    labelled: bool
    roles: dict[str, str] = field(default_factory=dict)
    reserved: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.names = Names(self.frame.columns)

    def has(self, name: str) -> bool:
        """Whether a column, or a level of the index, has this name."""
        return self.names.find(name) is not None or name in self.frame.index.names

    def column(self, option: str, given: Any) -> pd.Series | None:
        """The column that a keyword names, or the values that it gives, one per row."""
        if given is None:
            return None
        if np.ndim(given):
            return self._values(option, given)
        if self.names.find(given) is None and given in self.frame.index.names:
            self.roles[option] = str(given)
            return pd.Series(self.frame.index.get_level_values(given))
        name = self.roles[option] = self.names.names[self.names.position(given, option)]
        return self.frame[name]

    def free_columns(self) -> list[str]:
        """The columns that have no role."""
        taken = {*self.roles.values(), *self.reserved, UNNAMED}
        return [name for name in self.names.names if name not in taken]

    def drop_blank_rows(self, person: Any) -> None:
        """Drop rows with neither an id nor anything else, as spreadsheets leave them."""
        if not isinstance(person, str) or self.names.find(person) is None:
            return
        if (blank := blank_rows(self.frame)).any() and not blank.all():
            self.frame = self.frame[~blank]

    def _values(self, option: str, given: Any) -> pd.Series:
        if np.shape(given) != (len(self.frame),):
            raise DataError(
                f"{option}= must name one column or give one value for each of the "
                f"{len(self.frame):,} rows, but has the shape {np.shape(given)}."
            )
        if isinstance(given, pd.Series):
            index = self.frame.index
            if given.index.is_unique and index.isin(given.index).all():
                given = given.reindex(index)
            if given.name in self.frame.columns:
                self.reserved.add(str(given.name))
        return pd.Series(given, name=option)


def open_source(source: Any, **file_options: Any) -> Source:
    """Open a path (with the options of `read_cells`), a frame, a 2-D array or a DataArray."""
    reserved: set[str] = set()
    if is_path(source):
        frame = read_cells(source, **file_options)
    elif hasattr(source, "dims") and hasattr(source, "ndim"):
        frame, reserved = _from_data_array(source)
    else:
        frame = _as_frame(source)
    if not frame.size:
        where = source if is_path(source) else "The table"
        raise DataError(f"{where} has no {'columns' if len(frame) else 'rows of data'}.")
    limits.check_table(0, frame.shape[1])
    names = pd.Index([str(name) for name in frame.columns])
    if names.has_duplicates:
        twice = listing(names[names.duplicated()].unique())
        raise DataError(f"More than one column is named {twice}. Give each a name of its own.")
    labelled = not isinstance(source, np.ndarray | list) and frame.columns.dtype.kind == "O"
    return Source(frame.set_axis(names, axis=1), is_path(source), labelled, reserved=reserved)


def _as_frame(source: Any) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, pd.Series):
        return source.to_frame().T.infer_objects()
    if hasattr(source, "to_pandas"):
        return source.to_pandas()
    if not hasattr(source, "__len__") and not issparse(source):
        raise DataError(
            f"The data must be a path, a DataFrame or a 2-D array, not {type(source).__name__}."
        )
    if issparse(source):
        raise DataError(
            "A sparse matrix cannot tell a wrong answer from one not given. "
            "Give one row per answer to irt.read_long."
        )
    try:
        if isinstance(source, dict):
            one_person = all(map(pd.api.types.is_scalar, source.values()))
            return pd.DataFrame([source] if one_person else source)
        return _from_array(np.asanyarray(source))
    except DataError:
        raise
    except ValueError as error:
        raise DataError(f"The data are not a table with rows of equal length ({error}).") from None


def _from_array(array: np.ndarray) -> pd.DataFrame:
    _check_shape(array.shape)
    if isinstance(array, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(array), np.nan, array.data)
    names = [f"item{i + 1}" for i in range(array.shape[1])]
    return pd.DataFrame(np.asarray(array), columns=names, copy=False)


def _check_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise DataError(
            "The data must be a path, a DataFrame or a 2-D array of persons by items, but have "
            f"the shape {shape}. Write a single person as [[1, 0, 1]]."
        )
    limits.check_persons(shape[0])
    limits.check_items(shape[1])
    limits.check_cells(*shape)


def _from_data_array(array: Any) -> tuple[pd.DataFrame, set[str]]:
    """The frame, and the names of the persons' other coordinates, which may take roles."""
    if array.ndim == 2 and (array.dims[0] == "item" or array.dims[1] == "person"):
        array = array.T
    _check_shape(array.shape)
    frame = _from_array(array.to_numpy())
    persons, items = array.dims
    frame.columns = array.indexes.get(items, frame.columns)
    frame.index = array.indexes.get(persons, frame.index)
    others = {
        str(name): values.to_numpy()
        for name, values in array.coords.items()
        if values.dims == (persons,) and name != persons
    }
    return frame.assign(**others), set(others)
