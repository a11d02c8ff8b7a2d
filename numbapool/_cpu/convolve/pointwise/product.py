"""A matrix product of strided operands: the left is read where it lies, and the right is copied.

Vectors run along the result's rows. So channels-first they run across the pixels, and nothing is
transposed or packed beforehand.
"""

from typing import Any, NamedTuple

from ...._geometry.rounding import ceil_div
from ...._jit.compiler import inlined, routine
from ...memory.copy import copy_box
from ...memory.prefetching import Runs, fetch_lines, runs_of
from ...runtime.jobs import memo_in, read_plan, region
from ...simd.buffers import Buffer, clear, keep_loops, length
from ...simd.tiles import (
    add_outer,
    add_rows,
    add_scalars,
    offsets_up_to,
    prefetch_rows,
    store_rows,
    tile_of,
)
from ...simd.vectors import lanes, zeros
from ...sizes import take_block
from ..store import Bounds, finish_row, store_tile
from ..tasks import bias_row
from .plan import BIASES, PANELS, SUMS, TILE_HEIGHT, TILE_VECTORS, Operand, Product

_ROWS = tuple(range(TILE_HEIGHT))
_BURST = 16  # terms from one round of prefetches to the next


class Block(NamedTuple):
    """A task's share of the product."""

    group: int
    part: int
    row: int
    rows: int
    column: int
    columns: int
    first_chunk: int
    end_chunk: int


class Chunk(NamedTuple):
    terms: int
    left_at: int
    right_at: int


class Outlet(NamedTuple):
    """Where a block's sums start from, and where they go."""

    sums: Buffer  # between chunks
    biases: Buffer
    is_first: bool
    is_last: bool
    out: Buffer
    added: Buffer
    at: int


@inlined
def _block(plan: Product, task: int) -> Block:
    rest, row, rows = take_block(task, plan.rows, plan.row_block)
    rest, column, columns = take_block(rest, plan.columns, plan.column_block)
    part, group = divmod(rest, plan.groups)
    chunks = plan.images * ceil_div(plan.terms, plan.chunk)
    first, end = chunks * part // plan.parts, chunks * (part + 1) // plan.parts
    return Block(group, part, row, rows, column, columns, first, end)


@inlined
def _place(steps: Operand, group: int, image: int, own: int, term: int) -> int:
    start = steps.at + group * steps.group + image * steps.image
    return start + own * steps.own + term * steps.term


@inlined
def _chunk(plan: Product, block: Block, number: int) -> Chunk:
    image, term, terms = take_block(number, plan.terms, plan.chunk)
    left_at = _place(plan.left, block.group, image, block.row, term)
    return Chunk(terms, left_at, _place(plan.right, block.group, image, block.column, term))


@inlined
def _panel_width(left: int, scratch: Buffer) -> int:
    """Of the next panel, with so many columns `left`. One vector alone is slow, so 4 are 2 + 2."""
    vector = lanes(zeros(scratch, 1))
    count = ceil_div(left, vector)
    return vector * (2 if count == TILE_VECTORS + 1 else min(count, TILE_VECTORS))


@routine
def _copy_panels(right: Buffer, steps: Operand, chunk: Chunk, columns: int, panels: Buffer) -> None:
    """Each is `(terms, width)`. Columns beyond the last are 0."""
    keep_loops()
    column = 0
    while column < columns:
        width = _panel_width(columns - column, panels)
        count, to = min(width, columns - column), column * chunk.terms
        if count < width:
            clear(panels, to, width * chunk.terms)
        at, trips = chunk.right_at + column * steps.own, (1, 1, 1, chunk.terms, count)
        apart = 0, 0, 0, steps.term, steps.own
        copy_box(right, at, apart, panels, to, (0, 0, 0, width, 1), trips)
        column += width


@routine
def _store_part(
    outlet: Outlet, at: int, pitch: int, to: int, step: int, sides: Any, bounds: Bounds
) -> None:
    """Of a tile that reaches beyond the last row or column."""
    keep_loops()
    for _ in range(sides[0]):
        finish_row(outlet.sums, at, outlet.added, outlet.out, to, sides[1], bounds)
        at, to = at + pitch, to + step


