"""Whether two programs gave the same answer. Times are compared only if they did."""

from dataclasses import dataclass

import numpy as np

# Over a thousand parameters, chance alone gives gaps of 3.5 Monte Carlo errors.
MONTE_CARLO_ERRORS = 5.0
SPREAD_FACTOR = 1.25
ENOUGH_ESS = 20


@dataclass(frozen=True)
class Agreement:
    holds: bool
    text: str


def posteriors(ours: dict, theirs: dict) -> Agreement:
    """Compare each parameter's `mean` and `sd`, allowing for each side's `ess_bulk`."""
    (mean, sd, ess), (other_mean, other_sd, other_ess) = (
        [np.asarray(side[name], float) for name in ("mean", "sd", "ess_bulk")]
        for side in (ours, theirs)
    )
    error = sd * np.sqrt(1 / ess + 1 / np.fmax(other_ess, 1))
    gap = np.max(np.abs(mean - other_mean) / error)
    holds, text = bool(gap < MONTE_CARLO_ERRORS), f"means within {gap:.1f} Monte Carlo errors"
    if not np.median(other_ess) >= ENOUGH_ESS:
        return Agreement(holds, f"{text}, on few draws")
    ratio = np.median(other_sd / sd)
    holds = holds and bool(1 / SPREAD_FACTOR < ratio < SPREAD_FACTOR)
    return Agreement(holds, f"{text}, SDs ×{ratio:.2f}")


def points(ours: dict, theirs: dict, tolerance: float) -> Agreement:
    """Compare estimates by their difference, and standard errors (`*_se`) by their ratio."""
    gaps = [
        np.abs(np.asarray(x) / ours[name] - 1 if name.endswith("_se") else x - ours[name]).max()
        for name, x in theirs.items()
    ]
    gap = np.max(gaps)
    return Agreement(bool(gap <= tolerance), f"within {gap:.2g}")
