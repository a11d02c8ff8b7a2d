"""Median, mode and variance pooling. The setting is the cells that a window must have."""

import functools
import math
from typing import Any

from numpy.typing import DTypeLike

from .._backend import KEEP_NAN, Array, Backend
from .._geometry.arguments import Int, Ints, Number, Padding, PoolingMode, Shape, integer
from .._geometry.dtypes import FLOAT32, FLOAT64, INT64, asked_dtype, floating, is_float, precise
from .._geometry.errors import bad_value
from .._geometry.shapes import Frame
from .._geometry.windows import BY_NOTHING, Window, pooling
from .arithmetic import Arithmetic, copy
from .average import mean_dtype
from .call import Call
from .family import Chunking, Family, Fit, Holds, Linearity, Member, Part, reading
from .gaps import marks_if_any

_MOST_RANKS = 2**29  # a tile of such windows numbers its cells in 31 bits


def _ranked(frame: Frame, x: Shape, *arguments: Any) -> Fit:
    window, y = pooling(frame, x, *arguments)
    cells = math.prod(a.kernel if a.mode else min(a.kernel, a.size) for a in window.axes)
    if cells > _MOST_RANKS:
        bad_value(frame.name, "a window must have at most 2**29 cells, got {}", cells)
    return Fit(window, y, 1)


def _median(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    *,
    dilation: Ints = 1,
    padding_mode: PoolingMode = None,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
    dtype: DTypeLike | None = None,
) -> Fit:
    asked_dtype(frame.name, dtype)
    return _ranked(frame, x, kernel_size, stride, padding, dilation, ceil_mode, padding_mode)


def _mode(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    *,
    dilation: Ints = 1,
    padding_mode: PoolingMode = None,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
) -> Fit:
    return _ranked(frame, x, kernel_size, stride, padding, dilation, ceil_mode, padding_mode)


def _variance(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    *,
    ddof: Int = 0,
    dilation: Ints = 1,
    padding_mode: PoolingMode = None,
    skipna: bool = False,
    nodata: Number | None = None,
    min_count: Int | None = None,
) -> Fit:
    if not 0 <= (ddof := integer(frame.name, "ddof", ddof)) < 2**53:
        bad_value(frame.name, "ddof must be at least 0 and below 2**53, got {}", ddof)
    window = kernel_size, stride, padding, dilation, ceil_mode, padding_mode
    return Fit(*pooling(frame, x, *window), ddof + 1)


def _median_forward(
    backend: Backend, call: Call, y: Array, x: Array, mask: Array | None = None
) -> None:
    marks, exact = marks_if_any(backend, call, x, mask), y
    if call.nodata is not None and not is_float(y.dtype) and y.dtype.itemsize < 8:
        exact = backend.empty(y.shape, FLOAT32 if x.dtype.itemsize <= 2 else FLOAT64)
    backend.window_median(x, marks, exact, call.geometry)
    if exact is not y:
        copy(backend, exact, y)
    if call.nodata is not None:
        backend.avoid(exact, None, y, call.nodata)


def _middles(backend: Backend, call: Call, like: Array, x: Array, mask: Any) -> list[Array]:
    both = [backend.empty(like.shape, INT64) for _ in range(2)]
    backend.window_middles(x, marks_if_any(backend, call, x, mask), both[0], both[1], call.geometry)
    return both


def _median_backward(
    backend: Backend, call: Call, grad_x: Array, grad: Array, x: Array, mask: Array | None = None
) -> None:
    do = Arithmetic(backend, precise(grad_x.dtype))
    halves, parts = do.times(grad, do.full(grad, 0.5)), [do.like(x), do.like(x)]
    for indices, part in zip(_middles(backend, call, grad, x, mask), parts, strict=True):
        backend.scatter_add(halves, indices, part, call.geometry, call["deterministic"], None)
    copy(backend, do.plus(*parts), grad_x)


def _median_tangent(
    backend: Backend, call: Call, y: Array, grad_grad: Array, x: Array, mask: Array | None = None
) -> None:
    do, parts = Arithmetic(backend, precise(y.dtype)), []
    for indices in _middles(backend, call, y, x, mask):
        parts.append(backend.empty(y.shape, grad_grad.dtype))
        backend.gather(grad_grad, indices, parts[-1], call.geometry.planes, False, None)
    copy(backend, do.times(do.plus(*parts), do.full(y, 0.5)), y)


def _mode_forward(
    backend: Backend, call: Call, y: Array, x: Array, mask: Array | None = None
) -> None:
    backend.window_mode(x, marks_if_any(backend, call, x, mask), y, call.geometry)


