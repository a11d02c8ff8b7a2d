"""Scatter and gather by flat indices within planes: a thread for each index.

An index outside its plane is skipped, and its position goes to an error word. Where indices
repeat and the last must stay, a first pass elects it by position, with an atomic maximum.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backend import ALL_VALID
from .._geometry.axes import most_windows
from .._geometry.dtypes import FLOAT16, FLOAT64, INT64, Dtype
from .._geometry.windows import Planes, Window, planes_of
from . import sizes
from .arrays import View
from .cellwise import clear, copy
from .numbers import Build, computed_as, indexing, reader, writer
from .session import Session
from .threads import Line, each_thread, launch_each
from .toolkit import carray, cooperative, cuda, device
from .windows import Grid, cell_grid, cell_kernel


class Picks(NamedTuple):
    grid: Line
    planes: Planes


class Cells(NamedTuple):
    grid: Grid


def _store(build: Build) -> Any:
    read, write = reader(build.dtypes[1], computed_as(build.dtypes[2])), writer(build.dtypes[2])
    return device(lambda x, out, elected, size, number, pick, at: write(out, at, read(x, number)))


def _add(build: Build) -> Any:
    read = reader(build.dtypes[1], computed_as(build.dtypes[2]))

    @cooperative
    def add(x: Any, out: Any, elected: Any, size: int, number: int, pick: int, at: int) -> None:
        cuda.atomic.add(carray(out, size), at, read(x, number))

    return add


def _elect(build: Build) -> Any:
    rank = computed_as(build.dtypes[3])

    @cooperative
    def elect(x: Any, out: Any, elected: Any, size: int, number: int, pick: int, at: int) -> None:
        cuda.atomic.max(carray(elected, size), at, rank(pick + 1))

    return elect


def _read(build: Build, last_only: bool = False) -> Any:
    work = computed_as(build.dtypes[2])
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
    work = computed_as(build.dtypes[2])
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
    check: bool,
    indices: View,
    *arrays: View,
) -> Callable[[], int]:
    """Launch `action` on `x, out, elected`. The result waits, if `check`, for a bad position."""
    error = gpu.scratch(1, INT64) if check else View(None, 0, (0,), INT64)
    clear(gpu, error)
    arrays = (*arrays, *[indices] * 3)[:3]
    gpu.launch(
        _pick_kernel,
        (action, check),
        indices.size,
        Picks(Line(indices.size), planes),
        indices,
        *arrays,
        error,
    )
    return lambda: gpu.item(error, 0) - 1 if check else ALL_VALID


def _winners_kernel(build: Build, long: bool) -> Callable[..., None]:
    work = computed_as(build.dtypes[2])
    read, write = reader(build.dtypes[1], work), writer(build.dtypes[2])

    @device
    def term(plan: Cells, pointers: Any, number: int, cell: Any, at: int, window: Any) -> Any:
        _, down, across = plan.grid.axes
        won = np.int64(pointers[0][at]) == (cell[1] * down.size + cell[2]) * across.size + cell[3]
        return read(pointers[1], at) if won else work(0)

    finish = device(lambda plan, pointers, number, total: write(pointers[2], number, total))
    return cell_kernel(build.wide, work, long, term, finish)


def scatter_add(
    gpu: Session, grad: View, indices: View, out: View, window: Window, fixed: bool, check: bool
) -> int:
    planes, terms = planes_of(window), most_windows(window.axes)
    if terms > 1 and (fixed or terms > sizes.SHORT_SUM or out.dtype == FLOAT16):
        launch_each(
            gpu,
            _winners_kernel,
            (terms > sizes.SHORT_SUM,),
            Cells(cell_grid(window)),
            indices,
            grad,
            out,
        )
        return _for_each_index(gpu, _only_check, planes, True, indices)() if check else ALL_VALID
    clear(gpu, out)
    return _for_each_index(gpu, _add if terms > 1 else _store, planes, check, indices, grad, out)()


def _elected(
    gpu: Session, indices: View, planes: Planes, check: bool
) -> tuple[View, Callable[[], int]]:
    """For each cell, one more than the last pick that indexes it, or 0."""
    dtype = np.dtype("i4" if planes.picks < sizes.NARROW_EXTENT else "i8")
    elected = gpu.scratch(planes.outer * planes.cells * planes.inner, dtype)
    clear(gpu, elected)
    return elected, _for_each_index(gpu, _elect, planes, check, indices, indices, indices, elected)


def _fetch_kernel(build: Build) -> Callable[..., None]:
    split, work = indexing(build.wide).split, computed_as(build.dtypes[2])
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
    split, read = indexing(build.wide).split, reader(build.dtypes[1], computed_as(build.dtypes[2]))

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
    add: bool,
    fixed: bool,
    check: bool,
) -> int:
    if not add:
        elected, bad = _elected(gpu, indices, planes, check)
        launch_each(gpu, _fetch_kernel, (), Picks(Line(out.size), planes), elected, x, out)
        return bad()
    dtype = _sum_dtype(out.dtype, planes.picks)
    sums = out if dtype == out.dtype else gpu.empty(gpu.name, out.shape, dtype)
    clear(gpu, sums)
    if fixed and dtype.kind == "f":
        launch_each(
            gpu,
            _in_order_kernel,
            (),
            Picks(Line(planes.outer * planes.inner), planes),
            indices,
            x,
            sums,
        )
        bad = _for_each_index(gpu, _only_check, planes, check, indices)
    else:
        bad = _for_each_index(gpu, _add, planes, check, indices, x, sums)
    if sums is not out:
        copy(gpu, sums, out)
    return bad()


def gather(
    gpu: Session, x: View, indices: View, out: View, planes: Planes, last_only: bool, check: bool
) -> int:
    if not last_only:
        return _for_each_index(gpu, _read, planes, check, indices, x, out)()
    elected = _elected(gpu, indices, planes, False)[0]
    return _for_each_index(gpu, _read_elected, planes, check, indices, x, out, elected)()
