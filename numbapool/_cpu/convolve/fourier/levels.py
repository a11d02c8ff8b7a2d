"""A pair whose windows differ widely in magnitude, a level at a time.

A window's strength is its greatest magnitude, times the share of the weight that it has on cells.
Those whose strength is within a ratio of the greatest magnitude take one transform. The rest do not
hold the greatest cells, so these are cleared, and they start again. Windows of zeros, or with NaN,
need no arithmetic. Those that no transform may compute, or too few for one, are summed directly.

In the place of each result, `sizes` has that magnitude: 0 once it is done, and infinity for direct.
Until then, `results` has the share.
"""

import math

from ...._jit.compiler import inlined, routine
from ...simd.buffers import Buffer, as_bits, clear, keep_loops, length
from ...simd.vectors import (
    Vector,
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
from .checks import weight_on_cells
from .tiles import Tile, TilePlan, place_of, windows_in
from .weights import whole_weight

_STEP = 4  # each level is at least this far below the last


@routine
def measure(
    plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, sizes: Buffer, results: Buffer
) -> None:
    """Overwrite `sizes`. `results` has the shares, and those that need no arithmetic are done."""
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
        size = load(sizes, at, zero)
        store(results, at, where(size > zero, load(results, at, zero), size))


@inlined
def fill(cells: Buffer, end: int, value: float) -> None:
    like = zeros(cells, 1)
    for at in range(0, end, lanes(like)):
        store(cells, at, splat(value, like))


@routine
def list_shares(plan: TilePlan, pair: tuple[Tile, Tile], table: Buffer, shares: Buffer) -> None:
    keep_loops()
    like, scale = zeros(shares, 1), 1 / whole_weight(table)
    for tile in pair:
        (_, down, across), windows = tile.spans, windows_in(tile)
        first, last = across.low, across.high - plan.taps[2]
        for d in range(windows[0]):
            for h in range(windows[1]):
                row = place_of(plan, tile, d, h, 0)
                if max(down.low, 0) < h <= down.high - plan.taps[1]:  # as the row before
                    for at in range(row, row + windows[2], lanes(like)):
                        store(shares, at, load(shares, at - plan.sides[2], like))
                    continue
                inside = weight_on_cells(plan, tile, table, (d, h, first), (d, h, last))
                for w in range(windows[2]):
                    own = (
                        inside
                        if first <= w <= last
                        else weight_on_cells(plan, tile, table, (d, h, w), (d, h, w))
                    )
                    shares[row + w] = own * scale


@inlined
def _is_strong(size: Vector, share: Vector, floor: float) -> Vector:
    return (
        (size * share > splat(floor, size))
        & (size < splat(math.inf, size))
        & (size > splat(0, size))
    )


@routine
def next_level(sizes: Buffer, shares: Buffer, end: int, ratio: float) -> tuple[float, int]:
    """The greatest finite size, and the windows that are strong beside it."""
    keep_loops()
    zero = zeros(sizes, 1)
    tops, counts = zero, zero
    for at in range(0, end, lanes(zero)):
        size = load(sizes, at, zero)
        tops = larger(tops, where(size < splat(math.inf, zero), size, zero))
    top = float(greatest(tops))
    for at in range(0, end if top else 0, lanes(zero)):
        is_strong = _is_strong(load(sizes, at, zero), load(shares, at, zero), top / ratio)
        counts = counts + where(is_strong, splat(1, zero), zero)
    return top, int(total(counts))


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
    sizes: Buffer, cells: Buffer, results: Buffer, end: int, top: float, ratio: float, is_done: bool
) -> None:
    """Strong windows take their results from `cells`, or are direct. So are great, weak ones."""
    keep_loops()
    zero = zeros(sizes, 1)
    infinity = splat(math.inf, zero)
    for at in range(0, end, lanes(zero)):
        size, share = load(sizes, at, zero), load(results, at, zero)
        is_strong = _is_strong(size, share, top / ratio)
        size = where(size > splat(top / _STEP, zero), infinity, size)
        store(sizes, at, where(is_strong, zero if is_done else infinity, size))
        store(results, at, where(is_strong, load(cells, at, zero) * splat(top, zero), share))
