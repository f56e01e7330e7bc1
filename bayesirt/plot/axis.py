"""A metric as the axis of a plot: its name, its range, and the draws along it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import NDArray

from bayesirt.data.names import Names
from bayesirt.errors import ModelError
from bayesirt.measurement.margins import Margin, margins_of
from bayesirt.measurement.scales import Scale
from bayesirt.plot.canvas import short
from bayesirt.results.tables import Results
from bayesirt.results.view import View

MOST_DRAWS = 500
_LABELS = {
    "theta": "θ (logit)",
    "delta": "δ (latent D-score)",
    "tau": "τ (true score)",
    "rho": "ρ (rank score)",
    "xi": "ξ (arc length)",
    "linear": "scale score",
    "true_score": "true score on the reference test",
    "rank_score": "rank in the reference population",
}


def metric_label(name: str) -> str:
    """What an axis calls a metric."""
    return _LABELS.get(name, short(name))


def percent(ci_prob: float) -> str:
    """An interval's probability, as a caption gives it."""
    return f"{100 * ci_prob:g}%"


def require_results(fit: Any) -> Results:
    """Refuse what has no tables to draw."""
    if not isinstance(fit, Results):
        raise ModelError(
            f"This plot needs a fitted model, but was given {type(fit).__name__}. "
            "Pass the result of irt.fit, irt.mml or irt.load."
        )
    return fit


def views_of(fit: Any, metric: Any, ci_prob: float | None) -> dict[str, View]:
    """A view by label for one metric, or for each of a list or dict of them."""
    fit = require_results(fit)
    if isinstance(metric, Mapping) and metric:
        return {metric_label(str(name)): fit.view(m, ci_prob) for name, m in metric.items()}
    views: dict[str, View] = {}
    for k, each in enumerate(metric if isinstance(metric, list | tuple) and metric else [metric]):
        view = fit.view(each, ci_prob)
        label = metric_label(view.metric.name)
        views[f"{label} {k + 1}" if label in views else label] = view
    return views


def chosen(names: pd.Index, patterns: Any, kind: str) -> NDArray:
    """The positions of the items or groups that an option names; by default all."""
    if patterns is None:
        return np.arange(len(names))
    if not len(found := Names(names, kind).match(patterns, f"{kind}s")):
        raise ModelError(f"{kind}s= is empty. Name at least one {kind}, or leave it out.")
    return np.array(found)


def by_dimension(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each dimension's rows under its name; a table with one dimension, under none."""
    if "dimension" not in table.index.names:
        return {"": table}
    parts = table.groupby("dimension", sort=False)
    return {short(name): part.droplevel("dimension") for name, part in parts}


@dataclass(frozen=True)
class TraitAxis:
    """One dimension on one metric."""

    view: View
    margin: Margin
    metric: str
    dimension: str

    @property
    def label(self) -> str:
        """The metric, after the dimension if there are several."""
        return f"{self.dimension}: {self.metric}" if self.dimension else self.metric

    @cached_property
    def scale(self) -> Scale:
        """The metric under each draw."""
        return self.view.metric.on(self.margin)

    def theta_grid(self, sds: float, size: int = 121) -> NDArray:
        """Values of θ up to this many SDs from the mean of the whole population."""
        mean, sd = (self.view.summary.centre(x) for x in self.margin.theta_moments())
        return mean.mean() + np.sqrt((sd**2).mean() + mean.var()) * np.linspace(-sds, sds, size)

    def at(self, theta: NDArray) -> NDArray:
        """The estimate of the metric at these θ."""
        return self.view.summary.centre(self.scale.values(theta))

    @cached_property
    def points(self) -> NDArray:
        """Where to draw a curve. A bounded metric is followed further, to reach its ends."""
        return np.unique(self.at(self.theta_grid(7 if self.view.metric.is_share else 4)))

    def summarise(self, values: NDArray) -> NDArray:
        """[3, ...]: the estimate and interval of values[draw, ...]."""
        return self.view.summary(values)[[0, 2, 3]]

    def draw_on(self, ax: Axes, named: bool = True) -> None:
        """Make this the horizontal axis."""
        ax.set_xlim((0, 1) if self.view.metric.is_share else tuple(self.points[[0, -1]]))
        ax.set_xlabel(self.label * named, fontsize=9)


def trait_axes(fit: Any, metric: Any, ci_prob: float | None) -> list[list[TraitAxis]]:
    """By dimension and metric. Bands are smooth enough with a few hundred draws."""
    views = views_of(fit, metric, ci_prob)
    first = next(iter(views.values()))
    draws = first.summary.thinned(first.parameters.estimated, MOST_DRAWS)
    names = [short(name) for name in draws.dimensions] if len(draws.dimensions) > 1 else [""]
    return [
        [TraitAxis(view, margin, label, name) for label, view in views.items()]
        for name, margin in zip(names, margins_of(draws), strict=True)
    ]
