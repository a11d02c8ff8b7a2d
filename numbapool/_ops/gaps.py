"""The cells that leave their windows: NaN with `skipna`, `nodata`, and masked ones.

They all come down to *marks*: a floating array that is NaN at each gap.
"""

import math

from .._backend import Array, Backend
from .._geometry.dtypes import BOOL, FLOAT32, is_float
from .call import Call
from .family import Options


def has_gaps(given: Options) -> bool:
    return given["skipna"] or given["nodata"] is not None


def marks_of(backend: Backend, call: Call, x: Array, mask: Array | None) -> Array:
    """`x` itself, if only NaN cells are gaps."""
    if call.nodata is None and mask is None:
        return x
    marks = backend.empty(x.shape, FLOAT32)
    backend.mark(x, call.gaps(mask), marks)
    return marks


def marks_if_any(backend: Backend, call: Call, x: Array, mask: Array | None) -> Array | None:
    has_any = call.nodata is not None or mask or (call.skipna and is_float(x.dtype))
    return marks_of(backend, call, x, mask) if has_any else None


def hollow_value(y: Array, nodata: float | None) -> float:
    """Of a window with no cell left."""
    return nodata if nodata is not None else math.nan if is_float(y.dtype) else 0


def filled(backend: Backend, marks: Array, x: Array, value: float) -> Array:
    copy = backend.empty(x.shape, x.dtype)
    backend.choose(marks, x, backend.scalar(value, x.dtype), copy)
    return copy


def fill_hollows(
    backend: Backend, marks: Array, y: Array, value: float | None, hollow: Array | None
) -> None:
    """`marks` are of the windows with no cell left. They get `value`, and are set in `hollow`."""
    if value is not None:
        backend.choose(marks, y, backend.scalar(value, y.dtype), y)
    if hollow is not None:
        backend.choose(marks, backend.scalar(0, BOOL), backend.scalar(1, BOOL), hollow)
