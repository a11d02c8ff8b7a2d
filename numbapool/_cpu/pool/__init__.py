"""Maxima, minima and sums over windows, and the transpose of the sum.

All are separable: a task reduces its box one axis at a time, with vectors across the cells that
follow that axis in memory. Where too few follow the last axis, as in channels-first arrays, the
box is first transposed, so that the vectors run across its rows.
"""

from ..._backend import Array
from ..._geometry.portable import portable
from ..._geometry.windows import Divisor, Window
from ..jobs import code_of
from ..launch import run
from .box import pool_box
from .plan import plan_extreme, plan_sum


@portable
def window_extreme(
    x: Array, out: Array, indices: Array | None, window: Window, kind: int, skipna: bool
) -> None:
    if out.size:
        job, plan = plan_extreme(window, code_of(out), kind, skipna, indices is not None)
        run(pool_box, job, plan, x, out, indices, None)


@portable
def window_sum(x: Array, out: Array, window: Window, divisor: Divisor, nan: int) -> None:
    if out.size:
        job, plan = plan_sum(window, code_of(out), divisor, nan, False)
        run(pool_box, job, plan, x, out, None, None)


@portable
def window_spread(grad: Array, out: Array, window: Window, divisor: Divisor) -> None:
    if out.size:
        job, plan = plan_sum(window, code_of(out), divisor, 0, True)
        run(pool_box, job, plan, grad, out, None, None)
