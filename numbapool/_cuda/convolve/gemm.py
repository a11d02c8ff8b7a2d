"""Convolution as an implicit matrix product, with tiles in shared memory and in registers.

One kernel serves both directions. Forward, its rows are pixels and its terms are taps; for the
weight gradient they swap. Its columns are filters.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._geometry.correlation import Correlation, results_of, taps_of
from ..._geometry.dtypes import Dtype, precise
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from .. import sizes
from ..arrays import View
from ..memory.cellwise import copy_box
from ..numbers import Build, indexing, reader, scalar_type, writer
from ..runtime.session import Session
from ..runtime.toolkit import SHARED_ALIGNMENT, cuda, device
from .places import places

_ROWS = 8  # of a thread's tile. They come in runs of four, which are one load from shared memory.


class Product(NamedTuple):
    problem: Correlation
    rows: int
    terms: int
    parts: int
    part_terms: int
    terms_adjacent: int  # in the source, so neighbouring threads load neighbouring terms
    rows_adjacent: int  # in the result, so neighbouring threads hold neighbouring rows


_SIDE, _DEPTH = sizes.TILE_SIDE, sizes.TILE_DEPTH
_LANES = _SIDE * _SIDE // _DEPTH  # the threads that load one term
_HEIGHT = _SIDE * _ROWS
_ROW_LOADS, _SKEW = _HEIGHT // _LANES, 4  # which keeps stores by term off each other's banks


def _fetching(build: Build, for_weights: bool, loads: int) -> Any:
    narrow, (pixel, tap, inside) = indexing(build.wide).narrow, places(build.wide)
    work, term_at = scalar_type(build.dtypes[3]), pixel if for_weights else tap
    read_x, read_right = (reader(dtype, work) for dtype in build.dtypes[:2])

    @device
    def fetch(plan: Product, arrays: Any, share: Any, term: int, rows: Any, loaded: Any) -> None:
        """Load this thread's share of one term into registers, with 0 outside the matrices."""
        problem, (x, right), (group, end, column) = plan.problem, arrays, share
        at, own, d, h, w = term_at(problem, term)
        at = narrow(at + group * problem.channels * problem.source.channel)
        for n in range(_ROW_LOADS):
            valid = inside(problem, d + rows[4 * n + 1], h + rows[4 * n + 2], w + rows[4 * n + 3])
            loaded[n] = read_x(x, narrow(at + rows[4 * n])) if valid & (term < end) else work(0)
        step, start = 1, (group * plan.terms + term) * problem.filters
        if for_weights:
            step = problem.result.channel
            start = own + group * problem.filters * step
        for n in range(loads):
            valid = (term < end) & (column + n * _LANES < problem.filters)
            place = narrow(start + (column + n * _LANES) * step)
            loaded[_ROW_LOADS + n] = read_right(right, place) if valid else work(0)

    return fetch


