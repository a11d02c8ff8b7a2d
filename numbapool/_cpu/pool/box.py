"""The general pooling kernel: one box, from the input through each axis's sweep to the result.

Pooling is separable: a task reduces its box one axis at a time, with vectors across the cells that
follow that axis in memory. Where too few follow the last axis, as in channels-first arrays, the
box is first transposed, so that the vectors run across its rows.
"""

from typing import Any

from ..._geometry.axes import Axis, cells_in, windows_over
from ..._geometry.portable import ceil_div, round_up
from ..copy import Five, Loop, copy_box
from ..jit import inlined, kernel, routine
from ..jobs import Variant, has, only_with, read_plan, region
from ..simd.buffers import Buffer, as_ints, keep_loops, length, section
from ..simd.vectors import lanes, zeros
from .divide import count_row, divide_box
from .plan import COMPANIONS, ROW_DIVISORS, SAVED_COMPANIONS, SAVED_VALUES, TABLES, VALUES, PoolPlan
from .rules import DIVIDES_APART, PAIRED, SUMS, for_companions
from .sweep import Pair, Sweep, sweep_box


@routine
def _list_windows(
    axis: Axis, spreads: bool, first: int, count: int, table: Buffer
) -> tuple[int, int]:
    """Fill the table of a box's axis. Returns the first source that it reaches, and how many."""
    keep_loops()
    low, high, gap = axis.size + axis.windows, 0, axis.shift if spreads else axis.dilation
    for n in range(count):
        start, taps = windows_over(axis, first + n) if spreads else cells_in(axis, first + n)
        table[2 * n], table[2 * n + 1] = start, taps
        if taps:
            low, high = min(low, start), max(high, start + (taps - 1) * gap + 1)
    return (low, high - low) if high else (0, 1)


@inlined
def _dense(sizes: Five) -> Five:
    row = sizes[3] * sizes[4]
    return sizes[1] * sizes[2] * row, sizes[2] * row, row, sizes[4], 1


@inlined
def _turned(sizes: Five, rows: int) -> Five:
    return sizes[1] * sizes[2], sizes[2], 1, sizes[4] * rows, rows


@routine
def _arrange(axis: int, sizes: Five, steps: Five, results: int) -> Any:
    """The sizes after an axis's sweep, the loops around it, and the longest run it can have."""
    outer, depth, height, width, run = sizes
    after = (
        outer,
        results if axis == 0 else depth,
        results if axis == 1 else height,
        results if axis == 2 else width,
        run,
    )
    pitches = _dense(after)
    if axis < 2 and steps[3] == run:
        run, width = run * width, 1
        if axis == 0 and steps[2] == run:
            run, height = run * height, 1
    second = Loop(height, steps[2], pitches[2]) if axis == 0 else Loop(depth, steps[1], pitches[1])
    third = Loop(height, steps[2], pitches[2]) if axis == 2 else Loop(width, steps[3], pitches[3])
    return after, (Loop(outer, steps[0], pitches[0]), second, third), run


