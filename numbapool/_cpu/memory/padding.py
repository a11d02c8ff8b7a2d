"""Planes with the padding that repeats their cells, and the way from their indices back."""

import math
from typing import NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Triple
from ..._geometry.axes import Axes, Axis, each_axis, only_copies, sizes_of, with_copies
from ..._geometry.correlation import Walk, Walks
from ..._geometry.dtypes import UINT8
from ..._geometry.padding import repeated_cell
from ..._geometry.rounding import ceil_div, quick_divmod
from ..._geometry.shapes import volume
from ..._geometry.spans import as_unsigned
from ..._geometry.windows import Window
from ..._jit.compiler import inlined
from ..runtime.jobs import Job, read_plan
from ..runtime.program import launch
from ..simd.buffers import Buffer, keep_loops, length
from ..sizes import STREAM_CELLS, box_within, even_block, take_block
from .copy import dense_steps, row_major
from .fetch import fetch


class PadPlan(NamedTuple):
    outer: int
    outer_block: int
    inner: int
    walks: Walks  # their results are the padded cells
    blocks: Triple


class Bordered(NamedTuple):
    axes: Axes


def pad_box(task: int, scratch: Buffer, x: Buffer, out: Buffer) -> int:
    """Overwrite one box of `out`."""
    plan = read_plan(scratch, PadPlan)
    (deep, down, across), inner = plan.walks, plan.inner
    rest, w, cells = take_block(task, across.results, plan.blocks[2])
    rest, h, rows = take_block(rest, down.results, plan.blocks[1])
    rest, d, slices = take_block(rest, deep.results, plan.blocks[0])
    rest, plane, planes = take_block(rest, plan.outer, plan.outer_block)
    whole, slab, row, _cell, _channel = dense_steps(
        (0, deep.results, down.results, across.results, inner)
    )
    starts = deep.origin + d, down.origin + h, across.origin + w
    steps, pitches = (deep.size * deep.source_step, 1, 1, 1, 1), (whole, 1, slab, row, inner)
    to, trips = plane * whole + d * slab + h * row + w * inner, (planes, inner, slices, rows, cells)
    fetch(x, plane * steps[0], plan.walks, starts, steps, out, to, pitches, trips)
    return 0


@inlined
def _copied(axis: Axis, place: int) -> int:
    return repeated_cell(place - axis.before, axis.size, axis.mode)


def unpad_stretch(task: int, scratch: Buffer, indices: Buffer) -> int:
    """Change one stretch of `indices` in place."""
    keep_loops()
    deep, down, across = read_plan(scratch, Bordered).axes
    height, width = down.before + down.size + down.after, across.before + across.size + across.after
    for at in range(task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(indices))):
        line, column = quick_divmod(indices[at], width)
        front, row = quick_divmod(line, height) if line >= height else (0, line)
        line = _copied(deep, front) * down.size + _copied(down, row)
        indices[at] = line * across.size + _copied(across, column)
    return 0


def pad(x: Array, out: Array, window: Window) -> None:
    def walk(axis: Axis, size: int, step: int) -> Walk:
        return Walk(axis.size, size, 1, -axis.before, 1, 1, step, 0, 0, axis.mode)

    if out.size:
        sizes = sizes_of(with_copies(window.axes))
        steps = row_major(sizes_of(window.axes), window.inner)
        blocks = box_within(sizes, STREAM_CELLS // window.inner)
        planes = even_block(window.outer, STREAM_CELLS // (window.inner * volume(blocks)))
        walks = each_axis(walk, only_copies(window.axes), sizes, steps)
        tasks = ceil_div(window.outer, planes) * math.prod(map(ceil_div, sizes, blocks))
        plan = PadPlan(window.outer, planes, window.inner, walks, blocks)
        launch(pad_box, Job(tasks, out.size // 2, UINT8), plan, as_unsigned(x), as_unsigned(out))


def unpad_indices(indices: Array, window: Window) -> None:
    job = Job(ceil_div(indices.size, STREAM_CELLS), 20 * indices.size, UINT8)
    launch(unpad_stretch, job, Bordered(only_copies(window.axes)), indices)
