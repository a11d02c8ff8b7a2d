"""The one loop of a separable filter: a weighted sum of some lines."""

from typing import NamedTuple

from ...._jit.compiler import inlined, routine
from ...._jit.target import VECTOR_BYTES
from ...simd.buffers import Buffer, keep_loops
from ...simd.vectors import Vector, lanes, load, splat, store, zero_lanes, zeros

REGISTERS = 4 if VECTOR_BYTES == 64 else 8  # enough sums to keep the multipliers busy


class Taps(NamedTuple):
    """Tap `n` has `weights[n]` on the line at `offsets[n]`."""

    offsets: Buffer
    weights: Buffer
    number: int


@inlined
def _sum_at(source: Buffer, at: int, taps: Taps, total: Vector) -> Vector:
    for n in range(taps.number):
        total = splat(taps.weights[n], total) * load(source, at + taps.offsets[n], total) + total
    return total


@routine
def weigh_lines(
    source: Buffer, at: int, taps: Taps, bias: float, target: Buffer, to: int, size: int
) -> None:
    """Overwrite `size` elements of `target`, in the dtype of the weights."""
    keep_loops()
    wide = splat(bias, zeros(taps.weights, REGISTERS))
    one = splat(bias, zero_lanes(taps.weights, 1))
    if size < lanes(wide):
        for n in range(size):
            store(target, to + n, _sum_at(source, at + n, taps, one))
        return
    for start in range(0, size, lanes(wide)):
        n = min(start, size - lanes(wide))  # the last vector overlaps the one before it
        store(target, to + n, _sum_at(source, at + n, taps, wide))
