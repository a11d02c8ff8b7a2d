"""Convolution of depthwise layers, small groups and bare filters, which have no matrix to tile.

A *tile* is a column of results for a few filters, and a *block* is some taps of one channel. The
cells that they meet are loaded once, into registers. Forward, a thread has a tile and loops over
the blocks; for the weight gradient it has a block and loops over tiles.
"""

import math
from typing import Any, NamedTuple

from ..._backend import Array, Finish
from ..._geometry.correlation import Correlation, Walk, results_of, taps_of
from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import volume
from ..._geometry.spans import empty
from .. import sizes
from ..numbers import Base, Build, base_of, indexing, reader, scalar_type, summing, writer
from ..runtime.intrinsics import moved, unroll_loops
from ..runtime.threads import Line, each_thread, launch_each
from ..runtime.toolkit import cuda, device
from .places import reach_of
from .store import bounds_of, finisher

_MOST_CELLS, _MOST_SUMS = 64, 36  # in one thread's registers


class Form(NamedTuple):
    """The constants of a kernel. Result `m` has tap `u` on line `m * stride + u * dilation`."""

    rows: int
    filters: int
    tall: int  # a block's taps along the column
    broad: int  # and beside it
    stride: int
    dilation: int
    ragged: bool  # the last block along the column has fewer

    @property
    def lines(self) -> int:
        return (self.rows - 1) * self.stride + (self.tall - 1) * self.dilation + 1


class Stencil(NamedTuple):
    """The walks are reordered: the third axis, the one beside the column, and the column."""

    grid: Line
    problem: Correlation
    pitch: int  # the cells from one line to the next
    reach: int
    planes: Base  # sets of filters, in all groups
    sets: Base  # in one group
    tiles: tuple[Base, ...]
    blocks: tuple[Base, ...]
    fast: Base  # of the two things that a thread has, the one that varies between neighbours
    parts: Base  # of a weight gradient's tiles
    trips: int  # a thread's blocks or tiles, at most
    bias_step: int  # or -1 if there is none
    bounds: tuple[Any, Any] = 0, 0


def _placing(build: Build, form: Form) -> tuple[Any, Any, Any]:
    (narrow, _, split, _, within), (rows, filters, tall, broad, *_) = indexing(build.wide), form
    work, lines = scalar_type(build.dtypes[3]), form.lines
    read = reader(build.dtypes[0], work)

    @device
    def tile_at(plan: Stencil, number: int, plane: int) -> Any:
        """Its first cell and its first result, its place in the source, and its first row."""
        problem, (third, beside, column) = plan.problem, plan.problem.walks
        rest, k = split(number, plan.tiles[0])
        rest, j = split(rest, plan.tiles[1])
        image, i = split(rest, plan.tiles[2])
        group, row = split(plane, plan.sets)[0], narrow(j * rows)
        at = image * problem.source.image + group * problem.channels * problem.source.channel
        to = image * problem.result.image + plane * filters * problem.result.channel
        to += i * third.result_step + k * beside.result_step + row * column.result_step
        d, w = third.origin + i * third.stride, beside.origin + k * beside.stride
        place = narrow(d), narrow(w), narrow(column.origin + row * column.stride)
        return narrow(at), narrow(problem.result.at + to), place, row

    @device
    def block_at(plan: Stencil, number: int) -> Any:
        """Its channel's offset, its first weight, its place among the cells, and its first row."""
        problem, (third, beside, column) = plan.problem, plan.problem.walks
        rest, v = split(number, plan.blocks[0])
        rest, u = split(rest, plan.blocks[1])
        channel, t = split(rest, plan.blocks[2])
        u, v = narrow(u * tall), narrow(v * broad)
        own = t * third.weight_step + v * beside.weight_step + u * column.weight_step
        place = narrow(t * third.dilation), narrow(v * beside.dilation), narrow(u * column.dilation)
        own += channel * problem.weights.channel
        return narrow(channel * problem.source.channel), narrow(own), place, u

    @device
    def load(plan: Stencil, x: Any, tile: Any, block: Any, cells: Any) -> None:
        unroll_loops()
        third, beside, column = plan.problem.walks
        d, w, h = tile[2][0] + block[2][0], tile[2][1] + block[2][1], tile[2][2] + block[2][2]
        at = d * third.source_step + w * beside.source_step + h * column.source_step
        first, step = narrow(tile[0] + block[0] + at), narrow(plan.pitch * column.source_step)
        for v in range(broad):
            valid = within(d, third.size) & within(w + v * beside.dilation, beside.size)
            top = moved(x, narrow(first + v * beside.dilation * beside.source_step), 1)
            for t in range(lines):
                inside = valid & within(h + t * plan.pitch, column.size)
                cell = moved(top, narrow(t), step)
                cells[t * broad + v] = read(cell, 0) if inside else work(0)

    return tile_at, block_at, load


