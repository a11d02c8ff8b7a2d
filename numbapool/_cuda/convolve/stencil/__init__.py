"""Convolution of depthwise layers, small groups and bare filters, which have no matrix to tile."""

import math

from ...._backend import Array, Finish
from ...._geometry.convolution import Conv, bias_planes
from ...._geometry.correlation import Correlation, Walk, results_of, taps_of
from ...._geometry.dtypes import FLOAT32, precise
from ...._geometry.rounding import ceil_div
from ...._geometry.shapes import volume
from ...._geometry.spans import empty
from ...._geometry.windows import Planes
from ... import sizes
from ...memory.cellwise import channel_fill
from ...memory.copying import copy_box
from ...numbers import base_of
from ...pool import channel_sum
from ...runtime.program import aligned
from ...runtime.threads import Line, launch_each
from ..layouts import Direction, in_planes, packed
from ..places import reach_of
from ..store import bounds_of, finish_apart
from .kernels import Form, Stencil, results_kernel, weights_kernel

_MOST_CELLS, _MOST_SUMS = 64, 36  # in one thread's registers
_RUN = 4  # of channels


def _oriented(problem: Correlation) -> Correlation:
    """Neighbouring threads stand side by side, so the column avoids the last axis if it can."""
    deep, down, across = problem.walks
    walks = deep, across, down
    if down.results == 1:
        is_along = problem.source.channel == 1 < across.source_step or across.taps > 3
        walks = (deep, down, across) if is_along or deep.results == 1 else (down, across, deep)
    return problem._replace(walks=walks)


def _form(problem: Correlation, x: Array, y: Array) -> tuple[Form, int]:
    """And the pitch of its lines. `y` is the result, or its gradient."""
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
    is_lean = precise(x.dtype) == precise(y.dtype) == FLOAT32 and form.lines * _RUN <= _MOST_CELLS
    if problem.source.channel == 1 and problem.channels == _RUN and is_lean and aligned(x):
        form = form._replace(broad=_RUN, channel_run=True)
    elif beside.taps <= 3 and form.lines * beside.taps <= _MOST_CELLS:
        form = form._replace(broad=beside.taps)
    most = _MOST_SUMS // max(form.rows, form.tall * min(form.broad, 3))
    filters = max(n for n in range(1, most + 1) if problem.filters % n == 0)
    is_run = filters in (2, 4)
    fits = problem.result.channel == 1 and filters * y.dtype.itemsize <= sizes.RUN_BYTES
    return form._replace(filters=filters, result_run=is_run and fits and aligned(y)), pitch


def _counts(walks: tuple[Walk, ...], form: Form) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of the tiles and of the blocks, the fastest first."""
    third, beside, column = walks
    tiles = beside.results, ceil_div(column.results, form.rows), third.results
    sideways = beside.taps if form.channel_run else beside.taps // form.broad
    return tiles, (sideways, ceil_div(column.taps, form.tall), third.taps)


def _plan(problem: Correlation, x: Array, y: Array) -> tuple[Form, Stencil, int, int]:
    """All but what depends on the direction, and the numbers of tiles and of blocks."""
    problem = _oriented(problem)
    form, pitch = _form(problem, x, y)
    (tiles, blocks), sets = _counts(problem.walks, form), problem.filters // form.filters
    planes, one = base_of(problem.groups * sets), base_of(1)
    bases = tuple(map(base_of, tiles)), tuple(map(base_of, blocks))
    sides = problem, pitch, reach_of(problem)
    plan = Stencil(Line(0), *sides, planes, base_of(sets), *bases, planes, one, 0, -1)
    channels = 1 if form.channel_run else problem.channels
    return form, plan, problem.batch * math.prod(tiles), channels * math.prod(blocks)


def _problems(way: Direction, x: Array) -> tuple[list[Correlation], Array]:
    """Among many channels that lie last, each thread would read a sector of its own."""
    if way.conv.channels_last and way.channels > _RUN and x.size >= sizes.UNROLLED_CELLS:
        return in_planes(way, x)
    return way.problems(), x


def correlate(
    way: Direction, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    problems, x = _problems(way, x)
    is_wanted = way.conv.channels_last or way.filters % 2 == 0
    is_packed = is_wanted and not way.conv.bare and out.size >= sizes.UNROLLED_CELLS
    if is_packed:  # so that neighbouring filters have neighbouring weights
        packing = packed(way, weight, "ctgf" if way.conv.channels_last else "gctf", weight.dtype)
        problems, weight = [*map(packing.of, problems)], packing.array
    if not way.covers:
        channel_fill(bias, out, bias_planes(way.conv, True))
    for problem in problems:
        _correlate(problem, is_packed, x, weight, bias, out, finish if way.covers else Finish())
    if not way.covers:
        finish_apart(out, out, finish)


def _correlate(
    problem: Correlation,
    is_packed: bool,
    x: Array,
    weight: Array,
    bias: Array | None,
    out: Array,
    finish: Finish,
) -> None:
    form, plan, tiles, blocks = _plan(problem, x, out)
    form = form._replace(weight_run=is_packed and form.filters in (2, 4))
    plan = plan._replace(
        grid=Line(tiles * plan.planes.size),
        fast=plan.planes if problem.result.channel == 1 else base_of(tiles),
        trips=blocks,
        bias_step=int(not problem.bare) if bias else -1,
        bounds=bounds_of(finish, out),
    )
    long = problem.channels * taps_of(problem.walks) > sizes.SHORT_SUM
    flags = form, long, blocks == 1, finish != Finish()
    launch_each(results_kernel, flags, plan, x, weight, bias or out, out, finish.add)


def weight_gradient(conv: Conv, x: Array, grad: Array, out: Array) -> None:
    """Neighbouring threads write neighbouring partial sums. A bare filter adds up its groups."""
    ((problem,), x), dtype = _problems(Direction(conv, False), x), precise(out.dtype)
    form, plan, tiles, blocks = _plan(problem, x, grad)
    planes, weights = plan.planes.size, form.filters * problem.channels * taps_of(problem.walks)
    busy = min(sizes.BUSY_THREADS // (blocks * planes), tiles // 4)
    room = max(sizes.PARTIALS_BYTES // (planes * weights * dtype.itemsize), 1)
    parts = min(max(ceil_div(tiles, sizes.STENCIL_TILES), busy), room)
    is_last = problem.result.channel == 1
    plan = plan._replace(
        grid=Line(parts * blocks * planes),
        fast=plan.planes if is_last else base_of(parts),
        parts=base_of(parts),
        trips=ceil_div(tiles, parts),
        partial_steps=(weights * planes, 1, planes) if is_last else (1, weights * parts, parts),
    )
    partials = empty((parts * planes * weights,), dtype)
    flags = form, plan.trips * form.rows > sizes.SHORT_SUM
    launch_each(weights_kernel, flags, plan, x, grad, None, partials)
    shared = planes if conv.bare else 1
    if not is_last:
        channel_sum(partials, out, Planes(shared, parts, 0, out.size))
    elif planes == shared:
        channel_sum(partials, out, Planes(parts, planes, 0, out.size))
    else:
        channel_sum(partials, sums := empty(out.shape, dtype), Planes(parts, 1, 0, out.size))
        copy_box((sums, 0, (1, planes)), (out, 0, (weights, 1)), (planes, weights))
