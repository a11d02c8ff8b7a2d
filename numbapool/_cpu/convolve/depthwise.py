"""Depthwise convolution with vectors across the groups: for channels-last, and small planes."""

from ..._backend import Array, Finish
from ..._geometry.correlation import Correlation, taps_of
from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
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
from ..runtime.jobs import Variant, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_ints, clear, keep_loops, length
from ..simd.tiles import add_products, add_rows, load_rows, offsets_from, store_rows, tile_of
from ..simd.vectors import lanes, load, zeros
from ..sizes import DEPTHWISE_BYTES, DEPTHWISE_ROWS, SINGLE_TERMS, STAGE_BYTES, even_block, lanes_of
from ..totals import Totals
from .multiply import fill_tile
from .store import store_box
from .tasks import (
    EXTRA,
    PLACES,
    POINTS,
    STAGED,
    SUMS,
    TAPS,
    ConvPlan,
    Layout,
    bias_row,
    cells_a_result,
    for_results,
    for_weights,
    pixels_of,
    share_of,
    share_out,
    sum_parts,
    with_parts,
)

_SMALL_PLANE = 256  # results, up to which transposing beats a stencil's gaps
_ROWS, _COLUMN = tuple(range(DEPTHWISE_ROWS)), (0,)


def correlate_box(
    task: int,
    scratch: Buffer,
    x: Buffer,
    weight: Buffer,
    bias: Buffer,
    added: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite one box of `out`, for a block of groups."""
    keep_loops()
    plan, zero = read_plan(scratch, ConvPlan), zeros(scratch, 1)
    problem, staging, share = plan.problem, plan.staging, share_of(plan, task, 1, 1)
    box, (deep, down, across) = box_at(problem.walks, staging, share.first_box), problem.walks
    staged, sums = region(scratch, STAGED), region(scratch, SUMS)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    weights, layout = region(scratch, EXTRA), problem.weights
    taps = deep.taps, down.taps, across.taps
    stage(x, problem, staging, box, share.group, share.groups, staged)
    list_taps(problem.walks, staging, 1, terms)
    list_places(box.counts, advances(staging), places)
    fill_tile(places, volume(box.counts), DEPTHWISE_ROWS)
    at = layout.at + share.group * layout.group
    steps = 0, layout.group, deep.weight_step, down.weight_step, across.weight_step
    pitches = with_channels(1, row_major(taps, plan.pitch))
    copy_box(weight, at, steps, weights, 0, pitches, with_channels(share.groups, taps))
    biases = bias_row(bias, share.group, share.groups, region(scratch, POINTS))
    for pixel in range(0, volume(box.counts), DEPTHWISE_ROWS):
        rows = offsets_from(places, pixel, _ROWS)
        for lane in range(0, share.groups, lanes(zero)):
            tile = tile_of(load(biases, lane, zero) if length(biases) else zero, _ROWS, _COLUMN)
            for tap in range(volume(taps)):
                cells = load_rows(staged, rows, terms[tap] + lane, zero)
                factors = load(weights, tap * plan.pitch + lane, zero)
                tile = add_products(tile, cells, (factors,), zero == zero)
            store_rows(sums, pixel * plan.pitch + lane, plan.pitch, tile)
    to, pitches = result_place(problem, box, share.group)
    steps = with_channels(1, row_major(box.counts, plan.pitch))
    trips = with_channels(share.groups, box.counts)
    store_box(sums, steps, added, out, to, pitches, trips, plan.bounds)
    return 0


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer, _: Variant
) -> int:
    """Overwrite a block of one part's `(taps, groups)` partial sums."""
    keep_loops()
    plan, zero = read_plan(scratch, ConvPlan), zeros(scratch, 1)
    problem, staging, share = plan.problem, plan.staging, share_of(plan, task, 1, 1)
    staged, grads = region(scratch, STAGED), region(scratch, SUMS)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    sums, taps, pitch = region(scratch, EXTRA), taps_of(problem.walks), plan.pitch
    list_taps(problem.walks, staging, 1, terms)
    fill_tile(terms, taps, DEPTHWISE_ROWS)
    clear(sums, 0, length(sums))
    for number in range(share.first_box, share.end_box):
        box = box_at(problem.walks, staging, number)
        stage(x, problem, staging, box, share.group, share.groups, staged)
        list_places(box.counts, advances(staging), places)
        at, steps = result_place(problem, box, share.group)
        pitches = with_channels(1, row_major(box.counts, pitch))
        copy_box(grad, at, steps, grads, 0, pitches, with_channels(share.groups, box.counts))
        for tap in range(0, taps, DEPTHWISE_ROWS):
            rows = offsets_from(terms, tap, _ROWS)
            for lane in range(0, share.groups, lanes(zero)):
                tile, to = tile_of(zero, _ROWS, _COLUMN), tap * pitch + lane
                for pixel in range(volume(box.counts)):
                    cells = load_rows(staged, rows, places[pixel] + lane, zero)
                    factors = load(grads, pixel * pitch + lane, zero)
                    tile = add_products(tile, cells, (factors,), zero == zero)
                store_rows(sums, to, pitch, add_rows(tile, sums, to, pitch))
    to, trips = share.part * taps * problem.groups + share.group, (1, 1, 1, taps, share.groups)
    copy_box(sums, 0, (0, 0, 0, pitch, 1), partials, to, (0, 0, 0, problem.groups, 1), trips)
    return 0


def fits(problem: Correlation, work: Dtype) -> bool:
    is_depthwise = problem.channels == problem.filters == 1 and not problem.bare
    is_small = problem.walks[1].results * problem.walks[2].results <= _SMALL_PLANE
    has_lanes = problem.groups >= lanes_of(work) and (problem.source.channel == 1 or is_small)
    return is_depthwise and has_lanes and taps_of(problem.walks) <= SINGLE_TERMS


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    return pixels_of(problem) * (taps_of(problem.walks) + 8) / lanes_of(work) / 2


def _lay_out(problem: Correlation, work: Dtype, weights: bool) -> Layout:
    item = work.itemsize
    most = DEPTHWISE_BYTES // (1 if problem.source.channel == 1 else 4) // item
    pitch = round_up(even_block(problem.groups, most), lanes_of(work))
    groups, others = min(pitch, problem.groups), ceil_div(problem.groups, pitch)
    wanted = min(STAGE_BYTES // (pitch * item * cells_a_result(problem.walks)), SINGLE_TERMS)
    blocks = choose_blocks(problem.walks, share_out(problem, work, max(wanted, 16), others))
    staging = plan_staging(problem.walks, blocks, groups, pitch, False)
    pixels, taps = volume(blocks) + DEPTHWISE_ROWS, taps_of(problem.walks) + DEPTHWISE_ROWS
    plan, row = ConvPlan(problem, staging, groups, 1, 1, pitch), pitch * item
    regions = staging.size * item, 8 * taps, 8 * pixels, pixels * row, taps * row, row
    return Layout(with_parts(plan, problem, work) if weights else plan, work, regions)


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    layout = for_results(_lay_out, problem, out, finish)
    job = layout.job(cost(problem, layout.work, False))
    launch(correlate_box, job, layout.plan, x, weight, bias, finish.add, out)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout, taps = for_weights(_lay_out, problem, out), taps_of(problem.walks)
    groups = problem.groups
    job = layout.job(cost(problem, layout.work, True))
    totals = Totals(layout.plan.parts, 1, taps, groups, groups, (0, 1, taps))
    sum_parts(weight_gradient_part, job, layout.plan, (x, grad, out), totals)
