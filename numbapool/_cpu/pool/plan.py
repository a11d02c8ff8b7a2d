"""Cut a pooling into boxes."""

import math
from typing import Any, NamedTuple

from ..._geometry.axes import Axes, Axis, extent, joined, overlap, sizes_of, spanned, windows_of
from ..._geometry.dtypes import FLOAT32, FLOAT64, Dtype
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.views import Strides
from ..._geometry.windows import BY_NOTHING, Divisor, Window
from ..._jit.target import VECTOR_BYTES
from ..memory.copy import dense_steps
from ..runtime.jobs import Job
from ..sizes import (
    DOUBLE_TERMS,
    POOL_BOX_BYTES,
    POOL_REGISTERS,
    POOL_ROW_BYTES,
    POOL_TURN_BYTES,
    SINGLE_TERMS,
    SLIDE_OVERLAP,
    TASK_BYTES,
    TASK_CYCLES,
    even_block,
    lanes_of,
)
from .reductions import Reduction

TABLES, VALUES, COMPANIONS, SAVED_VALUES, SAVED_COMPANIONS, ROW_DIVISORS, ROW_COUNTS = range(7)

# Each step doubles the work that is repeated, so the later ones are for more urgent cases.
_BUDGETS = [TASK_BYTES] * 2 + [3 * TASK_BYTES] * 4


class Course(NamedTuple):
    """One axis as a task sees it. Spreading goes from the windows to the cells."""

    sources: int
    results: int
    block: int  # results in a box
    span: int  # at most this many sources reach them
    taps: int  # at most this many reach one
    gap: int
    skipped: bool
    saves: int  # suffixes, if its windows slide


class Powers(NamedTuple):
    """A scaled sum's terms are raised to `inner`.

    It ends as its root, or as a multiple of its result's base, raised to `-inner`.
    """

    inner: float = 0.0
    factor: float = 1.0
    signed: bool = True  # by that base


class PoolPlan(NamedTuple):
    outer: int
    inner: int
    outer_block: int
    inner_block: int
    axes: Axes
    courses: tuple[Course, Course, Course]
    spreads: bool  # it is the transpose of a sum
    turns: bool  # the box is transposed before its last sweep
    divisor: Divisor
    gives_divisors: bool
    powers: Powers
    source: Strides
    result: Strides
    second_scale: float = 1.0


def _taps(axis: Axis, spreads: bool) -> int:
    return overlap(axis) if spreads else min(axis.kernel, ceil_div(axis.size, axis.dilation))


def _span(axis: Axis, spreads: bool, block: int) -> int:
    sources = axis.windows if spreads else axis.size
    if axis.adaptive:
        taken, given = (axis.parts, axis.cells) if spreads else (axis.cells, axis.parts)
        return min(ceil_div(block * taken, given) + 1, sources)
    windows = (block + extent(axis) - 2) // axis.stride + 1
    return min(windows if spreads else spanned(axis, block), sources)


