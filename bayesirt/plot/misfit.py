"""The predictive checks: the data against what the model replicates."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bayesirt.checks.check import Check
from bayesirt.checks.check import check as run_checks
from bayesirt.checks.reference import band
from bayesirt.errors import ModelError
from bayesirt.plot import canvas
from bayesirt.plot.axis import chosen, percent
from bayesirt.results.fit import Fit
from bayesirt.results.view import choice

MOST_ROWS = 30
MOST_SCORES = 61


def check(
    check: Check | Fit, which: str | None = None, *, items: Any = None, ci_prob: float | None = None
) -> Figure:
    """The predictive checks, all in one figure or one at a time. Flags are orange or crossed.

    They concern answers and scores, and so are the same on every metric. Of a long test, the
    items that fit worst are shown.

    Parameters
    ----------
    check : Check or Fit
        The result of `irt.check`, or a fit to run it on.
    which : {"scores", "items", "pairs", "persons", "groups", "rest_scores"}, optional
        The table to draw. "rest_scores" gives each item's observed and replicated shares.
    items : str or list of str, optional
        For "rest_scores": names or globs. By default the 12 that fit worst.
    ci_prob : float, optional
        Of the bands, if the checks are run here.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> irt.plot.check(irt.check(fit), "scores").axes[0].get_xlabel()
    'Number right'
    """
    which = which and choice("which", which, [*_PANELS, "rest_scores"])
    result = check if isinstance(check, Check) else run_checks(check, ci_prob=ci_prob)
    if ci_prob not in (None, result.ci_prob):
        raise ModelError(f"These checks have ci_prob={result.ci_prob}. Give it to irt.check.")
    bands = f"Bands: {percent(result.ci_prob)} of the replicates."
    if which == "rest_scores":
        title, note = "Share right by rest score", f"Dots: observed. {bands}"
        return canvas.finish(_rest_scores(result, items), title, note, result.converged)
    names = [which] if which else list(_PANELS)
    if not which and len(result.groups) == len(result.items):
        names.remove("groups")
    tall = len(result.items) > 15 and which not in ("scores", "persons")
    size = (6 if which else 4.6), (4.6 if tall else 2.9)
    figure, axes = canvas.wrapped_panels(len(names), 3 if len(names) > 4 else 2, *size)
    for ax, name in zip(axes, names, strict=True):
        _PANELS[name](ax, result)
    note = bands if which == "scores" else "" if which else f"{result.headline} {bands}"
    return canvas.finish(figure, "The data against the model", note, result.converged)


def _worst(table: pd.DataFrame, most: int) -> pd.DataFrame:
    """Flagged rows first, then the largest effects."""
    table = table.assign(size=table["effect"].abs()).dropna(subset="size")
    return table.sort_values(["flag", "size"], ascending=False, kind="stable").head(most)


def _of(shown: int, every: int) -> str:
    return f" (worst {shown} of {every:,} items)" if shown < every else ""


def _scores(ax: Axes, result: Check) -> None:
    table = result.scores if len(result.scores) <= MOST_SCORES else _in_ranges(result)
    flagged = table[table["flag"]]
    line = canvas.band(ax, table.index, canvas.interval(table, "expected"))
    dots = ax.plot(table["observed"], "o", color="black", markersize=3.5)
    ax.plot(flagged["observed"], "X", color=canvas.ORANGE, markersize=7)
    ax.legend([*dots, line], ["Observed", "Replicated"], frameon=False, fontsize=8.5)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("Number right", fontsize=9)
    ax.set_ylabel("Share of persons", fontsize=9)
    ax.set_ylim(bottom=0)
    canvas.heading(ax, "Scores")


def _in_ranges(result: Check) -> pd.DataFrame:
    """On a long test few persons have any one score, so neighbouring scores are joined."""
    table, shares = result.scores, result.replicated_scores
    width = -(-len(table) // 25)
    middle = table.index.to_numpy() // width * width + (width - 1) / 2
    # The table's intervals are wider than the replicates' by what a survey design adds.
    own = np.diff(canvas.interval(table, "expected")[1:], axis=0).sum()
    plain = np.diff(band(shares.to_numpy(), 1.0, result.ci_prob), axis=0).sum()
    effect = (own / plain) ** 2 if plain else 1.0
    lower, upper = band(shares.T.groupby(middle).sum().to_numpy().T, effect, result.ci_prob)
    joined = table.groupby(middle).agg({"observed": "sum", "expected": "sum", "flag": "any"})
    return joined.assign(expected_lower=lower, expected_upper=upper)


def _items(ax: Axes, result: Check) -> None:
    table = _worst(result.items, MOST_ROWS)
    colours = np.where(table["flag"], canvas.ORANGE, "#A0A0A0")
    bars = ax.barh(range(len(table)), table["effect"], color=colours, height=0.7)
    ax.bar_label(bars, list(table["finding"]), padding=3, fontsize=7.5)
    canvas.name_rows(ax, table.index)
    ax.tick_params(axis="y", labelsize=8.5 if len(table) < 20 else 7)
    ax.margins(x=0.2)
    ax.set_xlabel("Gap between observed and expected shares (RMS)", fontsize=9)
    canvas.heading(ax, "Items" + _of(len(table), len(result.items)))


def _matrix(ax: Axes, table: pd.DataFrame, rows: Any, columns: Any, least: float, of: str) -> None:
    """Effects by the two levels of the index, with a cross on each flag."""
    cells = pd.MultiIndex.from_product([rows, columns])
    effect = pd.DataFrame(table["effect"].reindex(cells).to_numpy().reshape(len(rows), -1))
    flag = table["flag"].reindex(cells, fill_value=False).to_numpy().reshape(effect.shape)
    # An unflagged effect can be huge by chance, as for an item that nearly all solve.
    reach = effect.abs().to_numpy()[flag].max(initial=least)
    named = effect.set_axis(rows).set_axis(columns, axis=1)
    image = canvas.heat_map(ax, named, -reach, reach, MOST_ROWS)
    cross: dict[str, Any] = {"markersize": 6 if len(rows) > 15 else 9, "mec": "white", "mew": 0.7}
    ax.plot(*np.nonzero(flag)[::-1], "X", color="black", **cross)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0.15, 0.03, 0.7)))
    bar.set_label(of, fontsize=9)
    bar.ax.tick_params(labelsize=8)


def _suspects(result: Check, table: pd.DataFrame, levels: list[str]) -> pd.Index:
    """The items in the worst rows of a table, in the order of the test."""
    worst = _worst(table, len(table)).index.to_frame()[levels].to_numpy().ravel()
    every = result.items.index
    return every[every.isin(pd.unique(worst)[:MOST_ROWS])] if len(every) > MOST_ROWS else every


def _pairs(ax: Axes, result: Check) -> None:
    names = _suspects(result, result.pairs, ["first", "second"])
    both = pd.concat([result.pairs, result.pairs.swaplevel()])
    _matrix(ax, both, names, names, 0.2, "Residual correlation, less expected")
    canvas.heading(ax, "Item pairs" + _of(len(names), len(result.items)))


def _groups(ax: Axes, result: Check) -> None:
    names, table = _suspects(result, result.groups, ["item"]), result.groups
    groups = table.index.unique("group")
    if some := len(groups) > MOST_ROWS:
        groups = groups[groups.isin(_worst(table, len(table)).index.unique("group")[:MOST_ROWS])]
    _matrix(ax, table.swaplevel(), names, groups, 0.6, "Logits easier than in other groups")
    title = f"Items in the {MOST_ROWS} worst groups" if some else "Items by group"
    canvas.heading(ax, title + _of(len(names), len(result.items)))


def _persons(ax: Axes, result: Check) -> None:
    table = result.persons.dropna(subset="effect")
    bins = np.histogram_bin_edges(table["effect"], 40).tolist()
    ax.hist(table["effect"], bins, color="#A0A0A0")
    ax.hist(table["effect"][table["flag"]], bins, color=canvas.ORANGE)
    ax.set_xlabel("Person fit lz* (negative: unlikely answers)", fontsize=9)
    ax.set_ylabel("Rows of the data", fontsize=9)
    canvas.heading(ax, f"Persons ({int(table['flag'].sum()):,} flagged)")


def _rest_scores(result: Check, items: Any) -> Figure:
    table = result.items.iloc[chosen(result.items.index, items, "item")]
    if (table := _worst(table, 12 if items is None else 36)).empty:
        raise ModelError(f"items={items!r} names only items that nobody answered.")
    figure, axes = canvas.wrapped_panels(len(table), 4 if len(table) > 6 else 3, 2.1, 1.8)
    for ax, (name, row) in zip(axes, table.iterrows(), strict=True):
        own = result.rest_scores.loc[name]
        canvas.band(ax, own["rest_score"], canvas.interval(own, "expected").clip(0, 1))
        colour = canvas.ORANGE if row["flag"] else "black"
        ax.plot(own["rest_score"], own["observed"], "o", color=colour, markersize=3.5)
        canvas.heading(ax, canvas.short(name, 18) + f": {row['finding']}" * row["flag"])
        ax.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        ax.set_xlabel("Rest score", fontsize=9)
    return figure


_PANELS: dict[str, Callable[[Axes, Check], None]] = {
    "scores": _scores,
    "items": _items,
    "persons": _persons,
    "pairs": _pairs,
    "groups": _groups,
}
