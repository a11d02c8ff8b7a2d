"""Convolution and its gradients: a tiled implicit matrix product, or a stencil for small groups.

The input gradient is a correlation for each phase of the stride, so it runs the forward kernels.
The weight gradient is summed in parts, which are then added in a fixed order.
"""

from typing import Any

from ..._backend import Array, Finish
from ..._geometry.axes import sizes_of
from ..._geometry.convolution import Conv, bias_planes, depthwise_window, on_padded
from ..._geometry.correlation import phase_count
from ..._geometry.dtypes import FLOAT32, Dtype, is_half, precise
from ..._geometry.padding import repeats
from ..._geometry.shapes import volume
from ..._geometry.spans import empty
from .. import sizes
from ..memory.cellwise import channel_fill, clear
from ..memory.padding import pad, pad_adjoint
from ..runtime.program import has_tensor_cores
from . import clipped, products, stencil
from .layouts import Direction
from .store import finish_apart


def _takes_tensor_cores(conv: Conv, *arrays: Array) -> bool:
    """Their sums are only precise enough for a result that is as coarse as the operands."""
    dtype, *others = {array.dtype for array in arrays}
    is_coarse = is_half(dtype) or (dtype == FLOAT32 and conv.algorithm == "tf32")
    return is_coarse and not others and has_tensor_cores()


def _correlate(way: Direction, tensor_cores: bool, *operands: Any) -> None:
    if way.filters <= sizes.STENCIL_FILTERS:
        stencil.correlate(way, *operands)
    else:
        products.correlate(way, tensor_cores, *operands)


def _with_padding(conv: Conv, dtype: Dtype) -> tuple[Array, Conv]:
    """Room for the padded planes, and their convolution."""
    window, padded = depthwise_window(conv), on_padded(conv)
    return empty((window.outer * window.inner * volume(sizes_of(padded.axes)),), dtype), padded


def _padded(x: Array, conv: Conv) -> tuple[Array, Conv]:
    if not repeats(conv.axes):
        return x, conv
    padded, whole = _with_padding(conv, x.dtype)
    pad(x, padded, depthwise_window(conv))
    return padded, whole


def conv(
    x: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    if x.size == 0 or out.size == 0:
        channel_fill(bias, out, bias_planes(conv, False))
        finish_apart(out, out, finish)
    else:
        (x, conv), tensor_cores = _padded(x, conv), _takes_tensor_cores(conv, x, weight, out)
        _correlate(Direction(conv, False), tensor_cores, x, weight, bias, out, finish)


def _spread(
    grad: Array,
    weight: Array,
    bias: Array | None,
    out: Array,
    conv: Conv,
    finish: Finish,
    tensor_cores: bool,
) -> None:
    """The input gradient, where padding is zeros."""
    if grad.size == 0 or out.size == 0:
        channel_fill(bias, out, bias_planes(conv, True))
        finish_apart(out, out, finish)
    elif phase_count(conv) > sizes.MOST_PHASES:
        clipped.input_gradient(conv, grad, weight, bias, out)
        finish_apart(out, out, finish)
    else:
        _correlate(Direction(conv, True), tensor_cores, grad, weight, bias, out, finish)


def conv_grad_input(
    grad: Array, weight: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    tensor_cores = _takes_tensor_cores(conv, grad, weight, out)
    if repeats(conv.axes):
        padded, whole = _with_padding(conv, precise(out.dtype))
        _spread(grad, weight, None, padded, whole, Finish(), tensor_cores)
        pad_adjoint(padded, out, depthwise_window(conv))
        finish_apart(out, out, finish)
    else:
        _spread(grad, weight, bias, out, conv, finish, tensor_cores)


def conv_grad_weight(grad: Array, x: Array, out: Array, conv: Conv) -> None:
    if grad.size == 0 or x.size == 0:
        clear(out)
        return
    x, conv = _padded(x, conv)
    if conv.filters <= sizes.STENCIL_FILTERS:
        stencil.weight_gradient(conv, x, grad, out)
    else:
        products.weight_gradient(conv, _takes_tensor_cores(conv, x, grad, out), x, grad, out)
