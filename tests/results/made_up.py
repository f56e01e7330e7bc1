"""Fits built from made-up draws, and plain slow versions of what their tables should hold."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats
from scipy.special import expit, log_expit, softmax

import bayesirt as irt
from bayesirt.measurement.grid import Grid
from bayesirt.model.specification import specify

THETA = np.linspace(-24, 24, 9601)
RUN = {
    "converged": True,
    "problems": [],
    "sampler": "nuts",
    "scale": "The test says so.",
    "grid": [-6, 6, 48],
    "level": 0,
}


def item_table(n=12, a=1.2, c=0.0, span=1.5):
    names = pd.Index([f"i{k + 1:02}" for k in range(n)], name="item")
    return pd.DataFrame({"a": a, "b": np.linspace(-span, span, n), "c": c}, names)


def answers(n=60, items=None, missing=0.2, seed=1):
    """With unsorted text ids, interleaved groups and survey weights."""
    items, rng = item_table() if items is None else items, np.random.default_rng(seed)
    frame = irt.simulate(items, n, random_seed=seed).to_frame()
    frame = frame.mask(rng.random(frame.shape) < missing).reset_index(drop=True)
    roles = {"id": [f"p{k:03}" for k in rng.permutation(n)], "g": np.resize(["C", "A", "B"], n)}
    return frame.assign(**roles, w=rng.uniform(0.5, 2, n))


def read(frame, **options):
    return irt.read(frame, person="id", group="g", items="i[0-9]*", **options)


def posterior(data, family="2pl", trait="normal", draws=8, spread=0.1, dimensions=None, seed=0):
    rng, n_items, n_groups = np.random.default_rng(seed), data.n_items, len(data.groups)
    coords = {"item": list(data.items), "group": list(data.groups.astype(str))}
    coords |= {"chain": [0, 1], "draw": np.arange(draws // 2)}
    extra = ["dimension"] * bool(dimensions)

    def around(centre, *dims, scale=1.0, positive=False):
        noise = spread * scale * rng.standard_normal((2, draws // 2, *np.shape(centre)))
        return ("chain", "draw", *dims), centre * np.exp(noise) if positive else centre + noise

    variables, place = {}, np.linspace(0.6, -0.5, n_groups)
    slope, location = np.linspace(0.8, 1.8, n_items), np.linspace(-1.5, 1.5, n_items)
    if dimensions:
        coords["dimension"] = coords["other_dimension"] = list(dimensions)
        loads = np.array([data.items.isin(own) for own in dimensions.values()]).T
        slope, place = slope[:, None] * loads, place[:, None] * np.linspace(1, -1, len(dimensions))
        between = np.tanh(around(np.full((1, 1), 0.8))[1])
        matrix = np.where(np.eye(len(dimensions)), 1, between)
        variables["correlation"] = ("chain", "draw", "dimension", "other_dimension"), matrix
    variables["a"] = around(slope, "item", *extra, positive=True)
    variables["d" if dimensions else "b"] = around(location, "item")
    if "3" in family:
        variables["c"] = around(np.full(n_items, 0.2), "item", positive=True)
    by_group = ["group", *extra]
    variables["trait_mean"] = around(place, *by_group)
    variables["trait_sd"] = around(1 - place / 3, *by_group, positive=True, scale=0.5)
    if trait == "beta":
        variables["trait_alpha"] = around(3 + 2 * place, *by_group, positive=True)
        variables["trait_beta"] = around(2 - place, *by_group, positive=True)
    if trait == "loglinear":
        variables["trait_skewness"] = around(-place / 3, *by_group, scale=0.2)
        variables["trait_kurtosis"] = around(3 + 0 * place, *by_group, scale=0.2)
    return xr.Dataset(variables, coords)


def specification(data, family="2pl", trait="normal", pooling="none", **keywords):
    names = ("dimensions", "anchors", "reference_item", "reference_group", "priors")
    return specify(data, family, trait, pooling, *map(keywords.get, names))


def fit_of(data=None, family="2pl", trait="normal", dataset=None, run=None, **options):
    data = read(answers()) if data is None else data
    sizes = {name: options.pop(name) for name in ("draws", "spread") if name in options}
    if dataset is None:
        dataset = posterior(data, family, trait, dimensions=options.get("dimensions"), **sizes)
    checks = {"r_hat": [1.001], "ess_bulk": [900.0], "ess_tail": [800.0]}
    diagnostics = pd.DataFrame(checks, pd.Index(["a[i01]"], name="parameter")).to_xarray()
    idata = xr.DataTree.from_dict({"posterior": dataset, "diagnostics": diagnostics})
    idata.attrs["run"] = json.dumps(RUN | (run or {}))
    return irt.Fit(specification(data, family, trait, **options), data, idata)


def flat(fit, name):
    values = fit.idata["posterior"][name].to_numpy()
    return values.reshape(-1, *values.shape[2:])


def curves(fit):
    """P[draw, item, θ]."""
    a, b = flat(fit, "a")[..., None], flat(fit, "b")[..., None]
    c = flat(fit, "c")[..., None] if "c" in fit.idata["posterior"] else 0
    return c + (1 - c) * expit(a * (THETA - b))


def populations(fit):
    """Mass[draw, group, θ]."""
    trait = fit.specification.trait
    first, second, *more = (flat(fit, name)[..., None] for name in trait.variables)
    if trait.name == "beta":
        return softmax(first * log_expit(THETA) + second * log_expit(-THETA), axis=-1)
    if not more:
        return softmax(stats.norm.logpdf(THETA, first, second), axis=-1)
    natural = trait.natural(np.concatenate([first, second, *more], -1), Grid(-6, 6, 2400))
    return softmax(np.where(abs(THETA) < 6, natural @ trait.features(THETA), -np.inf), axis=-1)


def metric_values(fit, metric):
    """m[draw, θ], from the definitions."""
    p, step = curves(fit), THETA[1] - THETA[0]
    if metric == "tau":
        return p.mean(axis=1)
    if metric in ("theta", "delta"):
        return np.tile(THETA if metric == "theta" else expit(THETA), (len(p), 1))
    if metric == "rho":
        mass = populations(fit).mean(axis=1)
    else:
        information = np.gradient(p, step, axis=-1) ** 2 / np.maximum(p * (1 - p), 1e-300)
        mass = np.sqrt(np.where(p < 1 - 1e-14, information, 0).sum(axis=1)) * step
        mass[:, 0] = mass[:, 1] ** 2 / (mass[:, 2] - mass[:, 1])  # The whole geometric tail.
    return mass.cumsum(axis=-1) - mass / 2


def person_posteriors(fit, own_group):
    """Mass[draw, person, θ]."""
    p, x, prior = curves(fit).clip(1e-300, 1 - 1e-16), fit.data.to_matrix(), populations(fit)
    prior = prior[:, fit.data.group_index] if own_group else prior.mean(axis=1, keepdims=True)
    likelihood = (x == 1) @ np.log(p) + (x == 0) @ np.log1p(-p)
    return softmax(likelihood + np.log(prior + 1e-300), axis=-1)


def summarised(values, ci_prob=0.89):
    """The four columns, from values[draw, ...]."""
    ends = np.quantile(values, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=0)
    return np.stack([values.mean(axis=0), values.std(axis=0, ddof=1), *ends], -1).reshape(-1, 4)


def columns(table, name):
    return table[[name, f"{name}_se", f"{name}_lower", f"{name}_upper"]].to_numpy(float)
