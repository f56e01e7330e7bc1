"""Turn the survey keywords of `read` into a validated `Design`."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bayesirt.data.design import Design, group_members, nested
from bayesirt.data.names import folded
from bayesirt.data.roles import Roster
from bayesirt.errors import DataError, listing

_FACTORS = {
    "fay": lambda r: 4 / r,
    "brr": lambda r: 1 / r,
    "jk1": lambda r: (r - 1) / r,
    "jk2": lambda r: 1.0,
    "bootstrap": lambda r: 1 / (r - 1),
}


def variance_factor(method: Any, n_replicates: int) -> float:
    """What multiplies the sum of the replicates' squared deviations."""
    if folded(method) in _FACTORS:
        return _FACTORS[folded(method)](n_replicates)
    factor = pd.to_numeric(method, errors="coerce") if isinstance(method, str) else method
    if isinstance(factor, Real) and not isinstance(factor, bool) and 0 < float(factor) < np.inf:
        return float(factor)
    found = "is missing" if method is None else f"is {method!r}"
    raise DataError(
        f"replicate_method= {found}. The kind of replicate weights is never guessed: give one of "
        f"{listing(_FACTORS)}, or the variance factor as a positive number."
    )


def build_design(
    roster: Roster,
    parts: dict[str, np.ndarray],
    method: Any,
    separate_samples: bool | None,
) -> Design | None:
    """A design from whichever of weight, cluster, stratum and replicates `parts` has."""
    groups, group_index = roster.groups, roster.group_index
    cluster, stratum, replicates = map(parts.get, ("cluster", "stratum", "replicates"))
    if method is not None and replicates is None:
        raise DataError("replicate_method= is given without replicates=. Name the weights too.")
    if separate_samples not in (None, True, False):
        raise DataError(f"separate_samples= must be True or False, but is {separate_samples!r}.")
    if not parts:
        return None
    weight = parts.get("weight", np.ones(len(group_index)))
    if cluster is not None and stratum is not None:
        cluster = nested(stratum, cluster)
    if separate_samples is None:
        ids = cluster if stratum is None else stratum
        separate_samples = replicates is None if ids is None else _lie_within(ids, group_index)
    if separate_samples:
        cluster = None if cluster is None else nested(group_index, cluster)
        stratum = None if stratum is None else nested(group_index, stratum)
    factor = 1.0
    if replicates is not None:
        factor = variance_factor(method, replicates.shape[1])
        for group, members in zip(groups, group_members(group_index), strict=True):
            _match_units(replicates, weight, members, group)
    return Design(weight, cluster, stratum, replicates, factor, bool(separate_samples))


def _lie_within(ids: np.ndarray, group_index: np.ndarray) -> bool:
    """Whether no id is shared between groups."""
    return int(nested(group_index, ids).max()) + 1 == len(pd.unique(ids))


def _match_units(
    replicates: np.ndarray, weight: np.ndarray, members: np.ndarray, group: object
) -> None:
    """Put a group's replicates in the units of its weights, or refuse them as someone else's.

    Under every method a person's replicate weights average about their weight, give or take
    the standard error of that average.
    """
    own, copies = weight[members], replicates[members]
    if not own.any():
        return
    n, means, totals = copies.shape[1], copies.mean(axis=1), copies.sum(axis=0)
    if not totals.any():
        raise DataError(f"Every replicate weight is zero in group {str(group)!r}. Correct them.")
    units = totals.mean() / own.sum()
    noise = np.sqrt(max(np.vdot(copies, copies) / n - means @ means, 0) / (n - 1))
    if np.linalg.norm(means - units * own) > 4 * noise + 0.02 * np.linalg.norm(means):
        raise DataError(
            f"The replicate weights do not match the persons' weights in group {str(group)!r}: "
            "a person's replicates should average about their weight. Check that weight= names "
            "the weight they belong to, that the rows are in the same order, and that they are "
            "whole weights and not multipliers."
        )
    if abs(units - 1) > 4 * totals.std(ddof=1) / np.sqrt(n) / own.sum() + 0.02:
        replicates[members] = copies / units
