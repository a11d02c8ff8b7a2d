"""Winograd's transforms at 0, two pairs of opposite points and infinity: F(5, 2) to F(2, 5).

A tile of results is `A' [(G w G') * (B' x B)] A`, and a weight's gradient is
`G' [(A grad A') * (B' x B)] G`. `A` and `G` both evaluate a polynomial at the points, and `G` then
scales them. Each matrix is written once, as its action on a line of vectors, and runs at compile
time to emit code for every length.
"""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numba import types

from ...._jit.private import cgutils
from ...simd.buffers import make_buffer, read_lanes, write_lanes
from ...simd.elements import constant
from ...simd.instruction import I64, Llvm, Site, Value, instruction
from ...simd.vectors import registers_of
from .forms import POINTS_A_SIDE

# Their powers are exact, and a tile's worst error is a fifth of that with 1 and 2.
_NEAR, _FAR = 5 / 8, 3 / 2
_SUM, _PRODUCT = _NEAR**2 + _FAR**2, (_NEAR * _FAR) ** 2
_SCALES = 1 / _PRODUCT, *(1 / (2 * p**2 * (2 * p**2 - _SUM)) for p in (_NEAR, _NEAR, _FAR, _FAR)), 1


@dataclass(frozen=True)
class Term:
    """A vector in the IR, with the arithmetic of a linear map."""

    builder: Any
    llvm: Llvm

    def __add__(self, other: "Term") -> "Term":
        return Term(self.builder, self.builder.fadd(self.llvm, other.llvm, flags=("contract",)))

    def __sub__(self, other: "Term") -> "Term":
        return Term(self.builder, self.builder.fsub(self.llvm, other.llvm, flags=("contract",)))

    def __rmul__(self, factor: float) -> "Term":
        scale = constant(self.llvm.type, float(factor))
        return Term(self.builder, self.builder.fmul(scale, self.llvm, flags=("contract",)))

    def only_if(self, flag: Llvm) -> "Term":
        return Term(self.builder, self.builder.select(flag, self.llvm, self.llvm.type(None)))


Reader = Callable[[int], Term]
Action = Callable[[Reader, int, Llvm], list[Term]]
"""From a line's inputs, and the two fields of a `forms.Line`, to its outputs."""


def _sum(terms: list[Term]) -> Term:
    return functools.reduce(operator.add, terms)


def _cells(read: Reader, count: int, whole: Llvm) -> list[Term]:
    """B'"""
    a, b, c, d, e, f = map(read, range(POINTS_A_SIDE))
    points = [e - _SUM * c + _PRODUCT * a]
    for point, other in (_NEAR, _FAR), (_FAR, _NEAR):
        even, odd = e - other**2 * c, d - other**2 * b
        points += [even + point * odd, even - point * odd]
    return [*points, f - _SUM * d + _PRODUCT * b]


def _evaluated(read: Reader, count: int, whole: Llvm) -> list[Term]:
    """A"""
    terms = [*map(read, range(count))]
    points = terms[:1]
    for point in _NEAR, _FAR:
        powers = [point**n * term for n, term in enumerate(terms)]
        even = _sum(powers[::2])
        points += [even + (odd := _sum(powers[1::2])), even - odd] if count > 1 else [even, even]
    return [*points, terms[-1].only_if(whole)]


def _moments(read: Reader, count: int, whole: Llvm) -> list[Term]:
    """A'"""
    a, b, c, d, e, f = map(read, range(POINTS_A_SIDE))
    near, far = (b + c, b - c), (d + e, d - e)
    moments = [_NEAR**n * near[n % 2] + _FAR**n * far[n % 2] for n in range(count)]
    moments[0] += a
    moments[-1] += f.only_if(whole)
    return moments


def _weights(read: Reader, count: int, whole: Llvm) -> list[Term]:
    """G"""
    return [*map(operator.mul, _SCALES, _evaluated(read, count, whole))]


def _weight_gradients(read: Reader, count: int, whole: Llvm) -> list[Term]:
    """G'"""
    return _moments(lambda n: _SCALES[n] * read(n), count, whole)


