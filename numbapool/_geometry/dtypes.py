"""Which dtypes are accepted, and which a result has."""

from typing import Any, TypeAlias

import numpy as np

from .errors import bad_type

Dtype: TypeAlias = np.dtype[Any]

DTYPES = tuple(
    map(np.dtype, ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
)
SUPPORTED = frozenset(DTYPES)
INT64, UINT64, FLOAT16, FLOAT32, FLOAT64 = DTYPES[7:]


def check_dtype(name: str, argument: str, dtype: object) -> None:
    if dtype not in SUPPORTED:
        rule = "{} must have dtype float16, float32, float64, an integer or bool, got {}"
        bad_type(name, rule, argument, dtype)


def is_float(dtype: Dtype) -> bool:
    return dtype.kind == "f"


def is_integer(dtype: Dtype) -> bool:
    return dtype.kind in "iu"


def floating(dtype: Dtype) -> Dtype:
    """The dtype of an average or a gradient."""
    return dtype if dtype.kind == "f" else FLOAT64


def widened(dtype: Dtype) -> Dtype:
    """The dtype of a sum, as `np.sum` has it."""
    return dtype if dtype.kind == "f" else UINT64 if dtype.kind == "u" else INT64


def precise(dtype: Dtype) -> Dtype:
    """The dtype that a floating result is computed in."""
    return FLOAT32 if dtype == FLOAT16 else floating(dtype)


def joint(first: Dtype, second: Dtype) -> Dtype:
    """The dtype of a convolution: the wider of the floating operands."""
    if first.kind != "f" or (second.kind == "f" and second.itemsize > first.itemsize):
        return floating(second)
    return first
