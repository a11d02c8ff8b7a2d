"""Direct convolution with vectors across the pixels: for depthwise, small groups and few filters.

A slice of results is computed as one flat run of the staged planes, gaps between rows included,
so narrow planes fill the vectors.
"""

from typing import NamedTuple

from ..._backend import Array, Finish
from ..._geometry.correlation import Correlation, results_of, taps_of
from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._jit.compiler import routine
from ..._jit.target import VECTOR_BYTES
from ..memory.copy import copy_box, with_channels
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
from ..runtime.jobs import Job, count_to, memo_in, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_ints, clear, keep_loops, length, section, viewed_as
from ..simd.records import read_row, write_row
from ..simd.tiles import (
    add_outer,
    add_products,
    add_rows,
    add_scalars,
    add_totals,
    load_rows,
    offsets_from,
    offsets_up_to,
    prefetch_rows,
    store_rows,
    tile_of,
)
from ..simd.vectors import lanes, load, zeros
from ..sizes import (
    SINGLE_TERMS,
    STAGE_BYTES,
    STENCIL_BYTES,
    TASK_BYTES,
    TILE_ROWS,
    even_block,
    lanes_of,
)
from ..totals import Totals
from .store import store_box, store_tile
from .tasks import (
    EXTRA,
    PLACES,
    STAGED,
    SUMS,
    TAPS,
    ConvPlan,
    Layout,
    Memo,
    cells_a_result,
    depth_of,
    finishing,
    for_weights,
    moving_cycles,
    pixels_of,
    share_of,
    share_out,
    short_enough,
    sum_parts,
    with_parts,
    work_for,
)


class Shape(NamedTuple):
    """The variant: the sides of a tile in registers."""

    filters: int
    registers: int  # of results, in the forward kernel
    taps: int  # in the weight gradient


# With the cycles that a multiply-add takes, since few filters are bound by loads
_TILES = {Shape(1, 8, 9): 1.0, Shape(2, 4, 4): 0.75, Shape(3, 3, 3): 0.65, Shape(4, 3, 2): 0.62}
_TALL = Shape(TILE_ROWS, 3 if VECTOR_BYTES == 64 else 2, 1)  # for results alone
_TALL_CYCLES = 0.55
_ROW_CYCLES, _TOTAL_CYCLES = 10, 12  # to start copying a row, and to sum a vector's lanes
_LONG_ROW, _MOST_FILTERS = 1024, 64  # of a box of one row; and of a task (0.95, 0.94)


@routine
def _list_weights(problem: Correlation, channels: int, table: Buffer) -> None:
    """The offset of each `(channel, *tap)` in a filter."""
    keep_loops()
    (deep, down, across), taps = problem.walks, taps_of(problem.walks)
    steps = deep.weight_step, down.weight_step, across.weight_step
    list_places((deep.taps, down.taps, across.taps), steps, table)
    for n in range(taps, channels * taps):
        table[n] = table[n - taps] + problem.weights.channel


