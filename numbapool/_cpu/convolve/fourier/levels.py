"""A pair whose windows differ widely in magnitude, a level at a time.

The windows within a ratio of the greatest take one transform. No other window holds the cells that
made them so great, so those are cleared, and the rest start again. Windows of zeros, or with NaN,
need no arithmetic. Those that no transform may compute, or too few for one, are summed directly.

`sizes` has each window's greatest magnitude, in the place of its result. Infinity means direct.
"""

import math

from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...simd.buffers import Buffer, as_bits, clear, keep_loops, length
from ...simd.vectors import (
    greatest,
    is_nan,
    lanes,
    larger,
    load,
    load_some,
    magnitude,
    splat,
    store,
    total,
    where,
    zeros,
)
from ...sizes import SINGLE_TERMS
from .checks import LEAST_SHARE, weight_on_cells
from .tiles import Tile, TilePlan, place_of, windows_in
from .weights import whole_weight


@routine
def measure(
    plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, sizes: Buffer, results: Buffer
) -> None:
    """Overwrite `sizes`, and `results` with NaN for the windows that have one and 0 for others."""
    keep_loops()
    zero, bits, end, step = zeros(sizes, 1), as_bits(sizes), 2 * plan.grid.apart, 1
    like = zeros(bits, 1)
    for at in range(0, end, lanes(zero)):
        store(sizes, at, magnitude(load(cells, at, zero)))
    clear(sizes, end, length(sizes) - end)
    for axis in range(2, -1, -1):
        run = 1
        while run < plan.taps[axis]:
            last = min(3 * run, plan.taps[axis] - run)
            first, second = min(run, last) * step, min(2 * run, last) * step
            for at in range(0, end - last * step, lanes(zero)):  # as integers, NaN is the greatest
                near = larger(load(bits, at, like), load(bits, at + first, like))
                store(
                    bits,
                    at,
                    larger(
                        near,
                        larger(load(bits, at + second, like), load(bits, at + last * step, like)),
                    ),
                )
            run += last
        step *= plan.sides[axis]
    for tile in pair:
        windows = windows_in(tile)
        for d in range(plan.sides[0]):
            for h in range(plan.sides[1]):
                kept = windows[2] if d < windows[0] and h < windows[1] else 0
                clear(sizes, place_of(plan, tile, d, h, kept), plan.sides[2] - kept)
    for at in range(0, end, lanes(zero)):
        store(results, at, where(is_nan(load(sizes, at, zero)), splat(math.nan, zero), zero))


@routine
def mark_rims(
    plan: TilePlan, pair: tuple[Tile, Tile], table: Buffer, sizes: Buffer, all_of_them: bool
) -> None:
    """The windows with little of their weight on cells are direct."""
    keep_loops()
    least = LEAST_SHARE * whole_weight(table)
    for tile in pair:
        windows, across = windows_in(tile), tile.spans[2]
        for d in range(windows[0]):
            for h in range(windows[1]):
                inside = weight_on_cells(
                    plan, tile, table, (d, h, across.low), (d, h, across.high - plan.taps[2])
                )
                for w in range(windows[2]):
                    at, is_inside = (
                        place_of(plan, tile, d, h, w),
                        across.low <= w <= across.high - plan.taps[2],
                    )
                    if all_of_them or (
                        sizes[at] > 0
                        and (
                            inside
                            if is_inside
                            else weight_on_cells(plan, tile, table, (d, h, w), (d, h, w))
                        )
                        < least
                    ):
                        sizes[at] = math.inf


@routine
def next_level(sizes: Buffer, end: int, ratio: float) -> tuple[float, float, int]:
    """The greatest finite size, the floor of its level, and the windows above that."""
    keep_loops()
    zero = zeros(sizes, 1)
    tops, counts, infinity = zero, zero, splat(math.inf, zero)
    for at in range(0, end, lanes(zero)):
        size = load(sizes, at, zero)
        tops = larger(tops, where(size < infinity, size, zero))
    top = float(greatest(tops))
    floor = splat(top / ratio, zero)
    for at in range(0, end if top else 0, lanes(zero)):
        size = load(sizes, at, zero)
        counts = counts + where((size > floor) & (size < infinity), splat(1, zero), zero)
    return top, top / ratio, int(total(counts))


@routine
def keep_up_to(cells: Buffer, end: int, top: float) -> None:
    """Clear the greater cells. The others are divided by `top`, so that no sum overflows."""
    keep_loops()
    zero = zeros(cells, 1)
    for at in range(0, end, lanes(zero)):
        value, most = load(cells, at, zero), splat(top, zero)
        store(cells, at, where((magnitude(value) > most) | is_nan(value), zero, value / most))


@routine
def close_level(
    sizes: Buffer, cells: Buffer, results: Buffer, end: int, top: float, floor: float, is_done: bool
) -> None:
    """Its windows get their results from `cells`, or else are direct."""
    keep_loops()
    zero = zeros(sizes, 1)
    mark = zero if is_done else splat(math.inf, zero)
    for at in range(0, end, lanes(zero)):
        size = load(sizes, at, zero)
        own = (size > splat(floor, zero)) & (size < splat(math.inf, zero))
        store(sizes, at, where(own, mark, size))
        store(
            results,
            at,
            where(own, load(cells, at, zero) * splat(top, zero), load(results, at, zero)),
        )


@inlined
def _direct(
    plan: TilePlan, tile: Tile, cells: Buffer, weights: Buffer, d: int, h: int, w: int
) -> float:
    (deep, down, across), taps, zero = tile.spans, plan.taps, zeros(cells, 2)
    low, high = max(across.low - w, 0), min(across.high - w, taps[2])
    sums, terms, whole = zero, 0, 0.0
    for i in range(max(deep.low - d, 0), min(deep.high - d, taps[0])):
        for j in range(max(down.low - h, 0), min(down.high - h, taps[1])):
            at, to = place_of(plan, tile, d + i, h + j, w), (i * taps[1] + j) * taps[2]
            for n in range(low, high, lanes(zero)):
                if n + lanes(zero) <= high:
                    sums = sums + load(cells, at + n, zero) * load(weights, to + n, zero)
                else:
                    sums = sums + load_some(cells, at + n, high - n, zero) * load_some(
                        weights, to + n, high - n, zero
                    )
                terms += 1
                if terms == SINGLE_TERMS:
                    sums, terms, whole = zero, 0, whole + total(sums)
    return whole + total(sums)


@routine
def any_direct(sizes: Buffer, end: int) -> bool:
    keep_loops()
    zero = zeros(sizes, 1)
    found = zero
    for at in range(0, end, lanes(zero)):
        found = where(load(sizes, at, zero) > zero, splat(1, zero), found)
    return total(found) > 0


@routine
def sum_directly(
    plan: TilePlan,
    pair: tuple[Tile, Tile],
    cells: Buffer,
    weights: Buffer,
    sizes: Buffer,
    results: Buffer,
) -> None:
    keep_loops()
    for tile in pair:
        windows = windows_in(tile)
        for d in range(windows[0] if volume(windows) else 0):
            for h in range(windows[1]):
                for w in range(windows[2]):
                    at = place_of(plan, tile, d, h, w)
                    if sizes[at] > 0:
                        results[at] = _direct(plan, tile, cells, weights, d, h, w)
