"""Copy part of one row of a plane to scratch, with its padding."""

import math

from ..._geometry.axes import Axis, cell_at
from ..._geometry.rounding import ceil_div
from ..._jit.compiler import inlined, routine
from ..simd.buffers import Buffer, clear, keep_loops, length
from ..simd.vectors import is_nan, lanes, lanes_like, load, splat, store, where, zeros
from .copy import Loop, copy_box


@routine
def fetch_row(
    source: Buffer, at: int, axis: Axis, places: Loop, inner: int, target: Buffer, blank: float
) -> None:
    """`places.trips` cells of `inner` channels, `places.step` apart from place `places.pitch` on.

    The row starts at `at`, or is all padding if that is negative. Padding that holds no cell is
    `blank`. The cells of an empty `source` are 0.
    """
    keep_loops()
    count, step, first = places
    low = min(max(ceil_div(-first, step), 0), count)
    high = min(max(ceil_div(axis.size - first, step), low), count) if at >= 0 else low
    if length(source):
        start, trips = at + (first + low * step) * inner, (1, 1, 1, high - low, inner)
        steps, pitches = (0, 0, 0, step * inner, 1), (0, 0, 0, inner, 1)
        copy_box(source, start, steps, target, low * inner, pitches, trips)
    else:
        clear(target, low * inner, (high - low) * inner)
    for outside in range(count - (high - low)):
        n = outside if outside < low else outside + high - low
        cell = cell_at(axis, first + n * step) if at >= 0 else -1
        for channel in range(inner):
            if cell < 0:
                target[n * inner + channel] = blank
            elif length(source):
                target[n * inner + channel] = source[at + cell * inner + channel]
            else:
                target[n * inner + channel] = 0


@inlined
def fetch_marks(marks: Buffer, at: int, axis: Axis, places: Loop, inner: int, line: Buffer) -> None:
    """NaN at the gaps, and at padding that holds no cell."""
    fetch_row(marks, at, axis, places, inner, line, math.nan)


@inlined
def fill_gaps(marks: Buffer, count: int, line: Buffer, value: float) -> None:
    """Both have room for a last, whole vector."""
    like = zeros(line, 1)
    for n in range(0, count, lanes(like)):
        is_gap = is_nan(load(marks, n, lanes_like(like, marks)))
        store(line, n, where(is_gap, splat(value, like), load(line, n, like)))
