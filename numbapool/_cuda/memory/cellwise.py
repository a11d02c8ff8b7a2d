"""Fills and cell-by-cell arithmetic: a bare device array has none of its own."""

from typing import Any, NamedTuple

import numpy as np

from ..._backend import ADD, DIVIDE, MASK, MULTIPLY, SIGN, SUBTRACT, Array
from ..._geometry.dtypes import FLOAT64, Dtype, bits_of, is_float
from ..._geometry.rounding import ceil_div
from ..._geometry.spans import as_unsigned, empty
from ..._geometry.windows import Planes
from ..numbers import Base, Build, base_of, indexing, reader, scalar_type, signed_by, writer
from ..runtime.intrinsics import nearest
from ..runtime.threads import Each, Line, each_thread, launch_each
from ..runtime.toolkit import device

_CLEARED = 4  # by a thread


class Fill(NamedTuple):
    grid: Line
    inner: Base
    cells: Base


class Clear(NamedTuple):
    grid: Line
    size: int


class Scalar(NamedTuple):
    grid: Line
    bits: np.uint64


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
    plan = Clear(Line(ceil_div(out.size, _CLEARED)), out.size)
    launch_each(_clear_kernel, (), plan, as_unsigned(out))


def channel_fill(values: Array | None, out: Array, planes: Planes) -> None:
    if values is None:
        clear(out)
    else:
        plan = Fill(Line(out.size), base_of(planes.inner), base_of(planes.cells))
        launch_each(_fill_kernel, (), plan, values, out)


def _scalar_kernel(build: Build) -> Any:
    @device
    def run(plan: Scalar, pointers: Any, number: int) -> None:
        pointers[0][0] = plan.bits

    return each_thread(build.wide, run)


def write_number(value: float, out: Array) -> None:
    plan = Scalar(Line(1), np.uint64(bits_of(value, out.dtype)))
    launch_each(_scalar_kernel, (), plan, as_unsigned(out))


def scalar(value: float, dtype: Dtype) -> Array:
    write_number(value, array := empty((), dtype))
    return array


def rounding_writer(dtype: Dtype, work: Any) -> Any:
    """For an integer dtype."""
    low, high = dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max)
    least, most, kind, zero = work(low), work(high), dtype.type, dtype.type(0)

    @device
    def write(pointer: Any, at: int, value: Any) -> None:
        whole = nearest(value)
        if least < whole < most:
            pointer[at] = kind(whole)
        else:
            pointer[at] = low if whole <= least else high if whole >= most else zero

    return write


def _combine_kernel(build: Build, operation: int) -> Any:
    first, second, out = build.dtypes[:3]
    work = np.float64 if FLOAT64 in build.dtypes else np.float32
    read_first, read_second = reader(first, work), reader(second, work)
    write = writer(out) if is_float(out) else rounding_writer(out, work)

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


def _division_kernel(build: Build) -> Any:
    limits, write = np.iinfo(build.dtypes[2]), writer(build.dtypes[2])
    low, high = limits.min, min(limits.max, 2**63 - 1)

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
        total, divisor = pointers[0][number], pointers[1][number]
        size = np.int64(min(max(abs(divisor), 1.0), 2.0**62))
        total = total if divisor > 0 else -total
        quotient, rest = total // size, total % size
        if rest + (quotient & 1) > size - rest:
            quotient += 1
        write(pointers[2], number, min(max(quotient, low), high))

    return each_thread(build.wide, run)


def divide_exactly(sums: Array, divisors: Array, out: Array) -> None:
    launch_each(_division_kernel, (), Each(Line(out.size)), sums, divisors, out)
