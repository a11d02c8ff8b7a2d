"""Copy between host arrays whose axes lie in different orders. NumPy goes cell by cell."""

import functools
import math
from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Shape
from ..._geometry.dtypes import UINT8
from ..._geometry.programs import Slot, Use, spans_of
from ..._geometry.rounding import ceil_div
from ..._geometry.spans import as_unsigned
from ..._geometry.views import reach_of
from ..runtime.jobs import Job, read_plan
from ..runtime.program import Program, launch, recording
from ..runtime.running import run
from ..simd.buffers import Buffer, keep_loops
from ..sizes import STREAM_CELLS, even_block, take_block
from .copy import Five, copy_box

_LEAST_BYTES = 2**20  # copying less is quicker than loading a kernel
_SIDE = 128  # of a box, along each array's fastest axis


class CopyPlan(NamedTuple):
    sizes: Five
    blocks: Five
    at: int
    steps: Five
    to: int
    pitches: Five


def copy_part(task: int, scratch: Buffer, source: Buffer, target: Buffer) -> int:
    """Overwrite one box of `target`."""
    keep_loops()
    plan = read_plan(scratch, CopyPlan)
    sizes, blocks = plan.sizes, plan.blocks
    rest, e, fifth = take_block(task, sizes[4], blocks[4])
    rest, d, fourth = take_block(rest, sizes[3], blocks[3])
    rest, c, third = take_block(rest, sizes[2], blocks[2])
    rest, b, second = take_block(rest, sizes[1], blocks[1])
    rest, a, first = take_block(rest, sizes[0], blocks[0])
    at, to, corner = plan.at, plan.to, (a, b, c, d, e)
    for axis in range(5):
        at, to = at + corner[axis] * plan.steps[axis], to + corner[axis] * plan.pitches[axis]
    copy_box(
        source, at, plan.steps, target, to, plan.pitches, (first, second, third, fourth, fifth)
    )
    return 0


def _five(numbers: Shape, lead: int) -> Any:
    return (lead,) * (5 - len(numbers)) + numbers


def transpose(source: Array, target: Array, shape: Shape, steps: Shape, pitches: Shape) -> None:
    """Add a launch that copies all cells. Each array has an axis with a step of 1."""
    sizes, steps, pitches = _five(shape, 1), _five(steps, 0), _five(pitches, 0)
    fastest = steps.index(1), pitches.index(1)
    blocks: Any = [min(size, _SIDE) if n in fastest else 1 for n, size in enumerate(sizes)]
    for n in sorted(range(5), key=lambda n: abs(pitches[n])):
        others = math.prod(blocks) // blocks[n]
        blocks[n] = max(blocks[n], even_block(sizes[n], STREAM_CELLS // others))
    at, to = (reach_of(sizes, own)[0] for own in (steps, pitches))
    job = Job(math.prod(map(ceil_div, sizes, blocks)), math.prod(sizes), UINT8)
    plan: Any = sizes, tuple(blocks), at, steps, to, pitches
    launch(copy_part, job, CopyPlan(*plan), as_unsigned(source), as_unsigned(target))


@functools.lru_cache(64)
def _program(*slots: Slot) -> Program:
    source, target = spans_of(slots)
    with recording("numbapool's transposition", slots) as program:
        transpose(source, target, slots[0].shape, slots[0].steps, slots[1].steps)
    return program


def _fastest_axis(array: Any) -> int | None:
    """The contiguous one, if the array has at most five and they step by whole elements."""
    fits = array.ndim <= 5 and math.gcd(*array.strides) == array.itemsize
    return array.strides.index(array.itemsize) if fits and array.itemsize in array.strides else None


def copy_transposed(source: Any, target: Any) -> bool:
    """Tells whether it did: only if that is a large transposition, and converts nothing."""
    if source.nbytes < _LEAST_BYTES or source.dtype != target.dtype:
        return False
    arrays = source.squeeze(), target.squeeze()
    first, second = map(_fastest_axis, arrays)
    if first is None or second is None or first == second:
        return False
    uses = zip(arrays, (Use.READ, Use.WRITTEN), strict=True)
    run(_program(*(Slot(a.shape, a.dtype, use, a.strides) for a, use in uses)), arrays)
    return True
