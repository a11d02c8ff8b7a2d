"""The variance of each window, an axis at a time.

Lines that lie side by side are merged where they are. Along the axis that runs through memory, a
task stages some stretches and transposes them, so that they do. Short windows that move along an
image need neither: a tile merges down its columns, and then along each row of those moments.
"""

import math
from typing import NamedTuple

from ..._backend import Array
from ..._geometry.axes import Axis, cell_at, spanned, without_padding
from ..._geometry.dtypes import FLOAT64
from ..._geometry.moments import MOMENTS, merging_passes
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.windows import Window
from ..banded import lines as banded
from ..memory.copy import Loop, copy_box
from ..memory.prefetching import prefetch_run
from ..memory.rows import fetch_marks, fetch_row
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, clear, keep_loops, length, section
from ..simd.vectors import is_nan, lanes, load, splat, store, where, zeros
from ..sizes import KB, STREAM_CELLS, even_block, take_block
from .moments import LANES, Lines, Merging, merge_lines

_KEPT, _ROWS, _MARKS, _TURNED, _RESULTS = range(5)
_MOST_GROUP = 32 * KB  # windows, whose moments then take 8 MB
_MOST_TILED = 40  # cells of a row under a window, beyond which transposing is quicker
_STRETCH, _MOST_STRETCH = 256, 32 * KB  # cells


class MergePlan(NamedTuple):
    """From `(outer, size, inner)` to `(outer, windows, inner)`."""

    outer: int
    inner: int
    axis: Axis
    block: int  # windows
    inner_block: int
    ddof: float


class StretchPlan(NamedTuple):
    whole: MergePlan
    staged: Axis  # one stretch, with its padding among its cells
    pitch: int


class TilePlan(NamedTuple):
    down: MergePlan
    across: Axis
    one: Axis  # of its windows
    width: int
    pitch: int


def merge_in_place(
    task: int, scratch: Buffer, source: Buffer, marks: Buffer, target: Buffer, variant: Merging
) -> int:
    """Overwrite some windows of some lines of `target`."""
    keep_loops()
    plan = read_plan(scratch, MergePlan)
    axis, inner = plan.axis, plan.inner
    rest, column, size = take_block(task, inner, plan.inner_block)
    rest, start, _ = take_block(rest, ceil_div(axis.windows, axis.shift), plan.block)
    plane, phase = divmod(rest, min(axis.shift, axis.windows))
    first = phase + start * axis.shift
    windows = first, min(ceil_div(axis.windows - first, axis.shift), plan.block)
    lines = Lines(
        plane * axis.size * inner + column,
        inner,
        plane * axis.windows * inner + column,
        inner,
        size,
    )
    merge_lines(
        (source, marks, target), region(scratch, _KEPT), lines, axis, windows, plan.ddof, variant
    )
    return 0


