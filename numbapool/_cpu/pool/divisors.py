"""What a window's sum is divided by."""

from ..._geometry.axes import Axis, cells_in, padded_taps
from ..._geometry.windows import CELLS, FIXED, Divisor
from ..._jit.compiler import inlined
from ..simd.vectors import Vector, splat


@inlined
def counts_of(axis: Axis, window: int) -> tuple[int, int]:
    """Along one axis: a window's cells and their copies, and those with its other padding too."""
    taps = padded_taps(axis, window)
    return taps if axis.mode else cells_in(axis, window)[1], taps


@inlined
def divisors_of(divisor: Divisor, cells: Vector, taps: Vector, left: Vector) -> Vector:
    """From the products of the windows' `counts_of`, and the cells that their gaps have `left`."""
    if divisor.kind == FIXED:
        return splat(divisor.value, left)
    return left if divisor.kind == CELLS else left + (taps - cells)
