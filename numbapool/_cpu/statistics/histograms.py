"""Medians of bytes under large windows, at a cost that does not depend on the window.

Each column of a tile keeps a cumulative histogram of the cells under the present row of windows, as
one vector. A window's is that of the last window, plus one column and less another. Its median is
the number of bins that do not pass half its count, so nothing is searched.
"""

from typing import NamedTuple

import numpy as np

from ..._backend import Array
from ..._geometry.axes import cell_at, spanned
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.windows import Window
from ..._jit.compiler import inlined
from ..memory.copy import Loop
from ..memory.rows import fetch_marks, fetch_row, fill_gaps
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_bits, as_bytes, as_singles, clear, keep_loops, length, section
from ..simd.networks import count_lanes
from ..simd.vectors import converted, lanes, lanes_like, load, splat, store, zero_lanes
from ..sizes import KB, even_block, take_block
from .results import Ranking, store_mean

_TILE, _MARKS, _COLUMNS, _COUNTS, _STEPS, _RESULTS = range(6)
_BINS = 256
_WIDTH, _HEIGHT = 128, 128  # of a tile, whose columns then about fill the first-level cache
_LEAST_TAPS, _LEAST_RESULTS = 50, 16 * KB


class HistogramPlan(NamedTuple):
    window: Window
    height: int
    width: int
    pitch: int  # of the staged rows
    least: int  # value of a cell. A gap is staged as one above the greatest.


@inlined
def _pass_row(
    scratch: Buffer, plan: HistogramPlan, row: int, channel: int, places: int, is_full: bool
) -> None:
    """Move each column down to a staged row. If `is_full`, list each window's middles and count."""
    (_, down, across), inner = plan.window.axes, plan.window.inner
    tile = region(scratch, _TILE)
    counts = region(scratch, _COUNTS)
    results = region(scratch, _RESULTS)
    columns = as_bits(as_bytes(region(scratch, _COLUMNS)))
    steps, narrow = as_bits(as_bytes(region(scratch, _STEPS))), zero_lanes(columns, _BINS)
    window, count, room = lanes_like(narrow, tile), 0, length(results) // 3
    for n in range(places):
        new, old = tile[row * plan.pitch + n * inner + channel] - plan.least, _BINS
        if row >= down.kernel:
            old = tile[(row - down.kernel) * plan.pitch + n * inner + channel] - plan.least
        behind = channel * (places + across.kernel) + n  # those before the first stay empty
        own = behind + across.kernel
        column = load(steps, _BINS - new, narrow) - load(steps, _BINS - old, narrow)
        column = column + load(columns, own * _BINS, narrow)
        store(columns, own * _BINS, column)
        counts[own] += (new < _BINS) - (old < _BINS)
        if is_full:
            window = window + converted(column - load(columns, behind * _BINS, narrow), window)
            count += counts[own] - counts[behind]
            if n >= across.kernel - 1:
                to = (n + 1 - across.kernel) * inner + channel
                low = high = count_lanes(window < splat((count + 1) >> 1, window))
                if count & 1 == 0:
                    high = count_lanes(window < splat((count >> 1) + 1, window))
                results[to], results[room + to] = low + plan.least, high + plan.least
                results[2 * room + to] = count


def rank_by_histograms(
    task: int, scratch: Buffer, x: Buffer, marks: Buffer, out: Buffer, variant: Ranking
) -> int:
    """Overwrite one tile of `out`."""
    keep_loops()
    plan, gaps = read_plan(scratch, HistogramPlan), as_singles(region(scratch, _MARKS))
    (_, down, across), inner = plan.window.axes, plan.window.inner
    rest, left, width = take_block(task, across.windows, plan.width)
    plane, top, height = take_block(rest, down.windows, plan.height)
    steps = as_bytes(region(scratch, _STEPS))
    places = Loop(spanned(across, width), 1, left - across.before)
    for n in range(2 * _BINS):
        steps[n] = n >= _BINS  # so the cumulative histogram of one cell is a slice of it
    for row in range(spanned(down, height)):
        cell = cell_at(down, top - down.before + row)
        at = (plane * down.size + cell) * across.size * inner if cell >= 0 else -1
        line = section(region(scratch, _TILE), row * plan.pitch, plan.pitch)
        fetch_row(x, at, across, places, inner, line, float(plan.least + _BINS))
        if length(marks):
            fetch_marks(marks, at, across, places, inner, gaps)
            fill_gaps(gaps, places.trips * inner, line, plan.least + _BINS)
    # Each channel has columns of its own, which go through the rows together.
    results, like = region(scratch, _RESULTS), zero_lanes(scratch, 16)
    room, cell_like = length(results) // 3, lanes_like(like, x)
    clear(region(scratch, _COLUMNS), 0, length(region(scratch, _COLUMNS)))
    clear(region(scratch, _COUNTS), 0, length(region(scratch, _COUNTS)))
    for row in range(spanned(down, height)):
        for channel in range(inner):
            _pass_row(scratch, plan, row, channel, places.trips, row >= down.kernel - 1)
        to = ((plane * down.windows + top + row + 1 - down.kernel) * across.windows + left) * inner
        for n in range(0, width * inner if row >= down.kernel - 1 else 0, lanes(like)):
            pair = load(results, n, cell_like), load(results, room + n, cell_like)
            is_void = load(results, 2 * room + n, like) == like
            store_mean(out, to + n, width * inner - n, pair, is_void, variant)
    return 0


def fits(x: Array, out: Array, window: Window) -> bool:
    """A column's counts must fit int8, and a window's int16."""
    deep, down, across = window.axes
    return (
        x.dtype.itemsize == 1
        and out.size >= _LEAST_RESULTS
        and (deep.kernel, deep.windows) == (1, deep.size)
        and all((axis.stride, axis.dilation) == (1, 1) for axis in window.axes)
        and down.kernel * across.kernel >= _LEAST_TAPS
        and down.kernel < 128
        and across.kernel < 256
        and window.inner <= 16
    )


def run(x: Array, marks: Array | None, out: Array, window: Window, variant: Ranking) -> None:
    (deep, down, across), inner = window.axes, window.inner
    width = even_block(across.windows, max(_WIDTH // inner, 4 * across.kernel))
    height, places = even_block(down.windows, max(_HEIGHT, 4 * down.kernel)), spanned(across, width)
    pitch, columns = round_up(places * inner + 32, 32), (places + across.kernel) * inner
    tasks = (
        window.outer * deep.size * ceil_div(down.windows, height) * ceil_div(across.windows, width)
    )
    regions = (
        2 * pitch * spanned(down, height),
        4 * pitch,
        _BINS * columns,
        2 * columns,
        2 * _BINS,
        6 * pitch,
    )
    job = Job(tasks, 40 * out.size, np.dtype("i2"), regions, variant)
    plan = HistogramPlan(window, height, width, pitch, -128 * (x.dtype.kind == "i"))
    launch(rank_by_histograms, job, plan, x, marks, out)
