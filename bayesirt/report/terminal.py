"""A fit's verdict and main table, for the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from bayesirt.report.tables import by_rank, formatted, has_comparison
from bayesirt.results.display import of_fit

if TYPE_CHECKING:
    from bayesirt.results.fit import Fit

MOST_ROWS = 100


def summary(fit: Fit, items: pd.DataFrame, groups: pd.DataFrame) -> str:
    """The groups or, if there is nothing to compare, the items; then how the fit went."""
    compared = has_comparison(fit, groups.attrs["estimand"])
    name, table = ("groups", by_rank(groups)) if compared else ("items", items)
    shown = table.drop(columns=["p_correct", "item_rest_correlation"], errors="ignore")
    parts = [f"{name.capitalize()} on the {table.attrs['metric']} metric", _aligned(shown, name)]
    if fit.specification.dimensions:
        correlations = fit.correlations(ci_prob=table.attrs["ci_prob"])
        parts += ["", _aligned(correlations, name)]
    facts = of_fit(fit)
    return "\n".join([*parts, "", weighting(fit), f"Converged: {facts['converged']}"])


def weighting(fit: Fit) -> str:
    """Whether the fit allows for a survey design, as a sentence."""
    if fit.data.design is None:
        return "The fit is unweighted: it treats the persons as a simple random sample."
    if (fit.data.design.weight == 1).all():
        return "The fit is unweighted, but its intervals respect the survey design."
    return "The fit is weighted, and its intervals respect the survey design."


def _aligned(table: pd.DataFrame, name: str) -> str:
    text = formatted(table.head(MOST_ROWS))
    columns = []
    for position, (heading, cells) in enumerate(text.items()):
        printable = [x if x.isprintable() else repr(x) for x in (str(heading), *cells)]
        is_name = position < table.index.nlevels or heading == "flag"
        width = max(map(len, printable))
        columns.append([x.ljust(width) if is_name else x.rjust(width) for x in printable])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    rest = len(table) - MOST_ROWS
    return "\n".join(lines + [f"... and {rest:,} more in {name}.csv"] * (rest > 0))
