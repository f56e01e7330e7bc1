"""PyMC with θ sampled, compiled and run by nutpie."""

import contextlib

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt


def build(p: dict) -> pm.Model:
    """The model of irt.stan."""
    with pm.Model() as model:
        a_mu, a_sigma, b_mu, b_sigma = 0, 0.5, 0, 2
        if p["exchangeable"]:
            a_mu, a_sigma = pm.Normal("a_mu", 0, 1, shape=1), 0.6
            b_mu = pm.Normal("b_mu", 0, 2, shape=1)
            b_sigma = pm.InverseGamma("b_sigma", 4, 5, shape=1)
        a = pm.LogNormal("a", a_mu, a_sigma, shape=p["I"])
        unit = a if p["to_prior"] else 1
        location = pm.Normal("location", b_mu * unit, b_sigma * unit, shape=p["I"])
        d = location * a if p["to_intercept"] else location
        theta = _traits(p)
        if p["complete"] and p["D"] == 1:
            y, item = p["y"].reshape(p["I"], p["N"]), (slice(None), None)
            eta = a[item] * theta[:, 0] - d[item]
        else:
            y, item = p["y"], p["item"]
            eta = a[item] * theta.T.ravel()[p["cell"]] - d[item]
        if p["guessing"]:
            c = pm.Beta("c", 5, 17, shape=p["I"])[item]
            pm.Bernoulli("y", p=c + (1 - c) * pt.sigmoid(eta), observed=y)
        else:
            pm.Bernoulli("y", logit_p=eta, observed=y)
    return model


def _traits(p: dict) -> pt.TensorVariable:
    mean, sd = _groups(p) if p["G"] > 1 else (0, 1)
    if p["D"] == 1:
        return pm.Normal("z", mean, sd, shape=(p["N"], 1))
    return mean + sd * (pm.Normal("z", shape=(p["N"], p["D"])) @ _cholesky(p["D"]).T)


def _groups(p: dict) -> tuple:
    mean, log_sd = (
        pt.dot(
            p["basis"],
            pm.Normal(
                f"{name}_contrast",
                sigma=pm.HalfNormal(f"{name}_spread", scale, shape=p["D"]),
                shape=(p["G"] - 1, p["D"]),
            ),
        )
        for name, scale in (("mean", 1), ("sd", 0.3))
    )
    total = pt.sqrt((mean**2 + pt.exp(2 * log_sd)).mean(axis=0))
    return (mean / total)[p["group"]], (pt.exp(log_sd) / total)[p["group"]]


def _cholesky(size: int) -> pt.TensorVariable:
    """LKJ(1) through partial correlations, the coordinates that Stan and NumPyro sample too."""
    row, column = np.tril_indices(size, -1)
    shape = (size - column) / 2
    partial = pt.zeros((size, size))[row, column].set(2 * pm.Beta("share", shape, shape) - 1)
    left = 0.5 * pt.log1p(-(partial**2))
    return pm.Deterministic("L", (partial + np.eye(size)) * pt.exp(left.cumsum(axis=1) - left))


def sample(problem: dict, plan: dict) -> dict:
    """Two chains, stopped after `plan["seconds"]`. nutpie always finds its own mass matrix."""
    model, options = build(problem), {}
    names = [name for name in problem["shapes"] if name in model.named_vars]
    if plan["starts"]:
        start = {x.name: plan["starts"][0][x.name] for x in model.free_RVs}
        options = {"initial_points": start, "jitter_rvs": set()}
    compiled = nutpie.compile_pymc_model(model, var_names=names, **options)
    progress = []
    sampler = nutpie.sample(
        compiled,
        draws=plan["draws"],
        tune=plan["tune"],
        chains=2,
        cores=2,
        seed=1,
        maxdepth=plan["depth"],
        blocking=False,
        progress_bar=False,
        progress_callback=lambda chains: progress.append(
            [(chain.runtime_ms / 1000, chain.total_num_steps) for chain in chains]
        ),
    )
    trace = None
    with contextlib.suppress(TimeoutError):
        trace = sampler.wait(timeout=plan["seconds"])
    trace = sampler.abort() if trace is None else trace
    chains = [_chain(trace, k, names, *progress[-1][k]) for k in range(2)]
    return {"chains": chains, "version": f"{pm.__version__} + {nutpie.__version__}"}


def _chain(trace, k: int, names: list[str], seconds: float, gradients: int) -> dict:
    # A stopped run pads its shorter chain.
    tuning, kept = (
        (steps := trace[group]["n_steps"].values[k])[steps > 0]
        for group in ("warmup_sample_stats", "sample_stats")
    )
    steps = np.concatenate([tuning, kept]).astype(float)
    draws = {name: trace["posterior"][name].values[k, : len(kept)] for name in names}
    seconds *= steps.sum() / gradients
    return {"seconds": seconds, "steps": steps, "tune": len(tuning), "draws": draws}
