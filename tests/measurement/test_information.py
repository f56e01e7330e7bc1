import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, ndtr, ndtri, softmax

import bayesirt as irt
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.measurement.information import item_information, totals
from bayesirt.measurement.interpolation import quantiles, share_below


def test_information_equals_lords_formula():
    items = pd.DataFrame({"a": [0.5, 2.0, 6.0], "b": [-1, 0.75, 0], "c": [0, 0.2, 0.1]})
    calibration, theta = Calibration.from_table(items, irt.traits.Normal()), np.linspace(-3, 3, 13)
    a, b, c = items.to_numpy().T
    p = c + (1 - c) * expit(a * (theta[:, None] - b))
    expected = a**2 * (1 - p) / p * ((p - c) / (1 - c)) ** 2
    assert_allclose(item_information(calibration, theta)[0], expected, rtol=1e-6)
    assert_allclose(totals(calibration, theta).information[0], expected.sum(axis=1))
    assert_allclose(totals(calibration, theta).score[0], p.sum(axis=1))
    assert np.isfinite(totals(calibration, [-np.inf, -500, 500, np.inf])).all()


@pytest.mark.parametrize(("step", "error"), [(0.67, 1e-3), (0.33, 3e-5), (0.1, 3e-7)])
def test_node_masses_give_the_distribution_function_and_quantiles(step, error):
    grid, theta = Grid.with_step(-7.1, 7.3, step), np.linspace(-2, 2, 17)
    mass = softmax(-(grid.nodes**2) / 2)[None]
    assert_allclose(share_below(mass, grid, theta)[0], ndtr(theta), atol=error)
    assert_allclose(quantiles(mass, grid, ndtr(theta))[0], ndtri(ndtr(theta)), atol=10 * error)
