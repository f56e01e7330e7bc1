"""A log density apart from its values, so that other data, grids and priors reuse the work on it.

The values are those of the shared variables, and of the constants whose names start with `_`.
"""

import hashlib
import pickle
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, FunctionGraph, graph_replace
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.traversal import toposort

from bayesirt.likelihood.ops import KernelOp


@dataclass(frozen=True)
class Template:
    """`graph` takes the position and the held values, and gives −∞ where parameters are invalid.

    Templates of one structure are equal: the `key` is a digest of the graph as it was built.
    """

    key: str
    graph: FunctionGraph = field(compare=False)


_known: dict[str, Template] = {}


def template_of(position: Any, outputs: list[Any]) -> tuple[Template, list[Any]]:
    """The template, and the variables that hold its values here."""
    held: list[Any] = []
    key = _digest(outputs, [position], held)
    if key not in _known:
        plain = [x.type(x.name) for x in held]
        outputs = graph_replace(outputs, dict(zip(held, plain, strict=True)))
        graph = FunctionGraph([position, *plain], outputs, clone=True)
        dfs_rewriter(local_check_parameter_to_ninf_switch).rewrite(graph)
        _known[key] = Template(key, graph)
    return _known[key], held


def _digest(outputs: list[Any], inputs: list[Any], held: list[Any]) -> str:
    """Describe a graph apart from its held values, which are collected in order of use."""
    label: dict[Any, Any] = {x: k for k, x in enumerate(inputs)}
    lines: list[Any] = [pm.__version__, pytensor.__version__]

    def name(x: Any) -> Any:
        if isinstance(x, Constant) and not (x.name or "").startswith("_"):
            return str(x.type), pickle.dumps(x.data)
        if x not in label:
            assert isinstance(x, SharedVariable | Constant), x
            label[x] = len(held), str(x.type)
            held.append(x)
        return label[x]

    for k, node in enumerate(toposort(outputs)):
        lines.append((_describe(node.op), [name(x) for x in node.inputs]))
        label |= {y: (k, j, str(y.type)) for j, y in enumerate(node.outputs)}
    lines.append([name(y) for y in outputs])
    return hashlib.sha256(repr(lines).encode()).hexdigest()


def _describe(op: Any) -> Any:
    if isinstance(op, KernelOp):
        return op.kernel.__qualname__
    kinds = type(op), type(getattr(op, "scalar_op", None) or getattr(op, "core_op", op))
    if any(kind.__module__.split(".")[0] not in ("pytensor", "pymc") for kind in kinds):
        # Nothing here can tell what the user's own operation does, so it is never taken for known.
        return np.random.default_rng().bytes(16)
    if hasattr(op, "fgraph"):
        return str(kinds), str(op), _digest(op.fgraph.outputs, op.fgraph.inputs, [])
    properties = [str(getattr(op, name)) for name in getattr(op, "__props__", ())]
    return str(kinds), str(op), properties
