"""Visit a box of windows one tap at a time, each tap as a flat run of scratch.

This serves what is not separable: scaled Lp pooling, `unfold` and `fold`. Their transposes run the
phases of `correlation.backward`, so every task owns its results.
"""

from typing import NamedTuple

from .._geometry.arguments import Triple
from .._geometry.correlation import Correlation, Walks, results_of, taps_of
from .._geometry.portable import ceil_div, remembered, round_up
from .._geometry.shapes import volume
from .compensated import two_sum
from .copy import Five, copy_box
from .fetch import fetch
from .jit import inlined, routine
from .jobs import ITEMSIZES, Job, regions
from .simd.buffers import Buffer, clear
from .simd.vectors import Vector, is_nan, load, store, where
from .sizes import TAPWISE_CELLS, even_block
from .staging import (
    Box,
    Staging,
    box_at,
    box_count,
    choose_blocks,
    plan_staging,
    result_place,
    row_major,
    tap_starts,
    with_channels,
)


class TapPlan(NamedTuple):
    problem: Correlation  # depthwise: its groups are the channels
    staging: Staging
    group_block: int
    exponent: float
    factor: float


class Patch(NamedTuple):
    """A task's box and channels, and the layout of their `cells` in a run."""

    box: Box
    channel: int
    cells: int
    pitches: Five
    trips: Five


@remembered
def plan_taps(
    problem: Correlation, work: int, variant: int, exponent: float, factor: float
) -> tuple[Job, TapPlan]:
    groups = even_block(problem.groups, 64) if problem.source.channel == 1 else 1
    blocks = choose_blocks(problem.walks, TAPWISE_CELLS // groups)
    groups = even_block(problem.groups, max(groups, TAPWISE_CELLS // volume(blocks)))
    staging = plan_staging(problem.walks, blocks, 1, 0, False)
    tasks = box_count(problem, staging) * ceil_div(problem.groups, groups)
    cycles = (
        problem.batch * problem.groups * volume(results_of(problem.walks)) * taps_of(problem.walks)
    )
    run = round_up(groups * volume(blocks) * ITEMSIZES[work], 64)
    job = Job(tasks, 2 * cycles, work, variant, regions(run, run, run, run, run))
    return job, TapPlan(problem, staging, groups, exponent, factor)


@routine
def patch_of(plan: TapPlan, task: int) -> Patch:
    problem = plan.problem
    number, channel = divmod(task, ceil_div(problem.groups, plan.group_block))
    box, channel = box_at(problem.walks, plan.staging, number), channel * plan.group_block
    channels = min(plan.group_block, problem.groups - channel)
    pitches = with_channels(volume(box.counts), row_major(box.counts, 1))
    if problem.result.channel == 1:
        pitches = with_channels(1, row_major(box.counts, channels))
    return Patch(
        box, channel, channels * volume(box.counts), pitches, with_channels(channels, box.counts)
    )


@inlined
def tap_at(walks: Walks, number: int) -> Triple:
    rest, w = divmod(number, walks[2].taps)
    return rest // walks[1].taps, rest % walks[1].taps, w


@routine
def fetch_tap(
    source: Buffer, offset: int, problem: Correlation, patch: Patch, tap: int, run: Buffer
) -> None:
    """Overwrite `run` with one tap of each window, or 0 where that is padding."""
    walks, side = problem.walks, problem.source
    at = offset + side.at + patch.box.image * side.image + patch.channel * side.channel
    steps = 0, side.channel, walks[0].stride, walks[1].stride, walks[2].stride
    clear(run, 0, patch.cells)
    starts = tap_starts(walks, patch.box.firsts, tap_at(walks, tap))
    fetch(source, at, walks, starts, steps, run, 0, patch.pitches, patch.trips)


@routine
def fetch_own(source: Buffer, problem: Correlation, patch: Patch, run: Buffer) -> None:
    """Overwrite `run` with the patch's cells of an array that is laid out like the result."""
    at, steps = result_place(problem, patch.box, patch.channel)
    copy_box(source, at, steps, run, 0, patch.pitches, patch.trips)


@routine
def put_own(run: Buffer, problem: Correlation, patch: Patch, out: Buffer, offset: int) -> None:
    to, pitches = result_place(problem, patch.box, patch.channel)
    copy_box(run, 0, patch.pitches, out, to + offset, pitches, patch.trips)


@inlined
def add_term(sums: Buffer, errors: Buffer, at: int, term: Vector) -> None:
    """Add a vector to compensated sums."""
    both, lost = two_sum(load(sums, at, term), term)
    store(sums, at, both)
    store(errors, at, load(errors, at, term) + lost)


@inlined
def sum_at(sums: Buffer, errors: Buffer, at: int, like: Vector) -> Vector:
    rough, error = load(sums, at, like), load(errors, at, like)
    return where(is_nan(error), rough, rough + error)
