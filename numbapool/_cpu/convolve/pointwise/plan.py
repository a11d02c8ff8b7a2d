"""See a 1x1 correlation as a product of strided matrices, and cut that into tasks."""

from typing import NamedTuple

from ...._geometry.correlation import Correlation
from ...._geometry.dtypes import Dtype
from ...._geometry.rounding import ceil_div, round_up
from ...._jit.target import VECTOR_BYTES
from ...sizes import KB, SINGLE_TERMS, TASK_CYCLES, even_block, lanes_of
from ..store import Bounds

# A tile is one to three vectors wide, so that 16, 24 or 40 columns waste no lane of AVX2.
TILE_HEIGHT, TILE_VECTORS = 8 if VECTOR_BYTES == 64 else 4, 3
PANELS, SUMS, BIASES = range(3)  # the scratch regions

# Of a block's operands and sums. Making any of them two to four times as large gains nothing.
_PANELS_BYTES, _LEFT_BYTES, _SUMS_BYTES = 96 * KB, 128 * KB, 128 * KB
_WEIGHT_TASKS = 8  # more of them mean more partial sums


class Operand(NamedTuple):
    """Steps. `own` is along the left's rows or the right's columns."""

    at: int
    group: int
    image: int
    own: int
    term: int


class Result(NamedTuple):
    """Steps. Its columns are consecutive."""

    at: int
    group: int
    part: int
    row: int


class Product(NamedTuple):
    """The terms of all images are cut into chunks. Each part of those has a result of its own.

    So the forward pass has a part for each image, and a weight gradient sums its parts afterwards.
    """

    groups: int
    images: int
    rows: int
    columns: int
    terms: int
    left: Operand
    right: Operand
    result: Result
    is_turned: bool  # the operands have swapped sides: see `products_of`
    parts: int = 1
    row_block: int = 1
    column_block: int = 1
    chunk: int = 1
    bounds: Bounds = Bounds()


class _Pixels(NamedTuple):
    """An axis of results, and its steps."""

    size: int = 1
    source: int = 0
    result: int = 0


def _pixel_axes(problem: Correlation) -> list[_Pixels]:
    """The innermost first, with those that continue each other joined."""
    given = [_Pixels(w.results, w.stride * w.source_step, w.result_step) for w in problem.walks]
    batch = _Pixels(problem.batch, problem.source.image, problem.result.image)
    axes: list[_Pixels] = []
    for axis in (axis for axis in (*given[::-1], batch) if axis.size > 1):
        size, source, result = axes[-1] if axes else _Pixels()
        if axes and (axis.source, axis.result) == (size * source, size * result):
            axes[-1] = _Pixels(size * axis.size, source, result)
        else:
            axes.append(axis)
    return axes


def products_of(problem: Correlation, weights: bool) -> list[Product]:
    """Each way to see it as one. There is none unless two steps reach all its pixels.

    Results are `x @ weight.T`, or turned, `weight @ x.T`, whichever lies as `out` does.
    A weight gradient is `grad.T @ x`, or turned, `x.T @ grad`.
    """
    axes, channels, filters = _pixel_axes(problem), problem.channels, problem.filters
    if len(axes) > 2:
        return []
    pixels, images, *_ = *axes, _Pixels(), _Pixels()
    source, result, layout = problem.source, problem.result, problem.weights
    at = source.at + sum(walk.origin * walk.source_step for walk in problem.walks)
    x = Operand(at, channels * source.channel, images.source, source.channel, pixels.source)
    y = Operand(result.at, filters * result.channel, images.result, result.channel, pixels.result)
    outer, size = (problem.groups, images.size), filters * channels
    if weights:
        into = Result(0, size, problem.groups * size, channels)
        return [
            Product(*outer, filters, channels, pixels.size, y, x, into, False),
            Product(*outer, channels, filters, pixels.size, x, y, into._replace(row=filters), True),
        ]
    x = x._replace(own=x.term, term=x.own)
    weight = Operand(layout.at, layout.group, 0, layout.filter, layout.channel)
    if result.channel == 1:
        into = Result(y.at, y.group, y.image, pixels.result)
        product = Product(*outer, pixels.size, filters, channels, x, weight, into, False)
    elif pixels.result == 1:
        into = Result(y.at, y.group, y.image, result.channel)
        product = Product(*outer, filters, pixels.size, channels, weight, x, into, True)
    else:
        return []
    return [product._replace(parts=images.size)]


def task_count(plan: Product) -> int:
    blocks = ceil_div(plan.rows, plan.row_block) * ceil_div(plan.columns, plan.column_block)
    return plan.parts * plan.groups * blocks


def _with_parts(plan: Product, work: Dtype, tasks: int) -> Product:
    """Enough for accuracy and for short tasks, and then for threads if each has terms enough."""
    chunks = plan.images * ceil_div(plan.terms, plan.chunk)
    cycles = plan.row_block * plan.column_block * plan.chunk // lanes_of(work)
    needed = ceil_div(chunks, min(SINGLE_TERMS, max(TASK_CYCLES // cycles, 1)))
    wanted = min(ceil_div(tasks, task_count(plan)), chunks * plan.chunk // SINGLE_TERMS)
    return plan._replace(parts=max(needed, wanted))


def cut(plan: Product, work: Dtype, tasks: int, weights: bool) -> Product:
    """Into blocks that fit the cache, and then into so many `tasks`."""
    item, width = work.itemsize, TILE_VECTORS * lanes_of(work)
    chunk = even_block(plan.terms, SINGLE_TERMS)

    def blocks(rows: int, columns: int) -> Product:
        rows = round_up(even_block(plan.rows, max(rows, TILE_HEIGHT)), TILE_HEIGHT)
        columns = round_up(even_block(plan.columns, max(columns, width)), width)
        return plan._replace(row_block=rows, column_block=columns, chunk=chunk)

    columns = min(max(_PANELS_BYTES // (chunk * item), width), plan.columns)
    plan = blocks(min(_LEFT_BYTES // chunk, _SUMS_BYTES // columns) // item, columns)
    if weights:
        plan = _with_parts(plan, work, tasks := min(tasks, _WEIGHT_TASKS))
    while task_count(plan) < tasks:
        if plan.column_block > width:
            plan = blocks(plan.row_block, plan.column_block // 2)
        elif plan.row_block > 4 * TILE_HEIGHT:
            plan = blocks(plan.row_block // 2, plan.column_block)
        else:
            break
    return plan
