"""`unfold` and `fold`. A task owns a box of cells, and visits the taps that land in it.

Along an axis those come in runs: one for each tap, over the windows, or one for each window, over
its taps, whichever are fewer. So neither a stride nor padding costs anything.
"""

import math
from typing import NamedTuple

from .._backend import Array
from .._geometry.arguments import Triple
from .._geometry.axes import Axis, each_axis, kernel_of, most_windows, sizes_of, windows_of
from .._geometry.convolution import Conv, bias_planes
from .._geometry.dtypes import FLOAT64, UINT8, Dtype, computed_as, is_float
from .._geometry.rounding import ceil_div
from .._geometry.shapes import dot, volume
from .._jit.compiler import inlined, routine
from .channels import channel_fill
from .memory.adding import ERRORS, RUNS, SUMS, add_box, settle
from .memory.copy import Five, copy_box, row_major, with_channels
from .runtime.jobs import Job, read_plan, region
from .runtime.program import launch
from .simd.buffers import Buffer, as_ints, clear, keep_loops, length
from .simd.records import read_row, write_row
from .sizes import FOLD_CELLS, box_within, even_block, take_block


class Course(NamedTuple):
    """One axis. Member `j` of run `i` is on cell `i * run_cells + j * member_cells - before`."""

    size: int
    block: int
    before: int
    runs: int
    run_cells: int
    run_step: int  # among the patches
    members: int
    member_cells: int
    member_step: int
    pitch: int  # from one cell to the next


class Run(NamedTuple):
    """The members of a run that are in a box."""

    patch: int  # the first one's place among the patches
    cell: int  # and in the box
    members: int


class PatchPlan(NamedTuple):
    """Steps are among the patches, and pitches among the cells."""

    courses: tuple[Course, Course, Course]
    channels: int
    channel_block: int
    steps: tuple[int, int]  # of an image and a channel
    pitches: tuple[int, int]
    at: int  # the first cell


