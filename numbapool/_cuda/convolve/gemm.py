"""Convolution as an implicit matrix product, with tiles in shared memory and in registers.

One kernel serves both directions. Forward, its rows are pixels and its terms are taps; for the
weight gradient they swap. Its columns are filters.

Shared arrays take unsigned indices: Numba would wrap signed ones, which rules out vector loads.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._backend import Array, Finish
from ..._geometry.correlation import Correlation, results_of, taps_of
from ..._geometry.dtypes import Dtype, precise
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.spans import empty, made_from
from .. import sizes
from ..arrays import c_strides
from ..memory.cellwise import copy_box
from ..numbers import Build, indexing, reader, scalar_type, writer
from ..runtime.intrinsics import moved, unroll_loops
from ..runtime.program import launch
from ..runtime.toolkit import cuda, device
from ..sizes import PRODUCT_DEPTH, PRODUCT_TERMS, THREADS
from .places import Numbering, numbering_of, places
from .store import bounds_of, finisher

_RUN = 4  # neighbouring rows or columns of a thread, which are one load from shared memory
_ROWS = 2 * _RUN
_LANES = THREADS // PRODUCT_DEPTH  # the threads that load one term
_SKEW = 4  # which keeps stores by term off each other's banks
_index = np.uint64


class Tile(NamedTuple):
    """A block's threads stand `down` by `across`, and each has `_ROWS` by `columns` sums."""

    down: int
    across: int
    columns: int

    @property
    def size(self) -> tuple[int, int]:
        return self.down * _ROWS, self.across * self.columns


class Product(NamedTuple):
    problem: Correlation
    numbering: Numbering
    rows: int
    terms: int
    parts: int
    part_terms: int
    biased: bool
    terms_adjacent: bool  # in the source, so neighbouring threads load neighbouring terms
    rows_adjacent: bool  # in the result, so neighbouring threads hold neighbouring rows
    bounds: tuple[Any, Any] = 0, 0


