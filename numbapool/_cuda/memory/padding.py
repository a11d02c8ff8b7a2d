"""Padding that repeats input cells, and its transpose."""

from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.axes import Axis
from ..._geometry.padding import CIRCULAR, REPLICATE
from ..._geometry.windows import Window
from ..numbers import Build, indexing, reader, scalar_type, summing, writer
from ..runtime.threads import each_thread, launch_each
from ..runtime.toolkit import device
from ..windows import Grid, axis_functions, cell_grid, grid_of


class Pad(NamedTuple):
    grid: Grid
    mode: int


def _repeating(wide: bool) -> Any:
    narrow, _, _, divide, _ = indexing(wide)

    @device
    def repeated(axis: Axis, place: int, mode: int) -> int:
        """The cell that a place of the padded axis takes its value from."""
        cell, size = narrow(place - axis.before), axis.size
        if 0 <= cell < size:
            return cell
        if mode == REPLICATE or size == 1:
            return narrow(0 if cell < 0 else size - 1)
        if mode == CIRCULAR and cell < 0:
            return narrow(size - 1 - divide(-cell - 1, size)[1])
        if mode == CIRCULAR:
            return divide(cell, size)[1]
        folded = divide(abs(cell), 2 * size - 2)[1]
        return folded if folded < size else narrow(2 * size - 2 - folded)

    return repeated


@device
def _padded(axis: Axis) -> int:
    return axis.before + axis.size + axis.after


def _pad_kernel(build: Build) -> Any:
    locate, repeated = axis_functions(build.wide).locate, _repeating(build.wide)

    @device
    def run(plan: Pad, pointers: Any, number: int) -> None:
        (deep, down, across), inner = plan.grid.axes, plan.grid.inner.size
        plane, d, h, w, channel = locate(number, plan.grid.inner, plan.grid.counts)
        slab = plane * deep.size + repeated(deep, d, plan.mode)
        row = slab * down.size + repeated(down, h, plan.mode)
        cell = row * across.size + repeated(across, w, plan.mode)
        pointers[1][number] = pointers[0][cell * inner + channel]

    return each_thread(build.wide, run)


def _unpad_kernel(build: Build) -> Any:
    locate = axis_functions(build.wide).locate
    repeated = _repeating(build.wide)
    work = scalar_type(build.dtypes[1])
    read = reader(build.dtypes[0], work)
    write = writer(build.dtypes[1])
    add, settle = summing(work, True)

    @device
    def copy_of(axis: Axis, cell: int, number: int, mode: int) -> int:
        """The `number`-th place that might repeat `cell`, or -1 if it does not."""
        if number == 0:
            return cell + axis.before
        place = number - 1 if number <= axis.before else number - 1 + axis.size
        return place if repeated(axis, place, mode) == cell else -1

    @device
    def run(plan: Pad, pointers: Any, number: int) -> None:
        deep, down, across = plan.grid.axes
        inner = plan.grid.inner.size
        total = work(0)
        error = work(0)
        plane, d, h, w, channel = locate(number, plan.grid.inner, plan.grid.counts)
        for i in range(1 + deep.before + deep.after):
            slab = copy_of(deep, d, i, plan.mode)
            for j in range(1 + down.before + down.after if slab >= 0 else 0):
                row = copy_of(down, h, j, plan.mode)
                for k in range(1 + across.before + across.after if row >= 0 else 0):
                    cell = copy_of(across, w, k, plan.mode)
                    if cell >= 0:
                        line = (plane * _padded(deep) + slab) * _padded(down) + row
                        at = line * _padded(across) + cell
                        total, error = add(total, error, read(pointers[0], at * inner + channel))
        write(pointers[1], number, settle(total, error))

    return each_thread(build.wide, run)


def pad(x: Array, out: Array, window: Window, mode: int) -> None:
    grid = grid_of(window, (axis.before + axis.size + axis.after for axis in window.axes))
    launch_each(_pad_kernel, (), Pad(grid, mode), x, out)


def pad_adjoint(grad: Array, out: Array, window: Window, mode: int) -> None:
    launch_each(_unpad_kernel, (), Pad(cell_grid(window), mode), grad, out)
