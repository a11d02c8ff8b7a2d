"""Device arrays: what the backend needs to know of one, and how each library makes another."""

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from cuda.core.utils import StridedMemoryView

from .._geometry.arguments import Shape
from .._geometry.dtypes import Dtype, dtype_named
from .._geometry.results import array_at
from .runtime import toolkit


@functools.lru_cache(1024)
def c_strides(shape: Shape, itemsize: int) -> Shape:
    return tuple(itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def steps_of(shape: Shape, dtype: Dtype, strides: Any) -> Shape | None:
    if strides is None or strides == (dense := c_strides(shape, dtype.itemsize)) or 0 in shape:
        return None
    axes = zip(shape, strides, dense, strict=True)
    return tuple(strides) if any(n > 1 and a != b for n, a, b in axes) else None


_phantom = functools.lru_cache(1024)(array_at)  # a training loop's addresses recur


@dataclass(slots=True)
class View:
    """Device memory, kept alive by `owner`. `address` is that of its first element."""

    owner: Any
    address: int
    shape: Shape
    dtype: Dtype
    steps: Shape | None = None  # in bytes, unless it is C-contiguous
    stream: int | None = None  # that its pending work is on
    device: int | None = None  # unless it is empty
    writable: bool = True
    masked: bool = False
    loan: Any = None  # its library may reuse the memory once this is gone, whatever is pending

    @property
    def strides(self) -> Shape:
        return self.steps or c_strides(self.shape, self.dtype.itemsize)

    def phantom(self) -> Any:
        """A NumPy array at the same address, for NumPy's overlap test. It must never be read."""
        return _phantom(self.address, self.shape, self.dtype, self.steps, self.writable)


def _exported(owner: Any, interface: dict[str, Any]) -> View:
    shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
    address, read_only = interface["data"]
    steps = steps_of(shape, dtype, interface.get("strides"))
    masked, stream = interface.get("mask") is not None, interface.get("stream")
    return View(owner, address or 0, shape, dtype, steps, stream, None, not read_only, masked)


def _lent(owner: Any, loan: Any) -> View:
    shape, dtype = tuple(loan.shape), loan.dtype
    steps = steps_of(shape, dtype, loan.strides and tuple(n * dtype.itemsize for n in loan.strides))
    return View(owner, loan.ptr, shape, dtype, steps, writable=not loan.readonly)


class Foreign:
    """Any object with the CUDA Array Interface or DLPack. Its results are Numba's arrays."""

    def view(self, array: Any) -> View:
        interface = getattr(array, "__cuda_array_interface__", None)
        view = interface and _exported(array, interface)
        # JAX's interface names no stream, but does not wait either.
        if not view or (view.stream is None and hasattr(array, "__dlpack__")):
            loan = StridedMemoryView.from_dlpack(array, toolkit.LEGACY_STREAM)
            view = view or _lent(array, loan)
            view.stream, view.loan = toolkit.LEGACY_STREAM, loan
        view.device = toolkit.device_of(view.address) if view.address else None
        return view

    def empty(self, like: View, shape: Shape, dtype: Dtype, context: Any) -> tuple[Any, int]:
        """An array on the device and stream of `like`, and its address. `context` is current."""
        nbytes = math.prod(shape) * dtype.itemsize
        memory = context.memalloc(nbytes) if nbytes else None
        array = toolkit.cuda.devicearray.DeviceNDArray(
            shape, c_strides(shape, dtype.itemsize), dtype, self._stream(like, context), memory
        )
        return array, memory.device_ctypes_pointer.value if memory else 0

    def _stream(self, like: View, context: Any) -> Any:
        is_default = (like.stream or 0) <= toolkit.LEGACY_STREAM
        return 0 if is_default else context.create_external_stream(like.stream)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError) or "OUT_OF_MEMORY" in str(error)


class Numba(Foreign):
    """Its interface leaves out the strides of a broadcast array, and the default stream."""

    def view(self, array: Any) -> View:
        shape, dtype, address = array.shape, array.dtype, array.device_ctypes_pointer.value or 0
        steps = steps_of(shape, dtype, array.strides)
        device = toolkit.device_of(address) if address else None
        return View(array, address, shape, dtype, steps, int(array.stream), device)

    def _stream(self, like: View, context: Any) -> Any:
        return like.owner.stream  # which the result then keeps alive


class CuPy(Foreign):
    def view(self, array: Any) -> View:
        shape, dtype, device = array.shape, array.dtype, array.device.id
        stream = sys.modules["cupy"].cuda.get_current_stream(device).ptr
        steps = steps_of(shape, dtype, array.strides)
        return View(array, array.data.ptr, shape, dtype, steps, stream, device)

    def empty(self, like: View, shape: Shape, dtype: Dtype, context: Any) -> tuple[Any, int]:
        with sys.modules["cupy"].cuda.Device(like.device):
            array = sys.modules["cupy"].empty(shape, dtype)
        return array, array.data.ptr


class Torch(Foreign):
    def view(self, array: Any) -> View:
        plain = array.detach() if array.requires_grad else array
        view, device = _exported(array, plain.__cuda_array_interface__), array.device
        view.stream = sys.modules["torch"].cuda.current_stream(device).cuda_stream
        view.device = device.index
        if array.dtype is sys.modules["torch"].bfloat16:  # the interface says only "two bytes"
            view.dtype = dtype_named("bfloat16")
        return view

    def empty(self, like: View, shape: Shape, dtype: Dtype, context: Any) -> tuple[Any, int]:
        torch = sys.modules["torch"]
        array = torch.empty(shape, dtype=getattr(torch, dtype.name), device=like.owner.device)
        return array, array.data_ptr()

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, sys.modules["torch"].cuda.OutOfMemoryError)


_LIBRARIES = {"torch": Torch(), "cupy": CuPy(), "numba": Numba()}


def _library_of(kind: type) -> Foreign:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_LIBRARIES[package] for package in packages if package in _LIBRARIES), Foreign())


library_of: Callable[[type], Foreign] = functools.lru_cache(256)(_library_of)


def view_of(array: Any) -> View:
    return library_of(type(array)).view(array)
