"""Time and memory of work in this process."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The wall time of a call, and its result."""
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def typical(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median time after one call that warms the caches, and the last result."""
    result, times = work(), []
    for _ in range(repeats):
        seconds, result = timed(work)
        times.append(seconds)
    return statistics.median(times), result


def peak_memory() -> float:
    """The most gigabytes held since the last reset. getrusage would count the parent's too."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def reset_peak_memory() -> None:
    """Let the peak start again from what is held now."""
    Path("/proc/self/clear_refs").write_text("5")
