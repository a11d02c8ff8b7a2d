"""Cut a pooling into smaller ones, so that what a derivative holds for each window stays small.

A piece is some whole planes, or a band of one plane along its first axis. Either way it is one
stretch of memory in the input, and one in the pooled array.
"""

from typing import NamedTuple

from .axes import Axis, adaptive_band, cells_in, make_axis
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
    if axis.stride == 0:
        return ceil_div(windows * axis.size, axis.windows)
    span = max((axis.kernel - 1) * axis.dilation + 1, axis.stride)
    return min((windows - 1) * axis.stride - axis.before + span, axis.size)


@portable
def _band(axis: Axis, first: int, windows: int) -> tuple[Axis, int]:
    """Some windows as an axis of their own, and its first cell."""
    if windows == axis.windows:
        return axis, 0
    if axis.stride == 0:
        return adaptive_band(axis, first, windows), cells_in(axis, first)[0]
    low = max(first * axis.stride - axis.before, 0)
    size, before = _end_of(axis, first + windows) - low, low + axis.before - first * axis.stride
    after = axis.after if low + size == axis.size else 0
    return make_axis(size, windows, axis.kernel, axis.stride, axis.dilation, before, after), low


@remembered
def cut(window: Window, most: int, counts_cells: bool) -> Pieces:
    """Pieces of about `most` picks, and as few cells if asked.

    A plane stays whole if its bands would share more than that saves.
    """
    planes, number = planes_of(window), 0
    while number < 2 and window.axes[number].size == window.axes[number].windows == 1:
        number += 1
    axis, held = window.axes[number], max(planes.picks, planes.cells if counts_cells else 0)
    shared = (axis.kernel - 1) * axis.dilation + 1 - axis.stride if axis.stride else 1
    elements = max(held * planes.inner, 1)
    block, band = max(most // elements, 1), axis.windows
    if shared * (planes.cells // axis.size) < 2 * held:
        band = max(axis.windows // ceil_div(elements, most), 1)
    total = ceil_div(window.outer, block) * ceil_div(axis.windows, band)
    return Pieces(window, total, block, number, band)


@remembered
def piece_of(pieces: Pieces, number: int) -> Piece:
    window, planes, axes = pieces.window, planes_of(pieces.window), pieces.window.axes
    axis = axes[pieces.axis]
    plane, first = divmod(number, ceil_div(axis.windows, pieces.band))
    plane, first = plane * pieces.planes, first * pieces.band
    count = min(pieces.planes, window.outer - plane)
    band, low = _band(axis, first, min(pieces.band, axis.windows - first))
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
