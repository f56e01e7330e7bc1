"""A compiled log density, bound to its data."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray
from pytensor.graph import Constant

from bayesirt.inference.compiling import compile_density
from bayesirt.likelihood.integration import GRADIENT, SKIP, VALUE
from bayesirt.model.density import Target
from bayesirt.native.kernels import kernel
from bayesirt.native.threads import parallel, slices


@dataclass(frozen=True)
class Density:
    """Evaluates a `Target`. The methods for many points spread them over the cores."""

    target: Target
    function: Any
    names: list[str]
    values: list[NDArray]
    cores: int

    @classmethod
    def of(cls, target: Target, cores: int) -> "Density":
        """Compile a target, unless one of the same structure has been compiled before."""
        record = [tensor for tensor, _ in target.record.values()]
        function, shared = compile_density(target.position, target.task, target.log_density, record)
        held = (x.data if isinstance(x, Constant) else x.get_value(borrow=True) for x in shared)
        values = [np.asarray(value, order="C") for value in held]
        return cls(target, function, [x.name for x in shared], values, cores)

    def using(self, **values: Any) -> "Density":
        """The same function with some of the model's constants changed."""
        new = {f"_{name}": np.asarray(value, float, order="C") for name, value in values.items()}
        pairs = zip(self.names, self.values, strict=True)
        return replace(self, values=[new.get(name, old) for name, old in pairs])

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.target.start)

    @cached_property
    def record_size(self) -> int:
        """The number of values kept of each draw."""
        return sum(math.prod(shape) for _, shape in self.target.record.values())

    @cached_property
    def table(self) -> NDArray:
        """The addresses and shapes that the C function reads."""
        entries = (n for value in self.values for n in (value.ctypes.data, *value.shape))
        return np.array([self.size, *entries], np.int64)

    def at(self, position: NDArray) -> tuple[float, NDArray]:
        """The log density and its gradient at one point."""
        value, gradient, _ = self._run(position[None], GRADIENT, False)
        return value[0], gradient[0]

    def values_at(self, positions: NDArray) -> NDArray:
        """The log density at each row."""
        return self._run(positions, VALUE, False)[0]

    def gradients_at(self, positions: NDArray) -> NDArray:
        """The gradient at each row."""
        return self._run(positions, GRADIENT, False)[1]

    def records_at(self, positions: NDArray, likelihood: bool = False) -> tuple[NDArray, NDArray]:
        """The log density and the record at each row; by default without the likelihood."""
        value, _, record = self._run(positions, VALUE if likelihood else SKIP, True)
        return value, record

    def unpack(self, records: NDArray, kind: str = "posterior") -> dict[str, NDArray]:
        """The variables of one kind in records [..., value]."""
        # The compiled function writes the scalars first.
        entries = sorted(self.target.record.items(), key=lambda entry: bool(entry[1][1]))
        found, offset = {}, 0
        for key, (_, shape) in entries:
            size = math.prod(shape)
            found[key] = records[..., offset : offset + size].reshape(*records.shape[:-1], *shape)
            offset += size
        return {name: found[own, name] for own, name in self.target.record if own == kind}

    def _run(self, positions: NDArray, task: int, keep: bool) -> tuple[NDArray, NDArray, NDArray]:
        positions, n = np.ascontiguousarray(positions, float), len(positions)
        value = np.empty(n)
        gradient = np.empty((n if task == GRADIENT else 0, self.size))
        record = np.empty((n if keep else 0, self.record_size))

        def work(rows: slice) -> None:
            arrays = positions[rows], value[rows], gradient[rows], record[rows]
            _evaluate(self.function.address, self.table, task, *arrays)

        work_per_point = self.size + (task != SKIP) * len(self.target.patterns.tape) // 10
        if n == 1 or n * work_per_point < 30_000:
            work(slice(None))
        else:
            # Small pieces, so that an interrupt is soon heard.
            size = min(-(-n // (2 * self.cores)), 1 + 1_000_000 // work_per_point)
            parallel(work, slices(n, size), self.cores)
        return value, gradient, record


@intrinsic
def call_density(context: Any, *arguments: Any) -> Any:
    """`call_density(function, position, gradient, record, table, task)`, all as integers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function, *addresses, task = (builder.extract_value(values[0], k) for k in range(6))
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.DoubleType(), [byte] * 4 + [task.type])
        pointers = [builder.inttoptr(address, byte) for address in addresses]
        return builder.call(builder.inttoptr(function, kind.as_pointer()), [*pointers, task])

    return types.float64(types.StarArgTuple.from_types(arguments)), generate


@kernel
def _evaluate(
    function: int,
    table: NDArray,
    task: int,
    positions: NDArray,
    values: NDArray,
    gradients: NDArray,
    records: NDArray,
) -> None:
    """An output with no rows is not wanted."""
    spare_gradient, spare_record = np.empty(gradients.shape[1]), np.empty(records.shape[1])
    for n in range(len(positions)):
        gradient = gradients[n] if len(gradients) else spare_gradient
        record = records[n] if len(records) else spare_record
        value = call_density(
            function, positions[n].ctypes.data, gradient.ctypes.data, record.ctypes.data,
            table.ctypes.data, task,
        )  # fmt: skip
        values[n] = value if math.isfinite(value) else -math.inf
        for k in range(0 if math.isfinite(value) else len(gradient)):
            gradient[k] = math.nan
