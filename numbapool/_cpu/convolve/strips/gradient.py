"""The weight gradient's kernel."""

from ...._jit.compiler import inlined
from ...memory.copy import copy_box
from ...memory.staging import Box, box_at
from ...runtime.jobs import count_to, read_plan, region
from ...simd.buffers import Buffer, clear, keep_loops, length, prefetch_element
from ...simd.lines import add_line_gradient, row_of
from ...simd.tiles import Row, Tile, add_rows, add_totals, shifted, store_rows, tile_of
from ...simd.vectors import Vector, lanes, load, load_some
from ..tasks import SUMS, share_of
from .reading import (
    Axes,
    Filter,
    Strip,
    StripPlan,
    axes_of,
    columns_under,
    line_of,
    lines_under,
    open_strip,
    places_of,
    strip_sides,
    zero_of,
)


@inlined
def _add_step(
    tile: Tile,
    grads: Row,
    low: int,
    high: int,
    strip: Strip,
    newest: int,
    ahead: int,
    variant: Filter,
) -> Tile:
    """The lines at which the newest result's window starts. Of `grads`, `low` to `high` exist."""
    stride, line = count_to(variant, "stride"), newest * variant.stride
    if strip.low <= line < strip.high:
        cells = line_of(strip, line, ahead, grads[0], variant)
        tile = add_line_gradient(tile, grads, low, high, cells, stride, 0)
    if len(stride) > 1 and strip.low <= line + 1 < strip.high:
        cells = line_of(strip, line + 1, ahead, grads[0], variant)
        tile = add_line_gradient(tile, grads, low, high, cells, stride, 1)
    return tile


@inlined
def _add_strip(
    tile: Tile,
    strip: Strip,
    grad: Buffer,
    at: int,
    count: int,
    axes: Axes,
    plan: StripPlan,
    zero: Vector,
    variant: Filter,
) -> Tile:
    grads, early = row_of(zero, count_to(variant, "in_flight")), variant.in_flight - 1
    for newest in range(axes.length + early):
        value = zero
        if newest < axes.length:
            prefetch_element(grad, at + plan.results_ahead)
            is_full = count == lanes(zero)
            value = load(grad, at, zero) if is_full else load_some(grad, at, count, zero)
        grads, at = shifted(grads, value), at + axes.along.result_step
        if early <= newest < axes.length:  # the constants spare this loop all tests
            tile = _add_step(tile, grads, 0, early + 1, strip, newest, plan.ahead, variant)
        else:
            low, high = early - newest, early - newest + axes.length
            tile = _add_step(tile, grads, low, high, strip, newest, plan.ahead, variant)
    return tile


@inlined
def _box_sums(
    scratch: Buffer, x: Buffer, grad: Buffer, box: Box, group: int, variant: Filter
) -> Tile:
    """Each tap's sums over a box, lane by lane."""
    plan, zero = read_plan(scratch, StripPlan), zero_of(scratch, variant)
    axes, (width, depth) = axes_of(plan.conv.problem, box, variant), strip_sides(zero, variant)
    lines, end = lines_under(axes, variant), axes.first_across + axes.breadth
    tile = tile_of(zero, count_to(variant, "lines"), count_to(variant, "taps"))
    for d in range(box.counts[0]):
        plane, corner = places_of(plan.conv.problem, box, axes, d, group)
        for place in range(axes.first_across, end, width):
            count, columns = min(end - place, width) * depth, columns_under(axes, place, variant)
            strip = open_strip(scratch, x, plane, axes, lines, columns, count, zero, variant)
            at = corner + place * axes.across.result_step
            tile = _add_strip(tile, strip, grad, at, count, axes, plan, zero, variant)
    return tile


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer, variant: Filter
) -> int:
    """Overwrite a block of one part's `(groups, *taps)` partial sums."""
    keep_loops()
    plan, sums = read_plan(scratch, StripPlan).conv, region(scratch, SUMS)
    share, depth = share_of(plan, task, 1, 1), strip_sides(zero_of(scratch, variant), variant)[1]
    size, pitch = variant.lines * variant.taps, variant.taps * depth
    clear(sums, 0, length(sums))
    for number in range(share.first_box, share.end_box):
        box = box_at(plan.problem.walks, plan.staging, number)
        for own in range(0, share.groups, depth):
            group = share.group + min(own, share.groups - depth)  # last vectors overlap
            tile = _box_sums(scratch, x, grad, box, group, variant)
            if variant.is_planar:
                add_totals(sums, own * size, pitch, tile)
            else:
                store_rows(sums, own * size, pitch, add_rows(tile, sums, own * size, pitch))

    first = share.part * plan.problem.groups + share.group
    if variant.is_planar:
        for n in range(share.groups * size):
            partials[first * size + n] = sums[n]
        return 0
    steps, pitches = (0, 0, pitch, depth, 1), (0, 0, 1, variant.lines, size)
    trips = 1, 1, variant.lines, variant.taps, depth
    for own in range(0, share.groups, depth):
        to = (first + min(own, share.groups - depth)) * size
        copy_box(sums, own * size, steps, partials, to, pitches, trips)
    return 0
