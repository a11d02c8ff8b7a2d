"""A filter's spectrum, and what the checks need to know of its taps."""

import math
from typing import NamedTuple

from ...._geometry.arguments import Triple
from ...._geometry.rounding import round_up
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...memory.copy import copy_box, row_major, with_channels
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, as_doubles, as_ints, clear, keep_loops, length, section
from ...simd.records import read_row, write_row
from .tiles import SPARE, TILE, TilePlan
from .transform import panel_size, transform_columns, transform_rows

HEAVY_TAPS = 16
_KIND_WORDS = 5


class Filter(NamedTuple):
    """All but `taps` are of the filter divided by its `gain`."""

    roots: Buffer
    spectrum: Buffer
    taps: Buffer
    sizes: Buffer  # the taps' magnitudes
    heavy_sizes: Buffer  # the greatest of those, in order
    heavy_places: Buffer  # and where their cells are in a tile
    kind: Buffer
    table: Buffer  # the sums of the sizes before each corner of a tap


class Kind(NamedTuple):
    gain: float  # 1, unless its taps are too large or small to transform as they are
    weight: float  # the sum of the sizes. It is not finite if a tap is not.
    norm: float
    is_signed: bool  # its taps have both signs
    is_whole: bool  # they are whole numbers, and so are the cells


@inlined
def kind_of(own: Filter) -> Kind:
    return read_row(own.kind, 0, Kind)


@inlined
def packed_size(plan: TilePlan) -> int:
    """Of a filter's spectrum, taps and sizes."""
    return 2 * volume(plan.sides) + round_up(2 * volume(plan.taps) + HEAVY_TAPS, 16)


@inlined
def table_words(counts: Triple) -> int:
    return (counts[0] + 1) * (counts[1] + 1) * (counts[2] + 1)


@inlined
def filter_words(plan: TilePlan) -> int:
    return HEAVY_TAPS + _KIND_WORDS + table_words(plan.taps)


@inlined
def packed_sizes(plan: TilePlan) -> tuple[int, int]:
    """Of the roots and of all filters. Each filter's 64-bit words come after those."""
    factors = 2 * volume(plan.sides) * plan.grid.is_folded
    return 2 * plan.grid.roots + factors, plan.filters * packed_size(plan)


@inlined
def filter_in(plan: TilePlan, packed: Buffer, number: int) -> Filter:
    (roots, filters), size, taps = packed_sizes(plan), 2 * volume(plan.sides), volume(plan.taps)
    own = section(packed, roots + number * packed_size(plan), packed_size(plan))
    words = as_doubles(section(packed, roots + filters, length(packed) - roots - filters))
    words = section(words, number * filter_words(plan), filter_words(plan))
    return Filter(
        section(packed, 0, roots),
        section(own, 0, size),
        section(own, size, taps),
        section(own, size + taps, taps),
        section(own, size + 2 * taps, HEAVY_TAPS),
        as_ints(section(words, 0, HEAVY_TAPS)),
        as_ints(section(words, HEAVY_TAPS, _KIND_WORDS)),
        section(words, HEAVY_TAPS + _KIND_WORDS, table_words(plan.taps)),
    )


@inlined
def _within(place: int, taps: int) -> int:
    return min(max(place, 0), taps)


@inlined
def _in_slab(table: Buffer, taps: Triple, slab: int, lows: Triple, highs: Triple) -> float:
    """Of the box's rows and columns, in all slices before `slab`."""
    left, right = _within(lows[2], taps[2]), _within(highs[2], taps[2])
    top = (slab * (taps[1] + 1) + _within(lows[1], taps[1])) * (taps[2] + 1)
    bottom = (slab * (taps[1] + 1) + _within(highs[1], taps[1])) * (taps[2] + 1)
    return (table[bottom + right] - table[bottom + left]) - (table[top + right] - table[top + left])


@routine
def weight_in(table: Buffer, taps: Triple, lows: Triple, highs: Triple) -> float:
    """Of the taps in a box, which may reach outside them."""
    if min(highs[0] - lows[0], highs[1] - lows[1], highs[2] - lows[2]) < 1:
        return 0.0
    weight = _in_slab(table, taps, _within(highs[0], taps[0]), lows, highs)
    if lows[0] > 0:
        weight -= _in_slab(table, taps, min(lows[0], taps[0]), lows, highs)
    return weight


