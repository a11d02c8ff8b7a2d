"""Cut a pooling into strips of lines, and choose the narrowest dtypes that keep it exact."""

import math
import operator
from typing import NamedTuple

import numpy as np

from ...._backend import MINIMUM, SUM, Pooling
from ...._geometry.axes import (
    Axes,
    extent,
    kernel_of,
    sizes_of,
    whole_axis,
    windows_of,
    with_copies,
)
from ...._geometry.dtypes import FLOAT64, INT64, Dtype, computed_as, is_float, joint
from ...._geometry.rounding import ceil_div, round_up
from ...._geometry.shapes import volume
from ...._geometry.views import Arranged, Strides, each_cell
from ...._geometry.windows import FIXED, UNDIVIDED, Divisor, Window, common_divisor
from ...._jit.target import VECTOR_BYTES
from ...runtime.jobs import Job
from ...simd.buffers import Buffer, BufferType
from ...simd.instruction import Site, instruction
from ...sizes import (
    DIRECT_STRIDE,
    KB,
    LEAST_TASKS,
    LINE_RADIX,
    LINE_REGISTERS,
    SINGLE_TERMS,
    TASK_BYTES,
    even_block,
    lanes_of,
)
from ..overflow import second_scale

LINES, ROWS, COLUMNS, BOX = range(4)

LEAST_LINE = 128  # elements: shorter lines are mostly ends
_LINE_BYTES = 16 * KB  # half the first-level cache (0.98, 0.99)
_MOST_TAPS = 2**20  # sums of 32-bit integers then stay exact in float64
_SLACK = 2 * LINE_REGISTERS * DIRECT_STRIDE  # registers that a last vector may read past a line
_MARGINS = 8  # a strip is at least this many times what it shares with the next
_MOST_GROUP, _TASK_ROWS = 16, 32  # rows reduced together (1.04, 0.94), and in a task (0.97, 1.03)
_MOST_CHANNELS = 4  # for which a stride is picked from registers


class Lines(NamedTuple):
    """The variant."""

    sums: bool
    lowest: bool
    skips_nan: bool
    has_nodata: bool
    masked: bool
    divides: bool
    divides_apart: bool  # divisors differ from window to window
    double: bool  # the quotients' dtype
    spacing: int  # a stride that is picked from registers
    inner: int  # and then the channels

    @property
    def has_gaps(self) -> bool:
        return self.skips_nan or self.has_nodata or self.masked


class LinePlan(NamedTuple):
    window: Window
    source: Strides
    result: Strides
    divisor: Divisor
    height: int  # a task's rows of windows
    width: int
    group: int  # rows of windows that are reduced together
    half: int  # of a line
    pitch: int
    spare: int  # where a line is for the runs, and one for the windows that are picked
    scale: int  # the kernel's size over that of the first runs
    packs: bool  # windows are picked from memory
    box_pitch: int
    second_scale: float = 1.0


@instruction(lambda buffer, variant: BufferType("f8" if variant.constants.double else "f4"))
def for_quotients(site: Site, buffer: Buffer, variant: tuple[int, ...]) -> Buffer:
    return buffer.llvm


def _as_lines(arranged: Arranged) -> Arranged:
    """Many channels are themselves a line, and planes of one row are a plane of rows."""
    (outer, inner, (deep, down, across)), unit = arranged.window, whole_axis(1)
    order, window = (0, 1, 2, 3, 4), arranged.window
    is_light = down == unit or down.kernel * across.kernel <= 4 * down.stride * across.stride
    if inner >= LEAST_LINE and deep == unit and is_light:
        order, window = (0, 2, 3, 4, 4), Window(outer, 1, (down, across, each_cell(inner)))
    elif down == unit:
        order, window = (1, 2, 0, 3, 4), Window(1, inner, (unit, each_cell(outer), across))
    source, result = (
        Strides(at, operator.itemgetter(*order)(steps)) for at, steps in arranged[1:3]
    )
    return arranged._replace(window=window, source=source, result=result)


def shares_rows(axes: Axes) -> bool:
    """Whether windows that are a row apart are reduced together."""
    return (axes[0].kernel, axes[1].stride, axes[1].dilation) == (1, 1, 1) and axes[1].kernel > 3


def _has_lines(window: Window, side: Strides) -> bool:
    return side.steps[3] == window.inner and (window.inner == 1 or side.steps[4] == 1)


def _dtypes(x: Dtype, out: Dtype, pooling: Pooling, taps: int) -> tuple[Dtype, bool]:
    """Of the lines, and whether a quotient needs float64 to be right."""
    if pooling.kind != SUM:
        return computed_as(x), False
    if is_float(x) or (x.itemsize == 8 and pooling.divisor.kind != UNDIVIDED):
        work = computed_as(joint(joint(x), out))
        return work, work == FLOAT64
    limits = np.iinfo(computed_as(x))
    most = max(-limits.min, limits.max) * taps
    dtypes = map(np.dtype, ("i2" if limits.min else "u2", "i4"))
    work = next((dtype for dtype in dtypes if most <= np.iinfo(dtype).max), INT64)
    return work, out == FLOAT64 or max(most, abs(pooling.divisor.value)) >= 2**23


