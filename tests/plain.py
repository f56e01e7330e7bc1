"""Slow, plain versions of what the package computes, and data simulated without it."""

import itertools

import numpy as np
import pandas as pd
from scipy.special import expit, log_expit, logsumexp


def log_likelihood(x, logit, guess, log_mass):
    """x[person, item] with -1 for not given, logit[item, node], log_mass[person or 1, node]."""
    guess = np.broadcast_to(guess, len(logit))[:, None]
    with np.errstate(divide="ignore"):
        right = np.logaddexp(np.log(guess), np.log1p(-guess) + log_expit(logit))
    wrong = np.log1p(-guess) + log_expit(-logit)
    log_mass = log_mass - logsumexp(log_mass, axis=-1, keepdims=True)
    return logsumexp((x == 1) @ right + (x == 0) @ wrong + log_mass, axis=1)


def all_patterns(n_items):
    return np.array(list(itertools.product([0, 1], repeat=n_items)))


def answers(theta, a, b, rng, c=0.0):
    """A frame with items i01, i02, ..."""
    p = c + (1 - c) * expit(a * (theta[:, None] - b))
    names = [f"i{k + 1:02}" for k in range(p.shape[1])]
    return pd.DataFrame((rng.random(p.shape) < p).astype(float), columns=names)


def base_data(seed=0, n=500):
    """Twelve 2PL items with a = 1.2 and b evenly spaced on [-1.5, 1.5]."""
    rng = np.random.default_rng(seed)
    return answers(rng.normal(size=n), 1.2, np.linspace(-1.5, 1.5, 12), rng)


def grouped_data(means, size, seed=0, n_items=20):
    rng = np.random.default_rng(seed)
    group = np.repeat(np.arange(len(means)), size)
    theta = np.asarray(means)[group] + rng.normal(size=len(group))
    frame = answers(theta, 1.2, np.linspace(-1.5, 1.5, n_items), rng)
    return frame.assign(group=[f"g{g}" for g in group])
