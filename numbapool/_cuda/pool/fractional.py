"""Fractional max pooling: a thread for each window. Its starts are reckoned in float64."""

from typing import Any, NamedTuple

import numpy as np

from ..._backend import MAXIMUM, Array, Refusal
from ..._geometry.dtypes import INT64, computed_as
from ..._geometry.fractional import Fractional
from ..._geometry.spans import empty
from ..memory.cellwise import clear
from ..numbers import Base, Build, base_of, indexing, reader
from ..runtime.threads import Line, each_thread, launch_each
from ..runtime.toolkit import carray, cuda, device
from ..windows import axis_functions
from .reductions import Extreme


class Fractions(NamedTuple):
    grid: Line
    inner: Base
    counts: tuple[Base, ...]
    pooling: Fractional
    samples: Base  # their number


def _pool_kernel(build: Build, extreme: Extreme) -> Any:
    leaf, follow, _, finish = extreme.steps(*build)
    (narrow, _, split, _, _), locate = indexing(build.wide), axis_functions(build.wide).locate
    read = reader(build.dtypes[1], np.float64)

    @device
    def first_cell(plan: Fractions, samples: Any, own: int, axis: Any, window: int) -> int:
        """As `window_start`."""
        last = narrow(axis.size - axis.kernel)
        if window == axis.windows - 1:
            return last
        sample = read(samples, split(own, plan.samples)[1])
        cell = narrow(narrow((window + sample) * axis.pace) - narrow(sample * axis.pace))
        return narrow(max(min(cell, last), 0))

    @device
    def run(plan: Fractions, pointers: Any, number: int) -> None:
        deep, down, across = plan.pooling.axes
        inner = plan.pooling.inner
        x, samples, _, _, _ = pointers
        place = locate(number, plan.inner, plan.counts)
        end = narrow(plan.pooling.first + (place[0] * inner + place[4] + 1) * plan.pooling.rank)
        d = first_cell(plan, samples, end - 3, deep, place[1])
        h = first_cell(plan, samples, end - 2, down, place[2])
        w = first_cell(plan, samples, end - 1, across, place[3])
        base = narrow(place[0] * deep.size * down.size * across.size * inner + place[4])
        cell = narrow((d * down.size + h) * across.size + w)
        state = leaf(x, x, narrow(base + cell * inner), cell)
        for i in range(deep.kernel):
            for j in range(down.kernel):
                for k in range(across.kernel):
                    cell = narrow(((d + i) * down.size + h + j) * across.size + w + k)
                    state = follow(None, state, leaf(x, x, narrow(base + cell * inner), cell))
        finish(None, pointers, number, state, None, None)

    return each_thread(build.wide, run)


def fractional_max(
    x: Array, samples: Array, out: Array, indices: Array | None, pooling: Fractional, skipna: bool
) -> None:
    counts = tuple(base_of(axis.windows) for axis in pooling.axes)
    plan = Fractions(Line(out.size), base_of(pooling.inner), counts, pooling, base_of(samples.size))
    extreme = Extreme(computed_as(out.dtype), MAXIMUM, skipna, indices is not None)
    launch_each(_pool_kernel, (extreme,), plan, x, samples, None, out, indices)


class Range(NamedTuple):
    grid: Line
    end: float


def _check_kernel(build: Build) -> Any:
    read = reader(build.dtypes[0], np.float64)

    @device
    def run(plan: Range, pointers: Any, number: int) -> None:
        if not 0 <= read(pointers[0], number) < plan.end:
            cuda.atomic.max(carray(pointers[1], 1), 0, np.int64(number + 1))

    return each_thread(build.wide, run)


def check_range(values: Array, end: float, refuse: Refusal) -> None:
    error = empty((1,), INT64)
    clear(error)
    launch_each(_check_kernel, (), Range(Line(values.size), end), values, error, refuse=refuse)
