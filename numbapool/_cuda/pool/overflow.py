"""A mean of finite cells is finite, though their sum may not be.

A thread whose mean is not finite takes it again from cells that shrank by a power of two.
"""

from typing import Any, NamedTuple

from ..._backend import KEEP_NAN, Array
from ..._geometry.axes import shrinking_of
from ..._geometry.windows import Window
from ..numbers import Build, indexing, reader, scalar_type, summing, writer
from ..runtime.threads import each_thread, launch_each
from ..runtime.toolkit import device
from ..windows import Grid, axis_functions, window_grid
from .reductions import Numbers, Total


class Mending(NamedTuple):
    grid: Grid
    numbers: Numbers
    scale: Any


def _kernel(build: Build, total: Total) -> Any:
    narrow, work = indexing(build.wide).narrow, scalar_type(total.work)
    locate, cells_in, _, _ = axis_functions(build.wide)
    read, read_mean = reader(build.dtypes[0], work), reader(build.dtypes[3], work)
    write, finish = writer(build.dtypes[3]), total.steps(*build).finish
    add, settle = summing(work, True)
    skips_nan = total.nan != KEEP_NAN

    @device
    def run(plan: Mending, pointers: Any, number: int) -> None:
        mean = read_mean(pointers[3], number)
        if mean - mean == 0:
            return
        (deep, down, across), inner = plan.grid.axes, plan.grid.inner.size
        plane, d, h, w, channel = locate(number, plan.grid.inner, plan.grid.counts)
        (front, slices), (top, rows) = cells_in(deep, d), cells_in(down, h)
        left, columns = cells_in(across, w)
        sums, error, count = work(0), work(0), narrow(0)
        for i in range(slices):
            for j in range(rows):
                slab = plane * deep.size + front + i * deep.dilation
                row = narrow((slab * down.size + top + j * down.dilation) * across.size + left)
                for k in range(columns):
                    cell = read(pointers[0], narrow((row + k * across.dilation) * inner + channel))
                    if cell == cell:
                        sums, error = add(sums, error, cell * plan.scale)
                        count = narrow(count + 1)
                    elif not skips_nan:
                        return
        state = work(settle(sums, error)), count
        finish(plan.numbers, pointers, number, state, plan.grid.axes, (d, h, w))
        write(pointers[3], number, read_mean(pointers[3], number) / plan.scale)

    return each_thread(build.wide, run)


def mend_means(x: Array, out: Array, window: Window, total: Total, numbers: Numbers) -> None:
    scale = total.work.type(1 / shrinking_of(window.axes))
    launch_each(_kernel, (total,), Mending(window_grid(window), numbers, scale), x, None, None, out)
