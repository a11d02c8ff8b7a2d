"""Cut an axis between its windows. Only this file works out which cells belong to which windows."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from .axes import Axis, cells_in, extent, make_axis, spanned, whole_axis
from .padding import CIRCULAR, ZEROS
from .resizing import Scale, cells_of
from .rounding import ceil_div


class Cut(NamedTuple):
    """Some windows of an axis, and the cells under them. Without windows, both are the same.

    The cuts of an axis have every cell between them, and neighbours may share some. `cells` goes
    past an end of the axis only where the padding wraps around.
    """

    windows: range
    cells: range
    axis: Any = None  # just these windows, over just these cells


def cells_under(axis: Axis, windows: range) -> range:
    """From the first tap of the first window to the last of the last, be they on padding."""
    if axis.adaptive:
        return range(cells_in(axis, windows[0])[0], sum(cells_in(axis, windows[-1])))
    first = windows.start * axis.stride - axis.before
    return range(first, first + spanned(axis, len(windows)))


def windows_on(axis: Axis, cells: range) -> range:
    """The sliding windows that reach some cells; or if none does, the nearest one."""
    first = ceil_div(cells.start + axis.before - extent(axis) + 1, axis.stride)
    first = min(max(first, 0), axis.windows - 1)
    end = min(ceil_div(cells.stop + axis.before, axis.stride), axis.windows)
    return range(first, max(end, first + 1))


def _cut(axis: Axis, windows: range) -> Cut:
    if len(windows) == axis.windows:
        return Cut(windows, range(axis.size), axis)
    under, is_last = cells_under(axis, windows), windows.stop == axis.windows
    if axis.adaptive:
        lead = (axis.lead + windows.start * axis.cells) % axis.parts
        return Cut(windows, under, axis._replace(size=len(under), windows=len(windows), lead=lead))
    # It also takes any cells that no window holds, up to where the next cut starts.
    end = axis.size if is_last else windows.stop * axis.stride - axis.before
    end = min(max(under.stop, end), axis.size + axis.after)
    cells = range(under.start, end)
    if axis.mode != CIRCULAR:
        cells = range(max(under.start, 0), min(end, axis.size))
    before, after = cells.start - under.start, end - cells.stop
    own = make_axis(
        len(cells), len(windows), axis.kernel, axis.stride, axis.dilation, before, after
    )
    return Cut(windows, cells, own._replace(mode=axis.mode if before + after else ZEROS))


def _resized_cut(scale: Scale, windows: range) -> Cut:
    """It also takes the cells that no result does, up to where the next cut starts."""
    under, rest = cells_of(scale, windows), range(windows.stop, scale.windows)
    end = max(under.stop, cells_of(scale, rest).start) if rest else scale.size
    cells = windows if scale.is_identity else range(under.start if windows.start else 0, end)
    firsts = {"first_cell": cells.start, "first_window": windows.start}
    return Cut(windows, cells, scale._replace(size=len(cells), windows=len(windows), **firsts))


def _may_start_at(axis: Axis, window: int) -> bool:
    """The cuts on both sides need a cell, and also all those that their padding repeats."""
    if not 0 < window < axis.windows or (axis.mode and axis.before + axis.after > axis.size):
        return False
    least, most = (axis.before + 1, axis.size - axis.after - 1) if axis.mode else (0, axis.size)
    earlier, later = range(window), range(window, axis.windows)
    return cells_under(axis, earlier).stop > least and cells_under(axis, later).start < most


def plain_cuts(edges: Iterable[int]) -> list[Cut]:
    """Of an axis without windows. Here and below, `edges` include both ends."""
    return [Cut(range(*pair), range(*pair)) for pair in itertools.pairwise(edges)]


def cuts_at_windows(axis: Axis | Scale, starts: Iterable[int]) -> list[Cut]:
    """Cuts that start at as many of these windows as may be."""
    if isinstance(axis, Scale):
        edges = sorted({0, axis.windows, *starts})
        return [_resized_cut(axis, range(*pair)) for pair in itertools.pairwise(edges)]
    edges = sorted({0, axis.windows, *(n for n in starts if _may_start_at(axis, n))})
    return [_cut(axis, range(*pair)) for pair in itertools.pairwise(edges)]


def cuts_near_cells(axis: Axis | Scale, edges: Sequence[int]) -> list[Cut]:
    """Cuts of the windows that lie about between some cells."""
    if axis.windows == axis.size:
        return cuts_at_windows(axis, edges)
    if isinstance(axis, Scale) or axis.adaptive:
        return cuts_at_windows(axis, (ceil_div(e * axis.windows, axis.size) for e in edges))
    lead = max(axis.before - (extent(axis) - 1) // 2, 0)
    return cuts_at_windows(axis, (ceil_div(e + lead, axis.stride) for e in edges[1:]))


def cuts_through_windows(axis: Axis, edges: Sequence[int]) -> list[Cut]:
    """For sums, whose parts add up: each window apart, and cut at every edge inside it."""
    cuts = []
    for window in range(axis.windows):
        cells = cells_under(axis, own := range(window, window + 1))
        inner = cells.start, *(edge for edge in edges if edge in cells[1:]), cells.stop
        cuts += [Cut(own, range(a, b), whole_axis(b - a)) for a, b in itertools.pairwise(inner)]
    return cuts


def runs_of(cells: range, size: int) -> list[range]:
    """Cells that may wrap around, as runs that are all on the axis."""
    edges = cells.start, *(n for n in (0, size) if n in cells[1:]), cells.stop
    pairs = itertools.pairwise(edges)
    return [range(a % size, a % size + b - a) for a, b in pairs] if size else [cells]