def _suits(window: Window, source: Strides) -> bool:
    """Whether the lines are long and contiguous, and the windows of moderate size."""
    deep, down, across = window.axes
    return (
        not any(axis.adaptive for axis in window.axes)
        and _has_lines(window, source)
        and across.size * window.inner >= LEAST_LINE
        and deep.kernel * down.kernel <= SINGLE_TERMS
        and volume(kernel_of(window.axes)) <= _MOST_TAPS
        and across.stride <= 2 * (extent(across) - 1) + DIRECT_STRIDE
    )


def _variant(window: Window, x: Dtype, pooling: Pooling, double: bool) -> tuple[Lines, Divisor]:
    kind, divisor, (mask, nodata, skipna), _ = pooling
    gaps, across = (skipna and is_float(x), nodata is not None, mask is not None), window.axes[2]
    common, divides = common_divisor(with_copies(window.axes), divisor), divisor.kind != UNDIVIDED
    is_even = divisor.kind >= FIXED or (common > 0 and not any(gaps))
    is_picked = 1 < across.stride <= DIRECT_STRIDE and window.inner <= _MOST_CHANNELS
    picks = (across.stride, window.inner) if is_picked else (1, 1)
    variant = Lines(
        kind == SUM, kind == MINIMUM, *gaps, divides, not is_even, double and divides, *picks
    )
    return variant, Divisor(FIXED, common) if is_even else divisor


def _lay_out(arranged: Arranged, work: Dtype, variant: Lines, divisor: Divisor) -> LinePlan:
    outer, inner, (deep, down, across) = arranged.window
    halves = 1 + variant.has_gaps
    reach, lanes = extent(across) - 1, lanes_of(work)
    group = min(down.kernel, _MOST_GROUP, down.windows) if shares_rows((deep, down, across)) else 1
    cells = max(_LINE_BYTES // (work.itemsize * inner * halves), _MARGINS * reach)
    width = even_block(across.windows, cells // across.stride)
    half = round_up((width * across.stride + reach) * inner + _SLACK * lanes, lanes)
    rows = outer * deep.windows * down.windows * ceil_div(across.windows, width)
    height = round_up(even_block(down.windows, min(_TASK_ROWS, rows // LEAST_TASKS)), group)
    is_direct = _has_lines(arranged.window, arranged.result)
    return LinePlan(
        *arranged[:3], divisor, height, width, group, half,
        pitch=half * halves, spare=half * halves * group, packs=across.stride != variant.spacing,
        scale=LINE_RADIX ** int(math.log(max(across.kernel / 2, 1), LINE_RADIX)),
        box_pitch=0 if is_direct else round_up(width * inner, 32) + 16,
    )  # fmt: skip


def plan_lines(
    x: Dtype, out: Dtype, arranged: Arranged, pooling: Pooling
) -> tuple[Job, LinePlan] | None:
    arranged = _as_lines(arranged)
    (outer, inner, axes), (deep, down, across) = arranged.window, arranged.window.axes
    if not _suits(arranged.window, arranged.source):
        return None
    work, double = _dtypes(x, out, pooling, volume(kernel_of(axes)))
    variant, divisor = _variant(arranged.window, x, pooling, double)
    plan = _lay_out(arranged, work, variant, divisor)
    if variant.masked and plan.box_pitch:
        return None
    if variant.divides:
        plan = plan._replace(second_scale=second_scale(axes, x, work))
    regions = (
        (plan.group + 1 + plan.packs) * plan.pitch * work.itemsize,
        8 * (deep.kernel * (down.kernel + plan.group) + 4 * LINE_RADIX),
        16 * (plan.width * inner + _SLACK * lanes_of(work)) * variant.divides_apart,
        plan.height * plan.box_pitch * out.itemsize + VECTOR_BYTES,
    )
    moved = volume(sizes_of(axes)) * x.itemsize + volume(windows_of(axes)) * out.itemsize
    merges = deep.kernel * down.kernel // plan.group + 2 * plan.scale.bit_length()
    merges *= volume(windows_of(axes)) * across.stride * plan.pitch // plan.half
    boxes = ceil_div(down.windows, plan.height) * ceil_div(across.windows, plan.width)
    cycles = outer * inner * (moved // 8 + merges // lanes_of(work))
    job = Job(outer * deep.windows * boxes, cycles, work, regions, variant)
    return (job, plan) if job.scratch_bytes <= TASK_BYTES else None
