"""Manifest D-scores, which need no model."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bayesirt.checks.reference import ratio
from bayesirt.data.reading import as_responses


def d_scores(data: Any) -> pd.DataFrame:
    """Each person's share of the difficulty of the items answered: Σ(1 − πᵢ)xᵢ / Σ(1 − πᵢ).

    πᵢ is the item's proportion correct, weighted by counts and sampling weights. A score runs from
    0 to 1, and is NaN for a person who answered nothing, or only items that everybody solved.

    Parameters
    ----------
    data : Responses, DataFrame or array

    Returns
    -------
    pandas.DataFrame
        By person: `score`, `group`, and `n`, the number of answers.

    Examples
    --------
    >>> import bayesirt as irt
    >>> irt.d_scores([[1, 0], [1, 1], [0, 0], [1, None]])["score"].round(3).tolist()
    [0.273, 1.0, 0.0, 1.0]
    """
    data = as_responses(data)
    difficulty = 1 - data.item_statistics()["p_correct"].fillna(1).to_numpy()
    answers = data.answers
    solved, given = (
        csr_array((values, answers.indices, answers.indptr), answers.shape) @ difficulty
        for values in (answers.data == 2, answers.data > 0)
    )
    columns = {"group": data.groups[data.group_index], "n": np.diff(answers.indptr)}
    return pd.DataFrame({"score": ratio(solved, given, np.nan)} | columns, data.persons)
