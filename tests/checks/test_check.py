import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayesirt as irt
from bayesirt.checks import observed
from bayesirt.native import threads

TABLES = ["scores", "items", "pairs", "groups", "rest_scores", "overall"]
FAULTS = {
    "flat item, 1PL": 'family="2pl"',
    "flat item, 2PL": "'i08': hardly related",
    "guessing": 'family="3pl"',
    "dependent pair": "'i05' with 'i12'",
    "shifted item": "harder in 'B'",
    "random responders": "careless",
    "skewed trait": "skewness",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_found_and_named(planted, fault):
    checks = [irt.check(planted.fitted(fault, seed)) for seed in range(2)]
    assert all(planted.FOUND[fault](check) for check in checks)
    assert all(FAULTS[fault] in " ".join(check.findings) for check in checks)


@pytest.mark.parametrize("scenario", ["true booklets", "true survey"])
def test_a_true_model_raises_few_alarms(planted, scenario):
    assert sum(not irt.check(planted.fitted(scenario, seed, 1000)).ok for seed in range(10)) <= 1


def test_the_shift_is_in_logits_and_blames_one_group(planted, quick_fit):
    rng = np.random.default_rng(1)
    logit = rng.standard_normal((6000, 1)) - np.linspace(-1.5, 1.5, 30)
    logit[:2000, 12] += 0.8
    frame = pd.DataFrame(rng.logistic(size=logit.shape) < logit).add_prefix("i")
    fit = quick_fit(irt.read(frame.assign(g=np.repeat(list("ABC"), 2000)), group="g"), draws=250)
    groups = irt.check(fit).groups
    assert list(groups.index[groups["flag"]]) == [("A", "i12")]
    assert groups.loc[("A", "i12"), "effect"] == pytest.approx(0.8, abs=0.15)


def test_random_responders_are_the_flagged_persons(planted):
    persons = irt.check(planted.fitted("random responders", 3)).persons
    assert persons["flag"][:100].mean() > 0.6
    assert persons["flag"][100:].mean() < 0.03


def test_the_tables_hold_the_observed_shares(lsat):
    check, frame = irt.check(lsat), lsat.data.to_frame()
    totals = frame.sum(axis=1).astype(int)
    np.testing.assert_allclose(check.scores["observed"], np.bincount(totals) / 1000)
    items, theta = lsat.items(), np.random.default_rng(1).standard_normal((100_000, 1))
    perfect = expit(items["a"].to_numpy() * (theta - items["b"].to_numpy())).prod(axis=1).mean()
    assert check.scores.loc[5, "expected"] == pytest.approx(perfect, abs=0.01)
    top = check.rest_scores.loc["Item3"].iloc[-1]
    assert top["rest_score"] == pytest.approx(4)
    assert top["observed"] == pytest.approx(frame["Item3"][totals - frame["Item3"] == 4].mean())


def test_counts_a_saved_fit_and_one_core_change_nothing(lsat, counted, tmp_path, monkeypatch):
    lsat.save(tmp_path / "fit.nc")
    expected = irt.check(lsat, random_seed=3)
    monkeypatch.setattr(threads, "available_cores", lambda: 1)
    for fit in counted, irt.load(tmp_path / "fit.nc"):
        found = irt.check(fit, random_seed=3)
        for name in TABLES:
            pd.testing.assert_frame_equal(getattr(found, name), getattr(expected, name))


def test_a_huge_count_is_judged_by_size(lsat, counted):
    frame = counted.data.to_frame().assign(n=counted.data.count * 1e6 + 0.5)
    check = irt.check(irt.Fit(lsat.specification, irt.read(frame, count="n"), lsat.idata), draws=32)
    assert check.pairs["p_value"].min() < 1e-6
    assert not check.pairs["flag"][check.pairs["effect"].abs() < 0.1].any()


def test_gaps_and_constant_items_give_empty_cells_not_zeros(planted, quick_fit):
    frame = planted.answers("true groups", np.random.default_rng(1), 600)
    frame = frame.assign(i01=1, i20=0, i07=np.nan)
    frame.loc[frame["country"] == "C", ["i10", "i11"]] = np.nan
    frame.loc[[0, 250, 599], planted.ITEMS] = np.nan
    with pytest.warns(irt.DataWarning):
        check = irt.check(quick_fit(irt.read(frame, group="country"), draws=500))
    assert check.items["p_value"].isna().tolist() == [item == "i07" for item in planted.ITEMS]
    assert check.groups.loc["C"].loc[["i10", "i11"], ["effect", "p_value"]].isna().all(axis=None)
    assert check.groups.xs("i01", level=1)["effect"].isna().all()
    assert "i01" not in check.pairs.index.get_level_values("first")
    assert list(check.persons.index[check.persons["p_value"].isna()]) == [0, 250, 599]
    assert check.ok


@pytest.mark.parametrize(
    "keywords",
    [
        {"family": "lds3", "trait": "beta"},
        {"trait": "loglinear"},
        {"dimensions": {"one": ["i0*", "i10"], "two": ["i1*", "i20"]}},
    ],
)
def test_every_kind_of_model_can_be_checked(quick_fit, keywords):
    names, difficulty = [f"i{k:02}" for k in range(1, 21)], np.tile([-1.5, -0.5, 0.5, 1.5], 5)
    items = pd.DataFrame({"a": 1.3, "b": difficulty, "c": 0.2 * ("family" in keywords)}, names)
    if "dimensions" in keywords:
        first, second = np.arange(20) < 10, np.arange(20) >= 9
        items = pd.DataFrame({"a_one": 1.3 * first, "a_two": 1.3 * second, "d": difficulty}, names)
    fit = quick_fit(irt.simulate(items, 600, random_seed=1, correlation=0.5), draws=500, **keywords)
    assert irt.check(fit).ok
    assert 30 < irt.loo(fit, draws=400).p < 55
    assert np.isfinite(irt.sensitivity(fit, "rho")["prior"]).all()


def test_an_anchor_that_drifted_is_named(quick_fit):
    items = pd.DataFrame({"a": 1.2, "b": np.linspace(-1.5, 1.5, 12)}, [f"i{k}" for k in range(12)])
    anchors = items.iloc[2:10].copy()
    anchors.loc["i5", "b"] += 0.5
    check = irt.check(quick_fit(irt.simulate(items, 1500, random_seed=1), anchors=anchors))
    assert check.items["effect"].idxmax() == "i5"
    assert check.items.loc["i5", "finding"] == "easier"


def test_screening_the_pairs_of_a_long_test_keeps_the_dependent_one(planted, monkeypatch):
    fit = planted.fitted("dependent pair", 1)
    every = irt.check(fit).pairs
    monkeypatch.setattr(observed, "MOST_PAIRS", 10)
    screened = irt.check(fit).pairs
    assert len(screened) == 10 and screened.loc[("i05", "i12"), "flag"]
    pd.testing.assert_frame_equal(screened, every.loc[screened.index])


def test_names_stay_text(planted, quick_fit):
    frame = planted.answers("dependent pair", np.random.default_rng(1))
    page = irt.check(quick_fit(frame.rename(columns={"i05": "<b>x"}), draws=250))._repr_html_()
    assert "&lt;b&gt;x" in page and "<b>x" not in page


def test_bad_arguments_are_named(lsat):
    with pytest.raises(irt.ModelError, match="needs posterior draws, but was given Model"):
        irt.check(lsat.model)
    with pytest.raises(irt.ModelError, match="draws=3"):
        irt.check(lsat, draws=3)
