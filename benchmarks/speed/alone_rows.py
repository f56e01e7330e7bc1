"""Memory, growth with size, and what follows a fit: rows with no peer."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from scipy.special import expit

import bayesirt as irt

from . import problems
from .bench import Bench, call, run, scratch
from .records import Measure

TIMES_THE_FIT = {"irt.check": 3, "irt.loo": 3, "irt.sensitivity": 3, "irt.report": 5}


def survey_design(bench: Bench) -> list[Measure]:
    task = {"few": bench.budget == "smoke", "repeats": bench.repeats}
    plain, weighted = (call("alone.pisa_fit", task | {"design": x}) for x in (False, True))
    return [
        Measure("PISA 2006, unweighted: peak memory", plain["memory"], "GB", 1.5),
        Measure("PISA 2006, design-based: peak memory", weighted["memory"], "GB", 1.5),
        _ratio("PISA 2006, design-based fit over unweighted", weighted, plain, "seconds", 2),
    ]


def results(bench: Bench) -> list[Measure]:
    with scratch() as folder:
        found = call("alone.pisa_results", {"few": bench.budget == "smoke", "folder": folder})
        size = (folder / "report.html").stat().st_size / 1e6
    fit = found.pop("fit")
    return [
        *(
            _ratio(f"`{name}` over the fit", x, fit, "seconds", TIMES_THE_FIT.get(name, 1))
            for name, x in found.items()
        ),
        *(
            Measure(f"`{name}`: peak memory", found[name]["memory"], "GB", 2)
            for name in ("irt.check", "irt.loo", "irt.sensitivity")
        ),
        Measure("Size of the PISA 2006 report", size, "MB", 5),
    ]


def ten_times(bench: Bench) -> list[Measure]:
    real = problems.pisa2006(bench)
    with scratch() as folder:
        files = [_like_pisa(real, share, folder) for share in (0.1, 1, 10)]
        warm_up = files[bench.budget == "smoke"]
        one, ten = (call("alone.stages", {"file": x, "warm_up": warm_up}) for x in files[1:])
    return [
        _ratio(f"Ten times PISA over PISA, {stage}: {label}", ten[stage], one[stage], field, 12)
        for stage in one
        for field, label in (("seconds", "time"), ("memory", "peak memory"))
    ]


def _like_pisa(real: problems.Problem, share: float, folder: Path) -> Path:
    """PISA's countries and booklets with new answers, since copied rows would merge for free."""
    rng, (n, items) = np.random.default_rng(1), real.answers.shape
    rows = rng.integers(n, size=int(n * share))
    country, names = pd.factorize(real.group[rows], sort=True)
    a, b, mean = rng.lognormal(0.2, 0.3, items), rng.normal(size=items), rng.normal(size=len(names))
    theta = rng.normal(0.3 * mean[country])
    columns = {"student": np.arange(len(rows)), "country": names[country]}
    for k, (name, given) in enumerate(real.answers.items()):
        right = rng.random(len(rows)) < expit(a[k] * (theta - b[k]))
        columns[name] = pa.array(right.astype(np.int8), mask=given.isna().to_numpy()[rows])
    pyarrow.csv.write_csv(pa.table(columns), file := folder / f"pisa_{share}.csv")
    return file


def long_table(bench: Bench) -> list[Measure]:
    size = {"persons": bench.persons(50_000), "items": 60 if bench.budget == "smoke" else 2000}
    found, work = call("alone.long_table", size), "Long table, 50,000 × 2,000, 30 answers each"
    return [
        Measure(f"{work}: peak memory", found["memory"], "GB", 2),
        Measure(f"{work}: read and fit", found["seconds"], "s"),
    ]


def command_line(bench: Bench) -> list[Measure]:
    program = Path(sys.executable).with_name("bayesirt")
    name = "lsat7" if bench.budget == "smoke" else "pisa2006"
    file = irt.datasets.path("lsat7.csv" if bench.budget == "smoke" else problems.PISA)
    with scratch() as folder:
        fit = ["fit", "--dataset", name, "--random-seed", "1", "--out", folder, "--overwrite"]
        score = ["score", folder / "fit.nc", file, "--out", folder / "new.csv", "--overwrite"]
        commands = {
            "`bayesirt --help`": ["--help"],
            "`bayesirt fit`, PISA 2006 with its design, all five files": fit,
            "`bayesirt score`, PISA 2006": score,
        }
        # The first run warms the caches.
        times = {k: [run([program, *x])[0] for _ in range(2)] for k, x in commands.items()}
    return [Measure(f"{work}: whole process", x[1], "s") for work, x in times.items()]


def _ratio(work: str, above: dict, below: dict, field: str, limit: float) -> Measure:
    unit = "s" if field == "seconds" else "GB"
    note = f"{above[field]:.2f} {unit} over {below[field]:.2f} {unit}"
    return Measure(work, above[field] / below[field], "×", limit, note)
