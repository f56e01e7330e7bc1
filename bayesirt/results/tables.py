"""The tables that a posterior and a maximum likelihood estimate have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from bayesirt.measurement.calibration import Calibration
from bayesirt.measurement.metrics import as_metric
from bayesirt.results import groups as group_tables
from bayesirt.results.draws import Parameters
from bayesirt.results.items import item_table
from bayesirt.results.persons import Persons
from bayesirt.results.precision import information_table
from bayesirt.results.samples import reliability_table
from bayesirt.results.summaries import Posterior, interval_probability
from bayesirt.results.view import View

if TYPE_CHECKING:
    from bayesirt.data.responses import Responses
    from bayesirt.model.specification import Specification


class Results:
    """Tables of items, groups and persons.

    Each is an unrounded DataFrame in which a quantity `x` comes as `x`, `x_se`, `x_lower` and
    `x_upper`. Each takes `metric` (see `irt.metrics`; by default "delta" for the LDS families, else
    "theta") and `ci_prob` (by default ArviZ's), and records them and the scale in its `attrs`.
    With several dimensions, the indexes of groups and persons gain the level `dimension`.
    """

    specification: Specification
    data: Responses
    run: dict[str, Any]
    parameters: Parameters

    @property
    def converged(self) -> bool:
        """Whether the run passed its own checks. If not, ``run["problems"]`` says why."""
        return bool(self.run["converged"])

    @property
    def scoring_calibration(self) -> Calibration:
        """The draws under which persons are scored, of the items that have estimates."""
        return self.parameters.estimated

    def items(self, metric: Any = None, *, ci_prob: float | None = None) -> pd.DataFrame:
        """The items' parameters and classical statistics.

        Returns
        -------
        pandas.DataFrame
            By item. On θ: `a`, `b` and `c`, with P = c + (1 − c)·Ψ(a(θ − b)). On δ: `alpha` = a,
            `beta` = Ψ(b) and `gamma` = c. On other metrics: `location`, the metric's value at b.
            With several dimensions: `a_<dimension>` and `d`, with logit = Σ aθ − d, or
            `alpha_<dimension>` and `beta` = Ψ(d). Then `n`, `p_correct`, `item_rest_correlation`
            and `flag`, which marks anchors, reference items and items that look mistaken.

        Examples
        --------
        >>> import bayesirt as irt
        >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
        >>> fit.items()["a"].idxmax()
        'Item3'
        """
        return item_table(self.view(metric, ci_prob))

    def groups(
        self, metric: Any = None, *, estimand: str = "population", ci_prob: float | None = None
    ) -> pd.DataFrame:
        """Each group's `mean`, `sd` and `rank` (1 is the highest mean), its `n` and a `flag`.

        `rank` is the rank of the estimated mean; its interval comes from ranking every draw. The
        flag says which moments of θ the scale fixes, and so have no uncertainty.

        Parameters
        ----------
        estimand : {"population", "sample"}
            The fitted distribution, or the weighted average of the persons' posteriors. The latter
            takes its intervals from the former, and has none under complete pooling.

        Examples
        --------
        >>> import bayesirt as irt
        >>> data = irt.datasets.pisa2006().select(groups=["GRC", "KOR"])
        >>> fit = irt.fit(irt.Model(data), random_seed=1)
        >>> int(fit.groups(metric="tau").loc["KOR", "rank"])
        1
        """
        return group_tables.group_table(self.view(metric, ci_prob), estimand)

    def ranks(
        self,
        metrics: Any = None,
        by: str = "mean",
        *,
        metric: Any = None,
        estimand: str = "population",
        ci_prob: float | None = None,
    ) -> pd.DataFrame:
        """The groups' ranks on each metric, and the `max_rank_difference` between the metrics.

        Parameters
        ----------
        metrics : list or dict, optional
            By default θ, δ, τ and ρ. The keys of a dict name the columns. `metric` gives just one.
        by : {"mean", "sd"}
            What is ranked; 1 is the largest.

        Examples
        --------
        >>> import bayesirt as irt
        >>> data = irt.datasets.pisa2006().select(groups=["GRC", "KOR"])
        >>> irt.mml(irt.Model(data)).ranks()["max_rank_difference"].tolist()
        [0, 0]
        """
        chosen = metric if metrics is None else metrics
        return group_tables.rank_table(self.view(None, ci_prob), chosen, by, estimand)

    def rank_correlations(
        self, metrics: Any = None, by: str = "mean", *, estimand: str = "population"
    ) -> pd.DataFrame:
        """Spearman's correlations between the groups' orders on the metrics, as a matrix.

        Examples
        --------
        >>> import bayesirt as irt
        >>> data = irt.datasets.pisa2006().select(groups=["GRC", "KOR"])
        >>> float(irt.mml(irt.Model(data)).rank_correlations().loc["theta", "rho"])
        1.0
        """
        return group_tables.rank_correlations(self.ranks(metrics, by, estimand=estimand))

    def contrasts(
        self,
        metric: Any = None,
        *,
        by: str = "mean",
        groups: Any = None,
        estimand: str = "population",
        ci_prob: float | None = None,
    ) -> pd.DataFrame:
        """For every two groups, the `difference` first − second and `p_greater`, P(it is > 0).

        Parameters
        ----------
        by : {"mean", "sd"}
            What is compared.
        groups : list, optional
            Names or globs of the groups to compare. By default all.

        Examples
        --------
        >>> import bayesirt as irt
        >>> data = irt.datasets.pisa2006().select(groups=["GRC", "KOR"])
        >>> fit = irt.fit(irt.Model(data), random_seed=1)
        >>> float(fit.contrasts().loc[("KOR", "GRC"), "p_greater"])
        1.0
        """
        return group_tables.contrast_table(self.view(metric, ci_prob), by, estimand, groups)

    def levels(
        self, cuts: Any, metric: Any = None, *, ci_prob: float | None = None
    ) -> pd.DataFrame:
        """The `share` of each group's population at each proficiency level.

        Parameters
        ----------
        cuts : list or dict
            The increasing values, on the metric, at which levels 1, 2, ... begin; level 0 lies
            below the first. The keys of a dict name the levels.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.mml(irt.Model(irt.datasets.lsat7())).levels([0, 1])["share"].round(2).tolist()
        [0.5, 0.34, 0.16]
        """
        return group_tables.level_table(self.view(metric, ci_prob), cuts)

    def quantiles(
        self,
        q: Any = (0.1, 0.25, 0.5, 0.75, 0.9),
        metric: Any = None,
        *,
        ci_prob: float | None = None,
    ) -> pd.DataFrame:
        """The `quantile` of each group's population at each share `q`.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.mml(irt.Model(irt.datasets.lsat7())).quantiles(0.9)["quantile"].round(2).tolist()
        [1.28]
        """
        return group_tables.quantile_table(self.view(metric, ci_prob), q)

    def correlations(self, metric: Any = None, *, ci_prob: float | None = None) -> pd.DataFrame:
        """The `correlation` within groups of each pair of dimensions.

        It is that of the traits' normal scores, and so the same on every metric. For normal traits
        it is the correlation of θ.

        Examples
        --------
        >>> import pandas as pd, bayesirt as irt
        >>> items = pd.DataFrame({"a_x": [2, 0] * 6, "a_y": [0, 2] * 6, "d": 0})
        >>> data = irt.simulate(items, n=2000, correlation=0.6, random_seed=1)
        >>> model = irt.Model(data, dimensions={"x": data.items[::2], "y": data.items[1::2]})
        >>> round(float(irt.mml(model).correlations().loc[("x", "y"), "correlation"]), 1)
        0.6
        """
        return group_tables.correlation_table(self.view(metric, ci_prob))

    def persons(
        self,
        metric: Any = None,
        *,
        method: str = "eap",
        population: str = "common",
        cut: float | None = None,
        rank: bool = False,
        ci_prob: float | None = None,
    ) -> pd.DataFrame:
        """Each person's `score`, `group` and number of answers `n`, in the order of the data.

        Parameters
        ----------
        method : {"eap", "ml", "wle"}
            The posterior mean on the metric, which carries a fit's uncertainty about the items; or
            maximum likelihood or Warm's weighted likelihood, with the items at their estimates. ML
            is infinite on θ if all answers are right or all wrong.
        population : {"common", "group"}
            The prior of the EAP: one for all, so that equal answers get equal scores, or that of
            the person's own group.
        cut : float, optional
            A value on the metric. Adds `p_above`, the probability of reaching it.
        rank : bool
            Adds each person's `rank` (1 is the highest), with its posterior interval.

        Examples
        --------
        >>> import bayesirt as irt
        >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
        >>> fit.persons()["score"].iloc[[0, -1]].round(1).tolist()
        [-1.9, 0.7]
        """
        return self._persons(metric, ci_prob).scores(method, population, cut, rank)

    def plausible_values(
        self,
        draws: int = 10,
        random_seed: Any = None,
        *,
        metric: Any = None,
        ci_prob: float | None = None,
    ) -> pd.DataFrame:
        """Random draws `pv1`, `pv2`, ... of each person's trait, for further analyses of groups.

        Each column uses another draw of the parameters, and each person their own group's
        distribution. Several dimensions are drawn jointly.

        Examples
        --------
        >>> import bayesirt as irt
        >>> fit = irt.fit(irt.Model(irt.datasets.lsat7()), random_seed=1)
        >>> list(fit.plausible_values(draws=2, random_seed=1))
        ['group', 'pv1', 'pv2']
        """
        return self._persons(metric, ci_prob).plausible_values(draws, random_seed)

    def information(
        self,
        metric: Any = None,
        *,
        at: Any = None,
        per_item: bool = False,
        ci_prob: float | None = None,
    ) -> pd.DataFrame:
        """The test's `information` I(θ)/m′(θ)² and `standard_error` m′(θ)/√I(θ) on a metric m.

        Parameters
        ----------
        at : list of float, optional
            Points on the metric. By default about a hundred across the population.
        per_item : bool
            Give each item's own, under a further index level `item`.

        Examples
        --------
        >>> import bayesirt as irt
        >>> estimate = irt.mml(irt.Model(irt.datasets.lsat7()))
        >>> estimate.information("xi", at=[1, 2])["standard_error"].round(6).tolist()
        [1.0, 1.0]
        """
        return information_table(self.view(metric, ci_prob), at, per_item)

    def reliability(self, metric: Any = None, *, ci_prob: float | None = None) -> pd.DataFrame:
        """Each group's `reliability`: Var(EAP) / (Var(EAP) + mean posterior variance).

        It is the share of the trait's variance that the answers explain, for the items that the
        persons were given. Survey weights apply; persons without answers are left out.

        Examples
        --------
        >>> import bayesirt as irt
        >>> irt.mml(irt.Model(irt.datasets.lsat7())).reliability()["reliability"].round(2).tolist()
        [0.45]
        """
        return reliability_table(self.view(metric, ci_prob))

    def view(self, metric: Any, ci_prob: float | None) -> View:
        """The draws on a metric, for the package's own tables and plots."""
        default = "delta" if self.specification.lds else "theta"
        chosen, ci_prob = (
            as_metric(default if metric is None else metric),
            interval_probability(ci_prob),
        )
        attrs = {
            "metric": chosen.name,
            "ci_prob": ci_prob,
            "scale": self.run.get("scale"),
            "weighted": self.data.design is not None,
            "converged": self.converged,
        }
        return View(self.parameters, chosen, self._summary(ci_prob), attrs)

    def _summary(self, ci_prob: float) -> Posterior:
        return Posterior(ci_prob)

    def _persons(self, metric: Any, ci_prob: float | None) -> Persons:
        view, answers = self.view(metric, ci_prob), self.parameters.answers
        return Persons(self.scoring_calibration, self.data, answers, view.metric, view.attrs)
