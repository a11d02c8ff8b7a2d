"""`unfold`, and its transpose `fold`."""

from typing import Any, NamedTuple

from .._backend import Array
from .._geometry.axes import kernel_of, most_windows, windows_of
from .._geometry.convolution import Conv, depthwise_window
from .._geometry.shapes import volume
from . import sizes
from .numbers import Base, Build, base_of, indexing, reader, scalar_type, writer
from .runtime.threads import each_thread, launch_each
from .runtime.toolkit import device
from .windows import Grid, axis_functions, cell_grid, cell_kernel, tap_finder, window_grid


class Patches(NamedTuple):
    """Patches are `(plane, tap, window)`, or if channels-last `(plane, window, channel, tap)`."""

    grid: Grid
    taps: Base
    windows: Base
    kernel: tuple[Base, ...]


def _unfold_kernel(build: Build, channels_last: bool) -> Any:
    split = indexing(build.wide).split
    locate = axis_functions(build.wide).locate
    work = scalar_type(build.dtypes[1])
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])

    @device
    def run(plan: Patches, pointers: Any, number: int) -> None:
        (deep, down, across), inner = plan.grid.axes, plan.grid.inner.size
        if channels_last:
            pooled, tap = split(number, plan.taps)
        else:
            rest, window = split(number, plan.windows)
            plane, tap = split(rest, plan.taps)
            pooled = plane * plan.windows.size + window
        plane, d, h, w, channel = locate(pooled, plan.grid.inner, plan.grid.counts)
        rest, k = split(tap, plan.kernel[2])
        i, j = split(rest, plan.kernel[1])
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


def _fold_kernel(build: Build, channels_last: bool, long: bool) -> Any:
    tap_of, work = tap_finder(build.wide), scalar_type(build.dtypes[1])
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])

    @device
    def term(plan: Patches, pointers: Any, number: int, cell: Any, at: int, window: Any) -> Any:
        tap, taps = tap_of(plan.grid, cell, window), plan.taps.size
        if channels_last:
            return read(pointers[0], at * taps + tap)
        return read(pointers[0], at + (cell[0] * (taps - 1) + tap) * plan.windows.size)

    finish = device(lambda plan, pointers, number, _, total: write(pointers[1], number, total))
    return cell_kernel(build.wide, work, long, term, finish)


def _patches(conv: Conv, grid: Grid) -> Patches:
    kernel = kernel_of(conv.axes)
    taps, windows = base_of(volume(kernel)), base_of(volume(windows_of(conv.axes)))
    return Patches(grid, taps, windows, tuple(map(base_of, kernel)))


def unfold(x: Array, out: Array, conv: Conv) -> None:
    grid = window_grid(depthwise_window(conv))._replace(threads=out.size)
    launch_each(_unfold_kernel, (conv.channels_last,), _patches(conv, grid), x, out)


def fold(x: Array, out: Array, conv: Conv) -> None:
    flags = conv.channels_last, most_windows(conv.axes) > sizes.SHORT_SUM
    launch_each(_fold_kernel, flags, _patches(conv, cell_grid(depthwise_window(conv))), x, out)
