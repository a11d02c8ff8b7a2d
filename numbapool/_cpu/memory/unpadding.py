"""The transpose of padding that repeats input cells, one box of the padded planes at a time."""

import math
from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.axes import Axis, each_axis, only_copies, padded_axis, sizes_of
from ..._geometry.dtypes import FLOAT64
from ..._geometry.padding import repeated_cell
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import dot, volume
from ..._geometry.windows import Window
from ..._jit.compiler import inlined, routine
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_ints, clear, keep_loops, length
from ..simd.records import read_row, write_row
from ..sizes import FOLD_CELLS, SINGLE_TERMS, STREAM_CELLS, box_within, even_block, take_block
from .adding import ERRORS, RUNS, SUMS, add_box, settle
from .copy import copy_box, dense_steps


class Margin(NamedTuple):
    """One axis of a box of padded planes: `places` from `low` on.

    A place is a padded cell, or with `taps`, a tap of a window: then only those take room.
    """

    axis: Axis
    taps: int
    low: int
    places: int
    block: int = 0  # the cells that a task owns


class Run(NamedTuple):
    """Consecutive places of the box, which repeat evenly spaced cells."""

    place: int
    cell: int
    trips: int
    spacing: int


class UnpadPlan(NamedTuple):
    outer: int
    outer_block: int
    inner: int
    margins: tuple[Margin, Margin, Margin]


@inlined
def _stretch(margin: Margin, first: int, count: int, number: int) -> tuple[int, int]:
    """The places that may repeat some cells: those before the axis, their own, or those after."""
    axis, end = margin.axis, margin.low + margin.places
    start, stop = axis.before + first, axis.before + first + count
    if margin.taps:
        start, stop = 0, end if number == 0 else 0
    elif number != 1:
        start, stop = (0, axis.before) if number == 0 else (axis.before + axis.size, end)
    return max(start, margin.low), min(stop, end)


@inlined
def _cell_of(margin: Margin, place: int) -> int:
    axis = margin.axis
    if margin.taps:
        place = place // margin.taps * axis.stride + place % margin.taps * axis.dilation
    return repeated_cell(place - axis.before, axis.size, axis.mode)


@routine
def _list_runs(margin: Margin, first: int, count: int, table: Buffer, at: int) -> int:
    """List the runs on some cells, from row `at` of the table on. Gives their end."""
    keep_loops()
    for number in range(3):
        (start, stop), follows = _stretch(margin, first, count, number), False
        run = max(stop - start, 1) if number == 1 else 1
        for place in range(start, stop, run):
            cell = _cell_of(margin, place) - first
            last = read_row(table, max(at - 1, 0), Run)
            spacing = cell - last.cell if last.trips == 1 else last.spacing
            if not 0 <= cell < count:
                follows = False
            elif follows and cell == last.cell + last.trips * spacing:
                write_row(table, at - 1, Run(last.place, last.cell, last.trips + 1, spacing))
            else:
                write_row(table, at, Run(place - margin.low, cell, run, 1))
                at, follows = at + 1, True
    return at


def unpad_box(task: int, scratch: Buffer, grad: Buffer, out: Buffer) -> int:
    """Add to a box of `out` the places of `grad` that repeat it. The first `grad` overwrites."""
    keep_loops()
    plan, table = read_plan(scratch, UnpadPlan), as_ints(region(scratch, RUNS))
    sums, errors = region(scratch, SUMS), region(scratch, ERRORS)
    (deep, down, across), inner = plan.margins, plan.inner
    rest, w, cells = take_block(task, across.axis.size, across.block)
    rest, h, rows = take_block(rest, down.axis.size, down.block)
    rest, d, slices = take_block(rest, deep.axis.size, deep.block)
    rest, plane, planes = take_block(rest, plan.outer, plan.outer_block)
    first = _list_runs(deep, d, slices, table, 0)
    second = _list_runs(down, h, rows, table, first)
    third = _list_runs(across, w, cells, table, second)
    is_first, sizes = deep.low + down.low + across.low == 0, (planes, slices, rows, cells, inner)
    if not (is_first or 0 < first < second < third):
        return 0
    steps = dense_steps((0, deep.places, down.places, across.places, inner))
    pitches = dense_steps((0, deep.axis.size, down.axis.size, across.axis.size, inner))
    own = plane * pitches[0] + d * pitches[1] + h * pitches[2] + w * inner
    dense = dense_steps(sizes)
    clear(sums, 0, length(sums))
    clear(errors, 0, length(errors))
    if not is_first:
        copy_box(out, own, pitches, sums, 0, dense, sizes)
    for i in range(first):
        for j in range(first, second):
            for k in range(second, third):
                a, b, c = read_row(table, i, Run), read_row(table, j, Run), read_row(table, k, Run)
                at = plane * steps[0] + dot((a.place, b.place, c.place), steps[1:4])
                to = dot((a.cell, b.cell, c.cell), dense[1:4])
                spaced = dense[0], a.spacing * dense[1], b.spacing * dense[2], c.spacing * inner, 1
                trips = planes, a.trips, b.trips, c.trips, inner
                add_box(grad, at, steps, sums, errors, to, spaced, trips)
    settle(sums, errors)
    copy_box(sums, 0, dense, out, own, pitches, sizes)
    return 0


def _outside(margin: Margin) -> int:
    """The places of the box that every task has to look at."""
    stretches = (_stretch(margin, 0, 0, number) for number in range(3))
    return sum(max(stop - start, 0) for start, stop in stretches)


def add_unpadded(grad: Array, out: Array, window: Window, margins: Any) -> None:
    sizes = sizes_of(window.axes)
    wanted = max(FOLD_CELLS, min(sum(map(_outside, margins)) // 4, 16 * STREAM_CELLS))
    blocks = box_within(sizes, wanted // window.inner)
    planes = even_block(window.outer, wanted // (window.inner * volume(blocks)))
    margins = each_axis(lambda margin, block: margin._replace(block=block), margins, blocks)
    tasks = ceil_div(window.outer, planes) * math.prod(map(ceil_div, sizes, blocks))
    held = 8 * planes * volume(blocks) * window.inner
    copies = math.prod(1 + _outside(margin) for margin in margins)
    is_long = out.dtype == FLOAT64 and copies > SINGLE_TERMS
    regions = held, held * is_long, 32 * (sum(map(_outside, margins)) + 3)
    plan = UnpadPlan(window.outer, planes, window.inner, margins)
    launch(unpad_box, Job(tasks, 2 * grad.size + out.size, FLOAT64, regions), plan, grad, out)


def pad_adjoint(grad: Array, out: Array, window: Window) -> None:
    if out.size:
        axes = only_copies(window.axes)
        add_unpadded(
            grad, out, window, each_axis(lambda a: Margin(a, 0, 0, padded_axis(a).size), axes)
        )
