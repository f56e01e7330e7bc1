"""Spread independent pieces of work over the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def available_cores() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel[T, R](
    work: Callable[[T], R], pieces: Iterable[T], cores: int | None = None
) -> list[R]:
    """`[work(piece) for piece in pieces]` on threads. An interrupt drops the waiting pieces."""
    pieces, cores = list(pieces), cores or available_cores()
    if min(len(pieces), cores) <= 1:
        return list(map(work, pieces))
    pool = ThreadPoolExecutor(cores)
    try:
        return list(pool.map(work, pieces))
    finally:
        pool.shutdown(cancel_futures=True)


def slices(length: int, size: int) -> list[slice]:
    """Consecutive pieces of at most this size."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
