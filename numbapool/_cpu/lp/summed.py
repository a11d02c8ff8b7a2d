"""Lp pooling as sum pooling of float64 powers: one power a cell, whatever the window.

Each function returns False, with `out` in any state, if a value is not finite or is so large or
small that it must be scaled.
"""

from ..._backend import KEEP_NAN, Array
from ..._geometry.dtypes import FLOAT64
from ..._geometry.portable import portable
from ..._geometry.windows import BY_NOTHING, Window
from ..arrays import empty
from ..pool import window_spread, window_sum
from .powers import raised, weighted


@portable
def _doubles(like: Array) -> Array:
    return empty("numbapool", (like.size,), FLOAT64)


@portable
def norm(x: Array, out: Array, window: Window, power: float) -> bool:
    powers, sums = _doubles(x), _doubles(out)
    if not raised(x, power, powers):
        return False
    window_sum(powers, sums, window, BY_NOTHING, KEEP_NAN)
    return raised(sums, 1 / power, out)


@portable
def slope(x: Array, norms: Array, tangent: Array, out: Array, window: Window, power: float) -> bool:
    terms, sums = _doubles(x), _doubles(out)
    if not weighted(x, power - 1, tangent, 1.0, terms):
        return False
    window_sum(terms, sums, window, BY_NOTHING, KEEP_NAN)
    return weighted(norms, 1 - power, sums, 1.0, out)


@portable
def spread(
    x: Array, norms: Array, grad: Array, out: Array, window: Window, exponent: float, factor: float
) -> bool:
    shares, sums = _doubles(grad), _doubles(out)
    if not weighted(norms, -exponent, grad, 1.0, shares):
        return False
    window_spread(shares, sums, window, BY_NOTHING)
    return weighted(x, exponent, sums, factor, out)
