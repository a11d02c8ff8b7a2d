"""Average and sum pooling, with fixed or adaptive windows."""

from typing import Any

from .._backend import COPY, DIVIDE, DIVISORS, KEEP_NAN, MASK, SKIP_NAN, Array, Call
from .._geometry.arguments import Int, Ints, Padding, Shape, Sizes
from .._geometry.dtypes import Dtype, floating, is_float, precise, widened
from .._geometry.pieces import piece_of
from .._geometry.portable import portable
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
from .define import ranks
from .operands import finish, fitting, result, shape_of, values_of
from .piecewise import begin, pieces_of, pool_tangents, pooled_shape, restore


@portable
def _reduce(
    call: Call,
    x: Array,
    fit: tuple[Window, Shape],
    divisor: Divisor,
    skipna: bool,
    dtype: Dtype,
    out: Any,
) -> Array:
    y = result(call, out, fit[1], dtype)
    nan = SKIP_NAN if skipna and is_float(x.dtype) else KEEP_NAN
    call.backend.window_sum(call.backend.dense(x), y, fit[0], divisor, nan)
    return finish(call, y, out)


@portable
def _divided(
    call: Call, sums: Array, x: Array, fit: tuple[Window, Shape], divisor: Divisor
) -> Array:
    """Pooled `sums` over the divisors that the NaN cells of `x` leave. Empty windows give 0."""
    quotients = call.backend.empty(call.name, fit[1], precise(sums.dtype))
    call.backend.window_sum(x, quotients, fit[0], divisor, DIVISORS)
    call.backend.combine(sums, quotients, quotients, DIVIDE)
    return quotients


@portable
def _spread(
    call: Call,
    grad: Any,
    x: Any,
    shape: Shape,
    fit: tuple[Window, Shape],
    divisor: Divisor,
    skipna: bool,
    out: Any,
) -> Array:
    incoming = fitting(call, "grad", grad, fit[1])
    grad_x = result(call, out, shape, floating(incoming.dtype))
    if not skipna:
        call.backend.window_spread(incoming, grad_x, fit[0], divisor)
        return finish(call, grad_x, out)
    backend, cells, pieces = call.backend, values_of(call, "x", x), pieces_of(call, fit[0])
    for number in range(pieces.total):
        piece = piece_of(pieces, number)
        grads, gaps = backend.section(incoming, piece.picks), backend.section(cells, piece.cells)
        sums, earlier = begin(call, piece, grad_x)
        if divisor.kind == UNDIVIDED:
            backend.window_spread(grads, sums, piece.window, divisor)
        else:
            shares = _divided(call, grads, gaps, (piece.window, pooled_shape(piece)), divisor)
            backend.window_spread(shares, sums, piece.window, BY_NOTHING)
        backend.combine(sums, gaps, sums, MASK)
        restore(call, sums, earlier)
    return finish(call, grad_x, out)


