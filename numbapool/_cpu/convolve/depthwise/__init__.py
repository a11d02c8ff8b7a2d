"""Depthwise, with vectors across the groups: for channels-last, small planes and large kernels."""

import math

from ...._backend import Array, Finish
from ...._geometry.correlation import Correlation, results_inside, results_of, taps_of
from ...._geometry.dtypes import Dtype
from ...._geometry.padding import repeats
from ...._geometry.rounding import ceil_div, round_up
from ...._geometry.shapes import volume
from ...._geometry.spans import made_from
from ...memory.staging import Staging, choose_blocks, in_place, plan_staging
from ...runtime.jobs import Job
from ...runtime.program import launch, workspace
from ...simd.buffers import ALIGNMENT
from ...sizes import (
    DEPTHWISE_BYTES,
    DEPTHWISE_ROWS,
    KB,
    SINGLE_TERMS,
    STAGE_BYTES,
    TILE_ROWS,
    box_within,
    even_block,
    lanes_of,
)
from ...totals import Totals
from ..tasks import (
    ConvPlan,
    Layout,
    cells_a_result,
    finishing,
    for_weights,
    moving_cycles,
    pixels_of,
    share_out,
    sum_parts,
    with_parts,
    work_for,
)
from .rows import correlate_box, pack_groups
from .taps import weight_gradient_part

_SMALL_PLANE = 256  # results, up to which transposing beats a stencil's gaps
_MANY_TAPS = 25  # from which it beats a stencil's loads
_MOST_TAPS = 4096  # so that a vector of groups has room for its packed weights
_PLANE_BYTES = 32 * KB  # of a small plane's groups, staged together (1.06, 0.98)
_CYCLES, _MOVE_SHARE = (0.95, 1.25), 0.6  # a multiply-add, for results and weights; of a usual move
_ROW_CYCLES = 115  # to start a row, for each vector of groups


def fits(problem: Correlation, work: Dtype) -> bool:
    is_depthwise = problem.channels == problem.filters == 1 and not problem.bare
    (_, down, across), taps = problem.walks, taps_of(problem.walks)
    pays = (
        problem.source.channel == 1
        or down.results * across.results <= _SMALL_PLANE
        or taps >= _MANY_TAPS
    )
    is_short = across.taps <= SINGLE_TERMS and taps <= _MOST_TAPS
    return is_depthwise and problem.groups >= lanes_of(work) and pays and is_short


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    moves = (1 + cells_a_result(problem.walks)) * moving_cycles(problem.source, True) * _MOVE_SHARE
    moves += _ROW_CYCLES / problem.walks[2].results
    return pixels_of(problem) * (taps_of(problem.walks) * _CYCLES[weights] + moves) / lanes_of(work)


def _pitch(problem: Correlation, work: Dtype, nbytes: int) -> int:
    """Of a block of groups. The last block fills a vector too."""
    lanes = lanes_of(work)
    pitch = round_up(even_block(problem.groups, nbytes // work.itemsize), lanes)
    while 0 < problem.groups % pitch < lanes:
        pitch += lanes
    return pitch


def _layout(
    problem: Correlation, work: Dtype, staging: Staging, pitch: int, weights: bool
) -> Layout:
    plan = ConvPlan(problem, staging, min(pitch, problem.groups), 1, 1, pitch)
    row = pitch * work.itemsize
    pixels, taps = volume(staging.blocks) + DEPTHWISE_ROWS, taps_of(problem.walks) + DEPTHWISE_ROWS
    places, extra = (pixels, taps * row) if weights else (2 * taps, row)
    regions = staging.size * work.itemsize, 8 * taps, 8 * places, pixels * row, extra
    return Layout(with_parts(plan, problem, work) if weights else plan, work, regions)


def _lay_out_weights(problem: Correlation, work: Dtype) -> Layout:
    nbytes = DEPTHWISE_BYTES // (1 if problem.source.channel == 1 else 4)
    pitch = _pitch(problem, work, min(nbytes, STAGE_BYTES // (2 * taps_of(problem.walks))))
    wanted = min(
        STAGE_BYTES // (pitch * work.itemsize * cells_a_result(problem.walks)), SINGLE_TERMS
    )
    wanted = share_out(problem, work, max(wanted, 16), ceil_div(problem.groups, pitch))
    staging = plan_staging(problem.walks, choose_blocks(problem.walks, wanted), pitch, pitch, False)
    return _layout(problem, work, staging, pitch, True)


def _lay_out_results(problem: Correlation, work: Dtype, may_stay: bool) -> Layout:
    """Small kernels stream through whole cells in place. Others stage a part of each cell."""
    across, taps = problem.walks[2], taps_of(problem.walks)
    low, high = results_inside(across)
    stays = (
        may_stay and taps <= _MANY_TAPS and high - low >= max(TILE_ROWS, across.results * 2 // 3)
    )
    plane = math.prod((w.results - 1) * w.stride + w.taps for w in problem.walks[1:])
    nbytes = max(_PLANE_BYTES // plane, ALIGNMENT * (1 if taps >= _MANY_TAPS else 4))
    pitch = _pitch(problem, work, 2 * DEPTHWISE_BYTES if stays else min(nbytes, DEPTHWISE_BYTES))
    room = 4 * STAGE_BYTES if stays else STAGE_BYTES // cells_a_result(problem.walks)
    wanted = max(room // (pitch * work.itemsize), 16)
    wanted = share_out(problem, work, wanted, ceil_div(problem.groups, pitch))
    blocks = (
        box_within(results_of(problem.walks), wanted)
        if stays
        else choose_blocks(problem.walks, wanted)
    )
    blocks = *blocks[:2], max(blocks[2], TILE_ROWS)
    staging = (
        in_place(problem, blocks)
        if stays
        else plan_staging(problem.walks, blocks, pitch, pitch, False)
    )
    return _layout(problem, work, staging, pitch, False)


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    work = work_for(problem, out)
    may_stay = x.dtype == work and problem.source.channel == 1 and not repeats(problem.walks)
    layout = finishing(_lay_out_results(problem, work, may_stay), finish)
    plan = layout.plan._replace(direct=out.dtype == work and problem.result.channel == 1)
    blocks = ceil_div(problem.groups, plan.group_block)
    packed = made_from(weight, workspace(blocks * taps_of(problem.walks) * plan.pitch, work))
    launch(pack_groups, Job(blocks, packed.size, work), plan, weight, packed)
    job = layout.job(cost(problem, work, False))
    launch(correlate_box, job, plan, x, packed, bias, finish.add, out)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout, taps = for_weights(_lay_out_weights, problem, out), taps_of(problem.walks)
    groups = problem.groups
    job = layout.job(cost(problem, layout.work, True))
    totals = Totals(layout.plan.parts, 1, taps, groups, groups, (0, 1, taps))
    sum_parts(weight_gradient_part, job, layout.plan, (x, grad, out), totals)
