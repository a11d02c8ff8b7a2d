"""The forward kernel."""

from typing import NamedTuple

from ...._geometry.arguments import Triple
from ...._geometry.correlation import Walk, reach, taps_of
from ...._geometry.rounding import ceil_div, round_up
from ...._jit.compiler import inlined, routine
from ...memory.copy import row_major, with_channels
from ...memory.staging import Box, box_at, list_taps, result_place
from ...runtime.jobs import memo_in, read_plan, region
from ...simd.buffers import Buffer, as_ints, clear, keep_loops, length, section
from ...simd.records import read_row, write_row
from ...simd.vectors import any_lane, is_nan, lanes, load, store, zeros
from ...sizes import TILE_REGISTERS, TILE_ROWS
from ..gemm import copy_panel
from ..locality import BLANK, STRONG, WEAK, Tiling, all_strong, judge
from ..multiply import Left, Right, Rows, multiply, no_seed, panel_width
from ..store import store_box
from ..tasks import EXTRA, PLACES, POINTS, STAGED, SUMS, TAPS, Share, bias_row, share_of
from .forms import Form, results_line
from .tiles import (
    ANY,
    BLANKS,
    DIRECT,
    DIRECT_TAPS,
    DIRECTS,
    KEPT,
    LISTED,
    PRODUCTS,
    SPARE,
    STAGED_BOX,
    TilePlan,
    keep,
    list_direct,
    lists_in,
    points_of,
    stage_tiles,
    tile_at,
    tiles_in,
    tiling_of,
    top_of,
    transform_cells,
    window_steps,
)
from .transforms import to_results
from .weights import EVEN, LOPSIDED, UNFIT, point_pitch, verdicts_at


class _Spot(NamedTuple):
    """A tile's place among those of its box."""

    d: int
    h: int
    w: int


@inlined
def _at_border(walk: Walk, form: Form, first: int) -> bool:
    """Whether a tile has a cell that not all taps meet, or any padding."""
    margin, low = reach(walk, 1), walk.origin + first * walk.stride
    last = low + (form.results - 1) * form.shift * walk.stride  # its last window's first cell
    high = last + (form.sheets * form.taps - 1) * walk.dilation
    return form.span > 1 and (low < max(walk.origin, 0) + margin or high >= walk.size - margin)