def correlate_box(
    task: int,
    scratch: Buffer,
    x: Buffer,
    weight: Buffer,
    bias: Buffer,
    added: Buffer,
    out: Buffer,
    variant: Shape,
) -> int:
    """Overwrite one box of `out`, for a block of groups or of one group's filters."""
    keep_loops()
    plan, zero = read_plan(scratch, ConvPlan), zeros(scratch, 1)
    tile_rows, registers = count_to(variant, "filters"), count_to(variant, "registers")
    problem, staging, layout = plan.problem, plan.staging, plan.problem.weights
    share = share_of(plan, task, problem.channels, plan.filter_block)
    box, taps = box_at(problem.walks, staging, share.first_box), taps_of(problem.walks)
    staged, sums = region(scratch, STAGED), region(scratch, SUMS)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    if not read_row(memo_in(scratch), 0, Memo).has_taps:
        write_row(memo_in(scratch), 0, Memo(has_taps=True, box=0))
        list_taps(problem.walks, staging, plan.channel_block, terms)
        _list_weights(problem, plan.channel_block, places)

    flat = (box.counts[1] - 1) * staging.pitches[1] + box.counts[2]
    plane, slab, last = staging.blocks[0] * plan.pitch + 16, advances(staging)[0], share.filters - 1
    own, pitches = result_place(problem, box, share.group * problem.filters + share.filter)
    target, extra, apart = viewed_as(out, scratch), viewed_as(added, scratch), pitches[1]
    width = len(registers) * lanes(zero)
    # Whole tiles go straight to `out` if its rows lie as the flat run's. The rest wait in `sums`.
    is_unbroken = box.counts[1] == 1 or box.counts[2] == staging.pitches[1] == pitches[3]
    is_direct = plan.direct and is_unbroken and share.filters % len(tile_rows) == 0
    direct = flat - flat % width if is_direct else 0
    for channel in range(0, problem.channels, plan.channel_block):
        channels = min(plan.channel_block, problem.channels - channel)
        first_channel = share.group * problem.channels + channel
        stage(x, problem, staging, box, first_channel, share.groups * channels, staged)
        for group in range(share.groups):
            start = layout.at + (share.group + group) * layout.group + share.filter * layout.filter
            start += channel * layout.channel
            first_filter = (share.group + group) * problem.filters + share.filter
            for first in range(0, share.filters, len(tile_rows)):
                rows = offsets_up_to(start, first, layout.filter, last, tile_rows)
                biases = offsets_up_to(0, first, 1, last, tile_rows)
                for term in range(0, channels * taps, SINGLE_TERMS):
                    end = min(term + SINGLE_TERMS, channels * taps)
                    is_last = channel + channels == problem.channels and end == channels * taps
                    for d in range(box.counts[0]):
                        at = group * channels * staging.channel_pitch + d * slab
                        to = (group * share.filters + first) * plane + d * plan.pitch
                        place = own + (group * share.filters + first) * pitches[1] + d * pitches[2]
                        for cell in range(0, flat, width):
                            tile = tile_of(zero, tile_rows, registers)
                            if is_last:
                                prefetch_rows(out, place + cell + width, apart, tile)
                            for n in range(term, end):
                                cells = at + cell + terms[n]
                                tile = add_outer(tile, weight, rows, places[n], staged, cells)
                            if channel or term:
                                tile = add_rows(tile, sums, to + cell, plane)
                            elif length(bias):
                                tile = add_scalars(
                                    tile, bias, biases, 0 if problem.bare else first_filter
                                )
                            if is_last and cell < direct:
                                store_tile(tile, target, extra, place + cell, apart, plan.bounds)
                            else:
                                store_rows(sums, to + cell, plane, tile)
    counts = (box.counts[0], 1, flat - direct) if direct else box.counts
    steps = 0, plane, plan.pitch, staging.pitches[1], 1
    trips = with_channels(share.groups * share.filters, counts)
    if counts[2]:
        rest = section(sums, direct, length(sums) - direct)
        store_box(rest, steps, added, out, own + direct, pitches, trips, plan.bounds)
    return 0


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer, variant: Shape
) -> int:
    """Overwrite a block of one part's `(groups, filters, channels * taps)` partial sums."""
    keep_loops()
    plan, zero = read_plan(scratch, ConvPlan), zeros(scratch, 1)
    tile_rows, tile_taps = count_to(variant, "filters"), count_to(variant, "taps")
    problem, staging, taps = plan.problem, plan.staging, taps_of(plan.problem.walks)
    share = share_of(plan, task, plan.channel_block, plan.filter_block)
    staged, grads = region(scratch, STAGED), region(scratch, SUMS)
    sums, mask = region(scratch, EXTRA), region(scratch, PLACES)
    terms, depth = as_ints(region(scratch, TAPS)), share.channels * taps
    list_taps(problem.walks, staging, share.channels, terms)
    clear(terms, depth, len(tile_taps))
    clear(sums, 0, length(sums))

    plane, slab, row = staging.blocks[0] * plan.pitch + 16, advances(staging)[0], staging.pitches[1]
    pitch, height, shape = depth + len(tile_taps), share.filters + len(tile_rows), (0, 0)
    for number in range(share.first_box, share.end_box):
        box = box_at(problem.walks, staging, number)
        if shape != (box.counts[1], box.counts[2]):  # gaps count for nothing, even beside NaN
            shape = box.counts[1], box.counts[2]
            clear(grads, 0, length(grads))
            clear(mask, 0, plan.pitch)
            for h in range(shape[0]):
                for w in range(shape[1]):
                    mask[h * row + w] = 1
        first_channel = share.group * problem.channels + share.channel
        stage(x, problem, staging, box, first_channel, share.groups * share.channels, staged)
        at, steps = result_place(problem, box, share.group * problem.filters + share.filter)
        trips = with_channels(share.groups * share.filters, box.counts)
        copy_box(grad, at, steps, grads, 0, (0, plane, plan.pitch, row, 1), trips)
        for group in range(share.groups):
            for first in range(0, share.filters, len(tile_rows)):
                rows = offsets_up_to(0, first, plane, share.filters - 1, tile_rows)
                for term in range(0, depth, len(tile_taps)):
                    tiles = tile_of(zero, tile_rows, tile_taps)
                    offsets = offsets_from(terms, term, tile_taps)
                    for d in range(box.counts[0]):
                        at = group * share.channels * staging.channel_pitch + d * slab
                        start = group * share.filters * plane + d * plan.pitch
                        for cell in range(0, (shape[0] - 1) * row + shape[1], lanes(zero)):
                            firsts = load_rows(grads, rows, start + cell, zero)
                            seconds = load_rows(staged, offsets, at + cell, zero)
                            is_result = load(mask, cell, zero) > zero
                            tiles = add_products(tiles, firsts, seconds, is_result)
                    add_totals(sums, (group * height + first) * pitch + term, pitch, tiles)

    whole = problem.channels * taps
    first_filter = (share.part * problem.groups + share.group) * problem.filters + share.filter
    to = first_filter * whole + share.channel * taps
    steps, pitches = (0, 0, height * pitch, pitch, 1), (0, 0, problem.filters * whole, whole, 1)
    trips = 1, 1, share.groups, share.filters, depth
    copy_box(sums, 0, steps, partials, to, pitches, trips)
    return 0


