"""A graph's log posterior as a function of one unconstrained vector."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.initial_point import make_initial_point_expression
from pytensor.graph.traversal import toposort

from bayesirt.errors import ModelError, listing
from bayesirt.likelihood.integration import GRADIENT
from bayesirt.likelihood.patterns import Patterns, encode
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.traits import Normal
from bayesirt.model.coordinates import Coordinates
from bayesirt.model.graph import Graph
from bayesirt.model.variables import INTERPRETED, Origin, constant

_SCALE = pt.scalar("shift"), pt.scalar("log_stretch")


@dataclass(frozen=True)
class Target:
    """What a sampler needs.

    Attributes
    ----------
    position, log_likelihood, log_prior
        The vector and the density's two parts. The first is one call of a kernel, with the input
        `_task`; the second holds everything else, times the input `_prior_weight`.
    record
        What to keep of a draw, by group ("posterior" or "log_prior") and name.
    start, error, block
        For each coordinate: a first guess, a rough standard error, and its item or −1.
    shared
        The coordinates that many items or groups have in common: hyperparameters, correlations.
    places
        Where each variable is in the vector.
    has_kinks
        Whether the gradient has small jumps, as it does where a copula's margins are tabulated.
    """

    position: Any
    log_likelihood: Any
    log_prior: Any
    record: dict[tuple[str, str], Any]
    start: NDArray
    error: NDArray
    block: NDArray
    shared: NDArray
    patterns: Patterns
    coordinates: Coordinates | None
    places: dict[Any, slice]
    has_kinks: bool

    @property
    def contrasts(self) -> dict[str, slice]:
        """The places of the contrasts whose spread is estimated, by their trait parameter."""
        named = {x.name: place for x, place in self.places.items()}
        pooled = (name.removesuffix("_contrast") for name in named if name.endswith("_contrast"))
        own = (name for name in pooled if name.startswith("trait_") and f"{name}_spread" in named)
        return {name: named[f"{name}_contrast"] for name in own}

    def recentred(self, position: NDArray, point: Calibration) -> tuple[NDArray, dict]:
        """The same point in item coordinates that suit it, and the constants that define those."""
        if self.coordinates is None:
            return position, {}
        position, (values, constants) = position.copy(), self.coordinates.forward(point)
        moved = dict.fromkeys(_SCALE, 0.0) | dict(
            zip(self.coordinates.variables, values, strict=True)
        )
        for variable in moved.keys() & self.places.keys():
            position[self.places[variable]] = moved[variable]
        return position, constants


def target_of(graph: Graph, for_sampling: bool = True) -> Target:
    """The priors, the user's own terms, and the likelihood of the merged rows."""
    model, data = graph.parameters, graph.data
    if not model.free_RVs:
        raise ModelError(
            "The model has nothing to estimate: the items and the trait are all held fixed. To "
            "score persons on known items, use irt.score."
        )
    if discrete := [x.name for x in model.discrete_value_vars]:
        raise ModelError(f"irt.fit cannot sample the discrete {listing(discrete)}. Sum them out.")
    origins = graph.variables.origins | _origins_of_additions(graph)
    origins |= _free_scale(graph) if for_sampling else {}
    layout, likelihood, arguments = graph.distribution.likelihood(*graph.arguments)
    patterns = encode(data.answers, data.group_index, layout)
    task, rows = constant("task", GRADIENT), constant("weight", patterns.merge(graph.weight))
    log_likelihood = likelihood(*arguments, constant("tape", patterns.tape), rows, task)[0]

    ends = np.cumsum([origin.start.size for origin in origins.values()])
    places = {
        x: slice(end - origins[x].start.size, end) for x, end in zip(origins, ends, strict=True)
    }
    position, values, starts, jacobian = _unpack(graph, origins, places)

    names = {rv: origins[rv].prior_name for rv in model.free_RVs}
    names |= {rv: rv.name for rv in model.observed_RVs if rv.name != "responses"}
    priors = {name: _log_density(rv, values) for rv, name in names.items()}
    priors |= {x.name: x.sum() for x in model.potentials}
    record = {("posterior", x.name): x for x in [*model.free_RVs, *model.deterministics]}
    record |= {("log_prior", name): term for name, term in priors.items()}

    outputs = [log_likelihood, pt.add(0.0, *priors.values(), jacobian), *record.values()]
    log_likelihood, log_prior, *recorded = _substituted(outputs, values)
    item = graph.item_of_entry
    return Target(
        position,
        log_likelihood,
        constant("prior_weight", 1.0) * log_prior,
        dict(zip(record, recorded, strict=True)),
        np.concatenate([starts[rv].ravel() for rv in origins]),
        np.concatenate([origin.error.ravel() for origin in origins.values()]),
        np.concatenate([item.get(rv, np.full(starts[rv].size, -1)) for rv in origins]),
        np.concatenate([np.full(starts[rv].size, _is_shared(rv)) for rv in origins]),
        patterns,
        graph.coordinates,
        places,
        bool(graph.spec.dimensions) and not isinstance(graph.spec.trait, Normal),
    )


