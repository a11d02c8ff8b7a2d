"""Private operations that close the derivative rules under differentiation.

They dispatch as the public ones do, so they work on every kind of array. Each is linear in its
first argument.
"""

from typing import Any

from .._backend import ADD, Array, Call
from .._geometry.arguments import Shape
from .._geometry.dtypes import Dtype
from .._geometry.windows import Planes
from . import average, lp
from .define import ranks
from .operands import values_of


def _add(call: Call, tangent: Array, other: Array) -> Array:
    first, second = values_of(call, "tangent", tangent), values_of(call, "tangent", other)
    total = call.backend.empty(call.name, first.shape, first.dtype)
    call.backend.combine(first, second, total, ADD)
    return total


def _cast(call: Call, tangent: Array, dtype: Dtype) -> Array:
    return call.backend.cast(values_of(call, "tangent", tangent), dtype)


def _zeros(call: Call, like: Array, shape: Shape, dtype: Dtype) -> Array:
    """`like` only says which kind of array, and where."""
    array = call.backend.empty(call.name, shape, dtype)
    call.backend.channel_fill(None, array, Planes(1, 1, 0, 1))
    return array


def _channel_sum(call: Call, tangent: Array, planes: Planes, shape: Shape) -> Array:
    array = values_of(call, "tangent", tangent)
    sums = call.backend.empty(call.name, shape, array.dtype)
    call.backend.channel_sum(array, sums, planes)
    return sums


def _channel_fill(call: Call, tangent: Array, planes: Planes, shape: Shape) -> Array:
    values = values_of(call, "tangent", tangent)
    array = call.backend.empty(call.name, shape, values.dtype)
    call.backend.channel_fill(values, array, planes)
    return array


def _skipna_tangent(call: Call, tangent: Array, x: Array, settings: Any) -> Array:
    return average.skipna_tangent(call, tangent, x, settings.fit, settings.divisor)


def _lp_slope(call: Call, tangent: Array, x: Array, settings: Any) -> Array:
    return lp.slope(call, tangent, x, settings.fit, settings.power)


def _lp_curvature(call: Call, tangent: Array, grad: Array, x: Array, settings: Any) -> Array:
    return lp.curvature(call, tangent, grad, x, settings.fit, settings.power)


def _lp_form(call: Call, tangent: Array, other: Array, x: Array, settings: Any) -> Array:
    return lp.form(call, tangent, other, x, settings.fit, settings.power)


# Their geometry comes as an argument, so one rank serves for all.
add = ranks("_add", _add)[0]
cast = ranks("_cast", _cast)[0]
zeros = ranks("_zeros", _zeros)[0]
channel_sum = ranks("_channel_sum", _channel_sum)[0]
channel_fill = ranks("_channel_fill", _channel_fill)[0]
skipna_tangent = ranks("_skipna_tangent", _skipna_tangent)[0]
lp_slope = ranks("_lp_slope", _lp_slope)[0]
lp_form = ranks("_lp_form", _lp_form)[0]
lp_curvature = ranks("_lp_curvature", _lp_curvature)[0]
