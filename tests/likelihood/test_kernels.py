import numpy as np
import plain
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from scipy.special import ndtr
from scipy.stats import beta, multivariate_normal

from bayesirt.likelihood.integration import GRADIENT, VALUE
from bayesirt.likelihood.marginal import KERNELS
from bayesirt.likelihood.patterns import encode
from bayesirt.likelihood.quadrature import rules
from bayesirt.likelihood.several import in_several_dimensions
from bayesirt.measurement.calibration import SCORES

NODES = np.linspace(-6, 6, 48)
FEATURES = np.stack([NODES, NODES**2])


def problem(seed, layout, n_persons, n_items, missing, slope=1.3):
    rng = np.random.default_rng(seed)
    a, d = slope * rng.uniform(0.5, 1, n_items), rng.normal(size=n_items) * slope
    c = rng.uniform(0.05, 0.3, n_items) * (layout == "blocks")
    x = plain.answers(rng.normal(size=n_persons), a, d / a, rng, c).to_numpy(np.int8)
    x = np.where(rng.random(x.shape) < missing, -1, x)
    x[0], x[-1] = 1, np.arange(n_items) < n_items // 2
    group = rng.integers(2, size=n_persons)
    natural = np.array([[0.3, -0.4], [-0.2, -0.7]])
    parameters = [a, d, *[c] * (layout == "blocks"), natural]
    expected = plain.log_likelihood(
        x, a[:, None] * NODES - d[:, None], c, (natural @ FEATURES)[group]
    )
    return parameters, encode(csr_array(x + 1), group, layout), expected, rng


def assert_gradient(function, parameters, rng, rtol):
    gradients = function(parameters, GRADIENT)[2:]
    for k, value in enumerate(parameters):
        move = 1e-5 * rng.normal(size=value.shape) * (value != 0)
        up, down = (
            [x + sign * move if j == k else x for j, x in enumerate(parameters)] for sign in (1, -1)
        )
        difference = (function(up, VALUE)[0] - function(down, VALUE)[0]) / 2
        assert (
            abs(difference - (gradients[k] * move).sum())
            <= rtol * np.abs(gradients[k] * move).sum()
        )


@pytest.mark.parametrize("layout", ["cells", "blocks"])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(0, 10**6), st.integers(1, 700), st.integers(1, 40), st.sampled_from([0, 0.02, 0.6])
)
def test_kernel_equals_log_sum_exp(layout, seed, n_persons, n_items, missing):
    parameters, patterns, expected, rng = problem(seed, layout, n_persons, n_items, missing)
    weight = rng.uniform(size=n_persons)
    for task in VALUE, GRADIENT:
        out = KERNELS[layout](
            *parameters, FEATURES, NODES, patterns.tape, patterns.merge(weight), task
        )
        np.testing.assert_allclose(out[1][patterns.row], expected, atol=1e-10)
        np.testing.assert_allclose(out[0], weight @ expected, atol=1e-8)


@pytest.mark.parametrize("layout", ["cells", "blocks"])
@pytest.mark.parametrize(
    ("n_persons", "n_items", "missing", "slope"),
    [(600, 12, 0.05, 1.3), (60, 2000, 0, 6), (60, 2000, 0.5, 1), (2000, 60, 0, 6)],
)
def test_long_and_steep_tests_and_gradients(layout, n_persons, n_items, missing, slope):
    parameters, patterns, expected, rng = problem(1, layout, n_persons, n_items, missing, slope)
    weight = patterns.merge(rng.uniform(size=n_persons))

    def run(parameters, task):
        return KERNELS[layout](*parameters, FEATURES, NODES, patterns.tape, weight, task)

    np.testing.assert_allclose(run(parameters, VALUE)[1][patterns.row], expected, rtol=1e-11)
    assert_gradient(run, parameters, rng, 1e-5)


def several(n_dims, correlation, guessing, n_persons=30, cross_loading=0.7):
    rng = np.random.default_rng(n_dims)
    slope = np.repeat(np.eye(n_dims), 4, axis=0) * rng.uniform(0.8, 2, (4 * n_dims, 1))
    slope[0, 1] = cross_loading
    x = rng.choice([-1, 0, 1], (n_persons, len(slope)), p=[0.2, 0.4, 0.4]).astype(np.int8)
    x[0], x[1] = 1, -1
    matrix = np.where(np.eye(n_dims), 1, correlation)
    items = [slope, rng.normal(size=len(slope)), np.full(len(slope), guessing)]
    return items, matrix, x, encode(csr_array(x + 1), np.zeros(n_persons, int), "answers"), rng


