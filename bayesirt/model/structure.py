"""Which parameters a model has, which of them are held fixed, and under which priors."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import logit

from bayesirt.data.responses import Responses
from bayesirt.errors import ModelError, listing
from bayesirt.measurement.curves import LDS_NAMES
from bayesirt.measurement.traits import Beta, LogLinear, Trait
from bayesirt.model.priors import DEFAULTS, UNPOOLED_SPREAD, is_fixed
from bayesirt.model.specification import Specification


@dataclass(frozen=True)
class ItemParameter:
    """One of a, b, d and c. `values` holds the fixed entries, and NaN where it is estimated."""

    name: str
    values: NDArray
    prior_name: str = ""
    prior: Any = None

    @property
    def free(self) -> NDArray:
        """Where it is estimated."""
        return np.isnan(self.values)


@dataclass(frozen=True)
class TraitParameter:
    """One aspect of the groups' distributions.

    Attributes
    ----------
    value
        What the scale holds it at, or else a first guess.
    held
        Whether the groups' average or the reference group's own has that value.
    prior
        Of the average, or of each group's own if there is no `spread`; None if held throughout.
    spread
        The prior or the value of the SD between groups, if they vary around an average.
    """

    name: str
    role: Literal["location", "scale", "shape"]
    value: float
    held: Literal["average", "group", None]
    prior: Any = None
    spread: Any = None


@dataclass(frozen=True)
class Structure:
    """The parameters. `known` marks the items that fix the scale, `answered` those with data."""

    dimensions: pd.Index
    slope: ItemParameter
    location: ItemParameter
    guess: ItemParameter | None
    trait: tuple[TraitParameter, ...]
    correlation: Any
    known: NDArray
    answered: NDArray
    grouped: bool

    @property
    def items(self) -> list[ItemParameter]:
        """The item parameters that the family has."""
        return [each for each in (self.slope, self.location, self.guess) if each is not None]

    @property
    def priors(self) -> dict[str, Any]:
        """Every prior in force."""
        priors = {each.prior_name: each.prior for each in self.items}
        for each in self.trait:
            priors |= {each.name: each.prior, f"{each.name}_spread": each.spread}
        priors["correlation"] = self.correlation
        return {name: prior for name, prior in priors.items() if prior is not None}


def arrange(data: Responses, spec: Specification) -> Structure:
    """Work out the parameters, and give each its prior."""
    dimensions = pd.Index(list(spec.dimensions or ["theta"]), name="dimension")
    several = len(dimensions) > 1
    loads = np.column_stack(
        [data.items.isin(own) for own in (spec.dimensions or {"": data.items}).values()]
    )
    slope = np.where(loads, 1.0 if spec.n_parameters == 1 else np.nan, 0.0)
    location, guess = np.full((2, data.n_items), np.nan)
    if spec.anchors is not None:
        _hold_anchors(spec, data.items, dimensions, slope, location, guess)
    if spec.reference_item is not None:
        at = data.items.get_indexer(spec.reference_item)
        slope[at], location[at] = loads[at], 0.0
    known, answered = ~np.isnan(location), data.item_statistics()["n"].to_numpy() > 0
    # An item without answers takes no part in the likelihood; any value will do for it.
    idle = ~answered & ~known
    slope[idle], location[idle], guess[idle] = loads[idle], 0.0, 0.0

    grouped = len(data.groups) > 1 and spec.pooling != "complete"
    structure = Structure(
        dimensions,
        _item_parameter("a", slope if several else slope[:, 0], spec),
        _item_parameter("d" if several else "b", location, spec),
        _item_parameter("c", guess, spec) if spec.n_parameters == 3 else None,
        tuple(_with_priors(each, spec, grouped) for each in _trait_parameters(spec, grouped)),
        spec.priors.get("correlation", DEFAULTS["correlation"]) if several else None,
        known,
        answered,
        grouped,
    )
    _refuse_unused_priors(spec, structure)
    return structure


def _hold_anchors(
    spec: Specification,
    items: pd.Index,
    dimensions: pd.Index,
    slope: NDArray,
    location: NDArray,
    guess: NDArray,
) -> None:
    table: pd.DataFrame = spec.anchors
    wanted = ["a", "b"] if len(dimensions) == 1 else [*("a_" + dimensions), "d"]
    if set(table.columns) != {*wanted, "c"}:
        raise ModelError(
            f"anchors= has the parameters {listing(table.columns.drop('c'))}, but this model needs "
            f"{listing(wanted)}, or the same under the names alpha and beta."
        )
    if spec.n_parameters < 3 and table["c"].any():
        raise ModelError(
            f"anchors= gives {listing(table.index[table['c'] > 0])} a lower asymptote, which "
            f"family={spec.family!r} does not have. Use '3pl' or 'lds3', or drop that column."
        )
    at = items.get_indexer(table.index)
    slope[at], location[at], guess[at] = table[wanted[:-1]], table[wanted[-1]], table["c"]


def _item_parameter(name: str, values: NDArray, spec: Specification) -> ItemParameter:
    if not np.isnan(values).any():
        return ItemParameter(name, values)
    given = [each for each in (name, LDS_NAMES[name]) if each in spec.priors]
    if len(given) > 1:
        raise ModelError(f"priors= has both {listing(given)}, which are one parameter. Keep one.")
    prior_name = given[0] if given else name
    prior = spec.priors.get(prior_name, DEFAULTS[name])
    if is_fixed(prior):
        lower, upper = BOUNDS.get(prior_name, (-math.inf, math.inf))
        fixed = per_item(prior, values, prior_name)
        if not (((fixed > lower) | (fixed == 0) & (name == "c")) & (fixed < upper)).all():
            raise ModelError(f"{prior_name}={prior!r:.60} must lie between {lower} and {upper}.")
        values = np.where(np.isnan(values), logit(fixed) if prior_name == "beta" else fixed, values)
    return ItemParameter(name, values, prior_name, prior)


_POSITIVE = ("a", "alpha", "trait_sd", "trait_scale")
BOUNDS = (
    dict.fromkeys(_POSITIVE, (0.0, math.inf))
    | dict.fromkeys((name for name in DEFAULTS if name.endswith("_spread")), (0.0, math.inf))
    | dict.fromkeys(("beta", "c", "gamma"), (0.0, 1.0))
)


def per_item(numbers: float | list, values: NDArray, name: str) -> NDArray:
    """A number, or one for each item, in the shape of `values`."""
    if isinstance(numbers, list) and len(numbers) != len(values):
        raise ModelError(
            f"The prior of {name} has {len(numbers)} values for {len(values)} items. Give one "
            "number, or one per item in the order of the data."
        )
    return np.broadcast_to(numbers, values.T.shape).T


def _coordinates(trait: Trait) -> dict[str, float]:
    """The location, the scale and any shapes, each free of the others' constraints."""
    if isinstance(trait, Beta):
        return {
            "trait_location": math.log(trait.alpha / trait.beta),
            "trait_scale": math.sqrt(1 / trait.alpha + 1 / trait.beta),
        }
    values = dict(zip(("trait_mean", "trait_sd"), trait.parameters.tolist(), strict=False))
    if isinstance(trait, LogLinear):
        tails = math.log((trait.kurtosis - trait.skewness**2 - 1) / 2)
        values |= {"trait_skewness": trait.skewness, "trait_tails": tails}
    return values


