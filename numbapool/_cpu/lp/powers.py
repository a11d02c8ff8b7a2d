"""Raise cells to a power in float64, and tell whether all stayed far from its limits."""

from typing import NamedTuple

from ..._backend import Array
from ..._geometry.portable import ceil_div, portable, remembered
from ..jit import inlined, kernel
from ..jobs import DOUBLE, Job, Variant, has, read_plan, regions
from ..launch import run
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
from ..sizes import POWER_REGISTERS, STREAM_CELLS

_LIMIT = 2.0**900  # any number of such terms can still be summed
_WEIGHTED = 1
_OUT_OF_RANGE = 1


class Power(NamedTuple):
    exponent: float
    factor: float
    limit: float  # of a cell


@inlined
def is_simple(exponent: float) -> bool:
    return exponent == 0 or exponent == 0.5 or exponent == 1 or exponent == 2 or exponent == 3


@inlined
def simple_power(base: Vector, exponent: float) -> Vector:
    if exponent == 0:
        return splat(1, base)
    if exponent == 1:
        return base
    if exponent == 2:
        return base * base
    if exponent == 3:
        return base * base * base
    return square_root(base)


@inlined
def _marked(marks: Vector, operand: Vector, size: Vector, limit: float) -> Vector:
    """Set the lanes where `size` is not within a factor `limit` of 1, unless `operand` is 0."""
    is_moderate = (size > splat(1 / limit, size)) & (size < splat(limit, size))
    return nan_where(~(is_moderate | (operand == splat(0, size))), marks)


@inlined
def _raise(
    x: Buffer, weights: Buffer, out: Buffer, at: int, plan: Power, marks: Vector, variant: Variant
) -> Vector:
    """Write one vector, and mark the lanes that left the range."""
    zero, cell, exponent = splat(0, marks), load(x, at, marks), abs(plan.exponent)
    size = magnitude(cell)
    value = simple_power(size, exponent) if is_simple(exponent) else normal_power(size, exponent)
    if has(variant, _WEIGHTED):
        weight = load(weights, at, marks)
        value = weight / value if plan.exponent < 0 else weight * value
        value = where(cell == zero, zero, where(cell < zero, zero - value, value))
        marks = _marked(marks, where(cell == zero, zero, weight), magnitude(value), _LIMIT)
        store(out, at, value * splat(plan.factor, marks))
    else:
        store(out, at, where(cell == zero, zero, value))
    return _marked(marks, cell, size, plan.limit)


@kernel
def raise_cells(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    weights: Buffer,
    out: Buffer,
    variant: Variant,
) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    plan, marks = read_plan(words, Power), zeros(scratch, POWER_REGISTERS)
    at, end = task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(out))
    while end - at >= lanes(marks):
        marks = _raise(x, weights, out, at, plan, marks, variant)
        at += lanes(marks)
    mark = zero_lanes(scratch, 1)
    for rest in range(at, end):
        mark = _raise(x, weights, out, rest, plan, mark, variant)
    return 0 if total(marks) + total(mark) == 0 else _OUT_OF_RANGE


@remembered
def _plan(cells: int, variant: int, exponent: float, factor: float) -> tuple[Job, Power]:
    job = Job(ceil_div(cells, STREAM_CELLS), 2 * cells, DOUBLE, variant, regions(0))
    return job, Power(exponent, factor, _LIMIT ** (1 / max(abs(exponent), 1.0)))


@portable
def raised(x: Array, exponent: float, out: Array) -> bool:
    """Write `abs(x) ** exponent`, for an exponent above 0. False means that `out` is of no use."""
    job, plan = _plan(out.size, 0, exponent, 1.0)
    return run(raise_cells, job, plan, x, None, out, None) != _OUT_OF_RANGE


@portable
def weighted(x: Array, exponent: float, weights: Array, factor: float, out: Array) -> bool:
    """As `raised`, for any exponent, times `sign(x) * weights * factor`. A zero cell gives 0."""
    job, plan = _plan(out.size, _WEIGHTED, exponent, factor)
    return run(raise_cells, job, plan, x, weights, out, None) != _OUT_OF_RANGE
