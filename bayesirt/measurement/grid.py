"""Evenly spaced values of θ."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bayesirt.native.lanes import padded


@dataclass(frozen=True)
class Grid:
    """The midpoints of `size` equal cells between two bounds. Kernels need a multiple of 8."""

    lower: float
    upper: float
    size: int

    @classmethod
    def with_step(cls, lower: float, upper: float, step: float) -> "Grid":
        """The smallest grid with at most this step."""
        return cls(float(lower), float(upper), padded(math.ceil((upper - lower) / step - 1e-9)))

    @property
    def step(self) -> float:
        """The distance between nodes."""
        return (self.upper - self.lower) / self.size

    @property
    def nodes(self) -> NDArray:
        """The midpoints."""
        return self.lower + self.step * (np.arange(self.size) + 0.5)
