"""Lp pooling and its derivatives, as sum pooling of powers: one a cell, whatever the window.

The fast way holds the powers as float64. The other sums scaled numbers inside `pool_box`. It holds
nothing for each cell, and it redoes a call whose values turn out too large or small for the first.
"""

from ..._backend import KEEP_NAN, Array
from ..._geometry.dtypes import FLOAT64, Dtype
from ..._geometry.spans import empty
from ..._geometry.windows import BY_NOTHING, Window
from ..pool import window_spread, window_sum
from ..pool.box import pool_box
from ..pool.plan import Powers, plan_boxes
from ..pool.reductions import Reduction
from ..runtime.program import Report, launch
from ..sizes import piece_elements
from .powers import raise_to

_LEAST_POWER = 0.25  # the root of a smaller one magnifies a plain sum's rounding too much
_MOST_POWER = 1e200  # greater ones give the same results
_SCALED = Reduction(sums=True, paired=True, compensated=True, scaled=True)


def _is_fast(x: Array, out: Array, power: float) -> bool:
    return power >= _LEAST_POWER and x.size + out.size <= 4 * piece_elements()


def _scaled(
    arrays: tuple[Array, Array | None, Array | None],
    out: Array,
    window: Window,
    spreads: bool,
    powers: Powers,
    repairs: bool,
) -> None:
    """`arrays` are the cells, their weights and the results' bases."""
    job, plan = plan_boxes(window, FLOAT64, _SCALED, spreads)
    plan = plan._replace(
        powers=powers._replace(inner=max(min(powers.inner, _MOST_POWER), -_MOST_POWER))
    )
    report = Report.REPAIRS if repairs else Report.IGNORED
    launch(pool_box, job, plan, arrays[0], out, None, *arrays[1:], None, report=report)


def lp_dtype(dtype: Dtype, power: float) -> Dtype:
    return FLOAT64


def lp_norm(x: Array, out: Array, window: Window, power: float) -> None:
    if is_fast := _is_fast(x, out, power):
        powers, sums = empty(x.shape, FLOAT64), empty(out.shape, FLOAT64)
        raise_to(x, power, powers)
        window_sum(powers, sums, window, BY_NOTHING, KEEP_NAN)
        raise_to(sums, 1 / power, out)
    _scaled((x, None, None), out, window, False, Powers(power), is_fast)


def lp_slope(
    x: Array, norms: Array, tangent: Array, out: Array, window: Window, power: float
) -> None:
    if is_fast := _is_fast(x, out, power):
        terms, sums = empty(x.shape, FLOAT64), empty(out.shape, FLOAT64)
        raise_to(x, power - 1, terms, tangent)
        window_sum(terms, sums, window, BY_NOTHING, KEEP_NAN)
        raise_to(norms, 1 - power, out, sums)
    _scaled((x, tangent, norms), out, window, False, Powers(power - 1), is_fast)


def lp_spread(
    x: Array,
    norms: Array,
    grad: Array,
    out: Array,
    window: Window,
    exponent: float,
    factor: float,
    signed: bool,
) -> None:
    if is_fast := signed and _is_fast(grad, out, exponent + 1):
        shares, sums = empty(grad.shape, FLOAT64), empty(out.shape, FLOAT64)
        raise_to(norms, -exponent, shares, grad)
        window_spread(shares, sums, window, BY_NOTHING)
        raise_to(x, exponent, out, sums, factor)
    _scaled((norms, grad, x), out, window, True, Powers(-exponent, factor, signed), is_fast)
