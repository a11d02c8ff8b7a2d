"""A filter's spectrum, and how much of its weight lies in any box of its taps."""

import math
from typing import NamedTuple

from ...._geometry.arguments import Triple
from ...._geometry.shapes import volume
from ...._jit.compiler import inlined, routine
from ...memory.copy import copy_box, row_major, with_channels
from ...runtime.jobs import Variant, read_plan, region
from ...simd.buffers import Buffer, as_doubles, clear, keep_loops, length, section
from ...simd.vectors import lanes, load, splat, store, zeros
from .tiles import SPARE, TILE, TilePlan, tile_steps
from .transform import block_size, transform_columns, transform_rows


class Filter(NamedTuple):
    roots: Buffer
    packed: Buffer
    table: Buffer


@inlined
def packed_size(plan: TilePlan) -> int:
    """A filter's spectrum is followed by its taps."""
    return 2 * volume(plan.sides) + (volume(plan.taps) + 15) // 16 * 16


@inlined
def table_size(plan: TilePlan) -> int:
    """A filter's table has its 2-norm, and the sums of magnitudes before each corner of a tap."""
    return 1 + (plan.taps[0] + 1) * (plan.taps[1] + 1) * (plan.taps[2] + 1)


@inlined
def packed_sizes(plan: TilePlan) -> tuple[int, int]:
    """Of the roots and of all filters' spectra. Their float64 tables come last."""
    return 2 * plan.grid.roots + 2 * volume(
        plan.sides
    ) * plan.grid.is_folded, plan.filters * packed_size(plan)


@inlined
def filter_in(plan: TilePlan, packed: Buffer, number: int) -> Filter:
    roots, spectra = packed_sizes(plan)
    tables = as_doubles(section(packed, roots + spectra, length(packed) - roots - spectra))
    own = section(packed, roots + number * packed_size(plan), packed_size(plan))
    return Filter(
        section(packed, 0, roots), own, section(tables, number * table_size(plan), table_size(plan))
    )


@inlined
def whole_weight(table: Buffer) -> float:
    return table[length(table) - 1]


@inlined
def _within(place: int, taps: int) -> int:
    return min(max(place, 0), taps)


@inlined
def _in_slab(table: Buffer, taps: Triple, slab: int, lows: Triple, highs: Triple) -> float:
    """Of the box's rows and columns, in all slices before `slab`."""
    left, right = 1 + _within(lows[2], taps[2]), 1 + _within(highs[2], taps[2])
    top = (slab * (taps[1] + 1) + _within(lows[1], taps[1])) * (taps[2] + 1)
    bottom = (slab * (taps[1] + 1) + _within(highs[1], taps[1])) * (taps[2] + 1)
    return (table[bottom + right] - table[bottom + left]) - (table[top + right] - table[top + left])


@routine
def weight_in(table: Buffer, taps: Triple, lows: Triple, highs: Triple) -> float:
    """Of the taps in a box, which may reach outside them."""
    if min(highs[0] - lows[0], highs[1] - lows[1], highs[2] - lows[2]) < 1:
        return 0.0
    weight = _in_slab(table, taps, _within(highs[0], taps[0]), lows, highs)
    return (
        weight - _in_slab(table, taps, min(lows[0], taps[0]), lows, highs)
        if lows[0] > 0
        else weight
    )


@inlined
def _tabulate(taps: Triple, weights: Buffer, table: Buffer) -> None:
    clear(table, 0, length(table))
    row, squares = taps[2] + 1, 0.0
    slab = (taps[1] + 1) * row
    for d in range(taps[0]):
        for h in range(taps[1]):
            line, at = 0.0, 2 + (d + 1) * slab + (h + 1) * row
            for w in range(taps[2]):
                size = abs(float(weights[(d * taps[1] + h) * taps[2] + w]))
                line, squares = line + size, squares + size * size
                table[at + w] = (
                    line + table[at + w - row] + (table[at + w - slab] - table[at + w - row - slab])
                )
    table[0] = math.sqrt(squares)


def transform_filter(task: int, scratch: Buffer, weight: Buffer, packed: Buffer, _: Variant) -> int:
    """Overwrite one filter's part of `packed`."""
    keep_loops()
    plan, tile, like = read_plan(scratch, TilePlan), region(scratch, TILE), zeros(scratch, 1)
    deep, down, across = plan.problem.walks
    layout = plan.problem.weights
    size = volume(plan.sides)
    roots, own, table = filter_in(plan, packed, task)
    taps, trips = section(own, 2 * size, volume(plan.taps)), with_channels(1, plan.taps)
    steps = (0, 0, deep.weight_step, down.weight_step, across.weight_step)
    dense = with_channels(0, row_major(plan.taps, 1))
    copy_box(weight, layout.at + task * layout.group, steps, taps, 0, dense, trips)
    _tabulate(plan.taps, taps, table)
    clear(tile, 0, length(tile))
    copy_box(taps, 0, dense, tile, 0, tile_steps(plan), trips)
    for at in range(0, size, lanes(like)):
        store(tile, at, load(tile, at, like) * splat(1 / size, like))
    transform_columns(plan.grid, tile, region(scratch, SPARE), roots, False)
    for first in range(0, 2 * size, block_size(plan.grid, tile)):
        transform_rows(
            plan.grid, tile, first, section(own, first, block_size(plan.grid, tile)), roots, False
        )
    return 0
