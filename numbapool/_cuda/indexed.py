"""Scatter and gather by flat indices within planes: a thread for each index.

An index outside its plane is skipped, and its position goes to an error word. Where indices
repeat and the last must stay, a first pass elects it by position, with an atomic maximum.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._backend import ADD, Array, Refusal
from .._geometry.dtypes import FLOAT32, FLOAT64, INT64, Dtype, is_float, is_half
from .._geometry.spans import empty
from .._geometry.windows import Planes
from . import sizes
from .memory.cellwise import clear, combine
from .memory.copying import convert
from .numbers import Base, Build, base_of, indexing, reader, scalar_type, writer
from .runtime.intrinsics import add_by_swapping, moved
from .runtime.threads import Line, each_thread, launch_each
from .runtime.toolkit import carray, cuda, device

# A float32 atomic sum flushes subnormals. With a term this large, it neither needs nor makes one.
_LEAST_TERM = np.float32(2.0**-100)


class Picks(NamedTuple):
    grid: Line
    inner: Base
    picks: Base
    cells: Base
    size: int  # of all the planes


def _picks(threads: int, planes: Planes) -> Picks:
    inner, picks, cells = map(base_of, planes[1:])
    return Picks(Line(threads), inner, picks, cells, planes.outer * planes.cells * planes.inner)


def _add(build: Build) -> Any:
    read = reader(build.dtypes[1], scalar_type(build.dtypes[2]))

    @device
    def add(x: Any, out: Any, elected: Any, size: int, number: int, pick: int, at: int) -> None:
        cuda.atomic.add(carray(out, size), at, read(x, number))

    @device
    def add_single(
        x: Any, out: Any, elected: Any, size: int, number: int, pick: int, at: int
    ) -> None:
        term = read(x, number)
        if not abs(term) < _LEAST_TERM:
            cuda.atomic.add(carray(out, size), at, term)
        elif term != np.float32(0):
            add_by_swapping(moved(out, at, 1), term)

    return add_single if build.dtypes[2] == FLOAT32 else add


@device
def _lost(old: Any, term: Any) -> Any:
    """What rounding took from `old + term`, or 0 if that is not finite."""
    both = old + term
    taken = both - old
    error = (old - (both - taken)) + (term - taken)
    return error if error == error else 0.0


def _add_exactly(build: Build) -> Any:
    """An atomic sum tells what it added to, and so what it lost."""
    read = reader(build.dtypes[1], np.float64)

    @device
    def add(x: Any, out: Any, errors: Any, size: int, number: int, pick: int, at: int) -> None:
        term = read(x, number)
        error = _lost(cuda.atomic.add(carray(out, size), at, term), term)
        if error != 0:
            cuda.atomic.add(carray(errors, size), at, error)

    return add


def _elect(build: Build) -> Any:
    rank = scalar_type(build.dtypes[3])

    @device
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


_ACTIONS = {
    action.__name__: action
    for action in (_add, _add_exactly, _elect, _read, _read_elected, _only_check)
}


def _pick_kernel(build: Build, action: str, reports: bool) -> Any:
    (narrow, _, split, _, _), act = indexing(build.wide), _ACTIONS[action](build)
    gathers, write = _ACTIONS[action] in (_read, _read_elected), writer(build.dtypes[2])

    @device
    def run(plan: Picks, pointers: Any, number: int) -> None:
        indices, x, out, third, error = pointers
        rest, channel = split(number, plan.inner)
        plane, pick = split(rest, plan.picks)
        index = np.int64(indices[number])
        if np.uint64(index) < np.uint64(plan.cells.size):
            at = narrow((plane * plan.cells.size + narrow(index)) * plan.inner.size + channel)
            act(x, out, third, plan.size, number, pick, at)
            return
        if reports:
            cuda.atomic.max(carray(error, 1), 0, np.int64(number + 1))
        if gathers:
            write(out, number, 0)

    return each_thread(build.wide, run)


def _for_each_index(
    action: Callable[[Build], Any],
    planes: Planes,
    refuse: Refusal,
    indices: Array,
    *arrays: Array | None,
) -> None:
    """Launch `action` on `x`, `out` and a third array. To be able to `refuse`, the call waits."""
    error, flags = empty((1,), INT64) if refuse else None, (action.__name__, bool(refuse))
    if error:
        clear(error)
    arrays, plan = (*arrays, None, None, None)[:3], _picks(indices.size, planes)
    launch_each(_pick_kernel, flags, plan, indices, *arrays, error, refuse=refuse)


def _elected(indices: Array, planes: Planes, refuse: Refusal) -> Array:
    """For each cell, one more than the last pick that indexes it, or 0."""
    dtype = np.dtype("i4" if planes.picks < sizes.NARROW_EXTENT else "i8")
    elected = empty((planes.outer * planes.cells * planes.inner,), dtype)
    clear(elected)
    _for_each_index(_elect, planes, refuse, indices, None, None, elected)
    return elected


def _fetch_kernel(build: Build) -> Any:
    split, work = indexing(build.wide).split, scalar_type(build.dtypes[2])
    read, write = reader(build.dtypes[1], work), writer(build.dtypes[2])

    @device
    def run(plan: Picks, pointers: Any, number: int) -> None:
        pick, value = pointers[0][number], work(0)
        if pick:
            rest, channel = split(number, plan.inner)
            last = split(rest, plan.cells)[0] * plan.picks.size + pick - 1
            value = read(pointers[1], last * plan.inner.size + channel)
        write(pointers[2], number, value)

    return each_thread(build.wide, run)


def _in_order_kernel(build: Build, exactly: bool) -> Any:
    """A thread for each plane: arbitrary indices allow no other fixed order without a sort."""
    split, read = indexing(build.wide).split, reader(build.dtypes[1], scalar_type(build.dtypes[2]))

    @device
    def run(plan: Picks, pointers: Any, number: int) -> None:
        inner, picks, cells = plan.inner.size, plan.picks.size, plan.cells.size
        plane, channel = split(number, plan.inner)
        for pick in range(picks):
            at = (plane * picks + pick) * inner + channel
            index = np.int64(pointers[0][at])
            if 0 <= index < cells:
                to, term = (plane * cells + index) * inner + channel, read(pointers[1], at)
                if exactly:
                    pointers[3][to] += _lost(pointers[2][to], term)
                pointers[2][to] += term

    return each_thread(build.wide, run)


def _sum_dtype(dtype: Dtype, terms: int) -> Dtype:
    return FLOAT64 if is_float(dtype) and (terms > sizes.SHORT_SUM or is_half(dtype)) else dtype


def scatter(
    x: Array, indices: Array, out: Array, planes: Planes, terms: int, fixed: bool, refuse: Refusal
) -> None:
    if terms == 1:
        elected = _elected(indices, planes, refuse)
        launch_each(_fetch_kernel, (), _picks(out.size, planes), elected, x, out)
        return
    dtype = _sum_dtype(out.dtype, terms)
    sums = out if dtype == out.dtype else empty(out.shape, dtype)
    clear(sums)
    is_compensated = out.dtype == FLOAT64 and terms > sizes.DOUBLE_SUM
    errors = empty(out.shape, FLOAT64) if is_compensated else None
    if errors:
        clear(errors)
    if fixed and is_float(dtype):
        plan = _picks(planes.outer * planes.inner, planes)
        launch_each(_in_order_kernel, (bool(errors),), plan, indices, x, sums, errors)
        if refuse:
            _for_each_index(_only_check, planes, refuse, indices)
    else:
        _for_each_index(_add_exactly if errors else _add, planes, refuse, indices, x, sums, errors)
    if errors:
        combine(sums, errors, out, ADD)
    elif sums is not out:
        convert(sums, out)


def gather(
    x: Array, indices: Array, out: Array, planes: Planes, last_only: bool, refuse: Refusal
) -> None:
    if last_only:
        elected = _elected(indices, planes, None)
        _for_each_index(_read_elected, planes, refuse, indices, x, out, elected)
    else:
        _for_each_index(_read, planes, refuse, indices, x, out)
