"""Average and sum pooling, with fixed or adaptive windows. The setting is the divisor."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._backend import (
    COPY,
    DIVIDE,
    DIVISORS,
    KEEP_NAN,
    MASK,
    SKIP_NAN,
    SUM,
    Array,
    Backend,
    Pooling,
)
from .._geometry.arguments import Int, Ints, Number, Padding, PoolingMode, Shape, Sizes
from .._geometry.dtypes import (
    FLOAT32,
    FLOAT64,
    INT64,
    Dtype,
    asked_dtype,
    floating,
    is_float,
    joint,
    precise,
    widened,
)
from .._geometry.pieces import cut
from .._geometry.shapes import Frame
from .._geometry.windows import (
    BY_CELLS,
    BY_NOTHING,
    UNDIVIDED,
    Divisor,
    Window,
    adaptive_pooling,
    divisor_of,
    pooling,
)
from .call import Call
from .family import Chunking, Family, Fit, Linearity, Member, Options, Part, Role, reading
from .gaps import fill_hollows, filled, has_gaps, marks_of
from .piecewise import adding, pooled_pieces


def _average(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Int | None = None,
    *,
    dilation: Ints = 1,
    padding_mode: PoolingMode = None,
    skipna: bool = False,
    nodata: Number | None = None,
    dtype: DTypeLike | None = None,
) -> Fit:
    window, y = pooling(frame, x, kernel_size, stride, padding, dilation, ceil_mode, padding_mode)
    asked_dtype(frame.name, dtype)
    return Fit(window, y, divisor_of(frame.name, count_include_pad, divisor_override))


def _sum(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    *,
    dilation: Ints = 1,
    padding_mode: PoolingMode = None,
    skipna: bool = False,
    nodata: Number | None = None,
) -> Fit:
    window = kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return Fit(*pooling(frame, x, *window), BY_NOTHING)


def _adaptive(
    frame: Frame,
    x: Shape,
    output_size: Sizes,
    *,
    skipna: bool = False,
    nodata: Number | None = None,
    dtype: DTypeLike | None = None,
) -> Fit:
    asked_dtype(frame.name, dtype)
    return Fit(*adaptive_pooling(frame, x, output_size), BY_CELLS)


def _adaptive_sum(
    frame: Frame, x: Shape, output_size: Sizes, skipna: bool, nodata: Any, counts: bool = False
) -> Fit:
    return Fit(*adaptive_pooling(frame, x, output_size), BY_NOTHING)


def _mean_dtype(given: Options) -> Dtype:
    return floating(given["x"].dtype) if given["dtype"] is None else np.dtype(given["dtype"])


def _exact_dtype(dtype: Dtype) -> Dtype:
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
    elif is_float(y.dtype) or is_float(_exact_dtype(x.dtype)):
        _plain(backend, call, means := backend.empty(y.shape, precise(work)), x)
        backend.combine(means, means, y, COPY)
    else:
        backend.window_sum(x, sums := backend.empty(y.shape, INT64), window, BY_NOTHING, KEEP_NAN)
        backend.divide_exactly(sums, _divisors(backend, y, x, window, divisor), y)


def _forward(
    backend: Backend, call: Call, y: Array, x: Array, mask: Array = None, hollow: Array = None
) -> None:
    window, divides = call.geometry, call.setting.kind != UNDIVIDED
    if (marks := marks_of(backend, call, x, mask)) is None or marks is x:
        _plain(backend, call, y, x)
        return
    sums = backend.empty(y.shape, _exact_dtype(x.dtype)) if divides else y
    backend.window_sum(filled(backend, marks, x, 0), sums, window, BY_NOTHING, KEEP_NAN)
    divisors = _divisors(backend, y, marks, window, call.setting if divides else BY_CELLS)
    if divides:
        _divide(backend, sums, divisors, y)
    value = _hollow_mean(y, call.nodata) if divides else call.nodata
    fill_hollows(backend, _marked(backend, divisors, math.inf), y, value, hollow)


def _partial(backend: Backend, call: Call, y: Array, x: Array, mask: Array = None) -> None:
    """Sums or counts that add up, so 0 for a window with no cell left."""
    marks: Array = marks_of(backend, call, x, mask)
    if call["counts"]:
        backend.window_sum(marks, y, call.geometry, BY_CELLS, DIVISORS)
        fill_hollows(backend, _marked(backend, y, math.inf), y, 0, None)
    else:
        cells = filled(backend, marks, x, 0) if marks and marks is not x else x
        nan = SKIP_NAN if marks is x and is_float(x.dtype) else KEEP_NAN
        backend.window_sum(cells, y, call.geometry, BY_NOTHING, nan)


def _settle_mean(frame: Frame, x: Shape, counts: Shape, dtype: str, hollow: Any) -> Fit:
    return Fit(None, x)


def _mean(backend: Backend, call: Call, y: Array, x: Array, counts: Array) -> None:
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


def _backward(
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


def _tangent(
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


def _gaps(given: Options) -> tuple[str, ...]:
    return ("x",) if has_gaps(given) else ()


def _pooling(call: Call) -> Pooling:
    return Pooling(SUM, call.setting, call.skipna, call.nodata)


_AVERAGE = """The mean of each $rank window. Integers give float64, unless `dtype` is given.

