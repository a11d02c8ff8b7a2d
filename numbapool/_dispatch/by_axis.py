"""Sums and norms whose padding repeats far more cells than the array has.

A padded copy would grow with the product of the windows' sides. One axis at a time, it grows with
one side.
"""

import math
from collections.abc import Callable
from typing import Any

from .._backend import ADD, COPY, DIVISORS, KEEP_NAN, SUBTRACT, Array, Backend, Gaps
from .._geometry.axes import each_axis, sizes_of, whole_axis, with_copies
from .._geometry.dtypes import FLOAT32, FLOAT64, is_float
from .._geometry.padding import REPLICATE
from .._geometry.shapes import volume
from .._geometry.windows import BY_NOTHING, CELLS, FIXED, PADDED, Divisor, Planes, Window

_LEAST_COPY = 2**20  # elements


def padded_size(window: Window) -> int:
    return window.outer * window.inner * volume(sizes_of(with_copies(window.axes)))


def is_mostly_copies(window: Window) -> bool:
    outer, inner, picks, cells = window.planes
    return padded_size(window) > max(4 * outer * inner * (picks + cells), _LEAST_COPY)


def _passes(window: Window) -> list[Window]:
    """One for each axis. Those that shrink the array most come first."""
    sizes, unit, passes = [window.outer, *sizes_of(window.axes), window.inner], whole_axis(1), []
    for n, axis in sorted(enumerate(window.axes, 1), key=lambda a: a[1].windows / a[1].size):
        passes.append(Window(math.prod(sizes[:n]), math.prod(sizes[n + 1 :]), (unit, unit, axis)))
        sizes[n] = axis.windows
    return passes


def _without_modes(window: Window) -> Window:
    return window._replace(axes=with_copies(window.axes))


class ByAxis:
    """A backend whose poolings take windows with padding modes. It has no `SKIP_NAN`."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)

    def sum_among_gaps(self, *_: Any) -> bool:
        return False

    def _pool(self, x: Array, out: Array, window: Window, pool: Callable[..., None]) -> None:
        """`pool(cells, results, window, is_first)` does one pass."""
        backend, work = self.backend, FLOAT64 if is_float(out.dtype) else out.dtype
        for number, own in enumerate(_passes(window), 1):
            backend.pad(x, padded := backend.empty((padded_size(own),), x.dtype), own)
            size = own.outer * own.planes.picks * own.inner
            x = out if number == 3 else backend.empty((size,), work)
            pool(padded, x, _without_modes(own), number == 1)

    def window_extreme(self, x: Array, out: Array, _: None, window: Window, *kind: Any) -> None:
        def pool(cells: Array, y: Array, own: Window, is_first: bool) -> None:
            self.backend.window_extreme(cells, y, None, own, *kind)

        self._pool(x, out, window, pool)

    def lp_norm(self, x: Array, out: Array, window: Window, power: float) -> None:
        def pool(cells: Array, y: Array, own: Window, is_first: bool) -> None:
            self.backend.lp_norm(cells, y, own, power)

        self._pool(x, out, window, pool)

    def window_sum(self, x: Array, out: Array, window: Window, divisor: Divisor, nan: int) -> None:
        def pool(cells: Array, y: Array, own: Window, is_first: bool) -> None:
            share = divisor if divisor.kind != FIXED or is_first else BY_NOTHING
            self.backend.window_sum(cells, y, own, share, KEEP_NAN)

        if nan == DIVISORS:
            self._divisors(x, out, window, divisor)
        else:
            self._pool(x, out, window, pool)

    def window_spread(self, grad: Array, out: Array, window: Window, divisor: Divisor) -> None:
        backend = self.backend
        for number, own in enumerate(reversed(_passes(window)), 1):
            padded = backend.empty((padded_size(own),), FLOAT64)
            share = divisor if divisor.kind != FIXED or number == 1 else BY_NOTHING
            backend.window_spread(grad, padded, _without_modes(own), share)
            size = own.outer * own.planes.cells * own.inner
            grad = out if number == 3 else backend.empty((size,), FLOAT64)
            backend.pad_adjoint(padded, grad, own)

    def _divisors(self, x: Array, out: Array, window: Window, divisor: Divisor) -> None:
        backend = self.backend
        zero, one, infinity = (backend.scalar(n, FLOAT64) for n in (0, 1, math.inf))

        def counted(gap: Array, window: Window) -> Array:
            backend.choose(x, one, gap, ones := backend.empty(x.shape, FLOAT64))
            counts = backend.empty(out.shape, FLOAT64)
            self.window_sum(ones, counts, window, BY_NOTHING, KEEP_NAN)
            return counts

        divisors, hollows = counted(zero, window), backend.empty(out.shape, FLOAT32)
        backend.mark(divisors, Gaps(None, 0, False), hollows)
        if divisor.kind == PADDED:  # the padding without a mode counts too
            filled = each_axis(lambda a: a._replace(mode=a.mode or REPLICATE), window.axes)
            backend.combine(divisors, counted(one, window._replace(axes=filled)), divisors, ADD)
            backend.combine(divisors, counted(one, window), divisors, SUBTRACT)
        elif divisor.kind != CELLS:
            fixed = backend.scalar(divisor.value, FLOAT64)
            backend.channel_fill(fixed, divisors, Planes(1, out.size, 0, 1))
        backend.choose(hollows, divisors, infinity, divisors)
        backend.combine(divisors, divisors, out, COPY)
