"""What a transform may be trusted with.

Its error at any result is in proportion to the pair's greatest magnitude, times all of the weight.
A result is good if its own sum on absolute values, `sum(abs(x * w))`, is above a *floor* that
follows from that. This file has lower bounds on those sums, the cheapest first.
"""

import math

from ...._geometry.arguments import Triple
from ...._geometry.rounding import ceil_div
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...simd.buffers import Buffer, as_bits, as_doubles, keep_loops, section
from ...simd.spaced import lane_numbers
from ...simd.vectors import (
    Vector,
    any_lane,
    lanes,
    lanes_like,
    larger,
    load,
    magnitude,
    splat,
    total,
    where,
    zeros,
)
from .tiles import Span, Tile, TilePlan, place_of, taps_on_cells, windows_in
from .weights import HEAVY_TAPS, Filter, Kind, kind_of, table_words, tabulate, weight_in

# A filter is broad if it has the norms of this many equal taps. On noise, a group's bound then
# holds, and below this a few of the heaviest taps reach the floor.
_BROAD_TAPS = 100.0
_LEVELS = 6.0, 2.5  # in floors: one that suits noise, and one for the dark parts of an image
_SAMPLES = 16


@inlined
def floor_of(plan: TilePlan, kind: Kind, reach: float, scale: float) -> float:
    """`reach` bounds every result of cells that were divided by `scale`.

    Whole numbers that are not rounded are good only where they need not be exact.
    """
    error = plan.accuracy.error * reach
    floor = error / plan.accuracy.allowed + error if plan.checks else 0.0
    return max(floor, plan.accuracy.exact / scale / kind.gain + error) if kind.is_whole else floor


@inlined
def _no_sums(cells: Buffer, count: int, like: Vector) -> Vector:
    """For `count` windows. The other lanes are NaN, which is below no floor."""
    numbers = lane_numbers((0,), lanes_like(like, as_bits(cells)))
    return where(numbers < splat(min(count, lanes(like)), numbers), like, splat(math.nan, like))


