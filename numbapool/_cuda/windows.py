"""Device functions that find a thread's place, and the cells or windows that it needs."""

import functools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._geometry.axes import Axis, sizes_of, windows_of
from .._geometry.windows import Window
from .numbers import Base, base_of, indexing, summing
from .runtime.threads import each_thread
from .runtime.toolkit import device


class Grid(NamedTuple):
    """A thread for each of `(outer, *counts, inner)`."""

    threads: int
    inner: Base
    counts: tuple[Base, ...]
    axes: tuple[Axis, ...]
    reach: int  # the greatest index, step or product that kernels form: it picks the route


def grid_of(window: Window, counts: Iterable[int]) -> Grid:
    bases = tuple(map(base_of, counts))
    threads = window.outer * window.inner * math.prod(base.size for base in bases)
    reach = max(axis.adaptive * (axis.cells + 1) * (axis.parts + 1) for axis in window.axes)
    return Grid(
        threads,
        base_of(window.inner),
        bases,
        window.axes,
        max(reach, window.planes.cells, 2 * window.inner),
    )


def window_grid(window: Window) -> Grid:
    return grid_of(window, windows_of(window.axes))


def cell_grid(window: Window) -> Grid:
    return grid_of(window, sizes_of(window.axes))


class AxisFunctions(NamedTuple):
    """The functions of `_geometry.axes`, without 64-bit or signed division."""

    locate: Any
    cells_in: Any
    windows_over: Any
    padded_taps: Any


@functools.cache
def axis_functions(wide: bool) -> AxisFunctions:
    narrow, _, split, divide, _ = indexing(wide)

    @device
    def locate(number: int, inner: Base, counts: Any) -> Any:
        """`(plane, d, h, w, channel)` of a flat position."""
        rest, channel = split(number, inner)
        rest, w = split(rest, counts[2])
        rest, h = split(rest, counts[1])
        plane, d = split(rest, counts[0])
        return plane, d, h, w, channel

    @device
    def parts(total: int, part: int) -> int:
        return divide(total + part - 1, part)[0]

    @device
    def cells_in(axis: Axis, window: int) -> tuple[int, int]:
        if axis.adaptive:
            start = narrow(axis.lead + window * axis.cells)
            first = divide(start, axis.parts)[0]
            return first, narrow(parts(start + axis.cells, axis.parts) - first)
        first, taps = narrow(window * axis.stride - axis.before), narrow(axis.kernel)
        if first < 0:
            skipped = parts(-first, axis.dilation)
            first, taps = narrow(first + skipped * axis.dilation), narrow(taps - skipped)
        if first + (taps - 1) * axis.dilation >= axis.size:
            taps = parts(axis.size - first, axis.dilation)
        return first, taps

    @device
    def windows_over(axis: Axis, cell: int) -> tuple[int, int]:
        if axis.adaptive:
            start = narrow(cell * axis.parts - axis.lead)
            first = divide(max(start, 0), axis.cells)[0]
            return first, narrow(min(parts(start + axis.parts, axis.cells), axis.windows) - first)
        place = narrow(cell + axis.before)
        lowest = parts(max(place - (axis.kernel - 1) * axis.dilation, 0), axis.stride)
        highest = narrow(min(divide(place, axis.stride)[0], axis.windows - 1))
        while lowest <= highest and divide(place - lowest * axis.stride, axis.dilation)[1] != 0:
            lowest = narrow(lowest + 1)
        return lowest, parts(max(highest - lowest + 1, 0), axis.shift)

    @device
    def padded_taps(axis: Axis, window: int) -> int:
        if axis.adaptive:
            return cells_in(axis, window)[1]
        room = axis.size + axis.before + axis.after - window * axis.stride
        return narrow(min(axis.kernel, parts(room, axis.dilation)))

    return AxisFunctions(locate, cells_in, windows_over, padded_taps)


@functools.cache
def tap_finder(wide: bool) -> Any:
    """`tap(grid, cell, window)`: the flat position in the kernel at which a window has a cell."""
    narrow, _, _, divide, _ = indexing(wide)

    @device
    def along(axis: Axis, cell: int, window: int) -> int:
        return divide(cell + axis.before - window * axis.stride, axis.dilation)[0]

    @device
    def tap(grid: Grid, cell: Any, window: Any) -> int:
        deep, down, across = grid.axes
        row = along(deep, cell[1], window[0]) * down.kernel + along(down, cell[2], window[1])
        return narrow(row * across.kernel + along(across, cell[3], window[2]))

    return tap


def cell_kernel(wide: bool, work: Any, long: bool, term: Any, finish: Any) -> Any:
    """A kernel in which a thread sums over the windows that hold its cell, in a fixed order.

    `term(plan, pointers, number, cell, at, window)` has the thread's number, its `(plane, d, h,
    w, channel)`, a window's flat position, and that window's `(d, h, w)`.
    `finish(plan, pointers, number, cell, total)` writes the result.
    """
    narrow, (locate, _, windows_over, _) = indexing(wide).narrow, axis_functions(wide)
    add, settle = summing(work, long)

    @device
    def run(plan: Any, pointers: Any, number: int) -> None:
        grid = plan.grid
        deep, down, across = grid.axes
        cell = locate(number, grid.inner, grid.counts)
        d, slabs = windows_over(deep, cell[1])
        h, rows = windows_over(down, cell[2])
        w, cells = windows_over(across, cell[3])
        total, error = work(0), work(0)
        for i in range(slabs):
            for j in range(rows):
                for k in range(cells):
                    window = (
                        narrow(d + i * deep.shift),
                        narrow(h + j * down.shift),
                        narrow(w + k * across.shift),
                    )
                    row = (cell[0] * deep.windows + window[0]) * down.windows + window[1]
                    at = narrow((row * across.windows + window[2]) * grid.inner.size + cell[4])
                    total, error = add(total, error, term(plan, pointers, number, cell, at, window))
        finish(plan, pointers, number, cell, settle(total, error))

    return each_thread(wide, run)
