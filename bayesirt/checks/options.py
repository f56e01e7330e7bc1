"""Refuse arguments that the checks cannot use."""

from numbers import Integral
from typing import Any

from bayesirt.errors import ModelError
from bayesirt.results.fit import Fit


def require_fit(fit: Any, caller: str) -> None:
    """Only posterior draws can be checked."""
    if not isinstance(fit, Fit):
        raise ModelError(
            f"irt.{caller} needs posterior draws, but was given {type(fit).__name__}. "
            "Pass the result of irt.fit(model) or irt.load(path)."
        )


def require_draws(draws: Any, fewest: int) -> None:
    """A whole number of replicates."""
    if not isinstance(draws, Integral) or isinstance(draws, bool) or int(draws) < fewest:
        raise ModelError(f"draws={draws!r} must be a whole number, at least {fewest}.")
