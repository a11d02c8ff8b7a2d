"""The micro-kernel: a matrix product whose left operand is reached through tables of offsets.

The forward pass has pixels for rows and taps for terms, and the weight gradient swaps the two
tables. Winograd runs it once for each point of a tile.
"""

from typing import NamedTuple

from ..._jit.compiler import inlined, routine
from ..simd.buffers import Buffer, length, section
from ..simd.tiles import add_outer, add_rows, offsets_from, store_rows, tile_of
from ..simd.vectors import lanes, zeros
from ..sizes import SINGLE_TERMS, TILE_REGISTERS, TILE_ROWS, even_block

_ROWS, _COLUMNS = tuple(range(TILE_ROWS)), tuple(range(TILE_REGISTERS))


class Left(NamedTuple):
    """Element `(i, k)` is `cells[rows[i] + terms[k]]`."""

    cells: Buffer
    rows: Buffer
    row_count: int
    terms: Buffer
    term_count: int


class Right(NamedTuple):
    """Panels of `panel_width` columns, `pitch` apart, each with one row a term."""

    cells: Buffer
    at: int
    pitch: int
    panels: int


class Rows(NamedTuple):
    cells: Buffer
    at: int
    pitch: int


@inlined
def panel_width(scratch: Buffer) -> int:
    return lanes(zeros(scratch, TILE_REGISTERS))


@inlined
def no_seed(scratch: Buffer) -> Rows:
    return Rows(section(scratch, 0, 0), 0, 0)


@inlined
def fill_tile(table: Buffer, count: int, rows: int) -> None:
    """Give the spare `rows` of a last tile an offset that is safe to read."""
    for row in range(count, count + rows - 1):
        table[row] = table[0]


@routine
def multiply(left: Left, right: Right, seed: Rows, sums: Rows) -> None:
    """`sums = seed + left @ right`. `seed` may be `sums`, or `no_seed` for zeros.

    Rows are rounded up to a whole tile: both their table and `sums` need room for that.
    """
    zero, width = zeros(sums.cells, 1), panel_width(sums.cells)
    block = even_block(left.term_count, SINGLE_TERMS)
    fill_tile(left.rows, left.row_count, TILE_ROWS)
    for first in range(0, left.term_count, block):
        end = min(first + block, left.term_count)
        for panel in range(right.panels):
            at, column = right.at + panel * right.pitch, panel * width
            for row in range(0, left.row_count, TILE_ROWS):
                tile, offsets = tile_of(zero, _ROWS, _COLUMNS), offsets_from(left.rows, row, _ROWS)
                for term in range(first, end):
                    place, start = left.terms[term], at + term * width
                    tile = add_outer(tile, left.cells, offsets, place, right.cells, start)
                if length(seed.cells):
                    tile = add_rows(
                        tile, seed.cells, seed.at + row * seed.pitch + column, seed.pitch
                    )
                store_rows(sums.cells, sums.at + row * sums.pitch + column, sums.pitch, tile)
        seed = sums
