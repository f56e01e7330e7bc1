"""Compile a log density and its gradient into one C function, and keep that on disk.

The function is `f(position*, gradient*, record*, table*, task)`. The table holds the address and
shape of each shared variable, and of each constant whose name starts with `_`, so data, grids and
prior values can change freely. The cache's key is a digest of the graph as it was built: when it is
known, PyTensor differentiates and rewrites nothing.
"""

import hashlib
import pickle
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numba import types
from pymc.logprob.utils import local_check_parameter_to_ninf_switch
from pytensor.compile import SharedVariable
from pytensor.compile.mode import NUMBA
from pytensor.graph import Constant, FunctionGraph, graph_replace
from pytensor.graph.rewriting.basic import dfs_rewriter
from pytensor.graph.traversal import toposort
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify

from bayesirt.likelihood.ops import KernelOp
from bayesirt.native.kernels import pointer

_REALS = types.CPointer(types.float64)
SIGNATURE = types.float64(_REALS, _REALS, _REALS, types.CPointer(types.int64), types.int64)
_SOURCE = """
def log_density(position, gradient, record, table, task):
    try:
        value, slope, kept = graph(*((carray(position, table[0]), np.asarray(task)){arguments}))
    except Exception:
        return np.nan
    for k in range(len(slope)):
        gradient[k] = slope[k]
    for k in range(len(kept)):
        record[k] = kept[k]
    return value.item()
"""
_OWN_SOURCE = Path(__file__).read_bytes()
_compiled: dict[str, Any] = {}
_lock = threading.Lock()


def compile_density(position: Any, task: Any, value: Any, record: list[Any]) -> tuple[Any, list]:
    """The C function, and the shared variables in the order of its table."""
    shared: list[Any] = []
    key = _digest([value, *record], [position, task], shared)
    with _lock:
        for node in toposort([value]):
            if isinstance(node.op, KernelOp):
                node.op.link(node)
        if key not in _compiled:
            _compiled[key] = _compile([position, task], shared, value, record, key)
    return _compiled[key], shared


def _digest(outputs: list[Any], inputs: list[Any], shared: list[Any]) -> str:
    """Describe a graph apart from its shared values, which are collected in order of use."""
    label: dict[Any, Any] = {x: k for k, x in enumerate(inputs)}
    lines: list[Any] = [pm.__version__, pytensor.__version__, _OWN_SOURCE]

    def name(x: Any) -> Any:
        if isinstance(x, Constant) and not (x.name or "").startswith("_"):
            return str(x.type), pickle.dumps(x.data)
        if x not in label:
            assert isinstance(x, SharedVariable | Constant), x
            label[x] = len(shared), str(x.type)
            shared.append(x)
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


@dataclass
class _Deferred:
    """Stands for the compiled graph, which is made only if Numba asks for its type."""

    graph: Callable[[], FunctionGraph]

    @cached_property
    def _numba_type_(self) -> types.Type:
        self.function = numba_funcify(self.graph())  # The type refers to it only weakly.
        return numba.typeof(self.function)


def _compile(inputs: list[Any], shared: list[Any], value: Any, record: list[Any], key: str) -> Any:
    arguments, at = [], 1
    for x in shared:
        shape = "".join(f"table[{at + 1 + k}], " for k in range(x.ndim))
        arguments.append(
            f"carray(pointer(table[{at}]), ({shape}), np.{np.dtype(x.dtype).type.__name__})"
        )
        at += 1 + x.ndim
    graph = _Deferred(lambda: _rewritten(inputs, shared, value, record))
    names = {
        "__name__": __name__,
        "np": np,
        "carray": numba.carray,
        "pointer": pointer,
        "graph": graph,
    }
    # Python builds a tuple of more than 30 in a way that Numba cannot follow.
    tuples = (f" + ({', '.join(some)},)" for some in batched(arguments, 30))
    source = _SOURCE.format(arguments="".join(tuples))
    function = compile_numba_function_src(source, "log_density", names, cache_key=key)
    with warnings.catch_warnings(action="ignore", category=numba.NumbaWarning):
        return numba.cfunc(SIGNATURE, cache=bool(pytensor.config.numba__cache))(function)


def _rewritten(inputs: list[Any], shared: list[Any], value: Any, record: list[Any]) -> Any:
    plain = [x.type() for x in shared]
    value, *record = graph_replace([value, *record], dict(zip(shared, plain, strict=True)))
    kept = pt.concatenate(
        [pt.stack([x for x in record if x.ndim == 0]), *(x.ravel() for x in record if x.ndim)]
    )
    outputs = [value, pt.grad(value, inputs[0]), kept.astype("float64")]
    fgraph = FunctionGraph([*inputs, *plain], outputs, clone=True)
    dfs_rewriter(local_check_parameter_to_ninf_switch).rewrite(fgraph)
    NUMBA.excluding("inplace").optimizer.rewrite(fgraph)
    return fgraph
