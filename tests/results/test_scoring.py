import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from results import made_up
from results.made_up import columns, fit_of, item_table
from scipy.special import expit, log_expit, softmax

import bayesirt as irt

THETA = np.linspace(-44.9975, 44.9975, 18000)


def log_likelihood(items, frame):
    total = np.zeros((len(frame), len(THETA)))
    for (a, b, c), x in zip(items.to_numpy(), frame.to_numpy().T, strict=True):
        total[x == 1] += np.log(c + (1 - c) * expit(a * (THETA - b)))
        total[x == 0] += log_expit(a * (b - THETA))
    return total


def plain(loglik, log_prior):
    mass = softmax(loglik + log_prior, axis=1)
    mean = mass @ THETA
    ends = [np.interp([0.055, 0.945], own.cumsum() - own / 2, THETA) for own in mass]
    return np.column_stack([mean, np.sqrt(mass @ THETA**2 - mean**2), ends])


TRAITS = {
    irt.traits.Normal(): -(THETA**2) / 2,
    irt.traits.Normal(1, 0.3): -(((THETA - 1) / 0.3) ** 2) / 2,
    irt.traits.Normal(0, 3): -((THETA / 3) ** 2) / 2,
    irt.traits.Beta(4, 2): 4 * log_expit(THETA) + 2 * log_expit(-THETA),
    irt.traits.Beta(1, 1): log_expit(THETA) + log_expit(-THETA),
    irt.traits.LogLinear(): np.where(abs(THETA) < 6, -(THETA**2) / 2, -np.inf),
}


@pytest.mark.parametrize(
    ("n", "a", "c", "span"),
    [
        (3, 1, 0, 1),
        (12, 6, 0, 2),
        (300, 1.5, 0, 2),
        (300, 1.5, 0.2, 5),
        (2000, 1.2, 0, 3),
        (500, 0.3, 0, 2),
    ],
)
def test_the_grid_covers_and_resolves_everyone(n, a, c, span):
    items = item_table(n, a, c, span)
    frame = irt.simulate(items, 12, irt.traits.Normal(0, 2), random_seed=1).to_frame()
    frame.iloc[0], frame.iloc[1], frame.iloc[2], frame.iloc[3, 2:] = 1, 0, np.nan, np.nan
    loglik = log_likelihood(items, frame)
    for trait, log_prior in TRAITS.items():
        expected = plain(loglik, log_prior)
        error = (
            abs(columns(irt.score(items, frame, trait=trait), "score") - expected)
            / expected[:, 1:2]
        )
        if trait.support:
            # A posterior that piles up against the end of the range is only as exact as the step.
            assert (error * expected[:, 1:2]).max() < 0.05
            error = error[abs(expected[:, 2:]).max(axis=1) < 4.5]
        assert error[:, :2].max() < 0.002 and error.max() < 0.01, trait
    assert np.isfinite(
        columns(irt.score(items, frame.iloc[[0, 1, 4]], method="wle"), "score")
    ).all()


def test_three_hundred_items_measure_to_a_tenth():
    items = item_table(300, 1.5, span=2)
    person = (items["b"] < 0).astype(int).to_dict()
    assert irt.score(items, person)["score_se"].item() == pytest.approx(0.099, abs=0.001)


@pytest.mark.parametrize("method", ["eap", "ml", "wle"])
@pytest.mark.parametrize("metric", ["theta", "tau"])
def test_one_person_scores_the_same_alone(method, metric):
    frame = made_up.answers(40, item_table(120), missing=0.45)
    fit = fit_of(made_up.read(frame), "3pl", draws=100)
    batch = fit.persons(metric, method=method, cut=0.5)
    for k in range(4):
        alone = irt.score(fit, frame.iloc[[k]], metric=metric, method=method, cut=0.5)
        pd.testing.assert_frame_equal(alone, batch.iloc[[k]], rtol=1e-9)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.permutations(range(15)), st.permutations(range(20)), st.sampled_from(["eap", "wle"]))
def test_the_order_of_columns_and_rows_does_not_matter(order, rows, method):
    frame = made_up.answers(20)
    fit = fit_of(made_up.read(frame))
    shuffled = irt.score(fit, frame.iloc[rows, order], method=method, population="group")
    expected = fit.persons(method=method, population="group").iloc[rows]
    pd.testing.assert_frame_equal(shuffled, expected, rtol=1e-9)


