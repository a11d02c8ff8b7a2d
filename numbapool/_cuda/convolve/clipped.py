"""The input gradient from exactly each cell's own terms, where its phases would be too many."""

from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.axes import kernel_of, windows_of
from ..._geometry.convolution import Conv, depthwise_window
from ..._geometry.shapes import volume
from ..numbers import Base, Build, base_of, indexing, reader, scalar_type, summing, writer
from ..runtime.threads import launch_each
from ..runtime.toolkit import device
from ..windows import Grid, cell_grid, cell_kernel, tap_finder


class Clipped(NamedTuple):
    grid: Grid
    planes: Base  # of the input, in one image
    channels: Base
    groups: int
    filters: int
    taps: int
    windows: int
    channels_last: bool
    own: int  # 0 if the groups share a bare filter, or else 1
    biased: bool


def _kernel(build: Build) -> Any:
    (narrow, _, split, _, _), tap_of = indexing(build.wide), tap_finder(build.wide)
    work, write = scalar_type(build.dtypes[3]), writer(build.dtypes[3])
    read_grad, read_weight, read_bias = (reader(dtype, work) for dtype in build.dtypes[:3])
    add, settle = summing(work, True)

    @device
    def term(plan: Clipped, pointers: Any, number: int, cell: Any, at: int, window: Any) -> Any:
        _, down, across = plan.grid.axes
        image, plane = split(cell[0] * plan.grid.inner.size + cell[4], plan.planes)
        (group, channel), planes = split(plane, plan.channels), plan.groups * plan.filters
        pixel = (window[0] * down.windows + window[1]) * across.windows + window[2]
        pixel_step, step = (planes, 1) if plan.channels_last else (1, plan.windows)
        tap, total, error = tap_of(plan.grid, cell, window), work(0), work(0)
        for own in range(group * plan.filters, (group + 1) * plan.filters):
            at = narrow(image * planes * plan.windows + pixel * pixel_step + own * step)
            to = narrow((plan.own * own * plan.channels.size + channel) * plan.taps + tap)
            total, error = add(
                total, error, read_grad(pointers[0], at) * read_weight(pointers[1], to)
            )
        return settle(total, error)

    @device
    def finish(plan: Clipped, pointers: Any, number: int, cell: Any, total: Any) -> None:
        if plan.biased:
            plane = split(cell[0] * plan.grid.inner.size + cell[4], plan.planes)[1]
            total += read_bias(pointers[2], plan.own * plane)
        write(pointers[3], number, total)

    return cell_kernel(build.wide, work, True, term, finish)


def input_gradient(conv: Conv, grad: Array, weight: Array, bias: Array | None, out: Array) -> None:
    planes = base_of(conv.groups * conv.channels), base_of(conv.channels), conv.groups, conv.filters
    counts = volume(kernel_of(conv.axes)), volume(windows_of(conv.axes))
    flags: Any = conv.channels_last, int(not conv.bare), bool(bias)
    plan = Clipped(cell_grid(depthwise_window(conv)), *planes, *counts, *flags)
    launch_each(_kernel, (), plan, grad, weight, bias or out, out)
