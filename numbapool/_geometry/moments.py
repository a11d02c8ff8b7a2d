"""How both devices find a window's variance: by merging *moments* along one axis after another.

The moments of some cells are four float64: their count, one of them as an anchor, and the sums of
their offsets from that and of those offsets' squares. No offset is larger than the window's own
range, so the variance is accurate to its own size, and exactly 0 for equal cells.
"""

import math
from collections.abc import Iterator

from .axes import Axis
from .dtypes import FLOAT64
from .spans import Span, empty
from .views import each_cell
from .windows import Window

MOMENTS = 4


def merging_passes(
    x: Span, out: Span, window: Window
) -> Iterator[tuple[Span, Span, int, Axis, int]]:
    """`(source, target, outer, axis, inner)`, last axis first. Between passes lie four arrays."""
    shape = [window.outer, *(axis.size for axis in window.axes), window.inner]
    moving = [n for n in (3, 2, 1) if window.axes[n - 1][:7] != each_cell(shape[n])[:7]] or [3]
    for n in moving:
        shape[n] = (axis := window.axes[n - 1]).windows
        target = out if n == moving[-1] else empty((MOMENTS, *shape), FLOAT64)
        yield x, target, math.prod(shape[:n]), axis, math.prod(shape[n + 1 :])
        x = target
