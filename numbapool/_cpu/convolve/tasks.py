"""What the paths share: their plan, how it is cut into tasks, and what a task number means."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._backend import ADD, Array, Finish
from ..._geometry.correlation import Correlation, Side, Walks, results_of, taps_of
from ..._geometry.dtypes import FLOAT32, FLOAT64, Dtype, precise
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import volume
from ..._geometry.spans import empty
from ..._jit.compiler import routine
from ..elementwise import combine
from ..memory.staging import Staging, box_count
from ..runtime.jobs import Job
from ..runtime.program import launch, workspace
from ..simd.buffers import Buffer, clear, length, section
from ..sizes import (
    DOUBLE_TERMS,
    LEAST_TASKS,
    NEAR_BYTES,
    PARTIALS_BYTES,
    SINGLE_TERMS,
    TASK_CYCLES,
    TILE_ROWS,
    lanes_of,
    take_block,
)
from ..totals import Totals, add_up
from .store import Bounds, bounds_of

# The scratch regions of every path
STAGED, TAPS, PLACES, SUMS, EXTRA, POINTS, PANEL = range(7)

# Costs are estimated cycles for one group, on a core that retires two vector multiply-adds a cycle.
# Their factors are rounded from a least-squares fit to each path's times on the sweep's shapes.
MOVE_CYCLES, _TURN_CYCLES = 8.0, 16.0  # to stage or store a vector, as it lies or transposed
_PACK_CYCLES = 16.0  # for a vector of weights
LAUNCH_CYCLES = 15_000.0
_LEAST_CYCLES = 15_000  # less is not worth a task of its own (0.99, 1.04)


class ConvPlan(NamedTuple):
    problem: Correlation
    staging: Staging
    group_block: int
    channel_block: int
    filter_block: int
    pitch: int  # of a row of `SUMS`, or of a point of `POINTS`
    parts: int = 0  # of a weight gradient's boxes, in each of its rounds
    rounds: int = 1
    round: int = 0
    bounds: Bounds = Bounds()
    direct: bool = False  # results go from registers straight to `out`
    streams: bool = False  # the packed weights come from afar, so they are prefetched
    packs: bool = False  # each task packs its own panel of weights, which stays in the cache
    boxes_first: bool = False  # neighbouring tasks share their filters, not their box


class Memo(NamedTuple):
    """What a worker's earlier tasks have left in its scratch."""

    has_taps: bool  # their table, which is the same for all tasks
    box: int  # which one is staged, for which group


class Layout(NamedTuple):
    """A path's plan for one direction and work dtype, and the bytes of its scratch regions."""

    plan: ConvPlan
    work: Dtype
    regions: tuple[int, ...]

    def job(self, cost: float, variant: Any = None) -> Job:
        plan, problem = self.plan, self.plan.problem
        tasks = box_count(problem, plan.staging) * ceil_div(problem.groups, plan.group_block)
        tasks *= ceil_div(problem.filters, plan.filter_block)
        if plan.parts:
            tasks = plan.parts * _splits(plan)
        return Job(tasks, int(cost * problem.groups), self.work, self.regions, variant)


def pixels_of(problem: Correlation) -> int:
    return problem.batch * volume(results_of(problem.walks))


def depth_of(problem: Correlation) -> int:
    """The terms of one result."""
    return problem.channels * taps_of(problem.walks)


def cells_a_result(walks: Walks) -> int:
    return math.prod(min(walk.stride, walk.taps) for walk in walks)


def moving_cycles(side: Side, across_channels: bool) -> float:
    """For a vector of a path whose vectors run `across_channels`, or else across the pixels."""
    return MOVE_CYCLES if (side.channel == 1) == across_channels else _TURN_CYCLES


def packing_cycles(problem: Correlation) -> float:
    """Weights that were kept must still come from memory."""
    return MOVE_CYCLES if problem.kept else _PACK_CYCLES


def _least_cycles(problem: Correlation, work: Dtype) -> int:
    results = problem.groups * problem.filters * pixels_of(problem)
    return results * (depth_of(problem) + 8) // lanes_of(work) // 2


def _splits(plan: ConvPlan) -> int:
    problem, blocks = plan.problem, (plan.group_block, plan.channel_block, plan.filter_block)
    return math.prod(map(ceil_div, (problem.groups, problem.channels, problem.filters), blocks))


