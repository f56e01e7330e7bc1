from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import digamma, logit, polygamma

import bayesirt as irt

OPTIONS = {"random_seed": 1, "progressbar": False}


@pytest.fixture(scope="module")
def variants(lsat):
    tight = {"a": irt.Prior("LogNormal", mu=0, sigma=0.05)}
    return {"default": lsat.model, "tight": lsat.model.replace(priors=tight)}


@pytest.fixture(scope="module")
def study(variants):
    return irt.prior_study(variants, **OPTIONS)


def test_variants_on_one_scale_are_their_own_fits_side_by_side(study, lsat):
    items = study.items()
    pd.testing.assert_frame_equal(items.loc["default"], lsat.items())
    assert items.loc["tight", "a"].between(0.93, 1.07).all()
    assert study.persons().index.names == ["variant", "person"]


def test_different_scales_are_made_common(planted):
    data = irt.read(planted.answers("true groups", np.random.default_rng(1)), group="country")
    model = irt.Model(data)
    variants = {
        "plain": model,
        "by item": model.replace(reference_item="i13"),
        "beta": model.replace(trait="beta"),
    }
    study = irt.prior_study(variants, **OPTIONS)
    assert study.fits["by item"].groups()["mean"].mean() < -0.4
    for table, column in [
        (study.groups(), "mean"),
        (study.groups(metric="delta"), "sd"),
        (study.items(), "a"),
        (study.items(), "b"),
        (study.quantiles([0.3]), "quantile"),
        (study.levels([0.5]), "share"),
        (study.persons(), "score"),
    ]:
        # A reference item leaves the likelihood as it is.
        gap = table.loc["by item", column] - table.loc["plain", column]
        assert (gap.abs() < 0.2 * table.loc["plain", f"{column}_se"]).all(), column

    # A beta trait is another model, so its draws are standardised here by the formulas.
    draws = study.fits["beta"].idata["posterior"].to_dataset()
    alpha, beta = draws["trait_alpha"], draws["trait_beta"]
    mean = digamma(alpha) - digamma(beta)
    variance = alpha.copy(data=polygamma(1, alpha) + polygamma(1, beta)).mean("group")
    origin, unit = mean.mean("group"), np.sqrt(variance + mean.var("group"))
    quantile = alpha.copy(data=logit(stats.beta.ppf(0.3, alpha, beta)))
    for table, column, expected in [
        (study.groups(), "mean", (mean - origin) / unit),
        (study.quantiles([0.3]), "quantile", (quantile - origin) / unit),
        (study.items(), "a", draws["a"] * unit),
        (study.items(), "b", (draws["b"] - origin) / unit),
    ]:
        found = table.loc["beta", column]
        np.testing.assert_allclose(found, expected.mean(["chain", "draw"]), atol=0.005)
    assert study.ranks().loc["beta", "theta"].tolist() == [4, 3, 2, 1]


def test_a_failed_variant_loses_nothing_else(variants, study):
    with ThreadPoolExecutor(2) as pool, pytest.warns(UserWarning, match="'<broken>' failed"):
        found = irt.prior_study({"<broken>": None} | variants, executor=pool, **OPTIONS)
    assert isinstance(found.errors["<broken>"], irt.ModelError)
    assert "&lt;broken&gt;: FAILED" in found._repr_html_()
    pd.testing.assert_frame_equal(found.items(), study.items())
    with pytest.raises(irt.ModelError, match="draws"):
        irt.prior_study(variants, draws=-1)


def test_a_dask_cluster_gives_the_same_results(variants, study):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None}
    # Without a dashboard, the scheduler would still serve HTTP on a fixed port.
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        found = irt.prior_study(variants, executor=client.get_executor(), **OPTIONS)
    pd.testing.assert_frame_equal(found.items(), study.items())
