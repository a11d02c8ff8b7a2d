"""Small windows, unrolled. A thread reduces a tile of results one axis at a time, so that
neighbouring windows share their loads and their rows. Spreading is the same with another pattern.
"""

import math
from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.axes import Axis
from ..._geometry.rounding import ceil_div
from ..._geometry.windows import FIXED, Window
from .. import sizes
from ..numbers import Build, indexing, pointee_of, scalar_type
from ..runtime.intrinsics import moved, runs, unroll_loops
from ..runtime.program import aligned
from ..runtime.threads import each_thread, launch_each
from ..runtime.toolkit import cuda, device
from ..windows import Grid, grid_of
from .reductions import Arrays, Numbers, Reduction, companion_type, divisors


class Pattern(NamedTuple):
    """Along one axis, result `m` takes source `t` if `t * up - m * down + lead` is a tap."""

    kernel: int
    results: int
    sources: int
    up: int
    down: int
    lead: int
    run: int = 1  # so many sources from `first` on, or if it spreads the results, are one access
    first: int = 0


class Side(NamedTuple):
    """Where the sources or the results of tile `n` start along one axis: `n * step - before`."""

    size: int
    step: int
    before: int


class Tiles(NamedTuple):
    grid: Grid
    sources: tuple[Side, ...]
    results: tuple[Side, ...]
    numbers: Numbers


def _axis_reader(wide: bool, pattern: Pattern | None) -> Any:
    """The axis with constants in it, so that the code for other kinds of axis folds away."""
    narrow, kernel = indexing(wide).narrow, pattern.kernel if pattern else 1

    @device
    def plain(a: Axis) -> Any:
        one = narrow(1)
        walk = a.size, a.windows, narrow(kernel), a.stride, one, a.before, a.after
        return Axis(*walk, one, one, one, one, one, one, narrow(0))

    return plain


def _along(
    build: Build, reduction: Reduction, number: int, pattern: Pattern, width: int, inner: Any
) -> Any:
    """Fill `pattern.results * width` states, from the `width` that `inner` gives for each source.

    Beyond the array, an idempotent reduction takes the nearest cell, which is in the same window.
    """
    (narrow, _, _, _, within), work = indexing(build.wide), scalar_type(reduction.work)
    kernel, results, sources, up, down, lead, run, first = pattern
    (leaf, follow, _, _), idempotent = reduction.steps(*build), reduction.idempotent
    run = run if up == 1 else 1
    load_run, stored = runs(run)[0], pointee_of(build.dtypes[0]).type
    companion, is_shared = companion_type(reduction, build.wide), reduction.shares < FIXED
    divisor, plain = divisors(build.wide, reduction.shares, work), _axis_reader(build.wide, pattern)

    @device
    def along(plan: Tiles, tile: Any, cell: int, inside: bool, values: Any, seconds: Any) -> None:
        unroll_loops()
        own, others = cuda.local.array(width, work), cuda.local.array(width, companion)
        size, step, before = plan.sources[number]
        cells = cuda.local.array(run, stored)
        if run > 1 and inside:
            loaded = load_run(moved(tile[1], narrow(cell * size + tile[0][number] * step), 1))
            for n in range(run):
                cells[n] = loaded[n]
        for t in range(sources):
            place = narrow(tile[0][number] * step - before + t)
            valid = inside & (idempotent or within(place, size))
            if idempotent:
                place = min(max(place, narrow(0)), narrow(size - 1))
            if run > 1 and first <= t < first + run:
                own[0], others[0] = work(0), companion(0)
                if inside:
                    own[0], others[0] = leaf(cells, None, t - first, narrow(cell * size + place))
            else:
                inner(plan, tile, narrow(cell * size + place), valid, own, others)
            for n in range(width if is_shared else 0):
                own[n] *= work(1) / max(divisor(plain(plan.grid.axes[number]), place), work(1))
            for m in range(results):
                tap = t * up - m * down + lead
                for n in range(width):
                    if 0 <= tap < kernel:
                        state, to = (own[n], others[n]), m * width + n
                        if t > 0 and tap >= up:
                            state = follow(plan.numbers, (values[to], seconds[to]), state)
                        values[to], seconds[to] = state

    return along


