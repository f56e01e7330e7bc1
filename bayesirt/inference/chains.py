"""What the samplers are asked for, and what they return."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesirt.errors import ModelError

MOST_VALUES = 200_000_000


@dataclass(frozen=True)
class Settings:
    """The options of `irt.fit`, and the thinning that mending adds."""

    draws: int
    chains: int
    sampler: str
    tune: int | None
    target_accept: float | None
    thin: int = 1

    def __post_init__(self) -> None:
        for name, least in ("draws", 4), ("chains", 1), ("tune", 1):
            if name != "tune" or self.tune is not None:
                require_count(name, getattr(self, name), least)
        if self.sampler not in ("auto", "nuts"):
            raise ModelError(f"sampler={self.sampler!r} is not known. Use 'auto' or 'nuts'.")
        accept = self.target_accept
        if accept is not None and not (isinstance(accept, float) and 0 < accept < 1):
            raise ModelError(f"target_accept={accept!r} must lie between 0 and 1.")

    def check_size(self, n_parameters: int) -> None:
        """Refuse more draws than fit in memory."""
        if (values := self.draws * self.chains * n_parameters) > MOST_VALUES:
            raise ModelError(
                f"{self.chains} chains of {self.draws:,} draws of about {n_parameters:,} "
                f"parameters are {values:,} values; the limit is {MOST_VALUES:,}. Ask for fewer."
            )


def require_count(name: str, value: Any, least: int) -> None:
    """Refuse an option that is not a whole number of at least this size."""
    if not isinstance(value, int | np.integer) or value < least:
        raise ModelError(f"{name}={value!r} must be a whole number, at least {least}.")


@dataclass(frozen=True)
class Chains:
    """Draws: positions [chain, draw, coordinate] and statistics [chain, draw]."""

    sampler: str
    positions: NDArray
    statistics: dict[str, NDArray]
    divergences: int = 0

    @property
    def flat(self) -> NDArray:
        """The positions, chain after chain."""
        return self.positions.reshape(-1, self.positions.shape[-1])

    def spaced(self, most: int) -> NDArray:
        """A few positions, evenly spaced."""
        return self.flat[:: max(1, len(self.flat) // most)][:most]
