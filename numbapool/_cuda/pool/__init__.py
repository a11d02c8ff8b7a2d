"""Maxima, minima and sums over windows, and the transpose of the sum: by `tiles` or `sweeps`.

Threads follow the result's order in memory, so they are coalesced in both layouts.
"""

from ..._backend import DIVISORS, KEEP_NAN, Array, Pooling
from ..._geometry.axes import joined, whole_axis
from ..._geometry.dtypes import computed_as, may_overflow
from ..._geometry.views import Arranged, each_cell
from ..._geometry.windows import (
    BY_NOTHING,
    FIXED,
    UNDIVIDED,
    Divisor,
    Planes,
    Window,
    common_divisor,
)
from ..memory.cellwise import clear
from . import sweeps, tiles
from .overflow import mend_means
from .reductions import Arrays, Extreme, Numbers, Reduction, Total, numbers_of


def reduce(
    window: Window, spreads: bool, reduction: Reduction, numbers: Numbers, arrays: Arrays
) -> None:
    """Only cheap reductions are unrolled: a power for each tap would make a huge kernel."""
    if arrays.out and arrays.out.size:
        deep, down, across = joined(window.axes, 2**62)
        for _ in range(2):  # threads stand side by side along the last axis, so it should be long
            if tiles.is_single(across):
                deep, down, across = across, deep, down
        window = window._replace(axes=(deep, down, across))
        is_tiled = isinstance(reduction, Extreme | Total) and tiles.fits(window)
        (tiles if is_tiled else sweeps).run(window, spreads, reduction, numbers, arrays)


def window_extreme(
    x: Array, out: Array, indices: Array | None, window: Window, kind: int, skipna: bool
) -> None:
    extreme = Extreme(computed_as(out.dtype), kind, skipna, indices is not None)
    reduce(window, False, extreme, numbers_of(extreme.work), Arrays(x, out=out, companions=indices))


def _simplest(window: Window, divisor: Divisor) -> Divisor:
    common = common_divisor(window.axes, divisor)
    return Divisor(FIXED, common) if common and divisor.kind != UNDIVIDED else divisor


def window_sum(x: Array, out: Array, window: Window, divisor: Divisor, nan: int) -> None:
    kind, value = _simplest(window, divisor) if nan == KEEP_NAN else divisor
    total = Total(computed_as(out.dtype), kind, nan)
    reduce(window, False, total, numbers_of(total.work, value), Arrays(x, out=out))
    if kind != UNDIVIDED and nan != DIVISORS and may_overflow(x.dtype, total.work):
        mend_means(x, out, window, total, numbers_of(total.work, value))


def window_spread(grad: Array, out: Array, window: Window, divisor: Divisor) -> None:
    (kind, value), work = _simplest(window, divisor), computed_as(out.dtype)
    total = Total(work, kind) if kind >= FIXED else Total(work, UNDIVIDED, shares=kind)
    reduce(window, True, total, numbers_of(work, value), Arrays(grad, out=out))


def pool_at_once(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> bool:
    """Never: on a GPU, gaps, copies in the padding and rounding each take their own launch."""
    return False


def channel_sum(x: Array, out: Array, planes: Planes) -> None:
    if x.size == 0:
        clear(out)
        return
    each = each_cell(planes.cells)
    window = Window(1, 1, (whole_axis(planes.outer), each, whole_axis(planes.inner)))
    window_sum(x, out, window, BY_NOTHING, KEEP_NAN)
