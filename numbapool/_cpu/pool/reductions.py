"""What is reduced: how a cell becomes a state, and how two states merge.

A state is three vectors: the value; its companion, which is an index, a count of cells or an
exponent; and the rounding error of a compensated sum. LLVM drops what a variant leaves unused.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._geometry.dtypes import BOOL
from ..._jit.compiler import inlined
from ..compensated import two_sum
from ..runtime.jobs import Variant, only_with
from ..simd.buffers import Buffer, BufferType
from ..simd.elements import constant
from ..simd.exponents import NO_SCALE, shrinking
from ..simd.instruction import Llvm, Site, Value, instruction
from ..simd.vectors import (
    Vector,
    VectorType,
    is_nan,
    lanes_like,
    larger,
    magnitude,
    nan_where,
    splat,
    where,
)
from ..sizes import DIRECT_LANES

State: TypeAlias = tuple[Vector, Vector, Vector]


class Reduction(NamedTuple):
    """The variant of the pooling kernels. With nothing set, it is a maximum."""

    sums: bool = False
    lowest: bool = False
    absolute: bool = False
    skips_nan: bool = False
    paired: bool = False  # companions are kept
    wide_indices: bool = False
    compensated: bool = False
    scaled: bool = False  # a sum is its value times 2 ** companion
    divides_apart: bool = False  # divisors differ from window to window
    slides: bool = False  # some axis reuses what its windows have in common
    has_nodata: bool = False
    masked: bool = False
    lanes: int = DIRECT_LANES  # of the kernels that make one pass
    spacing: int = 1  # the cells from one of those lanes to the next

    @property
    def has_gaps(self) -> bool:
        """Other than NaN. An extreme's gap has its index's complement, which as an unsigned number
        comes after every cell's, and before that of any earlier gap."""
        return self.has_nodata or self.masked


def _index_type(buffer: Any, variant: Any) -> Any:
    return BufferType("i8" if variant.constants.wide_indices else "i4")


def _companion_type(buffer: Any, variant: Any) -> Any:
    are_indices = variant.constants.paired and not variant.constants.sums
    return _index_type(buffer, variant) if are_indices else buffer


@instruction(_companion_type)
def for_companions(site: Site, buffer: Value, variant: Value) -> Llvm:
    """A region of scratch, seen as this variant's companions."""
    return buffer.llvm


@instruction(_index_type)
def for_indices(site: Site, buffer: Value, variant: Value) -> Llvm:
    return buffer.llvm


@instruction(lambda like, variant: like)
def neutral(site: Site, like: Value, variant: Value) -> Llvm:
    """The value that changes no sum, or beats no cell."""
    dtype, kind = like.type.element, variant.type.constants
    least, most = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return constant(like.llvm.type, 0 if kind.sums else most if kind.lowest else least)


@instruction(lambda first, second, variant: VectorType(BOOL, first.lanes))
def _is_before(site: Site, first: Value, second: Value, variant: Value) -> Llvm:
    """Of indices. Sums, whose companions may be floats, bring only dead branches here."""
    if first.type.element.kind == "f":
        return site.result.llvm(None)
    builder = site.builder
    compare = builder.icmp_unsigned if variant.type.constants.has_gaps else builder.icmp_signed
    return compare("<", first.llvm, second.llvm)


@inlined
def blank(tile: Vector, companions: Buffer, variant: Variant) -> State:
    """The state of no cells."""
    companion = lanes_like(tile, companions)
    return tile, splat(NO_SCALE, companion) if variant.scaled else companion, tile


@inlined
def _merge_scaled(early: State, late: State, variant: Variant) -> State:
    if variant is None:
        return early
    scale = larger(early[1], late[1])
    old, new = shrinking(early[1] - scale), shrinking(late[1] - scale)
    both, lost = two_sum(early[0] * old, late[0] * new)
    return both, scale, early[2] * old + late[2] * new + lost


@inlined
def from_cell(value: Vector, zero: State, variant: Variant) -> State:
    if variant.absolute:
        return magnitude(value), zero[1], zero[2]
    if variant.sums and variant.skips_nan:
        gap = is_nan(value)
        return where(gap, zero[0], value), where(gap, zero[1], splat(1, zero[1])), zero[2]
    return value, zero[1], zero[2]


@inlined
def merge(early: State, late: State, any_order: bool, variant: Variant) -> State:
    """Merge two states. With `any_order`, their indices say which came first in the plane."""
    if variant.scaled:
        return _merge_scaled(early, late, only_with(variant, "scaled"))
    old, new = early[0], late[0]
    if variant.sums:
        both, error = old + new, early[2]
        if variant.compensated:
            error = error + late[2] + two_sum(old, new)[1]
        return both, early[1] + late[1], error
    low, high = (new, old) if variant.lowest else (old, new)
    # With `skipna` an old NaN gives way; without, a new NaN takes over.
    forcing, other = (old, new) if variant.skips_nan else (new, old)
    if not variant.paired:
        if variant.skips_nan:
            return where((high > low) | is_nan(old), new, old), early[1], early[2]
        return nan_where(is_nan(new), where(high > low, new, old)), early[1], early[2]
    if any_order or variant.has_gaps:
        sooner = _is_before(late[1], early[1], variant)
        wins = (
            (high > low) | ((new == old) & sooner) | (is_nan(forcing) & ~(is_nan(other) & sooner))
        )
        return where(wins, new, old), where(wins, late[1], early[1]), early[2]
    wins = (high > low) | is_nan(forcing)
    return where(wins, new, old), where(wins, late[1], early[1]), early[2]


@inlined
def value_of(state: State, variant: Variant) -> Vector:
    if variant.compensated:  # the error of a sum that is not finite is NaN
        return where(is_nan(state[2]), state[0], state[0] + state[2])
    return state[0]
