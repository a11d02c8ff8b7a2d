"""The Fourier transform of a complex tile, whose sides are powers of two.

Vectors run along a row, so a transform down the columns needs no shuffle. Rows are transposed, a
vector's worth at a time, and go the same way. Frequencies stay in the order that the passes leave
them in, which is the one that the inverse takes. A signal is folded into rows, with a factor for
each cell between the two steps.

The inverse is the same arithmetic with real and imaginary parts swapped. It is not normalised.
"""

import math
from typing import Any, NamedTuple

from ...._geometry.arguments import Triple
from ...._jit.compiler import inlined, routine
from ...runtime.jobs import read_plan, region
from ...simd.buffers import Buffer, as_doubles, keep_loops, length, section
from ...simd.butterflies import butterfly, load_complex, store_complex, twiddled
from ...simd.transpose import transpose_square
from ...simd.vectors import lanes, load, store, zeros

_FOUR, _EIGHT = tuple(range(4)), tuple(range(8))
FINE_TURNS = 16


class Grid(NamedTuple):
    """A tile as the transform sees it. A table of `roots` of unity is followed by its factors."""

    sides: Triple
    apart: int  # from a real part to its imaginary one
    roots: int
    is_folded: bool


class _Column(NamedTuple):
    cells: Buffer
    at: int
    step: int
    apart: int


@inlined
def _radix(span: int) -> int:
    """Of the pass that cuts a transform of this length."""
    return 4 if span == 4 or span == 16 else 8


