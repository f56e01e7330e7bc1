"""From a normal approximation to chains that pass their checks, or that say why they do not."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayesirt.inference.accuracy import Integral
from bayesirt.inference.chains import Chains, Settings
from bayesirt.inference.convergence import LEAST_ESS_PER_CHAIN, Verdict, judge
from bayesirt.inference.independence import sample_independently
from bayesirt.inference.nuts import DEFAULT_TARGET_ACCEPT, DEFAULT_TUNE, sample_nuts
from bayesirt.inference.progress import Progress
from bayesirt.inference.whitening import DENSE_LIMIT, Whitening, refitted

_ATTEMPTS = 5
_LONGEST = 8
_ACCEPT_WITH_GUESSING = 0.88


@dataclass(frozen=True)
class Run:
    """A finished run. It converged if it has no problems."""

    chains: Chains
    posterior: xr.Dataset
    records: dict[str, dict[str, NDArray]]
    verdict: Verdict
    integral: Integral
    problems: list[str]
    attempts: int


def sample(
    integral: Integral,
    whitening: Whitening,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> Run:
    """Sample, check, and mend what a finer grid, more tuning or longer chains can mend."""
    asked = settings
    if settings.target_accept is None and integral.graph.structure.guess is not None:
        settings = replace(settings, target_accept=_ACCEPT_WITH_GUESSING)
    for attempt in range(1, _ATTEMPTS + 1):
        density, chains = integral.density, None
        if settings.sampler == "auto" and density.size <= DENSE_LIMIT:
            progress.stage("trying the normal approximation")
            least = _least_efficiency(integral)
            chains = sample_independently(density, whitening, settings, rng, progress, least)
        if chains is None:
            settings = replace(settings, sampler="nuts")
            chains = sample_nuts(density, whitening, settings, rng, progress)

        progress.stage("checking")
        records = density.records_at(chains.positions)
        posterior = integral.graph.labelled(records.pop("posterior"))
        verdict = judge(posterior, chains.divergences, density.cores)
        error, problems = integral.error(chains.spaced(16)), verdict.problems
        if coarse := not error <= integral.tolerance:
            problems.append(f"Integrating over θ leaves an error of {error:.2g} posterior SDs.")
        run = Run(chains, posterior, records, verdict, integral, problems, attempt)
        if coarse and not integral.is_finest:
            integral = integral.better().refined(chains.spaced(16))[0]
        elif not verdict.problems or _is_hopeless(asked):
            break
        if verdict.problems:
            if chains.sampler == "nuts" and verdict.shortfall > 1.5 and len(chains.flat) >= 400:
                whitening = refitted(density, chains.spaced(1000))
            settings = _mended(settings, asked, run)
    return run


def _least_efficiency(integral: Integral) -> float:
    """At a quarter the two samplers cost the same per effective draw, which is worth the risk of a
    wasted run only where NUTS, with its many more evaluations, would take minutes."""
    graph = integral.graph
    slow = graph.data.answers.nnz > (10_000 if graph.spec.dimensions else 1_000_000)
    return 0.25 if slow else 0.5


def _is_hopeless(asked: Settings) -> bool:
    return 4 * asked.draws < LEAST_ESS_PER_CHAIN


def _mended(settings: Settings, asked: Settings, run: Run) -> Settings:
    """Longer chains are thinned to the draws asked for, unless those are too few to pass."""
    verdict = run.verdict
    if run.chains.sampler == "nuts":
        settings = replace(settings, tune=max(2 * DEFAULT_TUNE, asked.tune or 0))
    elif settings.thin > 1 and asked.draws >= 1000:
        return replace(settings, sampler="nuts", thin=1)
    if verdict.divergences:
        accept = settings.target_accept or DEFAULT_TARGET_ACCEPT
        settings = replace(settings, target_accept=max(accept, 1 - (1 - accept) / 3.5))
    if verdict.shortfall <= 1 or (verdict.divergences and run.attempts == 1):
        return settings
    if settings.draws < min(1000, 4 * asked.draws) and (settings.thin > 1 or settings.draws < 200):
        return replace(settings, draws=4 * asked.draws)
    return replace(
        settings, thin=min(settings.thin * (2 if verdict.shortfall < 2 else 3), _LONGEST)
    )
