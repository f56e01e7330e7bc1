"""Result tables as text: each quantity rounded, beside its standard error and interval."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from bayesirt.results.fit import Fit

_SUMMARIES = ("_se", "_lower", "_upper")


def item_parameters(fit: Fit, metric: Any = None, ci_prob: float | None = None) -> pd.DataFrame:
    """`fit.items`, with the family's own parameters too if the metric gives only a location."""
    table = fit.items(metric, ci_prob=ci_prob)
    if "location" not in table:
        return table
    own = fit.items(ci_prob=ci_prob)
    both = own.drop(columns=table.columns, errors="ignore").join(table)
    both.attrs = table.attrs
    return both


def has_comparison(fit: Fit, estimand: str) -> bool:
    """Whether there are groups whose results can differ."""
    pooled = fit.specification.pooling == "complete" and estimand == "population"
    return len(fit.data.groups) > 1 and not pooled


def percent(ci_prob: float) -> str:
    """An interval's probability, as in "89%"."""
    return f"{100 * ci_prob:g}%"


def formatted(table: pd.DataFrame) -> pd.DataFrame:
    """A frame of text, with the index as its first columns. Its headings may repeat."""
    index = table.index.to_frame(index=False)
    columns = [(str(name), list(map(str, labels))) for name, labels in index.items()]
    summaries = {f"{name}{end}" for name in table if f"{name}_se" in table for end in _SUMMARIES}
    for name in table.columns.difference(list(summaries), sort=False):
        if f"{name}_se" in table:
            columns += _quantity(table, name)
        elif name != "flag" or table[name].any():
            columns.append((name, _texts(table[name], _decimals(table[name]))))
    return pd.DataFrame(dict(enumerate(cells for _, cells in columns))).set_axis(
        [heading for heading, _ in columns], axis=1
    )


def _quantity(table: pd.DataFrame, name: str) -> list[tuple[str, list[str]]]:
    decimals = _decimals(table[name])
    value, se, lower, upper = (_texts(table[name + end], decimals) for end in ("", *_SUMMARIES))
    # A value that is fixed has no uncertainty to show.
    varies = (table[f"{name}_se"] > 1e-9).tolist() if decimals else [True] * len(table)
    ends = zip(lower, upper, varies, strict=True)
    interval = [f"[{low}, {high}]" if low and shown else "" for low, high, shown in ends]
    errors = [("SE", [x if shown else "" for x, shown in zip(se, varies, strict=True)])]
    heading = f"{percent(table.attrs['ci_prob'])} interval"
    spread = [*errors * bool(decimals), (heading, interval)] if any(interval) else []
    return [(name, value), *spread]


def _decimals(column: pd.Series) -> int:
    if column.dtype.kind != "f":
        return 0
    return 1 if (column[np.isfinite(column)].abs() >= 100).mean() > 0.2 else 3


def _texts(column: pd.Series, decimals: int) -> list[str]:
    if column.dtype.kind == "b":
        return ["yes" if x else "" for x in column]
    if column.dtype.kind not in "iuf":
        return ["" if pd.isna(x) else str(x) for x in column]
    return ["" if pd.isna(x) else f"{x:z,.{decimals}f}" for x in column]


def by_rank(groups: pd.DataFrame) -> pd.DataFrame:
    """The highest group first, within each dimension. A single group has no rank."""
    if len(groups.index.unique("group")) == 1:
        return groups.drop(columns=["rank", *(f"rank{end}" for end in _SUMMARIES)])
    dimension = groups.index.get_level_values(-1).factorize()[0] * (groups.index.nlevels > 1)
    return groups.iloc[np.lexsort([groups["rank"], dimension])]
