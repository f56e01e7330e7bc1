"""What the priors do to the results."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bayesirt.checks.options import require_fit
from bayesirt.checks.sensitivity import Sensitivity
from bayesirt.checks.sensitivity import sensitivity as power_scale
from bayesirt.errors import ModelError
from bayesirt.plot import canvas
from bayesirt.plot.axis import MOST_DRAWS, by_dimension, metric_label, percent
from bayesirt.results.draws import Parameters
from bayesirt.results.fit import Fit
from bayesirt.results.groups import group_draws
from bayesirt.results.items import item_draws
from bayesirt.results.view import View, choice

if TYPE_CHECKING:
    from bayesirt.checks.study import PriorStudy

MOST_ROWS = 30


def priors(
    fit: Fit,
    metric: Any = None,
    *,
    ci_prob: float | None = None,
    random_seed: int | np.random.Generator | None = 0,
) -> Figure:
    """Each parameter's posterior interval, drawn over its prior interval.

    A posterior nearly as wide as its prior has learnt little from the data, and one outside it
    conflicts with it. Fixed parameters are left out; terms added to ``model.pymc`` are not part
    of the prior shown.

    Parameters
    ----------
    fit : Fit
    metric : str, metric or function, optional
        Of the item parameters and of the groups' means and SDs.
    ci_prob : float, optional
    random_seed : int or Generator, optional
        For the draws from the prior.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> [ax.get_xlabel() for ax in irt.plot.priors(fit, "delta").axes[:2]]
    ['alpha', 'beta']
    """
    require_fit(fit, "plot.priors")
    view = fit.view(metric, ci_prob)
    drawn = fit.model.prior_draws(2 * MOST_DRAWS, np.random.default_rng(random_seed))
    before = _quantities(replace(view, parameters=Parameters(drawn, fit.specification, fit.data)))
    after = {
        name: draws.loc[:, draws.std() > 1e-7]
        for name, draws in _quantities(view).items()
        if name in before and (draws.std() > 1e-7).any()
    }
    if not after:
        raise ModelError("Every parameter of this model is fixed, so it has no priors to draw.")
    rows = min(max(draws.shape[1] for draws in after.values()), MOST_ROWS)
    figure, axes = canvas.wrapped_panels(len(after), 3, 3.2, canvas.height_of(rows, 0.15))
    for ax, (name, draws) in zip(axes, after.items(), strict=True):
        draws = draws.iloc[:, np.argsort(-draws.mean().to_numpy(), kind="stable")]
        prior, posterior = (
            view.summary(x.to_numpy()) for x in (before[name][draws.columns], draws)
        )
        ax.use_sticky_edges = False
        wide = ax.barh(range(prior.shape[1]), prior[3] - prior[2], 0.8, prior[2], color=canvas.PALE)
        narrow = canvas.forest(ax, posterior[[0, 2, 3]], markersize=min(100 / prior.shape[1], 4))
        canvas.name_rows(ax, draws.columns, MOST_ROWS)
        ax.set_xlabel(name, fontsize=9)
    canvas.legend(figure, {"Prior": wide[0], "Posterior": narrow})
    note = f"{percent(view.summary.ci_prob)} intervals, on {metric_label(view.metric.name)}."
    return canvas.finish(figure, "Prior and posterior", note, fit.converged)


def _quantities(view: View) -> dict[str, pd.DataFrame]:
    """Draws by element: of the items, the groups, the correlations and the hyperparameters."""
    calibration, dataset = view.parameters.calibration, view.parameters.dataset
    dimensions = calibration.dimensions

    def frame(values: NDArray, names: pd.Index) -> pd.DataFrame:
        several = values.ndim == 3 and len(dimensions) > 1
        labels = [f"{x}, {d}" for x in names for d in dimensions] if several else names
        return pd.DataFrame(values.reshape(len(values), -1), columns=labels)

    found = {name: frame(x, calibration.items) for name, x in item_draws(view).items()}
    if np.ptp(calibration.population, axis=0).max() > 1e-9:
        found |= {f"group {k}": frame(x, calibration.groups) for k, x in group_draws(view).items()}
    pairs = np.triu(np.ones((len(dimensions),) * 2, bool), 1).ravel()
    found["correlation"] = frame(calibration.correlation, dimensions).loc[:, pairs]
    scalars = {name: x.to_numpy().ravel() for name, x in dataset.items() if x.ndim == 2}
    return found | {"hyperparameter": pd.DataFrame(scalars)}


def sensitivity(sensitivity: Sensitivity | Fit, metric: Any = None) -> Figure:
    """Power-scaling: how much each result reacts to the priors and to the likelihood.

    Points to the right of the dashed line depend on the priors; low down, on them alone. The second
    panel follows the most sensitive results as all priors are weakened and strengthened.

    Parameters
    ----------
    sensitivity : Sensitivity or Fit
        The result of `irt.sensitivity`, or a fit to run it on.
    metric : str, metric or function, optional
        For a fit.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> len(irt.plot.sensitivity(fit, "delta").axes)
    2
    """
    if not isinstance(sensitivity, Sensitivity):
        table, converged = power_scale(sensitivity, metric), sensitivity.converged
    elif metric in (None, sensitivity.attrs["metric"]):
        table, converged = sensitivity, sensitivity.attrs.get("converged", True)
    else:
        raise ModelError(
            f"This table is on {sensitivity.attrs['metric']!r}. Give metric= to irt.sensitivity."
        )
    figure, ((left, right),) = canvas.panels(1, 2, 4.2, 3.4)
    for k, (quantity, rows) in enumerate(table.groupby("quantity", sort=False)):
        style = canvas.point_style(k) | {"markersize": 4, "alpha": 0.7, "linestyle": ""}
        left.plot(rows["prior"], rows["likelihood"], label=quantity, **style)
    for line in left.axvline, left.axhline:
        line(table.attrs["threshold"], color=canvas.GREY, linestyle="--", linewidth=0.8)
    left.set(xlim=(0, 1.1 * left.get_xlim()[1]), ylim=(0, 1.1 * left.get_ylim()[1]))
    left.set_xlabel("Sensitivity to the priors", fontsize=9)
    left.set_ylabel("Sensitivity to the likelihood", fontsize=9)
    if len(table):
        left.legend(fontsize=8.5, loc="lower right")
        _shifts(right, table)
    note = f"{table.headline} On {metric_label(table.attrs['metric'])}."
    return canvas.finish(figure, "Sensitivity", note, converged)


def _shifts(ax: Axes, table: Sensitivity) -> None:
    rows = table.sort_values("prior", ascending=False, kind="stable").head(15)
    for k, (power, scaled) in enumerate(table.scaled.loc["prior"].groupby("alpha")):
        shift = (scaled["mean"].droplevel("alpha")[rows.index] - rows["mean"]) / rows["sd"]
        values = np.array([shift, 0 * shift, shift])
        canvas.forest(ax, values, label=f"Priors to the power {power:g}", **canvas.point_style(k))
    canvas.name_rows(ax, rows.index)
    ax.axvline(0, color=canvas.GREY, linewidth=0.8)
    ax.legend(fontsize=8.5, frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    ax.set_xlabel("Shift of the mean, in posterior SDs", fontsize=9)


def prior_study(
    study: PriorStudy, metric: Any = None, *, which: str | None = None, ci_prob: float | None = None
) -> Figure:
    """The variants' estimates and intervals, side by side on their common scale.

    Where they differ by little beside the intervals' width, the choice between them does not
    matter. Of more than 30 rows, those that differ most are shown.

    Parameters
    ----------
    study : PriorStudy
    metric : str, metric or function, optional
    which : {"items", "groups"}, optional
        By default the groups if there are several, else the items.
    ci_prob : float, optional

    Examples
    --------
    >>> import bayesirt as irt
    >>> model = irt.Model(irt.datasets.lsat7(), "lds")
    >>> variants = {"logit-normal": model, "beta": model.replace(trait="beta")}
    >>> figure = irt.plot.prior_study(irt.prior_study(variants, random_seed=1))
    >>> [text.get_text() for text in figure.legends[0].get_texts()]
    ['logit-normal', 'beta']
    """
    if not hasattr(study, "fits"):
        raise ModelError(f"This plot needs an irt.prior_study, not a {type(study).__name__}.")
    grouped = any(len(fit.data.groups) > 1 for fit in study.fits.values())
    which = choice("which", which or ("groups" if grouped else "items"), ("items", "groups"))
    table = getattr(study, which)(metric, ci_prob=ci_prob)
    names = [name for name in table if f"{name}_se" in table and name != "rank"]
    cells = [(name, *part) for part in by_dimension(table).items() for name in names]
    rows, n = _most_moved(cells), len(study.fits)
    height = canvas.height_of(len(rows), 0.1 + 0.08 * n)
    figure, axes = canvas.wrapped_panels(len(cells), 4, 3.2, height)
    entries = {}
    for ax, (name, dimension, part) in zip(axes, cells, strict=True):
        variant = part.index.get_level_values("variant")
        for k, label in enumerate(study.fits):
            own = part[[each == label for each in variant]].droplevel("variant").reindex(rows)
            shift, style = 0.7 * ((k + 0.5) / n - 0.5), canvas.point_style(k)
            entries[label] = canvas.forest(ax, canvas.interval(own, name), shift, **style)
        canvas.name_rows(ax, rows)
        canvas.heading(ax, dimension)
        ax.set_xlabel(name, fontsize=9)
    canvas.legend(figure, entries)
    note = f"{percent(table.attrs['ci_prob'])} intervals, on {metric_label(table.attrs['metric'])}."
    note += " θ is standardised in each variant." * study.standardised
    if len(rows) < (every := len(table.index.unique(1))):
        note += f" The {len(rows)} of {every:,} {which} that differ most."
    converged = all(fit.converged for fit in study.fits.values())
    return canvas.finish(figure, f"The {which} under each variant", note, converged)


def _most_moved(cells: list[tuple[str, str, pd.DataFrame]]) -> pd.Index:
    """The rows whose estimates differ by most standard errors, sorted by the first quantity."""
    moves, centres = [], []
    for name, _, part in cells:
        rows = part.groupby(level=1, sort=False)
        moves.append((rows[name].max() - rows[name].min()) / rows[f"{name}_se"].mean())
        centres.append(rows[name].mean())
    most = pd.concat(moves, axis=1).max(axis=1).fillna(0).nlargest(MOST_ROWS).index
    return centres[0].loc[most].sort_values(ascending=False, kind="stable").index
