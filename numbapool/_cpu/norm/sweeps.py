"""One pass over a box of a normalisation, in vectors: to sum its cells, or to write results.

`factors` has six rows, in the order of `Factors`, and `totals` two, in float64. Both have an entry
for each channel of the box, or for each column of a line if vectors go across the channels.
"""

from typing import TypeAlias

from ..._geometry.norms import CONSTANT
from ..._jit.compiler import inlined, routine
from ..._jit.target import VECTOR_BYTES
from ..simd.buffers import ALIGNMENT, Buffer, keep_loops, length, prefetch_element
from ..simd.vectors import (
    Vector,
    clamped,
    converted,
    fenced,
    lanes,
    lanes_like,
    load,
    load_some,
    only_first,
    splat,
    store,
    store_some,
    total,
    where,
    zeros,
)
from .plan import SUM, SUM_GRADS, TERMS, WRITE_GRADS, WRITE_Y, Box, NormPlan

Arrays: TypeAlias = tuple[Buffer, Buffer, Buffer]
"""`x`, `grad` and `out`."""

Factors: TypeAlias = tuple[Vector, Vector, Vector, Vector, Vector, Vector]
"""`mean`, `rate`, `weight`, `bias`, `shift` and `slope`, as `_step` uses them."""

Sums: TypeAlias = tuple[Vector, Vector]

FACTOR_ROWS = 6
REGISTERS = ALIGNMENT // VECTOR_BYTES  # so a vector is a cache line, and takes one prefetch


@inlined
def _step(
    stage: int, plan: NormPlan, arrays: Arrays, at: int, count: int, factors: Factors, sums: Sums
) -> Sums:
    """`count` cells from `at` on, at most a vector."""
    (x, grad, out), (mean, rate, weight, bias, shift, slope) = arrays, factors
    is_whole, zero = count == lanes(mean), splat(0, mean)
    prefetch_element(x, at + plan.ahead)
    if stage & (SUM_GRADS | WRITE_GRADS):
        prefetch_element(grad, at + plan.ahead)
    if stage & (WRITE_Y | WRITE_GRADS):
        prefetch_element(out, at + plan.ahead)
    if is_whole:
        offset = load(x, at, mean) - mean
    else:
        offset = only_first(count, load_some(x, at, count, mean) - mean)
    if stage == SUM:
        return sums[0] + offset, sums[1] + offset * offset
    low, high, n = splat(plan.norm.low, mean), splat(plan.norm.high, mean), offset * rate
    y = n * weight + bias
    if stage == WRITE_Y:
        result = clamped(y, low, high)
    else:
        given = load(grad, at, mean) if is_whole else load_some(grad, at, count, mean)
        passed = where((y <= low) | (high <= y), zero, fenced(given))
        if stage == SUM_GRADS:
            return sums[0] + passed, sums[1] + passed * n
        result = passed * weight
        if plan.norm.source != CONSTANT:  # or else a NaN in `x` has no say
            result = result - (n * slope + shift)
        result = result * rate
    if is_whole:
        store(out, at, result)
    else:
        store_some(out, at, count, result)
    return sums


@inlined
def _along_cells(
    stage: int, plan: NormPlan, box: Box, arrays: Arrays, factors: Buffer, totals: Buffer
) -> None:
    like, room = zeros(factors, REGISTERS), length(totals) // 2
    width, pitch = lanes(like), plan.norm.channels * plan.norm.cells
    height = plan.lines
    for top in range(0, box.rows, height):
        for n in range(box.channels):
            own = (
                splat(factors[n], like),
                splat(factors[room + n], like),
                splat(factors[2 * room + n], like),
                splat(factors[3 * room + n], like),
                splat(factors[4 * room + n], like),
                splat(factors[5 * room + n], like),
            )
            for start in range(0, box.cells, TERMS * width):
                sums, count = (like, like), min(TERMS * width, box.cells - start)
                for row in range(top, min(top + height, box.rows)):
                    at = box.at + row * pitch + n * plan.norm.cells + start
                    end = at + count
                    while end - at >= width:
                        sums, at = _step(stage, plan, arrays, at, width, own, sums), at + width
                    if at < end:
                        sums = _step(stage, plan, arrays, at, (end - at) & (width - 1), own, sums)
                if stage & (SUM | SUM_GRADS):
                    totals[n] += total(sums[0])
                    totals[room + n] += total(sums[1])


@inlined
def _across_channels(
    stage: int, plan: NormPlan, box: Box, arrays: Arrays, factors: Buffer, totals: Buffer
) -> None:
    like, room = zeros(factors, REGISTERS), length(totals) // 2
    width, wide = lanes(like), lanes_like(like, totals)
    pitch, (lines, rest) = plan.fold * plan.norm.channels * box.cells, divmod(box.rows, plan.fold)
    top = 0
    while top < lines + (rest > 0):  # the rows that are left over make a last, shorter line
        height, rows = (min(plan.lines, lines - top), plan.fold) if top < lines else (1, rest)
        columns = rows * box.channels * box.cells
        for n in range(0, columns, width):
            own = (
                load(factors, n, like),
                load(factors, room + n, like),
                load(factors, 2 * room + n, like),
                load(factors, 3 * room + n, like),
                load(factors, 4 * room + n, like),
                load(factors, 5 * room + n, like),
            )
            sums, at, count = (like, like), box.at + top * pitch + n, (columns - n) & (width - 1)
            if columns - n >= width:
                for line in range(height):
                    sums = _step(stage, plan, arrays, at + line * pitch, width, own, sums)
            else:
                for line in range(height):
                    sums = _step(stage, plan, arrays, at + line * pitch, count, own, sums)
            if stage & (SUM | SUM_GRADS):
                store(totals, n, load(totals, n, wide) + converted(sums[0], wide))
                store(totals, room + n, load(totals, room + n, wide) + converted(sums[1], wide))
        top += height


@inlined
def _sweep(
    stage: int, plan: NormPlan, box: Box, arrays: Arrays, factors: Buffer, totals: Buffer
) -> None:
    if plan.fold:
        _across_channels(stage, plan, box, arrays, factors, totals)
    else:
        _along_cells(stage, plan, box, arrays, factors, totals)


# Each has its stage as a constant, so that its loops hold nothing else.


@routine
def sum_cells(plan: NormPlan, box: Box, arrays: Arrays, factors: Buffer, totals: Buffer) -> None:
    """Add to the two rows of `totals` each cell's offset from the mean, and its square."""
    keep_loops()
    _sweep(SUM, plan, box, arrays, factors, totals)


@routine
def sum_grads(plan: NormPlan, box: Box, arrays: Arrays, factors: Buffer, totals: Buffer) -> None:
    """Likewise each gradient that passes the clip, and its product with the normalised cell."""
    keep_loops()
    _sweep(SUM_GRADS, plan, box, arrays, factors, totals)


@routine
def write_y(plan: NormPlan, box: Box, arrays: Arrays, factors: Buffer, totals: Buffer) -> None:
    keep_loops()
    _sweep(WRITE_Y, plan, box, arrays, factors, totals)


@routine
def write_grads(plan: NormPlan, box: Box, arrays: Arrays, factors: Buffer, totals: Buffer) -> None:
    keep_loops()
    _sweep(WRITE_GRADS, plan, box, arrays, factors, totals)