def test_an_absent_item_is_not_given_and_an_unknown_one_is_refused():
    items, frame = item_table(), made_up.answers().iloc[:, :12]
    absent = irt.score(items, frame.drop(columns="i03"))
    pd.testing.assert_frame_equal(absent, irt.score(items, frame.assign(i03=np.nan)))
    with pytest.raises(irt.DataError, match=r"'extra'.*items="):
        irt.score(items, frame.assign(extra=1))
    chosen = irt.score(items, frame.assign(extra=1), items="i*")
    pd.testing.assert_frame_equal(chosen, irt.score(items, frame))


def test_the_saved_codes_and_key_apply_to_a_raw_file(tmp_path):
    frame = made_up.answers()
    frame.iloc[:, :12] = frame.iloc[:, :12].fillna(9).replace({1: 3, 0: 2})
    key = dict.fromkeys(frame.columns[:12], 3)
    fit = fit_of(made_up.read(frame, codes={9: None}, key=key))
    fit.save(tmp_path / "fit.nc")
    frame.to_csv(tmp_path / "new.csv", index=False)
    pd.testing.assert_frame_equal(
        irt.score(tmp_path / "fit.nc", tmp_path / "new.csv"), fit.persons()
    )


def test_a_table_under_lds_names_scores_on_delta():
    fit, frame = fit_of(spread=0), made_up.answers().iloc[:, :12]
    by_default = irt.score(fit.items("delta"), frame)
    assert by_default.attrs["metric"] == "delta"
    assert_allclose(by_default["score"], irt.score(fit.items(), frame, metric="delta")["score"])


def test_an_item_without_estimates_is_never_used():
    frame = made_up.answers()
    data = made_up.read(frame.assign(i07=np.nan))
    dataset = made_up.posterior(data)
    fit = fit_of(data, dataset=dataset.assign(dataset[["a", "b"]].where(dataset["item"] != "i07")))
    without = fit_of(data.drop(items="i07"), dataset=dataset.drop_sel(item="i07"))
    assert fit.items().loc["i07", "flag"] == "not answered"
    for metric in ("theta", "delta", "tau"):
        assert fit.items(metric).loc["i07"].iloc[:4].isna().all()
    for table in ("groups", "persons", "information", "reliability"):
        pd.testing.assert_frame_equal(getattr(fit, table)("xi"), getattr(without, table)("xi"))
    with pytest.warns(irt.DataWarning, match="'i07' are not used"):
        pd.testing.assert_frame_equal(irt.score(fit, frame), fit.persons())
    assert irt.score(fit.items(), data)["n"].equals(fit.persons()["n"])


def test_unknown_groups_and_a_second_population_are_refused():
    fit, frame = fit_of(), made_up.answers().assign(g="Z")
    assert set(irt.score(fit, frame)["group"]) == {"Z"}
    with pytest.raises(irt.DataError, match=r"'Z'.*population='common'"):
        irt.score(fit, frame, population="group")
    with pytest.raises(irt.ModelError, match="own population"):
        irt.score(fit, frame, trait="beta")


def test_loading_and_scoring_import_neither_pymc_nor_pytensor(tmp_path):
    fit_of().save(tmp_path / "fit.nc")
    program = (
        "import sys, bayesirt as irt; fit = irt.load(sys.argv[1]); repr(fit); fit.groups('tau');"
        "irt.score(fit, {'i01': 1}); assert not {'pymc', 'pytensor'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path / "fit.nc"], check=True)


@pytest.mark.parametrize("metric", ["theta", "tau"])
def test_a_crowd_scores_as_its_members_do_in_small_batches(metric):
    items = item_table(30, np.linspace(0.5, 2.5, 30))
    frame = irt.simulate(items, 10_000, irt.traits.Normal(0, 2), random_seed=1).to_frame()
    frame.iloc[::2, :10], frame.iloc[::101, 20] = np.nan, np.nan
    options = {"metric": metric, "cut": 0.5, "trait": "beta"}
    parts = [irt.score(items, frame.iloc[k : k + 2500], **options) for k in range(0, 10_000, 2500)]
    numeric = ["score", "score_se", "score_lower", "score_upper", "p_above"]
    assert_allclose(
        irt.score(items, frame, **options)[numeric], pd.concat(parts)[numeric], atol=1e-6
    )
