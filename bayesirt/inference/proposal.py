"""What the independence sampler draws from: the normal approximation, mended where it is poor.

The hyperparameters are never normal, because their information comes from the few items and
groups, not from the many persons. Along each of their whitened directions the posterior itself is
tabulated instead. A t in those directions, and a little t in all, guard the tails.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator
from scipy.special import gammaln, log_softmax

from bayesirt.inference.density import Density
from bayesirt.inference.whitening import Whitening
from bayesirt.measurement.grid import Grid

_SHARES, _DEGREES = (0.68, 0.3, 0.02), 5
AXIS = Grid(-14, 14, 560)
_KNOTS = 14 * np.sinh(np.linspace(-2.2, 2.2, 21)) / np.sinh(2.2)


@dataclass(frozen=True)
class Proposal:
    """`log_mass` [direction, cell of AXIS] belongs to the orthonormal columns of `directions`."""

    frame: Whitening
    directions: NDArray
    log_mass: NDArray

    @classmethod
    def near(
        cls, density: Density, laplace: Whitening, rng: np.random.Generator
    ) -> "Proposal | None":
        """None if the density is undefined within the normal approximation's reach."""
        shared = np.eye(density.size)[density.target.shared]
        directions = np.linalg.qr(laplace.gradients(shared).T)[0]
        # The mean gradient over mirrored points moves the centre from the mode towards the mean.
        z = rng.standard_normal((24, density.size))
        slopes = laplace.gradients(density.gradients_at(laplace.positions(np.vstack([z, -z]))))
        if not np.isfinite(shift := slopes.mean(axis=0)).all():
            return None
        frame = laplace.at(laplace.positions(shift - shift @ directions @ directions.T))
        if not np.isfinite(density.values_at(frame.centre[None])[0]):
            return None
        return cls(frame, directions, _tabulated(density, frame, directions))

    def draw(self, n: int, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Positions, and their log density up to a constant."""
        (size, rank), mass = self.directions.shape, np.exp(self.log_mass)
        mean = mass @ AXIS.nodes
        sd = np.sqrt(mass @ AXIS.nodes**2 - mean**2 + AXIS.step**2 / 12)
        kind, rest = rng.choice(3, (n, 1), p=_SHARES), rng.standard_normal((n, size))
        rest -= (own := rest @ self.directions) @ self.directions.T
        wide = np.sqrt(_DEGREES / rng.chisquare(_DEGREES, (n, 1)))
        rest *= np.where(kind == 2, wide, 1)
        x = np.where(kind == 0, self._from_tables(n, rng), mean + sd * wide * own)

        outside, inside = (rest**2).sum(axis=1), (((x - mean) / sd) ** 2).sum(axis=1)
        tables = self._in_tables(x) + np.log(sd * np.sqrt(2 * np.pi)).sum()
        parts = np.array([tables, _student(inside, rank)]) - outside / 2
        parts = np.vstack([parts, _student(inside + outside, size)])
        log_q = np.logaddexp.reduce(np.log(_SHARES)[:, None] + parts)
        return self.frame.positions(rest + x @ self.directions.T), log_q

    def _from_tables(self, n: int, rng: np.random.Generator) -> NDArray:
        edges = np.linspace(AXIS.lower, AXIS.upper, AXIS.size + 1)
        below = np.pad(np.exp(self.log_mass).cumsum(axis=1), ((0, 0), (1, 0)))
        return np.array([np.interp(rng.random(n), each, edges) for each in below]).reshape(-1, n).T

    def _in_tables(self, x: NDArray) -> NDArray:
        cell = np.floor((x - AXIS.lower) / AXIS.step).clip(-1, AXIS.size).astype(int)
        padded = np.pad(self.log_mass, ((0, 0), (1, 1)), constant_values=-np.inf)
        return (padded[np.arange(len(padded)), cell + 1] - np.log(AXIS.step)).sum(axis=1)


def _tabulated(density: Density, frame: Whitening, directions: NDArray) -> NDArray:
    if not directions.size:
        return np.empty((0, AXIS.size))
    lines = (directions.T[:, None] * _KNOTS[:, None]).reshape(-1, density.size)
    log_p = density.values_at(frame.positions(lines)).reshape(-1, len(_KNOTS))
    log_p = np.fmax(log_p - log_p.max(axis=1, keepdims=True), -60)
    # A line is narrower than the margin that it stands for, so it is flattened a little.
    return log_softmax(0.9 * PchipInterpolator(_KNOTS, log_p, axis=1)(AXIS.nodes), axis=1)


def _student(square: NDArray, size: int) -> NDArray:
    """The log density of the t, without the constant that it shares with the normal."""
    half = _DEGREES / 2
    constant = gammaln(half + size / 2) - gammaln(half) - size / 2 * np.log(half)
    return constant - (half + size / 2) * np.log1p(square / _DEGREES)
