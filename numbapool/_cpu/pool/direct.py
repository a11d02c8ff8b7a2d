"""Small windows in one pass, straight from the input to the result, so that memory never idles.

Vectors run across the channels if there are any, and otherwise along a row, whose stride is then
a constant of the variant. There, lanes that fall in the padding are masked.
"""

from typing import NamedTuple

from ..._geometry.arguments import Triple
from ..._geometry.axes import cells_in, sizes_of
from ..._geometry.shapes import volume
from ..._geometry.windows import Window
from ..._jit.compiler import inlined, routine
from ..runtime.jobs import count_to, only_with, read_plan, region
from ..simd.buffers import Buffer, aligned, as_ints, keep_loops, length, section, stack_ints
from ..simd.instruction import Ints
from ..simd.spaced import is_within, lane_numbers, load_spaced
from ..simd.vectors import Vector, lanes, lanes_like, larger, splat, store_parts, where
from .overflow import Guard, guard_of, shrunk, verdict, watch
from .reductions import Reduction, State, for_indices, merge, neutral
from .rows import (
    CELLS,
    COLUMNS,
    PLACES,
    SPARE_CELLS,
    SPARE_PLACES,
    TILE_REACH,
    RowPlan,
    next_row,
    owned,
    zero_parts,
)
from .sweep import Pair


class Taps(NamedTuple):
    """A window's taps in row-major order, each counted from the first."""

    places: Buffer  # in elements
    cells: Buffer
    columns: Buffer
    size: int
    divisor: int
    guard: Guard


class Run(NamedTuple):
    """Rows, or with channels the windows of a row, that have the same taps."""

    trips: int
    plane: int  # the cells before their plane
    origin: int  # the cell of the first one's first tap
    step: int
    to: int
    pitch: int
    start: int  # each has these lanes: its windows, or its channels
    stop: int


@inlined
def _reduce(
    x: Buffer,
    at: int,
    parts: Ints,
    taps: Taps,
    starts: Vector,
    width: int,
    state: State,
    variant: Reduction,
) -> State:
    """Merge a tile's taps into `state`.

    With a `width`, each lane's window starts at its column of `starts`, and may leave the row.
    """
    nothing = state.value
    for tap in range(taps.size):
        value = load_spaced(x, at + taps.places[tap], parts, count_to(variant, "spacing"), nothing)
        if variant.sums:
            value = shrunk(value, taps.guard.scale)
        if width:
            columns = starts + splat(taps.columns[tap], starts)
            value = where(is_within(columns, splat(width, starts)), value, nothing)
        state = merge(state, State(value, splat(taps.cells[tap], starts), nothing), False, variant)
    return state


@routine
def _copy_taps(x: Buffer, at: int, own: Buffer, spare: Buffer, places: Buffer) -> None:
    """For a tile that would read past an end of `x`, in lanes that are masked or unused."""
    keep_loops()
    for tap in range(length(own)):
        places[tap] = tap * TILE_REACH
        for n in range(TILE_REACH):
            spare[tap * TILE_REACH + n] = x[min(max(at + own[tap] + n, 0), length(x) - 1)]


@inlined
def _emit(
    out: Pair, to: int, parts: Ints, state: State, firsts: Vector, taps: Taps, variant: Reduction
) -> None:
    """Store a tile's windows. Their indices count from `firsts`."""
    value = state.value
    if variant.sums and taps.divisor != 1:
        watch(taps.guard, value)
        value = value / splat(taps.divisor * taps.guard.scale, value)
    store_parts(out.values, to, parts, value)
    if variant.paired:
        store_parts(out.companions, to, parts, state.companion + firsts)


@inlined
def _slide_run(
    scratch: Buffer, run: Run, taps: Taps, x: Buffer, out: Pair, variant: Reduction | None
) -> bool:
    """Windows three rows tall at stride 1 reduce each row once. Tells whether it took the run."""
    if variant is None:
        return False
    plan, tile = read_plan(scratch, RowPlan), zero_parts(scratch, variant, 2)
    across, half, at = plan.window.axes[2], lanes(tile) // 2, run.plane + run.origin
    end = at + (run.trips + 1) * run.step + run.stop * variant.spacing + across.kernel
    if taps.size != 3 * across.kernel or at < 0 or end > length(x):
        return False
    row = Taps(taps.places, taps.cells, taps.columns, across.kernel, taps.divisor, taps.guard)
    zero = lanes_like(tile, taps.cells)
    step, nothing = splat(run.step, zero), neutral(tile, variant)
    for lane in range(run.start, run.stop, lanes(tile)):
        parts = min(lane, run.stop - half), min(lane + half, run.stop - half)
        shifts = lane_numbers(parts, zero) * splat(variant.spacing, zero)
        starts, firsts = shifts - splat(across.before, zero), shifts + splat(run.origin, zero)
        last = pair = empty = State(nothing, larger(zero - starts, zero), tile)
        for trip in range(run.trips + 2):
            own = _reduce(x, at + trip * run.step, parts, row, starts, across.size, empty, variant)
            own, firsts = State(own.value, own.companion + firsts, tile), firsts + step
            if trip >= 2:
                state, to = merge(pair, own, False, variant), run.to + (trip - 2) * run.pitch
                _emit(out, to, parts, state, zero, taps, variant)
            last, pair = own, merge(last, own, False, variant)
    return True


