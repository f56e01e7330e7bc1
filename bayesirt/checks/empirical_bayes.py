"""The empirical Bayes methods of Engelen and Jannarone (1989), which need no fitted model.

They compare persons who answered the same items. Where the data hold several sets of items, the
tables gain the index level `item_set`, numbered as in `item_sets`.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import isotonic_regression
from scipy.special import ndtri

from bayesirt.checks.rasch import rasch_test
from bayesirt.checks.reference import ratio
from bayesirt.checks.sample import Sample, fingerprints, probes
from bayesirt.data.limits import check_cells
from bayesirt.data.names import Names
from bayesirt.data.reading import as_responses
from bayesirt.data.responses import Responses
from bayesirt.errors import DataError, ModelError, listing
from bayesirt.results.summaries import interval_probability
from bayesirt.results.view import choice, numbers

__all__ = [
    "binomial_scores",
    "item_sets",
    "item_subtest_regression",
    "pattern_shares",
    "rasch_test",
]


def item_sets(data: Any) -> pd.Series:
    """Number the sets of items that persons answered, from 1 in order of appearance; 0 is none.

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.empirical_bayes.item_sets([[1, 0], [1, None], [0, 0]]).tolist()
    [1, 2, 1]
    """
    data = as_responses(data)
    answered, number = np.diff(data.answers.indptr) > 0, np.zeros(data.n_persons, int)
    number[answered] = pd.factorize(fingerprints(data.answers)[answered])[0] + 1
    return pd.Series(number, data.persons, name="item_set")


def binomial_scores(data: Any, *, by: str = "total") -> pd.DataFrame:
    """Estimate the true proportion correct from the total, with no assumed trait distribution.

    With K equally hard items and totals distributed as p, the chance of solving one more item at
    rest score r is e(r) = (r + 1)p(r + 1) / ((K − r)p(r) + (r + 1)p(r + 1)). The total y scores
    (y·e(y − 1) + (K − y)·e(y))/K: the posterior mean given K − 1 items, averaged over the item
    left out. Weighted isotonic regression then makes the scores rise with y.

    Parameters
    ----------
    data : Responses, DataFrame or array
    by : {"total", "person"}
        One row for each total that occurs, or for each person.

    Returns
    -------
    pandas.DataFrame
        `score`; `unsmoothed`; `n_items`; and `n`, the number of persons with that total.

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.empirical_bayes.binomial_scores(irt.datasets.lsat6())["score"].round(2).tolist()
    [0.57, 0.66, 0.71, 0.74, 0.76, 0.81]
    """
    data, by = as_responses(data), choice("by", by, ("total", "person"))
    length = np.diff(data.answers.indptr)
    keys = {"item_set": item_sets(data).to_numpy(), "total": data.answers.sum(axis=1) - length}
    persons = pd.DataFrame(keys | {"n_items": length, "n": data.count, "weight": data.weight})
    totals = persons[_counted(data)].groupby([*keys, "n_items"]).sum().reset_index("n_items")
    item_set, y = (totals.index.get_level_values(name).to_numpy() for name in keys)
    k, p = totals["n_items"].to_numpy(), totals.pop("weight").to_numpy()
    adjacent = (np.diff(item_set) == 0) & (np.diff(y) == 1)
    right, wrong = y * p, (k - y) * p
    above, below = np.append(right[1:] * adjacent, 0), np.append(0, wrong[:-1] * adjacent)
    raw = (y * ratio(right, right + below) + (k - y) * ratio(above, above + wrong)) / k
    # Scores lie in [0, 1], so the shift keeps the item sets apart in one regression.
    score = (isotonic_regression(raw + 2 * item_set, weights=p).x - 2 * item_set).clip(0, 1)
    table = totals.assign(score=score, unsmoothed=raw)[["score", "unsmoothed", "n_items", "n"]]
    if by == "person":
        return persons[list(keys)].join(table, on=list(keys)).set_axis(data.persons)
    return _by_set_if_several(table)


def item_subtest_regression(
    data: Any, *, slopes: Any = None, ci_prob: float | None = None
) -> pd.DataFrame:
    """The share right on each item among the persons with each rest score.

    Under the Rasch model, or a 2PL with known `slopes`, this is the empirical Bayes estimate of
    the item's probability for those persons. Under other models it only describes the data.

    Parameters
    ----------
    data : Responses, DataFrame or array
    slopes : dict, Series, list or item table, optional
        Weight the rest score by these. Round them, or hardly two patterns will share a score.
    ci_prob : float, optional
        Of Wilson's interval, which allows for a survey design; by default ArviZ's.

    Returns
    -------
    pandas.DataFrame
        By item and `rest_score`: `share`, `share_se`, `share_lower`, `share_upper` and `n`.

    Examples
    --------
    >>> import bayesirt as irt
    >>> table = irt.empirical_bayes.item_subtest_regression(irt.datasets.lsat7())
    >>> table.loc["Item1", "share"].round(2).tolist()
    [0.37, 0.68, 0.77, 0.84, 0.92]
    """
    data = as_responses(data)
    answers = _answers(data, _slopes(data, slopes))
    return _shares(data, answers, ["item_set", "item", "rest_score"], ci_prob)


def pattern_shares(data: Any, *, items: Any = None, ci_prob: float | None = None) -> pd.DataFrame:
    """The share right on an item for each pattern of answers to the others.

    If the others follow the Rasch model, patterns with one rest score have the same share. So
    unequal shares speak against those others, not the item itself; `rasch_test` names the culprit.

    Parameters
    ----------
    data : Responses, DataFrame or array
    items : str or list of str, optional
        The items to tabulate, as names or globs; by default all.
    ci_prob : float, optional

    Returns
    -------
    pandas.DataFrame
        By item, `rest_score` and `pattern`, in which ``*`` is the item and ``-`` is not given:
        the columns of `item_subtest_regression`, and the rest score's own share as `expected`.

    Examples
    --------
    >>> import bayesirt as irt
    >>> table = irt.empirical_bayes.pattern_shares(irt.datasets.lsat7(), items="Item1")
    >>> list(table.loc["Item1", 3].index)
    ['*0111', '*1011', '*1101', '*1110']
    """
    data = as_responses(data)
    answers = _answers(data, np.ones(data.n_items, int))
    if items is not None:
        answers = answers[answers["item"].isin(Names(data.items, "item").match(items, "items"))]
    check_cells(4 * len(answers), data.n_items)
    letters = np.frombuffer(b"-01", np.uint8)[data.to_matrix() + 1][answers["row"]]
    letters[np.arange(len(letters)), answers["item"]] = ord("*")
    keys = ["item_set", "item", "rest_score"]
    answers = answers.assign(pattern=letters.view(f"S{data.n_items}").ravel().astype(str))
    table = _shares(data, answers, [*keys, "pattern"], ci_prob)
    overall = _shares(data, answers, keys, ci_prob)["share"]
    return table.assign(expected=overall.reindex(table.index.droplevel("pattern")).to_numpy())


def _counted(data: Responses) -> NDArray:
    counted = (np.diff(data.answers.indptr) > 0) & (data.weight > 0)
    if not counted.any():
        raise DataError("The data hold no answers. Check items= and codes=.")
    return counted


def _slopes(data: Responses, slopes: Any) -> NDArray:
    if slopes is None:
        return np.ones(data.n_items, int)
    if isinstance(slopes, pd.DataFrame):
        slopes = slopes.get("a", slopes.get("alpha", slopes))
    if isinstance(slopes, pd.Series | dict):
        named = pd.Series(slopes).rename(str)
        if len(absent := data.items.difference(named.index, sort=False)):
            raise ModelError(f"slopes= lacks the items {listing(absent)}. Give one for each item.")
        slopes = named[data.items].tolist()
    if len(values := numbers("slopes", slopes)) != data.n_items:
        raise ModelError(f"slopes= has {len(values)} values for {data.n_items} items.")
    return values


def _answers(data: Responses, slopes: NDArray) -> pd.DataFrame:
    """One row for each answer, with its rest score and its weights."""
    row = np.repeat(np.arange(data.n_persons), np.diff(data.answers.indptr))
    item, right = data.answers.indices, data.answers.data - 1
    points = slopes[item] * right
    rest = (np.bincount(row, points)[row] - points).round(8).astype(slopes.dtype) + 0
    weight = data.weight / data.weight.max()
    square = ratio(weight**2, data.count)
    keys = {"row": row, "item_set": item_sets(data).to_numpy()[row], "item": item}
    sums = {"n": data.count[row], "weight": weight[row], "square": square[row]}
    frame = pd.DataFrame(keys | {"rest_score": rest, "right": right * weight[row]} | sums)
    return frame[_counted(data)[row]]


def _shares(
    data: Responses, answers: pd.DataFrame, keys: list[str], ci_prob: float | None
) -> pd.DataFrame:
    ci_prob = interval_probability(ci_prob)
    sums = answers.groupby(keys)[["n", "weight", "square", "right"]].sum()
    share, z = sums["right"] / sums["weight"], ndtri((1 + ci_prob) / 2)
    size = sums["weight"] ** 2 / sums["square"]
    size = (size / _design_effect(data, answers)).clip(lower=size.clip(upper=1))
    se = np.sqrt((share * (1 - share)).clip(lower=0) / size)
    centre, half = share + z**2 / (2 * size), z * np.hypot(se, z / (2 * size))
    lower, upper = (((centre + side) / (1 + z**2 / size)).clip(0, 1) for side in (-half, half))
    columns = {"share": share, "share_se": se, "share_lower": lower, "share_upper": upper}
    table = pd.DataFrame(columns | {"n": sums["n"]})
    table.index = table.index.set_levels(data.items[table.index.levels[1]], level="item")
    table.attrs = {"ci_prob": ci_prob}
    return _by_set_if_several(table)


def _design_effect(data: Responses, answers: pd.DataFrame) -> float:
    """What clusters do to the variance of an answer, given the rest score."""
    if data.design is None:
        return 1.0
    items = np.unique(answers["item"])
    items = items[probes(len(items))]
    chosen = answers[answers["item"].isin(items)]
    sums = chosen.groupby(["item_set", "item", "rest_score"])[["right", "weight"]].transform("sum")
    residual, sample = np.zeros((data.n_persons, len(items))), Sample.of(data, True)
    residual[chosen["row"], np.searchsorted(items, chosen["item"])] = (
        chosen["right"] / chosen["weight"] - sums["right"] / sums["weight"]
    )
    return sample.mean_design_effect(residual[sample.source]) / sample.count_effect


def _by_set_if_several(table: pd.DataFrame) -> pd.DataFrame:
    return table if len(table.index.unique("item_set")) > 1 else table.droplevel("item_set")
