"""Multiply lines of cells by a banded matrix, with vectors along the lines.

Where the axis itself runs along memory, strips of it are transposed first.
"""

from typing import NamedTuple, TypeAlias

from ..._jit.compiler import inlined, routine
from ..memory.copy import Loop
from ..simd.buffers import Buffer, keep_loops
from ..simd.transpose import block_side, transpose_block
from ..simd.vectors import Vector, lanes, load, load_some, splat, store, store_some, zero_lanes
from ..sizes import SINGLE_TERMS

Matrix: TypeAlias = tuple[Buffer, Buffer]
"""Its bounds and its weights."""

STRIP, NARROW = 32, 8  # the lanes of a vector


class Rows(NamedTuple):
    """Some rows of a matrix of so many `taps`, and the `cells` that they take."""

    first: int
    number: int
    taps: int
    first_cell: int
    cells: int


class Lines(NamedTuple):
    """The place of the first cell's line and the step to the next, the same of the results'."""

    at: int
    step: int
    to: int
    pitch: int
    size: int  # of each line


@inlined
def rows_of(bounds: Buffer, first: int, count: int, taps: int) -> Rows:
    cell = bounds[2 * first]
    return Rows(first, count, taps, cell, bounds[2 * (first + count) - 1] - cell)


@inlined
def _weighed(
    source: Buffer,
    at: int,
    step: int,
    weights: Buffer,
    tap: int,
    end: int,
    count: int,
    sum_: Vector,
) -> Vector:
    while tap < end:
        weight = weights[tap]
        if weight != 0:
            is_whole = count == lanes(sum_)
            cells = load(source, at, sum_) if is_whole else load_some(source, at, count, sum_)
            sum_ = splat(weight, sum_) * cells + sum_
        tap, at = tap + 1, at + step
    return sum_


@inlined
def _in_vectors(
    source: Buffer, target: Buffer, lines: Lines, matrix: Matrix, rows: Rows, like: Vector
) -> None:
    """Lines of at least a vector. The last one overlaps the one before it."""
    (bounds, weights), to, last = matrix, lines.to, lines.size - lanes(like)
    zero = splat(-0.0 if rows.taps == 1 else 0.0, like)  # a copy keeps the sign of a zero
    for row in range(rows.first, rows.first + rows.number):
        at, tap = lines.at + (bounds[2 * row] - rows.first_cell) * lines.step, row * rows.taps
        end, n = tap + bounds[2 * row + 1] - bounds[2 * row], 0
        while n < last:
            value = _weighed(source, at + n, lines.step, weights, tap, end, lanes(like), zero)
            store(target, to + n, value)
            n += lanes(like)
        value = _weighed(source, at + last, lines.step, weights, tap, end, lanes(like), zero)
        store(target, to + last, value)
        to += lines.pitch


@inlined
def _in_blocks(
    source: Buffer, target: Buffer, lines: Lines, matrix: Matrix, rows: Rows, like: Vector
) -> None:
    """Lines of any length, and rows whose sums are long."""
    (bounds, weights), to = matrix, lines.to
    zero = splat(-0.0 if rows.taps == 1 else 0.0, like)
    for row in range(rows.first, rows.first + rows.number):
        at, tap = lines.at + (bounds[2 * row] - rows.first_cell) * lines.step, row * rows.taps
        end = tap + bounds[2 * row + 1] - bounds[2 * row]
        for n in range(0, lines.size, lanes(like)):
            count, value = min(lines.size - n, lanes(like)), zero
            for low in range(tap, end, SINGLE_TERMS):
                start, high = at + n + (low - tap) * lines.step, min(low + SINGLE_TERMS, end)
                value = value + _weighed(source, start, lines.step, weights, low, high, count, zero)
            store_some(target, to + n, count, value)
        to += lines.pitch


@routine
def multiply_lines(
    source: Buffer, target: Buffer, first: Lines, matrix: Matrix, rows: Rows, repeats: Loop
) -> None:
    """Overwrite the line of each of the `rows`, in each of some evenly spaced arrays."""
    keep_loops()
    for n in range(repeats.trips):
        at, to = first.at + n * repeats.step, first.to + n * repeats.pitch
        lines = Lines(at, first.step, to, first.pitch, first.size)
        if lines.size < NARROW or rows.taps > SINGLE_TERMS:
            _in_blocks(source, target, lines, matrix, rows, zero_lanes(matrix[1], NARROW))
        elif lines.size < STRIP:
            _in_vectors(source, target, lines, matrix, rows, zero_lanes(matrix[1], NARROW))
        else:
            _in_vectors(source, target, lines, matrix, rows, zero_lanes(matrix[1], STRIP))


@routine
def turn(source: Buffer, target: Buffer, lines: Lines, count: int) -> None:
    """`count` lines become columns: `target[to + j * pitch + i] = source[at + i * step + j]`."""
    keep_loops()
    (at, step, to, pitch, size), side = lines, block_side(source)
    if min(count, size) < side:
        for i in range(count):
            for j in range(size):
                cell = load(source, at + i * step + j, zero_lanes(source, 1))
                store(target, to + j * pitch + i, cell)  # which rounds, unlike an assignment
        return
    if step >= pitch:  # stream along the side whose lines are further apart
        for top in range(0, count, side):
            for left in range(0, size, side):
                i, j = min(top, count - side), min(left, size - side)
                transpose_block(source, at + i * step + j, step, target, to + j * pitch + i, pitch)
    else:
        for left in range(0, size, side):
            for top in range(0, count, side):
                i, j = min(top, count - side), min(left, size - side)
                transpose_block(source, at + i * step + j, step, target, to + j * pitch + i, pitch)
