"""Run bayesirt and its peers, one process at a time, and write the tables of docs/speed.md."""

import argparse
import json
import os
import platform
import shutil
import sys
import time
import traceback
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from . import page
from .bench import CACHE, ROOT, Absent, Bench, Failed, gigabytes
from .peers import stan_nuts
from .records import Gap, restored
from .rows import ALONE, BESIDE_PEERS, ROWS

BUDGETS = (
    "full: peers tune themselves, for up to ten minutes each (hours in all). short: about 18 "
    "minutes. smoke: tiny data, to try the set-up; docs/speed.md is left alone."
)


def options() -> argparse.Namespace:
    def path(text: str) -> Path:
        # Not resolved: a virtual environment's python is a link out of it.
        return Path(text).expanduser().absolute()

    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    add = parser.add_argument
    add("--data", type=path, help="the folder of the data sets that are not bundled")
    add("--budget", choices=["full", "short", "smoke"], default="full", help=BUDGETS)
    add("--only", nargs="+", choices=ROWS, metavar="ROW", help=f"redo some of: {', '.join(ROWS)}")
    add("--peer-python", type=path, default=str(ROOT / ".venv-peers" / "bin" / "python"))
    add("--rscript", type=path, default=shutil.which("Rscript"), help="default: on the PATH")
    add("--cmdstan", type=path, default=os.environ.get("CMDSTAN"), help="default: $CMDSTAN")
    return parser.parse_args()


def machine() -> str:
    """The hardware and software, in a few words."""
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor.strip(': \t') or platform.machine()} "
        f"with {gigabytes('MemTotal'):.0f} GB of memory, {platform.system()}, "
        f"Python {platform.python_version()}, bayesirt {version('bayesirt')}"
    )


def measure(name: str, bench: Bench) -> list:
    """A row's records. One that fails does not cost the others."""
    work = getattr(ROWS[name], "work", f"`{name}`")
    try:
        return ROWS[name](bench)
    except Absent as error:
        return [Gap(work, f"skipped: {error}")]
    except Exception as error:
        traceback.print_exc()
        return [Gap(work, f"failed: {error if isinstance(error, Failed) else 'see the log'}")]


def parts(saved: dict) -> dict[str, str]:
    """What goes between the page's markers."""
    beside, alone = (
        [restored(*x) for name in names if name in saved for x in saved[name]["records"]]
        for names in (BESIDE_PEERS, ALONE)
    )
    return {
        "machine": " ".join(dict.fromkeys(row["setting"] for row in saved.values())),
        "targets": page.targets(beside),
        "alone": page.measures(alone),
        "details": page.details(beside),
    }


def main() -> int:
    given = vars(options())
    only, bench = given.pop("only"), Bench(**given)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    # These would hold one side or the other to slower BLAS kernels, or to compiling its imports.
    for name in "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE":
        os.environ.pop(name, None)
    CACHE.mkdir(parents=True, exist_ok=True)
    if bench.cmdstan and bench.cmdstan.exists():
        stan_nuts.build(bench.cmdstan, CACHE)
    smoke, manual = bench.budget == "smoke", ROOT / "docs" / "speed.md"
    store = CACHE / ("smoke.json" if smoke else "results.json")
    saved = json.loads(store.read_text()) if only and store.exists() else {}
    failed = False
    for name in only or ROWS:
        began, records = time.perf_counter(), measure(name, bench)
        saved[name] = {
            "setting": f"Measured with `--budget {bench.budget}` on {machine()}.",
            "seconds": time.perf_counter() - began,
            "records": [(type(x).__name__, asdict(x)) for x in records],
        }
        store.write_text(json.dumps(saved, indent=1))
        text = page.filled(manual.read_text("utf-8"), parts(saved))
        (CACHE / "smoke.md" if smoke else manual).write_text(text, "utf-8")
        shown = parts({name: saved[name]})
        tables = [shown["alone"]] if name in ALONE else [shown["targets"], shown["details"]]
        print(f"{name}: {saved[name]['seconds']:.0f} s", *tables, "", sep="\n", flush=True)
        failed |= any(x.verdict.startswith("failed") for x in records)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
