"""Copy between host arrays whose axes lie in different orders. NumPy goes cell by cell."""

import functools
import math
from typing import Any, NamedTuple

from ..._geometry.arguments import Shape
from ..._geometry.dtypes import UINT8, Dtype, unsigned
from ..._geometry.rounding import ceil_div
from ..._geometry.views import all_under, reach_of
from ..runtime.jobs import Job, Variant, read_plan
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


def copy_part(task: int, scratch: Buffer, source: Buffer, target: Buffer, _: Variant) -> int:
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


@functools.lru_cache(64)
def _program(sizes: Any, dtype: Dtype, steps: Any, pitches: Any) -> Program:
    fastest = steps.index(1), pitches.index(1)
    blocks: Any = [min(size, _SIDE) if n in fastest else 1 for n, size in enumerate(sizes)]
    for n in sorted(range(5), key=lambda n: abs(pitches[n])):
        others = math.prod(blocks) // blocks[n]
        blocks[n] = max(blocks[n], even_block(sizes[n], STREAM_CELLS // others))
    at, to = (reach_of(sizes, own)[0] for own in (steps, pitches))
    job = Job(math.prod(map(ceil_div, sizes, blocks)), math.prod(sizes), UINT8)
    arrays = all_under(sizes, steps, dtype, 1), all_under(sizes, pitches, dtype, 2)
    with recording() as program:
        program.slots = 2
        launch(copy_part, job, CopyPlan(sizes, tuple(blocks), at, steps, to, pitches), *arrays)
    return program


def _steps_of(array: Any) -> Shape | None:
    """In elements, along five axes, if one of them is contiguous."""
    strides = array.squeeze().strides
    if len(strides) > 5 or array.itemsize not in strides or math.gcd(*strides) != array.itemsize:
        return None
    return (0,) * (5 - len(strides)) + tuple(stride // array.itemsize for stride in strides)


def copy_transposed(source: Any, target: Any) -> bool:
    """Tells whether it did: only if that is a large transposition, and converts nothing."""
    if source.nbytes < _LEAST_BYTES or source.dtype != target.dtype:
        return False
    steps, pitches, shape = _steps_of(source), _steps_of(target), source.squeeze().shape
    if steps is None or pitches is None or steps.index(1) == pitches.index(1):
        return False
    sizes = (1,) * (5 - len(shape)) + shape
    run(_program(sizes, unsigned(source.dtype), steps, pitches), (source, target))
    return True
