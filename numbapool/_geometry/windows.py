"""The geometry of pooling and unpooling."""

from typing import Any, NamedTuple

from .arguments import (
    EXPLICIT,
    Shape,
    Triple,
    entry_count,
    int_tuple,
    integer,
    per_axis,
    positive,
    sizes_or,
)
from .axes import (
    Axes,
    Axis,
    Sliding,
    cells_in,
    extent,
    fit,
    fit_axis,
    make_axis,
    padded_taps,
    sizes_of,
    sliding,
    windows_of,
)
from .errors import Spatial, bad_value
from .portable import ceil_div, portable, remembered_after
from .shapes import spatial_sizes, split, volume, with_spatial


class Window(NamedTuple):
    """Pools `(outer, *sizes, inner)` to `(outer, *windows, inner)`."""

    outer: int
    inner: int
    axes: Axes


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


@portable
def divisor_of(name: str, count_include_pad: bool, divisor_override: Any) -> Divisor:
    if divisor_override is None:
        return Divisor(PADDED if count_include_pad else CELLS, 1)
    value = integer(name, "divisor_override", divisor_override)
    if value == 0 or abs(value) > 2**62:
        bad_value(name, "divisor_override must be non-zero and at most 2**62, got {}", value)
    return Divisor(FIXED, value)


@portable
def common_divisor(axes: Axes, divisor: Divisor) -> int:
    """The divisor that every window has, or 0."""
    if divisor.kind >= FIXED:
        return divisor.value
    common = 1
    for axis in axes:
        last = axis.windows - 1
        least = padded_taps(axis, last)
        if divisor.kind == CELLS:
            least = min(cells_in(axis, 0)[1], cells_in(axis, last)[1])
        common *= axis.kernel if axis.stride and least == axis.kernel else 0
    return common


@portable
def planes_of(window: Window) -> Planes:
    picks, cells = volume(windows_of(window.axes)), volume(sizes_of(window.axes))
    return Planes(window.outer, window.inner, picks, cells)


@portable
def pool_sliding(
    name: str, rank: int, kernel_size: Any, stride: Any, padding: Any, dilation: Any
) -> Sliding:
    kernel = positive(name, "kernel_size", kernel_size, rank)
    steps = positive(name, "stride", stride, rank) if entry_count(stride) else kernel
    return sliding(name, rank, kernel, steps, padding, dilation)


@portable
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


@remembered_after(3)
def pooling(
    name: str,
    rank: int,
    shape: Shape,
    channels_last: bool,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    ceil_mode: bool,
) -> tuple[Window, Shape]:
    """The window over an array of `shape`, and the pooled shape."""
    outer, sizes, inner = split(name, shape, rank, channels_last)
    slide = pool_sliding(name, rank, kernel_size, stride, padding, dilation)
    axes = fit(name, rank, slide, sizes, ceil_mode)
    for axis in axes:
        if _has_empty_window(axis):
            rule = (
                "padding must leave an input cell in every window, got {} around an axis of "
                "size {} with kernel_size {} and dilation {}"
            )
            bad_value(name, rule, (axis.before, axis.after), axis.size, axis.kernel, axis.dilation)
    return Window(outer, inner, axes), with_spatial(shape, rank, channels_last, windows_of(axes))


@portable
def _adaptive_axis(size: int, windows: int) -> Axis:
    if size % windows == 0:
        return make_axis(size, windows, size // windows, size // windows, 1, 0, 0)
    return make_axis(size, windows, min(ceil_div(size, windows) + 1, size), 0, 1, 0, 0)


@portable
def check_output_size(name: str, rank: int, sizes: Triple) -> None:
    if min(sizes) < 1:
        rule = "the output size must be at least 1 on every axis, got {}"
        bad_value(name, rule, Spatial(sizes, rank))


@remembered_after(3)
def adaptive_pooling(
    name: str, rank: int, shape: Shape, channels_last: bool, output_size: Any
) -> tuple[Window, Shape]:
    """As `pooling`, for windows that divide each axis into `output_size` parts."""
    outer, sizes, inner = split(name, shape, rank, channels_last)
    windows = sizes_or(name, output_size, rank, sizes)
    if min(windows) < 1:
        rule = "output_size must be at least 1 on every axis, got {}"
        bad_value(name, rule, Spatial(windows, rank))
    axes = (
        _adaptive_axis(sizes[0], windows[0]),
        _adaptive_axis(sizes[1], windows[1]),
        _adaptive_axis(sizes[2], windows[2]),
    )
    return Window(outer, inner, axes), with_spatial(shape, rank, channels_last, windows)


@portable
def spanned(slide: Sliding, axis: int, windows: int) -> int:
    """The input cells that `windows` windows span exactly."""
    padding = slide.before[axis] + slide.after[axis]
    return (windows - 1) * slide.stride[axis] + extent(slide, axis) - padding


@portable
def _requested_sizes(
    name: str, rank: int, shape: Shape, channels_last: bool, output_size: Any
) -> Triple:
    if len(shape) == rank or entry_count(output_size) != len(shape):
        return per_axis(name, "output_size", output_size, rank, 1)
    whole = int_tuple(name, "output_size", output_size, shape)
    sizes = spatial_sizes(whole, rank, channels_last)
    if whole != with_spatial(shape, rank, channels_last, sizes):
        rule = "output_size must keep the axes of x that are not spatial, got {} for shape {}"
        bad_value(name, rule, whole, shape)
    return sizes


@remembered_after(3)
def unpooling(
    name: str,
    rank: int,
    shape: Shape,
    channels_last: bool,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    output_size: Any,
) -> tuple[Planes, Shape]:
    """Where the indices of a pooled array of `shape` point, and the unpooled shape."""
    outer, windows, inner = split(name, shape, rank, channels_last)
    slide = pool_sliding(name, rank, kernel_size, stride, padding, dilation)
    default = (
        spanned(slide, 0, windows[0]),
        spanned(slide, 1, windows[1]),
        spanned(slide, 2, windows[2]),
    )
    sizes = default
    if output_size is not None:
        sizes = _requested_sizes(name, rank, shape, channels_last, output_size)
    elif slide.kind != EXPLICIT:
        bad_value(name, "output_size is needed with 'same' padding, got None")
    check_output_size(name, rank, sizes)
    for axis in range(3):
        if slide.kind != EXPLICIT:
            if fit_axis(slide, axis, sizes[axis], False).windows != windows[axis]:
                rule = "output_size must pool to {} with 'same' padding and stride {}, got {}"
                steps = Spatial(slide.stride, rank)
                bad_value(name, rule, Spatial(windows, rank), steps, Spatial(sizes, rank))
        elif abs(sizes[axis] - default[axis]) >= slide.stride[axis]:
            rule = "output_size must differ from {} by less than the stride {}, got {}"
            steps = Spatial(slide.stride, rank)
            bad_value(name, rule, Spatial(default, rank), steps, Spatial(sizes, rank))
    planes = Planes(outer, inner, volume(windows), volume(sizes))
    return planes, with_spatial(shape, rank, channels_last, sizes)
