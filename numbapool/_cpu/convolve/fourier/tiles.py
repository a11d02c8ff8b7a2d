"""Where tiles lie. Two tiles of one plane are the real and the imaginary part of one transform.

A dilated axis is that many interleaved planes without dilation, whose tiles may pair up.
"""

from typing import NamedTuple

from ...._geometry.arguments import Triple
from ...._geometry.correlation import Correlation, Walk
from ...._geometry.rounding import ceil_div
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...memory.copy import Five, row_major, with_channels
from ...memory.fetch import fetch
from ...simd.buffers import Buffer, as_bits, clear, keep_loops
from ...simd.vectors import lanes, load, load_some, magnitude, splat, store, total, zeros
from ..locality import Bits, greatest_in
from ..store import Bounds
from .transform import Grid

TILE, SPARE, SECOND, THIRD, SUMS = range(5)


class Accuracy(NamedTuple):
    error: float  # of a transform's results, over a bound on their magnitudes
    allowed: float  # for a result, over its sum on absolute values
    exact: float  # every whole number up to this one is held


class TilePlan(NamedTuple):
    """The walks of `problem` that have one tap come first. They count as planes."""

    problem: Correlation
    grid: Grid
    sides: Triple
    taps: Triple
    tiles: Triple  # in a plane
    planes: int
    pairs: int  # in a plane
    filters: int
    block: int  # the pairs of a task
    bits: Bits
    limit: float  # magnitudes within this factor of 1 are transformed as they are
    checks: bool
    accuracy: Accuracy
    cycles: float  # of a pair's transform, where a vector's direct sum takes one for each tap
    group: Triple  # the windows, or the cells, that share a bound
    shares: int  # the tasks of a pair's direct sums
    biases: tuple[int, int] = 0, 1  # the first filter's, and the step
    bounds: Bounds = Bounds()
    first_task: int = 0  # of this round of a weight gradient


class Span(NamedTuple):
    """One axis of a tile. All but `start` and `first` count the tile's own cells."""

    start: int  # its first cell
    first: int  # its first result
    windows: int
    low: int  # the range of cells that are not zeros of the padding
    high: int
    earlier: int  # the windows before it
    later: int  # and from its first on


class Tile(NamedTuple):
    at: int  # of its plane in the source
    to: int  # of its first result
    offset: int  # in scratch
    group: int
    spans: tuple[Span, Span, Span]


