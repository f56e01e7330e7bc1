"""The metrics on which results are reported: increasing functions of θ.

Wherever `metric=` is taken, it may be one of the names below, an object of this module, or any
increasing function of θ.

- ``"theta"``: the logit scale.
- ``"delta"``: the latent D-score, Ψ(θ).
- ``"tau"``: the expected proportion correct on the fitted items.
- ``"rho"``: the share of the population below θ, with the groups weighted equally.
- ``"xi"``: the arc length ∫ √I from −∞, on which the standard error is 1 everywhere.
"""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit

from bayesirt.data.files import is_path
from bayesirt.data.item_tables import read_item_table
from bayesirt.data.names import Names
from bayesirt.errors import ModelError, listing
from bayesirt.measurement import scales
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.margins import Margin, margins_of, with_items
from bayesirt.measurement.scales import Scale
from bayesirt.measurement.traits import Normal, Trait, as_trait

__all__ = ["Linear", "Rank", "TrueScore"]


class Metric:
    """What the metrics share: a name, and a scale for each dimension of a calibration."""

    name: str
    is_share = False

    def on(self, margin: Margin) -> Scale:
        """The function of θ under each of the margin's draws."""
        raise NotImplementedError

    def moments(self, margin: Margin) -> tuple[NDArray, NDArray]:
        """Each group's mean and SD, [draw, group]."""
        return margin.moments(self.on(margin).values(margin.grid.nodes))

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Linear(Metric):
    """The scale score mean + sd·θ.

    The population has this mean and SD when θ has mean 0 and SD 1, as it does by default. The map
    never changes with the data, so fits that share anchors stay comparable.

    Examples
    --------
    >>> import pandas as pd, bayesirt as irt
    >>> items = pd.DataFrame({"b": [-1.0, 1.0]})
    >>> scores = irt.score(items, [[1, 0]], metric=irt.metrics.Linear(mean=500, sd=100))
    >>> scores["score"].round().tolist()
    [500.0]
    """

    mean: float = 500.0
    sd: float = 100.0

    def __post_init__(self) -> None:
        if not all(isinstance(x, Real) and np.isfinite(x) for x in (self.mean, self.sd)):
            raise ModelError(f"The metric {self!r} needs finite numbers as its mean and sd.")
        if self.sd <= 0:
            raise ModelError(f"The metric {self!r} needs a positive sd, to be increasing.")

    @property
    def name(self) -> str:  # type: ignore[override]
        return "theta" if (self.mean, self.sd) == (0, 1) else "linear"

    def on(self, margin: Margin) -> Scale:
        mean, sd = self.mean, self.sd
        return Scale(
            lambda x: mean + sd * x, lambda x: np.full_like(x, sd), lambda y: (y - mean) / sd
        )

    def moments(self, margin: Margin) -> tuple[NDArray, NDArray]:
        mean, sd = margin.theta_moments()
        return (mean, sd) if self.name == "theta" else (self.mean + self.sd * mean, self.sd * sd)


class TrueScore(Metric):
    """The expected proportion correct on a reference test, τ(θ) = Σ Pᵢ(θ) / I.

    Parameters
    ----------
    items : list of str, DataFrame or path, optional
        Names or globs of fitted items, whose uncertainty is then carried; or a table of items on
        the fit's scale, taken as known. By default all the fitted items, which is ``"tau"``.

    Examples
    --------
    >>> import pandas as pd, bayesirt as irt
    >>> items = pd.DataFrame({"b": [-1.0, 1.0]})
    >>> hard = irt.metrics.TrueScore(pd.DataFrame({"a": [1.5], "b": [2.0]}))
    >>> irt.score(items, [[1, 0]], metric=hard)["score"].round(1).tolist()
    [0.1]
    """

    is_share = True

    def __init__(self, items: Any = None) -> None:
        self.name = "tau" if items is None else "true_score"
        in_file = is_path(items) and (not isinstance(items, str) or _looks_like_a_file(items))
        self.table, self.items = None, items
        if in_file or isinstance(items, pd.DataFrame | dict):
            self.table = Calibration.from_table(read_item_table(items), Normal())

    def on(self, margin: Margin) -> Scale:
        if self.table is not None:
            return scales.true_score(_plain_items(self._same_dimension(margin), self.name))
        if self.items is not None:
            test, names = margin.calibration, margin.all_items
            chosen = names[Names(names, "item").match(self.items, "TrueScore: items")]
            test = with_items(test, test.items.isin(chosen))
            margin = Margin(test, margin.crossed.intersection(chosen), names)
        return scales.true_score(_plain_items(margin, self.name))

    def _same_dimension(self, margin: Margin) -> Margin:
        assert self.table is not None
        names, wanted = self.table.dimensions, margin.calibration.dimensions[0]
        if len(names) > 1 and wanted not in names:
            raise ModelError(
                f"The table of TrueScore has the dimensions {listing(names)}, but not {wanted!r}. "
                "Give items on the fit's own dimensions."
            )
        return margins_of(self.table)[names.get_loc(wanted) if len(names) > 1 else 0]


