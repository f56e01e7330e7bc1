"""Weighted averages, by group, of the persons' own posteriors."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.margins import margins_of
from bayesirt.results.draws import Parameters
from bayesirt.results.posteriors import Batch, Posteriors, affordable_draws
from bayesirt.results.summaries import named
from bayesirt.results.view import View


def sample_moments(view: View) -> tuple[NDArray, NDArray]:
    """The mean and SD [group, dimension] of the persons' posteriors taken together.

    These are equations 27 to 30 of Robitzsch (2021), at the estimated parameters.
    """
    parameters, summary = view.parameters, view.summary
    scales = [view.metric.on(margin) for margin in parameters.margins]

    def values(nodes: NDArray) -> list[NDArray]:
        return [summary.centre(scale.values(nodes))[None] for scale in scales]

    point = summary.point(parameters.estimated)
    mean, square, _ = _averages(parameters, point, values, parameters.data.weight, 256)[:, 0]
    return mean, np.sqrt(square - mean**2)


def reliability_table(view: View) -> pd.DataFrame:
    """Var(EAP) / (Var(EAP) + mean posterior variance), among the persons who gave answers.

    In large data a part of each group shows how it varies between draws, and everyone its level.
    """
    parameters, data, summary = view.parameters, view.parameters.data, view.summary
    draws = summary.thinned(parameters.estimated, 200 if len(parameters.margins) == 1 else 64)
    weight = data.weight * (np.diff(parameters.answers.indptr) > 0)
    share = affordable_draws(draws, parameters.answers, 1, 2 * len(draws)) / (2 * len(draws))
    size = np.bincount(data.group_index, weight > 0)
    chance = np.maximum(share, 200 / np.maximum(size, 1))[data.group_index]
    part = weight * (np.random.default_rng(0).random(data.n_persons) < chance)
    values = _reliabilities(view, draws, part)
    if (part != weight).any():
        point = summary.point(parameters.estimated)
        values += _reliabilities(view, point, weight) - _reliabilities(view, point, part)
    return view.table(named("reliability", view.by_group(values).clip(0, 1)), view.group_index())


def _reliabilities(view: View, draws: Calibration, weight: NDArray) -> NDArray:
    scales = [view.metric.on(margin) for margin in margins_of(draws)]
    mean, square, explained = _averages(
        view.parameters, draws, lambda nodes: [scale.values(nodes) for scale in scales], weight, 64
    )
    return (explained - mean**2) / (square - mean**2)


def powers(values: NDArray, n_draws: int) -> NDArray:
    """[draw, node, 2]: values[draw, node] and their squares."""
    both = np.stack([values, values**2], axis=-1)
    return np.broadcast_to(both, (n_draws, *both.shape[1:]))


def _averages(
    parameters: Parameters,
    draws: Calibration,
    values: Callable[[NDArray], list[NDArray]],
    weight: NDArray,
    n_points: int,
) -> NDArray:
    """[3, draw, group, dimension]: the averages of E m, E m² and (E m)², for m = values(nodes)."""
    group, n_groups = parameters.data.group_index, len(draws.groups)
    posteriors = Posteriors(draws, parameters.answers, group, n_points)
    tables = {
        grid: [powers(each, len(draws)) for each in values(grid.nodes)]
        for grid in posteriors.grids.values()
    }

    def sums(batch: Batch) -> NDArray:
        merged = np.bincount(batch.row, weight[batch.persons])
        home = np.empty(len(merged), np.intp)
        home[batch.row] = group[batch.persons]
        result = np.empty((3, len(draws), n_groups, len(draws.dimensions)))
        for draw in range(len(draws)):
            for d, mass in enumerate(batch.masses(draw)):
                mean, square = (mass @ tables[batch.grid][d][draw]).T
                for k, term in enumerate((mean, square, mean**2)):
                    result[k, draw, :, d] = np.bincount(home, merged * term, n_groups)
        return result

    whole = np.bincount(group, weight, n_groups)
    return (
        np.sum(posteriors.each(sums, weight > 0), axis=0)
        / np.where(whole > 0, whole, np.nan)[:, None]
    )
