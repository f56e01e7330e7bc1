"""The tables on fits that the engine made."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from results import made_up

import bayesirt as irt

# irt.fit(irt.Model(irt.datasets.lsat7(), "lds"), draws=250, random_seed=1).save(...)
FORMAT_1 = Path(__file__).parent / "saved" / "format_1.nc"


def test_scores_at_the_maximum_equal_mirts():
    # fscores(mirt(LSAT6, 1), full.scores.SE = TRUE) in R's mirt 1.46.1.
    table = irt.mml(irt.Model(irt.datasets.lsat6())).persons().iloc[[0, 3]]
    assert_allclose(table["score"], [-1.89677, -1.47481], atol=5e-4)
    assert_allclose(table["score_se"], [0.80128, 0.80228], atol=5e-4)


def test_a_file_of_format_1_still_loads_and_does_everything():
    fit = irt.load(FORMAT_1)
    assert fit.specification.family == "lds2" and fit.items().attrs["metric"] == "delta"
    # mirt's maximum lies well within the posterior.
    items = fit.items("theta")
    assert (abs(items["b"] - [-1.879, -0.748, -1.057, -0.635, -2.521]) < items["b_se"]).all()
    assert fit.model.scale == fit.run["scale"] and fit.quadrature.grid.size > 8
    assert_allclose(irt.score(fit, irt.datasets.lsat7())["score"], fit.persons()["score"])


@pytest.mark.parametrize("seed", range(4))
def test_extreme_and_silent_persons(seed):
    frame = made_up.answers(500, missing=0, seed=seed).iloc[:, :12]
    frame.iloc[1], frame.iloc[2], frame.iloc[[0, 249, 499]] = 1, 0, np.nan
    fit = irt.fit(irt.Model(frame), random_seed=seed, progressbar=False)
    table = fit.persons(rank=True)
    assert (table["rank"].iloc[1], table["rank"].iloc[2]) == (1, table["rank"].max())
    assert np.isfinite(fit.persons(method="wle")["score"].iloc[1:3]).all()
    assert_allclose(
        table[["n", "score", "score_se"]].iloc[[0, 249, 499]], [[0, 0, 1]] * 3, atol=1e-5
    )
