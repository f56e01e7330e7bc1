"""What the user asked for, checked against the data and fit for storing."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from bayesirt.data.item_tables import read_item_table
from bayesirt.data.limits import MAX_DIMENSIONS
from bayesirt.data.names import Names, as_list
from bayesirt.data.responses import Responses
from bayesirt.errors import DataError, ModelError, listing
from bayesirt.measurement.traits import TRAITS, LogLinear, Trait, as_trait
from bayesirt.model.priors import as_data, as_prior

FAMILIES = {"1pl": 1, "2pl": 2, "3pl": 3, "lds1": 1, "lds2": 2, "lds3": 3}
POOLINGS = ("partial", "none", "complete")


@dataclass(frozen=True, eq=False)
class Specification:
    """The keywords of `Model`, with names resolved. `stated`: the trait came with parameters."""

    family: str
    trait: Trait
    stated: bool
    pooling: str
    dimensions: dict[str, tuple[str, ...]] | None
    anchors: pd.DataFrame | None
    reference_item: tuple[str, ...] | None
    reference_group: str | None
    priors: dict[str, Any]

    @property
    def lds(self) -> bool:
        """Whether the family is one of latent D-scoring."""
        return self.family.startswith("lds")

    @property
    def n_parameters(self) -> int:
        """How many parameters an item has in one dimension."""
        return FAMILIES[self.family]

    def keywords(self) -> dict[str, Any]:
        """The keywords that make this model again."""
        keywords = {field.name: getattr(self, field.name) for field in fields(self)}
        plain = not keywords.pop("stated") and self.trait == as_trait(self.trait.name)
        return keywords | {"trait": self.trait.name if plain else self.trait}

    def to_json(self) -> str:
        """The form that a saved fit holds."""
        anchors = self.anchors
        stored = {field.name: getattr(self, field.name) for field in fields(self)} | {
            "trait": {"name": self.trait.name, **asdict(self.trait)},
            "anchors": None if anchors is None else [anchors.to_dict("split"), anchors.attrs],
            "priors": {name: as_data(prior) for name, prior in self.priors.items()},
        }
        return json.dumps(stored, default=float)

    @classmethod
    def from_json(cls, text: str) -> "Specification":
        """The inverse of `to_json`."""
        stored = json.loads(text)
        stored["trait"] = TRAITS[stored["trait"].pop("name")](**stored["trait"])
        stored["priors"] = {name: as_prior(each, name) for name, each in stored["priors"].items()}
        if stored["anchors"] is not None:
            table, attrs = stored["anchors"]
            stored["anchors"] = pd.DataFrame(**table).rename_axis("item")
            stored["anchors"].attrs = attrs
        if stored["dimensions"] is not None:
            stored["dimensions"] = {k: tuple(v) for k, v in stored["dimensions"].items()}
        stored["reference_item"] = stored["reference_item"] and tuple(stored["reference_item"])
        return cls(**stored)


def specify(
    data: Responses,
    family: str,
    trait: str | Trait | None,
    pooling: str,
    dimensions: Any,
    anchors: Any,
    reference_item: Any,
    reference_group: Any,
    priors: Mapping[str, Any] | None,
) -> Specification:
    """Check each keyword by itself, and resolve the names in it."""
    family = _choice("family", "lds2" if str(family).lower() == "lds" else family, FAMILIES)
    default = "logit-normal" if family.startswith("lds") else "normal"
    resolved = as_trait(default if trait is None else trait)
    only_a_range = isinstance(resolved, LogLinear) and resolved == LogLinear(limit=resolved.limit)
    if not isinstance(priors, Mapping | None):
        raise ModelError(f"priors={priors!r:.60} must map parameter names to priors.")
    groups = data.groups.astype(str)
    return Specification(
        family,
        resolved,
        isinstance(trait, Trait) and not only_a_range,
        _choice("pooling", pooling, POOLINGS),
        None if dimensions is None else _dimensions(dimensions, data.items),
        None if anchors is None else _anchors(anchors, data.items),
        None if reference_item is None else _exact(reference_item, data.items, "reference_item"),
        None if reference_group is None else _one_group(reference_group, groups),
        {name: as_prior(each, f"The prior of {name}") for name, each in (priors or {}).items()},
    )


def _choice(option: str, value: Any, valid: Any) -> str:
    if str(value).lower() not in valid:
        raise ModelError(f"{option}={value!r} is not known. Use one of {listing(valid)}.")
    return str(value).lower()


def _exact(wanted: Any, names: pd.Index, option: str) -> tuple[str, ...]:
    kind, wanted = str(names.name), as_list(wanted)
    finder = Names(names, kind)
    found = [finder.find(str(name)) for name in wanted]
    if unknown := [name for name, at in zip(wanted, found, strict=True) if at is None]:
        raise ModelError(
            f"{option}= names {listing(unknown)}, but the data have no such {kind}. Correct the "
            f"name, or leave it out. The {kind}s are {listing(names)}."
        )
    if len(set(found)) < len(found):
        raise ModelError(f"{option}= names one {kind} twice, in {listing(wanted)}. Keep one.")
    return tuple(names[found])


def _one_group(wanted: Any, groups: pd.Index) -> str:
    found = _exact(wanted, groups, "reference_group")
    if len(found) != 1:
        raise ModelError(f"reference_group={wanted!r} must be one group.")
    return found[0]


def _anchors(source: Any, items: pd.Index) -> pd.DataFrame:
    table = read_item_table(source)
    table.index = pd.Index(_exact(list(table.index), items, "anchors"), name="item")
    return table


def _dimensions(given: Any, items: pd.Index) -> dict[str, tuple[str, ...]] | None:
    if not isinstance(given, Mapping):
        given = _from_q_matrix(given, items)
    if not 1 <= len(given) <= MAX_DIMENSIONS:
        raise ModelError(f"dimensions= has {len(given)} dimensions. Give 1 to {MAX_DIMENSIONS}.")
    if empty := [name for name, wanted in given.items() if not as_list(wanted)]:
        raise ModelError(f"The dimensions {listing(empty)} have no items. Leave them out.")
    names = Names(items, "item")
    try:
        found = {str(k): tuple(items[names.match(v, "dimensions")]) for k, v in given.items()}
    except DataError as error:
        raise ModelError(str(error)) from None
    if len(idle := items[~items.isin([item for own in found.values() for item in own])]):
        raise ModelError(
            f"dimensions= puts {listing(idle)} on no dimension. Add them to one, or leave them "
            "out with data.drop(items=...)."
        )
    return found if len(found) > 1 else None


def _from_q_matrix(matrix: Any, items: pd.Index) -> dict[str, list[str]]:
    if np.ndim(matrix) != 2 or not np.isin(np.asarray(matrix), (0, 1)).all():
        raise ModelError(
            "dimensions= must map each dimension's name to its items, or be a Q-matrix of 0 and 1 "
            "with a row per item and a column per dimension."
        )
    frame = pd.DataFrame(matrix)
    if isinstance(frame.index, pd.RangeIndex):
        if len(frame) != len(items):
            raise ModelError(f"The Q-matrix has {len(frame)} rows for {len(items)} items.")
        frame.index = items
    if isinstance(frame.columns, pd.RangeIndex):
        frame.columns = [f"theta{k + 1}" for k in frame.columns]
    return {str(name): list(frame.index[frame[name] == 1].astype(str)) for name in frame}
