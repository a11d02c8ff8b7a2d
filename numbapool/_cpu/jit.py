"""The JIT policy: compiler flags, the target's vector width, and the disk cache."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
from numba import njit, types
from numba.extending import models, register_model

from .. import _numba
from .._geometry.portable import Function


def _native_vector_bytes() -> int:
    features = _numba.cpu_features().split(",")
    return 64 if "+avx512f" in features else 32 if "+avx" in features else 16


# Switches for the tests: another vector width, and a bounds check on every access.
VECTOR_BYTES = int(os.environ.get("_NUMBAPOOL_VECTOR_BYTES") or _native_vector_bytes())
CHECKED = bool(os.environ.get("_NUMBAPOOL_CHECKED"))

# No fastmath: it assumes NaN away. Vector arithmetic asks for `contract` alone.
_FLAGS: dict[str, Any] = {"error_model": "numpy", "boundscheck": False, "no_cfunc_wrapper": True}


@functools.cache
def source_stamp() -> str:
    """A hash of all that kernels are made from. Numba's own cache watches one file alone."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(f"{VECTOR_BYTES} {CHECKED}".encode())
    for pattern in "_backend.py", "_numba.py", "_geometry/*.py", "_cpu/**/*.py":
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _unique_name(function: Callable[..., Any], signature: Any) -> str:
    key = f"{source_stamp()} {function.__module__} {signature}"
    return f"{function.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:16]}"


@functools.cache
@_numba.global_compiler_lock  # a fork waits for it, so no child inherits a lock taken in here
def compiled(function: Callable[..., Any], signature: Any, **flags: Any) -> Any:
    """Compile `function` for one signature, or load it from the disk cache.

    Each signature gets a name of its own. That keeps symbols apart, and cache files too: Numba
    numbers a function's files, so processes that add two signatures at once can swap them.
    """
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = _unique_name(function, signature)
    dispatcher = njit(nogil=True, **_FLAGS, **flags)(copy)
    _numba.enable_cache(dispatcher)
    dispatcher.compile(signature)
    return dispatcher


def native(function: Callable[..., Any], signature: Any) -> Any:
    """`compiled`, for code that Python never calls, and that counts no references."""
    return compiled(function, signature, no_cpython_wrapper=True, _nrt=False)


def _define_symbol(function: Callable[..., Any], kinds: tuple[Any, ...]) -> None:
    address = _numba.address_of(native(function, kinds))
    llvm.add_symbol(_unique_name(function, kinds), address)


def routine(function: Function) -> Function:
    """A part of a kernel that is compiled and cached once, however many kernels call it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        define = functools.partial(_define_symbol, function, signature.args)
        define()
        symbol = _unique_name(function, signature.args)
        return _numba.call_symbol(context, builder, symbol, define, signature, args)

    def result(kinds: tuple[Any, ...]) -> Any:
        return native(function, kinds).nopython_signatures[0].return_type

    _numba.define_call(function, result, lower)
    return function


class KernelType(types.Dummy):
    def __init__(self, function: Callable[..., int]) -> None:
        self.function = function
        super().__init__(f"Kernel[{function.__module__}.{function.__name__}]")


register_model(KernelType)(models.OpaqueModel)


def kernel(function: Function) -> Function:
    """What `launch.run` runs, as `jobs` describes it. It is compiled on first use."""
    _numba.define_constant(function, KernelType(function))
    return function


def inlined(function: Function) -> Function:
    """A part of a kernel that is compiled into its caller, as one that passes vectors must be."""
    _numba.link_as(function, function, inline=True)
    return function
