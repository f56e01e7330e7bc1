"""The marginal likelihood of a data set, for arrays of parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesirt.data.responses import Responses
from bayesirt.likelihood.general import with_guessing
from bayesirt.likelihood.integration import POSTERIOR, VALUE
from bayesirt.likelihood.patterns import Layout, Patterns, encode
from bayesirt.likelihood.quadrature import Quadrature
from bayesirt.likelihood.several import in_several_dimensions
from bayesirt.likelihood.sufficient import without_guessing
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid

KERNELS = {"cells": without_guessing, "blocks": with_guessing, "answers": in_several_dimensions}


def layout_for(n_dims: int, guessing: bool) -> Layout:
    """The layout, and so the kernel, that is fastest for a model."""
    return "answers" if n_dims > 1 else "blocks" if guessing else "cells"


@dataclass(frozen=True)
class Marginal:
    """Encoded answers, ready to be evaluated at any draw. Safe to use from several threads.

    Results come by row of `patterns`; index them with `patterns.row` to get them by person.
    """

    layout: Layout
    patterns: Patterns

    @classmethod
    def of(cls, data: Responses, calibration: Calibration, group: Any = None) -> "Marginal":
        """For data with the calibration's items. `group` is each person's population in it."""
        layout = layout_for(len(calibration.dimensions), bool(calibration.guess.any()))
        group = data.group_index if group is None else group
        return cls(layout, encode(data.answers, group, layout))

    def log_likelihood(self, calibration: Calibration, draw: int, rule: Quadrature) -> NDArray:
        """Each row's log likelihood, unweighted."""
        n_dims = len(calibration.dimensions)
        rules = rule.rules(n_dims) if n_dims > 1 else None
        return self._run(calibration, draw, rule.grid, rules, VALUE)[1]

    def point_posterior(
        self, calibration: Calibration, draw: int, grid: Grid, rule: NDArray
    ) -> tuple[NDArray, NDArray]:
        """In several dimensions: θ[row, point, dimension] and its probability [row, point]."""
        points = self._run(calibration, draw, grid, rule[None], POSTERIOR)[-1]
        points = points.reshape(len(points), len(rule), -1)
        return points[..., :-1], points[..., -1]

    def _run(self, calibration: Calibration, draw: int, grid: Grid, rules: Any, task: int) -> tuple:
        slope, guess = calibration.slope[draw], calibration.guess[draw]
        intercept, trait = calibration.intercept[draw], calibration.trait
        if self.layout == "answers":
            cholesky = np.linalg.cholesky(calibration.correlation[draw])
            quantiles = calibration.quantile_table(draw, grid)
            arrays = [slope, intercept, guess, cholesky, quantiles, rules]
        else:
            natural = trait.natural(calibration.population[draw, :, 0], grid)
            curve = [slope[:, 0], intercept, *[guess] * (self.layout == "blocks")]
            arrays = [*curve, natural, trait.features(grid.nodes), grid.nodes]
        # Read-only or strided arrays would each make Numba compile the kernel again.
        arrays = [np.array(array, float, order="C") for array in arrays]
        weight = np.zeros(self.patterns.n_rows)
        return KERNELS[self.layout](*arrays, self.patterns.tape, weight, task)
