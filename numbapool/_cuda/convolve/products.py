"""Convolution as an implicit matrix product: which kernel and tile, and in how many parts.

`gemm` multiplies with plain arithmetic, and `tensor` on tensor cores. A product with too few tiles
to fill a GPU splits its sum into parts, which are then added in a fixed order.
"""

from typing import Any

from ..._backend import Array, Finish
from ..._geometry.convolution import Conv, bias_planes
from ..._geometry.correlation import Correlation, results_of, taps_of
from ..._geometry.dtypes import FLOAT64, Dtype, precise
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.spans import empty, section
from ..._geometry.windows import Planes
from .. import sizes
from ..arrays import c_strides
from ..memory.cellwise import channel_fill, clear
from ..memory.copying import copy_box
from ..pool import channel_sum
from ..runtime.program import launch
from . import gemm, tensor
from .layouts import Direction, in_planes, in_runs, packed, with_result_of
from .places import Product, Steps, numbering_of
from .store import bounds_of, finish_apart

_SECTOR_CELLS = 8  # fewer channels than these are read better channels-first


def _are_terms_adjacent(problem: Correlation) -> bool:
    return problem.source.channel == 1 and problem.channels > 1


def _pixels(problem: Correlation) -> int:
    return problem.batch * volume(results_of(problem.walks))


def _taps(problem: Correlation) -> int:
    return problem.channels * taps_of(problem.walks)


def _tile_count(problem: Correlation, rows: int, tile: Any) -> int:
    return problem.groups * ceil_div(rows, tile.size[0]) * ceil_div(problem.filters, tile.size[1])


def _launch(tile: Any, for_weights: bool, finishes: bool, plan: Product, *arrays: Any) -> None:
    threads = plan.parts * _tile_count(plan.problem, plan.rows, tile) * tile.threads
    factory = (tensor if isinstance(tile, tensor.Tile) else gemm).kernel_of
    launch(factory, (for_weights, tile, finishes), threads, plan, *arrays, block_size=tile.threads)


