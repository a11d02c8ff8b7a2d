"""Medians and modes of any window: sort a tile's cells once, and slide a tally of their ranks.

A tile has windows that are `shift` apart on each axis, so that they share their taps whatever the
dilation. Its cells are numbered by their *place* on that lattice. The sort is stable, so equal
cells are ranked row-major. Numbers come first, then NaN, and gaps last.
"""

import math
from typing import NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Triple
from ..._geometry.axes import Axis, cell_at, each_axis, sizes_of
from ..._geometry.dtypes import computed_as
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import dot, volume
from ..._geometry.windows import Window
from ..._jit.compiler import inlined, routine
from ..memory.copy import Loop, row_major
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_doubles, as_ints, clear, keep_loops, length, section
from ..simd.vectors import load, splat, zero_lanes
from ..sizes import even_block, take_block
from .results import Ranking, store_mean
from .sorting import DIGIT_BITS, PLACE, sort_items
from .tallies import last_rank, nth_rank, recount, start_tournament, winner

_CELLS, _VALUES, _KEYS, _ITEMS, _RANKS, _BINS, _TALLY = range(7)
_LEAST_CELLS = 2048  # of a tile, to repay the bins of its sort
_MOST_CELLS = 2**19  # if its window allows


class SlidingPlan(NamedTuple):
    window: Window
    blocks: Triple  # the windows of a tile
    longest: int  # of a tile's sides, in places
    order: Triple  # of the axes: windows slide along the last


class Side(NamedTuple):
    """One axis of a tile. It leaves out the first `skipped` places, which hold no cells."""

    first: int  # window
    windows: int
    skipped: int
    places: int


@inlined
def _step(axis: Axis) -> int:
    """The places from one window to the next."""
    return min(axis.period, axis.kernel)


@inlined
def _position(axis: Axis, first: int, place: int) -> int:
    """On the axis, where padding is below 0 or beyond its size."""
    window, tap = divmod(place, _step(axis))
    return (first + window * axis.shift) * axis.stride + tap * axis.dilation - axis.before


@inlined
def _places_before(axis: Axis, first: int, position: int, high: int) -> int:
    low = 0
    while low < high:
        middle = (low + high) // 2
        low, high = (
            (middle + 1, high) if _position(axis, first, middle) < position else (low, middle)
        )
    return low


@routine
def _take_side(task: int, axis: Axis, block: int, cells: Buffer) -> tuple[int, Side]:
    """Take a digit off a task's number, and list the cell at each place."""
    keep_loops()
    rest, start, _ = take_block(task, ceil_div(axis.windows, axis.shift), block)
    rest, phase = divmod(rest, min(axis.shift, axis.windows))
    first = phase + start * axis.shift
    windows = min(ceil_div(axis.windows - first, axis.shift), block)
    every, repeats = (windows - 1) * _step(axis) + axis.kernel, axis.mode != 0
    low = 0 if repeats else _places_before(axis, first, 0, every)
    high = _places_before(axis, first, axis.size + axis.after * repeats, every)
    for place in range(low, high if windows > 0 else low):
        cells[place - low] = cell_at(axis, _position(axis, first, place))
    return rest, Side(first, windows, low, high - low)


@inlined
def _key(keys: Buffer, place: int, value: float, variant: Ranking) -> int:
    """An int64 that is ordered as the value is."""
    if variant.of_floats:
        as_doubles(keys)[place] = value
        return keys[place] if keys[place] >= 0 else -(keys[place] & 0x7FFFFFFFFFFFFFFF)
    keys[place] = value
    return keys[place] ^ (-0x8000000000000000 if variant.of_uint64 else 0)


@routine
def _rank_cells(
    scratch: Buffer, x: Buffer, marks: Buffer, at: int, sides: Triple, variant: Ranking
) -> tuple[int, int]:
    """Stage and sort a tile of the plane at `at`. Gives the ranks where NaN and gaps start."""
    keep_loops()
    plan = read_plan(scratch, SlidingPlan)
    cells = as_ints(region(scratch, _CELLS))
    values = region(scratch, _VALUES)
    keys, items = as_ints(region(scratch, _KEYS)), as_ints(region(scratch, _ITEMS))
    ranks = as_ints(region(scratch, _RANKS))
    _, down, across = plan.window.axes
    inner = plan.window.inner
    place, numbers, nans, size = 0, 0, 0, volume(sides)
    for i in range(sides[0]):
        for j in range(sides[1]):
            row = at + (cells[i] * down.size + cells[plan.longest + j]) * across.size * inner
            for k in range(sides[2]):
                cell = row + cells[2 * plan.longest + k] * inner
                value = x[cell]
                is_kept = length(marks) == 0 or marks[cell] == marks[cell]
                values[place] = value
                keys[place] = _key(keys, place, value, variant)
                items[numbers] = place
                numbers += is_kept and value == value
                if is_kept and value != value:
                    nans += 1
                    items[size + 1 - nans] = place
                place += 1
    sort_items(items, numbers, keys, ranks, as_ints(region(scratch, _BINS)))
    for n in range(nans):
        ranks[n] = items[size - n]
    for n in range(nans):
        items[numbers + n] = ranks[n]
    for place in range(size):
        ranks[place] = size + 64  # a bit that no search reaches
    for rank in range(numbers + nans):
        items[rank] &= PLACE
        ranks[items[rank]] = rank
    return numbers, numbers + nans