@inlined
def _from_the_middle(number: int, taps: int, low: int, high: int) -> int:
    """Each tap from `low` up to `high` in turn, starting where most filters are heaviest."""
    tap = min(max(taps // 2, low), high - 1) + number
    return tap if tap < high else tap - (high - low)


@inlined
def _weighed(
    plan: TilePlan, tile: Tile, cells: Buffer, own: Filter, window: Triple, floor: float
) -> tuple[Vector, int]:
    """The sums of a vector of windows, or as much as passes `floor`; and the taps that took."""
    (d, h, w), zero, visited = window, zeros(cells, 1), 0
    sums = _no_sums(cells, windows_in(tile)[2] - w, zero)
    lows, highs = taps_on_cells(plan, tile, window, (d, h, w + lanes(zero) - 1))
    for deep in range(highs[0] - lows[0]):
        for down in range(highs[1] - lows[1]):
            i = _from_the_middle(deep, plan.taps[0], lows[0], highs[0])
            j = _from_the_middle(down, plan.taps[1], lows[1], highs[1])
            at, to = place_of(plan, tile, d + i, h + j, w), (i * plan.taps[1] + j) * plan.taps[2]
            for first in range(lows[2], highs[2], 16):
                part = zero
                for n in range(first, min(first + 16, highs[2])):
                    size = magnitude(load(cells, at + n, zero))
                    part = part + size * splat(own.sizes[to + n], zero)
                sums, visited = sums + part, visited + min(16, highs[2] - first)
                if floor < math.inf and not any_lane(sums < splat(floor, zero)):
                    return sums, visited
    return sums, visited


@routine
def _cost_to_reach(
    plan: TilePlan, tile: Tile, cells: Buffer, own: Filter, window: Triple, floor: float
) -> float:
    """The taps that show a vector of windows to reach `floor`, or infinity if one does not."""
    keep_loops()
    sums, visited = _weighed(plan, tile, cells, own, window, floor)
    return math.inf if any_lane(sums < splat(floor, sums)) else float(visited)


@inlined
def _add_heavy(sums: Vector, cells: Buffer, at: int, own: Filter, first: int) -> Vector:
    for n in range(first, first + 4):
        cell = magnitude(load(cells, at + own.heavy_places[n], sums))
        sums = sums + cell * splat(own.heavy_sizes[n], sums)
    return sums


@routine
def _cost_of_box(
    plan: TilePlan,
    tile: Tile,
    cells: Buffer,
    own: Filter,
    box: tuple[Triple, Triple],
    floor: float,
    most: float,
) -> float:
    """`_cost_to_reach` for a box of windows, by the heaviest taps first. It stops above `most`."""
    (lows, highs), zero, cost = box, zeros(cells, 1), 0.0
    least, last = splat(floor, zero), _no_sums(cells, (highs[2] - 1) % lanes(zero) + 1, zero)
    for d in range(lows[0], highs[0]):
        for h in range(lows[1], highs[1]):
            for w in range(lows[2], highs[2], lanes(zero)):
                at, taken = place_of(plan, tile, d, h, w), 4
                sums = _add_heavy(last if w + lanes(zero) >= highs[2] else zero, cells, at, own, 0)
                while any_lane(sums < least):
                    if taken == HEAVY_TAPS:
                        cost += taken + _cost_to_reach(plan, tile, cells, own, (d, h, w), floor)
                        if cost > most:
                            return math.inf
                        break
                    sums, taken = _add_heavy(sums, cells, at, own, taken), taken + 4
    return cost


@inlined
def _inside(span: Span, first: int, count: int) -> int:
    """How many of some cells are not zeros of the padding."""
    return max(min(span.high, first + count) - max(span.low, first), 0)


@routine
def _list_shortfalls(plan: TilePlan, tile: Tile, cells: Buffer, level: float, sums: Buffer) -> None:
    """For each group of cells, the sum of `(1 - abs(cell) / level) ** 2` over those below it."""
    keep_loops()
    zero, (slices, rows, width), (deep, down, across) = zeros(cells, 2), plan.group, tile.spans
    one, inverse, number = splat(1, zero), splat(1 / level, zero), 0
    for d in range(0, plan.sides[0], slices):
        for h in range(0, plan.sides[1], rows):
            for w in range(0, plan.sides[2], width):
                squares = zero
                for i in range(slices):
                    for j in range(rows):
                        first = place_of(plan, tile, d + i, h + j, w)
                        for at in range(first, first + width, lanes(zero)):
                            short = larger(one - magnitude(load(cells, at, zero)) * inverse, zero)
                            squares = squares + short * short
                real = _inside(deep, d, slices), _inside(down, h, rows), _inside(across, w, width)
                zeros_around = volume(plan.group) - volume(real)
                sums[number], number = max(total(squares) - zeros_around, 0.0), number + 1


@inlined
def _weight_on_cells(plan: TilePlan, tile: Tile, own: Filter, box: tuple[Triple, Triple]) -> float:
    """That each window in a box has, at least."""
    (d, h, w), ends = box
    lows, highs = taps_on_cells(plan, tile, (ends[0] - 1, ends[1] - 1, ends[2] - 1), (d, h, w))
    is_inside = lows == (0, 0, 0) and highs == plan.taps
    return kind_of(own).weight if is_inside else weight_in(own.table, plan.taps, lows, highs)


@inlined
def _in_groups(plan: TilePlan, cells: Triple, more: Triple) -> Triple:
    """The groups that `cells + more - 1` cells fill or begin."""
    slices, rows, width = plan.group
    front, top = ceil_div(cells[0] + more[0] - 1, slices), ceil_div(cells[1] + more[1] - 1, rows)
    return front, top, ceil_div(cells[2] + more[2] - 1, width)


@routine
def _cost_by_groups(
    plan: TilePlan, tile: Tile, cells: Buffer, own: Filter, floor: float, spare: Buffer
) -> float:
    """`_cost_of_box` for a whole tile, where groups of windows that pass one bound cost nothing.

    If all cells were at least `level`, a sum would be at least `level` times the weight on cells.
    By Cauchy and Schwarz, the smaller ones take off at most the norm of their shortfall, times the
    filter's.
    """
    keep_loops()
    kind, (slices, rows, width), windows = kind_of(own), plan.group, windows_in(tile)
    counts, cost, listed = _in_groups(plan, plan.sides, (1, 1, 1)), 0.0, 0
    shortfalls, words = section(spare, 0, volume(counts)), table_words(counts)
    groups, reach = _in_groups(plan, windows, (1, 1, 1)), _in_groups(plan, plan.group, plan.taps)
    for i in range(groups[0]):
        for j in range(groups[1]):
            for k in range(groups[2]):
                d, h, w = i * slices, j * rows, k * width
                back, bottom = min(d + slices, windows[0]), min(h + rows, windows[1])
                box = (d, h, w), (back, bottom, min(w + width, windows[2]))
                under = (i + reach[0], j + reach[1], k + reach[2])
                weight, passes = _weight_on_cells(plan, tile, own, box), False
                for n in range(len(_LEVELS)):
                    level = _LEVELS[n] * floor / kind.weight
                    table = section(spare, volume(counts) + n * words, words)
                    if n == listed:
                        _list_shortfalls(plan, tile, cells, level, shortfalls)
                        tabulate(counts, shortfalls, table)
                        listed += 1
                    shortfall = math.sqrt(max(weight_in(table, counts, (i, j, k), under), 0.0))
                    passes = level * (weight - kind.norm * shortfall) >= floor
                    if passes:
                        break
                if not passes:
                    cost += _cost_of_box(plan, tile, cells, own, box, floor, plan.cycles / 4 - cost)
                    if cost == math.inf:
                        return cost
    return cost


@inlined
def all_reach(
    plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, own: Filter, floor: float, spare: Buffer
) -> bool:
    """Whether every window does. It gives up where showing that would cost half a transform."""
    kind, cost = kind_of(own), 0.0
    is_broad = kind.weight * kind.weight > _BROAD_TAPS * kind.norm * kind.norm
    for tile in pair:
        if cost == math.inf or volume(windows_in(tile)) == 0:
            continue
        if is_broad and plan.group[2] >= lanes(zeros(cells, 2)):
            cost += _cost_by_groups(plan, tile, cells, own, floor, as_doubles(spare))
        else:
            box = (0, 0, 0), windows_in(tile)
            cost += _cost_of_box(plan, tile, cells, own, box, floor, plan.cycles / 4)
    return cost < math.inf


@routine
def share_that_fails(
    plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, own: Filter, floor: float
) -> float:
    """Of some vectors of windows, spread over the pair. Zeros and NaN do not fail."""
    keep_loops()
    failures, zero = 0, zeros(cells, 1)
    for n in range(_SAMPLES):
        tile = pair[n % 2] if volume(windows_in(pair[1])) else pair[0]
        slices, rows, columns = windows_in(tile)
        d, h = slices * (n * 5 % _SAMPLES) // _SAMPLES, rows * (n * 3 % _SAMPLES) // _SAMPLES
        w = columns * (2 * n + 1) // (2 * _SAMPLES) // lanes(zero) * lanes(zero)
        sums = _weighed(plan, tile, cells, own, (d, h, w), math.inf)[0]
        is_weak = (sums > zero) & (sums < splat(floor, zero))
        failures += any_lane(is_weak | (sums == splat(math.inf, zero)))
    return failures / _SAMPLES
