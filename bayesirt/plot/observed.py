"""The observed share of right answers at each level of the trait."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import ndtr

from bayesirt.results.tables import Results

_FEWEST_PERSONS = 3


def observed_shares(fit: Results) -> NDArray:
    """[dimension, 2, item, bin]: the mean θ and the share right, or NaN where few answered.

    Persons are binned by plausible values. Point estimates would not do: they are shrunk and
    contain the item's own answer, so that their shares rise more steeply than a true curve.
    """
    data = fit.data
    draws = int(np.clip(100_000 // data.n_persons, 2, 50))
    values = fit.plausible_values(draws, random_seed=0, metric="theta").filter(regex=r"^pv\d+$")
    theta = values.to_numpy().reshape(data.n_persons, -1, draws)
    return np.array([_binned(fit, each) for each in theta.swapaxes(0, 1)])


def _binned(fit: Results, theta: NDArray) -> NDArray:
    """[2, item, bin] from theta[person, draw]."""
    data, draws, flat = fit.data, theta.shape[1], theta.ravel()
    person = np.arange(data.n_persons).repeat(draws)
    weight, count = data.weight[person], data.count[person]
    per_item = data.count @ np.diff(data.answers.indptr) / data.n_items
    n_bins = int(np.clip(per_item**0.5 / 2, 4, 14))
    levels = ndtr(np.linspace(-1, 1, n_bins - 1) * n_bins / 6)
    bins = np.searchsorted(np.quantile(flat, levels, weights=weight, method="inverted_cdf"), flat)
    given, right = (data.answers > 0).astype(float).T, (data.answers > 1).astype(float).T

    def total(answers: csr_array, values: NDArray) -> NDArray:
        return answers @ csr_array((values, (person, bins)), (data.n_persons, n_bins)).toarray()

    size = total(given, weight)
    size[(total(given, count) < _FEWEST_PERSONS * draws) | (size == 0)] = np.nan
    return np.array([total(given, weight * flat), total(right, weight)]) / size
