"""Direct convolution with vectors across the pixels: for depthwise, small groups and few filters.

A slice of results is computed as one flat run of the staged planes, gaps between rows included,
so narrow planes fill the vectors. The variant is the number of filters in a tile.
"""

from typing import Any

from numba import types

from ..._geometry.correlation import Correlation, taps_of
from ..copy import copy_box
from ..costs import STENCIL_REGISTERS, STENCIL_TAPS
from ..jit import inlined, kernel, routine
from ..jobs import Variant, read_plan, region
from ..simd.buffers import Buffer, aligned, as_ints, clear, keep_loops, length
from ..simd.instruction import I64, Llvm, Site, Value, instruction
from ..simd.tiles import (
    add_outer,
    add_products,
    add_rows,
    add_scalars,
    add_totals,
    load_rows,
    offsets_from,
    offsets_up_to,
    store_rows,
    tile_of,
)
from ..simd.vectors import lanes, load, zeros
from ..sizes import SINGLE_TERMS
from ..staging import advances, box_at, list_places, list_taps, result_place, stage, with_channels
from .plans.common import EXTRA, PLACES, STAGED, SUMS, TAPS, ConvPlan
from .tasks import share_of


def _count_up(site: Site, *_: Value) -> Llvm:
    return site.pack([I64(n) for n in range(len(site.result))])


@instruction(lambda variant: types.UniTuple(types.int64, variant.flags))
def _tile_filters(site: Site, variant: Value) -> Llvm:
    return _count_up(site)


@instruction(lambda variant: types.UniTuple(types.int64, STENCIL_TAPS[variant.flags]))
def _tile_taps(site: Site, variant: Value) -> Llvm:
    return _count_up(site)


@instruction(lambda variant: types.UniTuple(types.int64, STENCIL_REGISTERS[variant.flags]))
def _tile_registers(site: Site, variant: Value) -> Llvm:
    return _count_up(site)


@routine
def _list_weights(problem: Correlation, channels: int, table: Buffer) -> None:
    keep_loops()
    (deep, down, across), taps = problem.walks, taps_of(problem.walks)
    list_places(
        (deep.taps, down.taps, across.taps),
        (deep.weight_step, down.weight_step, across.weight_step),
        table,
    )
    for n in range(taps, channels * taps):
        table[n] = table[n - taps] + problem.weights.channel


@inlined
def _add_taps(
    tile: Any,
    staged: Buffer,
    at: int,
    terms: Buffer,
    weight: Buffer,
    rows: Any,
    places: Buffer,
    first: int,
    end: int,
) -> Any:
    for term in range(first, end):
        tile = add_outer(tile, weight, rows, places[term], staged, at + terms[term])
    return tile


@kernel
def correlate_box(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    weight: Buffer,
    bias: Buffer,
    out: Buffer,
    variant: Variant,
) -> int:
    """Overwrite one box of `out`, for a block of groups or of one group's filters."""
    keep_loops()
    plan, zero = read_plan(words, ConvPlan), zeros(scratch, 1)
    tile_rows, registers = _tile_filters(variant), _tile_registers(variant)
    problem, staging, layout = plan.problem, plan.staging, plan.problem.weights
    share = share_of(plan, task, problem.channels, plan.filter_block)
    box, taps = box_at(problem.walks, staging, share.first_box), taps_of(problem.walks)
    staged, sums = region(words, scratch, STAGED), region(words, scratch, SUMS)
    terms, places = as_ints(region(words, scratch, TAPS)), as_ints(region(words, scratch, PLACES))
    if as_ints(scratch)[0] == 0:  # every task has the same tables
        as_ints(scratch)[0] = 1
        list_taps(problem.walks, staging, plan.channel_block, terms)
        _list_weights(problem, plan.channel_block, places)

    flat = (box.counts[1] - 1) * staging.pitches[1] + box.counts[2]
    plane, slab, last = staging.blocks[0] * plan.pitch + 16, advances(staging)[0], share.filters - 1
    for channel in range(0, problem.channels, plan.channel_block):
        channels = min(plan.channel_block, problem.channels - channel)
        first_channel = share.group * problem.channels + channel
        stage(x, problem, staging, box, first_channel, share.groups * channels, staged)
        for group in range(share.groups):
            start = layout.at + (share.group + group) * layout.group + share.filter * layout.filter
            start += channel * layout.channel
            first_bias = ((share.group + group) * problem.filters + share.filter) * layout.bias
            for first in range(0, share.filters, len(tile_rows)):
                rows = offsets_up_to(start, first, layout.filter, last, tile_rows)
                biases = offsets_up_to(0, first, 1, last, tile_rows)
                for term in range(0, channels * taps, SINGLE_TERMS):
                    end = min(term + SINGLE_TERMS, channels * taps)
                    for d in range(box.counts[0]):
                        at = group * channels * staging.channel_pitch + d * slab
                        to = (group * share.filters + first) * plane + d * plan.pitch
                        for cell in range(0, flat, len(registers) * lanes(zero)):
                            tile = tile_of(zero, tile_rows, registers)
                            tile = _add_taps(
                                tile, staged, at + cell, terms, weight, rows, places, term, end
                            )
                            if channel or term:
                                tile = add_rows(tile, sums, to + cell, plane)
                            elif length(bias):
                                tile = add_scalars(tile, bias, biases, first_bias)
                            store_rows(sums, to + cell, plane, tile)
    to, pitches = result_place(problem, box, share.group * problem.filters + share.filter)
    steps = 0, plane, plan.pitch, staging.pitches[1], 1
    copy_box(
        sums, 0, steps, out, to, pitches, with_channels(share.groups * share.filters, box.counts)
    )
    return 0


@kernel
def weight_gradient_part(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    grad: Buffer,
    raw: Buffer,
    variant: Variant,
) -> int:
    """Overwrite a block of one part's `(groups, filters, channels * taps)` partial sums."""
    keep_loops()
    plan, zero = read_plan(words, ConvPlan), zeros(scratch, 1)
    tile_rows, tile_taps = _tile_filters(variant), _tile_taps(variant)
    problem, staging, taps = plan.problem, plan.staging, taps_of(plan.problem.walks)
    share = share_of(plan, task, plan.channel_block, plan.filter_block)
    staged, grads = region(words, scratch, STAGED), region(words, scratch, SUMS)
    sums, mask = region(words, scratch, EXTRA), region(words, scratch, PLACES)
    terms, depth = as_ints(region(words, scratch, TAPS)), share.channels * taps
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
                            tiles = add_products(
                                tiles, firsts, seconds, load(mask, cell, zero) > zero
                            )
                    add_totals(sums, (group * height + first) * pitch + term, pitch, tiles)

    whole = problem.channels * taps
    first_filter = (share.part * problem.groups + share.group) * problem.filters + share.filter
    to = first_filter * whole + share.channel * taps
    steps, pitches = (0, 0, height * pitch, pitch, 1), (0, 0, problem.filters * whole, whole, 1)
    trips = 1, 1, share.groups, share.filters, depth
    copy_box(sums, 0, steps, aligned(raw, scratch), to, pitches, trips)
    return 0
