"""Windows of any size that skip `nodata` and masked cells as they read them, by `box`."""

from typing import Any

from ..._backend import DIVISORS, MINIMUM, Array, Gaps, Results
from ..._geometry.axes import sizes_of
from ..._geometry.dtypes import INT32, as_stored, computed_as, is_float
from ..._geometry.shapes import volume
from ..._geometry.spans import as_unsigned
from ..._geometry.views import Strides
from ..._geometry.windows import BY_NOTHING, Divisor, Window
from ..channels import scalar
from ..runtime.jobs import Job
from .box import launch_boxes
from .plan import PoolPlan, plan_boxes
from .reductions import Reduction


def _skipping(x: Array, gaps: Gaps) -> Reduction:
    return Reduction(
        skips_nan=gaps.skipna and is_float(x.dtype),
        paired=True,
        has_nodata=gaps.nodata is not None,
        masked=gaps.mask is not None,
    )


def _launch(planned: tuple[Job, PoolPlan], x: Array, gaps: Gaps, *results: Any) -> None:
    out, indices, hollow = results
    nodata = None
    if gaps.nodata is not None:
        nodata = scalar(as_stored(gaps.nodata, x.dtype), planned[0].work)
    launch_boxes(planned, x, out, indices, gaps.mask, nodata, hollow and as_unsigned(hollow))


def extreme_among_gaps(
    x: Array,
    gaps: Gaps,
    results: Results,
    window: Window,
    kind: int,
    strides: tuple[Strides, Strides] | None = None,
) -> bool:
    if results[0].size:
        work = computed_as(x.dtype) if x.dtype.itemsize >= 4 or is_float(x.dtype) else INT32
        is_wide = work.itemsize == 8 or volume(sizes_of(window.axes)) >= 2**31
        variant = _skipping(x, gaps)._replace(lowest=kind == MINIMUM, wide_indices=is_wide)
        planned = plan_boxes(window, work, variant, False, BY_NOTHING, False, strides)
        _launch(planned, x, gaps, *results)
    return True


def sum_among_gaps(
    x: Array, gaps: Gaps, out: Array, window: Window, divisor: Divisor, nan: int
) -> bool:
    if gaps.nodata is not None and x.dtype.itemsize == 8 and not is_float(x.dtype):
        return False  # as float64, other cells would equal it
    if out.size:
        variant = _skipping(x, gaps)._replace(sums=True, divides_apart=nan == DIVISORS)
        planned = plan_boxes(
            window, computed_as(out.dtype), variant, False, divisor, nan == DIVISORS
        )
        _launch(planned, x, gaps, out, None, None)
    return True
