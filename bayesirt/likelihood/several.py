"""The likelihood in several dimensions, by whichever method the quadrature names."""

import numpy as np
from numpy.typing import NDArray

from bayesirt.likelihood.adaptive import around_each_row
from bayesirt.likelihood.integration import POSTERIOR, weighted_sum
from bayesirt.likelihood.lattice import on_lattice
from bayesirt.native.kernels import kernel


@kernel
def in_several_dimensions(
    slope: NDArray,
    intercept: NDArray,
    guess: NDArray,
    cholesky: NDArray,
    quantiles: NDArray,
    rules: NDArray,
    tape: NDArray,
    weight: NDArray,
    task: int,
) -> tuple:
    """From slope[item, D], cholesky[D, D] and quantiles[group·D, score].

    `rules` is [rule, point, D + 1] for nodes around each row, or [[[step, radius]]] for a lattice.
    Only the first gives a posterior, as [row, point·(D + 1)]: each point's θ and its share.
    """
    by_item = np.zeros(slope.shape), np.zeros(len(slope)), np.zeros(len(slope))
    gradients = (*by_item, np.zeros(cholesky.shape), np.zeros(quantiles.shape))
    rows = np.zeros(len(weight))
    posterior = np.zeros((len(rows) * (task == POSTERIOR), rules[0].size))
    given = slope, intercept, guess, cholesky, quantiles
    if rules.size == 2:
        on_lattice(*given, rules[0, 0, 0], rules[0, 0, 1], tape, weight, task, rows, gradients)
    else:
        around_each_row(*given, rules, tape, weight, task, rows, gradients, posterior)
    return (weighted_sum(rows, weight), rows, *gradients, posterior)
