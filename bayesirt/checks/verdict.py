"""Say what misfits and what to try."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from bayesirt.checks.display import first_few
from bayesirt.errors import listing

if TYPE_CHECKING:
    from bayesirt.checks.check import Check
    from bayesirt.model.specification import Specification

_ITEMS = {
    "flat": "hardly related to the trait. Check the key and the wording, or drop",
    "flatter": "less related to the trait than the model says. {slopes}",
    "steeper": "more related to the trait than the model says. {slopes}",
    "guessing": "answered rightly by too many low scorers, as with guessing. {floor}",
    "easier": "easier than the model says. Free any anchor or tight prior on",
    "harder": "harder than the model says. Free any anchor or tight prior on",
    "irregular": "a curve of another shape than the model's. Look at .rest_scores for",
}


def findings(check: Check, specification: Specification) -> list[str]:
    """One or two sentences for each kind of misfit found."""
    parts = _scores(check), _items(check, specification), _pairs(check), _persons(check)
    return [line for part in (*parts, _groups(check), _lookalikes(check)) for line in part]


def _lookalikes(check: Check) -> Iterator[str]:
    if check.scores["flag"].any() and (check.items["finding"] == "guessing").any():
        yield (
            "Guessing and a skewed trait look alike, so perhaps only one of them is present. Fit "
            "both remedies and compare them with irt.loo."
        )


def _scores(check: Check) -> Iterator[str]:
    if not check.scores["flag"].any():
        return
    moments = check.overall.drop(["guessing", "odd patterns"], level="statistic")
    found = [
        f"{name}{f' of {dimension}' if len(moments) > 4 else ''} {row.observed:.2f} where the "
        f"model expects {row.expected:.2f}"
        for (name, dimension), row in moments[moments["flag"]].iterrows()
    ]
    detail = f" (the estimated traits have {first_few(found)})" if found else ""
    yield (
        f"Scores: their distribution is not the model's{detail}. If the items fit, try "
        'trait="loglinear" or trait="beta" with estimated parameters, or add the groups that the '
        "persons come from."
    )


def _items(check: Check, specification: Specification) -> Iterator[str]:
    two, three = ("lds2", "lds3") if specification.lds else ("2pl", "3pl")
    free = specification.n_parameters
    advice = {
        "slopes": f'Try family="{two}" to free' if free == 1 else "Check any anchor or prior on",
        "floor": f'Try family="{three}" for' if free < 3 else "Widen the prior of c for",
    }
    for finding, text in _ITEMS.items():
        names = _largest(check.items[check.items["finding"] == finding]).index
        if len(names):
            label, pronoun = ("Items", "them") if len(names) > 1 else ("Item", "it")
            yield f"{label} {listing(names)}: {text.format(**advice)} {pronoun}."


def _pairs(check: Check) -> Iterator[str]:
    flagged = _largest(check.pairs)["effect"].items()
    if found := [f"{i!r} with {j!r} ({effect:+.2f})" for (i, j), effect in flagged]:
        yield (
            f"Pairs: the trait does not explain the dependence of {first_few(found)}; these are "
            "excess correlations of residuals. Drop one item of a pair, or give related items a "
            "dimension of their own with dimensions=."
        )


def _persons(check: Check) -> Iterator[str]:
    odd, flagged = check.overall.loc["odd patterns"].iloc[0], check.persons["flag"].sum()
    if odd["flag"] or flagged:
        share = f"about {odd.observed:.1%} where the model expects {max(odd.expected, 0):.1%}"
        yield (
            f"Persons: {flagged:,} flagged in .persons for patterns that are unlikely at any "
            f"trait, as from random or careless responding (such patterns make up {share}). "
            "Refit without them to see whether the results change."
        )


def _groups(check: Check) -> Iterator[str]:
    found = [
        f"{item!r} is {abs(effect):.2f} logits {'easier' if effect > 0 else 'harder'} in "
        f"{str(group)!r}"
        for (group, item), effect in _largest(check.groups)["effect"].items()
    ]
    if found:
        yield (
            f"Groups: some items work differently by group (DIF): {first_few(found)}. Refit "
            "without such items to see whether the groups' results change."
        )


def _largest(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["flag"]].sort_values("effect", key=abs, ascending=False)
