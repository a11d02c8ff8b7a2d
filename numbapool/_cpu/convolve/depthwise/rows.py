"""The forward kernel: row by row, in runs of results that share their loads."""

import math
from typing import NamedTuple

from ...._geometry.correlation import reach, results_inside, taps_inside, taps_of
from ...._geometry.padding import repeats
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...._jit.target import VECTOR_BYTES
from ...memory.copy import Five, copy_box, row_major, with_channels
from ...memory.staging import Box, advances, box_at, list_taps, result_place, source_place, stage
from ...runtime.jobs import memo_in, read_plan, region
from ...simd.buffers import (
    ALIGNMENT,
    Buffer,
    as_ints,
    keep_loops,
    length,
    prefetch,
    section,
    viewed_as,
)
from ...simd.instruction import Ints
from ...simd.records import read_row, write_row
from ...simd.tiles import Tile, add_products, add_tiles, load_rows, shifted, spaced_by, tile_of
from ...simd.vectors import lanes, load, zeros
from ...sizes import SINGLE_TERMS, TILE_ROWS, take_block
from ..store import Bounds, Outlet, store_box, store_tile
from ..tasks import EXTRA, PLACES, STAGED, SUMS, TAPS, ConvPlan, Memo, bias_row, share_of

_RUN, _COLUMN = tuple(range(TILE_ROWS)), (0,)


class Row(NamedTuple):
    """A row of results. `lines` has the source offset and the first weight of each row of taps."""

    at: int
    lines: Buffer
    cells: Buffer
    advance: int
    columns: Buffer  # the offset of each tap in a row of them
    slides: bool  # each result's next tap is on its neighbour's cell
    weights: Buffer
    pitch: int
    biases: Buffer
    onward: tuple[int, int]  # to the next row's new cells and to its results, if they are far
    breadth: int  # the new cells for each result, or 0 for no prefetching


def pack_groups(task: int, scratch: Buffer, weight: Buffer, packed: Buffer) -> int:
    """Overwrite the `(*taps, groups)` weights of one block of groups."""
    plan = read_plan(scratch, ConvPlan)
    (deep, down, across), layout = plan.problem.walks, plan.problem.weights
    _, group, groups = take_block(task, plan.problem.groups, plan.group_block)
    taps = deep.taps, down.taps, across.taps
    steps = 0, layout.group, deep.weight_step, down.weight_step, across.weight_step
    at, to = layout.at + group * layout.group, task * volume(taps) * plan.pitch
    pitches = with_channels(1, row_major(taps, plan.pitch))
    copy_box(weight, at, steps, packed, to, pitches, with_channels(groups, taps))
    return 0


@inlined
def _sums(row: Row, at: int, lane: int, first: int, end: int, run: Ints) -> Tile:
    """A vector of groups of a `run` of results, from the columns of taps `first` to `end`."""
    zero, cells = zeros(row.cells, 1), row.cells
    total = tile_of(load(row.biases, lane, zero) if length(row.biases) else zero, run, _COLUMN)
    tile, rows, terms = tile_of(zero, run, _COLUMN), spaced_by(row.advance, run), 0
    for line in range(0, length(row.lines), 2):
        start, own = at + lane + row.lines[line], row.lines[line + 1] + lane
        if len(run) > 1 and row.slides:
            near, start = load_rows(cells, rows, start, zero), start + rows[-1]
            tile = add_products(tile, near, (load(row.weights, own, zero),), zero == zero)
            for tap in range(1, end):
                near = shifted(near, load(cells, start + tap * row.advance, zero))
                factors = load(row.weights, own + tap * row.pitch, zero)
                tile = add_products(tile, near, (factors,), zero == zero)
        else:
            for tap in range(first, end):
                near = load_rows(cells, rows, start + row.columns[tap], zero)
                factors = load(row.weights, own + tap * row.pitch, zero)
                tile = add_products(tile, near, (factors,), zero == zero)
        terms += end
        if terms + end > SINGLE_TERMS:
            total, tile, terms = add_tiles(total, tile), tile_of(zero, run, _COLUMN), 0
    return add_tiles(total, tile)


@inlined
def _fetch_run(buffer: Buffer, at: int) -> int:
    """A tile's worth of bytes. Tiles skip about in a row, which the processor cannot foresee."""
    for n in range(0, TILE_ROWS * VECTOR_BYTES, ALIGNMENT):
        prefetch(buffer, at + n)
    return at + TILE_ROWS * VECTOR_BYTES


@inlined
def _run(row: Row, low: int, high: int, outlet: Outlet, step: int) -> None:
    """At least a tile of results that have all their columns of taps. Last tiles overlap."""
    keep_loops()
    width, rows = lanes(zeros(row.cells, 1)), spaced_by(step, _RUN)
    item = VECTOR_BYTES // width
    cells_ahead, results_ahead = (row.at + row.onward[0]) * item, (outlet.at + row.onward[1]) * item
    for result in range(low, high, TILE_ROWS):
        result = min(result, high - TILE_ROWS)
        at, to = row.at + result * row.advance, outlet.at + result * step
        for lane in range(0, outlet.columns, width):
            for _ in range(row.breadth):
                cells_ahead = _fetch_run(row.cells, cells_ahead)
            if row.breadth:
                results_ahead = _fetch_run(outlet.cells, results_ahead)
            lane = min(lane, outlet.columns - width)
            tile = _sums(row, at, lane, 0, length(row.columns), _RUN)
            store_tile(tile, outlet.cells, outlet.added, to + lane, rows, outlet.bounds)


