from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesirt as irt
from bayesirt.checks import rasch


@pytest.mark.parametrize("scenario", ["true 1PL", "true 1PL booklets"])
def test_it_holds_its_size(planted, scenario):
    tests = [
        rasch.rasch_test(planted.answers(scenario, np.random.default_rng(seed), 300)[planted.ITEMS])
        for seed in range(40)
    ]
    assert sum(test["flag"].any() for test in tests) <= 4
    assert pd.concat(tests)["z"].std() == pytest.approx(1, abs=0.08)


def test_it_blames_the_planted_item_and_not_the_others(planted):
    runs = pd.DataFrame([planted.rasch_outcome("flat item, 1PL", seed) for seed in range(10)])
    assert runs["i08"].all()
    assert runs["another"].sum() <= 2


def test_the_statistic_is_a_sum_of_mantel_haenszel_numerators():
    data = irt.datasets.lsat7()
    frame, answers = data.to_frame(), data.answers
    expected = pd.Series(0.0, frame.columns)
    for m in frame:
        others = frame.drop(columns=m)
        for _, rows in others.groupby(others.sum(axis=1)):
            own = frame.loc[rows.index, m]
            expected[rows.columns] += rows.T @ own - rows.sum() * own.mean()
    layout = answers.indptr.astype(np.intp), answers.indices.astype(np.intp)
    strata = rasch._strata(answers, np.zeros(1000, np.intp))
    found = rasch._associations((answers.data - 1).astype(np.int8), *layout, *strata, np.ones(5))
    np.testing.assert_allclose(found, expected)


def test_resamples_are_uniform_over_the_matrices_with_the_same_margins():
    start = np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1], [0, 1, 1]], np.int8)
    every = np.array(list(product([0, 1], repeat=12))).reshape(-1, 4, 3)
    same = (every.sum(1) == start.sum(0)).all(1) & (every.sum(2) == start.sum(1)).all(1)
    scores, rng, seen = start.ravel().copy(), np.random.default_rng(1), []
    for _ in range(3000):
        rasch._trade(scores, np.arange(0, 13, 3), np.array([0, 4]), 10, rng)
        seen.append(tuple(scores))
    counts = pd.Series(seen).value_counts()
    assert set(counts.index) == {tuple(matrix.ravel()) for matrix in every[same]}
    assert stats.chisquare(counts).pvalue > 0.01


def test_counts_are_repeated_rows():
    frame = irt.datasets.lsat7().to_frame()
    counted = irt.read(frame.value_counts().rename("n").reset_index(), count="n")
    pd.testing.assert_frame_equal(rasch.rasch_test(counted), rasch.rasch_test(frame))


def test_what_cannot_be_tested_is_empty_or_refused():
    frame = irt.datasets.lsat7().to_frame()
    test = rasch.rasch_test(frame.assign(easy=1, absent=np.nan))
    assert test["p_value"].isna().tolist() == [False] * 5 + [True] * 2
    with pytest.raises(irt.DataError, match="same 3 or more"):
        rasch.rasch_test(frame.iloc[:, :2])
