"""Depthwise convolution of channels-last arrays, with vectors across the groups.

Nothing is transposed, so small planes cost no more than large ones. The last vector of a block of
groups overlaps the one before it.
"""

from ..._geometry.correlation import taps_of
from ..._geometry.portable import round_up
from ..._geometry.shapes import volume
from ..copy import copy_box
from ..jit import inlined, kernel, routine
from ..jobs import Variant, read_plan, region
from ..simd.buffers import Buffer, aligned, as_ints, clear, keep_loops, length
from ..simd.tiles import (
    add_products,
    add_rows,
    load_rows,
    offsets_from,
    store_at,
    store_rows,
    tile_of,
)
from ..simd.vectors import lanes, load, zeros
from ..sizes import DEPTHWISE_ROWS
from ..staging import advances, box_at, list_places, list_taps, result_place, row_major, stage
from .plans import EXTRA, PLACES, STAGED, SUMS, TAPS, ConvPlan
from .tasks import share_of

_ROWS, _COLUMN = tuple(range(DEPTHWISE_ROWS)), (0,)


@inlined
def _fill_tile(table: Buffer, count: int) -> None:
    for row in range(count, count + DEPTHWISE_ROWS - 1):
        table[row] = table[count - 1]


@routine
def _stage_box(
    x: Buffer, plan: ConvPlan, number: int, group: int, groups: int, words: Buffer, scratch: Buffer
) -> tuple[int, int]:
    """Stage a box and list its pixels. Returns where it starts in the result, and their number."""
    problem, staging = plan.problem, plan.staging
    box, places = box_at(problem.walks, staging, number), as_ints(region(words, scratch, PLACES))
    (at, steps), targets = result_place(problem, box, group), as_ints(region(words, scratch, EXTRA))
    stage(x, problem, staging, box, group, groups, region(words, scratch, STAGED))
    list_places(box.counts, advances(staging), places)
    list_places(box.counts, (steps[2], steps[3], steps[4]), targets)
    _fill_tile(places, volume(box.counts))
    _fill_tile(targets, volume(box.counts))
    return at, volume(box.counts)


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
    share = share_of(plan, task, 1, 1)
    layout = plan.problem.weights
    deep, down, across = plan.pixels
    first, groups, taps = share.group, share.groups, taps_of(plan.pixels)
    staged, weights = region(words, scratch, STAGED), region(words, scratch, SUMS)
    terms, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    to, pixels = _stage_box(x, plan, share.first_box, first, groups, words, scratch)
    list_taps(plan.pixels, plan.staging, 1, terms)
    steps = 0, layout.group, deep.weight_step, down.weight_step, across.weight_step
    slab, row, cell = row_major((deep.taps, down.taps, across.taps), groups)
    trips = 1, groups, deep.taps, down.taps, across.taps
    copy_box(
        weight, layout.at + first * layout.group, steps, weights, 0, (0, 1, slab, row, cell), trips
    )
    for pixel in range(0, pixels, DEPTHWISE_ROWS):
        rows = offsets_from(places, pixel, _ROWS)
        for start in range(0, groups, lanes(zero)):
            lane = min(start, groups - lanes(zero))
            tile = tile_of(load(bias, first + lane, zero) if length(bias) else zero, _ROWS, _COLUMN)
            for tap in range(taps):
                cells = load_rows(staged, rows, terms[tap] + lane, zero)
                tile = add_products(
                    tile, cells, (load(weights, tap * groups + lane, zero),), zero == zero
                )
            store_at(
                out,
                offsets_from(as_ints(region(words, scratch, EXTRA)), pixel, _ROWS),
                to + lane,
                tile,
            )
    return 0


@kernel
def weight_gradient_part(
    task: int, words: Buffer, scratch: Buffer, x: Buffer, grad: Buffer, raw: Buffer, _: Variant
) -> int:
    """Overwrite a block of one part's `(taps, groups)` partial sums."""
    keep_loops()
    plan, zero = read_plan(words, ConvPlan), zeros(scratch, 1)
    share, taps, width = share_of(plan, task, 1, 1), taps_of(plan.pixels), lanes(zero)
    groups, pitch = share.groups, round_up(share.groups, width)
    staged, sums = region(words, scratch, STAGED), region(words, scratch, SUMS)
    terms, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    targets, partials = as_ints(region(words, scratch, EXTRA)), aligned(raw, scratch)
    list_taps(plan.pixels, plan.staging, 1, terms)
    _fill_tile(terms, taps)
    clear(sums, 0, length(sums))
    for number in range(share.first_box, share.end_box):
        at, pixels = _stage_box(x, plan, number, share.group, groups, words, scratch)
        for tap in range(0, taps, DEPTHWISE_ROWS):
            rows = offsets_from(terms, tap, _ROWS)
            for start in range(0, groups, width):
                lane = min(start, groups - width)
                tile = tile_of(zero, _ROWS, _COLUMN)
                to = tap * pitch + start
                for pixel in range(pixels):
                    cells = load_rows(staged, rows, places[pixel] + lane, zero)
                    tile = add_products(
                        tile, cells, (load(grad, at + targets[pixel] + lane, zero),), zero == zero
                    )
                store_rows(sums, to, pitch, add_rows(tile, sums, to, pitch))
    whole = plan.problem.groups
    for start in range(0, groups, width):
        to = share.part * taps * whole + share.group + min(start, groups - width)
        copy_box(
            sums,
            start,
            (0, 0, 0, pitch, 1),
            partials,
            to,
            (0, 0, 0, whole, 1),
            (1, 1, 1, taps, width),
        )
    return 0
