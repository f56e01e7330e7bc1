import errno
import inspect
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import answers, fitted, refusal, run, table, true_items

import bayesirt as irt
from bayesirt import fitting, jobs
from bayesirt.model.keywords import FitKeywords, ScoreKeywords

FIT = "fit answers.csv --person id --random-seed 1 --no-report --out out"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answers().to_csv("answers.csv")


@pytest.fixture
def no_sampling(monkeypatch):
    monkeypatch.setattr(fitting, "fit", lambda *_, **__: pytest.fail("Sampling started."))


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_the_files_hold_what_python_gives():
    result = run(
        "fit answers.csv --person id --family lds --random_seed 1 --ci-prob 0.95 --out out"
    )
    assert sorted(contents()) == sorted(jobs.FIT_FILES)
    assert result.stderr == ""
    fit = irt.fit(irt.Model(irt.read("answers.csv", person="id"), "lds"), random_seed=1)
    for name in ("items", "groups", "persons"):
        expected, found = getattr(fit, name)(ci_prob=0.95), table(f"out/{name}.csv")
        numbers = expected.select_dtypes("number")
        assert list(found.index) == list(expected.index)
        np.testing.assert_array_equal(found[numbers.columns], numbers)
        assert set(zip(found["metric"], found["ci_prob"], strict=True)) == {("delta", 0.95)}
    assert irt.load("out/fit.nc").items().equals(fit.items())
    first = fit.items(ci_prob=0.95).iloc[0]
    assert f"[{first.beta_lower:.3f}, {first.beta_upper:.3f}]" in result.stdout
    assert "The fit is unweighted" in result.stdout


def test_groups_are_printed_by_rank_on_the_chosen_metric():
    frame = answers(600, mean=np.tile([-1, 1, 0], 200)).assign(land=["low", "high", "mid"] * 200)
    tables, result = fitted(frame, "--group land --metric 'Linear(500, sd=100)' --cut 500 --rank")
    rows = result.stdout.split("Groups on the linear metric\n")[1].splitlines()[1:4]
    assert [row.split()[0] for row in rows] == ["high", "mid", "low"]
    assert f"{tables['groups'].loc['high', 'mean']:.1f}" in rows[0]
    assert tables["groups"]["mean"].mean() == pytest.approx(500)
    np.testing.assert_allclose(tables["items"]["location"], 500 + 100 * tables["items"]["b"])
    assert {"p_above", "rank"} <= set(tables["persons"])


@pytest.mark.parametrize(
    ("keywords", "functions"),
    [
        (FitKeywords, [irt.read, irt.read_long, irt.Model, irt.fit, irt.Fit.groups]),
        (FitKeywords, [irt.Fit.persons]),
        (ScoreKeywords, [irt.score]),
    ],
)
def test_every_python_keyword_is_a_keyword_here(keywords, functions):
    names = {name for each in functions for name in inspect.signature(each).parameters}
    positional = {"self", "source", "model", "calibration", "data", "reading"}
    assert names - positional <= set(keywords.model_fields)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--family 4pl", "family='4pl'"),
        ("--group country", "'country'"),
        ("--metric phi", "metric='phi'"),
        ("--metric tau --cut 50", "from 0 to 1"),
        ("--metric tau --dimensions x=i0*,y=i0[6-9],i1*", "cross-loadings"),
        ("--ci-prob 95", "between 0 and 1"),
        ("--method map", "method='map'"),
        ("--estimand all", "estimand='all'"),
        ("--codes 9", "NAME=VALUE"),
        ("--priors slope=1", "'slope'"),
        ("--anchors nothing.csv", "nothing.csv"),
        ("--dataset lsat7", "either"),
        ("--out answers.csv", "it is a file"),
        ("--out answers.csv/below", "Cannot write"),
    ],
)
def test_bad_input_is_refused_in_one_line_before_sampling(flags, cause, no_sampling):
    assert cause in refusal(f"{FIT} {flags}")
    assert os.listdir() == ["answers.csv"]


def test_a_fit_that_did_not_converge_is_written_and_says_so():
    line = "fit answers.csv --person id --random-seed 1 --draws 5 --chains 2 --tune 1 --out out"
    result = run(line, code=3)
    (warning,) = result.stderr.splitlines()
    assert warning.startswith("Warning: The fit did not converge")
    assert sorted(contents()) == sorted(jobs.FIT_FILES)
    assert "did not converge: do not report" in Path("out/report.html").read_text()
    assert "did not converge" in run("score out/fit.nc answers.csv --out scores.csv").stderr


def test_results_are_replaced_only_when_asked_and_then_as_a_set():
    Path("out").mkdir()
    run(FIT)
    Path("out/notes.txt").write_text("mine")
    Path("out/report.html").write_text("of the earlier fit")
    Path("out/persons.csv").chmod(0o600)
    before = contents()
    assert "--overwrite" in refusal(FIT)
    assert contents() == before
    run(f"{FIT} --overwrite --random-seed 2")
    after = contents()
    assert sorted(after) == ["fit.nc", "groups.csv", "items.csv", "notes.txt", "persons.csv"]
    assert after["notes.txt"] == b"mine"
    assert after["items.csv"] != before["items.csv"]
    assert Path("out/persons.csv").stat().st_mode & 0o777 == 0o600


