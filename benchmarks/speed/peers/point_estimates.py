"""PyPI's mirt and theta-irt, with their default grids and tolerances.

Each function returns `seconds`, `version`, and the `values` that are compared with ours.
"""

import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..clock import timed, typical


def mirt_groups(file: Path) -> dict:
    """From the PISA file to the countries' means and SDs."""
    from mirt.multigroup import fit_multigroup

    began = time.perf_counter()
    frame = pd.read_csv(file, engine="pyarrow")
    answers = frame.filter(regex="^R").to_numpy(float)
    # Its Rust threads use both cores, and BLAS threads beside them only get in the way.
    with threadpool_limits(1, "blas"):
        fit = fit_multigroup(answers, frame["country"].to_numpy(), invariance="scalar")
    seconds = time.perf_counter() - began
    values = {
        "mean": np.ravel([group.mean for group in fit.latent_distributions]),
        "sd": np.sqrt(np.ravel([group.cov for group in fit.latent_distributions])),
    }
    note = f"{fit.n_iterations} iterations" + ", its limit" * (not fit.converged)
    return {"seconds": seconds, "values": values, "version": version("mirt"), "note": note}


def theta_mml(answers: np.ndarray, repeats: int, errors: bool) -> dict:
    """The 2PL's maximum, warm. With no repeats: one call, less the time that JAX compiled."""
    import jax.monitoring
    import theta

    def estimate() -> dict:
        fit = theta.fit(answers, "2PL")
        se = fit.standard_errors(answers) if errors else {}
        return {"a": fit.a, "b": fit.b} | {f"{k}_se": se[k] for k in "ab" if k in se}

    def record(event: str, seconds: float, **_: object) -> None:
        compiling.append(seconds * event.startswith("/jax/core/compile"))

    if repeats:
        seconds, values = typical(estimate, repeats)
    else:
        compiling = []
        jax.monitoring.register_event_duration_secs_listener(record)
        seconds, values = timed(estimate)
        seconds -= sum(compiling)
    values = {name: np.asarray(x) for name, x in values.items()}
    return {"seconds": seconds, "values": values, "version": version("theta-irt")}


def theta_scores(answers: np.ndarray, a: np.ndarray, b: np.ndarray, repeats: int) -> dict:
    """EAPs and their SDs, warm."""
    from theta.score import score

    seconds, (eap, sd) = typical(lambda: score(answers, a, b, 0 * a, 0 * a + 1), repeats)
    values = {"score": eap, "score_se": sd}
    return {"seconds": seconds, "values": values, "version": version("theta-irt")}


def mirt_scores(answers: np.ndarray, a: np.ndarray, b: np.ndarray, repeats: int) -> dict:
    """EAPs and their SDs, warm."""
    import mirt

    # Its scorer takes only a fitted model.
    model = mirt.fit_mirt(answers[:2000], max_iter=1, compute_standard_errors=False).model
    model.set_parameters(discrimination=a, difficulty=b)
    seconds, scores = typical(lambda: mirt.fscores(model, answers), repeats)
    values = {"score": scores.theta.ravel(), "score_se": scores.standard_error.ravel()}
    return {"seconds": seconds, "values": values, "version": version("mirt")}
