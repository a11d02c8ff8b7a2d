"""A small filter in registers, and the lines of cells that pass it.

The filter is a tile, with a row for each of its lines. A line of cells is a row of vectors, one for
each tap of such a line. A `spacing` is a tuple as long as the stride.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from ..._jit.target import HAS_MASKS
from .buffers import Buffer, read_lanes
from .instruction import I64, Ints, Llvm, Site, instruction, literal
from .tiles import Row, Tile, each_vector, multiply_add, pack_tile
from .vectors import Vector, VectorType, broadcast, shuffle


def _tile_type(like: Any, rows: Any, columns: Any) -> Any:
    return types.UniTuple(types.UniTuple(like, len(columns)), len(rows))


@instruction(lambda like, places: types.UniTuple(like, len(places)))
def row_of(site: Site, like: Vector, places: Ints) -> Row:
    return site.pack([like.llvm] * len(site.members(places)))


def _filter(site: Site, weights: Any, at: Any, rows: Any, columns: Any, lanes: int) -> Llvm:
    builder, like = site.builder, site.result[0][0]

    def read(row: Any, column: Any) -> Llvm:
        place = builder.add(site.index(at), builder.add(site.index(row), site.index(column)))
        value = read_lanes(site, weights, place, lanes, like.element)
        return shuffle(builder, value, value, [n % lanes for n in range(like.lanes)])

    return pack_tile(
        site, [[read(r, c) for c in site.members(columns)] for r in site.members(rows)]
    )


@instruction(lambda weights, at, rows, columns, like: _tile_type(like, rows, columns))
def load_filters(
    site: Site, weights: Buffer, at: int, rows: Ints, columns: Ints, like: Vector
) -> Tile:
    """The vector at `at + row + column`, for each of both."""
    return _filter(site, weights, at, rows, columns, like.type.lanes)


@instruction(lambda weights, at, rows, columns, like: _tile_type(like, rows, columns))
def splat_filter(
    site: Site, weights: Buffer, at: int, rows: Ints, columns: Ints, like: Vector
) -> Tile:
    """As `load_filters`, with one weight in all lanes."""
    return _filter(site, weights, at, rows, columns, 1)


def _mask_type(like: Any) -> VectorType:
    return VectorType(np.dtype(bool), like.lanes) if HAS_MASKS else like


def _bits(builder: Any, vector: Llvm) -> Llvm:
    lane = ir.IntType(32 if vector.type.element == ir.FloatType() else 64)
    return builder.bitcast(vector, ir.VectorType(lane, vector.type.count))


def _held(site: Site, mask: Llvm, like: Any) -> Llvm:
    """Without mask registers, as opaque bits: LLVM would otherwise compare anew at each use."""
    if HAS_MASKS:
        return mask
    bits = site.builder.sext(mask, _bits(site.builder, like.llvm).type)
    kind = like.llvm.type
    return site.call(
        f"llvm.arithmetic.fence.{like.type.suffix}", kind, site.builder.bitcast(bits, kind)
    )


def _masked(builder: Any, mask: Llvm, vector: Llvm) -> Llvm:
    if HAS_MASKS:
        return builder.select(mask, vector, vector.type(None))
    return builder.bitcast(builder.and_(_bits(builder, mask), _bits(builder, vector)), vector.type)


@instruction(lambda starts, step, count, size, like: types.UniTuple(_mask_type(like), len(starts)))
def masks_within(site: Site, starts: Ints, step: int, count: int, size: int, like: Vector) -> Row:
    """For each start, those of the first `count` lanes in which `0 <= start + lane * step < size`.

    With a `step` of 0 that is all lanes or none. The numbers must fit 32 bits.
    """
    builder, lane, masks = site.builder, ir.IntType(8 * like.type.element.itemsize), []

    def spread(number: Llvm) -> Llvm:
        return broadcast(builder, builder.trunc(number, lane), like.type.lanes)

    numbers = ir.VectorType(lane, like.type.lanes)([*range(like.type.lanes)])
    offsets = builder.mul(numbers, spread(site.index(step)))
    extent = builder.mul(builder.sub(site.index(count), I64(1)), site.index(step))
    for start in map(site.index, site.members(starts)):
        end = builder.add(builder.add(start, extent), I64(1))
        end = site.call("llvm.smin.i64", I64, end, site.index(size))
        end = site.call("llvm.smax.i64", I64, end, I64(0))
        is_within = builder.icmp_unsigned("<", builder.add(spread(start), offsets), spread(end))
        masks.append(_held(site, is_within, like))
    return site.pack(masks)


@instruction(lambda at, offsets: offsets)
def moved_by(site: Site, at: int, offsets: Ints) -> Ints:
    return site.pack([site.builder.add(site.index(at), n.llvm) for n in site.members(offsets)])


@instruction(lambda offsets, size, step: offsets)
def nearest_cells(site: Site, offsets: Ints, size: int, step: int) -> Ints:
    """`min(max(offset, 0), size - 1) * step` for each."""
    last = site.builder.sub(site.index(size), I64(1))
    low = (site.call("llvm.smax.i64", I64, n.llvm, I64(0)) for n in site.members(offsets))
    kept = (site.call("llvm.smin.i64", I64, n, last) for n in low)
    return site.pack([site.builder.mul(n, site.index(step)) for n in kept])


@instruction(lambda cell, taps: taps)
def windows_of_pair(site: Site, cell: int, taps: Ints) -> Ints:
    """At a stride of 2, the window that has each tap on `cell` or on the next cell."""
    after = site.builder.add(site.index(cell), I64(1))
    return site.pack(
        [site.builder.ashr(site.builder.sub(after, n.llvm), I64(1)) for n in site.members(taps)]
    )


@instruction(lambda cells, at, offsets, spacing, masks, like: types.UniTuple(like, len(offsets)))
def load_line(
    site: Site, cells: Buffer, at: int, offsets: Ints, spacing: Ints, masks: Row, like: Vector
) -> Row:
    """The vector at `at + offset` for each, with 0 outside its mask. All its lanes are read.

    If lanes are spaced, the offsets must be consecutive: neighbours then share one wide load.
    """
    builder, every, kind, line = site.builder, len(site.members(spacing)), like.type, []
    for n, (offset, mask) in enumerate(
        zip(site.members(offsets), site.members(masks), strict=True)
    ):
        if n % every == 0:
            place = builder.add(site.index(at), site.index(offset))
            wide = read_lanes(site, cells, place, every * kind.lanes, kind.element)
        picked = shuffle(builder, wide, wide, [*range(n % every, every * kind.lanes, every)])
        line.append(_masked(builder, mask.llvm, picked))
    return site.pack(line)


def _tap_rows(results: int, spacing: int, phase: Any, rows: int) -> list[tuple[int, int]]:
    """Each of the results in flight, oldest first, with the filter's row that is on a line."""
    pairs = ((n, (results - 1 - n) * spacing + phase.type.literal_value) for n in range(results))
    return [(n, row) for n, row in pairs if row < rows]


