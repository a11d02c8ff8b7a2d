"""Cut a pooling into boxes."""

from typing import NamedTuple

from ..._geometry.axes import Axes, Axis, joined, overlap, sizes_of
from ..._geometry.portable import ceil_div, portable, remembered, round_up
from ..._geometry.shapes import volume
from ..._geometry.windows import Divisor, Window
from ..jit import VECTOR_BYTES
from ..jobs import DOUBLE, ITEMSIZES, SINGLE, Job, regions
from ..sizes import (
    DOUBLE_TERMS,
    POOL_BOX_BYTES,
    POOL_REGISTERS,
    POOL_ROW_BYTES,
    POOL_TURN_BYTES,
    SINGLE_TERMS,
    SLIDE_OVERLAP,
    TASK_BYTES,
    even_block,
)
from .rules import COMPENSATED, DIVIDES_APART, PAIRED, SLIDES, SUMS, WIDE_INDICES

TABLES, VALUES, COMPANIONS, SAVED_VALUES, SAVED_COMPANIONS, ROW_DIVISORS = range(6)


class Cut(NamedTuple):
    """One axis as a task sees it. Spreading goes from the windows to the cells."""

    sources: int
    results: int
    block: int  # results in a box
    span: int  # at most this many sources reach them
    taps: int  # at most this many reach one
    gap: int
    skipped: bool
    slides: bool


class PoolPlan(NamedTuple):
    outer: int
    inner: int
    outer_block: int
    inner_block: int
    axes: Axes
    cuts: tuple[Cut, Cut, Cut]
    spreads: bool
    turns: bool
    divisor: Divisor
    gives_divisors: bool


@portable
def _taps(axis: Axis, spreads: bool) -> int:
    return overlap(axis) if spreads else min(axis.kernel, ceil_div(axis.size, axis.dilation))


@portable
def _span(axis: Axis, spreads: bool, block: int) -> int:
    sources = axis.windows if spreads else axis.size
    if axis.stride == 0:
        taken, given = (axis.parts, axis.cells) if spreads else (axis.cells, axis.parts)
        return min(ceil_div(block * taken, given) + 1, sources)
    reach = (axis.kernel - 1) * axis.dilation
    span = (block - 1 + reach) // axis.stride if spreads else (block - 1) * axis.stride + reach
    return min(span + 1, sources)


@portable
def _cut(axis: Axis, spreads: bool, wanted: int, is_first: bool, shrink: int) -> Cut:
    """Boxes of about `wanted` results, or more for wide margins, which `shrink` undoes."""
    sources, results = (axis.windows, axis.size) if spreads else (axis.size, axis.windows)
    taps, gap = _taps(axis, spreads), axis.shift if spreads else axis.dilation
    slides = axis.dilation == 1 and min(taps, overlap(axis), axis.kernel) >= SLIDE_OVERLAP
    if slides or not is_first:  # the margin of the first axis is only read, and only once
        margin = _span(axis, spreads, 1) * results // sources - 1
        wanted = max(wanted, 4 * margin >> shrink)
    block = even_block(results, wanted)
    skipped = axis.size == axis.windows == 1
    return Cut(sources, results, block, _span(axis, spreads, block), taps, gap, skipped, slides)


@portable
def _for_long_sums(axes: Axes, spreads: bool, work: int, variant: int) -> tuple[int, int]:
    terms = max(_taps(axes[0], spreads), _taps(axes[1], spreads), _taps(axes[2], spreads))
    if variant & SUMS and work == DOUBLE and terms > DOUBLE_TERMS:
        return work, variant | COMPENSATED
    return DOUBLE if variant & SUMS and work == SINGLE and terms > SINGLE_TERMS else work, variant


