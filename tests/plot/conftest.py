"""Fits made from known draws, so that what a plot should show is known too."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesirt as irt


def known_fit(items, groups, *, per_group=300, dimensions=None, converged=True):
    """Draws scattered by 0.05 around `items` and the groups' means, with answers to match."""
    rng, shape = np.random.default_rng(1), (2, 200)
    parts = [
        irt.simulate(items, per_group, irt.traits.Normal(mean, 1), rng).to_frame().assign(to=name)
        for name, mean in groups.items()
    ]
    data = irt.read(pd.concat(parts, ignore_index=True), group="to")
    extra = ("dimension",) if dimensions else ()

    def around(values, *dims):
        values = np.array(values, float)
        noise = 0.05 * rng.standard_normal(shape + values.shape)
        return ("chain", "draw", *dims), values + noise * (values != 0 if "item" in dims else 1)

    means = np.array([[m] * len(dimensions) if dimensions else m for m in groups.values()])
    slopes = items.filter(regex="^a_") if dimensions else items["a"]
    location = "d" if dimensions else "b"
    draws = {
        "a": around(slopes, "item", *extra),
        location: around(items[location], "item"),
        "trait_mean": around(means, "group", *extra),
        "trait_sd": around(np.ones_like(means), "group", *extra),
    }
    coords = {"item": list(data.items), "group": list(data.groups)}
    if dimensions:
        identity = np.tile(np.eye(len(dimensions)), (*shape, 1, 1))
        draws["correlation"] = ("chain", "draw", "dimension", "other_dimension"), identity
        coords |= {"dimension": list(dimensions), "other_dimension": list(dimensions)}
    idata = xr.DataTree.from_dict({"posterior": xr.Dataset(draws, coords)})
    run = {"converged": converged, "problems": [], "scale": "", "random_seed": 1}
    idata.attrs["run"] = json.dumps(run | {"grid": [-7, 7, 48], "level": 0})
    return irt.Fit(irt.Model(data, dimensions=dimensions).specification, data, idata)


@pytest.fixture(scope="session")
def make_fit():
    return known_fit


@pytest.fixture(scope="session")
def items():
    return pd.DataFrame({"a": 1.5, "b": [0.6, -1.2, 1.2, -0.6, 0.1]}, index=list("vwxyz"))


@pytest.fixture(scope="session")
def fit(items):
    return known_fit(items, {"middle": 0.0, "low": -0.6, "high": 0.6}, per_group=3000)


@pytest.fixture(scope="session")
def crossed():
    slopes = {"a_x": [1.5] * 4 + [1.0] + [0] * 4, "a_y": [0] * 4 + [1.0] + [1.5] * 4}
    table = pd.DataFrame(slopes | {"d": np.linspace(-1, 1.1, 9)}, index=list("abcdefghi"))
    dimensions = {"x": list("abcde"), "y": list("efghi")}
    return known_fit(table, {"low": -0.5, "high": 0.5}, dimensions=dimensions)


@pytest.fixture(scope="session")
def large():
    table = pd.DataFrame({"a": 1.0, "b": np.linspace(-2, 2, 500)}).rename(index="q{}".format)
    return known_fit(table, {f"g{k}": k / 40 - 1 for k in range(80)}, per_group=6)


@pytest.fixture(scope="session")
def lsat():
    return irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1, progressbar=False)
