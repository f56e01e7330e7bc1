"""Coordinates in which an item's posterior is close to normal.

Slope and difficulty lie on a curved ridge. The answers really determine the curve's height and
slope at the item's pivot, where most of its informative persons are, so the sampler moves those.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from scipy.special import expit, logit

from bayesirt.model.variables import constant


class Logit:
    """(log a, b) as (log a, aᵏ(b − pivot)). k falls from 1 to 0 as the prior takes over."""

    def __init__(self, pivot: NDArray, information: NDArray) -> None:
        self.pivot, self.information = pivot, information
        self.power = information / (information + 1)

    def forward(self, log_a: NDArray, b: NDArray) -> list[NDArray]:
        """From PyMC's unconstrained values to the sampler's."""
        return [log_a, np.exp(self.power * log_a) * (b - self.pivot)]

    def backward(self, log_a: Any, height: Any) -> tuple[list[Any], Any]:
        """The reverse, and its log Jacobian."""
        log_factor = -constant("power", self.power) * log_a
        b = constant("pivot", self.pivot) + height * pt.exp(log_factor)
        return [log_a, b], log_factor.sum()


class Height:
    """(log a, b, logit c) as (log dP/dθ, logit P, logit c/P), all at the pivot."""

    def __init__(self, pivot: NDArray, information: NDArray) -> None:
        self.pivot, self.information = pivot, information

    def forward(self, log_a: NDArray, b: NDArray, logit_c: NDArray) -> list[NDArray]:
        """From PyMC's unconstrained values to the sampler's."""
        c, curve = expit(logit_c), expit(np.exp(log_a) * (self.pivot - b))
        p = c + (1 - c) * curve
        return [log_a + np.log((1 - p) * curve), logit(p), logit(c / p)]

    def backward(self, log_slope: Any, height: Any, share: Any) -> tuple[list[Any], Any]:
        """The reverse, and its log Jacobian, in which all but db/dlogit cancels."""
        log_odds = height - pt.softplus(share)
        log_a = log_slope + pt.softplus(height) + pt.softplus(-log_odds)
        b = constant("pivot", self.pivot) - log_odds * pt.exp(-log_a)
        logit_c = -pt.log(pt.exp(-height) + pt.exp(-share) + pt.exp(-height - share))
        return [log_a, b, logit_c], -log_a.sum()


class FreeScale:
    """Two more coordinates, which shift and stretch all items at once.

    With many items and few persons the scale's origin and unit are the posterior's weakest
    directions, and they are curved, which no linear map undoes. Here the items are
    a = a′/s and b = m + s·b′, and a tight auxiliary density pins the averages of log a′ and of the
    logits a′(b′ − pivot). For any a and b it integrates to 1 over m and log s, so their posterior
    is unchanged.
    """

    def __init__(self, pivot: NDArray, information: NDArray, log_a: NDArray, b: NDArray) -> None:
        self.pivot, self.share = pivot, information / information.sum()
        self.error = (1 + information.sum()) ** -0.5
        self.pinned = log_a @ self.share, np.exp(log_a) * (b - pivot) @ self.share

    def backward(self, log_a: Any, b: Any, shift: Any, log_stretch: Any) -> tuple[list[Any], Any]:
        """log a and b, and the log of the Jacobian times the auxiliary density."""
        share, a = constant("share", self.share), pt.exp(log_a)
        averages = (share * log_a).sum(), (share * a * (b - constant("pivot", self.pivot))).sum()
        gaps = [
            x - constant("pinned", value) for x, value in zip(averages, self.pinned, strict=True)
        ]
        pin = -(gaps[0] ** 2 + gaps[1] ** 2) / constant("pin_width", 2 * self.error**2)
        jacobian = constant("stretched", len(self.share) - 1.0) * log_stretch + pt.log(
            (share * a).sum()
        )
        return [log_a - log_stretch, shift + pt.exp(log_stretch) * b], pin + jacobian
