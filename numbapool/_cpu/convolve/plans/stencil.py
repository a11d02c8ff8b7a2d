"""The boxes and scratch of the stencil."""

from ...._geometry.correlation import Correlation, taps_of
from ...._geometry.portable import ceil_div, portable, round_up
from ...._geometry.shapes import volume
from ...costs import STENCIL_REGISTERS, STENCIL_TAPS, stencil_filters
from ...jit import VECTOR_BYTES
from ...jobs import Regions, regions
from ...sizes import SINGLE_TERMS, STAGE_BYTES, STENCIL_BYTES, even_block
from ...staging import box_count, choose_blocks, plan_staging
from .common import ConvPlan, cells_a_result, part_count, share_out


@portable
def plan_stencil(problem: Correlation, item: int, for_weights: bool) -> tuple[Regions, ConvPlan]:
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
    planes = channels * cells_a_result(problem.walks) + filters
    wanted = max(
        STENCIL_BYTES // (groups * planes * item),
        min(4 * STAGE_BYTES // (groups * planes * item), 1024),
    )
    wanted = min(max(wanted, 64), lanes * SINGLE_TERMS if for_weights else wanted)
    blocks = choose_blocks(
        problem.walks, share_out(problem, item, wanted, ceil_div(problem.groups, groups))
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
        parts = part_count(
            problem, box_count(problem, staging), others * ceil_div(problem.filters, filters), item
        )
        extra = groups * (filters + rows) * depth
    places = pitch * item if for_weights else 8 * depth
    ends = regions((staging.size + tile) * item, 8 * depth, places, sums * item, extra * item)
    return ends, ConvPlan(problem, problem.walks, staging, groups, channels, filters, pitch, parts)
