"""Whole numbers of up to 64 bits as two float64, `high * LIMB + low`. Both devices compile this."""

from typing import NamedTuple

import numpy as np

from .._jit.compiler import inlined
from .dtypes import Dtype

_BITS = 12
LIMB = 2**_BITS  # a 64-bit number over this is exact in float64


class Limits(NamedTuple):
    """The least and the greatest result, as whole limbs. The low ones are not negative."""

    least: tuple[float, float]
    most: tuple[float, float]


def limits_of(dtype: Dtype, low: float, high: float) -> Limits:
    """For results that are clipped to `low` and `high`, and then to the dtype's range."""
    info = np.iinfo(dtype)
    ends = (divmod(round(min(max(end, info.min), info.max)), LIMB) for end in (low, high))
    return Limits(*((float(above), float(below)) for above, below in ends))


@inlined
def limbs_of_float(value: float) -> tuple[float, float]:
    """Both have its sign, so that sums of their magnitudes are no greater than its own."""
    if not abs(value) < 2.0**53:
        return value / LIMB, 0.0
    high = float(int(value / LIMB))
    return high, value - high * LIMB


@inlined
def limbs_of_integer(value: int) -> tuple[float, float]:
    high, low = float(value >> _BITS), float(value & (LIMB - 1))
    return (high + 1, low - LIMB) if high < 0 and low > 0 else (high, low)


@inlined
def joined_limbs(high: float, low: float, limits: Limits) -> int:
    """Rounded half to even and clipped, modulo 2**64. NaN gives 0."""
    rough = high * LIMB + low
    if rough != rough:
        return 0
    if abs(high) < 2.0**62 and abs(low) < 2.0**62:
        whole = float(int(high))
        rest = round((high - whole) * LIMB + low)
        pair = whole + float(rest >> _BITS), float(rest & (LIMB - 1))
    else:
        pair = rough / LIMB, 0.0
    pair = limits.least if pair < limits.least else limits.most if pair > limits.most else pair
    return (int(pair[0]) << _BITS) + int(pair[1])