@routine
def tabulate(counts: Triple, values: Buffer, table: Buffer) -> None:
    """For `weight_in`."""
    keep_loops()
    clear(table, 0, length(table))
    row = counts[2] + 1
    slab = (counts[1] + 1) * row
    for d in range(counts[0]):
        for h in range(counts[1]):
            line, at = 0.0, 1 + (d + 1) * slab + (h + 1) * row
            for w in range(counts[2]):
                line += values[(d * counts[1] + h) * counts[2] + w]
                in_front = table[at + w - slab] - table[at + w - row - slab]
                table[at + w] = line + table[at + w - row] + in_front


@inlined
def _survey(plan: TilePlan, own: Filter) -> float:
    """Fill in all that follows from the taps but the spectrum. Gives the gain."""
    low, high, squares, is_whole = 0.0, 0.0, 0.0, plan.problem.of_integers
    for n in range(length(own.taps)):
        tap = float(own.taps[n])
        low, high = min(low, tap), max(high, tap)
        is_whole = is_whole and (not abs(tap) < 2.0**53 or tap == int(tap))
    top = max(high, -low)
    gain = 1.0 if top == 0 or 1 / plan.limit < top < plan.limit / length(own.taps) else top
    clear(own.heavy_sizes, 0, HEAVY_TAPS)
    clear(own.heavy_places, 0, HEAVY_TAPS)
    for n in range(length(own.taps)):
        own.sizes[n] = abs(own.taps[n]) / gain
        size, rank = own.sizes[n], HEAVY_TAPS - 1
        squares += float(size) * size
        if size > own.heavy_sizes[rank]:
            while rank and size > own.heavy_sizes[rank - 1]:
                own.heavy_sizes[rank] = own.heavy_sizes[rank - 1]
                own.heavy_places[rank], rank = own.heavy_places[rank - 1], rank - 1
            line, w = divmod(n, plan.taps[2])
            d, h = divmod(line, plan.taps[1])
            own.heavy_sizes[rank] = size
            own.heavy_places[rank] = (d * plan.sides[1] + h) * plan.sides[2] + w
    tabulate(plan.taps, own.sizes, own.table)
    weight = own.table[length(own.table) - 1]
    write_row(own.kind, 0, Kind(gain, weight, math.sqrt(squares), low < 0 < high, is_whole))
    return gain


@routine
def transform_taps(
    scratch: Buffer, taps: Buffer, gain: float, roots: Buffer, spectrum: Buffer
) -> None:
    """Overwrite `spectrum` and the tile. It has the factor that the inverse lacks."""
    keep_loops()
    plan, tile = read_plan(scratch, TilePlan), region(scratch, TILE)
    size, panel, width = volume(plan.sides), panel_size(plan.grid, tile), plan.taps[2]
    clear(tile, 0, length(tile))
    for line in range(plan.taps[0] * plan.taps[1]):
        d, h = divmod(line, plan.taps[1])
        row = (d * plan.sides[1] + h) * plan.sides[2]
        for w in range(width):
            tile[row + w] = taps[line * width + w] / gain * (1 / size)
    transform_columns(plan.grid, tile, region(scratch, SPARE), roots, False)
    for first in range(0, 2 * size, panel):
        transform_rows(plan.grid, tile, first, section(spectrum, first, panel), roots, False)


def transform_filter(task: int, scratch: Buffer, weight: Buffer, packed: Buffer) -> int:
    """Overwrite one filter's part of `packed`."""
    keep_loops()
    plan = read_plan(scratch, TilePlan)
    (deep, down, across), layout = plan.problem.walks, plan.problem.weights
    own = filter_in(plan, packed, task)
    steps = 0, 0, deep.weight_step, down.weight_step, across.weight_step
    dense, trips = with_channels(0, row_major(plan.taps, 1)), with_channels(1, plan.taps)
    copy_box(weight, layout.at + task * layout.group, steps, own.taps, 0, dense, trips)
    transform_taps(scratch, own.taps, _survey(plan, own), own.roots, own.spectrum)
    return 0
