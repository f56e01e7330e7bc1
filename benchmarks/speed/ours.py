"""bayesirt's side of the comparisons. Each function runs in a fresh process."""

import statistics
from pathlib import Path

import numpy as np
import pandas as pd

import bayesirt as irt

from .clock import peak_memory, timed, typical
from .efficiency import summary
from .head_start import head_start
from .problems import Problem, flatten

SLOW = 10


def model_of(problem: Problem) -> irt.Model:
    """The model of peers/irt.stan."""
    frame, options = problem.answers.reset_index(drop=True), {}
    priors = {
        "a": irt.Prior("LogNormal", mu=0, sigma=0.5),
        "d" if problem.dimensional else "b": irt.Prior("Normal", mu=0, sigma=2),
    }
    if problem.exchangeable:
        spread = irt.Prior("InverseGamma", alpha=4, beta=5)
        priors = {
            "a": irt.Prior("LogNormal", mu=irt.Prior("Normal", mu=0, sigma=1), sigma=0.6),
            "b": irt.Prior("Normal", mu=irt.Prior("Normal", mu=0, sigma=2), sigma=spread),
        }
    if problem.family == "3pl":
        priors["c"] = irt.Prior("Beta", alpha=5, beta=17)
    if problem.dimensional:
        options["dimensions"] = {name[0]: f"{name[0]}*" for name in frame}
        priors["correlation"] = irt.Prior("LKJ", eta=1)
    if problem.group is None:
        return irt.Model(irt.read(frame), problem.family, priors=priors, **options)
    priors["trait_mean_spread"] = irt.Prior("HalfNormal", sigma=1)
    priors["trait_sd_spread"] = irt.Prior("HalfNormal", sigma=0.3)
    data = irt.read(frame.assign(group=problem.group), group="group")
    return irt.Model(data, problem.family, priors=priors, **options)


def reported(fit: irt.Fit) -> dict[str, np.ndarray]:
    """The draws [chain, draw, ...] of the items, the groups and the correlations."""
    posterior = fit.idata["posterior"].to_dataset().sortby("group")
    x = {name: each.to_numpy() for name, each in posterior.items()}
    several = "d" in x
    values = {"a": x["a"].sum(-1) if several else x["a"], "location": x["d" if several else "b"]}
    if "c" in x:
        values["c"] = x["c"]
    if posterior.sizes["group"] > 1:
        for name in "mean", "sd":
            values[name] = x[f"trait_{name}"] if several else x[f"trait_{name}"][..., None]
    if several:
        row, column = np.tril_indices(posterior.sizes["dimension"], -1)
        values["correlation"] = x["correlation"][..., row, column]
    return values


def sample(problem: Problem, repeats: int, assist: bool) -> dict:
    """Of several seeds after a first fit, the one with the median effective draws per second."""
    runs = []
    for seed in range(repeats + 1):
        model = model_of(problem)
        seconds, fit = timed(lambda m=model, s=seed: irt.fit(m, random_seed=s, progressbar=False))
        # A slow fit is not worth repeating, even if it had to load its compiled code.
        slow = seconds > max(SLOW, 10 * _preparation(fit))
        if seed or slow:
            runs.append(_judged(fit, seconds))
        if slow:
            break
    middle = statistics.median_low(run["rate"] for run in runs)
    result = next(run for run in runs if run["rate"] == middle)
    result["converged"] = all(run["converged"] for run in runs)
    return result | {"help": head_start(fit, flatten(problem), reported(fit)) if assist else {}}


def _preparation(fit: irt.Fit) -> float:
    return sum(fit.run["seconds"].get(stage, 0) for stage in ("preparing", "compiling"))


def _judged(fit: irt.Fit, seconds: float) -> dict:
    table = summary(reported(fit))
    ess = float(table["ess_bulk"].min())
    facts = {"converged": fit.converged, "sampler": fit.run["sampler"], "summary": table}
    return facts | {"seconds": seconds, "ess": ess, "rate": ess / seconds}


def countries(file: Path, repeats: int) -> dict:
    """From the PISA file to the table of countries, with defaults. No repeats: the first call."""
    # Imports are left out, and the package makes them on first use.
    import nutpie  # noqa: F401
    import pymc  # noqa: F401

    read, model, fit = irt.read, irt.Model, irt.fit

    def job() -> tuple[irt.Fit, pd.DataFrame]:
        data = read(file, items="R*", person="student", group="country")
        result = fit(model(data), random_seed=1, progressbar=False)
        return result, result.groups().sort_index()

    seconds, (result, table) = typical(job, repeats) if repeats else timed(job)
    memory = peak_memory()
    values = {name: table[name].to_numpy() for name in ("mean", "sd")}
    return _judged(result, seconds) | {"values": values, "memory": memory}


def mml(answers: np.ndarray, repeats: int) -> dict:
    """From an array to the item table with standard errors."""
    seconds, table = typical(lambda: irt.mml(irt.Model(irt.read(answers))).items(), repeats)
    return {"seconds": seconds, "values": _columns(table, "a", "b", "a_se", "b_se")}


def scores(answers: np.ndarray, a: np.ndarray, b: np.ndarray, repeats: int) -> dict:
    """From an array and an item table to EAPs."""
    items = pd.DataFrame({"a": a, "b": b}).add_prefix("i", axis=0)
    frame = pd.DataFrame(answers, columns=items.index)
    seconds, table = typical(lambda: irt.score(items, frame), repeats)
    return {"seconds": seconds, "values": _columns(table, "score", "score_se")}


def _columns(table: pd.DataFrame, *names: str) -> dict[str, np.ndarray]:
    return {name: table[name].to_numpy() for name in names}
