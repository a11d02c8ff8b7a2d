"""The windows of a staged pair that no transform computed, a vector of neighbours at a time."""

from ...._geometry.arguments import Triple
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...simd.buffers import Buffer, as_doubles, keep_loops
from ...simd.vectors import (
    Vector,
    any_lane,
    converted,
    lanes,
    lanes_like,
    load,
    splat,
    store,
    where,
    zeros,
)
from ...sizes import SINGLE_TERMS
from .tiles import Tile, TilePlan, place_of, windows_in


@inlined
def _row_sums(cells: Buffer, at: int, weights: Buffer, to: int, count: int, zero: Vector) -> Vector:
    """In four parts, so that no multiply-add waits for the one before."""
    first = second = third = fourth = zero
    for n in range(0, count - 3, 4):
        first = first + load(cells, at + n, zero) * splat(weights[to + n], zero)
        second = second + load(cells, at + n + 1, zero) * splat(weights[to + n + 1], zero)
        third = third + load(cells, at + n + 2, zero) * splat(weights[to + n + 2], zero)
        fourth = fourth + load(cells, at + n + 3, zero) * splat(weights[to + n + 3], zero)
    for n in range(count & ~3, count):
        first = first + load(cells, at + n, zero) * splat(weights[to + n], zero)
    return (first + second) + (third + fourth)


@inlined
def _sums(plan: TilePlan, tile: Tile, cells: Buffer, weights: Buffer, window: Triple) -> Vector:
    """Over the taps that any of them has on a cell."""
    (deep, down, across), taps, (d, h, w), zero = tile.spans, plan.taps, window, zeros(cells, 1)
    low, high = max(across.low - w - lanes(zero) + 1, 0), min(across.high - w, taps[2])
    whole = lanes_like(zero, as_doubles(cells))
    for i in range(max(deep.low - d, 0), min(deep.high - d, taps[0])):
        for j in range(max(down.low - h, 0), min(down.high - h, taps[1])):
            at, to = place_of(plan, tile, d + i, h + j, w), (i * taps[1] + j) * taps[2]
            for n in range(low, high, SINGLE_TERMS):
                sums = _row_sums(cells, at + n, weights, to + n, min(high - n, SINGLE_TERMS), zero)
                whole = whole + converted(sums, whole)
    return converted(whole, zero)


@routine
def any_direct(sizes: Buffer, end: int) -> bool:
    keep_loops()
    zero = zeros(sizes, 1)
    found = zero < zero
    for at in range(0, end, lanes(zero)):
        found = found | (load(sizes, at, zero) > zero)
    return any_lane(found)


@routine
def sum_directly(
    plan: TilePlan,
    pair: tuple[Tile, Tile],
    cells: Buffer,
    weights: Buffer,
    sizes: Buffer,
    results: Buffer,
) -> None:
    """Those whose size is above 0."""
    keep_loops()
    zero = zeros(sizes, 1)
    for tile in pair:
        windows = windows_in(tile)
        for d in range(windows[0] if volume(windows) else 0):
            for h in range(windows[1]):
                for w in range(0, windows[2], lanes(zero)):
                    at = place_of(plan, tile, d, h, w)
                    own = load(sizes, at, zero) > zero
                    if any_lane(own):
                        sums = _sums(plan, tile, cells, weights, (d, h, w))
                        store(results, at, where(own, sums, load(results, at, zero)))