def _kernel(build: Build, reduction: Reduction, patterns: Any) -> Any:
    (narrow, _, split, _, within), work = indexing(build.wide), scalar_type(reduction.work)
    leaf, _, _, finish = reduction.steps(*build)
    companion = companion_type(reduction, build.wide)
    has_deep, has_down = patterns[0] is not None, patterns[1] is not None
    slabs, rows, cells = (pattern.results if pattern else 1 for pattern in patterns)
    run_size = patterns[2].run if patterns[2].up > 1 else 1
    store_run, stored = runs(run_size)[1], pointee_of(build.dtypes[3]).type
    plain_deep, plain_down, plain_across = (_axis_reader(build.wide, p) for p in patterns)

    @device
    def reduce(plan: Tiles, tile: Any, cell: int, inside: bool, values: Any, seconds: Any) -> None:
        values[0], seconds[0] = work(0), companion(0)
        if inside:
            values[0], seconds[0] = leaf(moved(tile[1], cell, plan.grid.inner.size), None, 0, cell)

    width = 1
    for number, pattern in [*enumerate(patterns)][::-1]:
        if pattern:
            reduce = _along(build, reduction, number, pattern, width, reduce)
            width *= pattern.results

    @device
    def run(plan: Tiles, pointers: Any, number: int) -> None:
        unroll_loops()
        values, seconds = cuda.local.array(width, work), cuda.local.array(width, companion)
        grid, zero, (deep, down, across) = plan.grid, narrow(0), plan.results
        inner, (rest, channel) = grid.inner.size, split(number, grid.inner)
        rest, w = split(rest, grid.counts[2])
        rest, h = split(rest, grid.counts[1]) if has_down else (rest, zero)
        plane, d = split(rest, grid.counts[0]) if has_deep else (rest, zero)
        volume = plan.sources[0].size * plan.sources[1].size * plan.sources[2].size
        base = narrow(plane * volume * inner + channel)
        tile = (d, h, w), moved(pointers[0], base, 1)
        reduce(plan, tile, zero, True, values, seconds)
        axes = plain_deep(grid.axes[0]), plain_down(grid.axes[1]), plain_across(grid.axes[2])
        first = narrow(plane * deep.size * down.size * across.size * inner + channel)
        out, companions = moved(pointers[3], first, 1), moved(pointers[4], first, 1)
        held = cuda.local.array(run_size, stored)
        for n in range(width):
            i = narrow(d * slabs - deep.before + n // (rows * cells)) if has_deep else zero
            j = narrow(h * rows - down.before + n // cells % rows) if has_down else zero
            k = narrow(w * cells - across.before + n % cells)
            at = narrow((i * down.size + j) * across.size + k)
            own = 0, 0, 0, moved(out, at, inner), moved(companions, at, inner)
            state, last = (values[n], seconds[n]), n % run_size
            is_inside = within(i, deep.size) & within(j, down.size) & within(k, across.size)
            if run_size > 1:
                finish(plan.numbers, (0, 0, 0, held, companions), last, state, axes, (i, j, k))
                if is_inside and last == run_size - 1:
                    store_run(moved(out, narrow(at - last), 1), held)
            elif is_inside:
                finish(plan.numbers, own, 0, state, axes, (i, j, k))

    return each_thread(build.wide, run)


def is_single(axis: Axis) -> bool:
    return (axis.size, axis.windows, axis.kernel) == (1, 1, 1)


def fits(window: Window) -> bool:
    axes, planes = window.axes, window.planes
    return (
        planes.outer * planes.cells * planes.inner >= sizes.UNROLLED_CELLS
        and math.prod(axis.kernel for axis in axes) <= sizes.TILE_TAPS
        and all(
            axis.dilation == 1
            and not axis.adaptive
            and axis.stride <= axis.kernel <= sizes.TILE_KERNEL
            for axis in axes
        )
    )


def _pooling(axis: Axis, windows: int) -> tuple[Pattern, Side, Side]:
    sources = (windows - 1) * axis.stride + axis.kernel
    return (
        Pattern(axis.kernel, windows, sources, 1, axis.stride * (windows > 1), 0),
        Side(axis.size, windows * axis.stride, axis.before),
        Side(axis.windows, windows, 0),
    )


def _spreading(axis: Axis, windows: int) -> tuple[Pattern, Side, Side]:
    """A tile has the cells from the start of one window to that of a later one."""
    earlier, cells = (axis.kernel - 1) // axis.stride, windows * axis.stride
    lead = axis.kernel - 1 - earlier * axis.stride
    return (
        Pattern(axis.kernel, cells, windows + earlier, axis.stride, 1, lead),
        Side(axis.windows, windows, earlier),
        Side(axis.size, cells, axis.before),
    )


def _column(axis: Axis, spreads: bool) -> int:
    """The windows of a tile: many share their rows, but some of the last tile's are wasted."""
    most = max(8 // axis.stride, 1) if spreads else 8 if axis.windows > 1 else 1
    return min((max(most // 2, 1), most), key=lambda n: ceil_div(axis.windows, n) * (n + 2))


def _with_run(pattern: Pattern, window: Window, spreads: bool, array: Array) -> Pattern:
    """Threads that are a stride apart use whole sectors only if each takes its stride at once."""
    axis = window.axes[2]
    if spreads:
        is_whole = axis.before % axis.stride == 0
    else:
        is_whole = (
            axis.before + axis.stride <= axis.kernel and axis.windows * axis.stride <= axis.size
        )
    is_run = axis.stride in (2, 4) and axis.stride * array.dtype.itemsize <= sizes.RUN_BYTES
    if (
        window.inner == 1
        and is_run
        and is_whole
        and axis.size % axis.stride == 0
        and aligned(array)
    ):
        return pattern._replace(run=axis.stride, first=0 if spreads else axis.before)
    return pattern


def run(
    window: Window, spreads: bool, reduction: Reduction, numbers: Numbers, arrays: Arrays
) -> None:
    deep, down, across = window.axes
    cut = _spreading if spreads else _pooling
    column = 1 if is_single(down) else _column(down, spreads)
    cuts: Any = cut(deep, 1), cut(down, column), cut(across, 1)
    patterns, sources, results = zip(*cuts, strict=True)
    kept = [None if is_single(a) else p for a, p in zip((deep, down), patterns, strict=False)]
    grid = grid_of(window, (ceil_div(side.before + side.size, side.step) for side in results))
    wider: Any = arrays.out if spreads else arrays.source
    flags = reduction, (*kept, _with_run(patterns[2], window, spreads, wider))
    launch_each(_kernel, flags, Tiles(grid, sources, results, numbers), *arrays)
