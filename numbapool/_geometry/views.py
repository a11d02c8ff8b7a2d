"""A pooling of arrays with any strides, with its axes in the order of the input's memory.

Sums and extremes do not depend on the order of the axes. Only ties, and so indices, do.
"""

import math
from typing import Any, NamedTuple

from .arguments import Shape
from .axes import Axis, make_axis, whole_axis
from .shapes import Frame
from .windows import Window


class Strides(NamedTuple):
    """In elements, along `(outer, *sizes, inner)`, from the first element on."""

    at: int
    steps: tuple[int, int, int, int, int]


class Arranged(NamedTuple):
    window: Window
    source: Strides
    result: Strides
    is_dense: bool  # the arrays are as the other primitives take them


class _Loop(NamedTuple):
    axis: Axis
    step: int
    pitch: int
    is_spatial: bool = False


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def reach_of(shape: Shape, steps: Shape) -> tuple[int, int]:
    """The elements that lie before an array's first, and all from its lowest to its highest."""
    reaches = [(size - 1) * step for size, step in zip(shape, steps, strict=True)]
    return -sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + 1


def each_cell(size: int) -> Axis:
    """A window on each cell."""
    return make_axis(size, size, 1, 1, 1, 0, 0)


def _loops(window: Window, frame: Frame, shape: Shape, steps: Shape, pitches: Shape) -> list[_Loop]:
    """Outermost first. Axes without windows are joined where they continue each other."""
    axes = dict(zip(frame.spatial_axes(len(shape)), window.axes[-frame.rank :], strict=True))
    loops: list[_Loop] = []
    for place in sorted(range(len(shape)), key=lambda n: -abs(steps[n] or math.inf)):
        size, step, pitch = shape[place], steps[place], pitches[place]
        axis = axes.get(place, each_cell(size))
        if axis != each_cell(size):
            loops.append(_Loop(axis, step, pitch, True))
        elif loops and loops[-1][1:] == (size * step, size * pitch, False):
            loops[-1] = _Loop(each_cell(loops[-1].axis.size * size), step, pitch)
        elif size != 1:
            loops.append(_Loop(axis, step, pitch))
    return loops


def arranged(
    window: Window, frame: Frame, x: Shape, y: Shape, steps: Shape, pitches: Shape
) -> Arranged | None:
    """`None` if five loops will not do. The arrays are not empty."""
    loops, unit = _loops(window, frame, x, steps, pitches), _Loop(whole_axis(1), 1, 1)
    inner = loops.pop() if len(loops) > 1 and not loops[-1].is_spatial else unit
    outer = loops.pop(0) if len(loops) > 1 and not loops[0].is_spatial else unit
    if len(loops) > 3:
        return None
    every = outer, *[unit] * (3 - len(loops)), *loops, inner
    sides: Any = tuple(zip(*every, strict=True))
    return Arranged(
        Window(outer.axis.size, inner.axis.size, sides[0][1:4]),
        Strides(reach_of(x, steps)[0], sides[1]),
        Strides(reach_of(y, pitches)[0], sides[2]),
        (steps, pitches) == (dense_strides(x), dense_strides(y)) and not frame.is_shuffled,
    )
