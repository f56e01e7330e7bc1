"""Tables that describe and compare the groups."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesirt.data.names import Names, as_list
from bayesirt.errors import ModelError
from bayesirt.measurement.metrics import Metric, as_metric
from bayesirt.native.threads import parallel, slices
from bayesirt.results.samples import sample_moments
from bayesirt.results.summaries import Columns, Posterior, named, rank
from bayesirt.results.view import View, check_on_metric, choice, numbers, product, several

_STATISTICS = ("mean", "sd")


def group_draws(view: View, estimand: str = "population") -> dict[str, NDArray]:
    """The mean and SD on the view's metric, [draw, group, dimension].

    The sample's own values vary too little from draw to draw, so they take the population's spread.
    """
    moments = [view.metric.moments(margin) for margin in view.parameters.margins]
    draws = [view.joined(list(values)) for values in zip(*moments, strict=True)]
    if choice("estimand", estimand, ("population", "sample")) == "sample":
        pairs = zip(draws, sample_moments(view), strict=True)
        draws = [values - view.summary.centre(values) + point for values, point in pairs]
    return dict(zip(_STATISTICS, draws, strict=True))


def group_ranks(values: NDArray) -> NDArray:
    """The ranks among the groups of values[..., group, dimension]."""
    return rank(values.swapaxes(-1, -2)).swapaxes(-1, -2)


def rank_columns(name: str, point: NDArray, draws: NDArray, ci_prob: float) -> Columns:
    """The estimate's rank, with the SD and an interval of whole numbers from the draws' ranks."""
    _, sd, lower, upper = Posterior(ci_prob)(draws)
    ends = np.minimum(np.floor(lower), point), np.maximum(np.ceil(upper), point)
    return named(name, [point, sd, *(end.astype(point.dtype) for end in ends)])


def group_table(view: View, estimand: str) -> pd.DataFrame:
    """Means, SDs and ranks."""
    data, draws = view.parameters.data, group_draws(view, estimand)
    columns: Columns = {}
    for name, values in draws.items():
        columns |= named(name, view.by_group(values))
    columns = _as_known(view, estimand, columns | _ranked(view, "rank", draws["mean"]))
    n, n_dims = np.bincount(data.group_index, data.count), draws["mean"].shape[2]
    columns["n"] = (n.astype(int) if (n % 1 == 0).all() else n).repeat(n_dims)
    flags = _flags(view).ravel()
    # On a metric that depends on the items, the moments vary although those of θ do not.
    varies = np.minimum(columns["mean_se"], columns["sd_se"]) > 1e-9
    columns["flag"] = np.where(varies & (flags != "reference"), "", flags)
    return view.table(columns, view.group_index(), estimand=estimand)


def rank_table(view: View, metrics: Any, by: str, estimand: str) -> pd.DataFrame:
    """The ranks on several metrics, side by side."""
    columns: Columns = {}
    labelled, by = _labelled(view, metrics), choice("by", by, _STATISTICS)
    for label, metric in labelled.items():
        columns |= _ranked(view, label, group_draws(replace(view, metric=metric), estimand)[by])
    columns = _as_known(view, estimand, columns)
    columns["max_rank_difference"] = np.ptp([columns[label] for label in labelled], axis=0)
    return view.table(columns, view.group_index(), metric=list(labelled), by=by, estimand=estimand)


def rank_correlations(ranks: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlations between the metrics of a table of ranks."""
    columns = ranks[ranks.attrs["metric"]].rename_axis(columns="metric")
    parts: Any = columns.groupby("dimension", sort=False) if ranks.index.nlevels > 1 else columns
    correlations = parts.corr(method="spearman").rename_axis(columns=None)
    correlations.attrs = ranks.attrs
    return correlations


