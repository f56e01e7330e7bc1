"""Posterior predictive checks of a fit."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayesirt.checks import display, verdict
from bayesirt.checks.dependence import group_table, pair_table
from bayesirt.checks.item_fit import SMALLEST_GUESSING, ItemFit
from bayesirt.checks.observed import Observed
from bayesirt.checks.options import require_draws, require_fit
from bayesirt.checks.person_fit import SMALLEST_EXCESS, odd_share, person_table
from bayesirt.checks.reference import LEVEL, Comparison
from bayesirt.checks.replication import FEWEST, default_draws, replicate
from bayesirt.checks.sample import Sample
from bayesirt.checks.score_fit import LEVEL_SHARES, SMALLEST, score_table, trait_shape
from bayesirt.errors import DataError
from bayesirt.results.fit import Fit
from bayesirt.results.summaries import interval_probability

_TABLES = ("scores", "items", "pairs", "persons", "groups")


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """What `check` found. Print it for the verdict.

    The five main tables have an `effect`, a predictive `p_value` and a `flag`. All but `persons`
    have `p_adjusted`, for the number of rows. A flag needs a small p-value and a sizeable effect.

    Attributes
    ----------
    scores : DataFrame
        By number right: the `observed` and `expected` shares of persons, the latter's interval,
        and their difference as the effect.
    items : DataFrame
        By item. The effect is the root mean square gap between observed and expected shares by
        rest score. `z_level`, `z_slope` and `z_guessing` give its shape, and `finding` names it.
    pairs : DataFrame
        By first and second item: the `observed` and `expected` correlation of their residuals
        (Q3), and the difference. With over 100 items, only the 5,000 most suspect pairs.
    persons : DataFrame
        By person. The effect is the person-fit statistic lz*; negative means unlikely answers.
    groups : DataFrame
        By group and item: how many logits easier the item is there than in the other groups.
    rest_scores : DataFrame
        By item and bin of the `rest_score`: `observed`, `expected` and its interval.
    overall : DataFrame
        Statistics of the whole test: the moments of the estimated traits, guessing, odd patterns.
    replicated_scores : DataFrame
        The shares of `scores` in each replicate.
    findings : tuple of str
        What misfits, and what to try.

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat6()), random_seed=1, progressbar=False)
    >>> irt.check(fit, random_seed=1).scores["observed"].round(3).tolist()
    [0.003, 0.02, 0.085, 0.237, 0.357, 0.298]
    """

    scores: pd.DataFrame
    items: pd.DataFrame
    pairs: pd.DataFrame
    persons: pd.DataFrame
    groups: pd.DataFrame
    rest_scores: pd.DataFrame
    overall: pd.DataFrame
    replicated_scores: pd.DataFrame
    ci_prob: float
    converged: bool
    findings: tuple[str, ...] = ()

    @property
    def flagged(self) -> dict[str, int]:
        """The number of flags in each of the five main tables."""
        return {name: int(getattr(self, name)["flag"].sum()) for name in _TABLES}

    @property
    def ok(self) -> bool:
        """Whether no check found misfit."""
        return not self.findings

    @property
    def headline(self) -> str:
        """The verdict's first sentences."""
        passed = [name for name, flags in self.flagged.items() if not flags]
        if len(self.groups) == len(self.items):
            passed.remove("groups")
        outcome = "no misfit found" if self.ok else "the model misfits"
        text = f"Predictive checks against {len(self.replicated_scores)} replicates: {outcome}."
        text += f" Passed: {', '.join(passed)}." if passed else ""
        return text if self.converged else f"The fit did not converge; distrust these. {text}"

    @property
    def verdict(self) -> str:
        """The headline and the findings, as printed."""
        return display.as_text(self.headline, self.findings)

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        return display.as_html(self.headline, self.findings)


