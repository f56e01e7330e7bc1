"""A test of the Rasch model, item by item, that estimates no parameters."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.checks.options import require_draws
from bayesirt.checks.reference import Comparison, holm
from bayesirt.checks.sample import copies, fingerprints
from bayesirt.data.reading import as_responses
from bayesirt.data.responses import Responses
from bayesirt.errors import DataError
from bayesirt.native.kernels import kernel
from bayesirt.native.threads import parallel

LEVEL = 0.05
FEWEST_ITEMS = 3
_CHAINS, _BURN_IN, _ROUNDS, _MOST_STEPS = 2, 10, 3, 4


def rasch_test(
    data: Any, *, draws: int | None = None, random_seed: int | np.random.Generator | None = 0
) -> pd.DataFrame:
    """Find the items whose slope differs from the others', as the Rasch model forbids.

    Under that model, an answer to item j says nothing about item m among persons with the same
    items and the same rest score on m. Item j's statistic adds up its Mantel-Haenszel associations
    with all m. The reference is data resampled with every person's and item's total kept. The
    clearest offenders are set aside and the rest tested again, since one bad item distorts all.

    Counts are honoured. Sampling weights are not used: given the total, the answers do not depend
    on the trait, however the persons were selected on it.

    Parameters
    ----------
    data : Responses, DataFrame or array
    draws : int, optional
        The number of resamples: by default 400, and down to 100 for millions of answers.
    random_seed : int or Generator

    Returns
    -------
    pandas.DataFrame
        By item: `z`, positive for a steeper item and negative for a flatter one; `p_value`,
        Holm-adjusted; `p_unadjusted`; `flag`, for `p_value` < 0.05; and the `step` at which it was
        last tested. An item that cannot be tested, such as a constant one, has NaN.

    Examples
    --------
    >>> import pandas as pd, bayesirt as irt
    >>> items = pd.DataFrame({"a": [1.5, 1.5, 0.3, 1.5, 1.5], "b": 0.0}, index=list("vwxyz"))
    >>> test = irt.empirical_bayes.rasch_test(irt.simulate(items, n=2000, random_seed=1))
    >>> list(test.index[test["flag"]])
    ['x']
    """
    data, rng = as_responses(data), np.random.default_rng(random_seed)
    answers = copies(data.count) @ np.diff(data.answers.indptr)
    draws = int(np.clip(50_000_000 // (answers + 1), 100, 400)) if draws is None else draws
    require_draws(draws, 20)
    table = pd.DataFrame({"z": np.nan, "p_value": np.nan, "p_unadjusted": np.nan}, data.items)
    table["step"], left = 1, np.arange(data.n_items)
    for step in range(1, _MOST_STEPS + 1):
        found = _test(data, left, draws, rng)
        tested = found.sd > 1e-9
        rows = data.items[left[tested]]
        table.loc[rows, "z"], table.loc[rows, "step"] = found.z[tested], step
        table.loc[rows, "p_unadjusted"] = found.p_value[tested]
        table["p_value"] = holm(table["p_unadjusted"].to_numpy())
        size = np.abs(found.z)
        aside = (table["p_value"].to_numpy()[left] < LEVEL) & (size > 0.6 * size.max())
        if not aside.any() or len(left := left[~aside]) < FEWEST_ITEMS:
            break
    if table["z"].isna().all():
        raise DataError(
            f"The Rasch test needs several persons who answered the same {FEWEST_ITEMS} or more "
            "items, some rightly and some wrongly. These data have none: choose a block of items "
            "with data.select(items=), or fit the 1PL and use irt.check."
        )
    return table.assign(flag=table["p_value"] < LEVEL)


def _test(data: Responses, items: NDArray, draws: int, rng: np.random.Generator) -> Comparison:
    answers, times = data.answers[:, items].sorted_indices(), copies(data.count)
    order = np.lexsort((fingerprints(answers, scores=True), fingerprints(answers)))
    answers = answers[np.repeat(order, times[order])]
    item_set = pd.factorize(fingerprints(answers))[0]
    start, item = answers.indptr.astype(np.intp), answers.indices.astype(np.intp)
    observed = (answers.data - 1).astype(np.int8)
    share = (np.bincount(item, observed, len(items)) + 1) / (
        np.bincount(item, None, len(items)) + 2
    )
    layout = start, item, *_strata(answers, item_set), (share * (1 - share)) ** -0.5
    set_start = np.flatnonzero(np.diff(item_set, prepend=-1, append=-1))

    def chain(stream: np.random.Generator) -> list[NDArray]:
        scores, found = observed.copy(), []
        _trade(scores, start, set_start, _BURN_IN, stream)
        for _ in range(-(-draws // _CHAINS)):
            _trade(scores, start, set_start, _ROUNDS, stream)
            found.append(_associations(scores, *layout))
        return found

    values = np.vstack([_associations(observed, *layout), *parallel(chain, rng.spawn(_CHAINS))])
    # Successive resamples are not quite independent.
    return Comparison.of(values, times.sum() / data.count.sum(), degrees=draws / 2)


def _strata(answers: csr_array, item_set: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each person's (item set, total); where its items start; whether the next is one higher."""
    length = np.diff(answers.indptr)
    code = item_set * (answers.shape[1] + 2) + answers.sum(axis=1) - length
    codes, first, stratum = np.unique(code, return_index=True, return_inverse=True)
    return stratum, np.append(0, length[first].cumsum()), np.diff(codes, append=-1) == 1


