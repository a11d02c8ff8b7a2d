"""How cells merge, and how the next ones are brought from memory."""

from typing import NamedTuple

from ...._geometry.axes import extent
from ...._jit.compiler import inlined
from ...simd.buffers import ALIGNMENT, Buffer, as_bytes, length, prefetch, section
from ...simd.vectors import Vector, is_nan, nan_where, splat, where
from ...sizes import DIRECT_STRIDE
from ..reductions import neutral
from .plan import LinePlan, Lines


class Ahead(NamedTuple):
    """The rows of `x` that later lines will be the first to read.

    They are prefetched in both halves of the work on a line, or memory would idle in one.
    """

    x: Buffer
    at: int
    step: int
    rows: int


@inlined
def merged(old: Vector, new: Vector, variant: Lines) -> Vector:
    if variant.sums:
        return old + new
    return nan_where(is_nan(new), where(new < old if variant.lowest else new > old, new, old))


@inlined
def nothing_like(like: Vector, counts: bool, variant: Lines) -> Vector:
    """What a gap is, in either half of a line."""
    return splat(int(variant.lowest), like) if counts else neutral(like, variant)


@inlined
def ahead_of(plan: LinePlan, x: Buffer, start: int, h: int, lines: int) -> Ahead:
    """`start` is of the strip, in the first row of its slice."""
    (_, down, across), step = plan.window.axes, plan.source.steps[2]
    if plan.height == 1:
        strip = plan.width * across.stride * plan.window.inner
        return Ahead(x, start + h * down.stride * step + strip, step, 1)
    rows, reach = min(down.stride, down.kernel), extent(down) - 1
    first = (h + plan.group) * down.stride + reach - down.before - rows + 1
    return Ahead(x, start + first * step, step, min(rows, DIRECT_STRIDE) * lines)


@inlined
def bring(ahead: Ahead, first: int, count: int) -> None:
    item = length(as_bytes(section(ahead.x, 0, 1)))
    for row in range(ahead.rows):
        for n in range(0, count * item, ALIGNMENT):
            prefetch(ahead.x, (ahead.at + row * ahead.step + first) * item + n)
