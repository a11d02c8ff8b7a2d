"""A call's arguments as plain values, and its arrays as outlines."""

import contextlib
import functools
import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from .._cpu.arrays import accept, split_mask
from .._geometry.arguments import is_shape
from .._geometry.dtypes import check_dtype, dtype_named, native_order
from .._ops.call import Call, Outline, parsed
from .._ops.family import Operation, Options

_PLAIN: dict[type, Any] = {bool: bool, int: int, Real: float, str: str.__str__}
_FIXED = frozenset({bool, int, float, str, type(None)})


SIMULATOR, TRACER = "numba.cuda.simulator", "jax.Tracer"
_DLPACK_CUDA = 2, 13  # device memory, and managed memory


def _package_of(kind: type) -> str:
    package = kind.__module__.partition(".")[0]
    if f"{package}.{kind.__name__}" == TRACER:
        return TRACER
    return SIMULATOR if kind.__module__.startswith(SIMULATOR) else package


packages_of: Callable[[type], frozenset[str]] = functools.lru_cache(1024)(
    lambda kind: frozenset(map(_package_of, kind.__mro__))
)


def is_on_device(value: Any) -> bool:
    if value is None or type(value) in (np.ndarray, tuple):
        return False
    packages = packages_of(type(value))
    if "torch" in packages:  # asking a tensor for the interface may raise
        return bool(getattr(value, "is_cuda", False))
    if "cupy" in packages or hasattr(value, "__cuda_ndarray__"):
        return SIMULATOR not in packages
    with contextlib.suppress(Exception):  # host arrays that cannot be lent raise as they please
        if value.__dlpack_device__()[0] in _DLPACK_CUDA:
            return True
    return hasattr(value, "__cuda_array_interface__")


def _described(array: Any) -> Any:
    """Something with the array's shape and dtype."""
    if hasattr(array, "shape") and hasattr(array, "dtype"):
        return array
    if is_on_device(array):
        from .._cuda.arrays import view_of

        return view_of(array)
    return np.asarray(array)


def dtype_of(array: Any) -> Any:
    """The NumPy dtype of any kind of array, if it has one."""
    dtype = _described(array).dtype
    return native_order(dtype) if isinstance(dtype, np.dtype) else translated_dtype(dtype)


@functools.lru_cache(64)
def translated_dtype(dtype: Any) -> Any:
    name = str(dtype).removeprefix("torch.")
    return dtype_named(name) if name in np.sctypeDict or name == "bfloat16" else name


def outline(array: Any) -> Outline:
    shape = (array := _described(array)).shape
    if "torch" in packages_of(type(shape)):  # `int` would pin a symbolic size
        return Outline(tuple(shape), translated_dtype(array.dtype))
    return Outline(tuple(map(int, shape)), dtype_of(array))


def may_be_masked(argument: str, arguments: Options) -> bool:
    return argument == "x" and bool(arguments.get("skipna"))


def outline_of_argument(name: str, argument: str, value: Any, masks: bool = False) -> Outline:
    """Lists and masked arrays get the errors of a direct call. Nothing lazy is read."""
    if not isinstance(value, Outline):
        if isinstance(value, list | tuple | np.ndarray):
            value = accept(name, argument, split_mask(name, argument, value)[0] if masks else value)
        value = outline(value)
    check_dtype(name, argument, value.dtype)
    return value


def _plain(value: Any) -> Any:
    """A copy in Python's own types, which the caller can no longer change."""
    if type(value) in _FIXED or (type(value) is tuple and _FIXED.issuperset(map(type, value))):
        return value
    is_array = isinstance(value, np.generic | np.ndarray) or "int" in str(
        getattr(value, "dtype", "")
    )
    if is_array and hasattr(value, "tolist") and math.prod(value.shape) <= 64:
        value = value.tolist()
    if isinstance(value, list | tuple | range) and len(value[:65]) <= 64:
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    return next((plain(value) for kind, plain in _PLAIN.items() if isinstance(value, kind)), value)


def _plain_dtype(value: Any) -> Any:
    """What is no dtype stays, to be refused by name."""
    if value is None:
        return None
    with contextlib.suppress(TypeError, ValueError, SyntaxError):
        spelled = (
            str(value).removeprefix("torch.") if "torch" in packages_of(type(value)) else value
        )
        return dtype_named(spelled).name
    return value


@functools.cache
def _cleaners(operation: Operation) -> list[tuple[str, Callable[[Any], Any]]]:
    def cleaner(name: str) -> Callable[[Any], Any]:
        is_flag = isinstance(operation.defaults[name], bool)
        return bool if is_flag else _plain_dtype if name == "dtype" else _plain

    return [(name, cleaner(name)) for name in operation.options]


def plain_options(operation: Operation, arguments: Options) -> Options:
    return {name: clean(arguments[name]) for name, clean in _cleaners(operation)}


def stands_in(operation: Operation, name: str, value: Any) -> bool:
    """Whether `value` is a shape in place of an array, or the `None` of an optional one."""
    if value is None:
        return operation.defaults[name] is None
    return name in operation.stand_ins and is_shape(value)


def stand_ins(operation: Operation, arguments: Options) -> Options:
    """The array parameters that have no array: an outline for a shape, or `None`."""
    return {
        name: None if value is None else Outline(tuple(map(int, value)))
        for name in operation.arrays
        if stands_in(operation, name, value := arguments[name])
    }


def checked(operation: Operation, arguments: Options) -> Call:
    """Check a call on any kinds of array."""
    given = plain_options(operation, arguments) | stand_ins(operation, arguments)
    for name in operation.arrays:
        if name not in given:
            masks = may_be_masked(name, arguments)
            given[name] = outline_of_argument(operation.name, name, arguments[name], masks)
    return parsed(operation, given)


def settings_of(call: Call) -> Options:
    """Its arguments again, with a shape for each array."""
    shapes = {key: call[key] and call[key].shape for key in call.operation.arrays}
    return call.given | shapes | {"out": None}
