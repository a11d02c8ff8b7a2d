"""The geometry of convolution and its transpose."""

from typing import Any, NamedTuple

from .arguments import EXPLICIT, Shape, Triple, bounded, choice, integer, per_axis, positive
from .axes import (
    Axes,
    Axis,
    Sliding,
    fit,
    fit_axis,
    kernel_of,
    make_axis,
    sizes_of,
    sliding,
    whole_axis,
    windows_of,
)
from .errors import Spatial, bad_value
from .padding import PADDING_MODES, ZEROS
from .portable import portable, remembered_after
from .shapes import channel_axis, product, spatial_sizes, split, volume, with_entry, with_spatial
from .windows import Planes, Window, check_output_size, spanned

ALGORITHMS = ("auto", "direct")


class Conv(NamedTuple):
    """Maps `groups * channels` planes of `sizes` to `groups * filters` planes of `windows`.

    The weight is `(groups * filters, channels, *kernel)`. A transposed convolution has the
    record of the convolution whose input gradient it is.
    """

    batch: int
    groups: int
    channels: int
    filters: int
    channels_last: bool
    bare: bool  # every group shares one filter and one bias
    direct: bool  # transforms are not allowed
    axes: Axes
    mode: int  # of the padding


@portable
def _is_bare(name: str, rank: int, weight: Shape, groups: int) -> bool:
    if len(weight) not in (rank, rank + 2):
        rule = "weight must have {} axes, or {} for a bare filter, got shape {}"
        bad_value(name, rule, rank + 2, rank, weight)
    if groups < 1:
        bad_value(name, "groups must be at least 1, got {}", groups)
    if len(weight) == rank and groups != 1:
        bad_value(name, "groups must be 1 for a bare filter, got {}", groups)
    if len(weight) > rank and weight[0] % groups != 0:
        bad_value(name, "groups must divide the first axis of weight, got {} for shape {}",
                  groups, weight)  # fmt: skip
    return len(weight) == rank


@portable
def _conv_sliding(
    name: str, rank: int, weight: Shape, stride: Any, padding: Any, dilation: Any
) -> Sliding:
    kernel = bounded(name, "the kernel size of weight", spatial_sizes(weight, rank, False), rank, 1)
    return sliding(name, rank, kernel, positive(name, "stride", stride, rank), padding, dilation)


@portable
def _assemble(
    name: str,
    rank: int,
    shape: Shape,
    weight: Shape,
    channels_last: bool,
    groups: int,
    direct: bool,
    axes: Axes,
    mode: int,
    transposed: bool,
) -> tuple[Conv, Shape]:
    last = bool(channels_last)
    result = with_spatial(shape, rank, last, sizes_of(axes) if transposed else windows_of(axes))
    if len(weight) == rank:
        outer, _, inner = split(name, shape, rank, last)
        return Conv(outer, inner, 1, 1, last, True, direct, axes, mode), result
    axis = channel_axis(name, shape, rank, last)
    channels, filters = product(weight, 1, 2), weight[0] // groups
    taken, given = (filters, channels) if transposed else (channels, filters)
    if shape[axis] != groups * taken:
        rule = "x must have {} channels for a weight of shape {} and groups={}, got shape {}"
        bad_value(name, rule, groups * taken, weight, groups, shape)
    batch = product(shape, 0, len(shape) - rank - 1)
    conv = Conv(batch, groups, channels, filters, last, False, direct, axes, mode)
    return conv, with_entry(result, axis, groups * given)


@remembered_after(4)
def convolution(
    name: str,
    rank: int,
    shape: Shape,
    weight: Shape,
    channels_last: bool,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: Any,
    padding_mode: Any,
    algorithm: Any,
) -> tuple[Conv, Shape]:
    """The convolution of arrays of `shape` and `weight`, and its result's shape."""
    count = integer(name, "groups", groups)
    if not _is_bare(name, rank, weight, count):
        channel_axis(name, shape, rank, channels_last)
    mode = choice(name, "padding_mode", padding_mode, PADDING_MODES)
    direct = choice(name, "algorithm", algorithm, ALGORITHMS) == 1
    slide = _conv_sliding(name, rank, weight, stride, padding, dilation)
    axes = fit(name, rank, slide, split(name, shape, rank, channels_last)[1], False)
    amount = 0
    for axis in axes:
        amount += axis.before + axis.after
    mode = mode if amount else ZEROS
    return _assemble(name, rank, shape, weight, channels_last, count, direct, axes, mode, False)


@portable
def _transposed_axis(slide: Sliding, axis: int, windows: int, extra: int) -> Axis:
    if slide.kind != EXPLICIT:
        return fit_axis(slide, axis, windows * slide.stride[axis], False)
    size = spanned(slide, axis, windows) + extra
    kernel, stride, dilation = slide.kernel[axis], slide.stride[axis], slide.dilation[axis]
    return make_axis(size, windows, kernel, stride, dilation, slide.before[axis], slide.after[axis])