@inlined
def _join_equals(scratch: Buffer, numbers: int) -> int:
    """Give equal cells one rank, with an item for each. Gives the number of those."""
    keys, items = as_ints(region(scratch, _KEYS)), as_ints(region(scratch, _ITEMS))
    ranks, distinct = as_ints(region(scratch, _RANKS)), 0
    for rank in range(numbers):
        place = items[rank]
        if distinct == 0 or keys[place] != keys[items[distinct - 1]]:
            items[distinct], distinct = place, distinct + 1
        ranks[place] = distinct - 1
    return distinct


@inlined
def _span(axis: Axis, side: Side, window: int) -> tuple[int, int]:
    """The places of a tile's window."""
    start = window * _step(axis) - side.skipped
    return min(max(start, 0), side.places), min(max(start + axis.kernel, 0), side.places)


@inlined
def _index(plan: SlidingPlan, cells: Buffer, sizes: Triple, place: int) -> int:
    (rest, k), (_, down, across) = divmod(place, sizes[2]), plan.window.axes
    row = cells[rest // sizes[1]] * down.size + cells[plan.longest + rest % sizes[1]]
    return row * across.size + cells[2 * plan.longest + k]


class Tile(NamedTuple):
    """A sorted tile. The ranks of NaN start at `numbers`, and those of gaps at `present`."""

    ranks: Buffer  # by place
    items: Buffer  # the place of each rank
    tally: Buffer
    numbers: int
    present: int
    leaves: int  # of a tournament


class Counts(NamedTuple):
    """Of a window. The last search for a median ended at `word`, before which `below` are set."""

    numbers: int
    nans: int
    word: int
    below: int


@inlined
def _moved(
    tile: Tile, at: int, face: tuple[Loop, Loop], change: int, counts: Counts, variant: Ranking
) -> Counts:
    """One slice of cells across the sliding axis joins the window, or for -1 leaves it."""
    numbers, nans, word, below = counts
    for row in range(face[0].trips):
        for n in range(face[1].trips):
            rank = tile.ranks[at + row * face[0].step + n * face[1].step]
            numbers += change * (rank < tile.numbers)
            if variant.of_floats:
                nans += change * ((rank >= tile.numbers) & (rank < tile.present))
            if not variant.is_mode:
                tile.tally[rank >> 6] ^= 1 << (rank & 63)
                below += change * (rank >> 6 < word)
            elif rank < tile.numbers:
                recount(tile.tally, tile.leaves, rank, change)
    return Counts(numbers, nans, word, below)


@inlined
def _chosen(tile: Tile, counts: Counts, variant: Ranking) -> tuple[int, int, Counts]:
    """The places of the window's two middle cells, or of its mode twice; or -1 for no result."""
    numbers, nans, word, below = counts
    lower = higher = -1
    if nans:
        lower = higher = tile.items[last_rank(tile.tally, tile.present)] if variant.indexed else -1
    elif numbers and variant.is_mode:
        lower = higher = tile.items[winner(tile.tally)]
    elif numbers:
        rank, word, below = nth_rank(tile.tally, (numbers - 1) >> 1, word, below)
        lower = higher = tile.items[rank]
        if numbers & 1 == 0:
            rank, word, below = nth_rank(tile.tally, numbers >> 1, word, below)
            higher = tile.items[rank]
    return lower, higher, Counts(numbers, nans, word, below)


@inlined
def _sorted_tile(
    scratch: Buffer, x: Buffer, marks: Buffer, at: int, sizes: Triple, variant: Ranking
) -> Tile:
    """With an empty tally."""
    numbers, present = _rank_cells(scratch, x, marks, at, sizes, variant)
    tally, leaves = as_ints(region(scratch, _TALLY)), 0
    if variant.is_mode:
        leaves = max(_join_equals(scratch, numbers), 1)
        start_tournament(tally, leaves)
    else:
        clear(tally, 0, volume(sizes) // 64 + 2)
    ranks, items = as_ints(region(scratch, _RANKS)), as_ints(region(scratch, _ITEMS))
    return Tile(ranks, items, tally, numbers, present, leaves)


def rank_by_sliding(
    task: int,
    scratch: Buffer,
    x: Buffer,
    marks: Buffer,
    out: Buffer,
    upper: Buffer,
    variant: Ranking,
) -> int:
    """Overwrite one tile of one channel of `out`; if `indexed`, with its lower middles' indices."""
    keep_loops()
    plan, cells = read_plan(scratch, SlidingPlan), as_ints(region(scratch, _CELLS))
    axes, inner, room = plan.window.axes, plan.window.inner, plan.longest
    rest, channel = divmod(task, inner)
    rest, across = _take_side(rest, axes[2], plan.blocks[2], section(cells, 2 * room, room))
    rest, down = _take_side(rest, axes[1], plan.blocks[1], section(cells, room, room))
    plane, deep = _take_side(rest, axes[0], plan.blocks[0], cells)
    if min(deep.windows, down.windows, across.windows) < 1:
        return 0
    sides, sizes = (deep, down, across), (deep.places, down.places, across.places)
    at = plane * volume(sizes_of(axes)) * inner + channel
    tile, counts = _sorted_tile(scratch, x, marks, at, sizes, variant), Counts(0, 0, 0, 0)
    values, one = region(scratch, _VALUES), zero_lanes(scratch, 1)
    steps = row_major(sizes, 1)
    pitches = row_major((axes[0].windows, axes[1].windows, axes[2].windows), inner)
    first = dot((plane * axes[0].windows + deep.first, down.first, across.first), pitches) + channel
    a, b, c = plan.order
    slide, side, step, pitch = axes[c], sides[c], steps[c], pitches[c] * axes[c].shift
    for line in range(sides[a].windows * sides[b].windows):
        i, j = divmod(line, sides[b].windows)
        (top, bottom), (left, right) = _span(axes[a], sides[a], i), _span(axes[b], sides[b], j)
        face = Loop(bottom - top, steps[a], 0), Loop(right - left, steps[b], 0)
        to = first + i * axes[a].shift * pitches[a] + j * axes[b].shift * pitches[b]
        corner, low, high = top * steps[a] + left * steps[b], 0, 0
        for window in range(side.windows):
            start, end = _span(slide, side, window)
            for place in range(low, min(high, start)):
                counts = _moved(tile, corner + place * step, face, -1, counts, variant)
            for place in range(max(high, start), end):
                counts = _moved(tile, corner + place * step, face, 1, counts, variant)
            lower, higher, counts = _chosen(tile, counts, variant)
            if variant.indexed:
                out[to] = _index(plan, cells, sizes, lower) if lower >= 0 else -1
                upper[to] = _index(plan, cells, sizes, higher) if lower >= 0 else -1
            else:
                pair = load(values, max(lower, 0), one), load(values, max(higher, 0), one)
                store_mean(out, to, 1, pair, one < splat(lower < 0, one), variant)
            low, high, to = start, end, to + pitch
        for place in range(low, high):
            counts = _moved(tile, corner + place * step, face, -1, counts, variant)
    return 0


def _places(axis: Axis, windows: int) -> int:
    every = (windows - 1) * _step(axis) + axis.kernel
    return every if axis.mode else min(every, axis.size)


def _blocks(window: Window, order: Triple) -> Triple:
    """About twice a window's length on each axis, and more if that makes a small tile."""
    axes = window.axes
    limits = [ceil_div(axis.windows, axis.shift) for axis in axes]
    blocks = [min(2 * (a.kernel - 1) // _step(a) + 1, n) for a, n in zip(axes, limits, strict=True)]

    def cells() -> int:
        return math.prod(map(_places, axes, blocks))

    for n in [*order[::-1]] * 12:
        if cells() < _LEAST_CELLS:
            blocks[n] = min(2 * blocks[n], limits[n])
    for n in order[:2] * 31:
        if cells() > _MOST_CELLS:
            blocks[n] = ceil_div(blocks[n], 2)
    most = max(_MOST_CELLS, 2 * math.prod(_places(axis, 1) for axis in axes))
    while cells() > most and blocks[order[2]] > 1:
        blocks[order[2]] = ceil_div(blocks[order[2]], 2)
    return each_axis(even_block, limits, blocks)


def run(
    x: Array, marks: Array | None, out: Array, upper: Array | None, window: Window, variant: Ranking
) -> None:
    axes, work = window.axes, computed_as(x.dtype)
    order = each_axis(
        int, sorted(range(3), key=lambda n: min(axes[n].kernel / _step(axes[n]), axes[n].windows))
    )
    blocks = _blocks(window, order)
    sides = each_axis(_places, axes, blocks)
    tiles = (
        min(a.shift, a.windows) * ceil_div(ceil_div(a.windows, a.shift), n)
        for a, n in zip(axes, blocks, strict=True)
    )
    tasks, cells = window.outer * window.inner * math.prod(tiles), volume(sides)
    tally = 16 * (cells + 1) if variant.is_mode else cells // 8 + 24
    for_cells = cells * work.itemsize + 8, *[8 * cells + 8] * 3
    regions = 24 * max(sides), *for_cells, 8 << DIGIT_BITS, tally
    moved = math.prod(_places(axes[n], 1) for n in order[:2]) * _step(axes[order[2]])
    cycles = 40 * tasks * cells + out.size * (40 + 8 * min(moved, cells))
    plan = SlidingPlan(window, blocks, max(sides), order)
    launch(rank_by_sliding, Job(tasks, cycles, work, regions, variant), plan, x, marks, out, upper)
