"""Where the persons are: the groups' distributions, and their place among the items."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import logsumexp

from bayesirt.plot import canvas
from bayesirt.plot.axis import (
    TraitAxis,
    by_dimension,
    chosen,
    metric_label,
    percent,
    require_results,
    trait_axes,
)
from bayesirt.results.tables import Results

MOST_OVERLAID = 4


def traits(
    fit: Results, metric: Any = None, *, groups: Any = None, ci_prob: float | None = None
) -> Figure:
    """The fitted density of the trait in each group.

    Up to four groups are overlaid. More are stacked, the highest mean at the top.

    Parameters
    ----------
    fit : Fit or Estimate
    metric : str, metric or function, optional
        A list of them gives a panel for each.
    groups : str or list of str, optional
        Names or globs.
    ci_prob : float, optional

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> irt.plot.traits(fit, "delta").axes[0].get_xlim() == (0, 1)
    True
    """
    cells = [axis for row in trait_axes(fit, metric, ci_prob) for axis in row]
    kept = chosen(fit.data.groups, groups, "group")
    stacked = len(kept) > MOST_OVERLAID
    height = canvas.height_of(len(kept), 0.22) if stacked else 2.6
    figure, axes = canvas.wrapped_panels(len(cells), 4, 3, height)
    for ax, axis in zip(axes, cells, strict=True):
        x, names = _evenly(axis), fit.data.groups[kept]
        values = np.stack([axis.summarise(f) for f in _densities(axis, x, kept)], axis=1).clip(0)
        axis.draw_on(ax)
        if stacked:
            _ridges(ax, x, values, names)
            continue
        lines = [canvas.band(ax, x, values[:, k], **canvas.line_style(k)) for k in range(len(kept))]
        ax.set_ylim(0, _ceiling(values[2]))
        ax.set_ylabel("Density", fontsize=9)
    if not stacked and len(fit.data.groups) > 1:
        canvas.legend(figure, dict(zip(names, lines, strict=True)))
    note = f"Bands: {percent(cells[0].view.summary.ci_prob)} intervals."
    note += " Dots: the means, each on its group's baseline." * stacked
    return canvas.finish(figure, "Distribution of the trait", note, fit.converged)


def _evenly(axis: TraitAxis, size: int = 120) -> NDArray:
    """The middles of equal cells on the metric, where its slope is not yet 0."""
    return np.linspace(axis.points[0], axis.points[-1], 2 * size + 1)[1::2]


def _densities(axis: TraitAxis, x: NDArray, groups: NDArray) -> Iterator[NDArray]:
    """Each group's density f(θ)/m′(θ) at the points x of the metric, [draw, point]."""
    test = axis.margin.calibration
    trait, grid, theta = test.trait, test.population_grid(), axis.scale.theta_at(x)
    low, high = trait.support or (-np.inf, np.inf)
    theta = np.where(inside := (theta > low) & (theta < high), theta, 0)
    stretch = inside / np.maximum(axis.scale.slopes(theta), 1e-100)
    features = trait.features(theta.ravel()).reshape(-1, *theta.shape).swapaxes(0, 1)
    for group in groups:
        natural = trait.natural(test.population[:, group, 0], grid)
        area = logsumexp(natural @ trait.features(grid.nodes), axis=1, b=grid.step, keepdims=True)
        yield np.exp((natural[:, None] @ features)[:, 0] - area) * stretch


def _ceiling(densities: NDArray) -> float:
    """The top of a panel. A spike at the end of a bounded metric may run past it."""
    return 1.08 * min(densities.max(), 3 * np.quantile(densities, 0.95, axis=-1).max())


def _ridges(ax: Axes, x: NDArray, values: NDArray, names: pd.Index) -> None:
    means = values[0] @ x / values[0].sum(axis=1)
    order = np.argsort(-means, kind="stable")
    rise = max(1.6, len(names) / 60)
    heights = values * rise / np.median(np.quantile(values[0], 0.95, axis=1))
    for row, k in enumerate(order):
        centre, lower, upper = row - heights[:, k].clip(0, 2 * rise)
        ax.fill_between(x, row, centre, color="#E8F1F8", alpha=0.8, linewidth=0, zorder=2)
        ax.fill_between(x, lower, upper, color=canvas.BLUE, alpha=0.3, linewidth=0, zorder=2)
        ax.plot(x, centre, color=canvas.BLUE, linewidth=0.8, zorder=2)
    ax.plot(means[order], np.arange(len(order)), "o", color="black", markersize=2.5)
    canvas.name_rows(ax, names[order])
    ax.set_ylim(top=-1.5 * rise)


