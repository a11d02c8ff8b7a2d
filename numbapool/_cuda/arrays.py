"""Device arrays: what the backend needs to know of one, and how each library makes another."""

import contextlib
import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._geometry.arguments import Shape
from .._geometry.dtypes import Dtype
from .._geometry.results import array_at
from .runtime import toolkit


def c_strides(shape: Shape, itemsize: int) -> Shape:
    strides = []
    for size in reversed(shape):
        strides.append(itemsize)
        itemsize *= size
    return tuple(reversed(strides))


@dataclass(slots=True)
class View:
    """Device memory, kept alive by `owner`. `address` is that of its first element."""

    owner: Any
    address: int
    shape: Shape
    dtype: Dtype
    steps: Shape | None = None  # in bytes, unless it is C-contiguous
    writable: bool = True
    stream: int | None = None

    @classmethod
    def of(cls, owner: Any, interface: dict[str, Any]) -> "View":
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        steps, (address, read_only) = interface.get("strides"), interface["data"]
        if steps is not None:
            axes = zip(shape, steps, c_strides(shape, dtype.itemsize), strict=True)
            steps = (
                tuple(steps)
                if 0 not in shape and any(n > 1 and a != b for n, a, b in axes)
                else None
            )
        return cls(owner, address or 0, shape, dtype, steps, not read_only, interface.get("stream"))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    extent = size  # the elements that a kernel may reach

    @property
    def strides(self) -> Shape:
        return self.steps or c_strides(self.shape, self.dtype.itemsize)

    def spanned(self) -> tuple["View", int]:
        """All memory from its lowest element to its highest, and the place of its first in that."""
        reaches = [
            (n - 1) * step // self.dtype.itemsize
            for n, step in zip(self.shape, self.strides, strict=True)
        ]
        below = -sum(reach for reach in reaches if reach < 0)
        address = self.address - below * self.dtype.itemsize
        return View(self.owner, address, (sum(map(abs, reaches)) + 1,), self.dtype), below

    def phantom(self) -> Any:
        """A NumPy array at the same address, for NumPy's overlap test. It must never be read."""
        return array_at(self.address, self.shape, self.dtype, self.steps, self.writable)


class Numba:
    """Numba's device arrays, and any other object with the CUDA Array Interface."""

    def view(self, array: Any) -> View:
        return View.of(array, toolkit.interface_of(array))

    def device(self, view: View) -> int | None:
        return toolkit.device_of(view.address) if view.address else None

    def entered(self, device: int) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def stream(self, view: View) -> int | None:
        """The handle of the stream that the array's pending work is on."""
        return view.stream

    def empty(self, like: Any, shape: Shape, dtype: Dtype, stream: Any) -> Any:
        is_numbas = hasattr(like, "__cuda_ndarray__")  # then the result keeps its stream alive
        return toolkit.cuda.device_array(shape, dtype, stream=like.stream if is_numbas else stream)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, MemoryError) or "OUT_OF_MEMORY" in str(error)


class CuPy(Numba):
    def device(self, view: View) -> int:
        return view.owner.device.id

    def entered(self, device: int) -> contextlib.AbstractContextManager[Any]:
        return sys.modules["cupy"].cuda.Device(device)

    def stream(self, view: View) -> int:
        return sys.modules["cupy"].cuda.get_current_stream().ptr

    def empty(self, like: Any, shape: Shape, dtype: Dtype, stream: Any) -> Any:
        return sys.modules["cupy"].empty(shape, dtype)


class Torch(Numba):
    def view(self, array: Any) -> View:
        return View.of(
            array, (array.detach() if array.requires_grad else array).__cuda_array_interface__
        )

    def device(self, view: View) -> int:
        return view.owner.device.index

    def stream(self, view: View) -> int:
        return sys.modules["torch"].cuda.current_stream(view.owner.device).cuda_stream

    def empty(self, like: Any, shape: Shape, dtype: Dtype, stream: Any) -> Any:
        torch = sys.modules["torch"]
        return torch.empty(shape, dtype=getattr(torch, dtype.name), device=like.device)

    def is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, sys.modules["torch"].cuda.OutOfMemoryError)


_LIBRARIES, _OTHER = {"torch": Torch(), "cupy": CuPy()}, Numba()


def library_of(array: Any) -> Numba:
    packages = (kind.__module__.partition(".")[0] for kind in type(array).__mro__)
    return next((_LIBRARIES[package] for package in packages if package in _LIBRARIES), _OTHER)
