"""1x1 layers as plain matrix products, in each direction and layout."""

import math
from typing import NamedTuple

from ...._backend import Array, Finish
from ...._geometry.correlation import Correlation, is_inside
from ...._geometry.dtypes import Dtype, precise
from ...._geometry.rounding import ceil_div, round_up
from ...runtime.jobs import Job
from ...runtime.program import launch, workspace
from ...sizes import KB, PARTIALS_BYTES, SINGLE_TERMS, TASK_CYCLES, even_block, lanes_of
from ...totals import Totals, add_up
from ..store import bounds_of
from ..tasks import least_tasks
from .dots import FILTERS, dot_block
from .product import TILE_HEIGHT, TILE_VECTORS, Operand, Product, Result, multiply_block

_MOST_TERMS = 8192  # of a result, so that a task is short
# Of a block's operands and sums. Twice or half of any changes times by 5% at most.
_PANELS_BYTES, _LEFT_BYTES, _SUMS_BYTES = 96 * KB, 128 * KB, 128 * KB
_WEIGHT_TASKS = 8  # more of them mean more partial sums
_FEW_PIXELS = 16  # up to which dot products are costed

_CYCLES = 0.58  # of a vector multiply-add
_COPY_CYCLES, _TURN_CYCLES, _SCALAR_CYCLES = 7, 16, 3  # to copy a vector, transposed, or a cell
_TILE_CYCLES, _STORE_CYCLES, _PART_CYCLES = 75, 2, 18  # a tile; a vector; a partial tile's row
_TOTAL_CYCLES, _DOT_CYCLES = 4, 1.2  # for a vector of partial sums, and of a dot product


class Pixels(NamedTuple):
    """An axis of results, and its steps."""

    count_: int
    source: int
    result: int


def _pixel_axes(problem: Correlation) -> list[Pixels]:
    """The innermost first, with those that continue each other joined."""
    given = [
        Pixels(w.results, w.stride * w.source_step, w.result_step) for w in problem.walks[::-1]
    ]
    axes: list[Pixels] = []
    for axis in *given, Pixels(problem.batch, problem.source.image, problem.result.image):
        if axes and axis[1:] == (
            axes[-1].count_ * axes[-1].source,
            axes[-1].count_ * axes[-1].result,
        ):
            axes[-1] = axes[-1]._replace(count_=axes[-1].count_ * axis.count_)
        elif axis.count_ > 1:
            axes.append(axis)
    return axes


def _products(problem: Correlation, weights: bool) -> list[Product]:
    """Each way to see a correlation as a product."""
    axes, channels, filters = _pixel_axes(problem), problem.channels, problem.filters
    if len(axes) > 2:
        return []
    (pixels, images, *_), source, result = (
        (*axes, Pixels(1, 0, 0), Pixels(1, 0, 0)),
        problem.source,
        problem.result,
    )
    at = source.at + sum(walk.origin * walk.source_step for walk in problem.walks)
    x = Operand(at, channels * source.channel, images.source, source.channel, pixels.source)
    y = Operand(result.at, filters * result.channel, images.result, result.channel, pixels.result)
    outer, size = (problem.groups, images.count_), filters * channels
    if weights:
        into = [Result(0, size, problem.groups * size, row) for row in (channels, filters)]
        return [
            Product(*outer, filters, channels, pixels.count_, y, x, into[0], False),
            Product(*outer, channels, filters, pixels.count_, x, y, into[1], True),
        ]
    x, layout = x._replace(own=x.term, term=x.own), problem.weights
    weight = Operand(layout.at, layout.group, 0, layout.filter, layout.channel)
    if result.channel == 1:
        to = Result(y.at, y.group, y.image, pixels.result)
        return [
            Product(*outer, pixels.count_, filters, channels, x, weight, to, False, images.count_)
        ]
    to = Result(y.at, y.group, y.image, result.channel)
    product = Product(*outer, filters, pixels.count_, channels, weight, x, to, True, images.count_)
    return [product] if pixels.result == 1 else []


def _tasks(plan: Product) -> int:
    blocks = ceil_div(plan.rows, plan.row_block) * ceil_div(plan.columns, plan.column_block)
    return plan.parts * plan.groups * blocks


