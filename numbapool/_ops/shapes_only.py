"""Run a definition for its checks and its results' shapes alone."""

import inspect
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _cpu
from .._backend import ALL_VALID, Call
from .._dispatch import DEFINITIONS, Definition, Options
from .._geometry.arguments import Shape
from .._geometry.dtypes import FLOAT64, INT64, Dtype, check_dtype
from .._geometry.errors import bad_type
from .operands import is_shape, shape_of

ARRAYS = ("grad", "grad_grad", "x", "weight", "bias", "indices")
"""The parameters that take arrays."""


class Outline(NamedTuple):
    """An array without its values."""

    shape: Shape
    dtype: Dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def dtype_of(array: Any) -> Any:
    """The NumPy dtype of any kind of array, if it has one."""
    if not hasattr(array, "dtype") and hasattr(array, "__cuda_array_interface__"):
        return np.dtype(array.__cuda_array_interface__["typestr"])
    dtype = array.dtype if hasattr(array, "dtype") else np.asarray(array).dtype
    if isinstance(dtype, np.dtype):
        return dtype.newbyteorder("=")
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
    """Lists and masked arrays get the errors of a direct call."""
    if type(value) in (list, tuple) or isinstance(value, np.ma.MaskedArray):
        value = _cpu.accept(name, argument, value)
    return outline(value)


class _Outlines:
    """A backend whose arrays are outlines, and whose primitives do nothing."""

    def accept(self, name: str, argument: str, value: Any) -> Outline:
        array = outline_of_argument(name, argument, value)
        check_dtype(name, argument, array.dtype)
        return array

    def empty(self, name: str, shape: Shape, dtype: Dtype) -> Outline:
        return Outline(shape, dtype)

    def dense(self, array: Outline) -> Outline:
        return array

    def cast(self, array: Outline, dtype: Dtype) -> Outline:
        return Outline(array.shape, dtype)

    def section(self, array: Outline, bounds: tuple[int, int]) -> Outline:
        return Outline((bounds[1] - bounds[0],), array.dtype)

    def piece_elements(self) -> int:
        return sys.maxsize

    def __getattr__(self, primitive: str) -> Callable[..., int]:
        return lambda *args: ALL_VALID


def definition_of(caller: str, function: Any) -> Definition:
    if not isinstance(function, Callable) or function not in DEFINITIONS:  # type: ignore[arg-type]
        bad_type(caller, "f must be one of numbapool's operations, got {!r}", function)
    return DEFINITIONS[function]


def bind(function: Any, args: tuple[Any, ...], options: Options) -> Options:
    """Every argument of a call by name, with the defaults."""
    try:
        bound = inspect.signature(function).bind(*args, **options)
    except TypeError as error:
        raise TypeError(f"{function.__name__}: {error}") from None
    bound.apply_defaults()
    return dict(bound.arguments)


def without_out(arguments: Options) -> Options:
    return {name: value for name, value in arguments.items() if name != "out"}


def outlines_call(function: Any) -> Call:
    backend: Any = _Outlines()
    return DEFINITIONS[function].call._replace(backend=backend)


def result_outlines(function: Any, arguments: Options) -> Any:
    """What a call would return, as outlines, or the error that its arguments would raise."""
    return DEFINITIONS[function].body(outlines_call(function), **without_out(arguments))


def output_shape(f: Callable[..., Any], *args: Any, **options: Any) -> Shape:
    """The shape of `f(*args, **options)` for a forward function `f`, without computing it.

    A tuple of ints may stand in for any of the arrays. Bad arguments raise as they would in `f`.

    Examples
    --------
    >>> output_shape(conv2d, (8, 3, 32, 32), (16, 3, 5, 5), stride=2)
    (8, 16, 14, 14)
    """
    if "backward" in definition_of("output_shape", f).pattern:
        bad_type("output_shape", "f must be a forward function, got {}", f.__name__)
    arguments = bind(f, args, options)
    for name in ARRAYS:
        if is_shape(arguments.get(name)):
            shape = shape_of(outlines_call(f), name, arguments[name])
            arguments[name] = Outline(shape, INT64 if name == "indices" else FLOAT64)
    result = result_outlines(f, arguments)
    return (result if isinstance(result, Outline) else result[0]).shape
