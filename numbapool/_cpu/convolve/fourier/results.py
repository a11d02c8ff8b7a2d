"""The forward kernel."""

import math

from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...memory.copy import with_channels
from ...runtime.jobs import Variant, read_plan, region
from ...simd.buffers import Buffer, keep_loops, length, section
from ...simd.vectors import lanes, load, splat, store, zeros
from ..store import finish_box, store_box
from .checks import all_above, least_share, needed_norm
from .direct import any_direct, sum_directly
from .levels import close_level, fill, keep_up_to, list_shares, measure, next_level
from .tiles import (
    SECOND,
    SPARE,
    THIRD,
    TILE,
    Tile,
    TilePlan,
    norms_of,
    pair_at,
    result_steps,
    stage_pair,
    tile_steps,
    top_of,
    windows_in,
)
from .transform import block_size, multiply, transform_columns, transform_rows
from .weights import Filter, filter_in, whole_weight

_LEAST_SHARE = 1 / 32  # of the weight on each window's cells, for a quick look to have a chance


@routine
def _transformed(scratch: Buffer, pair: tuple[Tile, Tile], own: Filter) -> bool:
    """Filter the staged pair in place. Tells whether the error's norm is surely small enough."""
    keep_loops()
    plan, cells, spare = read_plan(scratch, TilePlan), region(scratch, TILE), region(scratch, SPARE)
    needed = needed_norm(plan, pair, cells, own.table)
    block = section(spare, 0, block_size(plan.grid, cells))
    transform_columns(plan.grid, cells, spare, own.roots, False)
    for first in range(0, 2 * volume(plan.sides), length(block)):
        transform_rows(plan.grid, cells, first, block, own.roots, False)
        multiply(block, section(own.packed, first, length(block)), block, True, False)
        transform_rows(plan.grid, cells, first, block, own.roots, True)
    transform_columns(plan.grid, cells, spare, own.roots, True)
    squares = 0.0
    for tile in pair:
        squares += norms_of(plan, tile, cells, (0, 0, 0), windows_in(tile))[1] if needed else 0.0
    return needed <= math.sqrt(squares) and (squares < math.inf or not needed)


@routine
def _filtered(scratch: Buffer, pair: tuple[Tile, Tile], own: Filter, x: Buffer) -> Buffer:
    """Gives the scratch that has the results."""
    keep_loops()
    plan, cells = read_plan(scratch, TilePlan), region(scratch, TILE)
    sizes, results, end = region(scratch, SECOND), region(scratch, THIRD), 2 * plan.grid.apart
    stage_pair(plan, pair, x, cells)
    top, weight = top_of(plan, cells, sizes), whole_weight(own.table)
    is_tame = weight == 0 or 1 / plan.limit < weight < plan.limit
    if is_tame and top == 0:
        return cells
    share = least_share(plan, pair, own.table) if plan.ratio < math.inf else 1.0
    is_even = is_tame and share >= _LEAST_SHARE and 1 / plan.limit < top < plan.limit
    if is_even and (
        plan.ratio == math.inf or all_above(plan, pair, cells, top / (plan.ratio * share))
    ):
        if _transformed(scratch, pair, own):
            return cells
        stage_pair(plan, pair, x, cells)
    fill(results, end, 1.0)
    if share < 1:
        list_shares(plan, pair, own.table, results)
    measure(plan, pair, cells, sizes, results)
    if not is_tame:
        fill(sizes, end, math.inf)
    is_staged = True
    while True:
        top, windows = next_level(sizes, results, end, plan.ratio)
        if top == 0:
            break
        is_done = windows >= plan.least
        if is_done:
            if not is_staged:
                stage_pair(plan, pair, x, cells)
            keep_up_to(cells, end, top)
            is_done, is_staged = _transformed(scratch, pair, own), False
        close_level(sizes, cells, results, end, top, plan.ratio, is_done)
    if any_direct(sizes, end):
        stage_pair(plan, pair, x, cells)
        taps = section(own.packed, 2 * volume(plan.sides), volume(plan.taps))
        sum_directly(plan, pair, cells, taps, sizes, results)
    return results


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
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite the results of some pairs of tiles."""
    keep_loops()
    plan = read_plan(scratch, TilePlan)
    for unit in range(task * plan.block, min((task + 1) * plan.block, plan.planes * plan.pairs)):
        plane, number = divmod(unit, plan.pairs)
        if plan.problem.walks[2].source_step != 1:  # neighbours in memory are other planes
            number, plane = divmod(unit, plan.planes)
        pair = pair_at(plan, plane, number)
        which = pair[0].group % plan.filters
        results = _filtered(scratch, pair, filter_in(plan, packed, which), x)
        if length(bias):
            _add_bias(results, 2 * plan.grid.apart, bias[plan.biases[0] + which * plan.biases[1]])
        for tile in pair:
            trips = with_channels(1, windows_in(tile))
            steps = tile_steps(plan)
            pitches = result_steps(plan)
            if volume(windows_in(tile)) and length(added):  # which may be `out`
                finish_box(
                    results, tile.offset, steps, added, out, tile.to, pitches, trips, plan.bounds
                )
            elif volume(windows_in(tile)):
                own = section(results, tile.offset, plan.grid.apart)
                store_box(own, steps, added, out, tile.to, pitches, trips, plan.bounds)
    return 0
