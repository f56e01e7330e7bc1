"""Tables of persons: scores, ranks and plausible values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from bayesirt.data.limits import check_cells
from bayesirt.data.names import Names
from bayesirt.data.responses import Responses
from bayesirt.errors import DataError, ModelError, listing
from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.margins import margins_of
from bayesirt.measurement.metrics import Metric
from bayesirt.results.eap import posterior_summaries
from bayesirt.results.groups import rank_columns
from bayesirt.results.maxima import likelihood_summaries
from bayesirt.results.posteriors import Batch, Posteriors, affordable_draws
from bayesirt.results.summaries import Columns, named, rank
from bayesirt.results.view import check_on_metric, choice, numbers, product, several, table


@dataclass(frozen=True)
class Persons:
    """Persons to be scored: `answers` are theirs to the calibration's items."""

    calibration: Calibration
    data: Responses
    answers: csr_array
    metric: Metric
    attrs: dict[str, Any]

    def scores(self, method: str, population: str, cut: Any, ranked: bool) -> pd.DataFrame:
        """The table of scores."""
        method = choice("method", method, ("eap", "ml", "wle"))
        population = choice("population", population, ("common", "group", "own"))
        group = None if population == "common" else self._groups()
        settings = self.metric, self.attrs["ci_prob"], self._checked(cut)
        if method == "eap":
            summaries = posterior_summaries(self.calibration, self.answers, group, *settings)
        else:
            summaries = likelihood_summaries(
                self.calibration.mean(), self.answers, method, *settings
            )
        columns = named("score", summaries[:4]) | {
            "group": self._group_names(),
            "n": self._lengths(),
        }
        if cut is not None:
            columns["p_above"] = summaries[4].ravel()
        if ranked:
            columns |= self._ranks(summaries[0], group)
        attrs = {"method": method, "population": population, "cut": settings[2]}
        return table(columns, self._index(), self.attrs | attrs)

    def plausible_values(self, n_values: Any, random_seed: Any) -> pd.DataFrame:
        """Each column comes from its own draw of the parameters, and each person's own group."""
        if not isinstance(n_values, int | np.integer) or n_values < 1:
            raise ModelError(f"draws={n_values!r} must be a whole number, at least 1.")
        check_cells(self.data.n_persons, n_values * len(self.calibration.dimensions))
        rng, n = np.random.default_rng(random_seed), len(self.calibration)
        draws = self.calibration.take(np.resize(rng.permutation(n), n_values))
        theta = self._traits(
            draws, self._groups(), rng.random((n_values, self.data.n_persons)), 256
        )
        for d, margin in enumerate(margins_of(draws)):
            theta[..., d] = self.metric.on(margin).values(theta[..., d])
        columns = {f"pv{k}": values.ravel() for k, values in enumerate(theta, start=1)}
        return table({"group": self._group_names()} | columns, self._index(), self.attrs)

    def _traits(self, draws: Calibration, group: Any, levels: NDArray, n_points: int) -> NDArray:
        """θ[draw, person, dimension] from the posteriors, given uniform levels[draw, person]."""
        theta = np.empty((*levels.shape, len(draws.dimensions)))

        def fill(batch: Batch) -> None:
            for draw, level in enumerate(levels):
                theta[draw, batch.persons] = batch.traits(draw, level[batch.persons])

        Posteriors(draws, self.answers, group, n_points).each(fill)
        return theta

    def _ranks(self, scores: NDArray, group: NDArray | None) -> Columns:
        """The scores' ranks, with intervals from ranking joint draws of everyone's θ."""
        n_persons, n = len(scores), affordable_draws(self.calibration, self.answers, 32, 1000)
        draws = self.calibration.take(np.linspace(0, len(self.calibration) - 1, n).astype(int))
        # A Latin hypercube traces each posterior with few draws.
        rng = np.random.default_rng(0)
        strata = rng.permuted(np.tile(np.arange(n), (n_persons, 1)), axis=1).T
        levels = (strata + rng.random(n_persons)) / n
        count = None if (self.data.count == 1).all() else self.data.count
        ranks = rank(self._traits(draws, group, levels, 64).swapaxes(1, 2), count).swapaxes(1, 2)
        # Single precision keeps equal scores tied, in whatever order their terms were summed.
        point = rank(scores.T.astype(np.float32), count).T
        point = np.where(np.isnan(scores), np.nan, point) if np.isnan(scores).any() else point
        return rank_columns("rank", point, ranks, self.attrs["ci_prob"])

    def _checked(self, cut: Any) -> float | None:
        if cut is None:
            return None
        if len(values := numbers("cut", cut)) > 1:
            raise ModelError(f"cut={cut!r} must be one number. Score again for each further cut.")
        check_on_metric("cut", values, self.metric)
        return float(values[0])

    def _groups(self) -> NDArray:
        """Each person's group among the calibration's."""
        groups, fitted = self.data.groups, self.calibration.groups
        if len(fitted) == 1:
            return np.zeros(self.data.n_persons, np.intp)
        positions = list(map(Names(fitted, "group").find, groups))
        if unknown := [name for name, at in zip(groups, positions, strict=True) if at is None]:
            raise DataError(
                f"The persons are in {listing(unknown)}, but the fit's groups are "
                f"{listing(fitted)}. Name the column that holds their groups with group=, or use "
                "population='common'."
            )
        return np.array(positions)[self.data.group_index]

    def _group_names(self) -> Any:
        return self.data.groups.array.take(self.data.group_index.repeat(self._n_dims))

    def _lengths(self) -> NDArray:
        """The number of answers to the items of each dimension."""
        if self._n_dims == 1:
            return np.diff(self.answers.indptr).astype(int)
        return (self.answers.sign() @ (self.calibration.slope[0] != 0).astype(int)).ravel()

    def _index(self) -> pd.Index:
        return product(self.data.persons.rename("person"), *several(self.calibration.dimensions))

    @property
    def _n_dims(self) -> int:
        return len(self.calibration.dimensions)