@inlined
def interleaved(walk: Walk) -> int:
    """From one result to the next that shares cells with it."""
    return max(walk.dilation // walk.stride, 1)


@inlined
def _span(walk: Walk, side: int, number: int, exists: bool) -> Span:
    hop, every = side - walk.taps + 1, interleaved(walk)
    count, phase = divmod(number, min(every, walk.results))
    earlier = count * hop
    first, later = phase + earlier * every, ceil_div(walk.results - phase, every) - earlier
    start, windows = walk.origin + first * walk.stride, max(min(hop, later), 0) if exists else 0
    low, high = 0, windows + walk.taps - 1 if windows else 0
    if not walk.mode:
        low = max(ceil_div(-start, walk.dilation), 0)
        high = min(ceil_div(walk.size - start, walk.dilation), high)
    return Span(start, first, windows, low, high, earlier, later)


@routine
def _tile_at(plan: TilePlan, plane: int, number: int) -> Tile:
    problem = plan.problem
    deep, down, across = plan.problem.walks
    exists = number < volume(plan.tiles)
    (plane, group), offset = divmod(plane, problem.groups), number % 2 * plan.grid.apart
    number, w = divmod(number, plan.tiles[2])
    d, h = divmod(number, plan.tiles[1])
    if down.taps == 1:
        plane, h = divmod(plane, down.results)
    if deep.taps == 1:
        plane, d = divmod(plane, deep.results)
    spans = (
        _span(deep, plan.sides[0], d, exists),
        _span(down, plan.sides[1], h, exists),
        _span(across, plan.sides[2], w, exists),
    )
    at = problem.source.at + plane * problem.source.image + group * problem.source.channel
    to = problem.result.at + plane * problem.result.image + group * problem.result.channel
    to += spans[0].first * deep.result_step + spans[1].first * down.result_step
    return Tile(at, to + spans[2].first * across.result_step, offset, group, spans)


@inlined
def pair_at(plan: TilePlan, plane: int, pair: int) -> tuple[Tile, Tile]:
    """The second may have no windows."""
    return _tile_at(plan, plane, 2 * pair), _tile_at(plan, plane, 2 * pair + 1)


@inlined
def pair_of(plan: TilePlan, unit: int) -> tuple[Tile, Tile]:
    """All planes' pairs are numbered so that neighbours are near in memory."""
    plane, number = divmod(unit, plan.pairs)
    if plan.problem.walks[2].source_step != 1:
        number, plane = divmod(unit, plan.planes)
    return pair_at(plan, plane, number)


@inlined
def taps_on_cells(plan: TilePlan, tile: Tile, first: Triple, last: Triple) -> tuple[Triple, Triple]:
    """The box of taps that any window from `first` to `last` has on cells."""
    (deep, down, across), taps = tile.spans, plan.taps
    lows = max(deep.low - last[0], 0), max(down.low - last[1], 0), max(across.low - last[2], 0)
    slices, rows = min(deep.high - first[0], taps[0]), min(down.high - first[1], taps[1])
    return lows, (slices, rows, min(across.high - first[2], taps[2]))


@inlined
def windows_in(tile: Tile) -> Triple:
    return tile.spans[0].windows, tile.spans[1].windows, tile.spans[2].windows


@inlined
def tile_steps(plan: TilePlan) -> Five:
    return with_channels(0, row_major(plan.sides, 1))


@inlined
def result_steps(plan: TilePlan) -> Five:
    deep, down, across = plan.problem.walks
    slab, row = deep.result_step * interleaved(deep), down.result_step * interleaved(down)
    return 0, 0, slab, row, across.result_step * interleaved(across)


@inlined
def place_of(plan: TilePlan, tile: Tile, d: int, h: int, w: int) -> int:
    return tile.offset + (d * plan.sides[1] + h) * plan.sides[2] + w


@routine
def stage_pair(plan: TilePlan, pair: tuple[Tile, Tile], x: Buffer, cells: Buffer) -> None:
    """Overwrite `cells` with those under the windows, and zeros."""
    keep_loops()
    walks, taps = plan.problem.walks, plan.taps
    for tile in pair:
        deep, down, across = tile.spans
        if (deep.high - deep.low, down.high - down.low, across.high - across.low) != plan.sides:
            clear(cells, tile.offset, volume(plan.sides))
        if volume(windows_in(tile)):
            slices, rows, columns = windows_in(tile)
            trips = 1, 1, slices + taps[0] - 1, rows + taps[1] - 1, columns + taps[2] - 1
            starts, pitches = (deep.start, down.start, across.start), tile_steps(plan)
            steps = 0, 0, walks[0].dilation, walks[1].dilation, walks[2].dilation
            fetch(x, tile.at, walks, starts, steps, cells, tile.offset, pitches, trips)


@inlined
def top_of(plan: TilePlan, cells: Buffer, spare: Buffer) -> float:
    """The greatest magnitude in a pair, or NaN."""
    as_bits(spare)[0] = greatest_in(cells, 0, 2 * plan.grid.apart, plan.bits)
    return float(spare[0])


@routine
def rescale(cells: Buffer, end: int, first: float, second: float) -> None:
    """By two factors in turn, since their product may be out of range."""
    keep_loops()
    like = zeros(cells, 1)
    for at in range(0, end, lanes(like)):
        store(cells, at, load(cells, at, like) * splat(first, like) * splat(second, like))


@routine
def norms_of(
    plan: TilePlan, tile: Tile, cells: Buffer, lows: Triple, highs: Triple
) -> tuple[float, float]:
    """The sums of the magnitudes in a box of a tile, and of their squares."""
    keep_loops()
    zero, count = zeros(cells, 1), max(highs[2] - lows[2], 0)
    sums, squares, rest = zero, zero, count % lanes(zero)
    for d in range(lows[0], highs[0]):
        for h in range(lows[1], highs[1]):
            first = place_of(plan, tile, d, h, lows[2])
            for at in range(first, first + count - rest, lanes(zero)):
                value = load(cells, at, zero)
                sums, squares = sums + magnitude(value), squares + value * value
            if rest:
                value = load_some(cells, first + count - rest, rest, zero)
                sums, squares = sums + magnitude(value), squares + value * value
    return float(total(sums)), float(total(squares))


@inlined
def pair_norms(plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer) -> tuple[float, float]:
    """The 1-norm and the 2-norm of both tiles."""
    sums, squares = norms_of(plan, pair[0], cells, (0, 0, 0), (1, 1, 2 * plan.grid.apart))
    return sums, squares**0.5


@inlined
def group_steps(plan: TilePlan) -> Triple:
    """So many neighbouring windows share about half of their cells along each axis."""
    return (plan.taps[0] + 1) // 2, (plan.taps[1] + 1) // 2, (plan.taps[2] + 1) // 2


@inlined
def group_at(plan: TilePlan, tile: Tile, d: int, h: int, w: int) -> tuple[Triple, Triple, Triple]:
    """Where a group of windows ends, and the box of cells that all of them hold."""
    steps, windows, taps = group_steps(plan), windows_in(tile), plan.taps
    ends = (
        min(d + steps[0], windows[0]),
        min(h + steps[1], windows[1]),
        min(w + steps[2], windows[2]),
    )
    return ends, (ends[0] - 1, ends[1] - 1, ends[2] - 1), (d + taps[0], h + taps[1], w + taps[2])
