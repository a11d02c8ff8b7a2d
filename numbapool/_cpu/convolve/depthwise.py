"""Depthwise, with vectors across the groups: for channels-last, small planes and large kernels."""

import math
from typing import Any, NamedTuple

from ..._backend import Array, Finish
from ..._geometry.correlation import Correlation, results_inside, results_of, taps_inside, taps_of
from ..._geometry.dtypes import Dtype
from ..._geometry.padding import ZEROS
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.spans import made_from
from ..._jit.compiler import VECTOR_BYTES, inlined, routine
from ..memory.copy import Five, copy_box, row_major, with_channels
from ..memory.staging import (
    Box,
    Staging,
    advances,
    box_at,
    choose_blocks,
    in_place,
    list_places,
    list_taps,
    plan_staging,
    result_place,
    source_place,
    stage,
)
from ..runtime.jobs import Job, Variant, read_plan, region
from ..runtime.program import launch, workspace
from ..simd.buffers import (
    ALIGNMENT,
    Buffer,
    as_ints,
    clear,
    keep_loops,
    length,
    prefetch,
    section,
    viewed_as,
)
from ..simd.tiles import (
    add_products,
    add_rows,
    add_tiles,
    load_rows,
    offsets_from,
    shifted,
    spaced_by,
    store_rows,
    tile_of,
)
from ..simd.vectors import lanes, load, zeros
from ..sizes import (
    DEPTHWISE_BYTES,
    DEPTHWISE_ROWS,
    RESIDENT_BYTES,
    SINGLE_TERMS,
    STAGE_BYTES,
    TILE_ROWS,
    box_within,
    even_block,
    lanes_of,
    take_block,
)
from ..totals import Totals
from .multiply import fill_tile
from .store import Bounds, Outlet, store_box, store_tile
from .tasks import (
    EXTRA,
    PLACES,
    STAGED,
    SUMS,
    TAPS,
    ConvPlan,
    Layout,
    bias_row,
    cells_a_result,
    finishing,
    for_weights,
    moving_cycles,
    pixels_of,
    share_of,
    share_out,
    sum_parts,
    with_parts,
    work_for,
)

_SMALL_PLANE = 256  # results, up to which transposing beats a stencil's gaps
_MANY_TAPS = 25  # from which it beats a stencil's loads
_MOST_TAPS = 4096
_ROW_CYCLES = 70  # to start a row, for each vector of groups
_ROWS, _COLUMN = tuple(range(DEPTHWISE_ROWS)), (0,)
_RUN = tuple(range(TILE_ROWS))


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


