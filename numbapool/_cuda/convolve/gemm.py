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


def _kernel(build: Build, for_weights: bool, biased: bool, columns: int) -> Callable[..., None]:
    (narrow, split, _), (pixel, tap, inside) = indexing(build.wide), places(build.wide)
    work, write = scalar_type(build.dtypes[3]), writer(build.dtypes[3])
    read_x, read_right, read_bias, read_out = (reader(dtype, work) for dtype in build.dtypes)
    row_at, term_at = (tap, pixel) if for_weights else (pixel, tap)
    side, depth, chunk, run = sizes.TILE_SIDE, sizes.TILE_DEPTH, sizes.TILE_TERMS, min(columns, 4)
    height, width, lanes = side * _ROWS, side * columns, side * side // depth
    row_loads, column_loads = height // lanes, width // lanes
    left_pitch, right_pitch = height + 4, width + 4  # so stores by term miss each other's banks
    left_size = depth * left_pitch
    right_size = depth * right_pitch
    sums_size = _ROWS * columns
    state_size = 4 * row_loads
    alignment = SHARED_ALIGNMENT

    @device
    def fetch(
        plan: Product,
        x: Any,
        right: Any,
        group: int,
        term: int,
        end: int,
        column: int,
        state: Any,
        next_left: Any,
        next_right: Any,
    ) -> None:
        """Load this thread's share of one term into registers, with 0 outside the matrices."""
        problem = plan.problem
        at, own, d, h, w = term_at(problem, term)
        at = narrow(at + group * problem.channels * problem.source.channel)
        for n in range(row_loads):
            valid = (term < end) & inside(
                problem, d + state[4 * n + 1], h + state[4 * n + 2], w + state[4 * n + 3]
            )
            next_left[n] = read_x(x, narrow(at + state[4 * n])) if valid else work(0)
        step = problem.result.channel if for_weights else 1
        start = (
            own + group * problem.filters * step
            if for_weights
            else (group * plan.terms + term) * problem.filters
        )
        for n in range(column_loads):
            valid = (term < end) & (column + n * lanes < problem.filters)
            next_right[n] = (
                read_right(right, narrow(start + (column + n * lanes) * step)) if valid else work(0)
            )

    @device
    def accumulate(
        left: Any, right: Any, row_lane: int, column_lane: int, factors: Any, sums: Any
    ) -> None:
        for k in range(depth):
            for n in range(columns):
                factors[n] = right[
                    k * right_pitch + n // run * side * run + column_lane * run + n % run
                ]
            for m in range(_ROWS):
                value = left[k * left_pitch + m // 4 * side * 4 + row_lane * 4 + m % 4]
                for n in range(columns):
                    sums[m * columns + n] += value * factors[n]

    @device
    def flush(
        plan: Product,
        bias: Any,
        out: Any,
        base: int,
        group: int,
        row: int,
        column: int,
        first: bool,
        sums: Any,
    ) -> None:
        """Add the sums to the result, or start it with them. Either way they are 0 afterwards.

        Rows move up to be written, since an index that is not constant would put them in memory.
        """
        problem = plan.problem
        step = problem.weights.filter if for_weights else problem.result.channel
        for m in range(_ROWS):
            mine = narrow(row + m // 4 * side * 4 + m % 4)
            own = base + row_at(problem, mine)[1]
            for n in range(columns):
                number = column + n // run * side * run + n % run
                if (mine < plan.rows) & (number < problem.filters):
                    to, value = narrow(own + (group * problem.filters + number) * step), sums[n]
                    if not first:
                        value += read_out(out, to)
                    elif biased:
                        value += read_bias(bias, group * problem.filters + number)
                    write(out, to, value)
            for n in range(sums_size):
                sums[n] = sums[n + columns] if n + columns < sums_size else work(0)

    def kernel(plan: Product, x: Any, operand: Any, bias: Any, out: Any) -> None:
        left = cuda.shared.array(left_size, work, alignment)
        right = cuda.shared.array(right_size, work, alignment)
        sums, factors = cuda.local.array(sums_size, work), cuda.local.array(columns, work)
        next_left = cuda.local.array(row_loads, work)
        next_right = cuda.local.array(column_loads, work)
        state = cuda.local.array(state_size, narrow)
        problem = plan.problem
        me = narrow(cuda.threadIdx.x)
        rest, column = split(cuda.blockIdx.x, (problem.filters + width - 1) // width)
        rest, row = split(rest, (plan.rows + height - 1) // height)
        group, part = split(rest, plan.parts)
        if group >= problem.groups:
            return
        row, column = narrow(row * height), narrow(column * width)
        (lane, slot) = split(me, depth) if plan.terms_adjacent else split(me, lanes)[::-1]
        (column_lane, row_lane) = split(me, side) if plan.rows_adjacent else split(me, side)[::-1]
        for n in range(row_loads):  # a row beyond the matrix repeats the last, and is never written
            place = row_at(problem, min(row + lane + n * lanes, plan.rows - 1))
            state[4 * n] = place[0]
            state[4 * n + 1] = place[2]
            state[4 * n + 2] = place[3]
            state[4 * n + 3] = place[4]
        for n in range(sums_size):
            sums[n] = work(0)

        start = term = narrow(part * plan.part_terms)
        end = narrow(min(start + plan.part_terms, plan.terms))
        base = part * problem.groups * problem.filters * plan.rows
        fetch(
            plan,
            x,
            operand,
            group,
            narrow(term + slot),
            end,
            column + lane,
            state,
            next_left,
            next_right,
        )
        while term < end:
            first, stop = term == start, narrow(min(term + chunk, end))
            while term < stop:
                for n in range(row_loads):
                    left[slot * left_pitch + lane + n * lanes] = next_left[n]
                for n in range(column_loads):
                    right[slot * right_pitch + lane + n * lanes] = next_right[n]
                cuda.syncthreads()
                term = narrow(term + depth)  # the next loads are in flight during the arithmetic
                fetch(
                    plan,
                    x,
                    operand,
                    group,
                    narrow(term + slot),
                    end,
                    column + lane,
                    state,
                    next_left,
                    next_right,
                )
                accumulate(left, right, row_lane, column_lane, factors, sums)
                cuda.syncthreads()
            flush(
                plan,
                bias,
                out,
                base,
                group,
                row + row_lane * 4,
                column + column_lane * run,
                first,
                sums,
            )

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
