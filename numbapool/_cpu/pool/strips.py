"""Cut a pooling into strips of lines, and choose the narrowest dtypes that keep it exact."""

import math
import operator
from typing import NamedTuple

import numpy as np

from ..._backend import MINIMUM, SUM, Pooling
from ..._geometry.axes import Axes, kernel_of, sizes_of, whole_axis, windows_of, with_copies
from ..._geometry.dtypes import FLOAT64, INT64, Dtype, computed_as, is_float, joint, native_order
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.views import Arranged, Strides, each_cell
from ..._geometry.windows import FIXED, UNDIVIDED, Divisor, Window, common_divisor
from ..._jit.compiler import VECTOR_BYTES
from ..runtime.jobs import Job
from ..simd.buffers import BufferType
from ..simd.instruction import Llvm, Site, Value, instruction
from ..sizes import (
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

LINES, ROWS, COLUMNS, BOX = range(4)

LEAST_LINE = 128  # elements: shorter lines are mostly ends
_LINE_BYTES = 16 * KB
_MARGINS = 8  # a strip is at least this many times what it shares with the next
_MOST_GROUP, _TASK_ROWS, _MOST_CHANNELS = 16, 32, 4


class Lines(NamedTuple):
    """The variant."""

    sums: bool
    lowest: bool
    skips_nan: bool
    has_nodata: bool
    divides: bool
    divides_apart: bool  # divisors differ from window to window
    double: bool  # the quotients' dtype
    spacing: int  # a stride that is picked from registers
    inner: int  # and then the channels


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


@instruction(lambda buffer, variant: BufferType("f8" if variant.constants.double else "f4"))
def for_quotients(site: Site, buffer: Value, variant: Value) -> Llvm:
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


def plan_lines(
    x: Dtype, out: Dtype, arranged: Arranged, pooling: Pooling
) -> tuple[Job, LinePlan] | None:
    """`None` unless the lines are long and contiguous, and the windows of moderate size."""
    window, source, result, _ = _as_lines(arranged)
    (deep, down, across), inner, x = window.axes, window.inner, native_order(x)
    taps, reach = volume(kernel_of(window.axes)), (across.kernel - 1) * across.dilation
    if (
        any(axis.adaptive for axis in window.axes)
        or not _has_lines(window, source)
        or across.size * inner < LEAST_LINE
        or deep.kernel * down.kernel > SINGLE_TERMS
        or taps > 2**20
        or across.stride > 2 * reach + DIRECT_STRIDE
    ):
        return None
    (work, double), divisor = _dtypes(x, out, pooling, taps), pooling.divisor
    skips_nan, has_nodata = pooling.skipna and is_float(x), pooling.nodata is not None
    halves, common = (
        1 + (skips_nan or has_nodata),
        common_divisor(with_copies(window.axes), divisor),
    )
    is_even = divisor.kind >= FIXED or (common > 0 and halves == 1)
    packs = across.stride > DIRECT_STRIDE or (across.stride > 1 and inner > _MOST_CHANNELS)
    spacing = 1 if packs else across.stride
    variant = Lines(
        pooling.kind == SUM, pooling.kind == MINIMUM, skips_nan, has_nodata, divisor.kind != UNDIVIDED,
        not is_even, double and divisor.kind != UNDIVIDED, spacing, inner if spacing > 1 else 1,
    )  # fmt: skip
    group = min(down.kernel, _MOST_GROUP, down.windows) if shares_rows(window.axes) else 1
    cells = max(_LINE_BYTES // (work.itemsize * inner * halves), _MARGINS * reach)
    width = even_block(across.windows, cells // across.stride)
    slack = 2 * LINE_REGISTERS * lanes_of(work) * DIRECT_STRIDE
    half = round_up((width * across.stride + reach) * inner + slack, lanes_of(work))
    strips = window.outer * deep.windows * ceil_div(across.windows, width)
    height = round_up(
        even_block(down.windows, min(_TASK_ROWS, down.windows * strips // LEAST_TASKS)), group
    )
    box_pitch = 0 if _has_lines(window, result) else round_up(width * inner, 32) + 16
    scale = LINE_RADIX ** int(math.log(max(across.kernel / 2, 1), LINE_RADIX))
    plan = LinePlan(
        window, source, result, Divisor(FIXED, common) if is_even else divisor, height, width, group,
        half, half * halves, group * half * halves, scale, packs, box_pitch,
    )  # fmt: skip
    regions = (
        (group + 1 + packs) * plan.pitch * work.itemsize,
        8 * (deep.kernel * (down.kernel + group) + 4 * LINE_RADIX),
        16 * (width * inner + slack) * variant.divides_apart,
        height * box_pitch * out.itemsize + VECTOR_BYTES,
    )
    moved = (
        window.outer
        * inner
        * (
            volume(sizes_of(window.axes)) * x.itemsize
            + volume(windows_of(window.axes)) * out.itemsize
        )
    )
    rows = window.outer * deep.windows * down.windows * across.windows * across.stride * inner
    cycles = moved // 8 + rows * halves * (
        deep.kernel * down.kernel // group + 2 * scale.bit_length()
    ) // lanes_of(work)
    job = Job(strips * ceil_div(down.windows, height), cycles, work, regions, variant)
    return (job, plan) if job.scratch_bytes <= TASK_BYTES else None
