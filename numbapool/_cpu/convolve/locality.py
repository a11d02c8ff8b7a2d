"""Which windows of a tile a transform may compute. It knows nothing of the transform itself.

A transform's error at any result grows with the greatest magnitude in the whole tile. So a window
is `STRONG` if its own greatest is within a ratio of that, and otherwise it must be computed
directly, unless it is `BLANK`: all zeros. A verdict depends on the tile's own cells alone.

Magnitudes are compared as the integers that their bits spell, which puts NaN above all numbers.
A cell's lanes beyond its channels must be zero.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import int64

from ..._geometry.dtypes import Dtype
from ..._jit.compiler import inlined, routine
from ..simd.buffers import Buffer, as_bits, as_doubles, keep_loops, length, section
from ..simd.vectors import (
    Vector,
    any_lane,
    greatest,
    lanes,
    larger,
    load,
    splat,
    store,
    total,
    zeros,
)

BLANK, STRONG, WEAK = range(3)

# A weight gradient's tile is sound if its greatest product is within this of all that it sums.
_PRODUCT_RATIO = 4.0
_LEAST_NORM = 5e-324


class Bits(NamedTuple):
    """Of a floating dtype."""

    magnitude: int  # all but the sign
    infinity: int
    ratio: int  # subtracting it divides by the ratio
    least: int  # a transform of smaller numbers may end in subnormal ones, and lose digits


class Tiling(NamedTuple):
    """How staged tiles lie. Each has `span` cells, in each of its layers in depth."""

    layers: Buffer  # their offsets
    row: int
    cell: int
    channels: int
    span: tuple[int, int]
    taps: tuple[int, int]
    sure: tuple[int, int]  # the first of those, which a window has in every layer


def least_of(work: Dtype) -> float:
    return float(np.finfo(work).smallest_normal) * 2**10


def bits_of(work: Dtype, ratio: int) -> Bits:
    numbers = np.array([np.inf, 1, ratio, least_of(work)], work)
    infinity, one, many, least = numbers.view(f"i{work.itemsize}").tolist()
    return Bits(2 ** (8 * work.itemsize - 1) - 1, infinity, many - one, least)


@routine
def greatest_in(staged: Buffer, at: int, count: int, bits: Bits) -> int:
    """Of a stretch of at least four registers."""
    keep_loops()
    top = zeros(as_bits(staged), 4)
    for n in range(at, at + count, lanes(top)):
        cells = load(as_bits(staged), min(n, at + count - lanes(top)), top)
        top = larger(top, cells & splat(bits.magnitude, top))
    return int64(greatest(top))


@inlined
def _sizes(staged: Buffer, at: int, tiling: Tiling, bits: Bits) -> Vector:
    """A vector whose greatest lane is a cell's greatest magnitude."""
    top = zeros(as_bits(staged), 1)
    for layer in range(length(tiling.layers)):
        for channel in range(0, tiling.channels, lanes(top)):
            cells = load(as_bits(staged), at + tiling.layers[layer] + channel, top)
            top = larger(top, cells & splat(bits.magnitude, top))
    return top


@inlined
def _is_strong(sizes: Vector, top: int, bits: Bits) -> bool:
    return top < bits.infinity and any_lane(sizes > splat(max(top - bits.ratio, bits.least), sizes))


@inlined
def all_strong(
    staged: Buffer, at: int, tiling: Tiling, windows: tuple[int, int], top: int, bits: Bits
) -> bool:
    """A quick look at one cell of each window, against any `top` above the tile. It may miss."""
    for i in range(tiling.sure[0] - 1, windows[0] + tiling.sure[0] - 1, tiling.sure[0]):
        for j in range(tiling.sure[1] - 1, windows[1] + tiling.sure[1] - 1, tiling.sure[1]):
            cell = at + min(i, windows[0] - 1) * tiling.row + min(j, windows[1] - 1) * tiling.cell
            if not _is_strong(_sizes(staged, cell, tiling, bits), top, bits):
                return False
    return True


