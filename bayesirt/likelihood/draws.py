"""A likelihood kernel over many draws at once, as an operation for graphs that NumPy runs."""

from functools import cache
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from pytensor.graph import Apply
from pytensor.link.numba.cache import compile_numba_function_src

from bayesirt.likelihood.ops import KernelOp, kinds_of
from bayesirt.native.kernels import linked, step


class OverDraws(KernelOp):
    """A `Likelihood` node for parameters with a leading axis of draws, to (totals, gradients)."""

    def __init__(self, single: Apply[KernelOp]) -> None:
        super().__init__(single.op.kernel, single.op.n_parameters)
        self.loop = _loop(self.kernel, kinds_of(single), self.n_parameters)

    def make_node(self, *inputs: Any) -> Apply:
        gradients = [x.type() for x in inputs[: self.n_parameters]]
        return Apply(self, inputs, [pt.vector(), *gradients])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        varying = [np.array(x, order="C") for x in inputs[: self.n_parameters]]
        fixed = [x if x.ndim else int(x) for x in inputs[self.n_parameters :]]
        outputs = [np.empty(len(varying[0])), *map(np.empty_like, varying)]
        self.loop(*varying, *fixed, *outputs)
        for storage, value in zip(output_storage, outputs, strict=True):
            storage[0] = value

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list:
        gradients = [pt.shape_padright(cotangents[0], x.ndim - 1) * x for x in outputs[1:]]
        return self._with_constants(gradients, inputs)


@cache
def _loop(kernel: Any, kinds: tuple, n_parameters: int) -> Any:
    """`loop(*arguments, totals, *gradients)`. In Python it would cost more than a small test."""
    names, varying = [f"x{k}" for k in range(len(kinds))], range(n_parameters)
    arguments = (name + "[n]" * (k in varying) for k, name in enumerate(names))
    source = (
        f"def loop({', '.join(names)}, totals, {', '.join(f'g{k}' for k in varying)}):\n"
        "    for n in range(len(totals)):\n"
        f"        out = call(({', '.join(arguments)}))\n"
        "        totals[n] = out[0]\n"
    ) + "".join(f"        store(g{k}[n], out[{2 + k}])\n" for k in varying)
    scope = {"__name__": __name__, "call": linked(kernel, kinds), "store": _store}
    function = compile_numba_function_src(source, "loop", scope, cache_key=kernel.__qualname__)
    return numba.njit(function, cache=True, nogil=True, no_cfunc_wrapper=True)


@step
def _store(target: NDArray, source: NDArray) -> None:
    """`target[:] = source` would take Numba a second to compile."""
    for k in range(source.size):
        target.flat[k] = source.flat[k]
