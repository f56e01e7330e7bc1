"""Plots of a fit, each named after the table that it shows.

Each function returns a Matplotlib figure that pyplot does not hold on to. It appears when it ends
a notebook cell; in a script, call its ``savefig(path)`` or ``show()``. Wherever a plot takes
`metric` and `ci_prob`, they mean what they do in the tables. The results of `irt.mml` can be drawn
too, with delta-method bands.
"""

from bayesirt.plot.comparisons import contrasts, groups, ranks
from bayesirt.plot.curves import information, items, metrics
from bayesirt.plot.influence import prior_study, priors, sensitivity
from bayesirt.plot.misfit import check
from bayesirt.plot.populations import levels, persons, traits

__all__ = [
    "check",
    "contrasts",
    "groups",
    "information",
    "items",
    "levels",
    "metrics",
    "persons",
    "prior_study",
    "priors",
    "ranks",
    "sensitivity",
    "traits",
]