def _cut(plan: Product, problem: Correlation, work: Dtype, weights: bool) -> Product:
    """Into blocks that fit the cache, and then into tasks enough."""
    item, width, chunk = (
        work.itemsize,
        TILE_VECTORS * lanes_of(work),
        even_block(plan.terms, SINGLE_TERMS),
    )

    def blocks(rows: int, columns: int) -> Product:
        rows = round_up(even_block(plan.rows, max(rows, TILE_HEIGHT)), TILE_HEIGHT)
        columns = round_up(even_block(plan.columns, max(columns, width)), width)
        return plan._replace(row_block=rows, column_block=columns, chunk=chunk)

    columns = min(max(_PANELS_BYTES // (chunk * item), width), plan.columns)
    plan = blocks(min(_LEFT_BYTES // chunk, _SUMS_BYTES // columns) // item, columns)
    wanted = least_tasks(problem, work)
    if weights:
        chunks, wanted = plan.images * ceil_div(plan.terms, chunk), min(wanted, _WEIGHT_TASKS)
        each = plan.row_block * plan.column_block * chunk // lanes_of(work)
        least = ceil_div(chunks, min(SINGLE_TERMS, max(TASK_CYCLES // each, 1)))
        spare = min(ceil_div(wanted, _tasks(plan)), chunks * chunk // SINGLE_TERMS, chunks)
        plan = plan._replace(parts=max(least, spare))
    while _tasks(plan) < wanted:
        if plan.column_block > width:
            plan = blocks(plan.row_block, plan.column_block // 2)
        elif plan.row_block > 4 * TILE_HEIGHT:
            plan = blocks(plan.row_block // 2, plan.column_block)
        else:
            break
    return plan


def _product_cycles(plan: Product, work: Dtype) -> float:
    lanes, (right, columns) = lanes_of(work), (plan.right, plan.columns)
    vectors, terms = ceil_div(columns, lanes), plan.images * plan.terms
    panels, rows = ceil_div(vectors, TILE_VECTORS), round_up(plan.rows, TILE_HEIGHT)
    chunks = plan.images * ceil_div(plan.terms, plan.chunk)
    if right.own == 1:
        copied = vectors * _COPY_CYCLES
    elif right.term == 1 and min(columns, plan.terms) >= 8:
        copied = vectors * _TURN_CYCLES
    else:
        copied = columns * _SCALAR_CYCLES
    copies = ceil_div(plan.rows, plan.row_block) if chunks > plan.parts else 1
    tiles = rows * chunks * (panels * _TILE_CYCLES / TILE_HEIGHT + vectors * _STORE_CYCLES)
    partial = plan.rows % TILE_HEIGHT * panels + plan.rows * (columns % lanes > 0)
    moves = copies * terms * copied + tiles + plan.parts * partial * _PART_CYCLES
    return vectors * rows * terms * _CYCLES + moves


def _total_cycles(plan: Product, work: Dtype) -> float:
    """To add up a weight gradient's parts, and to transpose them."""
    if plan.parts == 1 and not plan.has_row_biases:
        return 0
    each = (plan.parts + 4) * _TOTAL_CYCLES + plan.has_row_biases * _TURN_CYCLES
    return plan.rows * plan.columns * each / lanes_of(work)


def _dot_cycles(plan: Product, work: Dtype) -> float:
    vectors, rest = divmod(plan.terms, lanes_of(work))
    is_consecutive = plan.left.term == plan.right.term == plan.images == 1
    if (
        plan.has_row_biases
        or not is_consecutive
        or vectors > SINGLE_TERMS
        or plan.rows > _FEW_PIXELS
    ):
        return math.inf
    return plan.rows * round_up(plan.columns, len(FILTERS)) * (vectors + 3 * rest + 8) * _DOT_CYCLES


def _best(problem: Correlation, work: Dtype, weights: bool) -> tuple[float, Product, bool]:
    """The cycles for one group, the plan, and whether it takes dot products."""
    plans = [_cut(plan, problem, work, weights) for plan in _products(problem, weights)]
    ways = [(_product_cycles(p, work) + weights * _total_cycles(p, work), p, False) for p in plans]
    ways += [(_dot_cycles(plan, work), plan, True) for plan in plans if not weights]
    return min(ways, key=lambda way: way[0])


def fits(problem: Correlation, work: Dtype, weights: bool) -> bool:
    is_pointwise = all(walk.taps == 1 and is_inside(walk) for walk in problem.walks)
    is_plain = not (problem.bare or problem.is_rounded or problem.of_integers)
    if not (is_pointwise and is_plain and _products(problem, weights)):
        return False
    plan = _best(problem, work, weights)[1]
    if weights:
        return plan.parts == 1 or plan.parts * plan.result.part * work.itemsize <= PARTIALS_BYTES
    return plan.terms <= _MOST_TERMS


def cost(problem: Correlation, work: Dtype, weights: bool) -> float:
    return _best(problem, work, weights)[0]


def _job(plan: Product, cycles: float, work: Dtype) -> Job:
    rows, columns = plan.row_block, plan.column_block
    sizes = plan.chunk * columns, rows * columns, max(rows, columns)
    return Job(
        _tasks(plan), int(cycles * plan.groups), work, tuple(n * work.itemsize for n in sizes)
    )


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    cycles, plan, takes_dots = _best(problem, work := precise(out.dtype), False)
    plan, operands = (
        plan._replace(bounds=bounds_of(finish)),
        (weight, x) if plan.has_row_biases else (x, weight),
    )
    if takes_dots:
        block = round_up(even_block(plan.columns, 32 * KB // plan.terms), len(FILTERS))
        plan = plan._replace(row_block=plan.rows, column_block=block, chunk=0)
    kernel = dot_block if takes_dots else multiply_block
    launch(kernel, _job(plan, cycles, work), plan, *operands, bias, finish.add, out)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    cycles, plan, _ = _best(problem, work := precise(out.dtype), True)
    is_turned, size = plan.has_row_biases, plan.result.group
    operands, job = (x, grad) if is_turned else (grad, x), _job(plan, cycles, work)
    if plan.parts == 1 and not is_turned:
        launch(multiply_block, job, plan, *operands, None, None, out)
        return
    partials = workspace(plan.parts * plan.result.part, work)
    launch(multiply_block, job, plan, *operands, None, None, partials)
    steps = (size, 1, plan.rows) if is_turned else (size, plan.columns, 1)
    add_up(
        partials, out, Totals(plan.parts, plan.groups, plan.rows, plan.columns, plan.columns, steps)
    )
