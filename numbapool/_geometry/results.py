"""What makes an array fit to hold a result, on any device."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .arguments import Shape
from .dtypes import Dtype
from .errors import bad_value, message

_OVERLAP_WORK = 100_000


def too_large(name: str, shape: Shape, dtype: Dtype) -> MemoryError:
    rule = "cannot allocate {} bytes for an array of shape {}"
    return MemoryError(message(name, rule, math.prod(shape) * dtype.itemsize, shape))


def array_at(
    address: int,
    shape: Shape,
    dtype: Dtype,
    strides: Shape | None,
    writable: bool,
    owner: Any = None,
) -> Any:
    """A NumPy array over memory that its `owner`, or something else, keeps alive."""
    interface = {"shape": shape, "typestr": dtype.str, "strides": strides, "version": 3}
    interface["data"] = address or 1, not writable
    array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
    return array.view(dtype) if dtype.kind == "V" else array  # the interface lacks bfloat16


def _shares_memory(first: Any, second: Any) -> bool:
    try:
        return np.shares_memory(first, second, max_work=_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _overlaps_itself(array: Any) -> bool:
    """Two elements in one cell differ first along some axis, and can be moved to its start."""
    if array.flags.forc or array.size == 0:
        return False
    parts = (array[(0,) * axis] for axis in range(array.ndim))
    return any(_shares_memory(part[:1], part[1:]) for part in parts)


def check_out(name: str, out: Any, shape: Shape, dtype: Dtype) -> None:
    """`out` is a NumPy array. Here and in `check_apart`, no element is read."""
    if out.shape != shape or out.dtype != dtype:
        rule = "out must have shape {} and dtype {}, got shape {} and dtype {}"
        bad_value(name, rule, shape, dtype, out.shape, out.dtype)
    if _overlaps_itself(out) or not out.flags.writeable:
        bad_value(name, "out must be writable, with a cell of its own for each element")


def check_apart(name: str, outs: Sequence[Any], inputs: Sequence[Any]) -> None:
    for number, out in enumerate(outs):
        if any(_shares_memory(out, other) for other in (*inputs, *outs[:number])):
            bad_value(name, "out must not share memory with an input or another result")