def _results_kernel(build: Build, form: Form, long: bool, single: bool, finishes: bool) -> Any:
    narrow, _, split, _, _ = indexing(build.wide)
    tile_at, block_at, load = _placing(build, form)
    work, write = scalar_type(build.dtypes[3]), writer(build.dtypes[3])
    read_weight, read_bias = (reader(dtype, work) for dtype in build.dtypes[1:3])
    rows, filters, tall, broad, stride, dilation, ragged = form
    (add, settle), finished = summing(work, long), finisher(build, finishes)
    size, cells_size, zero = rows * filters, form.lines * broad, narrow(0)
    first_block = zero, zero, (zero, zero, zero), zero

    @device
    def multiply(plan: Stencil, weights: Any, first: int, cells: Any, sums: Any) -> None:
        unroll_loops()
        _, beside, column = plan.problem.walks
        for u in range(tall):
            if not ragged or narrow(first + u) < column.taps:
                for v in range(broad):
                    for f in range(filters):
                        tap = u * column.weight_step + v * beside.weight_step
                        factor = read_weight(weights, narrow(tap + f * plan.problem.weights.filter))
                        for m in range(rows):
                            sums[f * rows + m] += (
                                factor * cells[(m * stride + u * dilation) * broad + v]
                            )

    @device
    def run(plan: Stencil, pointers: Any, number: int) -> None:
        x, weight, bias, out, added = pointers
        problem, layout = plan.problem, plan.problem.weights
        sums, errors = cuda.local.array(size, work), cuda.local.array(size, work)
        terms, cells = cuda.local.array(size, work), cuda.local.array(cells_size, work)
        slow, fast = split(number, plan.fast)
        plane, mine = (fast, slow) if problem.result.channel == 1 else (slow, fast)
        tile, (group, member) = tile_at(plan, mine, plane), split(plane, plan.sets)
        own = narrow(layout.at + group * layout.group + member * filters * layout.filter)
        for f in range(filters):
            at = narrow((plane * filters + f) * plan.bias_step)
            start = read_bias(bias, at) if plan.bias_step >= 0 else work(0)
            for m in range(rows):
                sums[f * rows + m], errors[f * rows + m] = start, work(0)
        trip = narrow(0)
        while trip < (1 if single else plan.trips):
            block, trip = first_block if single else block_at(plan, trip), narrow(trip + 1)
            load(plan, x, tile, block, cells)
            for n in range(size):
                terms[n] = work(0) if long else sums[n]
            multiply(plan, moved(weight, narrow(own + block[1]), 1), block[3], cells, terms)
            for n in range(size):
                sums[n], errors[n] = (
                    add(sums[n], errors[n], terms[n]) if long else (terms[n], work(0))
                )
        column, first = problem.walks[2], moved(out, tile[1], 1)
        for m in range(rows):
            if narrow(tile[3] + m) < column.results:
                for f in range(filters):
                    to = narrow(m * column.result_step + f * problem.result.channel)
                    value = settle(sums[f * rows + m], errors[f * rows + m])
                    write(first, to, finished(value, added, narrow(tile[1] + to), plan.bounds))

    return each_thread(build.wide, run)


def _weights_kernel(build: Build, form: Form, long: bool) -> Any:
    narrow, _, split, _, _ = indexing(build.wide)
    tile_at, block_at, load = _placing(build, form)
    work = scalar_type(build.dtypes[3])
    (rows, filters, tall, broad, stride, dilation, _), (add, settle) = form, summing(work, long)
    read_grad = reader(build.dtypes[1], work)
    size = filters * tall * broad
    cells_size = form.lines * broad

    @device
    def multiply(plan: Stencil, grads: Any, first: int, cells: Any, sums: Any) -> None:
        unroll_loops()
        column = plan.problem.walks[2]
        for m in range(rows):
            if narrow(first + m) < column.results:  # zeros would not do: the cells may be NaN
                for f in range(filters):
                    at = narrow(m * column.result_step + f * plan.problem.result.channel)
                    grad = read_grad(grads, at)
                    for u in range(tall):
                        for v in range(broad):
                            cell = cells[(m * stride + u * dilation) * broad + v]
                            sums[(f * tall + u) * broad + v] += grad * cell

    @device
    def run(plan: Stencil, pointers: Any, number: int) -> None:
        x, grad, _, out, _ = pointers
        problem = plan.problem
        third, beside, column = plan.problem.walks
        sums, errors = cuda.local.array(size, work), cuda.local.array(size, work)
        terms, cells = cuda.local.array(size, work), cuda.local.array(cells_size, work)
        rest, fast = split(number, plan.fast)
        if problem.result.channel == 1:
            plane, (rest, part) = fast, split(rest, plan.parts)
        else:
            part, (rest, plane) = fast, split(rest, plan.planes)
        block, mine = block_at(plan, rest), part
        tiles = problem.batch * plan.tiles[0].size * plan.tiles[1].size * plan.tiles[2].size
        for n in range(size):
            sums[n], errors[n] = work(0), work(0)
        while mine < narrow(tiles):
            tile, mine = tile_at(plan, mine, plane), narrow(mine + plan.parts.size)
            load(plan, x, tile, block, cells)
            for n in range(size):
                terms[n] = work(0) if long else sums[n]
            multiply(plan, moved(grad, tile[1], 1), tile[3], cells, terms)
            for n in range(size):
                sums[n], errors[n] = (
                    add(sums[n], errors[n], terms[n]) if long else (terms[n], work(0))
                )
        depth = problem.channels * third.taps * beside.taps * column.taps
        first = moved(
            out, narrow((part * plan.planes.size + plane) * filters * depth + block[1]), 1
        )
        for n in range(size):
            f, u, v = n // (tall * broad), n // broad % tall, n % broad
            if narrow(block[3] + u) < column.taps:
                to = narrow(f * depth + u * column.weight_step + v * beside.weight_step)
                first[to] = settle(sums[n], errors[n])

    return each_thread(build.wide, run)


