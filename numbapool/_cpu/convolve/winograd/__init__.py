"""3x3 convolution at stride 1 with a quarter of the multiplications.

Each 4x4 tile of results comes from 36 points, and each point is a matrix product over the
channels. Taps in depth are further terms of that product, so 3x3x3 gains as much. Windows that
`locality` rules out are computed directly, by the same task.
"""

import math
from typing import Any

from ...._backend import Array, Finish
from ...._geometry.correlation import LOCAL_TRANSFORMS, NO_TRANSFORMS, Correlation, Walk
from ...._geometry.dtypes import FLOAT32, FLOAT64, Dtype
from ...._geometry.padding import ZEROS
from ...._geometry.rounding import ceil_div, round_up
from ...._geometry.shapes import volume
from ...._geometry.spans import made_from
from ...memory.staging import box_count, plan_staging
from ...runtime.jobs import Job
from ...runtime.program import launch, workspace
from ...sizes import (
    LEAST_TASKS,
    TASK_BYTES,
    TILE_ROWS,
    WINOGRAD_BYTES,
    WINOGRAD_TILES,
    even_block,
    lanes_of,
)
from .. import gemm
from ..gemm import columns_of, panel_totals
from ..locality import bits_of
from ..tasks import (
    LAUNCH_CYCLES,
    MOVE_CYCLES,
    ConvPlan,
    Layout,
    depth_of,
    finishing,
    for_weights,
    sum_parts,
    with_parts,
    work_for,
)
from .gradient import weight_gradient_part
from .results import correlate_tiles
from .tiles import SPARE_BYTES, TilePlan, list_ends, slices_of
from .weights import point_pitch, transform_panel

_CYCLES = 0.6  # of a vector multiply-add
_TILE_TERMS = 6  # starting and storing a product costs as much as these terms
_TRANSFORM_CYCLES = 130.0  # for a vector of tiles
_MOST_DEPTH = 2048

# How far below its tile's greatest magnitude a window's may be. A result errs by about 4e-7 times
# that ratio, in units of the window's magnitude and the weights' sum; 7e-16 times, in float64.
_RATIOS, _GRADIENT_RATIO = {FLOAT32: 32, FLOAT64: 128}, 8


def _clipped(problem: Correlation) -> Any:
    """The walks, without the cells that no window holds: a last tile would read them."""
    if problem.mode != ZEROS:
        return problem.walks
    deep, *others = problem.walks
    return deep, *(w._replace(size=max(min(w.size, w.origin + w.results + 2), 0)) for w in others)


def _tiled(walk: Walk) -> Walk:
    return walk._replace(
        results=ceil_div(walk.results, 4), taps=6, stride=4, result_step=4 * walk.result_step
    )


