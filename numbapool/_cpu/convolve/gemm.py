"""Direct convolution as an implicit matrix product, with vectors across the filters."""

from ..._backend import Array, Finish
from ..._geometry.correlation import Correlation, Walks, is_inside, results_of, taps_of
from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.spans import made_from
from ..._jit.compiler import routine
from ..memory.copy import copy_box, row_major, with_channels
from ..memory.staging import (
    advances,
    box_at,
    bytes_under,
    choose_blocks,
    in_place,
    list_places,
    list_taps,
    plan_staging,
    result_place,
    source_place,
    stage,
)
from ..runtime.jobs import Job, memo_in, read_plan, region
from ..runtime.program import launch, workspace
from ..simd.buffers import Buffer, as_ints, clear, keep_loops, length, section, viewed_as
from ..simd.records import read_row, write_row
from ..sizes import (
    KB,
    SINGLE_TERMS,
    STAGE_BYTES,
    SUMS_BYTES,
    TILE_REGISTERS,
    TILE_ROWS,
    even_block,
    lanes_of,
)
from ..totals import Totals
from .multiply import Left, Right, Rows, multiply_out, no_outlet, no_seed, panel_width
from .store import Outlet, store_box
from .tasks import (
    EXTRA,
    LAUNCH_CYCLES,
    MOVE_CYCLES,
    PANEL,
    PLACES,
    POINTS,
    STAGED,
    SUMS,
    TAPS,
    ConvPlan,
    Layout,
    Memo,
    bias_row,
    cells_a_result,
    depth_of,
    finishing,
    for_weights,
    least_tasks,
    moving_cycles,
    packing_cycles,
    pixels_of,
    share_of,
    short_enough,
    streams,
    sum_parts,
    with_parts,
    work_for,
)

_CYCLES = 0.56, 0.68  # of a vector multiply-add, for results and for weights
_PIXEL_CYCLES, _SCALAR_CYCLES = 5, 2.5  # to list a result, and to store one filter's alone
_NARROW_LOSS = 0.3  # a narrow tile is bound by its loads
# Within these, a box has all its channels, and is staged once for all its filters.
_WHOLE_BYTES, _WHOLE_TERMS = 4 * STAGE_BYTES, 2**14
_FEW_PIXELS, _PANEL_BYTES = 256, 640 * KB  # for which tasks pack their own panels
_OWN_PACKING = 0.6  # what that costs, of packing them all into memory first


@routine
def copy_panel(
    problem: Correlation, walks: Walks, number: int, weight: Buffer, panel: Buffer
) -> None:
    """Overwrite a `(channels, *taps, panel_width)` panel. Filters beyond the last are 0."""
    width, layout, (deep, down, across) = panel_width(panel), problem.weights, walks
    group, first = divmod(number, ceil_div(problem.filters, width))
    filters, taps = min(width, problem.filters - first * width), (deep.taps, down.taps, across.taps)
    if filters < width:
        clear(panel, 0, problem.channels * volume(taps) * width)
    at = layout.at + group * layout.group + first * width * layout.filter
    steps = layout.filter, layout.channel, deep.weight_step, down.weight_step, across.weight_step
    pitches = with_channels(volume(taps) * width, row_major(taps, width))
    trips = filters, problem.channels, deep.taps, down.taps, across.taps
    copy_box(weight, at, steps, panel, 0, pitches, trips)


def pack_panel(task: int, scratch: Buffer, weight: Buffer, packed: Buffer) -> int:
    """Overwrite one panel of the packed weights."""
    problem = read_plan(scratch, ConvPlan).problem
    size = problem.channels * taps_of(problem.walks) * panel_width(scratch)
    copy_panel(problem, problem.walks, task, weight, section(packed, task * size, size))
    return 0


