"""The transpose of a sum whose windows lie side by side along the rows, in one pass."""

from ..._geometry.axes import windows_over
from ..._jit.compiler import inlined
from ..runtime.jobs import count_to, read_plan
from ..simd.buffers import Buffer, clear, keep_loops
from ..simd.spaced import store_repeated
from ..simd.vectors import Vector, lanes, load, splat, store
from .reductions import Reduction
from .rows import RowPlan, next_row, owned, zero_parts


@inlined
def _share(grad: Buffer, at: int, slices: int, rows: int, plan: RowPlan, zero: Vector) -> Vector:
    """What a cell gets from the rows of windows over it."""
    (deep, down, across), total = plan.window.axes, zero
    pitch = across.windows * plan.window.inner
    if slices == rows == 1:
        return load(grad, at, zero) / splat(plan.divisor, zero)
    for i in range(slices):
        for j in range(rows):
            total = total + load(
                grad, at + (i * deep.shift * down.windows + j * down.shift) * pitch, zero
            )
    return total / splat(plan.divisor, zero)


def repeat_rows(task: int, scratch: Buffer, grad: Buffer, out: Buffer, variant: Reduction) -> int:
    """Overwrite some rows of `out`."""
    keep_loops()
    plan, zero = read_plan(scratch, RowPlan), zero_parts(scratch, variant, 1)
    (deep, down, across), inner = plan.window.axes, plan.window.inner
    first, end, low, high = owned(plan, task)
    rest, h = divmod(first, down.size)
    plane, d = divmod(rest, deep.size)
    (front, slices), remainder = windows_over(deep, d), across.size - across.windows * across.stride
    for row in range(first, end):
        top, rows = windows_over(down, h)
        at = ((plane * deep.windows + front) * down.windows + top) * across.windows
        to = row * across.size
        if inner == 1:
            for lane in range(low, high, lanes(zero)):
                window = min(lane, high - lanes(zero))
                share = _share(grad, at + window, slices, rows, plan, zero)
                store_repeated(
                    out, to + window * across.stride, count_to(variant, "spacing"), share
                )
        else:
            for window in range(low, high):
                for lane in range(0, inner, lanes(zero)):
                    channel = min(lane, inner - lanes(zero))
                    share = _share(grad, (at + window) * inner + channel, slices, rows, plan, zero)
                    for cell in range(window * across.stride, (window + 1) * across.stride):
                        store(out, (to + cell) * inner + channel, share)
        if remainder and high == across.windows:
            clear(out, (to + across.size - remainder) * inner, remainder * inner)
        plane, d, h = next_row(plane, d, h, deep.size, down.size)
        if h == 0:
            front, slices = windows_over(deep, d)
    return 0
