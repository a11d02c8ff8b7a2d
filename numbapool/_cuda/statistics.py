"""Medians, modes and variances, with a thread for each window.

A median narrows its bounds around one pivot after another, and a mode goes through the distinct
values. Both read the whole window for each. A variance merges moments an axis at a time.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._backend import Array
from .._geometry.axes import Axis
from .._geometry.dtypes import BOOL, is_float
from .._geometry.moments import merging_passes
from .._geometry.spans import as_unsigned
from .._geometry.windows import Window
from .memory.cellwise import rounding_writer
from .memory.padding import repeating
from .numbers import Base, Build, base_of, indexing, reader, scalar_type, writer
from .runtime.threads import Each, Line, each_thread, launch_each
from .runtime.toolkit import device
from .windows import Grid, axis_functions, window_grid

MEDIAN, MIDDLES, MODE = range(3)


class Merge(NamedTuple):
    grid: Line
    inner: Base
    windows: Base
    axis: Axis
    cells: int  # of each moment of the source
    ddof: float


def _taps(wide: bool) -> tuple[Any, Any]:
    """A window's first place and its number of taps, and the cell that a tap of it is on."""
    narrow, (_, cells_in, _, padded_taps) = indexing(wide).narrow, axis_functions(wide)
    repeated = repeating(wide)

    @device
    def taps_of(axis: Axis, window: int) -> Any:
        if axis.mode:
            return narrow(window * axis.stride - axis.before), narrow(padded_taps(axis, window))
        first, count = cells_in(axis, window)
        return narrow(first), narrow(count)

    @device
    def cell_of(axis: Axis, first: int, tap: int) -> int:
        return repeated(axis, narrow(first + tap * axis.dilation + axis.before))

    return taps_of, cell_of


def _reading(build: Build, has_marks: bool) -> tuple[Any, Any]:
    """`enter` gives a window and its taps, and `fetch` a tap's index, or -1, and its cell."""
    (narrow, _, _, divide, _), locate = indexing(build.wide), axis_functions(build.wide).locate
    taps_of, cell_of = _taps(build.wide)
    read = reader(build.dtypes[0], scalar_type(build.dtypes[0]))
    read_mark = reader(build.dtypes[1], scalar_type(build.dtypes[1]))

    @device
    def enter(grid: Grid, number: int) -> Any:
        plane, d, h, w, channel = locate(number, grid.inner, grid.counts)
        sides = taps_of(grid.axes[0], d), taps_of(grid.axes[1], h), taps_of(grid.axes[2], w)
        cells = grid.axes[0].size * grid.axes[1].size * grid.axes[2].size
        at = narrow(plane * cells * grid.inner.size + channel)
        return (at, sides), narrow(sides[0][1] * sides[1][1] * sides[2][1])

    @device
    def fetch(grid: Grid, pointers: Any, window: Any, tap: int) -> Any:
        (at, sides), (deep, down, across) = window, grid.axes
        rest, k = divide(tap, sides[2][1])
        i, j = divide(rest, sides[1][1])
        row = cell_of(deep, sides[0][0], i) * down.size + cell_of(down, sides[1][0], j)
        index = narrow(row * across.size + cell_of(across, sides[2][0], k))
        at = narrow(at + index * grid.inner.size)
        is_gap = has_marks and read_mark(pointers[1], at) != read_mark(pointers[1], at)
        return narrow(-1) if is_gap else index, read(pointers[0], at)

    return enter, fetch


def _selecting(build: Build, fetch: Any) -> Any:
    narrow = indexing(build.wide).narrow

    @device
    def select(grid: Grid, pointers: Any, window: Any, taps: int, rank: int, pivot: Any) -> Any:
        """The index and cell of that rank among the window's numbers, one of which is `pivot`."""
        low, high, has_low, has_high = pivot, pivot, False, False
        while True:
            # The next pivot on each side is the one with the least hash, so no order is a bad one.
            below, equal, under, over, draws = narrow(0), narrow(0), pivot, pivot, (2**32, 2**32)
            for tap in range(taps):
                index, cell = fetch(grid, pointers, window, narrow(tap))
                draw = (tap + 1) * 2654435761 & 0xFFFFFFFF
                if index >= 0 and cell < pivot:
                    below = narrow(below + 1)
                    if draw < draws[0] and (not has_low or cell > low):
                        under, draws = cell, (draw, draws[1])
                elif index >= 0 and cell == pivot:
                    equal = narrow(equal + 1)
                elif index >= 0 and draw < draws[1] and (not has_high or cell < high):
                    over, draws = cell, (draws[0], draw)
            if rank < below:
                high, has_high, pivot = pivot, True, under
            elif rank >= below + equal:
                low, has_low, pivot = pivot, True, over
            else:
                break
        found = narrow(-1)
        for tap in range(taps):
            index, cell = fetch(grid, pointers, window, narrow(tap))
            if index >= 0 and cell == pivot:
                found, below = index if below == rank else found, narrow(below + 1)
        return found, pivot

    return select


def _commonest(build: Build, fetch: Any) -> Any:
    narrow = indexing(build.wide).narrow

    @device
    def commonest(grid: Grid, pointers: Any, window: Any, taps: int, count: int, best: Any) -> Any:
        last, longest, done = best, narrow(0), narrow(0)
        while count - done > longest:
            least, run = last, narrow(0)  # of the values above the last one
            for tap in range(taps):
                index, cell = fetch(grid, pointers, window, narrow(tap))
                if index >= 0 and (done == 0 or cell > last):
                    if run == 0 or cell < least:
                        least, run = cell, narrow(0)
                    run = narrow(run + (cell == least))
            if run > longest:
                best, longest = least, run
            last, done = least, narrow(done + run)
        return best

    return commonest


