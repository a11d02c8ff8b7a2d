"""Pooling and convolution across spatial chunks.

A block of results is the windows that start in one chunk. Its task gets the cells that those
reach, and whatever they reach of the padding.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ..._geometry.arguments import Shape
from ..._geometry.axes import Axis
from ..._geometry.padding import ZEROS, repeated_cell
from ..._geometry.rounding import ceil_div
from ..._ops.family import Chunking, Operation, Options
from .blocks import Lazy, map_numbered, pair_dtype, paired, run_block, take_ranges, unpaired


class Stretch(NamedTuple):
    """One block's share of an axis."""

    low: int
    high: int
    padding: tuple[int, int]
    windows: int


def _sliding_stretches(axis: Axis, chunks: tuple[int, ...]) -> list[Stretch]:
    def reach(end: int) -> int:
        return (end - 1) * axis.stride - axis.before + (axis.kernel - 1) * axis.dilation + 1

    starts = {ceil_div(edge + axis.before, axis.stride) for edge in itertools.accumulate(chunks)}
    inner = (
        n
        for n in starts
        if n < axis.windows and reach(n) > 0 and n * axis.stride - axis.before < axis.size
    )
    stretches = []
    for first, end in itertools.pairwise([0, *sorted(inner), axis.windows]):
        low, high = first * axis.stride - axis.before, reach(end)
        if end == axis.windows:  # it keeps the remainder, which `ceil_mode` may use
            high = axis.size + axis.after
        padding = max(-low, 0), max(high - axis.size, 0)
        stretches.append(Stretch(max(low, 0), min(high, axis.size), padding, end - first))
    return stretches


def _adaptive_stretches(axis: Axis, chunks: tuple[int, ...]) -> list[Stretch]:
    """Adaptive windows can be cut only where their pattern repeats."""
    unit = axis.size // math.gcd(axis.size, axis.windows)
    edges = sorted({0, *(ceil_div(edge, unit) * unit for edge in itertools.accumulate(chunks))})
    return [
        Stretch(a, b, (0, 0), (b - a) * axis.windows // axis.size)
        for a, b in itertools.pairwise(edges)
    ]


def _repeat_edges(x: Any, place: int, axis: Axis, mode: int) -> Any:
    margins = range(-axis.before, 0), range(axis.size, axis.size + axis.after)
    before, after = ([repeated_cell(cell, axis.size, mode) for cell in cells] for cells in margins)
    ends = [[da.take(x, cells, place)] if cells else [] for cells in (before, after)]
    return da.concatenate([*ends[0], x, *ends[1]], place)


def _cut(lazy: Lazy, x: Any, place: int, axis: Axis) -> tuple[Any, list[Stretch]]:
    """`x`, with any padding that a task could not make itself, and its stretches along an axis."""
    if lazy.operation.family.chunking is Chunking.ADAPTIVE:
        return x, _adaptive_stretches(axis, x.chunks[place])
    mode = getattr(lazy.call.geometry, "mode", ZEROS)
    if mode != ZEROS and (x.numblocks[place] == 1 or axis.before + axis.after > axis.size):
        return x, [Stretch(0, axis.size, (axis.before, axis.after), axis.windows)]
    if mode != ZEROS:
        x = _repeat_edges(x, place, axis, mode)
        axis = axis._replace(size=x.shape[place], before=0, after=0)
    return x, _sliding_stretches(axis, x.chunks[place])


@dataclass(frozen=True)
class _Task:
    operation: Operation
    settings: Options
    names: list[str]
    stretches: dict[int, list[Stretch]]
    sizes: Shape

    def __call__(self, numbers: tuple[int, ...], *arrays: Any) -> Any:
        mine = [line[numbers[place]] for place, line in self.stretches.items()]
        local: Options = {"padding": [part.padding for part in mine]}
        if self.operation.family.chunking is Chunking.ADAPTIVE:
            local = {"output_size": [part.windows for part in mine]}
        result = run_block(
            self.operation, self.settings | local | dict(zip(self.names, arrays, strict=True))
        )
        if not isinstance(result, tuple):
            return result
        cells = np.unravel_index(result[1], [part.high - part.low for part in mine])
        moved = [cell + part.low for cell, part in zip(cells, mine, strict=True)]
        return paired(result[0], np.ravel_multi_index(moved, self.sizes))


def apply(lazy: Lazy) -> Any:
    (x, *others), call, frame = lazy.arrays.values(), lazy.call, lazy.frame
    if call.fit.owns_channels:
        x = x.rechunk({frame.channel_axis(x.ndim): -1})
    chunks, stretches, sizes = list(x.chunks), {}, frame.sizes(x.shape)[-frame.rank :]
    for place, axis in zip(
        frame.spatial_axes(x.ndim), call.geometry.axes[-frame.rank :], strict=True
    ):
        x, stretches[place] = _cut(lazy, x, place, axis)
        x = take_ranges(x, place, [(part.low, part.high) for part in stretches[place]])
        chunks[place] = tuple(part.windows for part in stretches[place])
    if call.fit.owns_channels:
        chunks[frame.channel_axis(x.ndim)] = (call.fit.y[frame.channel_axis(x.ndim)],)
    task = _Task(lazy.operation, lazy.settings, list(lazy.arrays), stretches, sizes)
    dtype = lazy.operation.result_dtype("y", call.given)
    if len(call.results) == 1:
        return map_numbered(lazy, task, [x], others, chunks, dtype)
    return unpaired(map_numbered(lazy, task, [x], others, chunks, pair_dtype(dtype)))
