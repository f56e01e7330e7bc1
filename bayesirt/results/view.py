"""What every table is made from: draws, a metric, and a way to summarise."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesirt.errors import ModelError, listing
from bayesirt.measurement.metrics import Metric
from bayesirt.results.draws import Parameters
from bayesirt.results.summaries import Columns, Posterior


@dataclass(frozen=True)
class View:
    """One request for results. `attrs` is what its table records."""

    parameters: Parameters
    metric: Metric
    summary: Posterior
    attrs: dict[str, Any]

    @property
    def by_group(self) -> Posterior:
        """The summary for values[draw, group, ...]."""
        return self.summary.for_groups(np.arange(len(self.parameters.data.groups))[None])

    def joined(self, margins: list[NDArray]) -> NDArray:
        """[draw, group, dimension, ...] from each margin's [draw, group, ...]."""
        values = np.stack(margins, axis=2) if len(margins) > 1 else margins[0][:, :, None]
        calibration = self.parameters.calibration
        return np.broadcast_to(
            values, (len(calibration), len(calibration.groups), *values.shape[2:])
        )

    def group_index(self, *more: pd.Index) -> pd.Index:
        """The groups, then the dimensions if there are several, then further levels."""
        calibration = self.parameters.calibration
        return product(calibration.groups.rename("group"), *several(calibration.dimensions), *more)

    def table(self, columns: Columns, index: pd.Index, **attrs: Any) -> pd.DataFrame:
        """A result table."""
        return table(columns, index, self.attrs | attrs)


def table(columns: Columns, index: pd.Index, attrs: dict[str, Any]) -> pd.DataFrame:
    """A frame that records how it was made."""
    frame = pd.DataFrame(columns, index=index.copy())
    frame.attrs = attrs
    return frame


def several(dimensions: pd.Index) -> list[pd.Index]:
    """The level that an index gains from the dimensions: none if there is only one."""
    return [dimensions] if len(dimensions) > 1 else []


def product(*levels: pd.Index) -> pd.Index:
    """All combinations. Levels keep their order, so that pandas takes the index as sorted."""
    if len(levels) == 1:
        return levels[0]
    codes, labels = zip(*(level.factorize() for level in levels), strict=True)
    every = [part.ravel() for part in np.meshgrid(*codes, indexing="ij")]
    return pd.MultiIndex(labels, every, names=[level.name for level in levels])


def choice(option: str, value: Any, allowed: Collection[str]) -> str:
    """An option's value, checked."""
    if not (isinstance(value, str) and value.lower() in allowed):
        raise ModelError(f"{option}={value!r} is not known. Use one of {listing(allowed)}.")
    return value.lower()


def numbers(option: str, values: Any) -> NDArray:
    """An option's finite number or numbers, as a vector."""
    try:
        vector = np.atleast_1d(np.array(values, float))
    except (TypeError, ValueError):
        vector = np.array([])
    if vector.ndim != 1 or not len(vector) or not np.isfinite(vector).all():
        raise ModelError(f"{option}={values!r} must be a finite number, or a list of them.")
    return vector


def check_on_metric(option: str, values: NDArray, metric: Metric) -> None:
    """Refuse values that a metric between 0 and 1 cannot take: they were meant for another."""
    if metric.is_share and len(wrong := values[(values < 0) | (values > 1)]):
        raise ModelError(
            f"{option}= has {wrong[0]:g}, but the metric {metric.name!r} runs from 0 to 1. Give "
            "values on that metric, or name another with metric=."
        )
