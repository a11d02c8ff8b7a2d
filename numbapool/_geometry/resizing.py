"""The geometry of resizing: the cells that each result of an axis takes, and their weights."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._jit.compiler import inlined
from .arguments import LIMIT, Resampling, Shape, choice, entries_of, number, positive
from .errors import bad_value
from .shapes import Frame

# Kernels go by this order, and by the cubic methods being odd.
NEAREST, NEAREST_EXACT, LINEAR, CUBIC, AREA, AREA_EXACT, SMOOTH_LINEAR, SMOOTH_CUBIC = range(8)
METHODS = {
    "nearest": NEAREST,
    "nearest-exact": NEAREST_EXACT,
    **dict.fromkeys(("linear", "bilinear", "trilinear"), LINEAR),
    **dict.fromkeys(("cubic", "bicubic"), CUBIC),
    "area": AREA,
    "area-exact": AREA_EXACT,
}
_SMOOTHED = {LINEAR: SMOOTH_LINEAR, CUBIC: SMOOTH_CUBIC}
_ROUNDING = 2.0**-50  # a bound on the relative error of a position
_SINGLE_PLACES = 2**22  # on a longer axis, float32 would miss the nearest cell by more than one


class Scale(NamedTuple):
    """One axis of `cells` cells and `parts` results. Result `i` is at cell `i * step + shift`.

    A cut of it has `size` of the cells and `windows` of the results, from the two `first` ones on.
    """

    size: int
    windows: int
    method: int
    step: float
    shift: float
    cells: int
    parts: int
    first_cell: int = 0
    first_window: int = 0

    @property
    def kernel(self) -> int:
        """A bound on the cells that one result takes."""
        width = {LINEAR: 2, CUBIC: 4, SMOOTH_LINEAR: 2, SMOOTH_CUBIC: 4}.get(self.method, 1)
        if self.method >= AREA_EXACT:
            width = math.ceil(width * max(self.step, 1)) + 1
        return min(width, self.size)

    @property
    def is_identity(self) -> bool:
        return (self.cells, self.step, self.shift) == (self.parts, 1, 0)


class Resizing(NamedTuple):
    """Resizes `(outer, *sizes, inner)` to `(outer, *windows, inner)`."""

    outer: int
    inner: int
    axes: tuple[Scale, Scale, Scale]

    def on_planes(self, outer: int, inner: int) -> "Resizing":
        return self._replace(outer=outer, inner=inner)


@inlined
def reach(scale: Scale, result: int) -> tuple[int, int]:
    """The first cell of a result of the whole axis, and the end. Some may be beyond the axis."""
    if scale.method <= NEAREST_EXACT:
        place = (result + 0.5 * scale.method) * scale.step
        if max(scale.cells, scale.parts) <= _SINGLE_PLACES:
            place = float(np.float32(place))  # as PyTorch, whose choice of cell depends on it
        return int(place), int(place) + 1
    if scale.method == AREA_EXACT:
        start = result * scale.cells
        return start // scale.parts, (start + scale.cells + scale.parts - 1) // scale.parts
    half = 1 + scale.method % 2
    if scale.method <= CUBIC:
        after = int(result * scale.step + scale.shift + 1)
        return after - half, after + half
    middle, radius = (result + 0.5) * scale.step + 0.5, half * max(scale.step, 1.0)
    return max(int(middle - radius), 0), min(int(middle + radius), scale.cells)


@inlined
def weight_of(scale: Scale, result: int, cell: int) -> float:
    """Of a cell in its `reach`. From `AREA_EXACT` on, weights are then divided by their sum."""
    if scale.method <= NEAREST_EXACT:
        return 1.0
    if scale.method == AREA_EXACT:
        end = min((result + 1) * scale.cells, (cell + 1) * scale.parts)
        return float(end - max(result * scale.cells, cell * scale.parts))
    distance = abs(cell - (result * scale.step + scale.shift))
    if scale.method > AREA_EXACT:
        distance = abs(cell + 0.5 - (result + 0.5) * scale.step) / max(scale.step, 1.0)
    whole = float(int(distance + 0.5))
    if abs(distance - whole) < _ROUNDING * (abs(cell) + 4):
        distance = whole  # so that a weight of 0 is exact, and lets no NaN through
    if scale.method % 2 == 0:
        return max(1 - distance, 0.0)
    slope = -0.75 if scale.method == CUBIC else -0.5  # of Keys' cubic, at a distance of 1
    if distance < 1:
        return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    return slope * (((distance - 5) * distance + 8) * distance - 4) if distance < 2 else 0.0


def cells_of(scale: Scale, windows: range) -> range:
    """Those that some results of a whole axis take."""
    first, end = reach(scale, windows[0])[0], reach(scale, windows[-1])[1]
    return range(min(max(first, 0), scale.cells - 1), min(max(end, 1), scale.cells))


def _scale(cells: int, parts: int, factor: float | None, method: int, aligned: bool) -> Scale:
    step = 1 / factor if factor and method != AREA_EXACT else cells / parts
    if aligned:
        step = (cells - 1) / (parts - 1) if parts > 1 else 0.0
    if method in (LINEAR, *_SMOOTHED.values()) and parts == cells:
        step = 1.0  # here PyTorch ignores a `scale_factor`
    if method <= NEAREST_EXACT and max(cells, parts) <= _SINGLE_PLACES:
        step = float(np.float32(step))
    return Scale(cells, parts, method, step, 0.0 if aligned else (step - 1) / 2, cells, parts)


def _sizes(frame: Frame, cells: Shape, size: Any, scale_factor: Any) -> tuple[Shape, Any]:
    """Of the result, and the factor that each came from."""
    name, rank = frame.name, frame.rank
    if (size is None) == (scale_factor is None):
        rule = "exactly one of size and scale_factor must be given, got {!r} and {!r}"
        bad_value(name, rule, size, scale_factor)
    if size is not None:
        return positive(name, "size", size, rank), (None,) * 3
    factors = [number(name, "scale_factor", entry) for entry in entries_of(scale_factor)]
    if len(factors) not in (1, rank):
        rule = "scale_factor must be a number, or one for each of {} axes, got {!r}"
        bad_value(name, rule, rank, scale_factor)
    each = [1.0] * (3 - rank) + factors * (rank // len(factors))
    sizes = [n * factor for n, factor in zip(cells, each, strict=True)]
    if not all(1 <= n < LIMIT for n in sizes):
        rule = "scale_factor must give sizes from 1 to below 2**31, got {!r} for size {}"
        bad_value(name, rule, scale_factor, cells[-rank:])
    return tuple(map(int, sizes)), each


def resizing(
    frame: Frame, shape: Shape, size: Any, scale_factor: Any, mode: Any, aligned: Any, smooths: bool
) -> tuple[Resizing, Shape]:
    """The geometry for an array of `shape`, and the shape of the result."""
    name, (outer, cells, inner) = frame.name, frame.split(shape)
    method = METHODS[choice(name, "mode", mode, Resampling)]
    if aligned not in (None, False, True):
        bad_value(name, "align_corners must be True, False or None, got {!r}", aligned)
    if method not in _SMOOTHED and (aligned is not None or smooths):
        rule = "{} is only for the linear and cubic modes, got it with {!r}"
        bad_value(name, rule, "antialias" if smooths else "align_corners", mode)
    sizes: Any
    sizes, factors = _sizes(frame, cells, size, scale_factor)
    method = _SMOOTHED[method] if smooths else method
    axes: Any = tuple(
        _scale(*axis, method, bool(aligned)) if n >= 3 - frame.rank else _scale(1, 1, 1, 0, False)
        for n, axis in enumerate(zip(cells, sizes, factors, strict=True))
    )
    return Resizing(outer, inner, axes), frame.with_sizes(shape, sizes)


def is_pooling(scale: Scale) -> bool:
    """Whether its results are the plain means of adaptive pooling."""
    is_halved = scale.method == LINEAR and (scale.step, scale.shift) == (2, 0.5)
    is_whole = scale.cells == scale.parts * scale.step and scale.step.is_integer()
    is_mean = is_whole and (is_halved or scale.method == AREA_EXACT)
    return is_mean or scale.is_identity or scale.method == AREA
