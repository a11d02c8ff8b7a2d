"""Average and sum pooling, with fixed or adaptive windows. The setting is the divisor."""

from collections.abc import Callable
from typing import Any

from .._backend import COPY, DIVIDE, DIVISORS, KEEP_NAN, MASK, SKIP_NAN, Array, Backend
from .._geometry.arguments import Int, Ints, Padding, Shape, Sizes
from .._geometry.dtypes import floating, is_float, precise, widened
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
from .family import Chunking, Family, Fit, Member, Options, Part, reading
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
    skipna: bool = False,
) -> Fit:
    window, y = pooling(frame, x, kernel_size, stride, padding, dilation, ceil_mode)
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
    skipna: bool = False,
) -> Fit:
    return Fit(*pooling(frame, x, kernel_size, stride, padding, dilation, ceil_mode), BY_NOTHING)


def _adaptive(frame: Frame, x: Shape, output_size: Sizes, *, skipna: bool = False) -> Fit:
    return Fit(*adaptive_pooling(frame, x, output_size), BY_CELLS)


def _forward(backend: Backend, call: Call, y: Array, x: Array) -> None:
    nan = SKIP_NAN if call["skipna"] and is_float(x.dtype) else KEEP_NAN
    backend.window_sum(x, y, call.geometry, call.setting, nan)


def _divided(backend: Backend, sums: Array, x: Array, window: Window, divisor: Divisor) -> Array:
    """Pooled `sums` over the divisors that the NaN cells of `x` leave. Empty windows give 0."""
    if divisor.kind == UNDIVIDED:
        return sums
    quotients = backend.empty(sums.shape, precise(sums.dtype))
    backend.window_sum(x, quotients, window, divisor, DIVISORS)
    backend.combine(sums, quotients, quotients, DIVIDE)
    return quotients


def _backward(backend: Backend, call: Call, grad_x: Array, grad: Array, x: Array = None) -> None:
    if x is None:
        backend.window_spread(grad, grad_x, call.geometry, call.setting)
        return
    for piece in cut(call.geometry, backend.piece_elements(), False):
        grads, gaps = backend.section(grad, piece.picks), backend.section(x, piece.cells)
        with adding(backend, piece, grad_x) as sums:
            shares = _divided(backend, grads, gaps, piece.window, call.setting)
            backend.window_spread(shares, sums, piece.window, BY_NOTHING)
            backend.combine(sums, gaps, sums, MASK)


def _tangent(backend: Backend, call: Call, y: Array, grad_grad: Array, x: Array) -> None:
    """With `skipna` the gaps are those of `x`, not of the tangent."""
    for window, out, cells, moves in pooled_pieces(backend, call.geometry, y, x, grad_grad):
        kept, sums = backend.empty(moves.shape, y.dtype), backend.empty(out.shape, precise(y.dtype))
        backend.combine(moves, cells, kept, MASK)
        backend.window_sum(kept, sums, window, BY_NOTHING, KEEP_NAN)
        sums = _divided(backend, sums, cells, window, call.setting)
        backend.combine(sums, sums, out, COPY)


def _gaps(given: Options) -> tuple[str, ...]:
    return ("x",) if given["skipna"] else ()


_AVERAGE = """The mean of each $rank window. Integers give float64.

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
_BACKWARD = """The gradient of `$f` for `x`. Without `skipna`, the shape of `x` will do.

>>> x, grad = np.zeros(3)$lift, np.array([2.0, 4.0])$lift
>>> ${f}_backward(grad, x.shape, $two$step).ravel().tolist()
$spread
"""


def _family(
    name: str, settle: Callable[..., Fit], doc: str, dtype: Any, chunking: Chunking, **words: str
) -> Family:
    members = {
        Part.FORWARD: Member(_forward, reading("x"), doc),
        Part.BACKWARD: Member(_backward, _gaps, _BACKWARD),
        Part.TANGENT: Member(_tangent, _gaps),
    }
    words = {"y": "Each window's mean", "step": ", 1", "spread": "[1.0, 3.0, 2.0]"} | words
    return Family(
        name, settle, members, lambda given: dtype(given["x"].dtype), chunking=chunking, words=words
    )


FAMILIES = [
    _family("avg_pool", _average, _AVERAGE, floating, Chunking.SLIDING),
    _family(
        "sum_pool",
        _sum,
        _SUM,
        widened,
        Chunking.SLIDING,
        y="Each window's sum",
        spread="[2.0, 6.0, 4.0]",
    ),
    _family("adaptive_avg_pool", _adaptive, _ADAPTIVE, floating, Chunking.ADAPTIVE, step=""),
]
