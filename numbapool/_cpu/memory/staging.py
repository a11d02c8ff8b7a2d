"""Bring the cells that a box of results needs into scratch, padded and in the work dtype.

Once they are staged, every tap of every result is at a fixed offset from the result's own
place, so rank, stride, dilation and padding are only a table to the arithmetic.
"""

import math
from typing import NamedTuple

from ..._geometry.arguments import Triple
from ..._geometry.axes import each_axis
from ..._geometry.correlation import Correlation, Walk, Walks, reach, results_of
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import dot, volume
from ..._jit.compiler import inlined, routine
from ..simd.buffers import Buffer, as_bytes, clear, keep_loops, section
from ..sizes import even_block
from .copy import Five
from .fetch import fetch


class Lay(NamedTuple):
    """One staged axis: `runs` runs of `length` cells, which are `cell` apart in the source.

    Run `r` starts at tap `r`. Tap `t` of result `i` is in run `t % runs`, at place
    `i * advance + t // runs * shift`.
    """

    runs: int
    length: int
    cell: int
    advance: int
    shift: int


class Staging(NamedTuple):
    blocks: Triple  # results in a box
    boxes: Triple
    lays: tuple[Lay, Lay, Lay]
    pitches: Triple
    run_pitches: Triple
    channel_pitch: int
    size: int  # elements, or 0 if the source is read in place


class Box(NamedTuple):
    image: int
    firsts: Triple
    counts: Triple


