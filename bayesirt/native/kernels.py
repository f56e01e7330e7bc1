"""Compile a kernel once, keep it on disk, and let other compiled code call it as it is."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_PACKAGE = Path(__file__).parents[1]


@cache
def source_hash(*folders: str) -> str:
    """A digest of the source in these folders of the package."""
    files = sorted(path for folder in folders for path in (_PACKAGE / folder).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


def stamped[F: Callable](function: F) -> F:
    """Put a digest of all the source that a kernel can use into its name.

    Numba's disk cache watches only the kernel's own file, and would miss a change in a callee.
    """
    function.__qualname__ += "_" + source_hash("native", function.__module__.split(".")[1])
    return function


def kernel(function: Callable) -> Any:
    """Compile a function that Python calls. It releases the GIL, so threads overlap."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(stamped(function), cache=True, **options)


def part(function: Callable) -> Any:
    """Compile a part of a kernel that allocates its own work space."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, error_model="numpy", **options)


def step(function: Callable) -> Any:
    """Compile a part of a kernel. It cannot allocate, and so counts no references."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(function, error_model="numpy", **options)


@cache
def linked(dispatcher: Any, arguments: tuple[types.Type, ...]) -> Any:
    """A compiled-code function `call(tuple)` that reaches a kernel through a named symbol.

    Calling the kernel directly would copy it into every caller and optimise it again, which takes
    seconds for each new model. Call this before loading any cached code that uses the symbol.
    """
    dispatcher.compile(arguments)
    compiled = dispatcher.overloads[arguments]
    result, symbol = compiled.signature.return_type, f"bayesirt_{dispatcher.__qualname__}"
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    llvmlite.binding.add_symbol(symbol, address)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        kind = convention.get_function_type(result, arguments)
        callee = cgutils.get_or_insert_function(builder.module, kind, symbol)
        unpacked = cgutils.unpack_tuple(builder, values[0])
        status, value = convention.call_function(builder, callee, result, arguments, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    @intrinsic
    def call(context: Any, given: Any) -> Any:
        assert all(getattr(kind, "layout", "C") == "C" for kind in given)
        return result(given), generate

    return call


@intrinsic
def pointer(context: Any, address: types.Type) -> Any:
    """`pointer(address)`: an integer as a void pointer, for `numba.carray`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], cgutils.voidptr_t)

    return types.voidptr(address), generate