def _fetching(build: Build, for_weights: bool, tile: Tile) -> Any:
    narrow, (pixel, tap, inside) = indexing(build.wide).narrow, places(build.wide)
    work, term_at = scalar_type(build.dtypes[3]), pixel if for_weights else tap
    read_x, read_right = (reader(dtype, work) for dtype in build.dtypes[:2])
    beyond = narrow(np.iinfo(narrow).min)  # no row brings it back inside
    row_loads, column_loads = (size // _LANES for size in tile.size)

    @device
    def fetch(plan: Product, arrays: Any, corner: Any, seats: Any, term: int, loaded: Any) -> None:
        """Load this thread's share of the next terms into registers: 0 outside the matrices."""
        unroll_loops()
        problem, (x, right, rows), (group, end, column) = plan.problem, arrays, corner
        (lane, slot), (right_lane, right_slot) = seats
        at, d, h, w, own = term_at(problem, plan.numbering, narrow(term + slot))
        cells = moved(x, narrow(at + group * problem.channels * problem.source.channel), 1)
        d = d if narrow(term + slot) < end else beyond
        for n in range(row_loads):
            row = _index(4 * lane) + _index(4 * n * _LANES)
            i, j, k = rows[row + _index(1)], rows[row + _index(2)], rows[row + _index(3)]
            cell = moved(cells, rows[row], 1)
            loaded[n] = read_x(cell, 0) if inside(problem, d + i, h + j, w + k) else work(0)
        step, start = 1, (group * plan.terms + term + right_slot) * problem.filters
        if for_weights:
            step = problem.result.channel
            start = own + group * problem.filters * step
        for n in range(column_loads):
            number = narrow(column + right_lane + n * _LANES)
            valid = (narrow(term + right_slot) < end) & (number < problem.filters)
            place = narrow(start + number * step)
            loaded[row_loads + n] = read_right(right, place) if valid else work(0)

    return fetch


def _multiplying(build: Build, tile: Tile) -> tuple[Any, Any]:
    """`share` puts what was fetched into one of two layers, and `accumulate` multiplies that."""
    (down, across, columns), (height, width) = tile, tile.size
    work = scalar_type(build.dtypes[3])

    @device
    def share(left: Any, right: Any, layer: int, seats: Any, loaded: Any) -> None:
        (lane, slot), (right_lane, right_slot) = seats
        first_left = _index(np.uint32((layer + slot) * (height + _SKEW) + lane))
        first_right = _index(np.uint32((layer + right_slot) * (width + _SKEW) + right_lane))
        for n in range(height // _LANES):
            left[first_left + _index(n * _LANES)] = loaded[n]
        for n in range(width // _LANES):
            right[first_right + _index(n * _LANES)] = loaded[height // _LANES + n]

    @device
    def accumulate(left: Any, right: Any, layer: int, row: int, column: int, sums: Any) -> None:
        unroll_loops()
        factors = cuda.local.array(columns, work)
        first_left = _index(np.uint32(layer * (height + _SKEW) + row * _RUN))
        first_right = _index(np.uint32(layer * (width + _SKEW) + column * _RUN))
        for k in range(PRODUCT_DEPTH):
            for n in range(columns):
                at = k * (width + _SKEW) + n // _RUN * across * _RUN + n % _RUN
                factors[n] = right[first_right + _index(at)]
            for m in range(_ROWS):
                at = k * (height + _SKEW) + m // _RUN * down * _RUN + m % _RUN
                value = left[first_left + _index(at)]
                for n in range(columns):
                    sums[m * columns + n] += value * factors[n]

    return share, accumulate


def _listing(build: Build, for_weights: bool, tile: Tile) -> Any:
    narrow = indexing(build.wide).narrow
    row_at = places(build.wide)[for_weights]
    height, width = tile.size
    work = scalar_type(build.dtypes[3])
    read_bias = reader(build.dtypes[2], work)

    @device
    def list_places(plan: Product, bias: Any, corner: Any, me: int, tables: Any) -> None:
        """Where each row is in the source, and each row and column in the result, or else -1.

        In shared memory, they take no registers from the main loop.
        """
        problem, (part, group, row, column), (rows, owns, biases) = plan.problem, corner, tables
        if me < height:  # a row beyond the matrix reads as the last
            place = row_at(problem, plan.numbering, min(narrow(row + me), narrow(plan.rows - 1)))
            for n in range(4):
                rows[_index(4 * me + n)] = place[n]
            base = part * problem.groups * problem.filters * plan.rows
            owns[_index(me)] = base + place[4] if row + me < plan.rows else -1
        if me < width:
            plane = narrow(group * problem.filters + column + me)
            exists = column + me < problem.filters
            step = problem.weights.filter if for_weights else problem.result.channel
            owns[_index(height + me)] = plane * step if exists else -1
            biases[_index(me)] = read_bias(bias, plane) if exists and plan.biased else work(0)

    return list_places


def _flushing(build: Build, tile: Tile, finishes: bool) -> Any:
    narrow, (down, across, columns), (height, _) = indexing(build.wide).narrow, tile, tile.size
    read, write = reader(build.dtypes[3], scalar_type(build.dtypes[3])), writer(build.dtypes[3])
    finished = finisher(build, finishes)

    @device
    def flush(plan: Product, arrays: Any, tables: Any, seat: Any, ends: Any, sums: Any) -> None:
        """Add the sums to the result, or start it with them. Either way they are 0 afterwards."""
        unroll_loops()
        (out, added), (_, owns, biases), (row, column), (first, last) = arrays, tables, seat, ends
        for m in range(_ROWS):
            own = owns[_index(row * _RUN) + _index(m // _RUN * down * _RUN + m % _RUN)]
            for n in range(columns):
                mine = _index(column * _RUN) + _index(n // _RUN * across * _RUN + n % _RUN)
                plane = owns[mine + _index(height)]
                if narrow(own | plane) >= 0:
                    to = narrow(own + plane)
                    value = sums[m * columns + n] + (biases[mine] if first else read(out, to))
                    write(out, to, finished(value, added, to, plan.bounds) if last else value)
                sums[m * columns + n] = 0

    return flush


def _kernel(build: Build, for_weights: bool, tile: Tile, finishes: bool) -> Any:
    (narrow, _, _, divide, _), work = indexing(build.wide), scalar_type(build.dtypes[3])
    (down, across, columns), (height, width) = tile, tile.size
    fetch, (share, accumulate) = _fetching(build, for_weights, tile), _multiplying(build, tile)
    list_places, flush = _listing(build, for_weights, tile), _flushing(build, tile, finishes)
    left_size, right_size = (2 * PRODUCT_DEPTH * (side + _SKEW) for side in tile.size)
    rows_size, sides, size = 4 * height, height + width, _ROWS * columns
    loads, is_lean = sides // _LANES, np.dtype(work).itemsize == 4 and not build.wide

    @cuda.jit(launch_bounds=(THREADS, 2 if is_lean else 1))
    def kernel(plan: Product, x: Any, operand: Any, bias: Any, out: Any, added: Any) -> None:
        left = cuda.shared.array(left_size, work, 16)
        right = cuda.shared.array(right_size, work, 16)
        rows = cuda.shared.array(rows_size, narrow, 16)
        tables = rows, cuda.shared.array(sides, narrow, 16), cuda.shared.array(width, work, 16)
        sums, loaded = cuda.local.array(size, work), cuda.local.array(loads, work)
        problem, me = plan.problem, narrow(cuda.threadIdx.x)
        rest, column = divide(cuda.blockIdx.x, (problem.filters + width - 1) // width)
        rest, row = divide(rest, (plan.rows + height - 1) // height)
        group, part = divide(rest, plan.parts)
        row, column = narrow(row * height), narrow(column * width)
        by_term, by_row = divide(me, PRODUCT_DEPTH), divide(me, _LANES)[::-1]
        seat = by_term if plan.terms_adjacent else by_row
        seats = seat, seat if for_weights else by_row
        column_lane, row_lane = divide(me, down) if plan.rows_adjacent else divide(me, across)[::-1]
        list_places(plan, bias, (part, group, row, column), me, tables)
        for n in range(size):
            sums[n] = work(0)
        cuda.syncthreads()

        start = term = narrow(part * plan.part_terms)
        end, layer = narrow(min(start + plan.part_terms, plan.terms)), narrow(0)
        fetch(plan, (x, operand, rows), (group, end, column), seats, term, loaded)
        while term < end:
            first, stop = term == start, narrow(min(term + PRODUCT_TERMS, end))
            while term < stop:
                share(left, right, layer, seats, loaded)
                cuda.syncthreads()
                term = narrow(term + PRODUCT_DEPTH)  # these loads are in flight during the sums
                fetch(plan, (x, operand, rows), (group, end, column), seats, term, loaded)
                accumulate(left, right, layer, row_lane, column_lane, sums)
                layer = narrow(layer ^ PRODUCT_DEPTH)
            flush(plan, (out, added), tables, (row_lane, column_lane), (first, term >= end), sums)

    return kernel


def _tile(filters: int, dtype: Dtype) -> Tile:
    """float64 sums take two registers each."""
    columns = 8 if filters > 32 and precise(dtype).itemsize == 4 else 4
    across = 16 if filters > 8 * columns else 8
    return Tile(THREADS // across, across, columns)


def _plan(problem: Correlation, dtype: Dtype, for_weights: bool) -> tuple[Product, Tile, int]:
    """The product, its tile, and the threads to launch."""
    pixels = problem.batch * volume(results_of(problem.walks))
    taps = problem.channels * taps_of(problem.walks)
    rows, terms = (taps, pixels) if for_weights else (pixels, taps)
    tile, part_terms = _tile(problem.filters, dtype), terms
    tiles = ceil_div(rows, tile.size[0]) * ceil_div(problem.filters, tile.size[1])
    threads = problem.groups * tiles * THREADS
    if for_weights:
        nbytes = problem.groups * problem.filters * rows * dtype.itemsize
        wanted = max(min(sizes.BUSY_THREADS // threads, sizes.PARTIALS_BYTES // nbytes), 1)
        part_terms = round_up(ceil_div(terms, wanted), PRODUCT_TERMS // 2)
        part_terms = min(part_terms, PRODUCT_TERMS * sizes.SHORT_SUM)
    parts = ceil_div(terms, part_terms)
    adjacent = (
        (problem.source.channel == 1) != for_weights,
        for_weights or problem.result.channel != 1,
    )
    plan = Product(problem, numbering_of(problem), rows, terms, parts, part_terms, False, *adjacent)
    return plan, tile, threads * parts


def _packed(problem: Correlation, weight: Array, dtype: Dtype) -> Array:
    """The weights as `(groups, taps, filters)`, with taps in the order of `places`."""
    layout, spatial = problem.weights, [(walk.taps, walk.weight_step) for walk in problem.walks]
    channels = (problem.channels, layout.channel)
    taps = [*spatial, channels] if problem.source.channel == 1 else [channels, *spatial]
    trips, steps = zip(
        (problem.groups, layout.group), *taps, (problem.filters, layout.filter), strict=True
    )
    packed = made_from(weight, empty(trips, dtype))
    copy_box((weight, layout.at, steps), (packed, 0, c_strides(trips, 1)), trips)
    return packed


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    plan, tile, threads = _plan(problem, out.dtype, False)
    plan = plan._replace(biased=bool(bias), bounds=bounds_of(finish, out))
    arrays = x, _packed(problem, weight, precise(out.dtype)), bias or out, out, finish.add
    launch(_kernel, (False, tile, finish != Finish()), threads, plan, *arrays)


def weight_gradient(problem: Correlation, x: Array, grad: Array, dtype: Dtype) -> Array:
    """Partial sums, each laid out like the weight."""
    plan, tile, threads = _plan(problem, dtype, True)
    partials = empty((plan.parts * problem.groups * problem.filters * plan.rows,), dtype)
    launch(_kernel, (True, tile, False), threads, plan, x, grad, None, partials)
    return partials
