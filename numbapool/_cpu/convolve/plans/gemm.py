"""The boxes and scratch of the implicit matrix product."""

from ...._geometry.correlation import Correlation, taps_of
from ...._geometry.portable import ceil_div, portable, round_up
from ...._geometry.shapes import volume
from ...jit import VECTOR_BYTES
from ...jobs import Regions, regions
from ...sizes import SINGLE_TERMS, STAGE_BYTES, SUMS_BYTES, TILE_REGISTERS, TILE_ROWS, even_block
from ...staging import Staging, box_count, choose_blocks, plan_staging
from .common import ConvPlan, cells_a_result, part_count, share_out


@portable
def _staged_like_source(problem: Correlation, wanted: int, channels: int) -> Staging:
    inner = 0
    if problem.source.channel == 1 and channels > 1:
        inner = channels + (16 if channels % 128 == 0 else 0)  # spread over the cache's sets
    return plan_staging(problem.walks, choose_blocks(problem.walks, wanted), channels, inner, False)


@portable
def plan_gemm(problem: Correlation, item: int, for_weights: bool) -> tuple[Regions, ConvPlan]:
    columns, taps = TILE_REGISTERS * VECTOR_BYTES // item, taps_of(problem.walks)
    filters = round_up(even_block(problem.filters, 1024 // item), columns)
    if for_weights:
        filters = round_up(even_block(problem.filters, 512 // item), columns)
        channels = even_block(problem.channels, max(2 * SUMS_BYTES // (filters * item * taps), 1))
        wanted = min(
            2 * STAGE_BYTES // (item * channels * cells_a_result(problem.walks)), SINGLE_TERMS
        )
    else:
        channels = even_block(problem.channels, max(SINGLE_TERMS // taps, 1))
        if problem.source.channel == 1:
            channels = min(round_up(channels, 32), problem.channels)
        wanted = (
            min(STAGE_BYTES // (channels * cells_a_result(problem.walks)), SUMS_BYTES // filters)
            // item
        )
        wanted = share_out(
            problem, item, wanted, problem.groups * ceil_div(problem.filters, filters)
        )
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
        parts = part_count(problem, box_count(problem, staging), others, item)
        sums, extra = depth * pitch, pixels * filters
    ends = regions(staging.size * item, 8 * depth, 8 * pixels, sums * item, extra * item)
    return ends, ConvPlan(problem, problem.walks, staging, 1, channels, filters, pitch, parts)
