"""What the commands do, from checked keywords to files. PyMC is imported only to fit."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesirt.data.files import write_csv
from bayesirt.errors import ConvergenceWarning
from bayesirt.model import files
from bayesirt.model.keywords import (
    Comparing,
    FitKeywords,
    Population,
    Sampling,
    ScoreKeywords,
    Scoring,
)
from bayesirt.output import Destination

if TYPE_CHECKING:
    from bayesirt.model.model import Model
    from bayesirt.results.fit import Fit

FIT_FILES = ("fit.nc", "items.csv", "groups.csv", "persons.csv", "report.html")
type Show = Callable[[str], None]


def prepare(keywords: FitKeywords) -> Model:
    """Read the data and build the model; refuse now what would only fail after sampling."""
    model = files.build_model(keywords, files.read_data(keywords))
    from bayesirt.measurement.margins import margins_of
    from bayesirt.measurement.metrics import as_metric
    from bayesirt.results.summaries import interval_probability
    from bayesirt.results.view import check_on_metric, numbers

    default = "delta" if model.specification.lds else "theta"
    metric = as_metric(_scoring(keywords).get("metric", default))
    interval_probability(keywords.ci_prob)
    if keywords.cut is not None:
        check_on_metric("cut", numbers("cut", keywords.cut), metric)
    if metric.name not in ("theta", "delta", "linear"):
        for margin in margins_of(model.graph.start.calibration):
            metric.on(margin)
    return model


def describe(model: Model) -> str:
    """What was read, and what will be fitted."""
    return f"{model.data}\n\n{model}\n"


def fit(keywords: FitKeywords, destination: Destination, report: bool, show: Show) -> bool:
    """Fit, write the files and show the main table. The result is whether the fit converged."""
    model = prepare(keywords)
    show(describe(model))
    from bayesirt import fitting
    from bayesirt.inference.progress import Progress
    from bayesirt.report.terminal import summary

    result = fitting.fit(model, **keywords.given(Sampling))
    with Progress(keywords.progressbar is not False) as progress, destination.staged() as folder:
        progress.stage("scoring and writing")
        result.save(folder / "fit.nc")
        tables = _tables(result, keywords)
        for name, table in tables.items():
            _write(table, folder / f"{name}.csv")
        if report:
            progress.stage("checking the model for the report")
            _report(result, keywords, folder / "report.html")
        written = [name for name in FIT_FILES if (folder / name).exists()]
    show(summary(result, tables["items"], tables["groups"]))
    show(f"\nWrote {', '.join(written)} to {destination.folder}")
    return result.converged


def score(
    calibration: Path, data: Path, keywords: ScoreKeywords, destination: Destination, show: Show
) -> None:
    """Score, and write the destination's one file."""
    from bayesirt.results import scoring

    options = files.with_objects(keywords.given(Population)) | files.reading_options(keywords)
    scores = scoring.score(calibration, data, **_scoring(keywords), **options)
    if not scores.attrs.get("converged", True):
        message = f"The fit in {calibration} did not converge; do not report these scores."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    (name,) = destination.names
    with destination.staged() as folder:
        _write(scores, folder / name)
    method, metric = scores.attrs["method"].upper(), scores.attrs["metric"]
    show(f"Wrote {len(scores):,} scores ({method} on {metric}) to {destination.folder / name}")


def _scoring(keywords: FitKeywords | ScoreKeywords) -> dict[str, Any]:
    return files.with_objects(keywords.given(Scoring))


def _view(keywords: FitKeywords) -> dict[str, Any]:
    return {name: x for name, x in _scoring(keywords).items() if name in ("metric", "ci_prob")}


def _tables(result: Fit, keywords: FitKeywords) -> dict[str, pd.DataFrame]:
    from bayesirt.report.tables import item_parameters

    return {
        "items": item_parameters(result, **_view(keywords)),
        "groups": result.groups(**_view(keywords), **keywords.given(Comparing)),
        "persons": result.persons(**_scoring(keywords)),
    }


def _write(table: pd.DataFrame, path: Path) -> None:
    """A CSV file has no attributes, so two last columns say how to read its numbers."""
    write_csv(table.assign(**{name: table.attrs[name] for name in ("metric", "ci_prob")}), path)


def _report(result: Fit, keywords: FitKeywords, path: Path) -> None:
    from bayesirt.report.page import report

    try:
        report(result, path, **_view(keywords), **keywords.given(Comparing))
    except OSError:
        raise
    except Exception as error:  # Whatever went wrong, it must not cost the fit.
        message = f"There is no report, because making it failed: {error!r}. The fit is kept."
        warnings.warn(message, stacklevel=2)