With `skipna` each NaN cell lowers the divisor by one, unless that is overridden, and a window
with no cell left gives NaN. With `count_include_pad=False` too, that is `np.nanmean`.

>>> $f(np.array([1.0, 3.0, np.nan, 6.0])$lift, $two, skipna=True).ravel().tolist()
[2.0, 6.0]
"""
_SUM = """The sum of each $rank window. Integers and bool widen as in `np.sum`.

>>> $f(np.array([200, 100, 7, 1], np.uint8)$lift, $two).ravel().tolist()
[300, 8]
"""
_ADAPTIVE = """$rank average pooling to a given size. `None` keeps an axis.

Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

>>> $f(np.arange(5.0)$lift, $three).ravel().tolist()
[0.5, 2.0, 3.5]
"""
_BACKWARD = """The gradient of `$f` for `x`. Without `skipna` or `nodata`, the shape of `x` will do.

>>> x, grad = np.zeros(3)$lift, np.array([2.0, 4.0])$lift
>>> ${f}_backward(grad, x.shape, $two$step).ravel().tolist()
$spread
"""


_DERIVATIVES = {Part.BACKWARD: Member(_backward, _gaps), Part.TANGENT: Member(_tangent, _gaps)}


def _family(
    name: str,
    settle: Callable[..., Fit],
    doc: str,
    dtype: Any,
    words: dict[str, str],
    **fields: Any,
) -> Family:
    members = _DERIVATIVES | {Part.BACKWARD: Member(_backward, _gaps, _BACKWARD)}
    members = {Part.FORWARD: Member(_forward, reading("x"), doc, _pooling)} | members
    words = {"y": "Each window's mean", "step": ", 1", "spread": "[1.0, 3.0, 2.0]"} | words
    return Family(name, settle, members, dtype, words=words, **fields)


# A window that is cut into blocks is the sum of their sums, over the sum of their counts.
_SUMS = Family(
    "adaptive_sum_pool",
    _adaptive_sum,
    {Part.FORWARD: Member(_partial, reading("x"))} | _DERIVATIVES,
    lambda given: FLOAT64 if given["counts"] else _exact_dtype(given["x"].dtype),
    chunking=Chunking.SUMMED,
)
_MEANS = Family(
    "mean",
    _settle_mean,
    {Part.FORWARD: Member(_mean, reading("x"))},
    _mean_dtype,
    dict.fromkeys(("x", "counts"), Role.INPUT),
    linearity=Linearity.CONSTANT,
    ranks=(0,),
)
MEAN = _MEANS.operations[Part.FORWARD, 0]

FAMILIES = [
    _family("avg_pool", _average, _AVERAGE, _mean_dtype, {}, chunking=Chunking.SLIDING),
    _family(
        "sum_pool",
        _sum,
        _SUM,
        lambda given: widened(given["x"].dtype),
        {"y": "Each window's sum", "spread": "[2.0, 6.0, 4.0]"},
        chunking=Chunking.SLIDING,
    ),
    _family(
        "adaptive_avg_pool",
        _adaptive,
        _ADAPTIVE,
        _mean_dtype,
        {"step": ""},
        chunking=Chunking.ADAPTIVE,
        sums=_SUMS,
    ),
    _SUMS,
    _MEANS,
]
