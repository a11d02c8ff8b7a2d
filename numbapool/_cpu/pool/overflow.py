"""A mean of finite cells is finite, though their sum may not be.

A task that meets a sum that is not finite asks for a second attempt. In that, cells and divisors
shrink by one power of two, which changes no digit of a normal number.
"""

from typing import NamedTuple

from numba import types

from ..._geometry.axes import Axes, shrinking_of
from ..._geometry.dtypes import Dtype, may_overflow
from ..._jit.compiler import inlined
from ..runtime.jobs import AGAIN, is_second_attempt
from ..simd.buffers import Buffer, scalar_as
from ..simd.instruction import Site, instruction
from ..simd.vectors import Vector, any_lane, broadcast, is_nan


class Guard(NamedTuple):
    scale: float  # of this attempt's cells and divisors
    alarm: Buffer  # one int


def second_scale(axes: Axes, x: Dtype, work: Dtype) -> float:
    """For a mean's second attempt, or 1 if no sum can overflow."""
    return 1 / shrinking_of(axes) if may_overflow(x, work) else 1.0


@inlined
def guard_of(scratch: Buffer, second: float, alarm: Buffer) -> Guard:
    alarm[0] = 0
    return Guard(second if is_second_attempt(scratch) else 1.0, alarm)


@instruction(lambda vector, scale: vector if isinstance(scale, types.Float) else None)
def shrunk(site: Site, vector: Vector, scale: float) -> Vector:
    """Integers pass through. For floats, the sum that follows makes this a free multiply-add."""
    kind = vector.type
    if kind.element.kind != "f":
        return vector.llvm
    factor = broadcast(site.builder, scalar_as(site, scale, kind.element), kind.lanes)
    return site.builder.fmul(vector.llvm, factor, flags=("contract",))


@inlined
def watch(guard: Guard, sums: Vector) -> None:
    if any_lane(is_nan(sums - sums)):
        guard.alarm[0] = 1


@inlined
def verdict(guard: Guard, second: float) -> int:
    """What the task reports."""
    return AGAIN if guard.alarm[0] and guard.scale != second else 0
