"""Copies, fills and cell-by-cell arithmetic: a bare device array has none of its own."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._backend import ADD, DIVIDE, MASK, MULTIPLY, SIGN, SUBTRACT, Array
from ..._geometry.arguments import Shape
from ..._geometry.dtypes import FLOAT64
from ..._geometry.rounding import ceil_div
from ..._geometry.spans import empty
from ..._geometry.windows import Planes
from ..numbers import Base, Build, base_of, indexing, reader, scalar_type, signed_by, writer
from ..runtime.threads import Each, Line, each_thread, launch_each
from ..runtime.toolkit import device

_CLEARED = 4  # by a thread


class Copy(NamedTuple):
    """`loops` are `(trips, source step, target step)`, the fastest first."""

    grid: Line
    at: int
    to: int
    loops: tuple[tuple[Base, int, int], ...]


class Fill(NamedTuple):
    grid: Line
    inner: Base
    cells: Base


class Clear(NamedTuple):
    grid: Line
    size: int


class Scalar(NamedTuple):
    grid: Line
    value: float


def _copy_kernel(build: Build) -> Any:
    (narrow, _, split, _, _), (source, target) = indexing(build.wide), build.dtypes[:2]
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
    source: tuple[Array, int, Shape], target: tuple[Array, int, Shape], trips: Shape
) -> None:
    """A side `(array, at, steps)` has the cell `at + index . steps` for an index below `trips`."""
    (_, at, steps), (_, to, pitches) = source, target
    loops, count = [(1, 0, 0)], 1
    for size, step, pitch in zip(trips[::-1], steps[::-1], pitches[::-1], strict=True):
        count, (inner, inner_step, inner_pitch) = count * size, loops[-1]
        if inner == 1:
            loops[-1] = size, step, pitch
        elif (step, pitch) == (inner * inner_step, inner * inner_pitch):
            loops[-1] = inner * size, inner_step, inner_pitch
        elif size != 1:
            loops.append((size, step, pitch))
    plan = Copy(Line(count), at, to, tuple((base_of(size), *rest) for size, *rest in loops))  # type: ignore[misc]
    launch_each(_copy_kernel, (), plan, source[0], target[0])


def convert(source: Array, target: Array) -> None:
    copy_box((source, 0, (1,)), (target, 0, (1,)), (source.size,))


def _fill_kernel(build: Build) -> Any:
    split, work = indexing(build.wide).split, scalar_type(build.dtypes[1])
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])

    @device
    def run(plan: Fill, pointers: Any, number: int) -> None:
        cell = split(split(number, plan.inner)[0], plan.cells)[1]
        write(pointers[1], number, read(pointers[0], cell))

    return each_thread(build.wide, run)


def _clear_kernel(build: Build) -> Any:
    @device
    def run(plan: Clear, pointers: Any, number: int) -> None:
        for n in range(_CLEARED):
            if number + n * plan.grid.threads < plan.size:
                pointers[0][number + n * plan.grid.threads] = 0

    return each_thread(build.wide, run)


def clear(out: Array) -> None:
    bits = replace(out, dtype=np.dtype(f"u{out.dtype.itemsize}"))
    launch_each(_clear_kernel, (), Clear(Line(ceil_div(out.size, _CLEARED)), out.size), bits)


def channel_fill(values: Array | None, out: Array, planes: Planes) -> None:
    if values is None:
        clear(out)
    else:
        plan = Fill(Line(out.size), base_of(planes.inner), base_of(planes.cells))
        launch_each(_fill_kernel, (), plan, values, out)


def _scalar_kernel(build: Build) -> Any:
    @device
    def run(plan: Scalar, pointers: Any, number: int) -> None:
        pointers[0][0] = plan.value

    return each_thread(build.wide, run)


def write_number(value: float, out: Array) -> None:
    launch_each(_scalar_kernel, (), Scalar(Line(1), value), out)


def scalar(value: float) -> Array:
    write_number(float(value), array := empty((), FLOAT64))
    return array


def _combine_kernel(build: Build, operation: int) -> Any:
    first, second, out = build.dtypes[:3]
    work = np.float64 if FLOAT64 in build.dtypes else np.float32
    read_first, read_second, write = reader(first, work), reader(second, work), writer(out)

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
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


def combine(first: Array, second: Array, out: Array, operation: int) -> None:
    launch_each(_combine_kernel, (operation,), Each(Line(out.size)), first, second, out)
