"""The response curve of every family, and the names that its parameters go by."""

from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

# An LDS family is the logistic one under other names: α = a, β = Ψ(b), γ = c, δ = Ψ(θ).
LDS_NAMES = {"a": "alpha", "b": "beta", "c": "gamma", "d": "beta"}


def probability(logit: NDArray, guess: ArrayLike) -> NDArray:
    """P(right) = c + (1 − c)·Ψ(logit), where logit = Σ aθ − d."""
    curve = expit(logit)
    return curve + guess * (1 - curve)