def _avg_pool(
    call: Call,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Int | None = None,
    *,
    dilation: Ints = 1,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The mean of each $rank window. Integers give float64.

    With `skipna` each NaN cell lowers the divisor by one, unless that is overridden, and a window
    with no cell left gives NaN. With `count_include_pad=False` too, that is `np.nanmean`.

    >>> avg_pool$Nd(np.array([1.0, 3.0, np.nan, 6.0])$lift, $two, skipna=True).ravel().tolist()
    [2.0, 6.0]
    """
    array = call.backend.accept(call.name, "x", x)
    options = kernel_size, stride, padding, dilation, ceil_mode
    fit = pooling(call.name, call.rank, array.shape, channels_last, *options)
    divisor = divisor_of(call.name, count_include_pad, divisor_override)
    return _reduce(call, array, fit, divisor, skipna, floating(array.dtype), out)


def _avg_backward(
    call: Call,
    grad: Array,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Int | None = None,
    *,
    dilation: Ints = 1,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `avg_pool$Nd` for `x`. Without `skipna`, the shape of `x` will do.

    >>> x, grad = np.zeros(3)$lift, np.array([2.0, 4.0])$lift
    >>> avg_pool${Nd}_backward(grad, x.shape, $two, 1).ravel().tolist()
    [1.0, 3.0, 2.0]
    """
    shape = shape_of(call, "x", x)
    options = kernel_size, stride, padding, dilation, ceil_mode
    fit = pooling(call.name, call.rank, shape, channels_last, *options)
    divisor = divisor_of(call.name, count_include_pad, divisor_override)
    return _spread(call, grad, x, shape, fit, divisor, skipna, out)


def _sum_pool(
    call: Call,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    *,
    dilation: Ints = 1,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The sum of each $rank window. Integers and bool widen as in `np.sum`.

    >>> sum_pool$Nd(np.array([200, 100, 7, 1], np.uint8)$lift, $two).ravel().tolist()
    [300, 8]
    """
    array = call.backend.accept(call.name, "x", x)
    options = kernel_size, stride, padding, dilation, ceil_mode
    fit = pooling(call.name, call.rank, array.shape, channels_last, *options)
    return _reduce(call, array, fit, BY_NOTHING, skipna, widened(array.dtype), out)


def _sum_backward(
    call: Call,
    grad: Array,
    x: Array,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    *,
    dilation: Ints = 1,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `sum_pool$Nd` for `x`. Without `skipna`, the shape of `x` will do.

    >>> x, grad = np.zeros(3)$lift, np.array([2.0, 4.0])$lift
    >>> sum_pool${Nd}_backward(grad, x.shape, $two, 1).ravel().tolist()
    [2.0, 6.0, 4.0]
    """
    shape = shape_of(call, "x", x)
    options = kernel_size, stride, padding, dilation, ceil_mode
    fit = pooling(call.name, call.rank, shape, channels_last, *options)
    return _spread(call, grad, x, shape, fit, BY_NOTHING, skipna, out)


def _adaptive(
    call: Call,
    x: Array,
    output_size: Sizes,
    *,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """$rank average pooling to a given size. `None` keeps an axis.

    Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.

    >>> adaptive_avg_pool$Nd(np.arange(5.0)$lift, $three).ravel().tolist()
    [0.5, 2.0, 3.5]
    """
    array = call.backend.accept(call.name, "x", x)
    fit = adaptive_pooling(call.name, call.rank, array.shape, channels_last, output_size)
    return _reduce(call, array, fit, BY_CELLS, skipna, floating(array.dtype), out)


def _adaptive_backward(
    call: Call,
    grad: Array,
    x: Array,
    output_size: Sizes,
    *,
    skipna: bool = False,
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `adaptive_avg_pool$Nd` for `x`. Without `skipna`, the shape of `x` will do.

    >>> x, grad = np.zeros(3)$lift, np.array([2.0, 4.0])$lift
    >>> adaptive_avg_pool${Nd}_backward(grad, x.shape, $two).ravel().tolist()
    [1.0, 3.0, 2.0]
    """
    shape = shape_of(call, "x", x)
    fit = adaptive_pooling(call.name, call.rank, shape, channels_last, output_size)
    return _spread(call, grad, x, shape, fit, BY_CELLS, skipna, out)


def skipna_tangent(
    call: Call, tangent: Array, x: Array, fit: tuple[Window, Shape], divisor: Divisor
) -> Array:
    """Pool `tangent` as `x` is pooled with `skipna`: the transpose of the backward functions."""

    def pool(part: tuple[Window, Shape], out: Array, cells: Array, moves: Array) -> None:
        kept = call.backend.empty(call.name, moves.shape, out.dtype)
        call.backend.combine(moves, cells, kept, MASK)
        sums = _reduce(call, kept, part, BY_NOTHING, False, precise(out.dtype), None)
        if divisor.kind != UNDIVIDED:
            sums = _divided(call, sums, cells, part, divisor)
        call.backend.combine(sums, sums, out, COPY)

    return pool_tangents(call, pool, fit, x, tangent)


avg_pool1d, avg_pool2d, avg_pool3d = ranks("avg_poolNd", _avg_pool)
avg_pool1d_backward, avg_pool2d_backward, avg_pool3d_backward = ranks(
    "avg_poolNd_backward", _avg_backward
)
sum_pool1d, sum_pool2d, sum_pool3d = ranks("sum_poolNd", _sum_pool)
sum_pool1d_backward, sum_pool2d_backward, sum_pool3d_backward = ranks(
    "sum_poolNd_backward", _sum_backward
)
adaptive_avg_pool1d, adaptive_avg_pool2d, adaptive_avg_pool3d = ranks(
    "adaptive_avg_poolNd", _adaptive
)
adaptive_avg_pool1d_backward, adaptive_avg_pool2d_backward, adaptive_avg_pool3d_backward = ranks(
    "adaptive_avg_poolNd_backward", _adaptive_backward
)
