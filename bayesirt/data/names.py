"""Find the columns, items and groups that a user names."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any
from unicodedata import normalize

from bayesirt.errors import DataError, listing


def folded(name: object) -> str:
    """A name without the differences that people overlook: letter case and padding."""
    return normalize("NFKC", str(name)).strip().casefold()


def as_list(names: Any) -> list[Any]:
    """One name or several, as a list."""
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)


class Names:
    """Look names up exactly or, where that leaves no doubt, in any letter case."""

    def __init__(self, names: Iterable[object], kind: str = "column") -> None:
        self.names = [str(name) for name in names]
        self.kind = kind
        self._exact = {name: position for position, name in enumerate(self.names)}
        self._loose: dict[str, int | None] = {}
        for position, name in enumerate(map(folded, self.names)):
            self._loose[name] = None if name in self._loose else position

    def find(self, name: object) -> int | None:
        """The position of a name, or None."""
        position = self._exact.get(str(name))
        return self._loose.get(folded(name)) if position is None else position

    def position(self, name: object, option: str) -> int:
        """The position of a name that the keyword `option` gave."""
        position = self.find(name)
        if position is None:
            raise self.unknown([name], option)
        return position

    def match(self, patterns: Any, option: str) -> list[int]:
        """The positions of names and globs, once each, in the order given."""
        found = [(pattern, self._matches(str(pattern))) for pattern in as_list(patterns)]
        if unknown := [pattern for pattern, positions in found if not positions]:
            raise self.unknown(unknown, option)
        return list(dict.fromkeys(position for _, positions in found for position in positions))

    def unknown(self, names: Sequence[object], option: str) -> DataError:
        """The error for names that match nothing."""
        close = get_close_matches(str(names[0]), self.names, n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        return DataError(
            f"{option}= names {listing(names)}, but the data have no such {self.kind}.{guess} "
            f"The {self.kind}s are {listing(self.names, 12)}."
        )

    def _matches(self, pattern: str) -> list[int]:
        if (position := self.find(pattern)) is not None:
            return [position]
        exact = [i for i, name in enumerate(self.names) if fnmatchcase(name, pattern)]
        loose = folded(pattern)
        return exact or [i for i, name in enumerate(self.names) if fnmatchcase(folded(name), loose)]
