"""Whole numbers to and from the two float64 of `_geometry.limbs`."""

from typing import Any, NamedTuple

import numpy as np

from ..._backend import Array, Finish
from ..._geometry.dtypes import is_float
from ..._geometry.limbs import Limits, joined_limbs, limbs_of_float, limbs_of_integer, limits_of
from ..numbers import Build, reader
from ..runtime.threads import Each, Line, each_thread, launch_each
from ..runtime.toolkit import device


class Joining(NamedTuple):
    grid: Line
    limits: Limits


def _split_kernel(build: Build) -> Any:
    dtype = build.dtypes[0]
    read = reader(
        dtype, np.float64 if is_float(dtype) else np.uint64 if dtype == "u8" else np.int64
    )
    limbs_of = device(limbs_of_float if is_float(dtype) else limbs_of_integer)

    @device
    def run(plan: Each, pointers: Any, number: int) -> None:
        pointers[1][number], pointers[2][number] = limbs_of(read(pointers[0], number))

    return each_thread(build.wide, run)


def _join_kernel(build: Build) -> Any:
    joined, kind = device(joined_limbs), build.dtypes[2].type

    @device
    def run(plan: Joining, pointers: Any, number: int) -> None:
        pointers[2][number] = kind(joined(pointers[0][number], pointers[1][number], plan.limits))

    return each_thread(build.wide, run)


def split_whole(x: Array, high: Array, low: Array) -> None:
    launch_each(_split_kernel, (), Each(Line(x.size)), x, high, low)


def join_whole(high: Array, low: Array, out: Array, finish: Finish) -> None:
    plan = Joining(Line(out.size), limits_of(out.dtype, finish.low, finish.high))
    launch_each(_join_kernel, (), plan, high, low, out)
