"""`fit` and `mml`: a model in, results out."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple
from functools import cache, partial
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr
from threadpoolctl import ThreadpoolController

from bayesirt.data.design import degrees_of_freedom
from bayesirt.errors import ConvergenceWarning, DataWarning, ModelError, listing
from bayesirt.inference import survey
from bayesirt.inference.accuracy import Integral
from bayesirt.inference.chains import Settings, require_count
from bayesirt.inference.density import Density
from bayesirt.inference.engine import Engine
from bayesirt.inference.maximum import STEP, maximise
from bayesirt.inference.progress import Progress
from bayesirt.inference.sampling import Run, sample
from bayesirt.model.density import target_of
from bayesirt.model.model import Model
from bayesirt.model.priors import DEFAULTS, Prior, is_fixed
from bayesirt.native.threads import available_cores
from bayesirt.results.draws import to_calibration
from bayesirt.results.estimate import Estimate
from bayesirt.results.fit import Fit


def fit(
    model: Model,
    *,
    draws: int = 1000,
    chains: int = 4,
    random_seed: int | np.random.Generator | None = None,
    sampler: str = "auto",
    tune: int | None = None,
    target_accept: float | None = None,
    cores: int | None = None,
    progressbar: bool = True,
) -> Fit:
    """Draw from a model's posterior, with θ integrated out.

    The run checks its own R-hat, effective sample sizes, divergences and grid, and repeats itself
    with more tuning, smaller steps or longer chains where that helps. If it still fails,
    `fit.converged` is False and a `ConvergenceWarning` says why. If the data carry a survey
    design, the draws' spread respects it.

    Parameters
    ----------
    model : Model
    draws, chains : int
        Draws kept per chain, and chains. Fewer than 1,000 draws are quadrupled if that is the
        only way to pass the checks.
    random_seed : int or Generator, optional
        One seed gives one result, whatever the number of cores.
    sampler : {"auto", "nuts"}
        "auto" uses an independence Metropolis sampler where the posterior is close to normal.
        Both are exact.
    tune, target_accept : optional
        For NUTS: at first 150 and 0.8 (0.88 with guessing).
    cores : int, optional
        By default, all that the process may use.
    progressbar : bool

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
    >>> fit.converged, fit.items()["a"].idxmax()
    (True, 'Item3')
    """
    settings = Settings(draws, chains, sampler, tune, target_accept)
    data = _checked(model).data
    settings.check_size(sum(each.values.size for each in model.structure.items) + len(data.groups))
    seed = _seed(random_seed)
    rng = np.random.default_rng(seed)
    with _working(progressbar) as progress:
        engine = _engine(model, cores, progress, for_sampling=True)
        integral, whitening = engine.approximate(rng)
        run = sample(integral, whitening, settings, rng, progress)
        groups = _groups(run)
        if data.design is not None:
            progress.stage("allowing for the survey design")
            groups["unadjusted_posterior"] = run.posterior
            flat, shape = run.chains.flat, run.chains.positions.shape
            moved = survey.adjusted(run.integral, whitening, flat, engine.calibration, rng)
            groups["posterior"] = engine.dataset(moved.reshape(shape))
        progress.stage("finishing")
    facts = {"sampler": run.chains.sampler, "random_seed": seed, "attempts": run.attempts}
    idata = xr.DataTree.from_dict(groups)
    idata.attrs = {
        "run": json.dumps(_report(model, run.integral, run.problems, progress) | facts),
        "inference_library": "bayesirt",
        "inference_library_version": _version(),
    }
    _warn_if_failed(
        run.problems, "Ask for more draws, or look at fit.diagnostics() and the priors."
    )
    return Fit(model.specification, data, idata)


def mml(model: Model, *, cores: int | None = None) -> Estimate:
    """Marginal maximum likelihood, with delta-method standard errors.

    No prior takes part, so groups are not pooled partially: each has its own distribution, unless
    `pooling="complete"`. Parameters that `priors=` fixes at a number stay fixed. An item that
    everyone got right or wrong has no maximum, and is NaN. If the data carry a survey design, the
    standard errors respect it.

    Examples
    --------
    >>> import bayesirt as irt
    >>> estimate = irt.mml(irt.Model(irt.datasets.lsat7()))
    >>> round(estimate.loglik, 1), round(float(estimate.items().loc["Item3", "a"]), 2)
    (-2658.8, 1.71)
    """
    data, plain = _checked(model).data, _without_hierarchy(model)
    with _working(False) as progress:
        engine = _engine(plain, cores, progress, for_sampling=False)
        integral, mode = engine.mode()
        maximum = maximise(integral, mode, engine.calibration)
        points = engine.dataset(maximum.points[None]).assign_attrs(step=STEP)
    constant = data.item_statistics()["flag"].isin(["all correct", "all wrong"]).to_numpy()
    unbounded = xr.DataArray(constant & model.structure.location.free, dims="item")
    points.update({k: x.where(~unbounded) for k, x in points.items() if "item" in x.dims})
    run = _report(model, maximum.integral, maximum.problems, progress)
    run["df"] = None if data.design is None else degrees_of_freedom(data)[1].tolist()
    _warn_if_failed(maximum.problems, "irt.fit, whose priors keep every parameter finite, may do.")
    return Estimate(model.specification, data, points, maximum.loglik, run)


def _engine(model: Model, cores: int | None, progress: Progress, for_sampling: bool) -> Engine:
    cores = available_cores() if cores is None else cores
    require_count("cores", cores, 1)
    progress.stage("preparing")
    target = target_of(model.graph, for_sampling)
    if model.data.design is not None:
        survey.check_size(target.patterns.n_rows, len(target.start))
    read = partial(to_calibration, specification=model.specification, data=model.data)
    return Engine(model.graph, Density.of(target, cores), read, progress)


def _checked(model: Any) -> Model:
    if not isinstance(model, Model):
        raise ModelError(f"Expected an irt.Model, not {type(model).__name__}. Use irt.Model(data).")
    return model


def _seed(random_seed: Any) -> int:
    if isinstance(random_seed, np.random.Generator | None):
        return int(np.random.default_rng(random_seed).integers(2**63))
    require_count("random_seed", random_seed, 0)
    return int(random_seed)


def _without_hierarchy(model: Model) -> Model:
    """The same likelihood under plain priors, which only steer the first steps to its maximum."""
    if "graph" in vars(model) and (added := model.graph.extra_terms):
        raise ModelError(f"irt.mml would ignore the added terms {listing(added)}. Use irt.fit.")
    spec, wide = model.specification, Prior("Normal", mu=0, sigma=10)
    plain = {"a": Prior("LogNormal", mu=0, sigma=2), "b": wide, "d": wide, "c": DEFAULTS["c"]}
    priors = {each.name: plain[each.name] for each in model.structure.items if each.free.any()}
    fixed = {k: v for k, v in spec.priors.items() if is_fixed(v) and not k.endswith("_spread")}
    pooling = "complete" if spec.pooling == "complete" else "none"
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        return model.replace(pooling=pooling, priors=priors | fixed)


@cache
def _version() -> str:
    return version("bayesirt")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _working(progressbar: bool) -> Iterator[Progress]:
    # Threads in BLAS would make the order of its sums, and so the draws, depend on the cores.
    with _thread_pools().limit(limits=1, user_api="blas"), Progress(progressbar) as progress:
        yield progress


def _groups(run: Run) -> dict[str, xr.Dataset]:
    draw, statistics = ("chain", "draw"), run.chains.statistics
    likelihood = statistics["lp"] - run.records["totals"]["log_prior"]
    scalars = {
        "sample_stats": statistics | {"log_likelihood_total": likelihood},
        "log_prior": run.records["log_prior"],
    }
    coords = {dim: run.posterior[dim] for dim in draw}
    groups = {
        group: xr.Dataset({name: (draw, x) for name, x in own.items()}, coords)
        for group, own in scalars.items()
    }
    return {"posterior": run.posterior, **groups, "diagnostics": run.verdict.table.to_xarray()}


def _report(model: Model, integral: Integral, problems: list[str], progress: Progress) -> dict:
    return {
        "converged": not problems,
        "problems": problems,
        "scale": model.scale,
        "grid": astuple(integral.quadrature.grid),
        "level": integral.quadrature.level,
        "seconds": dict(progress.seconds),
        "extra_terms": integral.graph.extra_terms,
    }


def _warn_if_failed(problems: list[str], advice: str) -> None:
    if problems:
        message = f"The fit did not converge; do not report it. {' '.join(problems)} {advice}"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