@instruction(lambda sums, weights, line, spacing, phase: None if literal(phase) is None else sums)
def add_line(site: Site, sums: Row, weights: Tile, line: Row, spacing: Ints, phase: int) -> Row:
    """Add a line to each result that is in flight. It is line `phase` of the newest's window."""
    totals, rows = site.members(sums), site.members(weights)
    for n, row in _tap_rows(len(totals), len(site.members(spacing)), phase, len(rows)):
        for weight, cells in zip(site.members(rows[row]), site.members(line), strict=True):
            total = multiply_add(site, weight.llvm, cells.llvm, totals[n])
            totals[n] = totals[n]._replace(llvm=total)
    return site.pack([total.llvm for total in totals])


@instruction(
    lambda tile, grads, low, high, line, spacing, phase: None if literal(phase) is None else tile
)
def add_line_gradient(
    site: Site, tile: Tile, grads: Row, low: int, high: int, line: Row, spacing: Ints, phase: int
) -> Tile:
    """`add_line`'s gradient for its weights. Only the results from `low` to `high` exist."""
    builder, factors, cells = site.builder, site.members(grads), site.members(line)
    pairs = _tap_rows(len(factors), len(site.members(spacing)), phase, len(site.members(tile)))
    results = {row: n for n, row in pairs}

    def add(row: int, column: int, old: Any) -> Llvm:
        if (n := results.get(row)) is None:
            return old.llvm
        exists = builder.and_(
            builder.icmp_signed("<=", site.index(low), I64(n)),
            builder.icmp_signed("<", I64(n), site.index(high)),
        )
        new = multiply_add(site, factors[n].llvm, cells[column].llvm, old)
        return builder.select(exists, new, old.llvm)

    return pack_tile(site, each_vector(site, tile, add))


@instruction(lambda sums, weights, line: sums)
def spread_line(site: Site, sums: Tile, weights: Tile, line: Row) -> Tile:
    """Add `weights[m][n] * line[n]` to `sums[m][n % 2]`: even and odd taps meet other cells."""
    rows, grads = site.members(weights), site.members(line)

    def add(row: int, parity: int, total: Any) -> Llvm:
        for weight, grad in [*zip(site.members(rows[row]), grads, strict=True)][parity::2]:
            total = total._replace(llvm=multiply_add(site, weight.llvm, grad.llvm, total))
        return total.llvm

    return pack_tile(site, each_vector(site, sums, add))


@instruction(lambda first, second: types.UniTuple(first, 2))
def interleaved(site: Site, first: Vector, second: Vector) -> Row:
    """Their lanes in turn, as two vectors."""
    count = first.type.lanes
    picks = [n // 2 + n % 2 * count for n in range(2 * count)]
    halves = picks[:count], picks[count:]
    return site.pack([shuffle(site.builder, first.llvm, second.llvm, half) for half in halves])
