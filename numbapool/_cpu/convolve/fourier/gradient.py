"""The weight gradient: the sum over the tiles of the cells' spectrum times that of `grad`.

A pair joins the sum if the error that it may add stays within what the true sums of magnitudes
allow. If not, its greatest cells, NaN and infinity first, are added directly and cleared, until
the rest may join.
"""

import math

from ...._geometry.arguments import Triple
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...memory.copy import copy_box, with_channels
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, as_doubles, clear, keep_loops, length, section
from ...simd.vectors import lanes, load, load_some, splat, store, store_some, zeros
from .tiles import (
    SECOND,
    SPARE,
    SUMS,
    THIRD,
    TILE,
    Tile,
    TilePlan,
    group_at,
    group_steps,
    norms_of,
    pair_at,
    pair_norms,
    place_of,
    rescale,
    result_steps,
    stage_pair,
    tile_steps,
    top_of,
    windows_in,
)
from .transform import multiply, panel_size, transform_columns, transform_rows

_NORM_RATIO = 40.0  # of the pairs' bounds, whose rounding the error is, over the true sums' norm
_PEELED = 16.0  # cells within this ratio of the greatest go together


@inlined
def _least_norm(plan: TilePlan, pair: tuple[Tile, Tile], cells: Buffer, grads: Buffer) -> float:
    """Of the gradient on absolute values: each group of windows, times the cells they share."""
    steps, products = group_steps(plan), 0.0
    for tile in pair:
        windows = windows_in(tile)
        for d in range(0, windows[0], steps[0]):
            for h in range(0, windows[1], steps[1]):
                for w in range(0, windows[2], steps[2]):
                    ends, lows, highs = group_at(plan, tile, d, h, w)
                    force = norms_of(plan, tile, grads, (d, h, w), ends)[0]
                    products += force * norms_of(plan, tile, cells, lows, highs)[0]
    return products / math.sqrt(volume(plan.taps))


@routine
def _add_cell(
    plan: TilePlan,
    tile: Tile,
    value: float,
    others: Buffer,
    firsts: Triple,
    sides: Triple,
    sums: Buffer,
) -> bool:
    """Add `value` times a kernel's worth of `others`, within `sides`. Tells if that was all."""
    keep_loops()
    taps, zero = plan.taps, zeros(sums, 1)
    lows = max(-firsts[0], 0), max(-firsts[1], 0), max(-firsts[2], 0)
    highs = (
        min(sides[0] - firsts[0], taps[0]),
        min(sides[1] - firsts[1], taps[1]),
        min(sides[2] - firsts[2], taps[2]),
    )
    for i in range(lows[0], highs[0]):
        for j in range(lows[1], highs[1]):
            at = place_of(plan, tile, firsts[0] + i, firsts[1] + j, firsts[2])
            to = (i * taps[1] + j) * taps[2]
            for n in range(lows[2], highs[2], lanes(zero)):
                rest = highs[2] - n
                if rest >= lanes(zero):
                    term = splat(value, zero) * load(others, at + n, zero)
                    store(sums, to + n, load(sums, to + n, zero) + term)
                else:
                    term = splat(value, zero) * load_some(others, at + n, rest, zero)
                    store_some(sums, to + n, rest, load_some(sums, to + n, rest, zero) + term)
    return lows == (0, 0, 0) and highs == taps


@routine
def _peel(
    scratch: Buffer,
    pair: tuple[Tile, Tile],
    of_grads: bool,
    floor: float,
    clears: bool,
    unit: float,
) -> bool:
    """Take the cells of one side that are not below `floor`. Tells whether all sums are now NaN.

    A cell of `x` meets `grad` backwards, so it adds to a second, reversed set of sums.
    """
    keep_loops()
    plan = read_plan(scratch, TilePlan)
    cells, grads = region(scratch, TILE), region(scratch, SECOND)
    taps, own = plan.taps, grads if of_grads else cells
    sums = section(as_doubles(region(scratch, SUMS)), 0 if of_grads else volume(taps), volume(taps))
    back = (0, 0, 0) if of_grads else (taps[0] - 1, taps[1] - 1, taps[2] - 1)
    for tile in pair:
        others, sides = (cells, plan.sides) if of_grads else (grads, windows_in(tile))
        for d in range(plan.sides[0]):
            for h in range(plan.sides[1]):
                for w in range(plan.sides[2]):
                    at = place_of(plan, tile, d, h, w)
                    value = float(own[at])
                    if value != 0 and not abs(value) < floor:
                        firsts = d - back[0], h - back[1], w - back[2]
                        meets_all = _add_cell(plan, tile, value * unit, others, firsts, sides, sums)
                        if meets_all and value != value:
                            return True
                        own[at] = 0 if clears else value
    return False


@inlined
def _into_range(plan: TilePlan, top: float) -> float:
    """A factor for a side of a pair. Fill values are left to be peeled: the rest would vanish."""
    if top <= 1 / plan.limit:
        return plan.limit
    return 1 / plan.limit if plan.limit <= top < plan.limit * plan.limit else 1.0


