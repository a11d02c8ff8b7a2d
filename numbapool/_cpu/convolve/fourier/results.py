"""The forward kernel. It picks the cheapest way that gives a pair of tiles good results."""

import math

from ...._geometry.rounding import ceil_div
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...memory.copy import with_channels
from ...runtime.jobs import memo_in, read_plan, region
from ...simd.buffers import Buffer, keep_loops, length, section
from ...simd.vectors import lanes, load, rounded, splat, store, zeros
from ..store import Bounds, finish_box, store_box
from .checks import all_reach, floor_of, share_that_fails
from .direct import defer, is_small, list_of, sum_all
from .levels import accept, close_level, finite_top, keep_up_to, measure, open_vectors, take_open
from .tiles import (
    SECOND,
    SPARE,
    SUMS,
    THIRD,
    TILE,
    Tile,
    TilePlan,
    pair_of,
    rescale,
    result_steps,
    stage_pair,
    tile_steps,
    top_of,
    windows_in,
)
from .transform import multiply, panel_size, transform_columns, transform_rows
from .weights import Filter, filter_in, kind_of, transform_taps

DONE, SOME_DIRECT, ALL_DIRECT = range(3)

_MOST_LEVELS, _MOST_DIGITS = 12, 6  # each takes a transform, and a task must stay short
_WASTE = 0.1  # of the direct method's cost: what transforms that serve no window may add
_MEASURING = 1.0  # of a transform's cost: a level's other passes, and listing what it leaves
_ABSOLUTE = 0  # in the memo: one more than the filter whose magnitudes' spectrum is in `SUMS`


@routine
def _transform(scratch: Buffer, roots: Buffer, spectrum: Buffer) -> None:
    """Filter the staged pair in place."""
    keep_loops()
    plan, cells, spare = read_plan(scratch, TilePlan), region(scratch, TILE), region(scratch, SPARE)
    panel = section(spare, 0, panel_size(plan.grid, cells))
    transform_columns(plan.grid, cells, spare, roots, False)
    for first in range(0, 2 * volume(plan.sides), length(panel)):
        transform_rows(plan.grid, cells, first, panel, roots, False)
        multiply(panel, section(spectrum, first, length(panel)), panel, True, False)
        transform_rows(plan.grid, cells, first, panel, roots, True)
    transform_columns(plan.grid, cells, spare, roots, True)


@routine
def _by_digits(
    scratch: Buffer, pair: tuple[Tile, Tile], own: Filter, x: Buffer, base: float, digits: int
) -> None:
    """Whole numbers, a digit at a time from the highest. Each digit's results round exactly."""
    keep_loops()
    plan = read_plan(scratch, TilePlan)
    cells, results = region(scratch, TILE), region(scratch, THIRD)
    end, zero, place = 2 * plan.grid.apart, zeros(cells, 1), 1.0
    for _ in range(digits - 1):
        place *= base
    for digit in range(digits):
        if digit:
            stage_pair(plan, pair, x, cells)
        for at in range(0, end if digits > 1 else 0, lanes(zero)):
            value = load(cells, at, zero) * splat(1 / place, zero)
            higher = rounded(value * splat(1 / base, zero)) * splat(base, zero) if digit else zero
            store(cells, at, rounded(value) - higher)
        _transform(scratch, own.roots, own.spectrum)
        for at in range(0, end, lanes(zero)):
            sums = load(results, at, zero) if digit else zero
            store(results, at, sums + rounded(load(cells, at, zero)) * splat(place, zero))
        place /= base


@routine
def _by_levels(
    scratch: Buffer, pair: tuple[Tile, Tile], own: Filter, x: Buffer, credit: float
) -> None:
    """Transforms may cost `credit` more than they save, in cycles."""
    keep_loops()
    plan, cells, kind = read_plan(scratch, TilePlan), region(scratch, TILE), kind_of(own)
    sizes, results, end = region(scratch, SECOND), region(scratch, THIRD), 2 * plan.grid.apart
    each, which = volume(plan.taps), pair[0].group % plan.filters
    measure(plan, pair, cells, sizes, results)
    for level in range(_MOST_LEVELS):
        top = finite_top(sizes, end)
        if top == 0 or credit < plan.cycles:
            break
        left = open_vectors(sizes, end, top)
        if left * each > plan.cycles:
            if level:
                stage_pair(plan, pair, x, cells)
            norm, is_signed = keep_up_to(cells, end, top, False)
            floor = floor_of(plan, kind, min(kind.weight, norm * kind.norm), top)
            _transform(scratch, own.roots, own.spectrum)
            take_open(sizes, cells, results, end, math.sqrt(top) * math.sqrt(kind.gain))
            accept(sizes, cells, end, floor)
            left, was = open_vectors(sizes, end, top), left
            credit += (was - left) * each - (1 + _MEASURING) * plan.cycles
            # Where signs cancel, a transform of the magnitudes shows more windows to be good.
            if (is_signed or kind.is_signed) and left * each > plan.cycles > -credit:
                spectrum = region(scratch, SUMS) if kind.is_signed else own.spectrum
                if kind.is_signed and memo_in(scratch)[_ABSOLUTE] != which + 1:
                    memo_in(scratch)[_ABSOLUTE] = which + 1
                    transform_taps(scratch, own.sizes, 1.0, own.roots, spectrum)
                stage_pair(plan, pair, x, cells)
                keep_up_to(cells, end, top, True)
                _transform(scratch, own.roots, spectrum)
                accept(sizes, cells, end, floor)
                credit += (left - open_vectors(sizes, end, top)) * each - plan.cycles
        close_level(sizes, end, top)


