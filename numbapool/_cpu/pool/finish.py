"""Finish the sums of a box: divide them window by window, or undo their scaling."""

import math

from ..._geometry.arguments import Triple
from ..._geometry.axes import cells_in, padded_taps
from ..._geometry.windows import CELLS, FIXED
from ..._jit.compiler import routine
from ..memory.copy import Five, copy_box
from ..runtime.jobs import Variant, region
from ..simd.buffers import Buffer, as_ints, keep_loops, length
from ..simd.exponents import scaled_power, scaled_root, unscaled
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
from .overflow import Guard, shrunk, watch
from .plan import ROW_COUNTS, ROW_DIVISORS, PoolPlan, Powers
from .sweep import Pair


@routine
def count_row(
    plan: PoolPlan, first: int, windows: int, channels: int, row: Buffer, variant: Variant
) -> None:
    """For each element of a row: its window's input cells, and in the second half its taps."""
    if variant is None:
        return
    keep_loops()
    half, like = length(row) // 2, zeros(row, 1)
    for window in range(windows):  # a window's last vector runs into the next
        cells = splat(cells_in(plan.axes[2], first + window)[1], like)
        taps = splat(padded_taps(plan.axes[2], first + window), like)
        for at in range(window * channels, (window + 1) * channels, lanes(like)):
            store(row, at, cells)
            store(row, half + at, taps)


@routine
def divide_box(
    plan: PoolPlan,
    sums: Pair,
    target: Buffer,
    firsts: Triple,
    sizes: Five,
    scale: float,
    scratch: Buffer,
    variant: Variant,
) -> None:
    """Divide a dense box of windows from `firsts` on. A row's last vector runs into the next."""
    if variant is None:
        return
    keep_loops()
    zero, row = zeros(target, 1), region(scratch, ROW_DIVISORS)
    half = length(row) // 2
    run = sizes[3] * sizes[4]
    kind = plan.divisor.kind
    rows, counts = sizes[1] * sizes[2], as_ints(region(scratch, ROW_COUNTS))
    for number in range(rows):
        deep, down = firsts[0] + number // sizes[2], firsts[1] + number % sizes[2]
        counts[2 * number] = cells_in(plan.axes[0], deep)[1] * cells_in(plan.axes[1], down)[1]
        counts[2 * number + 1] = padded_taps(plan.axes[0], deep) * padded_taps(plan.axes[1], down)
    own = -2
    for number in range(sizes[0] * rows):
        own = own + 2 if own + 2 < 2 * rows else 0
        row_cells, row_taps = splat(counts[own], zero), splat(counts[own + 1], zero)
        for column in range(0, run, lanes(zero)):
            at = number * run + column
            cells = row_cells * load(row, column, zero)
            taps = row_taps * load(row, half + column, zero)
            if not (variant.skips_nan or variant.has_gaps):
                divisor = shrunk(cells if kind == CELLS else taps, scale)
                store(target, at, load(sums.values, at, zero) / divisor)
                continue
            left = load(sums.companions, at, zero)
            divisor = left if kind == CELLS else left + (taps - cells)
            if kind == FIXED:
                divisor = splat(plan.divisor.value, zero)
            if plan.gives_divisors:
                store(target, at, where(left == zero, splat(math.inf, zero), divisor))
            else:
                mean = load(sums.values, at, zero) / shrunk(divisor, scale)
                store(target, at, where(left == zero, splat(math.nan, zero), mean))


@routine
def watch_box(guard: Guard, sums: Buffer, shape: Triple, variant: Variant) -> None:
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
def fill_hollows(extremes: Pair, hollows: Buffer, nodata: Buffer, variant: Variant) -> None:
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
    variant: Variant,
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
