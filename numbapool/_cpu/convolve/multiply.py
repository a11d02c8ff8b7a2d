"""The micro-kernel: a matrix product whose left operand is reached through tables of offsets.

The forward pass has pixels for rows and taps for terms, and the weight gradient swaps the two
tables. Winograd runs it once for each point of a tile.
"""

from typing import Any, NamedTuple

from ..._geometry.rounding import ceil_div
from ..._jit.compiler import inlined, routine
from ..._jit.target import VECTOR_BYTES
from ..simd.buffers import (
    ALIGNMENT,
    Buffer,
    address,
    as_bytes,
    as_ints,
    keep_loops,
    length,
    prefetch,
    section,
)
from ..simd.tiles import add_outer, add_rows, offsets_from, prefetch_rows, store_rows, tile_of
from ..simd.vectors import lanes, zeros
from ..sizes import RESIDENT_BYTES, SINGLE_TERMS, TILE_REGISTERS, TILE_ROWS, even_block
from .store import Bounds, Outlet, finish_row, store_tile

_ROWS, _COLUMNS = tuple(range(TILE_ROWS)), tuple(range(TILE_REGISTERS))
_FEW_ROWS, _NARROW = _ROWS[: TILE_ROWS // 2], (0,)
_TERM_BYTES = TILE_REGISTERS * VECTOR_BYTES


class Left(NamedTuple):
    """Element `(i, k)` is `cells[rows[i] + terms[k]]`."""

    cells: Buffer
    rows: Buffer
    row_count: int
    terms: Buffer
    term_count: int


class Right(NamedTuple):
    """Panels of `panel_width` columns, `pitch` apart, each with one row a term.

    Unless `then` is negative they come from afar and are prefetched, and so is what starts there.
    """

    cells: Buffer
    at: int
    pitch: int
    columns: int
    then: int


class Rows(NamedTuple):
    cells: Buffer
    at: int
    pitch: int


class _Spot(NamedTuple):
    """Where a tile is in the product, and which terms it adds."""

    row: int
    column: int
    panel: int  # where its columns are in the right operand
    first_term: int
    end_term: int
    ahead: int  # the byte to prefetch at its first term
    pace: int  # and how many further at each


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


@inlined
def no_outlet(scratch: Buffer) -> Outlet:
    nothing = section(scratch, 0, 0)
    return Outlet(nothing, nothing, 0, as_ints(nothing), 0, Bounds(0.0, 0.0))


@routine
def _store_part(sums: Rows, row: int, end: int, column: int, outlet: Outlet) -> None:
    """Of a tile that reaches beyond the last row or column."""
    keep_loops()
    count = min(panel_width(sums.cells), outlet.columns - column)
    for n in range(row, end):
        at, to = sums.at + n * sums.pitch + column, outlet.at + outlet.rows[n] + column
        finish_row(sums.cells, at, outlet.added, outlet.cells, to, count, outlet.bounds)


@inlined
def _tile(
    left: Left, right: Buffer, spot: _Spot, seed: Rows, sums: Rows, outlet: Outlet, shape: Any
) -> None:
    """Sum one tile in registers. `shape` has a tuple as long as each of its sides."""
    row, column, at, ahead, (rows, columns) = spot.row, spot.column, spot.panel, spot.ahead, shape
    zero, width = zeros(sums.cells, 1), panel_width(sums.cells)
    tile, offsets = tile_of(zero, rows, columns), offsets_from(left.rows, row, rows)
    if column < outlet.columns and row + len(rows) <= left.row_count:
        prefetch_rows(outlet.cells, outlet.at + column, offsets_from(outlet.rows, row, rows), tile)
    for term in range(spot.first_term, spot.end_term):
        prefetch(right, ahead)
        tile = add_outer(tile, left.cells, offsets, left.terms[term], right, at + term * width)
        ahead += spot.pace
    if length(seed.cells):
        tile = add_rows(tile, seed.cells, seed.at + row * seed.pitch + column, seed.pitch)
    if row + len(rows) <= left.row_count and column + len(columns) * lanes(zero) <= outlet.columns:
        places = offsets_from(outlet.rows, row, rows)
        store_tile(tile, outlet.cells, outlet.added, outlet.at + column, places, outlet.bounds)
    else:
        store_rows(sums.cells, sums.at + row * sums.pitch + column, sums.pitch, tile)
        if outlet.columns:
            _store_part(sums, row, min(row + len(rows), left.row_count), column, outlet)


@routine
def multiply_out(
    left: Left, right: Right, seed: Rows, sums: Rows, outlet: Outlet, later: Buffer
) -> None:
    """`sums = seed + left @ right`. `seed` may be `sums`, or `no_seed` for zeros.

    With any but `no_outlet`, the result goes there, and `sums` is only a workspace. Rows are
    rounded up to a whole tile, and columns to a vector: `sums` and the table need room for that.
    Unless `right` is prefetched, the bytes of `later` are.
    """
    keep_loops()
    width, terms = panel_width(sums.cells), left.term_count
    block, item = even_block(terms, SINGLE_TERMS), _TERM_BYTES // width
    # If all panels stay in the first-level cache, each row is finished before the next.
    is_small = terms * right.columns * item <= RESIDENT_BYTES and right.then < 0
    height = TILE_ROWS if is_small else left.row_count
    tiles, ahead = ceil_div(left.row_count, TILE_ROWS), address(later) - address(right.cells)
    pace = min(ceil_div(_TERM_BYTES, tiles), ALIGNMENT)
    if right.then < 0:
        steps = tiles * terms * ceil_div(right.columns, width)
        pace = min(ceil_div(length(later), steps), ALIGNMENT)
    fill_tile(left.rows, left.row_count, TILE_ROWS)
    for top in range(0, left.row_count, height):
        for column in range(0, right.columns, width):
            at, start = right.at + column // width * right.pitch, seed
            for first in range(0, terms, block):
                end = min(first + block, terms)
                if right.then >= 0:
                    ahead = at + right.pitch if column + width < right.columns else right.then
                    ahead = (at + end * width if end < terms else ahead) * item
                last = outlet if end == terms else no_outlet(sums.cells)
                for row in range(top, min(top + height, left.row_count), TILE_ROWS):
                    spot = _Spot(row, column, at, first, end, ahead, pace)
                    if right.columns - column <= width // TILE_REGISTERS:
                        _tile(left, right.cells, spot, start, sums, last, (_ROWS, _NARROW))
                    elif left.row_count - row <= len(_FEW_ROWS):
                        _tile(left, right.cells, spot, start, sums, last, (_FEW_ROWS, _COLUMNS))
                    else:
                        _tile(left, right.cells, spot, start, sums, last, (_ROWS, _COLUMNS))
                    ahead += pace * (end - first)
                start = sums


@inlined
def multiply(left: Left, right: Right, seed: Rows, sums: Rows) -> None:
    nothing = as_bytes(section(sums.cells, 0, 0))
    multiply_out(left, right, seed, sums, no_outlet(sums.cells), nothing)
