"""One value a channel: summing an array down to it, and filling an array from it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._backend import Array
from .._geometry.dtypes import FLOAT64, UINT8, Dtype, bits_of, computed_as
from .._geometry.rounding import ceil_div
from .._geometry.spans import as_unsigned, empty, section
from .._geometry.windows import Planes
from .runtime.jobs import Job, read_plan, region
from .runtime.program import launch, workspace
from .simd.buffers import Buffer, clear, keep_loops, length
from .simd.vectors import lanes, load, splat, store, total, zeros
from .sizes import DOUBLE_TERMS, LEAST_TASKS, SINGLE_TERMS, STREAM_CELLS, even_block, stretch_of
from .totals import Totals, add_up


class ChannelPlan(NamedTuple):
    """Boxes of `(outer, cells, inner)`."""

    planes: Planes
    outer_block: int
    cell_block: int
    inner_block: int


class Number(NamedTuple):
    bits: int


def sum_box(task: int, scratch: Buffer, x: Buffer, partials: Buffer) -> int:
    """Overwrite the float64 partial sums of one box."""
    keep_loops()
    plan, like, sums = read_plan(scratch, ChannelPlan), zeros(scratch, 1), region(scratch, 0)
    outer, inner, cells = plan.planes.outer, plan.planes.inner, plan.planes.cells
    part, low = divmod(task, ceil_div(cells, plan.cell_block))
    first, start = divmod(part, ceil_div(inner, plan.inner_block))
    first, low, start = first * plan.outer_block, low * plan.cell_block, start * plan.inner_block
    end, count = min(first + plan.outer_block, outer), min(plan.cell_block, cells - low)
    stop, width = min(start + plan.inner_block, inner), lanes(like)
    to = part * cells + low
    clear(partials, to, count)
    if inner == 1:
        for block in range(first, end, SINGLE_TERMS):
            clear(sums, 0, count)
            for row in range(block, min(block + SINGLE_TERMS, end)):
                at = row * cells + low
                for n in range(0, count - width + 1, width):
                    store(sums, n, load(sums, n, like) + load(x, at + n, like))
                for n in range(count - count % width, count):
                    sums[n] += x[at + n]
            for n in range(count):
                partials[to + n] += sums[n]
        return 0
    wide = zeros(scratch, 4)
    for row in range(first, end):
        for n in range(count):
            at, sum_ = (row * cells + low + n) * inner + start, 0.0
            last = at + stop - start
            while last - at >= lanes(wide):
                vector = wide
                for _ in range(min((last - at) // lanes(wide), SINGLE_TERMS)):
                    vector, at = vector + load(x, at, wide), at + lanes(wide)
                sum_ += total(vector)
            for rest in range(at, last):
                sum_ += x[rest]
            partials[to + n] += sum_
    return 0


def fill_box(task: int, scratch: Buffer, values: Buffer, out: Buffer) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    planes, like = read_plan(scratch, Planes), zeros(out, 1)
    at, end = stretch_of(task, length(out))
    if length(values) == 0:
        clear(out, at, end - at)
        return 0
    row = at // planes.inner
    cell = row % planes.cells
    while at < end:
        stop, value = min((row + 1) * planes.inner, end), values[cell]
        while stop - at >= lanes(like):
            store(out, at, splat(value, like))
            at += lanes(like)
        for rest in range(at, stop):
            out[rest] = value
        at, row, cell = stop, row + 1, cell + 1 if cell + 1 < planes.cells else 0
    return 0


def write_number(task: int, scratch: Buffer, out: Buffer) -> int:
    out[0] = read_plan(scratch, Number).bits
    return 0


def channel_sum(x: Array, out: Array, planes: Planes) -> None:
    if x.size == 0:
        channel_fill(None, out, planes)
        return
    wanted = max(x.size // (2 * LEAST_TASKS), STREAM_CELLS)
    inner_block = even_block(planes.inner, min(wanted, DOUBLE_TERMS**2))
    cell_block = even_block(planes.cells, min(wanted // inner_block, STREAM_CELLS // 4))
    outer_block = even_block(planes.outer, wanted // (inner_block * cell_block))
    outer_block = min(outer_block, DOUBLE_TERMS * (SINGLE_TERMS if planes.inner == 1 else 1))
    parts = ceil_div(planes.outer, outer_block) * ceil_div(planes.inner, inner_block)
    tasks = parts * ceil_div(planes.cells, cell_block)
    job = Job(tasks, x.size // 2, computed_as(out.dtype), (8 * cell_block,))
    partials = workspace(parts * planes.cells, FLOAT64)
    launch(sum_box, job, ChannelPlan(planes, outer_block, cell_block, inner_block), x, partials)
    add_up(partials, out, Totals(parts, 1, planes.cells, 1, 1, (0, 1, 0)))


def channel_fill(values: Array | None, out: Array, planes: Planes) -> None:
    job = Job(ceil_div(out.size, STREAM_CELLS), out.size // 2, out.dtype)
    launch(fill_box, job, planes, values, out)


def scalars(values: Sequence[float], dtype: Dtype) -> Array:
    array = empty((len(values),), dtype)
    for n, value in enumerate(values):
        cell = as_unsigned(section(array, (n, n + 1)))
        launch(write_number, Job(1, 1, UINT8), Number(bits_of(value, dtype)), cell)
    return array


def scalar(value: float, dtype: Dtype) -> Array:
    return replace(scalars([value], dtype), shape=())
