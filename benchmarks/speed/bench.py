"""Where everything is, and how a measured process is run."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[2]
CACHE = ROOT / "build" / "speed"
SPARE_GIGABYTES = 1.5


class Absent(Exception):
    """A data set or a peer is not there."""


class Failed(Exception):
    """A process gave no result."""


class OutOfMemory(Failed):
    """A process was stopped before it took the machine's last memory."""


class Stopped(Failed):
    """A process ran past its time."""


@dataclass(frozen=True)
class Bench:
    """The command's options."""

    budget: str
    data: Path | None
    peer_python: Path | None
    rscript: Path | None
    cmdstan: Path | None

    @property
    def repeats(self) -> int:
        """How often a call of a second or so is timed."""
        return {"smoke": 1, "short": 3, "full": 5}[self.budget]

    def persons(self, n: int) -> int:
        """A number of persons, which a smoke test cuts down."""
        return min(n, 520) if self.budget == "smoke" else n

    def file(self, name: str) -> Path:
        """A data set that is not bundled."""
        if self.data is None or not (self.data / name).exists():
            raise Absent(f"{name} is not in --data")
        return self.data / name

    def tool(self, option: str) -> Path:
        """The path that an option gives."""
        path = getattr(self, option)
        if path is None or not path.exists():
            raise Absent(f"no --{option.replace('_', '-')}")
        return path

    def peer(self, function: str, **keywords: Any) -> Any:
        """Call a function of peers/ in the peers' own environment."""
        return call(f"peers.{function}", keywords, self.tool("peer_python"))


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is removed afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def call(function: str, keywords: dict, python: Any = sys.executable, **options: Any) -> Any:
    """The result of a function of this package, called in a fresh process."""
    with scratch() as folder:
        file = folder / "call.pickle"
        file.write_bytes(pickle.dumps(keywords))
        run([python, "-m", f"{__package__}.worker", function, file], **options)
        return pickle.loads(file.read_bytes())


def run(
    command: list, env: dict | None = None, overdue: Callable[[], bool] = lambda: False
) -> tuple[float, str]:
    """A whole process's wall time and output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=ROOT,
            env=os.environ | (env or {}),
            stdout=output,
            stderr=errors,
            process_group=0,
        )
        try:
            _watch(process, overdue)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        seconds = time.perf_counter() - began
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            message = errors.read().strip()
            print(message, file=sys.stderr)
            if "ModuleNotFoundError" in message or "there is no package called" in message:
                raise Absent("not installed")
            raise Failed(f"exit code {process.returncode}")
        return seconds, output.read()


def gigabytes(field: str) -> float:
    """The machine's MemTotal or MemAvailable."""
    return int(Path("/proc/meminfo").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e9


def _watch(process: subprocess.Popen, overdue: Callable[[], bool]) -> None:
    while process.poll() is None:
        if overdue():
            raise Stopped("stopped")
        if gigabytes("MemAvailable") < SPARE_GIGABYTES:
            raise OutOfMemory("out of memory")
        time.sleep(0.02)
