"""The geometry of convolution and its transpose."""

from typing import Any, NamedTuple

from .arguments import Shape, Triple, bounded, entries_of, integer, per_axis, positive
from .axes import (
    Axes,
    Axis,
    Sliding,
    each_axis,
    fit,
    fit_axis,
    kernel_of,
    make_axis,
    padded_axis,
    resized,
    sizes_of,
    sliding,
    unfitted,
    windows_of,
    with_copies,
)
from .dtypes import Dtype
from .errors import bad_value
from .padding import modes_of
from .shapes import Frame, lifted, volume
from .windows import Planes, Window, check_output_size, unpadded_span

GENERAL, SEPARABLE, SPARSE = range(3)


class Filtering(NamedTuple):
    """How the host runs a bare filter whose values it has seen, and in which dtype.

    A float64 table then takes the place of the weight. If `SEPARABLE`, it has each axis's factor.
    If `SPARSE`, it has the weight, row and column of each of `taps`.
    """

    method: int
    work: Dtype
    taps: int = 0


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
    axes: Axes
    bare: bool = False  # every group shares one filter and one bias
    algorithm: str = "direct"
    of_integers: bool = False  # the cells are whole, even if they are held as floats
    has_last_weight: bool = False  # the weight that is read lies as `(filters, *kernel, channels)`
    open_axes: tuple[bool, ...] = (False,) * 3  # their padding holds no cells, if gaps are skipped
    filtering: Filtering | None = None

    def on_planes(self, outer: int, inner: int) -> "Conv":
        """For a bare filter, to which the planes after the spatial axes are groups."""
        return self._replace(batch=outer, groups=inner, channels_last=inner != 1)


def weight_steps(conv: Conv) -> tuple[int, int, Triple]:
    """From one filter to the next, one channel, and one tap along each axis."""
    _, down, across = kernel = kernel_of(conv.axes)
    tap, channel = (conv.channels, 1) if conv.has_last_weight else (1, volume(kernel))
    return conv.channels * volume(kernel), channel, (down * across * tap, across * tap, tap)


def _begin(
    frame: Frame, shape: Shape, weight: Shape, groups: Any, stride: Any, padding: Any, dilation: Any
) -> Sliding:
    """Check all that does not depend on the direction."""
    name, rank = frame.name, frame.rank
    groups = integer(name, "groups", groups)
    if len(weight) not in (rank, rank + 2):
        rule = "weight must have {} axes, or {} for a bare filter, got shape {}"
        bad_value(name, rule, rank + 2, rank, weight)
    if groups < 1:
        bad_value(name, "groups must be at least 1, got {}", groups)
    if len(weight) == rank and groups != 1:
        bad_value(name, "groups must be 1 for a bare filter, got {}", groups)
    if len(weight) > rank:
        if frame.axes is not None:
            rule = "axes needs a bare filter, of {} axes, got a weight of shape {}"
            bad_value(name, rule, rank, weight)
        if weight[0] % groups != 0:
            rule = "groups must divide the first axis of weight, got {} for shape {}"
            bad_value(name, rule, groups, weight)
        frame.images(shape)
    kernel = bounded(name, "the kernel size of weight", lifted(weight[-rank:]), rank, 1)
    return sliding(name, rank, kernel, positive(name, "stride", stride, rank), padding, dilation)


def _assemble(
    frame: Frame, shape: Shape, weight: Shape, groups: int, axes: Axes, transposed: bool
) -> tuple[Conv, Shape]:
    result = frame.with_sizes(shape, sizes_of(axes) if transposed else windows_of(axes))
    if len(weight) == frame.rank:
        outer, _, inner = frame.split(shape)
        return Conv(outer, inner, 1, 1, frame.channels_last or inner != 1, axes, bare=True), result
    (batch, found), channels, filters = frame.images(shape), weight[1], weight[0] // groups
    taken, given = (filters, channels) if transposed else (channels, filters)
    if found != groups * taken:
        rule = "x must have {} channels for a weight of shape {} and groups={}, got shape {}"
        rule += frame.hint(shape) if shape[-1] == groups * taken else ""
        bad_value(frame.name, rule, groups * taken, weight, groups, shape)
    conv = Conv(batch, groups, channels, filters, frame.channels_last, axes)
    return conv, frame.with_channels(result, groups * given)


