"""The cell-by-cell arithmetic that derivative rules need."""

import math
from typing import NamedTuple

from .._backend import ADD, DIVIDE, MASK, MULTIPLY, SIGN, SUBTRACT, Array
from .._geometry.portable import ceil_div, portable, remembered
from .jit import inlined, kernel
from .jobs import Job, Variant, code_of, read_plan, regions, work_for
from .launch import run
from .simd.buffers import Buffer, keep_loops, length
from .simd.vectors import Vector, is_nan, lanes, load, splat, store, where, zero_lanes, zeros
from .sizes import STREAM_CELLS


class Operation(NamedTuple):
    code: int


@inlined
def signed_by(value: Vector, sign: Vector) -> Vector:
    """`value * sign(sign)`, and 0 wherever `sign` is 0."""
    zero = splat(0, value)
    unsigned = where(is_nan(sign), splat(math.nan, value), zero)
    return where(sign > zero, value, where(sign < zero, zero - value, unsigned))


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


@kernel
def combine_cells(
    task: int,
    words: Buffer,
    scratch: Buffer,
    first: Buffer,
    second: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    code, like = read_plan(words, Operation).code, zeros(scratch, 1)
    at, end = task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(out))
    while end - at >= lanes(like):
        _apply(first, second, out, at, code, like)
        at += lanes(like)
    for rest in range(at, end):
        _apply(first, second, out, rest, code, zero_lanes(scratch, 1))
    return 0


@remembered
def _plan(cells: int, work: int, operation: int) -> tuple[Job, Operation]:
    return Job(ceil_div(cells, STREAM_CELLS), cells // 2, work, 0, regions(0)), Operation(operation)


@portable
def combine(first: Array, second: Array, out: Array, operation: int) -> None:
    work = max(work_for(code_of(out)), code_of(first), code_of(second))
    job, plan = _plan(out.size, work, operation)
    run(combine_cells, job, plan, first, second, out, None)
