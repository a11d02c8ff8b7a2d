"""Pooling: a thread for each window, or a team of threads for each large one.

Threads follow the result's order in memory, so they are coalesced in both layouts.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._backend import KEEP_NAN
from ..._geometry.axes import joined, make_axis, most_windows, whole_axis
from ..._geometry.dtypes import precise
from ..._geometry.rounding import ceil_div
from ..._geometry.windows import (
    BY_NOTHING,
    FIXED,
    UNDIVIDED,
    Divisor,
    Planes,
    Window,
    common_divisor,
)
from .. import sizes
from ..arrays import View
from ..memory.cellwise import clear
from ..numbers import Build, indexing, reader, scalar_type, writer
from ..runtime.session import Session
from ..runtime.threads import each_thread, launch_each
from ..runtime.toolkit import cuda, device
from ..windows import Grid, axis_functions, cell_grid, cell_kernel, folder, most_taps, window_grid
from . import reductions


class Pool(NamedTuple):
    grid: Grid
    divisor: int
    team: int  # a power of two


def _thread_kernel(
    build: Build, make_reduction: Callable[..., reductions.Reduction], *flags: Any
) -> Callable[..., None]:
    _, start, visit, _, finish = make_reduction(build, *flags)
    locate, fold = axis_functions(build.wide).locate, folder(build.wide, visit)

    @device
    def run(plan: Pool, pointers: Any, number: int) -> None:
        deep, down, across = plan.grid.axes
        place = locate(number, plan.grid.inner, deep.windows, down.windows, across.windows)
        finish(plan, pointers, number, place, fold(plan.grid, place, start(), pointers))

    return each_thread(build.wide, run)


def _team_kernel(
    build: Build, make_reduction: Callable[..., reductions.Reduction], *flags: Any
) -> Callable[..., None]:
    work, start, visit, merge, finish = make_reduction(build, *flags)
    narrow, split, _ = indexing(build.wide)
    locate, cells_in, _, _ = axis_functions(build.wide)
    threads = sizes.THREADS

    @device
    def share(plan: Pool, pointers: Any, place: Any, member: int) -> Any:
        """Every `team`-th cell of a window."""
        (deep, down, across), state = plan.grid.axes, start()
        d, slabs = cells_in(deep, place[1])
        h, rows = cells_in(down, place[2])
        w, cells = cells_in(across, place[3])
        base = place[0] * deep.size * down.size * across.size * plan.grid.inner + place[4]
        tap = member
        while tap < slabs * rows * cells:
            row, k = (narrow(0), tap) if slabs * rows == 1 else split(tap, cells)
            i, j = split(row, rows)
            cell = narrow(
                ((d + i * deep.dilation) * down.size + h + j * down.dilation) * across.size
                + w
                + k * across.dilation
            )
            state = visit(state, narrow(base + cell * plan.grid.inner), cell, pointers)
            tap = narrow(tap + plan.team)
        return state

    def kernel(plan: Pool, x: Any, out: Any, indices: Any) -> None:
        values = cuda.shared.array(threads, work)
        errors = cuda.shared.array(threads, work)
        companions = cuda.shared.array(threads, narrow)
        me = narrow(cuda.threadIdx.x)
        slots = split(threads, plan.team)[0]
        deep, down, across = plan.grid.axes
        if plan.grid.inner == 1:  # neighbours in memory are in one window
            (slot, member), spacing = split(me, plan.team), narrow(1)
        else:
            (member, slot), spacing = split(me, slots), slots
        number, state = narrow(narrow(cuda.blockIdx.x) * slots + slot), start()
        place = locate(number, plan.grid.inner, deep.windows, down.windows, across.windows)
        if number < plan.grid.threads:
            state = share(plan, (x, out, indices), place, member)
        half = plan.team >> 1
        while half:
            if half <= member < 2 * half:
                values[me], errors[me], companions[me] = state
            cuda.syncthreads()
            if member < half:
                other = me + half * spacing
                state = merge(state, (values[other], errors[other], companions[other]))
            half >>= 1
        if member == 0 and number < plan.grid.threads:
            finish(plan, (x, out, indices), number, place, state)

    return kernel


@functools.lru_cache(sizes.CACHE_ENTRIES)
def _plan(window: Window, divisor: int) -> Pool:
    window = window._replace(axes=joined(window.axes, 2**62))
    grid, taps, team = window_grid(window), most_taps(window.axes), 1
    # Where windows are far apart in a row, lone threads would not be coalesced.
    scattered = (
        window.inner == 1 and window.axes[2].size >= sizes.TEAM_TAPS // 4 * window.axes[2].windows
    )
    while taps >= sizes.TEAM_TAPS and team < sizes.THREADS and 4 * team < taps:
        if grid.threads * team >= sizes.BUSY_THREADS and not (scattered and team < 32):
            break
        team *= 2
    return Pool(grid, divisor, team)


def _reduce(
    gpu: Session, flags: tuple[Any, ...], plan: Pool, x: View, out: View, indices: View
) -> None:
    if plan.team == 1:
        launch_each(gpu, _thread_kernel, flags, plan, x, out, indices)
    else:
        gpu.launch(_team_kernel, flags, plan.grid.threads * plan.team, plan, x, out, indices)


def window_extreme(
    gpu: Session, x: View, out: View, indices: View | None, window: Window, kind: int, skipna: bool
) -> None:
    flags = reductions.extreme, kind, skipna, indices is not None
    _reduce(gpu, flags, _plan(window, 1), x, out, out if indices is None else indices)


def _simplest(window: Window, divisor: Divisor) -> Divisor:
    common = common_divisor(window.axes, divisor)
    return Divisor(FIXED, common) if common and divisor.kind != UNDIVIDED else divisor


def window_sum(
    gpu: Session, x: View, out: View, window: Window, divisor: Divisor, nan: int
) -> None:
    kind, value = _simplest(window, divisor) if nan == KEEP_NAN else divisor
    flags = (
        reductions.total,
        min(kind, FIXED),
        kind != UNDIVIDED,
        nan,
        most_taps(window.axes) > sizes.SHORT_SUM,
    )
    _reduce(gpu, flags, _plan(window, value), x, out, out)


def _spread_kernel(build: Build, kind: int, long: bool) -> Callable[..., None]:
    work = scalar_type(build.dtypes[1])
    divisor = reductions.divisors(build.wide, kind, scalar_type(build.dtypes[1]))
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])

    @device
    def term(plan: Pool, pointers: Any, number: int, cell: Any, at: int, window: Any) -> Any:
        grad = read(pointers[0], at)
        if kind == FIXED:
            return grad
        return grad / divisor(plan, window[0], window[1], window[2])

    @device
    def finish(plan: Pool, pointers: Any, number: int, total: Any) -> None:
        write(pointers[1], number, total / work(plan.divisor) if kind == FIXED else total)

    return cell_kernel(build.wide, work, long, term, finish)


def window_spread(gpu: Session, grad: View, out: View, window: Window, divisor: Divisor) -> None:
    kind, value = _simplest(window, divisor)
    window = window._replace(axes=joined(window.axes, 2**62))
    flags = min(kind, FIXED), most_windows(window.axes) > sizes.SHORT_SUM
    launch_each(gpu, _spread_kernel, flags, Pool(cell_grid(window), value, 1), grad, out)


def sum_axis(gpu: Session, x: View, out: View | None, outer: int, size: int, inner: int) -> View:
    """Sum `(outer, size, inner)` over its middle: in stages if it is long, to keep the GPU busy."""
    block = sizes.SHORT_SUM * (sizes.THREADS if inner == 1 else 1)
    unit, parts, dtype = whole_axis(1), ceil_div(size, block), precise((out or x).dtype)
    axis = whole_axis(size) if parts == 1 else make_axis(size, parts, block, block, 1, 0, 0)
    sums = out if out is not None and parts == 1 else gpu.empty((outer * parts * inner,), dtype)
    window_sum(gpu, x, sums, Window(outer, inner, (unit, unit, axis)), BY_NOTHING, KEEP_NAN)
    return sums if parts == 1 else sum_axis(gpu, sums, out, outer, parts, inner)


def channel_sum(gpu: Session, x: View, out: View, planes: Planes) -> None:
    if x.size == 0:
        clear(gpu, out)
        return
    if planes.inner > 1:
        x = sum_axis(gpu, x, None, planes.outer * planes.cells, planes.inner, 1)
    sum_axis(gpu, x, out, 1, planes.outer, planes.cells)