def _accumulating(columns: int) -> Any:
    run, pitch = min(columns, 4), _SIDE * columns + _SKEW

    @device
    def accumulate(left: Any, right: Any, row: int, column: int, factors: Any, sums: Any) -> None:
        for k in range(_DEPTH):
            for n in range(columns):
                factors[n] = right[k * pitch + n // run * _SIDE * run + column * run + n % run]
            for m in range(_ROWS):
                value = left[k * (_HEIGHT + _SKEW) + m // 4 * _SIDE * 4 + row * 4 + m % 4]
                for n in range(columns):
                    sums[m * columns + n] += value * factors[n]

    return accumulate


def _flushing(build: Build, for_weights: bool, biased: bool, columns: int) -> Any:
    narrow, row_at = indexing(build.wide).narrow, places(build.wide)[for_weights]
    work, write = scalar_type(build.dtypes[3]), writer(build.dtypes[3])
    read_bias, read_out = (reader(dtype, work) for dtype in build.dtypes[2:])
    run, size = min(columns, 4), _ROWS * columns

    @device
    def flush(plan: Product, bias: Any, out: Any, corner: Any, first: bool, sums: Any) -> None:
        """Add the sums to the result, or start it with them. Either way they are 0 afterwards.

        Rows move up to be written, since an index that is not constant would put them in memory.
        """
        problem, (base, group, row, column) = plan.problem, corner
        step = problem.weights.filter if for_weights else problem.result.channel
        for m in range(_ROWS):
            mine = narrow(row + m // 4 * _SIDE * 4 + m % 4)
            own = base + row_at(problem, mine)[1]
            for n in range(columns):
                number = column + n // run * _SIDE * run + n % run
                if (mine < plan.rows) & (number < problem.filters):
                    to, value = narrow(own + (group * problem.filters + number) * step), sums[n]
                    if not first:
                        value += read_out(out, to)
                    elif biased:
                        value += read_bias(bias, group * problem.filters + number)
                    write(out, to, value)
            for n in range(size):
                sums[n] = sums[n + columns] if n + columns < size else work(0)

    return flush


def _kernel(build: Build, for_weights: bool, biased: bool, columns: int) -> Callable[..., None]:
    (narrow, split, _), row_at = indexing(build.wide), places(build.wide)[for_weights]
    work, width, chunk = scalar_type(build.dtypes[3]), _SIDE * columns, sizes.TILE_TERMS
    fetch, accumulate = _fetching(build, for_weights, width // _LANES), _accumulating(columns)
    flush, run = _flushing(build, for_weights, biased, columns), min(columns, 4)
    left_size, right_size = _DEPTH * (_HEIGHT + _SKEW), _DEPTH * (width + _SKEW)
    sums_size, rows_size, loads = _ROWS * columns, 4 * _ROW_LOADS, (_HEIGHT + width) // _LANES

    def kernel(plan: Product, x: Any, operand: Any, bias: Any, out: Any) -> None:
        left = cuda.shared.array(left_size, work, SHARED_ALIGNMENT)
        right = cuda.shared.array(right_size, work, SHARED_ALIGNMENT)
        sums, factors = cuda.local.array(sums_size, work), cuda.local.array(columns, work)
        loaded, rows = cuda.local.array(loads, work), cuda.local.array(rows_size, narrow)
        problem, me = plan.problem, narrow(cuda.threadIdx.x)
        rest, column = split(cuda.blockIdx.x, (problem.filters + width - 1) // width)
        rest, row = split(rest, (plan.rows + _HEIGHT - 1) // _HEIGHT)
        group, part = split(rest, plan.parts)
        if group >= problem.groups:
            return
        row, column = narrow(row * _HEIGHT), narrow(column * width)
        (lane, slot) = split(me, _DEPTH) if plan.terms_adjacent else split(me, _LANES)[::-1]
        (column_lane, row_lane) = split(me, _SIDE) if plan.rows_adjacent else split(me, _SIDE)[::-1]
        for n in range(_ROW_LOADS):  # a row beyond the matrix repeats the last, and is not written
            place = row_at(problem, min(row + lane + n * _LANES, plan.rows - 1))
            rows[4 * n], rows[4 * n + 1] = place[0], place[2]
            rows[4 * n + 2], rows[4 * n + 3] = place[3], place[4]
        for n in range(sums_size):
            sums[n] = work(0)

        start = term = narrow(part * plan.part_terms)
        end = narrow(min(start + plan.part_terms, plan.terms))
        base = part * problem.groups * problem.filters * plan.rows
        share = group, end, column + lane
        fetch(plan, (x, operand), share, narrow(term + slot), rows, loaded)
        while term < end:
            first, stop = term == start, narrow(min(term + chunk, end))
            while term < stop:
                for n in range(_ROW_LOADS):
                    left[slot * (_HEIGHT + _SKEW) + lane + n * _LANES] = loaded[n]
                for n in range(loads - _ROW_LOADS):
                    right[slot * (width + _SKEW) + lane + n * _LANES] = loaded[_ROW_LOADS + n]
                cuda.syncthreads()
                term = narrow(term + _DEPTH)  # the next loads are in flight during the arithmetic
                fetch(plan, (x, operand), share, narrow(term + slot), rows, loaded)
                accumulate(left, right, row_lane, column_lane, factors, sums)
                cuda.syncthreads()
            corner = base, group, row + row_lane * 4, column + column_lane * run
            flush(plan, bias, out, corner, first, sums)

    return kernel


def _columns(problem: Correlation, dtype: Dtype) -> int:
    """Of a thread's tile. float64 sums take two registers each."""
    fitting = (n for n in (2, 4) if problem.filters <= n * sizes.TILE_SIDE)
    return min(next(fitting, 8), 32 // precise(dtype).itemsize)


@functools.lru_cache(sizes.CACHE_ENTRIES)
def _plan(problem: Correlation, dtype: Dtype, for_weights: bool) -> tuple[Product, int, int]:
    """The product, the columns of a thread's tile, and the threads to launch."""
    pixels = problem.batch * volume(results_of(problem.walks))
    taps = problem.channels * taps_of(problem.walks)
    rows, terms = (taps, pixels) if for_weights else (pixels, taps)
    columns = _columns(problem, dtype)
    tiles = ceil_div(rows, sizes.TILE_SIDE * _ROWS) * ceil_div(
        problem.filters, sizes.TILE_SIDE * columns
    )
    threads = problem.groups * tiles * sizes.THREADS
    part_terms = terms
    last = problem.source.channel == 1
    if for_weights:
        nbytes = problem.groups * problem.filters * rows * dtype.itemsize
        wanted = max(min(sizes.BUSY_THREADS // threads, sizes.PARTIALS_BYTES // nbytes), 1)
        part_terms = min(
            round_up(ceil_div(terms, wanted), sizes.TILE_TERMS // 2),
            sizes.TILE_TERMS * sizes.SHORT_SUM,
        )
    parts, rows_adjacent = ceil_div(terms, part_terms), for_weights or problem.result.channel != 1
    plan = Product(
        problem, rows, terms, parts, part_terms, int(last != for_weights), int(rows_adjacent)
    )
    return plan, columns, threads * parts


def _packed(gpu: Session, problem: Correlation, weight: View, dtype: Dtype) -> View:
    """The weights as `(groups, taps, filters)`, with taps in the order of `places`."""
    layout, spatial = problem.weights, [(walk.taps, walk.weight_step) for walk in problem.walks]
    channels = (problem.channels, layout.channel)
    taps = [*spatial, channels] if problem.source.channel == 1 else [channels, *spatial]
    trips, steps = zip(
        (problem.groups, layout.group), *taps, (problem.filters, layout.filter), strict=True
    )
    packed = gpu.empty(trips, dtype)
    copy_box(
        gpu,
        weight,
        layout.at,
        steps,
        packed,
        0,
        tuple(s // dtype.itemsize for s in packed.strides),
        trips,
    )
    return packed


def correlate(
    gpu: Session, problem: Correlation, x: View, weight: View, bias: View | None, out: View
) -> None:
    plan, columns, threads = _plan(problem, out.dtype, False)
    packed = _packed(gpu, problem, weight, precise(out.dtype))
    gpu.launch(
        _kernel, (False, bias is not None, columns), threads, plan, x, packed, bias or out, out
    )


def weight_gradient(gpu: Session, problem: Correlation, x: View, grad: View, dtype: Dtype) -> View:
    """Partial sums, each laid out like the weight."""
    plan, columns, threads = _plan(problem, dtype, True)
    partials = gpu.empty((plan.parts * problem.groups * problem.filters * plan.rows,), dtype)
    gpu.launch(_kernel, (True, False, columns), threads, plan, x, grad, partials, partials)
    return partials
