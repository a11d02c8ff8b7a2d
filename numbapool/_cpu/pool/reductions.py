"""How a cell becomes a state, and how two states merge. LLVM drops what a variant leaves unused."""

from typing import Any, NamedTuple

import numpy as np

from ..._geometry.dtypes import BOOL
from ..._jit.compiler import inlined
from ..compensated import two_sum
from ..runtime.jobs import only_with
from ..simd.buffers import Buffer, BufferType
from ..simd.elements import constant
from ..simd.exponents import NO_SCALE, shrinking
from ..simd.instruction import Site, constants_of, instruction
from ..simd.vectors import Vector, VectorType, is_nan, lanes_like, larger, nan_where, splat, where
from ..sizes import DIRECT_LANES


class State(NamedTuple):
    """Of some cells of a window, for each lane."""

    value: Vector
    companion: Vector  # an index, a count of cells, or an exponent
    error: Vector  # what the rounding of a compensated sum has lost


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

    @property
    def reads_beside(self) -> bool:
        """Whether each cell comes with a weight or a mask."""
        return self.scaled or self.masked


def _index_type(buffer: Any, variant: Any) -> Any:
    return BufferType("i8" if variant.constants.wide_indices else "i4")


def _companion_type(buffer: Any, variant: Any) -> Any:
    are_indices = variant.constants.paired and not variant.constants.sums
    return _index_type(buffer, variant) if are_indices else buffer


@instruction(_companion_type)
def for_companions(site: Site, buffer: Buffer, variant: Reduction) -> Buffer:
    """A region of scratch, seen as this variant's companions."""
    return buffer.llvm


@instruction(_index_type)
def for_indices(site: Site, buffer: Buffer, variant: Reduction) -> Buffer:
    return buffer.llvm


@instruction(lambda like, variant: like)
def neutral(site: Site, like: Vector, variant: Any) -> Vector:
    """The value that changes no sum, or beats no cell."""
    dtype, kind = like.type.element, constants_of(variant)
    least, most = (
        (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return constant(like.llvm.type, 0 if kind.sums else most if kind.lowest else least)


@instruction(lambda first, second, variant: VectorType(BOOL, first.lanes))
def _is_before(site: Site, first: Vector, second: Vector, variant: Reduction) -> Vector:
    """Of indices. Sums, whose companions may be floats, bring only dead branches here."""
    if first.type.element.kind == "f":
        return site.result.llvm(None)
    builder = site.builder
    compare = builder.icmp_unsigned if constants_of(variant).has_gaps else builder.icmp_signed
    return compare("<", first.llvm, second.llvm)


@inlined
def blank(zero: Vector, companions: Buffer, variant: Reduction) -> State:
    """The state of no cells."""
    companion = lanes_like(zero, companions)
    return State(zero, splat(NO_SCALE, companion) if variant.scaled else companion, zero)


@inlined
def _merge_scaled(early: State, late: State, variant: Reduction | None) -> State:
    if variant is None:
        return early
    scale = larger(early.companion, late.companion)
    old, new = shrinking(early.companion - scale), shrinking(late.companion - scale)
    both, lost = two_sum(early.value * old, late.value * new)
    return State(both, scale, early.error * old + late.error * new + lost)


@inlined
def merge(early: State, late: State, any_order: bool, variant: Reduction) -> State:
    """Merge two states. With `any_order`, their indices say which came first in the plane."""
    if variant.scaled:
        return _merge_scaled(early, late, only_with(variant, "scaled"))
    old, new, error = early.value, late.value, early.error
    if variant.sums:
        if variant.compensated:
            error = error + late.error + two_sum(old, new)[1]
        return State(old + new, early.companion + late.companion, error)
    low, high = (new, old) if variant.lowest else (old, new)
    # With `skipna` an old NaN gives way; without, a new NaN takes over.
    forcing, other = (old, new) if variant.skips_nan else (new, old)
    if not variant.paired and not variant.skips_nan:
        return State(nan_where(is_nan(new), where(high > low, new, old)), early.companion, error)
    wins = (high > low) | is_nan(forcing)
    if variant.paired and (any_order or variant.has_gaps):
        sooner = _is_before(late.companion, early.companion, variant)
        wins_as_nan = is_nan(forcing) & ~(is_nan(other) & sooner)
        wins = (high > low) | ((new == old) & sooner) | wins_as_nan
    return State(where(wins, new, old), where(wins, late.companion, early.companion), error)


@inlined
def value_of(state: State, variant: Reduction) -> Vector:
    if variant.compensated:  # the error of a sum that is not finite is NaN
        return where(is_nan(state.error), state.value, state.value + state.error)
    return state.value