@routine
def _sort_tiles(scratch: Buffer, box: Box, weights: int, tiling: Tiling) -> Triple:
    """Fill the lists. Gives the numbers of tiles kept, and of direct and blank windows."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    staged, places = region(scratch, STAGED), as_ints(region(scratch, PLACES))
    (down, across), steps = tiles_in(plan, box), window_steps(plan)
    kept = direct = blank = 0
    for d in range(box.counts[0]):
        top = top_of(plan, lists, d) if plan.checks else 0
        for h in range(down):
            for w in range(across):
                tile = tile_at(plan, box, d, h, w)
                (rows, columns), may = tile.windows, weights == EVEN
                if weights == UNFIT:
                    direct = list_direct(tile, tiling, steps, lists, ANY, direct)
                    continue
                if weights == LOPSIDED:
                    may = not (
                        _at_border(plan.pixels[1], plan.forms[0], box.firsts[1] + tile.firsts[0])
                        or _at_border(plan.pixels[2], plan.forms[1], box.firsts[2] + tile.firsts[1])
                    )
                at, bits, spare = tile.at, plan.bits, region(scratch, SPARE)
                if plan.checks and not (
                    may and all_strong(staged, at, tiling, tile.windows, top, bits)
                ):
                    strong = judge(staged, at, tiling, tile.windows, bits, spare, lists.verdicts)
                    may = may and strong >= min(plan.least, rows * columns)
                    wanted = WEAK if may else STRONG
                    direct = list_direct(tile, tiling, steps, lists, wanted, direct)
                    for i in range(rows):
                        for j in range(columns):
                            lists.blank[blank] = tile.number + i * steps[0] + j * steps[1]
                            blank += lists.verdicts[i * columns + j] == BLANK
                if may:
                    keep(plan, tile, lists, places, kept)
                    write_row(lists.tiles, kept, _Spot(d, h, w))
                    kept += 1
    return kept, direct, blank


@routine
def _by_transform(
    scratch: Buffer, box: Box, share: Share, tiling: Tiling, kept: int, direct: int, packed: Buffer
) -> int:
    """The kept tiles, for a block of filters. Any that ends not finite joins the direct list."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    block, count, steps = plan.conv.filter_block, points_of(plan.forms), window_steps(plan)
    zero, width = zeros(scratch, 1), panel_width(scratch)
    points, products = region(scratch, POINTS), region(scratch, PRODUCTS)
    results, biases = region(scratch, SUMS), region(scratch, EXTRA)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    depth, pitch = share.channels * length(lists.layers), point_pitch(plan, width)
    size, nothing = round_up(kept, TILE_ROWS) * block + 16, no_seed(scratch)
    for point in range(count):
        left = Left(
            section(points, point * plan.conv.pitch, plan.conv.pitch), places, kept, terms, depth
        )
        at = (count * share.group + point) * pitch + share.filter * depth
        right = Right(
            packed, at, depth * width, share.filters, at + pitch if plan.conv.streams else -1
        )
        multiply(left, right, nothing, Rows(products, point * size, block))
    grid, pitches = (plan.forms[1].span * size, size), (steps[0] * block, steps[1] * block)
    lines = results_line(plan.forms[0]), results_line(plan.forms[1])
    for number in range(kept):
        (d, h, w), poison = read_row(lists.tiles, number, _Spot), zero
        tile = tile_at(plan, box, d, h, w)
        at, to = number * block, tile.number * block
        for n in range(0, share.filters, lanes(zero)):
            bias = load(biases, n, zero)
            witness = to_results(products, at + n, grid, results, to + n, pitches, lines, bias)
            poison = poison + zero * witness
        if any_lane(is_nan(poison)):
            direct = list_direct(tile, tiling, steps, lists, ANY, direct)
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
    if direct and memo_in(scratch)[LISTED] == 0:
        memo_in(scratch)[LISTED] = 1
        list_taps(plan.pixels, plan.conv.staging, share.channels, terms)
    left = Left(
        region(scratch, STAGED), lists.places, direct, terms, share.channels * taps_of(plan.pixels)
    )
    for first in range(0, share.filters, lanes(like)):
        if direct:
            panels = ceil_div(problem.filters, lanes(like))
            number = share.group * panels + (share.filter + first) // lanes(like)
            copy_panel(problem, plan.pixels, number, weight, panel)
            multiply(left, Right(panel, 0, 0, lanes(like), -1), no_seed(scratch), sums)
        bias = load(biases, first, like)
        for n in range(direct):
            row = load(sums.cells, n * lanes(like), like)
            store(results, lists.direct[n] * block + first, row + bias)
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
) -> int:
    """Overwrite one box of `out`, for a block of filters. The memo has the box that is ready."""
    keep_loops()
    plan, width, memo = read_plan(scratch, TilePlan), panel_width(scratch), memo_in(scratch)
    problem, staging, block = plan.conv.problem, plan.conv.staging, plan.conv.filter_block
    share = share_of(plan.conv, task, problem.channels, block)
    box = box_at(problem.walks, staging, share.first_box)
    tiling = tiling_of(plan, lists_in(scratch), share.channels)
    own, biases = 1 + share.first_box * problem.groups + share.group, region(scratch, EXTRA)
    if memo[STAGED_BOX] != own:
        panels, weights = ceil_div(problem.filters, width), EVEN
        for panel in range(share.group * panels, (share.group + 1) * panels):
            weights = max(weights, int(packed[verdicts_at(plan, width) + panel]))
        stage_tiles(scratch, box, share, x, plan.checks)
        memo[KEPT], memo[DIRECTS], memo[BLANKS] = _sort_tiles(scratch, box, weights, tiling)
        transform_cells(scratch, tiling)
        clear(biases, 0, length(biases))
        memo[STAGED_BOX] = own
    first, direct = share.group * problem.filters + share.filter, memo[DIRECTS]
    bias_row(bias, first, share.filters, biases)
    if memo[KEPT]:
        direct = _by_transform(scratch, box, share, tiling, memo[KEPT], direct, packed)
    if direct or memo[BLANKS]:
        _directly(scratch, share, direct, memo[BLANKS], weight)
    to, pitches = result_place(problem, box, first)
    trips = with_channels(share.filters, box.counts)
    dense = with_channels(1, row_major(staging.blocks, block))
    store_box(region(scratch, SUMS), dense, added, out, to, pitches, trips, plan.conv.bounds)
    return 0
