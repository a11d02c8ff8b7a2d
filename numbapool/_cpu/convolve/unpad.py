"""The transpose of padding that repeats input cells, one box of the padded planes at a time."""

from typing import NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Triple
from ..._geometry.axes import Axis
from ..._geometry.padding import repeated_cell
from ..._geometry.portable import ceil_div, portable, remembered
from ..._geometry.windows import Window
from ..compensated import settled, two_sum
from ..jit import inlined, kernel
from ..jobs import DOUBLE, Job, Variant, read_plan, region, regions
from ..launch import run
from ..simd.buffers import Buffer, clear
from ..sizes import SINGLE_TERMS, STREAM_CELLS, even_block


class UnpadPlan(NamedTuple):
    """A task has `row_block` rows of the result, or a stretch of `width_block` cells of one."""

    window: Window
    mode: int
    lows: Triple  # of the box, among the padded cells
    sizes: Triple
    rows: int
    row_block: int
    width_block: int


@inlined
def _copy_of(axis: Axis, cell: int, number: int, mode: int) -> int:
    """The `number`-th place of a padded axis that might repeat `cell`, or -1 if it does not."""
    if number == 0:
        return cell + axis.before
    place = number - 1 if number <= axis.before else number - 1 + axis.size
    return place if repeated_cell(place - axis.before, axis.size, mode) == cell else -1


@inlined
def _add(
    grad: Buffer, at: int, sums: Buffer, errors: Buffer, to: int, count: int, is_long: bool
) -> None:
    for n in range(count if is_long else 0):
        errors[to + n] += two_sum(sums[to + n], float(grad[at + n]))[1]
    for n in range(count):
        sums[to + n] += grad[at + n]


@inlined
def _add_row(
    plan: UnpadPlan,
    grad: Buffer,
    at: int,
    low: int,
    high: int,
    sums: Buffer,
    errors: Buffer,
    is_long: bool,
) -> None:
    """Add the box's row at `at` to the sums of the cells from `low` to `high`."""
    across = plan.window.axes[2]
    inner = plan.window.inner
    first = plan.lows[2]
    end = plan.lows[2] + plan.sizes[2]
    start, stop = max(low + across.before, first), min(high + across.before, end)
    _add(
        grad,
        (at + start - first) * inner,
        sums,
        errors,
        (start - across.before - low) * inner,
        (stop - start) * inner,
        is_long,
    )
    for begin, finish in (
        (first, min(across.before, end)),
        (max(across.before + across.size, first), end),
    ):
        for place in range(begin, finish):
            cell = repeated_cell(place - across.before, across.size, plan.mode)
            if low <= cell < high:
                _add(
                    grad,
                    (at + place - first) * inner,
                    sums,
                    errors,
                    (cell - low) * inner,
                    inner,
                    is_long,
                )


@kernel
def unpad_rows(
    task: int, words: Buffer, scratch: Buffer, grad: Buffer, out: Buffer, _: Variant
) -> int:
    """Add to some rows of `out` the box's cells that repeat them. The first box overwrites."""
    plan = read_plan(words, UnpadPlan)
    sums = region(words, scratch, 0)
    errors = region(words, scratch, 1)
    deep, down, across = plan.window.axes
    inner = plan.window.inner
    lows = plan.lows
    sizes = plan.sizes
    first, low = divmod(task, ceil_div(across.size, plan.width_block))
    first, low = first * plan.row_block, low * plan.width_block
    high, is_first = min(low + plan.width_block, across.size), lows == (0, 0, 0)
    count = (high - low) * inner
    slabs = 1 + deep.before + deep.after
    lines = 1 + down.before + down.after
    is_long = slabs * lines * (1.0 + across.before + across.after) > SINGLE_TERMS
    for row in range(first, min(first + plan.row_block, plan.rows)):
        rest, h = divmod(row, down.size)
        plane, d = divmod(rest, deep.size)
        to = (row * across.size + low) * inner
        is_reached = False
        for i in range(slabs):
            slab = _copy_of(deep, d, i, plan.mode) - lows[0]
            for j in range(lines if 0 <= slab < sizes[0] else 0):
                line = _copy_of(down, h, j, plan.mode) - lows[1]
                if not 0 <= line < sizes[1]:
                    continue
                if not is_reached:
                    is_reached = True
                    clear(errors, 0, count)
                    for n in range(count):
                        sums[n] = 0.0 if is_first else out[to + n]
                _add_row(
                    plan,
                    grad,
                    ((plane * sizes[0] + slab) * sizes[1] + line) * sizes[2],
                    low,
                    high,
                    sums,
                    errors,
                    is_long,
                )
        for n in range(count if is_reached else 0):
            out[to + n] = settled(sums[n], errors[n])
        if is_first and not is_reached:
            clear(out, to, count)
    return 0


@remembered
def _plan(window: Window, mode: int, lows: Triple, sizes: Triple) -> tuple[Job, UnpadPlan]:
    rows, width = window.outer * window.axes[0].size * window.axes[1].size, window.axes[2].size
    cells = even_block(width, STREAM_CELLS // window.inner)
    block = even_block(rows, STREAM_CELLS // (cells * window.inner))
    nbytes = 8 * cells * window.inner
    tasks, cycles = ceil_div(rows, block) * ceil_div(width, cells), rows * width * window.inner
    job = Job(tasks, cycles, DOUBLE, 0, regions(nbytes, nbytes))
    return job, UnpadPlan(window, mode, lows, sizes, rows, block, cells)


@portable
def add_unpadded(
    grad: Array, out: Array, window: Window, mode: int, lows: Triple, sizes: Triple
) -> None:
    job, plan = _plan(window, mode, lows, sizes)
    run(unpad_rows, job, plan, grad, out, None, None)
