"""Maxima, minima and sums over windows, and the transpose of the sum.

`box` serves every call; `direct` and `repeat` are for small windows, `consecutive` for sums of
cells in one run, `runs` for spreading over long windows, and `lines` for the values of large images
and signals. The shape alone chooses among them, so results repeat.
"""

from ..._backend import DIVISORS, KEEP_NAN, MAGNITUDE, MINIMUM, Array
from ..._geometry.axes import consecutive_cells, flipped, most_windows, side_by_side, sizes_of
from ..._geometry.dtypes import FLOAT32, FLOAT64, INT32, computed_as, is_float
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import volume
from ..._geometry.windows import FIXED, UNDIVIDED, Divisor, Window, common_divisor
from ..runtime.jobs import Job
from ..runtime.program import launch
from ..sizes import DIRECT_LANES, STREAM_CELLS
from .box import launch_boxes
from .consecutive import plan_consecutive, spread_consecutive, sum_consecutive
from .direct import pool_rows
from .overflow import second_scale
from .plan import plan_boxes
from .reductions import Reduction
from .repeat import repeat_rows
from .rows import fills_lanes, is_direct, plan_rows
from .runs import RunPlan, has_long_runs, spread_runs

_MOST_CONSECUTIVE = 2**18  # one task takes a whole window
_MOST_REPEATS = 9  # windows on one cell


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
    if not (variant.absolute or variant.skips_nan) and is_direct(window, work, indexed):
        launch(pool_rows, *plan_rows(window, work, variant, 1, False), x, out, indices)
    else:
        launch_boxes(plan_boxes(window, work, variant), x, out, indices)


def _sum_evenly(x: Array, out: Array, window: Window, divisor: int, spreads: bool) -> None:
    """Where all windows have the same divisor."""
    axes, work, variant = window.axes, computed_as(out.dtype), Reduction(sums=True)
    cells = consecutive_cells(axes) if is_float(work) and window.inner == 1 else 0
    # At stride 1, the transpose of a sum is the sum over flipped windows.
    flips = spreads and all((axis.stride, axis.dilation) == (1, 1) for axis in axes)
    is_repeated = (
        spreads and not flips and side_by_side(axes[2]) and most_windows(axes) <= _MOST_REPEATS
    )
    scale = second_scale(axes, x.dtype, work) if divisor != 1 else 1.0
    if DIRECT_LANES <= cells <= _MOST_CONSECUTIVE:
        job, plan = plan_consecutive(min(x.size, out.size), cells, work, divisor)
        kernel = spread_consecutive if spreads else sum_consecutive
        launch(kernel, job, plan._replace(second_scale=scale), x, out)
    elif is_repeated and fills_lanes(window, work):
        launch(repeat_rows, *plan_rows(window, work, variant, divisor, True), x, out)
    elif flips == spreads and is_direct(window, work, False):
        window = window._replace(axes=flipped(axes)) if flips else window
        job, rows = plan_rows(window, work, variant, divisor, False)
        launch(pool_rows, job, rows._replace(second_scale=scale), x, out, None)
    else:
        launch_boxes(plan_boxes(window, work, variant, spreads, Divisor(FIXED, divisor)), x, out)


def _sum(x: Array, out: Array, window: Window, divisor: Divisor, nan: int, spreads: bool) -> None:
    if out.size == 0:
        return
    if nan == KEEP_NAN and (common := common_divisor(window.axes, divisor)):
        _sum_evenly(x, out, window, common, spreads)
        return
    skips, divides = nan != KEEP_NAN, divisor.kind != UNDIVIDED
    variant = Reduction(sums=True, skips_nan=skips, paired=skips and divides, divides_apart=divides)
    planned = plan_boxes(window, computed_as(out.dtype), variant, spreads, divisor, nan == DIVISORS)
    launch_boxes(planned, x, out)


def window_sum(x: Array, out: Array, window: Window, divisor: Divisor, nan: int) -> None:
    _sum(x, out, window, divisor, nan, False)


def window_spread(grad: Array, out: Array, window: Window, divisor: Divisor) -> None:
    if out.dtype in (FLOAT32, FLOAT64) and has_long_runs(window):
        job = Job(ceil_div(out.size, STREAM_CELLS), out.size // 4, out.dtype)
        launch(spread_runs, job, RunPlan(window.axes[2], divisor), grad, out)
    else:
        _sum(grad, out, window, divisor, KEEP_NAN, True)
