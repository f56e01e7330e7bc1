"""From labelled draws to the plain arrays that the tables and kernels work on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.margins import Margin, margins_of, with_items

if TYPE_CHECKING:
    import xarray as xr

    from bayesirt.data.responses import Responses
    from bayesirt.model.specification import Specification


def stacked(dataset: xr.Dataset, name: str, *dims: str) -> NDArray:
    """A variable as [draw, *dims], chain after chain. A dimension that it lacks has length 1."""
    variable = dataset[name].variable
    values = variable.transpose("chain", "draw", *dims, missing_dims="ignore").to_numpy()
    return values.reshape(-1, *(variable.sizes.get(dim, 1) for dim in dims))


def known_items(dataset: xr.Dataset) -> NDArray:
    """Which items have estimates."""
    first = dataset.isel(chain=[0], draw=[0])
    location = stacked(first, "b" if "b" in first else "d", "item")[0]
    return np.isfinite(location + stacked(first, "a", "item", "dimension")[0].sum(axis=1))


def to_calibration(
    dataset: xr.Dataset, specification: Specification, data: Responses
) -> Calibration:
    """The draws of a dataset that is laid out like a posterior, chain after chain.

    An item without estimates stays in its place, as a = 1 and d = 0.
    """
    trait, slope = specification.trait, stacked(dataset, "a", "item", "dimension")
    n_draws, _, n_dims = slope.shape
    if "dimension" in dataset["a"].dims:
        names, intercept = dataset["dimension"].to_numpy(), stacked(dataset, "d", "item")
    else:
        names = np.array(["theta"])
        intercept = slope[..., 0] * stacked(dataset, "b", "item")
    guess = stacked(dataset, "c", "item") if "c" in dataset else np.zeros(intercept.shape)
    if not (known := known_items(dataset)).all():
        slope = np.where(known[:, None], slope, np.eye(n_dims)[0])
        intercept, guess = np.where(known, intercept, 0.0), np.where(known, guess, 0.0)
    population = [stacked(dataset, name, "group", "dimension") for name in trait.variables]
    correlation = np.ones((n_draws, 1, 1))
    if n_dims > 1:
        correlation = stacked(dataset, "correlation", "dimension", "other_dimension")
    arrays = slope, intercept, guess, np.stack(population, axis=-1), correlation
    dimensions = pd.Index(names, name="dimension")
    return Calibration(
        data.items, data.groups, dimensions, trait, *(np.asarray(x, float) for x in arrays)
    )


@dataclass(frozen=True, eq=False)
class Parameters:
    """A dataset of draws, with the forms of it that are worth keeping between tables."""

    dataset: xr.Dataset
    specification: Specification
    data: Responses

    @cached_property
    def calibration(self) -> Calibration:
        """Of all the data's items."""
        return to_calibration(self.dataset, self.specification, self.data)

    @cached_property
    def known(self) -> NDArray:
        """Which items have estimates."""
        return known_items(self.dataset)

    @cached_property
    def estimated(self) -> Calibration:
        """Of the items that have estimates."""
        return with_items(self.calibration, self.known)

    @cached_property
    def answers(self) -> csr_array:
        """The answers to the items of `estimated`."""
        return self.data.answers if self.known.all() else self.data.answers[:, self.known]

    @cached_property
    def margins(self) -> list[Margin]:
        """The dimensions of `estimated`."""
        return margins_of(self.estimated)
