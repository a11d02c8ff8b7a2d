"""The geometry of `unfold` and `fold`: that of a depthwise convolution, without the sum."""

import math
from typing import Any

from .arguments import Shape, Triple, per_axis, positive
from .axes import Axes, fit, kernel_of, sliding, windows_of
from .convolution import Conv
from .errors import bad_value
from .shapes import Frame, volume
from .windows import check_output_size


def _patch_axes(
    frame: Frame,
    sizes: Triple,
    hint: str,
    kernel_size: Any,
    dilation: Any,
    padding: Any,
    stride: Any,
) -> Axes:
    name, rank = frame.name, frame.rank
    kernel = positive(name, "kernel_size", kernel_size, rank)
    slide = sliding(name, rank, kernel, positive(name, "stride", stride, rank), padding, dilation)
    return fit(name, rank, slide, sizes, False, hint)


def unfolding(frame: Frame, shape: Shape, *window: Any) -> tuple[Conv, Shape]:
    """The patches of an array of `shape`, and their shape."""
    (batch, channels), last = frame.images(shape), frame.channels_last
    axes = _patch_axes(frame, frame.split(shape)[1], frame.hint(shape), *window)
    both = channels * volume(kernel_of(axes)), volume(windows_of(axes))
    conv = Conv(batch, channels, 1, 1, last, axes)
    return conv, (*shape[: -frame.rank - 1], *(both[::-1] if last else both))


def folding(frame: Frame, shape: Shape, output_size: Any, *window: Any) -> tuple[Conv, Shape]:
    """The patches that an array of `shape` holds, and the shape they add up to."""
    name, rank, last, _ = frame
    if len(shape) < 2:
        bad_value(name, "x must have at least 2 axes, got shape {}", shape)
    sizes = per_axis(name, "output_size", output_size, rank, 1)
    check_output_size(name, rank, sizes)
    axes = _patch_axes(frame, sizes, "", *window)
    patches, values = shape[-2:] if last else shape[:-3:-1]
    taps, expected = volume(kernel_of(axes)), volume(windows_of(axes))
    if patches != expected or values % taps != 0:
        rule = "x must hold {} patches of a multiple of {} values, got shape {}"
        if not last and values == expected:
            rule += ". If the last axis is values, pass channels_last=True"
        bad_value(name, rule, expected, taps, shape)
    result = frame.with_sizes((*shape[:-2], *[values // taps] * (rank + 1)), sizes)
    return Conv(math.prod(shape[:-2]), values // taps, 1, 1, last, axes), result
