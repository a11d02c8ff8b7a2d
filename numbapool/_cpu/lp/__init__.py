"""Lp pooling and its derivatives.

`summed` is the fast path. `scaled` serves every call, and takes over from it at extreme values.
"""

from ..._backend import Array
from ..._geometry.dtypes import FLOAT64, Dtype
from ..._geometry.portable import portable
from ..._geometry.windows import Window
from ..costs import sums_powers
from . import scaled, summed


@portable
def lp_dtype(dtype: Dtype, power: float) -> Dtype:
    return FLOAT64


@portable
def lp_norm(x: Array, out: Array, window: Window, power: float) -> None:
    if out.size and not (sums_powers(window, power) and summed.norm(x, out, window, power)):
        scaled.norm(x, out, window, power)


@portable
def lp_slope(
    x: Array, norms: Array, tangent: Array, out: Array, window: Window, power: float
) -> None:
    is_fast = sums_powers(window, power)
    if out.size and not (is_fast and summed.slope(x, norms, tangent, out, window, power)):
        scaled.slope(x, norms, tangent, out, window, power)


@portable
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
    is_fast = signed and sums_powers(window, exponent + 1)
    if out.size and not (is_fast and summed.spread(x, norms, grad, out, window, exponent, factor)):
        scaled.spread(x, norms, grad, out, window, exponent, factor, signed)
