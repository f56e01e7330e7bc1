"""The groups' trait distributions and the traits' correlations, as PyMC variables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.transforms import Transform
from scipy.linalg import helmert

from bayesirt.errors import ModelError
from bayesirt.measurement.traits import Beta, LogLinear, Trait
from bayesirt.model.priors import Prior
from bayesirt.model.start import Start
from bayesirt.model.structure import Structure, TraitParameter
from bayesirt.model.variables import Origin, Variables, constant, prior_value

# Roughly what one person's answers tell about each kind of parameter.
_INFORMATION = {"location": 0.65, "scale": 0.9, "shape": 0.04}


class Standardised(Transform):
    """Measure a Normal(0, spread) effect from its mean, in its SD, given the spread and the data.

    The data are taken to be one normal observation y of this `information`, with `pull` their
    product. That is the non-centred form where the data say little and the centred one where they
    say much, so there is a funnel at neither end, and the joint mode is the spread's marginal one.
    """

    name = "standardised"

    def __init__(self, information: Any, pull: Any = 0.0) -> None:
        self.information, self.pull = information, pull

    def _precision(self, inputs: tuple) -> Any:
        return self.information + 1 / pt.square(inputs[-1])

    def forward(self, value: Any, *inputs: Any) -> Any:
        precision = self._precision(inputs)
        return (value - self.pull / precision) * pt.sqrt(precision)

    def backward(self, value: Any, *inputs: Any) -> Any:
        precision = self._precision(inputs)
        return self.pull / precision + value / pt.sqrt(precision)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -0.5 * pt.log(self._precision(inputs))


def _trigamma(x: Any) -> Any:
    """To eight digits. PyTensor cannot compile its own for Numba."""
    return (pt.digamma(x * (1 + 1e-4)) - pt.digamma(x * (1 - 1e-4))) / (2e-4 * x)


@dataclass
class Population:
    """Builds the trait's variables, which are [group] or [group, dimension]."""

    variables: Variables
    structure: Structure
    start: Start
    sizes: NDArray
    reference: int | None

    def parameters(self, trait: Trait) -> list[Any]:
        """The values of `trait.variables`; `trait_mean` and `trait_sd` are always recorded."""
        location, scale, *shape = self._aspects(trait)
        named = {"trait_mean": location, "trait_sd": scale}
        if isinstance(trait, Beta):
            alpha, beta = ((1 + pt.exp(x)) / scale**2 for x in (location, -location))
            named = {"trait_alpha": alpha, "trait_beta": beta}
            named["trait_mean"] = pt.digamma(alpha) - pt.digamma(beta)
            named["trait_sd"] = pt.sqrt(_trigamma(alpha) + _trigamma(beta))
        elif isinstance(trait, LogLinear):
            kurtosis = 1 + shape[0] ** 2 + 2 * pt.exp(shape[1])
            named |= {"trait_skewness": shape[0], "trait_kurtosis": kurtosis}
        dims = ("group", *self._dims)
        recorded = {name: pm.Deterministic(name, x, dims=dims) for name, x in named.items()}
        return [recorded[name] for name in trait.variables]

    @property
    def _dims(self) -> tuple[str, ...]:
        return ("dimension",) * (len(self.structure.dimensions) > 1)

    def _filled(self, value: Any, rows: int | None = None) -> NDArray:
        """One value for each dimension, or for each of some rows and each dimension."""
        shape = (len(self.structure.dimensions),) * len(self._dims)
        return np.broadcast_to(value, shape if rows is None else (*shape, rows)).T.astype(float)

    def _aspects(self, trait: Trait) -> list[Any]:
        parameters = self.structure.trait
        values = [self._aspect(each) for each in parameters]
        if (
            self.structure.grouped
            and parameters[1].held == "average"
            and not isinstance(trait, Beta)
        ):
            mean, sd = (constant(f"{each.name}_mixture", each.value) for each in parameters[:2])
            stretch = sd / pt.sqrt(((values[0] - mean) ** 2 + values[1] ** 2).mean(axis=0))
            values[:2] = mean + stretch * (values[0] - mean), stretch * values[1]
        return values

    def _aspect(self, parameter: TraitParameter) -> Any:
        if self.structure.grouped and parameter.spread is None:
            return self._unpooled(parameter)
        name, n_groups = parameter.name, len(self.sizes)
        prior = float(parameter.value) if parameter.prior is None else parameter.prior
        start, error = self._guess(parameter, self.sizes.sum())
        centre = self.variables.add(
            f"{name}_overall", name, prior, self._filled(start), error, self._dims
        )
        if self.structure.grouped:
            deviation = self._deviation(parameter)
        else:
            deviation = constant(f"{name}_deviation", self._filled(0, n_groups))
        return centre * pt.exp(deviation) if parameter.role == "scale" else centre + deviation

    def _guess(self, parameter: TraitParameter, size: Any) -> tuple[float, Any]:
        start = {"location": self.start.origin, "scale": self.start.unit, "shape": 0.0}
        if parameter.name == "trait_scale":
            start["scale"] = min(self.start.unit, 1.5)
        return start[parameter.role], (4 + self._information(parameter) * size) ** -0.5

    def _information(self, parameter: TraitParameter) -> float:
        unit = self.start.unit if parameter.role == "location" else 1.0
        return _INFORMATION[parameter.role] / unit**2

    def _unpooled(self, parameter: TraitParameter) -> Any:
        name, free = parameter.name, np.arange(len(self.sizes))
        if parameter.held:
            free = np.delete(free, self.reference or 0)
        start, error = self._guess(parameter, self.sizes[free])
        dims = ("other_group" if parameter.held else "group", *self._dims)
        starts, errors = (self._filled(x, len(free)) for x in (start, error))
        own = self.variables.add(f"{name}_free", name, parameter.prior, starts, errors, dims)
        if not parameter.held:
            return own
        held = constant(f"{name}_held", self._filled(parameter.value, len(self.sizes)))
        return held[constant(f"{name}_groups", free)].set(own)

    @cached_property
    def _contrasts(self) -> tuple[NDArray, Any]:
        """Orthonormal contrasts that the data inform independently, and their numbers of persons.

        Exchangeable normal groups, less their average, have independent normal contrasts.
        """
        basis = helmert(len(self.sizes)).T
        centred = np.diag(self.sizes) - np.outer(self.sizes, self.sizes) / self.sizes.sum()
        sizes, rotation = np.linalg.eigh(basis.T @ centred @ basis)
        basis = basis @ rotation
        return sizes, constant(
            "contrasts", basis - (0 if self.reference is None else basis[self.reference])
        )

    def _deviation(self, parameter: TraitParameter) -> Any:
        name, (sizes, basis) = parameter.name, self._contrasts
        spread = self.variables.add(
            f"{name}_spread",
            f"{name}_spread",
            parameter.spread,
            self._filled(0.3),
            (1 + len(sizes)) ** -0.5,
            self._dims,
        )
        information = self._filled(sizes * self._information(parameter), len(sizes))
        contrast = pm.Normal(
            f"{name}_contrast",
            sigma=spread,
            dims=("contrast", *self._dims),
            default_transform=Standardised(information),
        )
        zeros = np.zeros_like(information)
        as_input = Standardised(
            constant(f"{name}_information", information), constant(f"{name}_pull", zeros)
        )
        self.variables.origins[contrast] = Origin(f"{name}_contrast", zeros, zeros + 1, as_input)
        return pt.dot(basis, contrast)

    def cholesky(self) -> Any:
        """The Cholesky factor of LKJ correlations, from independent beta partial correlations.

        The construction is the C-vine of Lewandowski, Kurowicka and Joe (2009).
        """
        prior, n_dims = self.structure.correlation, len(self.structure.dimensions)
        is_lkj = isinstance(prior, Prior) and prior.distribution in ("LKJ", "LKJCorr")
        eta = prior.parameters.get("eta") if is_lkj else None
        if not (isinstance(eta, float) and eta > 0):
            raise ModelError(
                f"correlation={prior} must be irt.Prior('LKJ', eta=...), with eta > 0."
            )
        row, column = np.tril_indices(n_dims, -1)
        shape = prior_value("correlation_shape", eta + (n_dims - 2 - column) / 2)
        share = pm.Beta("correlation_partial", shape, shape, dims="dimension_pair")
        start = 2 * np.arctanh(0.5 / (1 + 0.5 * column))
        error = np.full(len(row), (1 + self.sizes.sum() / 25) ** -0.5)
        self.variables.origins[share] = Origin("correlation", start, error)

        identity = constant("identity", np.eye(n_dims))
        at = constant("correlation_row", row), constant("correlation_column", column)
        partial = pt.zeros_like(identity)[at].set(2 * share - 1)
        left = 0.5 * pt.log1p(-(partial**2))
        factor = (partial + identity) * pt.exp(left.cumsum(axis=1) - left)
        pm.Deterministic("correlation", factor @ factor.T, dims=("dimension", "other_dimension"))
        return factor
