"""Max and min pooling, with fixed or adaptive windows."""

import functools

from .._backend import MAXIMUM, MINIMUM
from .._geometry.arguments import Int, Ints, Number, Padding, PoolingMode, Shape, Sizes
from .._geometry.shapes import Frame
from .._geometry.windows import adaptive_pooling, pooling
from .family import Chunking, Fit
from .winners import picking


def _sliding(
    kind: int,
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    padding_mode: PoolingMode = None,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
) -> Fit:
    window = kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return Fit(*pooling(frame, x, *window), kind)


def _adaptive(
    frame: Frame,
    x: Shape,
    output_size: Sizes,
    return_indices: bool = False,
    *,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
) -> Fit:
    return Fit(*adaptive_pooling(frame, x, output_size), MAXIMUM)


_FORWARD = """The $extreme of each $rank window.

The first in row-major order wins a tie, and padding wins only with a `padding_mode`. A window
with NaN gives NaN, indexed at its last NaN, unless `skipna` is set.
"""
_BACKWARD = """The gradient of `$f` for `x`.

Each window's gradient goes to its winner alone, and a cell that wins several gets their sum.
With saved `indices`, and without `skipna` or `nodata`, the shape of `x` will do; otherwise the
winners are found again.
"""
_DOUBLE_BACKWARD = "The gradient of `${f}_backward` for `grad`: `grad_grad` at each winner."
_ADAPTIVE = """$rank max pooling to a given size. `None` keeps an axis.

Window `i` of `m` runs from `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.
"""
_ADAPTIVE_BACKWARD = "The gradient of `$f` for `x`, routed as by `max_pool${Nd}_backward`."
_MAX = {"y": "Each window's maximum", "extreme": "maximum"}
_MIN = {"y": "Each window's minimum", "extreme": "minimum"}

FAMILIES = [
    picking(
        "max_pool",
        functools.partial(_sliding, MAXIMUM),
        [_FORWARD, _BACKWARD, _DOUBLE_BACKWARD],
        chunking=Chunking.WINDOWS,
        words=_MAX,
    ),
    picking(
        "min_pool",
        functools.partial(_sliding, MINIMUM),
        [_FORWARD, _BACKWARD],
        chunking=Chunking.WINDOWS,
        words=_MIN,
    ),
    picking(
        "adaptive_max_pool",
        _adaptive,
        [_ADAPTIVE, _ADAPTIVE_BACKWARD],
        chunking=Chunking.WINDOWS,
        words=_MAX,
    ),
]
