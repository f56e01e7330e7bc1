"""Place an observed statistic among its replicates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr

# Each check is wrong this often when the model is true, however many rows it has.
LEVEL = 0.01


@dataclass(frozen=True)
class Comparison:
    """Observed values, their replicates' mean and SD, and the degrees of freedom of that SD."""

    observed: NDArray
    expected: NDArray
    sd: NDArray
    degrees: float

    @classmethod
    def of(
        cls, values: NDArray, effect: Any = 1.0, floor: Any = 0.0, degrees: float = np.inf
    ) -> "Comparison":
        """From values[data set, ...], the observed first, and the design's effect on a variance.

        `floor` is the variance that the observed terms themselves give. It stops one or two rare
        answers, for which no normal tail holds, from counting as many SDs.
        """
        n = len(values) - 1
        variance = values[1:].var(axis=0, ddof=1)
        sd = np.sqrt(np.maximum(variance * effect, floor) + variance / n)
        return cls(values[0], values[1:].mean(axis=0), sd, min(n - 1, degrees))

    @property
    def difference(self) -> NDArray:
        """Observed minus expected."""
        return self.observed - self.expected

    @property
    def z(self) -> NDArray:
        """The difference in SDs; 0 where nothing varies."""
        return ratio(self.difference, np.where(self.sd > 1e-10, self.sd, 0))

    @property
    def p_value(self) -> NDArray:
        """The chance of a replicate as far from the expected value, on either side."""
        return 2 * stdtr(self.degrees, -np.abs(self.z))

    @property
    def p_above(self) -> NDArray:
        """The chance of a replicate as high."""
        return stdtr(self.degrees, -self.z)


def ratio(top: ArrayLike, bottom: ArrayLike, otherwise: float = 0.0) -> NDArray:
    """top / bottom where the bottom is positive."""
    top, bottom = np.broadcast_arrays(top, bottom)
    return np.divide(top, bottom, out=np.full(top.shape, otherwise), where=bottom > 0)


def band(values: NDArray, effect: Any, ci_prob: float) -> NDArray:
    """The central interval of replicated shares, widened for the design."""
    mean = values.mean(axis=0)
    bounds = np.quantile(values, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=0)
    return np.clip(mean + np.sqrt(effect) * (bounds - mean), 0, 1)


def given(values: NDArray, fitted: NDArray) -> NDArray:
    """values[data set, k], with the replicates regressed to the observed fitted[data set, j].

    The fit has matched those statistics to the data, but the replicates vary in them. Left in,
    that variation widens the reference and hides misfit.
    """
    fitted = fitted[:, : (len(values) - 1) // 6]
    fitted = ratio(fitted - fitted[1:].mean(axis=0), fitted[1:].std(axis=0).round(10))
    slopes, _, rank, _ = np.linalg.lstsq(fitted[1:], values[1:], rcond=1e-6)
    result = values - fitted @ slopes
    mean, n = result[1:].mean(axis=0), len(values) - 1
    # The regression has seen the replicates but not the observed data.
    result[1:] = mean + (result[1:] - mean) * (n - 1) / (n - 1 - rank)
    return result + (values[0] - result[0])


def given_own(values: NDArray, fitted: NDArray) -> NDArray:
    """The same where each column of values[data set, k] has one statistic of its own."""
    centred = fitted[1:] - fitted[1:].mean(axis=0)
    slope = ratio((centred * values[1:]).sum(axis=0), (centred**2).sum(axis=0).round(10))
    return values - slope * (fitted - fitted[0])


def holm(p_values: NDArray) -> NDArray:
    """Holm's adjustment for the number of tests. NaN is no test."""
    order = np.argsort(p_values)
    factors = np.maximum(np.count_nonzero(~np.isnan(p_values)) - np.arange(len(order)), 1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * factors), 1)
    return adjusted


def worst(p_values: NDArray, level: float) -> NDArray:
    """The rows to blame when a whole table misfits: those below `level`, and at least one."""
    return p_values <= max(level, np.nanmin(p_values))
