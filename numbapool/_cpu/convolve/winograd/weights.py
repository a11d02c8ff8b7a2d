"""Transform the weights, and see whether they are fit for it."""

import math

from ...._geometry.correlation import Walk, reach
from ...._geometry.rounding import ceil_div, round_up
from ...._jit.compiler import inlined, routine
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, clear, keep_loops, length
from ...simd.vectors import (
    Vector,
    any_lane,
    greatest,
    is_nan,
    lanes,
    larger,
    load,
    magnitude,
    splat,
    store,
    zeros,
)
from ...sizes import TILE_REGISTERS
from ..gemm import copy_panel
from ..multiply import panel_width
from .forms import Form, first_tap, taps_line
from .tiles import TilePlan, points_of, sheets_of
from .transforms import from_weights

# A tile's error grows with all its weights, but at a border only some of them meet the data.
# Where those are far smaller than the rest, the borders are computed directly.
EVEN, LOPSIDED, UNFIT = range(3)
_LOPSIDED_RATIO = 12  # for up to nine taps


@inlined
def point_pitch(plan: TilePlan, width: int) -> int:
    """From one point of a group's transformed weights to the next."""
    depth = plan.conv.problem.channels * plan.pixels[0].taps * sheets_of(plan.forms)
    return round_up(plan.conv.problem.filters, width) * depth + 16


@inlined
def verdicts_at(plan: TilePlan, width: int) -> int:
    """Each panel's verdict follows the transformed weights."""
    return points_of(plan.forms) * plan.conv.problem.groups * point_pitch(plan, width)


@routine
def _patches(walk: Walk, form: Form) -> tuple[int, int]:
    """The length and spacing of runs of taps, one of which every cell and window meets whole."""
    if walk.stride > 1 or form.span == 1:
        return 1, 1
    before = -walk.origin
    after = walk.origin + reach(walk, walk.results) - (walk.size - 1)
    met = min(before, after) // walk.dilation + 1
    count = max(min(met, walk.taps - ceil_div(max(before, after), walk.dilation)), 1)
    return count, max(walk.taps - count, 1)


@inlined
def _greatest_of(
    panel: Buffer, at: int, rows: int, columns: int, pitch: int, top: Vector
) -> Vector:
    for row in range(rows):
        for n in range(at + row * pitch, at + row * pitch + columns):
            top = larger(top, magnitude(load(panel, n * lanes(top), top)))
    return top


@routine
def _survey(panel: Buffer, depth: int, plan: TilePlan, sums: Buffer) -> int:
    """Compare each patch with all taps: for each channel, over the filters, and the reverse."""
    keep_loops()
    _, down, across = plan.pixels
    zero, verdict, taps = zeros(panel, TILE_REGISTERS), EVEN, down.taps * across.taps
    rows, row_step = _patches(down, plan.forms[0])
    columns, column_step = _patches(across, plan.forms[1])
    whole, ratio, count = zero, _LOPSIDED_RATIO * min(3 / math.sqrt(taps), 1), 0
    # Subnormal points lose digits, in the weights or in the cells that a huge weight makes matter.
    smallest, greatest_weight = splat(plan.smallest, zero), splat(plan.smallest**-0.5, zero)
    clear(sums, 0, length(sums))
    for at in range(0, depth * taps, taps):
        every, count = _greatest_of(panel, at, 1, taps, 0, zero), 0
        if any_lane(((every > zero) & (every < smallest)) | (every > greatest_weight)):
            return UNFIT
        whole, least = whole + every, splat(greatest(every) / ratio, zero)
        for i in range(0, down.taps - rows + 1, row_step):
            for j in range(0, across.taps - columns + 1, column_step):
                own = _greatest_of(
                    panel, at + i * across.taps + j, rows, columns, across.taps, zero
                )
                store(sums, count, load(sums, count, zero) + own)
                verdict = verdict if any_lane(~(own < least)) else LOPSIDED
                count = count + lanes(zero)
    for n in range(0, count, lanes(zero)):
        verdict = (
            LOPSIDED if any_lane(load(sums, n, zero) * splat(ratio, zero) < whole) else verdict
        )
    return verdict


def transform_panel(task: int, scratch: Buffer, weight: Buffer, packed: Buffer) -> int:
    """Overwrite one panel of every point of the transformed weights, and its verdict after them."""
    keep_loops()
    plan, width, panel = read_plan(scratch, TilePlan), panel_width(scratch), region(scratch, 0)
    problem, zero, (deep, down, across) = plan.conv.problem, zeros(scratch, 1), plan.pixels
    copy_panel(problem, plan.pixels, task, weight, panel)
    group, number = divmod(task, ceil_div(problem.filters, width))
    depth = problem.channels * deep.taps
    pitch = point_pitch(plan, width)
    sheets = sheets_of(plan.forms)
    (tall, broad), poison = plan.forms, zero
    steps = tall.period * across.taps * width, broad.period * width
    pitches = broad.span * pitch, pitch
    for sheet in range(sheets):
        i, j = divmod(sheet, broad.sheets)
        lines = taps_line(tall, down, i), taps_line(broad, across, j)
        at = (first_tap(tall, i) * across.taps + first_tap(broad, j)) * width
        to = points_of(plan.forms) * group * pitch + (number * depth * sheets + sheet) * width
        for _ in range(depth):
            for n in range(0, width, lanes(zero)):
                witness = from_weights(panel, at + n, steps, packed, to + n, pitches, lines, None)
                poison = poison + zero * witness
            at, to = at + down.taps * across.taps * width, to + sheets * width
    verdict = _survey(panel, depth, plan, region(scratch, 1)) if plan.checks else EVEN
    packed[verdicts_at(plan, width) + task] = UNFIT if any_lane(is_nan(poison)) else verdict
    return 0
