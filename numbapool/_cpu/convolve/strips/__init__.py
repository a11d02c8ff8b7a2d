"""Depthwise layers and bare filters of a few taps, in one pass over the arrays where they lie."""

import math
from collections.abc import Callable
from typing import Any

from ...._backend import Array, Finish
from ...._geometry.arguments import Triple
from ...._geometry.axes import each_axis
from ...._geometry.correlation import Correlation, results_of, taps_of
from ...._geometry.dtypes import Dtype, precise
from ...._geometry.padding import repeats
from ...._geometry.rounding import ceil_div, round_up
from ...._geometry.shapes import volume
from ...._geometry.spans import made_from
from ...._jit.target import HAS_MASKS
from ...memory.staging import in_place
from ...runtime.jobs import Job
from ...runtime.program import launch, workspace
from ...sizes import KB, SINGLE_TERMS, even_block, lanes_of
from ...totals import Totals
from ..depthwise.rows import pack_groups
from ..tasks import ConvPlan, Layout, finishing, for_weights, least_tasks, sum_parts, with_parts
from .gradient import weight_gradient_part
from .reading import Filter, StripPlan
from .results import correlate_strips, spread_strips

_SIDES = range(2, 8)  # of a filter. Each has kernels of its own.
_MOST_CELLS = 2**28  # along an axis, so that masks can be worked out in 32 bits
_BOX_BYTES = 64 * KB  # of one plane, or channels-last of a block of groups
_LEAST_LINES = 32  # of a strip, which starts with some lines that finish no result
_MOST_GROUPS = 256  # channels-last, in a block
_NEAR_BYTES = 128 * KB  # a larger box is prefetched within itself, this many bytes ahead:
_AHEAD_BYTES = 256

# For results and for weights: a multiply-add, a load, the rest of a step, and a strip's start
_CYCLES = (0.65, 0.45, 4.5, 35), (0.6, 0.4, 6, 60)
_SPILL_CYCLES = 0.8  # more for each of a gradient's sums that has no register
_NARROW_SHARE = 0.7  # of all that, in half a register
_COPY_CYCLES = 600  # of a strip on padding that repeats cells


def _is_planar(problem: Correlation) -> bool:
    return problem.walks[2].source_step == problem.walks[2].result_step == 1


def fits(problem: Correlation, work: Dtype) -> bool:
    deep, down, across = problem.walks
    if problem.channels > 1 or problem.filters > 1 or deep[:5] != (deep.size, deep.size, 1, 0, 1):
        return False
    if not (down.taps == across.taps in _SIDES and down.stride == across.stride <= 2):
        return False
    if any(
        w.dilation > 1 or max(w.size, w.results, abs(w.origin)) > _MOST_CELLS
        for w in (down, across)
    ):
        return False
    is_last = problem.source.channel == problem.result.channel == 1
    is_last &= problem.groups >= _variant(problem, work).lanes
    is_last &= not (problem.bare or repeats(problem.walks))
    return is_last or _is_planar(problem)


