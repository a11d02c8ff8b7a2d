"""Device functions for arithmetic that stays in its width.

Numba widens every integer to 64 bits and every mixed float to float64, so kernels cast.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from .._geometry.dtypes import BOOL, FLOAT16, Dtype, computed_as, is_half, unsigned
from .runtime.intrinsics import from_bfloat16, from_half, magic_quotient, to_bfloat16, to_half
from .runtime.toolkit import device


class Build(NamedTuple):
    """What a kernel is compiled for: 64-bit index arithmetic or not, and its pointers' dtypes."""

    wide: bool
    dtypes: tuple[Dtype, ...]


class Base(NamedTuple):
    """A size that kernels divide by. Below 2**31, that is a multiplication and a shift."""

    size: int
    negative: int
    magic: np.uint32
    shift: np.uint32


def base_of(size: int) -> Base:
    shift = (max(size, 1) - 1).bit_length()
    magic = (1 << 32 + shift) // max(size, 1) + 1
    return Base(size, -size, np.uint32(magic % 2**32), np.uint32(shift))


class Indexing(NamedTuple):
    """Quotients are of numbers that are not negative."""

    narrow: Any  # casts to the index type
    unsigned: Any
    split: Any  # `divmod` by a `Base`
    divide: Any  # `divmod` by any number
    within: Any  # `0 <= number < size`


@functools.cache
def indexing(wide: bool) -> Indexing:
    signed, unsigned = (np.int64, np.uint64) if wide else (np.int32, np.uint32)

    @device
    def divide(number: Any, size: Any) -> Any:
        if size == 1:
            return signed(number), signed(0)
        quotient = signed(unsigned(number) // unsigned(size))
        return quotient, signed(number - quotient * size)

    @device
    def split(number: Any, base: Base) -> Any:
        if wide:
            return divide(number, base.size)
        quotient = signed(magic_quotient(unsigned(number), base.magic, base.shift))
        return quotient, signed(number + quotient * base.negative)

    within = device(lambda number, size: unsigned(number) < unsigned(size))
    return Indexing(signed, unsigned, split, divide, within)


def scalar_type(dtype: Dtype) -> Any:
    """The scalar type that a stored dtype has in registers."""
    return computed_as(dtype).type


def pointee_of(dtype: Dtype) -> Dtype:
    """What a kernel's pointer to that dtype points to."""
    return unsigned(dtype) if dtype == BOOL or is_half(dtype) else dtype


@functools.cache
def reader(dtype: Dtype, work: Any) -> Any:
    """`read(pointer, at)`, as a `work` scalar."""
    if is_half(dtype):
        widen = from_half if dtype == FLOAT16 else from_bfloat16
        return device(lambda pointer, at: work(widen(pointer[at])))
    if dtype == BOOL:  # any byte but 0 is true, as in NumPy
        return device(lambda pointer, at: work(pointer[at] != 0))
    return device(lambda pointer, at: work(pointer[at]))


@functools.cache
def writer(dtype: Dtype) -> Any:
    """`write(pointer, at, value)`."""
    work, shorten = scalar_type(dtype), to_half if dtype == FLOAT16 else to_bfloat16

    def write(pointer: Any, at: int, value: Any) -> None:
        pointer[at] = work(value)

    def write_half(pointer: Any, at: int, value: Any) -> None:
        pointer[at] = shorten(work(value))

    return device(write_half if is_half(dtype) else write)


@functools.cache
def summing(work: Any, compensated: bool) -> tuple[Any, Any]:
    """`add(total, error, term) -> (total, error)` and `settle(total, error)`."""
    if not compensated or np.dtype(work).kind != "f":
        plain = device(lambda total, error, term: (work(total + term), error))
        return plain, device(lambda total, error: total)

    @device
    def add(total: Any, error: Any, term: Any) -> tuple[Any, Any]:
        both = total + term
        taken = both - total
        return both, error + ((total - (both - taken)) + (term - taken))

    # The error of a sum that is not finite is NaN.
    return add, device(lambda total, error: total + error if error == error else total)


@device
def signed_by(value: Any, sign: Any, zero: Any) -> Any:
    """`value * sign(sign)`, and 0 wherever `sign` is 0."""
    return value if sign > zero else -value if sign < zero else zero if sign == zero else sign
