"""The kernels that write strips: the forward pass, and the input gradient at a stride of 2."""

from typing import NamedTuple

from ...._jit.compiler import inlined
from ...memory.staging import box_at
from ...runtime.jobs import count_to, read_plan
from ...simd.buffers import Buffer, keep_loops, length, prefetch_element
from ...simd.lines import (
    add_line,
    interleaved,
    load_filters,
    row_of,
    splat_filter,
    spread_line,
    windows_of_pair,
)
from ...simd.tiles import Row, Tile, shifted, spaced_by, tile_of
from ...simd.vectors import Vector, clamped, lanes, load, load_some, splat, store, store_some
from ..tasks import ConvPlan, share_of
from .reading import (
    Axes,
    Filter,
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


class Target(NamedTuple):
    out: Buffer
    added: Buffer
    low: Vector
    high: Vector
    ahead: int


@inlined
def _target(plan: StripPlan, added: Buffer, out: Buffer, like: Vector) -> Target:
    low, high = plan.conv.bounds
    return Target(out, added, splat(low, like), splat(high, like), plan.results_ahead)


@inlined
def _put(target: Target, to: int, count: int, value: Vector) -> None:
    """Finish and store the first `count` lanes."""
    prefetch_element(target.out, to + target.ahead)
    if count >= lanes(value):
        value = value + load(target.added, to, value) if length(target.added) else value
        store(target.out, to, clamped(value, target.low, target.high))
    elif count > 0:
        value = value + load_some(target.added, to, count, value) if length(target.added) else value
        store_some(target.out, to, count, clamped(value, target.low, target.high))


@inlined
def _filter(
    plan: ConvPlan, axes: Axes, weight: Buffer, group: int, like: Vector, variant: Filter
) -> Tile:
    """Channels-last, `weight` is packed as `(*taps, groups)`."""
    lines, taps = count_to(variant, "lines"), count_to(variant, "taps")
    if variant.is_planar:
        at = plan.problem.weights.at + group * plan.problem.weights.group
        rows = spaced_by(axes.along.weight_step, lines)
        return splat_filter(weight, at, rows, spaced_by(axes.across.weight_step, taps), like)
    rows, columns = spaced_by(plan.pitch, lines), spaced_by(plan.pitch * variant.lines, taps)
    return load_filters(weight, group, rows, columns, like)


@inlined
def _bias(plan: ConvPlan, bias: Buffer, group: int, zero: Vector, variant: Filter) -> Vector:
    if length(bias) == 0:
        return zero
    if variant.is_planar:
        return splat(bias[0 if plan.problem.bare else group], zero)
    return load(bias, group, zero)


def correlate_strips(
    task: int,
    scratch: Buffer,
    x: Buffer,
    weight: Buffer,
    bias: Buffer,
    added: Buffer,
    out: Buffer,
    variant: Filter,
) -> int:
    """Overwrite one box of `out`, for a block of groups.

    Each line of cells is loaded once, and added to all the results whose windows have it.
    """
    keep_loops()
    plan, zero = read_plan(scratch, StripPlan), zero_of(scratch, variant)
    conv, problem, share = plan.conv, plan.conv.problem, share_of(plan.conv, task, 1, 1)
    box = box_at(problem.walks, conv.staging, share.first_box)
    axes, target = axes_of(problem, box, variant), _target(plan, added, out, zero)
    stride, early = count_to(variant, "stride"), variant.in_flight - 1
    (width, depth), lines = strip_sides(zero, variant), lines_under(axes, variant)
    count = min(axes.breadth, width) * depth
    for group in range(share.group, share.group + share.groups, depth):
        group = min(group, share.group + share.groups - depth)  # last vectors overlap
        start = _bias(conv, bias, group, zero, variant)
        for d in range(box.counts[0]):
            plane, corner = places_of(problem, box, axes, d, group)
            for place in range(0, axes.breadth, width):
                place = axes.first_across + max(min(place, axes.breadth - width), 0)
                columns = columns_under(axes, place, variant)
                strip = open_strip(scratch, x, plane, axes, lines, columns, count, zero, variant)
                weights = _filter(conv, axes, weight, group, zero, variant)
                sums = row_of(start, count_to(variant, "in_flight"))
                to = corner + place * axes.across.result_step
                for newest in range(axes.length + early):
                    line = newest * len(stride)
                    if strip.low <= line < strip.high:
                        cells = line_of(strip, line, plan.ahead, zero, variant)
                        sums = add_line(sums, weights, cells, stride, 0)
                    if len(stride) > 1 and strip.low <= line + 1 < strip.high:
                        cells = line_of(strip, line + 1, plan.ahead, zero, variant)
                        sums = add_line(sums, weights, cells, stride, 1)
                    if newest >= early:
                        _put(target, to, count, sums[0])
                        to += axes.along.result_step
                    sums = shifted(sums, start)
    return 0


@inlined
def _put_pair(
    target: Target,
    to: int,
    apart: int,
    counts: tuple[int, int],
    sums: Row,
    is_odd: int,
    variant: Filter,
) -> None:
    """`sums` are those of the even and the odd taps. If `is_odd`, the first cell has odd taps."""
    first, second = (sums[1], sums[0]) if is_odd else (sums[0], sums[1])
    if variant.is_planar:
        first, second = interleaved(first, second)
    _put(target, to, counts[0], first)
    _put(target, to + apart, counts[1], second)


def spread_strips(
    task: int,
    scratch: Buffer,
    grad: Buffer,
    weight: Buffer,
    bias: Buffer,
    added: Buffer,
    out: Buffer,
    variant: Filter,
) -> int:
    """Overwrite one box of an input gradient, for a block of groups: all four phases at once.

    Here a walk's results are the input's cells, and its source is `grad`. A line of that is added
    to all the lines under its window. It completes two of them, each two vectors wide.
    """
    keep_loops()
    plan, zero = read_plan(scratch, StripPlan), zero_of(scratch, variant)
    conv, problem, share = plan.conv, plan.conv.problem, share_of(plan.conv, task, 1, 1)
    box = box_at(problem.walks, conv.staging, share.first_box)
    axes, target = axes_of(problem, box, variant), _target(plan, added, out, zero)
    half, depth = strip_sides(zero, variant)
    width, step, full = 2 * half, axes.along.result_step, lanes(zero)
    counts = min(axes.breadth, width) * depth, min(axes.breadth, width) * depth - full
    apart = half * axes.across.result_step
    padded = axes.first - axes.along.origin  # the box's first line, counting the padding
    first = padded // 2 - (variant.in_flight - 1)
    lines = first, (padded + axes.length + 1) // 2 - first
    for group in range(share.group, share.group + share.groups, depth):
        group = min(group, share.group + share.groups - depth)  # last vectors overlap
        start = _bias(conv, bias, group, zero, variant)
        for d in range(box.counts[0]):
            plane, corner = places_of(problem, box, axes, d, group)
            for place in range(0, axes.breadth, width):
                place = axes.first_across + max(min(place, axes.breadth - width), 0)
                cell = place - axes.across.origin
                columns = windows_of_pair(cell, count_to(variant, "taps"))
                strip = open_strip(scratch, grad, plane, axes, lines, columns, full, zero, variant)
                weights = _filter(conv, axes, weight, group, zero, variant)
                sums = tile_of(start, count_to(variant, "lines"), (0, 1))
                for line in range(lines[1]):
                    if strip.low <= line < strip.high:
                        grads = line_of(strip, line, plan.ahead, zero, variant)
                        sums = spread_line(sums, weights, grads)
                    done = 2 * (first + line) - padded
                    to = corner + place * axes.across.result_step + done * step
                    if done >= 0:
                        _put_pair(target, to, apart, counts, sums[0], cell & 1, variant)
                    if 0 <= done + 1 < axes.length:
                        _put_pair(target, to + step, apart, counts, sums[1], cell & 1, variant)
                    sums = shifted(shifted(sums, (start, start)), (start, start))
    return 0
