"""Divide a line's windows, round them, and store them."""

from typing import NamedTuple

from ...._geometry.axes import Axis, cells_in, padded_taps
from ...._geometry.windows import CELLS
from ...._jit.compiler import inlined, routine
from ...runtime.jobs import Variant, read_plan, region
from ...simd.buffers import Buffer, keep_loops, length
from ...simd.vectors import (
    Vector,
    converted,
    lanes,
    lanes_like,
    load,
    splat,
    store,
    store_some,
    where,
    zeros,
)
from ...sizes import LINE_REGISTERS
from .along import windows_at
from .cells import Ahead, bring, nothing_like
from .plan import COLUMNS, LINES, LinePlan, for_quotients


class Line(NamedTuple):
    taps: Buffer
    cells: int  # the `counts_of` its windows, along the first two axes
    all_taps: int
    is_listed: bool  # those along the last are not all the kernel's size
    ahead: Ahead


@inlined
def counts_of(axis: Axis, window: int) -> tuple[int, int]:
    """A window's cells and their copies, and all its taps."""
    taps = padded_taps(axis, window)
    return taps if axis.mode else cells_in(axis, window)[1], taps


@routine
def list_columns(scratch: Buffer, first: int, windows: int, variant: Variant) -> bool:
    """The `counts_of` each element of a strip, unless they are all the kernel's size."""
    if variant is None:
        return False
    keep_loops()
    plan, columns = read_plan(scratch, LinePlan), for_quotients(region(scratch, COLUMNS), variant)
    across, inner, half = plan.window.axes[2], plan.window.inner, length(columns) // 2
    if min(counts_of(across, first)[0], counts_of(across, first + windows - 1)[0]) == across.kernel:
        return False
    for window in range(windows):
        cells, taps = counts_of(across, first + window)
        for at in range(window * inner, (window + 1) * inner):
            columns[at], columns[half + at] = cells, taps
    return True


@inlined
def _divisors(
    plan: LinePlan, line: Line, columns: Buffer, at: int, left: Vector, variant: Variant
) -> Vector:
    """`left` counts the cells, if there may be gaps."""
    if not variant.divides_apart:
        return splat(plan.divisor.value, left)
    cells = taps = splat(plan.window.axes[2].kernel, left)
    if line.is_listed:
        cells, taps = load(columns, at, left), load(columns, length(columns) // 2 + at, left)
    cells, taps = cells * splat(line.cells, left), taps * splat(line.all_taps, left)
    left = left if variant.skips_nan or variant.has_nodata else cells
    return left if plan.divisor.kind == CELLS else left + (taps - cells)


@routine
def store_line(
    scratch: Buffer, line: Line, fill: Buffer, out: Buffer, to: int, count: int, variant: Variant
) -> None:
    """`fill` is for windows with no cell left."""
    keep_loops()
    plan = read_plan(scratch, LinePlan)
    lines = region(scratch, LINES)
    like = zeros(scratch, LINE_REGISTERS)
    columns = for_quotients(region(scratch, COLUMNS), variant)
    zero, has_gaps = lanes_like(like, columns), variant.skips_nan or variant.has_nodata
    fills = splat(fill[0], lanes_like(like, out)) if has_gaps else lanes_like(like, out)
    for at in range(0, count, lanes(like) - lanes(like) % variant.inner):
        bring(line.ahead, at * variant.spacing, lanes(like) * variant.spacing)
        value = windows_at(lines, line.taps, 0, at, like, variant)
        left = windows_at(lines, line.taps, plan.half, at, like, variant) if has_gaps else like
        result = converted(value, fills)
        if variant.divides:
            divisors = _divisors(plan, line, columns, at, converted(left, zero), variant)
            result = converted(converted(value, zero) / divisors, fills)
        if has_gaps:
            result = where(left == nothing_like(like, True, variant), fills, result)
        if at + lanes(like) <= count:
            store(out, to + at, result)
        else:
            store_some(out, to + at, count - at, result)
