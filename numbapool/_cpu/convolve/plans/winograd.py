"""The boxes and scratch of Winograd's method."""

from ...._geometry.correlation import Correlation, Walk
from ...._geometry.portable import ceil_div, portable, round_up
from ...._geometry.shapes import volume
from ...jit import VECTOR_BYTES
from ...jobs import Regions, regions
from ...sizes import TILE_REGISTERS, TILE_ROWS, WINOGRAD_TILES, even_block
from ...staging import box_count, plan_staging
from .common import ConvPlan, part_count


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
def plan_winograd(problem: Correlation, item: int, for_weights: bool) -> tuple[Regions, ConvPlan]:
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
        parts = part_count(problem, box_count(tiled, staging), 2 * others, item)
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