@inlined
def _digits_of(top: float, error: float) -> tuple[float, int]:
    """A base, and how many digits numbers up to `top` have. `error` is for cells of at most 1."""
    if top * error < 0.5:
        return 1.0, 1
    base, digits = 2.0, 1  # digits have either sign, and are at most half the base
    while base * error < 0.5:
        base *= 2
    most = base / 2
    while most < top and digits <= _MOST_DIGITS:
        digits, most = digits + 1, most * base
    return base, digits if error < 0.5 else _MOST_DIGITS + 1


@inlined
def _levels_pay(
    plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, own: Filter, most: float
) -> bool:
    """Whether a sample says that the first level would leave no more than this share undone."""
    kind = kind_of(own)
    floor = floor_of(plan, kind, finite_top(cells, 2 * plan.grid.apart) * kind.weight, 1.0)
    return share_that_fails(plan, pair, cells, own, floor) < most


@routine
def _filtered(
    scratch: Buffer, pair: tuple[Tile, Tile], own: Filter, x: Buffer
) -> tuple[Buffer, int]:
    """Gives the scratch that has the results, and how many of them are left to `direct`."""
    keep_loops()
    plan, cells, kind = read_plan(scratch, TilePlan), region(scratch, TILE), kind_of(own)
    results, end, width = region(scratch, THIRD), 2 * plan.grid.apart, lanes(zeros(cells, 1))
    if not kind.weight < math.inf:
        return results, ALL_DIRECT
    stage_pair(plan, pair, x, cells)
    top, direct = top_of(plan, cells, results), 0.0
    if top == 0:
        return cells, DONE
    for tile in pair:
        slices, rows, columns = windows_in(tile)
        direct += slices * rows * ceil_div(columns, width) * float(volume(plan.taps))
    if kind.is_whole and kind.gain == 1:
        base, digits = _digits_of(top, 2 * plan.accuracy.error * kind.weight)  # strong windows too
        if digits == 1 or (digits <= _MOST_DIGITS and digits * plan.cycles < direct):
            _by_digits(scratch, pair, own, x, base, digits)
            return results, DONE

    if top < math.inf:
        scale = 1.0 if 1 / plan.limit < top < plan.limit else top
        if scale != 1:
            keep_up_to(cells, end, scale, False)
        floor = floor_of(plan, kind, top / scale * kind.weight, scale)
        if floor == 0 or all_reach(plan, pair, cells, own, floor, results):
            _transform(scratch, own.roots, own.spectrum)
            if scale != 1 or kind.gain != 1:
                root = math.sqrt(scale) * math.sqrt(kind.gain)
                rescale(cells, end, root, root)
            return cells, DONE
        if scale != 1:
            stage_pair(plan, pair, x, cells)

    credit, least = _WASTE * direct, (1 + _MEASURING + kind.is_signed) * plan.cycles
    if least < credit or (
        least < direct and _levels_pay(plan, pair, cells, own, 1 - least / direct)
    ):
        _by_levels(scratch, pair, own, x, max(credit, least))
        return results, SOME_DIRECT
    if is_small(plan):
        sum_all(plan, pair, cells, own.taps, results)
        return results, DONE
    return results, ALL_DIRECT


@inlined
def _add_bias(results: Buffer, end: int, bias: float) -> None:
    like = zeros(results, 1)
    for at in range(0, end, lanes(like)):
        store(results, at, load(results, at, like) + splat(bias, like))


def correlate_pairs(
    task: int,
    scratch: Buffer,
    x: Buffer,
    packed: Buffer,
    bias: Buffer,
    added: Buffer,
    lists: Buffer,
    out: Buffer,
) -> int:
    """Overwrite the results of some pairs of tiles. Reports if it has left any to `direct`.

    Those lack their sums, so no result of their pair is clipped yet.
    """
    keep_loops()
    plan, report = read_plan(scratch, TilePlan), 0
    for unit in range(task * plan.block, min((task + 1) * plan.block, plan.planes * plan.pairs)):
        pair = pair_of(plan, unit)
        which = pair[0].group % plan.filters
        results, outcome = _filtered(scratch, pair, filter_in(plan, packed, which), x)
        count, flags = list_of(plan, lists, unit, lanes(zeros(scratch, 1)))
        count[0] = 0
        if outcome != DONE:
            sizes = region(scratch, SECOND)
            sizes = sizes if outcome == SOME_DIRECT else section(sizes, 0, 0)
            count[0] = defer(plan, pair, sizes, results, flags)
        report = max(report, count[0])
        bounds = Bounds(-math.inf, math.inf) if count[0] else plan.bounds
        if length(bias):
            _add_bias(results, 2 * plan.grid.apart, bias[plan.biases[0] + which * plan.biases[1]])
        for tile in pair:
            trips = with_channels(1, windows_in(tile))
            steps = tile_steps(plan)
            pitches = result_steps(plan)
            if volume(windows_in(tile)) and length(added):  # which may be `out`
                finish_box(results, tile.offset, steps, added, out, tile.to, pitches, trips, bounds)
            elif volume(windows_in(tile)):
                own = section(results, tile.offset, plan.grid.apart)
                store_box(own, steps, added, out, tile.to, pitches, trips, bounds)
    return report
