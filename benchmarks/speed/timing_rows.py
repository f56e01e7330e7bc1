"""Time to an answer, beside point estimates, scorers and a hand-written script."""

import json
import math
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayesirt as irt

from . import agreement, problems
from .bench import Absent, Bench, Failed, OutOfMemory, Stopped, call, run, scratch
from .records import Comparison, Side

HERE = Path(__file__).parent
ESS = 1000


def countries(bench: Bench) -> list[Comparison]:
    """PISA 2006 from its file, warm and on the first run."""
    with scratch() as folder:
        file = irt.datasets.path(problems.PISA)
        if bench.budget == "smoke":
            frame, file = pd.read_csv(file), folder / "pisa.csv"
            frame[frame["country"].isin(["GRC", "ISL", "KOR"])][::3].to_csv(file, index=False)
        warm = call("ours.countries", {"file": file, "repeats": bench.repeats})
        caches = {
            "NUMBA_CACHE_DIR": str(folder / "numba"),
            "PYTENSOR_FLAGS": f"base_compiledir={folder / 'pytensor'}",
            "XDG_CACHE_HOME": str(folder / "cache"),
        }
        cold = call("ours.countries", {"file": file, "repeats": 0}, env=caches)
        peers = {
            "mirt (PyPI)": lambda _: bench.peer("point_estimates.mirt_groups", file=file),
            "mirt (R)": partial(_in_r, bench, "mirt", "groups", [file]),
            "TAM": partial(_in_r, bench, "TAM", "groups", [file]),
        }
        sides = _race(bench, peers, warm["values"], 0.03, lambda x: problems.standardised(**x))
    work = "PISA 2006, file to ESS 1,000"
    return [
        Comparison(f"{work}, warm cache", "s", 10, _converged(warm), sides),
        Comparison(f"{work}, first run", "s", 2, _converged(cold), sides),
    ]


def pooled_mml(bench: Bench) -> list[Comparison]:
    answers = problems.pisa2006(bench).answers.to_numpy(float)
    return _mml(bench, "`irt.mml` with SEs, pooled PISA 2006", answers)


def simulated_mml(bench: Bench) -> list[Comparison]:
    answers = problems.simulated(bench.persons(50_000), 100)[0].astype(float)
    return _mml(bench, "`irt.mml` with SEs, 50,000 × 100", answers)


def _mml(bench: Bench, work: str, answers: np.ndarray) -> list[Comparison]:
    ours = call("ours.mml", {"answers": answers, "repeats": bench.repeats})
    repeats = 3 if bench.budget == "full" else 0
    estimate = partial(bench.peer, "point_estimates.theta_mml", answers=answers, repeats=repeats)

    def theta(_: float) -> dict:
        try:
            return estimate(errors=True)
        except OutOfMemory:
            note = "without SEs, for which it ran out of memory"
            return estimate(errors=False) | {"kind": "bound", "note": note}

    sides = _race(bench, {"theta-irt": theta}, ours["values"], 0.05)
    return [Comparison(work, "s", 2, Side("bayesirt", ours["seconds"]), sides)]


def scoring(bench: Bench) -> list[Comparison]:
    """EAPs of a million persons who answered 30 items."""
    answers, a, b = problems.simulated(bench.persons(1_000_000), 30)
    task = {"answers": answers, "a": a, "b": b, "repeats": bench.repeats}
    ours = call("ours.scores", task)
    with scratch() as folder:
        files = [folder / "answers.bin", folder / "items.csv"]
        files[0].write_bytes(answers.tobytes("F"))
        pd.DataFrame({"a": a, "b": b}).to_csv(files[1])
        peers = {
            "theta-irt": lambda _: bench.peer("point_estimates.theta_scores", **task),
            "mirt (PyPI)": lambda _: bench.peer("point_estimates.mirt_scores", **task),
            "mirt (R)": partial(_in_r, bench, "mirt", "scores", files),
            "TAM": partial(_in_r, bench, "TAM", "scores", files),
        }
        sides = _race(bench, peers, ours["values"], 0.05)
    work = "Scoring a million persons on 30 items"
    return [Comparison(work, "s", 3, Side("bayesirt", ours["seconds"]), sides)]


def whole_process(bench: Bench) -> list[Comparison]:
    """Each script runs once to warm its caches and to learn how many draws ESS 1,000 takes."""
    with scratch() as folder:
        file = folder / "lsat7.csv"
        problems.lsat7(bench).answers.to_csv(file, index=False)
        peer = [bench.tool("peer_python"), HERE / "peers" / "lsat7_script.py", file]
        ours, table = _script("bayesirt", [sys.executable, HERE / "lsat7_script.py", file], 1000)
        theirs, other = _script("PyMC + nutpie", peer, 100)
    ours.agrees, found = min(table["ess_bulk"]) >= ESS, agreement.posteriors(table, other)
    theirs.agrees, theirs.check = found.holds, found.text
    if min(other["ess_bulk"]) < ESS:
        theirs.kind = "bound"
    return [Comparison("Whole process, LSAT7 to ESS 1,000", "s", 3, ours, [theirs])]


def _script(name: str, command: list, fewest: int) -> tuple[Side, dict]:
    def attempt(draws: int) -> tuple[float, dict]:
        seconds, output = run([*command, str(draws)])
        return seconds, json.loads(output.splitlines()[-1])

    draws = max(fewest, math.ceil(1000 * ESS / min(attempt(1000)[1]["ess_bulk"])))
    seconds, table = attempt(draws)
    note = f"{draws:,} draws a chain, ESS {min(table['ess_bulk']):,.0f}"
    return Side(name, seconds, note=note), table


def _converged(result: dict) -> Side:
    enough = result["converged"] and result["ess"] >= ESS
    return Side("bayesirt", result["seconds"], note=f"ESS {result['ess']:,.0f}", agrees=enough)


def _race(
    bench: Bench, peers: dict[str, Callable], ours: dict, tolerance: float, align: Callable = dict
) -> list[Side]:
    """Each peer is called with a time limit: under the short budget, the fastest time so far."""
    sides, limit = [], 600.0
    for name, peer in peers.items():
        try:
            result = peer(limit)
        except Stopped:
            sides.append(Side(name, limit, "bound", "stopped"))
        except (Absent, Failed) as error:
            sides.append(Side.missing(name, error))
        else:
            found = agreement.points(ours, align(result.pop("values")), tolerance)
            seconds = result.pop("seconds")
            sides.append(Side(name, seconds, agrees=found.holds, check=found.text, **result))
            if bench.budget == "short":
                limit = min(limit, seconds)
    return sides


def _in_r(bench: Bench, package: str, task: str, files: list[Path], limit: float) -> dict:
    with scratch() as folder:
        out, began, ended = (folder / f"out{suffix}" for suffix in ("", ".began", ".ended"))

        def overdue() -> bool:
            running = began.exists() and not ended.exists()
            return running and time.time() - began.stat().st_mtime > limit

        script = HERE / "peers" / "point_estimates.R"
        run([bench.tool("rscript"), script, package, task, out, *files], overdue=overdue)
        result = json.loads(out.read_text())
        values = {name: np.array(x) for name, x in result["values"].items()}
        return result | {"values": values, "version": began.read_text().strip()}
