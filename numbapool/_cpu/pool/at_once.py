"""A pooling's values in one kernel: with all its options by `lines`, or on a view by `box`."""

import math

from ..._backend import MINIMUM, SUM, Array, Pooling
from ..._geometry.axes import consecutive_cells, kernel_of
from ..._geometry.dtypes import Dtype, computed_as, floating, is_float, joint, native_order
from ..._geometry.padding import repeats
from ..._geometry.shapes import volume
from ..._geometry.spans import as_unsigned
from ..._geometry.views import Arranged
from ..._geometry.windows import FIXED, UNDIVIDED, Divisor, Window, common_divisor
from ..channels import scalar
from ..gaps import with_neighbours
from ..runtime.program import launch
from ..sizes import DIRECT_LANES
from .among_gaps import extreme_among_gaps
from .box import launch_boxes
from .lines import pool_lines
from .lines.halving import halve_rows, is_halving
from .lines.plan import plan_lines, shares_rows
from .plan import plan_boxes
from .reductions import Reduction
from .rows import is_direct

_LEAST_PLANE, _WIDE_ROW = 2**16, 1024  # elements, below which lines are too short to pay
# Of a row, by windows above one another. On floats, `box` is level at 4.5 and twice as fast at 10.
# Narrower cells are level at about twice as many.
_MOST_REREADS = 5
_HUGE_WINDOW = 2**18  # a copy of it would be worse than reading a cell at a time


def _box_in_place(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> None:
    kind, divisor, skipna = pooling.kind, pooling.divisor, pooling.gaps.skipna
    window = arranged.window
    strides = (arranged.source, arranged.result)
    work = computed_as(out.dtype)
    skips, divides = skipna and is_float(x.dtype), kind == SUM and divisor.kind != UNDIVIDED
    if kind == SUM and not skips and (common := common_divisor(window.axes, divisor)):
        divisor, divides = Divisor(FIXED, common), False
    variant = Reduction(sums=kind == SUM, lowest=kind == MINIMUM, skips_nan=skips)
    variant = variant._replace(paired=skips and divides, divides_apart=divides)
    launch_boxes(plan_boxes(window, work, variant, False, divisor, False, strides), x, out)


def _lines_pay(window: Window, x: Dtype, pooling: Pooling) -> bool:
    """Against the other paths, on contiguous arrays that they take as they are."""
    deep, down, across = window.axes
    is_wide = window.inner < DIRECT_LANES and across.size * window.inner >= _WIDE_ROW
    is_usual = is_float(x) and not pooling.gaps.skipna  # what those paths are tuned for
    is_served = window.inner >= DIRECT_LANES or is_direct(window, computed_as(x), False)
    if is_usual and is_served and not is_wide:
        return False
    rereads = deep.kernel * down.kernel / max(deep.stride * down.stride, 1)
    return (
        window.planes.cells * window.inner >= _LEAST_PLANE
        and consecutive_cells(window.axes) < DIRECT_LANES
        and (rereads <= _MOST_REREADS * (1 if x.itemsize >= 4 else 2) or shares_rows(window.axes))
    )


def _by_lines(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> bool:
    dtype, (mask, nodata, _) = native_order(x.dtype), pooling.gaps
    if (planned := plan_lines(dtype, out.dtype, arranged, pooling)) is None:
        return False
    variant, gap, fills = planned[0].variant, None, None
    if is_halving(dtype, out.dtype, planned[1], variant):
        launch(halve_rows, *planned, x, out)
        return True
    if nodata is not None:
        gap = scalar(nodata, dtype)
        fills = (with_neighbours if variant.divides else scalar)(nodata, out.dtype)
    elif variant.has_gaps:
        is_nan = is_float(out.dtype) and (variant.divides or not variant.sums)
        fills = scalar(math.nan if is_nan else 0, out.dtype)
    hollow = pooling.hollow and as_unsigned(pooling.hollow)
    launch(pool_lines, *planned, x, mask, gap, fills, out, hollow)
    return True


def pool_at_once(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> bool:
    window, dtype, gaps = arranged.window, native_order(x.dtype), pooling.gaps
    is_cast = pooling.divisor.kind != UNDIVIDED and out.dtype != joint(floating(dtype), out.dtype)
    is_clean = arranged.is_dense and x.dtype.isnative
    has_gaps = gaps.nodata is not None or gaps.mask is not None
    if is_clean and not (has_gaps or is_cast or repeats(window.axes)):
        return _lines_pay(window, dtype, pooling) and _by_lines(x, out, arranged, pooling)
    if _by_lines(x, out, arranged, pooling):
        return True
    if is_clean or is_cast or repeats(window.axes) or (has_gaps and pooling.kind == SUM):
        return False
    is_huge = window.inner == 1 and volume(kernel_of(window.axes)) > _HUGE_WINDOW
    if not is_huge and arranged.source.steps[3 if window.inner == 1 else 4] != 1:
        return False
    if has_gaps:
        results, strides = (out, None, pooling.hollow), (arranged.source, arranged.result)
        return extreme_among_gaps(x, gaps, results, window, pooling.kind, strides)
    _box_in_place(x, out, arranged, pooling)
    return True