@inlined
def _pool_run(
    scratch: Buffer, run: Run, taps: Taps, x: Buffer, out: Pair, variant: Reduction
) -> None:
    """Each window from all its taps. A tile is two vectors, which overlap at the lanes' end."""
    plan, tile, stride = (
        read_plan(scratch, RowPlan),
        zero_parts(scratch, variant, 2),
        variant.spacing,
    )
    across, inner, half = plan.window.axes[2], plan.window.inner, lanes(tile) // 2
    zero, nothing, last = lanes_like(tile, taps.cells), neutral(tile, variant), run.stop - half
    spacing, width = splat(stride if inner == 1 else 0, zero), max(across.size, 1)
    least, end = plan.whole_columns if inner == 1 else (0, inner)  # the lanes without padding
    limit = length(x) - taps.places[taps.size - 1] - half * stride
    for trip in range(run.trips):
        origin, to = run.origin + trip * run.step, run.to + trip * run.pitch
        at = (run.plane + origin) * inner
        for lane in range(run.start, run.stop, lanes(tile)):
            parts = min(lane, last), min(lane + half, last)
            shifts, overruns = lane_numbers(parts, zero) * spacing, at + parts[1] * stride > limit
            if least <= parts[0] and parts[1] + half <= end and not overruns:
                state = _reduce(x, at, parts, taps, zero, 0, State(nothing, zero, tile), variant)
            else:
                source, first, listed = x, at, taps
                if overruns or at + parts[0] * stride < 0:
                    source, first = aligned(region(scratch, SPARE_CELLS), x), -parts[0] * stride
                    places = as_ints(region(scratch, SPARE_PLACES))
                    _copy_taps(x, at - first, section(taps.places, 0, taps.size), source, places)
                    listed = Taps(places, *taps[1:])
                starts = shifts - splat(across.before, zero)
                state = State(nothing, larger(zero - starts, zero), tile)
                state = _reduce(source, first, parts, listed, starts, width, state, variant)
            _emit(out, to, parts, state, shifts + splat(origin, zero), taps, variant)


@routine
def _list_taps(
    window: Window, counts: Triple, places: Buffer, cells: Buffer, columns: Buffer
) -> None:
    keep_loops()
    (deep, down, across), tap = window.axes, 0
    for d in range(counts[0]):
        for h in range(counts[1]):
            line = (d * deep.dilation * down.size + h * down.dilation) * across.size
            for w in range(counts[2]):
                cell = line + w * across.dilation
                places[tap], cells[tap], columns[tap] = cell * window.inner, cell, w
                tap += 1


@inlined
def _alike(whole: tuple[int, int], window: int, most: int) -> int:
    """How many windows from this one on have the same taps."""
    return min(whole[1] - window, most) if whole[0] <= window < whole[1] else 1


def pool_rows(
    task: int, scratch: Buffer, x: Buffer, out: Buffer, indices: Buffer, variant: Reduction
) -> int:
    """Overwrite some rows of `out` and `indices`."""
    keep_loops()
    plan, listed = read_plan(scratch, RowPlan), (0, 0, 0)
    (deep, down, across), inner = plan.window.axes, plan.window.inner
    (row, end, low, high), places = owned(plan, task), as_ints(region(scratch, PLACES))
    cells = for_indices(region(scratch, CELLS), variant)
    columns = for_indices(region(scratch, COLUMNS), variant)
    guard = guard_of(scratch, plan.second_scale, stack_ints(1))
    rest, h = divmod(row, down.windows)
    (plane, d), window = divmod(rest, deep.windows), low
    while row < end:
        (front, slices), (top, rows) = cells_in(deep, d), cells_in(down, h)
        before = plane * volume(sizes_of(plan.window.axes))
        line = (front * down.size + top) * across.size
        if inner == 1:
            counts, done = (slices, rows, across.kernel), _alike(plan.whole_rows, h, end - row)
            run = Run(
                trips=done, plane=before, origin=line - across.before, start=low, stop=high,
                step=down.stride * across.size, to=row * across.windows, pitch=across.windows,
            )  # fmt: skip
            window = high
        else:
            left, width = cells_in(across, window)
            trips = _alike(plan.whole_columns, window, high - window)
            counts, done = (slices, rows, width), 1
            run = Run(
                trips=trips, plane=before, origin=line + left, step=across.stride,
                to=(row * across.windows + window) * inner, pitch=inner, start=0, stop=inner,
            )  # fmt: skip
            window = window + trips
        taps = Taps(places, cells, columns, volume(counts), plan.divisor, guard)
        if counts != listed:
            listed = counts
            _list_taps(plan.window, counts, places, cells, columns)
        if not _slide_run(scratch, run, taps, x, Pair(out, indices), only_with(variant, "slides")):
            _pool_run(scratch, run, taps, x, Pair(out, indices), variant)
        if window == high:
            row, window = row + done, low
            plane, d, h = next_row(plane, d, h + done - 1, deep.windows, down.windows)
    return verdict(guard, plan.second_scale)