def _trait_parameters(spec: Specification, grouped: bool) -> list[TraitParameter]:
    by_items = spec.anchors is not None or spec.reference_item is not None
    held: Any = "group" if spec.reference_group is not None and grouped else "average"
    location = held if spec.stated or not by_items else None
    coordinates = list(_coordinates(spec.trait).items())
    stated_shape = any(value != 0 for _, value in coordinates[2:])
    roles: list[Any] = [
        ("location", location),
        ("scale", location if spec.n_parameters > 1 else None),
        *[("shape", held if stated_shape else None)] * 2,
    ]
    pairs = zip(coordinates, roles, strict=False)
    return [TraitParameter(name, role, value, hold) for (name, value), (role, hold) in pairs]


def _with_priors(parameter: TraitParameter, spec: Specification, grouped: bool) -> TraitParameter:
    name, held, spread = parameter.name, parameter.held, None
    prior = spec.priors.get(name, DEFAULTS[name])
    if grouped and spec.pooling == "partial":
        spread = spec.priors.get(f"{name}_spread", DEFAULTS[f"{name}_spread"])
    elif grouped and held == "average":
        spread = UNPOOLED_SPREAD[parameter.role]
    if held == "average" or (held == "group" and spread is not None):
        prior = None
    for key, value in (name, prior), (f"{name}_spread", spread):
        positive = key in BOUNDS
        if isinstance(value, list) or (isinstance(value, float) and positive and value <= 0):
            raise ModelError(f"{key}={value!r:.60} must be one {'positive ' * positive}number.")
    return replace(parameter, prior=prior, spread=spread)


def _refuse_unused_priors(spec: Specification, structure: Structure) -> None:
    valid = list(structure.priors)
    if spec.pooling != "partial":
        valid = [name for name in valid if not name.endswith("_spread")]
    if unknown := [name for name in spec.priors if name not in valid]:
        free = [each.name for each in structure.items if each.prior is not None]
        valid = list(dict.fromkeys([*free, *(LDS_NAMES[name] for name in free), *valid]))
        raise ModelError(
            f"priors= names {listing(unknown)}, which this model does not estimate. "
            f"Its priors can be set for {listing(valid, 20)}."
        )
