"""A fit as one netCDF file: ArviZ's groups, the responses, and JSON for the rest."""

from __future__ import annotations

import errno
import io
import json
import os
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesirt.data import limits
from bayesirt.data.files import atomic_path
from bayesirt.data.responses import Responses
from bayesirt.data.storage import from_dataset, to_dataset
from bayesirt.errors import DataError

if TYPE_CHECKING:
    import xarray as xr

    from bayesirt.model.specification import Specification

FORMAT_VERSION = 1
_RESPONSES = "bayesirt_responses"
_OWN = VERSION, SPECIFICATION, LABELS, CHECKSUM = (
    "bayesirt_format",
    "bayesirt_specification",
    "bayesirt_labels",
    "bayesirt_checksum",
)


def write(
    path: str | os.PathLike[str],
    specification: Specification,
    data: Responses,
    idata: xr.DataTree,
    overwrite: bool,
) -> None:
    """Write the file whole, or leave the path as it was."""
    import xarray as xr

    if not overwrite and Path(path).expanduser().is_file():
        fix = "The file exists. Choose another name, or give overwrite=True"
        raise FileExistsError(errno.EEXIST, fix, str(path))
    groups = {node.path: node.to_dataset(inherit=False).drop_encoding() for node in idata.subtree}
    labels = {name: _labels(group) for name, group in groups.items()}
    groups = {name: _spelled_out(group, labels[name]) for name, group in groups.items()}
    groups[f"/{_RESPONSES}"] = to_dataset(data)
    for variable in (x for group in groups.values() for x in group.variables.values()):
        if variable.dtype.kind in "biuf" and variable.ndim and variable.size:
            variable.encoding = variable.encoding | {"fletcher32": True}
    tree = xr.DataTree.from_dict(groups)
    own = {
        VERSION: FORMAT_VERSION,
        SPECIFICATION: specification.to_json(),
        LABELS: json.dumps(labels),
    }
    tree.attrs = tree.attrs | own
    tree.attrs[CHECKSUM] = _checksum(tree)
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        # HDF5 does not survive a full disk, so it writes to memory and Python writes the file.
        tree.to_netcdf(image := io.BytesIO(), engine="h5netcdf")
        file.write(image.getbuffer())


def read(path: str | os.PathLike[str]) -> tuple[Specification, Responses, xr.DataTree]:
    """Read everything into memory and close the file."""
    import h5py
    import xarray as xr

    with Path(path).expanduser().open("rb") as file:
        if file.read(8) != b"\x89HDF\r\n\x1a\n":
            raise _foreign(path)
        file.seek(0)
        try:
            # The version comes first, because another format may not open as a tree at all.
            with h5py.File(file) as root:
                _check_version(dict(root.attrs), path)
            with xr.open_datatree(file, engine="h5netcdf") as tree:
                return _restored(tree)
        except DataError:
            raise
        except Exception as error:  # HDF5 reports damage as almost any kind of error.
            raise DataError(
                f"{path} is damaged or incomplete ({error}). Copy it anew, or fit and save again."
            ) from error


def _check_version(attrs: dict[str, Any], path: object) -> None:
    if VERSION not in attrs:
        raise _foreign(path)
    if (version := int(np.asarray(attrs[VERSION]).item())) > FORMAT_VERSION:
        raise DataError(
            f"{path} has format version {version}, which is newer than this bayesirt reads "
            f"({FORMAT_VERSION}). Upgrade bayesirt."
        )


def _restored(tree: xr.DataTree) -> tuple[Specification, Responses, xr.DataTree]:
    import xarray as xr

    from bayesirt.model.specification import Specification

    if tree.attrs[CHECKSUM] != _checksum(tree):
        raise ValueError("its description fails the checksum")
    for variable in (x for node in tree.subtree for x in node.variables.values()):
        limits.check_cells(variable.size, 1)
    groups = {node.path: node.to_dataset(inherit=False).load() for node in tree.subtree}
    data = from_dataset(groups.pop(f"/{_RESPONSES}"))
    for name, labels in json.loads(tree.attrs[LABELS]).items():
        groups[name] = groups[name].assign_coords(labels)
    idata = xr.DataTree.from_dict({name: group.drop_encoding() for name, group in groups.items()})
    idata.attrs = {name: value for name, value in tree.attrs.items() if name not in _OWN}
    sizes = idata["posterior"].sizes
    if (sizes["item"], sizes["group"]) != (data.n_items, len(data.groups)):
        raise ValueError("its draws do not match its responses")
    return Specification.from_json(tree.attrs[SPECIFICATION]), data, idata


def _labels(group: xr.Dataset) -> dict[str, list[str]]:
    """The coordinates that are text."""
    lists = {str(name): index.tolist() for name, index in group.indexes.items()}
    return {
        name: x for name, x in lists.items() if x and all(isinstance(label, str) for label in x)
    }


def _spelled_out(group: xr.Dataset, labels: dict[str, list[str]]) -> xr.Dataset:
    """With escapes for the characters that netCDF's text cannot hold."""

    def safe(label: str) -> str:
        return label.replace("\0", "\\x00").encode(errors="backslashreplace").decode()

    return group.assign_coords({name: list(map(safe, texts)) for name, texts in labels.items()})


def _checksum(tree: xr.DataTree) -> str:
    """Of the text that results depend on. HDF5 checks the numbers itself."""
    texts: list[Any] = [tree.attrs[name] for name in (SPECIFICATION, LABELS, "run")]
    texts += sorted(tree[_RESPONSES].attrs.items())
    return f"{zlib.crc32(json.dumps(texts).encode()):08x}"


def _foreign(path: object) -> DataError:
    return DataError(
        f"{path} is not a fit saved by bayesirt. Give a file that fit.save wrote; open other "
        "netCDF files with ArviZ or xarray."
    )
