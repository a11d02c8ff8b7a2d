"""A banded matrix along each of two neighbouring axes, a tile at a time.

A tile is some rows and columns of the result, or some whole planes. The axis of the rows goes
first if it shrinks, so that the costlier pass, along the columns, has the fewer lines. What lies
between the two passes stays in scratch.
"""

import math
from typing import NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Shape
from ..._geometry.banded import Banded, Sides, passes
from ..._geometry.rounding import ceil_div
from ..._geometry.spans import section
from ..._jit.compiler import inlined
from ..memory.copy import Loop
from ..runtime.jobs import Job, read_plan, region
from ..runtime.program import launch
from ..simd.buffers import Buffer, keep_loops, length
from ..sizes import KB, even_block, take_block
from .lines import NARROW, STRIP, Lines, Matrix, Rows, multiply_lines, rows_of, turn
from .matrices import resizing_matrix, transposed_matrix

__all__ = ["apply_matrices", "resizing_matrix", "transposed_matrix"]

_TILE_CELLS = 32 * KB  # that a task should have at least
_LINE_CELLS = 8 * KB  # the most of a tile's lines
_TURNED_CELLS = 128  # of the lines of a strip, which then stays in the first-level cache
_PADDING = 16  # after each line in scratch, so that they share no cache sets


class Tiling(NamedTuple):
    """Of `(planes, rows, columns, inner)`. An axis of no `taps` stays as it is."""

    planes: int
    rows: Sides
    columns: Sides
    inner: int
    plane_block: int
    row_block: int
    column_block: int
    turned_block: int  # the results of a strip


@inlined
def _across(
    plan: Tiling,
    source: Buffer,
    target: Buffer,
    lines: Lines,
    matrix: Matrix,
    columns: Rows,
    scratch: Buffer,
) -> None:
    """Along the columns of `lines.size` rows, which are `lines.step` and `lines.pitch` apart."""
    inner, cells, results = plan.inner, region(scratch, 1), region(scratch, 2)
    if not plan.turned_block:
        first = Lines(lines.at, inner, lines.to, inner, inner)
        repeats = Loop(lines.size, lines.step, lines.pitch)
        multiply_lines(source, target, first, matrix, columns, repeats)
        return
    for top in range(0, lines.size, STRIP):
        height = min(STRIP, lines.size - top)
        for n in range(0, columns.number, plan.turned_block):
            count = min(plan.turned_block, columns.number - n)
            own = rows_of(matrix[0], columns.first + n, count, columns.taps)
            at = lines.at + top * lines.step + (own.first_cell - columns.first_cell) * inner
            assert own.cells * inner * height <= length(cells)
            turn(source, cells, Lines(at, lines.step, 0, height, own.cells * inner), height)
            size = inner * height
            multiply_lines(
                cells, results, Lines(0, size, 0, size, size), matrix, own, Loop(1, 0, 0)
            )
            to = lines.to + top * lines.pitch + n * inner
            turn(results, target, Lines(0, height, to, lines.pitch, height), count * inner)


@inlined
def _rows_in(sides: Sides, bounds: Buffer, first: int, count: int, is_whole: bool) -> Rows:
    if is_whole:
        return Rows(0, count, sides.taps, 0, sides.cells)
    return (
        rows_of(bounds, first, count, sides.taps)
        if sides.taps
        else Rows(first, count, 0, first, count)
    )


def multiply_tile(
    task: int,
    scratch: Buffer,
    x: Buffer,
    out: Buffer,
    row_bounds: Buffer,
    row_weights: Buffer,
    column_bounds: Buffer,
    column_weights: Buffer,
) -> int:
    """Overwrite one tile of `out`."""
    keep_loops()
    plan, middle = read_plan(scratch, Tiling), region(scratch, 0)
    rest, left, width = take_block(task, plan.columns.results, plan.column_block)
    rest, top, height = take_block(rest, plan.rows.results, plan.row_block)
    _, plane, planes = take_block(rest, plan.planes, plan.plane_block)
    rows = _rows_in(plan.rows, row_bounds, top, height, planes > 1)
    columns = _rows_in(plan.columns, column_bounds, left, width, planes > 1)
    down, along = (row_bounds, row_weights), (column_bounds, column_weights)
    step, pitch = plan.columns.cells * plan.inner, plan.columns.results * plan.inner
    at = (plane * plan.rows.cells + rows.first_cell) * step + columns.first_cell * plan.inner
    to = (plane * plan.rows.results + top) * pitch + left * plan.inner
    steps, pitches = plan.rows.cells * step, plan.rows.results * pitch
    if not columns.taps:
        lines = Lines(at, step, to, pitch, width * plan.inner)
        multiply_lines(x, out, lines, down, rows, Loop(planes, steps, pitches))
    elif not rows.taps:
        _across(plan, x, out, Lines(at, step, to, pitch, planes * height), along, columns, scratch)
    elif plan.rows.results < plan.rows.cells:
        size = columns.cells * plan.inner
        room = size + _PADDING
        assert planes * height * room <= length(middle)
        multiply_lines(
            x,
            middle,
            Lines(at, step, 0, room, size),
            down,
            rows,
            Loop(planes, steps, height * room),
        )
        _across(
            plan, middle, out, Lines(0, room, to, pitch, planes * height), along, columns, scratch
        )
    else:
        size = width * plan.inner
        room = size + _PADDING
        assert planes * rows.cells * room <= length(middle)
        _across(
            plan, x, middle, Lines(at, step, 0, room, planes * rows.cells), along, columns, scratch
        )
        multiply_lines(
            middle,
            out,
            Lines(0, room, to, pitch, size),
            down,
            rows,
            Loop(planes, rows.cells * room, pitches),
        )
    return 0


