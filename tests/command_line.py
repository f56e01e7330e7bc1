"""Run the command line in this process, on answers from a known 2PL."""

import shlex

import numpy as np
import pandas as pd
from scipy.special import expit
from typer.testing import CliRunner

from bayesirt.cli import app


def run(line, code=0):
    """The result of a command, which must end with this exit code."""
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def refusal(line):
    """The one line with which a command is refused."""
    (message,) = run(line, code=2).stderr.splitlines()
    return message


def true_items(n_items=12):
    names = pd.Index([f"i{k + 1:02}" for k in range(n_items)], name="item")
    return pd.DataFrame({"a": 1.2, "b": np.linspace(-1.5, 1.5, n_items)}, names)


def answers(n=500, items=None, mean=0.0):
    """A frame by id, whose cells can take any value."""
    rng, items = np.random.default_rng(5), true_items() if items is None else items
    theta = (mean + rng.standard_normal(n))[:, None]
    right = rng.random((n, len(items))) < expit(items["a"].values * (theta - items["b"].values))
    ids = pd.Index([f"p{k:04}" for k in range(n)], name="id")
    return pd.DataFrame(right.astype(int), ids, list(items.index)).astype(object)


def table(path):
    """A file of results, with its names as text."""
    text = dict.fromkeys(["person", "group", "item", "flag"], str)
    numbers = {"keep_default_na": False, "na_values": ""}
    return pd.read_csv(path, dtype=text, **numbers).pipe(lambda x: x.set_index(x.columns[0]))


def fitted(frame, flags="", out="out"):
    """The tables that `bayesirt fit` writes for a frame, and what it printed."""
    frame.to_csv(f"{out}.csv")
    result = run(f"fit {out}.csv --person id --random-seed 1 --no-report --out {out} {flags}")
    return {name: table(f"{out}/{name}.csv") for name in ("items", "groups", "persons")}, result