class Rank(Metric):
    """The share of a reference population that lies below θ, ρ(θ) = F(θ).

    Parameters
    ----------
    distribution : str, object of `irt.traits` or object with a ``cdf`` on θ, optional
        The reference population, such as ``"normal"`` for the standard normal. By default each
        draw's fitted population, with the groups weighted equally, which is ``"rho"``.

    Examples
    --------
    >>> import pandas as pd, bayesirt as irt
    >>> items = pd.DataFrame({"b": [-1.0, 1.0]})
    >>> among_experts = irt.metrics.Rank(irt.traits.Normal(2, 0.5))
    >>> irt.score(items, [[1, 0]], metric=among_experts)["score"].round(2).tolist()
    [0.02]
    """

    is_share = True

    def __init__(self, distribution: Any = None) -> None:
        self.name = "rho" if distribution is None else "rank_score"
        given = distribution is None or hasattr(distribution, "cdf")
        self.distribution = distribution if given else as_trait(distribution)

    def on(self, margin: Margin) -> Scale:
        if self.distribution is None:
            return scales.rank_score(margin)
        if not isinstance(self.distribution, Trait):
            return _Function(self.distribution.cdf).on(margin)
        no_items = pd.DataFrame(columns=["a", "b", "c"])
        return scales.rank_score(margins_of(Calibration.from_table(no_items, self.distribution))[0])


class _Delta(Metric):
    name, is_share = "delta", True

    def on(self, margin: Margin) -> Scale:
        return Scale(expit, lambda x: expit(x) * expit(-x), lambda y: logit(y.clip(0, 1)))


class _ArcLength(Metric):
    name = "xi"

    def on(self, margin: Margin) -> Scale:
        return scales.arc_length(_plain_items(margin, self.name))


class _Function(Metric):
    """A user's function, checked on a wide and fine range of θ."""

    def __init__(self, function: Callable) -> None:
        self.name = getattr(function, "__name__", "function").replace("<lambda>", "function")
        theta = np.linspace(-30, 30, 6001)
        self.function = function
        try:
            values = self._call(theta)
        except (TypeError, ValueError):
            self.function = np.vectorize(function, otypes=[float])
            values = self._call_or_refuse(theta)
        finite = np.isfinite(values)
        if len(broken := theta[~finite & (np.abs(theta) <= 6)]):
            raise self._refusal(f"is not finite at θ = {broken[np.abs(broken).argmin()]:.2f}")
        self._check_increasing(theta[finite], values[finite])
        self.limits = values[finite][[0, -1]]

    def on(self, margin: Margin) -> Scale:
        return Scale(
            self._values, lambda x: (self._values(x + 1e-5) - self._values(x - 1e-5)) / 2e-5
        )

    def _call(self, theta: NDArray) -> NDArray:
        with np.errstate(all="ignore"):
            return np.array(self.function(theta.flatten()), float).reshape(theta.shape)

    def _call_or_refuse(self, theta: NDArray) -> NDArray:
        try:
            return self._call(theta)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise self._refusal(f"cannot be evaluated between -30 and 30 ({error})") from error

    def _values(self, theta: NDArray) -> NDArray:
        """Where the function overflows in a tail, it keeps its last finite value."""
        values = self._call(np.where(np.isinf(theta), theta, theta.clip(-700, 700)))
        broken = np.isnan(values) | (np.isinf(values) & np.isfinite(theta))
        return np.where(broken & ~np.isnan(theta), self.limits[(theta > 0).astype(int)], values)

    def _check_increasing(self, theta: NDArray, values: NDArray) -> None:
        rise, rounding = np.diff(values), 1e-12 * np.maximum(np.abs(values[1:]), 1e-3)
        if len(falling := theta[1:][rise < -rounding]):
            raise self._refusal(f"decreases near θ = {falling[np.abs(falling).argmin()]:.2f}")
        rising = theta[1:][(rise > 0) & (np.abs(theta[1:]) < 4)]
        if len(rising) < 2 or np.diff(rising).max() > 0.1:
            raise self._refusal("is flat outside its tails", " For bands, use levels() or cut=.")

    def _refusal(self, fault: str, hint: str = "") -> ModelError:
        return ModelError(
            f"metric={self.name} {fault}. A metric must be an increasing function of θ.{hint}"
        )


NAMED = {m.name: m for m in (Linear(0, 1), _Delta(), TrueScore(), Rank(), _ArcLength())}


def as_metric(metric: Any) -> Metric:
    """A metric from its name, or from a function of θ."""
    if isinstance(metric, Metric):
        return metric
    if isinstance(metric, str) and metric.lower() in NAMED:
        return NAMED[metric.lower()]
    if isinstance(metric, type) and issubclass(metric, Metric):
        return metric()
    if callable(metric):
        return _Function(metric)
    raise ModelError(
        f"metric={metric!r} is not known. Use {listing(NAMED)}, an object of irt.metrics such as "
        "irt.metrics.Linear(500, 100), or an increasing function of θ."
    )


def _looks_like_a_file(text: str) -> bool:
    endings = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", ".gz", ".xz", ".zip")
    return text.lower().endswith(endings)


def _plain_items(margin: Margin, metric: str) -> Calibration:
    """The margin's items, if each rises with this dimension and no other."""
    test, advice = margin.calibration, "Use 'theta', 'delta' or 'rho'."
    if len(margin.crossed):
        raise ModelError(
            f"metric={metric!r} is not defined with cross-loadings: {listing(margin.crossed)} "
            f"load on several dimensions. {advice}"
        )
    if len(falling := test.items[(test.slope[0, :, 0] < 0)]) or not len(test.items):
        fault = f"{listing(falling)} have negative slopes" if len(falling) else "it has no items"
        raise ModelError(f"metric={metric!r} fails on {test.dimensions[0]!r}: {fault}. {advice}")
    return test
