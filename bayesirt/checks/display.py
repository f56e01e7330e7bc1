"""A verdict in plain words, as text and for notebooks."""

from collections.abc import Sequence
from html import escape
from textwrap import fill


def as_text(headline: str, findings: Sequence[str]) -> str:
    """The headline, and a wrapped paragraph for each finding."""
    points = (fill(line, 96, initial_indent="- ", subsequent_indent="  ") for line in findings)
    return "\n".join([fill(headline, 96), *points])


def as_html(headline: str, findings: Sequence[str], table: str = "") -> str:
    """The same as a list, above a table that is already escaped."""
    points = "".join(f"<li>{escape(line)}</li>" for line in findings)
    # The classes keep MathJax from typesetting a name that holds dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(headline)}</b></p>'
        f"<ul>{points}</ul>{table}</div>"
    )


def first_few(phrases: Sequence[str], most: int = 4) -> str:
    """Join the first phrases, and count the rest."""
    rest = f", and {len(phrases) - most:,} more" if len(phrases) > most else ""
    return ", ".join(phrases[:most]) + rest
