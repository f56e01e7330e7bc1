"""What was read, as text and for notebooks."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

import numpy as np

from bayesirt.errors import listing

if TYPE_CHECKING:
    from bayesirt.data.responses import Responses


def summary(data: Responses) -> dict[str, str]:
    """The facts about the data, by label, as plain text that is not yet escaped."""
    persons = f"{data.n_persons:,}"
    if (data.count != 1).any():
        total = f"{data.count.sum():,.2f}".removesuffix(".00")
        persons = f"{total} in {persons} rows"
    given = np.diff(data.answers.indptr)
    if silent := data.count[given == 0].sum():
        persons += f" ({silent:,.0f} with no answers)"
    facts = {
        "persons": persons,
        "items": f"{data.n_items:,}: {listing(data.items, 5)}",
        "groups": f"{len(data.groups):,}: {listing(data.groups, 5)}",
        "not given": f"{1 - np.average(given, weights=data.count) / data.n_items:.1%}",
        "design": _design(data),
    }
    if data.reading.key:
        facts["key"] = f"applied to {data.items.isin(data.reading.key).sum():,} items"
    if codes := data.reading.codes:
        facts["codes"] = str(codes)
    return facts | {"suspect items": _suspects(data)}


def as_text(title: str, facts: dict[str, str]) -> str:
    """Facts by label as aligned lines. A fact may have several."""
    indented = {label: fact.replace("\n", "\n" + " " * 17) for label, fact in facts.items()}
    return "\n".join([title, *(f"  {label:<14} {fact}" for label, fact in indented.items())])


def as_html(title: str, facts: dict[str, str]) -> str:
    """The same as a table."""
    left = 'style="text-align: left; white-space: pre-line"'
    rows = "".join(
        f"<tr><th {left}>{label}</th><td {left}>{escape(fact)}</td></tr>"
        for label, fact in facts.items()
    )
    # The classes keep MathJax from typesetting a name that holds dollar signs.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f"<caption {left}><b>{title}</b></caption>{rows}</table>"
    )


def _design(data: Responses) -> str:
    design = data.design
    if design is None:
        return "none (unweighted)"
    parts = ["sampling weights" if (design.weight != 1).any() else "equal weights"]
    for label, ids in (("clusters", design.cluster), ("strata", design.stratum)):
        if ids is not None:
            parts.append(f"{np.count_nonzero(np.bincount(ids)):,} {label}")
    if design.replicates is not None:
        parts.append(f"{design.replicates.shape[1]} replicates (variance factor {design.factor:g})")
    if len(data.groups) == 1:
        return ", ".join(parts)
    if design.separate_samples:
        return f"{', '.join(parts)}; the groups are separate samples"
    return f"{', '.join(parts)}; the groups share one sample (else give separate_samples=True)"


def _suspects(data: Responses) -> str:
    flags = data.item_statistics()["flag"]
    found = (
        f"{flag}: {listing(flags.index[flags == flag])}" for flag in flags[flags != ""].unique()
    )
    return "; ".join(found) or "none"
