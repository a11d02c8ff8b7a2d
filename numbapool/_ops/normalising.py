"""The members of a normalisation, `y = clip(weight * n + bias)`.

Here `n = r * (x - mean)` and `r = 1 / sqrt(var + eps)`. With `<v>` for the mean of `v` over the
cells of a statistic, the derivatives of `n` along `a` and `b` are

    P(a) = r * (a - <a> - n * <a * n>)
    bend(a, b) = -r * (<a * n> * P(b) + <b * n> * P(a) + <a * P(b)> * n)

Both are symmetric, so they are their own transposes. A member that gets `along_x` or
`along_weight` gives its own derivative along that array, which is of the second order.
"""

import functools
import math
from typing import Any, NamedTuple

from .._backend import KEEP_NAN, Array, Backend, Gaps
from .._geometry.axes import whole_axis
from .._geometry.dtypes import FLOAT64, Dtype, joint, precise
from .._geometry.norms import CONSTANT, FOUND, MEAN, SAVED, TABLE_ROWS, VARIANCE, Norm
from .._geometry.spans import on_first_use, section
from .._geometry.views import each_cell
from .._geometry.windows import BY_CELLS, BY_NOTHING, Planes, Window
from .arithmetic import Arithmetic, copy, fill
from .call import Call
from .family import Part

_UNCLIPPED = {"low": math.nan, "high": math.nan}


class Setting(NamedTuple):
    groups: int | None  # `None` for batch norm
    eps: float
    low: float
    high: float


def _geometry(call: Call, source: int) -> Norm:
    (groups, eps, low, high), frame, shape = call.setting, call.frame, call["x"].shape
    (images, channels), cells = frame.images(shape), math.prod(frame.sizes(shape))
    samples, rows = (1, images) if groups is None else (images, 1)
    if frame.channels_last:
        rows, cells = rows * cells, 1
    group = channels // groups if groups else 1
    low, high = math.nan if low == -math.inf else low, math.nan if high == math.inf else high
    return Norm(samples, rows, channels, cells, group, source, eps, low, high)


def _row(table: Array, number: int) -> Array:
    return section(table, (number * table.shape[1], (number + 1) * table.shape[1]))