def _variance_forward(
    backend: Backend, call: Call, y: Array, x: Array, mask: Array | None = None
) -> None:
    marks, ddof = marks_if_any(backend, call, x, mask), float(call.setting - 1)
    backend.window_variance(x, marks, y, call.geometry, ddof)
    if call.nodata is not None:
        backend.avoid(y, None, y, call.nodata)


class _Covariances(Arithmetic):
    """A variance is a quadratic form of `x`, so all its derivatives are these two."""

    def __init__(self, backend: Backend, call: Call, like: Array, x: Array, mask: Any) -> None:
        super().__init__(backend, FLOAT64)
        self.window: Window = call.geometry
        self.marks, self.result, self.few = (
            marks_if_any(backend, call, x, mask),
            like,
            self.like(like),
        )
        self.counts = self.total(self.presence(x, self.marks))
        backend.mark_below(self.counts, call.setting, self.few)
        self.share = self.over(
            self.full(like, 2), self.minus(self.counts, self.full(like, call.setting - 1))
        )

    def total(self, cells: Array) -> Array:
        self.backend.window_sum(
            cells, out := self.like(self.result), self.window, BY_NOTHING, KEEP_NAN
        )
        return out

    def spread(self, values: Array, like: Array) -> Array:
        kept = self.without(values, self.few)
        self.backend.window_spread(kept, out := self.like(like), self.window, BY_NOTHING)
        return out

    def twice(self, first: Array, second: Array) -> Array:
        """Twice each window's covariance."""
        first, second = self.without(first, self.marks), self.without(second, self.marks)
        means = self.over(self.times(self.total(first), self.total(second)), self.counts)
        offsets = self.minus(self.total(self.times(first, second)), means)
        return self.without(self.times(offsets, self.share), self.few)

    def pulled(self, cells: Array, grad: Array) -> Array:
        """The gradient of `twice(cells, other)` for `other`."""
        cells, shares = self.without(cells, self.marks), self.times(grad, self.share)
        means = self.times(shares, self.over(self.total(cells), self.counts))
        whole = self.times(cells, self.spread(shares, cells))
        return self.without(self.minus(whole, self.spread(means, cells)), self.marks)


def _variance_derivative(
    backend: Backend, call: Call, out: Array, x: Array, mask: Array | None = None, **given: Array
) -> None:
    terms = _Covariances(backend, call, given.get("grad", out), x, mask)
    if "grad" in given:
        copy(backend, terms.pulled(given.get("grad_grad", x), given["grad"]), out)
    else:
        copy(backend, terms.twice(given["grad_grad"], given.get("other", x)), out)


_MEDIAN = """The median of each $rank window: of an even count, the mean of the middle two.

Integers give float64, unless `dtype` is given. NaN gives NaN, unless `skipna` is set.
"""
_MEDIAN_BACKWARD = """The gradient of `$f` for `x`.

It goes to each window's middle cell, or half to each of two. Ties are ordered row-major.
"""
_MODE = """The most frequent value of each $rank window, and of several the smallest.

It keeps the dtype, so it suits labels. It has no derivative. NaN gives NaN, unless `skipna`
is set.
"""
_VARIANCE = """The variance of each $rank window, as by `np.var`. Integers give float64.

It is accurate to its own size at any offset, never negative, and exactly 0 for equal cells.
"""
_VARIANCE_BACKWARD = "The gradient of `$f` for `x`."
_forward = functools.partial(Member, reads=reading("x"), is_bare=True)
_derivative = functools.partial(Member, reads=reading("x"), holds=lambda given: Holds.CELLS)
_family = functools.partial(Family, chunking=Chunking.WINDOWS)

FAMILIES = [
    _family(
        "median_pool",
        _median,
        {
            Part.FORWARD: _forward(_median_forward, doc=_MEDIAN),
            Part.BACKWARD: _derivative(_median_backward, doc=_MEDIAN_BACKWARD),
            Part.TANGENT: _derivative(_median_tangent),
        },
        mean_dtype,
        words={"y": "Each window's median"},
    ),
    _family(
        "mode_pool",
        _mode,
        {Part.FORWARD: _forward(_mode_forward, doc=_MODE)},
        lambda given: given["x"].dtype,
        linearity=Linearity.CONSTANT,
        words={"y": "Each window's mode"},
    ),
    _family(
        "var_pool",
        _variance,
        {
            Part.FORWARD: _forward(_variance_forward, doc=_VARIANCE, has_copies=True),
            Part.BACKWARD: _derivative(_variance_derivative, doc=_VARIANCE_BACKWARD),
            **dict.fromkeys(
                (Part.TANGENT, Part.CURVATURE, Part.FORM), _derivative(_variance_derivative)
            ),
        },
        lambda given: floating(given["x"].dtype),
        linearity=Linearity.CURVED,
        is_straight=lambda given: True,
        words={"y": "Each window's variance"},
    ),
]
