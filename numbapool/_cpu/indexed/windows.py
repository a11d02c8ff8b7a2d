"""Find the indices that are not on a tap of their own window."""

from typing import NamedTuple

from numba import int64, uint64

from ..._backend import Array, Refusal
from ..._geometry.axes import Axes, Axis, extent, sizes_of
from ..._geometry.dtypes import INT64
from ..._geometry.rounding import ceil_div, quick_divmod
from ..._geometry.shapes import volume
from ..._geometry.windows import Window
from ..._jit.compiler import inlined, routine
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, keep_loops, length
from ..simd.vectors import Vector, any_lane, lanes, load, splat, zeros
from ..sizes import STREAM_CELLS, even_block, take_block

_MOST_ROWS = 32


class StrayPlan(NamedTuple):
    window: Window
    row_block: int
    width_block: int


@inlined
def _is_tap(axis: Axis, window: int, cell: int) -> bool:
    offset = cell - (window * axis.stride - axis.before)
    is_under = uint64(offset) < uint64(extent(axis))
    return is_under and (axis.dilation == 1 or offset % axis.dilation == 0)


@routine
def _list_columns(across: Axis, inner: int, low: int, width: int, columns: Buffer) -> None:
    """For each index of a row, its window's first column; and then how many follow that."""
    keep_loops()
    for window in range(width):
        start = (low + window) * across.stride - across.before
        for at in range(window * inner, (window + 1) * inner):
            columns[at] = max(start, 0)
            columns[width * inner + at] = min(start + across.kernel, across.size) - 1 - columns[at]


@inlined
def _list_rows(axes: Axes, d: int, h: int, starts: Buffer) -> int:
    """Where each row of a window's taps starts, and the last again. Counts them."""
    (deep, down, across), count = axes, 0
    for i in range(deep.kernel):
        for j in range(down.kernel):
            layer = d * deep.stride - deep.before + i * deep.dilation
            line = h * down.stride - down.before + j * down.dilation
            if uint64(layer) < uint64(deep.size) and uint64(line) < uint64(down.size):
                starts[count] = starts[count + 1] = (layer * down.size + line) * across.size
                count += 1
    return count


@inlined
def _misses(offset: Vector, span: Vector, starts: Buffer, row: int) -> Vector:
    """Negative where an index is on neither of two rows. Sign bits are quicker than comparing."""
    one, other = offset - splat(starts[row], span), offset - splat(starts[row + 1], span)
    return (one | (span - one)) & (other | (span - other))


@inlined
def _all_in_windows(
    indices: Buffer, start: int, count: int, columns: Buffer, starts: Buffer, rows: int
) -> bool:
    """For a row of windows, without a division: each index is tried on each row of its taps."""
    strays = zero = zeros(columns, 2)
    for first in range(0, count, lanes(zero)):
        at = min(first, count - lanes(zero))
        offset = load(indices, start + at, zero) - load(columns, at, zero)
        span = load(columns, count + at, zero)
        missed = _misses(offset, span, starts, 0)
        for row in range(2, rows, 2):
            missed = missed & _misses(offset, span, starts, row)
        strays = strays | missed | span
    return not any_lane(strays < zero)


def find_strays(task: int, scratch: Buffer, unused: Buffer, indices: Buffer) -> int:
    """Report one in some rows of windows. One that is outside the plane outranks the others."""
    keep_loops()
    plan, report, columns = read_plan(scratch, StrayPlan), 0, region(scratch, 0)
    outer, inner, (deep, down, across) = plan.window
    rest, low, width = take_block(task, across.windows, plan.width_block)
    rest, first, rows = take_block(rest, outer * deep.windows * down.windows, plan.row_block)
    _list_columns(across, inner, low, width, columns)
    starts, is_long = region(scratch, 1), width * inner >= lanes(zeros(scratch, 2))
    is_quick = is_long and across.dilation == 1 and deep.kernel * down.kernel <= _MOST_ROWS
    cells = volume(sizes_of(plan.window.axes))
    for row in range(first, first + rows):
        plane, h = quick_divmod(row, down.windows)
        d = plane % deep.windows if deep.windows > 1 else 0
        w, channel, start = low, 0, (row * across.windows + low) * inner
        listed = _list_rows(plan.window.axes, d, h, starts) if is_quick else 0
        if listed and _all_in_windows(indices, start, width * inner, columns, starts, listed):
            continue
        for at in range(start, start + width * inner):
            index = int64(indices[at])
            if uint64(index) >= uint64(cells):
                return length(indices) + at + 1
            line, column = quick_divmod(index, across.size)
            front, top = quick_divmod(line, down.size) if deep.size > 1 else (0, line)
            if not (
                _is_tap(deep, d, front) and _is_tap(down, h, top) and _is_tap(across, w, column)
            ):
                report = at + 1
            w, channel = (w + 1, 0) if channel + 1 == inner else (w, channel + 1)
    return report


def check_windows(indices: Array, window: Window, refuse: Refusal) -> None:
    if indices.size:
        windows = window.axes[2].windows
        rows = indices.size // (windows * window.inner)
        width = even_block(windows, STREAM_CELLS // 16 // window.inner)
        block = even_block(rows, STREAM_CELLS // (width * window.inner))
        tasks = ceil_div(rows, block) * ceil_div(windows, width)
        job = Job(tasks, 2 * indices.size, INT64, (16 * width * window.inner, 8 * (_MOST_ROWS + 1)))
        launch(find_strays, job, StrayPlan(window, block, width), None, indices, refuse=refuse)
