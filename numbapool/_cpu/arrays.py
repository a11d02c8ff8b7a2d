"""NumPy arrays on their way in and out."""

from typing import Any

import numpy as np

from .._backend import Array
from .._geometry.arguments import Shape
from .._geometry.dtypes import SUPPORTED, Dtype, check_dtype
from .._geometry.errors import bad_type, message
from .._geometry.portable import portable
from .._geometry.results import check_out, too_large
from . import sizes


def accept(name: str, argument: str, value: Any) -> Array:
    if type(value) is np.ndarray and value.dtype in SUPPORTED:
        return value
    if isinstance(value, np.ma.MaskedArray):
        bad_type(name, "{} must not be a masked array: fill it with NaN and use skipna", argument)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(message(name, "{} must be an array: {}", (argument, error))) from None
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")
    check_dtype(name, argument, dtype)
    return array.astype(dtype, copy=False)


def dense(array: Array) -> Array:
    return np.ascontiguousarray(array)  # kernels assume no alignment


def cast(array: Array, dtype: Dtype) -> Array:
    return np.ascontiguousarray(array, dtype)


def empty(name: str, shape: Shape, dtype: Dtype) -> Array:
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError):  # NumPy says ValueError when the size overflows
        raise too_large(name, shape, dtype) from None


def scalar(value: float) -> Array:
    return np.array(value, np.float64)


def target(name: str, out: Any, shape: Shape, dtype: Dtype) -> Array:
    if not isinstance(out, np.ndarray) or isinstance(out, np.ma.MaskedArray):
        bad_type(name, "out must be a plain array, got {}", type(out).__name__)
    check_out(name, out, out.flags.writeable, shape, dtype)
    return out if out.flags.c_contiguous else empty(name, shape, dtype)


def deliver(result: Array, out: Any) -> Array:
    if result is not out:
        np.copyto(out, result)
    return out


def section(array: Array, bounds: tuple[int, int]) -> Array:
    return np.asarray(array).reshape(-1)[bounds[0] : bounds[1]]


@portable
def piece_elements() -> int:
    return sizes.PIECE_ELEMENTS


def item(array: Array, position: int) -> int:
    return int(array.flat[position])
