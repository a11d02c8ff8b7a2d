"""Reduce the rows under some windows to a line for each."""

from typing import NamedTuple

from ...._geometry.axes import cell_at
from ...._jit.compiler import inlined, routine
from ...gaps import gaps_among
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, keep_loops, length, section
from ...simd.vectors import (
    Vector,
    converted,
    lanes,
    lanes_like,
    load,
    splat,
    store,
    where,
    zero_lanes,
    zeros,
)
from ...sizes import LINE_REGISTERS
from ..overflow import shrunk
from .cells import Ahead, bring, merged, nothing_like
from .plan import LINES, LinePlan, Lines


class Group(NamedTuple):
    """Rows of windows, each a row of cells below the last."""

    x: Buffer
    mask: Buffer
    nodata: Buffer
    scale: float
    rows: Buffer  # where those under them start, or -1 for padding
    lines: int
    ahead: Ahead


@routine
def list_rows(plan: LinePlan, at: int, d: int, h: int, lines: int, rows: Buffer) -> Buffer:
    keep_loops()
    (deep, down, _), steps, count = plan.window.axes, plan.source.steps, 0
    for i in range(deep.kernel):
        front = cell_at(deep, d * deep.stride + i * deep.dilation - deep.before)
        for j in range(down.kernel + lines - 1):
            top = cell_at(down, h * down.stride + j * down.dilation - down.before)
            rows[count] = at + front * steps[1] + top * steps[2] if min(front, top) >= 0 else -1
            count += 1
    return section(rows, 0, count)


@inlined
def _cells(
    group: Group, row: int, at: int, nodata: Vector, nothing: Vector, counts: bool, variant: Lines
) -> Vector:
    """A vector of a row's cells, or if it `counts`, of ones. Gaps and padding are `nothing`."""
    if group.rows[row] < 0:
        return nothing
    cells = load(group.x, group.rows[row] + at, nodata)
    value = converted(cells, nothing)
    if variant.divides:
        value = shrunk(value, group.scale)
    if variant.has_gaps:
        mask = lanes_like(nothing, group.mask)
        mask = load(group.mask, group.rows[row] + at, mask) if variant.masked else mask
        gaps = gaps_among(cells, nodata, mask, variant)
        value = where(gaps, nothing, splat(1 - int(variant.lowest), value) if counts else value)
    return value


@inlined
def _reduce(
    scratch: Buffer,
    group: Group,
    at: int,
    to: int,
    count: int,
    counts: bool,
    like: Vector,
    variant: Lines,
) -> None:
    """The lines share their middle rows, and each adds those above them and those below."""
    lines, pitch = region(scratch, LINES), read_plan(scratch, LinePlan).pitch
    taps = length(group.rows) - group.lines + 1
    last = group.lines - 1
    nodata = lanes_like(like, group.x)
    nodata = splat(group.nodata[0], nodata) if variant.has_nodata else nodata
    nothing = nothing_like(like, counts, variant)
    own = read_plan(scratch, LinePlan).half * counts + to
    for n in range(0, count, lanes(like)):
        n = min(n, count - lanes(like))
        bring(group.ahead, to + n, 0 if counts or lanes(like) == 1 else lanes(like))
        state = _cells(group, last, at + n, nodata, nothing, counts, variant)
        for row in range(last + 1, taps):
            middle = _cells(group, row, at + n, nodata, nothing, counts, variant)
            state = merged(state, middle, variant)
        store(lines, own + n + last * pitch, state)
        for row in range(last - 1, -1, -1):
            above = _cells(group, row, at + n, nodata, nothing, counts, variant)
            state = merged(above, state, variant)
            store(lines, own + n + row * pitch, state)
        state = nothing
        for row in range(last):
            below = _cells(group, taps + row, at + n, nodata, nothing, counts, variant)
            state, place = merged(state, below, variant), own + n + (row + 1) * pitch
            store(lines, place, merged(load(lines, place, state), state, variant))


@routine
def fill_lines(scratch: Buffer, group: Group, low: int, places: int, variant: Lines) -> None:
    """Overwrite the lines, for `places` cells of the padded axis from `low` on."""
    keep_loops()
    plan, lines, place = read_plan(scratch, LinePlan), region(scratch, LINES), 0
    wide, one = zeros(scratch, LINE_REGISTERS), zero_lanes(scratch, 1)
    across, inner = plan.window.axes[2], plan.window.inner
    while place < places:
        cell, run = cell_at(across, low + place), 1
        if cell < 0:
            run = min(-low, places) - place if low + place < 0 else places - place
        elif cell == low + place:
            run = min(across.size - cell, places - place)
        at, to, count = cell * inner, place * inner, run * inner
        for half in range(1 + variant.has_gaps):
            if cell < 0:
                for line in range(half * plan.half, group.lines * plan.pitch, plan.pitch):
                    for n in range(count):
                        store(lines, line + to + n, nothing_like(one, half > 0, variant))
            elif count >= lanes(wide):
                _reduce(scratch, group, at, to, count, half > 0, wide, variant)
            else:
                _reduce(scratch, group, at, to, count, half > 0, one, variant)
        place += run
