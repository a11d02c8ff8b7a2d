"""The windows that no transform may compute, a vector of neighbours at a time.

They may cost thousands of times what the transforms did. So the forward kernel only lists them, and
a second launch sums them in tasks that are short enough for Ctrl-C. A pair's list is a count,
and then a byte for each vector of windows.
"""

from typing import NamedTuple

from ...._geometry.arguments import Triple
from ...._geometry.rounding import ceil_div, round_up
from ...._geometry.shapes import dot, volume
from ...._jit.compiler import inlined, routine
from ...runtime.jobs import read_plan, region
from ...simd.buffers import (
    Buffer,
    as_bytes,
    as_doubles,
    as_ints,
    keep_loops,
    length,
    section,
    stack_ints,
)
from ...simd.records import read_row, write_row
from ...simd.tiles import offsets_from
from ...simd.vectors import (
    Vector,
    any_lane,
    converted,
    lanes,
    lanes_like,
    load,
    load_parts,
    splat,
    store,
    zeros,
)
from ...sizes import SINGLE_TERMS
from .tiles import (
    SECOND,
    SPARE,
    TILE,
    Tile,
    TilePlan,
    pair_of,
    place_of,
    result_steps,
    stage_pair,
    taps_on_cells,
    windows_in,
)
from .weights import filter_in

_BATCH = tuple(range(8))  # vectors that share each tap, so that no multiply-add waits for another
_STRIP = 4  # vectors wide. A batch lies in one strip or two, so its windows meet the same padding.
BATCH_BYTES = 3 * 8 * len(_BATCH)


class _Window(NamedTuple):
    """The first of a vector's, in its tile."""

    d: int
    h: int
    w: int


class _Batch(NamedTuple):
    places: Buffer
    lows: Triple  # the box of taps that any of its windows has on cells
    highs: Triple


@inlined
def vectors_of(plan: TilePlan, width: int) -> Triple:
    """The vectors of windows in a whole tile."""
    sides, taps = plan.sides, plan.taps
    return sides[0] - taps[0] + 1, sides[1] - taps[1] + 1, ceil_div(sides[2] - taps[2] + 1, width)


@inlined
def _flag_of(plan: TilePlan, tile: Tile, d: int, h: int, width: int) -> int:
    """Of a row's first vector."""
    slices, rows, columns = vectors_of(plan, width)
    return ((d + slices * (tile.offset > 0)) * rows + h) * columns


@inlined
def list_words(plan: TilePlan, width: int) -> int:
    return 1 + ceil_div(2 * volume(vectors_of(plan, width)), 8)


@inlined
def list_of(plan: TilePlan, lists: Buffer, unit: int, width: int) -> tuple[Buffer, Buffer]:
    """A pair's count, and its flags."""
    size = list_words(plan, width)
    return section(lists, unit * size, 1), as_bytes(section(lists, unit * size + 1, size - 1))


@routine
def defer(
    plan: TilePlan, pair: tuple[Tile, Tile], sizes: Buffer, results: Buffer, flags: Buffer
) -> int:
    """List the vectors with a size above 0, or all without sizes. Their results become 0."""
    keep_loops()
    zero, count = zeros(results, 1), 0
    for tile in pair:
        windows = windows_in(tile)
        for d in range(windows[0]):
            for h in range(windows[1]):
                flag, row = _flag_of(plan, tile, d, h, lanes(zero)), place_of(plan, tile, d, h, 0)
                for at in range(row, row + windows[2], lanes(zero)):
                    is_direct = length(sizes) == 0 or any_lane(load(sizes, at, zero) > zero)
                    flags[flag], flag, count = is_direct, flag + 1, count + is_direct
                    if is_direct:
                        store(results, at, zero)
    return count


@routine
def sum_all(
    plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, taps: Buffer, results: Buffer
) -> None:
    """At once, for a filter so small that listing its windows would cost as much as their sums."""
    keep_loops()
    zero, (slices, rows, columns) = zeros(cells, 8), plan.taps
    for tile in pair:
        windows = windows_in(tile)
        runs, run = windows[1], windows[2]
        if round_up(run, lanes(zero)) >= plan.sides[2]:  # a slice is one run, with gaps
            runs, run = min(runs, 1), (runs - 1) * plan.sides[2] + run
        for d in range(windows[0]):
            for h in range(runs):
                first = place_of(plan, tile, d, h, 0)
                for at in range(first, first + run, lanes(zero)):
                    sums, terms, tap, is_first = zero, 0, 0, True
                    for i in range(slices):
                        for j in range(rows):
                            row = at + (i * plan.sides[1] + j) * plan.sides[2] - tap
                            for n in range(tap, tap + columns):
                                sums = sums + load(cells, row + n, zero) * splat(taps[n], zero)
                            tap, terms = tap + columns, terms + columns
                            if terms + columns > SINGLE_TERMS or tap == length(taps):
                                sums = sums if is_first else sums + load(results, at, zero)
                                store(results, at, sums)
                                sums, terms, is_first = zero, 0, False


