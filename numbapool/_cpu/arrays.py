"""NumPy arrays on their way in and out."""

import math
from typing import Any

import numpy as np

from .._backend import Array
from .._geometry.arguments import Shape
from .._geometry.dtypes import SUPPORTED, Dtype, check_dtype
from .._geometry.errors import bad_type, bad_value, message
from .._geometry.portable import portable

MISFIT = "out must have shape {} and dtype {}, got shape {} and dtype {}"
READ_ONLY = "out must be writable, with a cell of its own for each element"
OVERLAP = "out must not share memory with an input or another result"

_OVERLAP_WORK = 100_000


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


dense = np.ascontiguousarray  # kernels assume no alignment


@portable
def cast(array: Array, dtype: Dtype) -> Array:
    return np.ascontiguousarray(np.asarray(array, dtype))


def empty(name: str, shape: Shape, dtype: Dtype) -> Array:
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError):  # NumPy says ValueError when the size overflows
        rule = "cannot allocate {} bytes for an array of shape {}"
        raise MemoryError(message(name, rule, (math.prod(shape) * dtype.itemsize, shape))) from None


def repeats_cells(shape: Shape, strides: Shape) -> bool:
    return 0 not in shape and any(
        n > 1 and step == 0 for n, step in zip(shape, strides, strict=True)
    )


def target(name: str, out: Any, shape: Shape, dtype: Dtype) -> Array:
    if not isinstance(out, np.ndarray) or isinstance(out, np.ma.MaskedArray):
        bad_type(name, "out must be a plain array, got {}", type(out).__name__)
    if out.shape != shape or out.dtype != dtype:
        bad_value(name, MISFIT, shape, dtype, out.shape, out.dtype)
    if not out.flags.writeable or repeats_cells(out.shape, out.strides):
        bad_value(name, READ_ONLY)
    return out if out.flags.c_contiguous else empty(name, shape, dtype)


def deliver(result: Array, out: Any) -> Array:
    if result is not out:
        np.copyto(out, result)
    return out


def item(array: Array, position: int) -> int:
    return int(array.flat[position])


def check_apart(name: str, outs: list[Any], inputs: list[Any]) -> None:
    """Refuse results that share memory with an input or with each other."""
    for number, out in enumerate(outs):
        for other in (*inputs, *outs[:number]):
            if isinstance(out, np.ndarray) and isinstance(other, np.ndarray):
                try:
                    shared = np.shares_memory(out, other, max_work=_OVERLAP_WORK)  # type: ignore[arg-type]
                except np.exceptions.TooHardError:
                    shared = True
                if shared:
                    bad_value(name, OVERLAP)
