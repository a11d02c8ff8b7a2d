"""The JIT policy: compiler flags, the target's vector width, and the disk cache."""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import njit

from .._geometry.portable import Function, compiles_as
from . import internals


def _native_vector_bytes() -> int:
    features = internals.cpu_features().split(",")
    return 64 if "+avx512f" in features else 32 if "+avx" in features else 16


# Switches for the tests: another vector width, and a bounds check on every access.
VECTOR_BYTES = int(os.environ.get("_NUMBAPOOL_VECTOR_BYTES") or _native_vector_bytes())
CHECKED = bool(os.environ.get("_NUMBAPOOL_CHECKED"))

# No fastmath: it assumes NaN away. Vector arithmetic asks for `contract` alone.
_FLAGS: dict[str, Any] = {"error_model": "numpy", "boundscheck": False, "no_cfunc_wrapper": True}


def routine(function: Function) -> Function:
    """A part of a kernel. It allocates nothing, so it is compiled without reference counting."""
    compiles_as(function, function, _nrt=False)
    return function


def inlined(function: Function) -> Function:
    """A `routine` that is always inlined, as one that passes vectors must be."""
    compiles_as(function, function, _nrt=False, forceinline=True)
    return function


@functools.cache
def source_stamp() -> str:
    """A hash of all that kernels are made from. Numba's own cache watches one file alone."""
    package = Path(__file__).parent.parent
    digest = hashlib.sha256(f"{VECTOR_BYTES} {CHECKED}".encode())
    for pattern in "_backend.py", "_geometry/*.py", "_cpu/**/*.py":
        for path in sorted(package.glob(pattern)):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def compiled(function: Callable[..., Any], signature: Any, **flags: Any) -> Any:
    """Compile `function` for one signature, or load it from the disk cache.

    Each signature gets a name of its own. That keeps symbols apart, and cache files too: Numba
    numbers a function's files, so processes that add two signatures at once can swap them.
    """
    tag = hashlib.sha256(f"{source_stamp()} {signature}".encode()).hexdigest()[:16]
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__name__}_{tag}"
    dispatcher = njit(nogil=True, **_FLAGS, **flags)(copy)
    internals.enable_cache(dispatcher)
    dispatcher.compile(signature)
    return dispatcher
