"""`numba-cuda`: where `@cuda.jit` is applied, and how a GPU differs from its simulator.

Beside this, only `sizes` asks which of the two it runs on.
"""

import contextlib
import ctypes
import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._geometry.dtypes import FLOAT16, Dtype

if importlib.util.find_spec("numba_cuda") is None:
    raise ImportError(
        "numbapool needs numba-cuda on a GPU: install numbapool[cuda12] or numbapool[cuda13]"
    )

from numba import config, cuda, types

SIMULATED = bool(config.ENABLE_CUDASIM)
SHARED_ALIGNMENT = None if SIMULATED else 16
Function = Callable[..., Any]

# Numba warns about fewer blocks. Every kernel lets a surplus block return, so launch them anyway.
_LEAST_BLOCKS = 128
_MOST_BLOCKS = 2**31 - 1


@contextlib.contextmanager
def _row_stack_defined() -> Iterator[None]:
    """numba-cuda 0.30 registers an overload of `np.row_stack`, which NumPy 2.5 removed."""
    missing = "row_stack" not in vars(np)
    vars(np).setdefault("row_stack", lambda arrays: np.vstack(arrays))
    try:
        yield
    finally:
        if missing:
            del vars(np)["row_stack"]


if SIMULATED:
    from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray

    def carray(pointer: Any, size: int) -> Any:
        return pointer

    from_half, to_half = np.float32, np.float16
else:
    with _row_stack_defined():
        import numba.cuda.np.arrayobj  # noqa: F401
    from numba.cuda.np.numpy_support import carray  # type: ignore[no-redef]

    from .intrinsics import from_half, to_half


__all__ = ["carray", "cuda", "from_half", "to_half"]


def cooperative(function: Function) -> Any:
    """Make `function`, which uses `cuda`, callable from kernels."""
    return cuda.jit(function, device=True) if SIMULATED else device(function)


def device(function: Function) -> Any:
    """Make `function` callable from kernels."""
    return function if SIMULATED else cuda.jit(device=True, forceinline=True)(function)


def integer_types(wide: bool) -> tuple[Any, Any]:
    """The signed and the unsigned type of index arithmetic."""
    if SIMULATED:
        return np.int64, int
    return (np.int64, np.uint64) if wide else (np.int32, np.uint32)


def _plan_type(value: Any, wide: bool) -> Any:
    if isinstance(value, tuple):
        members = [_plan_type(member, wide) for member in value]
        return types.BaseTuple.from_types(
            members, type(value) if hasattr(value, "_fields") else None
        )
    if isinstance(value, float | np.float32):
        return types.float64 if isinstance(value, float) else types.float32
    return types.int64 if wide else types.int32


def signature_of(plan: Any, wide: bool, dtypes: tuple[Dtype, ...]) -> tuple[Any, ...]:
    """A kernel takes its plan, then raw pointers, which cost a third as much to pass as arrays."""
    names = [
        "uint16" if dtype == FLOAT16 else "uint8" if dtype.kind == "b" else dtype.name
        for dtype in dtypes
    ]
    return _plan_type(plan, wide), *(types.CPointer(getattr(types, name)) for name in names)


@functools.cache
def compiled(kernel: Function, signature: tuple[Any, ...], threads: int, number: int) -> Any:
    """`kernel` for device `number`, which is current."""
    if SIMULATED:
        return cuda.jit(kernel)
    dispatcher = cuda.jit(signature, launch_bounds=(threads, 1))(kernel)
    dispatcher._specialized = True  # it has one signature, so a launch need not look at types
    return dispatcher


def _host_view(address: int, size: int, dtype: Dtype) -> Any:
    memory: Any = (ctypes.c_char * (size * dtype.itemsize)).from_address(address) if size else b""
    return np.frombuffer(memory, np.dtype("u1") if dtype.kind == "b" else dtype)


def launch(kernel: Any, blocks: int, threads: int, stream: Any, plan: Any, arrays: Any) -> None:
    if blocks > _MOST_BLOCKS:
        raise ValueError(f"numbapool: an array is too large for one launch, of {blocks} blocks")
    if SIMULATED:
        views = [
            FakeCUDAArray(_host_view(array.address, array.extent, array.dtype)) for array in arrays
        ]
        kernel[blocks + 1, threads](plan, *views)
    else:
        kernel[max(blocks, _LEAST_BLOCKS), threads, stream](
            plan, *[array.address for array in arrays]
        )


def read(address: int, dtype: Dtype, stream: Any) -> Any:
    """One element, once the stream has got to it."""
    if SIMULATED:
        return _host_view(address, 1, dtype)[0]
    interface = {"shape": (1,), "typestr": dtype.str, "data": (address, False), "version": 3}
    host = cuda.from_cuda_array_interface(interface, sync=False).copy_to_host(stream=stream)
    if stream:
        stream.synchronize()
    return host[0]


def interface_of(array: Any) -> dict[str, Any]:
    if SIMULATED and isinstance(array, FakeCUDAArray):
        return array._ary.__array_interface__
    return array.__cuda_array_interface__


def device_of(address: int) -> int:
    if SIMULATED or len(cuda.gpus) == 1:
        return 0
    driver = cuda.cudadrv.driver
    ordinal = driver.binding.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return int(driver.driver.cuPointerGetAttribute(ordinal, driver.binding.CUdeviceptr(address)))


def device_names() -> list[str]:
    return [gpu.name for gpu in cuda.gpus] if cuda.is_available() and not SIMULATED else []


def entered(number: int) -> contextlib.AbstractContextManager[Any]:
    """Make a device current. The simulator's arithmetic is NumPy's, which would warn of NaN."""
    return np.errstate(all="ignore") if SIMULATED else cuda.gpus[number]


@functools.lru_cache(64)
def stream_of(handle: int, number: int) -> Any:
    """Numba's stream for a handle on device `number`, which is current. 0 is the legacy default."""
    return 0 if SIMULATED or handle == 0 else cuda.external_stream(handle)


def order(earlier: Any, later: Any) -> None:
    """Make the stream `later` wait for what is now on `earlier`, without holding up the host."""
    event = cuda.event(timing=False)
    event.record(earlier)
    event.wait(later)
