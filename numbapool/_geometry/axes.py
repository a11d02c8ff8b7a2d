"""How a window moves along one axis."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias

from .._jit.compiler import inlined
from .arguments import Triple, bounded, padding_pairs, positive
from .errors import bad_value
from .padding import CIRCULAR, REFLECT, REPLICATE, SYMMETRIC, ZEROS, repeated_cell
from .rounding import ceil_div


class Axis(NamedTuple):
    """Tap `t` of window `i` is on cell `i * stride + t * dilation - before`.

    An `adaptive` axis has no stride, and `kernel` bounds the windows' length. Window `i` starts
    on cell `(lead + i * cells) // parts`; those three differ from 0, `size` and `windows` only in
    a cut of such an axis.
    """

    size: int
    windows: int
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    period: int  # taps this far apart fall on the same cells, `shift` windows apart
    shift: int
    inverse: int  # of `shift`, modulo `period`
    lead: int
    cells: int
    parts: int
    adaptive: bool = False
    mode: int = ZEROS  # of the padding, if there is any


Axes: TypeAlias = tuple[Axis, Axis, Axis]


class Sliding(NamedTuple):
    """A caller's window arguments, checked but not yet fitted to a size."""

    kernel: Triple
    stride: Triple
    dilation: Triple
    same: str | None  # the name of a padding that depends on the size
    before: Triple
    after: Triple
    modes: Triple = ZEROS, ZEROS, ZEROS


def sliding(
    name: str, rank: int, kernel: Triple, stride: Triple, padding: Any, dilation: Any
) -> Sliding:
    same, before, after = padding_pairs(name, padding, rank)
    steps = positive(name, "dilation", dilation, rank)
    if same == "full":
        same, before = None, each_axis(lambda taps, step: (taps - 1) * step, kernel, steps)
        after = before
    bounded(name, "padding", before, rank, 0)
    bounded(name, "padding", after, rank, 0)
    return Sliding(kernel, stride, steps, same, before, after)


