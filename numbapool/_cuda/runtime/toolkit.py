"""Every use of `numba-cuda`'s private API, and the driver's calls other than launches."""

import contextlib
import functools
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..._geometry.dtypes import Dtype

if importlib.util.find_spec("numba_cuda") is None:
    raise ImportError(
        "numbapool needs numba-cuda on a GPU: install numbapool[cuda12] or numbapool[cuda13]"
    )

from numba import cuda
from numba.cuda.cudadrv.driver import CudaAPIError, binding, driver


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


with _row_stack_defined():
    import numba.cuda.np.arrayobj  # noqa: F401
    from numba.cuda.np.numpy_support import carray

__all__ = ["binding", "carray", "cuda", "driver"]

LEGACY_STREAM = 1  # the default stream, as array interfaces name it. The driver also takes 0.
_ORDINAL = binding.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL


def device(function: Callable[..., Any]) -> Any:
    """Make `function` callable from kernels."""
    return cuda.jit(device=True, forceinline=True)(function)


def checked(returned: tuple[Any, ...]) -> Any:
    """What a call of `binding` gave. `driver` does the same, but takes a microsecond longer."""
    if returned[0]:
        raise CudaAPIError(returned[0], f"numbapool: the CUDA driver reports {returned[0].name}")
    return returned[-1]


@functools.cache
def gpus() -> list[Any]:
    return [*cuda.gpus]


def context_of(device: int) -> Any:
    """Its primary context. Left to itself, Numba's first look at one drops the current one."""
    gpu = gpus()[device]
    if gpu.primary_context is None:
        driver.cuCtxPushCurrent(driver.cuDevicePrimaryCtxRetain(device))
        try:
            gpu.get_primary_context()
        finally:
            driver.cuCtxPopCurrent()
            driver.cuDevicePrimaryCtxRelease(device)
    return gpu.primary_context


def device_of(address: int) -> int:
    if len(gpus()) == 1:
        return 0
    return checked(binding.cuPointerGetAttribute(_ORDINAL, address))


def device_names() -> list[str]:
    return [gpu.name for gpu in gpus()] if cuda.is_available() else []


def read(address: int, shape: tuple[int, ...], dtype: Dtype, stream: int) -> Any:
    """A contiguous array, once the stream has got to it."""
    host = np.zeros(shape, dtype)
    if host.size:
        driver.cuMemcpyDtoHAsync(host.ctypes.data, address, host.nbytes, stream)
        driver.cuStreamSynchronize(stream)
    return host


def order(earlier: int, later: int) -> None:
    """Make the stream `later` wait for what is now on `earlier`, without holding up the host."""
    event = driver.cuEventCreate(binding.CUevent_flags.CU_EVENT_DISABLE_TIMING)
    driver.cuEventRecord(event, earlier)
    driver.cuStreamWaitEvent(later, event, 0)
    driver.cuEventDestroy(event)


def versions() -> Any:
    """Of the compiler and the runtime."""
    return cuda.cudadrv.nvvm.NVVM().get_version(), cuda.runtime.get_version()


def before_each_jump(builder: Any, note: Callable[[Any], Any]) -> None:
    """Of the function that llvmlite's `builder` is emitting."""
    terminate = builder._set_terminator
    builder._set_terminator = lambda jump: note(jump) or terminate(jump)
