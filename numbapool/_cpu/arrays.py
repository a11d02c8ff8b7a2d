"""The host as a place to run, like a GPU's `Session`: NumPy arrays on their way in and out."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .._geometry.arguments import Shape
from .._geometry.dtypes import DTYPES, Dtype, check_dtype, native_order
from .._geometry.errors import bad_type, message
from .._geometry.results import check_out, too_large
from .memory.transposing import copy_transposed
from .runtime.running import run as run
from .simd.buffers import ALIGNMENT

device = None
_SCALARS = frozenset({bool, int, float, *(dtype.type for dtype in DTYPES)})


def _is_nested(value: Any) -> bool:
    is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview)
    return is_list and not _SCALARS.issuperset(map(type, value))


def _mask_of(value: Any) -> Any:
    """NumPy's or astropy's, at any depth of a list; or `None` if no cell is masked."""
    if _is_nested(value):
        masks = [*map(_mask_of, value)]
        shape = next((mask.shape for mask in masks if mask is not None), None)
        if shape is None:
            return None
        return np.array([np.zeros(shape, bool) if mask is None else mask for mask in masks])
    if isinstance(value, Sequence):
        return None
    mask = np.asarray(getattr(np.asanyarray(value), "mask", False))
    return np.broadcast_to(mask, np.shape(value)) if mask.dtype == bool and mask.any() else None


def _bare(value: Any) -> Any:
    return [*map(_bare, value)] if _is_nested(value) else np.asarray(value)


def refuse_mask(name: str, argument: str) -> NoReturn:
    rule = "{} must not be a masked array: only the x of a call with skipna=True may be"
    bad_type(name, rule, argument)


def split_mask(name: str, argument: str, value: Any) -> tuple[Any, Any]:
    """`value` as a plain array of a supported dtype, and its mask if any cell is masked."""
    try:
        value = value if isinstance(value, Sequence) else np.asanyarray(value)
        mask = _mask_of(value)
        array = np.asarray(value if mask is None else _bare(value))
    except ValueError as error:
        raise ValueError(message(name, "{} must be an array: {}", argument, error)) from None
    check_dtype(name, argument, native_order(array.dtype))
    return array, mask


def accept(name: str, argument: str, value: Any) -> Any:
    """`value` as a plain array of a supported dtype, with any strides and byte order."""
    if type(value) is np.ndarray and value.dtype in DTYPES:
        return value
    array, mask = split_mask(name, argument, value)
    if mask is not None:
        refuse_mask(name, argument)
    return array


def memory_of(array: Any) -> Any:
    return np.asarray(array)


def dense(array: Any) -> Any:
    """Kernels assume no alignment."""
    if is_dense(array):
        return array
    copy(array, clean := np.empty(array.shape, native_order(array.dtype)))
    return clean


def allocate(name: str, shape: Shape, dtype: Dtype) -> Any:
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError):  # NumPy says ValueError when the size overflows
        raise too_large(name, shape, dtype) from None


def lasting(nbytes: int) -> Any:
    """Bytes that start on a cache line."""
    memory = np.empty(nbytes + ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % ALIGNMENT :][:nbytes]


def wait() -> None:
    """The host's work is done when `run` returns."""


def target(name: str, out: Any, shape: Shape, dtype: Dtype) -> Any:
    """The caller's `out`, checked."""
    if not isinstance(out, np.ndarray) or hasattr(out, "mask"):
        bad_type(name, "out must be a plain array, got {}", type(out).__name__)
    check_out(name, np.asarray(out), shape, dtype)
    return np.asarray(out)


def transposed(array: Any, order: Sequence[int]) -> Any:
    return array.transpose(order)


def is_dense(array: Any) -> bool:
    return array.flags.c_contiguous and array.dtype.isnative


def copy(source: Any, target: Any) -> None:
    if not copy_transposed(source, target):
        np.copyto(target, source)


def deliver(result: Any) -> Any:
    return result
