"""Compile a kernel once, keep its machine code on disk, and load that into the driver."""

import functools
import importlib.metadata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ..._jit import notice, stamps, store
from ..numbers import Build, pointee_of
from .toolkit import binding, driver, versions

_SOURCES = stamps.sources("_cuda")

Factory = Callable[..., Any]
"""`factory(build, *flags)` makes a `@cuda.jit` function of a plan and five pointers."""


class Kernel(NamedTuple):
    factory: Factory
    build: Build
    flags: tuple[Any, ...]
    plan_type: Any


def number_type(value: Any, wide: bool) -> np.dtype[Any]:
    """Of a member of a plan. A Python int has the width of the index arithmetic."""
    return np.dtype(("i8" if wide else "i4") if isinstance(value, int) else type(value))


def plan_type(plan: Any, wide: bool) -> Any:
    if not isinstance(plan, tuple):
        return getattr(types, number_type(plan, wide).name)
    members = [plan_type(member, wide) for member in plan]
    return types.BaseTuple.from_types(members, type(plan) if hasattr(plan, "_fields") else None)


@functools.cache
def _stamp() -> str:
    return stamps.digest(
        stamps.SHARED, _SOURCES, importlib.metadata.version("numba-cuda"), versions()
    )


@notice.timed()
def _compile(kernel: Kernel, key: str) -> bytes:
    """For the current device. Raw pointers take no more registers than they must."""
    dispatcher = kernel.factory(kernel.build, *kernel.flags)
    dispatcher.py_func.__qualname__ = f"{kernel.factory.__name__.strip('_')}_{key}"
    names = (pointee_of(dtype).name for dtype in kernel.build.dtypes)
    pointers = (types.CPointer(getattr(types, name)) for name in names)
    built = dispatcher.compile((kernel.plan_type, *pointers))
    return built.entry_name.encode() + b"\0" + built.library.get_cubin().code


def binary(kernel: Kernel, capability: tuple[int, int]) -> tuple[bytes, bytes]:
    """A kernel's name and its cubin. A device of that capability is current."""
    made_of = kernel.factory.__module__, kernel.factory.__name__, *kernel[1:], capability
    key = stamps.digest(made_of)
    if (entry := store.read(_stamp(), key)) is None:
        entry = _compile(kernel, key)
        store.write(_stamp(), key, entry)
    name, _, cubin = entry.partition(b"\0")
    return name, cubin


@functools.cache
def loaded(kernel: Kernel, capability: tuple[int, int]) -> Any:
    """A handle that serves every context on devices of that capability."""
    name, cubin = binary(kernel, capability)
    library = driver.cuLibraryLoadData(cubin, [], [], 0, [], [], 0)
    return binding.CUfunction(int(driver.cuLibraryGetKernel(library, name)))
