"""The weight gradient's kernel."""

from ...._jit.compiler import inlined
from ...memory.copy import copy_box
from ...memory.staging import box_at
from ...runtime.jobs import count_to, read_plan, region
from ...simd.buffers import Buffer, clear, keep_loops, length, prefetch_element
from ...simd.lines import add_line_gradient, moved_by, row_of
from ...simd.tiles import Row, Tile, add_rows, add_totals, shifted, store_rows, tile_of
from ...simd.vectors import Vector, lanes, load, load_some, zeros
from ..tasks import SUMS, share_of
from .reading import (
    Axes,
    Filter,
    Strip,
    StripPlan,
    axes_of,
    line_of,
    open_strip,
    result_at,
    source_at,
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
            value = (
                load(grad, at, zero) if count == lanes(zero) else load_some(grad, at, count, zero)
            )
        grads, at = shifted(grads, value), at + axes.along.result_step
        if early <= newest < axes.length:  # the constants spare this loop all tests
            tile = _add_step(tile, grads, 0, early + 1, strip, newest, plan.ahead, variant)
        else:
            low = early - newest
            tile = _add_step(
                tile, grads, low, low + axes.length, strip, newest, plan.ahead, variant
            )
    return tile


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer, variant: Filter
) -> int:
    """Overwrite a block of one part's `(groups, *taps)` partial sums."""
    keep_loops()
    plan, zero, sums = read_plan(scratch, StripPlan), zeros(scratch, 1), region(scratch, SUMS)
    conv, problem, share = plan.conv, plan.conv.problem, share_of(plan.conv, task, 1, 1)
    width, depth = (lanes(zero), 1) if variant.is_planar else (1, lanes(zero))
    size, pitch = variant.lines * variant.taps, variant.taps * depth
    clear(sums, 0, length(sums))
    for number in range(share.first_box, share.end_box):
        box = box_at(problem.walks, conv.staging, number)
        axes = axes_of(problem, box, variant)
        lines = (
            axes.along.origin + axes.first * variant.stride,
            (axes.length - 1) * variant.stride + variant.lines,
        )
        for own in range(0, share.groups, depth):
            group = share.group + min(own, share.groups - depth)  # last vectors overlap
            tile = tile_of(zero, count_to(variant, "lines"), count_to(variant, "taps"))
            for slice_ in range(box.firsts[0], box.firsts[0] + box.counts[0]):
                plane = source_at(problem, box.image, slice_, group)
                corner = (
                    result_at(problem, box.image, slice_, group)
                    + axes.first * axes.along.result_step
                )
                end = axes.first_across + axes.breadth
                for place in range(axes.first_across, end, width):
                    count = min(end - place, width) * depth
                    columns = moved_by(
                        axes.across.origin + place * variant.stride, count_to(variant, "taps")
                    )
                    strip = open_strip(
                        scratch, x, plane, axes, lines, columns, count, zero, variant
                    )
                    at = corner + place * axes.across.result_step
                    tile = _add_strip(tile, strip, grad, at, count, axes, plan, zero, variant)
            if variant.is_planar:
                add_totals(sums, own * size, pitch, tile)
            else:
                store_rows(sums, own * size, pitch, add_rows(tile, sums, own * size, pitch))

    first = share.part * problem.groups + share.group
    if variant.is_planar:
        for n in range(share.groups * size):
            partials[first * size + n] = sums[n]
        return 0
    for own in range(0, share.groups, depth):
        to, trips = (
            (first + min(own, share.groups - depth)) * size,
            (1, 1, variant.lines, variant.taps, depth),
        )
        copy_box(
            sums,
            own * size,
            (0, 0, pitch, depth, 1),
            partials,
            to,
            (0, 0, 1, variant.lines, size),
            trips,
        )
    return 0
