"""Register tiles, which a convolution accumulates in: tuples of rows, each a tuple of vectors.

A tuple `(0, 1, ...)` of constant length gives the size of a tile's side.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from numba import types

from ..._jit.target import VECTOR_BYTES
from .buffers import ALIGNMENT, Buffer, check_range, emit_prefetch, pointer, read_lanes, write_lanes
from .elements import convert
from .instruction import I64, Ints, Llvm, Operand, Site, Value, instruction
from .vectors import Vector, add_lanes, broadcast, clamp

Row: TypeAlias = tuple[Vector, ...]
Tile: TypeAlias = tuple[Row, ...]
_T = TypeVar("_T", Vector, Row)


def multiply_add(site: Site, first: Llvm, second: Llvm, total: Value) -> Llvm:
    return site.call(f"llvm.fmuladd.{total.type.suffix}", first.type, first, second, total.llvm)


def each_vector(
    site: Site, tile: Any, update: Callable[[int, int, Value], Llvm]
) -> list[list[Llvm]]:
    rows = enumerate(site.members(tile))
    return [[update(m, n, vector) for n, vector in enumerate(site.members(row))] for m, row in rows]


def pack_tile(site: Site, rows: list[list[Llvm]]) -> Llvm:
    return site.pack([site.context.make_tuple(site.builder, site.result[0], row) for row in rows])


def _place(site: Site, at: Any, pitch: Any, row: int, column: int) -> Llvm:
    """`pitch` may also be a tuple of each row's own offset."""
    if isinstance(pitch.type, types.BaseTuple):
        offset = site.index(site.members(pitch)[row])
    else:
        offset = site.builder.mul(site.index(pitch), I64(row))
    return site.builder.add(site.index(at), site.builder.add(offset, I64(column)))


def _broadcasts(site: Site, scalars: Operand, rows: Any, at: Any, like: Any) -> list[Llvm]:
    builder, vectors = site.builder, []
    for row in site.members(rows):
        check_range(site, scalars, builder.add(site.index(row), site.index(at)), I64(1))
        scalar = builder.load(pointer(site, scalars, site.index(row), site.index(at)), align=1)
        scalar = convert(builder, scalar, scalars.type.element, like.element)
        vectors.append(broadcast(builder, scalar, like.lanes))
    return vectors


@instruction(
    lambda like, rows, columns: types.UniTuple(types.UniTuple(like, len(columns)), len(rows))
)
def tile_of(site: Site, like: Vector, rows: Ints, columns: Ints) -> Tile:
    return pack_tile(site, [[like.llvm] * len(site.members(columns))] * len(site.members(rows)))


@instruction(lambda table, at, rows: types.UniTuple(types.int64, len(rows)))
def offsets_from(site: Site, table: Buffer, at: int, rows: Ints) -> Ints:
    """`table[at + row]` for each `row`."""
    places = [site.builder.add(site.index(at), site.index(row)) for row in site.members(rows)]
    for place in places:
        check_range(site, table, place, I64(1))
    return site.pack([site.builder.load(pointer(site, table, place)) for place in places])


@instruction(lambda at, first, step, last, rows: types.UniTuple(types.int64, len(rows)))
def offsets_up_to(site: Site, at: int, first: int, step: int, last: int, rows: Ints) -> Ints:
    """`at + min(first + row, last) * step` for each `row`."""
    builder, end = site.builder, site.index(last)
    numbers = [builder.add(site.index(first), site.index(row)) for row in site.members(rows)]
    kept = [builder.select(builder.icmp_signed("<", n, end), n, end) for n in numbers]
    return site.pack([builder.add(site.index(at), builder.mul(n, site.index(step))) for n in kept])


@instruction(lambda tile, scalars, rows, at, vectors, start: tile)
def add_outer(
    site: Site, tile: Tile, scalars: Buffer, rows: Ints, at: int, vectors: Buffer, start: int
) -> Tile:
    """Add `scalars[rows[m] + at] * vectors[start:]` to each row `m`: a step of a matrix product."""
    like, places = site.result[0][0], range(len(site.result[0]))
    starts = [site.builder.add(site.index(start), I64(n * like.lanes)) for n in places]
    loaded = [read_lanes(site, vectors, place, like.lanes, like.element) for place in starts]
    factors = _broadcasts(site, scalars, rows, at, like)
    return pack_tile(
        site,
        each_vector(site, tile, lambda m, n, old: multiply_add(site, factors[m], loaded[n], old)),
    )


@instruction(lambda tile, scalars, rows, at: tile)
def add_scalars(site: Site, tile: Tile, scalars: Buffer, rows: Ints, at: int) -> Tile:
    """Add `scalars[rows[m] + at]` to each row `m`."""
    terms = _broadcasts(site, scalars, rows, at, site.result[0][0])
    return pack_tile(
        site, each_vector(site, tile, lambda m, n, old: site.builder.fadd(old.llvm, terms[m]))
    )


