"""Send each window's gradient to the cell that won it.

Where windows overlap, they add atomically. Elsewhere, and in a fixed order, a thread asks the
windows over its cell, and writes that cell once.
"""

from typing import Any, NamedTuple

import numpy as np

from .._backend import Array, Refusal
from .._geometry.arguments import Triple
from .._geometry.axes import Axis, most_windows
from .._geometry.dtypes import INT64, is_half
from .._geometry.padding import repeats
from .._geometry.rounding import ceil_div
from .._geometry.spans import empty
from .._geometry.windows import Window
from . import sizes
from .indexed import scatter
from .memory.cellwise import clear
from .numbers import Base, Build, base_of, indexing, pointee_of, reader, scalar_type, writer
from .runtime.intrinsics import moved, runs, unroll_loops
from .runtime.program import aligned
from .runtime.threads import Each, each_thread, launch_each
from .runtime.toolkit import carray, cuda, device
from .windows import Grid, axis_functions, cell_grid, cell_kernel, grid_of, window_grid

_MOST_SPAN = 4


class Disjoint(NamedTuple):
    grid: Grid
    strides: tuple[Base, ...]
    cells: int  # of a plane


class Strays(NamedTuple):
    grid: Grid
    height: Base
    width: Base
    cells: int


def _is_disjoint(axis: Axis) -> bool:
    return not axis.adaptive and (axis.kernel - 1) * axis.dilation < axis.stride


def _placing(wide: bool, span: int) -> Any:
    """Along an axis, gives a thread's first cell and its window."""
    narrow, _, split, _, _ = indexing(wide)

    @device
    def place(axis: Axis, stride: Base, number: int) -> Any:
        if span > 1:
            return narrow(number * span - axis.before), number
        return number, split(number + axis.before, stride)[0]

    return place


