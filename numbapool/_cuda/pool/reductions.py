"""What a window is reduced by. Tiles and sweeps share these.

A state is a value and its companion: an index, a count or a weight. Unless the reduction is
`idempotent`, a pair of zeros is the state of no cells. A kernel's pointers are `Arrays`.
"""

import functools
import math
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..._backend import DIVISORS, KEEP_NAN, MAGNITUDE, MINIMUM, Array
from ..._geometry.dtypes import INT32, INT64, Dtype
from ..._geometry.windows import CELLS, FIXED, PADDED, UNDIVIDED
from ..numbers import indexing, reader, scalar_type, writer
from ..runtime.toolkit import cuda, device
from ..windows import axis_functions


class Arrays(NamedTuple):
    source: Array
    seconds: Array | None = None  # a second operand, laid out as the source
    bases: Array | None = None  # an operand that is laid out as the result
    out: Array | None = None
    companions: Array | None = None


class Numbers(NamedTuple):
    """What a reduction learns at run time."""

    divisor: Any
    reciprocal: Any
    exponent: Any
    factor: Any


class Steps(NamedTuple):
    """Device functions. The last two take any order."""

    leaf: Any  # (source, seconds, at, cell) -> the state of one cell
    follow: Any  # (numbers, earlier, later) -> state, for cells in row-major order
    merge: Any  # (numbers, state, state) -> state
    finish: Any  # (numbers, pointers, at, state, axes, place)


class Reduction(Protocol):
    """A record of flags, which are constants to a kernel."""

    @property
    def work(self) -> Dtype: ...

    @property
    def idempotent(self) -> bool:
        """Whether a cell may be taken twice."""

    @property
    def shares(self) -> int:
        """The kind of divisor that each window has before it is spread."""

    def companion(self, wide: bool) -> Dtype | None:
        """Its dtype, if later stages need it."""

    def steps(self, wide: bool, dtypes: tuple[Dtype, ...]) -> Steps: ...


def companion_type(reduction: Reduction, wide: bool) -> Any:
    """In registers. One that no stage needs is an index, which the compiler drops."""
    dtype = reduction.companion(wide)
    return indexing(wide).narrow if dtype is None else dtype.type


class Extreme(NamedTuple):
    work: Dtype
    kind: int
    skipna: bool
    indexed: bool
    idempotent: bool = True
    shares: int = UNDIVIDED

    def companion(self, wide: bool) -> Dtype | None:
        return (INT64 if wide else INT32) if self.indexed else None

    def steps(self, wide: bool, dtypes: tuple[Dtype, ...]) -> Steps:
        work = scalar_type(self.work)
        narrow = indexing(wide).narrow
        _, kind, skipna, indexed, _, _ = self
        read, write = reader(dtypes[0], work), writer(dtypes[3])
        size = device((lambda v: work(abs(v))) if kind == MAGNITUDE else lambda v: v)

        @device
        def leaf(source: Any, seconds: Any, at: int, cell: int) -> Any:
            return size(read(source, at)), narrow(cell)

        @device
        def follow(numbers: Numbers, earlier: Any, later: Any) -> Any:
            old, new = earlier[0], later[0]
            is_better = new < old if kind == MINIMUM else new > old
            return later if is_better | (old != old if skipna else new != new) else earlier

        @device
        def merge(numbers: Numbers, first: Any, second: Any) -> Any:
            if indexed and second[1] < first[1]:
                first, second = second, first
            return follow(numbers, first, second)

        @device
        def finish(
            numbers: Numbers, pointers: Any, at: int, state: Any, axes: Any, place: Any
        ) -> None:
            write(pointers[3], at, state[0])
            if indexed:
                pointers[4][at] = state[1]

        return Steps(leaf, follow, merge, finish)


@functools.cache
def divisors(wide: bool, kind: int, work: Any) -> Any:
    """`divisor(axis, window)`: an axis's factor in the divisor of a window with no NaN."""
    _, cells_in, _, padded_taps = axis_functions(wide)
    if kind == PADDED:
        return device(lambda axis, window: work(padded_taps(axis, window)))
    return device(lambda axis, window: work(cells_in(axis, window)[1]))


class Total(NamedTuple):
    work: Dtype
    kind: int  # of the divisor
    nan: int = KEEP_NAN
    shares: int = UNDIVIDED
    idempotent: bool = False

    def companion(self, wide: bool) -> Dtype | None:
        return None if self.nan == KEEP_NAN else INT64 if wide else INT32

    def steps(self, wide: bool, dtypes: tuple[Dtype, ...]) -> Steps:
        work, narrow, kind, nan = scalar_type(self.work), indexing(wide).narrow, self.kind, self.nan
        read, write = reader(dtypes[0], work), writer(dtypes[3])
        divisor, cells = divisors(wide, kind, work), divisors(wide, CELLS, work)
        empty = np.float32(math.inf if nan == DIVISORS else math.nan)

        @device
        def leaf(source: Any, seconds: Any, at: int, cell: int) -> Any:
            value = read(source, at)
            return (value, narrow(1)) if nan == KEEP_NAN or value == value else (work(0), narrow(0))

        @device
        def merge(numbers: Numbers, first: Any, second: Any) -> Any:
            return work(first[0] + second[0]), narrow(first[1] + second[1])

        @device
        def divide(n: Numbers, pointers: Any, at: int, state: Any, axes: Any, place: Any) -> None:
            count, (d, h, w) = work(n.divisor), place
            if kind < FIXED:
                count = divisor(axes[0], d) * divisor(axes[1], h) * divisor(axes[2], w)
                if nan != KEEP_NAN:
                    count -= cells(axes[0], d) * cells(axes[1], h) * cells(axes[2], w)
                    count += work(state[1])
            value = count if nan == DIVISORS else state[0] / count
            write(pointers[3], at, work(empty) if nan != KEEP_NAN and state[1] == 0 else value)

        @device
        def keep(
            numbers: Numbers, pointers: Any, at: int, state: Any, axes: Any, place: Any
        ) -> None:
            write(pointers[3], at, state[0])

        @device
        def scale(n: Numbers, pointers: Any, at: int, state: Any, axes: Any, place: Any) -> None:
            """One Newton step makes the product a quotient, at a third of a division's cost."""
            rough = state[0] * n.reciprocal
            rest = cuda.fma(-rough, n.divisor, state[0])
            write(pointers[3], at, cuda.fma(rest, n.reciprocal, rough) if rest == rest else rough)

        finish = (
            keep if kind == UNDIVIDED else scale if (kind, nan) == (FIXED, KEEP_NAN) else divide
        )
        return Steps(leaf, merge, merge, finish)


def numbers_of(work: Dtype, divisor: int = 1, exponent: float = 1, factor: float = 1) -> Numbers:
    return Numbers(*map(work.type, (divisor, 1 / divisor, exponent, factor)))
