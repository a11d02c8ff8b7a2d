"""Mark the cells that leave their windows, and put other values in their places."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._backend import Array, Gaps
from .._geometry.dtypes import neighbours_of
from .._geometry.spans import as_unsigned, empty, section
from .memory.cellwise import scalar, write_number
from .numbers import Build, reader, scalar_type, writer
from .runtime.threads import Each, Line, each_thread, launch_each
from .runtime.toolkit import device


class Choice(NamedTuple):
    grid: Line
    steps: tuple[int, int]  # 0 for a scalar


class Least(NamedTuple):
    grid: Line
    value: Any


def _mark_kernel(build: Build, masked: bool, has_nodata: bool, skipna: bool, clears: bool) -> Any:
    read = reader(build.dtypes[0], scalar_type(build.dtypes[0]))
    zero = build.dtypes[3].type(0)
    gap = zero if clears else np.float32("nan")

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
        x, mask, nodata, out, _ = pointers
        value = read(x, number)
        is_gap = (skipna and value != value) or (has_nodata and value == read(nodata, 0))
        if is_gap or (masked and mask[number] != 0):
            out[number] = gap
        elif not clears:
            out[number] = zero

    return each_thread(build.wide, run)


def _choose_kernel(build: Build) -> Any:
    read = reader(build.dtypes[0], scalar_type(build.dtypes[0]))

    @device
    def run(plan: Choice, pointers: Any, number: int) -> None:
        marks, kept, other, out, _ = pointers
        mark, (first, second) = read(marks, number), plan.steps
        out[number] = kept[number * first] if mark == mark else other[number * second]

    return each_thread(build.wide, run)


def _below_kernel(build: Build) -> Any:
    read, write = reader(build.dtypes[0], scalar_type(build.dtypes[0])), writer(build.dtypes[1])

    @device
    def run(plan: Least, pointers: Any, number: int) -> None:
        is_low = read(pointers[0], number) < plan.value
        write(pointers[1], number, np.float32(math.nan) if is_low else np.float32(0))

    return each_thread(build.wide, run)


def _avoid_kernel(build: Build, divides: bool) -> Any:
    read_sum, write = reader(build.dtypes[0], np.float64), writer(build.dtypes[3])
    read = reader(build.dtypes[3], scalar_type(build.dtypes[3]))

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
        sums, divisors, values, out, _ = pointers
        if read(out, number) == read(values, 0):
            exact = read_sum(sums, number) / divisors[number] if divides else read_sum(sums, number)
            is_below = exact < read(values, 0)
            write(out, number, read(values, 1 if is_below else 2))

    return each_thread(build.wide, run)


def mark(x: Array, gaps: Gaps, out: Array, clears: bool = False) -> None:
    nodata = None if gaps.nodata is None else scalar(gaps.nodata, x.dtype)
    flags = bool(gaps.mask), bool(nodata), gaps.skipna, clears
    launch_each(_mark_kernel, flags, Each(Line(out.size)), x, gaps.mask, nodata or x, out)


def clear_gaps(x: Array, gaps: Gaps, out: Array) -> None:
    mark(x, gaps, as_unsigned(out), clears=True)


def choose(marks: Array, kept: Array, other: Array, out: Array) -> None:
    plan = Choice(Line(out.size), (int(kept.size > 1), int(other.size > 1)))
    launch_each(_choose_kernel, (), plan, marks, *map(as_unsigned, (kept, other, out)))


def mark_below(x: Array, least: float, out: Array) -> None:
    launch_each(_below_kernel, (), Least(Line(out.size), scalar_type(x.dtype)(least)), x, out)


def avoid(sums: Array, divisors: Array | None, out: Array, value: float) -> None:
    values = empty((3,), out.dtype)
    for n, number in enumerate([value, *neighbours_of(value, out.dtype)]):
        write_number(number, section(values, (n, n + 1)))
    launch_each(_avoid_kernel, (bool(divisors),), Each(Line(out.size)), sums, divisors, values, out)


def extreme_among_gaps(*_: Any) -> bool:
    """Never: on a GPU, gaps other than NaN are marked in a launch of their own."""
    return False


sum_among_gaps = extreme_among_gaps