@kernel
def pool_box(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    out: Buffer,
    indices: Buffer,
    variant: Variant,
) -> int:
    """Pool one box of `x`. The task owns that box of `out` and `indices`, and overwrites it."""
    keep_loops()
    plan, memo = read_plan(words, PoolPlan), as_ints(scratch)
    deep, down, across = plan.cuts
    rest, h = divmod(task, ceil_div(down.results, down.block))
    rest, d = divmod(rest, ceil_div(deep.results, deep.block))
    rest, w = divmod(rest, ceil_div(across.results, across.block))
    plane, channel = divmod(rest, ceil_div(plan.inner, plan.inner_block))
    plane, channel = plane * plan.outer_block, channel * plan.inner_block
    planes = min(plan.outer_block, plan.outer - plane)
    channels = min(plan.inner_block, plan.inner - channel)
    firsts = d * deep.block, h * down.block, w * across.block
    counts = (
        min(deep.block, deep.results - firsts[0]),
        min(down.block, down.results - firsts[1]),
        min(across.block, across.results - firsts[2]),
    )

    # The memo says which box each table is for, so that neighbouring tasks share them. For each
    # axis it has 1 + the first result, the first source, and the sources; then the row's channels.
    tables, row = as_ints(region(words, scratch, TABLES)), region(words, scratch, ROW_DIVISORS)
    starts = 0, 2 * deep.block, 2 * (deep.block + down.block)
    dividing = only_with(variant, DIVIDES_APART)
    row_is_stale = memo[6] != firsts[2] + 1 or memo[9] != channels
    for axis in range(3):
        if memo[3 * axis] != firsts[axis] + 1:
            table = section(tables, starts[axis], 2 * counts[axis])
            reached = _list_windows(
                plan.axes[axis], plan.spreads, firsts[axis], counts[axis], table
            )
            memo[3 * axis] = firsts[axis] + 1
            memo[3 * axis + 1] = reached[0]
            memo[3 * axis + 2] = reached[1]
    lows, sizes = (memo[1], memo[4], memo[7]), (planes, memo[2], memo[5], memo[8], channels)
    if row_is_stale:
        memo[9] = channels
        first, windows = (lows[2], sizes[3]) if plan.spreads else (firsts[2], counts[2])
        count_row(plan, first, windows, channels, row, dividing)

    values = region(words, scratch, VALUES)
    companions = for_companions(region(words, scratch, COMPANIONS), variant)
    half, other = length(values) // 2, length(companions) // 2
    held = Pair(section(values, 0, half), section(companions, 0, other))
    spare = Pair(section(values, half, half), section(companions, other, other))
    saved_companions = for_companions(region(words, scratch, SAVED_COMPANIONS), variant)
    saved = Pair(region(words, scratch, SAVED_VALUES), saved_companions)

    steps = _dense((plan.outer, deep.sources, down.sources, across.sources, plan.inner))
    at = plane * steps[0] + lows[0] * steps[1] + lows[1] * steps[2] + lows[2] * steps[3] + channel
    in_x, fresh, divisor = True, True, 1 if has(variant, DIVIDES_APART) else plan.divisor.value
    if has(variant, DIVIDES_APART) and plan.spreads:
        copy_box(x, at, steps, spare.values, 0, _dense(sizes), sizes)
        divide_box(plan, spare, held.values, lows, sizes, row, dividing)
        in_x, at, steps = False, 0, _dense(sizes)

    weights = down.sources * across.sources, across.sources, 1
    rows = round_up(planes * counts[0] * counts[1], lanes(zeros(scratch, 1)))
    for axis in range(3):
        cut = plan.cuts[axis]
        if axis < 2 and cut.skipped:
            continue
        if axis == 2 and plan.turns:
            pitches = _turned(sizes, rows)
            if in_x:
                copy_box(x, at, steps, spare.values, 0, pitches, sizes)
            else:
                copy_box(held.values, 0, steps, spare.values, 0, pitches, sizes)
            if has(variant, PAIRED) and not fresh:
                copy_box(held.companions, 0, steps, spare.companions, 0, pitches, sizes)
            held, spare, in_x, at = spare, held, False, 0
            sizes = 1, 1, 1, sizes[3], channels * rows
            steps = _dense(sizes)
        sizes, loops, run = _arrange(axis, sizes, steps, counts[axis])
        # Divide once, where there is least to divide.
        now, divisor = (divisor, 1) if plan.spreads or axis == 2 else (1, divisor)
        step, pitches = steps[axis + 1], _dense(sizes)
        table = section(tables, starts[axis], 2 * counts[axis])
        sweep = Sweep(
            table,
            counts[axis],
            step,
            pitches[axis + 1],
            cut.gap,
            run,
            weights[axis],
            fresh,
            cut.slides,
            now,
        )
        if in_x:
            sweep_box(
                Pair(x, held.companions),
                at - lows[axis] * step,
                spare,
                loops,
                sweep,
                saved,
                variant,
            )
        else:
            sweep_box(held, -lows[axis] * step, spare, loops, sweep, saved, variant)
        held, spare, in_x, fresh, at, steps = spare, held, False, False, 0, pitches

    sizes = planes, counts[0], counts[1], counts[2], channels
    steps = _turned(sizes, rows) if plan.turns else _dense(sizes)
    if has(variant, DIVIDES_APART) and not plan.spreads:
        if plan.turns:
            copy_box(held.values, 0, steps, spare.values, 0, _dense(sizes), sizes)
            if has(variant, PAIRED):
                copy_box(held.companions, 0, steps, spare.companions, 0, _dense(sizes), sizes)
            held, spare, steps = spare, held, _dense(sizes)
        divide_box(plan, held, spare.values, firsts, sizes, row, dividing)
        held = spare
    pitches = _dense((plan.outer, deep.results, down.results, across.results, plan.inner))
    to = (
        plane * pitches[0]
        + firsts[0] * pitches[1]
        + firsts[1] * pitches[2]
        + firsts[2] * pitches[3]
        + channel
    )
    copy_box(held.values, 0, steps, out, to, pitches, sizes)
    if has(variant, PAIRED) and not has(variant, SUMS):
        copy_box(held.companions, 0, steps, indices, to, pitches, sizes)
    return 0
