"""Show what a fit is doing, and time it."""

import sys
import time
import warnings
from collections import Counter
from typing import Any

from tqdm import TqdmWarning

with warnings.catch_warnings(action="ignore", category=TqdmWarning):
    from tqdm.auto import tqdm  # Without widgets, a notebook gets the text bar.

_PLAIN = "{desc}"
_COUNTED = "{desc}: {percentage:3.0f}%|{bar}| [{elapsed}<{remaining}]"


class Progress:
    """One bar, renamed for each stage. It shows in notebooks and terminals, but not in a pipe."""

    def __init__(self, shown: bool) -> None:
        shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
        in_notebook = hasattr(shell, "kernel")
        stream = sys.stdout if in_notebook else sys.stderr
        watched = in_notebook or bool(stream and stream.isatty())
        self._bar = tqdm(file=stream, bar_format=_PLAIN, leave=False) if shown and watched else None
        self.seconds: Any = Counter()
        self._stage, self._since = "", time.perf_counter()

    def stage(self, name: str, total: int | None = None) -> None:
        """End the current stage and begin another, perhaps with a known number of steps."""
        now = time.perf_counter()
        if self._stage:
            self.seconds[self._stage] += now - self._since
        self._stage, self._since = name, now
        if self._bar is not None:
            self._bar.bar_format = _COUNTED if total else _PLAIN
            self._bar.set_description_str(name.capitalize() + "..." * (not total), refresh=False)
            self._bar.reset(total or 1)

    def reach(self, done: int) -> None:
        """This many of the stage's steps are done."""
        if self._bar is not None:
            self._bar.update(done - self._bar.n)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
