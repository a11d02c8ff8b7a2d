"""Cut a correlation into tasks, and size their scratch, for each path and direction."""

from typing import NamedTuple

from ..._geometry.correlation import Correlation, Walk, Walks, results_of, taps_of
from ..._geometry.portable import ceil_div, portable, remembered, round_up
from ..._geometry.shapes import volume
from ..costs import (
    DEPTHWISE,
    GEMM,
    STENCIL,
    STENCIL_REGISTERS,
    STENCIL_TAPS,
    WINOGRAD,
    stencil_filters,
)
from ..jit import VECTOR_BYTES
from ..jobs import DOUBLE, ITEMSIZES, SINGLE, Job, Regions, regions, work_for
from ..sizes import (
    DEPTHWISE_BYTES,
    DEPTHWISE_ROWS,
    DOUBLE_TERMS,
    LEAST_TASKS,
    PARTIALS_BYTES,
    SINGLE_TERMS,
    STAGE_BYTES,
    STENCIL_BYTES,
    SUMS_BYTES,
    TILE_REGISTERS,
    TILE_ROWS,
    WINOGRAD_TILES,
    even_block,
)
from ..staging import Staging, box_count, choose_blocks, plan_staging
from ..totals import Totals

# The scratch regions of every path
STAGED, TAPS, PLACES, SUMS, EXTRA, POINTS, PRODUCTS = range(7)

_TASK_CYCLES = 50_000  # less is not worth a task of its own


class ConvPlan(NamedTuple):
    """For Winograd, the results of `problem` are tiles, and `pixels` is the true correlation."""

    problem: Correlation
    pixels: Walks
    staging: Staging
    group_block: int
    channel_block: int
    filter_block: int
    pitch: int  # of a row of `SUMS`, or of a point of `POINTS`
    parts: int  # of a weight gradient's boxes


@portable
def _cycles(problem: Correlation, item: int) -> int:
    results = problem.batch * problem.groups * problem.filters * volume(results_of(problem.walks))
    return results * (problem.channels * taps_of(problem.walks) + 8) * item // VECTOR_BYTES // 2


