"""Add up partial sums, in a fixed order, so that the thread count cannot change a result."""

from typing import NamedTuple

from .._backend import Array
from .._geometry.arguments import Triple
from .._geometry.dtypes import computed_as
from .._geometry.rounding import ceil_div
from .memory.copy import copy_box
from .runtime.jobs import Job, read_plan, region
from .runtime.program import launch
from .simd.buffers import Buffer, as_doubles, clear, keep_loops
from .simd.vectors import lanes, load, store, zeros
from .sizes import SINGLE_TERMS, STREAM_CELLS, even_block


class Totals(NamedTuple):
    """Partial sums of shape `(parts, groups, rows, pitch)`, of which `columns` a row count."""

    parts: int
    groups: int
    rows: int
    columns: int
    pitch: int
    out_steps: Triple


class TotalsPlan(NamedTuple):
    totals: Totals
    group_block: int
    row_block: int


def add_parts(task: int, scratch: Buffer, partials: Buffer, out: Buffer) -> int:
    """Overwrite some rows of `out`."""
    keep_loops()
    plan = read_plan(scratch, TotalsPlan)
    parts, groups, rows, columns, pitch, steps = plan.totals
    group, row = divmod(task, ceil_div(rows, plan.row_block))
    group, row = group * plan.group_block, row * plan.row_block
    trips = 1, 1, min(plan.group_block, groups - group), min(plan.row_block, rows - row), columns
    sums, rounded = as_doubles(region(scratch, 0)), region(scratch, 1)
    like, first, count = zeros(sums, 2), (group * rows + row) * pitch, trips[2] * trips[3] * pitch
    size = groups * rows * pitch
    to, pitches = group * steps[0] + row * steps[1], (0, 0, steps[0], steps[1], steps[2])
    if parts == 1:
        copy_box(partials, first, (0, 0, trips[3] * pitch, pitch, 1), out, to, pitches, trips)
        return 0
    clear(sums, 0, count + lanes(like))
    for n in range(0, count, lanes(like)):  # the workspace has room for a last vector's excess
        for block in range(0, parts, SINGLE_TERMS):
            vector = like
            for part in range(block, min(block + SINGLE_TERMS, parts)):
                vector = vector + load(partials, part * size + first + n, like)
            store(sums, n, load(sums, n, like) + vector)
        store(rounded, n, load(sums, n, like))
    copy_box(rounded, 0, (0, 0, trips[3] * pitch, pitch, 1), out, to, pitches, trips)
    return 0


def add_up(partials: Array, out: Array, totals: Totals) -> None:
    """Sum the parts of a workspace into `out`."""
    rows = even_block(
        totals.rows, max(STREAM_CELLS // 4 // totals.pitch, 64 if totals.parts == 1 else 16)
    )
    most = STREAM_CELLS // 4 // (rows * totals.pitch) if rows == totals.rows else 1
    groups = even_block(totals.groups, most)
    tasks = ceil_div(totals.groups, groups) * ceil_div(totals.rows, rows)
    cycles = (totals.parts + 2) * totals.groups * totals.rows * totals.pitch // 2
    nbytes = 8 * (groups * rows * totals.pitch + 32) * (totals.parts > 1)
    job = Job(tasks, cycles, computed_as(out.dtype), (nbytes, nbytes))
    launch(add_parts, job, TotalsPlan(totals, groups, rows), partials, out)
