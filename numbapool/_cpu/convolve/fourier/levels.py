"""A pair whose windows differ widely in magnitude, a level at a time.

A transform serves the windows whose sums on absolute values turn out to reach its floor. Of the
rest, those that hold its greatest cells are left to `direct`. Those cells are then cleared, and the
others start again. Windows of zeros, or with NaN, need no arithmetic.

In the place of each result, `sizes` has its window's greatest magnitude: 0 once it is done, and
infinity for direct.
"""

import math

from ...._jit.compiler import inlined, routine
from ...simd.buffers import Buffer, as_bits, clear, keep_loops, length
from ...simd.vectors import (
    Vector,
    any_lane,
    greatest,
    is_nan,
    lanes,
    larger,
    load,
    magnitude,
    splat,
    store,
    total,
    where,
    zeros,
)
from .tiles import Tile, TilePlan, place_of, windows_in

_STEP = 4  # each level is at least this far below the last
_DEPTH = 128  # windows this far below a level's greatest cell seldom reach its floor


@routine
def measure(
    plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, sizes: Buffer, results: Buffer
) -> None:
    """Overwrite `sizes`. `results` gets those that need no arithmetic."""
    keep_loops()
    zero, bits, end, step = zeros(sizes, 1), as_bits(sizes), 2 * plan.grid.apart, 1
    like = zeros(bits, 1)
    for at in range(0, end, lanes(zero)):
        store(sizes, at, magnitude(load(cells, at, zero)))
    clear(sizes, end, length(sizes) - end)
    for axis in range(2, -1, -1):  # a running maximum, whose run grows fourfold in each pass
        run = 1
        while run < plan.taps[axis]:
            last = min(3 * run, plan.taps[axis] - run)
            first, second = min(run, last) * step, min(2 * run, last) * step
            for at in range(0, end - last * step, lanes(zero)):  # as integers, NaN is the greatest
                near = larger(load(bits, at, like), load(bits, at + first, like))
                far = larger(load(bits, at + second, like), load(bits, at + last * step, like))
                store(bits, at, larger(near, far))
            run += last
        step *= plan.sides[axis]
    for tile in pair:
        windows = windows_in(tile)
        for d in range(plan.sides[0]):
            for h in range(plan.sides[1]):
                kept = windows[2] if d < windows[0] and h < windows[1] else 0
                clear(sizes, place_of(plan, tile, d, h, kept), plan.sides[2] - kept)
    for at in range(0, end, lanes(zero)):
        size = load(sizes, at, zero)
        store(results, at, where(is_nan(size), size, zero))


@routine
def finite_top(values: Buffer, end: int) -> float:
    keep_loops()
    tops = zero = zeros(values, 1)
    for at in range(0, end, lanes(zero)):
        size = magnitude(load(values, at, zero))
        tops = larger(tops, where(size < splat(math.inf, zero), size, zero))
    return float(greatest(tops))


@inlined
def _is_open(size: Vector, low: float) -> Vector:
    return (size > splat(low, size)) & (size < splat(math.inf, size))


@routine
def open_vectors(sizes: Buffer, end: int, top: float) -> int:
    """Those with a window that a transform at this level may serve."""
    keep_loops()
    zero, count = zeros(sizes, 1), 0
    for at in range(0, end, lanes(zero)):
        count += any_lane(_is_open(load(sizes, at, zero), top / _DEPTH))
    return count


@routine
def keep_up_to(cells: Buffer, end: int, top: float, absolute: bool) -> tuple[float, bool]:
    """Clear the greater cells. The others are divided by `top`, so that no sum overflows.

    Gives their norm, and whether they have both signs.
    """
    keep_loops()
    squares = above = below = zero = zeros(cells, 1)
    for at in range(0, end, lanes(zero)):
        value, most = load(cells, at, zero), splat(top, zero)
        value = where((magnitude(value) > most) | is_nan(value), zero, value / most)
        squares = squares + value * value
        above, below = larger(value, above), larger(zero - value, below)
        store(cells, at, magnitude(value) if absolute else value)
    return math.sqrt(total(squares)), any_lane(above > zero) and any_lane(below > zero)


@routine
def accept(sizes: Buffer, bounds: Buffer, end: int, floor: float) -> None:
    """The magnitudes of `bounds` are at most the windows' sums on absolute values."""
    keep_loops()
    zero = zeros(sizes, 1)
    for at in range(0, end, lanes(zero)):
        size = load(sizes, at, zero)
        is_weak = magnitude(load(bounds, at, zero)) < splat(floor, zero)
        store(sizes, at, where(_is_open(size, 0.0) & ~is_weak, zero, size))


@routine
def take_open(sizes: Buffer, values: Buffer, results: Buffer, end: int, root: float) -> None:
    """Results that are not done become `values * root**2`. That square itself may overflow."""
    keep_loops()
    zero = zeros(sizes, 1)
    for at in range(0, end, lanes(zero)):
        value = load(values, at, zero) * splat(root, zero) * splat(root, zero)
        store(results, at, where(load(sizes, at, zero) > zero, value, load(results, at, zero)))


@routine
def close_level(sizes: Buffer, end: int, top: float) -> None:
    keep_loops()
    zero = zeros(sizes, 1)
    for at in range(0, end, lanes(zero)):
        size = load(sizes, at, zero)
        store(sizes, at, where(size > splat(top / _STEP, zero), splat(math.inf, zero), size))
