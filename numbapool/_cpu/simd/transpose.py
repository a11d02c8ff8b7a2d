"""Transpose a square block in registers."""

from typing import Any

from numba import types

from ..._geometry.dtypes import computed_as
from ..._jit.target import VECTOR_BYTES
from .buffers import Buffer, read_lanes, write_lanes
from .instruction import I64, Llvm, Site, instruction
from .vectors import Vector, shuffle


def _side(source: Any) -> int:
    return min(8, VECTOR_BYTES // computed_as(source.element).itemsize)


@instruction(lambda source: types.int64)
def block_side(site: Site, source: Buffer) -> int:
    return I64(_side(source.type))


@instruction(lambda source, at, step, target, to, pitch: types.none)
def transpose_block(
    site: Site, source: Buffer, at: int, step: int, target: Buffer, to: int, pitch: int
) -> None:
    """`target[to + j * pitch + i] = source[at + i * step + j]`, for `block_side` of each.

    Rows are loaded in halves and paired, so that no shuffle crosses the middle of a register.
    """
    builder, side, dtype = site.builder, _side(source.type), computed_as(source.type.element)
    half, quarter = side // 2, side // 4

    def place(start: Any, distance: Any, row: int, column: int) -> Llvm:
        offset = builder.add(builder.mul(site.index(distance), I64(row)), I64(column))
        return builder.add(site.index(start), offset)

    def interleave(first: Llvm, second: Llvm, skip: int) -> Llvm:
        picks = [n + skip + base for base in (0, half) for n in range(quarter)]
        return shuffle(builder, first, second, [n + other for n in picks for other in (0, side)])

    for column in 0, half:
        parts = [
            read_lanes(site, source, place(at, step, n, column), half, dtype) for n in range(side)
        ]
        rows = [shuffle(builder, parts[n], parts[n + half], [*range(side)]) for n in range(half)]
        for _ in range(half.bit_length() - 1):
            pairs = zip(rows[:quarter], rows[quarter:], strict=True)
            rows = [interleave(*pair, skip) for pair in pairs for skip in (0, quarter)]
        for n, row in enumerate(rows):
            write_lanes(site, target, place(to, pitch, column + n, 0), row, dtype)


@instruction(lambda source, at, step, target, to, pitch, like: types.none)
def transpose_square(
    site: Site,
    source: Buffer,
    at: int,
    step: int,
    target: Buffer,
    to: int,
    pitch: int,
    like: Vector,
) -> None:
    """As `transpose_block`, for as many whole vectors as `like` has lanes."""
    builder, side, dtype = site.builder, like.type.lanes, like.type.element

    def place(start: Any, distance: Any, row: int) -> Llvm:
        return builder.add(site.index(start), builder.mul(site.index(distance), I64(row)))

    rows = [read_lanes(site, source, place(at, step, n), side, dtype) for n in range(side)]
    for bit in (1 << n for n in range(side.bit_length() - 1)):
        picks = [n - bit + side if n & bit else n for n in range(side)]
        rows = [
            shuffle(builder, rows[n & ~bit], rows[n | bit], [pick + (n & bit) for pick in picks])
            for n in range(side)
        ]
    for n, row in enumerate(rows):
        write_lanes(site, target, place(to, pitch, n), row, dtype)
