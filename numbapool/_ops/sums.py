"""The members of a family that sums each window, and may divide the sum."""

import math

from .._backend import COPY, DIVIDE, DIVISORS, KEEP_NAN, MASK, SKIP_NAN, Array, Backend
from .._geometry.dtypes import FLOAT32, FLOAT64, INT64, Dtype, floating, is_float, joint, precise
from .._geometry.pieces import cut
from .._geometry.windows import BY_CELLS, BY_NOTHING, UNDIVIDED, Divisor, Window
from .call import Call
from .gaps import fill_hollows, filled, marks_of
from .piecewise import adding, pooled_pieces


def exact_dtype(dtype: Dtype) -> Dtype:
    """For the sums behind a mean."""
    return FLOAT64 if is_float(dtype) or dtype.itemsize > 4 else INT64


def _marked(backend: Backend, divisors: Array, value: float) -> Array:
    marks = backend.empty(divisors.shape, FLOAT32)
    backend.mark(divisors, None, backend.scalar(value, divisors.dtype), marks, False)
    return marks


def _divisors(backend: Backend, y: Array, marks: Array, window: Window, divisor: Divisor) -> Array:
    divisors = backend.empty(y.shape, FLOAT64)
    backend.window_sum(marks, divisors, window, divisor, DIVISORS)
    return divisors


def _divide(backend: Backend, sums: Array, divisors: Array, y: Array) -> None:
    if is_float(y.dtype) or is_float(sums.dtype):
        backend.combine(sums, divisors, y, DIVIDE)
    else:
        backend.divide_exactly(sums, divisors, y)


def _hollow_mean(y: Array, nodata: float | None) -> float:
    return nodata if nodata is not None else math.nan if is_float(y.dtype) else 0


def _plain(backend: Backend, call: Call, y: Array, x: Array) -> None:
    """With no gaps but NaN."""
    window, divisor, nan = call.geometry, call.setting, call.skipna and is_float(x.dtype)
    work = joint(floating(x.dtype), y.dtype)
    if divisor.kind == UNDIVIDED or work == y.dtype:
        backend.window_sum(x, y, window, divisor, SKIP_NAN if nan else KEEP_NAN)
    elif is_float(y.dtype) or is_float(exact_dtype(x.dtype)):
        _plain(backend, call, means := backend.empty(y.shape, precise(work)), x)
        backend.combine(means, means, y, COPY)
    else:
        backend.window_sum(x, sums := backend.empty(y.shape, INT64), window, BY_NOTHING, KEEP_NAN)
        backend.divide_exactly(sums, _divisors(backend, y, x, window, divisor), y)


def forward(
    backend: Backend, call: Call, y: Array, x: Array, mask: Array = None, hollow: Array = None
) -> None:
    window, divides = call.geometry, call.setting.kind != UNDIVIDED
    if (marks := marks_of(backend, call, x, mask)) is None or marks is x:
        _plain(backend, call, y, x)
        return
    sums = backend.empty(y.shape, exact_dtype(x.dtype)) if divides else y
    backend.window_sum(filled(backend, marks, x, 0), sums, window, BY_NOTHING, KEEP_NAN)
    divisors = _divisors(backend, y, marks, window, call.setting if divides else BY_CELLS)
    if divides:
        _divide(backend, sums, divisors, y)
    value = _hollow_mean(y, call.nodata) if divides else call.nodata
    fill_hollows(backend, _marked(backend, divisors, math.inf), y, value, hollow)


def partial(backend: Backend, call: Call, y: Array, x: Array, mask: Array = None) -> None:
    """Sums or counts that add up, so 0 for a window with no cell left."""
    marks: Array = marks_of(backend, call, x, mask)
    if call["counts"]:
        backend.window_sum(marks, y, call.geometry, BY_CELLS, DIVISORS)
        fill_hollows(backend, _marked(backend, y, math.inf), y, 0, None)
    else:
        cells = filled(backend, marks, x, 0) if marks and marks is not x else x
        nan = SKIP_NAN if marks is x and is_float(x.dtype) else KEEP_NAN
        backend.window_sum(cells, y, call.geometry, BY_NOTHING, nan)


def mean(backend: Backend, call: Call, y: Array, x: Array, counts: Array) -> None:
    _divide(backend, x, counts, y)
    fill_hollows(backend, _marked(backend, counts, 0), y, _hollow_mean(y, call["hollow"]), None)


def _divided(
    backend: Backend, sums: Array, marks: Array, window: Window, divisor: Divisor
) -> Array:
    """Pooled `sums` over the divisors that the gaps leave. Empty windows give 0."""
    if divisor.kind == UNDIVIDED:
        return sums
    quotients = backend.empty(sums.shape, precise(sums.dtype))
    backend.window_sum(marks, quotients, window, divisor, DIVISORS)
    backend.combine(sums, quotients, quotients, DIVIDE)
    return quotients


def backward(
    backend: Backend, call: Call, grad_x: Array, grad: Array, x: Array = None, mask: Array = None
) -> None:
    if (marks := marks_of(backend, call, x, mask)) is None:
        backend.window_spread(grad, grad_x, call.geometry, call.setting)
        return
    for piece in cut(call.geometry, backend.piece_elements(), False):
        grads, gaps = backend.section(grad, piece.picks), backend.section(marks, piece.cells)
        with adding(backend, piece, grad_x) as sums:
            shares = _divided(backend, grads, gaps, piece.window, call.setting)
            backend.window_spread(shares, sums, piece.window, BY_NOTHING)
            backend.combine(sums, gaps, sums, MASK)


def tangent(
    backend: Backend, call: Call, y: Array, grad_grad: Array, x: Array, mask: Array = None
) -> None:
    """The gaps are those of `x`, not of the tangent."""
    marks = marks_of(backend, call, x, mask)
    for window, out, gaps, moves in pooled_pieces(backend, call.geometry, y, marks, grad_grad):
        kept, sums = backend.empty(moves.shape, y.dtype), backend.empty(out.shape, precise(y.dtype))
        backend.combine(moves, gaps, kept, MASK)
        backend.window_sum(kept, sums, window, BY_NOTHING, KEEP_NAN)
        sums = _divided(backend, sums, gaps, window, call.setting)
        backend.combine(sums, sums, out, COPY)
