"""Fill the banded matrices of a resizing, and their transposes."""

from typing import NamedTuple

from ..._geometry.banded import Banded, Sides, sides_of, transposed, unfilled, write_column
from ..._geometry.dtypes import Dtype
from ..._geometry.resizing import AREA_EXACT, Scale, reach, weight_of
from ..._geometry.rounding import ceil_div
from ..runtime.jobs import Job, read_plan
from ..runtime.program import launch
from ..simd.buffers import Buffer, keep_loops

_ROWS = 512  # of a task


class Filling(NamedTuple):
    scale: Scale
    taps: int


class Transposing(NamedTuple):
    sides: Sides
    taps: int


def fill_rows(task: int, scratch: Buffer, bounds: Buffer, weights: Buffer) -> int:
    """Overwrite some rows. The weight of a cell beyond the axis goes to the one at its end."""
    keep_loops()
    scale, taps = read_plan(scratch, Filling)
    for row in range(task * _ROWS, min((task + 1) * _ROWS, scale.windows)):
        result, last, share = scale.first_window + row, scale.cells - 1, 1.0
        start, stop = reach(scale, result)
        if scale.method >= AREA_EXACT:
            whole = 0.0
            for cell in range(start, stop):
                whole += weight_of(scale, result, cell)
            share = 1 / whole
        first, end, weight = min(max(start, 0), last), min(max(stop, 1), scale.cells), 0.0
        assert end - first <= taps
        for cell in range(start, stop):
            weight = weight_of(scale, result, cell) + (weight if cell <= 0 or cell > last else 0.0)
            weights[row * taps + min(max(cell, 0), last) - first] = weight * share
        bounds[2 * row], bounds[2 * row + 1] = first - scale.first_cell, end - scale.first_cell
    return 0


def fill_columns(
    task: int, scratch: Buffer, bounds: Buffer, weights: Buffer, new_bounds: Buffer, new: Buffer
) -> int:
    """Overwrite some rows of the transpose."""
    keep_loops()
    sides, taps = read_plan(scratch, Transposing)
    for cell in range(task * _ROWS, min((task + 1) * _ROWS, sides.cells)):
        write_column(sides, cell, taps, (bounds, weights), (new_bounds, new))
        assert new_bounds[2 * cell + 1] - new_bounds[2 * cell] <= taps
    return 0


def _job(matrix: Banded) -> Job:
    rows = matrix.sides.results
    return Job(ceil_div(rows, _ROWS), rows * (20 + 10 * matrix.sides.taps), matrix.weights.dtype)


def resizing_matrix(scale: Scale, dtype: Dtype) -> Banded:
    matrix = unfilled(sides_of(scale), dtype)
    launch(fill_rows, _job(matrix), Filling(scale, matrix.sides.taps), *matrix[1:])
    return matrix


def transposed_matrix(matrix: Banded) -> Banded:
    new = unfilled(transposed(matrix.sides), matrix.weights.dtype)
    launch(
        fill_columns, _job(new), Transposing(matrix.sides, new.sides.taps), *matrix[1:], *new[1:]
    )
    return new
