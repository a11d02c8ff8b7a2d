"""Cut a pooling into smaller ones, so that what a derivative holds for each window stays small.

A piece is some whole planes, or a band of one plane along its first axis. Either way it is one
stretch of memory in the input, and one in the pooled array.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from .axes import Axis, adaptive_band, cells_in, make_axis
from .rounding import ceil_div
from .windows import Window


class Piece(NamedTuple):
    """Ranges count elements. Earlier pieces reach the first `shared` of its cells too."""

    window: Any
    picks: tuple[int, int]
    cells: tuple[int, int]
    shared: int

    @property
    def pooled(self) -> tuple[int]:
        return (self.picks[1] - self.picks[0],)


def _end_of(axis: Axis, windows: int) -> int:
    """Where the cells of the first so many windows end, with any gap before the next."""
    if windows in (0, axis.windows):
        return axis.size if windows else 0
    if axis.adaptive:
        return ceil_div(axis.lead + windows * axis.cells, axis.parts)
    span = max((axis.kernel - 1) * axis.dilation + 1, axis.stride)
    return min((windows - 1) * axis.stride - axis.before + span, axis.size)


def _band(axis: Axis, first: int, windows: int) -> tuple[Axis, int]:
    """Some windows as an axis of their own, and its first cell."""
    if windows == axis.windows:
        return axis, 0
    if axis.adaptive:
        return adaptive_band(axis, first, windows), cells_in(axis, first)[0]
    low = max(first * axis.stride - axis.before, 0)
    size, before = _end_of(axis, first + windows) - low, low + axis.before - first * axis.stride
    after = axis.after if low + size == axis.size else 0
    return make_axis(size, windows, axis.kernel, axis.stride, axis.dilation, before, after), low


def cut(window: Window, most: int, counts_cells: bool) -> Iterator[Piece]:
    """Pieces of about `most` picks, and as few cells if asked.

    A plane stays whole if its bands would share more than that saves, and a band is at least a
    quarter as long as what it shares, so that few cells are visited many times.
    """
    planes, number = window.planes, 0
    while number < 2 and window.axes[number].size == window.axes[number].windows == 1:
        number += 1
    axis, held = window.axes[number], max(planes.picks, planes.cells if counts_cells else 0)
    shared = (axis.kernel - 1) * axis.dilation + 1 - axis.stride if not axis.adaptive else 1
    elements = max(held * planes.inner, 1)
    block, band = max(most // elements, 1), axis.windows
    if shared * (planes.cells // axis.size) < 2 * held:
        band = max(axis.windows // ceil_div(elements, most), shared // 4 // max(axis.stride, 1), 1)
    for plane in range(0, window.outer if window.inner else 0, block):
        for first in range(0, axis.windows, band):
            count, windows = min(block, window.outer - plane), min(band, axis.windows - first)
            yield _piece(window, number, plane, count, first, windows)


def _piece(window: Window, number: int, plane: int, count: int, first: int, windows: int) -> Piece:
    planes, axis = window.planes, window.axes[number]
    band, low = _band(axis, first, windows)
    picks = planes.picks // axis.windows * window.inner
    cells = planes.cells // axis.size * window.inner
    pick, cell = (plane * axis.windows + first) * picks, (plane * axis.size + low) * cells
    axes: Any = (*window.axes[:number], band, *window.axes[number + 1 :])
    return Piece(
        Window(count, window.inner, axes),
        (pick, pick + count * band.windows * picks),
        (cell, cell + count * band.size * cells),
        (_end_of(axis, first) - low) * cells,
    )
