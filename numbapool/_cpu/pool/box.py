"""The general pooling kernel: one box, from the input through each axis's sweep to the result.

Pooling is separable: a task reduces its box one axis at a time, with vectors across the cells that
follow that axis in memory. Where too few follow the last axis, as in channels-first arrays, the
box is first transposed, so that the vectors run across its rows.
"""

from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Triple
from ..._geometry.axes import Axis, cells_in, windows_over
from ..._geometry.rounding import round_up
from ..._geometry.views import Strides
from ..._jit.compiler import inlined, routine
from ..memory.copy import Five, Loop, copy_box, dense_steps
from ..runtime.jobs import AGAIN, Job, memo_in, only_with, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_ints, keep_loops, length, section, stack_ints, viewed_as
from ..simd.instruction import Site, constants_of, instruction
from ..simd.records import read_row, write_row
from ..simd.vectors import lanes, zeros
from ..sizes import take_block
from .finish import count_row, divide_box, fill_hollows, unscale_box, watch_box
from .overflow import guard_of, second_scale
from .plan import COMPANIONS, ROW_DIVISORS, SAVED_COMPANIONS, SAVED_VALUES, TABLES, VALUES, PoolPlan
from .reductions import Reduction, for_companions
from .sweep import Pair, Reach, Sweep, sweep_box


class Listed(NamedTuple):
    """A row of the memo: what an axis's table is for, so that neighbouring tasks share it."""

    end: int  # of its windows, so 0 before any are listed
    low: int  # the first source that they reach
    span: int  # and how many
    channels: int  # that a row's divisors are counted for


class Box(NamedTuple):
    """A box of results from `firsts` on, and of the sources that they reach from `lows` on."""

    plane: int
    channel: int
    firsts: Triple
    counts: Five
    lows: Triple
    spans: Five


@routine
def _list_windows(
    axis: Axis, spreads: bool, first: int, count: int, table: Buffer
) -> tuple[int, int]:
    """Fill the table of a box's axis. Returns the first source that it reaches, and how many."""
    keep_loops()
    low, high, gap = axis.size + axis.windows, 0, axis.shift if spreads else axis.dilation
    for n in range(count):
        start, taps = windows_over(axis, first + n) if spreads else cells_in(axis, first + n)
        write_row(table, n, Reach(start, taps))
        if taps:
            low, high = min(low, start), max(high, start + (taps - 1) * gap + 1)
    return (low, high - low) if high else (0, 1)


@inlined
def _turned(sizes: Five, rows: int) -> Five:
    """The steps of a transposed box, in which its rows, rounded up to `rows`, are contiguous."""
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
    pitches = dense_steps(after)
    if axis < 2 and steps[3] == run:
        run, width = run * width, 1
        if axis == 0 and steps[2] == run:
            run, height = run * height, 1
    second = Loop(height, steps[2], pitches[2]) if axis == 0 else Loop(depth, steps[1], pitches[1])
    third = Loop(height, steps[2], pitches[2]) if axis == 2 else Loop(width, steps[3], pitches[3])
    return after, (Loop(outer, steps[0], pitches[0]), second, third), run


@inlined
def _place(plane: int, cells: Triple, channel: int, side: Strides) -> int:
    at, steps = side
    at += plane * steps[0] + channel * steps[4]
    return at + cells[0] * steps[1] + cells[1] * steps[2] + cells[2] * steps[3]


@inlined
def _table(plan: PoolPlan, tables: Buffer, axis: int, counts: Five) -> Buffer:
    starts = 0, plan.courses[0].block, plan.courses[0].block + plan.courses[1].block
    return section(tables, 2 * starts[axis], 2 * counts[axis + 1])