@pytest.mark.parametrize(
    ("n_dims", "correlation", "guessing", "margin"),
    [
        (2, 0.0, 0.0, "normal"),
        (2, 0.95, 0.2, "normal"),
        (3, 0.8, 0.0, "normal"),
        (2, 0.6, 0.0, "beta"),
    ],
)
def test_adaptive_kernel_equals_a_dense_grid(n_dims, correlation, guessing, margin):
    items, matrix, x, patterns, rng = several(n_dims, correlation, guessing)

    def to_theta(score):
        if margin == "normal":
            return 0.3 + 1.2 * score
        return np.log(beta.ppf(ndtr(score), 4, 2) / beta.ppf(ndtr(-score), 2, 4))

    axis = np.linspace(-6, 6, 121 if n_dims == 2 else 41)
    score = np.stack(np.meshgrid(*[axis] * n_dims), -1).reshape(-1, n_dims)
    log_mass = multivariate_normal(cov=matrix).logpdf(score)
    expected = plain.log_likelihood(
        x, items[0] @ to_theta(score).T - items[1][:, None], guessing, log_mass
    )

    quantiles = np.tile(to_theta(SCORES[[0, -1]] if margin == "normal" else SCORES), (n_dims, 1))
    parameters, weight = [*items, np.linalg.cholesky(matrix), quantiles], np.ones(patterns.n_rows)

    def run(parameters, task):
        return in_several_dimensions(*parameters, rules(n_dims, 4), patterns.tape, weight, task)

    tolerance = 2e-4 if margin == "normal" else 2e-3
    np.testing.assert_allclose(run(parameters, VALUE)[1][patterns.row], expected, atol=tolerance)
    if margin == "normal":
        assert_gradient(run, parameters, rng, 2e-3)


@pytest.mark.parametrize(
    ("n_dims", "correlation", "guessing", "n_knots", "n_persons"),
    [(2, -0.4, 0.0, 2, 32), (2, 0.95, 0.2, 97, 30), (3, 0.8, 0.1, 2, 23), (3, 0.3, 0.0, 97, 30)],
)
def test_lattice_kernel_equals_a_dense_grid(n_dims, correlation, guessing, n_knots, n_persons):
    items, matrix, x, _, rng = several(n_dims, correlation, guessing, n_persons, cross_loading=0)
    matrix[0, 1] = matrix[1, 0] = correlation - 0.03
    group, knots = np.arange(n_persons) % 2, np.linspace(-6, 6, n_knots)
    patterns = encode(csr_array(x + 1), group, "answers")
    margins = rng.normal(0, 0.3, (2 * n_dims, 1)) + rng.uniform(0.8, 1.2, (2 * n_dims, 1)) * knots
    quantiles = margins + 0.02 * knots**2 * (n_knots > 2)

    axis = np.linspace(-6, 6, 97 if n_dims == 2 else 49)
    score = np.stack(np.meshgrid(*[axis] * n_dims), -1).reshape(-1, n_dims)
    log_mass, expected = multivariate_normal(cov=matrix).logpdf(score), np.empty(n_persons)
    for g, own in enumerate(quantiles.reshape(2, n_dims, -1)):
        theta = np.array([np.interp(u, knots, each) for u, each in zip(score.T, own, strict=True)])
        logit = items[0] @ theta - items[1][:, None]
        expected[group == g] = plain.log_likelihood(x[group == g], logit, guessing, log_mass)

    weight, loads = rng.uniform(0.5, 2, patterns.n_rows), items[0] != 0

    def run(parameters, task):
        slope, *rest, cholesky, quantiles = parameters
        given = slope * loads, *rest, cholesky, quantiles
        lattice = np.array([[[0.25, 7.0]]])
        return in_several_dimensions(*given, lattice, patterns.tape, weight, task)

    parameters = [*items, np.linalg.cholesky(matrix), quantiles]
    np.testing.assert_allclose(run(parameters, VALUE)[1][patterns.row], expected, atol=2e-5)
    assert_gradient(run, parameters, rng, 1e-4)


def test_five_dimensions_equal_plain_monte_carlo():
    items, matrix, x, patterns, rng = several(5, 0.6, 0.0)
    theta = rng.multivariate_normal(np.zeros(5), matrix, 400_000)
    expected = plain.log_likelihood(
        x, items[0] @ theta.T - items[1][:, None], 0.0, np.zeros(len(theta))
    )
    margins = np.linalg.cholesky(matrix), np.tile(SCORES[[0, -1]], (5, 1))
    rows = in_several_dimensions(
        *items, *margins, rules(5, 3), patterns.tape, np.ones(patterns.n_rows), VALUE
    )[1]
    np.testing.assert_allclose(rows[patterns.row], expected, atol=0.03)
