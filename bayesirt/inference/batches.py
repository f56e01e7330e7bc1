"""Evaluate a log density at many points at once, with NumPy.

Everything but NUTS asks for many points at a time, or for very few in all. NumPy then serves about
as well as compiled code, and spares each new kind of model ten seconds of compiling.
"""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial, reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.rewriting import inline_ofg_node
from pytensor.conditional.op import IfElse
from pytensor.graph import Apply, Constant, FunctionGraph, vectorize_graph
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.rewriting.basic import MergeOptimizer, dfs_rewriter, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import toposort
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.utils import import_func_from_string

from bayesirt.inference.template import Template
from bayesirt.likelihood.draws import OverDraws

# Operations that name no NumPy function of their own, or take more operands than theirs.
_ELEMENTWISE: dict[type, Callable] = {
    ps.Add: lambda *terms: reduce(np.add, terms),
    ps.Mul: lambda *factors: reduce(np.multiply, factors),
    ps.Second: lambda like, x: np.full(np.broadcast(like, x).shape, x),
    ps.Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    ps.Cast: np.asarray,
    ps.Identity: np.asarray,
}
_lock = threading.Lock()


@dataclass(frozen=True)
class Program:
    """A graph as a list of calls. Unlike a `pytensor.function`, threads can share it."""

    inputs: list[Any]
    outputs: list[Any]
    constants: dict[Any, Any]
    steps: list[tuple[Apply, Callable, set[Any]]]

    @classmethod
    def of(cls, inputs: list[Any], outputs: list[Any]) -> "Program":
        """Each step also lists the variables that are no longer needed after it."""
        nodes = list(toposort(outputs))
        read = [*outputs, *(x for node in nodes for x in node.inputs)]
        last_user = {x: node for node in nodes for x in node.inputs} | dict.fromkeys(outputs)
        steps = [(n, _function(n), {x for x in n.inputs if last_user[x] is n}) for n in nodes]
        return cls(inputs, outputs, {x: x.data for x in read if isinstance(x, Constant)}, steps)

    def __call__(self, *values: NDArray) -> list[NDArray]:
        known = self.constants | dict(zip(self.inputs, values, strict=True))
        with np.errstate(all="ignore"):
            for node, function, spent in self.steps:
                results = function(*[known[x] for x in node.inputs])
                for x in spent:
                    del known[x]
                known.update(zip(node.outputs, results, strict=True))
        return [known[x] for x in self.outputs]


@dataclass(frozen=True)
class Programs:
    """From positions [point, coordinate] and the held values, to outputs with a row for each."""

    value: Program
    value_and_gradient: Program
    records: Program


@cache
def programs(template: Template) -> Programs:
    """For a template whose outputs are the log likelihood, the log prior and the records."""
    single = rewrite_graph(template.graph.clone(), include=("canonicalize", "stabilize"))
    dfs_rewriter(_inlined, _eager).rewrite(single)
    (position, *held), (likelihood, *records) = single.inputs, single.outputs
    kernel, positions = OverDraws(likelihood.owner), pt.matrix()
    n, arguments = kernel.n_parameters, likelihood.owner.inputs
    batched = _for_each(position, positions, [*arguments[:n], *records])
    value = kernel(*batched[:n], *arguments[n:])[0] + batched[n]
    outputs = [value, pt.grad(value.sum(), positions), *batched[n:]]
    graph = FunctionGraph([positions, *held], outputs, clone=True)
    MergeOptimizer().rewrite(graph)
    wanted = graph.outputs[:1], graph.outputs[:2], graph.outputs[2:]
    return Programs(*(Program.of(graph.inputs, each) for each in wanted))


@node_rewriter([OpFromGraph])
def _inlined(graph: FunctionGraph, node: Apply) -> list[Any]:
    """A graph within a graph would compile itself when it is first run."""
    return inline_ofg_node(node)


@node_rewriter([IfElse])
def _eager(graph: FunctionGraph, node: Apply) -> list[Any]:
    """Among many points, both branches are needed."""
    (condition, *branches), n = node.inputs, len(node.outputs)
    return [pt.switch(condition, *branches[k::n]) for k in range(n)]


def _for_each(position: Any, positions: Any, outputs: list[Any]) -> list[Any]:
    """With a leading axis of points, even if an output is the same for all."""
    pairs = zip(outputs, vectorize_graph(outputs, {position: positions}), strict=True)
    n = positions.shape[0]
    return [y if y.ndim > x.ndim else pt.alloc(y, n, *y.shape) for x, y in pairs]


def _function(node: Apply) -> Callable[..., Any]:
    """From a node's input arrays to its outputs. The usual nodes bypass PyTensor's slow checks."""
    op, dtype = node.op, getattr(node.outputs[0], "dtype", None)
    if isinstance(op, DimShuffle):
        kept = [None if k == "x" else slice(None) for k in op.new_order]
        order, index = (*op.shuffle, *op.drop), (*kept, *[0] * len(op.drop), ...)
        return lambda x: [x.transpose(order)[index]]
    if isinstance(op, Elemwise) and (function := _elementwise(op.scalar_op, len(node.inputs))):
        return lambda *inputs: [np.asarray(function(*inputs), dtype)]
    # A loop around another operation keeps work space of its own, so threads must take turns.
    loops = isinstance(op, Blockwise | HasInnerGraph)
    return partial(_performed, node, _lock if loops else nullcontext())


def _elementwise(op: Any, n_inputs: int) -> Callable | None:
    name, *arity = getattr(op, "nfunc_spec", None) or [None]
    own = import_func_from_string(name) if arity == [n_inputs, 1] else None
    return _ELEMENTWISE.get(type(op), own)


def _performed(node: Apply, turn: Any, *inputs: NDArray) -> list[NDArray]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    with turn:
        node.op.perform(node, inputs, storage)
    return [cell[0] for cell in storage]
