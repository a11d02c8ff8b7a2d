"""Images and signals a line at a time, with gaps, padding modes and rounding in the same pass.

A task has a strip of columns. It reduces the rows under a window to one line in scratch, then
that line along itself, and stores the results. Channels stay interleaved, so any number of them
fills the lanes. Nothing is ever subtracted, so NaN stays local and sums of integers are exact.

If there may be gaps, each line has a second half, which reduces 1 for a cell and 0 for a gap or
padding; a minimum has them the other way round.
"""

from ...._geometry.axes import spanned
from ...._jit.compiler import inlined
from ...memory.copy import copy_box
from ...runtime.jobs import only_with, read_plan, region
from ...simd.buffers import Buffer, aligned, as_ints, keep_loops, prefetch_element, stack_ints
from ...simd.vectors import lanes, zeros
from ...sizes import take_block
from ..divisors import counts_of
from ..overflow import guard_of, verdict
from .along import widen
from .cells import ahead_of
from .down import Group, fill_lines, list_rows
from .finish import Line, list_columns, store_line
from .plan import BOX, ROWS, LinePlan, Lines


@inlined
def _fetch_columns(out: Buffer, to: int, pitch: int, height: int, count: int, line: int) -> None:
    """One line's share of the results that a box will be transposed into."""
    for column in range(count * line // height, count * (line + 1) // height):
        for row in range(0, height + lanes(zeros(out, 1)), lanes(zeros(out, 1))):
            prefetch_element(out, to + column * pitch + row)


def pool_lines(
    task: int,
    scratch: Buffer,
    x: Buffer,
    mask: Buffer,
    nodata: Buffer,
    fills: Buffer,
    out: Buffer,
    hollow: Buffer,
    variant: Lines,
) -> int:
    """Overwrite some rows of one strip of `out`. Those that are not contiguous wait in a box.

    `mask` lies as `x` does, and `hollow` as `out`.
    """
    keep_loops()
    plan, table = read_plan(scratch, LinePlan), as_ints(region(scratch, ROWS))
    (deep, down, across), inner, pitches = plan.window.axes, plan.window.inner, plan.result.steps
    rest, w, windows = take_block(task, across.windows, plan.width)
    rest, top, height = take_block(rest, down.windows, plan.height)
    (plane, d), box = divmod(rest, deep.windows), aligned(region(scratch, BOX), out)
    places = spanned(across, windows)
    is_listed = list_columns(scratch, w, windows, only_with(variant, "divides_apart"))
    to = plan.result.at + plane * pitches[0] + d * pitches[1] + top * pitches[2] + w * pitches[3]
    target, first, pitch = (box, 0, plan.box_pitch) if plan.box_pitch else (out, to, pitches[2])
    low, front = w * across.stride - across.before, plan.source.at + plane * plan.source.steps[0]
    start, slices = front + d * deep.stride * plan.source.steps[1] + low * inner, counts_of(deep, d)
    guard = guard_of(scratch, plan.second_scale, stack_ints(1))
    for h in range(top, top + height, plan.group):
        lines = min(plan.group, top + height - h)
        rows, ahead = list_rows(plan, front, d, h, lines, table), ahead_of(plan, x, start, h, lines)
        group = Group(x, mask, nodata, guard.scale, rows, lines, ahead)
        fill_lines(scratch, group, low, places, variant)
        for n in range(lines):
            taps = widen(scratch, n * plan.pitch, places * inner, table, variant)
            counts, ahead = counts_of(down, h + n), ahead_of(plan, x, start, h + n, 1)
            line = Line(taps, slices[0] * counts[0], slices[1] * counts[1], is_listed, ahead, guard)
            place = first + (h + n - top) * pitch
            if pitches[2] == 1 and plan.box_pitch:  # each window's results are a run of their own
                _fetch_columns(out, to, pitches[3], height, windows, h + n - top)
            store_line(scratch, line, fills, target, hollow, place, windows * inner, variant)
    if plan.box_pitch:
        copy_box(box, 0, (0, 0, pitch, inner, 1), out, to, pitches, (1, 1, height, windows, inner))
    return verdict(guard, plan.second_scale)
