"""The table of items."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from bayesirt.data.names import Names
from bayesirt.measurement.curves import LDS_NAMES
from bayesirt.results.draws import Parameters, stacked
from bayesirt.results.summaries import Columns, DeltaMethod, named
from bayesirt.results.view import View

_SHARES = ("c", "beta", "gamma")


def item_draws(view: View) -> dict[str, NDArray]:
    """The parameters on the view's metric, [draw, item]; slopes may have dimensions too."""
    parameters, name = view.parameters, view.metric.name
    if name not in ("theta", "delta"):
        return {"location": _locations(view)}
    dataset, calibration = parameters.dataset, parameters.calibration
    if len(calibration.dimensions) > 1:
        values = {
            "a": stacked(dataset, "a", "item", "dimension"),
            "d": stacked(dataset, "d", "item"),
        }
    else:
        values = {"a": calibration.slope[..., 0], "b": _difficulty(parameters)}
    if "c" in dataset:
        values["c"] = calibration.guess
    if not parameters.known.all():
        values = {key: x.copy() for key, x in values.items()}
        for x in values.values():
            x[:, ~parameters.known] = np.nan
    if name == "theta":
        return values
    return {LDS_NAMES[key]: expit(x) if key in "bd" else x for key, x in values.items()}


def item_table(view: View) -> pd.DataFrame:
    """The parameters' summaries, the classical statistics and the flags."""
    data, dimensions = view.parameters.data, view.parameters.calibration.dimensions
    columns: Columns = {}
    for name, values in item_draws(view).items():
        summaries = view.summary(values)
        if name in _SHARES:
            summaries[2:] = summaries[2:].clip(0, 1)
        if values.ndim == 2:
            columns |= named(name, summaries)
        for d, dimension in enumerate(dimensions if values.ndim == 3 else []):
            columns |= named(f"{name}_{dimension}", summaries[..., d])
    statistics = data.item_statistics()
    statistics["flag"] = _flags(view, statistics["flag"])
    return view.table(columns | {name: statistics[name].array for name in statistics}, data.items)


def _difficulty(parameters: Parameters) -> NDArray:
    if "b" in parameters.dataset:
        return stacked(parameters.dataset, "b", "item")
    return parameters.calibration.intercept / parameters.calibration.slope[..., 0]


def _locations(view: View) -> NDArray:
    """m(b) on each item's own dimension. An item on several has no one location."""
    calibration = view.parameters.calibration
    location = np.full(calibration.intercept.shape, np.nan)
    for margin in view.parameters.margins:
        test = margin.calibration
        values = view.metric.on(margin).values(test.intercept / test.slope[..., 0])
        location[:, calibration.items.get_indexer(test.items)] = values
        location[:, calibration.items.get_indexer(margin.crossed)] = np.nan
    return location


def _flags(view: View, flags: pd.Series) -> list[str]:
    """What fixes an item, then what the data say about it."""
    specification, names = view.parameters.specification, Names(flags.index, "item")
    anchors = [] if specification.anchors is None else specification.anchors.index
    role = {names.find(item): "reference" for item in specification.reference_item or ()}
    role |= {names.find(item): "anchor" for item in anchors}
    why = "no finite estimate" if isinstance(view.summary, DeltaMethod) else "set by the prior"

    def flag(position: int, seen: str) -> str:
        if position in role:
            return "; ".join(filter(None, [role[position], seen]))
        return f"{seen}: {why}" if seen in ("all correct", "all wrong") else seen

    return [flag(*pair) for pair in enumerate(flags)]