@inlined
def _butterflies(
    source: _Column,
    target: _Column,
    size: int,
    span: int,
    radix: Any,
    roots: Buffer,
    turn: int,
    inverts: bool,
) -> None:
    like, gap = zeros(roots, 1), span // len(radix)
    for number in range(size // len(radix)):  # as two loops, it would set up 32 addresses each time
        j = number & (gap - 1)
        first = (number - j) * len(radix) + j
        at, to = source.at + first * source.step, target.at + first * target.step
        values = load_complex(source.cells, at, gap * source.step, source.apart, radix, like)
        if j and inverts:
            values = butterfly(twiddled(values, roots, j * turn))
        elif j:
            values = twiddled(butterfly(values), roots, j * turn)
        else:
            values = butterfly(values)
        store_complex(target.cells, to, gap * target.step, target.apart, values)


@inlined
def _swapped(column: _Column) -> _Column:
    return _Column(column.cells, column.at + column.apart, column.step, -column.apart)


@routine
def _pass(
    source: _Column, target: _Column, size: int, span: int, roots: Buffer, turn: int, inverts: bool
) -> None:
    keep_loops()
    if inverts:
        source, target = _swapped(source), _swapped(target)
    if _radix(span) == 4:
        _butterflies(source, target, size, span, _FOUR, roots, turn, inverts)
    else:
        _butterflies(source, target, size, span, _EIGHT, roots, turn, inverts)


@routine
def _transform(
    grid: Grid, column: _Column, spare: _Column, size: int, roots: Buffer, inverts: bool
) -> None:
    """In place. Between its first pass and its last, the column is in `spare`."""
    keep_loops()
    passes, span = 0, size
    while span > 1:
        passes, span = passes + 1, span // _radix(span)
    for number in range(passes):
        span = size
        for _ in range(passes - 1 - number if inverts else number):
            span >>= 2 if _radix(span) == 4 else 3
        source, target = spare if number else column, spare if number + 1 < passes else column
        _pass(source, target, size, span, roots, 2 * grid.roots // span, inverts)


@inlined
def _packed(cells: Buffer) -> _Column:
    width = lanes(zeros(cells, 1))
    return _Column(cells, 0, 2 * width, width)


@routine
def transform_columns(
    grid: Grid, tile: Buffer, spare: Buffer, roots: Buffer, inverts: bool
) -> None:
    """Along all axes but the last."""
    keep_loops()
    (slices, rows, columns), width = grid.sides, lanes(zeros(tile, 1))
    slab, room = rows * columns, _packed(spare)
    for first in range(0, slices * slab, slab):
        for at in range(first, first + columns, width):
            _transform(grid, _Column(tile, at, columns, grid.apart), room, rows, roots, inverts)
    for at in range(0, slab if slices > 1 else 0, width):
        _transform(grid, _Column(tile, at, slab, grid.apart), room, slices, roots, inverts)


@inlined
def panel_size(grid: Grid, like: Buffer) -> int:
    """The elements of one vector's worth of rows. A spectrum is a sequence of such panels."""
    return 2 * grid.sides[2] * lanes(zeros(like, 1))


@routine
def multiply(first: Buffer, second: Buffer, target: Buffer, conjugates: bool, adds: bool) -> None:
    """Of panels, `first * second`, or with the conjugate of the second."""
    keep_loops()
    zero = zeros(target, 1)
    for at in range(0, length(target), 2 * lanes(zero)):
        a, b = load(first, at, zero), load(first, at + lanes(zero), zero)
        c, d = load(second, at, zero), load(second, at + lanes(zero), zero)
        d = zero - d if conjugates else d
        real, imaginary = a * c - b * d, a * d + b * c
        if adds:
            real = real + load(target, at, zero)
            imaginary = imaginary + load(target, at + lanes(zero), zero)
        store(target, at, real)
        store(target, at + lanes(zero), imaginary)


@routine
def transform_rows(
    grid: Grid, tile: Buffer, first: int, panel: Buffer, roots: Buffer, inverts: bool
) -> None:
    """From the rows at `tile[first // 2:]` to the `panel` at `first` in a spectrum, or back."""
    keep_loops()
    like, columns = zeros(tile, 1), grid.sides[2]
    width, factors = lanes(like), 2 * grid.roots + first
    if inverts:
        _transform(grid, _packed(panel), _packed(panel), columns, roots, inverts)
        if grid.is_folded:
            multiply(panel, section(roots, factors, length(panel)), panel, inverts, False)
    for column in range(0, columns, width):
        for part in range(2):
            row, turned = first // 2 + column + part * grid.apart, (2 * column + part) * width
            source, at, step = (panel, turned, 2 * width) if inverts else (tile, row, columns)
            target, to, pitch = (tile, row, columns) if inverts else (panel, turned, 2 * width)
            transpose_square(source, at, step, target, to, pitch, like)
    if not inverts:
        if grid.is_folded:
            multiply(panel, section(roots, factors, length(panel)), panel, inverts, False)
        _transform(grid, _packed(panel), _packed(panel), columns, roots, inverts)


@inlined
def _turn(part: int, whole: int) -> tuple[float, float]:
    angle = -2 * math.pi * ((part + whole // 2) % whole - whole // 2) / whole
    return math.cos(angle), math.sin(angle)


@inlined
def _frequency(place: int, size: int) -> int:
    frequency, weight = 0, 1
    while size > 1:
        radix = _radix(size)
        size //= radix
        frequency, place, weight = frequency + place // size * weight, place % size, weight * radix
    return frequency


def list_roots(task: int, scratch: Buffer, roots: Buffer) -> int:
    """Overwrite the roots of unity, or in later tasks one panel of a folded signal's factors."""
    keep_loops()
    grid = read_plan(scratch, Grid)
    width = lanes(zeros(roots, 1))
    fine = as_doubles(region(scratch, 0))
    _slices, rows, columns = grid.sides
    first = 2 * grid.roots + (task - 1) * panel_size(grid, roots)
    for n in range(0 if task else grid.roots):
        roots[2 * n], roots[2 * n + 1] = _turn(n, grid.roots)
    for lane in range(width if task else 0):
        frequency = _frequency((task - 1) * width + lane, rows)
        for n in range(FINE_TURNS):
            fine[2 * n], fine[2 * n + 1] = _turn(frequency * n, rows * columns)
        for column in range(0, columns, FINE_TURNS):
            a, b = _turn(frequency * column, rows * columns)
            for n in range(FINE_TURNS):
                at, c, d = first + 2 * (column + n) * width + lane, fine[2 * n], fine[2 * n + 1]
                roots[at], roots[at + width] = a * c - b * d, a * d + b * c
    return 0
