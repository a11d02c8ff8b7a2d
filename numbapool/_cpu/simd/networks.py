"""Statistics of a few vectors, lane by lane, and of the bits of a word.

A *row* here has a vector for each tap of a window. LLVM drops whatever part of a sorting network
does not lead to a result.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from .buffers import Buffer, read_lanes
from .elements import constant
from .instruction import I64, Ints, Llvm, Site, instruction
from .tiles import Row
from .vectors import Vector, VectorType


@instruction(lambda cells, at, offsets, taps, like: types.UniTuple(like, len(taps)))
def load_taps(site: Site, cells: Buffer, at: int, offsets: Buffer, taps: Ints, like: Vector) -> Row:
    """The vector at `at + offsets[tap]`, for each tap."""
    builder, row = site.builder, []
    for tap in site.members(taps):
        offset = read_lanes(site, offsets, tap.llvm, 1, offsets.type.element)
        place = builder.add(site.index(at), builder.extract_element(offset, I64(0)))
        row.append(read_lanes(site, cells, place, like.type.lanes, like.type.element))
    return site.pack(row)


def _compare(site: Site, row: Any, sign: str, first: Llvm, second: Llvm) -> Llvm:
    method = {"f": "fcmp_ordered", "i": "icmp_signed", "u": "icmp_unsigned"}
    return getattr(site.builder, method[row.type[0].element.kind])(sign, first, second)


def _add(site: Site, row: Any, first: Llvm, second: Llvm) -> Llvm:
    is_float = row.type[0].element.kind == "f"
    return (site.builder.fadd if is_float else site.builder.add)(first, second)


def _exchanges(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's merge exchange sort, as in Knuth's algorithm 5.2.2M."""
    top = 1 << max((count - 1).bit_length() - 1, 0)
    for bit in (top >> n for n in range(top.bit_length())):
        limit, wanted, distance = top, 0, bit
        while True:
            yield from ((n, n + distance) for n in range(count - distance) if n & bit == wanted)
            if limit == bit:
                break
            limit, wanted, distance = limit // 2, bit, limit - bit


def _sorted(site: Site, row: Any) -> list[Llvm]:
    cells, select = [member.llvm for member in site.members(row)], site.builder.select
    for low, high in _exchanges(len(cells)):
        a, b = cells[low], cells[high]
        cells[low] = select(_compare(site, row, "<", a, b), a, b)
        cells[high] = select(_compare(site, row, ">", a, b), a, b)
    return cells


@instruction(lambda row, count: types.UniTuple(count, 2))
def middle_pair(site: Site, row: Row, count: Vector) -> tuple[Vector, Vector]:
    """The two middle values of the least `count`. For an odd count they are the same."""
    cells = _sorted(site, row)
    pair = [cells[0]] * 2
    for n, side in itertools.product(range(1, len(cells) // 2 + 1), (0, 1)):
        is_reached = _compare(site, row, ">", count.llvm, constant(count.llvm.type, 2 * n - side))
        pair[side] = site.builder.select(is_reached, cells[n], pair[side])
    return site.pack(pair)


@instruction(lambda row, count: count)
def commonest(site: Site, row: Row, count: Vector) -> Vector:
    """The most frequent of the least `count` values, and of several the smallest."""
    builder, cells, one = site.builder, _sorted(site, row), constant(count.llvm.type, 1)
    best, longest, run = cells[0], one, one
    for n, (before, cell) in enumerate(itertools.pairwise(cells), 1):
        run = builder.select(
            _compare(site, row, "==", before, cell), _add(site, row, run, one), one
        )
        is_counted = _compare(site, row, ">", count.llvm, constant(one.type, n))
        wins = builder.and_(is_counted, _compare(site, row, ">", run, longest))
        best, longest = builder.select(wins, cell, best), builder.select(wins, run, longest)
    return best


@instruction(lambda row: row[0])
def sum_of(site: Site, row: Row) -> Vector:
    return functools.reduce(functools.partial(_add, site, row), (m.llvm for m in site.members(row)))


@instruction(lambda row: VectorType(np.dtype(bool), row[0].lanes))
def has_nan(site: Site, row: Row) -> Vector:
    builder, cells = site.builder, [member.llvm for member in site.members(row)]
    if site.members(row)[0].type.element.kind != "f":
        return ir.Constant(site.result.llvm, None)
    pairs = zip(cells[::2], [*cells[1::2], cells[0]], strict=False)
    return functools.reduce(builder.or_, (builder.fcmp_unordered("uno", *pair) for pair in pairs))


@instruction(lambda mask: types.int64)
def count_lanes(site: Site, mask: Vector) -> int:
    """Of a mask of at least 128 lanes."""
    builder = site.builder
    return builder.trunc(
        builder.ctpop(builder.bitcast(mask.llvm, ir.IntType(mask.type.lanes))), I64
    )


@instruction(lambda word: types.int64)
def count_bits(site: Site, word: int) -> int:
    return site.builder.ctpop(site.index(word))


@instruction(lambda word: types.int64)
def bit_length(site: Site, word: int) -> int:
    """Of its 64 bits, taken as unsigned."""
    return site.builder.sub(I64(64), site.builder.ctlz(site.index(word), ir.IntType(1)(0)))
