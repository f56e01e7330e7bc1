"""How far the results move when a prior, or the likelihood, is raised to a power."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy.special import ndtri

from bayesirt.checks import display, psis
from bayesirt.checks.options import require_fit
from bayesirt.checks.reference import ratio
from bayesirt.errors import ModelError, listing
from bayesirt.native.threads import parallel, slices
from bayesirt.results.fit import Fit
from bayesirt.results.view import numbers

THRESHOLD = 0.05
# A sensitivity counts only if it is this many times what Monte Carlo error alone would give.
_CLEAR = 2.0
_RATE = (np.log(2) / 8) ** 0.5
MOSTLY = 0.5
SET_BY_PRIOR, CONFLICT = "set by the prior", "prior and data both matter"
_ADVICE = {
    SET_BY_PRIOR: "The data say little here: justify that prior, or report these as assumed.",
    CONFLICT: "Compare other priors with irt.prior_study.",
}


class Sensitivity(pd.DataFrame):
    """The table that `sensitivity` returns: a DataFrame that prints a verdict above its rows.

    Attributes
    ----------
    scaled : DataFrame
        By `component`, `alpha` and parameter: the posterior `mean` and `sd` with that component
        raised to that power, and the `pareto_k` of the reweighting; above 0.7, refit instead.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1, progressbar=False)
    >>> irt.sensitivity(fit).scaled.loc["prior", 0.8].shape
    (10, 3)
    """

    _metadata: ClassVar[list[str]] = ["scaled"]  # type: ignore[misc]
    scaled: pd.DataFrame

    @property
    def findings(self) -> tuple[str, ...]:
        """A sentence for each kind of quantity that depends on the priors."""
        return tuple(_findings(self))

    @property
    def headline(self) -> str:
        """The verdict's first sentence."""
        flags = int(self["flag"].sum())
        found = f"{flags:,} of {len(self):,} quantities depend" if flags else "no quantity depends"
        text, least = f"Power-scaling: {found} noticeably on the priors.", self.attrs["detectable"]
        noise = f" Monte Carlo error hides sensitivities below {least:.2f}; more draws lower that."
        return text + noise * (least > 2 * self.attrs["threshold"])

    @property
    def verdict(self) -> str:
        """The headline and the findings."""
        return display.as_text(self.headline, self.findings)

    def _brief(self) -> pd.DataFrame:
        columns = self.columns.intersection(["mean", "sd", "prior", "likelihood", "diagnosis"])
        return self[columns].round(3)

    def __repr__(self) -> str:
        return f"{self.verdict}\n\n{self._brief()!r}"

    def _repr_html_(self) -> str:
        return display.as_html(self.headline, self.findings, self._brief().to_html(max_rows=60))


def sensitivity(
    fit: Fit,
    metric: Any = None,
    *,
    alphas: Sequence[float] = (0.8, 1.25),
    threshold: float = THRESHOLD,
    random_seed: int | np.random.Generator | None = None,
) -> Sensitivity:
    """Measure how much each result depends on the priors and on the data, with no refit.

    Raising a prior to a power above 1 tightens it. The sensitivity is the rate at which that
    changes a quantity's distribution (Kallioinen et al., 2024), as in ``az.psense``. A quantity
    that owes most of its precision to the priors is "set by the prior". Under a survey design
    the draws are the unadjusted ones.

    Parameters
    ----------
    fit : Fit
    metric : str, metric or function, optional
        Of the item parameters and of the groups' means, SDs and ranks.
    alphas : sequence of float
        The powers at which `scaled` gives means and SDs.
    threshold : float
        The smallest sensitivity that counts.
    random_seed : optional
        Accepted like that of the other checks; nothing here is random.

    Returns
    -------
    Sensitivity
        A DataFrame by parameter, such as ``a[Item1]`` or ``rank[Spain]``, without the fixed ones:
        its `quantity` and `label`; `mean` and `sd`; the sensitivity to all priors (`prior`), to the
        `likelihood` and to each prior (`prior_a`, ...); `share_from_prior`, the priors' share
        of its precision; a `diagnosis`; and a `flag`.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1, progressbar=False)
    >>> table = irt.sensitivity(fit)
    >>> bool(table.loc["b[Item3]", "likelihood"] > table.loc["b[Item3]", "prior"])
    True
    """
    require_fit(fit, "sensitivity")
    powers = numbers("alphas", alphas)
    if (powers <= 0).any():
        raise ModelError(f"alphas={alphas!r} must be positive powers, such as (0.8, 1.25).")
    dataset = fit.draws(metric=metric, raw=True)
    table, draws = _varying(dataset)
    names, densities = _log_densities(fit)
    parts = parallel(lambda part: _rates(draws[part], densities), slices(len(draws), 8))
    rates, shares = np.concatenate([np.empty((0, 2, len(names))), *parts]).transpose(1, 2, 0)
    # What a covariance with a log density is in error, per SD of the other variable.
    error = densities.std(axis=1) / np.sqrt(_effective_draws(fit, draws.shape[1]))
    least = np.maximum(numbers("threshold", threshold)[0], _CLEAR * _RATE * error)
    table = table.assign(mean=draws.mean(axis=1), sd=draws.std(axis=1))
    table = table.assign(**dict(zip(names, rates, strict=True)))
    table["share_from_prior"] = _steadied(shares[0], table["quantity"], 2 * error[0] ** 2)
    table = table.assign(**_diagnose(rates, least, table["share_from_prior"].to_numpy()))
    result = Sensitivity(table)
    result.scaled = _scaled(table.index, draws, pd.Index(names), densities, powers)
    result.attrs = {"metric": dataset.attrs.get("metric"), "threshold": threshold}
    result.attrs["detectable"] = float(least[0])
    return result


