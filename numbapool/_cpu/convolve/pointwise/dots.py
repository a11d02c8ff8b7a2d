"""The same product as dot products, for so few pixels that copying the weights would dominate."""

from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, clear, keep_loops, length
from ...simd.tiles import add_products, add_totals, load_rows, offsets_up_to, tile_of
from ...simd.vectors import lanes, load, zeros
from ...sizes import take_block
from ..store import finish_row
from .plan import SUMS, Product

FILTERS = tuple(range(8))  # that are summed together


def dot_block(
    task: int, scratch: Buffer, x: Buffer, weight: Buffer, bias: Buffer, added: Buffer, out: Buffer
) -> int:
    """Overwrite a block of columns, in all rows. Both operands have their terms consecutive."""
    keep_loops()
    plan, zero, sums = read_plan(scratch, Product), zeros(scratch, 1), region(scratch, SUMS)
    group, first, count = take_block(task, plan.columns, plan.column_block)
    left, right, result = plan.left, plan.right, plan.result
    whole, start = (
        plan.terms - plan.terms % lanes(zero),
        right.at + group * right.group + first * right.own,
    )
    for row in range(plan.rows):
        at = left.at + group * left.group + row * left.own
        clear(sums, 0, length(sums))
        for column in range(0, count, len(FILTERS)):
            filters, tile = (
                offsets_up_to(start, column, right.own, count - 1, FILTERS),
                tile_of(zero, FILTERS, (0,)),
            )
            for term in range(0, whole, lanes(zero)):
                weights = load_rows(weight, filters, term, zero)
                tile = add_products(tile, weights, (load(x, at + term, zero),), zero == zero)
            add_totals(sums, column, 1, tile)
        for column in range(count):
            for term in range(whole, plan.terms):
                sums[column] += x[at + term] * weight[start + column * right.own + term]
            if length(bias):
                sums[column] += bias[group * plan.columns + first + column]
        to = result.at + group * result.group + row * result.row + first
        finish_row(sums, 0, added, out, to, count, plan.bounds)
    return 0
