"""The speed benchmark's arithmetic and tables. Nothing is timed here."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))

from benchmarks.speed import agreement, efficiency, page, problems  # noqa: E402
from benchmarks.speed.__main__ import measure, parts  # noqa: E402
from benchmarks.speed.bench import Bench  # noqa: E402
from benchmarks.speed.records import Comparison, Measure, Side, restored  # noqa: E402


def normal_draws(seed, mean=0.0, sd=1.0):
    return efficiency.summary({"a": np.random.default_rng(seed).normal(mean, sd, (2, 500, 40))})


@pytest.mark.parametrize(
    ("mean", "sd", "holds"), [(0, 1, True), (0.3, 1, False), (0, 0.7, False), (0, 1.3, False)]
)
def test_posteriors_agree_only_within_monte_carlo_error(mean, sd, holds):
    assert agreement.posteriors(normal_draws(1), normal_draws(2, mean, sd)).holds is holds


@pytest.mark.parametrize(
    ("a", "se", "holds"),
    [(1.04, 0.0104, True), (1.06, 0.01, False), (1, 0.011, False), (np.nan, 0.01, False)],
)
def test_estimates_agree_by_difference_and_errors_by_ratio(a, se, holds):
    ours = {"a_se": np.array([0.01]), "a": np.array([1.0])}
    theirs = {"a_se": np.array([se]), "a": np.array([a])}
    assert agreement.points(ours, theirs, 0.05).holds is holds


def run(seconds, ess, whole=False, kept=100):
    """Two chains of 100 tuning draws at 30 steps, then kept draws at 10."""
    chain = {"seconds": seconds, "steps": np.r_[[30] * 100, [10] * kept], "tune": 100}
    return efficiency.Run([chain, chain], kept, ess, whole)


def test_a_whole_run_counts_its_tuning():
    assert efficiency.rate(run(4, 56, whole=True), []) == (14, "whole")


def test_a_shortened_run_is_charged_less_tuning_than_it_took():
    # The kept draws took 1 of the 4 seconds, and are charged 1.4.
    assert efficiency.rate(run(4, 56), []) == (pytest.approx(40), "shortened")


def test_a_bound_favours_the_peer():
    measured, too_short, untuned = run(4, 56), run(4, 5), run(3, 0, kept=0)
    assert efficiency.rate(too_short, [measured, too_short]) == (pytest.approx(80), "bound")
    for each in too_short, untuned:
        assert efficiency.rate(each, [too_short, untuned]) == (pytest.approx(200 / 1.4), "bound")


@pytest.mark.parametrize(
    ("peers", "ratio", "verdict"),
    [
        ([Side("slow", 90), Side("fast", 30)], "15.0×", "met"),
        ([Side("stopped", 10, "bound"), Side("fast", 10)], "5.00×", "missed"),
        ([Side("stopped", 10, "bound")], "at least 5.00×", "not shown"),
        ([Side("wrong", 30, agrees=False)], "", "answers differ"),
        ([Side("R", None, "skipped"), Side("fast", 30)], "15.0×", "met, without R"),
        ([Side("R", None, "skipped")], "", "skipped"),
    ],
)
def test_the_ratio_is_against_the_fastest_peer(peers, ratio, verdict):
    row = page.targets([Comparison("work", "s", 10, Side("bayesirt", 2), peers)]).split("\n")[-1]
    assert row.endswith(f"| {ratio} | 10× | {verdict} |")


def test_a_target_may_name_its_peer():
    peers = [Side("named", 2), Side("other", 50)]
    record = Comparison("work", "ESS/s", 100, Side("bayesirt", 1000), peers, ["named"])
    assert record.ratio(record.best) == 500
    assert restored("Comparison", json.loads(json.dumps(asdict(record)))) == record


def test_figures_have_three_digits_and_no_exponent():
    assert [page.figure(x) for x in (12345.6, 0.000012345, 2)] == ["12,300", "0.0000123", "2.00"]
    assert page.measures([Measure("x", 1.6, "GB", 1.5)]).endswith("1.60 GB |  | 1.5 GB | missed |")


def test_only_the_text_between_markers_is_rewritten():
    text = page.filled("above <!-- x -->old<!-- /x --> below", {"x": r"new \1"})
    assert text == "above <!-- x -->\n\nnew \\1\n\n<!-- /x --> below"
    assert page.filled(text, {"x": r"new \1"}) == text
    with pytest.raises(ValueError, match="<!-- y -->"):
        page.filled(text, {"y": ""})


def test_absent_data_are_shown_as_skipped_on_the_page():
    (gap,) = measure("ecpe", Bench("short", None, None, None, None))
    saved = {"ecpe": {"setting": "", "records": [("Gap", asdict(gap))]}}
    text = page.filled((ROOT / "docs" / "speed.md").read_text("utf-8"), parts(saved))
    assert "skipped: ecpe.csv is not in --data" in text


def test_peers_get_only_the_answers_given():
    answers = pd.DataFrame({"r1": [1, np.nan, 0], "m1": [np.nan, 1, 1]})
    flat = problems.flatten(problems.Problem(answers, np.array(["b", "a", "b"]), dimensional=True))
    found = [flat[name].tolist() for name in ("y", "item", "cell", "first", "group")]
    assert found == [[1, 0, 1, 1], [0, 0, 1, 1], [0, 2, 4, 5], [0, 2, 4], [1, 0, 1]]
