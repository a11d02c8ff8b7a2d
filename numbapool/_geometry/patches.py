"""The geometry of `unfold` and `fold`: that of a depthwise convolution, without the sum."""

from typing import Any

from .arguments import Shape, Triple, per_axis, positive
from .axes import Axes, fit, kernel_of, sliding, windows_of
from .convolution import Conv
from .errors import bad_value
from .padding import ZEROS
from .portable import portable, remembered_after
from .shapes import (
    channel_axis,
    flattened,
    product,
    split,
    unflattened,
    volume,
    with_entry,
    with_spatial,
)
from .windows import check_output_size


@portable
def _patch_axes(
    name: str, rank: int, sizes: Triple, kernel_size: Any, dilation: Any, padding: Any, stride: Any
) -> Axes:
    kernel = positive(name, "kernel_size", kernel_size, rank)
    slide = sliding(name, rank, kernel, positive(name, "stride", stride, rank), padding, dilation)
    return fit(name, rank, slide, sizes, False)


@remembered_after(3)
def unfolding(
    name: str,
    spatial: Shape,
    shape: Shape,
    channels_last: bool,
    kernel_size: Any,
    dilation: Any,
    padding: Any,
    stride: Any,
) -> tuple[Conv, Shape]:
    """The patches of an array of `shape`, and their shape. `spatial` has one entry an axis."""
    rank, last = len(spatial), bool(channels_last)
    channels = shape[channel_axis(name, shape, rank, last)]
    sizes = split(name, shape, rank, last)[1]
    axes = _patch_axes(name, rank, sizes, kernel_size, dilation, padding, stride)
    conv = Conv(
        product(shape, 0, len(shape) - rank - 1), channels, 1, 1, last, False, True, axes, ZEROS
    )
    values, patches = channels * volume(kernel_of(axes)), volume(windows_of(axes))
    rows, columns = (patches, values) if last else (values, patches)
    return conv, flattened(shape, spatial, rows, columns)


@remembered_after(3)
def folding(
    name: str,
    spatial: Shape,
    shape: Shape,
    channels_last: bool,
    output_size: Any,
    kernel_size: Any,
    dilation: Any,
    padding: Any,
    stride: Any,
) -> tuple[Conv, Shape]:
    """The patches that an array of `shape` holds, and the shape they add up to."""
    rank, last = len(spatial), bool(channels_last)
    if len(shape) < 2:
        bad_value(name, "x must have at least {} axes, got shape {}", 2, shape)
    sizes = per_axis(name, "output_size", output_size, rank, 1)
    check_output_size(name, rank, sizes)
    axes = _patch_axes(name, rank, sizes, kernel_size, dilation, padding, stride)
    rows, columns = shape[len(shape) - 2], shape[len(shape) - 1]
    patches, values = (rows, columns) if last else (columns, rows)
    taps, expected = volume(kernel_of(axes)), volume(windows_of(axes))
    if patches != expected or values % taps != 0:
        rule = "x must hold {} patches of a multiple of {} values, got shape {}"
        bad_value(name, rule, expected, taps, shape)
    result = with_spatial(unflattened(shape, spatial), rank, last, sizes)
    result = with_entry(result, channel_axis(name, result, rank, last), values // taps)
    batch = product(shape, 0, len(shape) - 2)
    return Conv(batch, values // taps, 1, 1, last, False, True, axes, ZEROS), result