def _tile(filters: int, weights: bool) -> Shape:
    if not weights and round_up(filters, TILE_ROWS) <= 1.1 * filters:
        return _TALL
    return [*_TILES][filters - 1 if filters < 4 else 2 if filters in (5, 6, 9) else 3]


def _flat(problem: Correlation, work: Dtype, tile: Shape, rows: int, width: int) -> float:
    """The lanes that a box of so many rows computes for each of its results."""
    pitch = plan_staging(problem.walks, (1, rows, width), 1, 0, True).pitches[1]
    return round_up((rows - 1) * pitch + width, tile.registers * lanes_of(work)) / (rows * width)


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    tile, (_, down, across) = _tile(problem.filters, weights), results_of(problem.walks)
    flat = min(_flat(problem, work, tile, down, across), 2 * _flat(problem, work, tile, 1, across))
    pixels, depth, lanes = pixels_of(problem), depth_of(problem), lanes_of(work)
    products = pixels * flat / lanes * depth * round_up(problem.filters, tile.filters)
    passes = ceil_div(problem.filters, _MOST_FILTERS)
    staged = problem.channels * cells_a_result(problem.walks) * passes
    is_spaced = problem.walks[2].result_step != 1 and problem.result.channel != 1
    stored = moving_cycles(problem.result, is_spaced)
    moves = (staged * moving_cycles(problem.source, False) * 0.8 + problem.filters * stored) / lanes
    moves += (staged + problem.filters) / across * _ROW_CYCLES
    totals = weights * depth * problem.filters * ceil_div(pixels, SINGLE_TERMS) * _TOTAL_CYCLES
    each = _TILES.get(tile, _TALL_CYCLES) * (0.7 if weights else 1)
    return products * each + pixels * moves + totals