def pack_groups(task: int, scratch: Buffer, weight: Buffer, packed: Buffer, _: Variant) -> int:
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
def _sums(row: Row, at: int, lane: int, first: int, end: int, run: Any) -> Any:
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
    if plan.problem.mode == ZEROS:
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
    task: int,
    scratch: Buffer,
    x: Buffer,
    packed: Buffer,
    bias: Buffer,
    added: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite one box of `out`, for a block of groups. The memo says that the taps are listed."""
    keep_loops()
    plan, terms = read_plan(scratch, ConvPlan), as_ints(region(scratch, TAPS))
    problem, staging, share = plan.problem, plan.staging, share_of(plan, task, 1, 1)
    box, (down, across) = box_at(problem.walks, staging, share.first_box), problem.walks[1:]
    cells, size, count = region(scratch, STAGED), taps_of(problem.walks) * plan.pitch, box.counts[2]
    if as_ints(scratch)[0] == 0:
        as_ints(scratch)[0] = 1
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
    onward = ((down.taps - 1) * down.dilation + 1) * down.source_step, down.result_step
    weights = section(packed, share.group // plan.group_block * size, size)
    biases = bias_row(bias, share.group, share.groups, region(scratch, EXTRA))
    row = Row(
        at, as_ints(region(scratch, PLACES)), cells, advances(staging)[2],
        section(terms, 0, across.taps), across.stride == across.dilation, weights, plan.pitch,
        biases, onward, breadth,
    )  # fmt: skip
    (to, steps), trips = (
        result_place(problem, box, share.group),
        with_channels(share.groups, box.counts),
    )
    direct, sums, pitches = plan.direct and run[1] <= count, region(scratch, SUMS), steps
    outlet = Outlet(
        viewed_as(out, sums), viewed_as(added, sums), to, terms, share.groups, plan.bounds
    )
    if not direct:
        pitches = with_channels(1, row_major(staging.blocks, plan.pitch))
        outlet = Outlet(
            sums, section(sums, 0, 0), 0, terms, share.groups, Bounds(-math.inf, math.inf)
        )
    _rows(scratch, box, row, run, outlet, pitches)
    if not direct:
        store_box(sums, pitches, added, out, to, steps, trips, plan.bounds)
    return 0


def weight_gradient_part(
    task: int, scratch: Buffer, x: Buffer, grad: Buffer, partials: Buffer, _: Variant
) -> int:
    """Overwrite a block of one part's `(taps, groups)` partial sums."""
    keep_loops()
    plan, zero = read_plan(scratch, ConvPlan), zeros(scratch, 1)
    problem, staging, share = plan.problem, plan.staging, share_of(plan, task, 1, 1)
    staged, grads = region(scratch, STAGED), region(scratch, SUMS)
    terms, places = as_ints(region(scratch, TAPS)), as_ints(region(scratch, PLACES))
    sums, taps, pitch = region(scratch, EXTRA), taps_of(problem.walks), plan.pitch
    list_taps(problem.walks, staging, 1, terms)
    fill_tile(terms, taps, DEPTHWISE_ROWS)
    clear(sums, 0, length(sums))
    for number in range(share.first_box, share.end_box):
        box = box_at(problem.walks, staging, number)
        stage(x, problem, staging, box, share.group, share.groups, staged)
        list_places(box.counts, advances(staging), places)
        at, steps = result_place(problem, box, share.group)
        pitches = with_channels(1, row_major(box.counts, pitch))
        copy_box(grad, at, steps, grads, 0, pitches, with_channels(share.groups, box.counts))
        for tap in range(0, taps, DEPTHWISE_ROWS):
            rows = offsets_from(terms, tap, _ROWS)
            for lane in range(0, share.groups, lanes(zero)):
                tile, to = tile_of(zero, _ROWS, _COLUMN), tap * pitch + lane
                for pixel in range(volume(box.counts)):
                    cells = load_rows(staged, rows, places[pixel] + lane, zero)
                    factors = load(grads, pixel * pitch + lane, zero)
                    tile = add_products(tile, cells, (factors,), zero == zero)
                store_rows(sums, to, pitch, add_rows(tile, sums, to, pitch))
    to, trips = share.part * taps * problem.groups + share.group, (1, 1, 1, taps, share.groups)
    copy_box(sums, 0, (0, 0, 0, pitch, 1), partials, to, (0, 0, 0, problem.groups, 1), trips)
    return 0


def fits(problem: Correlation, work: Dtype) -> bool:
    is_depthwise = problem.channels == problem.filters == 1 and not problem.bare
    (_, down, across), taps = problem.walks, taps_of(problem.walks)
    pays = (
        problem.source.channel == 1
        or down.results * across.results <= _SMALL_PLANE
        or taps >= _MANY_TAPS
    )
    is_short = across.taps <= SINGLE_TERMS and taps <= _MOST_TAPS
    return is_depthwise and problem.groups >= lanes_of(work) and pays and is_short


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    moves = (1 + cells_a_result(problem.walks)) * moving_cycles(problem.source, True) * 0.6
    moves += _ROW_CYCLES / problem.walks[2].results
    return pixels_of(problem) * (taps_of(problem.walks) + moves) / lanes_of(work)


