"""What is reduced: how a cell becomes a state, and how two states merge.

A state is three vectors: the value; its companion, which is an index or a count of cells; and
the rounding error of a compensated sum. LLVM drops the ones that a variant leaves unused.
"""

from typing import Any, TypeAlias

import numpy as np

from ..compensated import two_sum
from ..jit import inlined
from ..jobs import Variant, has
from ..simd.buffers import BufferType
from ..simd.elements import constant
from ..simd.instruction import Llvm, Site, Value, instruction
from ..simd.vectors import Vector, is_nan, magnitude, nan_where, splat, where

State: TypeAlias = tuple[Vector, Vector, Vector]

SUMS = 1
LOWEST = 2
ABSOLUTE = 4
SKIPS_NAN = 8
PAIRED = 16  # companions are kept
WIDE_INDICES = 32
COMPENSATED = 64
DIVIDES_APART = 128  # divisors differ from window to window
SLIDES = 256  # some axis reuses what its windows have in common


def _companion_type(buffer: Any, variant: Any) -> Any:
    if variant.flags & (PAIRED | SUMS) != PAIRED:
        return buffer
    return BufferType("i8" if variant.flags & WIDE_INDICES else "i4")


@instruction(_companion_type)
def for_companions(site: Site, buffer: Value, variant: Value) -> Llvm:
    """A region of scratch, seen as this variant's companions."""
    return buffer.llvm


@instruction(lambda buffer, variant: BufferType("i8" if variant.flags & WIDE_INDICES else "i4"))
def for_indices(site: Site, buffer: Value, variant: Value) -> Llvm:
    return buffer.llvm


@instruction(lambda like, variant: like)
def neutral(site: Site, like: Value, variant: Value) -> Llvm:
    """The value that changes no sum, or beats no cell."""
    dtype, flags = like.type.element, variant.type.flags
    least, most = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return constant(like.llvm.type, 0 if flags & SUMS else most if flags & LOWEST else least)


@inlined
def from_cell(value: Vector, zero: State, variant: Variant) -> State:
    if has(variant, ABSOLUTE):
        return magnitude(value), zero[1], zero[2]
    if has(variant, SUMS) and has(variant, SKIPS_NAN):
        gap = is_nan(value)
        return where(gap, zero[0], value), where(gap, zero[1], splat(1, zero[1])), zero[2]
    return value, zero[1], zero[2]


@inlined
def merge(early: State, late: State, any_order: bool, variant: Variant) -> State:
    """Merge two states. With `any_order`, their indices say which came first in the plane."""
    old, new = early[0], late[0]
    if has(variant, SUMS):
        both, error = old + new, early[2]
        if has(variant, COMPENSATED):
            error = error + late[2] + two_sum(old, new)[1]
        return both, early[1] + late[1], error
    low, high = (new, old) if has(variant, LOWEST) else (old, new)
    # With `skipna` an old NaN gives way; without, a new NaN takes over.
    forcing, other = (old, new) if has(variant, SKIPS_NAN) else (new, old)
    if not has(variant, PAIRED):
        if has(variant, SKIPS_NAN):
            return where((high > low) | is_nan(old), new, old), early[1], early[2]
        return nan_where(is_nan(new), where(high > low, new, old)), early[1], early[2]
    if any_order:
        sooner = late[1] < early[1]
        wins = (
            (high > low) | ((new == old) & sooner) | (is_nan(forcing) & ~(is_nan(other) & sooner))
        )
        return where(wins, new, old), where(wins, late[1], early[1]), early[2]
    wins = (high > low) | is_nan(forcing)
    return where(wins, new, old), where(wins, late[1], early[1]), early[2]


@inlined
def value_of(state: State, variant: Variant) -> Vector:
    if has(variant, COMPENSATED):  # the error of a sum that is not finite is NaN
        return where(is_nan(state[2]), state[0], state[0] + state[2])
    return state[0]
