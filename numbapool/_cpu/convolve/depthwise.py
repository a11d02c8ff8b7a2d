"""Depthwise convolution with vectors across the groups: for channels-last, and small planes."""

from ..._geometry.correlation import taps_of
from ..._geometry.shapes import volume
from ..copy import copy_box
from ..jit import kernel
from ..jobs import Variant, read_plan, region
from ..simd.buffers import Buffer, aligned, as_ints, clear, keep_loops, length
from ..simd.tiles import add_products, add_rows, load_rows, offsets_from, store_rows, tile_of
from ..simd.vectors import lanes, load, zeros
from ..sizes import DEPTHWISE_ROWS
from ..staging import (
    advances,
    box_at,
    list_places,
    list_taps,
    result_place,
    row_major,
    stage,
    with_channels,
)
from .multiply import fill_tile
from .plans.common import EXTRA, PLACES, POINTS, STAGED, SUMS, TAPS, ConvPlan
from .tasks import bias_row, share_of

_ROWS, _COLUMN = tuple(range(DEPTHWISE_ROWS)), (0,)


@kernel
def correlate_box(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    weight: Buffer,
    bias: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite one box of `out`, for a block of groups."""
    keep_loops()
    plan, zero = read_plan(words, ConvPlan), zeros(scratch, 1)
    problem, staging, share = plan.problem, plan.staging, share_of(plan, task, 1, 1)
    box, (deep, down, across) = box_at(problem.walks, staging, share.first_box), problem.walks
    staged, sums = region(words, scratch, STAGED), region(words, scratch, SUMS)
    terms, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    weights, layout = region(words, scratch, EXTRA), problem.weights
    taps = deep.taps, down.taps, across.taps
    stage(x, problem, staging, box, share.group, share.groups, staged)
    list_taps(problem.walks, staging, 1, terms)
    list_places(box.counts, advances(staging), places)
    fill_tile(places, volume(box.counts), DEPTHWISE_ROWS)
    at = layout.at + share.group * layout.group
    steps = 0, layout.group, deep.weight_step, down.weight_step, across.weight_step
    pitches = with_channels(1, row_major(taps, plan.pitch))
    copy_box(weight, at, steps, weights, 0, pitches, with_channels(share.groups, taps))
    biases = bias_row(bias, share.group, share.groups, region(words, scratch, POINTS))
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
    copy_box(sums, 0, steps, out, to, pitches, with_channels(share.groups, box.counts))
    return 0


@kernel
def weight_gradient_part(
    task: int, words: Buffer, scratch: Buffer, x: Buffer, grad: Buffer, raw: Buffer, _: Variant
) -> int:
    """Overwrite a block of one part's `(taps, groups)` partial sums."""
    keep_loops()
    plan, zero = read_plan(words, ConvPlan), zeros(scratch, 1)
    problem, staging, share = plan.problem, plan.staging, share_of(plan, task, 1, 1)
    staged, grads = region(words, scratch, STAGED), region(words, scratch, SUMS)
    terms, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    sums, taps, pitch = region(words, scratch, EXTRA), taps_of(problem.walks), plan.pitch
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
    copy_box(
        sums, 0, (0, 0, 0, pitch, 1), aligned(raw, scratch), to, (0, 0, 0, problem.groups, 1), trips
    )
    return 0