def _oriented(problem: Correlation) -> Correlation:
    """Neighbouring threads stand side by side, so the column avoids the last axis if it can."""
    deep, down, across = problem.walks
    walks = deep, across, down
    if down.results == 1:
        is_along = problem.source.channel == 1 < across.source_step or across.taps > 3
        walks = (deep, down, across) if is_along or deep.results == 1 else (down, across, deep)
    return problem._replace(walks=walks)


def _form(problem: Correlation) -> tuple[Form, int]:
    """And the pitch of its lines."""
    _, beside, column = problem.walks
    results = problem.batch * problem.groups * problem.filters * volume(results_of(problem.walks))
    if results < sizes.UNROLLED_CELLS or column.results < 3:
        return Form(min(column.results, 2) ** 2, 1, 1, 1, 1, 0, False), column.stride
    tall, pitch = min(column.taps, 8), math.gcd(column.stride, column.dilation)
    form = Form(
        8, 1, tall, 1, column.stride // pitch, column.dilation // pitch, column.taps % tall > 0
    )
    if tall == 1 or form.lines >= min(8 * tall, _MOST_CELLS):  # rows would share no cells
        form, pitch = Form(8, 1, 1, 1, 1, 0, False), column.stride
    if beside.taps <= 3 and form.lines * beside.taps <= _MOST_CELLS:
        form = form._replace(broad=beside.taps)
    most = _MOST_SUMS // max(form.rows, form.tall * form.broad)
    return form._replace(
        filters=max(n for n in range(1, most + 1) if problem.filters % n == 0)
    ), pitch


def _counts(walks: tuple[Walk, ...], form: Form) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of the tiles and of the blocks, the fastest first."""
    third, beside, column = walks
    tiles = beside.results, ceil_div(column.results, form.rows), third.results
    return tiles, (beside.taps // form.broad, ceil_div(column.taps, form.tall), third.taps)


def _plan(problem: Correlation) -> tuple[Form, Stencil, int, int]:
    """All but what depends on the direction, and the numbers of tiles and of blocks."""
    problem = _oriented(problem)
    form, pitch = _form(problem)
    (tiles, blocks), sets = _counts(problem.walks, form), problem.filters // form.filters
    planes, one = base_of(problem.groups * sets), base_of(1)
    bases = tuple(map(base_of, tiles)), tuple(map(base_of, blocks))
    plan = Stencil(
        Line(0),
        problem,
        pitch,
        reach_of(problem),
        planes,
        base_of(sets),
        *bases,
        planes,
        one,
        0,
        -1,
    )
    return form, plan, problem.batch * math.prod(tiles), problem.channels * math.prod(blocks)


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    form, plan, tiles, blocks = _plan(problem)
    plan = plan._replace(
        grid=Line(tiles * plan.planes.size),
        fast=plan.planes if problem.result.channel == 1 else base_of(tiles),
        trips=blocks,
        bias_step=int(not problem.bare) if bias else -1,
        bounds=bounds_of(finish, out),
    )
    long = problem.channels * taps_of(problem.walks) > sizes.SHORT_SUM
    flags = form, long, blocks == 1, finish != Finish()
    launch_each(_results_kernel, flags, plan, x, weight, bias or out, out, finish.add)


def weight_gradient(problem: Correlation, x: Array, grad: Array, dtype: Dtype) -> Array:
    """Partial sums, each laid out like the weight. A bare filter has one for each group too."""
    form, plan, tiles, blocks = _plan(problem)
    size = problem.groups * problem.filters * problem.channels * taps_of(problem.walks)
    busy = min(sizes.BUSY_THREADS // (blocks * plan.planes.size), tiles // 4)
    room = max(sizes.PARTIALS_BYTES // (size * dtype.itemsize), 1)
    parts = min(max(ceil_div(tiles, sizes.STENCIL_TILES), busy), room)
    plan = plan._replace(
        grid=Line(parts * blocks * plan.planes.size),
        fast=plan.planes if problem.result.channel == 1 else base_of(parts),
        parts=base_of(parts),
        trips=ceil_div(tiles, parts),
    )
    partials, long = empty((parts * size,), dtype), plan.trips * form.rows > sizes.SHORT_SUM
    launch_each(_weights_kernel, (form, long), plan, x, grad, None, partials)
    return partials
