"""Effective draws per second of a run, whole or stopped early."""

import warnings
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

from .agreement import ENOUGH_ESS

# A shortened run is charged nutpie's default, the least tuning of the three samplers.
TUNING_SHARE = 400 / 1000
# What better tuning might gain over the best sampler that was measured.
ALLOWANCE = 2.0


def summary(draws: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """`mean`, `sd` and `ess_bulk` of every element of draws [chain, draw, ...], in one vector."""
    x = np.concatenate([each.reshape(*each.shape[:2], -1) for each in draws.values()], axis=2)
    ess = np.ones(x.shape[2])
    if x.shape[1] >= 8:
        with warnings.catch_warnings(action="ignore"):
            ess = array_stats.ess(x, chain_axis=0, draw_axis=1, method="bulk")
    return {"mean": x.mean((0, 1)), "sd": x.std((0, 1)), "ess_bulk": np.fmin(ess, x[..., 0].size)}


@dataclass(frozen=True)
class Run:
    """Chains that ran side by side: each one's `seconds`, leapfrog `steps` and `tune`.

    `ess` is that of the first `kept` draws of each, and `whole` says that the sampler tuned
    itself and made all its draws. The trees of a `capped` run were cut short.
    """

    chains: list[dict]
    kept: int
    ess: float
    whole: bool
    capped: bool = False

    @property
    def gradients_per_second(self) -> float:
        return float(sum(chain["steps"].sum() / chain["seconds"] for chain in self.chains))

    @property
    def steps(self) -> np.ndarray:
        """[chain, draw] of the kept draws."""
        return np.array([chain["steps"][chain["tune"] :][: self.kept] for chain in self.chains])

    @property
    def measured(self) -> bool:
        return self.ess >= ENOUGH_ESS

    @property
    def per_gradient(self) -> float:
        """Effective draws for each gradient, with tuning charged."""
        return float(self.ess / self.steps.sum() / (1 + TUNING_SHARE))


def rate(run: Run, everyone: list[Run]) -> tuple[float, str]:
    """A run's effective draws per second, and whether it is "whole", "shortened" or a "bound"."""
    if run.measured and run.whole:
        return run.ess / max(chain["seconds"] for chain in run.chains), "whole"
    if run.measured:
        return run.gradients_per_second * run.per_gradient, "shortened"
    return run.gradients_per_second * _most_per_gradient(everyone), "bound"


def _most_per_gradient(runs: list[Run]) -> float:
    """All run NUTS on one model, so the best of them says what a gradient can yield."""
    if measured := [run.per_gradient for run in runs if run.measured]:
        return ALLOWANCE * max(measured)
    tuned = [run.steps.mean(axis=1).min() for run in runs if run.kept]
    free = [run for run in runs if not run.capped] or runs
    untuned = [np.quantile(chain["steps"], 0.25) for run in free for chain in run.chains]
    return float(1 / min(tuned or untuned) / (1 + TUNING_SHARE))