def _sweep(
    site: Site, action: Action, counts: range, line: Value, trips: Llvm, read: Any, write: Any
) -> None:
    """Apply a `Line` `trips` times: from `read(trip, n)`, to `write(trip, outputs)`."""
    builder, (count, whole) = site.builder, site.members(line)
    done = builder.append_basic_block()
    cases = builder.switch(count.llvm, done)
    for case in counts:
        cases.add_case(I64(case), block := builder.append_basic_block())
        builder.position_at_end(block)
        with cgutils.for_range(builder, trips) as loop:
            own = functools.partial(read, loop.index)
            write(loop.index, action(own, case, whole.llvm) if case else [own(0)])
        builder.branch(done)
    builder.position_at_end(done)


def _on_tiles(action: Action, from_points: bool, to_points: bool) -> Any:
    """Define `transform(source, at, steps, target, to, pitches, lines, added)`, along both axes.

    `added` is a vector for every result, or `None`. It returns the sum of all outputs, which is
    not finite if any operand is not, or if a sum overflowed on the way.
    """
    counts = range(2 if from_points and to_points else POINTS_A_SIDE)

    @instruction(
        lambda source, at, steps, target, to, pitches, lines, added: registers_of(source, 1)
    )
    def transform(
        site: Site,
        source: Value,
        at: Value,
        steps: Value,
        target: Value,
        to: Value,
        pitches: Value,
        lines: Value,
        added: Value,
    ) -> Llvm:
        builder, kind, (down, across) = site.builder, site.result, site.members(lines)
        room = cgutils.alloca_once(builder, kind.llvm, size=POINTS_A_SIDE**2)
        nbytes = I64(POINTS_A_SIDE**2 * kind.lanes * kind.element.itemsize)
        between = Value(source.type, make_buffer(builder, room, nbytes))
        witness = cgutils.alloca_once_value(builder, constant(kind.llvm, -0.0))
        dense = I64(0), I64(POINTS_A_SIDE * kind.lanes), I64(kind.lanes)
        given = site.index(at), *map(site.index, site.members(steps))
        wanted = site.index(to), *map(site.index, site.members(pitches))

        def length(line: Value, points: bool) -> Llvm:
            count = site.members(line)[0].llvm
            return builder.select(
                cgutils.is_null(builder, count), I64(1), I64(POINTS_A_SIDE) if points else count
            )

        def place(grid: Any, row: Llvm, column: Llvm) -> Llvm:
            return builder.add(
                builder.add(grid[0], builder.mul(grid[1], row)), builder.mul(grid[2], column)
            )

        def read(buffer: Value, *spot: Any) -> Term:
            return Term(builder, read_lanes(site, buffer, place(*spot), kind.lanes, kind.element))

        def write_column(column: Llvm, terms: list[Term]) -> None:
            for row, term in enumerate(terms):
                write_lanes(site, between, place(dense, I64(row), column), term.llvm, kind.element)

        def write_row(row: Llvm, terms: list[Term]) -> None:
            builder.store((_sum(terms) + Term(builder, builder.load(witness))).llvm, witness)
            for column, term in enumerate(terms):
                term = term if added.type == types.none else term + Term(builder, added.llvm)
                write_lanes(site, target, place(wanted, row, I64(column)), term.llvm, kind.element)

        columns, rows = length(across, from_points), length(down, to_points)
        read_column = functools.partial(read, source, given)
        _sweep(
            site,
            action,
            counts[1:],
            down,
            columns,
            lambda n, m: read_column(I64(m), n),
            write_column,
        )
        skipped = cgutils.is_null(builder, site.members(down)[0].llvm)
        middle = Value(source.type, builder.select(skipped, source.llvm, between.llvm))
        grid = [builder.select(skipped, *pair) for pair in zip(given, dense, strict=True)]
        read_row = functools.partial(read, middle, grid)
        _sweep(site, action, counts, across, rows, lambda n, m: read_row(n, I64(m)), write_row)
        return builder.load(witness)

    return transform


from_cells = _on_tiles(_cells, True, True)  # its lines have a length of 0 or 1
from_weights = _on_tiles(_weights, False, True)
from_grads = _on_tiles(_evaluated, False, True)
to_results = _on_tiles(_moments, True, False)
to_weights = _on_tiles(_weight_gradients, True, False)
