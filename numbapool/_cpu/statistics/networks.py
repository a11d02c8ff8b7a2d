"""Medians and modes of small windows, by a sorting network on vectors of neighbouring windows.

A task stages the rows under its tile, each as one line for each phase of the stride. A gap becomes
the greatest value, so it sorts last, and a second set of lines counts the cells that are left.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._backend import Array
from ..._geometry.axes import cell_at, is_covered, kernel_of, spanned
from ..._geometry.dtypes import computed_as, is_float
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.windows import Window
from ..._jit.compiler import inlined, routine
from ..memory.copy import Loop
from ..memory.rows import fetch_marks, fetch_row, fill_gaps
from ..runtime.jobs import Job, count_to, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_ints, as_singles, keep_loops, prefetch_element, section
from ..simd.networks import commonest, has_nan, load_taps, middle_pair, sum_of
from ..simd.vectors import lanes, splat, store, zeros
from ..sizes import KB, even_block, lanes_of, take_block
from .results import Ranking, store_cell, store_mean

_LINES, _PRESENCE, _MARKS, _OFFSETS = range(4)
_MOST_TAPS = 81
_MOST_STEPS = 120  # a result, beyond which `sliding` is quicker
_LEAST_RESULTS = 32 * KB  # each number of taps is compiled anew
_LINE_BYTES, _TILE_BYTES = 16 * KB, 128 * KB  # with a quarter of the first, 20% slower


class NetworkPlan(NamedTuple):
    window: Window
    height: int  # of a tile, in windows
    width: int
    phases: int
    pitch: int  # of the staged lines
    greatest: int  # value of an integer


@inlined
def _stage(
    scratch: Buffer, x: Buffer, marks: Buffer, at: int, places: Loop, line: int, variant: Ranking
) -> None:
    plan = read_plan(scratch, NetworkPlan)
    across, inner = plan.window.axes[2], plan.window.inner
    cells = section(region(scratch, _LINES), line * plan.pitch, plan.pitch)
    fetch_row(x, at, across, places, inner, cells, 0.0)
    if variant.has_gaps:
        gaps, like = as_singles(region(scratch, _MARKS)), zeros(scratch, 1)
        present = section(region(scratch, _PRESENCE), line * plan.pitch, plan.pitch)
        fetch_marks(marks, at, across, places, inner, gaps)
        for n in range(0, places.trips * inner, lanes(like)):
            store(present, n, splat(1, like))
        fill_gaps(gaps, places.trips * inner, present, 0)
        if variant.of_floats:
            fill_gaps(gaps, places.trips * inner, cells, math.inf)
        else:
            fill_gaps(gaps, places.trips * inner, cells, plan.greatest)


@routine
def _rank_line(
    scratch: Buffer,
    at: int,
    out: Buffer,
    to: int,
    size: int,
    x: Buffer,
    ahead: int,
    variant: Ranking,
) -> None:
    """Meanwhile it prefetches the next row of `out`, and that of `x` which starts at `ahead`."""
    keep_loops()
    lines, present = region(scratch, _LINES), region(scratch, _PRESENCE)
    offsets = as_ints(region(scratch, _OFFSETS))
    taps = count_to(variant, "taps")
    like = zeros(scratch, 1)
    window = read_plan(scratch, NetworkPlan).window
    for n in range(0, size, lanes(like)):
        prefetch_element(x, ahead + n * window.axes[2].stride)
        prefetch_element(out, to + window.axes[2].windows * window.inner + n)
        cells, count = load_taps(lines, at + n, offsets, taps, like), splat(len(taps), like)
        if variant.has_gaps:
            count = sum_of(load_taps(present, at + n, offsets, taps, like))
        is_void = has_nan(cells) | (count == like)
        if variant.is_mode:
            store_cell(out, to + n, size - n, commonest(cells, count), is_void, variant)
        elif variant.has_gaps or len(taps) % 2 == 0:
            store_mean(out, to + n, size - n, middle_pair(cells, count), is_void, variant)
        else:
            store_cell(out, to + n, size - n, middle_pair(cells, count)[0], is_void, variant)


def rank_by_network(
    task: int, scratch: Buffer, x: Buffer, marks: Buffer, out: Buffer, variant: Ranking
) -> int:
    """Overwrite one tile of `out`."""
    keep_loops()
    plan, offsets = read_plan(scratch, NetworkPlan), as_ints(region(scratch, _OFFSETS))
    (deep, down, across), inner = plan.window.axes, plan.window.inner
    rest, left, width = take_block(task, across.windows, plan.width)
    rest, top, height = take_block(rest, down.windows, plan.height)
    (plane, d), slab = divmod(rest, deep.windows), deep.kernel * plan.phases  # the lines of a row
    for tap in range(deep.kernel * down.kernel * across.kernel):
        (rest, column), row = divmod(tap, across.kernel), tap // across.kernel % down.kernel
        line = row * slab + rest // down.kernel * plan.phases + column % across.stride
        offsets[tap] = line * plan.pitch + column // across.stride * inner
    staged, trips = 0, width + (across.kernel - 1) // across.stride
    for h in range(height):
        for row in range(max(staged, h * down.stride), spanned(down, h + 1)):
            cell = cell_at(down, top * down.stride - down.before + row)
            for line in range(slab):
                front = cell_at(deep, d * deep.stride - deep.before + line // plan.phases)
                at = ((plane * deep.size + front) * down.size + cell) * across.size * inner
                first = left * across.stride - across.before + line % plan.phases
                at, places = at if min(front, cell) >= 0 else -1, Loop(trips, across.stride, first)
                _stage(scratch, x, marks, at, places, row * slab + line, variant)
        staged = spanned(down, h + 1)
        to = (((plane * deep.windows + d) * down.windows + top + h) * across.windows + left) * inner
        row = (
            (plane * deep.size + d * deep.stride) * down.size
            + top * down.stride
            - down.before
            + staged
        )
        ahead = (row * across.size + left * across.stride) * inner
        _rank_line(
            scratch, h * down.stride * slab * plan.pitch, out, to, width * inner, x, ahead, variant
        )
    return 0


def _steps(taps: int, x: Array) -> float:
    return taps * (0.45 * math.log2(taps) ** 2 + 1) / lanes_of(computed_as(x.dtype))


def fits(x: Array, out: Array, window: Window) -> bool:
    taps, (_, down, across) = volume(kernel_of(window.axes)), window.axes
    return (
        out.size >= _LEAST_RESULTS
        and taps <= _MOST_TAPS
        and _steps(taps, x) <= _MOST_STEPS
        and all(axis.dilation == 1 for axis in window.axes)
        and down.stride <= 2 * down.kernel
        and across.windows * window.inner >= 8
        and window.inner * taps <= 64 * KB
    )


def run(x: Array, marks: Array | None, out: Array, window: Window, variant: Ranking) -> None:
    (deep, down, across), inner, work = window.axes, window.inner, computed_as(x.dtype)
    taps, phases = volume(kernel_of(window.axes)), min(across.stride, across.kernel)
    has_gaps = marks is not None or not all(map(is_covered, window.axes))
    width = even_block(across.windows, _LINE_BYTES // (inner * work.itemsize))
    pitch = round_up((width + (across.kernel - 1) // across.stride) * inner + 64, 64)
    row = deep.kernel * phases * pitch * work.itemsize
    height = even_block(down.windows, max(_TILE_BYTES // row, 4 * down.kernel) // down.stride)
    greatest = 0 if is_float(work) else np.iinfo(work).max
    tasks = (
        window.outer
        * deep.windows
        * ceil_div(down.windows, height)
        * ceil_div(across.windows, width)
    )
    tile = spanned(down, height) * row
    regions = tile, tile * has_gaps, 4 * pitch, 8 * taps
    variant = variant._replace(has_gaps=has_gaps, taps=taps)
    job = Job(tasks, int(out.size * _steps(taps, x)) + x.size // 4, work, regions, variant)
    launch(
        rank_by_network,
        job,
        NetworkPlan(window, height, width, phases, pitch, greatest),
        x,
        marks,
        out,
    )
