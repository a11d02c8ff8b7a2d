"""Maxima, minima and sums over windows, and the transpose of the sum.

`box` serves every call; `direct` and `repeat` are for small windows, `blocks` for sums of
consecutive cells, and `lines` for the values of large images and signals. The shape alone chooses among them, so results repeat.
"""

import math

from ..._backend import DIVISORS, KEEP_NAN, MAGNITUDE, MINIMUM, SUM, Array, Pooling
from ..._geometry.axes import block_cells, flipped, kernel_of, most_windows, side_by_side, sizes_of
from ..._geometry.dtypes import INT32, Dtype, computed_as, floating, is_float, joint, native_order
from ..._geometry.padding import repeats
from ..._geometry.shapes import volume
from ..._geometry.views import Arranged
from ..._geometry.windows import FIXED, UNDIVIDED, Divisor, Window, common_divisor
from ..channels import scalar
from ..runtime.program import launch
from ..sizes import DIRECT_LANES, DIRECT_STRIDE
from .blocks import plan_blocks, spread_blocks, sum_blocks
from .box import pool_box
from .direct import pool_rows
from .lines import pool_lines
from .plan import plan_boxes
from .reductions import Reduction
from .repeat import repeat_rows
from .rows import plan_rows
from .strips import plan_lines, shares_rows

# What pooling through a box costs beyond its sweeps, in merges for each window
_BOX_MERGES, _INDEXED_BOX_MERGES = 2, 20
_SLIDE_MERGES = 8  # what a sweep that slides costs for each cell, if its lanes are full
_MOST_DIRECT_TAPS = 128  # beyond these, even a sweep with empty lanes is quicker
_MOST_BLOCK_CELLS = 2**18  # one task takes a whole block
_LEAST_PLANE, _WIDE_ROW, _MOST_REREADS = 2**16, 1024, 16  # for `lines`
_MOST_REPEATS = 9  # windows on one cell


def _fills_lanes(window: Window, work: Dtype) -> bool:
    """Whether the kernels that make one pass have vectors along a row, or across the channels."""
    across = window.axes[2]
    along_rows = 1 <= across.stride <= DIRECT_STRIDE and across.dilation == 1
    along_rows &= min(across.windows, across.size) >= DIRECT_LANES // 2 and across.size < 2**30
    return work.itemsize >= 4 and (
        along_rows if window.inner == 1 else window.inner >= DIRECT_LANES
    )


def _is_direct(window: Window, work: Dtype, indexed: bool) -> bool:
    """Compare the merges for each window: all its taps, or a sweep along each axis."""
    (deep, down, across), taps = window.axes, volume(kernel_of(window.axes))
    direct = taps * (across.stride + 1) / 2 if window.inner == 1 else taps
    is_broad = window.outer * window.inner * deep.windows * down.windows >= DIRECT_LANES
    slices, rows, cells = (
        min(axis.kernel, _SLIDE_MERGES * axis.stride)
        if is_broad and axis.dilation == 1
        else axis.kernel
        for axis in window.axes
    )
    swept = cells + across.stride * (rows + down.stride * slices)
    swept += _INDEXED_BOX_MERGES if indexed else _BOX_MERGES
    return _fills_lanes(window, work) and taps <= _MOST_DIRECT_TAPS and direct <= swept


def window_extreme(
    x: Array, out: Array, indices: Array | None, window: Window, kind: int, skipna: bool
) -> None:
    if out.size == 0:
        return
    work, indexed = computed_as(out.dtype), indices is not None
    if indexed and work.itemsize < 4:
        work = INT32  # as wide as an index, so that their lanes match
    variant = Reduction(
        lowest=kind == MINIMUM,
        absolute=kind == MAGNITUDE,
        skips_nan=skipna and is_float(work),
        paired=indexed,
        wide_indices=indexed and (work.itemsize == 8 or volume(sizes_of(window.axes)) >= 2**31),
    )
    if not (variant.absolute or variant.skips_nan) and _is_direct(window, work, indexed):
        launch(pool_rows, *plan_rows(window, work, variant, 1, False), x, out, indices)
    else:
        launch(pool_box, *plan_boxes(window, work, variant), x, out, indices, None, None)


