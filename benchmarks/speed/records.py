"""What a row finds, and the verdict on it."""

from dataclasses import dataclass, field

from .bench import Absent


@dataclass
class Side:
    """One program's figure. A "bound" is better for that program than the truth can be."""

    name: str
    value: float | None
    kind: str = "whole"
    note: str = ""
    version: str = ""
    agrees: bool | None = None
    check: str = ""

    @classmethod
    def missing(cls, name: str, error: Exception) -> "Side":
        return cls(name, None, "skipped" if isinstance(error, Absent) else "failed", str(error))


@dataclass
class Comparison:
    """Ours beside the peers, in "ESS/s" or "s". The target is against the best of `against`."""

    work: str
    unit: str
    target: float
    ours: Side
    peers: list[Side]
    against: list[str] = field(default_factory=list)

    def ratio(self, peer: Side) -> float:
        """How many times faster we are."""
        return peer.value / self.ours.value if self.unit == "s" else self.ours.value / peer.value

    @property
    def rivals(self) -> list[Side]:
        return [peer for peer in self.peers if peer.name in self.against or not self.against]

    @property
    def best(self) -> Side | None:
        """The fastest rival; at a tie, one that was not stopped."""
        timed = [peer for peer in self.rivals if peer.value is not None]
        return min(timed, key=lambda x: (self.ratio(x), x.kind == "bound"), default=None)

    @property
    def comparable(self) -> bool:
        """Whether there is a rival, and no answer that the ratio rests on is in doubt."""
        return self.best is not None and False not in (self.ours.agrees, self.best.agrees)

    @property
    def verdict(self) -> str:
        if self.best is None:
            return "skipped"
        if not self.comparable:
            return "answers differ" if self.best.agrees is False else "our fit fell short"
        if self.ratio(self.best) < self.target:
            return "not shown" if self.best.kind == "bound" else "missed"
        absent = [peer.name for peer in self.rivals if peer.value is None]
        return f"met, without {', '.join(absent)}" if absent else "met"


@dataclass
class Measure:
    """A figure of ours alone, with the most that it should be."""

    work: str
    value: float
    unit: str
    limit: float | None = None
    note: str = ""

    @property
    def verdict(self) -> str:
        return "" if self.limit is None else "met" if self.value <= self.limit else "missed"


@dataclass
class Gap:
    """A row that gave no figures."""

    work: str
    verdict: str


def restored(kind: str, fields: dict) -> Comparison | Measure | Gap:
    """A record from its class's name and `dataclasses.asdict`."""
    if kind == "Comparison":
        peers = [Side(**peer) for peer in fields["peers"]]
        return Comparison(**fields | {"ours": Side(**fields["ours"]), "peers": peers})
    return {"Measure": Measure, "Gap": Gap}[kind](**fields)