def _results_within(sides: Sides, most: int) -> int:
    """As many as take at most so many cells, and are at most so many, if there is one."""
    return min(max(int(most / max(sides.step, 1)), 1), sides.results)


def _tiling(planes: int, rows: Sides, columns: Sides, inner: int) -> tuple[Tiling, int]:
    """And the elements between the two passes."""
    is_turned = inner < NARROW and columns.taps > 0
    column_block = even_block(columns.results, _results_within(columns, _LINE_CELLS // inner))
    width = max(column_block, columns.cells_under(column_block)) * inner
    height = (
        STRIP * max(_TILE_CELLS // (STRIP * width), 1)
        if is_turned
        else max(_TILE_CELLS // width, 16)
    )
    row_block, is_growing = min(height, rows.results), rows.taps > 0 and rows.results >= rows.cells
    if is_growing:  # so that the cells under them fill whole strips
        fitting = int((height - min(rows.taps, height // 2)) / max(rows.step, 1e-9)) + 1
        row_block = rows.results if rows.cells <= height else min(fitting, rows.results)
        row_block = min(row_block, max(32 * _TILE_CELLS // width, 1))
    lines = rows.cells_under(row_block) if is_growing else row_block
    is_whole = (row_block, column_block) == (rows.results, columns.results)
    plane_block = min(max(height // lines, 1), planes) if is_whole else 1
    if plane_block > 1:
        lines, width = rows.cells if is_growing else lines, max(columns[:2]) * inner
    turned = _results_within(columns, _TURNED_CELLS // inner) if is_turned else 0
    blocks = plane_block, row_block, column_block, turned
    middle = plane_block * lines * (width + _PADDING) if rows.taps and columns.taps else 0
    return Tiling(planes, rows, columns, inner, *blocks), middle


def _kept(size: int) -> Sides:
    return Sides(size, size, 0, 1.0)


def _launch(x: Array, out: Array, outer: int, inner: int, matrices: list[Banded]) -> None:
    """One matrix goes along the rows if the lines after it are long, or else along the columns."""
    work, sides = matrices[0].weights.dtype, [matrix.sides for matrix in matrices]
    tables: list[Array | None] = [array for matrix in matrices for array in matrix[1:]]
    no_table = [section(matrices[0].bounds, (0, 0)), None]
    if len(matrices) == 1 and inner >= STRIP:
        sides, inner, tables = [*sides, _kept(inner)], 1, tables + no_table
    elif len(matrices) == 1:
        sides, outer, tables = [_kept(outer), *sides], 1, no_table + tables
    (rows, columns), (plan, middle) = sides, _tiling(outer, sides[0], sides[1], inner)
    blocks = plan.plane_block, plan.row_block, plan.column_block
    tasks = math.prod(map(ceil_div, (outer, rows.results, columns.results), blocks))
    height = min(STRIP, outer * max(rows[:2])) * bool(plan.turned_block)
    strips = (
        n * inner * height for n in (columns.cells_under(plan.turned_block), plan.turned_block)
    )
    cycles = (x.size + out.size) * (2 + rows.taps + columns.taps) // 16 + 10 * outer * rows.results
    job = Job(tasks, cycles, work, tuple(n * work.itemsize for n in (middle, *strips)))
    launch(multiply_tile, job, plan, x, out, *tables)


def apply_matrices(x: Array, out: Array, shape: Shape, matrices: dict[int, Banded]) -> None:
    groups, last = {axis: [matrix] for axis, matrix in matrices.items()}, max(matrices)
    if last - 1 in groups and math.prod(shape[last + 1 :]) <= _LINE_CELLS:
        groups[last - 1] += groups.pop(last)
    for one in passes(x, out, shape, groups, matrices[last].weights.dtype):
        _launch(*one)
