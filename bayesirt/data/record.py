"""The record of how a table was read, kept so that new persons can be read the same way."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self

type Value = int | float | str
"""A cell's meaning: a number however it was spelled, or text in lower case."""


@dataclass(frozen=True)
class Reading:
    """The columns that had a role, and the codes and key that made the answers 0 and 1.

    `item` and `response` are set for a long table. `ignored` lists the columns that had no role
    and that ``items=`` left out.
    """

    person: str | None = None
    group: str | None = None
    count: str | None = None
    weight: str | None = None
    cluster: str | None = None
    stratum: str | None = None
    item: str | None = None
    response: str | None = None
    replicates: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    codes: dict[Value, Value | None] = field(default_factory=dict)
    key: dict[str, Value] = field(default_factory=dict)

    @property
    def other_columns(self) -> tuple[str, ...]:
        """The columns, apart from person and group, that are known not to be items."""
        named = (self.count, self.weight, self.cluster, self.stratum)
        return (*filter(None, named), *self.replicates, *self.ignored)

    def to_json(self) -> str:
        """Write as JSON. Codes go as pairs, because JSON would turn numeric keys into text."""
        return json.dumps(asdict(self) | {"codes": list(self.codes.items())})

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote."""
        fields = json.loads(text)
        fields["codes"] = dict(fields["codes"])
        return cls(**{name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()})
