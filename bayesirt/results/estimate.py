"""A marginal maximum likelihood estimate, with delta-method standard errors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesirt.data.display import as_html, as_text
from bayesirt.measurement.calibration import Calibration
from bayesirt.results import display
from bayesirt.results.draws import Parameters
from bayesirt.results.summaries import DeltaMethod
from bayesirt.results.tables import Results

if TYPE_CHECKING:
    import xarray as xr

    from bayesirt.data.responses import Responses
    from bayesirt.model.specification import Specification


class Estimate(Results):
    """What `irt.mml` returns: the tables of a `Fit`, from the maximum and its curvature.

    Standard errors come from the delta method and intervals are Wald's, with t tails under a
    survey design. Persons are scored with the parameters taken as known.

    Attributes
    ----------
    loglik : float
        The log likelihood at the maximum.
    points : xarray.Dataset
        The maximum as draw 0, then the maximum moved by ``attrs["step"]`` times each column of a
        square root of its covariance.

    Examples
    --------
    >>> import bayesirt as irt
    >>> round(irt.mml(irt.Model(irt.datasets.lsat7())).loglik, 1)
    -2658.8
    """

    def __init__(
        self,
        specification: Specification,
        data: Responses,
        points: xr.Dataset,
        loglik: float,
        run: dict[str, Any],
    ) -> None:
        self.specification, self.data, self.points = specification, data, points
        self.loglik, self.run = float(loglik), run
        self.parameters = Parameters(points, specification, data)

    def __repr__(self) -> str:
        return as_text("Estimate", display.of_estimate(self, self.loglik))

    def _repr_html_(self) -> str:
        return as_html("Estimate", display.of_estimate(self, self.loglik))

    @property
    def scoring_calibration(self) -> Calibration:
        """The maximum, of the items that have estimates."""
        return self.parameters.estimated.take([0])

    def _summary(self, ci_prob: float) -> DeltaMethod:
        degrees = None if self.run.get("df") is None else np.array(self.run["df"], float)
        return DeltaMethod(ci_prob, float(self.points.attrs["step"]), degrees)
