"""`model.pymc` and `MarginalResponses` under PyMC's own functions."""

import pickle

import numpy as np
import plain
import pymc as pm
import pytest
from scipy.special import expit

import bayesirt as irt
from bayesirt.model.variables import INTERPRETED

THETA = np.linspace(-6, 6, 41)
SAMPLE = {"draws": 400, "tune": 300, "chains": 2, "random_seed": 1, "progressbar": False}


@pytest.fixture(scope="module")
def frame():
    frame = plain.base_data(n=300).iloc[:, ::3]
    return frame.mask(np.random.default_rng(1).random(frame.shape) < 0.1)


def test_the_whole_pymc_workflow(frame):
    model = irt.Model(frame)
    quick = {"progressbar": False, "compile_kwargs": {"mode": INTERPRETED}}
    with model.pymc:
        idata = pm.sample(**SAMPLE)
        few = idata.isel(draw=slice(20))
        prior = pm.sample_prior_predictive(10, random_seed=1, compile_kwargs={"mode": INTERPRETED})
        replicated = pm.sample_posterior_predictive(few, random_seed=1, **quick)
        log_likelihood = pm.compute_log_likelihood(few, extend_inferencedata=False, **quick)

    ours = irt.fit(model, random_seed=1).items()
    for name in "a", "b":
        gap = idata["posterior"][name].mean(("chain", "draw")) - ours[name].to_numpy()
        assert (abs(gap) < 0.25 * ours[f"{name}_se"].to_numpy()).all()
    answers = replicated["posterior_predictive"]["responses"]
    assert answers.dims == ("chain", "draw", "person", "item")
    assert ((answers == -1) == frame.isna().to_numpy()).all()
    np.testing.assert_allclose(
        answers.where(answers >= 0).mean(answers.dims[:3]), frame.mean(), atol=0.03
    )
    assert prior["prior_predictive"]["responses"].shape == (1, 10, 300, 4)

    a, b = (few["posterior"][name].values[0, 0, :, None] for name in "ab")
    expected = plain.log_likelihood(
        frame.fillna(-1).to_numpy(), a * (THETA - b), 0.0, -(THETA**2) / 2
    )
    assert log_likelihood["responses"].dims == ("chain", "draw", "person")
    np.testing.assert_allclose(log_likelihood["responses"][0, 0], expected, atol=1e-5)


def test_marginal_responses_in_a_model_of_ones_own(frame):
    data = irt.read(frame.assign(group=np.arange(300) % 2), group="group")
    with pm.Model() as model:
        b, mean = pm.Normal("b", shape=4), pm.Normal("mean", shape=2)
        p, log_mass = pm.math.sigmoid(THETA - b[:, None]), -((THETA - mean[:, None]) ** 2) / 2
        x = irt.MarginalResponses("x", p, log_mass, observed=data)
    point = {"b": np.array([-1, 0, 0.5, 1]), "mean": np.array([0.3, -0.2])}

    def expected(b, mean):
        log_mass = -((THETA - mean[data.group_index, None]) ** 2) / 2
        return plain.log_likelihood(data.to_matrix(), THETA - b[:, None], 0.0, log_mass)

    found = model.compile_logp([x], sum=False, mode=INTERPRETED)(point)[0]
    np.testing.assert_allclose(found, expected(**point), atol=1e-10)
    moved = [expected(point["b"] + h, point["mean"] - h).sum() for h in (1e-6, -1e-6)]
    gradient = model.compile_dlogp()(point) + np.concatenate(list(point.values()))
    assert gradient[:4].sum() - gradient[4:].sum() == pytest.approx(
        (moved[0] - moved[1]) / 2e-6, rel=1e-5
    )


def test_marginal_responses_draws_and_refuses_the_wrong_number_of_items(frame):
    p = expit(THETA - np.array([[-1.0], [1.0]]))
    drawn = pm.draw(
        irt.MarginalResponses.dist(p, -(THETA**2) / 2, np.zeros(20_000)),
        random_seed=1,
        mode=INTERPRETED,
    )
    mass = np.exp(-(THETA**2) / 2)
    np.testing.assert_allclose(drawn.mean(axis=0), p @ mass / mass.sum(), atol=0.01)
    with pm.Model() as model:
        irt.MarginalResponses("x", p, -(THETA**2) / 2, observed=frame)
    with pytest.raises(ValueError, match="fit the data"):
        model.logp().eval(mode=INTERPRETED)


def test_added_terms_are_honoured_and_survive_pickling(frame):
    model = irt.Model(frame)
    with model.pymc:
        pm.Potential("known", -0.5 * ((model.pymc["b"][0] + 2) / 0.01) ** 2)
        effect = pm.Normal("effect", 0, 1, shape=2)
        pm.Normal("seen", effect, 1, observed=[2.0, -2.0])
    fit = irt.fit(pickle.loads(pickle.dumps(model)), random_seed=1)
    assert fit.items()["b"].iloc[0] == pytest.approx(-2, abs=0.01)
    effect = fit.idata["posterior"]["effect"]
    np.testing.assert_allclose(effect.mean(("chain", "draw")), [1, -1], atol=0.06)
    np.testing.assert_allclose(effect.std(("chain", "draw")), 0.5**0.5, atol=0.05)
    with pytest.raises(irt.ModelError, match="'known'"):
        irt.mml(model)


def test_several_dimensions_under_pymc():
    frame = plain.base_data(n=4000).iloc[:, :6]
    model = irt.Model(frame, dimensions={"x": "i0[123]", "y": "i0[456]"}).pymc
    held = {"a_free": np.full(6, 1.5), "d": np.zeros(6), "correlation_partial": np.array([0.1])}
    drawn = pm.draw(pm.do(model, held)["responses"], random_seed=1, mode=INTERPRETED)
    correlation = np.corrcoef(drawn.T)
    assert correlation[0, 1] > 0.2 and correlation[0, 4] < -0.15


def test_default_prior_draws():
    data = irt.read(plain.grouped_data([0.5, -0.5, 0], 30, n_items=6), group="group")
    draws = irt.Model(data, "3pl").prior_draws(400, np.random.default_rng(1))
    assert float(draws["c"].mean()) == pytest.approx(3 / 15, abs=0.01)
    np.testing.assert_allclose(draws["trait_mean"].mean("group"), 0, atol=1e-12)
    np.testing.assert_allclose((draws["trait_mean"] ** 2 + draws["trait_sd"] ** 2).mean("group"), 1)


def test_correlations_follow_lkj():
    frame = plain.base_data()
    model = irt.Model(
        frame,
        dimensions=np.eye(4)[np.arange(12) % 4],
        priors={"correlation": irt.Prior("LKJ", eta=2)},
    )
    correlation = model.prior_draws(1500, np.random.default_rng(1))["correlation"].values[0]
    # Every correlation has the variance 1/(2η + D − 1).
    np.testing.assert_allclose(correlation.var(axis=0), (1 - np.eye(4)) / 7, atol=0.015)
