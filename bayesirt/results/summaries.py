"""From values[draw, ...] to an estimate, its standard error and its interval."""

from __future__ import annotations

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri, stdtrit

from bayesirt.errors import ModelError
from bayesirt.measurement.calibration import Calibration
from bayesirt.native.threads import parallel, slices

type Columns = dict[str, Any]
ENDINGS = ("", "_se", "_lower", "_upper")


def interval_probability(ci_prob: float | None) -> float:
    """The given probability, checked, or ArviZ's default."""
    if ci_prob is None:
        from arviz_base import rcParams

        return float(rcParams["stats.ci_prob"])
    if not (isinstance(ci_prob, Real) and 0 < float(ci_prob) < 1):
        raise ModelError(f"ci_prob={ci_prob!r} must be a number between 0 and 1, such as 0.95.")
    return float(ci_prob)


def tails(ci_prob: float) -> NDArray:
    """The levels of an equal-tailed interval's ends."""
    return np.array([1 - ci_prob, 1 + ci_prob]) / 2


def named(name: str, summaries: NDArray | list[NDArray]) -> Columns:
    """The four columns of a quantity, from summaries[4, ...]."""
    return {name + end: part.ravel() for end, part in zip(ENDINGS, summaries, strict=True)}


def rank(values: NDArray, count: NDArray | None = None) -> NDArray:
    """One more than the number of larger values in the row, each counted `count` times."""
    rows = values.reshape(-1, values.shape[-1])
    result = np.empty(rows.shape, np.int32 if count is None else float)

    def fill(piece: slice) -> None:
        order = np.argsort(-rows[piece], axis=1)
        ordered = np.take_along_axis(rows[piece], order, axis=1)
        ahead = (
            np.arange(order.shape[1]) if count is None else count[order].cumsum(1) - count[order]
        )
        tied = ordered == np.roll(ordered, 1, axis=1)
        places = 1 + np.maximum.accumulate(np.where(tied, 0, ahead), axis=1)
        np.put_along_axis(result[piece], order, places, axis=1)

    parallel(fill, slices(len(rows), 2**17 // rows.shape[1]))
    return result.reshape(values.shape)


@dataclass(frozen=True)
class Posterior:
    """Mean, SD and equal-tailed interval of posterior draws."""

    ci_prob: float

    def centre(self, values: NDArray) -> NDArray:
        """The estimate alone."""
        return values.mean(axis=0)

    def point(self, calibration: Calibration) -> Calibration:
        """The estimate of the parameters, as one draw."""
        return calibration.mean()

    def thinned(self, calibration: Calibration, most: int) -> Calibration:
        """Fewer draws that can still be summarised."""
        return calibration.thinned(most)

    def sample(self, values: NDArray) -> NDArray:
        """Random draws of the quantities."""
        return values

    def p_positive(self, values: NDArray) -> NDArray:
        """The probability of being above 0; a tie counts half."""
        return (1 + np.sign(values).mean(axis=0)) / 2

    def for_groups(self, group: NDArray) -> Posterior:
        """The summary for quantities that belong to these groups."""
        return self

    def __call__(self, values: NDArray) -> NDArray:
        """[4, ...] from values[draw, ...]."""
        flat = values.reshape(len(values), -1)
        pieces = slices(flat.shape[1], 2**18 // len(flat)) or [slice(0)]
        parts = parallel(lambda piece: self.of_rows(flat[:, piece].T), pieces)
        return np.concatenate(parts, axis=1).reshape(4, *values.shape[1:])

    def of_rows(self, values: NDArray) -> NDArray:
        """[4, quantity] from values[quantity, draw]."""
        ordered, n = np.array(values, float, order="C"), values.shape[1]
        ordered.sort(axis=1)
        position = tails(self.ci_prob) * (n - 1)
        below, above = ordered[:, position.astype(int)], ordered[:, np.ceil(position).astype(int)]
        # Centring on the median keeps a constant exact, with an SD of exactly 0.
        median = ordered[:, n // 2].copy()
        with np.errstate(invalid="ignore", over="ignore"):
            ends = np.where(below == above, below, below + position % 1 * (above - below))
            ordered -= np.where(np.isfinite(median), median, 0)[:, None]
            shift, square = ordered.mean(axis=1), np.einsum("qd,qd->q", ordered, ordered)
            sd = np.sqrt(np.maximum(square - n * shift**2, 0) / max(n - 1, 1))
            return np.stack([median + shift, sd, *ends.T])


@dataclass(frozen=True)
class DeltaMethod(Posterior):
    """Wald intervals from values at the maximum (draw 0) and at small steps away from it.

    `degrees` are a survey design's degrees of freedom in each group; `own` are those in force.
    """

    step: float
    degrees: NDArray | None = None
    own: NDArray | None = None

    def centre(self, values: NDArray) -> NDArray:
        return values[0]

    def point(self, calibration: Calibration) -> Calibration:
        return calibration.take([0])

    def thinned(self, calibration: Calibration, most: int) -> Calibration:
        return calibration

    def sample(self, values: NDArray) -> NDArray:
        normal = np.random.default_rng(0).standard_normal((2000, len(values) - 1))
        draws = values[0] + np.tensordot(normal, values[1:] - values[0], 1) / self.step
        return draws.astype(np.float32)  # So that rounding does not part equal quantities.

    def p_positive(self, values: NDArray) -> NDArray:
        return ndtr(values[0] / np.maximum(self._error(values), 1e-200))

    def for_groups(self, group: NDArray) -> DeltaMethod:
        """With group[k, ...], a quantity has the fewest degrees among its k groups."""
        return self if self.degrees is None else replace(self, own=self.degrees[group].min(axis=0))

    def __call__(self, values: NDArray) -> NDArray:
        level, error = tails(self.ci_prob)[1], self._error(values)
        width = ndtri(level)
        if self.degrees is not None:
            own = self.degrees.sum() if self.own is None else self.own
            width = stdtrit(np.reshape(own, (-1, *[1] * (error.ndim - 1))), level)
        with np.errstate(invalid="ignore"):
            return np.stack(
                [values[0], error, values[0] - width * error, values[0] + width * error]
            )

    def of_rows(self, values: NDArray) -> NDArray:
        return self(values.T)

    def _error(self, values: NDArray) -> NDArray:
        with np.errstate(invalid="ignore"):
            return np.sqrt(np.square(values[1:] - values[0]).sum(axis=0)) / self.step