def _pitch(problem: Correlation, work: Dtype, nbytes: int) -> int:
    """Of a block of groups. The last block fills a vector too."""
    lanes = lanes_of(work)
    pitch = round_up(even_block(problem.groups, nbytes // work.itemsize), lanes)
    while 0 < problem.groups % pitch < lanes:
        pitch += lanes
    return pitch


def _layout(
    problem: Correlation, work: Dtype, staging: Staging, pitch: int, weights: bool
) -> Layout:
    plan, row = (
        ConvPlan(problem, staging, min(pitch, problem.groups), 1, 1, pitch),
        pitch * work.itemsize,
    )
    pixels, taps = volume(staging.blocks) + DEPTHWISE_ROWS, taps_of(problem.walks) + DEPTHWISE_ROWS
    places, extra = (pixels, taps * row) if weights else (2 * taps, row)
    regions = staging.size * work.itemsize, 8 * taps, 8 * places, pixels * row, extra
    return Layout(with_parts(plan, problem, work) if weights else plan, work, regions)


def _lay_out_weights(problem: Correlation, work: Dtype) -> Layout:
    nbytes = DEPTHWISE_BYTES // (1 if problem.source.channel == 1 else 4)
    pitch = _pitch(problem, work, min(nbytes, STAGE_BYTES // (2 * taps_of(problem.walks))))
    wanted = min(
        STAGE_BYTES // (pitch * work.itemsize * cells_a_result(problem.walks)), SINGLE_TERMS
    )
    wanted = share_out(problem, work, max(wanted, 16), ceil_div(problem.groups, pitch))
    staging = plan_staging(problem.walks, choose_blocks(problem.walks, wanted), pitch, pitch, False)
    return _layout(problem, work, staging, pitch, True)


def _lay_out_results(problem: Correlation, work: Dtype, may_stay: bool) -> Layout:
    """Small kernels stream through whole cells in place. Others stage a vector or a few of each."""
    across, cells = problem.walks[2], cells_a_result(problem.walks)
    low, high = results_inside(across)
    has_runs = high - low >= max(TILE_ROWS, across.results * 2 // 3)
    if may_stay and has_runs and taps_of(problem.walks) <= _MANY_TAPS:
        pitch = _pitch(problem, work, 2 * DEPTHWISE_BYTES)
        wanted = share_out(
            problem,
            work,
            4 * STAGE_BYTES // (pitch * work.itemsize),
            ceil_div(problem.groups, pitch),
        )
        blocks = box_within(results_of(problem.walks), wanted)
        return _layout(
            problem, work, in_place(problem, (*blocks[:2], max(blocks[2], TILE_ROWS))), pitch, False
        )
    plane = math.prod((w.results - 1) * w.stride + w.taps for w in problem.walks[1:])
    nbytes = (
        RESIDENT_BYTES // plane
        if plane < 256
        else 64
        if taps_of(problem.walks) >= _MANY_TAPS
        else 256
    )
    pitch = _pitch(problem, work, nbytes)
    wanted = max(STAGE_BYTES // (pitch * work.itemsize * cells), 16)
    blocks = choose_blocks(
        problem.walks, share_out(problem, work, wanted, ceil_div(problem.groups, pitch))
    )
    blocks = *blocks[:2], max(blocks[2], TILE_ROWS)
    return _layout(
        problem, work, plan_staging(problem.walks, blocks, pitch, pitch, False), pitch, False
    )


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    work = work_for(problem, out)
    may_stay = x.dtype == work and problem.source.channel == 1 and problem.mode == ZEROS
    layout = finishing(_lay_out_results(problem, work, may_stay), finish)
    plan = layout.plan._replace(direct=out.dtype == work and problem.result.channel == 1)
    blocks = ceil_div(problem.groups, plan.group_block)
    packed = made_from(weight, workspace(blocks * taps_of(problem.walks) * plan.pitch, work))
    launch(pack_groups, Job(blocks, packed.size, work), plan, weight, packed)
    job = layout.job(cost(problem, work, False))
    launch(correlate_box, job, plan, x, packed, bias, finish.add, out)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    layout, taps = for_weights(_lay_out_weights, problem, out), taps_of(problem.walks)
    groups = problem.groups
    job = layout.job(cost(problem, layout.work, True))
    totals = Totals(layout.plan.parts, 1, taps, groups, groups, (0, 1, taps))
    sum_parts(weight_gradient_part, job, layout.plan, (x, grad, out), totals)
