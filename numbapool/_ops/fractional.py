"""Fractional max pooling."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from .._backend import Array, Backend, Refusal
from .._geometry.arguments import Int, Ints, Number, Shape
from .._geometry.axes import whole_axis
from .._geometry.dtypes import FLOAT64
from .._geometry.errors import bad_value
from .._geometry.fractional import fractional_pooling
from .._geometry.shapes import Frame
from .._geometry.windows import BY_NOTHING, Window
from .call import Call
from .family import Fit, Role
from .winners import Search, picking


def _settle(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    *,
    samples: Shape,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
) -> Fit:
    windows, y = fractional_pooling(frame, x, kernel_size, output_size, output_ratio)
    whole = (*frame.others(x), frame.rank)
    if len(samples) > len(whole) or any(
        n not in (1, m) for n, m in zip(samples[::-1], whole[::-1], strict=False)
    ):
        bad_value(frame.name, "samples must broadcast to shape {}, got {}", whole, samples)
    return Fit(windows, y)


class _Search(Search):
    def __init__(self, backend: Backend, call: Call, samples: Array, **cells: Array) -> None:
        rule = "samples must be at least 0 and below 1, got {}"
        backend.check_range(samples, 1.0, functools.partial(bad_value, call.frame.name, rule))
        whole = *call.frame.others(call["x"].shape), call.frame.rank
        shape = [1] * (len(whole) - len(samples.shape)) + [*samples.shape]
        for axis, size in enumerate(whole):  # the kernels repeat along the first axes alone
            outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
            if shape[axis] < size and outer > 1:
                shape[axis], unit = size, whole_axis(1)
                spread = backend.empty(tuple(shape), FLOAT64)
                window = Window(outer, inner, (unit, unit, whole_axis(size)))
                backend.window_spread(samples, spread, window, BY_NOTHING)
                samples = spread
        self.samples = samples
        super().__init__(backend, call, **cells)

    def find(self, x: Array, y: Array, indices: Array | None, skipna: bool) -> None:
        self.backend.fractional_max(x, self.samples, y, indices, self.call.geometry, skipna)

    def find_among_gaps(self, *_: Any) -> bool:
        return False

    def add(self, grad: Array, indices: Array, out: Array, refuse: Refusal) -> None:
        planes, terms = self.call.geometry.planes, max(self.call.geometry.most_windows, 2)
        self.backend.scatter(grad, indices, out, planes, terms, self.call["deterministic"], refuse)


_FORWARD = """$rank max pooling to any smaller size, over windows that `samples` shift.

Give exactly one of `output_size` and `output_ratio`. On an axis of `n` cells and `m` windows,
with a sample `u` and `a = (n - kernel) / (m - 1)`, window `i` starts at
`int((i + u) * a) - int(u * a)`, and the last at `n - kernel`.

Ties and NaN are as in `max_pool$Nd`.
"""
_BACKWARD = "The gradient of `$f` for `x`, routed as by `max_pool${Nd}_backward`."

FAMILIES = [
    picking(
        "fractional_max_pool",
        _settle,
        [_FORWARD, _BACKWARD],
        _Search,
        arrays={"x": Role.INPUT, "samples": Role.PER_PLANE},
        words={
            "y": "Each window's maximum",
            "output_size": "The spatial size of the pooled planes: an int, or one for each axis.",
        },
    )
]
