"""Direct convolution as an implicit matrix product, with vectors across the filters."""

from ..._backend import Array, Finish
from ..._geometry.correlation import Correlation, Walks, taps_of
from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.spans import made_from
from ..._jit.compiler import routine
from ..memory.copy import copy_box, row_major, with_channels
from ..memory.staging import (
    advances,
    box_at,
    choose_blocks,
    list_places,
    list_taps,
    plan_staging,
    result_place,
    stage,
)
from ..runtime.jobs import Job, Variant, read_plan, region
from ..runtime.program import launch, workspace
from ..simd.buffers import Buffer, as_ints, clear, keep_loops, section
from ..sizes import (
    SINGLE_TERMS,
    STAGE_BYTES,
    SUMS_BYTES,
    TILE_REGISTERS,
    TILE_ROWS,
    even_block,
    lanes_of,
)
from ..totals import Totals
from .multiply import Left, Right, Rows, multiply, no_seed, panel_width
from .store import store_box
from .tasks import (
    EXTRA,
    LAUNCH_CYCLES,
    MOVE_CYCLES,
    PLACES,
    STAGED,
    SUMS,
    TAPS,
    ConvPlan,
    Layout,
    bias_row,
    cells_a_result,
    depth_of,
    for_results,
    for_weights,
    pixels_of,
    share_of,
    share_out,
    sum_parts,
    with_parts,
)

_CYCLES = 0.55  # of a vector multiply-add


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
    copy_box(
        weight, at, steps, panel, 0, pitches, (filters, problem.channels, taps[0], taps[1], taps[2])
    )


def pack_panel(task: int, scratch: Buffer, weight: Buffer, packed: Buffer, _: Variant) -> int:
    """Overwrite one panel of the packed weights."""
    problem = read_plan(scratch, ConvPlan).problem
    size = problem.channels * taps_of(problem.walks) * panel_width(scratch)
    copy_panel(problem, problem.walks, task, weight, section(packed, task * size, size))
    return 0


def correlate_box(
    task: int,
    scratch: Buffer,
    x: Buffer,
    packed: Buffer,
    bias: Buffer,
    added: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite one box of `out`, for a block of filters."""
    keep_loops()
    plan, width = read_plan(scratch, ConvPlan), panel_width(scratch)
    problem, staging = plan.problem, plan.staging
    share = share_of(plan, task, problem.channels, plan.filter_block)
    box, taps = box_at(problem.walks, staging, share.first_box), taps_of(problem.walks)
    staged, sums = region(scratch, STAGED), Rows(region(scratch, SUMS), 0, plan.pitch)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    list_taps(problem.walks, staging, plan.channel_block, terms)
    list_places(box.counts, advances(staging), places)

    first, size = share.group * problem.filters + share.filter, problem.channels * taps * width
    at = (share.group * ceil_div(problem.filters, width) + share.filter // width) * size
    seed = Rows(bias_row(bias, first, share.filters, region(scratch, EXTRA)), 0, 0)
    for channel in range(0, problem.channels, plan.channel_block):
        channels = min(plan.channel_block, problem.channels - channel)
        stage(x, problem, staging, box, share.group * problem.channels + channel, channels, staged)
        weights = Right(packed, at + channel * taps * width, size, ceil_div(share.filters, width))
        multiply(
            Left(staged, places, volume(box.counts), terms, channels * taps), weights, seed, sums
        )
        seed = sums
    to, pitches = result_place(problem, box, first)
    steps = with_channels(1, row_major(box.counts, plan.pitch))
    trips = with_channels(share.filters, box.counts)
    store_box(sums.cells, steps, added, out, to, pitches, trips, plan.bounds)
    return 0


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer, _: Variant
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
            copy_box(
                grad, at + panel * width * steps[1], steps, panels, panel * size, pitches, trips
            )
        left = Left(staged, rows, share.channels * taps, places, volume(box.counts))
        multiply(left, Right(panels, 0, size, count), seed, sums)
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


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    pixels, depth, lanes = pixels_of(problem), depth_of(problem), lanes_of(work)
    products = (
        pixels * round_up(depth, TILE_ROWS) if weights else round_up(pixels, TILE_ROWS) * depth
    )
    vectors = round_up(problem.filters, columns_of(work)) / lanes
    turning = 1.0 if problem.result.channel == 1 else 2.0
    moves = pixels * (problem.channels / lanes + vectors * turning) + depth * vectors
    return products * vectors * _CYCLES + moves * MOVE_CYCLES + LAUNCH_CYCLES / problem.groups


def _lay_out(problem: Correlation, work: Dtype, weights: bool) -> Layout:
    item, taps, cells = work.itemsize, taps_of(problem.walks), cells_a_result(problem.walks)
    filters = round_up(
        even_block(problem.filters, (512 if weights else 1024) // item), columns_of(work)
    )
    if weights:
        channels = even_block(problem.channels, 2 * SUMS_BYTES // (filters * item * taps))
        wanted = min(2 * STAGE_BYTES // (item * channels * cells), SINGLE_TERMS)
    else:
        channels = even_block(problem.channels, SINGLE_TERMS // taps)
        if problem.source.channel == 1:
            channels = min(round_up(channels, 32), problem.channels)
        wanted = min(STAGE_BYTES // (channels * cells), SUMS_BYTES // filters) // item
        wanted = share_out(
            problem, work, wanted, problem.groups * ceil_div(problem.filters, filters)
        )
    blocks, inner = choose_blocks(problem.walks, max(wanted, 4 * TILE_ROWS)), 0
    if problem.source.channel == 1 and channels > 1:
        inner = channels + (16 if channels % 128 == 0 else 0)  # spread over the cache's sets
    staging = plan_staging(problem.walks, blocks, channels, inner, False)
    pixels, depth = volume(blocks) + TILE_ROWS, channels * taps + TILE_ROWS
    pitch = filters + (16 if filters % 64 == 0 else 0)
    sums, extra = (depth * pitch, pixels * filters) if weights else (pixels * pitch, filters)
    plan = ConvPlan(problem, staging, 1, channels, filters, pitch)
    regions = staging.size * item, 8 * depth, 8 * pixels, sums * item, extra * item
    return Layout(with_parts(plan, problem, work) if weights else plan, work, regions)


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    plan, work, _ = layout = for_results(_lay_out, problem, out, finish)
    panels = problem.groups * ceil_div(problem.filters, columns_of(work))
    packed = made_from(weight, workspace(panels * columns_of(work) * depth_of(problem), work))
    launch(pack_panel, Job(panels, packed.size, work), plan, weight, packed)
    launch(
        correlate_box,
        layout.job(cost(problem, work, False)),
        plan,
        x,
        packed,
        bias,
        finish.add,
        out,
    )


def panel_totals(problem: Correlation, layout: Layout) -> Totals:
    """For partial sums of `(channels * taps, filters)`, with whole panels in a row."""
    depth, filters = depth_of(problem), problem.filters
    pitch = round_up(filters, columns_of(layout.work))
    return Totals(
        layout.plan.parts, problem.groups, depth, filters, pitch, (filters * depth, 1, depth)
    )


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout = for_weights(_lay_out, problem, out)
    job = layout.job(cost(problem, layout.work, True))
    sum_parts(weight_gradient_part, job, layout.plan, (x, grad, out), panel_totals(problem, layout))
