"""Device functions that walk windows, and the two kernels that most primitives are made of."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .._geometry.axes import Axes, Axis, sizes_of, windows_of
from .._geometry.shapes import volume
from .._geometry.windows import Window
from .numbers import indexing, summing
from .runtime.threads import each_thread
from .runtime.toolkit import device


class DeviceAxis(NamedTuple):
    """What a kernel needs of an `Axis`.

    Each field slows a launch, so an adaptive axis has its `cells`, `lead` and `parts` in the
    places of `kernel`, `before` and `after`.
    """

    size: int
    windows: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    shift: int
    adaptive: int


class Grid(NamedTuple):
    """A thread, or a team, for each result."""

    threads: int
    inner: int
    axes: tuple[DeviceAxis, ...]
    reach: int  # the greatest product that adaptive windows need, so that it picks the route


def _device_axis(axis: Axis) -> DeviceAxis:
    walk = DeviceAxis(*axis[:7], axis.shift, int(axis.adaptive))
    if not axis.adaptive:
        return walk
    return walk._replace(kernel=axis.cells, before=axis.lead, after=axis.parts)


def _grid(window: Window, cells: int) -> Grid:
    reach = max(axis.adaptive * (axis.cells + 1) * (axis.parts + 1) for axis in window.axes)
    axes = tuple(map(_device_axis, window.axes))
    return Grid(window.outer * cells * window.inner, window.inner, axes, reach)


def window_grid(window: Window) -> Grid:
    return _grid(window, volume(windows_of(window.axes)))


def cell_grid(window: Window) -> Grid:
    return _grid(window, volume(sizes_of(window.axes)))


def most_taps(axes: Axes) -> int:
    return math.prod(min(axis.kernel, axis.size) for axis in axes)


class AxisFunctions(NamedTuple):
    """The functions of `_geometry.axes`, without 64-bit or signed division."""

    locate: Any
    cells_in: Any
    windows_over: Any
    padded_taps: Any


@functools.cache
def axis_functions(wide: bool) -> AxisFunctions:
    narrow, split, _ = indexing(wide)

    @device
    def locate(number: int, inner: int, deep: int, down: int, across: int) -> Any:
        """`(plane, d, h, w, channel)` of a flat position."""
        rest, channel = split(number, inner)
        rest, w = split(rest, across)
        rest, h = split(rest, down)
        plane, d = split(rest, deep)
        return plane, d, h, w, channel

    @device
    def parts(total: int, part: int) -> int:
        return split(total + part - 1, part)[0]

    @device
    def cells_in(axis: DeviceAxis, window: int) -> tuple[int, int]:
        if axis.adaptive:
            start = narrow(axis.before + window * axis.kernel)
            first = split(start, axis.after)[0]
            return first, narrow(parts(start + axis.kernel, axis.after) - first)
        first, taps = narrow(window * axis.stride - axis.before), narrow(axis.kernel)
        if first < 0:
            skipped = parts(-first, axis.dilation)
            first, taps = narrow(first + skipped * axis.dilation), narrow(taps - skipped)
        if first + (taps - 1) * axis.dilation >= axis.size:
            taps = parts(axis.size - first, axis.dilation)
        return first, taps

    @device
    def windows_over(axis: DeviceAxis, cell: int) -> tuple[int, int]:
        if axis.adaptive:
            start = narrow(cell * axis.after - axis.before)
            first = split(max(start, 0), axis.kernel)[0]
            return first, narrow(min(parts(start + axis.after, axis.kernel), axis.windows) - first)
        place = narrow(cell + axis.before)
        lowest = parts(max(place - (axis.kernel - 1) * axis.dilation, 0), axis.stride)
        highest = narrow(min(split(place, axis.stride)[0], axis.windows - 1))
        while lowest <= highest and split(place - lowest * axis.stride, axis.dilation)[1] != 0:
            lowest = narrow(lowest + 1)
        return lowest, parts(max(highest - lowest + 1, 0), axis.shift)

    @device
    def padded_taps(axis: DeviceAxis, window: int) -> int:
        if axis.adaptive:
            return cells_in(axis, window)[1]
        room = axis.size + axis.before + axis.after - window * axis.stride
        return narrow(min(axis.kernel, parts(room, axis.dilation)))

    return AxisFunctions(locate, cells_in, windows_over, padded_taps)


@functools.cache
def folder(wide: bool, visit: Any) -> Any:
    """`fold(grid, place, state, context)`, which runs `visit(state, at, cell, context)` on each
    input cell of the window at `place`, in row-major order."""
    narrow, cells_in = indexing(wide).narrow, axis_functions(wide).cells_in

    @device
    def fold(grid: Grid, place: Any, state: Any, context: Any) -> Any:
        (deep, down, across), (plane, d, h, w, channel) = grid.axes, place
        d, slabs = cells_in(deep, d)
        h, rows = cells_in(down, h)
        w, cells = cells_in(across, w)
        base = narrow(plane * deep.size * down.size * across.size * grid.inner + channel)
        for i in range(slabs):
            for j in range(rows):
                cell = narrow(
                    ((d + i * deep.dilation) * down.size + h + j * down.dilation) * across.size + w
                )
                for _ in range(cells):
                    state = visit(state, narrow(base + cell * grid.inner), cell, context)
                    cell = narrow(cell + across.dilation)
        return state

    return fold


def cell_kernel(wide: bool, work: Any, long: bool, term: Any, finish: Any) -> Callable[..., None]:
    """A kernel in which a thread sums over the windows that hold its cell, in a fixed order.

    `term(plan, pointers, number, cell, at, window)` has the thread's number, its `(plane, d, h,
    w, channel)`, a window's flat position, and that window's `(d, h, w)`.
    `finish(plan, pointers, number, total)` writes the result.
    """
    narrow, (locate, _, windows_over, _) = indexing(wide).narrow, axis_functions(wide)
    add, settle = summing(work, long)

    @device
    def run(plan: Any, pointers: Any, number: int) -> None:
        grid = plan.grid
        deep, down, across = grid.axes
        cell = locate(number, grid.inner, deep.size, down.size, across.size)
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
                    at = narrow((row * across.windows + window[2]) * grid.inner + cell[4])
                    total, error = add(total, error, term(plan, pointers, number, cell, at, window))
        finish(plan, pointers, number, settle(total, error))

    return each_thread(wide, run)
