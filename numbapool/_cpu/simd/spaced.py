"""Vectors whose lanes are a constant number of elements apart in memory.

That spacing is the length of a tuple. As in `load_parts`, a vector comes in one part for each of a
tuple of `offsets`, which here count lanes.
"""

import numpy as np
from llvmlite import ir
from numba import types

from .buffers import Buffer, read_lanes, scalar_as, write_lanes
from .elements import element_type
from .instruction import I64, Ints, Site, instruction
from .vectors import Vector, VectorType, broadcast, joined, shuffle


@instruction(lambda buffer, at, offsets, spacing, like: like)
def load_spaced(
    site: Site, buffer: Buffer, at: int, offsets: Ints, spacing: Ints, like: Vector
) -> Vector:
    """It reads the gap after the last lane too."""
    builder, every, parts = site.builder, len(site.members(spacing)), []
    count = every * like.type.lanes // len(site.members(offsets))
    for offset in site.members(offsets):
        place = builder.add(site.index(at), builder.mul(site.index(offset), I64(every)))
        cells = read_lanes(site, buffer, place, count, like.type.element)
        parts.append(shuffle(builder, cells, cells, [*range(0, count, every)]))
    return joined(builder, parts)


@instruction(lambda numbers, limit: VectorType(np.dtype(bool), numbers.lanes))
def is_within(site: Site, numbers: Vector, limit: Vector) -> Vector:
    """`0 <= numbers < limit`"""
    return site.builder.icmp_unsigned("<", numbers.llvm, limit.llvm)


@instruction(lambda offsets, like: like)
def lane_numbers(site: Site, offsets: Ints, like: Vector) -> Vector:
    """Each lane's part's offset, plus its place in that part."""
    builder, count = site.builder, like.type.lanes // len(site.members(offsets))
    places = ir.VectorType(element_type(like.type.element), count)([*range(count)])
    starts = (scalar_as(site, offset, like.type.element) for offset in site.members(offsets))
    return joined(builder, [builder.add(broadcast(builder, s, count), places) for s in starts])


@instruction(lambda buffer, at, spacing, vector: types.none)
def store_repeated(site: Site, buffer: Buffer, at: int, spacing: Ints, vector: Vector) -> None:
    """Store each lane as many times as the spacing."""
    every = len(site.members(spacing))
    picks = [n // every for n in range(every * vector.type.lanes)]
    repeated = shuffle(site.builder, vector.llvm, vector.llvm, picks)
    write_lanes(site, buffer, site.index(at), repeated, vector.type.element)


@instruction(lambda buffer, at, spacing, like: VectorType(like.element, len(spacing) * like.lanes))
def load_windows(site: Site, buffer: Buffer, at: int, spacing: Ints, like: Vector) -> Vector:
    """All the elements that `picked` chooses a vector from."""
    return read_lanes(site, buffer, site.index(at), site.result.lanes, like.type.element)


@instruction(lambda vector, spacing, inner, like: like)
def picked(site: Site, vector: Vector, spacing: Ints, inner: Ints, like: Vector) -> Vector:
    """Spaced cells of `inner` channels each. Lanes after the last whole cell hold anything."""
    every, channels, count = len(site.members(spacing)), len(site.members(inner)), like.type.lanes
    picks = [n // channels * every * channels + n % channels for n in range(count)]
    return shuffle(
        site.builder, vector.llvm, vector.llvm, [min(n, every * count - 1) for n in picks]
    )
