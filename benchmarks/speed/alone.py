"""Work of ours that has no peer. Each function runs in a fresh process, with default priors."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import bayesirt as irt

from .clock import peak_memory, reset_peak_memory, timed, typical

PISA_COLUMNS = {"items": "R*", "person": "student", "group": "country"}


def _fit(data: irt.Responses) -> irt.Fit:
    fit = irt.fit(irt.Model(data), random_seed=1, progressbar=False)
    if not fit.converged:
        raise RuntimeError("The fit did not converge, so its time means nothing.")
    return fit


def _pisa(design: bool, few: bool) -> irt.Responses:
    data = irt.datasets.pisa2006(design=design)
    return data.select(groups=["GRC", "ISL", "KOR"]) if few else data


def pisa_fit(design: bool, few: bool, repeats: int) -> dict:
    """The warm fit's time, and the process's peak memory up to the end of its first fit."""
    data = _pisa(design, few)
    _fit(data)
    memory = peak_memory()
    times = [timed(lambda: _fit(data))[0] for _ in range(repeats)]
    return {"seconds": float(np.median(times)), "memory": memory}


def pisa_results(few: bool, folder: Path) -> dict[str, dict]:
    """Time and peak memory of the design-based fit and of each thing made from it.

    Each is run on two countries first, which loads its code and leaves no result behind.
    """
    data = _pisa(True, few)
    small = _fit(data.select(groups=["GRC", "ISL"]))
    seconds, fit = typical(lambda: _fit(data), 1)
    found = {"fit": {"seconds": seconds}}
    for name, work in _results(folder).items():
        work(small)
        fresh = irt.Fit(fit.specification, fit.data, fit.idata)
        reset_peak_memory()
        found[name] = {"seconds": timed(partial(work, fresh))[0], "memory": peak_memory()}
    return found


def _results(folder: Path) -> dict:
    return {
        "fit.items()": lambda fit: fit.items(),
        "fit.groups()": lambda fit: fit.groups(),
        'fit.groups("rho")': lambda fit: fit.groups("rho"),
        'fit.groups(estimand="sample")': lambda fit: fit.groups(estimand="sample"),
        "fit.ranks()": lambda fit: fit.ranks(),
        "fit.contrasts()": lambda fit: fit.contrasts(),
        "fit.levels([-1, 0, 1])": lambda fit: fit.levels([-1, 0, 1]),
        "fit.quantiles()": lambda fit: fit.quantiles(),
        "fit.persons()": lambda fit: fit.persons(),
        'fit.persons(method="wle")': lambda fit: fit.persons(method="wle"),
        "fit.plausible_values()": lambda fit: fit.plausible_values(random_seed=1),
        "fit.information()": lambda fit: fit.information(),
        "fit.reliability()": lambda fit: fit.reliability(),
        "fit.diagnostics()": lambda fit: fit.diagnostics(),
        "irt.check": lambda fit: irt.check(fit, random_seed=1),
        "irt.loo": lambda fit: irt.loo(fit, random_seed=1),
        "irt.sensitivity": lambda fit: irt.sensitivity(fit, random_seed=1),
        "irt.report": lambda fit: irt.report(fit, folder / "report.html", overwrite=True),
    }


def stages(file: Path, warm_up: Path) -> dict[str, dict]:
    """Time and peak memory of reading a file like PISA's, fitting it and scoring its persons."""
    data = irt.read(warm_up, **PISA_COLUMNS)
    irt.score(_fit(data), data)
    found = {}

    def stage(name: str, work):
        reset_peak_memory()
        seconds, result = timed(work)
        found[name] = {"seconds": seconds, "memory": peak_memory()}
        return result

    data = stage("reading", lambda: irt.read(file, **PISA_COLUMNS))
    fit = stage("fitting", lambda: _fit(data))
    stage("scoring", lambda: irt.score(fit, data))
    return found


def long_table(persons: int, items: int) -> dict:
    """Read and fit 30 answers for each person, to items picked at random."""
    rng = np.random.default_rng(1)
    item = np.array([rng.choice(items, 30, replace=False) for _ in range(persons)])
    a, b = rng.lognormal(0.2, 0.3, items), rng.normal(size=items)
    right = rng.random(item.shape) < expit(a[item] * (rng.normal(size=(persons, 1)) - b[item]))
    columns = {"person": np.arange(persons).repeat(30), "item": item, "response": 1 * right}
    frame = pd.DataFrame({name: x.ravel() for name, x in columns.items()})
    seconds, _ = timed(lambda: _fit(irt.read_long(frame, **{name: name for name in columns})))
    return {"seconds": seconds, "memory": peak_memory()}
