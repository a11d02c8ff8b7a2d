"""The input gradient as a 1x1 convolution that gives the patches' gradient, and then `fold`.

It has no phases, and never multiplies the padding around `grad`. It goes box by box of the result.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

from ..._backend import Array, Finish
from ..._geometry.arguments import Triple
from ..._geometry.axes import Axis, each_axis, extent, kernel_of, make_axis, sizes_of, windows_of
from ..._geometry.convolution import Conv
from ..._geometry.correlation import Correlation, backward
from ..._geometry.cuts import cells_under, windows_on
from ..._geometry.dtypes import precise
from ..._geometry.rounding import ceil_div, round_up
from ..._geometry.shapes import volume
from ..._geometry.spans import empty, section
from ..memory.transposing import transpose
from ..patches import fold_into
from ..sizes import boxes_of, piece_elements
from .tasks import LAUNCH_CYCLES, pixels_of

_FOLD_CYCLES = 2.0
_FEW_WINDOWS = 8  # their patches are only a small multiple of the weight


def _reaching(axis: Axis, low: int, size: int) -> tuple[int, Axis]:
    """The first window that reaches some cells, and those windows and cells as an axis."""
    windows = windows_on(axis, range(low, low + size))
    before = low - cells_under(axis, windows).start
    return windows.start, axis._replace(size=size, windows=len(windows), before=before)


def _most_windows(axis: Axis, size: int) -> int:
    return min((extent(axis) + size - 2) // axis.stride + 1, axis.windows)


def _cut(conv: Conv) -> tuple[int, Any]:
    """The images and the cells of a box. If no box has few enough windows, it has no images."""
    each = conv.groups * conv.channels * volume(kernel_of(conv.axes))
    blocks = [*sizes_of(conv.axes)]
    most = max(4 * piece_elements() // each, _FEW_WINDOWS)
    for number, axis in enumerate(conv.axes):
        least = round_up(extent(axis), axis.stride)
        while math.prod(map(_most_windows, conv.axes, blocks)) > most and blocks[number] > least:
            blocks[number] = max(round_up(blocks[number] // 2, axis.stride), least)
    return min(most // math.prod(map(_most_windows, conv.axes, blocks)), conv.batch), tuple(blocks)


def _pointwise(conv: Conv, batch: int, firsts: Triple, counts: Triple) -> Correlation:
    """From `grad` to the patches of a box of windows."""
    axes = each_axis(
        lambda a, first, count: make_axis(count, a.windows, 1, 1, 1, first, 0),
        conv.axes,
        firsts,
        counts,
    )
    channels = conv.channels * volume(kernel_of(conv.axes))
    return backward(conv._replace(batch=batch, channels=channels, axes=axes), 0)


def cost(conv: Conv, correlation_cost: Callable[[Correlation], float]) -> float:
    """For the whole call."""
    batch, blocks = _cut(conv)
    if batch == 0:
        return math.inf
    problem = _pointwise(conv, batch, (0, 0, 0), each_axis(_most_windows, conv.axes, blocks))
    patches = problem.groups * problem.filters * pixels_of(problem)
    boxes = ceil_div(conv.batch, batch) * math.prod(map(ceil_div, sizes_of(conv.axes), blocks))
    return boxes * (correlation_cost(problem) + patches * _FOLD_CYCLES + 4 * LAUNCH_CYCLES)


def input_gradient(
    conv: Conv,
    correlate: Callable[..., None],
    grad: Array,
    weight: Array,
    bias: Array | None,
    out: Array,
) -> None:
    if conv.has_last_weight:  # a patch has each channel's taps together
        taps, usual = volume(kernel_of(conv.axes)), empty(weight.shape, weight.dtype)
        shape, depth = (conv.groups * conv.filters, conv.channels, taps), conv.channels * taps
        transpose(weight, usual, shape, (depth, 1, conv.channels), (depth, taps, 1))
        weight = usual
    (block, blocks), whole = _cut(conv), sizes_of(conv.axes)
    for first, (lows, sizes) in itertools.product(
        range(0, conv.batch, block), boxes_of(whole, blocks)
    ):
        end = min(first + block, conv.batch)
        grads, cells = (
            section(a, (first * a.size // conv.batch, end * a.size // conv.batch))
            for a in (grad, out)
        )
        firsts, axes = zip(*map(_reaching, conv.axes, lows, sizes), strict=True)
        problem = _pointwise(conv, end - first, firsts, windows_of(axes))
        patches = empty(
            (problem.groups * problem.filters * pixels_of(problem),), precise(out.dtype)
        )
        correlate(problem, grads, weight, None, patches, Finish())
        box = Conv(end - first, conv.groups * conv.channels, 1, 1, conv.channels_last, axes)
        fold_into(patches, bias, cells, box, whole, lows)
