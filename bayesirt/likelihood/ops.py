"""The kernels as PyTensor operations."""

from importlib import import_module
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from bayesirt.likelihood.integration import GRADIENT, VALUE
from bayesirt.native.kernels import linked


def kinds_of(node: Apply) -> tuple:
    """The Numba types of a kernel's arguments."""
    return tuple(
        numba.types.Array(numba.from_dtype(np.dtype(x.dtype)), x.ndim, "C")
        if x.ndim
        else numba.int64
        for x in node.inputs
    )


class KernelOp(Op):
    """Runs a kernel of this package, whose inputs are C arrays or, with no dimensions, integers."""

    __props__ = ("module", "name", "n_parameters")

    def __init__(self, kernel: Any, n_parameters: int) -> None:
        # By name, so that a model can be pickled.
        self.module, self.name, self.n_parameters = kernel.__module__, kernel.__name__, n_parameters

    @property
    def kernel(self) -> Any:
        """The Numba function."""
        return getattr(import_module(self.module), self.name)

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        arguments = [np.array(x, order="C") if np.ndim(x) else int(x) for x in inputs]
        for storage, value in zip(output_storage, self.kernel(*arguments), strict=False):
            storage[0] = np.asarray(value)

    def link(self, node: Apply) -> Any:
        """Make the kernel callable from compiled graphs, including those loaded from disk."""
        return linked(self.kernel, kinds_of(node))

    def do_constant_folding(self, fgraph: Any, node: Apply) -> bool:
        return False

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[k < self.n_parameters] * len(node.outputs) for k in range(len(node.inputs))]

    def _with_constants(self, gradients: list, inputs: Any) -> list:
        return gradients + [disconnected_type() for _ in inputs[self.n_parameters :]]


class Likelihood(KernelOp):
    """(parameters, constants, tape, weight, task) to (total, each row's value, gradients)."""

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor(x) for x in inputs]
        gradients = [pt.tensor(shape=(None,) * x.ndim) for x in tensors[: self.n_parameters]]
        return Apply(self, tensors, [pt.scalar(), pt.vector(), *gradients])

    def by_row(self, arguments: list, n_rows: Any) -> Any:
        """Each row's log likelihood, for the arguments up to the tape."""
        return self(*arguments, pt.zeros((n_rows,)), np.int64(VALUE))[1]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list:
        by_total, by_row = cotangents[:2]
        if isinstance(by_row.type, DisconnectedType):
            return self._with_constants([by_total * each for each in outputs[2:]], inputs)
        # The rows' cotangents are weights, so one more pass gives their whole gradient.
        return self._with_constants(
            list(self(*inputs[:-2], by_row, np.int64(GRADIENT))[2:]), inputs
        )


class WithJacobian(KernelOp):
    """(x[n, in], constants) to (y[n, out], dy/dx[n, out, in])."""

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(x) for x in inputs], [pt.matrix(), pt.tensor3()])

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list:
        return self._with_constants([(cotangents[0][:, :, None] * outputs[1]).sum(axis=1)], inputs)


@register_funcify_and_cache_key(KernelOp)
def _funcify(op: KernelOp, node: Apply, **_: Any) -> tuple[Any, str]:
    names = [f"x{k}" for k in range(len(node.inputs))]
    arguments = (
        f"np.ascontiguousarray({name})" if x.ndim else f"{name}.item()"
        for name, x in zip(names, node.inputs, strict=True)
    )
    results = (
        f"out[{k}]" if y.ndim else f"np.asarray(out[{k}])" for k, y in enumerate(node.outputs)
    )
    source = (
        f"def {op.name}({', '.join(names)}):\n"
        f"    out = call(({', '.join(arguments)},))\n"
        f"    return {', '.join(results)}"
    )
    function = compile_numba_function_src(
        source, op.name, {"__name__": __name__, "np": np, "call": op.link(node)}
    )
    # The kernel's qualified name holds a digest of its source.
    return numba_njit(function), op.kernel.__qualname__
