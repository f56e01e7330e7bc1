"""The manual's examples run, and every public name has one and is in the reference."""

import inspect
import re
import textwrap
from pathlib import Path

import pytest

import bayesirt as irt

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def public(module, prefix=""):
    """The functions and classes of a module and of the modules that it offers."""
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.ismodule(member):
            yield from public(member, f"{prefix}{name}.")
        else:
            yield prefix + name, member


PUBLIC = dict(public(irt))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # The empty lines make a traceback point at the page's own line.
        source = "\n" * text.count("\n", 0, block.start(2)) + textwrap.dedent(block[2])
        exec(compile(source, str(page), "exec"), names)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example(name):
    assert ">>> " in (PUBLIC[name].__doc__ or "")


def test_the_reference_has_every_public_name():
    listed = re.findall(
        r"^::: bayesirt\.(\S+)", (ROOT / "docs/reference.md").read_text("utf-8"), re.M
    )
    assert [name for name in PUBLIC if not {name, name.split(".")[0]} & set(listed)] == []