def convolution(
    frame: Frame, shape: Shape, weight: Shape, groups: Any, padding_mode: Any, *window: Any
) -> tuple[Conv, Shape]:
    """The convolution of arrays of `shape` and `weight`, and its result's shape."""
    (name, rank, *_), slide = frame, _begin(frame, shape, weight, groups, *window)
    modes = entries_of(padding_mode)
    slide = slide._replace(modes=modes_of(name, rank, padding_mode, "zeros", None))
    axes = fit(name, rank, slide, frame.split(shape)[1], False, frame.hint(shape))
    conv, result = _assemble(frame, shape, weight, int(groups), axes, False)
    is_open = [False] * (3 - rank) + [mode is None for mode in modes] * (rank // len(modes))
    return conv._replace(open_axes=tuple(is_open)), result


def _transposed_axis(slide: Sliding, axis: int, windows: int, extra: int) -> Axis:
    if slide.same:
        return fit_axis(slide, axis, windows * slide.stride[axis], False)
    own = unfitted(slide, axis)
    return resized(own, unpadded_span(own, windows) + extra, windows)


def _output_padding(name: str, rank: int, slide: Sliding, value: Any) -> Triple:
    extra = bounded(
        name, "output_padding", per_axis(name, "output_padding", value, rank, 0), rank, 0
    )
    for axis in range(3):
        if slide.same and extra[axis]:
            rule = "output_padding must be 0 with 'same' padding, got {}"
            bad_value(name, rule, extra[-rank:])
        if extra[axis] >= max(slide.stride[axis], slide.dilation[axis]):
            rule = "output_padding must be below the stride {} or the dilation {}, got {}"
            stride, dilation = slide.stride[-rank:], slide.dilation[-rank:]
            bad_value(name, rule, stride, dilation, extra[-rank:])
    return extra


def transposed_convolution(
    frame: Frame, shape: Shape, weight: Shape, groups: Any, output_padding: Any, *window: Any
) -> tuple[Conv, Shape]:
    """As `convolution`, for the one whose input gradient is this transposed convolution."""
    (name, rank, *_), slide = frame, _begin(frame, shape, weight, groups, *window)
    extra, windows = _output_padding(name, rank, slide, output_padding), frame.split(shape)[1]
    axes = each_axis(lambda n: _transposed_axis(slide, n, windows[n], extra[n]), range(3))
    check_output_size(name, rank, sizes_of(axes))
    return _assemble(frame, shape, weight, int(groups), axes, True)


def bias_planes(conv: Conv, transposed: bool) -> Planes:
    """The result as `(outer, cells, inner)`, with one bias for each of its `cells`."""
    pixels = volume(sizes_of(conv.axes) if transposed else windows_of(conv.axes))
    channels = conv.groups * (conv.channels if transposed else conv.filters)
    if conv.bare:
        return Planes(1, conv.batch * channels * pixels, 0, 1)
    if conv.channels_last:
        return Planes(conv.batch * pixels, 1, 0, channels)
    return Planes(conv.batch, pixels, 0, channels)


def depthwise_window(conv: Conv) -> Window:
    """The window that has `conv`'s taps, on each of its input planes."""
    channels, last = conv.groups * conv.channels, conv.channels_last
    return Window(conv.batch * (1 if last else channels), channels if last else 1, conv.axes)


def on_padded(conv: Conv) -> Conv:
    """The same windows, over planes that already have the padding that repeats cells."""
    return conv._replace(axes=with_copies(conv.axes))


def on_places(conv: Conv) -> Conv:
    """Likewise with all padding. An axis that its taps mostly miss has just a place for each."""

    def compact(axis: Axis) -> Axis:
        places, padded = axis.windows * axis.kernel, padded_axis(axis)
        if axis.before + axis.after > axis.size and places < padded.size:
            return make_axis(places, axis.windows, axis.kernel, axis.kernel, 1, 0, 0)
        return padded

    return conv._replace(axes=each_axis(compact, conv.axes))