def contrast_table(view: View, by: str, estimand: str, groups: Any) -> pd.DataFrame:
    """The differences between every two groups, in both orders."""
    calibration, by = view.parameters.calibration, choice("by", by, _STATISTICS)
    names, n_dims = calibration.groups, len(calibration.dimensions)
    chosen = np.arange(len(names))
    if groups is not None:
        chosen = np.array(Names(names, "group").match(groups, "groups"), int)
    values = np.ascontiguousarray(group_draws(view, estimand)[by].transpose(2, 1, 0)[:, chosen])
    summaries = np.empty((5, len(chosen), len(chosen), n_dims))

    def fill(first: int) -> None:
        for d, part in np.ndindex(n_dims, len(pieces := slices(first, 2**17 // values.shape[2]))):
            others = pieces[part]
            pairs = np.stack(np.broadcast_arrays(chosen[first], chosen[others]))
            difference = values[d, first] - values[d, others]
            mean, sd, lower, upper = view.summary.for_groups(pairs).of_rows(difference)
            greater = view.summary.p_positive(difference.T)
            summaries[:, first, others, d] = mean, sd, lower, upper, greater
            summaries[:, others, first, d] = -mean, sd, -upper, -lower, 1 - greater

    parallel(fill, range(len(chosen)))
    sides = [names[chosen].rename(side) for side in ("first", "second")]
    index = product(*sides, *several(calibration.dimensions))
    distinct = ~np.eye(len(chosen), dtype=bool)
    columns = named("difference", summaries[:4, distinct])
    columns = _as_known(view, estimand, columns | {"p_greater": summaries[4, distinct].ravel()})
    return view.table(columns, index[distinct.repeat(n_dims)], by=by, estimand=estimand)


def level_table(view: View, cuts: Any) -> pd.DataFrame:
    """The share of each group between consecutive cuts."""
    labels = list(cuts.keys()) if isinstance(cuts, Mapping) else None
    values = numbers("cuts", list(cuts.values()) if labels else cuts)
    check_on_metric("cuts", values, view.metric)
    if (np.diff(values) <= 0).any():
        raise ModelError(f"cuts={cuts!r} must increase. Sort them, and give each once.")
    margins = view.parameters.margins
    thetas = [view.metric.on(margin).theta_at(values) for margin in margins]
    below = (
        view.joined([m.share_below(theta[:, k]) for m, theta in zip(margins, thetas, strict=True)])
        for k in range(len(values))
    )
    bounds = pairwise(chain([np.zeros(())], below, [np.ones(())]))
    summaries = np.stack([view.by_group(high - low) for low, high in bounds], axis=-1).clip(0, 1)
    levels = [f"below {labels[0]}", *labels] if labels else range(len(values) + 1)
    index = view.group_index(pd.Index(levels, name="level"))
    return view.table(named("share", summaries), index, cuts=values.tolist())


def quantile_table(view: View, q: Any) -> pd.DataFrame:
    """The groups' quantiles."""
    levels, margins = numbers("q", q), view.parameters.margins
    if ((levels <= 0) | (levels >= 1)).any():
        raise ModelError(f"q={q!r} must lie between 0 and 1, such as 0.9 for the 90th percentile.")
    scales = [view.metric.on(margin) for margin in margins]

    def summaries(level: float) -> NDArray:
        pairs = zip(scales, margins, strict=True)
        return view.by_group(view.joined([s.values(margin.quantile(level)) for s, margin in pairs]))

    columns = named("quantile", np.stack([summaries(level) for level in levels], axis=-1))
    return view.table(columns, view.group_index(pd.Index(levels, name="q")))


def correlation_table(view: View) -> pd.DataFrame:
    """The correlation of each pair of dimensions."""
    calibration = view.parameters.calibration
    if len(names := calibration.dimensions) == 1:
        raise ModelError(
            "The model has one dimension, and so no correlations. Give dimensions= to irt.Model; "
            "for those between metrics, use rank_correlations()."
        )
    first, second = np.triu_indices(len(names), 1)
    index = pd.MultiIndex.from_arrays([names[first], names[second]], names=["first", "second"])
    summaries = view.summary(calibration.correlation[:, first, second]).clip(-1, 1)
    return view.table(named("correlation", summaries), index)


def _ranked(view: View, name: str, values: NDArray) -> Columns:
    point, draws = group_ranks(view.summary.centre(values)), view.summary.sample(values)
    return rank_columns(name, point.astype(int), group_ranks(draws), view.summary.ci_prob)


def _as_known(view: View, estimand: str, columns: Columns) -> Columns:
    """Groups that share one distribution have no spread of their own to lend to a sample value."""
    shared = view.parameters.specification.pooling == "complete"
    if estimand.lower() == "population" or not shared or len(view.parameters.data.groups) == 1:
        return columns
    unknown = ("_se", "_lower", "_upper", "p_greater")
    return {name: x * np.nan if name.endswith(unknown) else x for name, x in columns.items()}


def _flags(view: View) -> NDArray:
    """[group, dimension]: which moments of θ the scale fixes."""
    parameters = view.parameters
    ends = parameters.calibration.thinned(50)
    mean, sd = (np.ptp(x, axis=0) < 1e-12 for x in ends.trait.moments(ends.population))
    flags = np.select([mean & sd, mean, sd], ["mean and sd fixed", "mean fixed", "sd fixed"], "")
    reference = parameters.specification.reference_group
    is_reference = reference is not None and ends.groups.astype(str) == str(reference)
    return np.where(np.reshape(is_reference, (-1, 1)), "reference", flags)


def _labelled(view: View, metrics: Any) -> dict[str, Metric]:
    if isinstance(metrics, Mapping) and metrics:
        return {str(label): as_metric(metric) for label, metric in metrics.items()}
    if metrics is None:
        crossed = any(len(margin.crossed) for margin in view.parameters.margins)
        metrics = ["theta", "delta", "rho"] if crossed else ["theta", "delta", "tau", "rho"]
    labelled: dict[str, Metric] = {}
    for position, metric in enumerate(map(as_metric, as_list(metrics)), start=1):
        labelled[f"{metric.name}_{position}" if metric.name in labelled else metric.name] = metric
    if not labelled:
        raise ModelError("metrics= is empty. Name at least one, such as ['theta', 'tau'].")
    return labelled
