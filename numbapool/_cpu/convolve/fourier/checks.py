"""What a transform may be trusted with.

Its error at any result is in proportion to the pair's greatest magnitude, times all of the weight.
That is too much for a window of far smaller cells, and for one that has most of its weight on
padding. And where few windows hold a cell, as at the ends of a "valid" result, that cell may add
more to the error's norm than it adds to any result.
"""

import math

from ...._geometry.arguments import Triple
from ...._geometry.rounding import ceil_div
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...simd.buffers import Buffer, keep_loops
from .tiles import Tile, TilePlan, group_at, group_steps, norms_of, pair_norms, place_of, windows_in
from .weights import weight_in, whole_weight

_LEAST_MET = 1 / 16  # of the weight: what a cell meets in all its windows
NORM_RATIO = 24.0  # of a pair's bound, whose rounding the error is, over its true results' norm


@inlined
def weight_on_cells(
    plan: TilePlan, tile: Tile, table: Buffer, first: Triple, last: Triple
) -> float:
    """That each window in a box has, at least."""
    deep, down, across = tile.spans
    lows = deep.low - first[0], down.low - first[1], across.low - first[2]
    return weight_in(
        table, plan.taps, lows, (deep.high - last[0], down.high - last[1], across.high - last[2])
    )


@routine
def least_share(plan: TilePlan, pair: tuple[Tile, Tile], table: Buffer) -> float:
    weight = whole_weight(table)
    for tile in pair:
        windows = windows_in(tile)
        if volume(windows):
            weight = min(
                weight,
                weight_on_cells(
                    plan, tile, table, (0, 0, 0), (windows[0] - 1, windows[1] - 1, windows[2] - 1)
                ),
            )
    return weight / whole_weight(table) if whole_weight(table) else 1.0


@inlined
def _holds_above(
    plan: TilePlan, tile: Tile, cells: Buffer, lows: Triple, highs: Triple, floor: float
) -> bool:
    deep, down, across = tile.spans
    for d in range(max(lows[0], deep.low), highs[0]):
        for h in range(max(lows[1], down.low), highs[1]):
            for w in range(max(lows[2], across.low), highs[2]):
                if abs(cells[place_of(plan, tile, d, h, w)]) > floor:
                    return True
    return False


@routine
def all_above(plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, floor: float) -> bool:
    """A quick look for such a cell in every window. It may miss."""
    keep_loops()
    steps = group_steps(plan)
    for tile in pair:
        windows = windows_in(tile)
        for d in range(0, windows[0], steps[0]):
            for h in range(0, windows[1], steps[1]):
                for w in range(0, windows[2], steps[2]):
                    _, lows, highs = group_at(plan, tile, d, h, w)
                    if not _holds_above(plan, tile, cells, lows, highs, floor):
                        return False
    return True


@inlined
def _is_exposed(plan: TilePlan, tile: Tile, table: Buffer) -> bool:
    deep, down, across = tile.spans
    lows = deep.high - deep.later, down.high - down.later, across.high - across.later
    highs = (
        deep.low + deep.earlier + 1,
        down.low + down.earlier + 1,
        across.low + across.earlier + 1,
    )
    return volume(windows_in(tile)) > 0 and weight_in(
        table, plan.taps, lows, highs
    ) < _LEAST_MET * whole_weight(table)


@inlined
def _least_sum(plan: TilePlan, tile: Tile, cells: Buffer, table: Buffer) -> float:
    """Of a tile's results on absolute values: each box of cells, times the weight it meets."""
    parts = 4 if plan.taps[0] > 1 else 8 if plan.taps[1] > 1 else 32
    windows = windows_in(tile)
    total = 0.0
    deep, down, across = tile.spans
    slab = max(ceil_div(deep.high, parts), 1)
    row = max(ceil_div(down.high, parts), 1)
    run = max(ceil_div(across.high, parts), 1)
    for d in range(0, deep.high, slab):
        for h in range(0, down.high, row):
            for w in range(0, across.high, run):
                ends = min(d + slab, deep.high), min(h + row, down.high), min(w + run, across.high)
                lows = ends[0] - windows[0], ends[1] - windows[1], ends[2] - windows[2]
                met = weight_in(table, plan.taps, lows, (d + 1, h + 1, w + 1))
                total += met * norms_of(plan, tile, cells, (d, h, w), ends)[0]
    return total


@routine
def needed_norm(plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, table: Buffer) -> float:
    """That a pair's results must have to be accurate, or 0 if its cells show that they are."""
    keep_loops()
    is_exposed, windows, least = False, 0, 0.0
    for tile in pair:
        is_exposed = is_exposed or _is_exposed(plan, tile, table)
        windows = windows + volume(windows_in(tile))
    if plan.ratio == math.inf or not is_exposed:
        return 0.0
    sums, norm = pair_norms(plan, pair, cells)
    needed = min(norm * whole_weight(table), sums * table[0]) / NORM_RATIO
    for tile in pair:
        least += _least_sum(plan, tile, cells, table) / math.sqrt(windows)
    return needed if least < needed else 0.0
