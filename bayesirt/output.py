"""Where a command's files go: checked before the work, and moved in only when all are whole."""

import errno
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Destination:
    """A folder, and the names in it that belong to one set of results."""

    folder: Path
    names: tuple[str, ...]
    overwrite: bool

    def check(self, inputs: Iterable[str | Path] = ()) -> None:
        """Raise the `OSError` that writing would end in, and leave nothing behind."""
        read = [path for each in inputs if (path := Path(each).expanduser()).exists()]
        for target in filter(Path.exists, (self.folder / name for name in self.names)):
            if not target.is_file():
                raise OSError(errno.EEXIST, "This is not a file. Choose another --out", target)
            if any(map(target.samefile, read)):
                raise OSError(errno.EEXIST, "This file is an input. Choose another --out", target)
            if not self.overwrite:
                fix = "This file exists. Choose another --out, or give --overwrite"
                raise OSError(errno.EEXIST, fix, target)
        with self._scratch() as scratch:
            (scratch / "probe").write_text("Is there room?")

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """A folder to write to. If the block succeeds, its files replace the whole earlier set."""
        with self._scratch() as scratch:
            new, old = scratch / "new", scratch / "old"
            new.mkdir()
            old.mkdir()
            yield new
            self.check()  # Another run may have finished meanwhile.
            with _uninterrupted():
                self._swap(new, old)

    def _swap(self, new: Path, old: Path) -> None:
        moves = [(self.folder / name, old / name) for name in self.names]
        moves += [(new / name, self.folder / name) for name in self.names]
        for name in self.names:
            with suppress(FileNotFoundError):  # Results that were kept private stay so.
                (new / name).chmod((self.folder / name).stat().st_mode)
        done = []
        try:
            for source, target in moves:
                if source.exists():
                    source.replace(target)
                    done.append((source, target))
        except BaseException:
            for source, target in reversed(done):
                target.replace(source)
            raise

    @contextmanager
    def _scratch(self) -> Iterator[Path]:
        """A hidden folder beside the results, so that moving is renaming."""
        missing = [each for each in (self.folder, *self.folder.parents) if not each.exists()]
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".bayesirt-", dir=self.folder) as scratch:
                yield Path(scratch)
        except OSError as error:
            if error.errno == errno.EEXIST and self.folder.is_dir():
                raise
            reason = "it is a file" if error.errno == errno.EEXIST else error.strerror or error
            fault = f"Cannot write to this folder ({reason}). Nothing in it has changed"
            raise OSError(error.errno, fault, self.folder) from error
        finally:
            for folder in missing:
                with suppress(OSError):
                    folder.rmdir()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ignore Ctrl-C for the instant in which the folder holds parts of two sets."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
