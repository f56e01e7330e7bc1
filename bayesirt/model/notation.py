"""Values written as text, in a model file or after a flag. Text is parsed, never evaluated."""

import ast
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from bayesirt.errors import ModelError

type Maker = Callable[[str, list[Any], dict[str, Any]], Any]
_MALFORMED = (SyntaxError, ValueError, TypeError, RecursionError, MemoryError)


def from_call(text: str, make: Maker, option: str, example: str) -> Any:
    """What ``Name(1, key=Other(2))`` stands for, built by ``make(name, args, keywords)``."""

    def build(node: ast.expr) -> Any:
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            return ast.literal_eval(node)
        keywords = {str(each.arg): build(each.value) for each in node.keywords}
        return make(node.func.id, [build(each) for each in node.args], keywords)

    try:
        return build(ast.parse(text.replace("\xa0", " ").strip(), mode="eval").body)
    except ModelError:
        raise
    except _MALFORMED:
        raise ModelError(f"{option} is {text!r:.80}. Write it like {example}.") from None


def as_names(texts: list[str]) -> list[str]:
    """The names in ``a,b`` and in repeats of the flag."""
    return [name for text in texts for name in _pieces(text) if name]


def as_table(texts: list[str], option: str) -> dict[str, Any]:
    """The entries of ``a=1,b=2``, of a TOML table or of a Python dict.

    A piece without a name continues the entry before it, so ``a=1,2`` is a list.
    """
    entries: list[tuple[str, Any]] = []
    for text in texts:
        entries += _braced(text, option) if text.lstrip().startswith("{") else _pairs(text, option)
    table: dict[str, Any] = {}
    for name, value in entries:
        if table.setdefault(name, value) != value:
            raise ModelError(f"--{option} gives {name!r} twice. Keep one.")
    return table


def _pairs(text: str, option: str) -> list[tuple[str, Any]]:
    entries: list[tuple[str, list[str]]] = []
    for piece in filter(None, _pieces(text)):
        name, equals, value = piece.partition("=")
        if equals:
            entries.append((name.strip(), [value.strip()]))
        elif entries:
            entries[-1][1].append(piece)
        else:
            raise ModelError(f"--{option} is {text!r:.80}. Write each entry as NAME=VALUE.")
    return [(name, values if len(values) > 1 else values[0]) for name, values in entries]


def _braced(text: str, option: str) -> list[tuple[str, Any]]:
    with suppress(*_MALFORMED):
        return list(tomllib.loads(f"table = {text}")["table"].items())
    # Error messages suggest Python's form, such as {9: None}, so it can be pasted.
    with suppress(*_MALFORMED, AttributeError):
        table = ast.literal_eval(text.strip())
        return [("" if name is None else str(name), value) for name, value in table.items()]
    raise ModelError(f"--{option} is {text!r:.80}, which is not a table. Write NAME=VALUE,...")


def _pieces(text: str) -> Iterator[str]:
    """Split at the commas that are outside brackets."""
    depth = start = 0
    for position, character in enumerate(text):
        depth += (character in "([") - (character in ")]")
        if character == "," and depth <= 0:
            yield text[start:position].strip()
            start = position + 1
    yield text[start:].strip()
