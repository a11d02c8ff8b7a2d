"""What the kernels of medians and modes share: their variant, and how a result is stored."""

import math
from typing import NamedTuple

from ..._geometry.dtypes import FLOAT32, Dtype, is_float
from ..._jit.compiler import inlined
from ..pool.lines.plan import for_quotients
from ..simd.buffers import Buffer
from ..simd.vectors import (
    Vector,
    converted,
    lanes,
    lanes_like,
    splat,
    store,
    store_some,
    where,
    whole_mean,
)


class Ranking(NamedTuple):
    """The variant."""

    is_mode: bool
    keeps: bool  # the result has the dtype of the cells
    double: bool  # the dtype of a mean of two cells
    of_floats: bool
    of_uint64: bool
    indexed: bool = False
    has_gaps: bool = True  # or padding that holds no cells
    taps: int = 0  # of a sorting network


def ranking(x: Dtype, out: Dtype, is_mode: bool) -> Ranking:
    is_narrow = x.itemsize <= 2 or x == FLOAT32
    double = not is_narrow or out.itemsize > 4
    return Ranking(is_mode, x == out or is_mode, double, is_float(x), x == "u8")


@inlined
def _put(out: Buffer, at: int, count: int, value: Vector) -> None:
    if count >= lanes(value):
        store(out, at, value)
    else:
        store_some(out, at, count, value)


@inlined
def store_cell(
    out: Buffer, at: int, count: int, cell: Vector, is_void: Vector, variant: Ranking
) -> None:
    """Up to `count` results. Where `is_void`, they are NaN, or 0 in integers."""
    if variant.keeps:
        _put(
            out, at, count, where(is_void, splat(math.nan if variant.of_floats else 0, cell), cell)
        )
    else:
        value = converted(cell, lanes_like(cell, for_quotients(out, variant)))
        _put(out, at, count, where(is_void, splat(math.nan, value), value))


@inlined
def store_mean(
    out: Buffer, at: int, count: int, pair: tuple[Vector, Vector], is_void: Vector, variant: Ranking
) -> None:
    """Likewise. Equal cells give themselves, even if they are subnormal."""
    if variant.keeps and not variant.of_floats:
        store_cell(out, at, count, whole_mean(pair[0], pair[1]), is_void, variant)
        return
    like = lanes_like(pair[0], for_quotients(out, variant))
    low, high, half = converted(pair[0], like), converted(pair[1], like), splat(0.5, like)
    mean = where(pair[0] == pair[1], low, low * half + high * half)
    _put(out, at, count, where(is_void, splat(math.nan, like), mean))