def _is_shared(rv: Any) -> bool:
    return rv.ndim == 0 or rv.name.endswith(("_spread", "correlation_partial"))


def _log_density(rv: Any, values: dict) -> Any:
    given_parents = _substituted([rv], {x: value for x, value in values.items() if x is not rv})[0]
    return pm.logp(given_parents, values[rv]).sum()


def _substituted(outputs: list[Any], values: dict) -> list[Any]:
    """Copy only the nodes that depend on a variable, so that others can still be replaced later."""
    new = dict(values)
    for node in toposort(outputs, blockers=values):
        if any(x in new for x in node.inputs):
            copy = node.clone_with_new_inputs([new.get(x, x) for x in node.inputs], strict=False)
            new |= zip(node.outputs, copy.outputs, strict=True)
    return [new.get(x, x) for x in outputs]


def _unpack(
    graph: Graph, origins: dict[Any, Origin], places: dict[Any, slice]
) -> tuple[Any, dict, dict, Any]:
    """The vector; the random variables in terms of it; its start; the log Jacobian."""
    position, pieces = pt.vector("position"), {}
    starts = {rv: origin.start for rv, origin in origins.items()}
    for rv, start in starts.items():
        first, last = constant("first", places[rv].start), constant("last", places[rv].stop)
        piece = position[first] if start.ndim == 0 else position[first:last]
        if start.ndim > 1:
            piece = piece.reshape([constant("length", n) for n in start.shape])
        pieces[rv] = piece
    jacobian = 0.0
    if (coordinates := graph.coordinates) is not None:
        rvs, scale = coordinates.variables, [pieces[x] for x in _SCALE if x in pieces]
        first_guess, constants = coordinates.forward(graph.start.calibration)
        moved, jacobian = coordinates.backward([pieces[rv] for rv in rvs], scale, constants)
        pieces |= zip(rvs, moved, strict=True)
        starts |= zip(rvs, first_guess, strict=True)
    model = graph.parameters
    values = {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    for rv in model.free_RVs:
        value, transform = pieces[rv], origins[rv].transform or model.rvs_to_transforms[rv]
        if transform is not None:
            inputs = rv.owner.inputs
            both = [transform.backward(value, *inputs), transform.log_jac_det(value, *inputs).sum()]
            value, term = _substituted(both, values)
            jacobian += term
        values[rv] = rv.type.filter_variable(value)
    return position, values, starts, jacobian


def _free_scale(graph: Graph) -> dict[Any, Origin]:
    """The coordinates that shift and stretch all items at once, where they are needed."""
    if graph.coordinates is None or not graph.coordinates.frees_the_scale:
        return {}
    error = np.array((1 + graph.weight.sum()) ** -0.5)
    return {x: Origin(x.name, np.zeros(()), error) for x in _SCALE}


def _origins_of_additions(graph: Graph) -> dict[Any, Origin]:
    """The user's own variables start at PyMC's initial point."""
    model = graph.parameters
    if not (added := [rv for rv in model.free_RVs if rv not in graph.variables.origins]):
        return {}
    points = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies=model.rvs_to_initial_values,
        return_transformed=True,
    )
    values = pytensor.function([], points, mode=INTERPRETED)()
    start = dict(zip(model.free_RVs, values, strict=True))
    return {rv: Origin(rv.name, start[rv], np.ones_like(start[rv])) for rv in added}