def correlate_box(
    task: int, scratch: Buffer, x: Buffer, packed: Buffer, bias: Buffer, added: Buffer, out: Buffer
) -> int:
    """Overwrite one box of `out`, for a block of filters.

    It is a matrix product with a row for each pixel of the box, and a term for each channel's taps.
    """
    keep_loops()
    plan, width, memo = (
        read_plan(scratch, ConvPlan),
        panel_width(scratch),
        read_row(memo_in(scratch), 0, Memo),
    )
    problem, staging = plan.problem, plan.staging
    share = share_of(plan, task, problem.channels, plan.filter_block)
    box, taps = box_at(problem.walks, staging, share.first_box), taps_of(problem.walks)
    cells, sums = region(scratch, STAGED), Rows(region(scratch, SUMS), 0, plan.pitch)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    first, targets = share.group * problem.filters + share.filter, as_ints(region(scratch, POINTS))
    to, pitches = result_place(problem, box, first)
    own = 1 + share.first_box * problem.groups + share.group
    if not memo.has_taps:
        list_taps(problem.walks, staging, plan.channel_block, terms)
    if memo.box != own:
        list_places(box.counts, advances(staging), places)
        list_places(box.counts, (pitches[2], pitches[3], pitches[4]), targets)

    later = bytes_under(x, problem, staging, share.first_box + 1)
    size, outlet = problem.channels * taps * width, no_outlet(scratch)
    at = (share.group * ceil_div(problem.filters, width) + share.filter // width) * size
    if plan.packs:  # `packed` is the weight itself
        copy_panel(problem, problem.walks, at // size, packed, region(scratch, PANEL))
        packed, at = region(scratch, PANEL), 0
    seed = Rows(bias_row(bias, first, share.filters, region(scratch, EXTRA)), 0, 0)
    for channel in range(0, problem.channels, plan.channel_block):
        channels = min(plan.channel_block, problem.channels - channel)
        plane, then = share.group * problem.channels + channel, at + channels * taps * width
        if staging.size == 0:
            start, source = source_place(problem, box, plane), viewed_as(x, scratch)
            cells = section(source, start, length(source) - start)
        elif memo.box != own or channels < problem.channels:
            stage(x, problem, staging, box, plane, channels, cells)
        if channel + channels == problem.channels:
            then += (ceil_div(share.filters, width) - 1) * size
            if plan.direct:
                target, extra = viewed_as(out, scratch), viewed_as(added, scratch)
                outlet = Outlet(target, extra, to, targets, share.filters, plan.bounds)
        weights = Right(packed, at, size, share.filters, then if plan.streams else -1)
        left = Left(cells, places, volume(box.counts), terms, channels * taps)
        multiply_out(left, weights, seed, sums, outlet, later)
        seed, at = sums, at + channels * taps * width
    write_row(memo_in(scratch), 0, Memo(has_taps=True, box=own))
    if not plan.direct:
        steps = with_channels(1, row_major(box.counts, plan.pitch))
        trips = with_channels(share.filters, box.counts)
        store_box(sums.cells, steps, added, out, to, pitches, trips, plan.bounds)
    return 0


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer
) -> int:
    """Overwrite a block of one part's `(channels * taps, filters)` partial sums."""
    keep_loops()
    plan, width = read_plan(scratch, ConvPlan), panel_width(scratch)
    problem, staging, taps = plan.problem, plan.staging, taps_of(plan.problem.walks)
    share = share_of(plan, task, plan.channel_block, plan.filter_block)
    staged, panels = region(scratch, STAGED), region(scratch, EXTRA)
    rows, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    list_taps(problem.walks, staging, share.channels, rows)

    sums = Rows(region(scratch, SUMS), 0, plan.pitch)
    seed = no_seed(scratch)
    size, count = volume(staging.blocks) * width, ceil_div(share.filters, width)
    clear(panels, (count - 1) * size, size)
    for number in range(share.first_box, share.end_box):
        box = box_at(problem.walks, staging, number)
        first_channel = share.group * problem.channels + share.channel
        stage(x, problem, staging, box, first_channel, share.channels, staged)
        list_places(box.counts, advances(staging), places)
        at, steps = result_place(problem, box, share.group * problem.filters + share.filter)
        pitches = with_channels(1, row_major(box.counts, width))
        for panel in range(count):
            trips = with_channels(min(width, share.filters - panel * width), box.counts)
            start = at + panel * width * steps[1]
            copy_box(grad, start, steps, panels, panel * size, pitches, trips)
        later = bytes_under(x, problem, staging, number + 1)
        left = Left(staged, rows, share.channels * taps, places, volume(box.counts))
        right = Right(panels, 0, size, count * width, -1)
        multiply_out(left, right, seed, sums, no_outlet(scratch), later)
        seed = sums

    pitch = round_up(problem.filters, width)
    first = ((share.part * problem.groups + share.group) * problem.channels + share.channel) * taps
    to = first * pitch + share.filter
    trips = 1, 1, 1, share.channels * taps, count * width
    copy_box(sums.cells, 0, (0, 0, 0, plan.pitch, 1), partials, to, (0, 0, 0, pitch, 1), trips)
    return 0


def columns_of(work: Dtype) -> int:
    """What `panel_width` is in a kernel."""
    return TILE_REGISTERS * lanes_of(work)


def _packs_in_tasks(problem: Correlation, work: Dtype) -> bool:
    """With few pixels one box has them all, so each panel is used by a single task."""
    cells = pixels_of(problem) * cells_a_result(problem.walks) * problem.channels
    return (
        not problem.kept
        and problem.batch == 1
        and problem.groups * problem.filters >= 4 * columns_of(work)
        and pixels_of(problem) <= _FEW_PIXELS
        and cells * work.itemsize <= _WHOLE_BYTES
        and depth_of(problem) * columns_of(work) * work.itemsize <= _PANEL_BYTES
    )


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    pixels, depth, lanes = pixels_of(problem), depth_of(problem), lanes_of(work)
    half = TILE_ROWS // 2
    products = pixels * round_up(depth, half) if weights else round_up(pixels, half) * depth
    vectors = ceil_div(problem.filters, lanes)
    passes = 2 if weights else 1
    staged = cells_a_result(problem.walks) * problem.channels / lanes * MOVE_CYCLES * passes
    stored = vectors * moving_cycles(problem.result, True)
    if problem.filters < lanes // 2:  # too few for a vector copy
        stored += problem.filters * _SCALAR_CYCLES
    packed = depth * vectors * packing_cycles(problem) * passes
    packed *= _OWN_PACKING if not weights and _packs_in_tasks(problem, work) else 1
    moves = pixels * (staged + stored + _PIXEL_CYCLES) + packed
    each = (vectors + vectors % TILE_REGISTERS * _NARROW_LOSS) * _CYCLES[weights]
    return products * each + moves + LAUNCH_CYCLES / problem.groups


def _inner(problem: Correlation, channels: int) -> int:
    """Of a staged cell. Its size is one that spreads over the cache's sets."""
    is_interleaved = problem.source.channel == 1 and channels > 1
    return channels + 16 * (channels % 128 == 0) if is_interleaved else 0


def _layout(plan: ConvPlan, work: Dtype, weights: bool) -> Layout:
    item, filters = work.itemsize, plan.filter_block
    pixels = volume(plan.staging.blocks) + TILE_ROWS
    depth = plan.channel_block * taps_of(plan.problem.walks) + TILE_ROWS
    pitch = filters + (16 if filters % 64 == 0 else 0)
    sums, extra = (depth * pitch, pixels * filters) if weights else (pixels * pitch, filters)
    regions: tuple[int, ...] = (
        plan.staging.size * item,
        8 * depth,
        8 * pixels,
        sums * item,
        extra * item,
        8 * pixels,
    )
    regions += (plan.packs * filters * depth_of(plan.problem) * item,)
    return Layout(plan._replace(pitch=pitch), work, regions)


def _lay_out_weights(problem: Correlation, work: Dtype) -> Layout:
    item, taps, cells = work.itemsize, taps_of(problem.walks), cells_a_result(problem.walks)
    filters = round_up(even_block(problem.filters, 512 // item), columns_of(work))
    channels = even_block(problem.channels, 2 * SUMS_BYTES // (filters * item * taps))
    wanted = min(2 * STAGE_BYTES // (item * channels * cells), SINGLE_TERMS)
    blocks = choose_blocks(problem.walks, max(wanted, 4 * TILE_ROWS))
    staging = plan_staging(problem.walks, blocks, channels, _inner(problem, channels), False)
    plan = with_parts(ConvPlan(problem, staging, 1, channels, filters, 0), problem, work)
    return _layout(plan, work, True)


def _lay_out_results(problem: Correlation, work: Dtype, reads_in_place: bool) -> Layout:
    """Boxes and blocks of filters are cut until there are tasks enough, the larger first."""
    item, taps, cells = work.itemsize, taps_of(problem.walks), cells_a_result(problem.walks)
    pixels, width = pixels_of(problem), columns_of(work)
    filters = round_up(even_block(problem.filters, 1024 // item), width)
    channels = even_block(problem.channels, SINGLE_TERMS // taps)
    if problem.source.channel == 1:
        channels = min(round_up(channels, 32), problem.channels)
    wanted = min(STAGE_BYTES // (channels * cells), SUMS_BYTES // filters) // item
    whole = _WHOLE_BYTES // (item * problem.channels * cells)
    if whole >= min(pixels, 8 * TILE_ROWS) and depth_of(problem) <= _WHOLE_TERMS:
        channels, wanted = problem.channels, min(wanted, whole)
    wanted, tasks = min(max(wanted, 4 * TILE_ROWS), pixels), least_tasks(problem, work)
    while problem.groups * ceil_div(pixels, wanted) * ceil_div(problem.filters, filters) < tasks:
        if filters > width and (filters * taps > wanted or wanted < 8 * TILE_ROWS):
            filters = round_up(ceil_div(filters, 2), width)
        elif wanted >= 6 * TILE_ROWS:
            wanted = ceil_div(wanted, 2)
        else:
            break
    blocks = choose_blocks(problem.walks, short_enough(problem, work, wanted))
    if blocks[2] < problem.walks[2].results:
        blocks = *blocks[:2], round_up(blocks[2], TILE_ROWS)
    staging = plan_staging(problem.walks, blocks, channels, _inner(problem, channels), False)
    plan = ConvPlan(
        problem, in_place(problem, blocks) if reads_in_place else staging, 1, channels, filters, 0
    )
    boxes_first = problem.groups == 1 and problem.filters * taps > 2 * pixels * cells
    return _layout(plan._replace(boxes_first=boxes_first and reads_in_place), work, False)


def _lay_out_panels(problem: Correlation, work: Dtype, reads_in_place: bool) -> Layout:
    """One box, and a task for each panel."""
    blocks, channels = results_of(problem.walks), problem.channels
    staging = plan_staging(problem.walks, blocks, channels, _inner(problem, channels), False)
    staging = in_place(problem, blocks) if reads_in_place else staging
    plan = ConvPlan(problem, staging, 1, channels, columns_of(work), 0, packs=True)
    return _layout(plan, work, False)


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    work = work_for(problem, out)
    reads_in_place = (
        x.dtype == work and problem.source.channel == 1 and all(map(is_inside, problem.walks))
    )
    packs, packed = weight.dtype == work and _packs_in_tasks(problem, work), weight
    lay_out = _lay_out_panels if packs else _lay_out_results
    layout = finishing(lay_out(problem, work, reads_in_place), finish)
    plan = layout.plan._replace(direct=out.dtype == work and problem.result.channel == 1)
    if not packs:
        panels = problem.groups * ceil_div(problem.filters, columns_of(work))
        packed = made_from(weight, workspace(panels * columns_of(work) * depth_of(problem), work))
        plan = plan._replace(streams=streams(plan, packed))
        launch(pack_panel, Job(panels, packed.size, work), plan, weight, packed)
    job = layout.job(cost(problem, work, False))
    launch(correlate_box, job, plan, x, packed, bias, finish.add, out)


def panel_totals(problem: Correlation, layout: Layout) -> Totals:
    """For partial sums of `(channels * taps, filters)`, with whole panels in a row."""
    depth, filters = depth_of(problem), problem.filters
    pitch = round_up(filters, columns_of(layout.work))
    return Totals(
        layout.plan.parts, problem.groups, depth, filters, pitch, (filters * depth, 1, depth)
    )


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout = for_weights(_lay_out_weights, problem, out)
    job = layout.job(cost(problem, layout.work, True))
    sum_parts(weight_gradient_part, job, layout.plan, (x, grad, out), panel_totals(problem, layout))
