"""What the residuals share: between two items, and within a group."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesirt.checks import kernels
from bayesirt.checks.observed import Observed
from bayesirt.checks.reference import LEVEL, Comparison, given_own, ratio
from bayesirt.checks.sample import PROBES, probes
from bayesirt.native.lanes import WIDTH

SMALLEST_CORRELATION = 0.1
SMALLEST_SHIFT = 0.3


def pair_table(observed: Observed, products: NDArray) -> pd.DataFrame:
    """The correlation of two items' residuals (Yen's Q3), against its replicates."""
    sample, (first, second), items = observed.sample, observed.pairs, observed.sample.data.items
    residual, weight = observed.measures.residual, sample.weight[sample.owner]
    n, size, own = _pair_sizes(observed)
    squares, sizes = (
        np.bincount(sample.answers.indices, values, len(items))
        for values in (weight * residual**2, weight)
    )
    variance = ratio(squares, sizes)
    scale = ratio(1, size * np.sqrt(variance[first] * variance[second]))
    matrix, probe = sample.by_answer(residual), probes(len(first))
    effect = sample.mean_design_effect(
        (matrix[:, first[probe]] * matrix[:, second[probe]]).toarray()
    )
    found = Comparison.of(products * scale, effect, own * scale**2, PROBES * sample.degrees)
    every = len(items) * (len(items) - 1) // 2
    # Pairs that were screened out have been looked at too.
    adjusted = np.minimum(found.p_value * (every if every > len(n) else (n > 0).sum()), 1)
    flag = (adjusted < LEVEL) & (np.abs(found.difference) >= SMALLEST_CORRELATION)
    if (positive := flag & (found.difference > 0)).any():
        flag = positive  # Residuals add up to about 0, so these pairs push the others down.
    columns = {"n": n, "observed": found.observed, "expected": found.expected}
    tests = {"effect": found.difference, "p_value": found.p_value, "p_adjusted": adjusted}
    index = pd.MultiIndex.from_arrays([items[first], items[second]], names=["first", "second"])
    varies = _varies(observed)
    kept = (n > 0) & varies[first] & varies[second]
    return pd.DataFrame(columns | tests | {"flag": flag}, index)[kept]


def _varies(observed: Observed) -> NDArray:
    """A constant item has no correlation with another, and no finite shift in a group."""
    return observed.sample.data.item_statistics()["p_correct"].between(0, 1, "neither").to_numpy()


def _pair_sizes(observed: Observed) -> NDArray:
    """Each pair's persons, their weight, and the variance that the observed products give."""
    sample, totals = observed.sample, np.zeros((len(observed.pairs[0]), WIDTH))
    roots = np.sqrt([sample.count, sample.weight, sample.square]).T
    for block in observed.blocks:
        values = np.zeros((len(block.item), WIDTH))
        values[:, :3] = roots[sample.owner[block.answers]]
        values[:, 2] *= observed.measures.residual[block.answers] ** 2
        ones, partners = np.ones(len(block.start) - 1), (observed.pair_start, observed.pairs[1])
        kernels.tally_pairs(block.start, block.item, values, ones, *partners, totals)
    return totals.T[:3]


def group_table(observed: Observed, totals: NDArray, slopes: NDArray) -> pd.DataFrame:
    """How much easier each item is in each group than in the others, in logits.

    `slopes[data set, item]` is how steep each item looks, which a gap between groups can mimic.
    """
    sample, data, (cell, cells) = observed.sample, observed.sample.data, observed.cells
    residual, item = observed.measures.residual, cells % data.n_items
    information = np.bincount(cell, sample.weight[sample.owner] * _information(observed))
    shifts = ratio(totals - totals[1:].mean(axis=0), information)
    own = ratio(np.bincount(cell, sample.square[sample.owner] * residual**2), information**2)
    columns = sample.by_answer(residual)[:, probes(data.n_items)].toarray()
    effect, degrees = sample.mean_design_effect(columns), PROBES * sample.degrees

    def against(reference: NDArray) -> tuple[Comparison, NDArray]:
        others = np.bincount(item, reference)[item] - reference
        sums = np.array([np.bincount(item, reference * shift)[item] for shift in shifts])
        # An item that no other group answered is compared with the model alone.
        centre = ratio(sums - reference * shifts, np.where(others > 1e-9, others, 0))
        found = Comparison.of(given_own(shifts - centre, slopes[:, item]), effect, own, degrees)
        # With two groups, each test stands in the table twice.
        tests = (information > 0).sum() / (2 if len(data.groups) == 2 else 1)
        return found, np.minimum(found.p_value * max(tests, 1), 1)

    found, adjusted = against(information)
    # One shifted group makes all the others look shifted the opposite way, so it is set aside.
    size = pd.Series(np.abs(found.z)).groupby(item)
    aside = (size.rank(ascending=False) == 1) & (size.transform("size") > 2) & (adjusted < LEVEL)
    if aside.any():
        found, adjusted = against(information * ~aside.to_numpy())
    table = pd.DataFrame(
        {"effect": found.difference, "p_value": found.p_value, "p_adjusted": adjusted}, cells
    )
    everywhere = np.arange(len(data.groups) * data.n_items)
    table = table[(information > 0) & _varies(observed)[item]].reindex(everywhere)
    table.insert(0, "n", np.bincount(cells[cell], sample.count[sample.owner], len(everywhere)))
    table["flag"] = (table["p_adjusted"] < LEVEL) & (table["effect"].abs() >= SMALLEST_SHIFT)
    table["flag"] &= len(data.groups) > 1
    return table.set_axis(pd.MultiIndex.from_product([data.groups, data.items]))


def _information(observed: Observed) -> NDArray:
    """How much each residual grows with its item's logit, once the trait has followed."""
    sample, point, item = observed.sample, observed.point, observed.sample.answers.indices
    right, guess = observed.scores - observed.measures.residual, point.guess[0][item]
    change = (right - guess) * (1 - right) / (1 - guess)
    home = observed.home[item]
    margin = sample.owner * len(point.dimensions) + home
    own = change * (point.slope[0][item, home] * observed.population[1].ravel()[margin]) ** 2
    return np.maximum(change * (1 - own / (1 + np.bincount(margin, own)[margin])), 0)