def _lay_out(problem: Correlation, work: Dtype, weights: bool = True) -> Layout:
    tile, item = _tile(problem.filters, weights), work.itemsize
    lanes, taps = lanes_of(work), taps_of(problem.walks)
    channels = even_block(problem.channels, SINGLE_TERMS // taps)
    filters, groups = round_up(even_block(problem.filters, _MOST_FILTERS), tile.filters), 1
    if problem.source.channel == 1:  # whole cache lines of channels, for the transposition
        channels = min(round_up(channels, 16), problem.channels)
        groups = ceil_div(16, min(problem.channels, problem.filters))
    is_whole = channels == problem.channels and filters >= problem.filters
    filters, groups = min(filters, problem.filters), min(groups, problem.groups) if is_whole else 1
    held = groups * (channels * cells_a_result(problem.walks) + filters) * item
    wanted = max(STENCIL_BYTES // held, min(4 * STAGE_BYTES // held, 1024), 64)
    wanted = min(wanted, lanes * SINGLE_TERMS) if weights else wanted
    least = min(tile.registers * lanes, wanted)
    most = max(share_out(problem, work, wanted, ceil_div(problem.groups, groups)), least)
    most = min(most, max(TASK_BYTES // 2 // held, 1))  # if each result has a huge window to itself
    blocks = choose_blocks(problem.walks, most)
    row = even_block(problem.walks[2].results, min(most, _LONG_ROW))
    if _flat(problem, work, tile, *blocks[1:]) > 2 * _flat(problem, work, tile, 1, row):
        blocks = 1, 1, row  # gaps would dominate
    elif is_whole:
        groups = min(groups * max(wanted // volume(blocks), 1), problem.groups)
    results = 2 * volume(blocks)  # a multiply-add takes twice a matrix product's time here
    groups = max(short_enough(problem, work, groups * results) // results, 1)
    width = lanes if weights else tile.registers * lanes
    if blocks[1] == 1 and width <= blocks[2] < problem.walks[2].results:
        blocks = *blocks[:2], round_up(blocks[2], width)
    staging = plan_staging(problem.walks, blocks, groups * channels, 0, True)
    pitch = round_up((blocks[1] - 1) * staging.pitches[1] + blocks[2], width)
    depth = channels * taps + tile.taps
    sums = (groups * filters + tile.filters) * (blocks[0] * pitch + 16)
    places, extra = (
        (pitch * item, groups * (filters + tile.filters) * depth) if weights else (8 * depth, 0)
    )
    plan = ConvPlan(problem, staging, groups, channels, filters, pitch)
    regions = (staging.size + width) * item, 8 * depth, places, sums * item, extra * item
    return Layout(with_parts(plan, problem, work) if weights else plan, work, regions)


def _job(layout: Layout) -> Job:
    problem, weights = layout.plan.problem, layout.plan.parts > 0
    return layout.job(cost(problem, layout.work, weights), _tile(problem.filters, weights))


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    layout = finishing(_lay_out(problem, work_for(problem, out), False), finish)
    plan = layout.plan._replace(
        direct=out.dtype == layout.work and problem.walks[2].result_step == 1
    )
    launch(correlate_box, _job(layout), plan, x, weight, bias, finish.add, out)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout, depth, filters = for_weights(_lay_out, problem, out), depth_of(problem), problem.filters
    parts, groups = layout.plan.parts, problem.groups
    parts, groups = (parts * groups, 1) if problem.bare else (parts, groups)
    totals = Totals(parts, groups, filters, depth, depth, (filters * depth, depth, 1))
    sum_parts(weight_gradient_part, _job(layout), layout.plan, (x, grad, out), totals)
