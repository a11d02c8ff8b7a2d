"""Divide a line's windows, round them, and store them."""

from typing import NamedTuple

from ...._jit.compiler import inlined, routine
from ...gaps import neighbour
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, as_bits, keep_loops, length
from ...simd.spaced import lane_numbers
from ...simd.vectors import (
    Vector,
    as_stored,
    converted,
    lanes,
    lanes_like,
    load,
    splat,
    store,
    store_some,
    where,
    zeros,
)
from ...sizes import LINE_REGISTERS
from ..divisors import counts_of, divisors_of
from ..overflow import Guard, shrunk, watch
from .along import windows_at
from .cells import Ahead, bring, nothing_like
from .plan import COLUMNS, LINES, LinePlan, Lines, for_quotients


class Line(NamedTuple):
    taps: Buffer
    cells: int  # the `counts_of` its windows, along the first two axes
    all_taps: int
    is_listed: bool  # those along the last are not all the kernel's size
    ahead: Ahead
    guard: Guard


@routine
def list_columns(scratch: Buffer, first: int, windows: int, variant: Lines | None) -> bool:
    """The `counts_of` each element of a strip, unless they are all the kernel's size."""
    if variant is None:
        return False
    keep_loops()
    plan, columns = read_plan(scratch, LinePlan), for_quotients(region(scratch, COLUMNS), variant)
    across, inner, half = plan.window.axes[2], plan.window.inner, length(columns) // 2
    if min(counts_of(across, first)[0], counts_of(across, first + windows - 1)[0]) == across.kernel:
        return False
    for window in range(windows):
        cells, taps = counts_of(across, first + window)
        for at in range(window * inner, (window + 1) * inner):
            columns[at], columns[half + at] = cells, taps
    return True


@inlined
def _divisors(
    plan: LinePlan, line: Line, columns: Buffer, at: int, left: Vector, variant: Lines
) -> Vector:
    """`left` counts the cells, if there may be gaps."""
    if not variant.divides_apart:
        return splat(plan.divisor.value, left)
    cells = taps = splat(plan.window.axes[2].kernel, left)
    if line.is_listed:
        cells, taps = load(columns, at, left), load(columns, length(columns) // 2 + at, left)
    cells, taps = cells * splat(line.cells, left), taps * splat(line.all_taps, left)
    return divisors_of(plan.divisor, cells, taps, left if variant.has_gaps else cells)


@inlined
def _apart_from_nodata(means: Vector, result: Vector, fills: Buffer) -> Vector:
    """`fills` are those of `with_neighbours`."""
    nodata, stored = splat(fills[0], result), as_stored(result, fills)
    below, above = splat(neighbour(fills, 1), result), splat(neighbour(fills, 2), result)
    return where(stored == nodata, where(means < converted(nodata, means), below, above), result)


@inlined
def _store_first(out: Buffer, to: int, count: int, values: Vector) -> None:
    if count >= lanes(values):
        store(out, to, values)
    else:
        store_some(out, to, count, values)


@routine
def store_line(
    scratch: Buffer,
    line: Line,
    fills: Buffer,
    out: Buffer,
    hollow: Buffer,
    to: int,
    count: int,
    variant: Lines,
) -> None:
    """The first of `fills` is for windows with no cell left."""
    keep_loops()
    plan, lines = read_plan(scratch, LinePlan), region(scratch, LINES)
    poison = like = zeros(scratch, LINE_REGISTERS)  # it becomes NaN if any sum is not finite
    columns = for_quotients(region(scratch, COLUMNS), variant)
    zero, flags = lanes_like(like, columns), lanes_like(like, hollow)
    fill = splat(fills[0], lanes_like(like, out)) if variant.has_gaps else lanes_like(like, out)
    numbers = lane_numbers((0,), lanes_like(like, as_bits(lines)))
    step = lanes(like) - lanes(like) % variant.inner  # a vector ends with a whole cell
    for at in range(0, count, step):
        bring(line.ahead, at * variant.spacing, lanes(like) * variant.spacing)
        left, value = like, windows_at(lines, line.taps, 0, at, like, variant)
        if variant.has_gaps:
            left = windows_at(lines, line.taps, plan.half, at, like, variant)
        result = converted(value, fill)
        if variant.divides:
            divisors = _divisors(plan, line, columns, at, converted(left, zero), variant)
            means = converted(value, zero) / shrunk(divisors, line.guard.scale)
            result = converted(means, fill)
            result = _apart_from_nodata(means, result, fills) if variant.has_nodata else result
            if step < lanes(like) or at + step > count:  # the other lanes hold anything
                value = where(numbers < splat(min(count - at, step), numbers), value, like)
            poison = poison + like * value
        if variant.has_gaps:
            is_hollow = left == nothing_like(like, True, variant)
            result = where(is_hollow, fill, result)
            if variant.masked:
                _store_first(hollow, to + at, count - at, where(is_hollow, splat(1, flags), flags))
        _store_first(out, to + at, count - at, result)
    watch(line.guard, poison)
