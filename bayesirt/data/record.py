"""The record of how a table was read, kept so that new persons can be read the same way."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

type Value = int | float | str
"""A cell's meaning: a number however it was spelled, or text in lower case."""


@dataclass(frozen=True)
class Reading:
    """The columns that had a role, and the codes and key that made the answers 0 and 1.

    `item` and `response` are set for a long table. `ignored` lists the other columns that are
    not items, or no longer. `keyed_zeros` says whether 0 was among the raw answers that the key
    marked, which tells raw choices from answers that are scored already.
    """

    person: str | None = None
    group: str | None = None
    count: str | None = None
    weight: str | None = None
    cluster: str | None = None
    stratum: str | None = None
    item: str | None = None
    response: str | None = None
    ignored: tuple[str, ...] = ()
    codes: dict[Value, Value | None] = field(default_factory=dict)
    key: dict[str, Value] = field(default_factory=dict)
    keyed_zeros: bool = False

    @property
    def other_columns(self) -> tuple[str, ...]:
        """The columns, apart from person and group, that are known not to be items."""
        named = (self.count, self.weight, self.cluster, self.stratum)
        return (*filter(None, named), *self.ignored)

    def to_json(self) -> str:
        """Write as JSON. Codes go as pairs, because JSON would turn numeric keys into text."""
        return json.dumps(asdict(self) | {"codes": list(self.codes.items())})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote."""
        fields = json.loads(text)
        fields["codes"] = dict(fields["codes"])
        fields["ignored"] = tuple(fields["ignored"])
        return cls(**fields)
