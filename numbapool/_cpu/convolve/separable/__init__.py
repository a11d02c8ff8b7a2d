"""Bare filters that are an outer product, as one pass along each axis; and sparse small ones.

A task goes down a strip of columns. It stages each row once in a ring: padded, converted, and
summed over the depth. The rows under a window are summed to one line, and that line along itself to
the results. A sparse filter sums its taps straight from the ring.
"""

import itertools
import math
from typing import NamedTuple

from ...._backend import Array, Finish
from ...._geometry.arguments import Triple
from ...._geometry.axes import each_axis, kernel_of, sizes_of, windows_of
from ...._geometry.convolution import SPARSE, Conv, bias_planes
from ...._geometry.correlation import Walks, phase_walk, phases_cover, reach, side_of, walk_of
from ...._geometry.padding import repeated_cell
from ...._geometry.rounding import ceil_div, round_up
from ...._jit.compiler import inlined
from ...channels import channel_fill
from ...memory.copy import copy_box
from ...memory.prefetching import prefetch_run
from ...runtime.jobs import Job, read_plan, region
from ...runtime.program import launch
from ...simd.buffers import Buffer, as_ints, clear, keep_loops, length, section
from ...sizes import KB, LEAST_TASKS, even_block, lanes_of, take_block
from ..store import finish_apart
from .sums import REGISTERS, Taps, weigh_lines

_RING, _LINE, _PHASES, _OFFSETS, _WEIGHTS = range(5)
_RING_BYTES, _MOST_LINE = 32 * KB, 2 * KB
_ROWS_AHEAD = 2


class FilterPlan(NamedTuple):
    walks: Walks
    first_weights: Triple  # in the table
    first_result: int
    inner: int
    height: int  # of a task, in results
    width: int
    pitch: int  # of the lines in scratch
    room: int  # for the taps of each axis
    sparse_taps: int


@inlined
def _taps(scratch: Buffer, plan: FilterPlan, axis: int, number: int) -> Taps:
    offsets, weights = as_ints(region(scratch, _OFFSETS)), region(scratch, _WEIGHTS)
    at = axis * plan.room
    return Taps(section(offsets, at, plan.room), section(weights, at, plan.room), number)


@inlined
def _stage_row(
    x: Buffer, at: int, slices: Taps, plan: FilterPlan, first: int, places: int, line: Buffer
) -> None:
    """`places` cells from `first` on, of the row at `at`."""
    across, inner, n = plan.walks[2], plan.inner, 0
    while n < places:
        cell, run = repeated_cell(first + n, across.size, across.mode), 1
        if 0 <= first + n < across.size:
            run = min(across.size - cell, places - n)
        if cell < 0:
            clear(line, n * inner, inner)
        else:
            weigh_lines(x, at + cell * inner, slices, 0.0, line, n * inner, run * inner)
        n += run


@inlined
def _list_taps(scratch: Buffer, plan: FilterPlan, table: Buffer, d: int) -> Taps:
    """Of each axis, but for the offsets that move with the ring. Gives those of the depth."""
    (deep, down, across), count = plan.walks, 0
    slices = _taps(scratch, plan, 0, 0)
    rows = _taps(scratch, plan, 1, 0)
    columns = _taps(scratch, plan, 2, 0)
    for tap in range(deep.taps):
        cell = repeated_cell(
            deep.origin + d * deep.stride + tap * deep.dilation, deep.size, deep.mode
        )
        weight = 1.0 if plan.sparse_taps else table[plan.first_weights[0] + tap * deep.weight_step]
        slices.offsets[count], slices.weights[count] = cell * deep.source_step, weight
        count += cell >= 0
    for tap in range(plan.sparse_taps):
        rows.weights[tap] = table[3 * tap]
    for tap in range(0 if plan.sparse_taps else down.taps):
        rows.weights[tap] = table[plan.first_weights[1] + tap * down.weight_step]
    for tap in range(0 if plan.sparse_taps else across.taps):
        cell, phase = divmod(tap * across.dilation, across.stride)
        columns.offsets[tap] = phase * plan.pitch + cell * plan.inner
        columns.weights[tap] = table[plan.first_weights[2] + tap * across.weight_step]
    return Taps(slices.offsets, slices.weights, count)


@inlined
def _sum_rows(
    scratch: Buffer, plan: FilterPlan, table: Buffer, slot: int, places: int
) -> tuple[Buffer, Taps]:
    """From the ring, whose `slot` has the first row. Gives the lines and taps of the last sum."""
    (_, down, across), inner, ring = plan.walks, plan.inner, region(scratch, _RING)
    rows, slots = _taps(scratch, plan, 1, plan.sparse_taps or down.taps), reach(down, 1) + 1
    for tap in range(rows.number):
        row, column = (
            (int(table[3 * tap + 1]), int(table[3 * tap + 2])) if plan.sparse_taps else (tap, 0)
        )
        own = slot + row * down.dilation
        rows.offsets[tap] = (
            own - slots if own >= slots else own
        ) * plan.pitch + column * across.dilation * inner
    if plan.sparse_taps:
        return ring, rows
    line, phases = region(scratch, _LINE), region(scratch, _PHASES)
    weigh_lines(ring, 0, rows, 0.0, line, 0, places * inner)
    for phase in range(min(across.stride, reach(across, 1) + 1) if across.stride > 1 else 0):
        trips = 1, 1, 1, ceil_div(places - phase, across.stride), inner
        steps, pitches = (0, 0, 0, across.stride * inner, 1), (0, 0, 0, inner, 1)
        copy_box(line, phase * inner, steps, phases, phase * plan.pitch, pitches, trips)
    return phases if across.stride > 1 else line, _taps(scratch, plan, 2, across.taps)