def _disjoint_kernel(build: Build, spans: Triple, is_run: bool) -> Any:
    """Along each axis, a thread writes one cell, or the `span` of one stride."""
    (narrow, _, _, _, within), locate = indexing(build.wide), axis_functions(build.wide).locate
    work, stored = scalar_type(build.dtypes[2]), pointee_of(build.dtypes[2]).type
    read, write = reader(build.dtypes[1], work), writer(build.dtypes[2])
    place_deep, place_down, place_across = (_placing(build.wide, span) for span in spans)
    (slabs, rows, cells), store_run = spans, runs(spans[2])[1]

    @device
    def run(plan: Disjoint, pointers: Any, number: int) -> None:
        unroll_loops()
        (deep, down, across), inner = plan.grid.axes, plan.grid.inner.size
        plane, d, h, w, channel = locate(number, plan.grid.inner, plan.grid.counts)
        (d, i), (h, j) = place_deep(deep, plan.strides[0], d), place_down(down, plan.strides[1], h)
        w, k = place_across(across, plan.strides[2], w)
        grad, winner, held = work(0), np.int64(-1), cuda.local.array(cells, stored)
        if (i < deep.windows) & (j < down.windows) & (k < across.windows):
            window = ((plane * deep.windows + i) * down.windows + j) * across.windows + k
            at = narrow(window * inner + channel)
            grad, winner = read(pointers[1], at), np.int64(pointers[0][at])
        out = moved(pointers[2], narrow(plane * plan.cells * inner + channel), 1)
        for row in range(slabs * rows):
            front, top = narrow(d + row // rows), narrow(h + row % rows)
            first = narrow((front * down.size + top) * across.size + w)
            if within(front, deep.size) & within(top, down.size):
                for n in range(cells):
                    value = grad if winner == narrow(first + n) else work(0)
                    if is_run:
                        write(held, n, value)
                    elif within(w + n, across.size):
                        write(moved(out, narrow(first + n), inner), 0, value)
                if is_run:
                    store_run(moved(out, first, 1), held)

    return each_thread(build.wide, run)


def _to_disjoint(grad: Array, indices: Array, out: Array, window: Window) -> None:
    across, spans = window.axes[2], [a.stride if a.stride <= _MOST_SPAN else 1 for a in window.axes]
    is_run = (
        window.inner == 1
        and across.stride in (2, 4)
        and across.stride * out.dtype.itemsize <= sizes.RUN_BYTES
        and across.size % across.stride == across.before == 0
        and aligned(out)
    )
    if window.inner == 1 and not is_run:  # so that neighbouring threads write neighbouring cells
        spans[2] = 1
    counts = (
        ceil_div(axis.size + axis.before, span) if span > 1 else axis.size
        for axis, span in zip(window.axes, spans, strict=True)
    )
    strides = tuple(base_of(axis.stride) for axis in window.axes)
    plan = Disjoint(grid_of(window, counts), strides, window.planes.cells)
    launch_each(_disjoint_kernel, (tuple(spans), is_run), plan, indices, grad, out)


def _winners_kernel(build: Build, long: bool) -> Any:
    work = scalar_type(build.dtypes[2])
    read, write = reader(build.dtypes[1], work), writer(build.dtypes[2])

    @device
    def term(plan: Each, pointers: Any, number: int, cell: Any, at: int, window: Any) -> Any:
        _, down, across = plan.grid.axes
        won = np.int64(pointers[0][at]) == (cell[1] * down.size + cell[2]) * across.size + cell[3]
        return read(pointers[1], at) if won else work(0)

    finish = device(lambda plan, pointers, number, _, total: write(pointers[2], number, total))
    return cell_kernel(build.wide, work, long, term, finish)


def _stray_kernel(build: Build, is_plain: bool) -> Any:
    """Windows are plain if they slide, and have no dilation."""
    narrow, _, split, divide, within = indexing(build.wide)
    locate, cells_in, _, _ = axis_functions(build.wide)

    @device
    def is_tap(axis: Any, window: int, cell: int) -> bool:
        if is_plain:
            return within(cell + axis.before - window * axis.stride, axis.kernel)
        first, taps = cells_in(axis, window)
        tap, rest = divide(max(cell - first, 0), axis.dilation)
        return cell >= first and tap < taps and rest == 0

    @device
    def run(plan: Strays, pointers: Any, number: int) -> None:
        (deep, down, across), index = plan.grid.axes, np.int64(pointers[0][number])
        _, d, h, w, _ = locate(number, plan.grid.inner, plan.grid.counts)
        is_inside = np.uint64(index) < np.uint64(plan.cells)
        line, column = split(narrow(index if is_inside else 0), plan.width)
        front, row = split(line, plan.height)
        if not is_inside:  # it outranks the others
            cuda.atomic.max(carray(pointers[1], 1), 0, np.int64(plan.grid.threads + number + 1))
        elif not (is_tap(deep, d, front) and is_tap(down, h, row) and is_tap(across, w, column)):
            cuda.atomic.max(carray(pointers[1], 1), 0, np.int64(number + 1))

    return each_thread(build.wide, run)


def check_windows(indices: Array, window: Window, refuse: Refusal) -> None:
    _, down, across = window.axes
    plan = Strays(
        window_grid(window), base_of(down.size), base_of(across.size), window.planes.cells
    )
    clear(error := empty((1,), INT64))
    is_plain = all(axis.dilation == 1 and not axis.adaptive for axis in window.axes)
    launch_each(_stray_kernel, (is_plain,), plan, indices, error, refuse=refuse)


def scatter_add(
    grad: Array, indices: Array, out: Array, window: Window, fixed: bool, refuse: Refusal
) -> None:
    terms = most_windows(window.axes)
    if repeats(window.axes):  # a cell's windows are then not side by side
        scatter(grad, indices, out, window.planes, max(terms, 2), fixed, refuse)
        return
    if all(map(_is_disjoint, window.axes)):
        _to_disjoint(grad, indices, out, window)
    elif fixed or terms == 1 or is_half(out.dtype) or terms > sizes.SHORT_SUM:
        flags = (terms > sizes.SHORT_SUM,)
        launch_each(_winners_kernel, flags, Each(cell_grid(window)), indices, grad, out)
    else:
        scatter(grad, indices, out, window.planes, terms, False, refuse)
        return
    if refuse:  # those kernels look for a cell in its own windows alone
        check_windows(indices, window, refuse)
