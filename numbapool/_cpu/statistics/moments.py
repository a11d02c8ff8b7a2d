"""Variances, by merging the moments of `_geometry.moments` along one axis, in vectors across it.

Windows that overlap are taken in groups, which all hold one place. Each is then the moments before
that place, merged with those from it on. So a window costs three merges, however long it is.
"""

import math
from typing import NamedTuple, TypeAlias

from ..._geometry.axes import Axis, cell_at
from ..._geometry.moments import MOMENTS
from ..._geometry.rounding import ceil_div
from ..._jit.compiler import inlined
from ..simd.buffers import Buffer, length
from ..simd.vectors import (
    Vector,
    is_nan,
    lanes,
    load,
    load_some,
    magnitude,
    splat,
    store,
    store_some,
    where,
    zero_lanes,
)

Moments: TypeAlias = tuple[Vector, Vector, Vector, Vector]
LANES = 8


class Merging(NamedTuple):
    """The variant."""

    is_first: bool  # the source has cells, and not yet moments
    is_last: bool  # the target has variances


class Lines(NamedTuple):
    """`size` lines side by side. Each cell or window is `step` or `pitch` after the last.

    The four moments of one are a quarter of their array apart.
    """

    at: int
    step: int
    to: int
    pitch: int
    size: int


@inlined
def _merged(old: Moments, new: Moments) -> Moments:
    zero = splat(0, old[0])
    anchor = where(old[0] > zero, old[1], new[1])
    apart = where(new[0] > zero, new[1] - anchor, zero)
    moved = new[2] + new[0] * apart
    return old[0] + new[0], anchor, old[2] + moved, old[3] + new[3] + apart * (new[2] + moved)


@inlined
def _read(source: Buffer, at: int, count: int, like: Vector) -> Vector:
    return load(source, at, like) if count == lanes(like) else load_some(source, at, count, like)


@inlined
def _write(target: Buffer, at: int, count: int, value: Vector) -> None:
    if count == lanes(value):
        store(target, at, value)
    else:
        store_some(target, at, count, value)


@inlined
def _with_cell(
    old: Moments, source: Buffer, marks: Buffer, at: int, count: int, variant: Merging
) -> Moments:
    zero, gap = splat(0, old[0]), length(source) // MOMENTS
    first = _read(source, at, count, zero)
    if not variant.is_first:
        anchor = _read(source, at + gap, count, zero)
        total = _read(source, at + 2 * gap, count, zero)
        return _merged(old, (first, anchor, total, _read(source, at + 3 * gap, count, zero)))
    is_gap = is_nan(_read(marks, at, count, zero) if length(marks) else zero)
    anchor = where(old[0] > zero, old[1], first)
    apart = where(is_gap, zero, first - anchor)
    return (
        old[0] + where(is_gap, zero, splat(1, zero)),
        anchor,
        old[2] + apart,
        old[3] + apart * apart,
    )


@inlined
def _finish(
    moments: Moments, target: Buffer, to: int, count: int, ddof: float, variant: Merging
) -> None:
    if not variant.is_last:
        gap = length(target) // MOMENTS
        _write(target, to, count, moments[0])
        _write(target, to + gap, count, moments[1])
        _write(target, to + 2 * gap, count, moments[2])
        _write(target, to + 3 * gap, count, moments[3])
        return
    (cells, _, total, squares), zero = moments, splat(0, moments[0])
    left = cells - splat(ddof, zero)
    spread, infinity = squares - total * (total / cells), splat(math.inf, zero)
    spread = where((squares == infinity) & (magnitude(total) < infinity), infinity, spread)
    variance = where(spread < zero, zero, spread) / left
    _write(target, to, count, where(left > zero, variance, splat(math.nan, zero)))


@inlined
def _cell(axis: Axis, place: int) -> int:
    return place if 0 <= place < axis.size else cell_at(axis, place)


@inlined
def _merge_vector(
    arrays: tuple[Buffer, Buffer, Buffer],
    kept: Buffer,
    lines: Lines,
    axis: Axis,
    windows: tuple[int, int],
    bounds: tuple[int, int, int, int],
    ddof: float,
    variant: Merging,
) -> None:
    (source, marks, target), (first, number), zero = arrays, windows, zero_lanes(kept, LANES)
    (origin, low, high, group), room = bounds, MOMENTS * LANES
    if number == 1:  # there is nothing to share
        moments = zero, zero, zero, zero
        for place in range(low, min(axis.kernel, high)):
            at = lines.at + _cell(axis, origin + place * axis.dilation) * lines.step
            moments = _with_cell(moments, source, marks, at, lines.size, variant)
        _finish(moments, target, lines.to + first * lines.pitch, lines.size, ddof, variant)
        return
    for start in range(0, number, group):
        size, moments = min(group, number - start), (zero, zero, zero, zero)
        shared = (start + size - 1) * axis.period
        # First backward from the shared place to each start, and then forward to each end.
        for turn in range(2 * size):
            if turn < size:
                window = start + size - 1 - turn
                begin, end = window * axis.period, min((window + 1) * axis.period, shared)
            else:
                window = start + turn - size
                end = window * axis.period + axis.kernel
                begin = shared if turn == size else end - axis.period
                moments = (zero, zero, zero, zero) if turn == size else moments
            for place in range(max(begin, low), min(end, high)):
                at = lines.at + _cell(axis, origin + place * axis.dilation) * lines.step
                moments = _with_cell(moments, source, marks, at, lines.size, variant)
            at = (window - start) * room
            if turn < size:
                store(kept, at, moments[0])
                store(kept, at + LANES, moments[1])
                store(kept, at + 2 * LANES, moments[2])
                store(kept, at + 3 * LANES, moments[3])
            else:
                earlier = (
                    load(kept, at, zero),
                    load(kept, at + LANES, zero),
                    load(kept, at + 2 * LANES, zero),
                    load(kept, at + 3 * LANES, zero),
                )
                to = lines.to + (first + window * axis.shift) * lines.pitch
                _finish(_merged(moments, earlier), target, to, lines.size, ddof, variant)


@inlined
def merge_lines(
    arrays: tuple[Buffer, Buffer, Buffer],
    kept: Buffer,
    lines: Lines,
    axis: Axis,
    windows: tuple[int, int],
    ddof: float,
    variant: Merging,
) -> None:
    """From a source and its marks to a target, for some `windows` that are `shift` apart.

    Those are given as the first, and their number. `kept` is scratch.
    """
    origin = windows[0] * axis.stride - axis.before
    low = 0 if axis.mode else max(ceil_div(-origin, axis.dilation), 0)  # the places that hold cells
    high = ceil_div(axis.size + axis.after * (axis.mode != 0) - origin, axis.dilation)
    bounds = (
        origin,
        low,
        high,
        min(ceil_div(axis.kernel, axis.period), length(kept) // (MOMENTS * LANES)),
    )
    whole = lines.size - lines.size % LANES
    for n in range(0, whole, LANES):
        own = Lines(lines.at + n, lines.step, lines.to + n, lines.pitch, LANES)
        _merge_vector(arrays, kept, own, axis, windows, bounds, ddof, variant)
    if whole < lines.size:
        own = Lines(lines.at + whole, lines.step, lines.to + whole, lines.pitch, lines.size % LANES)
        _merge_vector(arrays, kept, own, axis, windows, bounds, ddof, variant)
