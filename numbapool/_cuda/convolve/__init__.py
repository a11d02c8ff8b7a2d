"""Convolution and its gradients: a tiled implicit matrix product, or a stencil for small groups.

The input gradient is a correlation for each phase of the stride, so it runs the forward kernels.
The weight gradient is summed in parts, which are then added in a fixed order.
"""

from ..._geometry.axes import sizes_of
from ..._geometry.convolution import Conv, bias_planes, depthwise_window, on_padded
from ..._geometry.correlation import Correlation, forward, phases_cover, phases_of, taps_of
from ..._geometry.dtypes import FLOAT64, Dtype, precise
from ..._geometry.padding import ZEROS
from ..._geometry.shapes import volume
from .. import sizes
from ..arrays import View
from ..memory.cellwise import channel_fill, clear, copy
from ..memory.padding import pad, pad_adjoint
from ..pool import sum_axis
from ..runtime.session import Session
from . import gemm, stencil


def _is_stencil(problem: Correlation) -> bool:
    return problem.filters <= sizes.STENCIL_FILTERS


def _sum_dtype(problems: list[Correlation], dtype: Dtype) -> Dtype:
    """Tiles add blocks of terms to the result itself, so long sums need it to be precise."""
    depth = max((p.channels * taps_of(p.walks) for p in problems if not _is_stencil(p)), default=0)
    if depth > sizes.TILE_TERMS * sizes.SHORT_SUM:
        return FLOAT64
    return precise(dtype) if depth > sizes.TILE_TERMS else dtype


def _correlate(
    gpu: Session,
    problems: list[Correlation],
    x: View,
    weight: View,
    bias: View | None,
    out: View,
    fill: Conv | None,
) -> None:
    dtype = _sum_dtype(problems, out.dtype)
    sums = out if dtype == out.dtype else gpu.empty(out.shape, dtype)
    if fill:
        channel_fill(gpu, bias, sums, bias_planes(fill, True))
    for problem in problems:
        (stencil if _is_stencil(problem) else gemm).correlate(gpu, problem, x, weight, bias, sums)
    if sums is not out:
        copy(gpu, sums, out)


def _with_padding(gpu: Session, conv: Conv, dtype: Dtype) -> tuple[View, Conv]:
    """Room for the padded planes, and their convolution."""
    window, padded = depthwise_window(conv), on_padded(conv)
    return gpu.empty((window.outer * window.inner * volume(sizes_of(padded.axes)),), dtype), padded


def _padded(gpu: Session, x: View, conv: Conv) -> tuple[View, Correlation]:
    if conv.mode == ZEROS:
        return x, forward(conv)
    padded, whole = _with_padding(gpu, conv, x.dtype)
    pad(gpu, x, padded, depthwise_window(conv), conv.mode)
    return padded, forward(whole)


def conv(gpu: Session, x: View, weight: View, bias: View | None, out: View, conv: Conv) -> None:
    if x.size == 0 or out.size == 0:
        channel_fill(gpu, bias, out, bias_planes(conv, False))
    else:
        x, problem = _padded(gpu, x, conv)
        _correlate(gpu, [problem], x, weight, bias, out, None)


def conv_grad_input(
    gpu: Session, grad: View, weight: View, bias: View | None, out: View, conv: Conv
) -> None:
    if conv.mode != ZEROS:
        padded, whole = _with_padding(gpu, conv, precise(out.dtype))
        conv_grad_input(gpu, grad, weight, None, padded, whole)
        pad_adjoint(gpu, padded, out, depthwise_window(conv), conv.mode)
        return
    problems = phases_of(conv) if grad.size and out.size else []
    _correlate(
        gpu, problems, grad, weight, bias, out, None if grad.size and phases_cover(conv) else conv
    )


def conv_grad_weight(gpu: Session, grad: View, x: View, out: View, conv: Conv) -> None:
    if grad.size == 0 or x.size == 0:
        clear(gpu, out)
        return
    x, problem = _padded(gpu, x, conv)
    partials = (stencil if _is_stencil(problem) else gemm).weight_gradient(
        gpu, problem, x, grad, precise(out.dtype)
    )
    sum_axis(gpu, partials, out, 1, partials.size // out.size, out.size)
