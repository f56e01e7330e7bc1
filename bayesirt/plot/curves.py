"""Functions of the trait: the items' curves, the information, and the metrics themselves."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bayesirt.errors import ModelError, listing
from bayesirt.measurement.curves import probability
from bayesirt.plot import canvas
from bayesirt.plot.axis import TraitAxis, by_dimension, chosen, percent, require_results, trait_axes
from bayesirt.plot.observed import observed_shares
from bayesirt.results.tables import Results

MOST_PANELS = 36
MOST_IN_LEGEND = 12


def items(
    fit: Results,
    metric: Any = None,
    *,
    items: Any = None,
    overlay: bool = False,
    ci_prob: float | None = None,
) -> Figure:
    """Each item's probability of a right answer, with the observed shares as dots.

    Dots far from the curve mean misfit. On a short test they are drawn towards it, because the
    persons are placed by the model; `check` is stricter. An item on several dimensions is shown
    on each, with the others at their means and no dots.

    Parameters
    ----------
    fit : Fit or Estimate
    metric : str, metric or function, optional
        A list of them gives panels for each.
    items : str or list of str, optional
        Names or globs. Of more than 36 panels, 24 are shown, from the easiest to the hardest item.
    overlay : bool
        Draw all the curves in one panel, without dots; of more than 12, without names or bands.
    ci_prob : float, optional

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> [ax.get_title() for ax in irt.plot.items(fit, "delta", items="Item[12]").axes]
    ['Item1', 'Item2']
    """
    grid, parameters = trait_axes(fit, metric, ci_prob), fit.parameters
    wanted = fit.data.items[chosen(fit.data.items, items, "item")]
    if not len(names := wanted.intersection(parameters.estimated.items, sort=False)):
        raise ModelError(f"The items {listing(wanted)} have no estimates, and so no curves.")
    note = f"Bands: {percent(grid[0][0].view.summary.ci_prob)} intervals."
    if overlay:
        note = note if len(names) <= MOST_IN_LEGEND else f"{len(names):,} items, without bands."
        return canvas.finish(_overlaid(grid, names), "Item curves", note, fit.converged)
    note += " Dots: observed shares."
    if len(names) > MOST_PANELS:
        by_ease = fit.data.item_statistics().loc[names, "p_correct"].sort_values(ascending=False)
        note += f" 24 of {len(names):,} items, from easy to hard; choose others with items=."
        names = by_ease.index[np.linspace(0, len(names) - 1, 24).round().astype(int)]
    return canvas.finish(_side_by_side(fit, grid, names), "Item curves", note, fit.converged)


def _probabilities(axis: TraitAxis, theta: NDArray, name: str) -> NDArray:
    """[draw, point]."""
    test = axis.margin.calibration
    i = test.items.get_loc(name)
    return probability(test.slope[:, i] * theta - test.intercept[:, [i]], test.guess[:, [i]])


def _side_by_side(fit: Results, grid: list[list[TraitAxis]], names: Any) -> Figure:
    cells = [
        (d, axis, name)
        for d, row in enumerate(grid)
        for axis in row
        for name in names.intersection(axis.margin.calibration.items, sort=False)
    ]
    figure, axes = canvas.wrapped_panels(len(cells), 3 if len(cells) < 10 else 6, 1.75, 1.55)
    columns, shares = axes[0].get_gridspec().ncols, observed_shares(fit)
    theta = {id(axis): axis.scale.theta_at(axis.points) for row in grid for axis in row}
    for k, (ax, (d, axis, name)) in enumerate(zip(axes, cells, strict=True)):
        curve = axis.summarise(_probabilities(axis, theta[id(axis)], name))
        canvas.band(ax, axis.points, curve.clip(0, 1))
        if name not in axis.margin.crossed:
            level, share = shares[d][:, fit.data.items.get_loc(name)]
            seen = np.isfinite(level)
            x = axis.at(np.where(seen, level, 0))
            ax.plot(x[seen], share[seen], "o", color="black", markersize=2.6)
        canvas.heading(ax, canvas.short(name, 20))
        axis.draw_on(ax, named=len(theta) > 1 or k >= len(cells) - columns)
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        ax.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1] if k % columns == 0 else [])
        ax.set_ylabel("P(right)" * (k % columns == 0), fontsize=9)
    return figure


def _overlaid(grid: list[list[TraitAxis]], names: Any) -> Figure:
    cells = [axis for row in grid for axis in row]
    figure, axes = canvas.wrapped_panels(len(cells), 2 if len(cells) == 4 else 3, 3.7, 3)
    entries = {}
    for ax, axis in zip(axes, cells, strict=True):
        theta = axis.scale.theta_at(axis.points)
        for name in names.intersection(axis.margin.calibration.items, sort=False):
            draws = _probabilities(axis, theta, name)
            if len(names) <= MOST_IN_LEGEND:
                curve, style = axis.summarise(draws), canvas.line_style(names.get_loc(name))
                entries[name] = canvas.band(ax, axis.points, curve.clip(0, 1), **style)
            else:
                faint = {"alpha": min(4 / len(names) ** 0.5, 0.8), "linewidth": 0.7}
                ax.plot(axis.points, axis.view.summary.centre(draws), color=canvas.BLUE, **faint)
        axis.draw_on(ax)
        ax.set_ylim(0, 1)
        ax.set_ylabel("P(right)", fontsize=9)
    if entries:
        canvas.legend(figure, entries)
    return figure


def information(fit: Results, metric: Any = None, *, ci_prob: float | None = None) -> Figure:
    """The test's information, and the standard error of a person who answers every item.

    Where the test is most precise depends on the metric: on θ in the middle, on δ at the ends.

    Parameters
    ----------
    fit : Fit or Estimate
    metric : str, metric or function, optional
        A list of them gives panels for each.
    ci_prob : float, optional

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> len(irt.plot.information(fit, ["theta", "delta"]).axes)
    4
    """
    grid = trait_axes(fit, metric, ci_prob)
    n = len(grid) * len(grid[0])
    figure, axes = canvas.panels(*((1, 2, 3.6, 2.5) if n == 1 else (2, n, 2.5, 2.1)))
    pairs, ci_prob = iter(axes if n == 1 else axes.T), grid[0][0].view.summary.ci_prob
    for column in zip(*grid, strict=True):
        tables = by_dimension(fit.information(column[0].view.metric, ci_prob=ci_prob)).values()
        for axis, table in zip(column, tables, strict=True):
            for ax, name in zip(next(pairs), ("information", "standard_error"), strict=True):
                _precision(ax, axis, table.index.to_numpy(), canvas.interval(table, name))
                ax.set_ylabel(name.replace("_", " ").capitalize(), fontsize=9)
    note = f"For a person who answers every item. Bands: {percent(ci_prob)} intervals."
    return canvas.finish(figure, "Precision of the test", note, fit.converged)


def _precision(ax: Axes, axis: TraitAxis, x: NDArray, values: NDArray) -> None:
    """Either quantity can grow without bound at the ends, which must not flatten the middle."""
    canvas.band(ax, x, values)
    axis.draw_on(ax)
    if len(upper := values[2][np.isfinite(values[2])]):
        low, high = axis.at(axis.theta_grid(1.5, 2))
        middle = values[2][(x >= low) & (x <= high) & np.isfinite(values[2])]
        ax.set_ylim(0, 1.08 * min(upper.max(), 3 * middle.max() if len(middle) else np.inf))


def metrics(
    fit: Results, metrics: Any = None, *, metric: Any = None, ci_prob: float | None = None
) -> Figure:
    """Metrics as functions of θ. Where one is steep, it makes much of small differences.

    Parameters
    ----------
    fit : Fit or Estimate
    metrics : list or dict, optional
        By default δ, τ and ρ. Those between 0 and 1 share a panel. `metric` gives just one.
    ci_prob : float, optional

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> len(irt.plot.metrics(fit).axes[0].lines)
    3
    """
    if (metrics := metric if metrics is None else metrics) is None:
        crossed = any(len(margin.crossed) for margin in require_results(fit).parameters.margins)
        metrics = ["delta", "rho"] if crossed else ["delta", "tau", "rho"]
    grid = trait_axes(fit, metrics, ci_prob)
    labels = ["between 0 and 1" if x.view.metric.is_share else x.metric for x in grid[0]]
    columns = list(dict.fromkeys(labels))
    figure, axes = canvas.panels(len(grid), len(columns), 4.2, 3 if len(grid) == 1 else 2.2)
    entries = {}
    for row, own in zip(axes, grid, strict=True):
        for k, (label, axis) in enumerate(zip(labels, own, strict=True)):
            ax, theta = row[columns.index(label)], axis.theta_grid(4)
            values = axis.summarise(axis.scale.values(theta))
            entries[axis.metric] = canvas.band(ax, theta, values, **canvas.line_style(k))
            ax.set_xlabel(f"{axis.dimension} θ (logit)".strip(), fontsize=9)
            ax.set_ylabel("Value on the metric" if labels.count(label) > 1 else axis.metric, size=9)
    canvas.legend(figure, entries)
    note = f"Bands: {percent(grid[0][0].view.summary.ci_prob)} intervals."
    return canvas.finish(figure, "The metrics against θ", note, fit.converged)
