"""Groups against each other: their means, their ranks, and who beats whom."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesirt.errors import ModelError
from bayesirt.plot import canvas
from bayesirt.plot.axis import (
    by_dimension,
    chosen,
    metric_label,
    percent,
    require_results,
    views_of,
)
from bayesirt.results.tables import Results
from bayesirt.results.view import choice

_STATISTICS = {"mean": "mean", "sd": "SD"}


def groups(
    fit: Results,
    metric: Any = None,
    *,
    by: str = "mean",
    groups: Any = None,
    estimand: str = "population",
    ci_prob: float | None = None,
) -> Figure:
    """A forest plot of the groups' means or SDs, the highest at the top.

    Overlapping intervals do not show that two groups are alike: `contrasts` compares them.

    Parameters
    ----------
    fit : Fit or Estimate
    metric : str, metric or function, optional
        A list of them gives a panel for each, in the order of the first.
    by : {"mean", "sd"}
    groups : str or list of str, optional
        Names or globs.
    estimand, ci_prob : optional
        As in `Fit.groups`.

    Examples
    --------
    >>> import bayesirt as irt
    >>> data = irt.datasets.pisa2006().select(groups=["GRC", "KOR"])
    >>> figure = irt.plot.groups(irt.fit(irt.Model(data), random_seed=1), "tau")
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['KOR', 'GRC']
    """
    views, by = views_of(fit, metric, ci_prob), choice("by", by, _STATISTICS)
    kept, cells = chosen(fit.data.groups, groups, "group"), []
    for label, view in views.items():
        table = fit.groups(view.metric, estimand=estimand, ci_prob=ci_prob)
        cells += [(label, *part) for part in by_dimension(table).items()]
    order = kept[np.argsort(-cells[0][2][by].to_numpy()[kept], kind="stable")]
    figure, axes = canvas.panels(1, len(cells), 2.4, canvas.height_of(len(order)))
    for ax, (label, dimension, part) in zip(axes[0], cells, strict=True):
        ax.axvline(part[by].mean(), color=canvas.GREY, linewidth=0.8, linestyle="--")
        canvas.forest(ax, canvas.interval(part, by)[:, order])
        canvas.name_rows(ax, part.index[order])
        canvas.heading(ax, dimension)
        ax.tick_params(labelleft=ax is axes[0, 0])
        ax.set_xlabel(label, fontsize=9)
    design = ", allowing for the survey design" * table.attrs["weighted"]
    note = f"{percent(table.attrs['ci_prob'])} intervals{design}. Dashed: the average."
    return canvas.finish(figure, f"The {_STATISTICS[by]} of each group", note, fit.converged)


def ranks(
    fit: Results,
    metrics: Any = None,
    by: str = "mean",
    *,
    metric: Any = None,
    estimand: str = "population",
    ci_prob: float | None = None,
) -> Figure:
    """How the groups' ranks move from one metric to the next.

    A line that stays within its intervals moves by less than the sampling error of the rank.

    Parameters
    ----------
    fit : Fit or Estimate
    metrics, by, metric, estimand, ci_prob : optional
        As in `Fit.ranks`.

    Examples
    --------
    >>> import bayesirt as irt
    >>> data = irt.datasets.pisa2006().select(groups=["GRC", "KOR"])
    >>> figure = irt.plot.ranks(irt.fit(irt.Model(data), random_seed=1), ["theta", "rho"])
    >>> [label.get_text() for label in figure.axes[0].get_xticklabels()]
    ['θ (logit)', 'ρ (rank score)']
    """
    table = require_results(fit).ranks(
        metrics, by, metric=metric, estimand=estimand, ci_prob=ci_prob
    )
    labels, parts = table.attrs["metric"], by_dimension(table)
    height = canvas.height_of(len(fit.data.groups), 0.2)
    figure, axes = canvas.wrapped_panels(len(parts), 2, 1.3 * len(labels) + 0.5, height)
    for ax, (dimension, part) in zip(axes, parts.items(), strict=True):
        _rank_lines(ax, part.sort_values(labels[0], kind="stable"), labels)
        canvas.heading(ax, dimension)
    note = f"Orange: those that move most, with {percent(table.attrs['ci_prob'])} intervals."
    note = note if table["max_rank_difference"].any() else "No rank moves."
    title = f"Rank of the {_STATISTICS[table.attrs['by']]} on each metric"
    return canvas.finish(figure, title, note, fit.converged)


def _rank_lines(ax: Axes, table: pd.DataFrame, labels: list[str]) -> None:
    """Intervals for every group would hide the lines, so the six that move most get them."""
    moved, x = table["max_rank_difference"].to_numpy(), np.arange(len(labels))
    most = np.argsort(-moved, kind="stable")[:6]
    most = np.sort(most[moved[most] > 0])
    values = np.array([canvas.interval(table, label) for label in labels]) - 1
    ax.plot(x, values[:, 0], "o-", color="#A0A0A0", linewidth=0.9, markersize=2.5)
    for k, row in enumerate(most):
        beside = x + 0.035 * (k - (len(most) - 1) / 2)
        ax.vlines(beside, *values[:, 1:, row].T, color=canvas.ORANGE, alpha=0.3, linewidth=2.5)
        ax.plot(beside, values[:, 0, row], "o-", color=canvas.ORANGE, linewidth=2, markersize=4)
    ranked = zip(table.index, table[labels[0]], strict=True)
    canvas.name_rows(ax, [f"{name} ({rank})" for name, rank in ranked])
    canvas.name_ticks(ax.xaxis, map(metric_label, labels))
    ax.set_xlim(-0.2, len(labels) - 0.8)
    ax.grid(visible=False, axis="y")
    last = table.sort_values(labels[-1], kind="stable")[labels[-1]]
    right = ax.secondary_yaxis("right")
    canvas.name_ticks(right.yaxis, [f"({rank}) {name}" for name, rank in last.items()])
    right.tick_params(labelsize=8.5, length=0)


def contrasts(
    fit: Results,
    metric: Any = None,
    *,
    by: str = "mean",
    groups: Any = None,
    estimand: str = "population",
    ci_prob: float | None = None,
) -> Figure:
    """The probability that the group of a row lies above that of a column.

    Groups are sorted, so the pale blocks on the diagonal are those that cannot be told apart.

    Parameters
    ----------
    fit : Fit or Estimate
    metric, by, groups, estimand, ci_prob : optional
        As in `Fit.contrasts`.

    Examples
    --------
    >>> import bayesirt as irt
    >>> data = irt.datasets.pisa2006().select(groups=["GRC", "KOR"])
    >>> figure = irt.plot.contrasts(irt.fit(irt.Model(data), random_seed=1))
    >>> figure.axes[0].images[0].get_array().tolist()
    [[None, 1.0], [0.0, None]]
    """
    options: dict[str, Any] = {"estimand": estimand, "ci_prob": ci_prob}
    table = require_results(fit).contrasts(metric, by=by, groups=groups, **options)
    if table.empty:
        raise ModelError("Contrasts need two groups or more. Give group= to irt.read.")
    parts, n = by_dimension(table), len(table.index.unique("first"))
    side = max(canvas.height_of(n, 0.19 if n < 40 else 0.14), 3.2)
    figure, axes = canvas.wrapped_panels(len(parts), 3 if n < 15 else 1, side + 0.6, side)
    for ax, (dimension, part) in zip(axes, parts.items(), strict=True):
        order = part["difference"].groupby("first", sort=False).mean().sort_values().index[::-1]
        matrix = part["p_greater"].unstack().loc[order, order]
        image = canvas.heat_map(ax, matrix, 0, 1)
        canvas.heading(ax, dimension)
        for (row, column), p in np.ndenumerate(matrix.to_numpy() if n <= 8 else np.empty((0, 0))):
            colour = "white" if abs(p - 0.5) > 0.3 else "black"
            text = f"{p:.2f}" if np.isfinite(p) else ""
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize=8.5)
    figure.colorbar(image, ax=list(axes), shrink=min(3 / side, 0.8), label="P(row > column)")
    note = f"By the {_STATISTICS[table.attrs['by']]} on {metric_label(table.attrs['metric'])}."
    return canvas.finish(figure, "Which group lies above which", note, fit.converged)
