import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import answers, refusal, run, table, true_items
from hypothesis import given, settings
from hypothesis import strategies as st

import bayesirt as irt
from bayesirt.model import files, notation
from bayesirt.model.keywords import Scoring

MODELS = Path(__file__).parents[1] / "models"
HEAD = 'data = "answers.csv"\nperson = "id"\n'


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    """The files lie in a folder that is not the current one."""
    monkeypatch.chdir(tmp_path)
    os.mkdir("study")
    answers().to_csv("study/answers.csv")


def keywords_of(text, **flags):
    Path("study/model.toml").write_text(text, "utf-8")
    return files.load_keywords("study/model.toml", flags)


def model_of(text, **flags):
    keywords = keywords_of(text, **flags)
    return files.build_model(keywords, files.read_data(keywords))


@pytest.mark.parametrize("path", sorted(MODELS.glob("*.toml")), ids=lambda path: path.stem)
def test_every_shipped_file_runs(path):
    result = run(f"fit '{path}' --out out")
    assert result.stderr == ""
    assert "Converged: yes" in result.stdout
    assert 10_000 < Path("out/report.html").stat().st_size < 5_000_000
    assert np.isfinite(table("out/persons.csv")["score"]).all()


def test_the_shipped_files_cover_every_family_and_trait():
    shipped = [files.load_keywords(path, {}) for path in MODELS.glob("*.toml")]
    assert {each.family for each in shipped} == {"1pl", "2pl", "3pl", "lds1", "lds2", "lds3"}
    assert {each.trait for each in shipped} >= {"normal", "logit-normal", "beta", "loglinear"}


def test_the_shipped_anchors_are_step_one_by_maximum_likelihood():
    keywords = files.load_keywords(MODELS / "pisa2006_step1_calibration.toml", {})
    items = irt.mml(files.build_model(keywords, files.read_data(keywords))).items()
    anchors = table(MODELS / "pisa2006_anchors.csv")
    np.testing.assert_allclose(anchors, items.loc[anchors.index, ["a", "b"]], atol=5e-4)
    # The first row of Table A1 in Robitzsch (2021).
    np.testing.assert_allclose(anchors.loc["R055Q01"], [1.395, -1.486], atol=0.003)


def test_paths_are_relative_to_the_file():
    frame = answers().replace({1: "B", 0: "C"}).assign(w=1.0)
    frame.to_csv("study/answers.csv")
    pd.Series("B", true_items().index, name="key").to_csv("study/key.csv")
    pd.DataFrame({"r1": 0.5, "r2": 1.5}, frame.index).to_csv("study/replicates.csv")
    true_items()[:3].to_csv("study/anchors.csv")
    text = """weight = "w"
        key = "key.csv"
        replicates = "replicates.csv"
        replicate_method = "fay"
        anchors = "anchors.csv"
        metric = "TrueScore('anchors.csv')"
    """
    model = model_of(HEAD + text)
    np.testing.assert_array_equal(model.data.to_matrix(), answers().to_numpy(int))
    assert model.data.design.replicates.shape == (500, 2)
    assert list(model.specification.anchors.index) == ["i01", "i02", "i03"]
    metric = files.with_objects(keywords_of(HEAD + text).given(Scoring))["metric"]
    assert len(metric.table.items) == 3


def test_flags_override_the_file():
    text = 'dataset = "lsat7"\nfamily = "1pl"\n[priors]\na = 2\nb = "Normal(mu=0, sigma=1)"'
    flags = {"data": "study/answers.csv", "person": "id", "family": "2pl", "priors": {"a": "1.5"}}
    model = model_of(text, **flags)
    assert (model.data.n_items, model.specification.family) == (12, "2pl")
    assert model.specification.priors == {"a": 1.5, "b": irt.Prior("Normal", mu=0, sigma=1)}


@pytest.mark.parametrize(
    "prior",
    [
        '"LogNormal(mu=Normal(mu=-0.5, sigma=1), sigma=0.5)"',
        '{distribution="LogNormal", mu={distribution="Normal", mu=-0.5, sigma=1}, sigma=0.5}',
    ],
)
def test_priors_are_text_or_tables(prior):
    expected = irt.Prior("LogNormal", mu=irt.Prior("Normal", mu=-0.5, sigma=1), sigma=0.5)
    assert model_of(f"{HEAD}priors.a = {prior}").priors["a"] == expected


