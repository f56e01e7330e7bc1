"""Distributions of the trait.

Each is an exponential family on θ, log f(θ) = natural(parameters) @ features(θ) + constant, which
is the form that the kernels take.
"""

from dataclasses import astuple, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma, log_expit, polygamma, softmax

from bayesirt.errors import ModelError
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.tilting import match_moments

__all__ = ["Beta", "LogLinear", "LogitNormal", "Normal"]


@dataclass(frozen=True)
class Trait:
    """What the distributions share. Arrays of parameters have them in the last dimension."""

    name: ClassVar[str]
    variables: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        values = astuple(self)
        if not all(isinstance(x, int | float | np.number) and np.isfinite(x) for x in values):
            raise ModelError(f"The trait {self!r} needs finite numbers as its parameters.")
        if fault := self._fault():
            raise ModelError(f"The trait {self!r} needs {fault}.")

    def _fault(self) -> str:
        raise NotImplementedError

    @property
    def parameters(self) -> NDArray:
        """The stated values of `variables`."""
        return np.array(astuple(self)[: len(self.variables)], float)

    @property
    def support(self) -> tuple[float, float] | None:
        """The range of θ, where that is part of the model."""
        return None

    def features(self, theta: NDArray) -> NDArray:
        """The sufficient statistics, [feature, node]."""
        return theta ** np.arange(1, len(self.variables) + 1)[:, None]

    def coefficients(self, *parameters: Any) -> tuple:
        """The natural parameters in closed form, for arrays and PyTensor variables alike."""
        raise NotImplementedError

    def natural(self, parameters: NDArray, grid: Grid) -> NDArray:
        """The natural parameters, [..., feature]."""
        return np.stack(self.coefficients(*np.moveaxis(parameters, -1, 0)), axis=-1)

    def mass(self, parameters: NDArray, grid: Grid) -> NDArray:
        """The probability of each node, [..., node]."""
        return softmax(self.natural(parameters, grid) @ self.features(grid.nodes), axis=-1)

    def moments(self, parameters: NDArray) -> tuple[NDArray, NDArray]:
        """The mean and SD of θ."""
        return parameters[..., 0], parameters[..., 1]

    def reach(self, parameters: NDArray, sds: float) -> tuple[float, float]:
        """Bounds beyond which each distribution has as little mass as a normal beyond `sds`."""
        mean, sd = self.moments(parameters)
        return self.support or (float((mean - sds * sd).min()), float((mean + sds * sd).max()))


@dataclass(frozen=True)
class Normal(Trait):
    """θ ~ Normal(mu, sigma), so that δ = Ψ(θ) is logit-normal.

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.traits.Normal(0.6, 1.2)
    Normal(mu=0.6, sigma=1.2)
    """

    name = "normal"
    variables = ("trait_mean", "trait_sd")
    mu: float = 0.0
    sigma: float = 1.0

    def _fault(self) -> str:
        return "" if self.sigma > 0 else "a positive sigma"

    def coefficients(self, *parameters: Any) -> tuple:
        mean, sd = parameters
        return mean / sd**2, -0.5 / sd**2


@dataclass(frozen=True)
class LogitNormal(Normal):
    """δ ~ LogitNormal(mu, sigma): the normal trait, under its name on the δ metric.

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.traits.LogitNormal(0.6, 1.2).sigma
    1.2
    """

    name = "logit-normal"


@dataclass(frozen=True)
class Beta(Trait):
    """δ = Ψ(θ) ~ Beta(alpha, beta).

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.traits.Beta(4, 2)
    Beta(alpha=4, beta=2)
    """

    name = "beta"
    variables = ("trait_alpha", "trait_beta")
    alpha: float = 2.0
    beta: float = 2.0

    def _fault(self) -> str:
        return "" if min(self.alpha, self.beta) > 0 else "a positive alpha and beta"

    def features(self, theta: NDArray) -> NDArray:
        return log_expit(np.stack([theta, -theta]))

    def coefficients(self, *parameters: Any) -> tuple:
        return parameters

    def moments(self, parameters: NDArray) -> tuple[NDArray, NDArray]:
        first = digamma(parameters)
        return first[..., 0] - first[..., 1], np.sqrt(polygamma(1, parameters).sum(axis=-1))

    def reach(self, parameters: NDArray, sds: float) -> tuple[float, float]:
        # The tails fall off as exp(αθ) and exp(−βθ), not as a normal's.
        alpha, beta = np.moveaxis(parameters, -1, 0)
        mode, bulk = np.log(alpha / beta), sds * np.sqrt(1 / alpha + 1 / beta)
        below, above = (np.hypot(bulk, sds**2 / 2 / shape) for shape in (alpha, beta))
        return float((mode - below).min()), float((mode + above).max())


@dataclass(frozen=True)
class LogLinear(Trait):
    """log f(θ) is a quartic on [−limit, limit], given by its first four moments.

    The range is part of the model: a quartic that rises at the ends would put its mass elsewhere
    on a wider one. With skewness 0 and kurtosis 3 this is the normal trait, cut off at the limits.

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.traits.LogLinear(limit=8).support
    (-8, 8)
    """

    name = "loglinear"
    variables = ("trait_mean", "trait_sd", "trait_skewness", "trait_kurtosis")
    mean: float = 0.0
    sd: float = 1.0
    skewness: float = 0.0
    kurtosis: float = 3.0
    limit: float = 6.0

    def _fault(self) -> str:
        if not 0 < 3 * self.sd <= self.limit - abs(self.mean):
            return "a positive sd, and a limit at least three of them away from the mean"
        return "" if self.kurtosis > self.skewness**2 + 1 else "kurtosis > skewness² + 1"

    @property
    def support(self) -> tuple[float, float]:
        return -self.limit, self.limit

    def natural(self, parameters: NDArray, grid: Grid) -> NDArray:
        moments = np.array(parameters, float, order="C").reshape(-1, 4)
        return match_moments(moments, grid.nodes)[0].reshape(parameters.shape)


TRAITS = {kind.name: kind for kind in (Normal, LogitNormal, Beta, LogLinear)}


def as_trait(trait: "str | Trait") -> Trait:
    """A trait given by name has its standard parameters."""
    if isinstance(trait, Trait):
        return trait
    name = str(trait).lower().replace("log-linear", "loglinear")
    if name not in TRAITS:
        raise ModelError(
            f"trait={trait!r} is not known. Use {', '.join(map(repr, TRAITS))}, or an object of "
            "irt.traits such as irt.traits.Beta(4, 2)."
        )
    return TRAITS[name]()
