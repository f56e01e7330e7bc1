"""Coordinates in which the items' posterior is close to normal.

Slope and difficulty lie on a curved ridge. The answers really determine the curve's height and
slope at the item's pivot, where its informative persons are, so the sampler moves those.

`forward` takes PyMC's unconstrained values to the sampler's, as arrays. `backward` is the reverse,
as tensors, and also gives its log Jacobian.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from scipy.special import expit, logit

from bayesirt.measurement.calibration import Calibration
from bayesirt.model.variables import constant

_MANY_ITEMS = 50


@dataclass(frozen=True)
class Coordinates:
    """For the variables a, b and perhaps c of the `free` items, with this `information` each."""

    variables: list[Any]
    free: NDArray
    information: NDArray

    @property
    def frees_the_scale(self) -> bool:
        """Whether there are items enough to need the two coordinates of `_shift_and_stretch`."""
        return len(self.information) >= _MANY_ITEMS

    def forward(self, point: Calibration) -> tuple[list[NDArray], dict[str, NDArray]]:
        """The coordinates of a point, and the constants that suit them to its neighbourhood."""
        a, d, c = (x[0, self.free] for x in (point.slope[..., 0], point.intercept, point.guess))
        pivot, share = _pivots(point)[self.free], self.information / self.information.sum()
        power, against = self.information / (self.information + 1), d - a * pivot
        if len(self.variables) == 2:
            values = [np.log(a), against * a ** (power - 1)]
        else:
            p = c + (1 - c) * expit(-against)
            values = [np.log(a * (1 - p) * expit(-against)), logit(p), logit(c / p)]
        constants = {"pivot": pivot, "power": power, "share": share}
        pinned = {"pinned_slope": share @ np.log(a), "pinned_logit": share @ against}
        return values, constants | pinned

    def backward(
        self, values: list[Any], scale: list[Any], constants: dict[str, NDArray]
    ) -> tuple[list[Any], Any]:
        """`scale` is the shift and the log stretch, or empty."""
        known = {name: constant(name, value) for name, value in constants.items()}
        values, jacobian = (_from_logit if len(values) == 2 else _from_height)(known, *values)
        if scale:
            values[:2], auxiliary = self._shift_and_stretch(known, *values[:2], *scale)
            jacobian += auxiliary
        return values, jacobian

    def _shift_and_stretch(
        self, known: dict, log_a: Any, b: Any, shift: Any, log_stretch: Any
    ) -> tuple[list[Any], Any]:
        """Move all items at once: a = a′/s and b = m + s·b′.

        With many items and few persons the scale's origin and unit are the posterior's weakest
        directions, and they are curved, which no linear map undoes. So they get coordinates of
        their own, and a tight auxiliary density pins the averages of log a′ and of the logits at
        the pivots. For any a and b it integrates to 1 over m and log s, so their posterior stays.
        """
        share, a = known["share"], pt.exp(log_a)
        slope_gap = (share * log_a).sum() - known["pinned_slope"]
        logit_gap = (share * a * (b - known["pivot"])).sum() - known["pinned_logit"]
        pin = -(slope_gap**2 + logit_gap**2) * constant("pin", (1 + self.information.sum()) / 2)
        stretched = constant("stretched", len(self.information) - 1.0)
        jacobian = stretched * log_stretch + pt.log((share * a).sum())
        return [log_a - log_stretch, shift + pt.exp(log_stretch) * b], pin + jacobian


def _from_logit(known: dict, log_a: Any, height: Any) -> tuple[list[Any], Any]:
    """From (log a, aᵏ(b − pivot)). The power k falls from 1 to 0 as the prior takes over."""
    log_factor = -known["power"] * log_a
    return [log_a, known["pivot"] + height * pt.exp(log_factor)], log_factor.sum()


def _from_height(known: dict, log_slope: Any, height: Any, share: Any) -> tuple[list[Any], Any]:
    """From (log dP/dθ, logit P, logit c/P) at the pivot. In the Jacobian all but 1/a cancels."""
    log_odds = height - pt.softplus(share)
    log_a = log_slope + pt.softplus(height) + pt.softplus(-log_odds)
    b = known["pivot"] - log_odds * pt.exp(-log_a)
    logit_c = -pt.log(pt.exp(-height) + pt.exp(-share) + pt.exp(-height - share))
    return [log_a, b, logit_c], -log_a.sum()


def _pivots(point: Calibration) -> NDArray:
    """The mean of θ, weighted by the population and by each item's information."""
    mean, sd = point.trait.moments(point.population)
    z = np.linspace(-4, 4, 41)
    theta = mean.mean() + np.sqrt(mean.var() + (sd**2).mean()) * z
    p, c = point.probability(theta[:, None]).clip(1e-12, 1 - 1e-12), point.guess[0]
    weight = np.exp(-(z**2) / 2)[:, None] * ((p - c) ** 2 * (1 - p) / p + 1e-30)
    return theta @ weight / weight.sum(axis=0)
