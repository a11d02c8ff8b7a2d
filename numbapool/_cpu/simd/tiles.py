"""Register tiles: tuples of vectors that a convolution accumulates in."""

from typing import Any, TypeAlias

from numba import types

from .buffers import check_range, pointer, read_lanes, write_lanes
from .elements import convert
from .instruction import I64, Llvm, Site, Value, instruction
from .vectors import add_lanes, broadcast

Tile: TypeAlias = Any
"""A tuple of vectors, in annotations."""


def _multiply_add(site: Site, first: Llvm, second: Llvm, total: Value) -> Llvm:
    return site.call(f"llvm.fmuladd.{total.type.suffix}", first.type, first, second, total.llvm)


def _row(site: Site, at: Value, pitch: Value, row: int) -> Llvm:
    return site.builder.add(site.index(at), site.builder.mul(site.index(pitch), I64(row)))


@instruction(lambda like, rows: types.UniTuple(like, len(rows)))
def tile_of(site: Site, like: Value, rows: Value) -> Llvm:
    """A copy of `like` for each member of the tuple `rows`."""
    return site.pack([like.llvm] * len(rows.type))


@instruction(lambda table, at, rows: types.UniTuple(types.int64, len(rows)))
def offsets_from(site: Site, table: Value, at: Value, rows: Value) -> Llvm:
    """`table[at + row]` for each `row` of the tuple `rows`."""
    places = [site.builder.add(site.index(at), site.index(row)) for row in site.members(rows)]
    for place in places:
        check_range(site, table, place, I64(1))
    return site.pack([site.builder.load(pointer(site, table, place)) for place in places])


@instruction(lambda at, first, step, last, rows: types.UniTuple(types.int64, len(rows)))
def offsets_up_to(
    site: Site, at: Value, first: Value, step: Value, last: Value, rows: Value
) -> Llvm:
    """`at + min(first + row, last) * step` for each `row` of the tuple `rows`."""
    builder, end = site.builder, site.index(last)
    numbers = [builder.add(site.index(first), site.index(row)) for row in site.members(rows)]
    kept = [builder.select(builder.icmp_signed("<", n, end), n, end) for n in numbers]
    return site.pack([builder.add(site.index(at), builder.mul(n, site.index(step))) for n in kept])


@instruction(lambda tile, scalars, rows, at, vector: tile)
def add_outer(
    site: Site, tile: Value, scalars: Value, rows: Value, at: Value, vector: Value
) -> Llvm:
    """`tile[m] + scalars[rows[m] + at] * vector` for every `m`: the step of a matrix product."""
    builder, updated = site.builder, []
    for total, row in zip(site.members(tile), site.members(rows), strict=True):
        check_range(site, scalars, builder.add(site.index(row), site.index(at)), I64(1))
        scalar = builder.load(pointer(site, scalars, site.index(row), site.index(at)), align=1)
        scalar = convert(builder, scalar, scalars.type.element, vector.type.element)
        factor = broadcast(builder, scalar, vector.type.lanes)
        updated.append(_multiply_add(site, factor, vector.llvm, total))
    return site.pack(updated)


@instruction(lambda tile, buffer, at, pitch: tile)
def add_rows(site: Site, tile: Value, buffer: Value, at: Value, pitch: Value) -> Llvm:
    """`tile[m] + buffer[at + m * pitch:]` for every `m`."""
    like, sums = tile.type.dtype, []
    for m, total in enumerate(site.members(tile)):
        row = read_lanes(site, buffer, _row(site, at, pitch, m), like.lanes, like.element)
        sums.append(site.builder.fadd(total.llvm, row))
    return site.pack(sums)


@instruction(lambda buffer, at, pitch, tile: types.none)
def store_rows(site: Site, buffer: Value, at: Value, pitch: Value, tile: Value) -> None:
    for m, row in enumerate(site.members(tile)):
        write_lanes(site, buffer, _row(site, at, pitch, m), row.llvm, row.type.element)


@instruction(lambda buffer, rows, at, like: types.UniTuple(like, len(rows)))
def load_rows(site: Site, buffer: Value, rows: Value, at: Value, like: Value) -> Llvm:
    """The vector at `rows[m] + at` for every `m`."""
    places = [site.builder.add(site.index(row), site.index(at)) for row in site.members(rows)]
    kind = like.type
    return site.pack(
        [read_lanes(site, buffer, place, kind.lanes, kind.element) for place in places]
    )


@instruction(lambda tiles, firsts, seconds, mask: tiles)
def add_products(site: Site, tiles: Value, firsts: Value, seconds: Value, mask: Value) -> Llvm:
    """`tiles[m][n] + firsts[m] * seconds[n]`, with 0 for `seconds` outside the mask."""
    builder, updated = site.builder, []
    masked = [builder.select(mask.llvm, v.llvm, v.type.llvm(None)) for v in site.members(seconds)]
    for tile, first in zip(site.members(tiles), site.members(firsts), strict=True):
        pairs = zip(masked, site.members(tile), strict=True)
        row = [_multiply_add(site, first.llvm, second, total) for second, total in pairs]
        updated.append(site.context.make_tuple(builder, tile.type, row))
    return site.pack(updated)


@instruction(lambda buffer, at, pitch, tiles: types.none)
def add_totals(site: Site, buffer: Value, at: Value, pitch: Value, tiles: Value) -> None:
    """Add the sum of the lanes of `tiles[m][n]` to `buffer[at + m * pitch + n]`."""
    builder = site.builder
    for m, tile in enumerate(site.members(tiles)):
        for n, vector in enumerate(site.members(tile)):
            place = builder.add(_row(site, at, pitch, m), I64(n))
            check_range(site, buffer, place, I64(1))
            address = pointer(site, buffer, place)
            builder.store(
                builder.fadd(builder.load(address), add_lanes(builder, vector.llvm)), address
            )