def merge_stretches(
    task: int, scratch: Buffer, x: Buffer, marks: Buffer, target: Buffer, variant: Merging
) -> int:
    """Overwrite as many stretches of `target` as a vector has lanes."""
    keep_loops()
    (plan, staged, pitch), like = read_plan(scratch, StretchPlan), zeros(scratch, 1)
    axis, inner, each = plan.axis, plan.inner, ceil_div(plan.axis.windows, plan.block)
    rows, gaps, turned = region(scratch, _ROWS), region(scratch, _MARKS), region(scratch, _TURNED)
    count = min(LANES, plan.outer * each - task * LANES)
    size = staged.size * inner
    results = region(scratch, _RESULTS)
    for lane in range(count):
        line, stretch = divmod(task * LANES + lane, each)
        places = Loop(staged.size, 1, stretch * plan.block * axis.stride - axis.before)
        at = line * axis.size * inner
        row = section(rows, lane * pitch, pitch)
        fetch_row(x, at, axis, places, inner, row, 0.0)
        fetch_marks(marks, at, axis, places, inner, gaps)
        for n in range(0, size, lanes(like)):  # a NaN that stays counts as an infinity does
            cells, mark = load(row, n, like), load(gaps, n, like)
            cells = where(is_nan(cells), splat(math.inf, like), cells)
            store(row, n, where(is_nan(mark), mark, cells))
    banded.turn(rows, turned, banded.Lines(0, pitch, 0, count, size), count)
    lines = Lines(0, inner * count, 0, inner * count, inner * count)
    for phase in range(min(axis.shift, plan.block)):
        windows = phase, ceil_div(plan.block - phase, axis.shift)
        merge_lines(
            (turned, turned, results),
            region(scratch, _KEPT),
            lines,
            staged,
            windows,
            plan.ddof,
            variant,
        )
    for moment in range(1 if variant.is_last else MOMENTS):
        back = banded.Lines(moment * (length(results) // MOMENTS), count, 0, pitch, count)
        banded.turn(results, rows, back, plan.block * inner)
        for lane in range(count):
            line, stretch = divmod(task * LANES + lane, each)
            to = (
                moment * (length(target) // MOMENTS)
                + (line * axis.windows + stretch * plan.block) * inner
            )
            trips = 1, 1, 1, 1, min(plan.block, axis.windows - stretch * plan.block) * inner
            copy_box(rows, lane * pitch, (0, 0, 0, 0, 1), target, to, (0, 0, 0, 0, 1), trips)
    return 0


def merge_tile(task: int, scratch: Buffer, x: Buffer, marks: Buffer, out: Buffer) -> int:
    """Overwrite one tile of `out`."""
    keep_loops()
    (plan, across, one, width, pitch), kept = read_plan(scratch, TilePlan), region(scratch, _KEPT)
    down, inner, moments = plan.axis, plan.inner, region(scratch, _ROWS)
    rest, left, count = take_block(task, across.windows, width)
    plane, top, height = take_block(rest, down.windows, plan.block)
    step, first, places, n = across.size * inner, left - across.before, spanned(across, count), 0
    for row in range(
        top * down.stride - down.before, top * down.stride - down.before + spanned(down, height)
    ):
        prefetch_run(x, (plane * down.size + row) * step + first * inner, places * inner)
    while n < places:
        cell = cell_at(across, first + n)
        run = min(across.size - cell, places - n) if 0 <= first + n < across.size else 1
        if cell < 0:
            for line in range(0, length(moments), pitch):
                clear(moments, line + n * inner, inner)
        else:
            at = plane * down.size * step + cell * inner
            lines = Lines(at, step, n * inner - top * pitch, pitch, run * inner)
            merge_lines(
                (x, marks, moments), kept, lines, down, (top, height), 0.0, Merging(True, False)
            )
        n += run
    for row in range(height):
        to = ((plane * down.windows + top + row) * across.windows + left) * inner
        prefetch_run(out, to + across.windows * inner, count * inner)
        lines = Lines(row * pitch, inner, to, 0, count * inner)
        merge_lines(
            (moments, moments, out), kept, lines, one, (0, 1), plan.ddof, Merging(False, True)
        )
    return 0


def _kept_bytes(axis: Axis, block: int) -> int:
    return min(ceil_div(axis.kernel, axis.period), block, _MOST_GROUP) * MOMENTS * LANES * 8


def _cycles(outer: int, inner: int, axis: Axis) -> int:
    taps = min(axis.kernel, axis.period, axis.size if not axis.mode else axis.kernel)
    return outer * ceil_div(inner, LANES) * (axis.windows * (30 + 12 * taps) + 12 * axis.size)


def _in_stretches(outer: int, inner: int, axis: Axis, ddof: float) -> StretchPlan | None:
    reach = spanned(axis, 1)
    block = even_block(axis.windows, max(_STRETCH // inner, 3 * reach) // axis.stride)
    staged = without_padding(axis, block)
    is_dense = axis.stride <= 2 * reach and axis.dilation <= 2 * block
    if inner >= LANES or staged.size * inner > _MOST_STRETCH or not is_dense:
        return None
    pitch = round_up(max(staged.size, block) * inner + LANES, LANES)
    return StretchPlan(MergePlan(outer, inner, axis, block, inner, ddof), staged, pitch)


def _fits_tiles(window: Window) -> bool:
    deep, down, across = window.axes
    return (
        (deep.kernel, deep.windows) == (1, deep.size)
        and 1 < down.kernel <= _MOST_TILED * 4
        and down.dilation == across.stride == 1
        and spanned(across, 1) <= _MOST_TILED
        and across.windows * window.inner >= LANES
        and window.inner <= _STRETCH
    )


def _by_tiles(x: Array, marks: Array | None, out: Array, window: Window, ddof: float) -> None:
    (deep, down, across), inner = window.axes, window.inner
    group = ceil_div(down.kernel, down.stride)
    height = min(round_up(16, group), down.windows)
    width = even_block(across.windows, max(_STRETCH // inner, 2 * across.kernel))
    pitch = round_up(spanned(across, width) * inner, 2 * LANES) + LANES
    planes = window.outer * deep.size
    tasks = planes * ceil_div(down.windows, height) * ceil_div(across.windows, width)
    regions = _kept_bytes(down, height), MOMENTS * height * pitch * 8
    job = Job(tasks, x.size + out.size * (6 + across.kernel), FLOAT64, regions)
    plan = MergePlan(planes, inner, down, height, inner, ddof)
    launch(
        merge_tile,
        job,
        TilePlan(plan, across, without_padding(across, 1), width, pitch),
        x,
        marks,
        out,
    )


def _in_place(outer: int, inner: int, axis: Axis, ddof: float) -> tuple[int, MergePlan]:
    """And its tasks. Wide lines take few windows at a time, so that their cells stay cached."""
    windows = ceil_div(axis.windows, axis.shift)
    group = min(ceil_div(axis.kernel, axis.period), _MOST_GROUP)
    lines = min(
        round_up(even_block(inner, max(STREAM_CELLS // 8 // axis.kernel, 64)), LANES), inner
    )
    wanted = 16 if inner > LANES else max(STREAM_CELLS // (lines * axis.period), 1)
    block = min(round_up(wanted, group), windows)
    tasks = (
        outer * min(axis.shift, axis.windows) * ceil_div(windows, block) * ceil_div(inner, lines)
    )
    return tasks, MergePlan(outer, inner, axis, block, lines, ddof)


def window_variance(x: Array, marks: Array | None, out: Array, window: Window, ddof: float) -> None:
    if out.size and _fits_tiles(window):
        _by_tiles(x, marks, out, window, ddof)
        return
    for source, target, outer, axis, inner in merging_passes(x, out, window) if out.size else ():
        variant, own = Merging(source is x, target is out), marks if source is x else None
        if source is x and (stretches := _in_stretches(outer, inner, axis, ddof)):
            block, room = stretches.whole.block, 8 * stretches.pitch * LANES
            regions = _kept_bytes(axis, block), room, 8 * stretches.pitch, room, MOMENTS * room
            tasks = ceil_div(outer * ceil_div(axis.windows, block), LANES)
            job = Job(tasks, tasks * stretches.pitch * LANES * 20, FLOAT64, regions, variant)
            launch(merge_stretches, job, stretches, x, own, target)
        else:
            tasks, plan = _in_place(outer, inner, axis, ddof)
            job = Job(
                tasks,
                _cycles(outer, inner, axis),
                FLOAT64,
                (_kept_bytes(axis, plan.block),),
                variant,
            )
            launch(merge_in_place, job, plan, source, own, target)
