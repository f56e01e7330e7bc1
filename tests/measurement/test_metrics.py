import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit, ndtr

import bayesirt as irt
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.margins import margins_of
from bayesirt.measurement.metrics import as_metric

ITEMS = pd.DataFrame(
    {"a": [0.7, 2.0, 1.2], "b": [-1, 0.75, 2], "c": [0, 0.2, 0]}, ["p1", "p2", "q"]
)
THETA = np.linspace(-5, 5, 41)


def scale(metric, items=ITEMS, trait=None):
    calibration = Calibration.from_table(items, trait or irt.traits.Normal())
    return as_metric(metric).on(margins_of(calibration)[0])


def expected_score(items):
    a, b, c = items.to_numpy().T[..., None]
    return (c + (1 - c) * expit(a * (THETA - b))).mean(axis=0)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("theta", THETA),
        ("Delta", expit(THETA)),
        ("tau", expected_score(ITEMS)),
        ("rho", ndtr(THETA)),
        (irt.metrics.Linear(mean=50, sd=10), 50 + 10 * THETA),
        (irt.metrics.TrueScore("p*"), expected_score(ITEMS[:2])),
        (irt.metrics.TrueScore(ITEMS.assign(b=1)), expected_score(ITEMS.assign(b=1))),
        (irt.metrics.Rank(irt.traits.Beta(4, 2)), stats.beta.cdf(expit(THETA), 4, 2)),
        (irt.metrics.Rank(stats.t(5)), stats.t.cdf(THETA, 5)),
        (math.exp, np.exp(THETA)),
        (lambda x: np.clip(x, -3, 3), THETA.clip(-3, 3)),
        (lambda x: x if x < 0 else 2 * x, np.maximum(THETA, 2 * THETA)),
        (lambda x: logit(ndtr(x)), logit(ndtr(THETA))),
    ],
)
def test_metrics_equal_their_definitions(metric, expected):
    assert_allclose(scale(metric).values(THETA)[0], expected, atol=1e-7)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(0.05, 6), st.floats(-6, 6), st.sampled_from([1, 150]))
def test_arc_length_of_equal_items_is_the_arcsine(a, b, n):
    theta = np.array([-np.inf, *(b + THETA / a), np.inf])
    expected = 2 * np.arcsin(np.sqrt(expit(a * (theta - b))))
    items = pd.DataFrame({"a": a, "b": b, "c": 0}, range(n))
    assert_allclose(scale("xi", items).values(theta)[0] / np.sqrt(n), expected, atol=3e-4)
    assert_allclose(scale("tau", items).values(theta)[0], expit(a * (theta - b)), atol=3e-4)


@pytest.mark.parametrize("metric", ["theta", "delta", "tau", "rho", "xi", np.sinh])
def test_slopes_and_inverses_fit_the_values(metric):
    m, theta = scale(metric, trait=irt.traits.Beta(3, 2)), THETA[8:-8]
    numerical = (m.values(theta + 1e-5) - m.values(theta - 1e-5)) / 2e-5
    assert_allclose(m.slopes(theta), numerical, rtol=1e-4)
    assert_allclose(m.theta_at(m.values(theta)[0])[0], theta, atol=1e-7)


def test_limits_at_infinity():
    ends = np.array([-np.inf, np.inf])
    assert_allclose(scale("tau").values(ends)[0], [0.2 / 3, 1])
    assert_allclose(scale(lambda x: x / np.sqrt(1 + x**2)).values(ends)[0], [-1, 1], atol=1e-3)
    assert scale("tau").theta_at(np.array([0.01, 1.5])).tolist() == [list(ends)]


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("logit", "not known.*'theta'"),
        (3, "not known"),
        (np.negative, "decreases"),
        (np.square, "decreases near θ = -?0.0"),
        (lambda x: x + 2 * np.sin(x), "decreases"),
        (np.log, "not finite"),
        (math.log, "cannot be evaluated"),
        (lambda x: 1.0, "flat"),
        (np.round, "flat.*levels"),
    ],
)
def test_what_is_not_increasing_is_refused(metric, message):
    with pytest.raises(irt.ModelError, match=message):
        as_metric(metric)


def test_bad_metric_objects_are_refused():
    with pytest.raises(irt.ModelError, match="positive sd"):
        irt.metrics.Linear(500, -100)
    with pytest.raises(irt.DataError, match="'p3'"):
        scale(irt.metrics.TrueScore(["p1", "p3"]))
