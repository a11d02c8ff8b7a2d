"""How a normalisation is cut into boxes, and which stages one launch runs on each."""

import math
from typing import NamedTuple

from ..._geometry.norms import Norm
from ..._geometry.rounding import ceil_div, round_up
from ..._jit.compiler import inlined
from ..sizes import KB, LEAST_TASKS, STREAM_CELLS, even_block, take_block

# Stages, as bits. Each sum goes over the cells, and is then settled into the table of statistics.
SUM, SETTLE, SUM_AGAIN, SETTLE_AGAIN, SUM_GRADS, SETTLE_GRADS, WRITE_Y, WRITE_GRADS = (
    1 << n for n in range(8)
)
SETTLING = SETTLE | SETTLE_AGAIN | SETTLE_GRADS

TERMS = 32  # that a lane adds up before they move to float64
_LINES = 16  # with half as many, 5% slower
_AHEAD = 512  # cells. Without prefetching, 30% slower.
_CACHED_CELLS = 256 * KB  # of a box that the second-level cache keeps from stage to stage
_MOST_CELLS = 4096 * KB  # of any box
_LEAST_RUN = 128  # neighbouring cells, for the processor's prefetcher
_MOST_COLUMNS = 1 * KB  # whose factors stay in the first-level cache


class NormPlan(NamedTuple):
    """A box has a block each of the channels, rows and cells of one sample.

    A *part* is one choice of rows and cells. With `fold` above 0, vectors go across the channels,
    and so many rows make one line. Otherwise they go along each channel's cells.
    """

    norm: Norm
    stages: int
    channel_block: int
    row_block: int
    cell_block: int
    parts: int
    fold: int
    lines: int  # or rows, that are read side by side and share one load of their factors
    ahead: int  # how far on cells are prefetched


class Box(NamedTuple):
    sample: int
    part: int
    channel: int  # its first
    channels: int
    at: int  # its first cell
    rows: int
    cells: int


@inlined
def box_of(plan: NormPlan, task: int) -> Box:
    norm = plan.norm
    rest, channel, channels = take_block(task, norm.channels, plan.channel_block)
    sample, part = divmod(rest, plan.parts if plan.stages & ~SETTLING else 1)
    rest, cell, cells = take_block(part, norm.cells, plan.cell_block)
    _, row, rows = take_block(rest, norm.rows, plan.row_block)
    at = ((sample * norm.rows + row) * norm.channels + channel) * norm.cells + cell
    return Box(sample, part, channel, channels, at, rows, cells)


def _fold(width: int, rows: int, lanes: int) -> int:
    """Lines of whole vectors if there are rows enough to repay setting them up."""
    whole = lanes // math.gcd(width, lanes)
    fits = rows >= 32 * whole and width * whole <= _MOST_COLUMNS
    return whole if fits else max(min(lanes // width, rows), 1)


def plan_boxes(norm: Norm, lanes: int) -> NormPlan:
    """With one part if it can, since one task then runs all stages while its box is cached."""
    samples, rows, channels, cells, group = norm[:5]
    by_columns, size = cells < lanes, samples * rows * channels * cells
    unit = math.lcm(group, lanes // math.gcd(cells, lanes)) if by_columns else group
    wanted = max(ceil_div(STREAM_CELLS, rows * cells), ceil_div(_LEAST_RUN, cells))
    wanted = min(wanted, _MOST_COLUMNS // (cells if by_columns else 1))
    block = min(round_up(max(wanted, 1), unit), channels)
    box, boxes = block * rows * cells, samples * ceil_div(channels, block)
    is_shared = boxes >= (LEAST_TASKS // 4 if box <= _CACHED_CELLS else LEAST_TASKS)
    row_block, cell_block = rows, cells
    if box > _MOST_CELLS or not (is_shared or size <= 4 * STREAM_CELLS):
        if by_columns:
            block = min(round_up(even_block(channels, _MOST_COLUMNS // cells), unit), channels)
        most = min(max(size // (2 * LEAST_TASKS), STREAM_CELLS), _CACHED_CELLS) // block
        cell_block = cells if by_columns else min(round_up(even_block(cells, most), lanes), cells)
        row_block = even_block(rows, max(most // cell_block, 64 * by_columns))
    fold = _fold(channels * cells, row_block, lanes) if block == channels else 1
    parts = ceil_div(rows, row_block) * ceil_div(cells, cell_block)
    lines, ahead = min(max(TERMS * lanes // cell_block, 1), _LINES), _AHEAD
    if by_columns:
        pitch = fold * channels * cells
        lines = TERMS if pitch <= lanes else _LINES
        ahead = round_up(_AHEAD, lines * pitch)
    return NormPlan(norm, 0, block, row_block, cell_block, parts, fold * by_columns, lines, ahead)
