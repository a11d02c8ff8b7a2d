"""Fractional max pooling: a thread for each window. Its starts are reckoned in float64."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._backend import MAXIMUM, Refusal
from ..._geometry.dtypes import INT64
from ..._geometry.fractional import Fractional
from ..arrays import View
from ..memory.cellwise import clear
from ..numbers import Build, indexing, reader
from ..runtime.session import Session
from ..runtime.threads import Line, each_thread, launch_each
from ..runtime.toolkit import carray, cooperative, cuda, device
from ..windows import axis_functions
from .reductions import extreme


class Fractions(NamedTuple):
    grid: Line
    pooling: Fractional
    samples: int  # their number


class Count(NamedTuple):
    grid: Line


def _pool_kernel(build: Build, skipna: bool, indexed: bool) -> Callable[..., None]:
    _, start, visit, _, finish = extreme(build, MAXIMUM, skipna, indexed)
    (narrow, split, _), locate = indexing(build.wide), axis_functions(build.wide).locate
    read = reader(build.dtypes[3], np.float64)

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
        (deep, down, across), inner, state = plan.pooling.axes, plan.pooling.inner, start()
        place = locate(number, inner, deep.windows, down.windows, across.windows)
        end = narrow(plan.pooling.first + (place[0] * inner + place[4] + 1) * plan.pooling.rank)
        d = first_cell(plan, pointers[3], end - 3, deep, place[1])
        h = first_cell(plan, pointers[3], end - 2, down, place[2])
        w = first_cell(plan, pointers[3], end - 1, across, place[3])
        base = narrow(place[0] * deep.size * down.size * across.size * inner + place[4])
        for i in range(deep.kernel):
            for j in range(down.kernel):
                for k in range(across.kernel):
                    cell = narrow(((d + i) * down.size + h + j) * across.size + w + k)
                    state = visit(state, narrow(base + cell * inner), cell, pointers)
        finish(plan, pointers, number, place, state)

    return each_thread(build.wide, run)


def fractional_max(
    gpu: Session,
    x: View,
    samples: View,
    out: View,
    indices: View | None,
    pooling: Fractional,
    skipna: bool,
) -> None:
    plan = Fractions(Line(out.size), pooling, samples.size)
    launch_each(
        gpu, _pool_kernel, (skipna, indices is not None), plan, x, out, indices or out, samples
    )


def _check_kernel(build: Build) -> Callable[..., None]:
    read = reader(build.dtypes[0], np.float64)

    @cooperative
    def run(plan: Count, pointers: Any, number: int) -> None:
        if not 0 <= read(pointers[0], number) < 1:
            cuda.atomic.max(carray(pointers[1], 1), 0, np.int64(number + 1))

    return each_thread(build.wide, run)


def check_samples(gpu: Session, samples: View, refuse: Refusal) -> None:
    error = gpu.empty((1,), INT64)
    clear(gpu, error)
    launch_each(gpu, _check_kernel, (), Count(Line(samples.size)), samples, error)
    gpu.refuse_flagged(error, samples, refuse)
