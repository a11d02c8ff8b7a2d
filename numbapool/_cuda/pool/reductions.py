"""What a window is reduced by. The thread kernel and the team kernel share these."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..._backend import DIVISORS, KEEP_NAN, MAGNITUDE, MINIMUM
from ..._geometry.windows import CELLS, PADDED
from ..numbers import Build, indexing, reader, scalar_type, summing, writer
from ..runtime.toolkit import device
from ..windows import axis_functions


class Reduction(NamedTuple):
    """A state is `(value, error, companion)`: two `work` scalars and an index or a count."""

    work: Any
    start: Any  # () -> the state of no cells
    visit: Any  # (state, at, cell, pointers) -> state, for cells in row-major order
    merge: Any  # (state, state) -> state, in any order
    finish: Any  # (plan, pointers, number, place, state)


def extreme(build: Build, kind: int, skipna: bool, indexed: bool) -> Reduction:
    work, narrow = scalar_type(build.dtypes[1]), indexing(build.wide).narrow
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])
    size = (
        device(lambda value: work(abs(value))) if kind == MAGNITUDE else device(lambda value: value)
    )

    @device
    def follows(old: Any, new: Any) -> bool:
        """Whether a later cell takes over."""
        return (new < old if kind == MINIMUM else new > old) or (
            old != old if skipna else new != new
        )

    @device
    def visit(state: Any, at: int, cell: int, pointers: Any) -> Any:
        value = size(read(pointers[0], at))
        return (value, work(0), cell) if state[2] < 0 or follows(state[0], value) else state

    @device
    def merge(first: Any, second: Any) -> Any:
        early, late = (first, second) if first[2] < second[2] else (second, first)
        return late if early[2] < 0 or follows(early[0], late[0]) else early

    @device
    def finish(plan: Any, pointers: Any, number: int, place: Any, state: Any) -> None:
        write(pointers[1], number, state[0])
        if indexed:
            pointers[2][number] = state[2]

    return Reduction(work, device(lambda: (work(0), work(0), narrow(-1))), visit, merge, finish)


@functools.cache
def divisors(wide: bool, kind: int, work: Any) -> Any:
    """`divisor(plan, d, h, w)`: that of a window with no NaN. Its taps may overflow an integer."""
    _, cells_in, _, padded_taps = axis_functions(wide)

    @device
    def divisor(plan: Any, d: int, h: int, w: int) -> Any:
        deep, down, across = plan.grid.axes
        if kind == CELLS:
            return work(cells_in(deep, d)[1] * cells_in(down, h)[1] * cells_in(across, w)[1])
        if kind == PADDED:
            return (
                work(padded_taps(deep, d))
                * work(padded_taps(down, h))
                * work(padded_taps(across, w))
            )
        return work(plan.divisor)

    return divisor


def total(build: Build, kind: int, divides: bool, nan: int, long: bool) -> Reduction:
    work, narrow = scalar_type(build.dtypes[1]), indexing(build.wide).narrow
    read = reader(build.dtypes[0], work)
    write = writer(build.dtypes[1])
    add, settle = summing(work, long)
    divisor, cells = divisors(build.wide, kind, work), divisors(build.wide, CELLS, work)
    empty = np.dtype(work).type(math.inf if nan == DIVISORS else math.nan) if divides else work(0)

    @device
    def visit(state: Any, at: int, cell: int, pointers: Any) -> Any:
        value = read(pointers[0], at)
        if nan != KEEP_NAN and value != value:
            return state
        both, error = add(state[0], state[1], value)
        return both, error, narrow(state[2] + 1)

    @device
    def merge(first: Any, second: Any) -> Any:
        both, error = add(first[0], work(first[1] + second[1]), second[0])
        return both, error, narrow(first[2] + second[2])

    @device
    def divide(plan: Any, pointers: Any, number: int, place: Any, state: Any) -> None:
        count = divisor(plan, place[1], place[2], place[3])
        if nan != KEEP_NAN and kind <= PADDED:
            count = (count - cells(plan, place[1], place[2], place[3])) + work(state[2])
        value = count if nan == DIVISORS else settle(state[0], state[1]) / count
        write(pointers[1], number, empty if nan != KEEP_NAN and state[2] == 0 else value)

    @device
    def keep(plan: Any, pointers: Any, number: int, place: Any, state: Any) -> None:
        write(pointers[1], number, settle(state[0], state[1]))

    start = device(lambda: (work(0), work(0), narrow(0)))
    return Reduction(work, start, visit, merge, divide if divides else keep)