def test_an_input_is_never_overwritten(no_sampling):
    answers().to_csv("persons.csv")
    assert "is an input" in refusal("fit persons.csv --person id --out . --overwrite")
    true_items().to_csv("table.csv")
    assert "is an input" in refusal("score table.csv answers.csv --out answers.csv --overwrite")


def full_disk(*_, **__):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def ctrl_c(*_, **__):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("owner", "step", "fault", "code"),
    [
        (fitting, "fit", ctrl_c, 130),
        (jobs, "write_csv", ctrl_c, 130),
        (jobs, "write_csv", full_disk, 2),
    ],
)
def test_a_failure_leaves_earlier_results_whole(owner, step, fault, code, monkeypatch):
    run(FIT)
    before = contents()
    monkeypatch.setattr(owner, step, fault)
    assert len(run(f"{FIT} --random-seed 2 --overwrite", code).stderr.splitlines()) == 1
    assert contents() == before
    run(f"{FIT} --out new/folder", code)
    assert not Path("new").exists()


def test_a_failure_while_moving_in_is_undone(monkeypatch):
    run(FIT)
    before, replace = contents(), Path.replace

    def failing(source, target):
        last = (source.parent.name, source.name) == ("new", "persons.csv")
        return full_disk() if last else replace(source, target)

    monkeypatch.setattr(Path, "replace", failing)
    assert os.strerror(errno.ENOSPC) in refusal(f"{FIT} --random-seed 2 --overwrite")
    assert contents() == before


def test_an_unwritable_folder_is_found_before_sampling(no_sampling, monkeypatch):
    def denied(*_, **__):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr(os, "mkdir", denied)
    assert "out: Cannot write to this folder (Permission denied)" in refusal(FIT)


@pytest.mark.filterwarnings("default:There is no report")
def test_a_fault_in_the_report_does_not_cost_the_fit(monkeypatch):
    monkeypatch.setattr("jinja2.Template.render", lambda *_: 1 / 0)
    assert "There is no report" in run(f"{FIT} --report").stderr
    assert sorted(contents()) == ["fit.nc", "groups.csv", "items.csv", "persons.csv"]


def test_ctrl_c_stops_a_real_run():
    line = f"{FIT} --sampler nuts --draws 500000".split()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    restored = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.default_int_handler)}
    with subprocess.Popen(
        [Path(sys.executable).with_name("bayesirt"), *line], **pipes, **restored
    ) as process:
        assert process.stdout.readline() == "Responses\n"
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=300)[1]
    assert (process.returncode, os.listdir()) == (130, ["answers.csv"])
    assert "Traceback" not in errors


def test_scores_from_a_saved_fit_apply_its_key_and_codes():
    raw = answers().replace({1: "B", 0: "C"})
    raw.iloc[::7, 3] = 9
    key = ",".join(f"{item}=B" for item in raw)
    tables, _ = fitted(raw, f"--key {key} --codes 9=NA")
    assert run("score out out.csv --out scores.csv").stderr == ""
    pd.testing.assert_frame_equal(table("scores.csv"), tables["persons"])
    assert "--overwrite" in refusal("score out/fit.nc out.csv --out scores.csv")
    assert ".csv" in refusal("score out/fit.nc out.csv --out scores.xlsx")
    assert "missing.nc" in refusal("score missing.nc out.csv --out other.csv")


def test_scores_from_an_item_table_are_the_posterior_means():
    true_items().to_csv("table.csv")
    run("score table.csv answers.csv --person id --trait 'Normal(0.5, 2)' --cut 0 --out s.csv")
    theta = np.linspace(-14, 14, 4000)
    p = 1 / (1 + np.exp(-1.2 * (theta - true_items()[["b"]].to_numpy())))
    right = answers().to_numpy(float)
    mass = np.exp(right @ np.log(p) + (1 - right) @ np.log1p(-p) - (theta - 0.5) ** 2 / 8)
    mass /= mass.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(table("s.csv")["score"], mass @ theta, atol=1e-3)
    np.testing.assert_allclose(table("s.csv")["p_above"], mass @ (theta > 0), atol=3e-3)


@pytest.mark.parametrize(
    ("line", "code", "unwanted"),
    [
        ("fit --help", 0, "pandas"),
        ("fit answers.csv --out out", 2, "pytensor"),
        ("score table.csv answers.csv --person id --out scores.csv", 0, "pytensor"),
    ],
)
def test_what_needs_no_pymc_does_not_import_it(line, code, unwanted):
    true_items().to_csv("table.csv")
    command = [sys.executable, "-X", "importtime", "-m", "bayesirt", *line.split()]
    result = subprocess.run(command, capture_output=True, text=True)
    imported = {row.split("|")[-1].strip() for row in result.stderr.splitlines()}
    assert result.returncode == code
    assert "typer" in imported
    assert not imported & {"pymc", unwanted}
