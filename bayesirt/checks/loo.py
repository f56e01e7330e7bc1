"""Leave-one-person-out cross-validation, with the trait integrated out."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import ess
from arviz_stats.utils import ELPDDataLOO
from numpy.typing import NDArray

from bayesirt.checks import psis
from bayesirt.checks.options import require_draws, require_fit
from bayesirt.checks.sample import copies
from bayesirt.errors import DataError
from bayesirt.likelihood.marginal import Marginal
from bayesirt.likelihood.quadrature import Quadrature
from bayesirt.likelihood.resolution import quadrature_for
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.grid import Grid
from bayesirt.native.threads import parallel, slices
from bayesirt.results.fit import Fit

# The most log likelihoods that are held at once.
MOST_VALUES = 24_000_000
FEWEST_THINNED = 400
# Beyond these, the ratios are not mild enough for thinned draws.
MILD_K, MILD_P = 0.5, 0.25


def loo(
    fit: Fit, *, draws: int | None = None, random_seed: int | np.random.Generator | None = None
) -> ELPDDataLOO:
    """Estimate how well the model predicts a new person's answers (PSIS-LOO).

    The unit is one person, whose trait is integrated out; a row with a count is that many
    persons. Persons without answers are skipped. Under a survey design the draws are the
    unadjusted ones, and no person's likelihood is weighted.

    Parameters
    ----------
    fit : Fit
    draws : int, optional
        The most draws to use. By default all, unless there are many thousands of distinct rows.
        Persons with more than a mild influence then still get all.
    random_seed : int or Generator, optional
        Picks the thinned draws at random instead of evenly.

    Returns
    -------
    arviz_stats.utils.ELPDDataLOO
        For ``az.compare``. Higher `elpd` is better; `elpd_i` and `pareto_k` are by person.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1, progressbar=False)
    >>> round(irt.loo(fit).elpd, -1)
    -2670.0
    """
    require_fit(fit, "loo")
    data, calibration = fit.data, fit.raw_calibration
    require_draws(len(calibration) if draws is None else draws, psis.FEWEST_DRAWS)
    persons = np.flatnonzero((np.diff(data.answers.indptr) > 0) & (data.count > 0))
    if not len(persons):
        raise DataError("The fit's data hold no answers, so no person can be left out.")
    rows = Marginal.of(data, calibration).patterns.row[persons]
    _, first, row = np.unique(rows, return_index=True, return_inverse=True)
    n_draws = min(len(calibration), draws or max(MOST_VALUES // len(first), FEWEST_THINNED))

    distinct = persons[first]
    if n_draws == len(calibration):
        found = _leave_out(fit, distinct, calibration, _relative_efficiency(fit))
    else:
        found = _leave_out(fit, distinct, _thinned(calibration, n_draws, random_seed), 1.0)
        again = ((found[2] > MILD_K) & (found[1] > 1e-3)) | (found[1] > MILD_P)
        if draws is None and again.any():
            found[:, again] = _leave_out(fit, distinct[again], calibration, 1.0)
    return _result(found[:, row], data.count[persons], data.persons[persons], n_draws)


def _thinned(calibration: Calibration, n_draws: int, random_seed: Any) -> Calibration:
    if random_seed is None:
        return calibration.thinned(n_draws)
    rng = np.random.default_rng(random_seed)
    return calibration.take(rng.choice(len(calibration), n_draws, replace=False))


def _relative_efficiency(fit: Fit) -> float:
    """As ArviZ takes it: the mean over the parameters, of at most 200 items or groups."""
    raw = "unadjusted_posterior" if "unadjusted_posterior" in fit.idata else "posterior"
    posterior = fit.idata[raw].to_dataset()
    if posterior.sizes["chain"] == 1:
        return 1.0
    posterior = posterior.isel(item=slice(200), group=slice(200)).dropna("item")
    sizes = [each.to_numpy().ravel() for each in ess(posterior, method="mean").values()]
    return float(np.nanmean(np.concatenate(sizes))) / len(fit.raw_calibration)


def _quadrature(fit: Fit) -> Quadrature:
    """The fit's needs only to give the right posterior; here each person's own value counts."""
    wanted = quadrature_for(fit.data, fit.raw_calibration, margin=1.5)
    if len(fit.calibration.dimensions) > 1:
        lattice = wanted.lattice and wanted.lattice.finer()
        return Quadrature(fit.quadrature.grid, fit.quadrature.level + 1, lattice)
    grids = fit.quadrature.grid, wanted.grid
    lower, upper = min(grid.lower for grid in grids), max(grid.upper for grid in grids)
    return Quadrature(Grid.with_step(lower, upper, min(grid.step for grid in grids)))


def _leave_out(fit: Fit, persons: NDArray, calibration: Calibration, r_eff: float) -> NDArray:
    """[3, person], for persons whose answers or groups all differ."""
    found, rule = [], _quadrature(fit)
    for part in slices(len(persons), MOST_VALUES // len(calibration)):
        chosen = persons[part]
        marginal = Marginal.of(fit.data.take(chosen), calibration, fit.data.group_index[chosen])
        values = _log_likelihoods(marginal, calibration, rule)
        blocks = np.array_split(values.T, 1 + values.size // 200_000)
        smoothed = parallel(lambda block: psis.leave_out(block.copy(), r_eff), blocks)
        found.append(np.hstack(smoothed)[:, marginal.patterns.row])
    return np.hstack(found)


def _log_likelihoods(marginal: Marginal, calibration: Calibration, rule: Quadrature) -> NDArray:
    values = np.empty((len(calibration), marginal.patterns.n_rows))

    def fill(batch: slice) -> None:
        for draw in range(batch.start, batch.stop):
            values[draw] = marginal.log_likelihood(calibration, draw, rule)

    parallel(fill, slices(len(calibration), 50))
    return values


def _result(found: NDArray, count: NDArray, persons: pd.Index, n_draws: int) -> ELPDDataLOO:
    """Rows are repeated by their counts, because az.compare adds up the pointwise values."""
    elpd_i, p_i, k = found
    elpd, n, times = float(count @ elpd_i), count.sum(), copies(count)
    good_k = min(1 - 1 / np.log10(n_draws), 0.7)
    if doubtful := int(times[k > good_k].sum()):
        warnings.warn(
            f"Pareto k exceeds {good_k:.2f} for {doubtful:,} persons, so their LOO values are "
            "unreliable: each has much influence, as when there are more items than persons.",
            stacklevel=3,
        )

    def by_person(values: NDArray) -> xr.DataArray:
        return xr.DataArray(values.repeat(times), [("person", persons.to_numpy().repeat(times))])

    return ELPDDataLOO(
        elpd=elpd,
        se=float(np.sqrt(count @ (elpd_i - elpd / n) ** 2 * n / max(n - 1, min(n, 1)))),
        p=float(count @ p_i),
        n_samples=n_draws,
        n_data_points=int(times.sum()),
        scale="log",
        warning=bool(doubtful),
        good_k=good_k,
        elpd_i=by_person(elpd_i * count / times),
        pareto_k=by_person(k),
    )
