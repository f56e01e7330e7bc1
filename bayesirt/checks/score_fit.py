"""Do the scores, and the traits estimated from them, have the distribution that the model says?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesirt.checks.observed import Observed
from bayesirt.checks.reference import LEVEL, Comparison, band, given, holm, worst
from bayesirt.checks.sample import PROBES

# The smallest differences worth a flag. Means and SDs are in the population's SDs.
SMALLEST = {"mean": 0.05, "sd": 0.05, "skewness": 0.05, "kurtosis": 0.2, "score share": 0.01}
# How the moments divide the level. The first two can only misfit when the scale is fixed twice.
LEVEL_SHARES = {"mean": 0.05, "sd": 0.05, "skewness": 0.7, "kurtosis": 0.2}


def trait_shape(observed: Observed, moments: NDArray, fitted: NDArray) -> dict[tuple, Comparison]:
    """The first four moments of the estimated traits, by statistic and dimension."""
    sample, trait = observed.sample, observed.measures.trait
    m1, m2, m3, m4 = np.moveaxis(moments / sample.weight.sum(), 1, 0)
    sd = np.sqrt(np.maximum(m2 - m1**2, 1e-12))
    third, fourth = m3 - 3 * m1 * m2 + 2 * m1**3, m4 - 4 * m1 * m3 + 6 * m1**2 * m2 - 3 * m1**4
    found = {}
    for m, dimension in enumerate(observed.point.dimensions):
        matched = np.column_stack([m1[:, m], sd[:, m], fitted])
        shape = np.column_stack([third[:, m] / sd[:, m] ** 3, fourth[:, m] / sd[:, m] ** 4])
        values = np.column_stack([matched[:, :2], given(shape, matched)])
        terms = np.polynomial.hermite_e.hermevander((trait[:, m] - m1[0, m]) / sd[0, m], 4)
        effects = sample.design_effects(terms[:, 1:])
        for k, name in enumerate(("mean", "sd", "skewness", "kurtosis")):
            found[name, dimension] = Comparison.of(values[:, k], effects[k], degrees=sample.degrees)
    return found


def score_table(
    observed: Observed, scores: NDArray, misshapen: bool, ci_prob: float
) -> pd.DataFrame:
    """The shares by number right. If the traits are `misshapen`, where it shows."""
    sample, total = observed.sample, observed.measures.total
    shares = scores / sample.weight.sum()
    common = np.argsort(-shares[0], kind="stable")[:PROBES]
    effect = sample.mean_design_effect((total[:, None] == common).astype(float))
    own = np.bincount(total.astype(int), sample.square, shares.shape[1]) * (1 - shares[0])
    found = Comparison.of(shares, effect, own / sample.weight.sum() ** 2, PROBES * sample.degrees)
    adjusted = holm(found.p_value)
    flag = (adjusted < LEVEL / 2) & (np.abs(found.difference) >= SMALLEST["score share"])
    lower, upper = band(shares[1:], effect, ci_prob)
    columns = {
        "observed": found.observed,
        "expected": found.expected,
        "expected_lower": lower,
        "expected_upper": upper,
        "effect": found.difference,
        "p_value": found.p_value,
        "p_adjusted": adjusted,
        "flag": flag | (misshapen & worst(found.p_value, 0.05)),
    }
    return pd.DataFrame(columns).rename_axis("score")
