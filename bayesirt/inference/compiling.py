"""Compile a log density and its gradient into one C function for NUTS, and keep that on disk.

The function is `f(position*, gradient*, table*)`. The table has the address and shape of each held
value. When the template's key is known, PyTensor differentiates and rewrites nothing.
"""

import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import batched
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray
from pytensor.compile.mode import NUMBA
from pytensor.graph import Apply, FunctionGraph
from pytensor.graph.rewriting.basic import dfs_rewriter, node_rewriter
from pytensor.graph.traversal import toposort
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify
from pytensor.tensor.basic import Split

from bayesirt.inference.template import Template
from bayesirt.likelihood.ops import KernelOp
from bayesirt.native.kernels import pointer, source_hash

_REALS = types.CPointer(types.float64)
_SIGNATURE = types.float64(_REALS, _REALS, types.CPointer(types.int64))
_SOURCE = """
def log_density(position, gradient, table):
    try:
        value, slope = graph(*((carray(position, table[0]),){arguments}))
    except Exception:
        return np.nan
    for k in range(len(slope)):
        gradient[k] = slope[k]
    return value.item()
"""
_lock = threading.Lock()


def compiled(template: Template) -> Any:
    """The C function of a template whose first outputs are the log likelihood and the log prior."""
    # Fast math rounds differently when just compiled and when loaded, which would change the draws.
    with _lock, pytensor.config.change_flags(numba__fastmath=False):
        return _compiled(template)


def table_of(size: int, values: list[NDArray]) -> NDArray:
    """The table for `size` coordinates. The caller keeps the values alive."""
    entries = (n for value in values for n in (value.ctypes.data, *value.shape))
    return np.array([size, *entries], np.int64)


@intrinsic
def call_density(context: Any, *arguments: Any) -> Any:
    """`call_density(function, position, gradient, table)` in compiled code, all as integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function, *addresses = (builder.extract_value(values[0], k) for k in range(4))
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.DoubleType(), [byte] * 3)
        callee = builder.inttoptr(function, kind.as_pointer())
        return builder.call(callee, [builder.inttoptr(address, byte) for address in addresses])

    return types.float64(types.StarArgTuple.from_types(arguments)), generate


@dataclass
class _Deferred:
    """Stands for the compiled graph, which is made only if Numba asks for its type."""

    graph: Callable[[], FunctionGraph]

    @cached_property
    def _numba_type_(self) -> types.Type:
        self.function = numba_funcify(self.graph())  # The type refers to it only weakly.
        return numba.typeof(self.function)


@cache
def _compiled(template: Template) -> Any:
    for node in toposort(template.graph.outputs[:2]):
        if isinstance(node.op, KernelOp):
            node.op.link(node)
    arguments, at = [], 1
    for x in template.graph.inputs[1:]:
        shape = "".join(f"table[{at + 1 + k}], " for k in range(x.ndim))
        arguments.append(
            f"carray(pointer(table[{at}]), ({shape}), np.{np.dtype(x.dtype).type.__name__})"
        )
        at += 1 + x.ndim
    names = {"__name__": __name__, "np": np, "carray": numba.carray, "pointer": pointer}
    names["graph"] = _Deferred(lambda: _with_gradient(template))
    # Python builds a tuple of more than 30 in a way that Numba cannot follow.
    tuples = (f" + ({', '.join(some)},)" for some in batched(arguments, 30))
    source, key = _SOURCE.format(arguments="".join(tuples)), template.key + source_hash("inference")
    function = compile_numba_function_src(source, "log_density", names, cache_key=key)
    with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        return numba.cfunc(_SIGNATURE, cache=bool(pytensor.config.numba__cache))(function)


def _with_gradient(template: Template) -> FunctionGraph:
    parts = template.graph
    value = parts.outputs[0] + parts.outputs[1]
    graph = FunctionGraph(parts.inputs, [value, pt.grad(value, parts.inputs[0])], clone=True)
    dfs_rewriter(_sliced).rewrite(graph)
    NUMBA.excluding("inplace").including("unsafe").optimizer.rewrite(graph)
    return graph


@node_rewriter([Split])
def _sliced(graph: FunctionGraph, node: Apply) -> list[Any] | None:
    """The gradient of a stack. Numba spends two seconds on the error message of a split."""
    (x, _), axis = node.inputs, node.op.axis
    if any(y.type.shape[axis] != 1 for y in node.outputs):
        return None
    return [pt.expand_dims(x[(slice(None),) * axis + (k,)], axis) for k in range(node.nout)]
