"""The response curve of every family, and the names that its parameters go by."""

from collections.abc import Callable
from typing import Any

from scipy.special import expit

# An LDS family is the logistic one under other names: α = a, β = Ψ(b), γ = c, δ = Ψ(θ).
LDS_NAMES = {"a": "alpha", "b": "beta", "c": "gamma", "d": "beta"}


def probability(logit: Any, guess: Any, logistic: Callable = expit) -> Any:
    """P(right) = c + (1 − c)·Ψ(logit), where logit = Σ aθ − d, for arrays or tensors."""
    curve = logistic(logit)
    return curve + guess * (1 - curve)
