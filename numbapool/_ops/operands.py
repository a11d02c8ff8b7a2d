"""Arrays on their way into and out of a definition."""

from typing import Any

from .._backend import ALL_VALID, Array, Call
from .._geometry.arguments import Shape, is_int
from .._geometry.dtypes import Dtype, is_integer
from .._geometry.errors import bad_index, bad_type, bad_value
from .._geometry.portable import portable, unless_none

NEEDS_VALUES = "the values of {} are needed here, got the shape {}"
NOT_A_SHAPE = "the shape given for {} must have no negative size, got {}"
OUTSIDE_PLANE = "indices must be at least 0 and below {}, the size of a plane, got {}"
NOT_A_TUPLE = "out must be a tuple of {} arrays, one for each result"


def is_shape(value: object) -> bool:
    return isinstance(value, tuple) and all(map(is_int, value))


def shape_of(call: Call, argument: str, value: Any) -> Shape:
    """The shape of an array, for which a tuple of ints may stand in."""
    if not is_shape(value):
        return call.backend.accept(call.name, argument, value).shape
    if min(value, default=0) < 0:
        bad_value(call.name, NOT_A_SHAPE, argument, value)
    return tuple(map(int, value))


def values_of(call: Call, argument: str, value: Any) -> Array:
    """A contiguous array, where a shape may have been given but will not do."""
    if is_shape(value):
        bad_type(call.name, NEEDS_VALUES, argument, value)
    return call.backend.dense(call.backend.accept(call.name, argument, value))


def same_shape(first: Shape, second: Shape) -> bool:
    return first == second


def out_parts(call: Call, out: Any, nothing: tuple[None, ...]) -> tuple[Any, ...]:
    """The `out` of several results: as many as `nothing` has members."""
    if out is not None and not (isinstance(out, tuple) and len(out) == len(nothing)):
        bad_value(call.name, NOT_A_TUPLE, len(nothing))
    return nothing if out is None else out


@portable
def check_shape(call: Call, argument: str, shape: Shape, expected: Shape) -> None:
    if not same_shape(shape, expected):
        bad_value(call.name, "{} must have shape {}, got {}", argument, expected, shape)


@portable
def fitting(call: Call, argument: str, value: Any, shape: Shape) -> Array:
    """A contiguous array that must have `shape`."""
    array = call.backend.accept(call.name, argument, value)
    check_shape(call, argument, array.shape, shape)
    return call.backend.dense(array)


@portable
def indices_of(call: Call, value: Any, shape: Shape) -> Array:
    if not is_integer(call.backend.accept(call.name, "indices", value).dtype):
        bad_type(call.name, "indices must have an integer dtype, got {}", dtype_name(call, value))
    return fitting(call, "indices", value, shape)


def dtype_name(call: Call, value: Any) -> str:
    return str(call.backend.accept(call.name, "indices", value).dtype)


@portable
def check_found(call: Call, position: int, indices: Array, cells: int, check: bool) -> None:
    """Raise for the bad index that a primitive found, if any."""
    if check and position != ALL_VALID:
        bad_index(call.name, OUTSIDE_PLANE, cells, call.backend.item(indices, position))


@portable
def result(call: Call, out: Any, shape: Shape, dtype: Dtype) -> Array:
    """The contiguous array that a result is computed in."""
    if out is None:
        return call.backend.empty(call.name, shape, dtype)
    return call.backend.target(call.name, out, shape, dtype)


@portable
def finish(call: Call, array: Array, out: Any) -> Array:
    """What the caller gets for an array from `result`."""
    if out is None:
        return array
    return call.backend.deliver(array, out)


@unless_none
def optional_result(shape: Any, call: Call, out: Any, dtype: Dtype) -> Array:
    return result(call, out, shape, dtype)


@unless_none
def optional_finish(array: Array, call: Call, out: Any) -> Array:
    return finish(call, array, out)
