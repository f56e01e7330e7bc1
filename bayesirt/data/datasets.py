"""Real data that come with the package."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from bayesirt.data.files import read_table
from bayesirt.data.reading import read
from bayesirt.data.responses import Responses
from bayesirt.errors import DataError, listing

__all__ = ["lsat6", "lsat7", "path", "pisa2006"]

_FOLDER = Path(__file__).parent / "bundled"


def path(name: str) -> Path:
    """Where a bundled file is, for reading it with options of your own.

    Parameters
    ----------
    name : str
        "pisa2006_reading.csv.xz", "pisa2006_replicate_weights.csv.xz", "lsat6.csv" or "lsat7.csv".

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.read(irt.datasets.path("lsat7.csv"), count="count").n_persons
    32
    """
    names = sorted(file.name for file in _FOLDER.glob("*.csv*"))
    if name not in names:
        raise DataError(f"There is no bundled file {name!r}. There are {listing(names)}.")
    return _FOLDER / name


def pisa2006(design: bool = True) -> Responses:
    """PISA 2006 reading: 110,236 students of 26 countries, and 28 items in booklets.

    From the OECD's PISA 2006 public-use files, as selected and scored by Robitzsch (2021) and
    distributed in the R package sirt.

    Parameters
    ----------
    design : bool, default True
        Whether to include the student weights (5,000 per country), the schools and the 80 Fay
        replicate weights. Without them, results describe the sample and not the countries.

    Examples
    --------
    >>> import bayesirt as irt
    >>> data = irt.datasets.pisa2006()
    >>> data.n_persons, data.n_items, len(data.groups)
    (110236, 28, 26)
    """
    answers = path("pisa2006_reading.csv.xz")
    if not design:
        return read(answers, items="R*", person="student", group="country")
    return read(
        answers,
        items="R*",
        person="student",
        group="country",
        weight="weight",
        cluster="school",
        replicates=_pisa_replicates(),
        replicate_method="fay",
        separate_samples=True,
    )


def lsat6() -> Responses:
    """Section 6 of the Law School Admission Test: 1,000 persons and 5 items.

    From Bock and Lieberman (1970).

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.datasets.lsat6().item_statistics()["p_correct"].tolist()
    [0.924, 0.709, 0.553, 0.763, 0.87]
    """
    return _expanded("lsat6.csv")


def lsat7() -> Responses:
    """Section 7 of the Law School Admission Test: 1,000 persons and 5 items.

    From Bock and Lieberman (1970).

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.datasets.lsat7().to_frame().shape
    (1000, 5)
    """
    return _expanded("lsat7.csv")


def _pisa_replicates() -> np.ndarray:
    """The weights of pisa2006_replicate_weights.csv.xz, from a copy that loads ten times faster.

    Each student's row is one value of 80 little-endian integers, in units of 0.00001, so that
    classmates share an entry of the dictionary.
    """
    with pa.ipc.open_file(_FOLDER / "pisa2006_replicate_weights.arrow") as file:
        rows = file.get_batch(0).column(0)
    entries = np.frombuffer(rows.dictionary.buffers()[1], "<i4").reshape(-1, 80)
    return (entries / 1e5)[rows.indices.to_numpy()]


def _expanded(name: str) -> Responses:
    patterns = read_table(path(name))
    rows = np.repeat(patterns.index, patterns.pop("count").astype(int))
    return read(patterns.loc[rows].reset_index(drop=True))
