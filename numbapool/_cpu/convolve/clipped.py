"""Each result from exactly its own terms, a few results at a time.

It is the slowest path for each term. It takes over where the others would mostly multiply padding
or empty lanes: about one in a hundred extreme geometries, some of which then run ten times as fast.
All three directions are sums of products of two arrays, and differ only in steps.
"""

import math
from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Triple
from ..._geometry.axes import (
    Axes,
    Axis,
    cells_in,
    each_axis,
    kernel_of,
    make_axis,
    overlap,
    sizes_of,
    windows_of,
    windows_over,
)
from ..._geometry.convolution import Conv, weight_steps
from ..._geometry.correlation import side_of
from ..._geometry.dtypes import FLOAT64
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import dot
from ..._jit.compiler import inlined, routine
from ..compensated import two_sum
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_ints, keep_loops, length
from ..simd.tiles import offsets_from
from ..simd.vectors import Vector, is_nan, load_parts, store_parts, where, zero_lanes
from ..sizes import LEAST_TASKS, TASK_CYCLES, even_block, take_block

_LANES = 0, 1, 2, 3
_TERM_CYCLES, _RESULT_CYCLES, _START_CYCLES = 5, 60, 100_000


class Line(NamedTuple):
    """An axis, and its steps in the two factors, the result and the bias."""

    trips: int
    first: int
    second: int
    out: int = 0
    bias: int = 0


class ClippedPlan(NamedTuple):
    """A result is a window of `axes` over the first factor, or if it `spreads`, a cell of them."""

    axes: Axes
    spreads: bool
    spatial: tuple[Line, Line, Line]
    kept: tuple[Line, Line, Line]
    summed: tuple[Line, Line]
    kept_block: int
    spatial_block: int


@routine
def _terms(
    axis: Axis, spreads: bool, line: Line, index: int, at: int, to: int
) -> tuple[int, int, Line]:
    """`at` and `to` moved on to a result's first terms along an axis, and how those go on."""
    if spreads:
        window, count = windows_over(axis, index)
        tap = (index + axis.before - window * axis.stride) // axis.dilation
        onward = Line(count, axis.shift * line.first, -axis.period * line.second, 0, 0)
        return at + window * line.first, to + tap * line.second, onward
    cell, count = cells_in(axis, index)
    tap = (cell + axis.before - index * axis.stride) // axis.dilation
    onward = Line(count, axis.dilation * line.first, line.second, 0, 0)
    return at + cell * line.first, to + tap * line.second, onward


@inlined
def _digits(lines: tuple[Line, Line, Line], number: int) -> Triple:
    rest, third = divmod(number, lines[2].trips)
    return rest // lines[1].trips, rest % lines[1].trips, third


@routine
def _list_kept(lines: tuple[Line, Line, Line], first: int, count: int, table: Buffer) -> None:
    """A quarter of the table for the offsets in each array. Spare lanes repeat the last."""
    keep_loops()
    pitch = length(table) // 4
    for n in range(pitch):
        place = _digits(lines, first + min(n, count - 1))
        for array in range(1, 5):
            steps = lines[0][array], lines[1][array], lines[2][array]
            table[(array - 1) * pitch + n] = dot(place, steps)


@inlined
def _sum(
    first: Buffer,
    at: int,
    rows: Any,
    second: Buffer,
    to: int,
    columns: Any,
    lines: Any,
    zero: Vector,
) -> Vector:
    outer, deep, down, slow, fast = lines
    sums = errors = zero
    for i in range(outer.trips):
        for j in range(deep.trips):
            for k in range(down.trips):
                for m in range(slow.trips):
                    a = at + i * outer.first + j * deep.first + k * down.first + m * slow.first
                    b = to + i * outer.second + j * deep.second + k * down.second + m * slow.second
                    for n in range(fast.trips):
                        term = load_parts(first, a + n * fast.first, rows, zero)
                        term = term * load_parts(second, b + n * fast.second, columns, zero)
                        sums, lost = two_sum(sums, term)
                        errors = errors + lost
    return where(is_nan(errors), sums, sums + errors)


