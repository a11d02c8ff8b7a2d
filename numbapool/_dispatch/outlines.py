"""A call's arguments as plain values, and its arrays as outlines."""

import math
from numbers import Real
from typing import Any

import numpy as np

from .._cpu.arrays import accept
from .._geometry.arguments import is_shape
from .._geometry.dtypes import check_dtype, native_order
from .._ops.call import Call, Outline
from .._ops.family import Operation, Options

_PLAIN: dict[type, Any] = {bool: bool, int: int, Real: float, str: str.__str__}


def dtype_of(array: Any) -> Any:
    """The NumPy dtype of any kind of array, if it has one."""
    if not hasattr(array, "dtype") and hasattr(array, "__cuda_array_interface__"):
        return np.dtype(array.__cuda_array_interface__["typestr"])
    dtype = array.dtype if hasattr(array, "dtype") else np.asarray(array).dtype
    if isinstance(dtype, np.dtype):
        return native_order(dtype)
    name = str(dtype).removeprefix("torch.")
    return np.dtype(name) if name in np.sctypeDict else name


def outline(array: Any) -> Outline:
    if hasattr(array, "shape"):
        shape = array.shape
    elif hasattr(array, "__cuda_array_interface__"):
        shape = array.__cuda_array_interface__["shape"]
    else:
        shape = np.shape(array)
    return Outline(tuple(map(int, shape)), dtype_of(array))


def outline_of_argument(name: str, argument: str, value: Any) -> Outline:
    """Lists and masked arrays get the errors of a direct call. Nothing lazy is read."""
    if not isinstance(value, Outline):
        value = outline(
            accept(name, argument, value) if isinstance(value, list | tuple | np.ndarray) else value
        )
    check_dtype(name, argument, value.dtype)
    return value


def _plain(value: Any) -> Any:
    """A copy in Python's own types, which the caller can no longer change."""
    is_array = isinstance(value, np.generic | np.ndarray) or "int" in str(
        getattr(value, "dtype", "")
    )
    if is_array and hasattr(value, "tolist") and math.prod(value.shape) <= 64:
        value = value.tolist()
    if isinstance(value, list | tuple | range) and len(value[:65]) <= 64:
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return next((plain(value) for kind, plain in _PLAIN.items() if isinstance(value, kind)), value)


def plain_options(operation: Operation, arguments: Options) -> Options:
    return {
        name: (bool if isinstance(operation.defaults[name], bool) else _plain)(arguments[name])
        for name in operation.options
    }


def stand_ins(operation: Operation, arguments: Options) -> Options:
    """The array parameters that have no array: an outline for a shape, or `None`."""
    found: Options = {}
    for name in operation.arrays:
        if arguments[name] is None and operation.defaults[name] is None:
            found[name] = None
        elif name in operation.stand_ins and is_shape(arguments[name]):
            found[name] = Outline(tuple(map(int, arguments[name])))
    return found


def checked(operation: Operation, arguments: Options) -> Call:
    """Check a call on any kinds of array."""
    given = plain_options(operation, arguments) | stand_ins(operation, arguments)
    for name in operation.arrays:
        if name not in given:
            given[name] = outline_of_argument(operation.name, name, arguments[name])
    return Call(operation, given)
