"""Twins of the functions that look at arrays, dtypes and optional arguments."""

from typing import Any

import numpy as np
from numba import types

from ... import _cpu
from ..._cpu import jobs
from ..._geometry import dtypes, results
from ..._geometry.arguments import int_tuple
from ..._geometry.errors import bad_type, bad_value
from ..._numba import as_dtype
from ..._ops import layer, operands, unpool, winners
from .twins import Body, Kind, is_int, twin

_NO_ARRAY = "{} must be an array of float32, float64, an integer or bool inside @njit"


def _is_supported(kind: Kind) -> bool:
    return isinstance(kind, types.Array) and as_dtype(kind.dtype) in dtypes.SUPPORTED


def _is_shape(kind: Kind) -> bool:
    return isinstance(kind, types.BaseTuple) and all(map(is_int, kind))


@twin(_cpu.accept)
def _accept(name: Kind, argument: Kind, value: Kind) -> Body:
    if _is_supported(value):
        return lambda name, argument, value: value
    if isinstance(value, types.Integer | types.Float | types.List) or _is_shape(value):
        return lambda name, argument, value: np.asarray(value)
    shape = (1,) * getattr(value, "ndim", 1)

    def refuse(name: str, argument: str, value: Any) -> Any:
        bad_type(name, _NO_ARRAY, argument)
        return np.empty(shape)

    return refuse


@twin(_cpu.dense)
def _dense(array: Kind) -> Body:
    return (lambda array: array) if array.layout == "C" else lambda array: array.copy()


@twin(_cpu.cast)
def _cast(array: Kind, dtype: Kind) -> Body:
    def convert(array: Any, dtype: Any) -> Any:
        converted = np.empty(array.size, dtype)
        for position, value in enumerate(array.flat):
            converted[position] = value
        return converted

    return convert


@twin(_cpu.empty)
def _empty(name: Kind, shape: Kind, dtype: Kind) -> Body:
    def allocate(name: str, shape: Any, dtype: Any) -> Any:
        size = 8.0
        for axis in range(len(shape)):
            size *= shape[axis]
        if size >= 2.0**62:  # Numba would say ValueError
            raise MemoryError("numbapool: a result is too large to allocate")
        return np.empty(shape, dtype)

    return allocate if len(shape) else lambda name, shape, dtype: np.empty(shape, dtype)


@twin(_cpu.target)
def _target(name: Kind, out: Kind, shape: Kind, dtype: Kind) -> Body:
    wanted, given = str(as_dtype(dtype.dtype)), str(getattr(out, "dtype", out))
    fits = isinstance(out, types.Array) and (out.ndim, out.dtype) == (len(shape), dtype.dtype)
    writable = getattr(out, "mutable", False)

    def check(name: str, out: Any, shape: Any, dtype: Any) -> Any:
        if not fits or not operands.same_shape(out.shape, shape):
            bad_value(name, results.MISFIT, shape, wanted, out.shape, given)
        if not writable or _repeats_cells(out):
            bad_value(name, results.READ_ONLY)
        return _in_place(name, out, shape, dtype)

    return check


def _repeats_cells(out: Any) -> Any:
    """Whether an axis has a stride of 0."""


@twin(_repeats_cells)
def _repeats_cells_twin(out: Kind) -> Body:
    def look(out: Any) -> bool:
        for axis in range(out.ndim):
            if out.size and out.shape[axis] > 1 and out.strides[axis] == 0:
                return True
        return False

    return look if out.layout == "A" and out.ndim else lambda out: False


def _in_place(name: str, out: Any, shape: Any, dtype: Any) -> Any:
    """`out` if a result can be computed in it, or else a new array."""


def _can_hold(out: Kind, ndim: int, dtype: Kind) -> bool:
    return (out.ndim, out.dtype, out.mutable) == (ndim, dtype, True)


@twin(_in_place)
def _in_place_twin(name: Kind, out: Kind, shape: Kind, dtype: Kind) -> Body:
    if _can_hold(out, len(shape), dtype.dtype) and out.layout == "C":
        return lambda name, out, shape, dtype: out
    return lambda name, out, shape, dtype: _cpu.empty(name, shape, dtype)


