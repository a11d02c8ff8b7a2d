"""Transposed convolution: the input gradient of a convolution, as a layer of its own."""

from typing import Any

from .._backend import Array, Call
from .._geometry.arguments import Int, Ints, Padding
from .._geometry.convolution import transposed_convolution
from .._geometry.portable import portable
from .define import ranks
from .layer import TRANSPOSED, Layer, apply, gradients, input_gradient, weight_gradient
from .operands import shape_of


@portable
def _layer(call: Call, x: Any, weight: Any, options: tuple[Any, ...]) -> Layer:
    shape, filters = shape_of(call, "x", x), shape_of(call, "weight", weight)
    conv, y = transposed_convolution(call.name, call.rank, shape, filters, *options)
    return Layer(conv, shape, filters, y)


def _forward(
    call: Call,
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: Int = 1,
    dilation: Ints = 1,
    *,
    algorithm: str = "auto",
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The transpose of `conv$Nd`: each cell of `x` adds its filters to the result.

    `'same'` padding gives `stride` results for each cell. Those that no tap reaches hold the bias.

    >>> x, weight = np.array([1.0, 2.0])$planes, np.array([1.0, 10.0])$planes
    >>> conv_transpose${Nd}(x, weight).ravel().tolist()
    [1.0, 12.0, 20.0]
    """
    cells = call.backend.accept(call.name, "x", x)
    filters = call.backend.accept(call.name, "weight", weight)
    options = channels_last, stride, padding, dilation, groups, output_padding, algorithm
    conv, y = transposed_convolution(call.name, call.rank, cells.shape, filters.shape, *options)
    return apply(call, Layer(conv, cells.shape, filters.shape, y), cells, filters, bias, out)


def _backward(
    call: Call,
    grad: Array,
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: Int = 1,
    dilation: Ints = 1,
    *,
    algorithm: str = "auto",
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> tuple[Array, Array, Array]:
    """The gradients of `conv_transpose${Nd}` for `x`, `weight` and `bias`.

    The last is `None` without a bias. The shape of `bias` will do.

    >>> x, weight = np.array([1.0, 2.0])$planes, np.array([1.0, 10.0])$planes
    >>> grad = np.ones_like(conv_transpose${Nd}(x, weight))
    >>> [part.ravel().tolist() for part in conv_transpose${Nd}_backward(grad, x, weight, (1,))]
    [[11.0, 11.0], [3.0, 3.0], [3.0]]
    """
    options = channels_last, stride, padding, dilation, groups, output_padding, algorithm
    return gradients(call, _layer(call, x, weight, options), grad, x, weight, bias, out)


def _backward_input(
    call: Call,
    grad: Array,
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: Int = 1,
    dilation: Ints = 1,
    *,
    algorithm: str = "auto",
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `conv_transpose${Nd}` for `x`, whose shape will do.

    >>> x, weight = np.array([1.0, 2.0])$planes, np.array([1.0, 10.0])$planes
    >>> grad = np.ones_like(conv_transpose${Nd}(x, weight))
    >>> conv_transpose${Nd}_backward_input(grad, x.shape, weight).ravel().tolist()
    [11.0, 11.0]
    """
    options = channels_last, stride, padding, dilation, groups, output_padding, algorithm
    return input_gradient(call, _layer(call, x, weight, options), grad, weight, bias, out)


def _backward_weight(
    call: Call,
    grad: Array,
    x: Array,
    weight: Array,
    bias: Array = None,
    stride: Ints = 1,
    padding: Padding = 0,
    output_padding: Ints = 0,
    groups: Int = 1,
    dilation: Ints = 1,
    *,
    algorithm: str = "auto",
    channels_last: bool = False,
    deterministic: bool = False,
    out: Any = None,
) -> Array:
    """The gradient of `conv_transpose${Nd}` for `weight`, whose shape will do.

    >>> x, weight = np.array([1.0, 2.0])$planes, np.array([1.0, 10.0])$planes
    >>> grad = np.ones_like(conv_transpose${Nd}(x, weight))
    >>> conv_transpose${Nd}_backward_weight(grad, x, weight.shape).ravel().tolist()
    [3.0, 3.0]
    """
    options = channels_last, stride, padding, dilation, groups, output_padding, algorithm
    return weight_gradient(call, _layer(call, x, weight, options), grad, x, bias, out)


conv_transpose1d, conv_transpose2d, conv_transpose3d = ranks(
    "conv_transposeNd", _forward, TRANSPOSED
)
conv_transpose1d_backward, conv_transpose2d_backward, conv_transpose3d_backward = ranks(
    "conv_transposeNd_backward", _backward, TRANSPOSED
)
(
    conv_transpose1d_backward_input,
    conv_transpose2d_backward_input,
    conv_transpose3d_backward_input,
) = ranks("conv_transposeNd_backward_input", _backward_input, TRANSPOSED)
(
    conv_transpose1d_backward_weight,
    conv_transpose2d_backward_weight,
    conv_transpose3d_backward_weight,
) = ranks("conv_transposeNd_backward_weight", _backward_weight, TRANSPOSED)
