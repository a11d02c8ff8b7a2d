"""Cell-by-cell arithmetic."""

from typing import NamedTuple

import numpy as np

from .._backend import ADD, DIVIDE, MASK, MULTIPLY, SIGN, SUBTRACT, Array, Finish
from .._geometry.dtypes import INT64, is_float, joint, precise
from .._geometry.limbs import Limits, joined_limbs, limbs_of_float, limbs_of_integer, limits_of
from .._geometry.rounding import ceil_div
from .._jit.compiler import inlined
from .runtime.jobs import Job, read_plan
from .runtime.program import launch
from .simd.buffers import Buffer, keep_loops, length
from .simd.vectors import Vector, is_nan, lanes, load, signed_by, store, where, zero_lanes, zeros
from .sizes import STREAM_CELLS, stretch_of


class Combination(NamedTuple):
    code: int


class Split(NamedTuple):
    of_floats: bool


class Range(NamedTuple):
    low: int
    high: int


@inlined
def _apply(first: Buffer, second: Buffer, out: Buffer, at: int, code: int, zero: Vector) -> None:
    value, other = load(first, at, zero), load(second, at, zero)
    if code == ADD:
        value = value + other
    elif code == SUBTRACT:
        value = value - other
    elif code == MULTIPLY:
        value = value * other
    elif code == DIVIDE:
        value = value / other
    elif code == MASK:
        value = where(is_nan(other), zero, value)
    elif code == SIGN:
        value = signed_by(value, other)
    store(out, at, value)


def divide_cells(task: int, scratch: Buffer, sums: Buffer, divisors: Buffer, out: Buffer) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    low, high = read_plan(scratch, Range)
    for at in range(task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(out))):
        size = int(min(max(abs(divisors[at]), 1.0), 2.0**62))
        quotient, rest = divmod(sums[at] if divisors[at] > 0 else -sums[at], size)
        quotient += rest + (quotient & 1) > size - rest
        out[at] = min(max(quotient, low), high)
    return 0


def combine_cells(task: int, scratch: Buffer, first: Buffer, second: Buffer, out: Buffer) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    code, like = read_plan(scratch, Combination).code, zeros(scratch, 1)
    at, end = stretch_of(task, length(out))
    while end - at >= lanes(like):
        _apply(first, second, out, at, code, like)
        at += lanes(like)
    for rest in range(at, end):
        _apply(first, second, out, rest, code, zero_lanes(scratch, 1))
    return 0


def split_cells(
    task: int, scratch: Buffer, x: Buffer, high: Buffer, low: Buffer, variant: Split
) -> int:
    """Overwrite one stretch of `high` and `low`."""
    keep_loops()
    for at in range(task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(x))):
        if variant.of_floats:
            high[at], low[at] = limbs_of_float(float(x[at]))
        else:
            high[at], low[at] = limbs_of_integer(int(x[at]))
    return 0


def join_cells(task: int, scratch: Buffer, high: Buffer, low: Buffer, out: Buffer) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    plan = read_plan(scratch, Limits)
    for at in range(task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(out))):
        out[at] = joined_limbs(high[at], low[at], plan)
    return 0


def split_whole(x: Array, high: Array, low: Array) -> None:
    job = Job(ceil_div(x.size, STREAM_CELLS), 4 * x.size, INT64, (), Split(is_float(x.dtype)))
    launch(split_cells, job, (), x, high, low)


def join_whole(high: Array, low: Array, out: Array, finish: Finish) -> None:
    job = Job(ceil_div(out.size, STREAM_CELLS), 10 * out.size, INT64)
    launch(join_cells, job, limits_of(out.dtype, finish.low, finish.high), high, low, out)


def combine(first: Array, second: Array, out: Array, operation: int) -> None:
    work = precise(joint(first.dtype, second.dtype, out.dtype))
    job = Job(ceil_div(out.size, STREAM_CELLS), out.size // 2, work)
    launch(combine_cells, job, Combination(operation), first, second, out)


def divide_exactly(sums: Array, divisors: Array, out: Array) -> None:
    limits, job = np.iinfo(out.dtype), Job(ceil_div(out.size, STREAM_CELLS), 10 * out.size, INT64)
    launch(divide_cells, job, Range(limits.min, min(limits.max, 2**63 - 1)), sums, divisors, out)
