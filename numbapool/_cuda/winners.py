"""Send each window's gradient to the cell that won it.

Where windows overlap, they add atomically. Elsewhere, and in a fixed order, a thread asks the
windows over its cell, and writes that cell once.
"""

from typing import Any, NamedTuple

import numpy as np

from .._backend import Array, Refusal
from .._geometry.axes import Axis, most_windows
from .._geometry.dtypes import INT64, is_half
from .._geometry.padding import repeats
from .._geometry.spans import empty
from .._geometry.windows import Window
from . import sizes
from .indexed import scatter
from .memory.cellwise import clear
from .numbers import Base, Build, base_of, indexing, reader, scalar_type, writer
from .runtime.threads import Each, each_thread, launch_each
from .runtime.toolkit import carray, cuda, device
from .windows import Grid, axis_functions, cell_grid, cell_kernel, window_grid


class Disjoint(NamedTuple):
    grid: Grid
    strides: tuple[Base, ...]


class Strays(NamedTuple):
    grid: Grid
    height: Base
    width: Base
    cells: int


def _is_disjoint(axis: Axis) -> bool:
    return not axis.adaptive and (axis.kernel - 1) * axis.dilation < axis.stride


def _disjoint_kernel(build: Build) -> Any:
    (narrow, _, split, _, _), locate = indexing(build.wide), axis_functions(build.wide).locate
    work = scalar_type(build.dtypes[2])
    read, write = reader(build.dtypes[1], work), writer(build.dtypes[2])

    @device
    def run(plan: Disjoint, pointers: Any, number: int) -> None:
        (deep, down, across), value = plan.grid.axes, work(0)
        plane, d, h, w, channel = locate(number, plan.grid.inner, plan.grid.counts)
        i = split(d + deep.before, plan.strides[0])[0]
        j = split(h + down.before, plan.strides[1])[0]
        k = split(w + across.before, plan.strides[2])[0]
        if (i < deep.windows) & (j < down.windows) & (k < across.windows):
            window = ((plane * deep.windows + i) * down.windows + j) * across.windows + k
            at, cell = narrow(window * plan.grid.inner.size + channel), (d * down.size + h)
            grad, winner = read(pointers[1], at), np.int64(pointers[0][at])
            value = grad if winner == narrow(cell * across.size + w) else value
        write(pointers[2], number, value)

    return each_thread(build.wide, run)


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
        strides = tuple(base_of(axis.stride) for axis in window.axes)
        launch_each(_disjoint_kernel, (), Disjoint(cell_grid(window), strides), indices, grad, out)
    elif fixed or terms == 1 or is_half(out.dtype) or terms > sizes.SHORT_SUM:
        flags = (terms > sizes.SHORT_SUM,)
        launch_each(_winners_kernel, flags, Each(cell_grid(window)), indices, grad, out)
    else:
        scatter(grad, indices, out, window.planes, terms, False, refuse)
        return
    if refuse:  # those kernels look for a cell in its own windows alone
        check_windows(indices, window, refuse)
