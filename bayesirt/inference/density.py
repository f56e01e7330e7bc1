"""A log density, bound to its data."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pytensor.graph import Constant

from bayesirt.inference.batches import Program, Programs, programs
from bayesirt.inference.template import Template, template_of
from bayesirt.likelihood.integration import VALUE
from bayesirt.model.density import Target
from bayesirt.native.threads import parallel, slices

# A batch's arrays should stay in the cache, and it should end soon enough to hear an interrupt.
_BATCH_VALUES, _BATCH_ANSWERS = 30_000, 10_000_000


@dataclass(frozen=True)
class Density:
    """Evaluates a `Target`. The methods for many points spread them over the cores."""

    target: Target
    template: Template
    programs: Programs
    values: list[NDArray]
    cores: int

    @classmethod
    def of(cls, target: Target, cores: int) -> "Density":
        """Prepare a target, unless one of the same structure has been prepared before."""
        outputs = [target.log_likelihood, target.log_prior, *target.record.values()]
        template, held = template_of(target.position, outputs)
        arrays = (x.data if isinstance(x, Constant) else x.get_value(borrow=True) for x in held)
        values = [np.asarray(array, order="C") for array in arrays]
        return cls(target, template, programs(template), values, cores)

    def using(self, **values: Any) -> "Density":
        """The same function with some of the model's constants changed."""
        new = {f"_{name}": value for name, value in values.items()}
        pairs = zip(self.template.graph.inputs[1:], self.values, strict=True)
        changed = [np.asarray(new.get(x.name, old), x.dtype, order="C") for x, old in pairs]
        return replace(self, values=changed)

    def held(self, name: str) -> NDArray:
        """The present value of one of those constants."""
        return self.values[[x.name for x in self.template.graph.inputs[1:]].index(f"_{name}")]

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.target.start)

    @property
    def batch_size(self) -> int:
        """The most points that are evaluated together."""
        by_answers = _BATCH_ANSWERS // len(self.target.patterns.tape)
        return max(1, min(_BATCH_VALUES // self.size, by_answers))

    def at(self, position: NDArray) -> tuple[float, NDArray]:
        """The log density and its gradient at one point."""
        value, gradient = self._differentiated(position[None])
        return value[0], gradient[0]

    def values_at(self, positions: NDArray) -> NDArray:
        """The log density at each row; −∞ where it is undefined."""
        value = self.using(task=VALUE)._run(self.programs.value, positions, self.batch_size)[0]
        return np.where(np.isfinite(value), value, -np.inf)

    def gradients_at(self, positions: NDArray) -> NDArray:
        """The gradient at each row; NaN where the density is zero or undefined."""
        return self._differentiated(positions)[1]

    def records_at(self, positions: NDArray) -> dict[str, dict[str, NDArray]]:
        """The records, by group and name, at positions [..., coordinate]."""
        flat, records = positions.reshape(-1, self.size), defaultdict[str, dict](dict)
        found = self._run(self.programs.records, flat, _BATCH_VALUES // self.size)
        keys = [("totals", "log_prior"), *self.target.record]
        for (group, name), values in zip(keys, found, strict=True):
            shape = positions.shape[:-1] + values.shape[1:]
            records[group][name] = np.asarray(values, float).reshape(shape)
        return records

    def _differentiated(self, positions: NDArray) -> tuple[NDArray, NDArray]:
        value, gradient = self._run(self.programs.value_and_gradient, positions, self.batch_size)
        possible = np.isfinite(value)
        gradient[~possible] = np.nan
        return np.where(possible, value, -np.inf), gradient

    def _run(self, program: Program, positions: NDArray, batch_size: int) -> list[NDArray]:
        # The batches do not depend on the cores, so neither does any rounding.
        if len(positions) > batch_size // 8:
            batch_size = min(batch_size, -(-len(positions) // 4))
        batches = [positions[rows] for rows in slices(len(positions), batch_size)]
        found = parallel(lambda batch: program(batch, *self.values), batches, self.cores)
        return [np.concatenate(parts) for parts in zip(*found, strict=True)]
