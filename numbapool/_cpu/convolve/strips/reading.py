"""What a strip is, and where its cells are.

A strip is one vector wide, and a kernel goes along it line by line. Channels-first, its lanes are
neighbouring results and it runs down a plane. Channels-last, they are groups, and it runs along
a row.
"""

from typing import Any, NamedTuple

from ...._geometry.correlation import Correlation, Walk
from ...._jit.compiler import inlined, routine
from ...._jit.target import VECTOR_BYTES
from ...memory.fetch import fetch
from ...memory.staging import Box
from ...runtime.jobs import count_to, read_plan, region
from ...simd.buffers import ALIGNMENT, Buffer, clear, length, prefetch_element, viewed_as
from ...simd.instruction import Ints, Site, instruction
from ...simd.lines import load_line, masks_within, moved_by, nearest_cells
from ...simd.tiles import Row
from ...simd.vectors import Vector, VectorType, lanes
from ..tasks import STAGED, ConvPlan


class Filter(NamedTuple):
    """The variant."""

    lines: int  # taps along a strip
    taps: int  # and across it
    stride: int
    in_flight: int  # results whose windows share a line
    spacing: int  # of the cells in neighbouring lanes
    is_planar: bool  # channels-first
    lanes: int  # those of a register, or half as many


class StripPlan(NamedTuple):
    conv: ConvPlan
    ahead: int  # the elements from a cell to one that is prefetched
    results_ahead: int


class Axes(NamedTuple):
    """A box's walks along and across its strips, with its first result and their number on each."""

    along: Walk
    first: int
    length: int
    across: Walk
    first_across: int
    breadth: int


class Strip(NamedTuple):
    """Line `n` is at `cells[at + n * step]`. Only those from `low` to `high` are not zeros."""

    cells: Buffer
    at: int
    step: int
    low: int
    high: int
    offsets: Ints  # of each tap
    masks: Row  # of its lanes that are not zeros


@instruction(lambda scratch, variant: VectorType(scratch.element, variant.constants.lanes))
def zero_of(site: Site, scratch: Buffer, variant: Filter) -> Vector:
    return site.result.llvm(None)


@inlined
def axes_of(problem: Correlation, box: Box, variant: Filter) -> Axes:
    (_, down, across), (_, h, w), (_, height, width) = problem.walks, box.firsts, box.counts
    if variant.is_planar:
        return Axes(down, h, height, across, w, width)
    return Axes(across, w, width, down, h, height)


@inlined
def strip_sides(like: Vector, variant: Filter) -> tuple[int, int]:
    """The results across a strip, and its groups."""
    return (lanes(like), 1) if variant.is_planar else (1, lanes(like))


@inlined
def places_of(problem: Correlation, box: Box, axes: Axes, d: int, group: int) -> tuple[int, int]:
    """For a box's slice `d`: where a group's source starts, and its first line of results."""
    source, result, deep, d = problem.source, problem.result, problem.walks[0], box.firsts[0] + d
    at = source.at + box.image * source.image + d * deep.source_step + group * source.channel
    to = result.at + box.image * result.image + d * deep.result_step + group * result.channel
    return at, to + axes.first * axes.along.result_step


@inlined
def lines_under(axes: Axes, variant: Filter) -> tuple[int, int]:
    """The first line of cells under a box's results, and their number."""
    first = axes.along.origin + axes.first * variant.stride
    return first, (axes.length - 1) * variant.stride + variant.lines


@inlined
def columns_under(axes: Axes, place: int, variant: Filter) -> Ints:
    """The cell of each tap of the result at `place` across the strips."""
    return moved_by(axes.across.origin + place * variant.stride, count_to(variant, "taps"))


@routine
def _copied(scratch: Buffer, x: Buffer, at: int, corner: Any, sizes: Any) -> Buffer:
    """Some rows and columns of the plane at `at`, with their padding, in scratch."""
    walks = read_plan(scratch, StripPlan).conv.problem.walks
    copy = viewed_as(region(scratch, STAGED), x)
    clear(copy, 0, sizes[0] * sizes[1])
    starts, trips = (0, corner[0], corner[1]), (1, 1, 1, sizes[0], sizes[1])
    fetch(x, at, walks, starts, (0, 0, 1, 1, 1), copy, 0, (0, 0, 0, sizes[1], 1), trips)
    return copy


@inlined
def open_strip(
    scratch: Buffer,
    x: Buffer,
    plane: int,
    axes: Axes,
    lines: tuple[int, int],
    columns: Ints,
    count: int,
    like: Vector,
    variant: Filter,
) -> Strip:
    """`lines` are the first and their number. `columns` are lane 0's, and `count` lanes matter.

    Whole vectors are read from `x` itself, and then masked. The few strips that would so reach
    outside it are copied, as are those on padding that repeats cells.
    """
    along, across, (first, total) = axes.along, axes.across, lines
    step, low, high = along.source_step, max(-first, 0), min(along.size - first, total)
    at = plane + first * step
    if not variant.is_planar:
        offsets = nearest_cells(columns, across.size, across.source_step)
        masks = masks_within(columns, 0, 1, across.size, like)
        return Strip(x, at, step, low, high, offsets, masks)
    left, right = min(columns[0], columns[-1]), max(columns[0], columns[-1])
    width = right - left + variant.spacing * lanes(like)
    is_outside = at + low * step + left < 0 or at + (high - 1) * step + left + width > length(x)
    is_padded = low > 0 or high < total or left < 0 or left + width > across.size
    size = across.size
    if is_outside or (is_padded and (along.mode or across.mode)):
        x = _copied(scratch, x, plane, (first, left), (total, width))
        at, step, low, high, size, columns = 0, width, 0, total, width, moved_by(-left, columns)
    masks = masks_within(columns, variant.spacing, count, size, like)
    return Strip(x, at, step, low, high, columns, masks)


@inlined
def line_of(strip: Strip, number: int, ahead: int, like: Vector, variant: Filter) -> Row:
    """A vector for each tap. The cells that no other strip or tap will fetch are prefetched."""
    at = strip.at + number * strip.step
    onward = at + strip.offsets[-1] + ahead
    prefetch_element(strip.cells, onward)
    if variant.spacing * VECTOR_BYTES > ALIGNMENT:
        prefetch_element(strip.cells, onward + lanes(like))
    if variant.stride > 1 and not variant.is_planar:
        prefetch_element(strip.cells, at + strip.offsets[-2] + ahead)
    spacing = count_to(variant, "spacing")
    return load_line(strip.cells, at, strip.offsets, spacing, strip.masks, like)
