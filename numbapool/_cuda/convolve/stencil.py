"""Convolution of depthwise layers, small groups and bare filters, which have no matrix to tile.

A thread keeps several sums in registers: a column of results, which share each weight, or a
block of taps, which share each gradient.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._geometry.correlation import Correlation, results_of, taps_of
from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import volume
from .. import sizes
from ..arrays import View
from ..numbers import Build, indexing, reader, scalar_type, summing, writer
from ..runtime.session import Session
from ..runtime.threads import Line, each_thread, launch_each
from ..runtime.toolkit import cooperative, cuda
from .places import places

_ROWS, _TAPS = sizes.STENCIL_ROWS, sizes.STENCIL_TAPS
_TAP_STATE = 4 * _TAPS


class Stencil(NamedTuple):
    grid: Line
    problem: Correlation
    parts: int  # of a weight gradient's pixels


def _column_kernel(build: Build, biased: bool, long: bool) -> Callable[..., None]:
    narrow, split, _ = indexing(build.wide)
    work, write = scalar_type(build.dtypes[3]), writer(build.dtypes[3])
    read_x, read_weight, read_bias = (reader(d, work) for d in build.dtypes[:3])
    add, settle = summing(work, long)

    @cooperative
    def run(plan: Stencil, pointers: Any, number: int) -> None:
        problem, (x, weight, bias, out) = plan.problem, pointers
        deep, down, across = problem.walks
        planes = problem.groups * problem.filters
        layout = problem.weights
        sums, errors = cuda.local.array(_ROWS, work), cuda.local.array(_ROWS, work)
        last = problem.result.channel == 1
        rest, plane = split(number, planes if last else 1)
        rest, k = split(rest, across.results)
        rest, j = split(rest, (down.results + _ROWS - 1) // _ROWS)
        if not last:
            rest, plane = split(rest, planes)
        (image, i), (group, member) = split(rest, deep.results), split(plane, problem.filters)
        for m in range(_ROWS):
            sums[m] = read_bias(bias, 0 if problem.bare else plane) if biased else work(0)
            errors[m] = work(0)
        top, source = narrow(down.origin + j * _ROWS * down.stride), image * problem.source.image
        for channel in range(problem.channels):
            at = narrow(source + (group * problem.channels + channel) * problem.source.channel)
            own = narrow(
                layout.at + group * layout.group + member * layout.filter + channel * layout.channel
            )
            for t in range(deep.taps):
                d = narrow(deep.origin + i * deep.stride + t * deep.dilation)
                for v in range(across.taps if 0 <= d < deep.size else 0):
                    w = narrow(across.origin + k * across.stride + v * across.dilation)
                    cell = narrow(at + d * deep.source_step + w * across.source_step)
                    for u in range(down.taps if 0 <= w < across.size else 0):
                        tap = t * deep.weight_step + u * down.weight_step + v * across.weight_step
                        factor = read_weight(weight, narrow(own + tap))
                        for m in range(_ROWS):
                            h = narrow(top + m * down.stride + u * down.dilation)
                            if 0 <= h < down.size:
                                term = factor * read_x(x, narrow(cell + h * down.source_step))
                                sums[m], errors[m] = add(sums[m], errors[m], term)
        to = problem.result.at + image * problem.result.image + plane * problem.result.channel
        to += i * deep.result_step + k * across.result_step
        for m in range(_ROWS):
            if j * _ROWS + m < down.results:
                write(
                    out, narrow(to + (j * _ROWS + m) * down.result_step), settle(sums[m], errors[m])
                )

    return each_thread(build.wide, run)


def _taps_kernel(build: Build, long: bool) -> Callable[..., None]:
    (narrow, split, _), (pixel, tap, inside) = indexing(build.wide), places(build.wide)
    work = scalar_type(build.dtypes[2])
    read_x, read_grad = (reader(d, work) for d in build.dtypes[:2])
    add, settle = summing(work, long)

    @cooperative
    def run(plan: Stencil, pointers: Any, number: int) -> None:
        problem, (deep, down, across) = plan.problem, plan.problem.walks
        sums, errors = cuda.local.array(_TAPS, work), cuda.local.array(_TAPS, work)
        state, planes = cuda.local.array(_TAP_STATE, narrow), problem.groups * problem.filters
        depth = problem.channels * deep.taps * down.taps * across.taps
        if problem.result.channel == 1:  # neighbouring threads read neighbouring cells
            rest, plane = split(number, planes)
            block, part = split(rest, plan.parts)
        else:
            rest, part = split(number, plan.parts)
            block, plane = split(rest, planes)
        source = split(plane, problem.filters)[0] * problem.channels * problem.source.channel
        for n in range(_TAPS):  # a tap beyond the last repeats it, and is never written
            place = tap(problem, min(block * _TAPS + n, depth - 1))
            state[4 * n], state[4 * n + 1] = narrow(source + place[0]), place[2]
            state[4 * n + 2] = place[3]
            state[4 * n + 3] = place[4]
            sums[n] = work(0)
            errors[n] = work(0)
        mine = part
        while mine < problem.batch * deep.results * down.results * across.results:
            at, own, d, h, w = pixel(problem, mine)
            grad = read_grad(pointers[1], narrow(own + plane * problem.result.channel))
            mine = narrow(mine + plan.parts)
            for n in range(_TAPS):
                if inside(
                    problem, d + state[4 * n + 1], h + state[4 * n + 2], w + state[4 * n + 3]
                ):
                    sums[n], errors[n] = add(
                        sums[n], errors[n], grad * read_x(pointers[0], narrow(at + state[4 * n]))
                    )
        for n in range(_TAPS):
            if block * _TAPS + n < depth:
                to = (part * planes + plane) * depth + tap(problem, block * _TAPS + n)[1]
                pointers[2][to] = settle(sums[n], errors[n])

    return each_thread(build.wide, run)


def correlate(
    gpu: Session, problem: Correlation, x: View, weight: View, bias: View | None, out: View
) -> None:
    deep, down, across = results_of(problem.walks)
    threads = (
        problem.batch * problem.groups * problem.filters * deep * ceil_div(down, _ROWS) * across
    )
    flags = bias is not None, problem.channels * taps_of(problem.walks) > sizes.SHORT_SUM
    launch_each(
        gpu, _column_kernel, flags, Stencil(Line(threads), problem, 1), x, weight, bias or out, out
    )


def weight_gradient(gpu: Session, problem: Correlation, x: View, grad: View, dtype: Dtype) -> View:
    """Partial sums, each laid out like the weight. A bare filter has one for each group too."""
    pixels = problem.batch * volume(results_of(problem.walks))
    depth = problem.channels * taps_of(problem.walks)
    planes = problem.groups * problem.filters
    parts = min(
        ceil_div(pixels, sizes.STENCIL_PIXELS),
        max(sizes.PARTIALS_BYTES // (planes * depth * dtype.itemsize), 1),
    )
    partials = gpu.empty((parts * planes * depth,), dtype)
    plan = Stencil(Line(parts * planes * ceil_div(depth, _TAPS)), problem, parts)
    launch_each(gpu, _taps_kernel, (pixels > parts * sizes.SHORT_SUM,), plan, x, grad, partials)
    return partials
