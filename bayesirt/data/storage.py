"""`Responses` as an xarray Dataset that netCDF keeps without loss and without pickle."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bayesirt.data import limits
from bayesirt.data.design import Design
from bayesirt.data.record import Reading
from bayesirt.data.responses import Responses
from bayesirt.errors import DataError

if TYPE_CHECKING:
    import xarray as xr

_COMPRESSED = {"zlib": True, "complevel": 1, "shuffle": True}


def to_dataset(responses: Responses) -> xr.Dataset:
    """Everything in the data, as compact numeric arrays and JSON.

    Its dimensions have no coordinates, so it can sit beside any other group of a DataTree.
    """
    import xarray as xr

    answers, design = responses.answers, responses.design
    variables = {
        "answers_given": (("row",), _narrow(np.diff(answers.indptr))),
        # Each answer is stored as 2 * item + score.
        "answers": (("answer",), _narrow(2 * answers.indices + (answers.data - 1))),
        "group_index": (("row",), _narrow(responses.group_index)),
        "count": (("row",), responses.count),
    }
    for name in ("persons", "items", "groups"):
        variables[name] = ((f"{name}_stored",), _packed(getattr(responses, name)))
    attrs = {"reading": responses.reading.to_json()}
    if design is not None:
        settings = {"factor": design.factor, "separate_samples": design.separate_samples}
        attrs["design"] = json.dumps(settings)
        dims: Any = ("row", "replicate")
        variables |= {name: (dims[: a.ndim], a) for name, a in design.arrays().items()}
    dataset = xr.Dataset(variables, attrs=attrs)
    for name in variables:
        dataset.variables[name].encoding = _encoding(name, dataset[name].shape)
    return dataset


def from_dataset(dataset: xr.Dataset) -> Responses:
    """The data that `to_dataset` stored. Anything inconsistent is a `DataError`."""
    try:
        return _restored(dataset)
    except DataError:
        raise
    except (LookupError, ValueError, TypeError) as error:
        raise DataError(f"The stored responses are damaged ({error!r}).") from error


def _restored(dataset: xr.Dataset) -> Responses:
    limits.check_persons(dataset.sizes["row"])
    for variable in dataset.variables.values():
        limits.check_cells(variable.size, 1)
    persons, items, groups = (
        _unpacked(dataset[f"{name}s"].to_numpy(), name) for name in ("person", "item", "group")
    )
    stored = dataset["answers"].to_numpy()
    indptr = np.append(0, dataset["answers_given"].to_numpy().cumsum(dtype=np.int64))
    parts = ((stored & 1).astype(np.int8) + 1, (stored >> 1).astype(np.int32), indptr.astype("i4"))
    answers = csr_array(parts, shape=(len(persons), len(items)))
    answers.check_format(full_check=True)
    group_index = dataset["group_index"].to_numpy().astype(np.intp)
    if indptr[-1] != len(stored) or len(np.bincount(group_index)) != len(groups):
        raise ValueError("their sizes disagree")
    count = dataset["count"].to_numpy().astype(float)
    reading = Reading.from_json(dataset.attrs["reading"])
    return Responses(answers, items, persons, groups, group_index, count, _design(dataset), reading)


def _design(dataset: xr.Dataset) -> Design | None:
    if "design" not in dataset.attrs:
        return None
    names = [name for name in ("weight", "cluster", "stratum", "replicates") if name in dataset]
    arrays: Any = {name: dataset[name].to_numpy() for name in names}
    return Design(**arrays, **json.loads(dataset.attrs["design"]))


def _encoding(name: str, shape: tuple[int, ...]) -> dict[str, Any]:
    if not all(shape):
        return {}
    if name != "replicates":
        return dict(_COMPRESSED)
    # Classmates have equal rows, which compress well if they stay whole and side by side.
    return _COMPRESSED | {"shuffle": False, "chunksizes": (min(shape[0], 2048), shape[1])}


def _narrow(values: np.ndarray) -> np.ndarray:
    return values.astype(np.min_scalar_type(values.max(initial=0)))


def _packed(index: pd.Index) -> np.ndarray:
    """Integers as int64, and anything else as the bytes of JSON: netCDF's text has gaps."""
    if index.dtype == np.int64:
        return index.to_numpy()
    values = index.astype(str) if index.dtype.kind in "mM" else index
    packed = {"dtype": str(index.dtype), "values": values.tolist()}
    return np.frombuffer(json.dumps(packed, default=_plain).encode(), np.uint8)


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def _unpacked(stored: np.ndarray, name: str) -> pd.Index:
    if stored.dtype == np.int64:
        return pd.Index(stored, name=name)
    packed = json.loads(stored.tobytes())
    return pd.Index(packed["values"], dtype=packed["dtype"], name=name)
