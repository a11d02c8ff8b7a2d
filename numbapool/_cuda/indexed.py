"""Scatter and gather by flat indices within planes: a thread for each index.

An index outside its plane is skipped, and its position goes to an error word. Where indices
repeat and the last must stay, a first pass elects it by position, with an atomic maximum.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backend import Refusal
from .._geometry.axes import most_windows
from .._geometry.dtypes import FLOAT16, FLOAT64, INT64, Dtype
from .._geometry.windows import Planes, Window
from . import sizes
from .arrays import View
from .memory.cellwise import clear, copy
from .numbers import Build, indexing, reader, scalar_type, writer
from .runtime.session import Session
from .runtime.threads import Line, each_thread, launch_each
from .runtime.toolkit import carray, cooperative, cuda, device
from .windows import Grid, cell_grid, cell_kernel


class Picks(NamedTuple):
    grid: Line
    planes: Planes


class Cells(NamedTuple):
    grid: Grid


def _store(build: Build) -> Any:
    read, write = reader(build.dtypes[1], scalar_type(build.dtypes[2])), writer(build.dtypes[2])
    return device(lambda x, out, elected, size, number, pick, at: write(out, at, read(x, number)))


def _add(build: Build) -> Any:
    read = reader(build.dtypes[1], scalar_type(build.dtypes[2]))

    @cooperative
    def add(x: Any, out: Any, elected: Any, size: int, number: int, pick: int, at: int) -> None:
        cuda.atomic.add(carray(out, size), at, read(x, number))

    return add


def _elect(build: Build) -> Any:
    rank = scalar_type(build.dtypes[3])

    @cooperative
    def elect(x: Any, out: Any, elected: Any, size: int, number: int, pick: int, at: int) -> None:
        cuda.atomic.max(carray(elected, size), at, rank(pick + 1))

    return elect


def _read(build: Build, last_only: bool = False) -> Any:
    work = scalar_type(build.dtypes[2])
    read, write = reader(build.dtypes[1], work), writer(build.dtypes[2])

    @device
    def copy_out(
        x: Any, out: Any, elected: Any, size: int, number: int, pick: int, at: int
    ) -> None:
        write(out, number, work(0) if last_only and elected[at] != pick + 1 else read(x, at))

    return copy_out


def _read_elected(build: Build) -> Any:
    return _read(build, True)


def _only_check(build: Build) -> Any:
    return device(lambda x, out, elected, size, number, pick, at: None)


def _pick_kernel(
    build: Build, make_action: Callable[[Build], Any], reports: bool
) -> Callable[..., None]:
    (narrow, split, thread), threads, act = indexing(build.wide), sizes.THREADS, make_action(build)
    gathers = make_action in (_read, _read_elected)
    work = scalar_type(build.dtypes[2])
    write = writer(build.dtypes[2])

    def kernel(plan: Picks, indices: Any, x: Any, out: Any, elected: Any, error: Any) -> None:
        number = thread(cuda.blockIdx.x, threads, cuda.threadIdx.x)
        outer, inner, picks, cells = plan.planes
        if number >= plan.grid.threads:
            return
        rest, channel = split(number, inner)
        plane, pick = split(rest, picks)
        index = np.int64(indices[number])
        if 0 <= index < cells:
            at = narrow((plane * cells + narrow(index)) * inner + channel)
            act(x, out, elected, outer * cells * inner, number, pick, at)
            return
        if reports:
            cuda.atomic.max(carray(error, 1), 0, np.int64(number + 1))
        if gathers:
            write(out, number, work(0))

    return kernel


def _for_each_index(
    gpu: Session,
    action: Callable[[Build], Any],
    planes: Planes,
    refuse: Refusal,
    indices: View,
    *arrays: View,
) -> None:
    """Launch `action` on `x, out, elected`. To be able to `refuse`, it waits."""
    error = gpu.empty((1,), INT64) if refuse else View(None, 0, (0,), INT64)
    clear(gpu, error)
    arrays, plan = (*arrays, *[indices] * 3)[:3], Picks(Line(indices.size), planes)
    gpu.launch(_pick_kernel, (action, bool(refuse)), indices.size, plan, indices, *arrays, error)
    gpu.refuse_flagged(error, indices, refuse)


def _winners_kernel(build: Build, long: bool) -> Callable[..., None]:
    work = scalar_type(build.dtypes[2])
    read, write = reader(build.dtypes[1], work), writer(build.dtypes[2])

    @device
    def term(plan: Cells, pointers: Any, number: int, cell: Any, at: int, window: Any) -> Any:
        _, down, across = plan.grid.axes
        won = np.int64(pointers[0][at]) == (cell[1] * down.size + cell[2]) * across.size + cell[3]
        return read(pointers[1], at) if won else work(0)

    finish = device(lambda plan, pointers, number, total: write(pointers[2], number, total))
    return cell_kernel(build.wide, work, long, term, finish)


def scatter_add(
    gpu: Session, grad: View, indices: View, out: View, window: Window, fixed: bool, refuse: Refusal
) -> None:
    terms = most_windows(window.axes)
    if terms > 1 and (fixed or terms > sizes.SHORT_SUM or out.dtype == FLOAT16):
        flags = (terms > sizes.SHORT_SUM,)
        launch_each(gpu, _winners_kernel, flags, Cells(cell_grid(window)), indices, grad, out)
        if refuse:
            _for_each_index(gpu, _only_check, window.planes, refuse, indices)
    else:
        clear(gpu, out)
        _for_each_index(
            gpu, _add if terms > 1 else _store, window.planes, refuse, indices, grad, out
        )


def _elected(gpu: Session, indices: View, planes: Planes, refuse: Refusal) -> View:
    """For each cell, one more than the last pick that indexes it, or 0."""
    dtype = np.dtype("i4" if planes.picks < sizes.NARROW_EXTENT else "i8")
    elected = gpu.empty((planes.outer * planes.cells * planes.inner,), dtype)
    clear(gpu, elected)
    _for_each_index(gpu, _elect, planes, refuse, indices, indices, indices, elected)
    return elected


def _fetch_kernel(build: Build) -> Callable[..., None]:
    split, work = indexing(build.wide).split, scalar_type(build.dtypes[2])
    read, write = reader(build.dtypes[1], work), writer(build.dtypes[2])

    @device
    def run(plan: Picks, pointers: Any, number: int) -> None:
        (_, inner, picks, cells), pick, value = plan.planes, pointers[0][number], work(0)
        if pick:
            rest, channel = split(number, inner)
            value = read(pointers[1], (split(rest, cells)[0] * picks + pick - 1) * inner + channel)
        write(pointers[2], number, value)

    return each_thread(build.wide, run)


def _in_order_kernel(build: Build) -> Callable[..., None]:
    """A thread for each plane: arbitrary indices allow no other fixed order without a sort."""
    split, read = indexing(build.wide).split, reader(build.dtypes[1], scalar_type(build.dtypes[2]))

    @device
    def run(plan: Picks, pointers: Any, number: int) -> None:
        _, inner, picks, cells = plan.planes
        plane, channel = split(number, inner)
        for pick in range(picks):
            at = (plane * picks + pick) * inner + channel
            index = np.int64(pointers[0][at])
            if 0 <= index < cells:
                pointers[2][(plane * cells + index) * inner + channel] += read(pointers[1], at)

    return each_thread(build.wide, run)


def _sum_dtype(dtype: Dtype, terms: int) -> Dtype:
    return FLOAT64 if dtype.kind == "f" and (terms > sizes.SHORT_SUM or dtype == FLOAT16) else dtype


def scatter(
    gpu: Session,
    x: View,
    indices: View,
    out: View,
    planes: Planes,
    terms: int,
    fixed: bool,
    refuse: Refusal,
) -> None:
    if terms == 1:
        elected = _elected(gpu, indices, planes, refuse)
        launch_each(gpu, _fetch_kernel, (), Picks(Line(out.size), planes), elected, x, out)
        return
    dtype = _sum_dtype(out.dtype, terms)
    sums = out if dtype == out.dtype else gpu.empty(out.shape, dtype)
    clear(gpu, sums)
    if fixed and dtype.kind == "f":
        plan = Picks(Line(planes.outer * planes.inner), planes)
        launch_each(gpu, _in_order_kernel, (), plan, indices, x, sums)
        if refuse:
            _for_each_index(gpu, _only_check, planes, refuse, indices)
    else:
        _for_each_index(gpu, _add, planes, refuse, indices, x, sums)
    if sums is not out:
        copy(gpu, sums, out)


def gather(
    gpu: Session,
    x: View,
    indices: View,
    out: View,
    planes: Planes,
    last_only: bool,
    refuse: Refusal,
) -> None:
    if last_only:
        elected = _elected(gpu, indices, planes, None)
        _for_each_index(gpu, _read_elected, planes, refuse, indices, x, out, elected)
    else:
        _for_each_index(gpu, _read, planes, refuse, indices, x, out)