def least_tasks(problem: Correlation, work: Dtype) -> int:
    """That a forward pass should be cut into."""
    most = min(LEAST_TASKS, _least_cycles(problem, work) // _LEAST_CYCLES)
    return 1 << max(most.bit_length() - 1, 0)


def short_enough(problem: Correlation, work: Dtype, wanted: int) -> int:
    """Lower the results `wanted` in a box, if its task could not be interrupted in time."""
    short = 2 * TASK_CYCLES * lanes_of(work) // (depth_of(problem) * min(problem.filters, 256))
    return min(wanted, max(short, 1))


def share_out(problem: Correlation, work: Dtype, wanted: int, others: int) -> int:
    """Lower the results `wanted` in a box for short tasks, and with `others` splits, enough."""
    tasks = max(least_tasks(problem, work) // others, 1)
    return min(short_enough(problem, work, wanted), max(pixels_of(problem) // tasks, 8 * TILE_ROWS))


def with_parts(
    plan: ConvPlan, problem: Correlation, work: Dtype, tasks: int = LEAST_TASKS
) -> ConvPlan:
    """Choose how many partial sums a weight gradient's boxes go into."""
    nbytes = problem.groups * problem.filters * depth_of(problem) * work.itemsize
    boxes, cycles = box_count(problem, plan.staging), _least_cycles(problem, work)
    wanted = min(
        ceil_div(max(tasks, cycles // TASK_CYCLES), _splits(plan)),
        PARTIALS_BYTES // nbytes,
        pixels_of(problem) // (128 if problem.channels == 1 else 1024),
        cycles // (3 * _LEAST_CYCLES),
        boxes,
    )
    longest = SINGLE_TERMS if work == FLOAT32 else 2 * DOUBLE_TERMS
    return plan._replace(parts=max(wanted, ceil_div(boxes, longest)))


def work_for(problem: Correlation, out: Array) -> Dtype:
    is_long = depth_of(problem) > SINGLE_TERMS**2  # too many blocks of terms for float32
    return FLOAT64 if is_long else precise(out.dtype)


def streams(plan: ConvPlan, packed: Array) -> bool:
    """Whether the weights are too many to stay in the cache, or too seldom used to get there."""
    boxes = box_count(plan.problem, plan.staging)
    return packed.nbytes > NEAR_BYTES * min(max(boxes // LEAST_TASKS, 1), 10)


def finishing(layout: Layout, finish: Finish) -> Layout:
    return layout._replace(plan=layout.plan._replace(bounds=bounds_of(finish)))


def for_weights(lay_out: Callable[..., Layout], problem: Correlation, out: Array) -> Layout:
    layout = lay_out(problem, precise(out.dtype))
    nbytes = 4 * problem.groups * problem.filters * depth_of(problem)
    if layout.plan.parts > max(2 * PARTIALS_BYTES // nbytes, 2):
        return lay_out(problem, FLOAT64)  # whose parts may be longer, so fewer
    return layout


def terms_of(out: Array, rounds: int, work: Dtype) -> Iterator[Array]:
    """An array for each round to overwrite. They are added up into `out`."""
    total, term = (empty(out.shape, dtype) for dtype in (FLOAT64, work))
    yield out if rounds == 1 else total
    for number in range(1, rounds):
        yield term
        combine(total, term, total if number + 1 < rounds else out, ADD)


def sum_parts(
    kernel: Callable[..., int],
    job: Job,
    plan: ConvPlan,
    arrays: tuple[Array, ...],
    totals: Totals,
    *more: Any,
) -> None:
    """Run a weight gradient's kernel on `x, grad, out`, with `more` after its plan.

    Where there is no room for enough parts to keep its tasks short, it takes several rounds.
    """
    (x, grad, out), most = arrays, box_count(plan.problem, plan.staging) // plan.parts
    rounds = min(ceil_div(job.cycles + 1, job.tasks * TASK_CYCLES), most)
    partials = workspace(totals.parts * totals.groups * totals.rows * totals.pitch, job.work)
    for number, term in enumerate(terms_of(out, rounds, job.work)):
        own = plan._replace(rounds=rounds, round=number), *more
        launch(kernel, job._replace(cycles=job.cycles // rounds), own, x, grad, partials)
        add_up(partials, term, totals)


class Share(NamedTuple):
    """A task's boxes, and the first and the number of its groups, channels and filters."""

    part: int
    first_box: int
    end_box: int
    group: int
    groups: int
    channel: int
    channels: int
    filter: int
    filters: int


@routine
def share_of(plan: ConvPlan, task: int, channel_block: int, filter_block: int) -> Share:
    """A forward task has one box; a weight gradient's has a part of them."""
    problem = plan.problem
    boxes = box_count(problem, plan.staging)
    parts = plan.parts if plan.parts else boxes
    if plan.boxes_first:
        task = task % boxes * ceil_div(problem.filters, filter_block) + task // boxes
    rest, first_filter, filters = take_block(task, problem.filters, filter_block)
    rest, channel, channels = take_block(rest, problem.channels, channel_block)
    if problem.source.channel == 1:  # neighbouring tasks read neighbouring memory
        part, group, groups = take_block(rest, problem.groups, plan.group_block)
    else:
        rest, part = divmod(rest, parts)
        _, group, groups = take_block(rest, problem.groups, plan.group_block)
    first, end = part, part + 1
    if plan.parts:
        own, every = plan.round * parts + part, plan.rounds * parts
        first, end = boxes * own // every, boxes * (own + 1) // every
    return Share(part, first, end, group, groups, channel, channels, first_filter, filters)


@routine
def bias_row(bias: Buffer, first: int, count: int, row: Buffer) -> Buffer:
    """`count` biases in `row`, followed by zeros; or an empty buffer if there is no bias."""
    if length(bias) == 0:
        return section(row, 0, 0)
    clear(row, 0, length(row))
    for n in range(count):
        row[n] = bias[first + n]
    return row