def _varying(dataset: xr.Dataset) -> tuple[pd.DataFrame, NDArray]:
    """The names and the draws[parameter, draw] of everything that is not fixed."""
    names, draws = [], []
    for quantity, array in dataset.items():
        array = array.transpose(..., "chain", "draw")
        labels = pd.MultiIndex.from_product([array[dim].to_numpy() for dim in array.dims[:-2]])
        names += [(str(quantity), ", ".join(map(str, label))) for label in labels]
        draws.append(array.to_numpy().reshape(len(labels), -1))
    values = np.concatenate(draws, dtype=float)
    varies = np.ptp(values, axis=1) > 1e-7 * np.maximum(np.abs(values[:, 0]), 1e-3)
    index = pd.Index([f"{quantity}[{label}]" for quantity, label in names], name="parameter")
    return pd.DataFrame(names, index, ["quantity", "label"])[varies], values[varies]


def _log_densities(fit: Fit) -> tuple[list[str], NDArray]:
    """Centred, [component, draw]: all priors, the likelihood, then each prior."""
    terms = fit.idata["log_prior"].data_vars if "log_prior" in fit.idata else {}
    priors = {f"prior_{name}": term.to_numpy().ravel() for name, term in terms.items()}
    likelihood = fit.idata["sample_stats"]["log_likelihood_total"].to_numpy().ravel()
    values = np.array([sum(priors.values(), 0 * likelihood), likelihood, *priors.values()])
    return ["prior", "likelihood", *priors], values - values.mean(axis=1, keepdims=True)


def _effective_draws(fit: Fit, n_draws: int) -> float:
    sizes = fit.diagnostics()["ess_bulk"].dropna()
    return min(float(sizes.median()), n_draws) if len(sizes) else n_draws


def _rates(draws: NDArray, densities: NDArray) -> NDArray:
    """[parameter, 2, component]: the sensitivity, and the component's share of the precision.

    A power 1 + ε moves the distribution function F by ε·C, where C is the running total of the log
    density over the number of draws. So the cumulative Jensen-Shannon distance grows with log₂ of
    the power at the rate √(ln 2 / 8 · ∫C²/F / ∫F); the larger of the two directions counts. The
    share is the rate at which the variance of the draws' normal scores falls.
    """
    order, n = np.argsort(draws, axis=1), draws.shape[1]
    width, below = np.diff(np.take_along_axis(draws, order, axis=1)), np.arange(1, n) / n
    ordered = densities[:, order]
    squares = (ordered[..., :-1].cumsum(axis=2) / n) ** 2
    sides = [np.einsum("cpd,pd->cp", squares, width / f) / (width @ f) for f in (below, 1 - below)]
    share = -ordered @ ndtri(np.arange(0.5, n) / n) ** 2 / n
    return np.array([_RATE * np.sqrt(np.maximum(*sides)), share]).transpose(2, 0, 1)


def _steadied(shares: NDArray, quantity: pd.Series, noise: float) -> NDArray:
    """Pull each share towards its quantity's mean, as far as Monte Carlo error explains its gap."""
    kinds = pd.Series(shares, quantity.index).groupby(quantity.to_numpy())
    mean, variance = kinds.transform("mean").to_numpy(), kinds.transform("var").to_numpy()
    return np.clip(mean + ratio(variance - noise, variance).clip(0) * (shares - mean), 0, 1)


def _diagnose(rates: NDArray, least: NDArray, share: NDArray) -> dict[str, NDArray]:
    clear = rates >= least[:, None]
    moved = clear[0] | (clear[2:].any(axis=0) & (rates[0] >= least.min()))
    diagnosis = np.select([share > MOSTLY, moved], [SET_BY_PRIOR, CONFLICT], "")
    return {"diagnosis": diagnosis, "flag": diagnosis != ""}


def _scaled(
    parameters: pd.Index, draws: NDArray, names: pd.Index, densities: NDArray, powers: NDArray
) -> pd.DataFrame:
    log_ratios = (densities[:, None] * (powers[:, None] - 1)).reshape(-1, draws.shape[1])
    weights, k = psis.importance_weights(log_ratios)
    centre = draws.mean(axis=1)
    centred = draws.T - centre
    shift = weights @ centred
    columns = {
        "mean": (centre + shift).ravel(),
        "sd": np.sqrt(np.maximum(weights @ centred**2 - shift**2, 0)).ravel(),
        "pareto_k": k.repeat(len(draws)),
    }
    levels = [names.rename("component"), pd.Index(powers, name="alpha"), parameters]
    # Levels in the order of the rows keep the index sorted, so that pandas can slice it.
    codes = np.indices([len(level) for level in levels]).reshape(3, -1)
    return pd.DataFrame(columns, pd.MultiIndex(levels, codes, names=[x.name for x in levels]))


def _findings(table: pd.DataFrame) -> Iterator[str]:
    sizes = table["quantity"].value_counts()
    for diagnosis, advice in _ADVICE.items():
        found = table[table["diagnosis"] == diagnosis]
        for quantity, rows in found.groupby("quantity", sort=False):
            own = rows.filter(regex="^prior_").mean()
            strongest = (
                f", mostly that of {own.idxmax().removeprefix('prior_')}" if len(own) else ""
            )
            labels = listing(rows.sort_values("prior", ascending=False)["label"], 4)
            yield (
                f"{quantity}: {diagnosis} for {len(rows):,} of {sizes[quantity]:,} "
                f"({labels}){strongest}. {advice}"
            )
