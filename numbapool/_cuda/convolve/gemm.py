"""The matrix product in plain arithmetic, with tiles in shared memory and in registers.

In shared memory, a term's rows are dealt into runs of four: a run has rows that are a quarter of
the tile apart. So a thread loads a run at once, and yet its neighbour has the neighbouring rows,
which lets a warp store whole sectors. Columns are dealt likewise.

Shared arrays take unsigned indices: Numba would wrap signed ones, which rules out vector loads.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._geometry.dtypes import Dtype, precise
from ..numbers import Build, indexing, reader, scalar_type, writer
from ..runtime.intrinsics import moved, unroll_loops
from ..runtime.toolkit import cuda, device
from ..sizes import PRODUCT_TERMS, THREADS
from .places import Product, best_height, places
from .store import finisher

_RUN = 4
_SKEW = 4  # which keeps stores by term off each other's banks
_index = np.uint64


class Tile(NamedTuple):
    """A block's threads stand `down` by `across`, and each has `rows` by `columns` sums."""

    down: int
    across: int
    rows: int
    columns: int
    depth: int  # the terms that go through shared memory at a time

    @property
    def size(self) -> tuple[int, int]:
        return self.down * self.rows, self.across * self.columns

    @property
    def threads(self) -> int:
        return self.down * self.across

    @property
    def lanes(self) -> int:
        """The threads that load one term."""
        return self.threads // self.depth


