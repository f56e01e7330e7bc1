"""The package's own families as PyMC distributions, each on its fastest kernel."""

from typing import Any

import pytensor.tensor as pt

from bayesirt.likelihood.distribution import ResponsesRV
from bayesirt.likelihood.general import with_guessing
from bayesirt.likelihood.ops import Likelihood
from bayesirt.likelihood.patterns import Layout
from bayesirt.likelihood.several import in_several_dimensions
from bayesirt.likelihood.sufficient import without_guessing
from bayesirt.measurement.curves import probability
from bayesirt.measurement.tilting import SCORE_RANGE


class GridRV(ResponsesRV):
    """From slope, intercept, perhaps guess, natural[group, k], features[k, node] and nodes."""

    @staticmethod
    def draw_probabilities(rng: Any, group: Any, *parameters: Any) -> tuple[Any, Any]:
        slope, intercept, *guess, natural, features, nodes = parameters
        mass = pt.special.softmax(natural @ features, axis=1)
        rng, node = pt.random.categorical(mass[group], rng=rng, return_next_rng=True)
        logit = nodes[node][:, None] * slope - intercept
        return rng, probability(logit, guess[0] if guess else 0.0, pt.sigmoid)

    @staticmethod
    def likelihood(*parameters: Any) -> tuple[Layout, Likelihood, list]:
        if len(parameters) == 5:
            return "cells", Likelihood(without_guessing, 3), list(parameters)
        return "blocks", Likelihood(with_guessing, 4), list(parameters)


class CopulaRV(ResponsesRV):
    """From the arguments of `in_several_dimensions`."""

    @staticmethod
    def draw_probabilities(rng: Any, group: Any, *parameters: Any) -> tuple[Any, Any]:
        slope, intercept, guess, cholesky, quantiles, _ = parameters
        n_dims, n_knots = cholesky.shape[0], quantiles.shape[1]
        rng, z = pt.random.normal(size=(group.shape[0], n_dims), rng=rng, return_next_rng=True)
        position = (z @ cholesky.T + SCORE_RANGE) / (2 * SCORE_RANGE) * (n_knots - 1)
        knot = pt.clip(position, 0, n_knots - 2).astype("int64")
        margin = group[:, None] * n_dims + pt.arange(n_dims)
        low, high = quantiles[margin, knot], quantiles[margin, knot + 1]
        theta = low + (position - knot) * (high - low)
        return rng, probability(theta @ slope.T - intercept, guess, pt.sigmoid)

    @staticmethod
    def likelihood(*parameters: Any) -> tuple[Layout, Likelihood, list]:
        return "answers", Likelihood(in_several_dimensions, 5), list(parameters)
