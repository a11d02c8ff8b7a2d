"""1x1 layers as plain matrix products, in each direction and layout."""

import math

from ...._backend import Array, Finish
from ...._geometry.correlation import Correlation, is_inside
from ...._geometry.dtypes import Dtype, precise
from ...._geometry.rounding import ceil_div, round_up
from ...runtime.jobs import Job
from ...runtime.program import launch, workspace
from ...sizes import KB, PARTIALS_BYTES, SINGLE_TERMS, even_block, lanes_of
from ...totals import Totals, add_up
from ..store import bounds_of
from ..tasks import least_tasks
from .dots import FILTERS, dot_block
from .plan import TILE_HEIGHT, TILE_VECTORS, Product, cut, products_of, task_count
from .product import multiply_block

_MOST_TERMS = 8192  # of a result, so that a task is short
_FEW_PIXELS = 16  # up to which dot products are costed
_DOT_WEIGHTS = 32 * KB  # in a task of them, which each pixel reads again

_CYCLES = 0.58  # of a vector multiply-add
_COPY_CYCLES, _TURN_CYCLES, _SCALAR_CYCLES = 7, 16, 3  # to copy a vector, transposed, or a cell
_TILE_CYCLES, _STORE_CYCLES, _PART_CYCLES = 75, 2, 18  # a tile; a vector; a partial tile's row
_TOTAL_CYCLES, _DOT_CYCLES = 4, 1.2  # for a vector of partial sums, and of a dot product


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
    if plan.parts == 1 and not plan.is_turned:
        return 0
    each = (plan.parts + 4) * _TOTAL_CYCLES + plan.is_turned * _TURN_CYCLES
    return plan.rows * plan.columns * each / lanes_of(work)


def _dot_cycles(plan: Product, work: Dtype) -> float:
    vectors, rest = divmod(plan.terms, lanes_of(work))
    is_consecutive = plan.left.term == plan.right.term == plan.images == 1
    if plan.is_turned or not is_consecutive or vectors > SINGLE_TERMS or plan.rows > _FEW_PIXELS:
        return math.inf
    return plan.rows * round_up(plan.columns, len(FILTERS)) * (vectors + 3 * rest + 8) * _DOT_CYCLES


def _best(problem: Correlation, work: Dtype, weights: bool) -> tuple[float, Product, bool]:
    """The cycles for one group, the plan, and whether it takes dot products."""
    tasks = least_tasks(problem, work)
    plans = [cut(plan, work, tasks, weights) for plan in products_of(problem, weights)]
    ways = [(_product_cycles(p, work) + weights * _total_cycles(p, work), p, False) for p in plans]
    ways += [(_dot_cycles(plan, work), plan, True) for plan in plans if not weights]
    return min(ways, key=lambda way: way[0])


def fits(problem: Correlation, work: Dtype, weights: bool) -> bool:
    is_pointwise = all(walk.taps == 1 and is_inside(walk) for walk in problem.walks)
    is_plain = not (problem.bare or problem.is_rounded or problem.of_integers)
    if not (is_pointwise and is_plain and products_of(problem, weights)):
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
    regions = tuple(size * work.itemsize for size in sizes)
    return Job(task_count(plan), int(cycles * plan.groups), work, regions)


def correlate(
    problem: Correlation, x: Array, weight: Array, bias: Array | None, out: Array, finish: Finish
) -> None:
    cycles, plan, takes_dots = _best(problem, work := precise(out.dtype), False)
    plan = plan._replace(bounds=bounds_of(finish))
    operands = (weight, x) if plan.is_turned else (x, weight)
    if takes_dots:
        block = round_up(even_block(plan.columns, _DOT_WEIGHTS // plan.terms), len(FILTERS))
        plan = plan._replace(row_block=plan.rows, column_block=block, chunk=0)
    kernel = dot_block if takes_dots else multiply_block
    launch(kernel, _job(plan, cycles, work), plan, *operands, bias, finish.add, out)


def weight_gradient(problem: Correlation, x: Array, grad: Array, out: Array) -> None:
    cycles, plan, _ = _best(problem, work := precise(out.dtype), True)
    operands, job = (x, grad) if plan.is_turned else (grad, x), _job(plan, cycles, work)
    if plan.parts == 1 and not plan.is_turned:
        launch(multiply_block, job, plan, *operands, None, None, out)
        return
    partials, size = workspace(plan.parts * plan.result.part, work), plan.result.group
    launch(multiply_block, job, plan, *operands, None, None, partials)
    steps = (size, 1, plan.rows) if plan.is_turned else (size, plan.columns, 1)
    totals = Totals(plan.parts, plan.groups, plan.rows, plan.columns, plan.columns, steps)
    add_up(partials, out, totals)