class _Layer(Arithmetic):
    """One call's arrays as the two primitives take them, and the terms of its derivatives."""

    def __init__(self, backend: Backend, call: Call, result: Dtype, **arrays: Array) -> None:
        self.x = arrays["x"]
        super().__init__(backend, joint(precise(self.x.dtype), precise(result)))
        self.weight, self.bias = arrays.get("weight"), arrays.get("bias")
        source = CONSTANT if "mean" in arrays else SAVED if "saved_mean" in arrays else FOUND
        self.norm = _geometry(call, source)
        self.table = backend.empty((TABLE_ROWS, self.norm.statistics), FLOAT64)
        fill(backend, 0, self.table)
        if source != FOUND:
            for row, name in (MEAN, "mean"), (VARIANCE, "var"):
                copy(backend, arrays.get(name) or arrays[f"saved_{name}"], _row(self.table, row))

    def affine(self, weight: Array | None = None, bias: Array | None = None) -> Array:
        both = self.backend.empty((2, self.norm.channels), FLOAT64)
        for row, (values, default) in enumerate([(weight, 1), (bias, 0)]):
            if values:
                copy(self.backend, values, _row(both, row))
            else:
                fill(self.backend, default, _row(both, row))
        return both

    def _next(self, **changes: Any) -> Norm:
        """For a primitive. Only the first has to find the statistics."""
        norm = self.norm._replace(**changes)
        self.norm = self.norm._replace(source=max(self.norm.source, SAVED))
        return norm

    def forward(self, y: Array, affine: Array | None = None, **changes: Any) -> None:
        affine = affine or self.affine(self.weight, self.bias)
        self.backend.normalise(self.x, affine, self.table, y, self._next(**changes))

    def backward(self, grad: Array, out: Array | None, affine: Array, **changes: Any) -> Array:
        """Gives each sample's gradients for the bias, and then for the weight."""
        norm = self._next(**changes)
        sums = self.backend.empty((2, norm.samples * norm.channels), FLOAT64)
        self.backend.normalise_backward(grad, self.x, affine, self.table, out, sums, norm)
        return sums

    # What follows is not tuned. Each term is a new array like `x`.

    def new(self) -> Array:
        return self.like(self.x)

    @property
    def channels(self) -> Planes:
        return Planes(self.norm.samples * self.norm.rows, self.norm.cells, 0, self.norm.channels)

    @on_first_use
    def n(self) -> Array:
        self.forward(out := self.new(), self.affine(), **_UNCLIPPED)
        return out

    def projected(self, a: Array) -> Array:
        """`P(a)`"""
        self.backward(a, out := self.new(), self.affine(), **_UNCLIPPED)
        return out

    def mean_of(self, a: Array, b: Array) -> Array:
        """`<a * b>`, at each cell."""
        samples, rows, channels, cells, group = self.norm[:5]
        axes = whole_axis(rows), each_cell(channels // group), whole_axis(group * cells)
        window = Window(samples, 1, axes)
        means = self.backend.empty(self.table.shape[1:], self.work)
        self.backend.window_sum(self.times(a, b), means, window, BY_CELLS, KEEP_NAN)
        self.backend.window_spread(means, out := self.new(), window, BY_NOTHING)
        return out

    def bend(self, a: Array, b: Array) -> Array:
        fill(self.backend, 0, out := self.new())
        if self.norm.source == CONSTANT:
            return out
        n, moved_a, moved_b, total = self.n, self.projected(a), self.projected(b), out
        for first, second, factor in (a, n, moved_b), (b, n, moved_a), (a, moved_b, n):
            total = self.minus(total, self.times(self.mean_of(first, second), factor))
        # With constant statistics, backward only multiplies by `r`.
        self.backward(total, out, self.affine(), **_UNCLIPPED, source=CONSTANT)
        return out

    def scaled(self, a: Array, factors: Array | None) -> Array:
        if factors is None:
            return a
        self.backend.channel_fill(factors, spread := self.new(), self.channels)
        return self.times(a, spread)

    def passed(self, a: Array) -> Array:
        """0 at the cells that are clipped."""
        copy(self.backend, a, out := self.new())
        if bounds := [b for b in (self.norm.low, self.norm.high) if not math.isnan(b)]:
            self.forward(y := self.new())
            for bound in bounds:
                self.backend.clear_gaps(y, Gaps(None, bound, False), out)
        return out


def forward(backend: Backend, call: Call, y: Array, *stats: Array, **arrays: Array) -> None:
    if y.size:
        layer = _Layer(backend, call, y.dtype, **arrays)
        layer.forward(y)
    for out, row, name in zip(stats, (MEAN, VARIANCE), ("mean", "var"), strict=False):
        if name in arrays or y.size:
            copy(backend, arrays.get(name) or _row(layer.table, row), out)
        else:
            fill(backend, math.nan, out)


def _gradients(layer: _Layer, *results: Array | None, grad: Array) -> None:
    """For `x`, `weight` and `bias`."""
    sums = layer.backward(grad, results[0], layer.affine(layer.weight, layer.bias))
    samples = Planes(layer.norm.samples, 1, 0, layer.norm.channels)
    for row, out in enumerate(results[:0:-1]):
        if out and samples.outer > 1:
            layer.backend.channel_sum(_row(sums, row), out, samples)
        elif out:
            copy(layer.backend, _row(sums, row), out)


def _for_input(
    layer: _Layer,
    out: Array,
    grad: Array,
    along_x: Array | None = None,
    along_weight: Array | None = None,
) -> None:
    if not (along_x or along_weight):
        _gradients(layer, out, None, None, grad=grad)
        return
    pulled = layer.scaled(layer.passed(grad), along_weight or layer.weight)
    copy(layer.backend, layer.bend(pulled, along_x) if along_x else layer.projected(pulled), out)


def _for_weight(layer: _Layer, out: Array, grad: Array, along_x: Array | None = None) -> None:
    if along_x:
        terms = layer.times(layer.passed(grad), layer.projected(along_x))
        layer.backend.channel_sum(terms, out, layer.channels)
    else:
        _gradients(layer, None, out, None, grad=grad)


def _for_bias(layer: _Layer, out: Array, grad: Array) -> None:
    _gradients(layer, None, None, out, grad=grad)


def _input_tangent(
    layer: _Layer,
    y: Array,
    grad_grad: Array,
    along_x: Array | None = None,
    along_weight: Array | None = None,
) -> None:
    moved = layer.bend(grad_grad, along_x) if along_x else layer.projected(grad_grad)
    copy(layer.backend, layer.passed(layer.scaled(moved, along_weight or layer.weight)), y)


def _weight_tangent(
    layer: _Layer, y: Array, grad_grad: Array, along_x: Array | None = None
) -> None:
    moved = layer.projected(along_x) if along_x else layer.n
    copy(layer.backend, layer.passed(layer.scaled(moved, grad_grad)), y)


def _bias_tangent(layer: _Layer, y: Array, grad_grad: Array) -> None:
    layer.backend.channel_fill(grad_grad, spread := layer.new(), layer.channels)
    copy(layer.backend, layer.passed(spread), y)


def _derivative(compute: Any, backend: Backend, call: Call, *results: Any, **arrays: Array) -> None:
    if arrays["x"].size == 0:
        for out in filter(None, results):
            fill(backend, 0, out)
        return
    own = {key: arrays.pop(key) for key in [*arrays] if key.startswith(("grad", "along"))}
    compute(_Layer(backend, call, results[0].dtype, **arrays), *results, **own)


DERIVATIVES = {
    part: functools.partial(_derivative, compute)
    for part, compute in {
        Part.BACKWARD: _gradients,
        Part.BACKWARD_INPUT: _for_input,
        Part.BACKWARD_WEIGHT: _for_weight,
        Part.BACKWARD_BIAS: _for_bias,
        Part.TANGENT: _input_tangent,
        Part.WEIGHT_TANGENT: _weight_tangent,
        Part.BIAS_TANGENT: _bias_tangent,
    }.items()
}
