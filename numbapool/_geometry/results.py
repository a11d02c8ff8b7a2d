"""What makes an array fit to hold a result, on any device."""

import math
from typing import Any

import numpy as np

from .arguments import Shape
from .dtypes import Dtype
from .errors import bad_value, message

MISFIT = "out must have shape {} and dtype {}, got shape {} and dtype {}"
READ_ONLY = "out must be writable, with a cell of its own for each element"
OVERLAP = "out must not share memory with an input or another result"

_OVERLAP_WORK = 100_000


def too_large(name: str, shape: Shape, dtype: Dtype) -> MemoryError:
    rule = "cannot allocate {} bytes for an array of shape {}"
    return MemoryError(message(name, rule, (math.prod(shape) * dtype.itemsize, shape)))


def check_out(name: str, out: Any, writable: bool, shape: Shape, dtype: Dtype) -> None:
    if out.shape != shape or out.dtype != dtype:
        bad_value(name, MISFIT, shape, dtype, out.shape, out.dtype)
    repeats = any(n > 1 and step == 0 for n, step in zip(shape, out.strides, strict=True))
    if not writable or (repeats and 0 not in shape):
        bad_value(name, READ_ONLY)


def shares_memory(first: Any, second: Any) -> bool:
    try:
        return np.shares_memory(first, second, max_work=_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def check_apart(name: str, outs: list[Any], inputs: list[Any]) -> None:
    """Refuse results that share memory with an input or each other. No element is read."""
    for number, out in enumerate(outs):
        for other in (*inputs, *outs[:number]):
            if (
                isinstance(out, np.ndarray)
                and isinstance(other, np.ndarray)
                and shares_memory(out, other)
            ):
                bad_value(name, OVERLAP)