def _lay_out_box(problem: Correlation, work: Dtype, weights: bool, shrink: int) -> Layout:
    item, lanes, (deep, down, across) = work.itemsize, lanes_of(work), _clipped(problem)
    walks, channels = (deep, _tiled(down), _tiled(across)), problem.channels
    filters = round_up(
        even_block(problem.filters, (512 if weights else 256) // item), columns_of(work)
    )
    wanted = max((WINOGRAD_TILES * 5 // 4 * max(64 // max(channels, lanes), 1)) >> shrink, 1)
    if weights:
        channels = min(round_up(even_block(channels, 512 // item), lanes), channels)
    width = even_block(walks[2].results, min(16, wanted))
    slices = even_block(deep.results, min(8 if deep.taps > 1 else 1, wanted // width))
    height = even_block(walks[1].results, wanted // (width * slices))
    blocks = even_block(deep.results, max(wanted // (width * height), slices)), height, width
    inner = round_up(channels, lanes)
    inner += 16 if inner % 128 == 0 else 0  # spread over the cache's sets
    staging = plan_staging(walks, blocks, channels, inner, False)
    tiles, depth = volume(blocks) + TILE_ROWS, channels * deep.taps + TILE_ROWS
    pitch = slices_of(staging) * height * width * inner // 32 * 32 + 48
    plan = ConvPlan(problem._replace(walks=walks), staging, 1, channels, filters, pitch)
    regions = (
        staging.size * item,
        8 * depth,
        8 * tiles,
        16 * tiles * filters * item,
        (36 * (depth * filters + 16) if weights else filters) * item,
        36 * pitch * item,
        36 * (tiles * filters + 16) * item,
        8 * list_ends(staging, deep.taps)[-1],
        SPARE_BYTES,
        8 * 9 * depth,
        9 * depth * (filters if weights else columns_of(work)) * item,
    )
    return Layout(
        with_parts(plan, problem, work, LEAST_TASKS // 2) if weights else plan, work, regions
    )


def _lay_out(problem: Correlation, work: Dtype, weights: bool = True) -> Layout:
    layouts = [_lay_out_box(problem, work, weights, 0)]
    while sum(layouts[-1].regions) > 2 * TASK_BYTES and len(layouts) < 4:
        layouts.append(_lay_out_box(problem, work, weights, len(layouts)))
    return layouts[-1]


def fits(problem: Correlation, work: Dtype, weights: bool) -> bool:
    walks, depth = problem.walks[1:], problem.channels * problem.walks[0].taps
    return (
        problem.transforms != NO_TRANSFORMS
        and not problem.bare
        and all(
            (w.taps, w.stride, w.dilation) == (3, 1, 1) and min(w.size, w.results) >= 3
            for w in walks
        )
        and depth <= _MOST_DEPTH
        and 36 * problem.groups * depth * round_up(problem.filters, 32) * work.itemsize
        <= WINOGRAD_BYTES
        and sum(_lay_out(problem, work, weights).regions) <= 2 * TASK_BYTES
    )


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    (deep, down, across), lanes = problem.walks, lanes_of(work)
    tiles = problem.batch * deep.results * ceil_div(down.results, 4) * ceil_div(across.results, 4)
    vectors = round_up(problem.filters, columns_of(work)) / lanes
    depth = problem.channels * deep.taps
    moved = (
        tiles
        * (ceil_div(problem.channels, lanes) + vectors)
        * (_TRANSFORM_CYCLES + 20 * MOVE_CYCLES)
    )
    products = 36 * round_up(tiles, TILE_ROWS) * (depth + _TILE_TERMS) * vectors
    packing = 2 * depth * vectors * _TRANSFORM_CYCLES
    return products * _CYCLES + moved + packing + LAUNCH_CYCLES / problem.groups


def _plan(problem: Correlation, layout: Layout, ratio: int) -> TilePlan:
    share = cost(problem, layout.work, False) / gemm.cost(problem, layout.work, False)
    checks = problem.transforms == LOCAL_TRANSFORMS
    return TilePlan(
        layout.plan, _clipped(problem), bits_of(layout.work, ratio), checks, math.ceil(16 * share)
    )


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    layout = finishing(_lay_out(problem, work_for(problem, out), False), finish)
    work, width = layout.work, columns_of(layout.work)
    plan = _plan(problem, layout, _RATIOS[work])
    panels = problem.groups * ceil_div(problem.filters, width)
    packed = made_from(
        weight, workspace(36 * problem.groups * point_pitch(problem, width) + panels, work)
    )
    packing = Job(panels, packed.size, work, (depth_of(problem) * width * work.itemsize,))
    launch(transform_panel, packing, plan, weight, packed)
    job = layout.job(cost(problem, work, False))._replace(
        tasks=problem.groups * box_count(problem, layout.plan.staging)
    )
    launch(correlate_tiles, job, plan, x, packed, weight, bias, finish.add, out)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout = for_weights(_lay_out, problem, out)
    job = layout.job(cost(problem, layout.work, True))
    plan = _plan(problem, layout, _GRADIENT_RATIO)
    totals = panel_totals(problem, layout)
    sum_parts(weight_gradient_part, job, plan.conv, (x, grad, out), totals, *plan[1:])
