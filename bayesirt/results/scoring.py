"""Score new persons against a fit or a table of items."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesirt.data.files import is_path
from bayesirt.data.item_tables import read_item_table
from bayesirt.data.reading import read_like
from bayesirt.data.record import Reading
from bayesirt.errors import DataWarning, ModelError, listing
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.metrics import Metric, as_metric
from bayesirt.measurement.simulation import correlation_matrix
from bayesirt.measurement.traits import as_trait
from bayesirt.results.fit import load
from bayesirt.results.persons import Persons
from bayesirt.results.summaries import interval_probability
from bayesirt.results.tables import Results


def score(
    calibration: Any,
    data: Any,
    *,
    metric: Any = None,
    method: str = "eap",
    population: str = "common",
    cut: float | None = None,
    rank: bool = False,
    ci_prob: float | None = None,
    trait: Any = None,
    correlation: Any = None,
    **reading: Any,
) -> pd.DataFrame:
    """Score persons on calibrated items, without fitting anything.

    Items are matched by name. One that the data lack counts as not given; one that the calibration
    lacks is an error, unless ``items=`` leaves it out. A person's score does not depend on who
    else is scored.

    Parameters
    ----------
    calibration : Fit, DataFrame or path
        A fit, a saved one (``.nc``), the result of `irt.mml`, or a table with `a`, `b` and
        optionally `c` (or `alpha`, `beta` and `gamma`) by item, which are taken as known.
    data : Responses, path, DataFrame, array or dict
        The persons. A fit's own `codes`, `key` and column roles apply to a raw table.
    metric, method, population, cut, rank, ci_prob
        As for `Fit.persons`. For a table, the default metric is that of its names.
    trait : str or object of `irt.traits`, optional
        The population that goes with a table; by default the standard normal.
    correlation : float or matrix, optional
        Between the dimensions of a table; by default 0.
    **reading
        Keywords of `irt.read` or `irt.read_long`, such as ``items=`` and ``person=``.

    Returns
    -------
    pandas.DataFrame
        By person: `score` with its standard error and interval, `group` and `n`.

    Examples
    --------
    >>> import pandas as pd, bayesirt as irt
    >>> items = pd.DataFrame({"a": [1.0, 1.0], "b": [-1.0, 1.0]}, index=["easy", "hard"])
    >>> irt.score(items, {"easy": 1, "hard": 1}, cut=0)["p_above"].round(1).tolist()
    [0.8]
    """
    if is_path(calibration) and str(calibration).lower().endswith(".nc"):
        calibration = load(calibration)
    if not isinstance(calibration, Results):
        source = _of_table(calibration, metric, ci_prob, trait, correlation)
    elif trait is None and correlation is None:
        source = _of_fit(calibration, metric, ci_prob)
    else:
        raise ModelError(
            "A fit brings its own population, so trait= and correlation= do not apply. To score "
            "under another, give fit.items() as the calibration."
        )
    items = source.calibration.items
    responses = read_like(data, source.reading, **reading).align([*items, *source.unestimated])
    answers = responses.answers
    if len(source.unestimated):
        if len(lost := np.unique(answers[:, len(items) :].indices)):
            message = f"The answers to {listing(source.unestimated[lost])} are not used: "
            warnings.warn(message + "the calibration has no estimates for them.", DataWarning, 2)
        answers = answers[:, : len(items)]
    persons = Persons(source.calibration, responses, answers, source.metric, source.attrs)
    return persons.scores(method, population, cut, rank)


@dataclass(frozen=True)
class _Source:
    """What scoring takes from a fit or a table."""

    calibration: Calibration
    unestimated: pd.Index
    reading: Reading
    metric: Metric
    attrs: dict[str, Any]


def _of_fit(fit: Results, metric: Any, ci_prob: float | None) -> _Source:
    view, unestimated = fit.view(metric, ci_prob), fit.data.items[~fit.parameters.known]
    return _Source(fit.scoring_calibration, unestimated, fit.data.reading, view.metric, view.attrs)


def _of_table(source: Any, metric: Any, ci_prob: Any, trait: Any, correlation: Any) -> _Source:
    table, trait = read_item_table(source), as_trait("normal" if trait is None else trait)
    calibration = Calibration.from_table(table, trait)
    if correlation is not None:
        calibration.correlation[0] = correlation_matrix(correlation, len(calibration.dimensions))
    named = isinstance(source, pd.DataFrame) and source.index.name == "item"
    unestimated = (source.index.astype(str) if named else table.index).difference(table.index)
    chosen = as_metric(("delta" if table.attrs["lds"] else "theta") if metric is None else metric)
    attrs = {
        "metric": chosen.name,
        "ci_prob": interval_probability(ci_prob),
        "scale": f"The item table fixes the scale; the population is {trait!r}.",
    }
    return _Source(calibration, unestimated, Reading(), chosen, attrs)
