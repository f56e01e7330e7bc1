"""`Model`: data and a specification, which together define a posterior."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from bayesirt.data.design import effective_sizes
from bayesirt.data.display import as_html, as_text
from bayesirt.data.reading import as_responses
from bayesirt.errors import DataWarning, ModelError, listing
from bayesirt.measurement.traits import Trait
from bayesirt.model.identification import check_identified, describe_scale
from bayesirt.model.priors import describe, is_fixed
from bayesirt.model.specification import specify
from bayesirt.model.structure import arrange

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from bayesirt.model.graph import Graph

_ADVICE = {
    "reversed": "go against the other items, so check their key or coding",
    "not answered": "have no answers, so they are not estimated",
    "all correct": "are right for everyone, so only the prior sets their parameters",
    "all wrong": "are wrong for everyone, so only the prior sets their parameters",
}


class Model:
    """An item response model for a data set. Print it to see the equation, priors and scale.

    P(right) = c + (1 − c)·Ψ(a(θ − b)), with θ integrated over each group's distribution. An LDS
    family is the same model under the names α = a, β = Ψ(b), γ = c and δ = Ψ(θ).

    Parameters
    ----------
    data : Responses, DataFrame or array
    family : {"1pl", "2pl", "3pl", "lds1", "lds2" or "lds", "lds3"}
    trait : {"normal" or "logit-normal", "beta", "loglinear"} or object of `irt.traits`
        The distribution in each group. An object's stated parameters are held fixed.
    pooling : {"partial", "none", "complete"}
        Whether the groups' distributions are hierarchical, unrelated or equal.
    dimensions : dict or Q-matrix, optional
        Each dimension's items, as names or globs. The lists may overlap.
    anchors : DataFrame or path, optional
        An item table. Those items are held at its values, and fix the scale.
    reference_item : str, optional
        Fix the scale by a = 1 and b = 0 for this item; with several dimensions, one item each.
    reference_group : str, optional
        Fix the scale by the distribution of this group.
    priors : dict, optional
        Parameter name to `Prior`, or to a number, which fixes the parameter.

    Examples
    --------
    >>> import bayesirt as irt
    >>> model = irt.Model(irt.datasets.lsat7(), "lds", trait="beta")
    >>> model.scale
    'The scale is fixed by the trait distribution: δ ~ Beta(2, 2).'
    """

    def __init__(
        self,
        data: Any,
        family: str = "2pl",
        *,
        trait: str | Trait | None = None,
        pooling: str = "partial",
        dimensions: Any = None,
        anchors: Any = None,
        reference_item: Any = None,
        reference_group: Any = None,
        priors: Mapping[str, Any] | None = None,
    ) -> None:
        self.data = as_responses(data)
        scale = anchors, reference_item, reference_group
        self.specification = specify(self.data, family, trait, pooling, dimensions, *scale, priors)
        self.structure = arrange(self.data, self.specification)
        check_identified(self.data, self.specification, self.structure)
        if priors:
            _ = self.graph  # Only PyMC can tell whether a prior is valid.
        self._warn_of_suspect_items()

    def _warn_of_suspect_items(self) -> None:
        flag = self.data.item_statistics()["flag"]
        flag = flag[~self.structure.known | (flag == "reversed")]
        found = {kind: flag.index[flag == kind] for kind in _ADVICE}
        notes = [f"Items {listing(own)} {_ADVICE[k]}." for k, own in found.items() if len(own)]
        if notes:
            warnings.warn(" ".join(notes), DataWarning, stacklevel=3)

    def replace(self, **keywords: Any) -> "Model":
        """A variant with some keywords, or the data, changed. Terms added to `pymc` stay behind.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.Model(irt.datasets.lsat7()).replace(family="1pl").specification.family
        '1pl'
        """
        current = {"data": self.data, **self.specification.keywords()}
        if unknown := keywords.keys() - current.keys():
            raise ModelError(f"A model has no {listing(unknown)}. It has {listing(current, 10)}.")
        with warnings.catch_warnings():
            if "data" not in keywords:
                warnings.simplefilter("ignore", DataWarning)
            return Model(**current | keywords)

    @cached_property
    def graph(self) -> "Graph":
        """The symbolic form, made on first use, because importing PyMC takes seconds."""
        from bayesirt.model.graph import Graph

        return Graph(self.data, self.specification, self.structure, self.weight)

    @property
    def pymc(self) -> "pm.Model":
        """The model as an ordinary `pm.Model`. `irt.fit` honours terms added to it.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.Model(irt.datasets.lsat7()).pymc.named_vars_to_dims["b"]
        ('item',)
        """
        return self.graph.with_responses

    @cached_property
    def weight(self) -> NDArray:
        """Each row's weight in the likelihood: its count, times its rescaled survey weight.

        Groups with distributions of their own get their effective sizes, so that pooling shrinks
        them as far as their real precision warrants. Otherwise the weights add up to the persons.
        """
        data = self.data
        if data.design is None:
            return data.count
        if not self.structure.grouped:
            return data.weight * (data.count.sum() / data.weight.sum())
        totals = np.bincount(data.group_index, data.weight)
        return data.weight * (effective_sizes(data) / totals)[data.group_index]

    @property
    def priors(self) -> dict[str, Any]:
        """Every prior in force, defaults too, by the name under which `priors=` sets it."""
        return self.structure.priors

    @property
    def scale(self) -> str:
        """What fixes the scale."""
        return describe_scale(self.specification, self.structure)

    @property
    def equation(self) -> str:
        """The response curve, in the family's own names."""
        spec = self.specification
        sloped, several = spec.n_parameters > 1, spec.dimensions is not None
        if spec.lds and several:
            curve = f"1 / (1 + Π ((1 − δ)/δ){'^α' * sloped} · β/(1 − β))"
        elif spec.lds:
            curve = f"1 / (1 + [(1 − δ)/δ · β/(1 − β)]{'^α' * sloped})"
        else:
            single = "a(θ − b)" if sloped else "θ − b"
            curve = f"logistic({f'Σ {"a" * sloped}θ − d' if several else single})"
        guess = "γ" if spec.lds else "c"
        return f"P(right) = {f'{guess} + (1 − {guess}) · ' * (spec.n_parameters == 3)}{curve}"

    def prior_draws(self, draws: int, rng: np.random.Generator) -> "xr.Dataset":
        """Draws of the parameters from their priors, laid out as a posterior with one chain."""
        return self.graph.prior_draws(draws, rng)

    def _facts(self) -> dict[str, str]:
        data, spec = self.data, self.specification
        groups = f", {len(data.groups):,} groups (pooling: {spec.pooling})" * (len(data.groups) > 1)
        weights = "unweighted" if data.design is None else "with its survey design"
        dimensions = (f"{k}: {len(own)} items" for k, own in (spec.dimensions or {}).items())
        priors = (
            f"{k} {'=' if is_fixed(x) else '~'} {describe(x)}" for k, x in self.priors.items()
        )
        facts = {
            "family": f"{spec.family}, {spec.trait.name} trait",
            "equation": self.equation,
            "data": f"{data.count.sum():,.0f} persons, {data.n_items:,} items{groups}, {weights}",
            "dimensions": "\n".join(dimensions),
            "priors": "\n".join(priors),
            "scale": self.scale,
        }
        return {label: fact for label, fact in facts.items() if fact}

    def __repr__(self) -> str:
        return as_text("Model", self._facts())

    def _repr_html_(self) -> str:
        return as_html("Model", self._facts())

    def __getstate__(self) -> dict[str, Any]:
        """The graph is made again where it is needed, unless it holds the user's terms."""
        state = dict(vars(self))
        if (graph := state.pop("graph", None)) is not None and graph.extra_terms:
            state["graph"] = cloudpickle.dumps(graph)  # A PyMC model is beyond plain pickle.
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "graph" in state:
            self.graph = cloudpickle.loads(state["graph"])