def tile_for(rows: int | None, filters: int, dtype: Dtype, terms_adjacent: bool = False) -> Tile:
    """`rows` are given where they may be few. float64 sums take two registers each."""
    is_single = precise(dtype).itemsize == 4
    columns = 8 if filters > 32 and is_single else 4
    across = 16 if filters > 8 * columns else 8
    depth = 16 if terms_adjacent and is_single else 8  # eight pixels would straddle sectors
    height = min(8 * THREADS // across, 2048 // depth)  # more would spill its loads
    if rows:
        height = best_height(rows, [side for side in (256, 128, 64, 32) if side <= height])
    own = 8 if height > 32 else 4
    return Tile(height // own, across, own, columns, depth)


def _fetching(build: Build, for_weights: bool, tile: Tile) -> Any:
    narrow, (pixel, tap, inside, _) = indexing(build.wide).narrow, places(build.wide)
    work, term_at = scalar_type(build.dtypes[3]), pixel if for_weights else tap
    read_x, read_right = (reader(dtype, work) for dtype in build.dtypes[:2])
    beyond, lanes = narrow(np.iinfo(narrow).min), tile.lanes  # no row brings it back inside
    row_loads, column_loads = (size // lanes for size in tile.size)

    @device
    def fetch(plan: Product, arrays: Any, corner: Any, seat: Any, first: int, loaded: Any) -> None:
        """Load this thread's share of the next terms into registers: 0 outside the matrices."""
        unroll_loops()
        problem, (x, right, rows), (group, end, column) = plan.problem, arrays, corner
        lane, term = seat[0], narrow(first + seat[1])
        at, d, h, w, own = term_at(problem, plan.numbering, term)
        cells = moved(x, narrow(at + group * problem.channels * problem.source.channel), 1)
        d = d if term < end else beyond
        for n in range(row_loads):
            row = _index(4 * lane) + _index(4 * n * lanes)
            i, j, k = rows[row + _index(1)], rows[row + _index(2)], rows[row + _index(3)]
            cell = moved(cells, rows[row], 1)
            loaded[n] = read_x(cell, 0) if inside(problem, d + i, h + j, w + k) else work(0)
        step, column = plan.operand.filter, narrow(column + lane)
        own += plan.operand.first + group * plan.operand.group + column * step
        factors = moved(right, narrow(own), 1)
        left = narrow(problem.filters - column if term < end else 0)
        for n in range(column_loads):
            factor = moved(factors, narrow(n * lanes), step)
            loaded[row_loads + n] = read_right(factor, 0) if n * lanes < left else work(0)

    return fetch


def _dealing(side: int) -> Any:
    """A row's or a column's place among its term's runs."""
    runs = side // _RUN
    return device(lambda number: np.uint32(number) % runs * _RUN + np.uint32(number) // runs)


def _multiplying(build: Build, tile: Tile) -> tuple[Any, Any]:
    """`share` puts what was fetched into one of two layers, and `accumulate` multiplies that."""
    (down, across, rows, columns, depth), (height, width) = tile, tile.size
    work, lanes = scalar_type(build.dtypes[3]), tile.lanes
    row_place, column_place = _dealing(height), _dealing(width)

    @device
    def share(left: Any, right: Any, layer: int, seat: Any, loaded: Any) -> None:
        unroll_loops()
        lane, slot = seat[0] & lanes - 1, seat[1]  # the mask tells the compiler its range
        first_left = _index(np.uint32((layer + slot) * (height + _SKEW) + row_place(lane)))
        first_right = _index(np.uint32((layer + slot) * (width + _SKEW) + column_place(lane)))
        for n in range(height // lanes):
            left[first_left + _index(row_place(n * lanes))] = loaded[n]
        for n in range(width // lanes):
            right[first_right + _index(column_place(n * lanes))] = loaded[height // lanes + n]

    @device
    def accumulate(left: Any, right: Any, layer: int, row: int, column: int, sums: Any) -> None:
        unroll_loops()
        factors = cuda.local.array(columns, work)
        first_left = _index(np.uint32(layer * (height + _SKEW) + row * _RUN))
        first_right = _index(np.uint32(layer * (width + _SKEW) + column * _RUN))
        for k in range(depth):
            for n in range(columns):
                at = k * (width + _SKEW) + n // _RUN * across * _RUN + n % _RUN
                factors[n] = right[first_right + _index(at)]
            for m in range(rows):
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
        row, column = narrow(row + me), narrow(column + me)
        if me < height:  # a row beyond the matrix reads as the last
            place = row_at(problem, plan.numbering, min(row, narrow(plan.rows - 1)))
            for n in range(4):
                rows[_index(4 * me + n)] = place[n]
            own = row * problem.filters if for_weights else place[4]
            owns[_index(me)] = part * plan.result.first + own if row < plan.rows else -1
        if me < width:
            exists = column < problem.filters
            plane = group * plan.result.group + column * plan.result.filter
            owns[_index(height + me)], biases[_index(me)] = plane if exists else -1, work(0)
            if exists and plan.biased and part == 0:
                biases[_index(me)] = read_bias(bias, narrow(group * problem.filters + column))

    return list_places


def _flushing(build: Build, tile: Tile, finishes: bool) -> Any:
    narrow, (down, across, rows, columns, _) = indexing(build.wide).narrow, tile
    read, write = reader(build.dtypes[3], scalar_type(build.dtypes[3])), writer(build.dtypes[3])
    finished, (height, width) = finisher(build, finishes), tile.size

    @device
    def flush(plan: Product, arrays: Any, tables: Any, seat: Any, ends: Any, sums: Any) -> None:
        """Add the sums to the result, or start it with them. Either way they are 0 afterwards."""
        unroll_loops()
        (out, added), (_, owns, biases), (row, column), (first, last) = arrays, tables, seat, ends
        for m in range(rows):
            own = owns[_index(row) + _index(m // _RUN * down + m % _RUN * (height // _RUN))]
            for n in range(columns):
                mine = _index(column) + _index(n // _RUN * across + n % _RUN * (width // _RUN))
                plane = owns[mine + _index(height)]
                if narrow(own | plane) >= 0:
                    to = narrow(own + plane)
                    value = sums[m * columns + n] + (biases[mine] if first else read(out, to))
                    write(out, to, finished(value, added, to, plan.bounds) if last else value)
                sums[m * columns + n] = 0

    return flush


def kernel_of(build: Build, for_weights: bool, tile: Tile, finishes: bool) -> Any:
    """Of `x`, the other operand, `bias`, `out` and `added`. A block overwrites its part."""
    (narrow, _, split, divide, _), work = indexing(build.wide), scalar_type(build.dtypes[3])
    (down, across, _, _, depth), (height, width), lanes = tile, tile.size, tile.lanes
    fetch, (share, accumulate) = _fetching(build, for_weights, tile), _multiplying(build, tile)
    list_places, flush = _listing(build, for_weights, tile), _flushing(build, tile, finishes)
    left_size, right_size = (2 * depth * (side + _SKEW) for side in tile.size)
    rows_size, sides, size = 4 * height, height + width, tile.rows * tile.columns
    loads, corner_of = sides // lanes, places(build.wide).corner
    # Two blocks share a multiprocessor where their registers allow. Before sm_90, 64 sums spill.
    has_room = size < 64 or cuda.get_current_device().compute_capability >= (9, 0)
    is_lean = np.dtype(work).itemsize == 4 and not build.wide and has_room

    @cuda.jit(launch_bounds=(tile.threads, 2 if is_lean else 1))
    def kernel(plan: Product, x: Any, operand: Any, bias: Any, out: Any, added: Any) -> None:
        left = cuda.shared.array(left_size, work, 16)
        right = cuda.shared.array(right_size, work, 16)
        rows = cuda.shared.array(rows_size, narrow, 16)
        tables = rows, cuda.shared.array(sides, narrow, 16), cuda.shared.array(width, work, 16)
        sums, loaded = cuda.local.array(size, work), cuda.local.array(loads, work)
        me, together = narrow(cuda.threadIdx.x), plan.numbering.together
        part, group, row, column = corner_of(plan, height, width)
        rest, near = split(me, together)
        far, lane = divide(rest, lanes)
        seat = lane, narrow(far * together.size + near)
        column_lane, row_lane = divide(me, down) if plan.rows_adjacent else divide(me, across)[::-1]
        list_places(plan, bias, (part, group, row, column), me, tables)
        for n in range(size):
            sums[n] = work(0)
        cuda.syncthreads()

        term, first = narrow(part * plan.part_terms), True
        end, layer = narrow(min(term + plan.part_terms, plan.terms)), narrow(0)
        fetch(plan, (x, operand, rows), (group, end, column), seat, term, loaded)
        while True:  # a part with no terms writes its zeros too
            stop = narrow(min(term + PRODUCT_TERMS, end))
            while term < stop:
                share(left, right, layer, seat, loaded)
                cuda.syncthreads()
                term = narrow(term + depth)  # these loads are in flight during the sums
                fetch(plan, (x, operand, rows), (group, end, column), seat, term, loaded)
                accumulate(left, right, layer, row_lane, column_lane, sums)
                layer = narrow(layer ^ depth)
            flush(plan, (out, added), tables, (row_lane, column_lane), (first, term >= end), sums)
            if term >= end:
                break
            first = False

    return kernel
