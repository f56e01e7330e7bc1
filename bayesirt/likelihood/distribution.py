"""The persons' answers, with θ integrated out, as a PyMC distribution."""

from typing import Any

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
from pymc.distributions.distribution import Distribution, SymbolicRandomVariable, _support_point
from pymc.distributions.shape_utils import _change_dist_size
from pymc.logprob.abstract import _logprob
from pymc.pytensorf import normalize_rng_param
from pytensor.compile import SharedVariable
from pytensor.graph import Constant
from scipy.sparse import csr_array

from bayesirt.data.reading import as_responses
from bayesirt.errors import ModelError
from bayesirt.likelihood.general import tabulated
from bayesirt.likelihood.ops import Likelihood
from bayesirt.likelihood.patterns import Layout, encode
from bayesirt.native.lanes import WIDTH

NOT_GIVEN = -1


class ResponsesRV(SymbolicRandomVariable):
    """Answers [person, item]. The inputs: rng, the parameters, group, weight and given.

    A subclass says how to draw P(right)[person, item], and how to call its kernel. The density
    has one value per person, which is why this is not an ordinary batched distribution.
    """

    name = "marginal_responses"
    _print_name = ("MarginalResponses", "\\operatorname{MarginalResponses}")
    ndim_supp = 1
    default_output = 1

    @staticmethod
    def draw_probabilities(rng: Any, group: Any, *parameters: Any) -> tuple[Any, Any]:
        """The next rng, and P(right) at a θ drawn for each person."""
        raise NotImplementedError

    @staticmethod
    def likelihood(*parameters: Any) -> tuple[Layout, Likelihood, list]:
        """The layout, the operation, and its arguments before the tape."""
        raise NotImplementedError

    @classmethod
    def rv_op(cls, *inputs: Any, size: Any = None, rng: Any = None) -> Any:
        outer = [normalize_rng_param(rng), *map(pt.as_tensor, inputs)]
        rng, *parameters, group, _, given = inner = [
            outer[0].type(),
            *(pt.tensor(dtype=x.dtype, shape=(None,) * x.ndim) for x in outer[1:]),
        ]
        rng, right = cls.draw_probabilities(rng, group, *parameters)
        rng, chance = pt.random.uniform(size=given.shape, rng=rng, return_next_rng=True)
        answers = pt.where(given, chance < right, NOT_GIVEN).astype("int8")
        return cls(inputs=inner, outputs=[rng, answers])(*outer)

    def update(self, node: Any) -> dict:
        return {node.inputs[0]: node.outputs[0]}


@_change_dist_size.register(ResponsesRV)
def _keep_size(op: ResponsesRV, rv: Any, new_size: Any, expand: bool = False) -> Any:
    if expand and len(new_size):
        raise NotImplementedError("The size of MarginalResponses is that of its persons.")
    return op(normalize_rng_param(None), *rv.owner.inputs[1:])


@_support_point.register(ResponsesRV)
def _all_wrong(op: ResponsesRV, rv: Any, *inputs: Any) -> Any:
    return pt.where(inputs[-1], 0, NOT_GIVEN).astype("int8")


@_logprob.register(ResponsesRV)
def _log_likelihood(op: ResponsesRV, values: tuple, rng: Any, *inputs: Any, **_: Any) -> Any:
    *parameters, group, weight, _given = inputs
    layout, likelihood, arguments = op.likelihood(*parameters)
    patterns = encode(csr_array(_known(values[0]).astype(np.int8) + 1), _known(group), layout)
    tape, row = (
        pytensor.shared(x, name) for x, name in [(patterns.tape, "tape"), (patterns.row, "row")]
    )
    return weight * likelihood.by_row([*arguments, tape], row.max() + 1)[row]


def _known(variable: Any) -> np.ndarray:
    if isinstance(variable, Constant):
        return np.asarray(variable.data)
    if isinstance(variable, SharedVariable):
        return variable.get_value()
    if variable.owner is None:
        raise ModelError("MarginalResponses needs its answers as data: give them as observed=.")
    return variable.eval(mode="FAST_COMPILE")


