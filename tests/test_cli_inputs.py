"""Files that have broken other IRT programs, through the command line."""

import numpy as np
import pandas as pd
import pytest
from command_line import answers, fitted, refusal, run, table, true_items


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refused(frame, flags=""):
    frame.to_csv("bad.csv")
    return refusal(f"fit bad.csv --person id --out out {flags}")


def scored(frame, flags="", calibration="out/fit.nc"):
    frame.to_csv("new.csv")
    run(f"score {calibration} new.csv --out scores.csv --overwrite {flags}")
    return table("scores.csv")


def as_long(frame):
    return frame.rename_axis(columns="task").stack().rename("ok").reset_index("task")


def booklets(*spans):
    frame = answers(2400, true_items(24), mean=np.repeat([0.8, 0, -0.5], 800))
    for g, (first, last) in enumerate(spans):
        frame.iloc[800 * g : 800 * (g + 1), np.r_[: first - 1, last:24]] = None
    return frame.assign(land=np.repeat(list("ABC"), 800))


@pytest.mark.parametrize("seed", range(4))
def test_perfect_and_zero_scores_rank_at_the_ends(seed):
    frame = answers()
    frame.iloc[0], frame.iloc[1] = 1, 0
    eap = fitted(frame, f"--random-seed {seed}")[0]["persons"]["score"]
    for scores in (eap, scored(frame, "--method wle")["score"]):
        assert np.isfinite(scores).all()
        assert list(scores.iloc[:2]) == pytest.approx([scores.max(), scores.min()])
    assert list(scored(frame[:2], "--method ml")["score"]) == [np.inf, -np.inf]
    assert list(scored(frame[:2], "--method ml --metric delta")["score"]) == [1, 0]


def test_reversed_items_are_named_and_flagged():
    frame = answers()
    frame[["i03", "i08"]] = 1 - frame[["i03", "i08"]]
    tables, result = fitted(frame)
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("Warning: Items 'i03', 'i08' go against")
    assert tables["items"]["flag"].dropna().to_dict() == {"i03": "reversed", "i08": "reversed"}


def test_b_is_the_difficulty_and_not_the_intercept():
    items = true_items()
    items.loc["i06"] = 2, 0.75
    assert fitted(answers(4000, items))[0]["items"].loc["i06", "b"] == pytest.approx(0.75, abs=0.1)


def test_other_values_are_refused_until_codes_explain_them():
    clean = answers()
    assert "codes=" in refused(clean + 1)
    assert "i05" in refused(clean.assign(i05=clean["i05"] + 1))
    assert "0.7" in refused(clean.assign(i02=[0.7, *clean["i02"][1:]]))
    raw = clean.copy()
    raw.iloc[:3, 0], raw.iloc[:2, 1], raw.iloc[0, 2] = 9, 99, 6
    clean.iloc[:3, 0], clean.iloc[:2, 1], clean.iloc[0, 2] = None, None, 0
    assert "99" in refused(raw)
    expected = fitted(clean)[0]["items"]
    spellings = ["9=NA,99=,6=0", "9=None --codes 99=NA --codes 6=0", "'{9: None, 99: None, 6: 0}'"]
    for k, codes in enumerate(spellings):
        assert fitted(raw, f"--codes {codes}", f"raw{k}")[0]["items"].equals(expected)


def test_a_long_table_gives_the_wide_result_and_refuses_repeats():
    long, flags = as_long(answers()), "--item task --response ok"
    wide = fitted(answers(), out="wide")[0]
    assert all(wide[name].equals(found) for name, found in fitted(long, flags)[0].items())
    assert scored(long).equals(wide["persons"])
    long.iloc[1, 0] = "i01"
    long.to_csv("twice.csv")
    message = refusal(f"fit twice.csv --person id {flags} --out again")
    assert "p0000" in message
    assert "i01" in message


def test_ids_and_groups_keep_their_text_and_order():
    ids = [f"{17 * k % 200:05}" for k in range(200) for _ in range(3)]
    frame = answers(600).set_axis(pd.Index(ids, name="id")).assign(land=["NA", "007", "B"] * 200)
    frame.loc[frame["land"] == "B", ["i10", "i11", "i12"]] = None
    tables, _ = fitted(frame, "--group land")
    assert list(tables["persons"].index) == ids
    assert list(tables["persons"]["group"]) == list(frame["land"])
    assert list(tables["groups"].index) == ["NA", "007", "B"]
    assert tables["groups"]["mean"].abs().max() < 0.2
    frame.assign(land="NA").to_csv("twice.csv")
    assert "00000" in refusal("fit twice.csv --person id --group land --out again")


