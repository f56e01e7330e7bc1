"""Pareto-smoothed importance sampling for many units at once.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), with the choices that ArviZ
makes. ArviZ fits one unit at a time, which takes minutes for a survey.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel, softmax

FEWEST_DRAWS = 25


def smooth(ratios: NDArray, r_eff: float = 1.0) -> tuple[NDArray, NDArray]:
    """From ratios[unit, draw] in increasing order: the smoothed largest ones, and Pareto k."""
    n_draws = ratios.shape[1]
    length = int(3 * (n_draws / r_eff) ** 0.5) if n_draws * r_eff > 225 else n_draws // 5
    tail, cutoff = ratios[:, -length:], ratios[:, -length - 1, None]
    # Tails with ties, as from a likelihood that is constant, fit no Pareto and stay as they are.
    with np.errstate(all="ignore"):
        k, sigma = _fit_pareto(tail - cutoff)
        depth = -np.log1p(-np.arange(0.5, length) / length)
        smoothed = cutoff + sigma[:, None] * depth * exprel(k[:, None] * depth)
    return np.where(np.isfinite(k)[:, None], np.minimum(smoothed, tail[:, -1:]), tail), k


def importance_weights(log_ratios: NDArray) -> tuple[NDArray, NDArray]:
    """From log_ratios[unit, draw]: smoothed weights that add up to 1, and Pareto k."""
    order = np.argsort(log_ratios, axis=1)
    ratios = softmax(np.take_along_axis(log_ratios, order, axis=1), axis=1)
    tail, k = smooth(ratios)
    ratios[:, -tail.shape[1] :] = tail
    weights = np.empty_like(ratios)
    np.put_along_axis(weights, order, ratios / ratios.sum(axis=1, keepdims=True), axis=1)
    return weights, k


def leave_out(log_likelihood: NDArray, r_eff: float) -> NDArray:
    """From log_likelihood[unit, draw]: each unit's elpd, effective parameters and Pareto k."""
    ordered = np.sort(-log_likelihood, axis=1)
    least, most = -ordered[:, -1], -ordered[:, 0]
    ratios = np.exp(np.maximum(ordered + least[:, None], -700))
    tail, k = smooth(ratios, r_eff)
    body = ratios.shape[1] - tail.shape[1]
    # A raw ratio times its likelihood is the same for every draw.
    products = body + (tail / ratios[:, body:]).sum(axis=1)
    elpd = least + np.log(products / (ratios[:, :body].sum(axis=1) + tail.sum(axis=1)))
    within = most + np.log(np.exp(-ordered - most[:, None]).mean(axis=1))
    return np.array([elpd, within - elpd, k])


def _fit_pareto(excess: NDArray) -> tuple[NDArray, NDArray]:
    """Zhang and Stephens's (2009) shape and scale; ten prior draws pull the shape towards 0.5."""
    n = excess.shape[1]
    points = 30 + int(n**0.5)
    quartile = excess[:, [int(n / 4 - 0.5)]]
    spacing = 1 - np.sqrt(points / np.arange(0.5, points))
    rates = 1 / excess[:, -1:] + spacing / (3 * quartile)
    shapes = np.column_stack([_shape(rate, excess) for rate in rates.T])
    rate = (rates * softmax(n * (np.log(-rates / shapes) - shapes), axis=1)).sum(axis=1)
    shape = np.where(quartile[:, 0] > excess[:, 0], _shape(rate, excess), np.nan)
    return (n * shape + 5) / (n + 10), -shape / rate


def _shape(rate: NDArray, excess: NDArray) -> NDArray:
    return np.log1p(-rate[:, None] * excess).mean(axis=1)
