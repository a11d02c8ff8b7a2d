"""Choose the size of one term's tiles, and cut them into tasks."""

import functools
import itertools
import math
from typing import Any

import numpy as np

from ...._geometry.arguments import Triple
from ...._geometry.axes import each_axis
from ...._geometry.correlation import LOCAL_TRANSFORMS, Correlation, Walk
from ...._geometry.dtypes import FLOAT32, FLOAT64, Dtype
from ...._geometry.rounding import ceil_div
from ...._geometry.shapes import volume
from ...runtime.jobs import Job
from ...sizes import (
    KB,
    LEAST_TASKS,
    PARTIALS_BYTES,
    TASK_BYTES,
    TASK_CYCLES,
    TRANSFORMED_BYTES,
    even_block,
    lanes_of,
)
from ..locality import bits_of
from ..tasks import LAUNCH_CYCLES
from .direct import BATCH_BYTES, vectors_of
from .tiles import Accuracy, TilePlan, interleaved
from .transform import FINE_TURNS, Grid
from .weights import packed_sizes

_LEAST_SIDE, _LEAST_SIGNAL = 16, 256
_CACHED_BYTES = 512 * KB  # of a pair
_LEVEL_CYCLES, _VECTOR_CYCLES = 2.2, 20.0  # for a vector of a pair: for each halving, and once
_PAIR_CYCLES, _ROW_CYCLES, _CELL_CYCLES = 2000, 20, 4
_SHARE_CYCLES = 4_000_000  # a task of direct sums, if that dwarfs staging its pair
_MOST_PAIRS = 64  # whose spectra are added one after another

# Of the greatest result that a pair's cells could give. On flat data, the worst that was found, a
# transform erred by 8.6 of these in weak windows, and by 11.5 in strong ones.
_ROUNDINGS = 12
_ALLOWED = {FLOAT32: 1e-4, FLOAT64: 1e-12}
_LIMITS = {FLOAT32: 2.0**40, FLOAT64: 2.0**332}


def _walks(problem: Correlation) -> Any:
    return tuple(sorted(problem.walks, key=lambda walk: walk.taps > 1))


def _tiles(walk: Walk, side: int) -> int:
    if walk.taps == 1:
        return 1
    each = ceil_div(ceil_div(walk.results, interleaved(walk)), side - walk.taps + 1)
    return each * min(interleaved(walk), walk.results)


def _counts(problem: Correlation, sides: Triple) -> tuple[int, int, int]:
    """Of planes, of the pairs in each, and of filters."""
    walks = _walks(problem)
    planes = problem.batch * problem.groups * math.prod(w.results for w in walks if w.taps == 1)
    return (
        planes,
        ceil_div(math.prod(map(_tiles, walks, sides)), 2),
        1 if problem.bare else problem.groups,
    )


def _pair_cycles(work: Dtype, sides: Triple) -> float:
    size = volume(sides)
    each = _LEVEL_CYCLES * size.bit_length() + _VECTOR_CYCLES + 8 * (sides[1] == 1)
    crowding = max(2 * size * work.itemsize / _CACHED_BYTES, 1) ** 0.35
    return (
        2 * size / lanes_of(work) * each * crowding
        + 4 * size // sides[2] * _ROW_CYCLES
        + _PAIR_CYCLES
    )


def _cost(problem: Correlation, work: Dtype, weights: bool, sides: Triple) -> float:
    (planes, pairs, filters), across = _counts(problem, sides), _walks(problem)[2]
    each = _pair_cycles(work, sides)
    is_spaced = across.source_step * across.dilation != 1
    moving = _CELL_CYCLES * volume(sides) * is_spaced
    once = 0 if problem.kept else (filters + 1) * each + 2 * LAUNCH_CYCLES
    return planes * pairs * (each * (1.3 if weights else 1) + moving) + once + LAUNCH_CYCLES


@functools.lru_cache(64)
def sides_of(problem: Correlation, work: Dtype, weights: bool) -> Triple | None:
    walks = _walks(problem)

    def choices(walk: Walk) -> list[int]:
        least = max(walk.taps, _LEAST_SIDE if walks[1].taps > 1 else _LEAST_SIGNAL)
        return [1 << (least - 1).bit_length() + n for n in range(6)] if walk.taps > 1 else [1]

    def fits(sides: Any) -> bool:
        nbytes = 2 * volume(sides) * work.itemsize
        return nbytes <= TASK_BYTES and nbytes * _counts(problem, sides)[2] <= TRANSFORMED_BYTES

    every: Any = filter(fits, itertools.product(*map(choices, walks)))
    return min(every, key=functools.partial(_cost, problem, work, weights), default=None)


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    sides: Any = sides_of(problem, work, weights)
    return _cost(problem, work, weights, sides)


