"""Are some persons' answers unlikely whatever their trait?"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayesirt.checks.observed import Observed
from bayesirt.checks.reference import LEVEL, Comparison, given, ratio
from bayesirt.checks.replication import fit_cells, oddness

SMALLEST_EXCESS = 0.003
FEWEST_ANSWERS = 3
SUSPECT = 0.025


def odd_share(observed: Observed, odd: NDArray, fitted: NDArray) -> Comparison:
    """The share of persons with an unlikely pattern, against the replicates."""
    sample = observed.sample
    share = odd[:, None] / sample.weight.sum()
    terms = oddness(observed.measures.person_fit)[:, None]
    share = given(share, fitted)[:, 0]
    # A count of rare events has a long tail. This compares square roots, which are nearly normal.
    times = float(ratio(share[0], max(share[1:].mean(), 1 / sample.count.sum())))
    growth = (1 + max(times, 1) ** 0.5) ** 2 / 4
    return Comparison.of(share, sample.design_effects(terms)[0] * growth, degrees=sample.degrees)


def person_table(observed: Observed, counts: NDArray, too_many: bool) -> pd.DataFrame:
    """Each person's fit, and the share of replicated persons who fit as badly.

    Some persons of any sample have small p-values, so these are flagged only if there are
    `too_many`, or if the p-value is small for the number of persons too.
    """
    sample, data = observed.sample, observed.sample.data
    length, fit = sample.length[sample.position], observed.measures.person_fit[sample.position]
    tail = (counts.cumsum(axis=1) + 1) / (counts.sum(axis=1, keepdims=True) + 1)
    p_value = np.where(length >= FEWEST_ANSWERS, tail.ravel()[fit_cells(length, fit)], np.nan)
    columns = {
        "group": data.groups[data.group_index],
        "n": length,
        "effect": np.where(length >= FEWEST_ANSWERS, fit, np.nan),
        "p_value": p_value,
        "flag": p_value < (SUSPECT if too_many else LEVEL / 2 / sample.count.sum()),
    }
    return pd.DataFrame(columns, data.persons)
