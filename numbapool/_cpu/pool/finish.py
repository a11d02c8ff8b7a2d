"""Finish the sums of a box: divide them window by window, or undo their scaling."""

import math
from typing import NamedTuple

from ..._geometry.arguments import Triple
from ..._jit.compiler import routine
from ..memory.copy import Five, copy_box
from ..runtime.jobs import region
from ..simd.buffers import Buffer, as_ints, keep_loops, length
from ..simd.exponents import scaled_power, scaled_root, unscaled
from ..simd.records import read_row, write_row
from ..simd.vectors import (
    lanes,
    lanes_like,
    load,
    load_some,
    magnitude,
    signed_by,
    splat,
    store,
    where,
    zeros,
)
from .divisors import counts_of, divisors_of
from .overflow import Guard, shrunk, watch
from .plan import ROW_COUNTS, ROW_DIVISORS, PoolPlan, Powers
from .reductions import Reduction
from .sweep import Pair


class _Counts(NamedTuple):
    """Of the windows of a row, along the first two axes."""

    cells: int
    taps: int


@routine
def count_row(
    plan: PoolPlan, first: int, windows: int, channels: int, row: Buffer, variant: Reduction | None
) -> None:
    """For each element of a row: its window's input cells, and in the second half its taps."""
    if variant is None:
        return
    keep_loops()
    half, like = length(row) // 2, zeros(row, 1)
    for window in range(windows):  # a window's last vector runs into the next
        cells, taps = counts_of(plan.axes[2], first + window)
        for at in range(window * channels, (window + 1) * channels, lanes(like)):
            store(row, at, splat(cells, like))
            store(row, half + at, splat(taps, like))


@routine
def divide_box(
    plan: PoolPlan,
    sums: Pair,
    target: Buffer,
    firsts: Triple,
    sizes: Five,
    scale: float,
    scratch: Buffer,
    variant: Reduction | None,
) -> None:
    """Divide a dense box of windows from `firsts` on. A row's last vector runs into the next."""
    if variant is None:
        return
    keep_loops()
    planes, slices, height, width, channels = sizes
    zero, row, rows, run = (
        zeros(target, 1),
        region(scratch, ROW_DIVISORS),
        slices * height,
        width * channels,
    )
    half, table = length(row) // 2, as_ints(region(scratch, ROW_COUNTS))
    for number in range(rows):
        deep, deep_taps = counts_of(plan.axes[0], firsts[0] + number // height)
        down, down_taps = counts_of(plan.axes[1], firsts[1] + number % height)
        write_row(table, number, _Counts(deep * down, deep_taps * down_taps))
    has_gaps = variant.skips_nan or variant.has_gaps
    for plane in range(planes):
        for number in range(rows):
            counts = read_row(table, number, _Counts)
            for column in range(0, run, lanes(zero)):
                at = (plane * rows + number) * run + column
                cells = splat(counts.cells, zero) * load(row, column, zero)
                taps = splat(counts.taps, zero) * load(row, half + column, zero)
                left = load(sums.companions, at, zero) if has_gaps else cells
                divisor = divisors_of(plan.divisor, cells, taps, left)
                if has_gaps and plan.gives_divisors:
                    result = where(left == zero, splat(math.inf, zero), divisor)
                else:
                    result = load(sums.values, at, zero) / shrunk(divisor, scale)
                    result = (
                        where(left == zero, splat(math.nan, zero), result) if has_gaps else result
                    )
                store(target, at, result)


@routine
def watch_box(guard: Guard, sums: Buffer, shape: Triple, variant: Reduction | None) -> None:
    """`shape` has its runs, their pitch and their length. Between them it holds anything."""
    if variant is None:
        return
    keep_loops()
    runs, pitch, count = shape
    poison = zero = zeros(sums, 1)
    rest = count % lanes(zero)
    for run in range(runs):
        for at in range(run * pitch, run * pitch + count - rest, lanes(zero)):
            poison = poison + zero * load(sums, at, zero)
        if rest:
            poison = poison + zero * load_some(sums, run * pitch + count - rest, rest, zero)
    watch(guard, poison)


@routine
def fill_hollows(
    extremes: Pair, hollows: Buffer, nodata: Buffer, variant: Reduction | None
) -> None:
    """Give the windows that a gap won `nodata` or 0, that gap's index, and 1 in `hollows`."""
    if variant is None:
        return
    keep_loops()
    zero = zeros(extremes.values, 1)
    fill, none = splat(nodata[0], zero) if variant.has_nodata else zero, lanes_like(zero, hollows)
    for at in range(0, length(extremes.values) - lanes(zero) + 1, lanes(zero)):
        index = load(extremes.companions, at, none)
        is_hollow = index < none
        store(extremes.values, at, where(is_hollow, fill, load(extremes.values, at, zero)))
        store(extremes.companions, at, where(is_hollow, splat(-1, none) - index, index))
        store(hollows, at, where(is_hollow, splat(1, none), none))


@routine
def unscale_box(
    powers: Powers,
    sums: Pair,
    bases: Buffer,
    at: int,
    steps: Five,
    target: Buffer,
    pitches: Five,
    sizes: Five,
    variant: Reduction | None,
) -> None:
    """Overwrite a dense box with the results of its scaled sums, as `Powers` describes them."""
    if variant is None:
        return
    keep_loops()
    zero = zeros(target, 1)
    if length(bases):
        copy_box(bases, at, steps, target, 0, pitches, sizes)
    for n in range(0, sizes[0] * pitches[0], lanes(zero)):
        value, scale = load(sums.values, n, zero), load(sums.companions, n, zero)
        if length(bases) == 0:
            store(target, n, scaled_root(value, scale, powers.inner))
            continue
        base = load(target, n, zero)
        if powers.signed:
            value = signed_by(value, base)
        elif powers.inner == 0:
            base = splat(1, zero)
        value, more = scaled_power(
            magnitude(base), -powers.inner, value * splat(powers.factor, zero)
        )
        store(target, n, unscaled(value, scale + more))
