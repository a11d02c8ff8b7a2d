"""Reduce a box along one axis."""

from typing import NamedTuple

from ..._jit.compiler import inlined, routine
from ..gaps import gaps_among
from ..memory.copy import Loop
from ..runtime.jobs import only_with
from ..simd.buffers import Buffer, keep_loops
from ..simd.exponents import scaled_power
from ..simd.instruction import Ints
from ..simd.records import read_row
from ..simd.vectors import (
    Vector,
    lanes,
    load,
    load_parts,
    magnitude,
    signed_by,
    splat,
    store,
    store_parts,
    where,
    zero_lanes,
    zeros,
)
from ..sizes import POOL_REGISTERS
from .overflow import shrunk
from .reductions import Reduction, State, blank, merge, neutral, value_of


class Pair(NamedTuple):
    values: Buffer
    companions: Buffer


class Reach(NamedTuple):
    """A row of a sweep's table: a window's first cell, and how many it has."""

    first: int
    taps: int


class Sweep(NamedTuple):
    """One axis's windows, applied to `run` adjacent elements at a time."""

    table: Buffer  # each window's `Reach`
    windows: int
    step: int  # source elements from one cell to the next
    pitch: int  # target elements from one window to the next
    gap: int  # cells from one tap to the next
    run: int
    flat: int  # what a cell adds to a flat index
    fresh: bool  # the source holds cells, not states
    saves: int  # the suffixes that are kept for later windows, if they slide
    divisor: float
    scale: float  # of the cells of a sum
    nodata: Buffer
    exponent: float  # of the cells of a scaled sum
    weighted: bool  # their weights are in the place of companions


@inlined
def _raised(
    source: Pair, at: int, parts: Ints, sweep: Sweep, cell: State, variant: Reduction | None
) -> State:
    """A scaled sum's term."""
    if variant is None:
        return cell
    weight = splat(1, cell.value)
    if sweep.weighted:
        weight = signed_by(load_parts(source.companions, at, parts, weight), cell.value)
    value, scale = scaled_power(magnitude(cell.value), sweep.exponent, weight)
    return State(value, scale, cell.error)


@inlined
def _unless_a_gap(
    source: Pair, at: int, parts: Ints, sweep: Sweep, cell: State, variant: Reduction
) -> State:
    """A gap counts for nothing. The cell's mask is in the place of its companion."""
    value, zero = cell.value, cell.companion
    nodata = splat(sweep.nodata[0], value) if variant.has_nodata else value
    mask = load_parts(source.companions, at, parts, zero) if variant.masked else zero
    is_gap = gaps_among(value, nodata, mask, variant)
    count, mark = where(is_gap, zero, splat(1, zero)), where(is_gap, splat(-1, zero), zero)
    return State(
        where(is_gap, neutral(value, variant), value), count if variant.sums else mark, cell.error
    )


@inlined
def _tap(
    source: Pair, at: int, cell: int, parts: Ints, sweep: Sweep, zero: State, variant: Reduction
) -> State:
    """The state of one cell along the axis, or of what earlier sweeps have merged there."""
    place = at + cell * sweep.step
    value, companion = load_parts(source.values, place, parts, zero.value), zero.companion
    if variant.paired and not sweep.fresh:
        companion = load_parts(source.companions, place, parts, companion)
    state = State(
        magnitude(value) if sweep.fresh and variant.absolute else value, companion, zero.error
    )
    if sweep.fresh and variant.scaled:
        state = _raised(source, place, parts, sweep, state, only_with(variant, "scaled"))
    elif sweep.fresh and (variant.has_gaps or (variant.sums and variant.skips_nan)):
        state = _unless_a_gap(source, place, parts, sweep, state, variant)
    if variant.sums:
        value = state.value if variant.scaled else shrunk(state.value, sweep.scale)
        return State(value, state.companion, zero.error)
    offset = splat(cell * sweep.flat, companion)
    if variant.has_gaps:  # a gap's index is complemented
        offset = where(state.companion < zero.companion, zero.companion - offset, offset)
    return State(state.value, state.companion + offset, zero.error)


@inlined
def _emit(
    target: Pair, to: int, parts: Ints, state: State, sweep: Sweep, variant: Reduction
) -> None:
    value = value_of(state, variant)
    if variant.sums and sweep.divisor != 1:
        value = value / splat(sweep.divisor, value)
    store_parts(target.values, to, parts, value)
    if variant.paired:
        store_parts(target.companions, to, parts, state.companion)


