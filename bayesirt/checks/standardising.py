"""One scale for fits that fix theirs differently: mean 0 and SD 1 in each draw's population."""

from dataclasses import dataclass

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayesirt.measurement.margins import Margin
from bayesirt.measurement.metrics import Metric, TrueScore
from bayesirt.measurement.scales import Scale
from bayesirt.results.fit import Fit


@dataclass(frozen=True)
class Standardised(Metric):
    """A metric of (θ − mean)/SD, where those are of the groups' equal-weight mixture."""

    metric: Metric

    def __post_init__(self) -> None:
        vars(self).update(name=self.metric.name, is_share=self.metric.is_share)

    def on(self, margin: Margin) -> Scale:
        inner = self.metric.on(margin)
        mean, sd = (moment[:, None] for moment in _mixture(*margin.theta_moments()))
        return Scale(
            lambda x: inner.values((x - mean) / sd),
            lambda x: inner.slopes((x - mean) / sd) / sd,
            lambda y: mean + sd * inner.theta_at(y[0]),
        )


def standardised(metric: Metric) -> Metric:
    """Metrics that are built from the fit's own items or population have no scale to change."""
    own_items = isinstance(metric, TrueScore) and metric.table is None
    return metric if own_items or metric.name in ("rho", "xi") else Standardised(metric)


def with_standard_items(fit: Fit) -> Fit:
    """The fit with its item parameters, and nothing else, moved to the standard scale."""
    draws, calibration = fit.idata["posterior"].to_dataset(), fit.calibration
    dims = ["chain", "draw", *["dimension"] * ("dimension" in draws["a"].dims)]
    mean, sd = (
        xr.DataArray(moment.reshape([draws.sizes[dim] for dim in dims]), dims=dims)
        for moment in _mixture(*calibration.trait.moments(calibration.population))
    )
    if "dimension" in dims:
        moved = {"d": draws["d"] - (draws["a"] * mean).sum("dimension")}
    else:
        moved = {"b": (draws["b"] - mean) / sd}
    idata = fit.idata.copy()
    idata["posterior"] = draws.assign(moved | {"a": draws["a"] * sd})
    return Fit(fit.specification, fit.data, idata)


def _mixture(mean: NDArray, sd: NDArray) -> tuple[NDArray, NDArray]:
    return mean.mean(axis=1), np.sqrt((sd**2).mean(axis=1) + mean.var(axis=1))