@inlined
def is_small(plan: TilePlan) -> bool:
    """Whether `sum_all` is short and accurate enough."""
    return volume(plan.taps) <= 4 * SINGLE_TERMS and plan.taps[2] <= SINGLE_TERMS


@inlined
def _sums(plan: TilePlan, cells: Buffer, taps: Buffer, batch: _Batch) -> Vector:
    sums = zero = zeros(cells, 8)
    whole, terms = lanes_like(zero, as_doubles(cells)), 0  # float64, for all but the last terms
    places = offsets_from(batch.places, 0, _BATCH)
    (front, top, left), (back, bottom, right) = batch.lows, batch.highs
    for i in range(front, back):
        for j in range(top, bottom):
            at, to = (i * plan.sides[1] + j) * plan.sides[2], (i * plan.taps[1] + j) * plan.taps[2]
            for first in range(left, right, SINGLE_TERMS // 2):
                end = min(first + SINGLE_TERMS // 2, right)
                if terms >= SINGLE_TERMS // 2:
                    whole, sums, terms = whole + converted(sums, whole), zero, 0
                for n in range(first, end):
                    tap = splat(taps[to + n], zero)
                    sums = sums + load_parts(cells, at + n, places, zero) * tap
                terms += end - first
    return converted(whole + converted(sums, whole), zero)


@routine
def _add_batch(
    scratch: Buffer, tile: Tile, taps: Buffer, listed: Buffer, count: int, out: Buffer
) -> None:
    """Add to `out` the sums of `count` listed vectors. Spare ones repeat the last."""
    keep_loops()
    plan, zero, places = read_plan(scratch, TilePlan), zeros(scratch, 1), stack_ints(8)
    firsts = lasts = listed[0], listed[1], listed[2]
    for n in range(len(_BATCH)):
        d, h, w = read_row(listed, min(n, count - 1), _Window)
        places[n] = place_of(plan, tile, d, h, w)
        firsts = min(firsts[0], d), min(firsts[1], h), min(firsts[2], w)
        lasts = max(lasts[0], d), max(lasts[1], h), max(lasts[2], w + lanes(zero) - 1)
    lows, highs = taps_on_cells(plan, tile, firsts, lasts)
    sums, steps = region(scratch, SPARE), result_steps(plan)[2:]
    store(sums, 0, _sums(plan, region(scratch, TILE), taps, _Batch(places, lows, highs)))
    for n in range(count):
        d, h, w = read_row(listed, n, _Window)
        to, windows = tile.to + dot((d, h, w), steps), min(windows_in(tile)[2] - w, lanes(zero))
        if steps[2] == 1 and windows == lanes(zero):
            store(out, to, load(out, to, zero) + load(sums, n * lanes(zero), zero))
        else:
            for lane in range(windows):
                out[to + lane * steps[2]] += sums[n * lanes(zero) + lane]


def sum_deferred(
    task: int, scratch: Buffer, x: Buffer, packed: Buffer, lists: Buffer, out: Buffer
) -> int:
    """Add to `out` one share of a pair's listed vectors."""
    keep_loops()
    plan, width, size = read_plan(scratch, TilePlan), lanes(zeros(scratch, 1)), len(_BATCH)
    unit, share = divmod(task, plan.shares)
    each = ceil_div(2 * volume(vectors_of(plan, width)), plan.shares)
    listed_count, flags = list_of(plan, lists, unit, width)
    if share * each >= listed_count[0]:
        return 0
    pair, listed = pair_of(plan, unit), as_ints(region(scratch, SECOND))
    taps = filter_in(plan, packed, pair[0].group % plan.filters).taps
    stage_pair(plan, pair, x, region(scratch, TILE))
    number = -share * each  # of a listed vector, counted from this share's first
    for tile in pair:
        windows, count = windows_in(tile), 0
        for strip in range(0, windows[2], _STRIP * width):
            for d in range(windows[0]):
                for h in range(windows[1]):
                    flag = _flag_of(plan, tile, d, h, width)
                    for w in range(strip, min(strip + _STRIP * width, windows[2]), width):
                        if flags[flag + w // width] and 0 <= number < each:
                            write_row(listed, count, _Window(d, h, w))
                            count += 1
                        number += flags[flag + w // width]
                        if count == size:
                            _add_batch(scratch, tile, taps, listed, count, out)
                            count = 0
        if count:
            _add_batch(scratch, tile, taps, listed, count, out)
    return 0
