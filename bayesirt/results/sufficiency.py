"""A short cut for many persons who took one test, of known items without guessing.

Their posteriors differ only through s = Σ aᵢxᵢ, and smoothly. So summaries are worked out at a few
thousand values of s, and interpolated to about eight digits.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.interpolation import as_rows, interpolate
from bayesirt.native.kernels import kernel
from bayesirt.native.threads import parallel, slices

_KNOTS = 2048
_FEWEST_PERSONS = 2 * _KNOTS


def crowds(
    calibration: Calibration, answers: csr_array, group: NDArray | None
) -> Iterator[tuple[NDArray, NDArray]]:
    """The positions and s of each large set of persons with the same items and population."""
    plain = len(calibration) == len(calibration.dimensions) == 1 and not calibration.guess.any()
    if not plain or answers.shape[0] < _FEWEST_PERSONS:
        return
    slope, n_persons = np.array(calibration.slope[0, :, 0]), answers.shape[0]
    keys = np.random.default_rng(0).integers(2**63, size=len(slope))
    cell, statistic = np.empty(n_persons, np.int64), np.empty(n_persons)
    arrays = plain_arrays(answers)

    def fill(rows: slice) -> None:
        _sums(slope, keys, *arrays, rows.start, cell[rows], statistic[rows])

    parallel(fill, slices(n_persons, 2**16))
    codes = pd.factorize(cell if group is None else cell + group)[0]
    for code in np.flatnonzero(np.bincount(codes) >= _FEWEST_PERSONS):
        persons = np.flatnonzero(codes == code)
        if answers.indptr[persons[0] + 1] > answers.indptr[persons[0]]:
            yield persons, statistic[persons]


def interpolated(summarise: Callable[[NDArray], NDArray], statistic: NDArray) -> NDArray:
    """`summarise(statistic)`, [summary, person], from its values at knots."""
    low, step = statistic.min(), max(np.ptp(statistic), 1.0) / (_KNOTS - 5)
    table = as_rows(summarise(low + step * (np.arange(_KNOTS) - 2)))
    slopes, position = np.gradient(table, axis=1), as_rows((statistic - low) / step + 2)
    result = np.empty((len(table), len(statistic)))

    def fill(part: slice) -> None:
        result[:, part] = interpolate(table, slopes, position[:, part])[0]

    parallel(fill, slices(len(statistic), 2**14))
    return result


def plain_arrays(answers: csr_array) -> tuple[NDArray, ...]:
    """Row starts, items and values, always of one type so that a kernel compiles once."""
    pairs = (answers.indptr, np.int64), (answers.indices, np.int32), (answers.data, np.int8)
    arrays = tuple(array.astype(kind, copy=False).view() for array, kind in pairs)
    for array in arrays:
        array.flags.writeable = False
    return arrays


@kernel
def _sums(
    slope: NDArray,
    keys: NDArray,
    start: NDArray,
    item: NDArray,
    value: NDArray,
    first: int,
    cell: NDArray,
    statistic: NDArray,
) -> None:
    for p in range(len(cell)):
        given, total = 0, 0.0
        for k in range(np.uint64(start[first + p]), np.uint64(start[first + p + 1])):
            given += keys[np.uint32(item[k])]
            total += slope[np.uint32(item[k])] * (value[k] - 1)
        cell[p], statistic[p] = given, total
