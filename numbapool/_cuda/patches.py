"""`unfold`, and its transpose `fold`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._geometry.axes import Axis, kernel_of, most_windows, windows_of
from .._geometry.convolution import Conv, depthwise_window
from .._geometry.shapes import volume
from . import sizes
from .arrays import View
from .numbers import Build, indexing, reader, scalar_type, writer
from .runtime.session import Session
from .runtime.threads import each_thread, launch_each
from .runtime.toolkit import device
from .windows import Grid, axis_functions, cell_grid, cell_kernel, window_grid


class Patches(NamedTuple):
    """Patches are `(plane, tap, window)`, or if channels-last `(plane, window, channel, tap)`."""

    grid: Grid
    taps: int
    windows: int


def _unfold_kernel(build: Build, channels_last: bool) -> Callable[..., None]:
    split = indexing(build.wide).split
    locate = axis_functions(build.wide).locate
    work = scalar_type(build.dtypes[1])
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])

    @device
    def run(plan: Patches, pointers: Any, number: int) -> None:
        (deep, down, across), inner = plan.grid.axes, plan.grid.inner
        if channels_last:
            pooled, tap = split(number, plan.taps)
        else:
            rest, window = split(number, plan.windows)
            plane, tap = split(rest, plan.taps)
            pooled = plane * plan.windows + window
        plane, d, h, w, channel = locate(pooled, inner, deep.windows, down.windows, across.windows)
        _, i, j, k, _ = locate(tap, 1, deep.kernel, down.kernel, across.kernel)
        slab = d * deep.stride + i * deep.dilation - deep.before
        row = h * down.stride + j * down.dilation - down.before
        cell, value = w * across.stride + k * across.dilation - across.before, work(0)
        if 0 <= slab < deep.size and 0 <= row < down.size and 0 <= cell < across.size:
            value = read(
                pointers[0],
                (((plane * deep.size + slab) * down.size + row) * across.size + cell) * inner
                + channel,
            )
        write(pointers[1], number, value)

    return each_thread(build.wide, run)


def _fold_kernel(build: Build, channels_last: bool, long: bool) -> Callable[..., None]:
    split, work = indexing(build.wide).split, scalar_type(build.dtypes[1])
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])

    @device
    def tap_on(axis: Axis, cell: int, window: int) -> int:
        return split(cell + axis.before - window * axis.stride, axis.dilation)[0]

    @device
    def term(plan: Patches, pointers: Any, number: int, cell: Any, at: int, window: Any) -> Any:
        deep, down, across = plan.grid.axes
        tap = tap_on(deep, cell[1], window[0]) * down.kernel + tap_on(down, cell[2], window[1])
        tap = tap * across.kernel + tap_on(across, cell[3], window[2])
        if channels_last:
            return read(pointers[0], at * plan.taps + tap)
        return read(pointers[0], at + (cell[0] * (plan.taps - 1) + tap) * plan.windows)

    finish = device(lambda plan, pointers, number, total: write(pointers[1], number, total))
    return cell_kernel(build.wide, work, long, term, finish)


def _patches(conv: Conv, grid: Grid) -> Patches:
    return Patches(grid, volume(kernel_of(conv.axes)), volume(windows_of(conv.axes)))


def unfold(gpu: Session, x: View, out: View, conv: Conv) -> None:
    grid = window_grid(depthwise_window(conv))._replace(threads=out.size)
    launch_each(gpu, _unfold_kernel, (conv.channels_last,), _patches(conv, grid), x, out)


def fold(gpu: Session, x: View, out: View, conv: Conv) -> None:
    flags = conv.channels_last, most_windows(conv.axes) > sizes.SHORT_SUM
    launch_each(gpu, _fold_kernel, flags, _patches(conv, cell_grid(depthwise_window(conv))), x, out)