def _whole_mean(kind: Any, is_floating: bool) -> Any:
    """Of two integers, rounded half to even."""
    one = kind(1)

    def mean(low: Any, high: Any) -> Any:
        floor = kind((low & high) + ((low ^ high) >> one))
        return kind(floor + ((low ^ high) & floor & one))

    return device((lambda low, high: low) if is_floating else mean)


def _ranking_kernel(build: Build, job: int, has_marks: bool) -> Any:
    (cells, _, results), narrow = build.dtypes[:3], indexing(build.wide).narrow
    (enter, fetch), kind = _reading(build, has_marks), scalar_type(cells)
    select, commonest, keeps = _selecting(build, fetch), _commonest(build, fetch), cells == results
    keeps, whole_mean = keeps and not is_float(cells), _whole_mean(kind, is_float(cells))
    is_single = all(dtype.itemsize <= (4 if is_float(dtype) else 2) for dtype in (cells, results))
    work = np.float32 if is_single or job != MEDIAN else np.float64
    write = writer(results)
    write_mean = writer(results) if is_float(results) else rounding_writer(results, work)

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
        grid, out, (window, taps) = plan.grid, pointers[2], enter(plan.grid, number)
        count, last_nan, some = narrow(0), narrow(-1), kind(0)
        for tap in range(taps):
            index, cell = fetch(grid, pointers, window, narrow(tap))
            if index >= 0 and cell != cell:
                last_nan = index
            elif index >= 0:
                count, some = narrow(count + 1), cell
        if last_nan >= 0 or count == 0:
            if job == MIDDLES:
                out[number] = pointers[3][number] = last_nan
            else:
                write_mean(out, number, work(math.nan))
            return
        if job == MODE:
            write(out, number, commonest(grid, pointers, window, taps, count, some))
            return
        lower, low = upper, high = narrow(0), some
        for turn in range(2 - (count & 1)):
            upper, high = select(grid, pointers, window, taps, ((count - 1) >> 1) + turn, high)
            lower, low = (lower, low) if turn else (upper, high)
        if job == MIDDLES:
            out[number], pointers[3][number] = lower, upper
        elif keeps:
            write(out, number, whole_mean(low, high))
        else:
            mean = work(low) * work(0.5) + work(high) * work(0.5)
            write_mean(out, number, work(low) if low == high else mean)

    return each_thread(build.wide, run)


def _merging_kernel(build: Build, is_first: bool, is_last: bool, has_marks: bool) -> Any:
    (narrow, _, split, _, _), (taps_of, cell_of) = indexing(build.wide), _taps(build.wide)
    read, read_mark = (reader(dtype, np.float64) for dtype in build.dtypes[:2])
    write = writer(build.dtypes[2])

    @device
    def run(plan: Merge, pointers: Any, number: int) -> None:
        (rest, channel), source, target = split(number, plan.inner), pointers[0], pointers[2]
        plane, window = split(rest, plan.windows)
        first, taps = taps_of(plan.axis, window)
        count = 0.0
        anchor = 0.0
        total = 0.0
        squares = 0.0
        for tap in range(taps):
            cell = plane * plan.axis.size + cell_of(plan.axis, first, tap)
            at = narrow(cell * plan.inner.size + channel)
            if is_first:
                is_gap = has_marks and read_mark(pointers[1], at) != read_mark(pointers[1], at)
                new = 0.0 if is_gap else 1.0, read(source, at), 0.0, 0.0
            else:
                gap = plan.cells
                new = (
                    read(source, at),
                    read(source, at + gap),
                    read(source, at + 2 * gap),
                    read(source, at + 3 * gap),
                )
            if new[0]:
                anchor = anchor if count else new[1]
                apart = new[1] - anchor
                moved = new[2] + new[0] * apart
                count = count + new[0]
                total = total + moved
                squares = squares + new[3] + apart * (new[2] + moved)
        if is_last:
            spread, left = squares - total * (total / count), count - plan.ddof
            spread = math.inf if squares == math.inf and abs(total) < math.inf else spread
            write(target, number, (0.0 if spread < 0 else spread) / left if left > 0 else math.nan)
        else:
            for n, moment in enumerate((count, anchor, total, squares)):
                write(target, number + n * plan.grid.threads, moment)

    return each_thread(build.wide, run)


def _rank(job: int, x: Array, marks: Array | None, window: Window, *results: Array) -> None:
    flags = job, marks is not None
    launch_each(_ranking_kernel, flags, Each(window_grid(window)), x, marks, *results)


def window_median(x: Array, marks: Array | None, out: Array, window: Window) -> None:
    _rank(MEDIAN, x, marks, window, out)


def window_middles(
    x: Array, marks: Array | None, lower: Array, upper: Array, window: Window
) -> None:
    _rank(MIDDLES, x, marks, window, lower, upper)


def window_mode(x: Array, marks: Array | None, out: Array, window: Window) -> None:
    _rank(MODE, x, marks, window, as_unsigned(out) if out.dtype == BOOL else out)


def window_variance(x: Array, marks: Array | None, out: Array, window: Window, ddof: float) -> None:
    for source, target, outer, axis, inner in merging_passes(x, out, window):
        own, grid = marks if source is x else None, Line(outer * axis.windows * inner)
        plan = Merge(
            grid, base_of(inner), base_of(axis.windows), axis, outer * axis.size * inner, ddof
        )
        launch_each(
            _merging_kernel, (source is x, target is out, bool(own)), plan, source, own, target
        )
