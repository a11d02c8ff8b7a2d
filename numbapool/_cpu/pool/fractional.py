"""Fractional max pooling. Each lane has a window of its own, and gathers its taps."""

import math
from typing import NamedTuple

from ..._backend import Array, Refusal
from ..._geometry.dtypes import UINT8, computed_as, is_float
from ..._geometry.fractional import Fractional, window_start
from ..._geometry.rounding import ceil_div
from ..._jit.compiler import inlined
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, as_ints, keep_loops, length
from ..simd.instruction import Ints
from ..simd.tiles import offsets_from, offsets_up_to
from ..simd.vectors import lanes_like, load_parts, splat, store_parts, zero_lanes
from ..sizes import DIRECT_LANES, FRACTIONAL_ROW, STREAM_CELLS, even_block, take_block
from .reductions import Reduction, State, merge

_COLUMNS, _TOPS, _CELLS, _PLACES = range(4)
_LANES = tuple(range(DIRECT_LANES))


class FractionalPlan(NamedTuple):
    pooling: Fractional
    outer_block: int
    row_block: int
    width_block: int
    inner_block: int


@inlined
def _start(pooling: Fractional, samples: Buffer, first: int, axis: int, window: int) -> int:
    """`first` is the place of a channel's first sample, before they repeat."""
    if pooling.axes[axis].windows == 1:
        return window_start(pooling.axes[axis], window, 0.0)
    sample = float(samples[(first + axis - 3 + pooling.rank) % length(samples)])
    return window_start(pooling.axes[axis], window, sample)


@inlined
def _pool_lanes(
    pooling: Fractional, x: Buffer, at: int, places: Ints, zero: State, variant: Reduction
) -> State:
    """Each lane's window starts at its own of `places`."""
    deep, down, across = pooling.axes
    state = State(load_parts(x, at, places, zero.value), zero.companion, zero.error)
    for d in range(deep.kernel):
        for h in range(down.kernel):
            line = (d * down.size + h) * across.size
            for cell in range(max(line, 1), line + across.kernel):
                value = load_parts(x, at + cell * pooling.inner, places, zero.value)
                state = merge(
                    state, State(value, splat(cell, zero.companion), zero.error), False, variant
                )
    return state


def pool_fractions(
    task: int,
    scratch: Buffer,
    x: Buffer,
    samples: Buffer,
    out: Buffer,
    indices: Buffer,
    variant: Reduction,
) -> int:
    """Overwrite a stretch of some rows of `out` and `indices`, in a block of planes."""
    keep_loops()
    plan, like = read_plan(scratch, FractionalPlan), zero_lanes(scratch, DIRECT_LANES)
    pooling, (deep, down, across), inner = plan.pooling, plan.pooling.axes, plan.pooling.inner
    columns, tops = (as_ints(region(scratch, _COLUMNS)), as_ints(region(scratch, _TOPS)))
    cells, places = (as_ints(region(scratch, _CELLS)), as_ints(region(scratch, _PLACES)))
    rest, channel, channels = take_block(task, inner, plan.inner_block)
    rest, low, width = take_block(rest, across.windows, plan.width_block)
    rest, first_row, rows = take_block(rest, deep.windows * down.windows, plan.row_block)
    rest, first_plane, planes = take_block(rest, pooling.outer, plan.outer_block)
    zero, count = State(like, lanes_like(like, cells), like), width * channels
    for plane in range(first_plane, first_plane + planes):
        first = pooling.first + (plane * inner + channel) * pooling.rank
        for w in range(width):
            for c in range(channels):
                own = first + c * pooling.rank
                columns[w * channels + c] = _start(pooling, samples, own, 2, low + w)
        at = plane * deep.size * down.size * across.size * inner + channel
        for row in range(first_row, first_row + rows):
            d, h = divmod(row, down.windows)
            for c in range(channels):
                own = first + c * pooling.rank
                front = _start(pooling, samples, own, 0, d)
                top = _start(pooling, samples, own, 1, h)
                tops[c] = (front * down.size + top) * across.size
            c = 0
            for n in range(count):  # each window's first cell, and its place in `x`
                cells[n] = columns[n] + tops[c]
                places[n], c = cells[n] * inner + c, c + 1 if c + 1 < channels else 0
            window = (plane * deep.windows * down.windows + row) * across.windows + low
            for n in range(0, count, DIRECT_LANES):  # spare lanes repeat the last
                mine, to = offsets_up_to(0, n, 1, count - 1, _LANES), window * inner + channel
                state = _pool_lanes(pooling, x, at, offsets_from(places, 0, mine), zero, variant)
                store_parts(out, to, mine, state.value)
                if variant.paired:
                    firsts = load_parts(cells, 0, mine, zero.companion)
                    store_parts(indices, to, mine, state.companion + firsts)
    return 0


class Range(NamedTuple):
    end: float


def find_outside(task: int, scratch: Buffer, unused: Buffer, values: Buffer) -> int:
    """Report one more than the position of a value that is not in `[0, end)`."""
    end = read_plan(scratch, Range).end
    for at in range(task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(values))):
        if not 0 <= values[at] < end:
            return at + 1
    return 0


def check_range(values: Array, end: float, refuse: Refusal) -> None:
    job = Job(ceil_div(values.size, STREAM_CELLS), values.size, UINT8)
    launch(find_outside, job, Range(end), None, values, refuse=refuse)


def fractional_max(
    x: Array, samples: Array, out: Array, indices: Array | None, pooling: Fractional, skipna: bool
) -> None:
    if out.size == 0:
        return
    (deep, down, across), work = pooling.axes, computed_as(out.dtype)
    rows, taps = deep.windows * down.windows, deep.kernel * down.kernel * across.kernel
    channels = even_block(pooling.inner, FRACTIONAL_ROW)
    width = even_block(across.windows, FRACTIONAL_ROW // pooling.inner)
    row_block = even_block(rows, 4 * STREAM_CELLS // (taps * width * channels))
    planes = even_block(pooling.outer, 4 * STREAM_CELLS // (taps * width * channels * row_block))
    plan = FractionalPlan(pooling, planes, row_block, width, channels)
    tasks = math.prod(map(ceil_div, (pooling.outer, rows, across.windows, pooling.inner), plan[1:]))
    variant = Reduction(skips_nan=skipna and is_float(work), paired=indices is not None)
    job = Job(tasks, 2 * out.size * (taps + 2), work, (8 * width * channels,) * 4, variant)
    launch(pool_fractions, job, plan, x, samples, out, indices)
