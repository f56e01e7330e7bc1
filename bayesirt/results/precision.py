"""The table of test and item information, on any metric."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesirt.measurement.information import item_information, totals
from bayesirt.measurement.margins import Margin, margins_of
from bayesirt.measurement.scales import Scale
from bayesirt.results.summaries import Columns, named
from bayesirt.results.view import View, check_on_metric, numbers, product


def information_table(view: View, at: Any, per_item: bool) -> pd.DataFrame:
    """I(θ)/m′(θ)² and its inverse root, at the θ that each draw gives to a point of the metric."""
    if at is not None:
        check_on_metric("at", at := numbers("at", at), view.metric)
    calibration = view.parameters.estimated
    cells = len(calibration.items) * (100 if at is None else len(at))
    draws = view.summary.thinned(calibration, max(int((4e6 if per_item else 2e8) / cells), 100))
    margins = view.parameters.margins if len(draws) == len(calibration) else margins_of(draws)
    parts = [_of_margin(view, margin, at, per_item) for margin in margins]
    several = len(parts) > 1
    frame = (
        pd.concat(parts, keys=calibration.dimensions, names=["dimension"]) if several else parts[0]
    )
    frame.attrs = view.attrs
    return frame


def _of_margin(view: View, margin: Margin, at: NDArray | None, per_item: bool) -> pd.DataFrame:
    test, scale = margin.calibration, view.metric.on(margin)
    points = _usual_points(view, margin, scale) if at is None else at
    theta = scale.theta_at(points)
    reached = np.isfinite(theta)
    theta = np.where(reached, theta, 0)
    slope = np.where(reached, scale.slopes(theta), np.nan)
    index = pd.Index(points, name=view.metric.name)
    if not per_item:
        return pd.DataFrame(_columns(view, totals(test, theta).information, slope), index)
    columns = _columns(view, item_information(test, theta), slope[..., None])
    return pd.DataFrame(columns, product(index, test.items))


def _columns(view: View, on_theta: NDArray, slope: NDArray) -> Columns:
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        quantities = {"information": on_theta / slope**2, "standard_error": slope / on_theta**0.5}
    columns: Columns = {}
    for name, values in quantities.items():
        columns |= named(name, np.maximum(view.summary(values), 0))
    return columns


def _usual_points(view: View, margin: Margin, scale: Scale) -> NDArray:
    """Points across the population, where the metric rises under every draw."""
    mean, sd = (moment[:200] for moment in margin.theta_moments())
    centre, reach = round(mean.mean() * 10), round(40 * np.sqrt((sd**2).mean() + mean.var()))
    theta = (centre + np.arange(-reach, reach + 1)) / 10
    points = np.arange(1, 100) / 100
    if not view.metric.is_share:
        points = np.unique(view.summary.centre(scale.values(theta)))
    far = np.array([max(margin.grid.lower, -30), min(margin.grid.upper, 30)])
    ends = scale.values(far if margin.calibration.trait.support else np.array([-30.0, 30.0]))
    return points[(points > ends[:, 0].max()) & (points < ends[:, 1].min())]