def _course(axis: Axis, spreads: bool, wanted: int, is_first: bool, shrink: int) -> Course:
    """Boxes of about `wanted` results, or more for wide margins, which `shrink` undoes."""
    sources, results = (axis.windows, axis.size) if spreads else (axis.size, axis.windows)
    taps, gap = _taps(axis, spreads), axis.shift if spreads else axis.dilation
    slides = axis.dilation == 1 and min(taps, overlap(axis), axis.kernel) >= SLIDE_OVERLAP
    if slides or not is_first:  # the margin of the first axis is only read, and only once
        margin = _span(axis, spreads, 1) * results // sources - 1
        wanted = max(wanted, 4 * margin >> shrink)
    block = even_block(results, wanted if slides else min(wanted, TASK_CYCLES // 16 // taps))
    span, skipped = _span(axis, spreads, block), axis.size == axis.windows == 1
    starts = span if axis.adaptive else block * (1 if spreads else axis.stride)
    return Course(sources, results, block, span, taps, gap, skipped, min(taps, starts) * slides)


def _lay_out(pooling: PoolPlan, item: int, shrink: int) -> PoolPlan:
    """Fill in the blocks."""
    outer, inner, axes, spreads = pooling.outer, pooling.inner, pooling.axes, pooling.spreads
    lanes = VECTOR_BYTES // item
    tile, box = POOL_REGISTERS * lanes, POOL_BOX_BYTES // item

    # The last axis, and whether its vectors run across rows or across channels.
    deep, down, least = (_course(axis, spreads, 1, False, shrink) for axis in axes)
    rows = outer * deep.results * down.results
    turns = inner < 2 * lanes and rows * inner >= 4 and rows > 1
    turns = turns and least.span * inner * VECTOR_BYTES <= POOL_TURN_BYTES
    cells = (POOL_ROW_BYTES // item if turns else 2 * box) // min(inner, 4 * tile)
    wanted = cells * least.results // max(least.sources, least.results)
    across = _course(axes[2], spreads, wanted, deep.skipped and down.skipped and not turns, shrink)
    breadth = max(across.span, across.block)

    # Then as many rows as fill a box.
    wanted = max(box // (breadth * inner), 1)
    if turns:
        wanted = max(wanted // tile, 1) * tile
        wanted = min(wanted, max(POOL_TURN_BYTES // 4 // (breadth * inner * item), lanes))
    down = _course(axes[1], spreads, wanted, deep.skipped, shrink)
    deep = _course(axes[0], spreads, wanted // down.block, True, shrink)
    planes = even_block(outer, wanted // (down.block * deep.block))
    rows, channels = planes * deep.block * down.block, inner
    if not turns and rows * breadth * inner > 4 * box:
        most = max(2 * box // (rows * breadth), tile)
        channels = min(inner, round_up(even_block(inner, most), lanes))
    courses = deep, down, across
    return pooling._replace(outer_block=planes, inner_block=channels, courses=courses, turns=turns)


def _job(plan: PoolPlan, work: Dtype, variant: Reduction) -> Job:
    (deep, down, across), planes, channels = plan.courses, plan.outer_block, plan.inner_block
    item, lanes = work.itemsize, lanes_of(work)
    rows = round_up(planes * deep.block * down.block, lanes if plan.turns else 1)

    # The most that a box holds between two sweeps.
    held = rows * across.block
    if plan.turns or not (deep.skipped and down.skipped):
        held = max(held, rows * across.span)
    if not deep.skipped:
        held = max(held, planes * deep.block * down.span * across.span)
    if plan.spreads and variant.divides_apart:
        held = max(held, planes * deep.span * down.span * across.span)
    held = round_up(held * channels + lanes, 64)

    saved, merges = 0, 0
    tasks = ceil_div(plan.outer, planes) * ceil_div(plan.inner, channels)
    sizes = [planes * channels, *(course.span for course in plan.courses)]
    for number, course in enumerate(plan.courses, 1):
        tasks *= ceil_div(course.results, course.block)
        sizes[number] = (
            2 * course.span + course.block if course.saves else course.block * course.taps
        )
        run = channels * (rows if plan.turns and number == 3 else math.prod(sizes[number + 1 :]))
        merges += 0 if course.skipped and number < 3 else math.prod(sizes) // min(run, lanes)
        sizes[number] = course.block
        if course.saves:
            width = POOL_REGISTERS * (lanes if held >= lanes * course.block else 1)
            saved = max(saved, (course.saves + 1) * width)
    companion = 0 if not variant.paired else 8 if variant.wide_indices else max(item, 4)
    divided = (across.span if plan.spreads else across.block) * channels + lanes
    divided_rows = deep.span * down.span if plan.spreads else deep.block * down.block
    regions = (
        16 * (deep.block + down.block + across.block),
        2 * held * item,
        2 * held * companion,
        saved * item,
        saved * companion,
        2 * divided * item * variant.divides_apart,
        16 * divided_rows * variant.divides_apart,
    )
    moved = plan.outer * plan.inner * volume(sizes_of(plan.axes)) * max(item, companion) // 4
    cycles = max(moved, tasks * merges * (30 if variant.scaled else 1))
    return Job(tasks, cycles, work, regions, variant._replace(slides=saved > 0))


def plan_boxes(
    window: Window,
    work: Dtype,
    variant: Reduction,
    spreads: bool = False,
    divisor: Divisor = BY_NOTHING,
    gives_divisors: bool = False,
    strides: tuple[Strides, Strides] | None = None,
) -> tuple[Job, PoolPlan]:
    """Huge windows get boxes that repeat more work in their margins, to keep scratch small."""
    axes, terms = window.axes, max(_taps(axis, spreads) for axis in window.axes)
    if variant.sums and work == FLOAT64 and terms > DOUBLE_TERMS:
        variant = variant._replace(compensated=True)
    elif variant.sums and work == FLOAT32 and terms > SINGLE_TERMS:
        work = FLOAT64
    if not strides and axes[2].size * window.inner < 4 * lanes_of(work):  # too short for a sweep
        axes = joined(axes, SINGLE_TERMS)
    unset: Any = None
    dense = [Strides(0, dense_steps((0, *f(axes), window.inner))) for f in (sizes_of, windows_of)]
    ending: Any = divisor, gives_divisors, Powers(), *(strides or dense[:: -1 if spreads else 1])
    pooling = PoolPlan(window.outer, window.inner, 0, 0, axes, unset, spreads, False, *ending)
    for shrink, budget in enumerate(_BUDGETS):
        plan = _lay_out(pooling, work.itemsize, shrink)
        job = _job(plan, work, variant)
        if job.scratch_bytes <= budget:
            break
    return job, plan
