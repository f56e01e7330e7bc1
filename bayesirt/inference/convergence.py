"""R-hat and effective sample sizes (Vehtari et al. 2021), and the verdict on a run.

These are ArviZ's statistics, computed for many parameters at once: one by one they would take
longer than most fits do.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

from bayesirt.native.threads import parallel, slices

LARGEST_R_HAT, LEAST_ESS_PER_CHAIN = 1.01, 100


@dataclass(frozen=True)
class Verdict:
    """`table` has r_hat, ess_bulk and ess_tail for every parameter that varies."""

    table: pd.DataFrame
    divergences: int
    chains: int

    @property
    def shortfall(self) -> float:
        """About how many times longer the chains would have to be; below 1 if long enough."""
        wanted, worst = LEAST_ESS_PER_CHAIN * max(self.chains, 2), self.table.to_numpy()
        if np.isnan(worst).any() or not len(worst):
            return np.inf
        return max(wanted / worst[:, 1:].min(), (worst[:, 0].max() - 1) / (LARGEST_R_HAT - 1))

    @property
    def problems(self) -> list[str]:
        """What is wrong, in sentences; empty if the run can be trusted."""
        table, found = self.table.fillna({"r_hat": np.inf}).fillna(0), []
        if not len(table):
            return ["The chains never moved."]
        if (worst := table["r_hat"].max()) > LARGEST_R_HAT:
            name = table["r_hat"].idxmax()
            found.append(f"R-hat is {worst:.3f} for {name}, above {LARGEST_R_HAT}.")
        ess, wanted = table.iloc[:, 1:].min(axis=1), LEAST_ESS_PER_CHAIN * max(self.chains, 2)
        if ess.min() < wanted:
            found.append(f"The ESS is {ess.min():.0f} for {ess.idxmin()}, below {wanted}.")
        if self.divergences:
            found.append(f"{self.divergences} transitions diverged.")
        return found


def judge(posterior: xr.Dataset, divergences: int, cores: int) -> Verdict:
    """Diagnose every entry of a posterior that is not constant."""
    labels, pieces = [], []
    for name, variable in posterior.data_vars.items():
        values = variable.values.reshape(*variable.shape[:2], -1)
        low, high = values.min(axis=(0, 1)), values.max(axis=(0, 1))
        varies = np.flatnonzero(high - low > 1e-10 * (1 + np.abs(high)))
        entries = list(product(*(posterior[dim].values.astype(str) for dim in variable.dims[2:])))
        labels += [f"{name}[{', '.join(entries[k])}]" if entries[k] else name for k in varies]
        pieces += [(values, varies[rows]) for rows in slices(len(varies), 32)]
    if len(labels) <= 32 and pieces:
        joined = np.concatenate([values[..., kept] for values, kept in pieces], axis=-1)
        pieces = [(joined, np.arange(len(labels)))]
    found = parallel(
        lambda piece: diagnose(np.moveaxis(piece[0][..., piece[1]], -1, 0)), pieces, cores
    )
    table = pd.DataFrame(
        np.concatenate([np.empty((0, 3)), *found]),
        pd.Index(labels, name="parameter"),
        ["r_hat", "ess_bulk", "ess_tail"],
    )
    return Verdict(table, divergences, posterior.sizes["chain"])


def diagnose(draws: NDArray) -> NDArray:
    """[parameter, (r_hat, ess_bulk, ess_tail)] from draws [parameter, chain, draw]."""
    half = draws.shape[2] // 2
    halves = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    scores, ordered = _normal_scores(halves)
    median, low, high = (x[:, None, None] for x in np.quantile(ordered, [0.5, 0.05, 0.95], axis=1))
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat = np.maximum(_r_hat(scores), _r_hat(_normal_scores(np.abs(halves - median))[0]))
        # A discrete quantity may have no draw beyond a quantile, and so no error there.
        tails = [_ess(halves <= bound) for bound in (low, high)]
        tail = np.nan_to_num(tails, nan=halves[0].size).min(axis=0)
        return np.column_stack([r_hat, _ess(scores), tail])


def _normal_scores(draws: NDArray) -> tuple[NDArray, NDArray]:
    """The normal scores of the ranks, with ties averaged; and the sorted draws."""
    flat = np.ascontiguousarray(draws).reshape(len(draws), -1)
    n, order = flat.shape[1], np.argsort(flat, axis=1)
    order += np.arange(0, flat.size, n)[:, None]
    ordered = flat.ravel()[order]
    first = np.flatnonzero(np.diff(ordered, axis=1, prepend=np.nan) != 0)
    ties = np.diff(first, append=flat.size)
    by_half_rank = ndtri((np.arange(2 * n) / 2 + 1 - 3 / 8) / (n + 1 / 4)).astype(np.float32)
    scores = np.empty(flat.size, np.float32)
    scores[order.ravel()] = np.repeat(by_half_rank[2 * (first % n) + ties - 1], ties)
    return scores.reshape(draws.shape), ordered


def _r_hat(draws: NDArray) -> NDArray:
    n, within = draws.shape[2], draws.var(axis=2, ddof=1).mean(axis=1)
    return np.sqrt((n - 1) / n + draws.mean(axis=2).var(axis=1, ddof=1) / within)


def _ess(draws: NDArray) -> NDArray:
    """Geyer's initial monotone sequence, over the autocorrelations of all chains."""
    draws, (_, chains, n) = draws.astype(np.float32), draws.shape
    means, length = draws.mean(axis=2), fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(draws - means[..., None], length)
    covariance = fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :n] / n
    variance = covariance[:, :1] + means.var(axis=1, ddof=1)[:, None]
    correlation = 1 - (covariance[:, :1] * n / (n - 1) - covariance) / variance
    correlation[:, 0] = 1
    even = correlation[:, : n - 1 : 2]
    pairs = even + correlation[:, 1::2]
    positive = np.logical_and.accumulate(pairs > 0, axis=1)
    last = np.take_along_axis(even, np.minimum(positive.sum(axis=1), n // 2 - 1)[:, None], axis=1)
    time = 2 * (np.minimum.accumulate(pairs, axis=1) * positive).sum(axis=1) - 1
    return chains * n / np.maximum(time + np.maximum(last[:, 0], 0), 1 / np.log10(chains * n))
