"""Turn priors into PyMC variables."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike, NDArray
from pytensor.compile.mode import Mode
from scipy.special import logit

from bayesirt.errors import ModelError
from bayesirt.model.priors import Prior, is_fixed, is_foreign
from bayesirt.model.structure import BOUNDS, per_item

# For graphs that run once: nothing is rewritten or compiled.
INTERPRETED = Mode(linker="py", optimizer="minimum_compile")
_FORWARD = {None: np.asarray, "log": np.log, "logodds": logit}


@dataclass(frozen=True)
class Origin:
    """Which prior a variable belongs to, and a rough unconstrained value and standard error.

    `transform` replaces PyMC's own in the compiled model.
    """

    prior_name: str
    start: NDArray
    error: NDArray
    transform: Any = None


def constant(name: str, value: ArrayLike) -> Any:
    """A value that the compiled model takes as an input, so that another compiles nothing."""
    return pytensor.shared(np.array(value, order="C"), f"_{name}", borrow=True)


def prior_value(name: str, value: ArrayLike) -> Any:
    """The same for a prior's parameter. PyMC would take a shared one for data that may change."""
    return pt.constant(np.array(value, float, order="C"), f"_{name}")


def transform_name(rv: Any) -> str | None:
    """How a variable of the current model is made unconstrained."""
    return getattr(pm.modelcontext(None).rvs_to_transforms[rv], "name", None)


@dataclass
class Variables:
    """Adds variables to the current PyMC model, and remembers their origins."""

    origins: dict[Any, Origin] = field(default_factory=dict)

    def add(
        self,
        name: str,
        prior_name: str,
        prior: Any,
        start: ArrayLike,
        error: ArrayLike,
        dims: tuple[str, ...] = (),
        among: NDArray | None = None,
    ) -> Any:
        """A variable shaped like `start`. `among` picks its entries from one value per item."""
        start = np.asarray(start, float)
        if is_fixed(prior):
            return prior_value(name, np.full(start.shape, prior))
        if is_foreign(prior):
            create = getattr(prior, "create_variable", None)
            rv = create(name) if create else prior.to_pymc(name, dims=dims)
            if rv.ndim != len(dims):
                raise ModelError(f"The prior of {prior_name} must have the dims {dims}.")
        else:
            rv = self._from_prior(name, prior_name, prior, start, dims, among)
        if prior_name in BOUNDS:
            _check_support(rv, prior_name, prior, start)
        # Under another transform, 0 is the middle of the support.
        forward = _FORWARD.get(transform_name(rv), np.zeros_like)
        with np.errstate(all="ignore"):
            unconstrained = np.nan_to_num(forward(start), posinf=0, neginf=0)
        self.origins[rv] = Origin(prior_name, unconstrained, np.broadcast_to(error, start.shape))
        return rv

    def _from_prior(
        self,
        name: str,
        prior_name: str,
        prior: Prior,
        start: NDArray,
        dims: tuple[str, ...],
        among: NDArray | None,
    ) -> Any:
        kind = getattr(pm.distributions, prior.distribution, None)
        if not (isinstance(kind, type) and issubclass(kind, pm.Continuous)):
            raise ModelError(
                f"The prior of {prior_name} is {prior.distribution!r}, which is not a continuous "
                "distribution of PyMC. Use its name there, such as 'Normal' or 'LogNormal'."
            )
        parameters = {}
        for key, value in prior.parameters.items():
            own = f"{prior_name}_{key}"
            if isinstance(value, list) and among is None:
                raise ModelError(f"{key} of the prior of {prior_name} must be a single number.")
            if isinstance(value, list) and among is not None:
                parameters[key] = prior_value(own, per_item(value, among, prior_name)[among])
            else:
                guess, error = float(key != "mu"), (1 + start.size) ** -0.5
                parameters[key] = self.add(own, own, value, guess, error)
        try:
            return kind(name, **parameters, dims=dims or None)
        except (TypeError, ValueError) as error:
            raise ModelError(
                f"PyMC refuses {prior} as the prior of {prior_name}: {error}"
            ) from None


def _check_support(rv: Any, prior_name: str, prior: Any, start: NDArray) -> None:
    known = {None: (-math.inf, math.inf), "log": (0, math.inf), "logodds": (0, 1)}
    if (support := known.get(transform_name(rv))) is None:
        transform = pm.modelcontext(None).rvs_to_transforms[rv]
        ends = (
            transform.backward(np.full(start.shape, x), *rv.owner.inputs) for x in (-40.0, 40.0)
        )
        low, high = (end.eval(mode=INTERPRETED) for end in ends)
        support = min(low.min(), high.min()), max(low.max(), high.max())
    lower, upper = BOUNDS[prior_name]
    if support[0] < lower - 1e-9 or support[1] > upper + 1e-9:
        example = "LogNormal, Gamma or TruncatedNormal(lower=0)" if upper > 1 else "Beta"
        raise ModelError(
            f"{prior_name} lies between {lower:g} and {upper:g}, but its prior {prior} does not. "
            f"Use one that does, such as {example}."
        )
