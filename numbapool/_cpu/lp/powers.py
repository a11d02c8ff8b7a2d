"""Raise cells to a power in float64, and tell whether all stayed far from its limits."""

from typing import NamedTuple

from ..._backend import Array
from ..._geometry.dtypes import FLOAT64
from ..._geometry.rounding import ceil_div
from ..._jit.compiler import inlined
from ..runtime.jobs import Job, read_plan
from ..runtime.program import Report, launch
from ..simd.buffers import Buffer, keep_loops, length
from ..simd.exponents import normal_power
from ..simd.vectors import (
    Vector,
    lanes,
    load,
    magnitude,
    nan_where,
    splat,
    square_root,
    store,
    total,
    where,
    zero_lanes,
    zeros,
)
from ..sizes import POWER_REGISTERS, STREAM_CELLS, stretch_of

_LIMIT = 2.0**900  # any number of such terms can still be summed


class Raising(NamedTuple):
    """The variant."""

    weighted: bool


class Power(NamedTuple):
    exponent: float
    factor: float
    limit: float  # of a cell


@inlined
def _is_simple(exponent: float) -> bool:
    is_whole = exponent == 0 or exponent == 1 or exponent == 2 or exponent == 3 or exponent == 4
    return is_whole or exponent == 0.5 or exponent == 0.25


@inlined
def _simple_power(base: Vector, exponent: float) -> Vector:
    if exponent == 0:
        return splat(1, base)
    if exponent == 1:
        return base
    if exponent == 2:
        return base * base
    if exponent == 3:
        return base * base * base
    if exponent == 4:
        return (base * base) * (base * base)
    return square_root(base) if exponent == 0.5 else square_root(square_root(base))


@inlined
def _marked(marks: Vector, operand: Vector, size: Vector, limit: float) -> Vector:
    """Set the lanes where `size` is beyond a factor `limit` from 1, unless `operand` is 0."""
    is_extreme = (size < splat(1 / limit, size)) | (size > splat(limit, size))
    return nan_where(is_extreme & ~(operand == splat(0, size)), marks)


@inlined
def _raise(
    x: Buffer, weights: Buffer, out: Buffer, at: int, plan: Power, marks: Vector, variant: Raising
) -> Vector:
    """Write one vector, and mark the lanes that left the range."""
    zero, cell, exponent = splat(0, marks), load(x, at, marks), abs(plan.exponent)
    size = magnitude(cell)
    value = _simple_power(size, exponent) if _is_simple(exponent) else normal_power(size, exponent)
    if variant.weighted:
        weight = load(weights, at, marks)
        value = weight / value if plan.exponent < 0 else weight * value
        value = where(cell == zero, zero, where(cell < zero, zero - value, value))
        marks = _marked(marks, where(cell == zero, zero, weight), magnitude(value), _LIMIT)
        store(out, at, value * splat(plan.factor, marks))
    else:
        store(out, at, where(cell == zero, zero, value))
    return _marked(marks, cell, size, plan.limit)


def raise_cells(
    task: int, scratch: Buffer, x: Buffer, weights: Buffer, out: Buffer, variant: Raising
) -> int:
    """Overwrite one stretch of `out`. Reports 1 if that is of no use."""
    keep_loops()
    plan, marks = read_plan(scratch, Power), zeros(scratch, POWER_REGISTERS)
    at, end = stretch_of(task, length(out))
    while end - at >= lanes(marks):
        marks = _raise(x, weights, out, at, plan, marks, variant)
        at += lanes(marks)
    mark = zero_lanes(scratch, 1)
    for rest in range(at, end):
        mark = _raise(x, weights, out, rest, plan, mark, variant)
    return 0 if total(marks) + total(mark) == 0 else 1


def raise_to(
    x: Array, exponent: float, out: Array, weights: Array | None = None, factor: float = 1
) -> None:
    """Write `abs(x) ** exponent`, or that times `sign(x) * weights * factor`. Zero gives 0."""
    job = Job(
        ceil_div(out.size, STREAM_CELLS), 2 * out.size, FLOAT64, (), Raising(weights is not None)
    )
    plan = Power(float(exponent), float(factor), _LIMIT ** (1 / max(abs(exponent), 1.0)))
    launch(raise_cells, job, plan, x, weights, out, report=Report.ALERTS)
