"""The transforms of Winograd's F(4x4, 3x3), at the points 0, 1, -1, 2, -2 and infinity.

A tile of results is `A' [(G w G') * (B' x B)] A`, and a weight's gradient is
`G' [(A grad A') * (B' x B)] G`. Each matrix is written once, as its action on a line, and runs at
compile time to emit straight code for a whole tile of vectors.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numba import types

from ...simd.buffers import read_lanes, write_lanes
from ...simd.elements import constant
from ...simd.instruction import I64, Llvm, Site, Value, instruction
from ...simd.vectors import registers_of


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


Line = tuple[Term, ...]


def _on_tiles(*witnesses: int) -> Callable[[Callable[..., Line]], Any]:
    """Define `transform(source, at, steps, target, to, pitches, added)`, along both axes of a tile.

    `added` is a vector for every result, or `None`. It returns the sum of the `witnesses` of every
    row, which is not finite if any operand is not, or if a sum overflowed on the way.
    """

    def define(line: Callable[..., Line]) -> Any:
        side = len(inspect.signature(line).parameters)

        @instruction(lambda source, at, steps, target, to, pitches, added: registers_of(source, 1))
        def transform(
            site: Site,
            source: Value,
            at: Value,
            steps: Value,
            target: Value,
            to: Value,
            pitches: Value,
            added: Value,
        ) -> Llvm:
            builder, kind = site.builder, site.result

            def place(start: Value, distances: Value, *cell: int) -> Llvm:
                offset = site.index(start)
                for distance, index in zip(site.members(distances), cell, strict=True):
                    offset = builder.add(offset, builder.mul(site.index(distance), I64(index)))
                return offset

            def read(*cell: int) -> Term:
                return Term(
                    builder,
                    read_lanes(site, source, place(at, steps, *cell), kind.lanes, kind.element),
                )

            columns = [line(*(read(row, column) for row in range(side))) for column in range(side)]
            witnessed = Term(builder, constant(kind.llvm, -0.0))
            for row, terms in enumerate(zip(*columns, strict=True)):
                for column, term in enumerate(line(*terms)):
                    witnessed = witnessed + term if column in witnesses else witnessed
                    term = term if added.type == types.none else term + Term(builder, added.llvm)
                    write_lanes(
                        site, target, place(to, pitches, row, column), term.llvm, kind.element
                    )
            return witnessed.llvm

        return transform

    return define


@_on_tiles()
def from_cells(a: Term, b: Term, c: Term, d: Term, e: Term, f: Term) -> Line:
    """B'"""
    even_one, odd_one, even_two, odd_two = e - 4 * c, d - 4 * b, e - c, d - b
    return (
        4 * (a - c) + even_two,
        even_one + odd_one,
        even_one - odd_one,
        even_two + 2 * odd_two,
        even_two - 2 * odd_two,
        (f - d) - 4 * odd_two,
    )


@_on_tiles()
def from_weights(a: Term, b: Term, c: Term) -> Line:
    """G"""
    even_one, even_two = -1 / 6 * (a + c), 1 / 24 * a + 1 / 6 * c
    return (
        1 / 4 * a,
        even_one - 1 / 6 * b,
        even_one + 1 / 6 * b,
        even_two + 1 / 12 * b,
        even_two - 1 / 12 * b,
        c,
    )


@_on_tiles(0, 3)
def to_results(a: Term, b: Term, c: Term, d: Term, e: Term, f: Term) -> Line:
    """A'"""
    even_one, odd_one, even_two, odd_two = b + c, b - c, d + e, d - e
    return (
        a + even_one + even_two,
        odd_one + 2 * odd_two,
        even_one + 4 * even_two,
        odd_one + 8 * odd_two + f,
    )


@_on_tiles(1)
def from_grads(a: Term, b: Term, c: Term, d: Term) -> Line:
    """A"""
    even_one, odd_one, even_two, odd_two = a + c, b + d, a + 4 * c, b + 4 * d
    return (
        a,
        even_one + odd_one,
        even_one - odd_one,
        even_two + 2 * odd_two,
        even_two - 2 * odd_two,
        d,
    )


@_on_tiles(0, 1, 2)
def to_weights(a: Term, b: Term, c: Term, d: Term, e: Term, f: Term) -> Line:
    """G'"""
    even_one, even_two = b + c, d + e
    return (
        1 / 4 * a - 1 / 6 * even_one + 1 / 24 * even_two,
        1 / 6 * (c - b) + 1 / 12 * (d - e),
        1 / 6 * (even_two - even_one) + f,
    )