class TabulatedRV(ResponsesRV):
    """From p[item, node] and the normalised log_mass[group, node]."""

    @staticmethod
    def draw_probabilities(rng: Any, group: Any, *parameters: Any) -> tuple[Any, Any]:
        p, log_mass = parameters
        rng, node = pt.random.categorical(pt.exp(log_mass)[group], rng=rng, return_next_rng=True)
        return rng, p.T[node]

    @staticmethod
    def likelihood(*parameters: Any) -> tuple[Layout, Likelihood, list]:
        p, log_mass = parameters
        # Far out on the grid a curve rounds to 0 or 1, and its log would poison the gradient.
        p = pt.clip(p, 1e-300, 1 - 1e-16)
        log_p = pt.stack([pt.log1p(-p), pt.log(p)], axis=1).reshape((-1, p.shape[1]))
        filler = -p.shape[1] % WIDTH
        tables = [
            pt.concatenate([table, pt.full((table.shape[0], filler), -1e300)], axis=1)
            for table in (log_p, pt.maximum(log_mass, -1e300))
        ]
        return "blocks", Likelihood(tabulated, 2), tables


class MarginalResponses(Distribution):
    """Right and wrong answers under your own curves and populations, with θ integrated out.

    A person's likelihood is Σ_q mass[group, q] · Π_i p[i, q]^xᵢ (1 − p[i, q])^(1 − xᵢ) over the
    items given. The nodes q are yours: values of θ about as close as the smallest posterior SD of
    a person, points in several dimensions, or latent classes.

    Parameters
    ----------
    name : str
    p : tensor [item, node]
        The probability of a right answer.
    log_mass : tensor [node] or [group, node]
        The log of the population's mass, up to a constant.
    observed : Responses, DataFrame or array
        Its groups index the rows of `log_mass`. Counts weight the density, and so do survey
        weights, scaled to a mean of 1. In draws and in `observed_data`, −1 is "not given".
    group : array of int, optional
        Each person's row of `log_mass`, in place of the data's groups. Without `observed` it
        gives the number of persons.

    Examples
    --------
    >>> import numpy as np, pymc as pm, bayesirt as irt
    >>> theta = np.linspace(-5, 5, 41)
    >>> with pm.Model() as probit:
    ...     b = pm.Normal("b", shape=5)
    ...     p = pm.math.invprobit(theta - b[:, None])
    ...     x = irt.MarginalResponses("x", p, -(theta**2) / 2, observed=irt.datasets.lsat7())
    >>> probit.observed_RVs
    [x]
    """

    rv_type = TabulatedRV
    rv_op = TabulatedRV.rv_op

    def __new__(
        cls, name: str, p: Any, log_mass: Any, *, observed: Any = None, **keywords: Any
    ) -> Any:
        if observed is not None:
            if isinstance(observed, np.ndarray) and observed.dtype.kind == "i":
                observed = pd.DataFrame(observed).where(observed != NOT_GIVEN)
            data = as_responses(observed)
            observed, weight = (
                data.to_matrix(),
                data.weight * (data.count.sum() / data.weight.sum()),
            )
            known = {"group": data.group_index, "weight": weight, "given": observed != NOT_GIVEN}
            keywords = known | keywords
        return super().__new__(cls, name, p, log_mass, observed=observed, **keywords)

    @classmethod
    def dist(  # type: ignore[override]
        cls, p: Any, log_mass: Any, group: Any, weight: Any = 1.0, given: Any = None, **kwargs: Any
    ) -> Any:
        p, log_mass, group = pt.as_tensor(p), pt.as_tensor(log_mass), np.asarray(group, np.int64)
        if log_mass.ndim == 1:
            log_mass, group = log_mass[None], np.zeros_like(group)
        if p.ndim != 2 or log_mass.ndim != 2:
            raise ModelError("p must be [item, node], and log_mass [node] or [group, node].")
        given = pt.ones((len(group), p.shape[0]), bool) if given is None else pt.as_tensor(given)
        # The kernel checks no index, so the graph does.
        fits = pt.eq(p.shape[0], given.shape[1]) & pt.eq(p.shape[1], log_mass.shape[1])
        fits &= (log_mass.shape[0] > group.max()) & (group.min() >= 0)
        message = "MarginalResponses needs p[item, node] and log_mass[group, node] to fit the data."
        p = pytensor.raise_op.CheckAndRaise(ValueError, message)(p, fits)
        log_mass = pt.special.log_softmax(log_mass, axis=1)
        return super().dist([p, log_mass, group, weight, given], **kwargs)
