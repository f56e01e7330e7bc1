import numba
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bayesirt.native import lanes


@numba.njit
def exp_and_log(x, positive):
    exps, logs = np.empty(8), np.empty(8)
    lanes.split(exps)[0] = lanes.exp(lanes.split(x)[0])
    lanes.split(logs)[0] = lanes.log(lanes.split(positive)[0])
    return exps, logs, lanes.total(lanes.split(x)[0]), lanes.largest(lanes.split(x)[0])


@settings(derandomize=True, deadline=None)
@given(arrays(float, 8, elements=st.floats(-700, 700)))
def test_lanes_agree_with_numpy(x):
    exps, logs, total, largest = exp_and_log(x, np.exp(x))
    np.testing.assert_allclose(exps, np.exp(x), rtol=2e-13)
    np.testing.assert_allclose(logs, x, rtol=1e-14, atol=1e-15)
    np.testing.assert_allclose([total, largest], [x.sum(), x.max()], atol=1e-11)


def test_nan_is_passed_on_and_extremes_stay_finite():
    x = np.array([np.nan, -np.inf, np.inf, 0, 0, 0, 0, 0])
    exps, logs, *_ = exp_and_log(x, np.array([np.nan, -1.0, 1, 1, 1, 1, 1, 1]))
    assert np.isnan([exps[0], logs[0], logs[1]]).all()
    np.testing.assert_allclose(exps[1:3], np.exp([-700, 700]))
