"""The geometry of pooling and unpooling."""

from typing import Any, NamedTuple

from .arguments import Shape, Triple, entry_count, int_tuple, integer, per_axis, positive, sizes_or
from .axes import (
    Axes,
    Axis,
    Sliding,
    cells_in,
    each_axis,
    fit,
    fit_axis,
    make_axis,
    padded_taps,
    sizes_of,
    sliding,
    spanned,
    unfitted,
    windows_of,
)
from .errors import bad_value
from .padding import modes_of
from .rounding import ceil_div
from .shapes import Frame, volume


class Window(NamedTuple):
    """Pools `(outer, *sizes, inner)` to `(outer, *windows, inner)`."""

    outer: int
    inner: int
    axes: Axes

    @property
    def planes(self) -> "Planes":
        picks, cells = volume(windows_of(self.axes)), volume(sizes_of(self.axes))
        return Planes(self.outer, self.inner, picks, cells)

    def on_planes(self, outer: int, inner: int, first: int = 0) -> "Window":
        """The same windows on other planes, which follow `first` of its own."""
        return self._replace(outer=outer, inner=inner)


class Planes(NamedTuple):
    """Indices of shape `(outer, picks, inner)` into an array of shape `(outer, cells, inner)`."""

    outer: int
    inner: int
    picks: int
    cells: int


class Divisor(NamedTuple):
    """What a window's sum is divided by."""

    kind: int
    value: int


CELLS, PADDED, FIXED, UNDIVIDED = range(4)
BY_CELLS, BY_NOTHING = Divisor(CELLS, 1), Divisor(UNDIVIDED, 1)
_MOST_DIVISOR = 2**62


def divisor_of(name: str, count_include_pad: bool, divisor_override: Any) -> Divisor:
    if divisor_override is None:
        return Divisor(PADDED if count_include_pad else CELLS, 1)
    value = integer(name, "divisor_override", divisor_override)
    if value == 0 or abs(value) > _MOST_DIVISOR:
        bad_value(name, "divisor_override must be non-zero and at most 2**62, got {}", value)
    return Divisor(FIXED, value)


def common_divisor(axes: Axes, divisor: Divisor) -> int:
    """The divisor that every window has, if it fits an int64, or else 0."""
    if divisor.kind >= FIXED:
        return divisor.value
    common = 1
    for axis in axes:
        last = axis.windows - 1
        least = padded_taps(axis, last)
        if divisor.kind == CELLS:
            least = min(cells_in(axis, 0)[1], cells_in(axis, last)[1])
        common *= axis.kernel if least == axis.kernel and not axis.adaptive else 0
    return common if common <= _MOST_DIVISOR else 0


def pool_sliding(
    name: str, rank: int, kernel_size: Any, stride: Any, padding: Any, dilation: Any
) -> Sliding:
    kernel = positive(name, "kernel_size", kernel_size, rank)
    steps = positive(name, "stride", stride, rank) if entry_count(stride) else kernel
    return sliding(name, rank, kernel, steps, padding, dilation)


def _has_empty_window(axis: Axis) -> bool:
    # Only a dilation above the size lets inner windows step over the input. The cell that they
    # hold moves on until it leaves the input, and repeats within `size + 1` windows.
    suspects = min(axis.windows, axis.size + 1) if axis.dilation > axis.size else 1
    window, step = 0, axis.stride % axis.dilation
    while window < suspects:
        cell, taps = cells_in(axis, window)
        if taps < 1:
            return True
        window += ceil_div(axis.size - cell, step) if step else suspects
    return cells_in(axis, axis.windows - 1)[1] < 1


