"""Banded matrices: how both devices hold them, fill them, and apply one along each axis."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._jit.compiler import inlined
from .dtypes import INT64, Dtype
from .resizing import Scale
from .spans import Span, empty


class Sides(NamedTuple):
    """A matrix has a row for each of its `results`, with up to `taps` of the `cells` in it.

    Neighbouring rows start about `step` cells apart.
    """

    cells: int
    results: int
    taps: int
    step: float

    def cells_under(self, results: int) -> int:
        """A bound on those of some neighbouring rows."""
        return min(math.ceil(results * self.step) + self.taps + 3, self.cells)


class Banded(NamedTuple):
    """Row `i` has `weights[i * taps:]` on the cells from `bounds[2 * i]` up to `bounds[2 * i + 1]`.

    Neither bound falls from a row to the next. A weight of 0 is no tap, even on a NaN.
    """

    sides: Sides
    bounds: Span
    weights: Span


def unfilled(sides: Sides, dtype: Dtype) -> Banded:
    count = sides.results
    return Banded(sides, empty((2 * count,), INT64), empty((count * sides.taps,), dtype))


def sides_of(scale: Scale) -> Sides:
    return Sides(scale.size, scale.windows, scale.kernel, scale.step)


def transposed(sides: Sides) -> Sides:
    step = 1 / sides.step if sides.step else float(sides.results)
    taps = min(math.ceil((sides.taps + 3) * step) + 2, sides.results)
    return Sides(
        sides.results, sides.cells, taps if sides.cells > sides.taps else sides.results, step
    )


@inlined
def write_column(sides: Sides, cell: int, taps: int, source: Any, target: Any) -> None:
    """A column of one matrix as a row of its transpose, whose rows have room for `taps`.

    `source` and `target` are each the bounds and the weights.
    """
    bounds, weights = source
    first = min(int(cell / max(sides.step, 1e-9)), sides.results)  # a guess
    while first > 0 and bounds[2 * first - 1] > cell:
        first -= 1
    while first < sides.results and bounds[2 * first + 1] <= cell:
        first += 1
    end = first
    while end < sides.results and bounds[2 * end] <= cell:
        target[1][cell * taps + end - first] = weights[end * sides.taps + cell - bounds[2 * end]]
        end += 1
    target[0][2 * cell], target[0][2 * cell + 1] = first, end


class Pass(NamedTuple):
    """From `source`, which is `(outer, *cells, inner)`, to `target`, along one or more axes."""

    source: Span
    target: Span
    outer: int
    inner: int
    matrices: list[Banded]


def passes(
    x: Span, out: Span, shape: Sequence[int], groups: dict[int, list[Banded]], work: Dtype
) -> Iterator[Pass]:
    """`groups` has the matrices of neighbouring axes of `shape`, by the first of those axes.

    The group that shrinks the array most comes first, so no temporary is larger than both ends.
    """

    def growth(axis: int) -> float:
        return math.prod(matrix.sides.results / matrix.sides.cells for matrix in groups[axis])

    shape = [*shape]
    for number, axis in enumerate(sorted(groups, key=growth), 1):
        end = axis + len(groups[axis])
        shape[axis:end] = [matrix.sides.results for matrix in groups[axis]]
        target = out if number == len(groups) else empty(tuple(shape), work)
        yield Pass(x, target, math.prod(shape[:axis]), math.prod(shape[end:]), groups[axis])
        x = target