def test_names_do_not_become_formulas():
    frame = answers().rename(columns={"i01": "=1+1"}, index={"p0000": "@SUM(A1)"})
    tables, _ = fitted(frame)
    assert (tables["items"].index[0], tables["persons"].index[0]) == ("'=1+1", "'@SUM(A1)")
    scores = scored(frame, "--person id", "out/items.csv")
    assert (scores["n"] == 12).all()


def test_empty_and_constant_items_are_named_and_flagged():
    tables, result = fitted(answers().assign(i07=None, i01=1, i12=0), "--report")
    (warning,) = result.stderr.splitlines()
    assert all(item in warning for item in ("i01", "i07", "i12"))
    items = tables["items"]
    assert items.loc["i07", ["a", "b"]].isna().all()
    assert np.isfinite(items.loc[["i01", "i12"], "b"]).all()
    assert items.loc[["i01", "i12"], "flag"].str.contains("set by the prior").all()


def test_a_misspelt_item_is_named():
    true_items().rename({"i07": "i7"}).to_csv("anchors.csv")
    pd.DataFrame({"item": ["i06", "i7"], "key": 1}).to_csv("key.csv", index=False)
    assert "'i7'" in refused(answers(), "--anchors anchors.csv")
    assert "'i7'" in refused(answers(), "--key key.csv")


def test_persons_without_answers_get_the_population():
    frame = answers()
    frame.iloc[[0, 249, 499]] = None
    persons = fitted(frame)[0]["persons"]
    assert list(persons.index) == list(frame.index)
    silent = persons.iloc[[0, 249, 499]][["n", "score", "score_se"]]
    np.testing.assert_allclose(silent, [[0, 0, 1]] * 3, atol=1e-3)


def test_scoring_matches_items_by_name():
    frame = answers()
    scores = fitted(frame)[0]["persons"]["score"]
    assert scored(frame[7:8])["score"].item() == pytest.approx(scores.iloc[7])
    np.testing.assert_allclose(scored(frame.iloc[:, ::-1])["score"], scores)
    assert scored(frame.drop(columns="i04")).equals(scored(frame.assign(i04=None)))
    frame.assign(extra=1).to_csv("extra.csv")
    assert "'extra'" in refusal("score out/fit.nc extra.csv --out other.csv")
    np.testing.assert_allclose(scored(frame.assign(extra=1), "--items i??")["score"], scores)


@pytest.mark.parametrize(("n_items", "se"), [(300, 0.099), (2000, 0.099 * (300 / 2000) ** 0.5)])
def test_long_tests_are_scored_precisely(n_items, se):
    items = true_items(n_items).assign(a=1.5, b=np.linspace(-2, 2, n_items))
    items.to_csv("table.csv")
    person = (items[["b"]] < 0).astype(int).T.rename_axis("id")
    scores = scored(person, "--person id", "table.csv")
    np.testing.assert_allclose(scores[["score", "score_se"]], [[0, se]], atol=1e-3)


def test_counts_are_repeated_rows():
    patterns = answers().value_counts(sort=False).reset_index(name="times").rename_axis("id")
    counted = fitted(patterns, "--count times", "counted")[0]["items"]
    expanded = fitted(answers())[0]["items"]
    np.testing.assert_allclose(counted[["a", "b", "n"]], expanded[["a", "b", "n"]], atol=0.02)


def test_weights_have_no_units_and_must_be_positive():
    frame = answers().assign(w=np.tile([1.0, 2, 4, 0.5], 125))
    tables, result = fitted(frame, "--weight w")
    scaled = fitted(frame.assign(w=frame["w"] * 1000), "--weight w", "scaled")[0]
    assert "The fit is weighted" in result.stdout
    columns = ["a", "a_se", "b", "b_se"]
    np.testing.assert_allclose(scaled["items"][columns], tables["items"][columns], atol=0.02)
    for bad in (-1, np.nan):
        frame.loc["p0003", "w"] = bad
        frame.to_csv("bad.csv")
        assert "p0003" in refusal("fit bad.csv --person id --weight w --out again")


def test_anchors_free_the_first_group_too():
    true_items(24)[:5].to_csv("anchors.csv")
    frame = booklets((1, 10), (8, 17), (15, 24))
    groups = fitted(frame, "--group land --anchors anchors.csv")[0]["groups"]
    assert groups.loc["A", "mean"] == pytest.approx(0.8, abs=0.15)


def test_groups_without_common_items_are_refused():
    message = refused(booklets((1, 8), (9, 16), (17, 24)), "--group land")
    assert all(f"'{group}'" in message for group in "ABC")
