"""The JIT policy: compiler flags, the target's vector width, and the disk cache."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import llvmlite.binding as llvm
from numba import njit

from . import private

Function = TypeVar("Function", bound=Callable[..., Any])


def _native_vector_bytes() -> int:
    features = private.cpu_features().split(",")
    return 64 if "+avx512f" in features else 32 if "+avx" in features else 16


# Switches for the tests: another vector width, and a bounds check on every access.
VECTOR_BYTES = int(os.environ.get("_NUMBAPOOL_VECTOR_BYTES") or _native_vector_bytes())
CHECKED = bool(os.environ.get("_NUMBAPOOL_CHECKED"))

# No fastmath: it assumes NaN away. Vector arithmetic asks for `contract` alone.
FLAGS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "boundscheck": False,
    "no_cfunc_wrapper": True,
}


@functools.cache
def source_stamp(backend: str = "_cpu") -> str:
    """A hash of all that kernels are made from. Numba's own cache watches one file alone."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(f"{VECTOR_BYTES} {CHECKED}".encode())
    for pattern in "_backend.py", "_jit/*.py", "_geometry/*.py", f"{backend}/**/*.py":
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _unique_name(function: Callable[..., Any], signature: Any) -> str:
    key = f"{source_stamp()} {function.__module__} {signature}"
    return f"{function.__name__}_{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def load(dispatcher: Any, signature: Any) -> Any:
    """Compile a new dispatcher for its one signature, or load that from the disk cache.

    Each signature gets a name of its own. That keeps symbols apart, and cache files too: Numba
    numbers a function's files, so processes that add two signatures at once can swap them.
    """
    dispatcher.py_func.__qualname__ = _unique_name(dispatcher.py_func, signature)
    private.enable_cache(dispatcher)
    dispatcher.compile(signature)
    return dispatcher


@functools.cache
@private.compiling()
def compiled(function: Callable[..., Any], signature: Any, **flags: Any) -> Any:
    copy = FunctionType(function.__code__, function.__globals__)
    return load(njit(**FLAGS, _nrt=False, **flags)(copy), signature)


def native(function: Callable[..., Any], signature: Any) -> Any:
    """`compiled`, for code that Python never calls."""
    return compiled(function, signature, no_cpython_wrapper=True)


def _define_symbol(function: Callable[..., Any], kinds: tuple[Any, ...]) -> None:
    address = private.address_of(native(function, kinds))
    llvm.add_symbol(_unique_name(function, kinds), address)


def routine(function: Function) -> Function:
    """A part of a kernel that is compiled and cached once, however many kernels call it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        define = functools.partial(_define_symbol, function, signature.args)
        define()
        symbol = _unique_name(function, signature.args)
        return private.call_symbol(context, builder, symbol, define, signature, args)

    def result(kinds: tuple[Any, ...]) -> Any:
        return native(function, kinds).nopython_signatures[0].return_type

    private.define_call(function, result, lower)
    return function


def inlined(function: Function) -> Function:
    """A part of a kernel that is compiled into its caller, as one that passes vectors must be.

    It stays an ordinary function, so planners can share it with kernels.
    """
    private.link_inline(function)
    return function
