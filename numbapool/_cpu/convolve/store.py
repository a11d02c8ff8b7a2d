"""The last step of every path: add an array to a box of results, and clip them."""

import math
from typing import NamedTuple

from ..._backend import Array, Finish
from ..._geometry.dtypes import precise
from ..._geometry.rounding import ceil_div
from ..._jit.compiler import inlined, routine
from ..memory.copy import Five, copy_box, order_loops
from ..runtime.jobs import Job, read_plan
from ..runtime.program import Report, launch
from ..simd.buffers import Buffer, keep_loops, length
from ..simd.instruction import Ints
from ..simd.tiles import Tile, add_rows, clamp_rows, store_rows
from ..simd.vectors import clamped, lanes, load, load_some, splat, store, store_some, zeros
from ..sizes import STREAM_CELLS


class Bounds(NamedTuple):
    low: float = -math.inf
    high: float = math.inf


class Outlet(NamedTuple):
    """Where tiles go from registers: row `i` is at `cells[at + rows[i]]`, and has `columns`."""

    cells: Buffer
    added: Buffer
    at: int
    rows: Buffer
    columns: int
    bounds: Bounds


@inlined
def store_tile(
    tile: Tile, cells: Buffer, added: Buffer, at: int, rows: int | Ints, bounds: Bounds
) -> None:
    if length(added):
        tile = add_rows(tile, added, at, rows)
    low, high = splat(bounds.low, tile[0][0]), splat(bounds.high, tile[0][0])
    store_rows(cells, at, rows, clamp_rows(tile, low, high))


def bounds_of(finish: Finish) -> Bounds:
    return Bounds(finish.low, finish.high)


@inlined
def finish_row(
    source: Buffer, at: int, added: Buffer, out: Buffer, to: int, count: int, bounds: Bounds
) -> None:
    like = zeros(source, 1)
    low, high, rest = splat(bounds.low, like), splat(bounds.high, like), count % lanes(like)
    for n in range(0, count - rest, lanes(like)):
        value = load(source, at + n, like)
        value = value + load(added, to + n, like) if length(added) else value
        store(out, to + n, clamped(value, low, high))
    if rest:
        at, to = at + count - rest, to + count - rest
        value = load_some(source, at, rest, like)
        value = value + load_some(added, to, rest, like) if length(added) else value
        store_some(out, to, rest, clamped(value, low, high))


@routine
def finish_box(
    source: Buffer,
    at: int,
    steps: Five,
    added: Buffer,
    out: Buffer,
    to: int,
    pitches: Five,
    trips: Five,
    bounds: Bounds,
) -> None:
    """`source` may be `out`."""
    keep_loops()
    columns, rows, inner, middle, outer = order_loops(trips, steps, pitches)
    count = columns.trips if columns.step == columns.pitch == 1 else 1
    for i in range(outer.trips):
        for j in range(middle.trips):
            for k in range(inner.trips):
                start = at + i * outer.step + j * middle.step + k * inner.step
                end = to + i * outer.pitch + j * middle.pitch + k * inner.pitch
                for _ in range(rows.trips):
                    for n in range(0, columns.trips, count):
                        first, place = start + n * columns.step, end + n * columns.pitch
                        finish_row(source, first, added, out, place, count, bounds)
                    start, end = start + rows.step, end + rows.pitch


@routine
def store_box(
    sums: Buffer,
    steps: Five,
    added: Buffer,
    out: Buffer,
    to: int,
    pitches: Five,
    trips: Five,
    bounds: Bounds,
) -> None:
    """`copy_box` from the start of `sums`, plus `added` unless that is empty, within `bounds`."""
    finishes = length(added) > 0 or bounds.low > -math.inf or bounds.high < math.inf
    if finishes and (steps[1] == pitches[1] == 1 or steps[4] == pitches[4] == 1):
        finish_box(sums, 0, steps, added, out, to, pitches, trips, bounds)
        return
    copy_box(sums, 0, steps, out, to, pitches, trips)
    if finishes:  # the box had to be transposed, and is still in the cache
        finish_box(out, to, pitches, added, out, to, pitches, trips, bounds)


def finish_cells(task: int, scratch: Buffer, added: Buffer, out: Buffer) -> int:
    """Finish one stretch of `out` in place."""
    at, steps = task * STREAM_CELLS, (0, 0, 0, 0, 1)
    trips = 1, 1, 1, 1, min(STREAM_CELLS, length(out) - at)
    finish_box(out, at, steps, added, out, at, steps, trips, read_plan(scratch, Bounds))
    return 0


def finish_apart(out: Array, finish: Finish, report: Report = Report.IGNORED) -> None:
    """For a result that no one kernel stores whole."""
    if finish != Finish():
        job = Job(ceil_div(out.size, STREAM_CELLS), out.size // 2, precise(out.dtype))
        launch(finish_cells, job, bounds_of(finish), finish.add, out, report=report)
