"""Copies, fills and cell-by-cell arithmetic: a bare device array has none of its own."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._backend import ADD, DIVIDE, MASK, MULTIPLY, SIGN, SUBTRACT
from ..._geometry.arguments import Shape
from ..._geometry.dtypes import FLOAT64
from ..._geometry.windows import Planes
from ..arrays import View
from ..numbers import Build, indexing, reader, scalar_type, signed_by, writer
from ..runtime.session import Session
from ..runtime.threads import Line, each_thread, launch_each
from ..runtime.toolkit import device


class Copy(NamedTuple):
    """`loops` are `(trips, source step, target step)`, the fastest first."""

    grid: Line
    at: int
    to: int
    loops: tuple[tuple[int, int, int], ...]


class Fill(NamedTuple):
    grid: Line
    inner: int
    cells: int


class Scalar(NamedTuple):
    grid: Line
    value: float


def _copy_kernel(build: Build) -> Callable[..., None]:
    (narrow, split, _), (source, target) = indexing(build.wide), build.dtypes[:2]
    read, write = reader(source, scalar_type(target)), writer(target)

    @device
    def run(plan: Copy, pointers: Any, number: int) -> None:
        at, to = narrow(plan.at), narrow(plan.to)
        for trips, step, pitch in plan.loops:
            number, index = split(number, trips)
            at, to = narrow(at + index * step), narrow(to + index * pitch)
        write(pointers[1], to, read(pointers[0], at))

    return each_thread(build.wide, run)


def copy_box(
    gpu: Session,
    source: View,
    at: int,
    steps: Shape,
    target: View,
    to: int,
    pitches: Shape,
    trips: Shape,
) -> None:
    """`target[to + index . pitches] = source[at + index . steps]` for every index below `trips`."""
    loops, count = [(1, 0, 0)], 1
    for size, step, pitch in zip(trips[::-1], steps[::-1], pitches[::-1], strict=True):
        count, (inner, inner_step, inner_pitch) = count * size, loops[-1]
        if inner == 1:
            loops[-1] = size, step, pitch
        elif (step, pitch) == (inner * inner_step, inner * inner_pitch):
            loops[-1] = inner * size, inner_step, inner_pitch
        elif size != 1:
            loops.append((size, step, pitch))
    launch_each(gpu, _copy_kernel, (), Copy(Line(count), at, to, tuple(loops)), source, target)


def copy(gpu: Session, source: View, target: View) -> None:
    """Between arrays of one shape, with any strides."""
    if source.size:
        sides = [
            (*v.spanned(), tuple(s // v.dtype.itemsize for s in v.strides))
            for v in (source, target)
        ]
        copy_box(gpu, *sides[0], *sides[1], source.shape)


def dense(gpu: Session, array: View) -> View:
    if array.steps is None:
        return array
    result = gpu.empty(array.shape, array.dtype)
    copy(gpu, array, result)
    return result


def deliver(gpu: Session, result: View | None, out: Any) -> Any:
    if result is None or out is None:
        return result and result.owner
    if result.owner is not out:
        copy(gpu, result, gpu.view(out))
    return out


def _fill_kernel(build: Build, zeros: bool) -> Callable[..., None]:
    split, work = indexing(build.wide).split, scalar_type(build.dtypes[1])
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])

    @device
    def run(plan: Fill, pointers: Any, number: int) -> None:
        value = (
            work(0)
            if zeros
            else read(pointers[0], split(split(number, plan.inner)[0], plan.cells)[1])
        )
        write(pointers[1], number, value)

    return each_thread(build.wide, run)


def clear(gpu: Session, out: View) -> None:
    words, rest = divmod(out.size * out.dtype.itemsize, 8)
    if not rest and out.address % 8 == 0:  # wider stores
        out = View(out.owner, out.address, (words,), np.dtype("i8"))
    launch_each(gpu, _fill_kernel, (True,), Fill(Line(out.size), 1, 1), out)


def channel_fill(gpu: Session, values: View | None, out: View, planes: Planes) -> None:
    if values is None:
        clear(gpu, out)
    else:
        plan = Fill(Line(out.size), planes.inner, planes.cells)
        launch_each(gpu, _fill_kernel, (False,), plan, values, out)


def _scalar_kernel(build: Build) -> Callable[..., None]:
    @device
    def run(plan: Scalar, pointers: Any, number: int) -> None:
        pointers[0][0] = plan.value

    return each_thread(build.wide, run)


def scalar(gpu: Session, value: float) -> View:
    array = gpu.empty((), FLOAT64)
    launch_each(gpu, _scalar_kernel, (), Scalar(Line(1), value), array)
    return array


def _combine_kernel(build: Build, operation: int) -> Callable[..., None]:
    first, second, out = build.dtypes[:3]
    work = np.float64 if FLOAT64 in build.dtypes else np.float32
    read_first, read_second, write = reader(first, work), reader(second, work), writer(out)

    @device
    def run(plan: Fill, pointers: Any, number: int) -> None:
        value, other = read_first(pointers[0], number), read_second(pointers[1], number)
        if operation == ADD:
            value = value + other
        elif operation == SUBTRACT:
            value = value - other
        elif operation == MULTIPLY:
            value = value * other
        elif operation == DIVIDE:
            value = value / other
        elif operation == MASK:
            value = value if other == other else work(0)
        elif operation == SIGN:
            value = signed_by(value, other, work(0))
        write(pointers[2], number, value)

    return each_thread(build.wide, run)


def combine(gpu: Session, first: View, second: View, out: View, operation: int) -> None:
    launch_each(gpu, _combine_kernel, (operation,), Fill(Line(out.size), 1, 1), first, second, out)
