"""Convolution with fewer multiplications, by a six-point transform on one or both of the last axes.

A tile of results comes from 6 or 36 points, and each point is a matrix product over the channels.
Taps in depth, and the sheets that `forms` cuts the others into, are further terms of that product.
Windows that `locality` rules out are computed directly, by the same task.
"""

import functools
import itertools
import math
from typing import Any

from ...._backend import Array, Finish
from ...._geometry.arguments import Triple
from ...._geometry.correlation import (
    LOCAL_TRANSFORMS,
    NO_TRANSFORMS,
    Correlation,
    Walk,
    reach,
    taps_inside,
    taps_of,
)
from ...._geometry.dtypes import FLOAT32, FLOAT64, Dtype
from ...._geometry.padding import ZEROS
from ...._geometry.rounding import ceil_div, round_up
from ...._geometry.shapes import volume
from ...._geometry.spans import made_from
from ...memory.staging import Staging, plan_staging
from ...runtime.jobs import Job
from ...runtime.program import launch, workspace
from ...sizes import (
    LEAST_TASKS,
    TASK_BYTES,
    TILE_REGISTERS,
    TILE_ROWS,
    TRANSFORMED_BYTES,
    WINOGRAD_TILES,
    even_block,
    lanes_of,
)
from .. import gemm
from ..gemm import columns_of, panel_totals
from ..locality import bits_of, least_of
from ..tasks import (
    LAUNCH_CYCLES,
    MOVE_CYCLES,
    ConvPlan,
    Layout,
    cells_a_result,
    depth_of,
    finishing,
    for_weights,
    least_tasks,
    moving_cycles,
    packing_cycles,
    pixels_of,
    streams,
    sum_parts,
    with_parts,
    work_for,
)
from .forms import Form, forms_of, tile_count
from .gradient import weight_gradient_part
from .results import correlate_tiles
from .tiles import SPARE_BYTES, TilePlan, points_of, sheets_of, slices_of
from .weights import transform_panel, verdicts_at

Forms = tuple[Form, Form]

_CYCLES = 0.65, 0.7  # of a vector multiply-add, for results and for weights
_CELL_CYCLES, _RESULT_CYCLES = 8.5, 4.0  # to transform a vector, for each of its points
_BLOCK_BYTES, _GRADIENT_BLOCK_BYTES = 256, 512  # of a task's filters (1.02, 1.04)
_CACHED_BYTES = 2**21  # a box's points, beyond which they go to memory and back
_MOST_DEPTH = 2048  # terms of a point's product
_MOST_WINDOWS = 32  # in a tile

# How far below its tile's greatest magnitude a window's may be. A result errs by under 4e-7 times
# that ratio, in units of the window's magnitude and the weights' sum; 7e-16 times, in float64.
_RATIOS, _GRADIENT_RATIO = {FLOAT32: 32, FLOAT64: 128}, 8


def _tiles(problem: Correlation, forms: Forms) -> Triple:
    deep, down, across = problem.walks
    return deep.results, tile_count(forms[0], down.results), tile_count(forms[1], across.results)


def _terms(problem: Correlation, forms: Forms) -> int:
    return problem.channels * problem.walks[0].taps * sheets_of(forms)


