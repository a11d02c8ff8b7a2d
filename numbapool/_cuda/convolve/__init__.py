"""Convolution and its gradients: a tiled implicit matrix product, or a stencil for small groups.

The input gradient is a correlation for each phase of the stride, so it runs the forward kernels.
The weight gradient is summed in parts, which are then added in a fixed order.
"""

from ..._backend import Array, Finish
from ..._geometry.axes import sizes_of
from ..._geometry.convolution import Conv, bias_planes, depthwise_window, on_padded
from ..._geometry.correlation import (
    Correlation,
    forward,
    phase_count,
    phases_cover,
    phases_of,
    taps_of,
)
from ..._geometry.dtypes import FLOAT64, Dtype, precise
from ..._geometry.padding import repeats
from ..._geometry.shapes import volume
from ..._geometry.spans import empty
from ..._geometry.windows import Planes
from .. import sizes
from ..memory.cellwise import channel_fill, clear, convert
from ..memory.padding import pad, pad_adjoint
from ..pool import channel_sum
from . import clipped, gemm, stencil
from .store import finish_apart


def _is_stencil(problem: Correlation) -> bool:
    return problem.filters <= sizes.STENCIL_FILTERS


def _sum_dtype(problems: list[Correlation], dtype: Dtype) -> Dtype:
    """Tiles add blocks of terms to the result itself, so long sums need it to be precise."""
    depth = max((p.channels * taps_of(p.walks) for p in problems if not _is_stencil(p)), default=0)
    if depth > sizes.PRODUCT_TERMS * sizes.SHORT_SUM:
        return FLOAT64
    return precise(dtype) if depth > sizes.PRODUCT_TERMS else dtype


def _correlate(
    problems: list[Correlation],
    x: Array,
    weight: Array,
    bias: Array | None,
    out: Array,
    fill: Conv | None,
    finish: Finish,
) -> None:
    dtype = _sum_dtype(problems, out.dtype)
    sums = out if dtype == out.dtype else empty(out.shape, dtype)
    if fill:
        channel_fill(bias, sums, bias_planes(fill, True))
    for problem in problems:
        path = stencil if _is_stencil(problem) else gemm
        path.correlate(problem, x, weight, bias, sums, Finish() if fill else finish)
    if fill:
        finish_apart(sums, finish)
    if sums is not out:
        convert(sums, out)


def _with_padding(conv: Conv, dtype: Dtype) -> tuple[Array, Conv]:
    """Room for the padded planes, and their convolution."""
    window, padded = depthwise_window(conv), on_padded(conv)
    return empty((window.outer * window.inner * volume(sizes_of(padded.axes)),), dtype), padded


def _padded(x: Array, conv: Conv) -> tuple[Array, Correlation]:
    if not repeats(conv.axes):
        return x, forward(conv)
    padded, whole = _with_padding(conv, x.dtype)
    pad(x, padded, depthwise_window(conv))
    return padded, forward(whole)


def conv(
    x: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    if x.size == 0 or out.size == 0:
        channel_fill(bias, out, bias_planes(conv, False))
        finish_apart(out, finish)
    else:
        x, problem = _padded(x, conv)
        _correlate([problem], x, weight, bias, out, None, finish)


def conv_grad_input(
    grad: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    if repeats(conv.axes):
        padded, whole = _with_padding(conv, precise(out.dtype))
        conv_grad_input(grad, weight, None, padded, whole, Finish())
        pad_adjoint(padded, out, depthwise_window(conv))
        finish_apart(out, finish)
    elif grad.size and phase_count(conv) > sizes.MOST_PHASES:
        clipped.input_gradient(conv, grad, weight, bias, out)
        finish_apart(out, finish)
    else:
        problems = phases_of(conv) if grad.size and out.size else []
        fill = None if grad.size and phases_cover(conv) else conv
        _correlate(problems, grad, weight, bias, out, fill, finish)


def conv_grad_weight(grad: Array, x: Array, out: Array, conv: Conv) -> None:
    if grad.size == 0 or x.size == 0:
        clear(out)
        return
    x, problem = _padded(x, conv)
    partials = (stencil if _is_stencil(problem) else gemm).weight_gradient(
        problem, x, grad, precise(out.dtype)
    )
    channel_sum(partials, out, Planes(partials.size // out.size, 1, 0, out.size))
