"""The stencils' kernels. Sums are in registers, and nothing is in shared memory.

A *tile* is a column of results for a few filters, and a *block* is some taps of one channel, or of
a run of channels. The cells that they meet are loaded once. Forward, a thread has a tile and loops
over the blocks; for the weight gradient it has a block and loops over tiles.
"""

from typing import Any, NamedTuple

from ...._geometry.correlation import Correlation
from ...numbers import Base, Build, indexing, pointee_of, reader, scalar_type, summing, writer
from ...runtime.intrinsics import moved, runs, unroll_loops
from ...runtime.threads import Line, each_thread
from ...runtime.toolkit import cuda, device
from ..store import finisher


class Form(NamedTuple):
    """The constants of a kernel. Result `m` has tap `u` on line `m * stride + u * dilation`."""

    rows: int
    filters: int
    tall: int  # a block's taps along the column
    broad: int  # and beside it
    stride: int
    dilation: int
    ragged: bool  # the last block along the column has fewer
    channel_run: bool = False  # `broad` counts channels, which are one access
    weight_run: bool = False  # so are the weights of a tile's filters
    result_run: bool = False  # and their results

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
    partial_steps: tuple[int, int, int] = 0, 0, 0  # to the next part, set of filters and weight


def _run_reader(build: Build, pointer: int, count: int, is_run: bool) -> Any:
    """`read(pointer, at, step, values, first)` fills `count` of the values, from `first` on."""
    narrow, load = indexing(build.wide).narrow, runs(count)[0]
    read = reader(build.dtypes[pointer], scalar_type(build.dtypes[3]))

    @device
    def at_once(pointer: Any, at: int, step: int, values: Any, first: int) -> None:
        unroll_loops()
        run = load(moved(pointer, at, 1))
        for n in range(count):
            values[first + n] = read(run, n)

    @device
    def one_by_one(pointer: Any, at: int, step: int, values: Any, first: int) -> None:
        unroll_loops()
        for n in range(count):
            values[first + n] = read(pointer, narrow(at + n * step))

    return at_once if is_run else one_by_one


def _placing(build: Build, form: Form) -> tuple[Any, Any, Any]:
    (narrow, _, split, _, within), (rows, filters, tall, broad, *_) = indexing(build.wide), form
    work, lines = scalar_type(build.dtypes[3]), form.lines
    read, channel_run = reader(build.dtypes[0], work), form.channel_run
    read_channels = _run_reader(build, 0, broad, True)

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
        u = narrow(u * tall)
        v, channel = (v, narrow(channel * broad)) if channel_run else (narrow(v * broad), channel)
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
        for v in range(1 if channel_run else broad):
            valid = within(d, third.size) & within(w + v * beside.dilation, beside.size)
            top = moved(x, narrow(first + v * beside.dilation * beside.source_step), 1)
            for t in range(lines):
                inside = valid & within(h + t * plan.pitch, column.size)
                cell = moved(top, narrow(t), step)
                if channel_run:
                    for n in range(broad):
                        cells[t * broad + n] = work(0)
                    if inside:
                        read_channels(cell, 0, 1, cells, t * broad)
                else:
                    cells[t * broad + v] = read(cell, 0) if inside else work(0)

    return tile_at, block_at, load


def results_kernel(build: Build, form: Form, long: bool, single: bool, finishes: bool) -> Any:
    narrow, _, split, _, _ = indexing(build.wide)
    tile_at, block_at, load = _placing(build, form)
    work, write = scalar_type(build.dtypes[3]), writer(build.dtypes[3])
    rows, filters, tall, broad, stride, dilation, ragged, channel_run, _, result_run = form
    read_weights = _run_reader(build, 1, filters, form.weight_run)
    read_bias, store_run = reader(build.dtypes[2], work), runs(filters)[1]
    stored = pointee_of(build.dtypes[3]).type
    (add, settle), finished = summing(work, long), finisher(build, finishes)
    size, cells_size, zero = rows * filters, form.lines * broad, narrow(0)
    first_block = zero, zero, (zero, zero, zero), zero

    @device
    def multiply(plan: Stencil, weights: Any, first: int, cells: Any, sums: Any) -> None:
        unroll_loops()
        (_, beside, column), layout = plan.problem.walks, plan.problem.weights
        factors = cuda.local.array(filters, work)
        sideways = layout.channel if channel_run else beside.weight_step
        for u in range(tall):
            if not ragged or narrow(first + u) < column.taps:
                for v in range(broad):
                    tap = narrow(u * column.weight_step + v * sideways)
                    read_weights(weights, tap, layout.filter, factors, 0)
                    for f in range(filters):
                        for m in range(rows):
                            cell = cells[(m * stride + u * dilation) * broad + v]
                            sums[f * rows + m] += factors[f] * cell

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
        held = cuda.local.array(filters, stored)
        for m in range(rows):
            if narrow(tile[3] + m) < column.results:
                for f in range(filters):
                    to = narrow(m * column.result_step + f * problem.result.channel)
                    value = settle(sums[f * rows + m], errors[f * rows + m])
                    value = finished(value, added, narrow(tile[1] + to), plan.bounds)
                    if result_run:
                        write(held, f, value)
                    else:
                        write(first, to, value)
                if result_run:
                    store_run(moved(first, narrow(m * column.result_step), 1), held)

    return each_thread(build.wide, run)


def weights_kernel(build: Build, form: Form, long: bool) -> Any:
    narrow, _, split, _, _ = indexing(build.wide)
    tile_at, block_at, load = _placing(build, form)
    work = scalar_type(build.dtypes[3])
    rows, filters, tall, broad, stride, dilation, _, channel_run, _, result_run = form
    add, settle = summing(work, long)
    read_grads = _run_reader(build, 1, filters, result_run)
    size = filters * tall * broad
    cells_size = form.lines * broad

    @device
    def multiply(plan: Stencil, grads: Any, first: int, cells: Any, sums: Any) -> None:
        unroll_loops()
        column, own = plan.problem.walks[2], cuda.local.array(filters, work)
        for m in range(rows):
            if narrow(first + m) < column.results:  # zeros would not do: the cells may be NaN
                read_grads(
                    grads, narrow(m * column.result_step), plan.problem.result.channel, own, 0
                )
                for f in range(filters):
                    for u in range(tall):
                        for v in range(broad):
                            cell = cells[(m * stride + u * dilation) * broad + v]
                            sums[(f * tall + u) * broad + v] += own[f] * cell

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
        part_step, plane_step, step = plan.partial_steps
        first = moved(out, narrow(part * part_step + plane * plane_step + block[1] * step), 1)
        sideways = problem.weights.channel if channel_run else beside.weight_step
        unroll_loops()
        for n in range(size):
            f, u, v = n // (tall * broad), n // broad % tall, n % broad
            if narrow(block[3] + u) < column.taps:
                to = narrow(f * depth + u * column.weight_step + v * sideways)
                moved(first, to, step)[0] = settle(sums[n], errors[n])

    return each_thread(build.wide, run)
