"""Draws of everything that the likelihood depends on, as plain arrays on the θ scale."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from bayesirt.measurement.curves import probability
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.tilting import SCORE_RANGE, tabulate_quantiles
from bayesirt.measurement.traits import Normal, Trait

SCORES = np.linspace(-SCORE_RANGE, SCORE_RANGE, 97)
LEVELS = ndtr(SCORES)
_ARRAYS = ("slope", "intercept", "guess", "population", "correlation")


@dataclass(frozen=True, eq=False)
class Calibration:
    """Item and population parameters. Every array starts with the draw; a point has one draw.

    Attributes
    ----------
    slope, intercept, guess
        [draw, item, dimension], [draw, item] and [draw, item], with logit = Σ aθ − d.
    population
        [draw, group, dimension, parameter]: the values of `trait.variables`.
    correlation
        [draw, dimension, dimension], of the normal scores within a group.
    """

    items: pd.Index
    groups: pd.Index
    dimensions: pd.Index
    trait: Trait
    slope: NDArray
    intercept: NDArray
    guess: NDArray
    population: NDArray
    correlation: NDArray

    @classmethod
    def from_table(cls, table: pd.DataFrame, trait: Trait) -> "Calibration":
        """From the result of `read_item_table`, for one group with uncorrelated dimensions."""
        slope = table.filter(regex="^a(_|$)")
        names = pd.Index([name[2:] or "theta" for name in slope.columns], name="dimension")
        intercept = table["d"] if "d" in table else table["a"] * table["b"]
        a, d, c = (np.array(x, float, order="C")[None] for x in (slope, intercept, table["c"]))
        population = np.tile(trait.parameters, (1, 1, len(names), 1))
        groups, uncorrelated = pd.Index(["all"], name="group"), np.eye(len(names))[None]
        return cls(table.index, groups, names, trait, a, d, c, population, uncorrelated)

    def __len__(self) -> int:
        return len(self.slope)

    def take(self, draws: Any) -> "Calibration":
        """The draws at a slice or at a list of positions."""
        return replace(self, **{name: getattr(self, name)[draws] for name in _ARRAYS})

    def thinned(self, most: int) -> "Calibration":
        """At most this many draws, evenly spaced."""
        return self.take(np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int))

    def mean(self) -> "Calibration":
        """The mean of the draws, as a single draw."""
        means = {name: getattr(self, name).mean(axis=0, keepdims=True) for name in _ARRAYS}
        return replace(self, **means)

    def probability(self, theta: NDArray, draw: int = 0) -> NDArray:
        """P(right)[..., item] at theta[..., dimension]."""
        return probability(theta @ self.slope[draw].T - self.intercept[draw], self.guess[draw])

    def population_grid(self, per_sd: float = 2.0) -> Grid:
        """A grid that covers every population, with this many nodes to the smallest SD."""
        sample = self.thinned(200).population
        lower, upper = self.trait.reach(sample, SCORE_RANGE)
        sd = min(float(self.trait.moments(sample)[1].min()), 1.5)
        # The ends of a bounded range can hold mass, which needs a finer step than the bulk does.
        step = min(sd / per_sd, (upper - lower) / 120 if self.trait.support else np.inf)
        return Grid.with_step(lower, upper, max(step, (upper - lower) / 2048))

    def quantile_table(self, draw: int, grid: Grid) -> NDArray:
        """[group·dimension, score]: the margins' quantiles at evenly spaced normal scores."""
        parameters = self.population[draw].reshape(-1, len(self.trait.variables))
        if isinstance(self.trait, Normal):
            return parameters[:, :1] + parameters[:, 1:] * SCORES[[0, -1]]
        natural, nodes = self.trait.natural(parameters, grid), grid.nodes
        return tabulate_quantiles(natural, self.trait.features(nodes), nodes, LEVELS)[0]