@twin(_cpu.deliver)
def _deliver(result: Kind, out: Kind) -> Body:
    def copy(result: Any, out: Any) -> Any:
        for index in np.ndindex(result.shape):
            out[index] = result[index]
        return out

    if _can_hold(out, result.ndim, result.dtype) and out.layout != "C":
        return copy
    return lambda result, out: result


@twin(_cpu.section)
def _section(array: Kind, bounds: Kind) -> Body:
    return lambda array, bounds: array.reshape(array.size)[bounds[0] : bounds[1]]


@twin(_cpu.item)
def _item(array: Kind, position: Kind) -> Body:
    return lambda array, position: array.flat[position]


@twin(jobs.code_of)
def _code_of(array: Kind) -> Body:
    code = jobs.CODES[as_dtype(array.dtype)]
    return lambda array: code


def _constant_twin(function: Body) -> None:
    """A function of dtypes is settled while compiling."""

    @twin(function)
    def choose(*kinds: Kind) -> Body:
        value = function(*(as_dtype(kind.dtype) for kind in kinds))
        return (lambda first: value) if len(kinds) == 1 else lambda first, second: value


for _function in (
    dtypes.is_float,
    dtypes.is_integer,
    dtypes.floating,
    dtypes.widened,
    dtypes.precise,
    dtypes.joint,
):
    _constant_twin(_function)


@twin(operands.dtype_name)
def _dtype_name(call: Kind, value: Kind) -> Body:
    text = str(getattr(value, "dtype", value))
    return lambda call, value: text


@twin(operands.shape_of)
def _shape_of(call: Kind, argument: Kind, value: Kind) -> Body:
    def read(call: Any, argument: str, value: Any) -> Any:
        shape = int_tuple(call.name, argument, value, ones)
        if min(shape) < 0:
            bad_value(call.name, operands.NOT_A_SHAPE, argument, value)
        return shape

    if not _is_shape(value):
        return lambda call, argument, value: _cpu.accept(call.name, argument, value).shape
    ones = (1,) * len(value)
    return read if ones else lambda call, argument, value: value


@twin(operands.values_of)
def _values_of(call: Kind, argument: Kind, value: Kind) -> Body:
    def refuse(call: Any, argument: str, value: Any) -> Any:
        bad_type(call.name, operands.NEEDS_VALUES, argument, value)
        return np.empty(value)

    if _is_shape(value):
        return refuse
    return lambda call, argument, value: _cpu.dense(_cpu.accept(call.name, argument, value))


@twin(operands.same_shape)
def _same_shape(first: Kind, second: Kind) -> Body:
    if len(first) == len(second):
        return lambda first, second: first == second
    return lambda first, second: False


@twin(operands.out_parts)
def _out_parts(call: Kind, out: Kind, nothing: Kind) -> Body:
    def refuse(call: Any, out: Any, nothing: Any) -> Any:
        bad_value(call.name, operands.NOT_A_TUPLE, len(nothing))
        return nothing

    if out == types.none:
        return lambda call, out, nothing: nothing
    if isinstance(out, types.BaseTuple) and len(out) == len(nothing):
        return lambda call, out, nothing: out
    return refuse


@twin(layer.expected_bias)
def _expected_bias(geometry: Kind, count: Kind, spatial: Kind) -> Body:
    if len(geometry[geometry.fields.index("weight")]) == len(spatial):  # a bare filter
        return lambda geometry, count, spatial: ()
    return lambda geometry, count, spatial: (count,)


@twin(winners.find)
def _find(*kinds: Kind) -> Body:
    """`return_indices` comes as `None` unless it is set."""
    return winners.find_values if kinds[5] == types.none else winners.find_indexed


@twin(unpool.unpooled_dtype)
def _unpooled_dtype(dtype: Kind, duplicates: Kind) -> Body:
    """`"sum"` comes in a tuple where it widens the result."""
    if isinstance(duplicates, types.BaseTuple):
        return lambda dtype, duplicates: dtypes.widened(dtype)
    return lambda dtype, duplicates: dtype


@twin(winners.to_winners)
def _to_winners(*kinds: Kind) -> Body:
    return winners.route_found if kinds[3] == types.none else winners.route_saved


@twin(winners.from_winners)
def _from_winners(*kinds: Kind) -> Body:
    return winners.read_found if kinds[3] == types.none else winners.read_saved
