import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit

import bayesirt as irt
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.tilting import match_moments, tabulate_quantiles

GRID = Grid(-6, 6, 120)


@pytest.mark.parametrize(
    "moments", [(0, 1, 0, 3), (0.5, 0.8, -0.4, 3.9), (-1, 1.3, 0.3, 2.3), (0.2, 0.4, 0.5, 5)]
)
def test_log_linear_trait_is_a_quartic_with_the_stated_moments(moments):
    mass, theta = irt.traits.LogLinear().mass(np.array(moments, float), GRID), GRID.nodes
    z = (theta - moments[0]) / moments[1]
    np.testing.assert_allclose([mass @ z**k for k in (1, 2, 3, 4)], [0, 1, *moments[2:]], atol=1e-7)
    seen = mass > 1e-200
    quartic = np.polynomial.Polynomial.fit(theta[seen], np.log(mass[seen]), 4)
    np.testing.assert_allclose(quartic(theta[seen]), np.log(mass[seen]), atol=1e-7)


def test_impossible_moments_are_nan():
    assert np.isnan(match_moments(np.array([[5.0, 4.0, 0.0, 3.0]]), GRID.nodes)[0]).all()


def test_beta_quantiles_and_moments():
    trait, grid, levels = irt.traits.Beta(4, 2), Grid(-12, 12, 480), np.array([0.01, 0.3, 0.9])
    table = tabulate_quantiles(
        trait.parameters[None], trait.features(grid.nodes), grid.nodes, levels
    )
    np.testing.assert_allclose(table[0][0], logit(stats.beta.ppf(levels, 4, 2)), atol=2e-3)
    mean = stats.beta.expect(logit, (4, 2))
    variance = stats.beta.expect(lambda x: (logit(x) - mean) ** 2, (4, 2))
    np.testing.assert_allclose(trait.moments(trait.parameters), [mean, variance**0.5], rtol=1e-6)


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (lambda x: match_moments(x, GRID.nodes), [0.3, 0.9, -0.3, 3.2]),
        (
            lambda x: tabulate_quantiles(
                x, irt.traits.Beta().features(GRID.nodes), GRID.nodes, np.array([0.1, 0.6])
            ),
            [4.0, 2.0],
        ),
    ],
)
def test_jacobians(function, point):
    point = np.array([point])
    moves = 1e-6 * np.eye(point.size)
    differences = [(function(point + h)[0] - function(point - h)[0])[0] / 2e-6 for h in moves]
    np.testing.assert_allclose(function(point)[1][0], np.transpose(differences), atol=1e-5)


@pytest.mark.parametrize(
    ("trait", "reference", "to_theta"),
    [
        (irt.traits.Beta(4, 2), stats.beta(4, 2), logit),
        (irt.traits.LogitNormal(0.6, 1.2), stats.norm(0.6, 1.2), lambda x: x),
    ],
)
def test_simulated_proportions(trait, reference, to_theta):
    items = pd.DataFrame({"alpha": [0.5, 2], "beta": [0.2, 0.7], "gamma": [0, 0.25]}, ["x", "y"])
    found = irt.simulate(items, n=100_000, trait=trait, random_seed=1).to_frame().mean()
    for name, (a, b, c) in items.iterrows():
        p = reference.expect(lambda x, a=a, b=b: expit(a * (to_theta(x) - logit(b))))
        assert found[name] == pytest.approx(c + (1 - c) * p, abs=0.005)


@pytest.mark.parametrize(
    "make",
    [
        lambda: irt.traits.Beta(0, 1),
        lambda: irt.traits.Normal(0, -1),
        lambda: irt.traits.LogLinear(kurtosis=0.5),
    ],
)
def test_impossible_traits_are_refused(make):
    with pytest.raises(irt.ModelError, match="needs"):
        make()
