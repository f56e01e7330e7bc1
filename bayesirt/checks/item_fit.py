"""Does each item's share of right answers follow the rest score as the model says?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri

from bayesirt.checks.observed import Observed
from bayesirt.checks.reference import LEVEL, Comparison, band, given, holm, ratio, worst
from bayesirt.checks.sample import PROBES, probes
from bayesirt.measurement.calibration import Calibration

SMALLEST_RMSD = 0.02
SMALLEST_GUESSING = 0.01
FLAT_SLOPE = 0.3
# What a difference above and below the replicates means, for each contrast between the bins.
_FINDINGS = np.array(
    [["easier", "harder"], ["steeper", "flatter"], ["guessing"] * 2, ["irregular"] * 2]
)
# How the tests divide the level. Free parameters leave little to find for the first two.
_LEVEL_SHARES = np.array([0.1, 0.2, 0.5, 0.2])


@dataclass(frozen=True, eq=False)
class ItemFit:
    """From the weight of the answers, rests[data set, item, bin, score]."""

    observed: Observed
    rests: NDArray

    @cached_property
    def size(self) -> NDArray:
        """The weight in each [data set, item, bin]."""
        return self.rests.sum(axis=-1)

    @cached_property
    def expected(self) -> NDArray:
        """The replicates' share of right answers, [item, bin]."""
        return ratio(self.rests[1:, ..., 1].sum(axis=0), self.size[1:].sum(axis=0), 0.5)

    @cached_property
    def excess(self) -> NDArray:
        """Right answers beyond those expected, [data set, item, bin]."""
        return self.rests[..., 1] - self.size * self.expected

    @cached_property
    def contrasts(self) -> NDArray:
        """[3, item, bin]: how a level, a slope and a floor move the logits, made orthogonal."""
        size, share = self.size[1:].mean(axis=0), self.expected
        variance = size * share * (1 - share)
        rank = ratio(size.cumsum(axis=1) - size / 2, size.sum(axis=1, keepdims=True), 0.5)
        found: list[NDArray] = []
        for shape in np.ones_like(size), ndtri(rank.clip(1e-4, 1 - 1e-4)), 1 / share.clip(0.02):
            for earlier in found:
                overlap, norm = ((variance * earlier * x).sum(axis=1) for x in (shape, earlier))
                shape = shape - ratio(overlap, norm)[:, None] * earlier
            found.append(np.where((variance > 0) & (np.abs(shape) > 1e-8), shape, 0))
        return np.array(found)

    @cached_property
    def components(self) -> NDArray:
        """The excess along each contrast, [data set, 3, item]."""
        return np.einsum("rib,cib->rci", self.excess, self.contrasts)

    @cached_property
    def fitted(self) -> NDArray:
        """[data set, 6]: the items' levels and slopes, summed with powers of their difficulty."""
        ease = ndtri(self.observed.p_correct.clip(0.01, 0.99))
        powers = (ease - ease.mean())[:, None] ** np.arange(3)
        level = ratio(self.rests[..., 1].sum(axis=2), self.size.sum(axis=2))
        return np.stack([level @ powers, self.components[:, 1] @ powers], -1).reshape(
            len(level), -1
        )

    @cached_property
    def _answers(self) -> tuple[NDArray, NDArray]:
        """Each observed answer's position in [item, bin], and its residual there."""
        observed, item = self.observed, self.observed.sample.answers.indices
        rest = (observed.measures.rest + 0.5).astype(np.intp)
        at = item * self.expected.shape[1] + observed.bins[observed.home[item], rest]
        return at, observed.scores - self.expected.ravel()[at]

    def _by_bin(self, values: NDArray) -> NDArray:
        return np.bincount(self._answers[0], values, self.expected.size).reshape(
            self.expected.shape
        )

    @cached_property
    def design_effect(self) -> float:
        """Of the residuals in a bin."""
        sample = self.observed.sample
        columns = sample.by_answer(self._answers[1])[:, probes(len(self.expected))]
        return sample.mean_design_effect(columns.toarray())

    def guessing(self, fitted: NDArray) -> Comparison:
        """The floor under all items' curves that the fit has not absorbed."""
        sample, (at, residual), shape = self.observed.sample, self._answers, self.contrasts[2]
        terms = np.bincount(sample.owner, residual * shape.ravel()[at], len(sample.weight))
        information = (self.size[0] * self.expected * (1 - self.expected) * shape**2).sum()
        floor = ratio(self.components[:, 2].sum(axis=1, keepdims=True), information)
        effect = sample.design_effects(terms[:, None])
        return Comparison.of(given(floor, fitted)[:, 0], effect[0], degrees=sample.degrees)

    def table(self, calibration: Calibration, guessing: bool) -> pd.DataFrame:
        """One row per item. With `guessing` in the whole test, its clearest cases are named."""
        sample = self.observed.sample
        n = self._by_bin(sample.count[sample.owner]).sum(axis=1)
        z, p_values = self._tests()
        weighted = p_values / _LEVEL_SHARES[:, None]
        p_value = np.where(n > 0, np.minimum(weighted.min(axis=0), 1), np.nan)
        # The chi-square sees every shape, so it names the finding only if no contrast does.
        named, items = weighted[:3].min(axis=0) * len(n) < LEVEL, np.arange(len(n))
        clearest = np.where(named, weighted[:3].argmin(axis=0), weighted.argmin(axis=0))
        finding = _FINDINGS[clearest, (z[clearest, items] < 0).astype(int)]
        squares = ratio(self.excess[0] ** 2, self.size[0]).sum(axis=1)
        rmsd, adjusted = np.sqrt(ratio(squares, self.size[0].sum(axis=1), np.nan)), holm(p_value)
        finding = np.where((adjusted < LEVEL) & (rmsd >= SMALLEST_RMSD), finding, "")
        if guessing:
            blamed = worst(p_values[2], 0.025)
            finding = np.where(blamed & (finding == ""), "guessing", finding)
        finding = np.where(self._is_flat(calibration) & (n > 0), "flat", finding)
        z[:, n == 0] = np.nan
        columns = {"n": n, "effect": rmsd, "z_level": z[0], "z_slope": z[1], "z_guessing": z[2]}
        tests = {"p_value": p_value, "p_adjusted": adjusted, "flag": finding != ""}
        return pd.DataFrame(columns | tests | {"finding": finding}, sample.data.items)

    def _tests(self) -> tuple[NDArray, NDArray]:
        """z and p, [4, item]: the three contrasts, and a chi-square over the bins."""
        sample, effect = self.observed.sample, self.design_effect
        own = self._by_bin(sample.square[sample.owner] * self._answers[1] ** 2)
        floor = (self.contrasts**2 * own).sum(axis=-1)
        along = Comparison.of(self.components, effect, floor, PROBES * sample.degrees)
        bins = Comparison.of(self.excess, effect, own)
        overall = chdtrc(np.maximum((bins.sd > 0).sum(axis=1), 1), (bins.z**2).sum(axis=1))
        p_values = np.vstack([along.p_value[:2], along.p_above[2], overall])
        return np.vstack([along.z, np.zeros_like(overall)]), p_values

    def _is_flat(self, calibration: Calibration) -> NDArray:
        """Items that tell next to nothing. A free slope fits them, so no residual shows it."""
        point = self.observed.point
        mean, sd = point.trait.moments(point.population[0])
        spread = np.sqrt((sd**2).mean(axis=0) + mean.var(axis=0))
        slope = np.abs(calibration.thinned(400).slope) @ spread
        limit = min(FLAT_SLOPE, np.median(slope) / 2)
        return np.quantile(slope, 0.75, axis=0) < limit

    def by_rest_score(self, ci_prob: float) -> pd.DataFrame:
        """The observed and expected shares of each item in each bin that has answers."""
        sample, size = self.observed.sample, self.size[0]
        rest = self._by_bin(sample.weight[sample.owner] * self.observed.measures.rest)
        # A replicate's bin holds other numbers of persons; its spread is put on the observed ones.
        shares = self.expected + ratio(self.excess[1:], np.sqrt(self.size[1:] * size))
        lower, upper = band(shares, self.design_effect, ci_prob)
        columns = {
            "rest_score": ratio(rest, size),
            "n": self._by_bin(sample.count[sample.owner]),
            "observed": ratio(self.rests[0, ..., 1], size),
            "expected": self.expected,
            "expected_lower": lower,
            "expected_upper": upper,
        }
        levels = [sample.data.items, range(size.shape[1])]
        index = pd.MultiIndex.from_product(levels, names=["item", "bin"])
        return pd.DataFrame({k: v.ravel() for k, v in columns.items()}, index)[size.ravel() > 0]