def _sum_evenly(x: Array, out: Array, window: Window, divisor: int, spreads: bool) -> None:
    """Where all windows have the same divisor."""
    axes, work, variant = window.axes, computed_as(out.dtype), Reduction(sums=True)
    cells = block_cells(axes) if is_float(work) and window.inner == 1 else 0
    # At stride 1, the transpose of a sum is the sum over flipped windows.
    flips = spreads and all((axis.stride, axis.dilation) == (1, 1) for axis in axes)
    is_repeated = (
        spreads and not flips and side_by_side(axes[2]) and most_windows(axes) <= _MOST_REPEATS
    )
    if DIRECT_LANES <= cells <= _MOST_BLOCK_CELLS:
        job, blocks = plan_blocks(min(x.size, out.size), cells, work, divisor)
        launch(spread_blocks if spreads else sum_blocks, job, blocks, x, out)
    elif is_repeated and _fills_lanes(window, work):
        launch(repeat_rows, *plan_rows(window, work, variant, divisor, True), x, out)
    elif flips == spreads and _is_direct(window, work, False):
        window = window._replace(axes=flipped(axes)) if flips else window
        launch(pool_rows, *plan_rows(window, work, variant, divisor, False), x, out, None)
    else:
        job, boxes = plan_boxes(window, work, variant, spreads, Divisor(FIXED, divisor))
        launch(pool_box, job, boxes, x, out, None, None, None)


def _sum(x: Array, out: Array, window: Window, divisor: Divisor, nan: int, spreads: bool) -> None:
    if out.size == 0:
        return
    if nan == KEEP_NAN and (common := common_divisor(window.axes, divisor)):
        _sum_evenly(x, out, window, common, spreads)
        return
    skips, divides = nan != KEEP_NAN, divisor.kind != UNDIVIDED
    variant = Reduction(sums=True, skips_nan=skips, paired=skips and divides, divides_apart=divides)
    job, plan = plan_boxes(
        window, computed_as(out.dtype), variant, spreads, divisor, nan == DIVISORS
    )
    launch(pool_box, job, plan, x, out, None, None, None)


def window_sum(x: Array, out: Array, window: Window, divisor: Divisor, nan: int) -> None:
    _sum(x, out, window, divisor, nan, False)


def window_spread(grad: Array, out: Array, window: Window, divisor: Divisor) -> None:
    _sum(grad, out, window, divisor, KEEP_NAN, True)


def _box_in_place(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> None:
    (window, *strides, _), (kind, divisor, skipna, _), work = (
        arranged,
        pooling,
        computed_as(out.dtype),
    )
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
    job, plan = plan_boxes(window, work, variant, False, divisor, False, (strides[0], strides[1]))
    launch(pool_box, job, plan, x, out, None, None, None)


def _lines_pay(window: Window, x: Dtype, pooling: Pooling) -> bool:
    """Against the other paths, on contiguous arrays that they take as they are."""
    deep, down, across = window.axes
    is_wide = window.inner < DIRECT_LANES and across.size * window.inner >= _WIDE_ROW
    is_usual = is_float(x) and not pooling.skipna  # what those paths are tuned for
    if (
        is_usual
        and not is_wide
        and (window.inner >= DIRECT_LANES or _is_direct(window, computed_as(x), False))
    ):
        return False
    rereads = deep.kernel * down.kernel / max(deep.stride * down.stride, 1)
    return (
        window.planes.cells * window.inner >= _LEAST_PLANE
        and block_cells(window.axes) < DIRECT_LANES
        and (rereads <= _MOST_REREADS or shares_rows(window.axes))
    )


def pool_at_once(x: Array, out: Array, arranged: Arranged, pooling: Pooling) -> bool:
    (kind, divisor, _, nodata), window, dtype = pooling, arranged.window, native_order(x.dtype)
    is_cast = divisor.kind != UNDIVIDED and out.dtype != joint(floating(dtype), out.dtype)
    is_plain = nodata is None and not is_cast and not repeats(window.axes)
    if (
        is_plain
        and arranged.is_dense
        and x.dtype.isnative
        and not _lines_pay(window, dtype, pooling)
    ):
        return False
    if lines := plan_lines(x.dtype, out.dtype, arranged, pooling):
        is_zero = not is_float(out.dtype) or (kind == SUM and divisor.kind == UNDIVIDED)
        hollow = nodata if nodata is not None else 0 if is_zero else math.nan
        fill = (
            scalar(hollow, out.dtype) if lines[0].variant.skips_nan or nodata is not None else None
        )
        launch(pool_lines, *lines, x, None if nodata is None else scalar(nodata, dtype), fill, out)
        return True
    steps = arranged.source.steps
    has_runs = (
        steps[4] == 1
        if window.inner > 1
        else steps[3] == 1 or volume(kernel_of(window.axes)) > _MOST_BLOCK_CELLS
    )
    if is_plain and has_runs and not (arranged.is_dense and x.dtype.isnative):
        _box_in_place(x, out, arranged, pooling)
        return True
    return False
