"""The model of irt.stan in NumPyro, in double precision."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import NUTS, init_to_uniform, init_to_value


def model(p: dict) -> None:
    a_mu, a_sigma, b_mu, b_sigma = 0.0, 0.5, 0.0, 2.0
    if p["exchangeable"]:
        a_mu, a_sigma = _sample("a_mu", dist.Normal(0, 1), 1), 0.6
        b_mu = _sample("b_mu", dist.Normal(0, 2), 1)
        b_sigma = _sample("b_sigma", dist.InverseGamma(4, 5), 1)
    a = _sample("a", dist.LogNormal(a_mu, a_sigma), p["I"])
    unit = a if p["to_prior"] else 1
    location = _sample("location", dist.Normal(b_mu * unit, b_sigma * unit), p["I"])
    d = location * a if p["to_intercept"] else location
    theta = _traits(p)
    if p["complete"] and p["D"] == 1:
        y, item = p["y"].reshape(p["I"], p["N"]), (slice(None), None)
        eta = a[item] * theta[:, 0] - d[item]
    else:
        y, item = p["y"], p["item"]
        eta = a[item] * theta.T.ravel()[p["cell"]] - d[item]
    if p["guessing"]:
        c = _sample("c", dist.Beta(5, 17), p["I"])[item]
        right = c + (1 - c) * jax.nn.sigmoid(eta)
        # One logarithm for each answer, where dist.Bernoulli takes two.
        numpyro.factor("y", jnp.log(jnp.where(y == 1, right, 1 - right)).sum())
    else:
        numpyro.sample("y", dist.Bernoulli(logits=eta, validate_args=False), obs=y)


def _sample(name: str, distribution: dist.Distribution, *shape: int) -> jax.Array:
    return numpyro.sample(name, distribution.expand(shape).to_event())


def _traits(p: dict) -> jax.Array:
    mean, sd = _groups(p) if p["G"] > 1 else (0.0, 1.0)
    if p["D"] == 1:
        return _sample("z", dist.Normal(mean, sd), p["N"], 1)
    factor = numpyro.sample("L", dist.LKJCholesky(p["D"], 1.0))
    return mean + sd * (_sample("z", dist.Normal(), p["N"], p["D"]) @ factor.T)


def _groups(p: dict) -> tuple:
    effects = []
    for name, scale in ("mean", 1), ("sd", 0.3):
        spread = _sample(f"{name}_spread", dist.HalfNormal(scale), p["D"])
        contrast = _sample(f"{name}_contrast", dist.Normal(0, spread), p["G"] - 1, p["D"])
        effects.append(p["basis"] @ contrast)
    mean, sd = effects[0], jnp.exp(effects[1])
    total = jnp.sqrt((mean**2 + sd**2).mean(axis=0))
    return (mean / total)[p["group"]], (sd / total)[p["group"]]


def transition(problem: dict, plan: dict, k: int, tune: int) -> tuple:
    """The compiled step of chain k, its first state, and the map to constrained values."""
    numpyro.enable_x64()
    bound, options = partial(model, problem), {"init_strategy": init_to_uniform}
    if plan["starts"]:
        variances = [np.ravel(x) for _, x in sorted(plan["variances"].items())]
        options = {
            "init_strategy": init_to_value(values=jax.tree.map(jnp.asarray, plan["starts"][k])),
            "inverse_mass_matrix": np.concatenate(variances),
            "adapt_mass_matrix": False,
            "step_size": plan["step"],
        }
    kernel = NUTS(bound, max_tree_depth=plan["depth"], **options)
    state = jax.jit(lambda key: kernel.init(key, tune))(jax.random.key(k))
    supports = {"L": dist.constraints.corr_cholesky, "c": dist.constraints.unit_interval}
    supports |= dict.fromkeys(
        ["a", "b_sigma", "mean_spread", "sd_spread"], dist.constraints.positive
    )

    def constrain(name: str, x: np.ndarray) -> jax.Array:
        return dist.biject_to(supports.get(name, dist.constraints.real))(x)

    step = jax.jit(lambda state: kernel.sample(state, (), {}))
    return step.lower(state).compile(), state, constrain
