"""Resizing: a banded matrix along each axis, and backward their transposes.

Where the results are plain means of windows, the geometry is that of adaptive average pooling.
"""

import numpy as np
from numpy.typing import DTypeLike

from .._backend import SUM, Array, Backend
from .._geometry.arguments import Ints, Numbers, Resampling, Shape
from .._geometry.dtypes import BOOL, FLOAT32, FLOAT64, INT64, Dtype, asked_dtype, floating, is_float
from .._geometry.resizing import NEAREST_EXACT, Resizing, is_pooling, resizing
from .._geometry.shapes import Frame
from .._geometry.spans import as_unsigned
from .._geometry.windows import BY_CELLS, Divisor, Window, adaptive_pooling
from . import sums
from .call import Call
from .family import Chunking, Family, Fit, Member, Options, Part, reading

_SINGLE_TAPS = 256  # longer sums in float32 would miss the promised accuracy


def _settle(
    frame: Frame,
    x: Shape,
    size: Ints | None = None,
    scale_factor: Numbers | None = None,
    mode: Resampling = "nearest",
    align_corners: bool | None = None,
    *,
    antialias: bool = False,
    dtype: DTypeLike | None = None,
) -> Fit:
    asked_dtype(frame.name, dtype)
    geometry, y = resizing(frame, x, size, scale_factor, mode, align_corners, antialias)
    if all(map(is_pooling, geometry.axes)) and not mode.startswith("nearest"):
        return Fit(*adaptive_pooling(frame, x, frame.sizes(y)[-frame.rank :]), BY_CELLS)
    return Fit(geometry, y)


def _dtype(given: Options) -> Dtype:
    if given["dtype"] is not None:
        return np.dtype(given["dtype"])
    dtype = given["x"].dtype
    return dtype if is_float(dtype) or str(given["mode"]).startswith("nearest") else floating(dtype)


def _work(geometry: Resizing, x: Dtype, out: Dtype, transposes: bool) -> Dtype:
    if (
        x == out
        and not is_float(x)
        and x.itemsize == 8
        and geometry.axes[2].method <= NEAREST_EXACT
    ):
        return INT64  # no float holds them
    is_narrow = all(dtype.itemsize <= (4 if is_float(dtype) else 2) for dtype in (x, out))
    taps = (a.kernel * (a.windows / a.size if transposes else 1) for a in geometry.axes)
    return FLOAT32 if is_narrow and max(taps) <= _SINGLE_TAPS else FLOAT64


def _resize(backend: Backend, geometry: Resizing, x: Array, out: Array, transposes: bool) -> None:
    out = as_unsigned(out) if out.dtype == BOOL else out
    work, matrices = _work(geometry, x.dtype, out.dtype, transposes), {}
    moved = [n for n, scale in enumerate(geometry.axes) if not scale.is_identity]
    for axis in moved or [2]:
        matrix = backend.resizing_matrix(geometry.axes[axis], work)
        matrices[1 + axis] = backend.transposed_matrix(matrix) if transposes else matrix
    sizes = (scale.windows if transposes else scale.size for scale in geometry.axes)
    if out.size:
        backend.apply_matrices(x, out, (geometry.outer, *sizes, geometry.inner), matrices)


def _forward(backend: Backend, call: Call, y: Array, x: Array) -> None:
    if isinstance(call.geometry, Window):
        sums.forward(backend, call, y, x)
    else:
        _resize(backend, call.geometry, x, y, False)


def _backward(backend: Backend, call: Call, grad_x: Array, grad: Array) -> None:
    if isinstance(call.geometry, Window):
        sums.backward(backend, call, grad_x, grad)
    else:
        _resize(backend, call.geometry, grad, grad_x, True)


def _pooling(call: Call) -> tuple[int, Divisor] | None:
    return (SUM, BY_CELLS) if isinstance(call.geometry, Window) else None


_FORWARD = """Resize $rank planes, with the modes and coordinates of PyTorch's `interpolate`.

Give exactly one of `size` and `scale_factor`. The nearest modes keep the dtype. In the others,
integers give float64 unless `dtype` is given.
"""
_BACKWARD = "The gradient of `$f` for `x`. It is the exact transpose."

FAMILIES = [
    Family(
        "interpolate",
        _settle,
        {
            Part.FORWARD: Member(_forward, reading("x"), _FORWARD, _pooling, has_copies=True),
            Part.BACKWARD: Member(_backward, doc=_BACKWARD, has_copies=True),
        },
        _dtype,
        chunking=Chunking.WINDOWS,
        words={"y": "The resized planes"},
    )
]
