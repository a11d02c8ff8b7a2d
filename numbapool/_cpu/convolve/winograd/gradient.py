"""The weight gradient's kernel."""

from ...._geometry.correlation import taps_of
from ...._geometry.rounding import ceil_div, round_up
from ...._jit.compiler import inlined, routine
from ...memory.copy import copy_box, row_major, with_channels
from ...memory.staging import Box, box_at, list_taps, result_place
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, as_ints, clear, keep_loops, length, section
from ...simd.vectors import any_lane, is_nan, lanes, load, store, zeros
from ...sizes import TILE_REGISTERS, TILE_ROWS
from ..locality import WEAK, Tiling, all_strong, judge_products
from ..multiply import Left, Right, Rows, multiply, no_seed, panel_width
from ..tasks import EXTRA, PLACES, POINTS, STAGED, SUMS, TAPS, Share, share_of
from .forms import first_tap, results_line, taps_line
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
    points_of,
    sheets_of,
    stage_tiles,
    tile_at,
    tiles_in,
    tiling_of,
    top_of,
    transform_cells,
    window_steps,
)
from .transforms import from_grads, to_weights


@routine
def _stage_grads(plan: TilePlan, box: Box, share: Share, grad: Buffer, grads: Buffer) -> None:
    """As rows of filters, with zeros for what is beyond the last filter or window."""
    problem, blocks = plan.conv.problem, plan.conv.staging.blocks
    if box.counts[1:] != blocks[1:] or share.filters % panel_width(grads):
        clear(grads, 0, length(grads))
    at, steps = result_place(problem, box, share.group * problem.filters + share.filter)
    pitches = with_channels(1, row_major(blocks, plan.conv.filter_block))
    copy_box(grad, at, steps, grads, 0, pitches, with_channels(share.filters, box.counts))


@inlined
def _panel_size(plan: TilePlan, width: int) -> int:
    return plan.conv.staging.blocks[0] * plan.tiles[0] * plan.tiles[1] * width


@inlined
def _point_size(plan: TilePlan, share: Share, width: int) -> int:
    return _panel_size(plan, width) * ceil_div(share.filters, width) + 16


