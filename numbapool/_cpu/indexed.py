"""Scatter and gather by flat indices within planes.

A task owns some whole planes, or one band of cells of a plane. It goes through the indices in
order, and takes those that fall in its band, so no result depends on how the bands are cut. A
survey of each chunk's least and greatest index lets it pass over most of the others.
"""

from typing import NamedTuple

from numba import int64, uint64

from .._backend import Array
from .._geometry.axes import most_windows
from .._geometry.portable import ceil_div, portable, remembered
from .._geometry.windows import Planes, Window, planes_of
from .jit import inlined, kernel
from .jobs import BYTE, DOUBLE, HALF, INT64, Job, Variant, code_of, has, read_plan, region, regions
from .launch import run, thread_count, workspace
from .simd.buffers import Buffer, aligned, as_ints, clear, keep_loops
from .simd.vectors import load, store, zero_lanes
from .sizes import BAND_BYTES, CHUNK_CELLS, SINGLE_TERMS, STREAM_CELLS, ZERO_AHEAD_BYTES, even_block

ADDS, LAST_ONLY = 1, 2


class IndexPlan(NamedTuple):
    planes: Planes
    outer_block: int
    bands: int
    band: int  # cells
    chunks: int  # in a plane
    chunk: int  # picks
    ahead: int  # cells that are zeroed at a time


@inlined
def _owned(plan: IndexPlan, task: int) -> tuple[int, int, int, int]:
    """A task's range of planes, then the first cell of its band and their number."""
    first, band = divmod(task, plan.bands)
    first, low = first * plan.outer_block, band * plan.band
    return (
        first,
        min(first + plan.outer_block, plan.planes.outer),
        low,
        min(plan.band, plan.planes.cells - low),
    )


@inlined
def _chunk(
    plan: IndexPlan, survey: Buffer, plane: int, chunk: int, low: int, cells: int
) -> tuple[int, int]:
    """The elements of a chunk, or none if its indices are all valid and outside the band."""
    picks, inner = plan.planes.picks, plan.planes.inner
    start = (plane * picks + chunk * plan.chunk) * inner
    if plan.bands > 1:
        table, at = aligned(survey, as_ints(survey)), 2 * (plane * plan.chunks + chunk)
        least, greatest = table[at], table[at + 1]
        if least >= 0 and greatest < plan.planes.cells and (greatest < low or least >= low + cells):
            return start, start
    return start, (plane * picks + min((chunk + 1) * plan.chunk, picks)) * inner


@kernel
def survey_chunks(
    task: int, words: Buffer, scratch: Buffer, indices: Buffer, survey: Buffer, _: Variant
) -> int:
    """Write the least and greatest index of one chunk."""
    plan, table = read_plan(words, IndexPlan), aligned(survey, as_ints(survey))
    plane, chunk = divmod(task, plan.chunks)
    picks, inner = plan.planes.picks, plan.planes.inner
    start = (plane * picks + chunk * plan.chunk) * inner
    least = greatest = int64(indices[start])
    for at in range(start, (plane * picks + min((chunk + 1) * plan.chunk, picks)) * inner):
        least, greatest = min(least, int64(indices[at])), max(greatest, int64(indices[at]))
    table[2 * task], table[2 * task + 1] = least, greatest
    return 0


@inlined
def _put(x: Buffer, at: int, out: Buffer, to: int, variant: Variant) -> None:
    one = zero_lanes(out, 1)
    value = load(x, at, one)
    store(out, to, load(out, to, one) + value if has(variant, ADDS) else value)


@inlined
def _put_while_ready(
    x: Buffer,
    indices: Buffer,
    at: int,
    stop: int,
    out: Buffer,
    base: int,
    low: int,
    ready: int,
    inner: int,
    variant: Variant,
) -> int:
    """Scatter from `at` on, and return where an index is not among `ready` cells from `low` on."""
    if inner == 1:
        while at < stop and uint64(int64(indices[at]) - low) < uint64(ready):
            _put(x, at, out, base - low + int64(indices[at]), variant)
            at += 1
        return at
    for first in range(at - at % inner, stop, inner):
        while at < first + inner:
            cell = int64(indices[at]) - low
            if uint64(cell) >= uint64(ready):
                return at
            _put(x, at, out, base - first + cell * inner + at, variant)
            at += 1
    return stop


