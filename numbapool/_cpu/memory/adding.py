"""Add strided boxes of cells to sums in scratch, which keep their errors if there is room."""

from ..._jit.compiler import inlined, routine
from ..compensated import settled, two_sum
from ..simd.buffers import Buffer, keep_loops, length
from ..simd.vectors import Vector, lanes, load, store, zero_lanes, zeros
from .copy import Five, order_loops

SUMS, ERRORS, RUNS = range(3)
"""The scratch regions of kernels that do."""


@inlined
def _add_lanes(x: Buffer, at: int, sums: Buffer, errors: Buffer, to: int, like: Vector) -> None:
    both, lost = two_sum(load(sums, to, like), load(x, at, like))
    store(sums, to, both)
    if length(errors):
        store(errors, to, load(errors, to, like) + lost)


@routine
def add_box(
    x: Buffer,
    at: int,
    steps: Five,
    sums: Buffer,
    errors: Buffer,
    to: int,
    pitches: Five,
    trips: Five,
) -> None:
    """As `copy_box`, but adding."""
    keep_loops()
    like, one = zeros(sums, 1), zero_lanes(sums, 1)
    fast, slow, inner, middle, outer = order_loops(trips, steps, pitches)
    fast, slow = (slow, fast) if fast.trips < min(slow.trips, 8) else (fast, slow)
    whole = fast.trips - fast.trips % lanes(like) if fast.step == fast.pitch == 1 else 0
    for i in range(outer.trips):
        for j in range(middle.trips):
            for k in range(inner.trips):
                start = at + i * outer.step + j * middle.step + k * inner.step
                end = to + i * outer.pitch + j * middle.pitch + k * inner.pitch
                for _ in range(slow.trips):
                    for n in range(0, whole, lanes(like)):
                        _add_lanes(x, start + n, sums, errors, end + n, like)
                    for n in range(whole, fast.trips):
                        cell, place = start + n * fast.step, end + n * fast.pitch
                        _add_lanes(x, cell, sums, errors, place, one)
                    start, end = start + slow.step, end + slow.pitch


@inlined
def settle(sums: Buffer, errors: Buffer) -> None:
    for n in range(length(errors)):
        sums[n] = settled(sums[n], errors[n])
