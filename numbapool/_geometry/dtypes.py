"""Which dtypes are accepted, and all that follows from each."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .errors import bad_type

Dtype: TypeAlias = np.dtype[Any]


class _Row(NamedTuple):
    stored: Dtype
    computed: Dtype
    floating: Dtype
    widened: Dtype


_ROWS = [
    "?  u1 f8 i8",
    "i1 i1 f8 i8",
    "u1 u1 f8 u8",
    "i2 i2 f8 i8",
    "u2 u2 f8 u8",
    "i4 i4 f8 i8",
    "u4 u4 f8 u8",
    "i8 i8 f8 i8",
    "u8 u8 f8 u8",
    "f2 f4 f2 f2",
    "f4 f4 f4 f4",
    "f8 f8 f8 f8",
]
DTYPES = {np.dtype(row.split()[0]): _Row(*map(np.dtype, row.split())) for row in _ROWS}
BOOL, UINT8, INT32, INT64 = map(np.dtype, ("?", "u1", "i4", "i8"))
FLOAT16, FLOAT32, FLOAT64 = map(np.dtype, ("f2", "f4", "f8"))


def check_dtype(name: str, argument: str, dtype: object) -> None:
    if dtype not in DTYPES:
        rule = "{} must have dtype float16, float32, float64, an integer or bool, got {}"
        bad_type(name, rule, argument, dtype)


def native_order(dtype: Dtype) -> Dtype:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def is_float(dtype: Dtype) -> bool:
    return dtype.kind == "f"


def is_integer(dtype: Dtype) -> bool:
    return dtype.kind in "iu"


def computed_as(dtype: Dtype) -> Dtype:
    """The dtype that a stored one has in registers."""
    return DTYPES[dtype].computed


def floating(dtype: Dtype) -> Dtype:
    """The dtype of an average or a gradient."""
    return DTYPES[dtype].floating


def widened(dtype: Dtype) -> Dtype:
    """The dtype of a sum, as `np.sum` has it."""
    return DTYPES[dtype].widened


def precise(dtype: Dtype) -> Dtype:
    """The dtype that a floating result is computed in."""
    return computed_as(floating(dtype))


def joint(*dtypes: Dtype) -> Dtype:
    """The dtype of a convolution: the widest of the floating operands."""
    return floating(max(dtypes, key=lambda dtype: (is_float(dtype), dtype.itemsize)))
