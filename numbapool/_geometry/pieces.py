"""Cut a pooling into smaller ones, so that what a derivative holds for each window stays small.

A piece is some whole planes, or a band of one plane along its first axis. Either way it is one
stretch of memory in the input, and one in the pooled array.
"""

from typing import NamedTuple

from .axes import Axis, make_axis
from .portable import ceil_div, portable, remembered
from .windows import Window, planes_of


class Pieces(NamedTuple):
    window: Window
    total: int
    planes: int  # in a piece
    axis: int
    band: int  # windows along that axis


class Piece(NamedTuple):
    """Ranges count elements. No other piece has a window over the `owned` cells."""

    window: Window
    picks: tuple[int, int]
    cells: tuple[int, int]
    owned: tuple[int, int]


@portable
def _margin(axis: Axis) -> int:
    """The earlier windows that may reach a window's first cell."""
    return (axis.kernel - 1) * axis.dilation // axis.stride


@remembered
def cut(window: Window, most: int) -> Pieces:
    """Pieces of about `most` elements and windows together. Adaptive axes are not cut."""
    planes, number = planes_of(window), 0
    while number < 2 and window.axes[number].size == window.axes[number].windows == 1:
        number += 1
    axis, elements = window.axes[number], max((planes.cells + planes.picks) * planes.inner, 1)
    block, band = max(most // elements, 1), axis.windows
    if elements > most and axis.stride:
        band = max(axis.windows // ceil_div(elements, most), _margin(axis), 1)
    total = ceil_div(window.outer, block) * ceil_div(axis.windows, band)
    return Pieces(window, total, block, number, band)


@portable
def _band(axis: Axis, first: int, end: int, has_margin: bool) -> tuple[Axis, int, int, int, int]:
    """The axis of some windows, its first window and cell, and the cells that it owns."""
    low = max(first * axis.stride - axis.before, 0)
    high = axis.size if end == axis.windows else max(end * axis.stride - axis.before, 0)
    first = max(first - _margin(axis), 0) if has_margin else first
    start = first * axis.stride - axis.before
    reach = (end - 1) * axis.stride - axis.before + (axis.kernel - 1) * axis.dilation + 1
    stop, before = min(max(reach, high), axis.size), max(-start, 0)
    after = axis.after if stop == axis.size else 0
    band = make_axis(
        stop - start - before, end - first, axis.kernel, axis.stride, axis.dilation, before, after
    )
    return band, first, start + before, low, high


@remembered
def piece_of(pieces: Pieces, number: int, has_margin: bool) -> Piece:
    """With a margin, a piece has every window over the cells that it owns."""
    window, planes, axes = pieces.window, planes_of(pieces.window), pieces.window.axes
    axis = band = axes[pieces.axis]
    plane, first = divmod(number, ceil_div(axis.windows, pieces.band))
    plane, first = plane * pieces.planes, first * pieces.band
    count, start, low, high = min(pieces.planes, window.outer - plane), 0, 0, axis.size
    if pieces.band < axis.windows:
        band, first, start, low, high = _band(
            axis, first, min(first + pieces.band, axis.windows), has_margin
        )
    picks = planes.picks // axis.windows * window.inner
    cells = planes.cells // axis.size * window.inner
    first, base = plane * axis.windows + first, plane * axis.size
    axes = (
        band if pieces.axis == 0 else axes[0],
        band if pieces.axis == 1 else axes[1],
        band if pieces.axis == 2 else axes[2],
    )
    return Piece(
        Window(count, window.inner, axes),
        (first * picks, (first + count * band.windows) * picks),
        ((base + start) * cells, (base + start + count * band.size) * cells),
        ((base + low) * cells, (base + low + count * (high - low)) * cells),
    )
