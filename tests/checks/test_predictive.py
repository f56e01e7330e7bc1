import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy import stats
from scipy.special import expit

import bayesirt as irt


def test_prior_shares_are_those_of_the_priors():
    priors = {"a": 1.5, "b": irt.Prior("Normal", mu=1, sigma=0.5)}
    model = irt.Model(irt.datasets.lsat7(), priors=priors, trait=irt.traits.Normal(0, 1))
    tree = irt.prior_predictive(model, draws=300, random_seed=1)
    shares = tree["prior_predictive"]["p_correct"]
    expected = stats.norm(-1, 1.25**0.5).expect(lambda x: expit(1.5 * x))
    assert float(shares.mean()) == pytest.approx(expected, abs=0.01)
    assert xr.corr(shares, tree["prior"]["b"]) < -0.95


def test_posterior_shares_centre_on_the_data(lsat):
    tree = irt.posterior_predictive(lsat, random_seed=1)
    observed = tree["observed_data"]["p_correct"]
    np.testing.assert_allclose(observed, [0.828, 0.658, 0.772, 0.606, 0.843])
    drawn = tree["posterior_predictive"]["p_correct"]
    np.testing.assert_allclose(drawn.mean(["chain", "draw"]), observed, atol=0.006)
    # Sampling error enters twice: once in the parameters and once in the replicate.
    spread = np.sqrt(2 * observed * (1 - observed) / 1000)
    np.testing.assert_allclose(drawn.std(["chain", "draw"]), spread, rtol=0.2)


def test_the_statistic_sees_the_observed_gaps_and_labels(planted):
    fit = planted.fitted("true booklets", 1, 300)
    tree = irt.posterior_predictive(fit, lambda x: {"all": x, "r": x.corr()}, 9, random_seed=1)
    drawn, frame = tree["posterior_predictive"], fit.data.to_frame()
    assert (np.isnan(drawn["all"].to_numpy()) == frame.isna().to_numpy()).all()
    assert drawn["r"].sizes == {"chain": 1, "draw": 9, "item": 20, "other_item": 20}


def test_labels_are_matched_whatever_their_order(lsat):
    def counts(frame):
        totals = frame.sum(axis=1).astype(int)
        return {"by_size": totals.value_counts(), "plain": np.bincount(totals)}

    drawn = irt.posterior_predictive(lsat, counts, 30, random_seed=1)["posterior_predictive"]
    np.testing.assert_array_equal(drawn["by_size"].sortby("by_size_dim_0"), drawn["plain"])


def test_counts_are_repeated_rows(lsat, counted):
    rows, patterns = (irt.posterior_predictive(f, np.mean, 9, 1) for f in (lsat, counted))
    xr.testing.assert_allclose(*(t["posterior_predictive"].to_dataset() for t in (rows, patterns)))


def test_arviz_plots_take_the_trees(lsat):
    plt.switch_backend("agg")
    tree = irt.posterior_predictive(lsat, draws=50, random_seed=1)
    prior = irt.prior_predictive(lsat.model, draws=50, random_seed=1)
    plots = [
        az.plot_ppc_rootogram(tree, var_names="score"),
        az.plot_ppc_tstat(tree, var_names="score", t_stat="std"),
        az.plot_ppc_dist(prior, group="prior_predictive", var_names="p_correct", kind="ecdf"),
    ]
    assert all(plot.viz["figure"].item().axes[0].has_data() for plot in plots)
    plt.close("all")


def test_a_statistic_that_is_no_number_is_refused(lsat):
    with pytest.raises(irt.ModelError, match="not numbers"):
        irt.posterior_predictive(lsat, lambda frame: None)
    with pytest.raises(irt.ModelError, match="must be a function"):
        irt.posterior_predictive(lsat, "mean")
