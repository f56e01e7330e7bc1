"""The density as NumPy evaluates it, against finite differences and the compiled one."""

import numba
import numpy as np
import pandas as pd
import plain
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.conditional.op import ifelse

import bayesirt as irt
from bayesirt.inference.compiling import compiled, table_of
from bayesirt.inference.density import Density
from bayesirt.model.density import target_of


def grouped():
    return irt.read(plain.grouped_data([0.5, 0, -0.4], 60, n_items=6), group="group")


def with_own_terms():
    model = irt.Model(grouped())
    with model.pymc as own:
        pm.Potential("stable", -pt.log(1 + pt.exp(900 + own["b"][0])))
        path = pytensor.scan(
            lambda b, last: 0.5 * last + b, own["b"], pt.zeros(()), return_updates=False
        )
        pm.Potential("looped", -(path**2).sum())
        pm.Potential("branched", ifelse(own["b"][1] > 0, -(own["b"][1] ** 2), own["b"][1] ** 3))
    return model


def anchored():
    data = grouped()
    anchors = pd.DataFrame({"a": 1.1, "b": [-0.5, 0.4]}, data.items[:2])
    return irt.Model(data, anchors=anchors, pooling="none")


def two_dimensions():
    items = list(grouped().items)
    return irt.Model(grouped(), dimensions={"x": items[:4], "y": items[3:]})


MODELS = {
    "hierarchical": lambda: irt.Model(grouped()),
    "beta with guessing": lambda: irt.Model(grouped(), "lds3", trait="beta"),
    "log-linear": lambda: irt.Model(grouped(), trait="loglinear"),
    "anchored": anchored,
    "two dimensions": two_dimensions,
    "own terms": with_own_terms,
}


def near_the_start(name, n, cores=2):
    density = Density.of(target_of(MODELS[name]().graph), cores)
    noise = np.random.default_rng(1).normal(0, 0.5, (n, density.size))
    return density, density.target.start + density.target.error * noise


@pytest.mark.parametrize("name", MODELS)
def test_a_point_is_the_same_alone_and_among_others_on_threads(name):
    density, points = near_the_start(name, 400)
    values, gradients = density.values_at(points), density.gradients_at(points)
    assert np.isfinite(values).all()
    for k in range(0, 400, 37):
        value, gradient = density.at(points[k])
        assert value == pytest.approx(values[k], abs=1e-8)
        np.testing.assert_allclose(gradient, gradients[k], atol=1e-8)


@pytest.mark.parametrize("name", MODELS)
def test_the_gradient_matches_finite_differences(name):
    density, (point,) = near_the_start(name, 1)
    moves = 1e-5 * np.eye(density.size)
    slopes = (density.values_at(point + moves) - density.values_at(point - moves)) / 2e-5
    # A rule around each person has a small error of its own, in value and gradient alike.
    tolerance = 0.05 if name == "two dimensions" else 1e-4
    np.testing.assert_allclose(density.at(point)[1], slopes, atol=tolerance)


@pytest.mark.parametrize("name", ["hierarchical", "own terms"])
def test_nuts_gets_the_same_density(name):
    density, points = near_the_start(name, 3)
    function, table = compiled(density.template).ctypes, table_of(density.size, density.values)
    for point in points:
        gradient = np.empty(density.size)
        arrays = zip([point, gradient, table], function.argtypes, strict=True)
        value = function(*(array.ctypes.data_as(kind) for array, kind in arrays))
        assert value == pytest.approx(density.at(point)[0], abs=1e-7)
        np.testing.assert_allclose(gradient, density.at(point)[1], atol=1e-7)


def test_an_impossible_point_spoils_no_other():
    density, points = near_the_start("hierarchical", 3)
    points[1] = np.nan
    assert np.isneginf(density.values_at(points)).tolist() == [False, True, False]
    assert np.isnan(density.gradients_at(points)).all(axis=1).tolist() == [False, True, False]


def test_a_new_kind_of_prior_compiles_nothing_without_nuts():
    data = plain.base_data(n=4000)
    irt.fit(irt.Model(data), random_seed=1)
    priors = {"a": irt.Prior("Gamma", alpha=3, beta=2), "b": irt.Prior("Logistic", mu=0, s=1)}
    with numba.core.event.install_recorder("numba:compile") as compiling:
        fit = irt.fit(irt.Model(data, priors=priors), random_seed=1)
    assert fit.run["sampler"] == "independence" and not compiling.buffer


def test_a_recorded_truth_value_gives_a_probability():
    model = irt.Model(plain.base_data(n=4000))
    with model.pymc as own:
        pm.Deterministic("steeper", own["a"][0] > own["a"][1])
    posterior = irt.fit(model, random_seed=1).idata["posterior"]
    expected = posterior["a"][..., 0] > posterior["a"][..., 1]
    assert posterior["steeper"].mean() == expected.mean() > 0