@inlined
def _single(row: Row, result: int, first: int, end: int, outlet: Outlet, step: int) -> None:
    keep_loops()
    width, to = lanes(zeros(row.cells, 1)), outlet.at + result * step
    for lane in range(0, outlet.columns, width):
        lane = min(lane, outlet.columns - width)
        tile = _sums(row, row.at + result * row.advance, lane, first, end, _COLUMN)
        store_tile(tile, outlet.cells, outlet.added, to + lane, 0, outlet.bounds)


@inlined
def _list_lines(plan: ConvPlan, d: int, h: int, terms: Buffer, lines: Buffer) -> Buffer:
    """For a row of results: the rows of taps that are not wholly zeros."""
    keep_loops()
    (deep, down, across), count = plan.problem.walks, 0
    slices, rows = (0, deep.taps), (0, down.taps)
    if not repeats(plan.problem.walks):
        slices, rows = taps_inside(deep, d), taps_inside(down, h)
    for i in range(slices[0], slices[1]):
        for j in range(rows[0], rows[1]):
            tap = (i * down.taps + j) * across.taps
            lines[count], lines[count + 1], count = terms[tap], tap * plan.pitch, count + 2
    return section(lines, 0, count)


@routine
def _rows(
    scratch: Buffer, box: Box, first: Row, run: tuple[int, int], outlet: Outlet, steps: Five
) -> None:
    """All rows of a box. The results outside the `run` of each are taken one by one."""
    keep_loops()
    plan, terms = read_plan(scratch, ConvPlan), as_ints(region(scratch, TAPS))
    (slab, line, _), (low, high), count = advances(plan.staging), run, box.counts[2]
    for d in range(box.counts[0]):
        for h in range(box.counts[1]):
            lines = _list_lines(plan, box.firsts[0] + d, box.firsts[1] + h, terms, first.lines)
            row = Row(first.at + d * slab + h * line, lines, *first[2:])
            to = outlet.at + d * steps[2] + h * steps[3]
            own = Outlet(outlet.cells, outlet.added, to, outlet.rows, outlet.columns, outlet.bounds)
            _run(row, low, high, own, steps[4])
            for w in range(count - (min(high, count) - low)):
                w = w if w < low else w + high - low
                start, end = taps_inside(plan.problem.walks[2], box.firsts[2] + w)
                _single(row, w, start, end, own, steps[4])


def correlate_box(
    task: int, scratch: Buffer, x: Buffer, packed: Buffer, bias: Buffer, added: Buffer, out: Buffer
) -> int:
    """Overwrite one box of `out`, for a block of groups."""
    keep_loops()
    plan, terms = read_plan(scratch, ConvPlan), as_ints(region(scratch, TAPS))
    problem, staging, share = plan.problem, plan.staging, share_of(plan, task, 1, 1)
    box, (down, across) = box_at(problem.walks, staging, share.first_box), problem.walks[1:]
    cells, size, count = region(scratch, STAGED), taps_of(problem.walks) * plan.pitch, box.counts[2]
    if not read_row(memo_in(scratch), 0, Memo).has_taps:
        write_row(memo_in(scratch), 0, Memo(has_taps=True, box=0))
        list_taps(problem.walks, staging, 1, terms)
    at, run, breadth = 0, (0, max(count, TILE_ROWS)), 0
    if staging.size:
        stage(x, problem, staging, box, share.group, share.groups, cells)
    else:
        cells, at = viewed_as(x, scratch), source_place(problem, box, share.group)
        low, high = results_inside(across)
        low, high = max(low - box.firsts[2], 0), min(high - box.firsts[2], count)
        run = (low, high) if high - low >= TILE_ROWS else (count, count)
        breadth = min(down.stride * across.stride, 4) if share.groups == problem.groups else 0
    onward = (reach(down, 1) + 1) * down.source_step, down.result_step
    weights = section(packed, share.group // plan.group_block * size, size)
    biases = bias_row(bias, share.group, share.groups, region(scratch, EXTRA))
    row = Row(
        at=at, lines=as_ints(region(scratch, PLACES)), cells=cells, advance=advances(staging)[2],
        columns=section(terms, 0, across.taps), slides=across.stride == across.dilation,
        weights=weights, pitch=plan.pitch, biases=biases, onward=onward, breadth=breadth,
    )  # fmt: skip
    to, steps = result_place(problem, box, share.group)
    trips = with_channels(share.groups, box.counts)
    direct, sums, pitches = plan.direct and run[1] <= count, region(scratch, SUMS), steps
    target, extra = viewed_as(out, sums), viewed_as(added, sums)
    outlet = Outlet(target, extra, to, terms, share.groups, plan.bounds)
    if not direct:  # the results wait in `sums`
        pitches, any_value = (
            with_channels(1, row_major(staging.blocks, plan.pitch)),
            Bounds(-math.inf, math.inf),
        )
        outlet = Outlet(sums, section(sums, 0, 0), 0, terms, share.groups, any_value)
    _rows(scratch, box, row, run, outlet, pitches)
    if not direct:
        store_box(sums, pitches, added, out, to, steps, trips, plan.bounds)
    return 0
