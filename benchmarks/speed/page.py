"""The Markdown tables, and their places between the page's marker comments."""

import math
import re

from .records import Comparison, Gap, Measure, Side


def figure(value: float, unit: str = "") -> str:
    """Three significant digits, with no exponent."""
    places = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return _with_unit(f"{round(value, places):,.{max(places, 0)}f}", unit)


def _with_unit(number: str, unit: str) -> str:
    return number + (unit if unit in ("", "×") else f" {unit}")


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def targets(records: list[Comparison | Gap]) -> str:
    """One line for each comparison: ours, the fastest peer, and the ratio beside its target."""
    header = ["Work", "bayesirt", "Against", "Peer", "Ratio", "Target", "Verdict"]
    return table(header, [[x.work, *_headline(x), x.verdict] for x in records])


def _headline(record: Comparison | Gap) -> list[str]:
    if isinstance(record, Gap):
        return [""] * 5
    best, ours, target = record.best, _value(record.ours, record.unit), f"{record.target:,g}×"
    if best is None:
        return [ours, "", "", "", target]
    return [ours, best.name, _value(best, record.unit), _ratio(record, best), target]


def details(records: list[Comparison | Gap]) -> str:
    """One line for each program in each comparison."""
    rows = []
    for record in (x for x in records if isinstance(x, Comparison)):
        for side in [record.ours, *record.peers]:
            own = side is record.ours
            check = f"**differ**: {side.check}" if side.agrees is False and not own else side.check
            value, ratio = _value(side, record.unit), "" if own else _ratio(record, side)
            name = f"{side.name} {side.version}"
            rows.append([record.work * own, name, value, ratio, side.note, check])
    return table(["Work", "Program", "Result", "Ratio", "Run", "Answers"], rows)


def _value(side: Side, unit: str) -> str:
    if side.value is None:
        return side.kind
    bound = "more than {}" if unit == "s" else "at most {} (bound)"
    form = {"bound": bound, "shortened": "{} (shortened)"}.get(side.kind, "{}")
    return form.format(figure(side.value, unit))


def _ratio(record: Comparison, peer: Side) -> str:
    if peer.value is None or False in (peer.agrees, record.ours.agrees):
        return ""
    return "at least " * (peer.kind == "bound") + figure(record.ratio(peer), "×")


def measures(records: list[Measure | Gap]) -> str:
    """The figures that have no peer, each beside its limit."""
    header = ["Work", "Result", "From", "At most", "Verdict"]
    return table(header, [[x.work, *_measured(x), x.verdict] for x in records])


def _measured(record: Measure | Gap) -> list[str]:
    if isinstance(record, Gap):
        return [""] * 3
    limit = "" if record.limit is None else _with_unit(f"{record.limit:g}", record.unit)
    return [figure(record.value, record.unit), record.note, limit]


def filled(text: str, parts: dict[str, str]) -> str:
    """The page with each part between its `<!-- name -->` and `<!-- /name -->`."""
    for name, part in parts.items():
        found = re.search(f"<!-- {name} -->(.*?)<!-- /{name} -->", text, re.DOTALL)
        if found is None:
            raise ValueError(f"The page needs the comments <!-- {name} --> and <!-- /{name} -->.")
        text = f"{text[: found.start(1)]}\n\n{part}\n\n{text[found.end(1) :]}"
    return text
