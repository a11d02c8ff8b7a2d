"""The members of a family that sums each window, and may divide the sum."""

import math

from .._backend import (
    COPY,
    DIVIDE,
    DIVISORS,
    KEEP_NAN,
    MASK,
    MULTIPLY,
    SKIP_NAN,
    Array,
    Backend,
    Gaps,
)
from .._geometry.axes import shrinking_of
from .._geometry.dtypes import FLOAT32, FLOAT64, INT64, Dtype, floating, is_float, joint, precise
from .._geometry.windows import BY_CELLS, BY_NOTHING, FIXED, UNDIVIDED, Divisor, Planes, Window
from .call import Call
from .gaps import fill_hollows, filled, has_gaps, hollow_value, marks_of


def exact_dtype(dtype: Dtype) -> Dtype:
    """For the sums behind a mean."""
    return FLOAT64 if is_float(dtype) or dtype.itemsize > 4 else INT64


def shrunk_by(shrink: int) -> Divisor:
    return BY_NOTHING if shrink == 1 else Divisor(FIXED, shrink)


def shrink_for(dtype: Dtype, window: Window) -> int:
    """What sums and their divisors are both divided by, if no wider dtype can hold the sums."""
    return shrinking_of(window.axes) if dtype == FLOAT64 else 1


def _marked(backend: Backend, divisors: Array, value: float) -> Array:
    marks = backend.empty(divisors.shape, FLOAT32)
    backend.mark(divisors, Gaps(None, value, False), marks)
    return marks


def _divisors(backend: Backend, y: Array, marks: Array, window: Window, divisor: Divisor) -> Array:
    divisors = backend.empty(y.shape, FLOAT64)
    backend.window_sum(marks, divisors, window, divisor, DIVISORS)
    return divisors


def _divide(
    backend: Backend, sums: Array, divisors: Array, y: Array, shrink: int, nodata: float | None
) -> None:
    """`divisors` shrink in place, as the `sums` have. No quotient becomes `nodata`."""
    if shrink != 1:
        factors, factor = backend.empty(y.shape, FLOAT64), backend.scalar(1 / shrink, FLOAT64)
        backend.channel_fill(factor, factors, Planes(1, y.size, 0, 1))
        backend.combine(divisors, factors, divisors, MULTIPLY)
    if is_float(y.dtype) or is_float(sums.dtype):
        backend.combine(sums, divisors, y, DIVIDE)
    else:
        backend.divide_exactly(sums, divisors, y)
    if nodata is not None:
        backend.avoid(sums, divisors, y, nodata)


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
    backend: Backend,
    call: Call,
    y: Array,
    x: Array,
    mask: Array | None = None,
    hollow: Array | None = None,
) -> None:
    window, divides, gaps = call.geometry, call.setting.kind != UNDIVIDED, call.gaps(mask)
    skips_by_axis = call.skipna and call.is_padded
    if call.nodata is None and mask is None and not skips_by_axis:
        _plain(backend, call, y, x)
        return
    sums = backend.empty(y.shape, exact_dtype(x.dtype)) if divides else y
    shrink = shrink_for(x.dtype, window) if divides else 1
    divisors, divisor = backend.empty(y.shape, FLOAT64), call.setting if divides else BY_CELLS
    if backend.sum_among_gaps(x, gaps, divisors, window, divisor, DIVISORS):
        backend.sum_among_gaps(x, gaps, sums, window, shrunk_by(shrink), SKIP_NAN)
    else:
        marks = marks_of(backend, call, x, mask)
        backend.window_sum(filled(backend, marks, x, 0), sums, window, shrunk_by(shrink), KEEP_NAN)
        backend.window_sum(marks, divisors, window, divisor, DIVISORS)
    if divides:
        _divide(backend, sums, divisors, y, shrink, call.nodata)
    value = hollow_value(y, call.nodata) if divides else call.nodata
    fill_hollows(backend, _marked(backend, divisors, math.inf), y, value, hollow)


def partial(backend: Backend, call: Call, y: Array, x: Array, mask: Array | None = None) -> None:
    """Sums or counts that add up, so 0 for a window with no cell left."""
    if call["counts"]:
        backend.window_sum(marks_of(backend, call, x, mask), y, call.geometry, BY_CELLS, DIVISORS)
        fill_hollows(backend, _marked(backend, y, math.inf), y, 0, None)
    else:
        cells = (
            filled(backend, marks_of(backend, call, x, mask), x, 0) if has_gaps(call.given) else x
        )
        backend.window_sum(cells, y, call.geometry, call.setting, KEEP_NAN)


def mean(backend: Backend, call: Call, y: Array, x: Array, counts: Array) -> None:
    _divide(backend, x, counts, y, 1, call["hollow"])
    fill_hollows(backend, _marked(backend, counts, 0), y, hollow_value(y, call["hollow"]), None)


def backward(
    backend: Backend,
    call: Call,
    grad_x: Array,
    grad: Array,
    x: Array | None = None,
    mask: Array | None = None,
) -> None:
    window, divisor = call.geometry, call.setting
    if x is None:  # so there are no gaps
        backend.window_spread(grad, grad_x, window, divisor)
        return
    marks, shares = marks_of(backend, call, x, mask), grad
    if divisor.kind != UNDIVIDED:  # a window with no cell left has an infinite divisor
        shares = backend.empty(grad.shape, precise(grad.dtype))
        backend.window_sum(marks, shares, window, divisor, DIVISORS)
        backend.combine(grad, shares, shares, DIVIDE)
    backend.window_spread(shares, grad_x, window, BY_NOTHING)
    backend.combine(grad_x, marks, grad_x, MASK)


def tangent(
    backend: Backend,
    call: Call,
    y: Array,
    grad_grad: Array,
    x: Array | None = None,
    mask: Array | None = None,
) -> None:
    """The gaps are those of `x`, not of the tangent."""
    if x is None:
        backend.window_sum(grad_grad, y, call.geometry, call.setting, KEEP_NAN)
        return
    window, marks = call.geometry, marks_of(backend, call, x, mask)
    backend.combine(grad_grad, marks, kept := backend.empty(grad_grad.shape, y.dtype), MASK)
    if call.setting.kind == UNDIVIDED:
        backend.window_sum(kept, y, window, BY_NOTHING, KEEP_NAN)
        return
    sums, shrink = backend.empty(y.shape, FLOAT64), shrink_for(y.dtype, window)
    backend.window_sum(kept, sums, window, shrunk_by(shrink), KEEP_NAN)
    _divide(backend, sums, _divisors(backend, y, marks, window, call.setting), y, shrink, None)
