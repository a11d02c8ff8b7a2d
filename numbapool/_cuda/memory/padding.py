"""Padding that repeats input cells, and its transpose."""

from typing import Any

from ..._backend import Array
from ..._geometry.axes import Axis, only_copies, sizes_of, with_copies
from ..._geometry.padding import CIRCULAR, REPLICATE, SYMMETRIC
from ..._geometry.shapes import volume
from ..._geometry.spans import as_unsigned
from ..._geometry.windows import Window
from ..numbers import Build, indexing, reader, scalar_type, summing, writer
from ..runtime.threads import Each, each_thread, launch_each
from ..runtime.toolkit import device
from ..windows import Grid, axis_functions, cell_grid, grid_of


def repeating(wide: bool) -> Any:
    narrow, _, _, divide, _ = indexing(wide)

    @device
    def repeated(axis: Axis, place: int) -> int:
        """The cell that a place of the padded axis takes its value from."""
        cell, size, mode = narrow(place - axis.before), axis.size, axis.mode
        if 0 <= cell < size:
            return cell
        if mode == REPLICATE or size == 1:
            return narrow(0 if cell < 0 else size - 1)
        if mode == CIRCULAR and cell < 0:
            return narrow(size - 1 - divide(-cell - 1, size)[1])
        if mode == CIRCULAR:
            return divide(cell, size)[1]
        twice = narrow(mode == SYMMETRIC)
        period = narrow(2 * (size - 1 + twice))
        folded = divide(-cell - twice if cell < 0 else cell, period)[1]
        return folded if folded < size else narrow(period - twice - folded)

    return repeated


@device
def _padded(axis: Axis) -> int:
    return axis.before + axis.size + axis.after


def _pad_kernel(build: Build) -> Any:
    locate, repeated = axis_functions(build.wide).locate, repeating(build.wide)

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
        (deep, down, across), inner = plan.grid.axes, plan.grid.inner.size
        plane, d, h, w, channel = locate(number, plan.grid.inner, plan.grid.counts)
        slab = plane * deep.size + repeated(deep, d)
        row = slab * down.size + repeated(down, h)
        cell = row * across.size + repeated(across, w)
        pointers[1][number] = pointers[0][cell * inner + channel]

    return each_thread(build.wide, run)


def _unpad_kernel(build: Build) -> Any:
    locate = axis_functions(build.wide).locate
    repeated = repeating(build.wide)
    work = scalar_type(build.dtypes[1])
    read = reader(build.dtypes[0], work)
    write = writer(build.dtypes[1])
    add, settle = summing(work, True)

    @device
    def copy_of(axis: Axis, cell: int, number: int) -> int:
        """The `number`-th place that might repeat `cell`, or -1 if it does not."""
        if number == 0:
            return cell + axis.before
        place = number - 1 if number <= axis.before else number - 1 + axis.size
        return place if repeated(axis, place) == cell else -1

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
        deep, down, across = plan.grid.axes
        inner = plan.grid.inner.size
        total = work(0)
        error = work(0)
        plane, d, h, w, channel = locate(number, plan.grid.inner, plan.grid.counts)
        for i in range(1 + deep.before + deep.after):
            slab = copy_of(deep, d, i)
            for j in range(1 + down.before + down.after if slab >= 0 else 0):
                row = copy_of(down, h, j)
                for k in range(1 + across.before + across.after if row >= 0 else 0):
                    cell = copy_of(across, w, k)
                    if cell >= 0:
                        line = (plane * _padded(deep) + slab) * _padded(down) + row
                        at = line * _padded(across) + cell
                        total, error = add(total, error, read(pointers[0], at * inner + channel))
        write(pointers[1], number, settle(total, error))

    return each_thread(build.wide, run)


def _index_kernel(build: Build) -> Any:
    (narrow, _, split, _, _), repeated = indexing(build.wide), repeating(build.wide)

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
        (deep, down, across), counts = plan.grid.axes, plan.grid.counts
        rest, w = split(narrow(pointers[0][number]), counts[2])
        d, h = split(rest, counts[1])
        row = repeated(deep, d) * down.size + repeated(down, h)
        pointers[0][number] = row * across.size + repeated(across, w)

    return each_thread(build.wide, run)


def _bordered(window: Window) -> Window:
    return window._replace(axes=only_copies(window.axes))


def _padded_grid(window: Window) -> Grid:
    sizes = sizes_of(with_copies(window.axes))
    return grid_of(_bordered(window), sizes)._replace(reach=max(volume(sizes), 2 * window.inner))


def pad(x: Array, out: Array, window: Window) -> None:
    launch_each(_pad_kernel, (), Each(_padded_grid(window)), as_unsigned(x), as_unsigned(out))


def pad_adjoint(grad: Array, out: Array, window: Window) -> None:
    launch_each(_unpad_kernel, (), Each(cell_grid(_bordered(window))), grad, out)


def unpad_indices(indices: Array, window: Window) -> None:
    grid = _padded_grid(window)._replace(threads=indices.size)
    launch_each(_index_kernel, (), Each(grid), indices)
