"""Batch and group normalisation, forward and backward, in one kernel of several stages.

Where a box holds its statistics whole, one task runs every stage on it, so the cells come from
memory once. Otherwise each stage is a launch, and the boxes' partial sums are added in order.
"""

from ..._backend import COPY, Array
from ..._geometry.dtypes import FLOAT64, Dtype, joint, precise
from ..._geometry.norms import CONSTANT, FOUND, Norm
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.spans import empty, section
from ..elementwise import combine
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_doubles, clear, keep_loops, length
from ..sizes import lanes_of
from .plan import (
    SETTLE,
    SETTLE_AGAIN,
    SETTLE_GRADS,
    SETTLING,
    SUM,
    SUM_AGAIN,
    SUM_GRADS,
    WRITE_GRADS,
    WRITE_Y,
    NormPlan,
    box_of,
    plan_boxes,
)
from .statistics import (
    join_parts,
    keep_totals,
    set_centres,
    set_factors,
    settle_grads,
    settle_moments,
)
from .sweeps import FACTOR_ROWS, REGISTERS, sum_cells, sum_grads, write_grads, write_y


def normalise_box(
    task: int,
    scratch: Buffer,
    x: Buffer,
    grad: Buffer,
    out: Buffer,
    affine: Buffer,
    table: Buffer,
    partials: Buffer,
) -> int:
    """Run the plan's stages on one box. It alone writes its part of the arrays and sums."""
    keep_loops()
    plan = read_plan(scratch, NormPlan)
    factors = region(scratch, 0)
    totals = as_doubles(region(scratch, 1))
    box, arrays, room = box_of(plan, task), (x, grad, out), length(totals) // 2
    if plan.stages & SUM:
        clear(factors, 0, room)
        clear(totals, 0, 2 * room)
        sum_cells(plan, box, arrays, factors, totals)
        keep_totals(plan, box, totals, partials)
    if plan.stages & SETTLE:
        join_parts(plan, box, partials)
        settle_moments(plan.norm, box, partials, table, factors, False)
    centres = as_doubles(region(scratch, 2))
    if plan.stages & (SUM_AGAIN | SETTLE_AGAIN) and set_centres(plan, box, table, centres, room):
        if plan.stages & SUM_AGAIN:
            clear(totals, 0, 2 * room)
            sum_cells(plan, box, arrays, centres, totals)
            keep_totals(plan, box, totals, partials)
        if plan.stages & SETTLE_AGAIN:
            join_parts(plan, box, partials)
            settle_moments(plan.norm, box, partials, table, factors, True)
    if plan.stages & SUM_GRADS:
        set_factors(plan, box, affine, table, factors)
        clear(totals, 0, 2 * room)
        sum_grads(plan, box, arrays, factors, totals)
        keep_totals(plan, box, totals, partials)
    if plan.stages & SETTLE_GRADS:
        join_parts(plan, box, partials)
        settle_grads(plan.norm, box, affine, partials, table, factors)
    if plan.stages & (WRITE_Y | WRITE_GRADS):
        set_factors(plan, box, affine, table, factors)
    if plan.stages & WRITE_Y:
        write_y(plan, box, arrays, factors, totals)
    if plan.stages & WRITE_GRADS:
        write_grads(plan, box, arrays, factors, totals)
    return 0


def _run(norm: Norm, work: Dtype, last: list[int], *arrays: Array | None) -> Array:
    """Find the statistics, and then run the `last` stages. Gives the partial sums."""
    lanes = REGISTERS * lanes_of(work)
    plan, channels = plan_boxes(norm, lanes), norm.samples * norm.channels
    stages = [SUM, SETTLE] * (norm.source == FOUND)
    stages += [SUM_AGAIN, SETTLE_AGAIN] * (norm.source != CONSTANT) + last
    room = round_up(plan.channel_block * max(plan.fold * norm.cells, 1) + lanes, 16)
    regions = FACTOR_ROWS * room * work.itemsize, 2 * room * 8, FACTOR_ROWS * room * 8
    partials = empty((plan.parts * 2 * channels,), FLOAT64)
    for bits in stages if plan.parts > 1 else [sum(stages)]:
        tasks = norm.samples * ceil_div(norm.channels, plan.channel_block)
        passes = (bits & ~SETTLING & ~SUM_AGAIN).bit_count()
        cycles = channels * (passes * norm.rows * norm.cells // 4 + 2 * plan.parts + 50)
        if bits == SUM_AGAIN:
            cycles = channels * norm.rows * norm.cells // 16
        job = Job(tasks * (plan.parts if bits & ~SETTLING else 1), cycles, work, regions)
        launch(normalise_box, job, plan._replace(stages=bits), *arrays, partials)
    return partials


def normalise(x: Array, affine: Array, table: Array, out: Array, norm: Norm) -> None:
    work = joint(precise(x.dtype), precise(out.dtype))
    _run(norm, work, [WRITE_Y], x, None, out, affine, table)


def normalise_backward(
    grad: Array, x: Array, affine: Array, table: Array, out: Array | None, sums: Array, norm: Norm
) -> None:
    work = joint(*(precise(array.dtype) for array in (x, grad, out or grad)))
    stages = [SUM_GRADS, SETTLE_GRADS, *[WRITE_GRADS] * bool(out)]
    first = section(_run(norm, work, stages, x, grad, out, affine, table), (0, sums.size))
    combine(first, first, sums, COPY)
