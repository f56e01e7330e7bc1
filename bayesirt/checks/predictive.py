"""Data drawn from the prior or the posterior, in the form that ArviZ's plots take."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayesirt.checks.options import require_draws, require_fit
from bayesirt.checks.reference import ratio
from bayesirt.checks.replication import draw_scores
from bayesirt.checks.sample import copies
from bayesirt.data.limits import check_cells
from bayesirt.data.responses import Responses
from bayesirt.errors import ModelError
from bayesirt.measurement.calibration import Calibration
from bayesirt.model.model import Model
from bayesirt.results.draws import to_calibration

if TYPE_CHECKING:
    from bayesirt.results.fit import Fit

type Statistic = Callable[[pd.DataFrame], Any]


def prior_predictive(
    model: Model,
    statistic: Statistic | None = None,
    draws: int = 200,
    random_seed: int | np.random.Generator | None = None,
) -> xr.DataTree:
    """Draw data sets from the model's priors, to see what they imply before fitting.

    Parameters
    ----------
    model : Model
    statistic, draws, random_seed
        As in `posterior_predictive`.

    Returns
    -------
    xarray.DataTree
        With the groups `prior`, `prior_predictive` and `observed_data`.

    Examples
    --------
    >>> import bayesirt as irt
    >>> prior = irt.prior_predictive(irt.Model(irt.datasets.lsat7()), draws=20, random_seed=1)
    >>> prior["prior_predictive"]["p_correct"].shape
    (1, 20, 5)
    """
    if not isinstance(model, Model):
        raise ModelError(
            f"irt.prior_predictive needs a model, but was given {type(model).__name__}. "
            "Pass irt.Model(data), or fit.model."
        )
    require_draws(draws, 1)
    rng = np.random.default_rng(random_seed)
    prior = model.prior_draws(draws, rng)
    calibration = to_calibration(prior, model.specification, model.data)
    observed, drawn = _predict(model.data, calibration, statistic, rng)
    groups = {"prior": prior, "prior_predictive": drawn, "observed_data": observed}
    return xr.DataTree.from_dict(groups)


def posterior_predictive(
    fit: Fit,
    statistic: Statistic | None = None,
    draws: int = 200,
    random_seed: int | np.random.Generator | None = None,
) -> xr.DataTree:
    """Draw data sets from the posterior: new persons of the same groups, given the same items.

    Parameters
    ----------
    fit : Fit
    statistic : callable, optional
        A function of a persons by items frame of 0, 1 and NaN, with rows repeated by their
        counts. It returns a number, array, Series or frame, kept as `statistic`, or a dict of
        them, kept by key. ``lambda frame: frame`` keeps every answer. By default each person's
        number right is kept as `score`, and each item's weighted share right as `p_correct`.
    draws : int
        The number of data sets.
    random_seed : int or Generator, optional

    Returns
    -------
    xarray.DataTree
        With the groups `posterior_predictive` and `observed_data`, for ``az.plot_ppc_*``.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1, progressbar=False)
    >>> tree = irt.posterior_predictive(fit, lambda frame: frame.sum(axis=1).max(), draws=20)
    >>> float(tree["observed_data"]["statistic"]), tree["posterior_predictive"]["statistic"].shape
    (5.0, (1, 20))
    """
    require_fit(fit, "posterior_predictive")
    require_draws(draws, 1)
    chosen = fit.calibration.take(np.linspace(0, len(fit.calibration) - 1, draws).astype(int))
    observed, drawn = _predict(fit.data, chosen, statistic, np.random.default_rng(random_seed))
    return xr.DataTree.from_dict({"posterior_predictive": drawn, "observed_data": observed})


def _predict(
    data: Responses, calibration: Calibration, statistic: Statistic | None, rng: np.random.Generator
) -> tuple[xr.Dataset, xr.Dataset]:
    """The statistic of the data, and of one replicate for each draw."""
    if statistic is not None and not callable(statistic):
        raise ModelError(f"statistic={statistic!r} must be a function of a persons by items frame.")
    data = _repeated(data)

    def measure(answers: Responses) -> dict[str, Any]:
        found = _scores_and_shares(answers) if statistic is None else statistic(answers.to_frame())
        named = found if isinstance(found, Mapping) else {"statistic": found}
        return {str(name): value for name, value in named.items()}

    first, n = measure(data), len(calibration)
    observed = xr.Dataset({name: _labelled(name, value) for name, value in first.items()})
    check_cells(n, sum(array.size for array in observed.values()))
    rows: dict[str, list] = {name: [] for name in first}
    for scores in draw_scores(data.answers, data.group_index, calibration, rng):
        for name, value in measure(data.with_scores(scores)).items():
            rows[name].append(_aligned(name, value, first[name]))
    stacked = {k: (("chain", "draw", *observed[k].dims), np.array([v])) for k, v in rows.items()}
    return observed, xr.Dataset(stacked, {"chain": [0], "draw": range(n), **observed.coords})


def _repeated(data: Responses) -> Responses:
    if (data.count == 1).all():
        return data
    times = copies(data.count)
    rows = np.repeat(np.arange(data.n_persons), times)
    repeated = data.take(rows)
    count = data.count[rows] / times[rows]
    return replace(repeated, groups=data.groups, group_index=data.group_index[rows], count=count)


def _scores_and_shares(data: Responses) -> dict[str, pd.Series]:
    codes, lengths = data.answers, np.diff(data.answers.indptr)
    given = np.bincount(codes.indices, np.repeat(data.weight, lengths), data.n_items)
    shares = pd.Series(ratio(data.weight @ codes - given, given), data.items)[given > 0]
    scores = pd.Series((codes.sum(axis=1) - lengths).astype(np.int16), data.persons)
    return {"score": scores.rename_axis("person"), "p_correct": shares}


def _labelled(name: str, value: Any) -> xr.DataArray:
    """The user's result with its labels, under dimension names that do not clash."""
    values = np.asarray(value)
    if values.dtype.kind not in "biuf":
        raise ModelError(f"statistic= returned {type(value).__name__}, which is not numbers.")
    if not isinstance(value, pd.Series | pd.DataFrame):
        return xr.DataArray(values, dims=[f"{name}_dim_{k}" for k in range(values.ndim)])
    coords: dict[str, Any] = {}
    for k, axis in enumerate(value.axes):
        dim = f"{name}_dim_{k}" if axis.name in (None, name) else str(axis.name)
        labels = axis.to_flat_index().map(str) if axis.nlevels > 1 else axis
        coords[f"other_{dim}" if dim in coords else dim] = (
            labels.to_numpy() if labels.is_unique else np.arange(len(labels))
        )
    return xr.DataArray(values, coords, list(coords))


def _aligned(name: str, value: Any, first: Any) -> np.ndarray:
    """Labels may come in another order, as from `value_counts`; one that is absent gives NaN."""
    if isinstance(first, pd.Series | pd.DataFrame):
        value = value.reindex_like(first)
    if np.shape(value) != np.shape(first):
        raise ModelError(
            f"statistic= gave {name!r} the shape {np.shape(first)} for the data but "
            f"{np.shape(value)} for a replicate. Make it return one shape."
        )
    return np.array(value)