@kernel
def scatter_band(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    indices: Buffer,
    survey: Buffer,
    out: Buffer,
    variant: Variant,
) -> int:
    """Overwrite a band of `out`, zeroing just ahead of the indices so that it is in the cache."""
    plan, report = read_plan(words, IndexPlan), 0
    first, end, low, cells = _owned(plan, task)
    inner = plan.planes.inner
    for plane in range(first, end):
        base, zeroed = (plane * plan.planes.cells + low) * inner, 0
        for chunk in range(plan.chunks):
            at, stop = _chunk(plan, survey, plane, chunk, low, cells)
            while at < stop:
                cell = int64(indices[at]) - low
                if uint64(cell) >= uint64(cells):
                    report = report if uint64(cell + low) < uint64(plan.planes.cells) else at + 1
                    at += 1
                    continue
                if cell >= zeroed:
                    more = min(cell + plan.ahead, cells) - zeroed
                    clear(out, base + zeroed * inner, more * inner)
                    zeroed += more
                at = _put_while_ready(x, indices, at, stop, out, base, low, zeroed, inner, variant)
        clear(out, base + zeroed * inner, (cells - zeroed) * inner)
    return report


@kernel
def scatter_long_sums(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    indices: Buffer,
    survey: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """`scatter_band` for cells that may get many terms: compensated sums in float64."""
    keep_loops()
    plan, report, sums = read_plan(words, IndexPlan), 0, region(words, scratch, 0)
    first, end, low, cells = _owned(plan, task)
    inner = plan.planes.inner
    for plane in range(first, end):
        clear(sums, 0, 2 * cells * inner)
        for chunk in range(plan.chunks):
            start, stop = _chunk(plan, survey, plane, chunk, low, cells)
            channel = 0
            for at in range(start, stop):
                cell = int64(indices[at]) - low
                if uint64(cell) < uint64(cells):
                    to = 2 * (cell * inner + channel)
                    old, new = sums[to], float(x[at])
                    both = old + new
                    taken = both - old
                    sums[to], sums[to + 1] = (
                        both,
                        sums[to + 1] + ((old - (both - taken)) + (new - taken)),
                    )
                elif uint64(cell + low) >= uint64(plan.planes.cells):
                    report = at + 1
                channel = channel + 1 if channel + 1 < inner else 0
        base = (plane * plan.planes.cells + low) * inner
        for n in range(cells * inner):
            error = sums[2 * n + 1]
            out[base + n] = sums[2 * n] + (error if error == error else 0.0)
    return report


@inlined
def _take(
    x: Buffer, base: int, place: int, out: Buffer, at: int, seen: Buffer, variant: Variant
) -> None:
    zero = zero_lanes(out, 1)
    store(out, at, load(x, base + place, zero))
    if has(variant, LAST_ONLY):
        if seen[place]:
            store(out, at, zero)
        seen[place] = 1


@inlined
def _take_while_owned(
    x: Buffer,
    indices: Buffer,
    at: int,
    start: int,
    out: Buffer,
    base: int,
    low: int,
    cells: int,
    inner: int,
    seen: Buffer,
    variant: Variant,
) -> int:
    """Gather from `at` down, and return where an index is not among `cells` from `low` on."""
    if inner == 1:
        while at >= start and uint64(int64(indices[at]) - low) < uint64(cells):
            _take(x, base, int64(indices[at]) - low, out, at, seen, variant)
            at -= 1
        return at
    for first in range(at - at % inner, start - 1, -inner):
        while at >= first:
            cell = int64(indices[at]) - low
            if uint64(cell) >= uint64(cells):
                return at
            _take(x, base, cell * inner + at - first, out, at, seen, variant)
            at -= 1
    return at


@kernel
def gather_band(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    indices: Buffer,
    survey: Buffer,
    out: Buffer,
    variant: Variant,
) -> int:
    """Write the picks that read a band of `x`, last to first. The first band has invalid ones."""
    plan, report, seen = read_plan(words, IndexPlan), 0, region(words, scratch, 0)
    first, end, low, cells = _owned(plan, task)
    inner = plan.planes.inner
    for plane in range(end - 1, first - 1, -1):
        base = (plane * plan.planes.cells + low) * inner
        if has(variant, LAST_ONLY):
            clear(seen, 0, cells * inner)
        for chunk in range(plan.chunks - 1, -1, -1):
            start, at = _chunk(plan, survey, plane, chunk, low, cells)
            while at > start:
                at, index = at - 1, int64(indices[at - 1])
                if uint64(index - low) < uint64(cells):
                    at = 1 + _take_while_owned(
                        x, indices, at, start, out, base, low, cells, inner, seen, variant
                    )
                elif low == 0 and uint64(index) >= uint64(plan.planes.cells):
                    out[at], report = 0, max(report, at + 1)
    return report


@remembered
def _plan(
    planes: Planes, work: int, variant: int, scratch_bytes: int, threads: int
) -> tuple[Job, Job, IndexPlan]:
    """The survey's job, the kernel's, and their plan. `scratch_bytes` are for each element."""
    elements = (planes.cells + planes.picks) * planes.inner
    band = planes.cells
    if planes.outer % threads and planes.outer < 4 * threads and elements > 8 * STREAM_CELLS:
        band = ceil_div(band, threads)
    if scratch_bytes:
        band = min(band, BAND_BYTES // (scratch_bytes * planes.inner))
    band = even_block(planes.cells, band)
    bands, block = ceil_div(planes.cells, band), max(STREAM_CELLS // elements, 1)
    chunk = ceil_div(CHUNK_CELLS, planes.inner) if bands > 1 else planes.picks
    ahead = ceil_div(ZERO_AHEAD_BYTES // 4, planes.inner)
    plan = IndexPlan(planes, block, bands, band, ceil_div(planes.picks, chunk), chunk, ahead)
    cycles, ends = planes.outer * elements, regions(scratch_bytes * band * planes.inner)
    job = Job(ceil_div(planes.outer, block) * bands, cycles, work, variant, ends)
    return Job(planes.outer * plan.chunks, cycles, INT64, 0, regions(0)), job, plan


@portable
def _prepare(
    indices: Array, planes: Planes, work: int, variant: int, scratch_bytes: int
) -> tuple[Job, IndexPlan, Array]:
    threads = thread_count() if planes.cells * planes.inner > STREAM_CELLS else 1
    surveying, job, plan = _plan(planes, work, variant, scratch_bytes, threads)
    survey = workspace(16 * surveying.tasks if plan.bands > 1 else 0)
    if plan.bands > 1:
        run(survey_chunks, surveying, plan, indices, survey, None, None)
    return job, plan, survey


@portable
def _scatter(x: Array, indices: Array, out: Array, planes: Planes, terms: int) -> int:
    """Scatter up to `terms` values to a cell, or with 1, let the last stay."""
    if out.size == 0:
        return -1
    if code_of(out) >= HALF and terms > (1 if code_of(out) == HALF else SINGLE_TERMS):
        job, plan, survey = _prepare(indices, planes, DOUBLE, 0, 16)
        return run(scatter_long_sums, job, plan, x, indices, survey, out) - 1
    job, plan, survey = _prepare(indices, planes, BYTE, ADDS if terms > 1 else 0, 0)
    return run(scatter_band, job, plan, x, indices, survey, out) - 1


@portable
def scatter_add(
    grad: Array, indices: Array, out: Array, window: Window, fixed: bool, check: bool
) -> int:
    return _scatter(grad, indices, out, planes_of(window), most_windows(window.axes))


@portable
def scatter(
    x: Array, indices: Array, out: Array, planes: Planes, add: bool, fixed: bool, check: bool
) -> int:
    return _scatter(x, indices, out, planes, planes.picks if add else 1)


@portable
def gather(
    x: Array, indices: Array, out: Array, planes: Planes, last_only: bool, check: bool
) -> int:
    if out.size == 0:
        return -1
    job, plan, survey = _prepare(
        indices, planes, BYTE, LAST_ONLY if last_only else 0, int(last_only)
    )
    return run(gather_band, job, plan, x, indices, survey, out) - 1