def sum_terms(
    task: int, scratch: Buffer, first: Buffer, second: Buffer, bias: Buffer, out: Buffer
) -> int:
    """Overwrite a block of the spatial places of `out`, for a block of its other axes."""
    keep_loops()
    plan, table = read_plan(scratch, ClippedPlan), as_ints(region(scratch, 0))
    (deep, down, across), kept, zero = plan.spatial, plan.kept, zero_lanes(scratch, 4)
    rest, low, places = take_block(task, deep.trips * down.trips * across.trips, plan.spatial_block)
    rest, start, count = take_block(
        rest, kept[0].trips * kept[1].trips * kept[2].trips, plan.kept_block
    )
    _list_kept(kept, start, count, table)
    pitch = length(table) // 4
    for place in range(low, low + places):
        d, h, w = _digits(plan.spatial, place)
        at, to, slices = _terms(plan.axes[0], plan.spreads, deep, d, 0, 0)
        at, to, rows = _terms(plan.axes[1], plan.spreads, down, h, at, to)
        at, to, cells = _terms(plan.axes[2], plan.spreads, across, w, at, to)
        outer, inner = plan.summed
        slow, fast = (cells, inner) if inner.trips > cells.trips else (inner, cells)
        outer = outer if min(slices.trips, rows.trips, cells.trips) > 0 else Line(0, 0, 0, 0, 0)
        lines = outer, slices, rows, slow, fast
        for n in range(0, count, len(_LANES)):
            firsts, seconds = offsets_from(table, n, _LANES), offsets_from(table, pitch + n, _LANES)
            sums = _sum(first, at, firsts, second, to, seconds, lines, zero)
            if length(bias):
                sums = sums + load_parts(bias, 0, offsets_from(table, 3 * pitch + n, _LANES), zero)
            result = d * deep.out + h * down.out + w * across.out
            store_parts(out, result, offsets_from(table, 2 * pitch + n, _LANES), sums)
    return 0


def _steps(conv: Conv, channels: int, sizes: Triple) -> tuple[int, ...]:
    """Along the images, the groups, the channels and the spatial axes."""
    side, spatial = side_of(conv, channels, sizes)
    return side.image, channels * side.channel, side.channel, *spatial


def plan_terms(conv: Conv, spreads: bool = False, weights: bool = False) -> ClippedPlan:
    axes, kernel, own = conv.axes, kernel_of(conv.axes), int(not conv.bare)
    x, y = _steps(conv, conv.channels, sizes_of(axes)), _steps(conv, conv.filters, windows_of(axes))
    depth, channel, taps = weight_steps(conv)
    group = own * conv.filters * depth
    if weights:  # a tap is a window over the input, whose own taps are the windows
        axes = each_axis(
            lambda a: make_axis(
                a.size, a.kernel, a.windows, a.dilation, a.stride, a.before, a.after
            ),
            axes,
        )
        groups, single = Line(conv.groups, x[1], y[1], group), Line(1, 0, 0)
        kept = (
            single if conv.bare else groups,
            Line(conv.channels, x[2], 0, channel),
            Line(conv.filters, 0, y[2], depth),
        )
        summed = groups if conv.bare else single, Line(conv.batch, x[0], y[0])
        return ClippedPlan(
            axes, False, each_axis(Line, kernel, x[3:], y[3:], taps), kept, summed, 0, 0
        )
    sides = [(x, conv.channels, channel), (y, conv.filters, depth)]
    (source, terms, term_step), (result, count, step) = sides[::-1] if spreads else sides
    kept = (
        Line(conv.batch, source[0], 0, result[0]),
        Line(conv.groups, source[1], group, result[1], own * count),
        Line(count, 0, step, result[2], own),
    )
    spatial = each_axis(
        Line, sizes_of(axes) if spreads else windows_of(axes), source[3:], taps, result[3:]
    )
    return ClippedPlan(
        axes, spreads, spatial, kept, (Line(1, 0, 0), Line(terms, source[2], term_step)), 0, 0
    )


def _trips(lines: tuple[Line, ...]) -> int:
    return math.prod(line.trips for line in lines)


def _pairs(axis: Axis) -> int:
    """An upper bound on the taps of all windows that are on input cells."""
    return min(
        axis.windows * min(axis.kernel, ceil_div(axis.size, axis.dilation)),
        axis.kernel * min(axis.windows, ceil_div(axis.size, axis.stride)),
        axis.size * overlap(axis),
    )


def cost(plan: ClippedPlan) -> float:
    """For the whole call."""
    terms = _trips(plan.summed) * math.prod(map(_pairs, plan.axes))
    each = terms * _TERM_CYCLES + _trips(plan.spatial) * _RESULT_CYCLES
    return ceil_div(_trips(plan.kept), len(_LANES)) * each + _START_CYCLES


def run(plan: ClippedPlan, first: Array, second: Array, bias: Array | None, out: Array) -> None:
    cycles, kept, places = int(cost(plan)), _trips(plan.kept), _trips(plan.spatial)
    results = kept * places // max(4 * LEAST_TASKS, 8 * cycles // TASK_CYCLES)
    kept_block = round_up(even_block(kept, min(results, 256)), len(_LANES))
    plan = plan._replace(
        kept_block=kept_block, spatial_block=even_block(places, results // kept_block)
    )
    tasks = ceil_div(kept, kept_block) * ceil_div(places, plan.spatial_block)
    launch(
        sum_terms, Job(tasks, cycles, FLOAT64, (32 * kept_block,)), plan, first, second, bias, out
    )