@inlined
def _locate(plan: PoolPlan, task: int, scratch: Buffer, variant: Reduction) -> Box:
    """Find a task's box, and fill the tables of its windows and its row's divisors."""
    (deep, down, across), memo = plan.courses, memo_in(scratch)
    rest, h, rows = take_block(task, down.results, down.block)
    rest, d, slices = take_block(rest, deep.results, deep.block)
    rest, w, cells = take_block(rest, across.results, across.block)
    rest, channel, channels = take_block(rest, plan.inner, plan.inner_block)
    _, plane, planes = take_block(rest, plan.outer, plan.outer_block)
    firsts, counts = (d, h, w), (planes, slices, rows, cells, channels)
    for axis in range(3):
        first, count, old = firsts[axis], counts[axis + 1], read_row(memo, axis, Listed)
        if old.end != first + count or old.channels != channels:
            table = _table(plan, as_ints(region(scratch, TABLES)), axis, counts)
            low, span = _list_windows(plan.axes[axis], plan.spreads, first, count, table)
            write_row(memo, axis, Listed(first + count, low, span, channels))
            if axis == 2:
                first, count = (low, span) if plan.spreads else (first, count)
                row = region(scratch, ROW_DIVISORS)
                count_row(plan, first, count, channels, row, only_with(variant, "divides_apart"))
    front, top, left = (
        read_row(memo, 0, Listed),
        read_row(memo, 1, Listed),
        read_row(memo, 2, Listed),
    )
    spans = planes, front.span, top.span, left.span, channels
    return Box(plane, channel, firsts, counts, (front.low, top.low, left.low), spans)


@inlined
def _halves(scratch: Buffer, variant: Reduction) -> tuple[Pair, Pair]:
    """Of the scratch. Each sweep reads one and writes the other."""
    values = region(scratch, VALUES)
    companions = for_companions(region(scratch, COMPANIONS), variant)
    half, other = length(values) // 2, length(companions) // 2
    first = Pair(section(values, 0, half), section(companions, 0, other))
    return first, Pair(section(values, half, half), section(companions, other, other))


@instruction(lambda beside, others, variant: beside if variant.constants.reads_beside else others)
def _beside_cells(site: Site, beside: Buffer, companions: Buffer, variant: Reduction) -> Buffer:
    """Weights or a mask. Variants that read neither share a type, and so a sweep's code."""
    return (beside if constants_of(variant).reads_beside else companions).llvm


@inlined
def _sweep_axes(
    plan: PoolPlan,
    box: Box,
    scratch: Buffer,
    x: Buffer,
    weights: Buffer,
    nodata: Buffer,
    scale: float,
    variant: Reduction,
) -> tuple[Pair, Pair, Five]:
    """Returns the half of the scratch that holds the results, the other, and their steps."""
    (_, down, across), (held, spare) = plan.courses, _halves(scratch, variant)
    saved_companions = for_companions(region(scratch, SAVED_COMPANIONS), variant)
    saved = Pair(region(scratch, SAVED_VALUES), saved_companions)
    cells, sizes = Pair(x, _beside_cells(weights, held.companions, variant)), box.spans
    steps, in_x, fresh = plan.source.steps, True, True
    at = _place(box.plane, box.lows, box.channel, plan.source)
    divisor = 1.0 if variant.divides_apart else plan.divisor.value * scale
    if variant.divides_apart and plan.spreads:
        copy_box(x, at, steps, spare.values, 0, dense_steps(sizes), sizes)
        dividing = only_with(variant, "divides_apart")
        divide_box(plan, spare, held.values, box.lows, sizes, 1.0, scratch, dividing)
        in_x, at, steps = False, 0, dense_steps(sizes)
    flat = down.sources * across.sources, across.sources, 1
    rows = round_up(box.counts[0] * box.counts[1] * box.counts[2], lanes(zeros(scratch, 1)))
    for axis in range(3):
        course, count = plan.courses[axis], box.counts[axis + 1]
        if axis < 2 and course.skipped:
            continue
        if axis == 2 and plan.turns:
            pitches = _turned(sizes, rows)
            if in_x:
                copy_box(x, at, steps, spare.values, 0, pitches, sizes)
                if variant.reads_beside and length(weights):
                    copy_box(cells.companions, at, steps, spare.companions, 0, pitches, sizes)
            else:
                copy_box(held.values, 0, steps, spare.values, 0, pitches, sizes)
            if variant.paired and not fresh:
                copy_box(held.companions, 0, steps, spare.companions, 0, pitches, sizes)
            held, spare, in_x, at = spare, held, False, 0
            sizes = 1, 1, 1, sizes[3], sizes[4] * rows
            steps = dense_steps(sizes)
        sizes, loops, run = _arrange(axis, sizes, steps, count)
        # Divide once, where there is least to divide.
        now, divisor = (divisor, 1.0) if plan.spreads or axis == 2 else (1.0, divisor)
        step, pitches = steps[axis + 1], dense_steps(sizes)
        table = _table(plan, as_ints(region(scratch, TABLES)), axis, box.counts)
        sweep = Sweep(
            table=table, windows=count, step=step, pitch=pitches[axis + 1], gap=course.gap, run=run,
            flat=flat[axis], fresh=fresh, saves=course.saves, divisor=now, nodata=nodata,
            scale=scale if fresh else 1.0, exponent=plan.powers.inner, weighted=length(weights) > 0,
        )  # fmt: skip
        if in_x:
            sweep_box(cells, at - box.lows[axis] * step, spare, loops, sweep, saved, variant)
        else:
            sweep_box(held, -box.lows[axis] * step, spare, loops, sweep, saved, variant)
        held, spare, in_x, fresh, at, steps = spare, held, False, False, 0, pitches
    return held, spare, _turned(box.counts, rows) if plan.turns else dense_steps(box.counts)