def pooling(
    frame: Frame,
    shape: Shape,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
    padding_mode: Any,
) -> tuple[Window, Shape]:
    """The window over an array of `shape`, and the pooled shape."""
    (name, rank, *_), (outer, sizes, inner) = frame, frame.split(shape)
    slide = pool_sliding(name, rank, kernel_size, stride, padding, dilation)
    slide = slide._replace(modes=modes_of(name, rank, padding_mode, None))
    axes = fit(name, rank, slide, sizes, ceil_mode, frame.hint(shape))
    for axis in axes:
        if not axis.mode and _has_empty_window(axis):
            rule = (
                "padding must leave an input cell in every window, got {} around an axis of "
                "size {} with kernel_size {} and dilation {}"
            )
            bad_value(name, rule, (axis.before, axis.after), axis.size, axis.kernel, axis.dilation)
    return Window(outer, inner, axes), frame.with_sizes(shape, windows_of(axes))


def _adaptive_axis(size: int, windows: int) -> Axis:
    if size % windows == 0:
        return make_axis(size, windows, size // windows, size // windows, 1, 0, 0)
    longest = min(ceil_div(size, windows) + 1, size)
    return make_axis(size, windows, longest, 0, 1, 0, 0)._replace(adaptive=True)


def check_output_size(name: str, rank: int, sizes: Triple) -> None:
    if min(sizes) < 1:
        rule = "the output size must be at least 1 on every axis, got {}"
        bad_value(name, rule, sizes[-rank:])


def adaptive_pooling(frame: Frame, shape: Shape, output_size: Any) -> tuple[Window, Shape]:
    """As `pooling`, for windows that divide each axis into `output_size` parts."""
    (name, rank, *_), (outer, sizes, inner) = frame, frame.split(shape)
    windows = sizes_or(name, output_size, rank, sizes)
    if min(windows) < 1:
        rule = "output_size must be at least 1 on every axis, got {}"
        bad_value(name, rule, windows[-rank:])
    axes = each_axis(_adaptive_axis, sizes, windows)
    return Window(outer, inner, axes), frame.with_sizes(shape, windows)


def unpadded_span(axis: Axis, windows: int) -> int:
    """The input cells that so many windows span exactly."""
    return spanned(axis, windows) - axis.before - axis.after


def _requested_sizes(frame: Frame, shape: Shape, output_size: Any) -> Triple:
    name, rank = frame.name, frame.rank
    if len(shape) == rank or entry_count(output_size) != len(shape):
        return per_axis(name, "output_size", output_size, rank, 1)
    whole = int_tuple(name, "output_size", output_size, shape)
    sizes = frame.sizes(whole)
    if whole != frame.with_sizes(shape, sizes):
        rule = "output_size must keep the axes of x that are not spatial, got {} for shape {}"
        bad_value(name, rule + frame.hint(shape), whole, shape)
    return sizes


def unpooling(
    frame: Frame,
    shape: Shape,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    output_size: Any,
) -> tuple[Window, Shape]:
    """The windows that gave a pooled array of `shape`, and the unpooled shape."""
    (name, rank, *_), (outer, windows, inner) = frame, frame.split(shape)
    slide = pool_sliding(name, rank, kernel_size, stride, padding, dilation)
    sizes = default = each_axis(lambda n: unpadded_span(unfitted(slide, n), windows[n]), range(3))
    if output_size is not None:
        sizes = _requested_sizes(frame, shape, output_size)
    elif slide.same:
        bad_value(name, "output_size is needed with 'same' padding, got None")
    check_output_size(name, rank, sizes)
    for axis in range(3):
        if slide.same:
            if fit_axis(slide, axis, sizes[axis], False).windows != windows[axis]:
                rule = "output_size must pool to {} with 'same' padding and stride {}, got {}"
                steps = slide.stride[-rank:]
                bad_value(name, rule, windows[-rank:], steps, sizes[-rank:])
        elif abs(sizes[axis] - default[axis]) >= slide.stride[axis]:
            rule = "output_size must differ from {} by less than the stride {}, got {}"
            steps = slide.stride[-rank:]
            bad_value(name, rule, default[-rank:], steps, sizes[-rank:])
    axes = each_axis(
        lambda n: fit_axis(slide, n, sizes[n], False)._replace(windows=windows[n]), range(3)
    )
    return Window(outer, inner, axes), frame.with_sizes(shape, sizes)
