"""Banded matrices: a thread fills one row, and a thread multiplies for one result of one axis."""

from typing import Any, NamedTuple

from .._backend import Array
from .._geometry.arguments import Shape
from .._geometry.banded import Banded, Sides, passes, sides_of, transposed, unfilled, write_column
from .._geometry.dtypes import Dtype, is_float
from .._geometry.resizing import AREA_EXACT, Scale, reach, weight_of
from .memory.cellwise import rounding_writer
from .numbers import Base, Build, base_of, indexing, reader, scalar_type, summing, writer
from .runtime.threads import Line, each_thread, launch_each
from .runtime.toolkit import device
from .sizes import SHORT_SUM


class Filling(NamedTuple):
    grid: Line
    scale: Scale
    taps: int


class Transposing(NamedTuple):
    grid: Line
    sides: Sides
    taps: int


class Product(NamedTuple):
    """From `(outer, cells, inner)` to `(outer, results, inner)`."""

    grid: Line
    inner: Base
    results: Base
    cells: int
    taps: int


def _filling_kernel(build: Build) -> Any:
    cells_under, weigh, write = device(reach), device(weight_of), writer(build.dtypes[1])

    @device
    def run(plan: Filling, pointers: Any, row: int) -> None:
        """The weight of a cell beyond the axis goes to the one at its end."""
        scale, bounds, weights = plan.scale, pointers[0], pointers[1]
        result, last, share = scale.first_window + row, scale.cells - 1, 1.0
        start, stop = cells_under(scale, result)
        if scale.method >= AREA_EXACT:
            whole = 0.0
            for cell in range(start, stop):
                whole += weigh(scale, result, cell)
            share = 1 / whole
        first, end, weight = min(max(start, 0), last), min(max(stop, 1), scale.cells), 0.0
        for cell in range(start, stop):
            weight = weigh(scale, result, cell) + (weight if cell <= 0 or cell > last else 0.0)
            write(weights, row * plan.taps + min(max(cell, 0), last) - first, weight * share)
        bounds[2 * row], bounds[2 * row + 1] = first - scale.first_cell, end - scale.first_cell

    return each_thread(build.wide, run)


def _transposing_kernel(build: Build) -> Any:
    write = device(write_column)

    @device
    def run(plan: Transposing, pointers: Any, cell: int) -> None:
        write(plan.sides, cell, plan.taps, (pointers[0], pointers[1]), (pointers[2], pointers[3]))

    return each_thread(build.wide, run)


def _product_kernel(build: Build, is_long: bool) -> Any:
    (narrow, _, split, _, _), (cells, results, _, weights) = indexing(build.wide), build.dtypes[:4]
    work, is_rounded = scalar_type(weights), is_float(weights) and not is_float(results)
    read, (add, settle) = reader(cells, work), summing(work, is_long)
    write = rounding_writer(results, work) if is_rounded else writer(results)

    @device
    def run(plan: Product, pointers: Any, number: int) -> None:
        x, out, bounds, weights = pointers[0], pointers[1], pointers[2], pointers[3]
        rest, channel = split(number, plan.inner)
        plane, row = split(rest, plan.results)
        first, tap = narrow(bounds[2 * row]), narrow(row * plan.taps)
        at = narrow((plane * plan.cells + first) * plan.inner.size + channel)
        end, error = narrow(tap + bounds[2 * row + 1] - first), work(0)
        total = work(-0.0) if plan.taps == 1 else work(0)  # a copy keeps the sign of a zero
        while tap < end:
            if weights[tap] != work(0):
                total, error = add(total, error, work(weights[tap] * read(x, at)))
            tap, at = narrow(tap + 1), narrow(at + plan.inner.size)
        write(out, number, settle(total, error))

    return each_thread(build.wide, run)


def resizing_matrix(scale: Scale, dtype: Dtype) -> Banded:
    matrix = unfilled(sides_of(scale), dtype)
    plan = Filling(Line(scale.windows), scale, matrix.sides.taps)
    launch_each(_filling_kernel, (), plan, *matrix[1:])
    return matrix


def transposed_matrix(matrix: Banded) -> Banded:
    new = unfilled(transposed(matrix.sides), matrix.weights.dtype)
    plan = Transposing(Line(new.sides.results), matrix.sides, new.sides.taps)
    launch_each(_transposing_kernel, (), plan, *matrix[1:], *new[1:])
    return new


def apply_matrices(x: Array, out: Array, shape: Shape, matrices: dict[int, Banded]) -> None:
    groups = {axis: [matrix] for axis, matrix in matrices.items()}
    for one in passes(x, out, shape, groups, matrices[max(matrices)].weights.dtype):
        ((sides, *table),) = one.matrices
        bases = base_of(one.inner), base_of(sides.results)
        plan = Product(Line(one.target.size), *bases, sides.cells, sides.taps)
        launch_each(
            _product_kernel, (sides.taps > SHORT_SUM,), plan, one.source, one.target, *table
        )