def _added_up(partials: Array, parts: int, dtype: Dtype, into: Array | None = None) -> Array:
    if parts == 1:
        return partials
    sums = into or empty((partials.size // parts,), dtype)
    channel_sum(partials, sums, Planes(parts, 1, 0, sums.size))
    return sums


def _parts(problems: list[Correlation], tile: Any) -> int:
    tiles = max(_tile_count(problem, _pixels(problem), tile) for problem in problems)
    terms = max(map(_taps, problems))
    busy = min(sizes.BUSY_BLOCKS // tiles, terms // sizes.LEAST_TERMS)
    return max(busy, ceil_div(terms, sizes.TENSOR_TERMS) if isinstance(tile, tensor.Tile) else 1)


def _sum_dtype(terms: int, dtype: Dtype) -> Dtype:
    """`gemm` adds blocks of terms to the result itself, so long sums need it to be precise."""
    if terms > sizes.PRODUCT_TERMS * sizes.SHORT_SUM:
        return FLOAT64
    return precise(dtype) if terms > sizes.PRODUCT_TERMS else dtype


def _forward_plan(problem: Correlation, tile: Any, parts: int, size: int) -> Product:
    result, weights = problem.result, problem.weights
    is_strided = problem.walks[2].stride > 1 and problem.walks[2].taps > 1
    return Product(
        problem,
        numbering_of(problem, tile.depth if _are_terms_adjacent(problem) else 1 + is_strided),
        _pixels(problem),
        _taps(problem),
        parts,
        round_up(ceil_div(_taps(problem), parts), tile.depth),
        operand=Steps(weights.at, weights.group, weights.filter),
        result=Steps(size, problem.filters * result.channel, result.channel),
        rows_adjacent=result.channel != 1,
    )


def correlate(
    way: Direction,
    tensor_cores: bool,
    x: Array,
    weight: Array,
    bias: Array | None,
    out: Array,
    finish: Finish,
) -> None:
    conv, problems, dtype = way.conv, way.problems(), out.dtype
    if not problems:
        channel_fill(bias, out, bias_planes(conv, way.is_backward))
        finish_apart(out, out, finish)
        return
    # Channels-first, a phase would write every other cell, and so each sector several times.
    is_turned = way.is_backward and not conv.channels_last and conv.axes[2].stride > 1
    writing = way.channels_last(way.channels) if is_turned else way
    if tensor_cores:
        reading, x = in_runs(way, x)
        problems = reading.problems()
        packing = packed(way, weight, "gftc", weight.dtype, reading.channels)
        tile: Any = tensor.tile_for(None, way.filters, x.dtype)
    else:
        if conv.channels_last and 1 < way.channels < _SECTOR_CELLS:
            problems, x = in_planes(way, x)
        dtype = _sum_dtype(max(map(_taps, problems)), dtype)
        order = "gftc" if _are_terms_adjacent(problems[0]) else "gctf"
        packing = packed(way, weight, order, precise(dtype))
        tile = gemm.tile_for(None, way.filters, dtype)
    problems = [*map(packing.of, map(with_result_of, problems, writing.problems()))]

    parts = _parts(problems, tile)
    is_fused = parts == 1 and way.covers and not is_turned and dtype == out.dtype
    fused, left = (finish, Finish()) if is_fused else (Finish(), finish)
    if parts > 1 or left.add:
        dtype = precise(dtype)
    is_direct = parts == 1 and not is_turned and dtype == out.dtype
    sums = out if is_direct else empty((parts * out.size,), dtype)
    if not way.covers:
        channel_fill(bias, section(sums, (0, out.size)), bias_planes(writing.conv, True))
        clear(section(sums, (out.size, sums.size)))
    for problem in problems:
        plan = _forward_plan(problem, tile, parts, out.size)
        plan = plan._replace(biased=bool(bias), bounds=bounds_of(fused, sums))
        _launch(
            tile, False, fused != Finish(), plan, x, packing.array, bias or sums, sums, fused.add
        )

    last = out if left == Finish() else None
    sums = _added_up(sums, parts, dtype, None if is_turned else last)
    if is_turned:
        source, sums = (sums, 0, writing.reversed.source_steps), last or empty(out.shape, dtype)
        copy_box(source, (sums, 0, way.reversed.source_steps), way.reversed.source_shape)
    finish_apart(sums, out, left)


def weight_gradient(conv: Conv, tensor_cores: bool, x: Array, grad: Array, out: Array) -> None:
    """Its sums are `(parts, groups, taps, filters)`, with the taps in the order of `places`."""
    way, dtype = Direction(conv, False), precise(out.dtype)
    if tensor_cores:
        (cells, x), (grads, grad) = in_runs(way, x), in_runs(way.reversed, grad)
        way = Direction(cells.conv._replace(filters=grads.channels), False)
    (problem,) = way.problems()
    rows, terms, is_last = _taps(problem), _pixels(problem), problem.source.channel == 1
    if tensor_cores:
        tile: Any = tensor.tile_for(rows, problem.filters, x.dtype)
    else:
        tile = gemm.tile_for(rows, problem.filters, dtype, not conv.channels_last)

    size = problem.groups * rows * problem.filters
    busy = sizes.BUSY_THREADS // (_tile_count(problem, rows, tile) * tile.threads)
    wanted = max(min(busy, sizes.PARTIALS_BYTES // (size * dtype.itemsize)), 1)
    most = sizes.TENSOR_TERMS if tensor_cores else sizes.PRODUCT_TERMS * sizes.SHORT_SUM
    part_terms = min(round_up(ceil_div(terms, wanted), 2 * sizes.LEAST_TERMS), most)
    parts, step = ceil_div(terms, part_terms), problem.result.channel
    plan = Product(
        problem,
        numbering_of(problem, 1 if conv.channels_last else tile.depth),
        rows,
        terms,
        parts,
        part_terms,
        operand=Steps(0, problem.filters * step, step),
        result=Steps(size, rows * problem.filters, 1),
        rows_adjacent=False,
    )
    _launch(tile, True, False, plan, x, grad, None, partials := empty((parts * size,), dtype))

    taps = taps_of(problem.walks)
    channel, tap = (1, problem.channels) if is_last else (taps, 1)
    steps = rows * problem.filters, 1, channel * problem.filters, tap * problem.filters
    shape = conv.groups, conv.filters, conv.channels, taps
    copy_box((_added_up(partials, parts, dtype), 0, steps), (out, 0, c_strides(shape, 1)), shape)