@kernel
def _associations(
    scores: NDArray,
    start: NDArray,
    item: NDArray,
    stratum: NDArray,
    offset: NDArray,
    adjacent: NDArray,
    scale: NDArray,
) -> NDArray:
    """For item j: Σₘ scale[m] Σₚ xₚⱼ (xₚₘ − the share right on m at p's rest score), m ≠ j.

    The inner sum is the Mantel-Haenszel numerator. With a scale for each item instead of each
    pair, the double sum takes one pass over the answers.
    """
    tally, residual = np.zeros((offset[-1], 2)), np.zeros((offset[-1], 2))
    for p in range(len(stratum)):
        for k in range(start[p], start[p + 1]):
            tally[offset[stratum[p]] + k - start[p], scores[k]] += 1
    for s in range(len(adjacent)):
        for low in range(offset[s], offset[s + 1] if adjacent[s] else 0):
            # Wrong at one total and right at the next have the same rest score.
            high = low + offset[s + 1] - offset[s]
            share = tally[high, 1] / max(tally[high, 1] + tally[low, 0], 1)
            residual[low, 0], residual[high, 1] = -share, 1 - share
    result = np.zeros(len(scale))
    for p in range(len(stratum)):
        shift, total = offset[stratum[p]] - start[p], 0.0
        for k in range(start[p], start[p + 1]):
            total += scale[item[k]] * residual[shift + k, scores[k]]
        for k in range(start[p], start[p + 1]):
            result[item[k]] += scores[k] * (total - scale[item[k]] * residual[shift + k, 1])
    return result


@kernel
def _trade(
    scores: NDArray, start: NDArray, set_start: NDArray, rounds: int, rng: np.random.Generator
) -> None:
    """Pair off the persons of each item set, and deal out anew the items that just one solved.

    This is the Curveball algorithm (Strona et al., 2014), which samples uniformly from the
    matrices with given margins: their distribution under the Rasch model.
    """
    order, differing = np.arange(len(start) - 1), np.empty(np.diff(start).max() + 1, np.intp)
    for _ in range(rounds):
        for s in range(len(set_start) - 1):
            for n in range(set_start[s], set_start[s + 1]):
                other = n + int(rng.random() * (set_start[s + 1] - n))
                order[n], order[other] = order[other], order[n]
            for n in range(set_start[s], set_start[s + 1] - 1, 2):
                one, two, left, owed = start[order[n]], start[order[n + 1]], 0, 0
                for k in range(start[order[n] + 1] - one):
                    differs = scores[one + k] ^ scores[two + k]
                    differing[left] = k
                    left, owed = left + differs, owed + (differs & scores[one + k])
                for m in range(left if 0 < owed < left else 0):
                    solved = int(rng.random() * (left - m) < owed)
                    scores[one + differing[m]], scores[two + differing[m]] = solved, 1 - solved
                    owed -= solved
