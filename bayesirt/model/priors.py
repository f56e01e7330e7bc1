"""Priors as data, and the table of defaults."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesirt.errors import ModelError


class Prior:
    """A PyMC distribution, by name, with its parameters.

    A parameter is a number, a list with one number per item, or another `Prior`, which makes the
    items exchangeable: they share that parameter, and it is estimated.

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.Prior("LogNormal", mu=irt.Prior("Normal", mu=0, sigma=1), sigma=0.5)
    LogNormal(mu=Normal(mu=0, sigma=1), sigma=0.5)
    """

    def __init__(self, distribution: str, **parameters: Any) -> None:
        self.distribution = distribution
        self.parameters = {
            name: as_prior(value, f"{name} of the {distribution} prior")
            for name, value in parameters.items()
        }

    def __repr__(self) -> str:
        parameters = (f"{name}={describe(value)}" for name, value in self.parameters.items())
        return f"{self.distribution}({', '.join(parameters)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and as_data(self) == as_data(other)

    def __hash__(self) -> int:
        return hash(self.distribution)


def as_prior(value: Any, name: str) -> Any:
    """A `Prior`, a number, a list of numbers, or another library's prior."""
    if isinstance(value, Prior):
        return value
    if isinstance(value, Mapping) and "distribution" in value:
        return Prior(**value)
    if hasattr(value, "create_variable") and hasattr(value, "distribution"):
        return Prior(value.distribution, **value.parameters)
    if is_foreign(value):
        return value
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "iuf" or numbers.ndim > 1 or not np.isfinite(numbers).all():
        raise ModelError(
            f"{name} is {value!r:.60}. Give a finite number, one per item, or a prior such as "
            "irt.Prior('Normal', mu=0, sigma=2); in a model file, "
            '{distribution = "Normal", mu = 0, sigma = 2}.'
        )
    return numbers.astype(float).tolist()


def is_foreign(value: Any) -> bool:
    """Whether this is a prior of pymc-extras or of PreliZ."""
    return hasattr(value, "create_variable") or hasattr(value, "to_pymc")


def is_fixed(prior: Any) -> bool:
    """Whether a prior is a value, which holds the parameter there."""
    return isinstance(prior, float | list)


def as_data(prior: Any) -> Any:
    """The form that a prior has in a model file. Another library's is kept only as its text."""
    if not isinstance(prior, Prior):
        return prior if is_fixed(prior) else {"distribution": str(prior)}
    parameters = {name: as_data(value) for name, value in prior.parameters.items()}
    return {"distribution": prior.distribution, **parameters}


def describe(prior: Any) -> str:
    """A prior in a few characters."""
    if isinstance(prior, list):
        return f"[{', '.join(map(describe, prior[:3]))}{', ...' * (len(prior) > 3)}]"
    return f"{prior:.4g}" if isinstance(prior, float) else str(prior)


# The items' centre and spread are estimated: with many items and few persons, fixed ones would
# outweigh the trait's distribution and set the scale themselves. The inverse gamma keeps the
# spread from collapsing where items are alike.
_LOCATION = Prior(
    "Normal", mu=Prior("Normal", mu=0, sigma=2), sigma=Prior("InverseGamma", alpha=4, beta=5)
)
DEFAULTS = {
    "a": Prior("LogNormal", mu=Prior("Normal", mu=0, sigma=1), sigma=0.6),
    "b": _LOCATION,
    "d": _LOCATION,
    "c": Prior("Beta", alpha=3, beta=12),
    "correlation": Prior("LKJ", eta=1),
    "trait_mean": Prior("Normal", mu=0, sigma=3),
    "trait_sd": Prior("LogNormal", mu=0, sigma=1),
    "trait_location": Prior("Normal", mu=0, sigma=3),
    "trait_scale": Prior("LogNormal", mu=0, sigma=0.5),
    "trait_skewness": Prior("Normal", mu=0, sigma=0.5),
    "trait_tails": Prior("Normal", mu=0, sigma=0.3),
    "trait_mean_spread": Prior("HalfNormal", sigma=1),
    "trait_sd_spread": Prior("HalfNormal", sigma=0.3),
    "trait_location_spread": Prior("HalfNormal", sigma=1),
    "trait_scale_spread": Prior("HalfNormal", sigma=0.3),
    "trait_skewness_spread": Prior("HalfNormal", sigma=0.3),
    "trait_tails_spread": Prior("HalfNormal", sigma=0.2),
}
# Unpooled groups around a fixed average differ by this much at most, in effect.
UNPOOLED_SPREAD = {"location": 3.0, "scale": 1.0, "shape": 0.5}
