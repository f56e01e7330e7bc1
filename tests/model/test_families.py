"""One battery for every family and trait, against plain formulas."""

import numpy as np
import plain
import pymc as pm
import pytest
from scipy import stats
from scipy.special import expit, log_expit, logit

import bayesirt as irt
from bayesirt.model.variables import INTERPRETED

PATTERNS = plain.all_patterns(4)
A, B, C = (
    np.array([0.7, 1.2, 2.0, 1.0]),
    np.array([-1.0, 0.2, 0.6, 1.4]),
    np.array([0.1, 0.2, 0.25, 0.15]),
)
THETA = np.linspace(-14, 14, 1401)
LOG_DENSITY = {
    "normal": stats.norm.logpdf(THETA),
    "beta": stats.beta.logpdf(expit(THETA), 2, 2) + log_expit(THETA) + log_expit(-THETA),
    "loglinear": stats.truncnorm.logpdf(THETA, -6, 6),
}
FAMILIES = ["1pl", "2pl", "3pl", "lds1", "lds2", "lds3"]

pytestmark = pytest.mark.filterwarnings("ignore::bayesirt.DataWarning")
battery = pytest.mark.parametrize(
    ("family", "trait"), [(family, trait) for family in FAMILIES for trait in LOG_DENSITY]
)


def evaluator(model, outputs):
    """The graph as PyMC has it, run without compiling."""
    return model.compile_fn(
        outputs, inputs=model.value_vars, mode=INTERPRETED, on_unused_input="ignore"
    )


def point_of(model):
    values = {"a_log__": np.log(A), "b": B, "c_logodds__": logit(C)}
    return {x.name: values.get(x.name, np.zeros(())) for x in model.value_vars}


def expected(family, trait):
    a, c = A if "1" not in family else 1.0, C if "3" in family else 0.0
    return plain.log_likelihood(
        PATTERNS, np.reshape(a, (-1, 1)) * (THETA - B[:, None]), c, LOG_DENSITY[trait]
    )


@battery
def test_pattern_probabilities_are_right_and_sum_to_one(family, trait):
    model = irt.Model(PATTERNS, family, trait=trait).pymc
    found = evaluator(model, model.logp(model.observed_RVs, sum=False)[0])(point_of(model))
    assert np.exp(found).sum() == pytest.approx(1, abs=1e-12)
    np.testing.assert_allclose(found, expected(family, trait), atol=1e-4)


@battery
def test_gradient_matches_finite_differences(family, trait):
    data = irt.read(plain.grouped_data([0.5, -0.5, 0], 30, n_items=4), group="group")
    model, rng = irt.Model(data, family, trait=trait).pymc, np.random.default_rng(1)
    shapes = {"a_log__": 4, "b": 4, "c_logodds__": 4}
    point, move = {}, {}
    for x in model.value_vars:
        shape = shapes.get(x.name, (2,) * x.ndim)
        point[x.name], move[x.name] = rng.normal(0, 0.2, shape), rng.normal(0, 1e-6, shape)
    value, gradient = evaluator(model, model.logp()), evaluator(model, model.dlogp())(point)
    up, down = (value({k: point[k] + sign * move[k] for k in point}) for sign in (1, -1))
    along = gradient @ np.concatenate([np.ravel(each) for each in move.values()])
    assert (up - down) / 2 == pytest.approx(along, rel=1e-5)


@battery
def test_draws_match_the_density(family, trait):
    model = irt.Model(np.tile(PATTERNS, (1500, 1)), family, trait=trait).pymc
    values = {"a": A, "b": B, "c": C, "trait_skewness_overall": 0.0, "trait_tails_overall": 0.0}
    held = {rv.name: np.asarray(values.get(rv.name, 1.0)) for rv in model.free_RVs}
    drawn = pm.draw(pm.do(model, held)["responses"], random_seed=1, mode=INTERPRETED)
    counts = np.bincount(drawn @ [8, 4, 2, 1], minlength=16)
    assert stats.chisquare(counts, np.exp(expected(family, trait)) * len(drawn)).pvalue > 1e-3


@pytest.mark.parametrize(("logistic", "lds"), [("1pl", "lds1"), ("2pl", "lds"), ("3pl", "lds3")])
def test_lds_is_the_logistic_family_under_matched_priors(logistic, lds):
    # logit(β) is logistic when β is uniform.
    first = irt.Model(PATTERNS, logistic, priors={"b": irt.Prior("Logistic", mu=0, s=1)}).pymc
    second = irt.Model(PATTERNS, lds, priors={"beta": irt.Prior("Beta", alpha=1, beta=1)}).pymc
    point = point_of(first)
    renamed = {"beta_logodds__" if name == "b" else name: value for name, value in point.items()}
    assert evaluator(first, first.logp())(point) == pytest.approx(
        evaluator(second, second.logp())(renamed)
    )
