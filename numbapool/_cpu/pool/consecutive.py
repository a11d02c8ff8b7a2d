"""Sums of windows that are each one run of memory, as in global average pooling."""

from typing import NamedTuple

from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import ceil_div
from ..._jit.compiler import inlined
from ..runtime.jobs import Job, read_plan
from ..simd.buffers import Buffer, keep_loops, stack_ints
from ..simd.spaced import lane_numbers
from ..simd.vectors import Vector, lanes_like, load, splat, store, total, where, zero_lanes
from ..sizes import DIRECT_LANES, SINGLE_TERMS, STREAM_CELLS
from .overflow import guard_of, shrunk, verdict
from .reductions import Reduction, for_indices

_STRETCH = SINGLE_TERMS * DIRECT_LANES


class ConsecutivePlan(NamedTuple):
    windows: int
    cells: int  # in a window: at least a vector
    task_windows: int
    divisor: int
    second_scale: float = 1.0


@inlined
def _added(sums: Vector, x: Buffer, at: int, end: int, scale: float) -> Vector:
    while at < end:
        sums, at = sums + shrunk(load(x, at, sums), scale), at + DIRECT_LANES
    return sums


def sum_consecutive(task: int, scratch: Buffer, x: Buffer, out: Buffer, variant: Reduction) -> int:
    """Overwrite some windows of `out`. The last vector overlaps, so its first lanes are masked."""
    plan, zero = read_plan(scratch, ConsecutivePlan), zero_lanes(scratch, DIRECT_LANES)
    last, numbers = plan.cells - DIRECT_LANES, lanes_like(zero, for_indices(scratch, variant))
    repeated = lane_numbers((0,), numbers) < splat(-plan.cells % DIRECT_LANES, numbers)
    guard = guard_of(scratch, plan.second_scale, stack_ints(1))
    first, scale, poison = task * plan.task_windows, guard.scale, 0.0
    for window in range(first, min(first + plan.task_windows, plan.windows)):
        at, end, earlier = window * plan.cells, window * plan.cells + last, 0.0
        sums = where(repeated, zero, shrunk(load(x, end, zero), scale))
        while end - at > _STRETCH:
            at, earlier = at + _STRETCH, earlier + total(_added(zero, x, at, at + _STRETCH, scale))
        whole = earlier + total(_added(sums, x, at, end, scale))
        out[window], poison = whole / (plan.divisor * scale), poison + (whole - whole)
    guard.alarm[0] = poison != 0
    return verdict(guard, plan.second_scale)


def spread_consecutive(task: int, scratch: Buffer, grad: Buffer, out: Buffer, _: Reduction) -> int:
    """Overwrite the cells of some windows."""
    keep_loops()
    plan, zero = read_plan(scratch, ConsecutivePlan), zero_lanes(scratch, DIRECT_LANES)
    last, first = plan.cells - DIRECT_LANES, task * plan.task_windows
    for window in range(first, min(first + plan.task_windows, plan.windows)):
        at, share = window * plan.cells, splat(grad[window], zero) / splat(plan.divisor, zero)
        for cell in range(0, last, DIRECT_LANES):
            store(out, at + cell, share)
        store(out, at + last, share)
    return 0


def plan_consecutive(
    windows: int, cells: int, work: Dtype, divisor: int
) -> tuple[Job, ConsecutivePlan]:
    block = ceil_div(2 * STREAM_CELLS, cells)
    job = Job(ceil_div(windows, block), windows * cells // 3, work, variant=Reduction(sums=True))
    return job, ConsecutivePlan(windows, cells, block, divisor)