@routine
def _list_runs(course: Course, low: int, count: int, table: Buffer, at: int) -> int:
    """List the runs in a box, from row `at` of the table on. Gives their end."""
    keep_loops()
    low += course.before
    reach = (course.members - 1) * course.member_cells
    end = min((low + count - 1) // course.run_cells + 1, course.runs)
    for run in range(max(ceil_div(low - reach, course.run_cells), 0), end):
        start = run * course.run_cells - low
        first = max(ceil_div(-start, course.member_cells), 0)
        members = min(ceil_div(count - start, course.member_cells), course.members) - first
        if members > 0:
            patch = run * course.run_step + first * course.member_step
            write_row(table, at, Run(patch, start + first * course.member_cells, members))
            at += 1
    return at


@inlined
def _own(plan: PatchPlan, task: int, table: Buffer) -> tuple[int, int, int, Five, Five, Triple]:
    """A box's channel, place among the patches and the cells, pitches, sizes, and ends of runs."""
    deep, down, across = plan.courses
    rest, w, cells = take_block(task, across.size, across.block)
    rest, h, rows = take_block(rest, down.size, down.block)
    rest, d, slices = take_block(rest, deep.size, deep.block)
    image, channel, channels = take_block(rest, plan.channels, plan.channel_block)
    first = _list_runs(deep, d, slices, table, 0)
    second = _list_runs(down, h, rows, table, first)
    ends = first, second, _list_runs(across, w, cells, table, second)
    to = plan.at + image * plan.pitches[0] + channel * plan.pitches[1]
    to += d * deep.pitch + h * down.pitch + w * across.pitch
    pitches = 0, plan.pitches[1], deep.pitch, down.pitch, across.pitch
    at = image * plan.steps[0] + channel * plan.steps[1]
    return channel, at, to, pitches, (1, channels, slices, rows, cells), ends


@inlined
def _run_box(
    plan: PatchPlan, table: Buffer, runs: Triple, channels: int, pitches: Five
) -> tuple[int, Five, int, Five, Five]:
    """A run of each axis: its start and steps among the patches and the cells, then its trips."""
    (deep, down, across), (i, j, k) = plan.courses, runs
    steps = 0, plan.steps[1], deep.member_step, down.member_step, across.member_step
    a, b, c = read_row(table, i, Run), read_row(table, j, Run), read_row(table, k, Run)
    slab, row = deep.member_cells * pitches[2], down.member_cells * pitches[3]
    spaced = 0, pitches[1], slab, row, across.member_cells * pitches[4]
    to, trips = (
        dot((a.cell, b.cell, c.cell), pitches[2:]),
        (1, channels, a.members, b.members, c.members),
    )
    return a.patch + b.patch + c.patch, steps, to, spaced, trips


def unfold_box(task: int, scratch: Buffer, x: Buffer, out: Buffer) -> int:
    """Overwrite the taps that are on one box of `x`."""
    keep_loops()
    plan, table = read_plan(scratch, PatchPlan), as_ints(region(scratch, RUNS))
    _channel, patch, cell, pitches, sizes, ends = _own(plan, task, table)
    for i in range(ends[0]):
        for j in range(ends[0], ends[1]):
            for k in range(ends[1], ends[2]):
                at, steps, to, spaced, trips = _run_box(plan, table, (i, j, k), sizes[1], pitches)
                copy_box(x, cell + to, spaced, out, patch + at, steps, trips)
    return 0


def fold_box(task: int, scratch: Buffer, x: Buffer, bias: Buffer, out: Buffer) -> int:
    """Overwrite one box of `out`. There may be a bias for each channel, or one for all."""
    keep_loops()
    plan, table = read_plan(scratch, PatchPlan), as_ints(region(scratch, RUNS))
    sums, errors = region(scratch, SUMS), region(scratch, ERRORS)
    channel, patch, cell, pitches, sizes, ends = _own(plan, task, table)
    counts = sizes[2], sizes[3], sizes[4]
    dense = with_channels(volume(counts), row_major(counts, 1))
    if pitches[1] == 1:
        dense = with_channels(1, row_major(counts, sizes[1]))
    clear(sums, 0, length(sums))
    clear(errors, 0, length(errors))
    if length(bias):
        step = int(length(bias) > 1)
        copy_box(bias, channel * step, (0, step, 0, 0, 0), sums, 0, dense, sizes)
    for i in range(ends[0]):
        for j in range(ends[0], ends[1]):
            for k in range(ends[1], ends[2]):
                at, steps, to, spaced, trips = _run_box(plan, table, (i, j, k), sizes[1], dense)
                add_box(x, patch + at, steps, sums, errors, to, spaced, trips)
    settle(sums, errors)
    copy_box(sums, 0, dense, out, cell, pitches, sizes)
    return 0


def _most_runs(course: Course) -> int:
    reach = (course.members - 1) * course.member_cells + course.block - 1
    return min(course.runs, reach // course.run_cells + 1)


def _course(axis: Axis, block: int, tap_step: int, window_step: int, pitch: int) -> Course:
    taps, windows = (axis.kernel, axis.dilation, tap_step), (axis.windows, axis.stride, window_step)
    head = axis.size, block, axis.before
    return min(
        Course(*head, *taps, *windows, pitch), Course(*head, *windows, *taps, pitch), key=_most_runs
    )


def _plan(
    conv: Conv, whole: Triple, lows: Triple, work: Dtype, is_long: bool
) -> tuple[Job, PatchPlan]:
    """`conv` is of a box that lies from `lows` on, in planes of sizes `whole`."""
    axes, last, channels = conv.axes, conv.channels_last, conv.groups
    taps, windows, cells = volume(kernel_of(axes)), volume(windows_of(axes)), volume(sizes_of(axes))
    # Where taps are dense, a smaller box keeps its patches in the cache.
    wanted = max(min(FOLD_CELLS, 16 * FOLD_CELLS * cells // (taps * windows)), 256)
    block = even_block(channels, 16) if last else 1
    blocks = box_within(sizes_of(axes), wanted // block)
    block = even_block(channels, max(wanted // volume(blocks), block))
    tap_steps = row_major(kernel_of(axes), 1 if last else windows)
    window_steps = row_major(windows_of(axes), channels * taps if last else 1)
    pitches = row_major(whole, channels if last else 1)
    courses = each_axis(_course, axes, blocks, tap_steps, window_steps, pitches)
    steps = channels * taps * windows, taps if last else taps * windows
    planes = channels * volume(whole), 1 if last else volume(whole)
    plan = PatchPlan(courses, channels, block, steps, planes, dot(lows, pitches))
    tasks = conv.batch * math.prod(map(ceil_div, (channels, *sizes_of(axes)), (block, *blocks)))
    held = block * volume(blocks) * work.itemsize
    regions = held, held * is_long, 24 * sum(map(_most_runs, courses))
    cycles = 2 * conv.batch * channels * (taps * windows + cells)
    return Job(tasks, cycles, work, regions), plan


def unfold(x: Array, out: Array, conv: Conv) -> None:
    if out.size:
        if any(axis.before or axis.after for axis in conv.axes):
            channel_fill(None, out, bias_planes(conv, False))
        launch(unfold_box, *_plan(conv, sizes_of(conv.axes), (0, 0, 0), UINT8, False), x, out)


def fold_into(
    x: Array, bias: Array | None, out: Array, conv: Conv, whole: Triple, lows: Triple
) -> None:
    overlaps = most_windows(conv.axes) > 1
    work = FLOAT64 if is_float(out.dtype) and overlaps else computed_as(out.dtype)
    is_long = overlaps and out.dtype == FLOAT64
    launch(fold_box, *_plan(conv, whole, lows, work, is_long), x, bias, out)


def fold(x: Array, out: Array, conv: Conv) -> None:
    if out.size:
        fold_into(x, None, out, conv, sizes_of(conv.axes), (0, 0, 0))
