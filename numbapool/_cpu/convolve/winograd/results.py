"""The forward kernel."""

from ...._geometry.arguments import Triple
from ...._geometry.correlation import Walk, taps_of
from ...._geometry.rounding import ceil_div, round_up
from ...._jit.compiler import inlined, routine
from ...memory.copy import row_major, with_channels
from ...memory.staging import Box, box_at, list_taps, result_place
from ...runtime.jobs import Variant, read_plan, region
from ...simd.buffers import Buffer, as_ints, clear, keep_loops, length, section
from ...simd.vectors import any_lane, is_nan, lanes, load, store, zeros
from ...sizes import TILE_REGISTERS, TILE_ROWS
from ..gemm import copy_panel
from ..locality import BLANK, STRONG, WEAK, Tiling, all_strong, judge
from ..multiply import Left, Right, Rows, multiply, no_outlet, no_seed, panel_width
from ..store import store_box
from ..tasks import EXTRA, PLACES, POINTS, STAGED, SUMS, TAPS, Share, bias_row, share_of
from .tiles import (
    ANY,
    DIRECT,
    DIRECT_TAPS,
    PRODUCTS,
    SPARE,
    TilePlan,
    keep,
    list_direct,
    lists_in,
    pixels_in,
    stage_tiles,
    tile_at,
    top_of,
    transform_cells,
)
from .transforms import to_results
from .weights import EVEN, LOPSIDED, NOT_FINITE, point_pitch


@inlined
def _at_border(walk: Walk, tile: int) -> bool:
    """Whether a tile has a cell that fewer than three windows hold, or any padding."""
    return 4 * tile < max(-walk.origin, 0) + 2 or 4 * tile + 8 > walk.size - walk.origin


@routine
def _sort_tiles(scratch: Buffer, box: Box, weights: int, tiling: Tiling) -> Triple:
    """Fill the lists. Gives the numbers of tiles kept, and of direct and blank windows."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    staged, places = region(scratch, STAGED), as_ints(region(scratch, PLACES))
    kept = direct = blank = 0
    for d in range(box.counts[0]):
        top = top_of(plan, lists, d) if plan.checks else 0
        for h in range(box.counts[1]):
            for w in range(box.counts[2]):
                tile = tile_at(plan, box, d, h, w)
                (rows, columns), may = tile.windows, weights == EVEN
                if weights == NOT_FINITE:
                    direct = list_direct(tile, tiling, lists, ANY, direct)
                    continue
                if weights == LOPSIDED:
                    may = not (
                        _at_border(plan.pixels[1], box.firsts[1] + h)
                        or _at_border(plan.pixels[2], box.firsts[2] + w)
                    )
                if plan.checks and not (
                    may and all_strong(staged, tile.at, tiling, tile.windows, top, plan.bits)
                ):
                    spare = region(scratch, SPARE)
                    strong = judge(
                        staged, tile.at, tiling, tile.windows, plan.bits, spare, lists.verdicts
                    )
                    may = may and strong >= min(plan.least, rows * columns)
                    direct = list_direct(tile, tiling, lists, WEAK if may else STRONG, direct)
                    for i in range(rows):
                        for j in range(columns):
                            lists.blank[blank] = tile.number + i * tile.pitch + j
                            blank += lists.verdicts[i * columns + j] == BLANK
                if may:
                    keep(plan, tile, lists, places, kept)
                    lists.tiles[kept], kept = d << 40 | h << 20 | w, kept + 1
    return kept, direct, blank


@routine
def _by_transform(
    scratch: Buffer, box: Box, share: Share, tiling: Tiling, counts: Triple, packed: Buffer
) -> int:
    """The kept tiles, for a block of filters. Any that ends not finite joins the direct list."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    (kept, direct, _), block = counts, plan.conv.filter_block
    zero, width = zeros(scratch, 1), panel_width(scratch)
    points, products = region(scratch, POINTS), region(scratch, PRODUCTS)
    results, biases = region(scratch, SUMS), region(scratch, EXTRA)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    depth, pitch = share.channels * length(lists.layers), point_pitch(plan.conv.problem, width)
    size, nothing = round_up(kept, TILE_ROWS) * block + 16, no_seed(scratch)
    for point in range(36):
        left = Left(
            section(points, point * plan.conv.pitch, plan.conv.pitch), places, kept, terms, depth
        )
        at = (36 * share.group + point) * pitch + share.filter * depth
        right = Right(packed, at, depth * width, share.filters, at + pitch)
        multiply(left, right, nothing, Rows(products, point * size, block), no_outlet(scratch))
    for number in range(kept):
        place, poison = lists.tiles[number], zero
        tile = tile_at(plan, box, place >> 40, place >> 20 & 0xFFFFF, place & 0xFFFFF)
        at, to, pitches = number * block, tile.number * block, (tile.pitch * block, block)
        for n in range(0, share.filters, lanes(zero)):
            bias = load(biases, n, zero)
            witness = to_results(products, at + n, (6 * size, size), results, to + n, pitches, bias)
            poison = poison + zero * witness
        if any_lane(is_nan(poison)):
            direct = list_direct(tile, tiling, lists, ANY, direct)
    return direct


