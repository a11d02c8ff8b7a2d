"""Convolution."""

from typing import Any

from .._backend import Array, Call
from .._geometry.arguments import Int, Ints, Padding
from .._geometry.convolution import convolution
from .._geometry.portable import portable
from .define import ranks
from .layer import ORDINARY, Layer, apply, gradients, input_gradient, weight_gradient
from .operands import shape_of


@portable
def _layer(call: Call, x: Any, weight: Any, options: tuple[Any, ...]) -> Layer:
    shape, filters = shape_of(call, "x", x), shape_of(call, "weight", weight)
    conv, y = convolution(call.name, call.rank, shape, filters, *options)
    return Layer(conv, shape, filters, y)


def _forward(
    call: Call,
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: Int = 1,
    *,
    padding_mode: str = "zeros",
    algorithm: str = "auto",
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """$rank cross-correlation of `(..., C, *spatial)` with `K` filters: the kernel is not flipped.

    The floating arrays among `x` and `weight` set the dtype, so a uint8 image with float32 filters
    gives float32.

    >>> x, weight = np.array([1.0, 2.0, 3.0])$planes, np.array([1.0, 10.0])$planes
    >>> conv${Nd}(x, weight).ravel().tolist()
    [21.0, 32.0]
    """
    cells = call.backend.accept(call.name, "x", x)
    filters = call.backend.accept(call.name, "weight", weight)
    options = channels_last, stride, padding, dilation, groups, padding_mode, algorithm
    conv, y = convolution(call.name, call.rank, cells.shape, filters.shape, *options)
    return apply(call, Layer(conv, cells.shape, filters.shape, y), cells, filters, bias, out)


def _backward(
    call: Call,
    grad: Array,
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: Int = 1,
    *,
    padding_mode: str = "zeros",
    algorithm: str = "auto",
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> tuple[Array, Array, Array]:
    """The gradients of `conv${Nd}` for `x`, `weight` and `bias`; the last is `None` without one.

    The shape of `bias` will do.

    >>> x, weight = np.array([1.0, 2.0, 3.0])$planes, np.array([1.0, 10.0])$planes
    >>> grad = np.ones_like(conv${Nd}(x, weight))
    >>> [part.ravel().tolist() for part in conv${Nd}_backward(grad, x, weight, (1,))]
    [[1.0, 11.0, 10.0], [3.0, 5.0], [2.0]]
    """
    options = channels_last, stride, padding, dilation, groups, padding_mode, algorithm
    return gradients(call, _layer(call, x, weight, options), grad, x, weight, bias, out)


def _backward_input(
    call: Call,
    grad: Array,
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: Int = 1,
    *,
    padding_mode: str = "zeros",
    algorithm: str = "auto",
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `conv${Nd}` for `x`, whose shape will do.

    >>> x, weight = np.array([1.0, 2.0, 3.0])$planes, np.array([1.0, 10.0])$planes
    >>> grad = np.ones_like(conv${Nd}(x, weight))
    >>> conv${Nd}_backward_input(grad, x.shape, weight).ravel().tolist()
    [1.0, 11.0, 10.0]
    """
    options = channels_last, stride, padding, dilation, groups, padding_mode, algorithm
    return input_gradient(call, _layer(call, x, weight, options), grad, weight, bias, out)


def _backward_weight(
    call: Call,
    grad: Array,
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: Ints = 1,
    padding: Padding = 0,
    dilation: Ints = 1,
    groups: Int = 1,
    *,
    padding_mode: str = "zeros",
    algorithm: str = "auto",
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `conv${Nd}` for `weight`, whose shape will do.

    >>> x, weight = np.array([1.0, 2.0, 3.0])$planes, np.array([1.0, 10.0])$planes
    >>> grad = np.ones_like(conv${Nd}(x, weight))
    >>> conv${Nd}_backward_weight(grad, x, weight.shape).ravel().tolist()
    [3.0, 5.0]
    """
    options = channels_last, stride, padding, dilation, groups, padding_mode, algorithm
    return weight_gradient(call, _layer(call, x, weight, options), grad, x, bias, out)


conv1d, conv2d, conv3d = ranks("convNd", _forward, ORDINARY)
conv1d_backward, conv2d_backward, conv3d_backward = ranks("convNd_backward", _backward, ORDINARY)
conv1d_backward_input, conv2d_backward_input, conv3d_backward_input = ranks(
    "convNd_backward_input", _backward_input, ORDINARY
)
conv1d_backward_weight, conv2d_backward_weight, conv3d_backward_weight = ranks(
    "convNd_backward_weight", _backward_weight, ORDINARY
)
