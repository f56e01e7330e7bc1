import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayesirt as irt


@pytest.mark.filterwarnings("ignore:DataTree.ds is deprecated")  # Raised inside az.psense.
def test_it_equals_arviz(lsat):
    total = lsat.idata["sample_stats"].to_dataset()[["log_likelihood_total"]]
    groups = {"posterior": lsat.draws()[["a", "b"]], "log_likelihood": total}
    tree = xr.DataTree.from_dict(groups | {"log_prior": lsat.idata["log_prior"].to_dataset()})
    found = irt.sensitivity(lsat)
    assert set(found["quantity"]) == {"a", "b"}
    for column, group, names in [
        ("prior", "prior", None),
        ("likelihood", "likelihood", None),
        ("prior_a", "prior", ["a"]),
    ]:
        expected = az.psense(tree, group=group, group_var_names=names).to_dataarray()
        np.testing.assert_allclose(found[column], expected.to_numpy().ravel(), rtol=0.02)


def test_it_agrees_with_a_refit_under_the_scaled_prior(quick_fit):
    data = irt.datasets.lsat7().take(slice(0, None, 8))

    def fitted(power):
        prior = irt.Prior("Normal", mu=0, sigma=0.5 / power**0.5)
        return quick_fit(data, "1pl", draws=4000, priors={"b": prior})

    fit, refit = fitted(1), fitted(1.25).items()
    scaled = irt.sensitivity(fit).scaled.loc["prior_b", 1.25].iloc[:5]
    assert (refit["b"] - fit.items()["b"]).abs().max() > 0.04
    np.testing.assert_allclose(scaled["mean"], refit["b"], atol=0.012)
    np.testing.assert_allclose(scaled["sd"], refit["b_se"], rtol=0.06)


def test_guessing_on_easy_items_is_set_by_the_prior(quick_fit):
    items = pd.DataFrame({"a": 1.2, "b": np.linspace(-2.5, -1, 20), "c": 0.2})
    found = irt.sensitivity(quick_fit(irt.simulate(items, 300, random_seed=1), "3pl"))
    assert (found["diagnosis"][found["quantity"] == "c"] == "set by the prior").mean() > 0.7
    assert "c: set by the prior" in str(found)


def test_groups_on_any_metric_are_set_by_ample_data(planted, quick_fit):
    frame = planted.answers("true groups", np.random.default_rng(1))
    fit = quick_fit(irt.read(frame.replace("A", "<A>"), group="country"))
    found = irt.sensitivity(fit, metric="tau")
    means = found[found["quantity"] == "mean"]
    np.testing.assert_allclose(means["mean"], fit.groups(metric="tau")["mean"])
    assert (means["likelihood"] > 2 * means["prior"]).all() and not means["flag"].any()
    assert "<A>" not in found._repr_html_() and type(means) is pd.DataFrame


def test_bad_powers_are_refused(lsat):
    with pytest.raises(irt.ModelError, match="alphas"):
        irt.sensitivity(lsat, alphas=[0, 2])