def filter_strip(
    task: int, scratch: Buffer, x: Buffer, table: Buffer, bias: Buffer, out: Buffer
) -> int:
    """Overwrite some rows of one strip of `out`."""
    keep_loops()
    plan, ring = read_plan(scratch, FilterPlan), region(scratch, _RING)
    (deep, down, across), inner = plan.walks, plan.inner
    rest, left, width = take_block(task, across.results, plan.width)
    rest, top, height = take_block(rest, down.results, plan.height)
    (plane, d), added = divmod(rest, deep.results), float(bias[0]) if length(bias) else 0.0
    slices, slots = _list_taps(scratch, plan, table, d), reach(down, 1) + 1
    first, places, staged = across.origin + left * across.stride, reach(across, width) + 1, 0
    at = plane * deep.size * deep.source_step
    to = plan.first_result + plane * (length(out) // (length(x) // (deep.size * deep.source_step)))
    to += d * deep.result_step + top * down.result_step + left * across.result_step
    for h in range(height):
        for row in range(max(staged, h * down.stride), h * down.stride + slots):
            cell = repeated_cell(down.origin + top * down.stride + row, down.size, down.mode)
            line = section(ring, row % slots * plan.pitch, plan.pitch)
            start = at + cell * down.source_step
            if cell < 0 or slices.number == 0:
                clear(line, 0, places * inner)
            else:
                ahead = (
                    slices.offsets[slices.number - 1] + _ROWS_AHEAD * down.stride * down.source_step
                )
                prefetch_run(x, start + ahead + first * inner, places * inner)
                _stage_row(x, start, slices, plan, first, places, line)
        staged = h * down.stride + slots
        prefetch_run(out, to + _ROWS_AHEAD * down.result_step, width * across.result_step)
        lines, taps = _sum_rows(scratch, plan, table, h * down.stride % slots, places)
        if across.result_step == inner:
            weigh_lines(lines, 0, taps, added, out, to, width * inner)
        else:  # one phase of an input gradient, which is of floats
            spare, trips = region(scratch, _PHASES), (1, 1, 1, width, inner)
            weigh_lines(lines, 0, taps, added, spare, 0, width * inner)
            copy_box(
                spare, 0, (0, 0, 0, inner, 1), out, to, (0, 0, 0, across.result_step, 1), trips
            )
        to += down.result_step
    return 0


def _launch(
    conv: Conv, walks: Walks, first_weights: Triple, first_result: int, *arrays: Array | None
) -> None:
    (deep, down, across), filtering = walks, conv.filtering
    assert filtering
    inner, planes = (
        (conv.groups, conv.batch) if conv.channels_last else (1, conv.batch * conv.groups)
    )
    work, slots, margin = filtering.work, reach(down, 1) + 1, reach(across, 1)
    vector = REGISTERS * lanes_of(work)
    cells = max(min(_RING_BYTES // (work.itemsize * slots), _MOST_LINE), 4 * vector) // inner
    width = even_block(across.results, max(cells, 4 * margin) // across.stride)
    if width < across.results and (whole := round_up(width * inner, vector)) % inner == 0:
        width = whole // inner
    strips = planes * deep.results * ceil_div(across.results, width)
    rows = max(min(strips * down.results // (2 * LEAST_TASKS), 64 * slots), 8 * slots, 32)
    height = even_block(down.results, rows)
    pitch = round_up((reach(across, width) + 1) * inner, 32) + 32
    sparse = filtering.taps if filtering.method == SPARSE else 0
    room, line = max(deep.taps, down.taps, across.taps, sparse), pitch * work.itemsize
    regions = (
        slots * line,
        line,
        min(across.stride, margin + 1) * line,
        24 * room,
        3 * room * work.itemsize,
    )
    taps = sparse or (deep.taps * down.stride + down.taps) * across.stride + across.taps
    cycles = strips * down.results * width * inner * (6 + taps) // lanes_of(work)
    job = Job(strips * ceil_div(down.results, height), cycles, work, regions)
    plan = FilterPlan(walks, first_weights, first_result, inner, height, width, pitch, room, sparse)
    launch(filter_strip, job, plan, *arrays)


def _starts(conv: Conv) -> Triple:
    """Of each axis's factor in the table."""
    deep, down, _ = kernel_of(conv.axes)
    return 0, deep, deep + down


def correlate(
    x: Array, table: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    steps, pitches = (side_of(conv, 1, sides(conv.axes))[1] for sides in (sizes_of, windows_of))
    walks = each_axis(walk_of, conv.axes, steps, pitches, (1, 1, 1))
    _launch(conv, walks, _starts(conv), 0, x, table, bias, out)
    finish_apart(out, finish)


def spread(
    grad: Array, table: Array, bias: Array | None, out: Array, conv: Conv, finish: Finish
) -> None:
    """The input gradient for zero padding: a correlation for each phase of the stride."""
    if not phases_cover(conv):
        channel_fill(bias, out, bias_planes(conv, True))
    steps, pitches = (side_of(conv, 1, sides(conv.axes))[1] for sides in (windows_of, sizes_of))
    for taps in itertools.product(*(range(min(axis.kernel, axis.period)) for axis in conv.axes)):
        walks, results, weights = zip(
            *each_axis(phase_walk, conv.axes, taps, steps, pitches, (1, 1, 1)), strict=True
        )
        firsts = each_axis(lambda start, tap: start + tap, _starts(conv), weights)
        if math.prod(walk.results for walk in walks):
            _launch(conv, walks, firsts, sum(results), grad, table, bias, out)
    finish_apart(out, finish)
