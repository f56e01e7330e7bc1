"""Classical item statistics, and the flags for items that look mistaken."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import NormalDist
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

if TYPE_CHECKING:
    from bayesirt.data.responses import Responses

FEW_ANSWERS = 20
FALSE_REVERSAL_RATE = 0.01
CLEARLY_NEGATIVE = -0.05
_ANSWERS_PER_BLOCK = 500_000


def item_statistics(data: Responses) -> pd.DataFrame:
    """The table behind `Responses.item_statistics`."""
    tallies = _sums(data.answers, np.column_stack([data.count, data.weight]))
    n, weights = tallies[..., 0].sum(axis=1), tallies[..., 1]
    with np.errstate(invalid="ignore", divide="ignore"):
        p_correct = weights[:, 1] / weights.sum(axis=1)
        correlation, effective_n = _item_rest(data, np.nan_to_num(p_correct))
    flags = {
        "not answered": np.isnan(p_correct),
        "all correct": weights[:, 0] == 0,
        "all wrong": weights[:, 1] == 0,
        "reversed": _is_reversed(correlation, effective_n),
        "hardly answered": n < min(FEW_ANSWERS, data.count.sum() / 4),
    }
    columns = {
        "n": n.astype(np.int64) if (n == n.round()).all() else n,
        "p_correct": p_correct,
        "item_rest_correlation": correlation,
        "flag": np.select(list(flags.values()), list(flags), ""),
    }
    return pd.DataFrame(columns, index=data.items)


def residual_sums(answers: csr_array, p_correct: np.ndarray) -> np.ndarray:
    """Each person's sum, over the items answered, of score minus proportion correct."""
    residuals = np.column_stack([-p_correct, 1 - p_correct]).ravel()
    return np.concatenate([block @ residuals for _, block in _indicators(answers)])


def _item_rest(data: Responses, p_correct: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Correlate each item with the mean residual on the others; also give Kish's sample size.

    With residual e, a person's residual sum s and u = 1 / (answers - 1), the rest score is
    u (s - e). An item's e takes two values, so sums over persons by item and score are enough.
    """
    others = np.diff(data.answers.indptr) - 1
    u, s = 1 / np.maximum(others, 1), residual_sums(data.answers, p_correct)
    w = np.where(others > 0, data.weight, 0) / data.weight.max()
    square = np.divide(w * w, data.count, out=np.zeros_like(w), where=data.count > 0)
    wu, wuu = w * u, w * u * u
    terms = np.column_stack([w, square, wu, wu * s, wuu, wuu * s, wuu * s * s])
    w, square, wu, wus, wuu, wuus, wuuss = np.moveaxis(_sums(data.answers, terms), -1, 0)
    e = np.column_stack([-p_correct, 1 - p_correct])
    rest, rest_square = wus - e * wu, wuuss - 2 * e * wuus + e * e * wuu
    total = w.sum(axis=1)
    p, mean = w[:, 1] / total, rest.sum(axis=1) / total
    variance = rest_square.sum(axis=1) / total - mean**2
    correlation = (rest[:, 1] / total - p * mean) / np.sqrt(p * (1 - p) * variance)
    defined = (variance > 1e-12) & (w > 0).all(axis=1)
    return np.where(defined, correlation.clip(-1, 1), np.nan), total**2 / square.sum(axis=1)


def _is_reversed(correlation: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Negative beyond what chance gives any of these items, and by more than a trifle."""
    critical = NormalDist().inv_cdf(FALSE_REVERSAL_RATE / len(correlation))
    z = correlation * np.sqrt(np.maximum(n - 1, 0))
    return (z < critical) & (correlation < CLEARLY_NEGATIVE)


def _sums(answers: csr_array, terms: np.ndarray) -> np.ndarray:
    """Sum terms[person, term] to [item, score, term]."""
    sums = np.zeros((2 * answers.shape[1], terms.shape[1]))
    for rows, block in _indicators(answers):
        sums += block.T @ terms[rows]
    return sums.reshape(answers.shape[1], 2, -1)


def _indicators(answers: csr_array) -> Iterator[tuple[slice, csr_array]]:
    """Blocks of persons, with a column per item and score. Blocks keep the floats in cache."""
    n_persons, n_items = answers.shape
    step = max(1, _ANSWERS_PER_BLOCK * n_persons // max(answers.nnz, 1))
    for start in range(0, n_persons, step):
        bounds = answers.indptr[start : start + step + 1]
        stored = slice(bounds[0], bounds[-1])
        columns = 2 * answers.indices[stored] + (answers.data[stored] - 1)
        parts = (np.ones(len(columns)), columns, bounds - bounds[0])
        yield slice(start, start + step), csr_array(parts, shape=(len(bounds) - 1, 2 * n_items))
