"""NumPy arrays on their way in and out."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .._geometry.arguments import Shape
from .._geometry.dtypes import DTYPES, Dtype, check_dtype, native_order
from .._geometry.errors import bad_type, message
from .._geometry.results import check_out, too_large
from .simd.buffers import ALIGNMENT

_SCALARS = frozenset({bool, int, float, *(dtype.type for dtype in DTYPES)})


def _hides_cells(value: Any) -> bool:
    """Whether `np.asarray` would drop a mask: NumPy's or astropy's, at any depth of a list."""
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview):
        return not _SCALARS.issuperset(map(type, value)) and any(map(_hides_cells, value))
    mask = getattr(np.asanyarray(value), "mask", False)
    return np.asarray(mask).dtype == bool and bool(np.any(mask))


def refuse_mask(name: str, argument: str) -> NoReturn:
    bad_type(name, "{} must not be a masked array: fill it with NaN and use skipna", argument)


def accept(name: str, argument: str, value: Any) -> Any:
    """`value` as a plain array of a supported dtype, with any strides and byte order."""
    if type(value) is np.ndarray and value.dtype in DTYPES:
        return value
    try:
        value = value if isinstance(value, Sequence) else np.asanyarray(value)
        if _hides_cells(value):
            refuse_mask(name, argument)
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(message(name, "{} must be an array: {}", argument, error)) from None
    check_dtype(name, argument, native_order(array.dtype))
    return array


def memory_of(array: Any) -> Any:
    return np.asarray(array)


def dense(array: Any) -> Any:
    return np.asarray(array, native_order(array.dtype), order="C")  # kernels assume no alignment


def allocate(name: str, shape: Shape, dtype: Dtype) -> Any:
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError):  # NumPy says ValueError when the size overflows
        raise too_large(name, shape, dtype) from None


def aligned_bytes(nbytes: int) -> Any:
    memory = np.empty(nbytes + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :]


def target(name: str, out: Any, shape: Shape, dtype: Dtype) -> Any:
    """Check the caller's `out`, and give the contiguous array to compute it in."""
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        bad_type(name, "out must be a plain array, got {}", type(out).__name__)
    check_out(name, np.asarray(out), shape, dtype)
    return out if out.flags.c_contiguous else allocate(name, shape, dtype)


def deliver(result: Any, out: Any) -> Any:
    if out is None or out is result:
        return result
    np.copyto(out, result)
    return out