def _cost(problem: Correlation, work: Dtype, weights: bool, forms: Forms) -> float:
    tiles, points = problem.batch * volume(_tiles(problem, forms)), points_of(forms)
    sources, vectors = (ceil_div(n, lanes_of(work)) for n in (problem.channels, problem.filters))
    vectors = round_up(vectors, TILE_REGISTERS) if weights else vectors
    staged = sources * cells_a_result(problem.walks) * moving_cycles(problem.source, True)
    stored = vectors * (moving_cycles(problem.result, True) + MOVE_CYCLES * (not weights))
    transformed = sources * sheets_of(forms) * _CELL_CYCLES + vectors * _RESULT_CYCLES
    if weights:  # each block of filters stages the cells again
        again = ceil_div(problem.filters * work.itemsize, _GRADIENT_BLOCK_BYTES)
        staged, transformed = staged * again * 1.5, transformed * (again + 1) / 2
    if points * _terms(problem, forms) * work.itemsize * WINOGRAD_TILES > _CACHED_BYTES:
        transformed += sources * sheets_of(forms) * MOVE_CYCLES
    each = round_up(tiles, TILE_ROWS // 2) * _CYCLES[weights] + packing_cycles(problem)
    products = points * (_terms(problem, forms) * vectors * each + tiles * transformed)
    return products + pixels_of(problem) * (staged + stored) + LAUNCH_CYCLES / problem.groups


def pairs_of(problem: Correlation) -> list[Forms]:
    """That transform at least one axis. The last transforms the most."""
    return [*itertools.product(forms_of(problem.walks[1]), forms_of(problem.walks[2]))][1:]


@functools.lru_cache(64)
def _forms(problem: Correlation, work: Dtype, weights: bool) -> Forms | None:
    return min(
        pairs_of(problem), key=functools.partial(_cost, problem, work, weights), default=None
    )


def _clipped(problem: Correlation) -> Any:
    """The walks, without the cells that no window holds: a last tile would read them."""

    def clip(w: Walk) -> Walk:
        end = w.origin + reach(w, w.results) + 1
        return w._replace(size=max(min(w.size, end), 0)) if w.mode == ZEROS else w

    return problem.walks[0], *map(clip, problem.walks[1:])


def _list_sizes(problem: Correlation, forms: Forms, staging: Staging) -> tuple[int, ...]:
    """Of the `Lists`. A tile that overflows lists its windows again."""
    windows, slices = volume(staging.blocks), slices_of(staging)
    tiles = math.prod(map(tile_count, forms, staging.blocks[1:]))
    listed = 3 * staging.blocks[0] * tiles, 2 * windows + TILE_ROWS, 2 * windows, windows + 1
    return *listed, _MOST_WINDOWS, problem.walks[0].taps * sheets_of(forms), slices, slices * tiles


def _box(problem: Correlation, forms: Forms, wanted: int) -> Triple:
    """Of about `wanted` tiles. Those that interleave stay together."""
    (deep, down, across), (tall, broad) = _tiles(problem, forms), forms
    width = round_up(
        even_block(across, min(16 if down > 1 else wanted, wanted // tall.shift)), broad.shift
    )
    slices = even_block(
        deep, min(8 if problem.walks[0].taps > 1 else 1, wanted // (width * tall.shift))
    )
    height = round_up(even_block(down, wanted // (width * slices)), tall.shift)
    return even_block(deep, max(wanted // (width * height), slices)), height, width


def _lay_out_box(
    problem: Correlation, work: Dtype, weights: bool, forms: Forms, shrink: int
) -> Layout:
    item, lanes, (deep, *others) = work.itemsize, lanes_of(work), _clipped(problem)
    walks: Any = (
        deep,
        *(w._replace(taps=f.sheets * f.taps) for w, f in zip(others, forms, strict=True)),
    )
    channels, points, sheets = problem.channels, points_of(forms), sheets_of(forms)
    most = (_GRADIENT_BLOCK_BYTES if weights else _BLOCK_BYTES) // item
    filters = round_up(even_block(problem.filters, most), columns_of(work))
    breadth = points * max(sheets * round_up(channels, lanes), filters)
    wanted = WINOGRAD_TILES * min(max(36 * 64 // breadth, 1), 4)
    if weights:
        channels = min(
            round_up(even_block(channels, 36 * 512 // (item * points * sheets)), lanes), channels
        )
    else:
        boxes = ceil_div(
            least_tasks(problem, work), problem.groups * ceil_div(problem.filters, filters)
        )
        wanted = min(wanted, max(volume(_tiles(problem, forms)) // boxes, 4 * TILE_ROWS))
    slices, height, width = box = _box(problem, forms, max(wanted >> shrink, 1))
    blocks = slices, height * forms[0].results, width * forms[1].results
    inner = round_up(channels, lanes)
    inner += 16 if inner % 128 == 0 else 0  # spread over the cache's sets
    staging = plan_staging(walks, blocks, channels, inner, False)
    tiles, terms = volume(box) + TILE_ROWS, channels * deep.taps * sheets + TILE_ROWS
    depth, windows = channels * taps_of(problem.walks) + TILE_ROWS, volume(blocks) + TILE_ROWS
    pitch = slices_of(staging) * height * width * sheets * inner // 32 * 32 + 48
    plan = ConvPlan(problem._replace(walks=walks), staging, 1, channels, filters, pitch)
    regions = (
        staging.size * item,
        8 * terms,
        8 * tiles,
        windows * filters * item,
        (points * (terms * filters + 16) if weights else filters) * item,
        points * pitch * item,
        max(points * (tiles * filters + 16), 2 * windows * filters) * item,
        8 * sum(_list_sizes(problem, forms, staging)),
        SPARE_BYTES,
        8 * depth,
        depth * (filters if weights else columns_of(work)) * item,
    )
    return Layout(
        with_parts(plan, problem, work, LEAST_TASKS // 2) if weights else plan, work, regions
    )


def _lay_out(problem: Correlation, work: Dtype, weights: bool = True) -> Layout:
    forms: Any = _forms(problem, work, weights)
    layouts = [_lay_out_box(problem, work, weights, forms, 0)]
    while sum(layouts[-1].regions) > 2 * TASK_BYTES and len(layouts) < 4:
        layouts.append(_lay_out_box(problem, work, weights, forms, len(layouts)))
    return layouts[-1]


def fits(problem: Correlation, work: Dtype, weights: bool) -> bool:
    is_allowed = problem.transforms != NO_TRANSFORMS and not (problem.bare or problem.of_integers)
    if not is_allowed or not (forms := _forms(problem, work, weights)):
        return False
    terms, layout = _terms(problem, forms), _lay_out(problem, work, weights)
    transformed = points_of(forms) * problem.groups * terms * round_up(problem.filters, 32)
    return (
        terms <= _MOST_DEPTH
        and transformed * work.itemsize <= TRANSFORMED_BYTES
        and sum(layout.regions) <= 2 * TASK_BYTES
        and all(lay.runs == 1 for lay in layout.plan.staging.lays[1:])
    )


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    forms: Any = _forms(problem, work, weights)
    return _cost(problem, work, weights, forms)


def _ratio(problem: Correlation, work: Dtype) -> int:
    """A corner window errs with all the weights, so it needs more room if it has few of them."""

    def least_share(walk: Walk) -> float:
        ends = (taps_inside(walk, result) for result in (0, walk.results - 1))
        return min(end - first for first, end in ends) / walk.taps if walk.mode == ZEROS else 1

    is_cut = math.prod(map(least_share, problem.walks[1:])) <= 1 / 4
    return _RATIOS[work] // (2 if is_cut else 1)


def _plan(problem: Correlation, layout: Layout, weights: bool) -> TilePlan:
    work, staging = layout.work, layout.plan.staging
    forms: Any = _forms(problem, work, weights)
    tiles: Any = tuple(map(tile_count, forms, staging.blocks[1:]))
    ends: Any = tuple(itertools.accumulate(_list_sizes(problem, forms, staging)))
    share = cost(problem, work, weights) / gemm.cost(problem, work, weights)
    least = math.ceil(forms[0].results * forms[1].results * share)
    bits = bits_of(work, _GRADIENT_RATIO if weights else _ratio(problem, work))
    checks = problem.transforms == LOCAL_TRANSFORMS
    return TilePlan(
        layout.plan, _clipped(problem), forms, tiles, ends, bits, checks, least, least_of(work)
    )


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    layout = finishing(_lay_out(problem, work_for(problem, out), False), finish)
    plan, work, width = _plan(problem, layout, False), layout.work, columns_of(layout.work)
    panels, row = problem.groups * ceil_div(problem.filters, width), width * work.itemsize
    packed = made_from(weight, workspace(verdicts_at(plan, width) + panels, work))
    packing = Job(
        panels, packed.size, work, (depth_of(problem) * row, taps_of(problem.walks) * row)
    )
    plan = plan._replace(conv=plan.conv._replace(streams=streams(plan.conv, packed)))
    launch(transform_panel, packing, plan, weight, packed)
    job = layout.job(cost(problem, work, False))
    launch(correlate_tiles, job, plan, x, packed, weight, bias, finish.add, out)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout = for_weights(_lay_out, problem, out)
    job, plan = layout.job(cost(problem, layout.work, True)), _plan(problem, layout, True)
    totals = panel_totals(problem, layout)
    sum_parts(weight_gradient_part, job, plan.conv, (x, grad, out), totals, *plan[1:])