@inlined
def _parts(first: int, run: int, like: Vector) -> tuple[int, int, int, int]:
    """Where a tile's registers start. At the end of a run they overlap."""
    width = lanes(like) // POOL_REGISTERS
    last = run - width
    return (
        min(first, last),
        min(first + width, last),
        min(first + 2 * width, last),
        min(first + 3 * width, last),
    )


@inlined
def _reduce(
    source: Pair, at: int, target: Pair, to: int, sweep: Sweep, tile: Vector, variant: Reduction
) -> None:
    """Each window from its own cells."""
    zero = blank(tile, target.companions, variant)
    for window in range(sweep.windows):
        cell, taps = read_row(sweep.table, window, Reach)
        for first in range(0, sweep.run, lanes(tile)):
            parts, state = _parts(first, sweep.run, tile), zero
            if taps:
                state = _tap(source, at, cell, parts, sweep, zero, variant)
            for tap in range(1, taps):
                late = _tap(source, at, cell + tap * sweep.gap, parts, sweep, zero, variant)
                state = merge(state, late, not sweep.fresh, variant)
            _emit(target, to + window * sweep.pitch, parts, state, sweep, variant)


@inlined
def _slide(
    source: Pair,
    at: int,
    target: Pair,
    to: int,
    sweep: Sweep,
    saved: Pair,
    tile: Vector,
    variant: Reduction | None,
) -> None:
    """Each window in three merges or so, whatever its length.

    A window is a suffix of the cells before `split`, and a prefix of those after it. The
    suffixes that a window may start at are saved, and the prefix grows. Nothing is ever
    subtracted, so NaN stays local.
    """
    if variant is None:
        return
    zero = blank(tile, target.companions, variant)
    width = lanes(tile)
    any_order = not sweep.fresh
    for first in range(0, sweep.run, width):
        parts, prefix, base, split, end = _parts(first, sweep.run, tile), zero, 0, 0, 0
        for window in range(sweep.windows):
            (start, taps), state = read_row(sweep.table, window, Reach), zero
            if start >= split:
                base, split, end = start, start + taps, start + taps
                for cell in range(split - 1, start - 1, -1):
                    early = _tap(source, at, cell, parts, sweep, zero, variant)
                    state = merge(early, state, any_order, variant) if cell + 1 < split else early
                    place = min(cell - base, sweep.saves) * width
                    store(saved.values, place, value_of(state, variant))
                    if variant.paired:
                        store(saved.companions, place, state.companion)
            elif taps:
                while end < start + taps:
                    late = _tap(source, at, end, parts, sweep, zero, variant)
                    prefix = merge(prefix, late, any_order, variant) if end > split else late
                    end += 1
                place, companion = (start - base) * width, zero.companion
                if variant.paired:
                    companion = load(saved.companions, place, companion)
                state = State(load(saved.values, place, tile), companion, tile)
                if end > split:
                    state = merge(state, prefix, any_order, variant)
            _emit(target, to + window * sweep.pitch, parts, state, sweep, variant)


@routine
def sweep_box(
    source: Pair,
    at: int,
    target: Pair,
    loops: tuple[Loop, Loop, Loop],
    sweep: Sweep,
    saved: Pair,
    variant: Reduction,
) -> None:
    """Apply `sweep` at every place of `loops`. `at` is where the axis's cell 0 is, or would be."""
    keep_loops()
    wide, narrow = zeros(target.values, POOL_REGISTERS), zero_lanes(target.values, POOL_REGISTERS)
    is_wide, sliding = sweep.run * POOL_REGISTERS >= lanes(wide), only_with(variant, "slides")
    for i in range(loops[0].trips):
        for j in range(loops[1].trips):
            for k in range(loops[2].trips):
                start = at + i * loops[0].step + j * loops[1].step + k * loops[2].step
                to = i * loops[0].pitch + j * loops[1].pitch + k * loops[2].pitch
                if sweep.saves and is_wide:
                    _slide(source, start, target, to, sweep, saved, wide, sliding)
                elif sweep.saves:
                    _slide(source, start, target, to, sweep, saved, narrow, sliding)
                elif is_wide:
                    _reduce(source, start, target, to, sweep, wide, variant)
                else:
                    _reduce(source, start, target, to, sweep, narrow, variant)
