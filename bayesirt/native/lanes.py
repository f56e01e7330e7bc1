"""Eight doubles in one register, with arithmetic, `exp` and `log`, for Numba.

The likelihood is short loops around `exp` and `log`. Numba calls those one number at a time and
then leaves the whole loop scalar, which costs a factor of five to ten. `Lanes` is LLVM's own
vector type, so it runs on whatever the processor has. All functions here work in kernels only.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numba.np.arrayobj import populate_array

WIDTH = 8
_REALS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_INDEX = ir.IntType(32)
_FUSE = ("contract",)


class Lanes(types.Type):
    """The Numba type of eight doubles."""


LANES = Lanes("Lanes")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Lanes) -> None:
        super().__init__(manager, numba_type, _REALS)


def _reals(value: float) -> ir.Constant:
    return ir.Constant(_REALS, [value] * WIDTH)


def _bits(value: int) -> ir.Constant:
    return ir.Constant(_BITS, [value] * WIDTH)


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, WIDTH), order))


def _widen(context: Any, builder: Any, value: Any, kind: types.Type) -> Any:
    if kind == LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    return _shuffle(builder, builder.insert_element(_reals(0.0), number, _INDEX(0)), [0] * WIDTH)


def _lanewise(arity: int, result: types.Type = LANES) -> Callable[[Callable], Any]:
    """Make a kernel function of a code generator. Plain numbers are repeated in every lane."""

    def register(generate: Callable) -> Callable:
        def typer(context: Any) -> Any:
            # Numba reads the number of arguments off the signature.
            return {1: lambda a: result, 2: lambda a, b: result, 4: lambda a, b, c, d: result}[
                arity
            ]

        type_callable(generate)(typer)
        _lower(generate, generate, *[types.Any] * arity)
        return generate

    return register


def _lower(function: Callable, generate: Callable, *kinds: Any) -> None:
    @lower_builtin(function, *kinds)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return generate(builder, *(_widen(context, builder, *pair) for pair in pairs))


def _arithmetic(function: Callable, instruction: str) -> None:
    @type_callable(function)
    def typer(context: Any) -> Callable:
        return lambda left, right: LANES if LANES in (left, right) else None

    def generate(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=_FUSE)

    for kinds in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        _lower(function, generate, *kinds)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _arithmetic(getattr(operator, _name), _instruction)
    _arithmetic(getattr(operator, "i" + _name), _instruction)


@_lanewise(1)
def spread(builder: Any, value: Any) -> Any:
    """`spread(x)`: the number in every lane."""
    return value


@_lanewise(4)
def if_greater(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`if_greater(x, y, then, otherwise)`, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)


@_lanewise(2)
def maximum(builder: Any, value: Any, floor: Any) -> Any:
    """`maximum(x, floor)`; a NaN in `x` stays."""
    return if_greater(builder, floor, value, floor, value)


@_lanewise(2)
def minimum(builder: Any, value: Any, ceiling: Any) -> Any:
    """`minimum(x, ceiling)`; a NaN in `x` stays."""
    return if_greater(builder, value, ceiling, ceiling, value)


def _fold(builder: Any, vector: Any, combine: Callable) -> Any:
    for distance in 4, 2, 1:
        vector = combine(vector, _shuffle(builder, vector, [k ^ distance for k in range(WIDTH)]))
    return builder.extract_element(vector, _INDEX(0))


@_lanewise(1, types.float64)
def total(builder: Any, vector: Any) -> Any:
    """`total(x)`: the sum of the lanes."""
    return _fold(builder, vector, builder.fadd)


@_lanewise(1, types.float64)
def largest(builder: Any, vector: Any) -> Any:
    """`largest(x)`: the largest lane."""
    return _fold(builder, vector, lambda left, right: maximum(builder, left, right))


@_lanewise(1)
def sqrt(builder: Any, vector: Any) -> Any:
    """`sqrt(x)`."""
    kind = ir.FunctionType(_REALS, [_REALS])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, "llvm.sqrt.v8f64"), [vector]
    )


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=_FUSE), addend, flags=_FUSE)


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    """Estrin's scheme, whose chain of dependent steps is half as long as Horner's."""
    terms = [_reals(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[-1:] if len(terms) % 2 else []
        terms = [_multiply_add(builder, high, x, low) for low, high in pairs] + odd_one
        x = builder.fmul(x, x)
    return terms[0]


# Adding this to a small number rounds it to an integer, which then stands in the low bits.
_ROUNDER = 1.5 * 2.0**52


@_lanewise(1)
def exp(builder: Any, x: Any) -> Any:
    """`exp(x)` = 2ᵏ·exp(x − k log 2), to 13 digits, with `x` held within ±700."""
    x = minimum(builder, maximum(builder, x, _reals(-700.0)), _reals(700.0))
    rounded = _multiply_add(builder, x, _reals(1 / math.log(2)), _reals(_ROUNDER + 1023))
    k = builder.fsub(rounded, _reals(_ROUNDER + 1023))
    rest = _multiply_add(builder, k, _reals(-math.log(2)), x)
    power = builder.bitcast(builder.shl(builder.bitcast(rounded, _BITS), _bits(52)), _REALS)
    series = _polynomial(builder, rest, [1 / math.factorial(n) for n in range(12)])
    return builder.fmul(series, power, flags=_FUSE)


@_lanewise(1)
def log(builder: Any, x: Any) -> Any:
    """`log(x)` = k log 2 + 2 artanh((m − 1)/(m + 1)) for x = 2ᵏm > 0; otherwise NaN."""
    bits = builder.bitcast(x, _BITS)
    root_half = 0x3FE6A09E667F3BCD
    k = builder.ashr(builder.sub(bits, _bits(root_half)), _bits(52))
    m = builder.bitcast(builder.sub(bits, builder.shl(k, _bits(52))), _REALS)
    ratio = builder.fdiv(builder.fsub(m, _reals(1.0)), builder.fadd(m, _reals(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / (2 * n + 1) for n in range(9)])
    whole = builder.fmul(builder.sitofp(k, _REALS), _reals(math.log(2)))
    value = _multiply_add(builder, ratio, series, whole)
    return if_greater(builder, x, _reals(0.0), value, _reals(math.nan))


def _view(array: types.Array, ndim: int) -> tuple[Any, Callable]:
    result = types.Array(LANES, ndim, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        view = context.make_array(result)(context, builder)
        shape = cgutils.unpack_tuple(builder, source.shape)
        strides = cgutils.unpack_tuple(builder, source.strides)
        size = shape[-1].type
        shape[-1], strides[-1] = builder.udiv(shape[-1], size(WIDTH)), size(8 * WIDTH)
        data = builder.bitcast(source.data, view.data.type)
        populate_array(view, data, shape[:ndim], strides[:ndim], 8 * WIDTH, source.meminfo)
        if context.enable_nrt:
            context.nrt.incref(builder, result, view._getvalue())
        return view._getvalue()

    assert array.layout == "C" and array.dtype == types.float64
    return result(array), generate


@intrinsic
def split(context: Any, array: types.Array) -> Any:
    """`split(x)`: a view of doubles [..., 8m] as lanes [..., m]."""
    return _view(array, array.ndim)


@intrinsic
def pack(context: Any, array: types.Array) -> Any:
    """`pack(x)`: a view of doubles [..., 8] as lanes [...]."""
    return _view(array, array.ndim - 1)


def padded(length: int) -> int:
    """The next length that fills whole lanes."""
    return -(-length // WIDTH) * WIDTH