@routine
def _settle(scratch: Buffer, pair: tuple[Tile, Tile], room: float) -> tuple[float, float]:
    """Peel a pair until it may join.

    Gives the room for errors, or NaN; and the unit of its products, or 0 if none is left.
    """
    keep_loops()
    plan = read_plan(scratch, TilePlan)
    cells, grads = region(scratch, TILE), region(scratch, SECOND)
    unit = 1.0
    while True:
        top = top_of(plan, cells, region(scratch, SPARE))
        force = top_of(plan, grads, region(scratch, SPARE))
        if not (top < math.inf and force < math.inf):
            # An infinity must meet the other side's before either is cleared.
            if _peel(scratch, pair, True, math.inf, False, unit) or _peel(
                scratch, pair, False, math.inf, True, unit
            ):
                return math.nan, 0.0
            for at in range(2 * plan.grid.apart):
                grads[at] = grads[at] if abs(grads[at]) < math.inf else 0
            continue
        if top == 0 or force == 0:
            return room, 0.0
        shift, other = _into_range(plan, top), _into_range(plan, force)
        if shift != 1 or other != 1:
            rescale(cells, 2 * plan.grid.apart, shift, 1.0)
            rescale(grads, 2 * plan.grid.apart, other, 1.0)
            unit = unit / shift / other
            continue
        of_grads = not 1 / plan.limit < force < plan.limit
        if not of_grads and 1 / plan.limit < top < plan.limit:
            if not plan.checks:
                return room, unit
            sums, norm = pair_norms(plan, pair, cells)
            forces, size = pair_norms(plan, pair, grads)
            bound = min(norm * size * math.sqrt(volume(plan.taps)), sums * size, norm * forces)
            left = room + (_NORM_RATIO * _least_norm(plan, pair, cells, grads) - bound) * unit
            if left >= 0:
                return left, unit
            of_grads = forces / size < sums / norm  # the side with fewer cells that matter
        _peel(scratch, pair, of_grads, (force if of_grads else top) / _PEELED, True, unit)


@inlined
def _add_tile(plan: TilePlan, cells: Buffer, unit: float, sums: Buffer) -> None:
    """`cells` is an inverse transform, which has the taps' sums at its start."""
    taps, factor = plan.taps, 1 / volume(plan.sides)
    for row in range(taps[0] * taps[1]):
        at = (row // taps[1] * plan.sides[1] + row % taps[1]) * plan.sides[2] - row * taps[2]
        for n in range(row * taps[2], (row + 1) * taps[2]):
            sums[n] += cells[at + n] * factor * unit


@routine
def _add_spectra(scratch: Buffer, roots: Buffer, unit: float) -> None:
    """A pair in another unit than 1 cannot join the others, and is transformed back alone."""
    keep_loops()
    plan = read_plan(scratch, TilePlan)
    cells, grads = region(scratch, TILE), region(scratch, SECOND)
    spare, size = region(scratch, SPARE), panel_size(plan.grid, scratch)
    panel, other = section(spare, 0, size), section(spare, size, size)
    transform_columns(plan.grid, cells, spare, roots, False)
    transform_columns(plan.grid, grads, spare, roots, False)
    for first in range(0, 2 * volume(plan.sides), size):
        transform_rows(plan.grid, cells, first, panel, roots, False)
        transform_rows(plan.grid, grads, first, other, roots, False)
        if unit == 1:
            multiply(panel, other, section(region(scratch, THIRD), first, size), True, True)
        else:
            multiply(panel, other, panel, True, False)
            transform_rows(plan.grid, cells, first, panel, roots, True)
    if unit != 1:
        transform_columns(plan.grid, cells, spare, roots, True)
        _add_tile(plan, cells, unit, as_doubles(region(scratch, SUMS)))


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, roots: Buffer, partials: Buffer
) -> int:
    """Overwrite one filter's float64 partial sums, over some of its pairs of tiles."""
    keep_loops()
    plan = read_plan(scratch, TilePlan)
    cells, grads = region(scratch, TILE), region(scratch, SECOND)
    spectrum, sums, taps = region(scratch, THIRD), as_doubles(region(scratch, SUMS)), plan.taps
    part, which = divmod(plan.first_task + task, plan.filters)
    units = plan.planes // plan.filters * plan.pairs
    room = 0.0
    clear(spectrum, 0, length(spectrum))
    clear(sums, 0, length(sums))
    for number in range(part * plan.block, min((part + 1) * plan.block, units)):
        pair = pair_at(plan, number // plan.pairs * plan.filters + which, number % plan.pairs)
        stage_pair(plan, pair, x, cells)
        clear(grads, 0, length(grads))
        for tile in pair:
            trips = with_channels(1, windows_in(tile))
            copy_box(grad, tile.to, result_steps(plan), grads, tile.offset, tile_steps(plan), trips)
        room, unit = _settle(scratch, pair, room)
        if room != room:
            break
        if unit:
            _add_spectra(scratch, roots, unit)
    size, count = panel_size(plan.grid, cells), volume(taps)
    for first in range(0, 2 * volume(plan.sides), size):
        transform_rows(plan.grid, cells, first, section(spectrum, first, size), roots, True)
    transform_columns(plan.grid, cells, region(scratch, SPARE), roots, True)
    _add_tile(plan, cells, 1.0, sums)
    for n in range(count):
        partials[task * count + n] = sums[n] + sums[2 * count - 1 - n]
    return 0