@routine
def _directly(scratch: Buffer, share: Share, direct: int, blank: int, weight: Buffer) -> None:
    """The direct and the blank windows, for a block of filters."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    block, like = plan.conv.filter_block, zeros(scratch, TILE_REGISTERS)
    results, biases = region(scratch, SUMS), region(scratch, EXTRA)
    panel, sums = (region(scratch, DIRECT), Rows(region(scratch, PRODUCTS), 0, lanes(like)))
    terms, problem = as_ints(region(scratch, DIRECT_TAPS)), plan.conv.problem
    if direct and as_ints(scratch)[1] == 0:
        as_ints(scratch)[1] = 1
        list_taps(plan.pixels, plan.conv.staging, share.channels, terms)
    left = Left(
        region(scratch, STAGED), lists.places, direct, terms, share.channels * taps_of(plan.pixels)
    )
    for first in range(0, share.filters, lanes(like)):
        if direct:
            number = share.group * ceil_div(problem.filters, lanes(like)) + (
                share.filter + first
            ) // lanes(like)
            copy_panel(problem, plan.pixels, number, weight, panel)
            multiply(
                left,
                Right(panel, 0, 0, lanes(like), -1),
                no_seed(scratch),
                sums,
                no_outlet(scratch),
            )
        bias = load(biases, first, like)
        for n in range(direct):
            store(
                results,
                lists.direct[n] * block + first,
                load(sums.cells, n * lanes(like), like) + bias,
            )
        for n in range(blank):
            store(results, lists.blank[n] * block + first, bias)


def correlate_tiles(
    task: int,
    scratch: Buffer,
    x: Buffer,
    packed: Buffer,
    weight: Buffer,
    bias: Buffer,
    added: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite one box of `out`, for all of a group's filters."""
    keep_loops()
    plan, width = read_plan(scratch, TilePlan), panel_width(scratch)
    problem, block = plan.conv.problem, plan.conv.filter_block
    whole = share_of(plan.conv, task, problem.channels, problem.filters)
    box = box_at(problem.walks, plan.conv.staging, whole.first_box)
    panels = ceil_div(problem.filters, width)
    weights = EVEN
    for panel in range(whole.group * panels, (whole.group + 1) * panels):
        weights = max(
            weights, int(packed[36 * problem.groups * point_pitch(problem, width) + panel])
        )
    tiling = stage_tiles(scratch, box, whole, x, plan.checks)
    kept, direct, blank = counts = _sort_tiles(scratch, box, weights, tiling)
    transform_cells(scratch, tiling)
    biases, cells = (region(scratch, EXTRA), (box.counts[0], 4 * box.counts[1], 4 * box.counts[2]))
    clear(biases, 0, length(biases))
    for start in range(0, problem.filters, block):
        first, filters = whole.group * problem.filters + start, min(block, problem.filters - start)
        share = Share(0, 0, 0, whole.group, 1, 0, whole.channels, start, filters)
        bias_row(bias, first, filters, biases)
        if kept:
            direct = _by_transform(scratch, box, share, tiling, counts, packed)
        if direct or blank:
            _directly(scratch, share, direct, blank, weight)
        to, steps = result_place(problem, box, first)
        pitches = (0, steps[1], steps[2], steps[3] // 4, steps[4] // 4)
        trips = with_channels(filters, pixels_in(plan, box))
        dense = with_channels(1, row_major(cells, block))
        store_box(region(scratch, SUMS), dense, added, out, to, pitches, trips, plan.conv.bounds)
    return 0
