"""Padding that repeats input cells, and its transpose."""

from typing import NamedTuple

from .._backend import Array
from .._geometry.axes import Axis
from .._geometry.padding import repeated_cell
from .._geometry.portable import ceil_div, portable, remembered
from .._geometry.windows import Window
from .jit import inlined, kernel
from .jobs import BYTE, DOUBLE, Job, Variant, read_plan, region, regions
from .launch import run
from .simd.buffers import Buffer, clear
from .sizes import STREAM_CELLS, even_block


class PadPlan(NamedTuple):
    """A task has `row_block` rows of the result, or a stretch of `width_block` cells of one."""

    window: Window
    mode: int
    rows: int
    row_block: int
    width: int
    width_block: int


@portable
def _padded(axis: Axis) -> int:
    return axis.before + axis.size + axis.after


@inlined
def _owned(plan: PadPlan, task: int) -> tuple[int, int, int, int]:
    row, low = divmod(task, ceil_div(plan.width, plan.width_block))
    row, low = row * plan.row_block, low * plan.width_block
    return row, min(row + plan.row_block, plan.rows), low, min(low + plan.width_block, plan.width)


@kernel
def pad_rows(task: int, words: Buffer, scratch: Buffer, x: Buffer, out: Buffer, _: Variant) -> int:
    """Overwrite some rows of the padded array."""
    plan = read_plan(words, PadPlan)
    (deep, down, across), inner = plan.window.axes, plan.window.inner
    first, end, low, high = _owned(plan, task)
    start, stop = max(low, across.before), min(high, across.before + across.size)
    for row in range(first, end):
        rest, h = divmod(row, _padded(down))
        plane, d = divmod(rest, _padded(deep))
        d = repeated_cell(d - deep.before, deep.size, plan.mode)
        h = repeated_cell(h - down.before, down.size, plan.mode)
        at, to = ((plane * deep.size + d) * down.size + h) * across.size, row * plan.width
        cell = low
        while cell < high:
            cells = stop - start if cell == start and start < stop else 1
            source = (at + repeated_cell(cell - across.before, across.size, plan.mode)) * inner
            for n in range(cells * inner):
                out[(to + cell) * inner + n] = x[source + n]
            cell += cells
    return 0


@inlined
def _copy_of(axis: Axis, cell: int, number: int, mode: int) -> int:
    """The `number`-th place of a padded axis that might repeat `cell`, or -1 if it does not."""
    if number == 0:
        return cell + axis.before
    place = number - 1 if number <= axis.before else number - 1 + axis.size
    return place if repeated_cell(place - axis.before, axis.size, mode) == cell else -1


@kernel
def unpad_rows(
    task: int, words: Buffer, scratch: Buffer, grad: Buffer, out: Buffer, _: Variant
) -> int:
    """Overwrite some rows with the sum of the padded cells that repeat them."""
    plan, sums = read_plan(words, PadPlan), region(words, scratch, 0)
    (deep, down, across), inner = plan.window.axes, plan.window.inner
    first, end, low, high = _owned(plan, task)
    count = (high - low) * inner
    for row in range(first, end):
        rest, h = divmod(row, down.size)
        plane, d = divmod(rest, deep.size)
        clear(sums, 0, count)
        for i in range(1 + deep.before + deep.after):
            slab = _copy_of(deep, d, i, plan.mode)
            for j in range(1 + down.before + down.after if slab >= 0 else 0):
                line = _copy_of(down, h, j, plan.mode)
                at = ((plane * _padded(deep) + slab) * _padded(down) + line) * _padded(across)
                for k in range(1 + across.before + across.after if line >= 0 else 0):
                    place = k - 1 if k <= across.before else k - 1 + across.size
                    place, cells = (place, 1) if k else (low + across.before, high - low)
                    cell = repeated_cell(place - across.before, across.size, plan.mode)
                    for n in range(cells * inner if low <= cell < high else 0):
                        sums[(cell - low) * inner + n] += grad[(at + place) * inner + n]
        for n in range(count):
            out[(row * plan.width + low) * inner + n] = sums[n]
    return 0


@remembered
def _plan(window: Window, mode: int, adjoint: bool) -> tuple[Job, PadPlan]:
    deep, down, across = window.axes
    rows = window.outer * (deep.size * down.size if adjoint else _padded(deep) * _padded(down))
    width = across.size if adjoint else _padded(across)
    cells = even_block(width, STREAM_CELLS // window.inner)
    block = even_block(rows, STREAM_CELLS // (cells * window.inner))
    tasks, cycles = ceil_div(rows, block) * ceil_div(width, cells), rows * width * window.inner
    ends = regions(8 * cells * window.inner if adjoint else 0)
    job = Job(tasks, cycles, DOUBLE if adjoint else BYTE, 0, ends)
    return job, PadPlan(window, mode, rows, block, width, cells)


@portable
def pad(x: Array, out: Array, window: Window, mode: int) -> None:
    if out.size:
        job, plan = _plan(window, mode, False)
        run(pad_rows, job, plan, x, out, None, None)


@portable
def pad_adjoint(grad: Array, out: Array, window: Window, mode: int) -> None:
    if out.size:
        job, plan = _plan(window, mode, True)
        run(unpad_rows, job, plan, grad, out, None, None)