@routine
def judge(
    staged: Buffer,
    at: int,
    tiling: Tiling,
    windows: tuple[int, int],
    bits: Bits,
    spare: Buffer,
    verdicts: Buffer,
) -> int:
    """Write each window's verdict, and count the strong ones. `spare` has a register a cell."""
    keep_loops()
    sizes, zero, (rows, columns) = as_bits(spare), zeros(as_bits(staged), 1), tiling.span
    tops, strong = zero, 0
    for i in range(rows):
        for j in range(columns):
            cell = _sizes(staged, at + i * tiling.row + j * tiling.cell, tiling, bits)
            store(sizes, (i * columns + j) * lanes(zero), cell)
            tops = larger(tops, cell)
    top = int64(greatest(tops))
    for i in range(windows[0]):
        for j in range(windows[1]):
            own = most = zero
            for row in range(tiling.taps[0] if top else 0):
                for column in range(tiling.taps[1]):
                    cell = load(sizes, ((i + row) * columns + j + column) * lanes(zero), zero)
                    is_sure = row < tiling.sure[0] and column < tiling.sure[1]
                    own, most = larger(own, cell) if is_sure else own, larger(most, cell)
            verdict = (
                STRONG if _is_strong(own, top, bits) else WEAK if any_lane(most > zero) else BLANK
            )
            verdicts[i * windows[1] + j], strong = verdict, strong + (verdict == STRONG)
    return strong


@routine
def _list_squares(staged: Buffer, at: int, tiling: Tiling, squares: Buffer) -> float:
    """Each cell's squared norm over its channels, which is 0 only for zeros. Gives their sum."""
    keep_loops()
    zero, whole = zeros(squares, 1), 0.0
    for i in range(tiling.span[0]):
        for j in range(tiling.span[1]):
            sums, seen, first = zero, zero < zero, at + i * tiling.row + j * tiling.cell
            for layer in range(length(tiling.layers)):
                for channel in range(0, tiling.channels, lanes(zero)):
                    cells = load(staged, first + tiling.layers[layer] + channel, zero)
                    sums, seen = sums + cells * cells, seen | ~(cells == zero)
            square = total(sums) + _LEAST_NORM if any_lane(seen) else 0.0
            squares[i * tiling.span[1] + j], whole = square, whole + square
    return whole


@routine
def judge_products(
    staged: Buffer,
    at: int,
    tiling: Tiling,
    grads: Buffer,
    to: int,
    results: Tiling,
    least: float,
    spare: Buffer,
    verdicts: Buffer,
) -> bool:
    """Whether a transform may take a tile's part of a weight gradient.

    If not, windows that add nothing are marked `BLANK`, and the others `WEAK`.
    """
    keep_loops()
    (rows, columns), width = results.span, tiling.span[1]
    cells = section(as_doubles(spare), 0, tiling.span[0] * width)
    factors = section(as_doubles(spare), length(cells), rows * columns)
    both = _list_squares(staged, at, tiling, cells) + _list_squares(grads, to, results, factors)
    products = top = force = 0.0
    for n in range(length(cells)):
        top = max(top, cells[n])
    for i in range(rows):
        for j in range(columns):
            own, most, factor = 0.0, 0.0, factors[i * columns + j]
            for row in range(tiling.taps[0] if factor else 0):
                for column in range(tiling.taps[1]):
                    cell = cells[(i + row) * width + j + column]
                    is_sure = row < tiling.sure[0] and column < tiling.sure[1]
                    own, most = max(own, cell) if is_sure else own, max(most, cell)
            verdicts[i * columns + j] = WEAK if most or not both < math.inf else BLANK
            products, force = products + math.sqrt(own) * math.sqrt(factor), max(force, factor)
    bound = math.sqrt(top) * math.sqrt(force)
    is_normal = min(top, force) > max(least * least, 1e-300)
    return both < math.inf and is_normal and bound < _PRODUCT_RATIO * products