@portable
def _share(problem: Correlation, item: int, wanted: int, others: int) -> int:
    """Lower the results `wanted` in a box until, with `others` splits, all threads have tasks."""
    tasks = max(min(LEAST_TASKS, _cycles(problem, item) // _TASK_CYCLES) // others, 1)
    return min(
        wanted, max(problem.batch * volume(results_of(problem.walks)) // tasks, 8 * TILE_ROWS)
    )


@portable
def _cells_a_result(walks: Walks) -> int:
    cells = 1
    for walk in walks:
        cells *= min(walk.stride, walk.taps)
    return cells


@portable
def _staged_like_source(problem: Correlation, wanted: int, channels: int) -> Staging:
    inner = 0
    if problem.source.channel == 1 and channels > 1:
        inner = channels + (16 if channels % 128 == 0 else 0)  # spread over the cache's sets
    return plan_staging(problem.walks, choose_blocks(problem.walks, wanted), channels, inner, False)


@portable
def _parts(problem: Correlation, boxes: int, others: int, item: int) -> int:
    """Into how many partial sums a weight gradient's boxes go."""
    nbytes = problem.groups * problem.filters * problem.channels * taps_of(problem.walks) * item
    pixels = problem.batch * volume(results_of(problem.walks))
    wanted = min(
        ceil_div(LEAST_TASKS, others),
        PARTIALS_BYTES // nbytes,
        pixels // (128 if problem.channels == 1 else 1024),
    )
    wanted = min(wanted, _cycles(problem, item) // _TASK_CYCLES, boxes)
    return max(wanted, ceil_div(boxes, SINGLE_TERMS if item == 4 else 2 * DOUBLE_TERMS))


@portable
def _gemm(problem: Correlation, item: int, for_weights: bool) -> tuple[Regions, ConvPlan]:
    columns, taps = TILE_REGISTERS * VECTOR_BYTES // item, taps_of(problem.walks)
    filters = round_up(even_block(problem.filters, 1024 // item), columns)
    if for_weights:
        filters = round_up(even_block(problem.filters, 512 // item), columns)
        channels = even_block(problem.channels, max(2 * SUMS_BYTES // (filters * item * taps), 1))
        wanted = min(
            2 * STAGE_BYTES // (item * channels * _cells_a_result(problem.walks)), SINGLE_TERMS
        )
    else:
        channels = even_block(problem.channels, max(SINGLE_TERMS // taps, 1))
        if problem.source.channel == 1:
            channels = min(round_up(channels, 32), problem.channels)
        wanted = (
            min(STAGE_BYTES // (channels * _cells_a_result(problem.walks)), SUMS_BYTES // filters)
            // item
        )
        wanted = _share(problem, item, wanted, problem.groups * ceil_div(problem.filters, filters))
    staging = _staged_like_source(problem, max(wanted, 4 * TILE_ROWS), channels)
    pixels, depth = volume(staging.blocks) + TILE_ROWS, channels * taps + TILE_ROWS
    parts, pitch = 0, filters + (16 if filters % 64 == 0 else 0)
    sums, extra = pixels * pitch, filters
    if for_weights:
        others = (
            problem.groups
            * ceil_div(problem.channels, channels)
            * ceil_div(problem.filters, filters)
        )
        parts = _parts(problem, box_count(problem, staging), others, item)
        sums, extra = depth * pitch, pixels * filters
    ends = regions(staging.size * item, 8 * depth, 8 * pixels, sums * item, extra * item)
    return ends, ConvPlan(problem, problem.walks, staging, 1, channels, filters, pitch, parts)


@portable
def _stencil(problem: Correlation, item: int, for_weights: bool) -> tuple[Regions, ConvPlan]:
    rows = stencil_filters(problem.filters)
    lanes = VECTOR_BYTES // item
    taps = taps_of(problem.walks)
    channels = even_block(problem.channels, max(SINGLE_TERMS // taps, 1))
    filters, groups = round_up(even_block(problem.filters, 64), rows), 1
    if problem.source.channel == 1:  # whole cache lines of channels, for the transposition
        channels = min(round_up(channels, 16), problem.channels)
        groups = ceil_div(16, min(problem.channels, problem.filters))
    if channels < problem.channels or filters < problem.filters:
        groups = 1
    filters, groups = min(filters, problem.filters), min(groups, problem.groups)
    planes = channels * _cells_a_result(problem.walks) + filters
    wanted = max(
        STENCIL_BYTES // (groups * planes * item),
        min(4 * STAGE_BYTES // (groups * planes * item), 1024),
    )
    wanted = min(max(wanted, 64), lanes * SINGLE_TERMS if for_weights else wanted)
    blocks = choose_blocks(
        problem.walks, _share(problem, item, wanted, ceil_div(problem.groups, groups))
    )
    if channels == problem.channels and filters == problem.filters:
        groups = min(groups * max(wanted // volume(blocks), 1), problem.groups)
    staging = plan_staging(problem.walks, blocks, groups * channels, 0, True)
    tile = lanes if for_weights else STENCIL_REGISTERS[rows] * lanes
    pitch = round_up((blocks[1] - 1) * staging.pitches[1] + blocks[2], tile)
    depth, parts = channels * taps + STENCIL_TAPS[rows], 0
    sums, extra = (groups * filters + rows) * (blocks[0] * pitch + 16), 0
    if for_weights:
        others = ceil_div(problem.groups, groups) * ceil_div(problem.channels, channels)
        parts = _parts(
            problem, box_count(problem, staging), others * ceil_div(problem.filters, filters), item
        )
        extra = groups * (filters + rows) * depth
    places = pitch * item if for_weights else 8 * depth
    ends = regions((staging.size + tile) * item, 8 * depth, places, sums * item, extra * item)
    return ends, ConvPlan(problem, problem.walks, staging, groups, channels, filters, pitch, parts)


@portable
def _depthwise(problem: Correlation, item: int, for_weights: bool) -> tuple[Regions, ConvPlan]:
    most = DEPTHWISE_BYTES // (1 if problem.source.channel == 1 else 4) // item
    pitch = round_up(even_block(problem.groups, most), VECTOR_BYTES // item)
    groups, others = min(pitch, problem.groups), ceil_div(problem.groups, pitch)
    wanted = min(STAGE_BYTES // (pitch * item * _cells_a_result(problem.walks)), SINGLE_TERMS)
    blocks = choose_blocks(problem.walks, _share(problem, item, max(wanted, 16), others))
    staging = plan_staging(problem.walks, blocks, groups, pitch, False)
    pixels, taps = volume(blocks) + DEPTHWISE_ROWS, taps_of(problem.walks) + DEPTHWISE_ROWS
    parts = _parts(problem, box_count(problem, staging), others, item) if for_weights else 0
    ends = regions(
        staging.size * item,
        8 * taps,
        8 * pixels,
        pixels * pitch * item,
        taps * pitch * item,
        pitch * item,
    )
    return ends, ConvPlan(problem, problem.walks, staging, groups, 1, 1, pitch, parts)


@portable
def _tiled(walk: Walk) -> Walk:
    tiles = ceil_div(walk.results, 4)
    return Walk(
        walk.size,
        tiles,
        6,
        walk.origin,
        4,
        1,
        walk.source_step,
        4 * walk.result_step,
        walk.weight_step,
    )


@portable
def _winograd(problem: Correlation, item: int, for_weights: bool) -> tuple[Regions, ConvPlan]:
    lanes = VECTOR_BYTES // item
    walks = problem.walks[0], _tiled(problem.walks[1]), _tiled(problem.walks[2])
    columns, deep = TILE_REGISTERS * lanes, walks[0]
    tiled = Correlation(
        problem.batch, problem.groups, problem.channels, problem.filters, walks,
        problem.source, problem.result, problem.weights, problem.mode,
    )  # fmt: skip
    channels = problem.channels
    filters = round_up(even_block(problem.filters, 256 // item), columns)
    wanted = WINOGRAD_TILES * max(64 // channels, 1)
    if for_weights:
        channels = min(round_up(even_block(channels, 512 // item), lanes), channels)
        filters = round_up(even_block(problem.filters, 512 // item), columns)
    width = even_block(walks[2].results, 16)
    slices = even_block(deep.results, 8 if deep.taps > 1 else 1)
    height = even_block(walks[1].results, max((wanted + wanted // 4) // (width * slices), 1))
    blocks = (
        even_block(deep.results, max((wanted + wanted // 4) // (width * height), slices)),
        height,
        width,
    )
    inner = round_up(channels, lanes)
    inner += 16 if inner % 128 == 0 else 0
    staging = plan_staging(walks, blocks, channels, inner, False)
    tiles, depth = volume(blocks) + TILE_ROWS, channels * deep.taps + TILE_ROWS
    pitch = staging.lays[0].runs * staging.lays[0].length * height * width * inner // 32 * 32 + 48
    products, sums, parts = 36 * (tiles * filters + 16), 16 * tiles * filters, 0
    extra = filters
    if for_weights:
        others = (
            problem.groups
            * ceil_div(problem.channels, channels)
            * ceil_div(problem.filters, filters)
        )
        parts = _parts(problem, box_count(tiled, staging), 2 * others, item)
        extra = 36 * (depth * filters + 16)
    ends = regions(
        staging.size * item,
        8 * depth,
        8 * tiles,
        sums * item,
        extra * item,
        36 * pitch * item,
        products * item,
    )
    return ends, ConvPlan(tiled, problem.walks, staging, 1, channels, filters, pitch, parts)


@portable
def _plan(
    problem: Correlation, item: int, path: int, for_weights: bool
) -> tuple[Regions, ConvPlan]:
    if path == DEPTHWISE:
        return _depthwise(problem, item, for_weights)
    if path == STENCIL:
        return _stencil(problem, item, for_weights)
    return (
        _gemm(problem, item, for_weights) if path == GEMM else _winograd(problem, item, for_weights)
    )


@remembered
def plan_correlation(
    problem: Correlation, result: int, path: int
) -> tuple[Job, Job, int, ConvPlan]:
    """The kernel's job, that of packing the weights, the bytes they take, and the plan."""
    depth, work = problem.channels * taps_of(problem.walks), work_for(result)
    if work == SINGLE and depth > SINGLE_TERMS**2:  # too many blocks of terms
        work = DOUBLE
    item = ITEMSIZES[work]
    ends, plan = _plan(problem, item, path, False)
    tasks = box_count(plan.problem, plan.staging) * ceil_div(problem.groups, plan.group_block)
    variant = stencil_filters(problem.filters) if path == STENCIL else 0
    if path != WINOGRAD:
        tasks *= ceil_div(problem.filters, plan.filter_block)
    else:
        depth *= 4
    columns = TILE_REGISTERS * VECTOR_BYTES // item
    panels = problem.groups * ceil_div(problem.filters, columns)
    packing = Job(panels, panels * columns * depth, work, 0, regions(depth * columns * item // 4))
    job = Job(tasks, _cycles(problem, item), work, variant, ends)
    return job, packing, (panels * columns * depth + 36 * 16 * problem.groups) * item, plan


@remembered
def plan_weight_gradient(
    problem: Correlation, result: int, path: int
) -> tuple[Job, Totals, int, ConvPlan]:
    """The kernel's job, its partial sums' layout, the bytes they take, and the plan."""
    depth, work = problem.channels * taps_of(problem.walks), work_for(result)
    groups, filters = problem.groups, problem.filters
    ends, plan = _plan(problem, ITEMSIZES[work], path, True)
    if (
        work == SINGLE
        and plan.parts > 2
        and plan.parts * groups * filters * depth * 4 > 2 * PARTIALS_BYTES
    ):
        work = DOUBLE  # whose parts may be longer, so fewer
        ends, plan = _plan(problem, ITEMSIZES[work], path, True)
    item = ITEMSIZES[work]
    tasks = plan.parts * ceil_div(groups, plan.group_block) * ceil_div(filters, plan.filter_block)
    tasks *= ceil_div(problem.channels, plan.channel_block)
    if problem.weights.bias == 0:  # a bare filter: the groups are parts too
        totals = Totals(plan.parts * groups, 1, 1, depth, depth, (0, 0, 1))
    elif path == DEPTHWISE:
        totals = Totals(plan.parts, 1, depth, groups, groups, (0, 1, depth))
    elif path == STENCIL:
        totals = Totals(plan.parts, groups, filters, depth, depth, (filters * depth, depth, 1))
    else:
        pitch = round_up(filters, TILE_REGISTERS * VECTOR_BYTES // item)
        totals = Totals(plan.parts, groups, depth, filters, pitch, (filters * depth, 1, depth))
    job = Job(
        tasks,
        _cycles(problem, item),
        work,
        stencil_filters(filters) if path == STENCIL else 0,
        ends,
    )
    return job, totals, totals.parts * totals.groups * totals.rows * totals.pitch * item, plan