def choose_blocks(walks: Walks, wanted: int) -> Triple:
    """A box of about `wanted` results: whole rows if it can, but tall enough for its margins."""
    deep, down, across = results_of(walks)
    slices = min(deep, 2 * (walks[0].taps - 1) // walks[0].stride + 1)
    rows = min(down, 2 * (walks[1].taps - 1) // walks[1].stride + 1)
    width = even_block(across, max(wanted // (rows * slices), min(wanted, 64)))
    height = even_block(down, max(wanted // (width * slices), min(wanted // width, rows)))
    return even_block(deep, wanted // (width * height)), height, width


def _lay(walk: Walk, block: int, adjacent: bool) -> Lay:
    """The most compact lay, in which successive results are `adjacent` if that is needed."""
    common = math.gcd(walk.stride, walk.dilation)
    period, shift = walk.stride // common, walk.dilation // common
    best = Lay(
        min(period, walk.taps), block + (walk.taps - 1) // period * shift, walk.stride, 1, shift
    )
    if walk.taps * block < best.runs * best.length // 2:  # a huge dilation: one run a tap
        best = Lay(walk.taps, block, walk.stride, 1, 0)
    whole = reach(walk, block) + 1
    if not adjacent and 2 * whole <= 3 * best.runs * best.length:  # a plain copy is the cheapest
        return Lay(1, whole, 1, walk.stride, walk.dilation)
    return best


def plan_staging(walks: Walks, blocks: Triple, channels: int, inner: int, flat: bool) -> Staging:
    """Stage `channels` planes one after another, or interleaved, `inner` elements to a cell.

    In a `flat` staging a slice's results are consecutive, but for a gap after each row.
    """
    lays = each_axis(_lay, walks, blocks, (False, flat, flat))
    cell = max(inner, 1)
    pitches = lays[1].length * lays[2].length * cell, lays[2].length * cell, cell
    run = lays[0].length * pitches[0]
    run_pitches = lays[1].runs * lays[2].runs * run, lays[2].runs * run, run
    plane = lays[0].runs * run_pitches[0]
    if not inner:
        plane = (plane + 15) // 32 * 32 + 16  # an odd number of lines, to spread over cache sets
    boxes = each_axis(ceil_div, results_of(walks), blocks)
    size = plane if inner else plane * channels
    return Staging(blocks, boxes, lays, pitches, run_pitches, 1 if inner else plane, size)


def in_place(problem: Correlation, blocks: Triple) -> Staging:
    """The source itself, seen as staged. It has no padding."""
    walks = problem.walks
    lays = each_axis(lambda w: Lay(1, w.size, 1, w.stride, w.dilation), walks)
    boxes = each_axis(ceil_div, results_of(walks), blocks)
    steps = each_axis(lambda w: w.source_step, walks)
    return Staging(blocks, boxes, lays, steps, (0, 0, 0), problem.source.channel, 0)


@inlined
def box_count(problem: Correlation, staging: Staging) -> int:
    return problem.batch * volume(staging.boxes)


@routine
def box_at(walks: Walks, staging: Staging, number: int) -> Box:
    rest, w = divmod(number, staging.boxes[2])
    rest, h = divmod(rest, staging.boxes[1])
    image, d = divmod(rest, staging.boxes[0])
    deep, down, across = staging.blocks
    d, h, w = d * deep, h * down, w * across
    counts = (
        min(deep, walks[0].results - d),
        min(down, walks[1].results - h),
        min(across, walks[2].results - w),
    )
    return Box(image, (d, h, w), counts)


@inlined
def tap_starts(walks: Walks, firsts: Triple, tap: Triple) -> Triple:
    """The cells that a tap of a box's first result is on."""
    return (
        walks[0].origin + firsts[0] * walks[0].stride + tap[0] * walks[0].dilation,
        walks[1].origin + firsts[1] * walks[1].stride + tap[1] * walks[1].dilation,
        walks[2].origin + firsts[2] * walks[2].stride + tap[2] * walks[2].dilation,
    )


@inlined
def source_place(problem: Correlation, box: Box, channel: int) -> int:
    """Of the first tap of a box's first result, which may be on padding."""
    d, h, w = tap_starts(problem.walks, box.firsts, (0, 0, 0))
    deep, down, across = problem.walks
    at = problem.source.at + box.image * problem.source.image + channel * problem.source.channel
    return at + d * deep.source_step + h * down.source_step + w * across.source_step


@routine
def bytes_under(source: Buffer, problem: Correlation, staging: Staging, number: int) -> Buffer:
    """The stretch of `source` that a box reads, if there is one and it reads most of that."""
    first = last = problem.source.at
    walks, cells = problem.walks, problem.groups * problem.channels
    if number >= box_count(problem, staging) or problem.source.channel != 1:
        return as_bytes(section(source, 0, 0))
    box = box_at(walks, staging, number)
    starts = tap_starts(walks, box.firsts, (0, 0, 0))
    for axis in range(3):
        walk = walks[axis]
        low = max(starts[axis], 0)
        high = min(starts[axis] + reach(walk, box.counts[axis]), walk.size - 1)
        first, last = first + low * walk.source_step, last + high * walk.source_step
        cells *= max(high - low + 1, 0)
    if cells == 0 or last - first > 2 * cells:
        return as_bytes(section(source, 0, 0))
    return as_bytes(section(source, first + box.image * problem.source.image, last - first))


@routine
def stage(
    source: Buffer,
    problem: Correlation,
    staging: Staging,
    box: Box,
    channel: int,
    channels: int,
    staged: Buffer,
) -> None:
    """Overwrite `staged` with what a box reads of `channels` channels from `channel` on."""
    keep_loops()
    walks, (deep, down, across) = problem.walks, staging.lays
    low = tap_starts(walks, box.firsts, (0, 0, 0))
    for axis in range(3):
        walk = walks[axis]
        if low[axis] < 0 or low[axis] + reach(walk, staging.blocks[axis]) >= walk.size:
            clear(staged, 0, staging.size)
            break
    at = problem.source.at + box.image * problem.source.image + channel * problem.source.channel
    steps = 0, problem.source.channel, deep.cell, down.cell, across.cell
    pitches = 0, staging.channel_pitch, staging.pitches[0], staging.pitches[1], staging.pitches[2]
    trips, to = (1, channels, deep.length, down.length, across.length), 0
    for d in range(deep.runs):
        for h in range(down.runs):
            for w in range(across.runs):
                starts = tap_starts(walks, box.firsts, (d, h, w))
                fetch(source, at, walks, starts, steps, staged, to, pitches, trips)
                to += staging.run_pitches[2]


@routine
def tap_offset(staging: Staging, axis: int, tap: int) -> int:
    lay = staging.lays[axis]
    place, run = divmod(tap, lay.runs)
    return run * staging.run_pitches[axis] + place * lay.shift * staging.pitches[axis]


@routine
def list_taps(walks: Walks, staging: Staging, channels: int, table: Buffer) -> None:
    """The staged offset of each `(channel, *tap)`, in the order of a weight's elements."""
    keep_loops()
    taps = 0
    for d in range(walks[0].taps):
        for h in range(walks[1].taps):
            row = tap_offset(staging, 0, d) + tap_offset(staging, 1, h)
            for w in range(walks[2].taps):
                table[taps] = row + tap_offset(staging, 2, w)
                taps += 1
    for n in range(taps, channels * taps):
        table[n] = table[n - taps] + staging.channel_pitch


@routine
def list_places(counts: Triple, pitches: Triple, table: Buffer) -> None:
    """The offset of each cell of a box, in row-major order."""
    keep_loops()
    n = 0
    for d in range(counts[0]):
        for h in range(counts[1]):
            for w in range(counts[2]):
                table[n] = d * pitches[0] + h * pitches[1] + w * pitches[2]
                n += 1


@inlined
def advances(staging: Staging) -> Triple:
    """The staged elements from one result to the next, along each axis."""
    lays, pitches = staging.lays, staging.pitches
    return lays[0].advance * pitches[0], lays[1].advance * pitches[1], lays[2].advance * pitches[2]


@inlined
def result_place(problem: Correlation, box: Box, channel: int) -> tuple[int, Five]:
    """Where a box starts in the result, and the steps of `(unit, channel, *cells)`."""
    side, (deep, down, across) = problem.result, problem.walks
    at = side.at + box.image * side.image + channel * side.channel
    steps = 0, side.channel, deep.result_step, down.result_step, across.result_step
    return at + dot(box.firsts, steps[2:]), steps