@portable
def _plan(
    window: Window,
    work: int,
    variant: int,
    spreads: bool,
    divisor: Divisor,
    gives_divisors: bool,
    shrink: int,
) -> tuple[Job, PoolPlan]:
    work, variant = _for_long_sums(window.axes, spreads, work, variant)
    item, outer, inner = ITEMSIZES[work], window.outer, window.inner
    lanes, axes = VECTOR_BYTES // item, window.axes
    if axes[2].size * inner < 4 * lanes:  # rows too short for a sweep of their own
        axes = joined(axes, SINGLE_TERMS)
    tile, box = POOL_REGISTERS * lanes, POOL_BOX_BYTES // item

    # The last axis, and whether its vectors run across rows or across channels.
    rows = (
        outer
        * _cut(axes[0], spreads, 1, True, shrink).results
        * _cut(axes[1], spreads, 1, True, shrink).results
    )
    least = _cut(axes[2], spreads, 1, False, shrink)
    turns = inner < 2 * lanes and rows * inner >= 4 and rows > 1
    turns = turns and least.span * inner * VECTOR_BYTES <= POOL_TURN_BYTES
    cells = (POOL_ROW_BYTES // item if turns else 2 * box) // min(inner, 4 * tile)
    across = _cut(
        axes[2], spreads, cells * least.results // max(least.sources, least.results), False, shrink
    )
    breadth = max(across.span, across.block)

    # Then as many rows as fill a box.
    wanted = max(box // (breadth * inner), 1)
    if turns:
        wanted = max(wanted // tile, 1) * tile
        wanted = min(wanted, max(POOL_TURN_BYTES // 4 // (breadth * inner * item), lanes))
    down = _cut(axes[1], spreads, wanted, _cut(axes[0], spreads, 1, True, shrink).skipped, shrink)
    deep = _cut(axes[0], spreads, wanted // down.block, True, shrink)
    planes = even_block(outer, wanted // (down.block * deep.block))
    rows = planes * deep.block * down.block
    channels = inner
    if not turns and rows * breadth * inner > 4 * box:
        channels = min(
            inner, round_up(even_block(inner, max(2 * box // (rows * breadth), tile)), lanes)
        )

    # The most that a box holds between two sweeps.
    held = (round_up(rows, lanes) if turns else rows) * across.block
    if turns or not (deep.skipped and down.skipped):
        held = max(held, (round_up(rows, lanes) if turns else rows) * across.span)
    if not deep.skipped:
        held = max(held, planes * deep.block * down.span * across.span)
    if spreads and variant & DIVIDES_APART:
        held = max(held, planes * deep.span * down.span * across.span)
    held = round_up(held * channels + lanes, 64)

    saved, tasks = 0, ceil_div(outer, planes) * ceil_div(inner, channels)
    for cut in deep, down, across:
        tasks *= ceil_div(cut.results, cut.block)
        if cut.slides:
            variant |= SLIDES
            saved = max(saved, cut.taps * (tile if held >= lanes * cut.block else POOL_REGISTERS))
    companion = 0 if not variant & PAIRED else 8 if variant & WIDE_INDICES else max(item, 4)
    divided = (across.span if spreads else across.block) * channels + lanes
    ends = regions(
        16 * (deep.block + down.block + across.block),
        2 * held * item,
        2 * held * companion,
        saved * item,
        saved * companion,
        2 * divided * item if variant & DIVIDES_APART else 0,
    )
    cycles = 2 * outer * inner * volume(sizes_of(axes)) * max(item, companion) // 8
    cuts = deep, down, across
    plan = PoolPlan(
        outer, inner, planes, channels, axes, cuts, spreads, turns, divisor, gives_divisors
    )
    return Job(tasks, cycles, work, variant, ends), plan


@remembered
def plan_boxes(
    window: Window, work: int, variant: int, spreads: bool, divisor: Divisor, gives_divisors: bool
) -> tuple[Job, PoolPlan]:
    """Huge windows get boxes that repeat more work in their margins, to keep scratch small."""
    shrink = 0
    while True:
        job, plan = _plan(window, work, variant, spreads, divisor, gives_divisors, shrink)
        if job.region_ends[7] <= TASK_BYTES or shrink == 32:
            return job, plan
        shrink += 1
