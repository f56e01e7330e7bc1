"""A metric as a function of θ under each draw."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.information import totals
from bayesirt.measurement.interpolation import as_rows, cumulative, interpolate, position_on
from bayesirt.measurement.margins import Margin
from bayesirt.measurement.traits import Normal

type Curve = Callable[[NDArray], NDArray]

# Past this many items, a table of the test's curve is quicker than summing them at every point.
_MOST_ITEMS_SUMMED = 100


@dataclass(frozen=True)
class Scale:
    """An increasing m(θ) and its derivative, at θ[point] or at each draw's own θ[draw, point].

    Results are [draw, point], with one row if neither m nor θ depends on the draw.
    """

    curve: Curve
    derivative: Curve
    inverse: Curve | None = None

    def values(self, theta: NDArray) -> NDArray:
        """m(θ), with its limits at ±∞."""
        return self.curve(as_rows(theta))

    def slopes(self, theta: NDArray) -> NDArray:
        """m′(θ)."""
        return self.derivative(as_rows(theta))

    def theta_at(self, values: NDArray) -> NDArray:
        """The least θ[draw, point] that reaches values[point]; ±∞ outside the metric's range."""
        if self.inverse:
            return self.inverse(as_rows(values))
        knots = np.sinh(np.linspace(-8, 8, 129))
        table = np.maximum.accumulate(self.values(knots), axis=1)
        place = np.array([np.searchsorted(row, values) for row in table])
        above = place.clip(1, len(knots) - 1)
        low, high = knots[above - 1], knots[above]
        for _ in range(10 if len(table) > 1 else 40):
            middle = (low + high) / 2
            reached = self.values(middle) >= values
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        bottom, top = self.values(low), self.values(high)
        theta = low + (high - low) * ((values - bottom) / np.maximum(top - bottom, 1e-200)).clip(
            0, 1
        )
        return np.select([place == 0, place == len(knots)], [-np.inf, np.inf], theta)


def true_score(test: Calibration) -> Scale:
    """τ(θ) = Σ Pᵢ(θ) / I."""
    n = len(test.items)
    if n <= _MOST_ITEMS_SUMMED:
        return Scale(lambda x: totals(test, x).score / n, lambda x: totals(test, x).slope / n)
    knots = _Knots.around(test)
    score, slope, _ = totals(test, knots.theta)
    values, slopes = score / n, slope * knots.spacing / n
    return Scale(
        lambda x: interpolate(values, slopes, knots.position(x))[0].clip(0, 1),
        lambda x: totals(test, x).slope / n,
    )


def arc_length(test: Calibration) -> Scale:
    """ξ(θ) = ∫ √I from −∞ to θ, on which the standard error is 1."""
    knots = _Knots.around(test)
    slopes = np.sqrt(totals(test, knots.theta).information) * knots.spacing
    values = cumulative(slopes)
    return Scale(
        lambda x: np.maximum(interpolate(values, slopes, knots.position(x))[0], 0),
        lambda x: np.sqrt(totals(test, x).information),
    )


def rank_score(margin: Margin) -> Scale:
    """ρ(θ) = F(θ), for the equal-weight mixture of the groups."""
    if isinstance(margin.calibration.trait, Normal) and margin.parameters.shape[1] == 1:
        mean, sd = margin.theta_moments()
        return Scale(
            lambda x: ndtr((x - mean) / sd),
            lambda x: np.exp(-(((x - mean) / sd) ** 2) / 2) / (sd * np.sqrt(2 * np.pi)),
        )
    grid, mass = margin.grid, margin.mixture
    area = cumulative(mass)

    def curve(theta: NDArray) -> NDArray:
        share = interpolate(area, mass, position_on(grid, theta))[0].clip(0, 1)
        return np.select([theta < grid.lower, theta > grid.upper], [0.0, 1.0], share)

    def density(theta: NDArray) -> NDArray:
        slope = interpolate(area, mass, position_on(grid, theta))[1] / grid.step
        return np.maximum(slope, 0) * ((theta >= grid.lower) & (theta <= grid.upper))

    return Scale(curve, density)


@dataclass(frozen=True)
class _Knots:
    """θ = centre + width·sinh(u) at evenly spaced u: close among the items, far in the tails."""

    centre: float
    width: float
    u: NDArray

    @classmethod
    def around(cls, test: Calibration) -> "_Knots":
        point = test.mean()
        slope = point.slope[0, :, 0]
        location = point.intercept[0] / slope
        centre = float(np.average(location, weights=slope**2))
        width = max(float(np.average(np.abs(location - centre), weights=slope**2)) * 2, 2.0)
        # √I falls off only as exp(−a·|θ − b|/2).
        reach = ((np.abs(test.intercept) + 30) / test.slope[..., 0]).max() + abs(centre)
        fine = 0.15 if len(slope) <= _MOST_ITEMS_SUMMED else 0.6
        end = np.arcsinh(min(reach, 1e6) / width)
        size = np.clip(2 * end * width * np.quantile(slope, 0.9) / fine, 128, 1024)
        return cls(centre, width, np.linspace(-end, end, int(size) // 8 * 8))

    @property
    def theta(self) -> NDArray:
        return self.centre + self.width * np.sinh(self.u)

    @property
    def spacing(self) -> NDArray:
        return self.width * np.cosh(self.u) * (self.u[1] - self.u[0])

    def position(self, theta: NDArray) -> NDArray:
        u = np.arcsinh((theta - self.centre) / self.width)
        return (u - self.u[0]) / (self.u[1] - self.u[0])