@instruction(lambda tile, buffer, at, pitch: tile)
def add_rows(site: Site, tile: Tile, buffer: Buffer, at: int, pitch: int | Ints) -> Tile:
    """Add `buffer[at + m * pitch:]` to each row `m`."""

    def add(m: int, n: int, old: Value) -> Llvm:
        place = _place(site, at, pitch, m, n * old.type.lanes)
        return site.builder.fadd(
            old.llvm, read_lanes(site, buffer, place, old.type.lanes, old.type.element)
        )

    return pack_tile(site, each_vector(site, tile, add))


@instruction(lambda tile, other: tile)
def add_tiles(site: Site, tile: Tile, other: Tile) -> Tile:
    terms = each_vector(site, other, lambda m, n, vector: vector.llvm)
    return pack_tile(
        site, each_vector(site, tile, lambda m, n, old: site.builder.fadd(old.llvm, terms[m][n]))
    )


@instruction(lambda tile, low, high: tile)
def clamp_rows(site: Site, tile: Tile, low: Vector, high: Vector) -> Tile:
    return pack_tile(
        site,
        each_vector(
            site, tile, lambda m, n, old: clamp(site.builder, old.llvm, low.llvm, high.llvm)
        ),
    )


@instruction(lambda buffer, at, pitch, tile: types.none)
def store_rows(site: Site, buffer: Buffer, at: int, pitch: int | Ints, tile: Tile) -> None:
    def write(m: int, n: int, vector: Value) -> None:
        place = _place(site, at, pitch, m, n * vector.type.lanes)
        write_lanes(site, buffer, place, vector.llvm, vector.type.element)

    each_vector(site, tile, write)


@instruction(lambda buffer, at, pitch, tile: types.none)
def prefetch_rows(site: Site, buffer: Buffer, at: int, pitch: int | Ints, tile: Tile) -> None:
    """Start bringing the lines that `store_rows` would write. They may be outside."""

    def fetch(m: int, n: int, vector: Value) -> None:
        if n * VECTOR_BYTES % ALIGNMENT == 0:
            place = _place(site, at, pitch, m, n * vector.type.lanes)
            emit_prefetch(site, pointer(site, buffer, place))

    each_vector(site, tile, fetch)


@instruction(lambda buffer, rows, at, like: types.UniTuple(like, len(rows)))
def load_rows(site: Site, buffer: Buffer, rows: Ints, at: int, like: Vector) -> Row:
    """The vector at `rows[m] + at` for each `m`."""
    places = [site.builder.add(site.index(row), site.index(at)) for row in site.members(rows)]
    kind = like.type
    return site.pack(
        [read_lanes(site, buffer, place, kind.lanes, kind.element) for place in places]
    )


@instruction(lambda vectors, last: vectors)
def shifted(site: Site, vectors: tuple[_T, ...], last: _T) -> tuple[_T, ...]:
    """`(*vectors[1:], last)`"""
    members: list[Any] = [*site.members(vectors)[1:], last]
    return site.pack([member.llvm for member in members])


@instruction(lambda step, rows: types.UniTuple(types.int64, len(rows)))
def spaced_by(site: Site, step: int, rows: Ints) -> Ints:
    return site.pack(
        [site.builder.mul(site.index(step), I64(n)) for n in range(len(site.members(rows)))]
    )


@instruction(lambda tile, firsts, seconds, mask: tile)
def add_products(site: Site, tile: Tile, firsts: Row, seconds: Row, mask: Vector) -> Tile:
    """Add `firsts[m] * seconds[n]` to each `tile[m][n]`, with 0 for `seconds` outside the mask."""
    left = [vector.llvm for vector in site.members(firsts)]
    right = [
        site.builder.select(mask.llvm, v.llvm, v.type.llvm(None)) for v in site.members(seconds)
    ]
    return pack_tile(
        site, each_vector(site, tile, lambda m, n, old: multiply_add(site, left[m], right[n], old))
    )


@instruction(lambda buffer, at, pitch, tile: types.none)
def add_totals(site: Site, buffer: Buffer, at: int, pitch: int, tile: Tile) -> None:
    """Add the sum of the lanes of each `tile[m][n]` to `buffer[at + m * pitch + n]`."""

    def add(m: int, n: int, vector: Value) -> None:
        builder, place = site.builder, _place(site, at, pitch, m, n)
        check_range(site, buffer, place, I64(1))
        address = pointer(site, buffer, place)
        builder.store(builder.fadd(builder.load(address), add_lanes(builder, vector.llvm)), address)

    each_vector(site, tile, add)
