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
    """Ranges count elements. Earlier pieces reach the first `shared` of its cells too."""

    window: Window
    picks: tuple[int, int]
    cells: tuple[int, int]
    shared: int


@portable
def _end_of(axis: Axis, windows: int) -> int:
    """Where the cells of the first so many windows end, with any gap before the next."""
    if windows in (0, axis.windows):
        return axis.size if windows else 0
    span = max((axis.kernel - 1) * axis.dilation + 1, axis.stride)
    return min((windows - 1) * axis.stride - axis.before + span, axis.size)


@remembered
def cut(window: Window, most: int) -> Pieces:
    """Pieces of about `most` picks. An adaptive axis is not cut, nor one where bands share more."""
    planes, number = planes_of(window), 0
    while number < 2 and window.axes[number].size == window.axes[number].windows == 1:
        number += 1
    axis, picks = window.axes[number], max(planes.picks * planes.inner, 1)
    shared = (axis.kernel - 1) * axis.dilation * (planes.cells // axis.size)
    block, band = max(most // picks, 1), axis.windows
    if axis.stride and shared < 2 * planes.picks:
        band = max(axis.windows // ceil_div(picks, most), 1)
    total = ceil_div(window.outer, block) * ceil_div(axis.windows, band)
    return Pieces(window, total, block, number, band)


@remembered
def piece_of(pieces: Pieces, number: int) -> Piece:
    window, planes, axes = pieces.window, planes_of(pieces.window), pieces.window.axes
    axis = band = axes[pieces.axis]
    plane, first = divmod(number, ceil_div(axis.windows, pieces.band))
    plane, first = plane * pieces.planes, first * pieces.band
    count, low = min(pieces.planes, window.outer - plane), max(first * axis.stride - axis.before, 0)
    if pieces.band < axis.windows:
        windows = min(pieces.band, axis.windows - first)
        size, before = _end_of(axis, first + windows) - low, low + axis.before - first * axis.stride
        after = axis.after if low + size == axis.size else 0
        band = make_axis(size, windows, axis.kernel, axis.stride, axis.dilation, before, after)
    picks = planes.picks // axis.windows * window.inner
    cells = planes.cells // axis.size * window.inner
    pick, cell = (plane * axis.windows + first) * picks, (plane * axis.size + low) * cells
    axes = (
        band if pieces.axis == 0 else axes[0],
        band if pieces.axis == 1 else axes[1],
        band if pieces.axis == 2 else axes[2],
    )
    return Piece(
        Window(count, window.inner, axes),
        (pick, pick + count * band.windows * picks),
        (cell, cell + count * band.size * cells),
        (_end_of(axis, first) - low) * cells,
    )