def persons(fit: Results, metric: Any = None, *, ci_prob: float | None = None) -> Figure:
    """The person-item map: the persons' scores above, and the items' locations below.

    A stretch with many persons and no items is one where the test measures poorly. The scores
    (EAPs) are shrunk, so they spread less than the population, which is drawn over them. Groups
    count equally in both. An item on several dimensions has no location, and is left out.

    Parameters
    ----------
    fit : Fit or Estimate
    metric : str, metric or function, optional
    ci_prob : float, optional

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> irt.plot.persons(fit).axes[1].get_yticklabels()[0].get_text()
    'Item4'
    """
    data, view = require_results(fit).data, fit.view(metric, ci_prob)
    cells = [row[0] for row in trait_axes(fit, view.metric, ci_prob)]
    scores = fit.persons(view.metric)["score"].to_numpy().reshape(data.n_persons, -1)
    weight = data.weight * (np.diff(data.answers.indptr) > 0)
    weight = weight / np.maximum(np.bincount(data.group_index, weight), 1e-300)[data.group_index]
    lower = canvas.height_of(max(len(axis.margin.calibration.items) for axis in cells), 0.16)
    figure, axes = canvas.panels(
        2, len(cells), 6 if len(cells) == 1 else 3.8, (1.6 + lower) / 2,
        sharex="col", height_ratios=[1.6, lower],
    )  # fmt: skip
    for (above, below), axis, own in zip(axes.T, cells, scores.T, strict=True):
        x, groups = _evenly(axis), np.arange(len(data.groups))
        mixture = np.asarray(sum(_densities(axis, x, groups))) / len(groups)
        bins = np.linspace(axis.points[0], axis.points[-1], 41)
        heights, _, bars = above.hist(own, bins, weights=weight, density=True, color=canvas.PALE)
        line = canvas.band(above, x, values := axis.summarise(mixture).clip(0))
        above.set_ylim(0, max(_ceiling(values[2]), 1.08 * heights.max()))
        above.set_ylabel("Persons", fontsize=9)
        above.set_yticks([])
        _locations(below, axis)
    canvas.legend(figure, {"Persons' scores": bars[0], "Fitted population": line})
    note = (
        f"Items lie where their curves are halfway up. {percent(view.summary.ci_prob)} intervals."
    )
    return canvas.finish(figure, "Persons and items", note, fit.converged)


def _locations(ax: Axes, axis: TraitAxis) -> None:
    test = axis.margin.calibration
    values = axis.summarise(axis.scale.values(test.intercept / test.slope[..., 0]))
    order = np.argsort(-values[0], kind="stable")
    order = order[~test.items.isin(axis.margin.crossed)[order]]
    canvas.forest(ax, values[:, order], color=canvas.ORANGE)
    canvas.name_rows(ax, test.items[order])
    axis.draw_on(ax)
    if not axis.view.metric.is_share:
        # Items beyond the persons are what the map is for, but a flat one can lie anywhere.
        (low, high), room = ax.get_xlim(), np.ptp(axis.points) / 40
        far = np.clip(np.append(values[0], [low, high]), 2 * low - high, 2 * high - low)
        ax.set_xlim(far.min() - room, far.max() + room)


def levels(fit: Results, cuts: Any, metric: Any = None, *, ci_prob: float | None = None) -> Figure:
    """Each group's shares at the proficiency levels, as stacked bars.

    Parameters
    ----------
    fit : Fit or Estimate
    cuts : list or dict
        As in `Fit.levels`.
    metric : str, metric or function, optional
    ci_prob : float, optional
        Of the whiskers, which show how uncertain each boundary between two levels is.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> [round(float(bar.get_width()), 2) for bar in irt.plot.levels(fit, [0, 1]).axes[0].patches]
    [0.5, 0.34, 0.16]
    """
    table = require_results(fit).levels(cuts, metric, ci_prob=ci_prob)
    names, parts, groups = table.index.unique("level"), by_dimension(table), fit.data.groups
    edges = [fit.levels([cut], metric, ci_prob=ci_prob)[::2] for cut in table.attrs["cuts"]]
    colours = colormaps["Blues"](np.linspace(0.15, 0.85, len(names)))
    figure, axes = canvas.wrapped_panels(len(parts), 3, 4.2, canvas.height_of(len(groups), 0.2))
    for ax, (dimension, part) in zip(axes, parts.items(), strict=True):
        shares = part["share"].to_numpy().reshape(len(groups), -1)
        order, rows = np.argsort(shares[:, 0], kind="stable"), np.arange(len(groups))
        left = (shares.cumsum(axis=1) - shares)[order]
        bars = [
            ax.barh(rows, shares[order, k], left=left[:, k], color=colour)
            for k, colour in enumerate(colours)
        ]
        for edge in edges:
            ends = canvas.interval(by_dimension(edge)[dimension], "share")[1:, order]
            ax.hlines(rows, *ends, color="black", linewidth=1)
        canvas.name_rows(ax, groups[order])
        canvas.heading(ax, dimension)
        ax.set_xlim(0, 1)
        ax.set_xlabel("Share of the population", fontsize=9)
    labels = [name if isinstance(name, str) else f"Level {name}" for name in names]
    canvas.legend(figure, {label: bar[0] for label, bar in zip(labels, bars, strict=True)})
    at = ", ".join(f"{cut:g}" for cut in table.attrs["cuts"])
    note = f"Cuts at {at} on {metric_label(table.attrs['metric'])}. "
    note += f"Whiskers: {percent(table.attrs['ci_prob'])} intervals."
    return canvas.finish(figure, "Proficiency levels", note, fit.converged)