def pool_box(
    task: int,
    scratch: Buffer,
    x: Buffer,
    out: Buffer,
    indices: Buffer,
    weights: Buffer,
    bases: Buffer,
    hollow: Buffer,
    variant: Reduction,
) -> int:
    """Pool one box of `x`. The task owns that box of `out` and `indices`, and overwrites it.

    A scaled sum may have `weights`, laid out like `x`, and `bases`, laid out like `out`.
    With gaps, `weights` is the mask and `bases` has `nodata`, and an extreme may write `hollow`.
    """
    keep_loops()
    plan = read_plan(scratch, PoolPlan)
    box, pitches = _locate(plan, task, scratch, variant), plan.result.steps
    guard = guard_of(scratch, plan.second_scale, stack_ints(1))
    nodata = viewed_as(bases, scratch)
    held, spare, steps = _sweep_axes(plan, box, scratch, x, weights, nodata, guard.scale, variant)
    to, sizes = _place(box.plane, box.firsts, box.channel, plan.result), box.counts
    if guard.scale != plan.second_scale:
        rows, runs = sizes[0] * sizes[1] * sizes[2], sizes[3] * sizes[4]
        shape = (runs, steps[4], rows) if plan.turns else (1, 0, rows * runs)
        watch_box(guard, held.values, shape, only_with(variant, "sums"))
        if guard.alarm[0]:
            return AGAIN
    if variant.has_gaps and not variant.sums:
        fill_hollows(held, spare.companions, nodata, only_with(variant, "has_gaps"))
        if length(hollow):
            copy_box(spare.companions, 0, steps, hollow, to, pitches, sizes)
    if variant.scaled or (variant.divides_apart and not plan.spreads):
        if plan.turns:
            copy_box(held.values, 0, steps, spare.values, 0, dense_steps(sizes), sizes)
            if variant.paired:
                copy_box(held.companions, 0, steps, spare.companions, 0, dense_steps(sizes), sizes)
            held, spare, steps = spare, held, dense_steps(sizes)
        dividing = only_with(variant, "divides_apart")
        divide_box(plan, held, spare.values, box.firsts, sizes, guard.scale, scratch, dividing)
        scaling = only_with(variant, "scaled")
        unscale_box(plan.powers, held, bases, to, pitches, spare.values, steps, sizes, scaling)
        held = spare
    copy_box(held.values, 0, steps, out, to, pitches, sizes)
    if variant.paired and not variant.sums and length(indices):
        copy_box(held.companions, 0, steps, indices, to, pitches, sizes)
    return 0


def launch_boxes(
    planned: tuple[Job, PoolPlan], x: Array, out: Array, *others: Array | None
) -> None:
    """`others` are as many of the kernel's further buffers as it has."""
    job, plan = planned
    divides_late = job.variant.divides_apart and not (plan.spreads or plan.gives_divisors)
    if divides_late or (plan.divisor.value != 1 and not job.variant.divides_apart):
        plan = plan._replace(second_scale=second_scale(plan.axes, x.dtype, job.work))
    launch(pool_box, job, plan, x, out, *(*others, None, None, None, None)[:4])
