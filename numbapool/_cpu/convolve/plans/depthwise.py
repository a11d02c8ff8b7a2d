"""The boxes and scratch of the depthwise kernels."""

from ...._geometry.correlation import Correlation, taps_of
from ...._geometry.portable import ceil_div, portable, round_up
from ...._geometry.shapes import volume
from ...jit import VECTOR_BYTES
from ...jobs import Regions, regions
from ...sizes import DEPTHWISE_BYTES, DEPTHWISE_ROWS, SINGLE_TERMS, STAGE_BYTES, even_block
from ...staging import box_count, choose_blocks, plan_staging
from .common import ConvPlan, cells_a_result, part_count, share_out


@portable
def plan_depthwise(problem: Correlation, item: int, for_weights: bool) -> tuple[Regions, ConvPlan]:
    most = DEPTHWISE_BYTES // (1 if problem.source.channel == 1 else 4) // item
    pitch = round_up(even_block(problem.groups, most), VECTOR_BYTES // item)
    groups, others = min(pitch, problem.groups), ceil_div(problem.groups, pitch)
    wanted = min(STAGE_BYTES // (pitch * item * cells_a_result(problem.walks)), SINGLE_TERMS)
    blocks = choose_blocks(problem.walks, share_out(problem, item, max(wanted, 16), others))
    staging = plan_staging(problem.walks, blocks, groups, pitch, False)
    pixels, taps = volume(blocks) + DEPTHWISE_ROWS, taps_of(problem.walks) + DEPTHWISE_ROWS
    parts = part_count(problem, box_count(problem, staging), others, item) if for_weights else 0
    ends = regions(
        staging.size * item,
        8 * taps,
        8 * pixels,
        pixels * pitch * item,
        taps * pitch * item,
        pitch * item,
    )
    return ends, ConvPlan(problem, problem.walks, staging, groups, 1, 1, pitch, parts)
