"""What convolution and its transpose share: the result, and the gradient of each operand."""

from typing import Any, NamedTuple

from .._backend import Array, Call
from .._geometry.arguments import Shape
from .._geometry.convolution import Conv, bias_planes
from .._geometry.dtypes import Dtype, floating, joint
from .._geometry.errors import bad_value
from .._geometry.portable import portable, unless_none
from .operands import (
    check_shape,
    finish,
    fitting,
    optional_finish,
    optional_result,
    out_parts,
    result,
    shape_of,
    values_of,
)

ORDINARY, TRANSPOSED = range(2)


class Layer(NamedTuple):
    """A convolution's geometry, and the shapes of `x`, `weight` and the result."""

    conv: Conv
    x: Shape
    weight: Shape
    y: Shape


def expected_bias(layer: Layer, count: int, spatial: Shape) -> Shape:
    return () if len(layer.weight) == len(spatial) else (count,)


@portable
def _checked_bias(given: Shape, call: Call, layer: Layer) -> Any:
    conv = layer.conv
    count = conv.groups * (conv.channels if call.kind == TRANSPOSED else conv.filters)
    shape = expected_bias(layer, count, call.spatial)
    check_shape(call, "bias", given, shape)
    return shape


@unless_none
def bias_shape(bias: Any, call: Call, layer: Layer) -> Any:
    return _checked_bias(shape_of(call, "bias", bias), call, layer)


@unless_none
def _bias_values(bias: Any, call: Call, layer: Layer, dtype: Dtype) -> Array:
    array = call.backend.accept(call.name, "bias", bias)
    _checked_bias(array.shape, call, layer)
    return call.backend.cast(array, dtype)


@portable
def apply(call: Call, layer: Layer, x: Array, weight: Array, bias: Any, out: Any) -> Array:
    backend, dtype = call.backend, joint(x.dtype, weight.dtype)
    offsets, y = _bias_values(bias, call, layer, dtype), result(call, out, layer.y, dtype)
    if call.kind == TRANSPOSED:
        backend.conv_grad_input(backend.dense(x), backend.dense(weight), offsets, y, layer.conv)
    else:
        backend.conv(backend.dense(x), backend.dense(weight), offsets, y, layer.conv)
    return finish(call, y, out)


@portable
def _for_input(call: Call, layer: Layer, grad: Array, weight: Array, grad_x: Array) -> None:
    if call.kind == TRANSPOSED:
        call.backend.conv(grad, weight, None, grad_x, layer.conv)
    else:
        call.backend.conv_grad_input(grad, weight, None, grad_x, layer.conv)


@portable
def _for_weight(call: Call, layer: Layer, grad: Array, x: Array, grad_weight: Array) -> None:
    if call.kind == TRANSPOSED:
        call.backend.conv_grad_weight(x, grad, grad_weight, layer.conv)
    else:
        call.backend.conv_grad_weight(grad, x, grad_weight, layer.conv)


@unless_none
def _for_bias(grad_bias: Array, call: Call, layer: Layer, grad: Array) -> None:
    call.backend.channel_sum(grad, grad_bias, bias_planes(layer.conv, call.kind == TRANSPOSED))


@portable
def input_gradient(call: Call, layer: Layer, grad: Any, weight: Any, bias: Any, out: Any) -> Array:
    bias_shape(bias, call, layer)
    incoming = fitting(call, "grad", grad, layer.y)
    grad_x = result(call, out, layer.x, floating(incoming.dtype))
    _for_input(call, layer, incoming, values_of(call, "weight", weight), grad_x)
    return finish(call, grad_x, out)


@portable
def weight_gradient(call: Call, layer: Layer, grad: Any, x: Any, bias: Any, out: Any) -> Array:
    bias_shape(bias, call, layer)
    incoming = fitting(call, "grad", grad, layer.y)
    grad_weight = result(call, out, layer.weight, floating(incoming.dtype))
    _for_weight(call, layer, incoming, values_of(call, "x", x), grad_weight)
    return finish(call, grad_weight, out)


@portable
def gradients(
    call: Call, layer: Layer, grad: Any, x: Any, weight: Any, bias: Any, out: Any
) -> tuple[Array, Array, Array]:
    incoming = fitting(call, "grad", grad, layer.y)
    cells = values_of(call, "x", x)
    filters = values_of(call, "weight", weight)
    dtype = floating(incoming.dtype)
    outs = out_parts(call, out, (None, None, None))
    if bias is None and outs[2] is not None:
        bad_value(call.name, "out must end with None when there is no bias")
    grad_x = result(call, outs[0], layer.x, dtype)
    grad_weight = result(call, outs[1], layer.weight, dtype)
    grad_bias = optional_result(bias_shape(bias, call, layer), call, outs[2], dtype)
    _for_input(call, layer, incoming, filters, grad_x)
    _for_weight(call, layer, incoming, cells, grad_weight)
    _for_bias(grad_bias, call, layer, incoming)
    return (
        finish(call, grad_x, outs[0]),
        finish(call, grad_weight, outs[1]),
        optional_finish(grad_bias, call, outs[2]),
    )