@pytest.mark.parametrize(
    "trait", ['"Beta(4, 2)"', '"beta(beta=2, alpha=4)"', '{name = "beta", alpha = 4, beta = 2}']
)
def test_a_trait_may_be_stated(trait):
    specification = model_of(f"{HEAD}trait = {trait}").specification
    assert (specification.trait, specification.stated) == (irt.traits.Beta(4, 2), True)


def test_dimensions_are_lists_or_a_q_matrix():
    items = true_items().index
    expected = {"x": tuple(items[:6]), "y": tuple(items[5:])}
    q_matrix = pd.DataFrame({name: items.isin(own) * 1 for name, own in expected.items()}, items)
    q_matrix[::-1].to_csv("study/q.csv")
    for value in ('{x = "i0[1-6]", y = ["i0[6-9]", "i1?"]}', '"q.csv"'):
        found = model_of(f"{HEAD}dimensions = {value}").specification.dimensions
        assert {name: tuple(sorted(own)) for name, own in found.items()} == expected


def test_a_file_as_windows_saves_it():
    text = (
        '\ufeffSource = "answers.csv"\r\nPerson = "id"\r\nrandom-seed = 3\r\ncodes = {9 = "None"}'
    )
    keywords = keywords_of(text)
    assert (keywords.random_seed, files.read_data(keywords).reading.codes) == (3, {9: None})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('famly = "1pl"', "Did you mean 'family'?"),
        ("family = 2pl", "line 3"),
        ('draws = "many"', "draws='many'"),
        ("items = [[1]]", "items=[[1]]"),
        ('Person = "id"', "person twice"),
        ("[codes]\n9 = 0\nrandom_seed = 1", "'random_seed' stands under [codes]"),
        ('[model]\nfamily = "1pl"', "[model]"),
        ('trait = "Beta(1, 2, 3)"', "Beta takes 'alpha', 'beta'"),
        ('trait = "Beta(-1, 2)"', "positive"),
        ('trait = "Linear(1, 2)"', "trait="),
        ('metric = "Beta(1, 2)"', "metric="),
        ("trait = {alpha = 1}", "lacks its kind"),
        ('priors.a = "LogNormal(0, 1)"', "Normal(mu=0, sigma=2)"),
        ("priors.a = {distribution = 3}", "prior of a"),
        ("priors.a = {mu = 3}", "prior of a"),
        ('priors.a = "LogNormal(mean=0)"', "prior of a"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    Path("study/model.toml").write_text(HEAD + text)
    assert cause in refusal("fit study/model.toml --dry-run")


def test_bundled_data_take_no_reading_keywords():
    assert model_of('dataset = "lsat7"\nitems = "Item[1-4]"').data.n_items == 4
    with pytest.raises(irt.ModelError, match="'weight' cannot apply"):
        model_of('dataset = "lsat7"\nweight = "w"')


@pytest.mark.parametrize("keyword", ["trait", "metric", "priors.a"])
@pytest.mark.parametrize(
    "code",
    ["open('ran', 'w')", "Normal(mu=open(file='ran', mode='w'))", "(lambda: open('ran', 'w'))()"],
)
def test_a_file_cannot_run_code(keyword, code):
    Path("study/model.toml").write_text(f'{HEAD}{keyword} = "{code}"')
    refusal("fit study/model.toml --dry-run")
    assert os.listdir() == ["study"]


words = st.text("abcXYZ019_*. ", min_size=1).map(str.strip).filter(bool)


@settings(derandomize=True, max_examples=50)
@given(st.dictionaries(words, words | st.lists(words, min_size=2), min_size=1))
def test_a_table_survives_being_written_as_flags(entries):
    pairs = [f"{k}={x if isinstance(x, str) else ','.join(x)}" for k, x in entries.items()]
    assert notation.as_table(pairs, "x") == notation.as_table([",".join(pairs)], "x") == entries
