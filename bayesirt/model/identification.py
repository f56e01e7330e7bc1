"""What fixes the scale, and the refusal of models in which something is left unfixed."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import connected_components

from bayesirt.data.responses import Responses
from bayesirt.errors import ModelError, listing
from bayesirt.measurement.traits import Beta
from bayesirt.model.specification import Specification
from bayesirt.model.structure import Structure


def check_identified(data: Responses, spec: Specification, structure: Structure) -> None:
    """Raise a `ModelError` that says what the data could not tell."""
    options = ("anchors", "reference_item", "reference_group")
    if len(given := [name for name in options if getattr(spec, name) is not None]) > 1:
        raise ModelError(f"{' and '.join(given)} would each fix the scale. Keep one of them.")
    if spec.reference_group is not None and spec.pooling == "complete" and len(data.groups) > 1:
        raise ModelError(
            "reference_group has no meaning under pooling='complete', where all groups have one "
            "distribution. Leave out one of the two."
        )
    if not structure.answered.any():
        raise ModelError("The data hold no answers. Check items= and codes=.")
    loads = (structure.slope.values != 0).reshape(data.n_items, -1) & structure.answered[:, None]
    if structure.known.any():
        _check_known_items(spec, structure, loads)
    if structure.grouped:
        for dimension, own in zip(structure.dimensions, loads.T, strict=True):
            where = f" on {dimension!r}" if spec.dimensions else ""
            _check_linked(data, own, structure.known, where)
    if spec.dimensions:
        _check_loadings(structure, loads)


def _check_known_items(spec: Specification, structure: Structure, loads: NDArray) -> None:
    known = loads[structure.known]
    option = "anchors" if spec.anchors is not None else "reference_item"
    if len(loose := structure.dimensions[~known.any(axis=0)]):
        where = f" on {listing(loose)}" if spec.dimensions else ""
        raise ModelError(
            f"{option}= has no item that anyone answered{where}, so the scale is not fixed. "
            "Name at least one answered item for each dimension."
        )
    one_each = (known.sum(axis=0) == 1).all() and (known.sum(axis=1) == 1).all()
    if option == "reference_item" and not one_each:
        raise ModelError(
            f"reference_item={listing(spec.reference_item or ())} must be one item for each "
            "dimension, loading on that dimension only. To hold more items fixed, use anchors=."
        )


def _check_linked(data: Responses, used: NDArray, known: NDArray, where: str) -> None:
    n_groups, persons = len(data.groups), np.flatnonzero(data.weight > 0)
    members = (np.ones(len(persons), np.float32), (data.group_index[persons], persons))
    given = (csr_array(members, shape=(n_groups, data.n_persons)) @ data.answers).toarray() > 0
    # Anchors link all who answered any of them, as one more group that answered them all would.
    links = csr_array(np.vstack([given, known])[:, used])
    part = connected_components(block_array([[None, links], [links.T, None]]))[1][:n_groups]
    informed = given[:, used].any(axis=1)
    if not where and not informed.all():
        raise ModelError(
            f"The groups {listing(data.groups[~informed])} have no answers, so nothing links them "
            "to the others. Leave them out with data.select(groups=...)."
        )
    if len(parts := np.unique(part)) > 1:
        named = "; ".join(listing(data.groups[part == each]) for each in parts[:8])
        raise ModelError(
            f"No chain of common items or anchors links these parts{where}, so they cannot be "
            f"compared: {named}. Give anchors= in each part, or fit the parts separately."
        )


def _check_loadings(structure: Structure, loads: NDArray) -> None:
    """The items' covariances ΛRΛ′ must determine the free loadings and the correlations.

    That is so if their Jacobian has full rank at random values. A few items of each kind suffice.
    """
    n_dims, rng = loads.shape[1], np.random.default_rng(0)
    free = structure.slope.free & loads
    kinds = np.unique(np.hstack([loads, free]), axis=0, return_inverse=True)[1]
    rank_in_kind = np.array([(kinds[:i] == kinds[i]).sum() for i in range(len(kinds))])
    kept = np.flatnonzero(loads.any(axis=1) & (rank_in_kind < 2 * n_dims + 1))
    kept = kept[np.argsort(loads[kept].sum(axis=1), kind="stable")][:150]
    loads, free = loads[kept], free[kept]
    random = rng.uniform(0.5, 1.5, loads.shape)
    slope = np.where(free, random, structure.slope.values[kept])
    covariance = np.cov(rng.normal(size=(n_dims, 3 * n_dims)))

    pairs, changes, about = np.triu_indices(len(kept), 1), [], []
    for i, d in np.argwhere(free):
        changes.append(np.outer(np.eye(len(kept))[i], slope @ covariance[d]))
        about.append([d, d])
    for d, e in np.argwhere(np.tri(n_dims, k=0 if structure.trait[1].held is None else -1)):
        changes.append(np.outer(slope[:, d], slope[:, e]))
        about.append([d, e])
    jacobian = np.array([(change + change.T)[pairs] for change in changes])
    values, vectors = np.linalg.eigh(jacobian @ jacobian.T)
    loose = np.abs(vectors[:, values <= 1e-11 * values[-1]]).sum(axis=1) > 1e-4
    if loose.any():
        names = structure.dimensions[np.unique(np.array(about)[loose])]
        raise ModelError(
            f"The loadings in dimensions= are not identified: {listing(names)} can be rotated or "
            "rescaled without changing the likelihood. Give each dimension at least two items "
            "that load on it alone."
        )


def describe_scale(spec: Specification, structure: Structure) -> str:
    """One sentence on what fixes the scale."""
    location, scale = structure.trait[:2]
    sources = []
    if spec.anchors is not None:
        sources.append(f"{len(spec.anchors)} anchor item{'s' * (len(spec.anchors) > 1)}")
    if spec.reference_item is not None:
        values = "α = 1, β = 0.5" if spec.lds else "a = 1, b = 0"
        sources.append(f"the reference item {listing(spec.reference_item, 10)} ({values})")
    if location.held:
        if isinstance(spec.trait, Beta):
            whole = f"δ ~ Beta({spec.trait.alpha:g}, {spec.trait.beta:g})"
            what = whole if scale.held else f"δ has mean {1 / (1 + np.exp(-location.value)):.3g}"
            among = " for the average group"
        else:
            what = f"θ has mean {location.value:g}" + f" and SD {scale.value:g}" * bool(scale.held)
            among = " in the equal-weight mixture of the groups"
        if location.held == "group":
            among = f" in the reference group {spec.reference_group!r}"
        sources.append(f"the trait distribution: {what}{among * structure.grouped}")
    slopes = ", with every slope 1" * (spec.n_parameters == 1 and spec.anchors is None)
    return f"The scale is fixed by {' and by '.join(sources)}{slopes}."