def _variant(problem: Correlation, work: Dtype, spreads: bool = False) -> Filter:
    """Half a register serves narrow planes, and a few groups."""
    across, is_planar, lanes = problem.walks[2], _is_planar(problem), lanes_of(work)
    side, stride = across.taps, across.stride
    width = ceil_div(across.results, 2) if spreads else across.results
    is_narrow = 2 * width <= lanes if is_planar else problem.groups < lanes
    spacing = stride if is_planar and not spreads else 1
    lanes = max(lanes // 2, 2) if is_narrow else lanes
    return Filter(side, side, stride, ceil_div(side, stride), spacing, is_planar, lanes)


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    (deep, down, across), variant = results_of(problem.walks), _variant(problem, work)
    lanes, taps, (product, load, step, start) = variant.lanes, variant.taps**2, _CYCLES[weights]
    strips, lines = (ceil_div(across, lanes), down) if variant.is_planar else (down / lanes, across)
    each = taps * product + variant.taps * variant.stride * variant.spacing * load + step
    each += weights * max(taps - (26 if HAS_MASKS else 10), 0) * _SPILL_CYCLES
    cycles = strips * ((lines + variant.in_flight - 1) * each + start + taps)
    if repeats(problem.walks):
        cycles += 2 * (strips + ceil_div(lines, _LEAST_LINES)) * _COPY_CYCLES
    return problem.batch * deep * cycles * (_NARROW_SHARE if lanes < lanes_of(work) else 1)


def spreading_cost(problem: Correlation, work: Dtype) -> float:
    """Of `spread`: that of a forward pass with a window on each pair of cells."""
    if problem.walks[2].stride != 2 or not fits(problem, work):
        return math.inf
    windows = (ceil_div(walk.size, 2) for walk in problem.walks[1:])
    down, across = (w._replace(results=n) for w, n in zip(problem.walks[1:], windows, strict=True))
    return cost(problem._replace(walks=(problem.walks[0], down, across)), work, False)


def _planar_box(problem: Correlation, cell: int, lanes: int) -> tuple[Triple, int]:
    """Its results, and the most groups in a block. No lane sums more than `SINGLE_TERMS` lines."""
    deep, down, across = results_of(problem.walks)
    height = even_block(down, min(max(_BOX_BYTES // (across * cell), _LEAST_LINES), SINGLE_TERMS))
    strips = even_block(ceil_div(across, lanes), SINGLE_TERMS // height)
    width = min(strips * lanes, across)
    slices = even_block(deep, SINGLE_TERMS // (strips * height))
    return (slices, height, width), max(2 * _BOX_BYTES // (slices * height * width * cell), 1)


def _last_box(problem: Correlation, cell: int) -> Triple:
    deep, down, across = results_of(problem.walks)
    width = even_block(across, SINGLE_TERMS // 2)
    row_bytes = width * min(problem.groups, _MOST_GROUPS) * cell
    rows = min(max(2 * _BOX_BYTES // row_bytes, 2), SINGLE_TERMS // width)
    height = even_block(down, rows)
    return even_block(deep, rows // height), height, width


def _lay_out(
    problem: Correlation, work: Dtype, weights: bool = True, spreads: bool = False
) -> Layout:
    variant = _variant(problem, work, spreads)
    lanes = variant.lanes
    cell = work.itemsize * (
        1 if spreads else variant.stride**2
    )  # the bytes that a result stands for
    if variant.is_planar:
        (blocks, most), unit = _planar_box(problem, cell, lanes), 1
        if not weights:  # whole rows, of one image if there are more planes in that
            most *= blocks[0] if problem.groups > 1 else 1
            width = even_block(problem.walks[2].results, 1024 * lanes)
            blocks = 1 if problem.groups > 1 else blocks[0], blocks[1], width
    else:
        blocks, most, unit = _last_box(problem, cell), _MOST_GROUPS, lanes
        blocks = blocks[0], round_up(blocks[1], 1 + spreads), blocks[2]
    staging = in_place(problem, blocks)
    splits = ceil_div(least_tasks(problem, work), problem.batch * volume(staging.boxes))
    groups = round_up(even_block(problem.groups, min(most, ceil_div(problem.groups, splits))), unit)
    while 0 < problem.groups % groups < unit:  # the last block fills a vector too
        groups += unit
    plan = ConvPlan(problem, staging, groups, 1, 1, problem.groups)
    copied = (2 * blocks[1] + variant.lines) * (2 * lanes + variant.taps) * variant.is_planar
    regions = 8 * copied, 0, 0, weights * groups * taps_of(problem.walks) * work.itemsize
    return Layout(with_parts(plan, problem, work) if weights else plan, work, regions)


def _with_prefetching(layout: Layout, spreads: bool = False) -> StripPlan:
    """A strip prefetches its like in the next plane or box. No processor foresees its steps."""
    plan, problem, item = layout.plan, layout.plan.problem, layout.work.itemsize
    down, height = problem.walks[1], plan.staging.blocks[1]
    if _is_planar(problem) and height >= down.results and problem.groups > 1:
        return StripPlan(plan, problem.source.channel, problem.result.channel)
    if _is_planar(problem) and height * down.source_step * item > _NEAR_BYTES:
        return StripPlan(plan, _AHEAD_BYTES // item, _AHEAD_BYTES // item)
    lines = height // down.stride if spreads else height * down.stride
    return StripPlan(plan, lines * down.source_step, height * down.result_step)


def _write(
    kernel: Callable[..., int],
    layout: Layout,
    cycles: float,
    arrays: tuple[Any, ...],
    finish: Finish,
) -> None:
    (x, weight, bias, out), problem, work = arrays, layout.plan.problem, layout.work
    spreads = kernel is spread_strips
    if not _is_planar(problem):
        packed = made_from(weight, workspace(problem.groups * taps_of(problem.walks), work))
        whole = layout.plan._replace(group_block=problem.groups)
        launch(pack_groups, Job(1, packed.size, work), whole, weight, packed)
        weight = packed
    job = layout.job(cycles, _variant(problem, work, spreads))
    plan = _with_prefetching(finishing(layout, finish), spreads)
    launch(kernel, job, plan, x, weight, bias, finish.add, out)


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    layout = _lay_out(problem, work := precise(out.dtype), weights=False)
    _write(correlate_strips, layout, cost(problem, work, False), (x, weight, bias, out), finish)


def spread(
    problem: Correlation, grad: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    """The input gradient of a forward `problem` whose stride is 2."""
    walks = each_axis(
        lambda w: w._replace(
            size=w.results, results=w.size, source_step=w.result_step, result_step=w.source_step
        ),
        problem.walks,
    )
    turned = problem._replace(walks=walks, source=problem.result, result=problem.source)
    layout = _lay_out(turned, work := precise(out.dtype), weights=False, spreads=True)
    _write(spread_strips, layout, spreading_cost(problem, work), (grad, weight, bias, out), finish)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout, taps = for_weights(_lay_out, problem, out), taps_of(problem.walks)
    parts, groups = layout.plan.parts, problem.groups
    parts, groups = (parts * groups, 1) if problem.bare else (parts, groups)
    job = layout.job(cost(problem, layout.work, True), _variant(problem, layout.work))
    totals = Totals(parts, groups, 1, taps, taps, (taps, 0, 1))
    ahead = _with_prefetching(layout)[1:]
    sum_parts(weight_gradient_part, job, layout.plan, (x, grad, out), totals, *ahead)
