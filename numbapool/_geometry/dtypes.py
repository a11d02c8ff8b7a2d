"""Which dtypes are accepted, and all that follows from each."""

import math
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .errors import bad_type, bad_value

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


def is_bfloat16(dtype: Dtype) -> bool:
    return dtype.kind == "V" and dtype.name == "bfloat16"


def _is_accepted(dtype: Any) -> bool:
    """bfloat16 comes from `ml_dtypes`, an extra, so it gets its row when it is first seen."""
    if isinstance(dtype, np.dtype) and is_bfloat16(dtype):
        DTYPES.setdefault(dtype, _Row(dtype, FLOAT32, dtype, dtype))
    return dtype in DTYPES


def dtype_named(value: Any) -> Dtype:
    if isinstance(value, str) and value == "bfloat16":
        import ml_dtypes  # noqa: F401
    return native_order(np.dtype(value))


def check_dtype(name: str, argument: str, dtype: object) -> None:
    if not _is_accepted(dtype):
        rule = "{} must have dtype float16, bfloat16, float32, float64, an integer or bool, got {}"
        bad_type(name, rule, argument, dtype)


def asked_dtype(name: str, value: Any) -> Dtype | None:
    """The `dtype` option."""
    try:
        dtype = None if value is None else dtype_named(value)
    except (TypeError, ValueError, SyntaxError):
        dtype = BOOL
    if dtype is not None and (dtype == BOOL or not _is_accepted(dtype)):
        rule = "dtype must be float16, bfloat16, float32, float64 or an integer, got {!r}"
        bad_type(name, rule, value)
    return dtype


def check_nodata(name: str, value: Any, dtype: Dtype, whose: str) -> None:
    """A float is rounded to a floating dtype, as that array's own fill value was."""
    if not isinstance(value, Real):
        bad_value(name, "nodata must be a number, got {!r}", value)
    number: Any = value
    if is_float(dtype):
        with np.errstate(over="ignore"):
            is_huge = 2**1023 * (2 - 2**-52) < abs(number) < math.inf
            fits = not is_huge and math.isinf(dtype.type(float(number))) == math.isinf(number)
    else:
        low, high = (0, 1) if dtype == BOOL else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        fits = low <= number <= high and number == int(number)
    if not fits:
        bad_value(name, "nodata must fit {}, the dtype of {}, got {!r}", dtype, whose, value)


def bits_of(value: Any, dtype: Dtype) -> int:
    """A number as it is stored."""
    number = float(value) if is_float(dtype) else int(value)
    return int(np.array(number, dtype).view(unsigned(dtype)))


def as_stored(value: Any, dtype: Dtype) -> Any:
    return float(dtype.type(float(value))) if is_float(dtype) else int(value)


def neighbours_of(value: Any, dtype: Dtype) -> tuple[Any, Any]:
    """The next values below and above. At an end of the finite ones, both are the same."""
    if is_float(dtype):
        with np.errstate(all="ignore"):
            ends = np.array([-math.inf, math.inf], dtype)
            both = [float(n) for n in np.nextafter(dtype.type(float(value)), ends)]
        both = [n for n in both if not math.isinf(n)]
    else:
        limits = np.iinfo(dtype)
        both = [n for n in (int(value) - 1, int(value) + 1) if limits.min <= n <= limits.max]
    return both[0], both[-1]


def normal_neighbours_of(value: Any, dtype: Dtype) -> tuple[Any, ...]:
    """For a thread that flushes, to which the neighbours of zero are zero."""
    least = float(np.finfo(FLOAT64 if dtype == FLOAT64 else FLOAT32).smallest_normal)
    return (-least, least) if is_float(dtype) and value == 0 else neighbours_of(value, dtype)


def unsigned(dtype: Dtype) -> Dtype:
    """For moving cells without a look at them."""
    return np.dtype(f"u{dtype.itemsize}")


def native_order(dtype: Dtype) -> Dtype:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def is_float(dtype: Dtype) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def is_half(dtype: Dtype) -> bool:
    return dtype.itemsize == 2 and is_float(dtype)


def is_integer(dtype: Dtype) -> bool:
    return dtype.kind in "iu"


def computed_as(dtype: Dtype) -> Dtype:
    """The dtype that a stored one has in registers."""
    return DTYPES[native_order(dtype)].computed


def may_overflow(cells: Dtype, work: Dtype) -> bool:
    """Whether a sum of finite cells can, in `work`."""
    return is_float(cells) and native_order(cells) != FLOAT16 and computed_as(cells) == work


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
    if len(set(filter(is_half, dtypes))) > 1:  # neither holds the other
        dtypes = (*dtypes, FLOAT32)
    return floating(max(dtypes, key=lambda dtype: (is_float(dtype), dtype.itemsize)))