@inlined
def _tile(
    plan: Product,
    block: Block,
    chunk: Chunk,
    left: Buffer,
    panels: Buffer,
    outlet: Outlet,
    corner: tuple[int, int],
    later: tuple[Runs, Runs],
    vectors: Any,
) -> tuple[Runs, Runs]:
    """Sum one tile in registers. Gives what is left to prefetch."""
    (row, column), zero = corner, zeros(panels, 1)
    width, pitch, step = len(vectors) * lanes(zero), plan.column_block, plan.result.row
    tile, to = tile_of(zero, _ROWS, vectors), outlet.at + row * step + column
    if outlet.is_last:
        prefetch_rows(outlet.out, to + width, step, tile)
    rows = offsets_up_to(chunk.left_at, row, plan.left.own, block.rows - 1, _ROWS)
    at, start, own = 0, column * chunk.terms, row * pitch + column
    for first in range(0, chunk.terms, _BURST):
        later = fetch_lines(later[0]), fetch_lines(later[1])
        for _ in range(min(_BURST, chunk.terms - first)):
            tile = add_outer(tile, left, rows, at, panels, start)
            at, start = at + plan.left.term, start + width
    if not outlet.is_first:
        tile = add_rows(tile, outlet.sums, own, pitch)
    elif length(outlet.biases) and plan.is_turned:
        tile = add_scalars(tile, outlet.biases, _ROWS, row)
    elif length(outlet.biases):
        tile = add_rows(tile, outlet.biases, column, 0)
    sides = min(len(_ROWS), block.rows - row), min(width, block.columns - column)
    if outlet.is_last and sides == (len(_ROWS), width):
        store_tile(tile, outlet.out, outlet.added, to, step, plan.bounds)
    else:
        store_rows(outlet.sums, own, pitch, tile)
        if outlet.is_last:
            _store_part(outlet, own, pitch, to, step, sides, plan.bounds)
    return later


@routine
def _multiply(
    scratch: Buffer,
    block: Block,
    chunk: Chunk,
    left: Buffer,
    outlet: Outlet,
    later: tuple[Runs, Runs],
) -> None:
    keep_loops()
    plan, panels = read_plan(scratch, Product), region(scratch, PANELS)
    vector = lanes(zeros(scratch, 1))
    for row in range(0, block.rows, TILE_HEIGHT):
        column = 0
        while column < block.columns:
            width, corner = _panel_width(block.columns - column, scratch), (row, column)
            if width == 3 * vector:
                later = _tile(plan, block, chunk, left, panels, outlet, corner, later, (0, 1, 2))
            elif width == 2 * vector:
                later = _tile(plan, block, chunk, left, panels, outlet, corner, later, (0, 1))
            else:
                later = _tile(plan, block, chunk, left, panels, outlet, corner, later, (0,))
            column += width


@inlined
def _biases(plan: Product, block: Block, bias: Buffer, row: Buffer) -> Buffer:
    if plan.is_turned:
        return bias_row(bias, block.group * plan.rows + block.row, block.rows, row)
    return bias_row(bias, block.group * plan.columns + block.column, block.columns, row)


@inlined
def _upcoming(
    scratch: Buffer, task: int, number: int, left: Buffer, right: Buffer
) -> tuple[Runs, Runs]:
    """What the chunk after a task's chunk `number` reads anew of each operand."""
    plan = read_plan(scratch, Product)
    block = _block(plan, task)
    now = _chunk(plan, block, number)
    panels = ceil_div(block.columns, lanes(zeros(scratch, TILE_VECTORS)))
    bursts = ceil_div(block.rows, TILE_HEIGHT) * panels * ceil_div(now.terms, _BURST)
    number += 1
    if number == block.end_chunk:
        block = _block(plan, task + 1)
        number, bursts = block.first_chunk, bursts if block.part < plan.parts else 0
    then, (first, second) = _chunk(plan, block, number), (plan.left, plan.right)
    lefts, rights = bursts * (then.left_at != now.left_at), bursts * (then.right_at != now.right_at)
    return (
        runs_of(left, then.left_at, (block.rows, then.terms), (first.own, first.term), lefts),
        runs_of(
            right, then.right_at, (block.columns, then.terms), (second.own, second.term), rights
        ),
    )


def multiply_block(
    task: int,
    scratch: Buffer,
    left: Buffer,
    right: Buffer,
    bias: Buffer,
    added: Buffer,
    out: Buffer,
) -> int:
    """Overwrite a block of one part's result. What the next chunk reads is prefetched meanwhile."""
    keep_loops()
    plan, memo = read_plan(scratch, Product), memo_in(scratch)
    block, steps, sums = _block(plan, task), plan.result, region(scratch, SUMS)
    biases = _biases(plan, block, bias, region(scratch, BIASES))
    at = steps.at + block.group * steps.group + block.part * steps.part
    at += block.row * steps.row + block.column
    for number in range(block.first_chunk, block.end_chunk):
        chunk = _chunk(plan, block, number)
        if memo[0] != 1 + chunk.right_at:  # the worker's last chunk may have had the same panels
            _copy_panels(right, plan.right, chunk, block.columns, region(scratch, PANELS))
            memo[0] = 1 + chunk.right_at
        is_first, is_last = number == block.first_chunk, number + 1 == block.end_chunk
        outlet = Outlet(sums, biases, is_first, is_last, out, added, at)
        _multiply(
            scratch, block, chunk, left, outlet, _upcoming(scratch, task, number, left, right)
        )
    return 0
