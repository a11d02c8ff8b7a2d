"""What the plans of all paths share."""

from typing import NamedTuple

from ...._geometry.correlation import Correlation, Walks, results_of, taps_of
from ...._geometry.portable import ceil_div, portable
from ...._geometry.shapes import volume
from ...jit import VECTOR_BYTES
from ...sizes import DOUBLE_TERMS, LEAST_TASKS, PARTIALS_BYTES, SINGLE_TERMS, TILE_ROWS
from ...staging import Staging

# The scratch regions of every path
STAGED, TAPS, PLACES, SUMS, EXTRA, POINTS, PRODUCTS = range(7)

_TASK_CYCLES = 50_000  # less is not worth a task of its own


class ConvPlan(NamedTuple):
    """For Winograd, the results of `problem` are tiles, and `pixels` is the true correlation."""

    problem: Correlation
    pixels: Walks
    staging: Staging
    group_block: int
    channel_block: int
    filter_block: int
    pitch: int  # of a row of `SUMS`, or of a point of `POINTS`
    parts: int  # of a weight gradient's boxes


@portable
def cycles_of(problem: Correlation, item: int) -> int:
    results = problem.batch * problem.groups * problem.filters * volume(results_of(problem.walks))
    return results * (problem.channels * taps_of(problem.walks) + 8) * item // VECTOR_BYTES // 2


@portable
def share_out(problem: Correlation, item: int, wanted: int, others: int) -> int:
    """Lower the results `wanted` in a box until, with `others` splits, all threads have tasks."""
    tasks = max(min(LEAST_TASKS, cycles_of(problem, item) // _TASK_CYCLES) // others, 1)
    return min(
        wanted, max(problem.batch * volume(results_of(problem.walks)) // tasks, 8 * TILE_ROWS)
    )


@portable
def cells_a_result(walks: Walks) -> int:
    cells = 1
    for walk in walks:
        cells *= min(walk.stride, walk.taps)
    return cells


@portable
def part_count(problem: Correlation, boxes: int, others: int, item: int) -> int:
    """Into how many partial sums a weight gradient's boxes go."""
    nbytes = problem.groups * problem.filters * problem.channels * taps_of(problem.walks) * item
    pixels = problem.batch * volume(results_of(problem.walks))
    wanted = min(
        ceil_div(LEAST_TASKS, others),
        PARTIALS_BYTES // nbytes,
        pixels // (128 if problem.channels == 1 else 1024),
    )
    wanted = min(wanted, cycles_of(problem, item) // _TASK_CYCLES, boxes)
    return max(wanted, ceil_div(boxes, SINGLE_TERMS if item == 4 else 2 * DOUBLE_TERMS))
