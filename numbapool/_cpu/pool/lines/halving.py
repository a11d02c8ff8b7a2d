"""Means of 2x2 blocks of an 8- or 16-bit image, in one pass: the step of a pyramid."""

from ...._geometry.axes import side_by_side
from ...._geometry.dtypes import Dtype
from ...._jit.compiler import inlined
from ...runtime.jobs import count_to, read_plan
from ...simd.buffers import Buffer, keep_loops, prefetch_element
from ...simd.spaced import load_windows, picked
from ...simd.vectors import (
    Vector,
    converted,
    lanes,
    lanes_like,
    load,
    quartered,
    store,
    zero_lanes,
    zeros,
)
from ...sizes import take_block
from .plan import LinePlan, Lines


def is_halving(x: Dtype, out: Dtype, plan: LinePlan, variant: Lines) -> bool:
    deep, down, across = plan.window.axes
    is_mean = variant.divides and not (variant.divides_apart or variant.has_gaps)
    return (
        is_mean
        and (plan.divisor.value, deep.kernel, down.kernel, across.kernel) == (4, 1, 2, 2)
        and all(map(side_by_side, plan.window.axes))
        and (variant.spacing, plan.box_pitch) == (2, 0)
        and (x == out and x.kind == "u" and x.itemsize <= 2)
    )


@inlined
def _pairs(x: Buffer, at: int, like: Vector, variant: Lines) -> Vector:
    """Each element of a row, plus the same channel of the next cell."""
    spacing = count_to(variant, "spacing")
    return load_windows(x, at, spacing, like) + load_windows(x, at + variant.inner, spacing, like)


def halve_rows(task: int, scratch: Buffer, x: Buffer, out: Buffer, variant: Lines) -> int:
    """Overwrite some rows of one strip of `out`."""
    keep_loops()
    plan, like, one = read_plan(scratch, LinePlan), zeros(scratch, 1), zero_lanes(scratch, 1)
    (deep, down, across), steps, pitches = plan.window.axes, plan.source.steps, plan.result.steps
    rest, w, windows = take_block(task, across.windows, plan.width)
    rest, top, height = take_block(rest, down.windows, plan.height)
    (plane, d), inner, below = divmod(rest, deep.windows), variant.inner, steps[2]
    step = lanes(like) - lanes(like) % inner  # a vector ends with a whole cell
    count = windows * inner
    whole = max(count - lanes(like) - inner + step, 0) // step * step  # these read only their row
    for h in range(top, top + height):
        at = plan.source.at + plane * steps[0] + d * steps[1] + 2 * (h * below + w * inner)
        to = plan.result.at + plane * pitches[0] + d * pitches[1] + h * pitches[2] + w * inner
        for n in range(0, whole, step):
            cell = at + 2 * n
            prefetch_element(x, cell + 2 * below)
            prefetch_element(x, cell + 3 * below)
            sums = _pairs(x, cell, like, variant) + _pairs(x, cell + below, like, variant)
            sums = picked(sums, count_to(variant, "spacing"), count_to(variant, "inner"), like)
            store(out, to + n, converted(quartered(sums), lanes_like(like, out)))
        for n in range(whole, count):
            cell = at + 2 * n - n % inner
            total = load(x, cell, one) + load(x, cell + inner, one)
            total = total + load(x, cell + below, one) + load(x, cell + below + inner, one)
            store(out, to + n, converted(quartered(total), lanes_like(one, out)))
    return 0
