import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit

from bayesirt.checks import kernels

SLOPE, INTERCEPT = np.linspace(0.7, 1.8, 9), np.linspace(-2, 2, 9)
HOME = np.zeros(9, np.intp)


def complete(n):
    return np.arange(n + 1) * 9, np.tile(np.arange(9, dtype=np.int32), n)


def random_scores(n):
    return np.random.default_rng(1).integers(2, size=(n * 9, 8)).astype(float)


def test_answers_are_independent_draws_from_each_lanes_curves():
    n, guess, theta = 40_000, np.linspace(0, 0.35, 8), np.linspace(-1, 1, 8)
    slope, intercept = (np.repeat(x[..., None], 8, -1) for x in (SLOPE[:, None], INTERCEPT))
    parameters = slope, intercept, np.tile(guess, (9, 1)), np.tile(theta, (n, 1, 1))
    scores = kernels.draw_answers(*complete(n), *parameters, 5).reshape(n, 72)
    expected = guess + (1 - guess) * expit(SLOPE[:, None] * theta - INTERCEPT[:, None])
    np.testing.assert_allclose(scores.mean(axis=0), expected.ravel(), atol=0.01)
    assert np.abs(np.corrcoef(scores.T) - np.eye(72)).max() < 4.5 / n**0.5


def test_persons_get_their_mode_and_snijders_statistic():
    scores, population = random_scores(3), (np.full((3, 1), 0.3), np.full((3, 1), 1.2))
    curves = SLOPE[:, None].copy(), INTERCEPT, np.zeros(9)
    trait, residual, fit = kernels.fit_persons(*complete(3), scores, *curves, HOME, *population)
    for person, lane in np.ndindex(3, 8):
        x = scores.reshape(3, 9, 8)[person, :, lane]

        def loss(z, x=x):
            logit = SLOPE * (0.3 + 1.2 * z) - INTERCEPT
            return z**2 / 2 + (np.logaddexp(0, logit) - x * logit).sum()

        mode = minimize_scalar(loss).x
        logit = SLOPE * (0.3 + 1.2 * mode) - INTERCEPT
        e, pq = x - expit(logit), expit(logit) * expit(-logit)
        w = logit - SLOPE * (pq * SLOPE @ logit) / (pq @ SLOPE**2)
        assert trait[person, 0, lane] == pytest.approx(mode, abs=1e-4)
        np.testing.assert_allclose(residual.reshape(3, 9, 8)[person, :, lane], e, atol=1e-4)
        assert fit[person, lane] == pytest.approx(w @ e / np.sqrt(w**2 @ pq), abs=1e-3)


def test_with_all_items_given_the_rest_score_is_the_plain_one():
    scores = random_scores(20)
    total, rest = kernels.score_persons(*complete(20), scores, expit(INTERCEPT), HOME, np.r_[8.0])
    by_person = scores.reshape(20, 9, 8)
    np.testing.assert_allclose(total, by_person.sum(axis=1))
    np.testing.assert_allclose(rest.reshape(20, 9, 8), total[:, None] - by_person, atol=1e-12)