@routine
def _sort_tiles(
    scratch: Buffer, box: Box, share: Share, may: bool, tiling: Tiling
) -> tuple[int, int]:
    """Transform the gradients of the tiles that may, and list the other windows. Counts both."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    staged, places = region(scratch, STAGED), as_ints(region(scratch, PLACES))
    grads, panels = region(scratch, SUMS), region(scratch, PRODUCTS)
    spare, layer = region(scratch, SPARE), section(lists.layers, 0, 1)
    block, width, zero = plan.conv.filter_block, panel_width(scratch), zeros(scratch, 1)
    down, across = tiles_in(plan, box)
    numbers = window_steps(plan)
    size = _point_size(plan, share, width)
    steps, pitches = (numbers[0] * block, numbers[1] * block), (plan.forms[1].span * size, size)
    lines, kept, direct = (results_line(plan.forms[0]), results_line(plan.forms[1])), 0, 0
    for d in range(box.counts[0]):
        top = top_of(plan, lists, d)
        for h in range(down):
            for w in range(across):
                tile, wanted = tile_at(plan, box, d, h, w), ANY
                at, fits = tile.number * block, top < plan.bits.infinity
                if plan.checks:
                    fits = all_strong(staged, tile.at, tiling, tile.windows, top, plan.bits)
                if not (fits and may):
                    results = Tiling(layer, *steps, share.filters, tile.windows, (1, 1), (1, 1))
                    least, verdicts = plan.smallest, lists.verdicts
                    fits = judge_products(
                        staged, tile.at, tiling, grads, at, results, least, spare, verdicts
                    )
                    wanted = WEAK
                poison = zero
                for n in range(0, round_up(share.filters, width) * (fits and may), lanes(zero)):
                    to = n // width * _panel_size(plan, width) + kept * width + n % width
                    witness = from_grads(grads, at + n, steps, panels, to, pitches, lines, None)
                    poison = poison + zero * witness
                if fits and may and not any_lane(is_nan(poison)):
                    keep(plan, tile, lists, places, kept)
                    kept += 1
                else:
                    direct = list_direct(tile, tiling, numbers, lists, wanted, direct)
    return kept, direct


@routine
def _to_taps(plan: TilePlan, share: Share, sums: Rows, target: Rows) -> bool:
    """From points that are `sums.pitch` apart. Tells whether all is finite."""
    keep_loops()
    (deep, down, across), (tall, broad), zero = plan.pixels, plan.forms, zeros(sums.cells, 1)
    block, sheets, poison = plan.conv.filter_block, sheets_of(plan.forms), zero
    steps = broad.span * sums.pitch, sums.pitch
    pitches = tall.period * across.taps * target.pitch, broad.period * target.pitch
    for sheet in range(sheets):
        i, j = divmod(sheet, broad.sheets)
        lines = taps_line(tall, down, i), taps_line(broad, across, j)
        at = sheet * block
        to = target.at + (first_tap(tall, i) * across.taps + first_tap(broad, j)) * target.pitch
        for _ in range(share.channels * deep.taps):
            for n in range(0, round_up(share.filters, panel_width(sums.cells)), lanes(zero)):
                witness = to_weights(
                    sums.cells, at + n, steps, target.cells, to + n, pitches, lines, None
                )
                poison = poison + zero * witness
            at, to = at + sheets * block, to + down.taps * across.taps * target.pitch
    return not any_lane(is_nan(poison))


@routine
def _deposit(sums: Rows, rows: int, columns: int, partials: Rows, adds: bool) -> None:
    keep_loops()
    zero = zeros(sums.cells, 1)
    for row in range(rows):
        for n in range(0, columns, lanes(zero)):
            to = partials.at + row * partials.pitch + n
            old = load(partials.cells, to, zero) if adds else zero
            store(partials.cells, to, old + load(sums.cells, row * sums.pitch + n, zero))


@routine
def _directly(scratch: Buffer, share: Share, direct: int) -> None:
    """Overwrite the `DIRECT` sums with those of the listed windows."""
    keep_loops()
    plan, lists = read_plan(scratch, TilePlan), lists_in(scratch)
    grads, panels = region(scratch, SUMS), region(scratch, PRODUCTS)
    like = zeros(scratch, TILE_REGISTERS)
    rows, block = as_ints(region(scratch, DIRECT_TAPS)), plan.conv.filter_block
    width = lanes(like)
    list_taps(plan.pixels, plan.conv.staging, share.channels, rows)
    for first in range(0, share.filters, width):
        for n in range(direct):
            row = load(grads, lists.direct[n] * block + first, like)
            store(panels, first * direct + n * width, row)
    depth = share.channels * taps_of(plan.pixels)
    left = Left(region(scratch, STAGED), rows, depth, lists.places, direct)
    right = Right(panels, 0, direct * width, round_up(share.filters, width), -1)
    multiply(left, right, no_seed(scratch), Rows(region(scratch, DIRECT), 0, block))


@inlined
def _sum_part(
    scratch: Buffer, share: Share, may: bool, x: Buffer, grad: Buffer, partials: Rows
) -> bool:
    """Tells whether the transform stayed finite. It never meets a value that is not."""
    plan = read_plan(scratch, TilePlan)
    block, width = plan.conv.filter_block, panel_width(scratch)
    tiling = tiling_of(plan, lists_in(scratch), share.channels)
    terms, depth = share.channels * length(tiling.layers), share.channels * taps_of(plan.pixels)
    points, sums = region(scratch, POINTS), region(scratch, EXTRA)
    panels, size = region(scratch, PRODUCTS), _point_size(plan, share, width)
    rows, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    spare, columns = Rows(region(scratch, DIRECT), 0, block), round_up(share.filters, width)
    pitch, transformed, deposited = round_up(terms, TILE_ROWS) * block + 16, False, False
    for number in range(share.first_box, share.end_box):
        box = box_at(plan.conv.problem.walks, plan.conv.staging, number)
        stage_tiles(scratch, box, share, x, True)
        _stage_grads(plan, box, share, grad, region(scratch, SUMS))
        kept, direct = _sort_tiles(scratch, box, share, may, tiling)
        transform_cells(scratch, tiling)
        for point in range(points_of(plan.forms) if kept else 0):
            cells = section(points, point * plan.conv.pitch, plan.conv.pitch)
            left, so_far = Left(cells, rows, terms, places, kept), Rows(sums, point * pitch, block)
            right = Right(panels, point * size, _panel_size(plan, width), columns, -1)
            seed = so_far if transformed else no_seed(scratch)
            multiply(left, right, seed, so_far)
        if direct:
            _directly(scratch, share, direct)
            _deposit(spare, depth, columns, partials, deposited)
        transformed, deposited = transformed or kept > 0, deposited or direct > 0
    if not transformed:
        clear(sums, 0, length(sums))
    is_finite = _to_taps(plan, share, Rows(sums, 0, pitch), spare if deposited else partials)
    if deposited:
        _deposit(spare, depth, columns, partials, True)
    return is_finite


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer
) -> int:
    """Overwrite a block of one part's `(channels * taps, filters)` partial sums."""
    keep_loops()
    plan = read_plan(scratch, TilePlan)
    problem = plan.conv.problem
    share = share_of(plan.conv, task, plan.conv.channel_block, plan.conv.filter_block)
    pitch = round_up(problem.filters, panel_width(scratch))
    first = (share.part * problem.groups + share.group) * problem.channels + share.channel
    rows = Rows(partials, first * taps_of(plan.pixels) * pitch + share.filter, pitch)
    for attempt in range(2):
        if _sum_part(scratch, share, attempt == 0, x, grad, rows):
            break
    return 0
