"""The report: one HTML file that needs no network and runs no script."""

from __future__ import annotations

import base64
import errno
import io
import os
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from bayesirt.checks.check import Check, check
from bayesirt.checks.options import require_fit
from bayesirt.data.display import summary
from bayesirt.data.files import atomic_path
from bayesirt.errors import ModelError
from bayesirt.report.tables import by_rank, formatted, has_comparison, item_parameters, percent
from bayesirt.report.terminal import weighting
from bayesirt.results.display import of_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesirt.results.fit import Fit

METRICS = {
    "theta": "θ, the logit scale",
    "delta": "δ, the latent D-score",
    "tau": "τ, the expected proportion correct",
    "rho": "ρ, the rank in the population",
    "xi": "ξ, the arc length",
}
MOST_FLAGS, MOST_PANELS = 25, 12
_MOST_MARKS = 200


def report(
    fit: Fit,
    path: str | os.PathLike[str],
    *,
    metric: Any = None,
    ci_prob: float | None = None,
    estimand: str = "population",
    overwrite: bool = False,
) -> None:
    """Write one HTML file with the data, model, convergence, items, groups and predictive checks.

    It opens offline, and holds no person's id or answers.

    Parameters
    ----------
    fit : Fit
    path : path
    metric : str, metric or function, optional
        Of the items, the plots and the first table of groups. Groups come on θ, δ, τ, ρ and ξ too.
    ci_prob, estimand : optional
        As for `Fit.groups`.
    overwrite : bool
        Whether to replace a file that exists. Otherwise that is a `FileExistsError`.

    Examples
    --------
    >>> import tempfile, bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     irt.report(fit, f"{folder}/report.html")
    """
    require_fit(fit, "report")
    if not overwrite and Path(path).expanduser().exists():
        fix = "The file exists. Choose another name, or give overwrite=True"
        raise FileExistsError(errno.EEXIST, fix, str(path))
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        page = _template().render(_contents(fit, metric, ci_prob, estimand))
        file.write(page.encode(errors="backslashreplace"))


@dataclass(frozen=True)
class _Table:
    """Text for the template. The first `n_names` columns name the row."""

    headings: list[str]
    rows: list[list[str]]
    n_names: int
    n_left_out: int

    @classmethod
    def of(cls, table: pd.DataFrame, most: int | None = None) -> _Table:
        text = formatted(table.iloc[:most])
        rows = text.to_numpy().tolist()
        return cls(list(text.columns), rows, table.index.nlevels, len(table) - len(rows))


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")


def _contents(fit: Fit, metric: Any, ci_prob: float | None, estimand: str) -> dict[str, Any]:
    items = item_parameters(fit, metric, ci_prob)
    ci_prob = items.attrs["ci_prob"]
    groups = _groups(fit, metric, ci_prob, estimand)
    defined = [name for name in METRICS if isinstance(groups[name], _Table)]
    checked, several = check(fit, ci_prob=ci_prob), bool(fit.specification.dimensions)
    return {
        "fit": fit,
        "facts": of_fit(fit),
        "version": fit.idata.attrs.get("inference_library_version", ""),
        "data": summary(fit.data),
        "weighting": weighting(fit),
        "model": _model(fit),
        "diagnostics": _Table.of(_weakest(fit.diagnostics())),
        "metric": items.attrs["metric"],
        "metrics": METRICS,
        "percent": percent(ci_prob),
        "estimand": estimand,
        "items": _Table.of(items),
        "groups": groups,
        "correlations": _Table.of(fit.correlations(ci_prob=ci_prob)) if several else None,
        "check": checked,
        "flags": _flags(checked),
        "figures": _figures(fit, checked, metric, defined, estimand),
    }


def _weakest(diagnostics: pd.DataFrame) -> pd.DataFrame:
    sizes = diagnostics[["ess_bulk", "ess_tail"]].fillna(0).round().astype(int)
    return diagnostics.assign(**sizes).iloc[sizes.min(axis=1).to_numpy().argsort()[:5]]


def _model(fit: Fit) -> str:
    try:
        return str(fit.model)
    except ModelError:  # A saved fit keeps another library's priors only as text.
        return f"{of_fit(fit)['model']}\n{fit.run['scale']}\nPriors: {fit.specification.priors}"


def _groups(fit: Fit, metric: Any, ci_prob: float | None, estimand: str) -> dict[str, _Table | str]:
    """By metric, the chosen one first: a table, or why that metric is not defined."""
    first = fit.groups(metric, ci_prob=ci_prob, estimand=estimand)
    tables: dict[str, _Table | str] = {first.attrs["metric"]: _Table.of(by_rank(first))}
    for name in (name for name in METRICS if name not in tables):
        try:
            tables[name] = _Table.of(by_rank(fit.groups(name, ci_prob=ci_prob, estimand=estimand)))
        except ModelError as error:
            tables[name] = str(error)
    return tables


def _flags(checked: Check) -> dict[str, _Table]:
    """What the checks flagged, the largest effects first. Persons are only counted."""
    tables = {"items": checked.items, "pairs": checked.pairs, "groups": checked.groups}
    columns = ["observed", "expected", "effect", "p_adjusted", "finding"]
    return {
        name: _Table.of(
            table[table["flag"]].sort_values("effect", key=abs, ascending=False).filter(columns),
            MOST_FLAGS,
        )
        for name, table in tables.items()
        if table["flag"].any()
    }


def _figures(
    fit: Fit, checked: Check, metric: Any, metrics: list[str], estimand: str
) -> dict[str, dict[str, Any]]:
    from bayesirt import plot

    ci_prob = checked.ci_prob
    figures = {
        "curves": plot.items(fit, metric, overlay=fit.data.n_items > MOST_PANELS, ci_prob=ci_prob),
        "information": plot.information(fit, metric, ci_prob=ci_prob),
        "check": plot.check(checked),
    }
    if has_comparison(fit, estimand):
        figures["groups"] = plot.groups(fit, metric, estimand=estimand, ci_prob=ci_prob)
        figures["ranks"] = plot.ranks(fit, metrics, estimand=estimand, ci_prob=ci_prob)
    return {name: _embedded(figure) for name, figure in figures.items()}


def _embedded(figure: Figure) -> dict[str, Any]:
    """As SVG whose text the browser sets, since it has fonts for scripts that Matplotlib lacks."""
    from matplotlib import rc_context

    for ax in figure.axes:
        if len(marks := [*ax.lines, *ax.collections]) > _MOST_MARKS:
            for mark in marks:
                mark.set_rasterized(True)
    image = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib .* not support")
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
    return {"svg": base64.b64encode(image.getbuffer()).decode(), "inches": figure.get_figwidth()}