def make_axis(
    size: int, windows: int, kernel: int, stride: int, dilation: int, before: int, after: int
) -> Axis:
    common = math.gcd(stride, dilation)
    period, shift = max(stride // common, 1), dilation // common
    inverse = pow(shift, -1, period)
    walk = size, windows, kernel, stride, dilation, before, after
    return Axis(*walk, period, shift, inverse, 0, size, windows)


@inlined
def extent(axis: Axis) -> int:
    """The cells from a window's first tap to its last."""
    return (axis.kernel - 1) * axis.dilation + 1


@inlined
def spanned(axis: Axis, windows: int) -> int:
    """Likewise for some neighbouring windows."""
    return (windows - 1) * axis.stride + extent(axis)


def unfitted(slide: Sliding, number: int) -> Axis:
    """One axis, as yet without cells or windows."""
    steps = slide.kernel[number], slide.stride[number], slide.dilation[number]
    return make_axis(0, 0, *steps, slide.before[number], slide.after[number])


def resized(axis: Axis, size: int, windows: int) -> Axis:
    return axis._replace(size=size, windows=windows, cells=size, parts=windows)


def fit_axis(slide: Sliding, number: int, size: int, ceil_mode: bool) -> Axis:
    """The windows that fit `size` cells. There may be fewer than one."""
    axis = unfitted(slide, number)
    if slide.same:
        total = max(spanned(axis, ceil_div(size, axis.stride)) - size, 0)
        before = total // 2 if slide.same == "same" else total - total // 2
        axis = axis._replace(before=before, after=total - before)
    room = size + axis.before + axis.after - extent(axis)
    windows = room // axis.stride + 1
    if ceil_mode and room % axis.stride != 0 and windows * axis.stride - axis.before < size:
        windows += 1
    mode = slide.modes[number] if axis.before + axis.after else ZEROS
    return resized(axis, size, windows)._replace(mode=mode)


def padded_axis(axis: Axis) -> Axis:
    """The same windows, over cells that are already padded."""
    size = axis.before + axis.size + axis.after
    return axis._replace(size=size, before=0, after=0, cells=size, mode=ZEROS)


def _period(axis: Axis) -> int | None:
    """Of the cells that its padding repeats."""
    periods = {REFLECT: max(2 * axis.size - 2, 1), SYMMETRIC: 2 * axis.size, CIRCULAR: axis.size}
    return periods.get(axis.mode)


def with_fewer_copies(axis: Axis) -> Axis:
    """A shorter kernel with the same winners: the first and the last tap on each cell stay."""
    kernel, before, after, dilation = axis.kernel, axis.before, axis.after, axis.dilation
    overhang = kernel - padded_taps(axis, axis.windows - 1)
    if period := _period(axis):
        turn = period // math.gcd(period, dilation)  # taps, until they are on the same cells again
        dropped = max((kernel - overhang - 1) // turn - 2, 0) * turn
        if dropped:
            before, after = before % period, after + before - before % period
            kernel, after = kernel - dropped, after - dropped * dilation
    elif axis.mode == REPLICATE:
        on_first = (before - (axis.windows - 1) * axis.stride) // dilation + 1  # in every window
        dropped = max(min(on_first, kernel - overhang) - 1, 0)
        kernel, before = kernel - dropped, before - dropped * dilation
        on_last = kernel - overhang - ceil_div(axis.size - 1 + before, dilation)
        dropped = max(on_last - 1, 0)
        kernel, after = kernel - dropped, after - dropped * dilation
    if kernel == axis.kernel:
        return axis
    made = make_axis(axis.size, axis.windows, kernel, axis.stride, dilation, before, after)
    return made._replace(mode=axis.mode)


def within_period(axis: Axis) -> Axis:
    """The same cells under every tap, with less padding if that repeats them periodically."""
    period = _period(axis)
    if period is None or padded_taps(axis, axis.windows - 1) < axis.kernel:
        return axis
    stride, dilation = ((step - 1) % period + 1 for step in (axis.stride, axis.dilation))
    before = axis.before % period
    made = make_axis(axis.size, axis.windows, axis.kernel, stride, dilation, before, 0)
    after = max(spanned(made, axis.windows) - before - axis.size, 0)
    return made._replace(after=after, mode=axis.mode)


def with_copies(axes: Axes) -> Axes:
    """`padded_axis`, for those whose padding repeats cells."""
    return each_axis(lambda axis: padded_axis(axis) if axis.mode else axis, axes)


def only_copies(axes: Axes) -> Axes:
    """Without the padding that `with_copies` leaves."""
    return each_axis(lambda axis: axis if axis.mode else axis._replace(before=0, after=0), axes)


def each_axis(function: Callable[..., Any], *columns: Iterable[Any]) -> Any:
    return tuple(map(function, *columns))


def fit(
    name: str, rank: int, slide: Sliding, sizes: Triple, ceil_mode: bool, hint: str = ""
) -> Axes:
    axes = each_axis(lambda n: fit_axis(slide, n, sizes[n], ceil_mode), range(3))
    if min(windows_of(axes)) < 1:
        rule = "a kernel of size {} with dilation {} must fit the padded input, got size {}" + hint
        bad_value(name, rule, slide.kernel[-rank:], slide.dilation[-rank:], sizes[-rank:])
    return axes


@inlined
def sizes_of(axes: Axes) -> Triple:
    return axes[0].size, axes[1].size, axes[2].size


def windows_of(axes: Axes) -> Triple:
    return axes[0].windows, axes[1].windows, axes[2].windows


def kernel_of(axes: Axes) -> Triple:
    return axes[0].kernel, axes[1].kernel, axes[2].kernel


def shrinking_of(axes: Axes) -> int:
    """A power of two. No window's sum overflows if its finite cells are divided by it."""
    return 1 << min((math.prod(kernel_of(axes)) - 1).bit_length(), 62)


@inlined
def cells_in(axis: Axis, window: int) -> tuple[int, int]:
    """The first input cell of a window, and how many it holds, `dilation` apart."""
    if axis.adaptive:
        start = axis.lead + window * axis.cells
        first = start // axis.parts
        return first, ceil_div(start + axis.cells, axis.parts) - first
    first, taps = window * axis.stride - axis.before, axis.kernel
    if first < 0:
        skipped = ceil_div(-first, axis.dilation)
        first, taps = first + skipped * axis.dilation, taps - skipped
    if first + (taps - 1) * axis.dilation >= axis.size:
        taps = ceil_div(axis.size - first, axis.dilation)
    return first, taps


@inlined
def windows_over(axis: Axis, cell: int) -> tuple[int, int]:
    """The first window that holds a cell, and how many do, `shift` apart."""
    if axis.adaptive:
        start = cell * axis.parts - axis.lead
        first = max(start, 0) // axis.cells
        return first, min(ceil_div(start + axis.parts, axis.cells), axis.windows) - first
    place = cell + axis.before
    if axis.dilation == 1:
        first = max(place - axis.kernel + axis.stride, 0) // axis.stride
        return first, max(min(place // axis.stride + 1, axis.windows) - first, 0)
    common = axis.dilation // axis.shift
    tap = place // common % axis.period * axis.inverse % axis.period
    if place % common != 0 or tap >= axis.kernel:
        return 0, 0
    last = (place - tap * axis.dilation) // axis.stride
    skipped = max(ceil_div(last - axis.windows + 1, axis.shift), 0)
    reached = min((axis.kernel - 1 - tap) // axis.period, last // axis.shift)
    if reached < skipped:
        return 0, 0
    return last - reached * axis.shift, reached - skipped + 1


@inlined
def padded_taps(axis: Axis, window: int) -> int:
    """The taps of a window on input or declared padding: all but the `ceil_mode` overhang."""
    if axis.adaptive:
        return cells_in(axis, window)[1]
    room = axis.size + axis.before + axis.after - window * axis.stride
    return min(axis.kernel, ceil_div(room, axis.dilation))


@inlined
def cell_at(axis: Axis, place: int) -> int:
    """-1 for padding that repeats nothing, and for the overhang."""
    return repeated_cell(place, axis.size, axis.mode) if place < axis.size + axis.after else -1


def is_covered(axis: Axis) -> bool:
    """Whether every tap of every window is on a cell, or on a copy of one."""
    end = spanned(axis, axis.windows) - axis.before
    return end <= axis.size + axis.after if axis.mode else axis.before == 0 and end <= axis.size


def without_padding(axis: Axis, windows: int) -> Axis:
    """Some of its windows, over just as many cells as they span."""
    return make_axis(spanned(axis, windows), windows, axis.kernel, axis.stride, axis.dilation, 0, 0)


def overlap(axis: Axis) -> int:
    """An upper bound on the windows that hold one cell."""
    if axis.adaptive:
        return ceil_div(axis.parts, axis.cells) + 1
    copies = ceil_div(axis.before, axis.stride) + ceil_div(axis.after, axis.stride)
    return min(ceil_div(axis.kernel, axis.period) + copies * bool(axis.mode), axis.windows)


def whole_axis(size: int) -> Axis:
    """One window over all of `size` cells."""
    return make_axis(size, 1, size, size, 1, 0, 0)


def _is_whole(axis: Axis) -> bool:
    return (axis.windows, axis.kernel, axis.dilation, axis.before) == (1, axis.size, 1, 0)


def joined(axes: Axes, most: int) -> Axes:
    """Join the last axes into one, of at most `most` cells, where one window covers them whole."""
    for _ in range(2):
        if _is_whole(axes[1]) and _is_whole(axes[2]) and axes[1].size * axes[2].size <= most:
            axes = whole_axis(1), axes[0], whole_axis(axes[1].size * axes[2].size)
    return axes


def side_by_side(axis: Axis) -> bool:
    """Whether the windows tile the axis from its first cell on, but for a remainder."""
    is_dense = (axis.kernel, axis.dilation, axis.before) == (axis.stride, 1, 0)
    return is_dense and axis.windows * axis.kernel <= axis.size


def consecutive_cells(axes: Axes) -> int:
    """The cells of a window, if the windows are consecutive runs of memory, or else 0."""
    cells, is_cut = 1, False
    for axis in axes[2], axes[1], axes[0]:
        tiles = _is_whole(axis) or (side_by_side(axis) and axis.windows * axis.kernel == axis.size)
        if not tiles or (is_cut and axis.kernel > 1):
            return 0
        cells, is_cut = cells * axis.kernel, is_cut or axis.windows > 1
    return cells


def _flipped(axis: Axis) -> Axis:
    before = extent(axis) - 1 - axis.before
    return make_axis(axis.windows, axis.size, axis.kernel, 1, axis.dilation, before, 0)


def flipped(axes: Axes) -> Axes:
    """For windows at stride 1: each cell's window over the windows that hold it."""
    return each_axis(_flipped, axes)


def most_windows(axes: Axes) -> int:
    return overlap(axes[0]) * overlap(axes[1]) * overlap(axes[2])
