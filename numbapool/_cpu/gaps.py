"""Mark the cells that leave their windows, and put other values in their places."""

import math
from typing import Any, NamedTuple

from .._backend import Array, Gaps
from .._geometry.dtypes import FLOAT32, Dtype, is_float, neighbours_of, normal_neighbours_of
from .._geometry.rounding import ceil_div
from .._geometry.spans import as_unsigned
from .._jit.compiler import inlined
from .channels import scalar, scalars
from .runtime.jobs import Job, read_plan
from .runtime.program import launch
from .simd.buffers import Buffer, keep_loops, length
from .simd.vectors import (
    Vector,
    is_nan,
    lanes,
    lanes_like,
    load,
    splat,
    store,
    where,
    zero_lanes,
    zeros,
)
from .sizes import STREAM_CELLS, stretch_of


class Marking(NamedTuple):
    """The variant."""

    skips_nan: bool
    has_nodata: bool
    masked: bool
    clears: bool  # gaps get 0, and the other cells stay


@inlined
def gaps_among(cells: Vector, nodata: Vector, mask: Vector, variant: Any) -> Vector:
    """What a gap is. Any variant with `Marking`'s first three fields will do."""
    gaps = is_nan(cells) if variant.skips_nan else mask < mask
    if variant.has_nodata:
        gaps = gaps | (cells == nodata)
    if variant.masked:
        gaps = gaps | (mask > splat(0, mask))
    return gaps


@inlined
def _mark(
    x: Buffer, mask: Buffer, nodata: Buffer, out: Buffer, at: int, zero: Vector, variant: Marking
) -> None:
    cells, blank = load(x, at, lanes_like(zero, x)), lanes_like(zero, out)
    fill = splat(nodata[0], cells) if variant.has_nodata else cells
    gaps = gaps_among(cells, fill, load(mask, at, zero) if variant.masked else zero, variant)
    if variant.clears:
        store(out, at, where(gaps, blank, load(out, at, blank)))
    else:
        store(out, at, where(gaps, splat(math.nan, zero), zero))


def mark_cells(
    task: int,
    scratch: Buffer,
    x: Buffer,
    mask: Buffer,
    nodata: Buffer,
    out: Buffer,
    variant: Marking,
) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    like = zeros(scratch, 1)
    at, end = stretch_of(task, length(out))
    while end - at >= lanes(like):
        _mark(x, mask, nodata, out, at, like, variant)
        at += lanes(like)
    for rest in range(at, end):
        _mark(x, mask, nodata, out, rest, zero_lanes(scratch, 1), variant)
    return 0


@inlined
def _cells_or_one(values: Buffer, at: int, like: Vector) -> Any:
    return splat(values[0], like) if length(values) == 1 else load(values, at, like)


@inlined
def _choose(marks: Buffer, kept: Buffer, other: Buffer, out: Buffer, at: int, zero: Vector) -> None:
    like, gaps = lanes_like(zero, out), is_nan(load(marks, at, zero))
    store(out, at, where(gaps, _cells_or_one(other, at, like), _cells_or_one(kept, at, like)))


def choose_cells(
    task: int, scratch: Buffer, marks: Buffer, kept: Buffer, other: Buffer, out: Buffer
) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    at, end = stretch_of(task, length(out))
    like = zeros(scratch, 1)
    while end - at >= lanes(like):
        _choose(marks, kept, other, out, at, like)
        at += lanes(like)
    for rest in range(at, end):
        _choose(marks, kept, other, out, rest, zero_lanes(scratch, 1))
    return 0


def with_neighbours(value: float, dtype: Dtype) -> Array:
    """A value to avoid, the next below and above it, and the same for a thread that flushes."""
    both = *neighbours_of(value, dtype), *normal_neighbours_of(value, dtype)
    return scalars([value, *both], dtype)


@inlined
def neighbour(values: Buffer, number: int) -> Any:
    return values[number] if values[number] != values[0] else values[number + 2]


def avoid_cells(
    task: int, scratch: Buffer, sums: Buffer, divisors: Buffer, values: Buffer, out: Buffer
) -> int:
    """Change one stretch of `out`. `values` are those of `with_neighbours`."""
    keep_loops()
    value = values[0]
    for at in range(task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(out))):
        if out[at] == value:
            exact = sums[at] / (divisors[at] if length(divisors) else 1)
            out[at] = neighbour(values, 1 if exact < value else 2)
    return 0


class Least(NamedTuple):
    value: float


def mark_low_cells(task: int, scratch: Buffer, x: Buffer, out: Buffer) -> int:
    """Overwrite one stretch of `out`."""
    least = read_plan(scratch, Least).value
    for at in range(task * STREAM_CELLS, min((task + 1) * STREAM_CELLS, length(out))):
        out[at] = math.nan if x[at] < least else 0.0
    return 0


def mark_below(x: Array, least: float, out: Array) -> None:
    launch(mark_low_cells, _job(out), Least(float(least)), x, out)


def _job(out: Array) -> Job:
    return Job(ceil_div(out.size, STREAM_CELLS), out.size // 2, FLOAT32)


def mark(x: Array, gaps: Gaps, out: Array, clears: bool = False) -> None:
    nodata = None if gaps.nodata is None else scalar(gaps.nodata, x.dtype)
    variant = Marking(gaps.skipna and is_float(x.dtype), bool(nodata), bool(gaps.mask), clears)
    launch(mark_cells, _job(out)._replace(variant=variant), (), x, gaps.mask, nodata, out)


def clear_gaps(x: Array, gaps: Gaps, out: Array) -> None:
    mark(x, gaps, as_unsigned(out), clears=True)


def choose(marks: Array, kept: Array, other: Array, out: Array) -> None:
    launch(choose_cells, _job(out), (), marks, *map(as_unsigned, (kept, other, out)))


def avoid(sums: Array, divisors: Array | None, out: Array, value: float) -> None:
    values = with_neighbours(value, out.dtype)
    launch(avoid_cells, _job(out), (), sums, divisors, values, out)