def plan_tiles(problem: Correlation, work: Dtype, weights: bool) -> TilePlan:
    sides: Any = sides_of(problem, work, weights)
    walks, size, rows = _walks(problem), volume(sides), 1 << sides[2].bit_length() // 2
    shape = (1, rows, size // rows) if sides[1] == 1 else sides
    grid = Grid(shape, size, max(shape), sides[1] == 1)
    taps, tiles = each_axis(lambda w: w.taps, walks), each_axis(_tiles, walks, sides)
    (planes, pairs, filters), cycles = _counts(problem, sides), _pair_cycles(work, sides)
    block = max(int(200_000 / cycles), 1)
    if weights:
        units = planes // filters * pairs
        most = min(_MOST_PAIRS, max(int(TASK_CYCLES / cycles), 1))
        block = even_block(units, min(most, ceil_div(units * filters, LEAST_TASKS // 2)))
    exact = 2.0 ** (np.finfo(work).nmant + 1)
    plan = TilePlan(
        problem._replace(walks=walks), grid, sides, taps, tiles, planes, pairs, filters, block,
        bits_of(work, 1), _LIMITS[work], problem.transforms == LOCAL_TRANSFORMS,
        Accuracy(_ROUNDINGS / exact, _ALLOWED[work], exact), cycles, _group(sides, taps, work), 1,
    )  # fmt: skip
    return plan._replace(shares=ceil_div(_direct_cycles(plan, work), max(_SHARE_CYCLES, 16 * size)))


def _group(sides: Triple, taps: Triple, work: Dtype) -> Triple:
    """About a quarter of a window along each axis, but enough cells to be worth a bound."""
    least = {1: (1, 1, 256), 2: (1, 16, 16), 3: (4, 4, 16)}[sum(side > 1 for side in sides)]
    least = *least[:2], max(least[2], 2 * lanes_of(work))
    return each_axis(
        lambda side, n, low: min(max(1 << (n // 8).bit_length(), low), side), sides, taps, least
    )


def _direct_cycles(plan: TilePlan, work: Dtype) -> int:
    """Of a pair that is all left to `direct`."""
    return 2 * volume(vectors_of(plan, lanes_of(work))) * volume(plan.taps)


def _pair_bytes(plan: TilePlan, work: Dtype) -> int:
    """A last run of vectors may read past it."""
    return (2 * plan.grid.apart + 8 * lanes_of(work)) * work.itemsize


def _job(plan: TilePlan, tasks: int, pairs: float, work: Dtype, *more: int) -> Job:
    """`more` are the bytes of the regions after the first two."""
    cycles = pairs * _pair_cycles(work, plan.sides)
    spare = 4 * plan.grid.roots * lanes_of(work) * work.itemsize
    return Job(tasks, int(cycles), work, (_pair_bytes(plan, work), spare, *more))


def roots_job(plan: TilePlan, work: Dtype) -> Job:
    tasks = 1 + plan.grid.is_folded * plan.grid.sides[1] // lanes_of(work)
    return Job(tasks, 40 * plan.grid.roots + 5 * packed_sizes(plan)[0], work, (16 * FINE_TURNS,))


def filters_job(plan: TilePlan, work: Dtype) -> Job:
    return _job(plan, plan.filters, plan.filters, work)


def results_job(plan: TilePlan, work: Dtype) -> Job:
    pairs, held = plan.planes * plan.pairs, _pair_bytes(plan, work)
    return _job(plan, ceil_div(pairs, plan.block), pairs, work, held, held, held)


def direct_job(plan: TilePlan, work: Dtype) -> Job:
    pairs = plan.planes * plan.pairs
    job = _job(plan, pairs * plan.shares, pairs, work, BATCH_BYTES)
    return job._replace(cycles=pairs * _direct_cycles(plan, work))


def gradient_jobs(plan: TilePlan, work: Dtype) -> list[Job]:
    """Several rounds, if there is no room for the partial sums of all tasks at once."""
    held, nbytes = _pair_bytes(plan, work), 8 * volume(plan.taps)
    parts = ceil_div(plan.planes // plan.filters * plan.pairs, plan.block)
    most = max(PARTIALS_BYTES // nbytes, LEAST_TASKS // 2) // plan.filters
    each = even_block(parts, most)
    counts = (min(each, parts - first) * plan.filters for first in range(0, parts, each))
    return [_job(plan, n, n * plan.block, work, held, held, 2 * nbytes) for n in counts]
