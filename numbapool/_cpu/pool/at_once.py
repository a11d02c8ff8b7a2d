"""A pooling's values in one kernel: with all its options by `lines`, or on a view by `box`."""

import math

from ..._backend import MINIMUM, SUM, Array, Pooling
from ..._geometry.axes import block_cells, kernel_of
from ..._geometry.dtypes import Dtype, computed_as, floating, is_float, joint, native_order
from ..._geometry.padding import repeats
from ..._geometry.shapes import volume
from ..._geometry.views import Arranged
from ..._geometry.windows import FIXED, UNDIVIDED, Divisor, Window, common_divisor
from ..channels import scalar
from ..runtime.program import launch
from ..sizes import DIRECT_LANES
from .box import pool_box
from .lines import pool_lines
from .lines.plan import plan_lines, shares_rows
from .plan import plan_boxes
from .reductions import Reduction
from .rows import is_direct

_LEAST_PLANE, _WIDE_ROW, _MOST_REREADS = 2**16, 1024, 16
_HUGE_WINDOW = 2**18  # a copy of it would be worse than reading a cell at a time


def _box_in_place(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> None:
    kind, divisor, skipna, _ = pooling
    window = arranged.window
    strides = (arranged.source, arranged.result)
    work = computed_as(out.dtype)
    skips, divides = skipna and is_float(x.dtype), kind == SUM and divisor.kind != UNDIVIDED
    if kind == SUM and not skips and (common := common_divisor(window.axes, divisor)):
        divisor, divides = Divisor(FIXED, common), False
    variant = Reduction(
        kind == SUM,
        kind == MINIMUM,
        skips_nan=skips,
        paired=skips and divides,
        divides_apart=divides,
    )
    job, plan = plan_boxes(window, work, variant, False, divisor, False, strides)
    launch(pool_box, job, plan, x, out, None, None, None)


def _lines_pay(window: Window, x: Dtype, pooling: Pooling) -> bool:
    """Against the other paths, on contiguous arrays that they take as they are."""
    deep, down, across = window.axes
    is_wide = window.inner < DIRECT_LANES and across.size * window.inner >= _WIDE_ROW
    is_usual = is_float(x) and not pooling.skipna  # what those paths are tuned for
    if (
        is_usual
        and not is_wide
        and (window.inner >= DIRECT_LANES or is_direct(window, computed_as(x), False))
    ):
        return False
    rereads = deep.kernel * down.kernel / max(deep.stride * down.stride, 1)
    return (
        window.planes.cells * window.inner >= _LEAST_PLANE
        and block_cells(window.axes) < DIRECT_LANES
        and (rereads <= _MOST_REREADS or shares_rows(window.axes))
    )


def _by_lines(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> bool:
    dtype, nodata = native_order(x.dtype), pooling.nodata
    if (planned := plan_lines(dtype, out.dtype, arranged, pooling)) is None:
        return False
    scalars: tuple[Array, Array] = None, None
    if nodata is not None:
        scalars = scalar(nodata, dtype), scalar(nodata, out.dtype)
    elif (variant := planned[0].variant).skips_nan:
        is_nan = is_float(out.dtype) and (variant.divides or not variant.sums)
        scalars = None, scalar(math.nan if is_nan else 0, out.dtype)
    launch(pool_lines, *planned, x, *scalars, out)
    return True


def pool_at_once(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> bool:
    window, dtype = arranged.window, native_order(x.dtype)
    is_cast = pooling.divisor.kind != UNDIVIDED and out.dtype != joint(floating(dtype), out.dtype)
    if pooling.nodata is not None or is_cast or repeats(window.axes):
        return _by_lines(x, out, arranged, pooling)
    if arranged.is_dense and x.dtype.isnative:
        return _lines_pay(window, dtype, pooling) and _by_lines(x, out, arranged, pooling)
    if _by_lines(x, out, arranged, pooling):
        return True
    is_huge = window.inner == 1 and volume(kernel_of(window.axes)) > _HUGE_WINDOW
    if fits := is_huge or arranged.source.steps[3 if window.inner == 1 else 4] == 1:
        _box_in_place(x, out, arranged, pooling)
    return fits