def check(
    fit: Fit,
    *,
    draws: int | None = None,
    ci_prob: float | None = None,
    random_seed: int | np.random.Generator | None = None,
) -> Check:
    """Compare the data with replicates: scores, items, item pairs, persons and items by group.

    In a replicate, new persons from each group's population answer the same items under one
    posterior draw. Under a survey design the statistics are weighted, and their spread widened.

    Parameters
    ----------
    fit : Fit
    draws : int, optional
        The number of replicates: by default 400, and down to 64 for millions of answers.
    ci_prob : float, optional
        Of the replicates' intervals; by default ArviZ's.
    random_seed : int or Generator, optional
        By default the fit's, so that one fit always gets the same verdict.

    Returns
    -------
    Check

    Examples
    --------
    >>> import bayesirt as irt
    >>> fit = irt.fit(irt.Model(irt.datasets.lsat6()), random_seed=1, progressbar=False)
    >>> irt.check(fit, random_seed=1).ok
    True
    """
    require_fit(fit, "check")
    ci_prob = interval_probability(ci_prob)
    if not fit.data.weight @ np.diff(fit.data.answers.indptr):
        raise DataError("The fit's data hold no answers, so there is nothing to check.")
    sample = Sample.of(fit.data, fit.specification.pooling == "complete")
    observed = Observed(sample, fit.calibration.mean())
    draws = default_draws(observed) if draws is None else draws
    require_draws(draws, FEWEST // 4)
    rng = np.random.default_rng(fit.run["random_seed"] if random_seed is None else random_seed)
    tallies, fit_counts = replicate(observed, fit.calibration, draws, rng.spawn(1)[0])

    items = ItemFit(observed, tallies.rests)
    shape = trait_shape(observed, tallies.moments, items.fitted)
    matched = np.hstack([tallies.moments[:, :2].reshape(draws + 1, -1), items.fitted])
    overall = _overall(shape, items.guessing(matched), odd_share(observed, tallies.odd, matched))
    *misshapen, guessing, odd = overall["flag"]
    shares = pd.DataFrame(tallies.scores[1:] / sample.weight.sum())
    result = Check(
        scores=score_table(observed, tallies.scores, any(misshapen), ci_prob),
        items=items.table(fit.calibration, guessing),
        pairs=pair_table(observed, tallies.pairs),
        persons=person_table(observed, fit_counts, odd),
        groups=group_table(observed, tallies.cells, items.components[:, 1]),
        rest_scores=items.by_rest_score(ci_prob),
        overall=overall,
        replicated_scores=shares.rename_axis(index="draw", columns="score"),
        ci_prob=ci_prob,
        converged=bool(fit.run["converged"]),
    )
    return replace(result, findings=tuple(verdict.findings(result, fit.specification)))


def _overall(shape: dict[tuple, Comparison], guessing: Comparison, odd: Comparison) -> pd.DataFrame:
    """The moments share one test level; guessing and odd patterns count only when in excess."""
    found = shape | {("guessing", "all"): guessing, ("odd patterns", "all"): odd}
    p_values = [*(x.p_value for x in shape.values()), guessing.p_above, odd.p_above]
    rows = [(x.observed, x.expected, x.difference) for x in found.values()]
    index = pd.MultiIndex.from_tuples(found, names=["statistic", "dimension"])
    table = pd.DataFrame(rows, index, ["observed", "expected", "effect"], dtype=float)
    table["p_value"] = np.array(p_values)
    tests = [len(shape) / 4 / LEVEL_SHARES[name] for name, _ in shape]
    table["p_adjusted"] = (table["p_value"] * [*tests, 1, 1]).clip(upper=1)
    sizeable = [abs(x.difference) >= SMALLEST[name] for (name, _), x in shape.items()]
    sizeable += [guessing.difference >= SMALLEST_GUESSING, odd.difference >= SMALLEST_EXCESS]
    return table.assign(flag=(table["p_adjusted"] < LEVEL) & np.array(sizeable))
