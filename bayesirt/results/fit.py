"""A posterior, and what can be read from it."""

from __future__ import annotations

import json
import os
import warnings
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesirt.data.display import as_html, as_text
from bayesirt.errors import DataWarning
from bayesirt.likelihood.quadrature import Quadrature
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.results import display, storage
from bayesirt.results.draws import Parameters
from bayesirt.results.groups import group_draws, group_ranks
from bayesirt.results.items import item_draws
from bayesirt.results.tables import Results

if TYPE_CHECKING:
    import xarray as xr

    from bayesirt.data.responses import Responses
    from bayesirt.model.model import Model
    from bayesirt.model.specification import Specification


class Fit(Results):
    """The posterior of a model, as `irt.fit` and `irt.load` return it.

    Its tables transform each draw and then summarise: by the mean, the SD and an equal-tailed
    interval. They use the survey-adjusted draws if the data carry a design.

    Attributes
    ----------
    idata : xarray.DataTree
        The draws, ready for ArviZ.
    data : Responses
    specification : Specification
        The model's keywords.
    run : dict
        How the run went: `converged`, `problems`, `sampler`, `scale`, `seconds` and more.

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1).converged
    True
    """

    def __init__(self, specification: Specification, data: Responses, idata: xr.DataTree) -> None:
        self.specification, self.data, self.idata = specification, data, idata
        self.run = json.loads(idata.attrs["run"])
        self.parameters = self._raw = Parameters(
            idata["posterior"].to_dataset(), specification, data
        )
        if "unadjusted_posterior" in idata.children:
            self._raw = Parameters(idata["unadjusted_posterior"].to_dataset(), specification, data)

    def __repr__(self) -> str:
        return as_text("Fit", display.of_fit(self))

    def _repr_html_(self) -> str:
        return as_html("Fit", display.of_fit(self))

    @cached_property
    def model(self) -> Model:
        """The model, rebuilt from its keywords. Terms added to ``model.pymc`` are not in it."""
        from bayesirt.model.model import Model

        # Whatever looks mistaken in the data was said when the model was first built.
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return Model(self.data, **self.specification.keywords())

    @property
    def calibration(self) -> Calibration:
        """The draws as plain arrays, chain after chain."""
        return self.parameters.calibration

    @property
    def raw_calibration(self) -> Calibration:
        """The same before any survey adjustment."""
        return self._raw.calibration

    @property
    def quadrature(self) -> Quadrature:
        """The nodes on which the likelihood was verified."""
        lower, upper, size = self.run["grid"]
        return Quadrature(Grid(lower, upper, int(size)), self.run["level"])

    def draws(
        self, metric: Any = None, *, raw: bool = False, estimand: str = "population"
    ) -> xr.Dataset:
        """The draws behind the tables: the items' parameters and the groups' mean, sd and rank.

        Parameters
        ----------
        raw : bool
            Give the draws as sampled, before any survey adjustment.

        Examples
        --------
        >>> import bayesirt as irt
        >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
        >>> list(fit.draws("delta"))
        ['alpha', 'beta', 'mean', 'sd', 'rank']
        """
        import xarray as xr

        view = self.view(metric, None)
        view = replace(view, parameters=self._raw) if raw else view
        source, calibration = view.parameters.dataset, view.parameters.calibration
        groups = group_draws(view, estimand)
        groups["rank"] = group_ranks(groups["mean"])
        coords = {name: source[name].to_numpy() for name in ("chain", "draw", "item", "group")}
        if len(calibration.dimensions) > 1:
            coords["dimension"] = calibration.dimensions.to_numpy()
        else:
            groups = {name: values[..., 0] for name, values in groups.items()}
        shape = source.sizes["chain"], source.sizes["draw"]
        variables: dict[str, Any] = {
            name: (
                ("chain", "draw", unit, "dimension")[: x.ndim + 1],
                x.reshape(*shape, *x.shape[1:]).copy(),
            )
            for unit, part in (("item", item_draws(view)), ("group", groups))
            for name, x in part.items()
        }
        if len(calibration.dimensions) > 1:
            coords["other_dimension"] = coords["dimension"]
            variables["correlation"] = (
                source["correlation"].dims,
                source["correlation"].to_numpy().copy(),
            )
        attrs = {name: view.attrs[name] or "" for name in ("metric", "scale")}
        return xr.Dataset(variables, coords, attrs | {"converged": int(self.converged)})

    def diagnostics(self) -> pd.DataFrame:
        """`r_hat`, `ess_bulk` and `ess_tail` of each parameter that varies, as it was sampled.

        Examples
        --------
        >>> import bayesirt as irt
        >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
        >>> bool(fit.diagnostics()["r_hat"].max() < 1.01)
        True
        """
        frame = (
            self.idata["diagnostics"].to_dataset()[["r_hat", "ess_bulk", "ess_tail"]].to_pandas()
        )
        frame.attrs = {"converged": self.converged, "problems": list(self.run["problems"])}
        return frame.copy()

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the draws, the data and the model to one netCDF file, which ArviZ opens too.

        The file appears only once it is whole. It holds every person's id and answers.

        Raises
        ------
        FileExistsError
            If the file exists and `overwrite` is false.

        Examples
        --------
        >>> import tempfile, bayesirt as irt
        >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     fit.save(f"{folder}/fit.nc")
        """
        storage.write(path, self.specification, self.data, self.idata, overwrite)


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. It can do all that a fresh one can.

    Raises
    ------
    DataError
        If the file is damaged, has a newer format, or is not a saved fit.

    Examples
    --------
    >>> import tempfile, bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/fit.nc")
    ...     irt.load(f"{folder}/fit.nc").items().equals(fit.items())
    True
    """
    return Fit(*storage.read(path))