@portable
def _output_padding(name: str, rank: int, slide: Sliding, value: Any) -> Triple:
    extra = bounded(
        name, "output_padding", per_axis(name, "output_padding", value, rank, 0), rank, 0
    )
    for axis in range(3):
        if slide.kind != EXPLICIT and extra[axis]:
            rule = "output_padding must be 0 with 'same' padding, got {}"
            bad_value(name, rule, Spatial(extra, rank))
        if extra[axis] >= max(slide.stride[axis], slide.dilation[axis]):
            rule = "output_padding must be below the stride {} or the dilation {}, got {}"
            stride, dilation = Spatial(slide.stride, rank), Spatial(slide.dilation, rank)
            bad_value(name, rule, stride, dilation, Spatial(extra, rank))
    return extra


@remembered_after(4)
def transposed_convolution(
    name: str,
    rank: int,
    shape: Shape,
    weight: Shape,
    channels_last: bool,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: Any,
    output_padding: Any,
    algorithm: Any,
) -> tuple[Conv, Shape]:
    """As `convolution`, for the one whose input gradient is this transposed convolution."""
    count = integer(name, "groups", groups)
    if not _is_bare(name, rank, weight, count):
        channel_axis(name, shape, rank, channels_last)
    direct = choice(name, "algorithm", algorithm, ALGORITHMS) == 1
    slide = _conv_sliding(name, rank, weight, stride, padding, dilation)
    extra = _output_padding(name, rank, slide, output_padding)
    windows = split(name, shape, rank, channels_last)[1]
    axes = (
        _transposed_axis(slide, 0, windows[0], extra[0]),
        _transposed_axis(slide, 1, windows[1], extra[1]),
        _transposed_axis(slide, 2, windows[2], extra[2]),
    )
    check_output_size(name, rank, sizes_of(axes))
    return _assemble(name, rank, shape, weight, channels_last, count, direct, axes, ZEROS, True)


@portable
def bias_planes(conv: Conv, transposed: bool) -> Planes:
    """The result as `(outer, cells, inner)`, with one bias for each of its `cells`."""
    pixels = volume(sizes_of(conv.axes) if transposed else windows_of(conv.axes))
    channels = conv.groups * (conv.channels if transposed else conv.filters)
    if conv.bare:
        return Planes(1, conv.batch * channels * pixels, 0, 1)
    if conv.channels_last:
        return Planes(conv.batch * pixels, 1, 0, channels)
    return Planes(conv.batch, pixels, 0, channels)


@portable
def padded_sizes(axes: Axes) -> Triple:
    deep, down, across = axes
    return (
        deep.before + deep.size + deep.after,
        down.before + down.size + down.after,
        across.before + across.size + across.after,
    )


@portable
def _padded_axis(axis: Axis, low: int, size: int) -> Axis:
    return make_axis(size, axis.windows, axis.kernel, axis.stride, axis.dilation, low, 0)


@portable
def depthwise_window(conv: Conv) -> Window:
    """The window that has `conv`'s taps, on each of its input planes."""
    channels, last = conv.groups * conv.channels, conv.channels_last
    return Window(conv.batch * (1 if last else channels), channels if last else 1, conv.axes)


@portable
def on_padded(conv: Conv, lows: Triple, sizes: Triple) -> Conv:
    """The same windows, over one box of planes that are already padded."""
    axes = (
        _padded_axis(conv.axes[0], lows[0], sizes[0]),
        _padded_axis(conv.axes[1], lows[1], sizes[1]),
        _padded_axis(conv.axes[2], lows[2], sizes[2]),
    )
    return Conv(
        conv.batch,
        conv.groups,
        conv.channels,
        conv.filters,
        conv.channels_last,
        conv.bare,
        conv.direct,
        axes,
        ZEROS,
    )


@portable
def through_patches(conv: Conv, batch: int) -> tuple[Conv, Conv]:
    """For some of its images: the unfolding of `x`, and the 1x1 convolution of those patches."""
    last, windows, unit = conv.channels_last, volume(windows_of(conv.axes)), whole_axis(1)
    depth = conv.channels * volume(kernel_of(conv.axes))
    axes = unit, unit, make_axis(windows, windows, 1, 1, 1, 0, 0)
    return (
        Conv(batch, conv.groups * conv.channels, 1, 1, last, False, True, conv.axes, ZEROS),
        Conv(batch, conv.groups, depth, conv.filters, last, False, True, axes, ZEROS),
    )


@portable
def depthwise(window: Window) -> Conv:
    """The convolution that has `window`'s taps, and filters each of its planes alone."""
    last = window.inner != 1
    batch, groups = (window.outer, window.inner) if last else (1, window.outer)
    return Conv(batch, groups, 1, 1, last, False, True, window.axes, ZEROS)
