"""Cut a pooling into rows of the result, for the kernels that make one pass, where that pays."""

from typing import NamedTuple

from ..._geometry.axes import Axis, kernel_of, sizes_of, windows_of
from ..._geometry.correlation import results_inside, walk_of
from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import volume
from ..._geometry.windows import Window
from ..._jit.compiler import inlined
from ..runtime.jobs import Job
from ..simd.buffers import Buffer
from ..simd.instruction import Site, instruction, literal
from ..simd.vectors import Vector, VectorType
from ..sizes import DIRECT_LANES, DIRECT_STRIDE, STREAM_CELLS, even_block, lanes_of
from .reductions import Reduction

TILE_REACH = 2 * DIRECT_LANES * DIRECT_STRIDE
PLACES, CELLS, COLUMNS, SPARE_PLACES, SPARE_CELLS = range(5)

# What pooling through a box costs beyond its sweeps, in merges for each window
_BOX_MERGES, _INDEXED_BOX_MERGES = 2, 20
_SLIDE_MERGES = 8  # what a sweep that slides costs for each cell, if its lanes are full
_USUAL_TAPS = 9  # a task has fewer windows if they have more
_MOST_DIRECT_TAPS = 128  # beyond these, even a sweep with empty lanes is quicker


class RowPlan(NamedTuple):
    """A task has `row_block` rows of the result, or about `width_block` windows of one."""

    window: Window
    rows: int
    row_block: int
    width_block: int
    divisor: int
    whole_rows: tuple[int, int]  # the range of windows that have no tap on padding
    whole_columns: tuple[int, int]
    second_scale: float = 1.0


@instruction(
    lambda scratch, variant, count: (
        literal(count)
        and VectorType(scratch.element, count.literal_value * variant.constants.lanes)
    )
)
def zero_parts(site: Site, scratch: Buffer, variant: Reduction, count: int) -> Vector:
    """A constant `count` of this variant's vectors, as one."""
    return site.result.llvm(None)


@inlined
def owned(plan: RowPlan, task: int) -> tuple[int, int, int, int]:
    """A task's range of rows, and of windows in a row. The last block takes the remainder."""
    windows = plan.window.axes[2].windows
    blocks = windows // plan.width_block
    row, block = divmod(task, blocks)
    row, low = row * plan.row_block, block * plan.width_block
    high = low + plan.width_block if block + 1 < blocks else windows
    return row, min(row + plan.row_block, plan.rows), low, high


@inlined
def next_row(plane: int, d: int, h: int, slices: int, rows: int) -> tuple[int, int, int]:
    if h + 1 < rows:
        return plane, d, h + 1
    return (plane, d + 1, 0) if d + 1 < slices else (plane + 1, 0, 0)


def _whole_windows(axis: Axis) -> tuple[int, int]:
    return (0, 0) if axis.adaptive else results_inside(walk_of(axis))


def plan_rows(
    window: Window, work: Dtype, variant: Reduction, divisor: int, spreads: bool
) -> tuple[Job, RowPlan]:
    (deep, down, across), inner = window.axes, window.inner
    rows = window.outer * (deep.size * down.size if spreads else deep.windows * down.windows)
    width = across.windows // ceil_div(across.windows, max(STREAM_CELLS // inner, 1))
    reads = across.kernel if spreads else max(volume(kernel_of(window.axes)) // _USUAL_TAPS, 1)
    block = even_block(rows, STREAM_CELLS // (width * inner * reads))
    tasks = ceil_div(rows, block) * (across.windows // width)
    cells = window.outer * inner * (volume(sizes_of(window.axes)) + volume(windows_of(window.axes)))
    if inner == 1:
        lanes = DIRECT_LANES // 2 if across.windows < DIRECT_LANES else DIRECT_LANES
        slides = (deep.kernel, down.kernel, down.stride, down.dilation) == (1, 3, 1, 1)
        slides &= not spreads
        variant = variant._replace(lanes=lanes, spacing=across.stride, slides=slides)
    elif inner % (2 * lanes_of(work)) == 0 and lanes_of(work) > DIRECT_LANES:
        variant = variant._replace(lanes=lanes_of(work))  # along rows, whole registers are slower
    taps = 0 if spreads else volume(kernel_of(window.axes))
    regions = (8 * taps, 8 * taps, 8 * taps, 8 * taps, 8 * taps * TILE_REACH)
    plan = RowPlan(
        window, rows, block, width, divisor, _whole_windows(down), _whole_windows(across)
    )
    return Job(tasks, cells * work.itemsize // 8, work, regions, variant), plan


def fills_lanes(window: Window, work: Dtype) -> bool:
    """Whether the kernels that make one pass have vectors along a row, or across the channels."""
    across = window.axes[2]
    along_rows = 1 <= across.stride <= DIRECT_STRIDE and across.dilation == 1
    along_rows &= min(across.windows, across.size) >= DIRECT_LANES // 2 and across.size < 2**30
    return work.itemsize >= 4 and (
        along_rows if window.inner == 1 else window.inner >= DIRECT_LANES
    )


def is_direct(window: Window, work: Dtype, indexed: bool) -> bool:
    """Compare the merges for each window: all its taps, or a sweep along each axis."""
    (deep, down, across), taps = window.axes, volume(kernel_of(window.axes))
    direct = taps * (across.stride + 1) / 2 if window.inner == 1 else taps
    is_broad = window.outer * window.inner * deep.windows * down.windows >= DIRECT_LANES
    slices, rows, cells = (
        min(axis.kernel, _SLIDE_MERGES * axis.stride)
        if is_broad and axis.dilation == 1
        else axis.kernel
        for axis in window.axes
    )
    swept = cells + across.stride * (rows + down.stride * slices)
    swept += _INDEXED_BOX_MERGES if indexed else _BOX_MERGES
    return fills_lanes(window, work) and taps <= _MOST_DIRECT_TAPS and direct <= swept
