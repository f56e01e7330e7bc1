"""A model's structure as a `pm.Model`."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from numpy.typing import NDArray
from scipy.special import expit

from bayesirt.data.responses import Responses
from bayesirt.errors import ModelError
from bayesirt.likelihood.distribution import NOT_GIVEN
from bayesirt.likelihood.logistic import CopulaRV, GridRV
from bayesirt.likelihood.ops import WithJacobian
from bayesirt.likelihood.quadrature import MOST_NODES, Quadrature
from bayesirt.likelihood.resolution import quadrature_for
from bayesirt.measurement.calibration import LEVELS, SCORES
from bayesirt.measurement.curves import LDS_NAMES
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.tilting import match_moments, tabulate_quantiles
from bayesirt.measurement.traits import LogLinear, Normal
from bayesirt.model.coordinates import Coordinates
from bayesirt.model.population import Population
from bayesirt.model.specification import Specification
from bayesirt.model.start import first_guess
from bayesirt.model.structure import ItemParameter, Structure
from bayesirt.model.variables import INTERPRETED, Variables, constant, transform_name


class Graph:
    """The parameters of a model in PyMC, and the arguments that they give the likelihood.

    `irt.fit` joins the two to the merged rows itself. The answers are added to the PyMC model, as
    a persons × items matrix, only when the user asks for that model.
    """

    def __init__(
        self, data: Responses, spec: Specification, structure: Structure, weight: NDArray
    ) -> None:
        self.data, self.spec, self.structure, self.weight = data, spec, structure, weight
        self.start = first_guess(data, spec, structure)
        self.variables = Variables()
        self._item_rvs: dict[str, Any] = {}
        self._quadrature_inputs = {
            name: constant(name, value)
            for name, value in self.quadrature_values(self._unverified_quadrature()).items()
        }
        with pm.Model(coords=self._coords(), model=None) as self.parameters:
            self.arguments = self._arguments()
            self.coordinates = self._coordinates()
        self.distribution = CopulaRV if spec.dimensions else GridRV
        self._own = {*self.parameters.named_vars, "responses"}

    def _unverified_quadrature(self) -> Quadrature:
        """For PyMC's own samplers, which cannot check it, so it is made generous."""
        guessed = quadrature_for(self.data, self.start.calibration, margin=1.6).grid
        lower, upper = self.spec.trait.reach(self.spec.trait.parameters, 6.5)
        bounds = min(lower, guessed.lower), max(upper, guessed.upper)
        step = max(guessed.step, (bounds[1] - bounds[0]) / MOST_NODES)
        return Quadrature(Grid.with_step(*bounds, step), level=1)

    def quadrature_values(self, quadrature: Quadrature) -> dict[str, NDArray]:
        """The inputs of the graph that stand for a quadrature."""
        nodes, n_dims = quadrature.grid.nodes, len(self.structure.dimensions)
        values = {"nodes": nodes, "features": self.spec.trait.features(nodes)}
        return values | ({"rules": quadrature.rules(n_dims)} if n_dims > 1 else {})

    def _coords(self) -> dict[str, Any]:
        groups, dimensions = self.data.groups.astype(str), self.structure.dimensions
        coords = {"item": self.data.items, "group": groups}
        if self.structure.grouped:
            coords["contrast"] = np.arange(len(groups) - 1)
            if self.spec.reference_group is not None:
                coords["other_group"] = groups.drop(self.spec.reference_group)
        if len(dimensions) > 1:
            pairs = np.arange(len(dimensions) * (len(dimensions) - 1) // 2)
            coords |= {"dimension": dimensions, "other_dimension": dimensions}
            coords["dimension_pair"] = pairs
        return coords

    def _arguments(self) -> list[Any]:
        data, spec, inputs = self.data, self.spec, self._quadrature_inputs
        slope, location, *guess = (self._item_variable(each) for each in self.structure.items)
        groups, sizes = data.groups.astype(str), np.bincount(data.group_index, self.weight)
        reference = None if spec.reference_group is None else groups.get_loc(spec.reference_group)
        population = Population(self.variables, self.structure, self.start, sizes, reference)
        trait = [each.ravel() for each in population.parameters(spec.trait)]
        if isinstance(spec.trait, LogLinear):
            natural = WithJacobian(match_moments, 1)(pt.stack(trait, axis=1), inputs["nodes"])[0]
        else:
            natural = pt.stack(spec.trait.coefficients(*trait), axis=1)
        margins = [natural, inputs["features"], inputs["nodes"]]
        if not spec.dimensions:
            return [slope, slope * location, *guess, *margins]
        if isinstance(spec.trait, Normal):
            quantiles = trait[0][:, None] + trait[1][:, None] * SCORES[[0, -1]]
        else:
            quantiles = WithJacobian(tabulate_quantiles, 1)(*margins, constant("levels", LEVELS))[0]
        guess = guess or [constant("no_guessing", np.zeros(data.n_items))]
        return [slope, location, *guess, population.cholesky(), quantiles, inputs["rules"]]

    def _item_variable(self, parameter: ItemParameter) -> Any:
        """The parameter for all items, under its logistic name and, if wanted, its LDS name."""
        name, free, model = parameter.name, parameter.free, pm.modelcontext(None)
        dims = ("item", "dimension")[: free.ndim]
        value = constant(f"{name}_held", np.nan_to_num(parameter.values))
        if free.any():
            own = self._estimated(parameter)
            at = () if free.all() else np.nonzero(free)
            positions = tuple(constant(f"{name}_at_{k}", index) for k, index in enumerate(at))
            value = value[positions].set(own) if positions else own
        if name not in model.named_vars:
            value = pm.Deterministic(name, value, dims=dims)
        wanted = self.spec.lds or parameter.prior_name == LDS_NAMES[name]
        if wanted and LDS_NAMES[name] not in model.named_vars:
            renamed = pt.sigmoid(value) if LDS_NAMES[name] == "beta" else value
            pm.Deterministic(LDS_NAMES[name], renamed, dims=dims)
        return value

    def _estimated(self, parameter: ItemParameter) -> Any:
        name, prior_name, free = parameter.name, parameter.prior_name, parameter.free
        point, items = self.start.calibration, np.nonzero(free)[0]
        slope, intercept = (
            point.slope[0].reshape(self.structure.slope.values.shape),
            point.intercept[0],
        )
        start = {"a": slope, "b": intercept / point.slope[0].sum(axis=1), "d": intercept}
        start = start.get(name, point.guess[0])[free]
        information = self.start.information[items] * self.weight.sum() / self.data.count.sum()
        error = (2 + information * (0.1 if name == "c" else 1.0)) ** -0.5

        variable, dims = prior_name, ("item",)
        if not free.all():
            labels = self.data.items[items]
            if free.ndim > 1:
                labels = labels + ", " + self.structure.dimensions[np.nonzero(free)[1]].to_numpy()
            variable, dims = f"{prior_name}_free", (f"{name}_free_item",)
            pm.modelcontext(None).add_coord(dims[0], labels)
        on_delta = prior_name == "beta"
        start = expit(start) if on_delta else start
        rv = self.variables.add(variable, prior_name, parameter.prior, start, error, dims, free)
        self._item_rvs[name] = rv
        return pt.log(rv) - pt.log1p(-rv) if on_delta else rv

    def _coordinates(self) -> Coordinates | None:
        """The variables that the sampler moves jointly, if their priors' supports allow it."""
        structure, rvs = self.structure, self._item_rvs
        usual = {"a": "log", "b": "logodds" if structure.location.prior_name == "beta" else None}
        if not all(name in rvs and transform_name(rvs[name]) == usual[name] for name in usual):
            return None
        free = structure.location.free
        guessing = "c" in rvs and transform_name(rvs["c"]) == "logodds"
        together = guessing and structure.guess and np.array_equal(structure.guess.free, free)
        variables = [rvs[name] for name in ("abc" if together else "ab")]
        return Coordinates(variables, free, self.start.information[free])

    @property
    def item_of_entry(self) -> dict[Any, NDArray]:
        """For each item variable, the item that each of its entries belongs to."""
        free = {each.name: np.nonzero(each.free)[0] for each in self.structure.items}
        return {rv: free[name] for name, rv in self._item_rvs.items()}

    @cached_property
    def with_responses(self) -> pm.Model:
        """The PyMC model, completed with the observed answers."""
        data, model = self.data, self.parameters
        observed, unique = data.to_matrix(), data.persons.is_unique
        model.add_coord("person", data.persons if unique else np.arange(data.n_persons))
        known = data.group_index.astype(np.int64), self.weight, observed != NOT_GIVEN
        persons = map(constant, ("group", "person_weight", "given"), known)
        rv = self.distribution.rv_op(*self.arguments, *persons)
        model.register_rv(rv, "responses", observed=observed, dims=("person", "item"))
        return model

    @property
    def extra_terms(self) -> list[str]:
        """The names of the variables and potentials that the user has added."""
        return [name for name in self.parameters.named_vars if name not in self._own]

    def labelled(self, arrays: dict[str, NDArray]) -> xr.Dataset:
        """Draws [chain, draw, ...] as a Dataset, with NaN for items that nothing is known of."""
        model, structure = self.parameters, self.structure
        idle, variables = ~structure.answered & ~structure.known, {}
        for name, values in arrays.items():
            named = model.named_vars_to_dims.get(name) or [None] * (values.ndim - 2)
            dims = [dim or f"{name}_dim_{k}" for k, dim in enumerate(named)]
            if dims[:1] == ["item"] and idle.any():
                values = values.copy()
                values[:, :, idle] = np.nan
            variables[name] = (["chain", "draw", *dims], values)
        dataset = xr.Dataset(variables)
        coords = {dim: model.coords.get(dim) or range(size) for dim, size in dataset.sizes.items()}
        return dataset.assign_coords({dim: pd.Index(own).to_numpy() for dim, own in coords.items()})

    def prior_draws(self, draws: int, rng: np.random.Generator) -> xr.Dataset:
        """Forward draws of the parameters, as one chain."""
        model = self.parameters
        if model.potentials or set(self.extra_terms) & {rv.name for rv in model.observed_RVs}:
            raise ModelError(
                f"Draws from the prior would ignore the added terms {self.extra_terms}. Draw from "
                "a model without them, such as model.replace()."
            )
        wanted = [*model.free_RVs, *model.deterministics]
        seed = int(rng.integers(2**63))
        sample = pm.pytensorf.compile([], wanted, random_seed=seed, mode=INTERPRETED)
        columns = zip(*([np.array(x) for x in sample()] for _ in range(draws)), strict=True)
        return self.labelled(
            {x.name: np.stack(own)[None] for x, own in zip(wanted, columns, strict=True)}
        )
