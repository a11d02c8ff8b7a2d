"""The last step of every path: add an array to a result, and clip it."""

from typing import Any, NamedTuple

import numpy as np

from ..._backend import Array, Finish
from ..._geometry.dtypes import is_float, precise
from ..numbers import Build, reader, scalar_type, writer
from ..runtime.threads import Line, each_thread, launch_each
from ..runtime.toolkit import device


class Apart(NamedTuple):
    grid: Line
    bounds: tuple[Any, Any]


def bounds_of(finish: Finish, out: Array) -> tuple[Any, Any]:
    with np.errstate(over="ignore"):
        return precise(out.dtype).type(finish.low), precise(out.dtype).type(finish.high)


def finisher(build: Build, finishes: bool) -> Any:
    """For a kernel whose fourth array is the result, and whose fifth is added if there is one."""
    adds = is_float(build.dtypes[4])
    read = reader(build.dtypes[4], scalar_type(build.dtypes[3]))

    @device
    def finished(value: Any, added: Any, at: int, bounds: Any) -> Any:
        if adds:
            value += read(added, at)
        if finishes:
            value = bounds[0] if value < bounds[0] else value
            value = bounds[1] if value > bounds[1] else value
        return value

    return finished


def _kernel(build: Build, finishes: bool) -> Any:
    read = reader(build.dtypes[0], scalar_type(build.dtypes[3]))
    finished, write = finisher(build, finishes), writer(build.dtypes[3])

    @device
    def run(plan: Apart, pointers: Any, number: int) -> None:
        sums, _, _, out, added = pointers
        write(out, number, finished(read(sums, number), added, number, plan.bounds))

    return each_thread(build.wide, run)


def finish_apart(sums: Array, out: Array, finish: Finish) -> None:
    """For a result that no one kernel stores whole. The `sums` may be in `out` already."""
    if finish != Finish() or sums is not out:
        plan = Apart(Line(out.size), bounds_of(finish, out))
        launch_each(_kernel, (finish != Finish(),), plan, sums, None, None, out, finish.add)
