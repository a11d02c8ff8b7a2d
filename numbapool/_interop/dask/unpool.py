"""Unpooling across spatial chunks.

A block of the result gets the values whose windows overlap it. An index may also point outside
its own window: such strays, usually none, are collected first and offered to every block.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from ..._cpu.arrays import accept
from ..._geometry.axes import fit_axis
from ..._geometry.errors import bad_index
from ..._geometry.rounding import ceil_div
from ..._geometry.windows import pool_sliding
from ..._ops.family import Operation, Part
from .blocks import Lazy, map_numbered, run_block, take_ranges

Ranges = list[list[tuple[int, int]]]


@dataclass(frozen=True)
class _Unpooling:
    """`windows` has each spatial axis's `(stride, before, extent)`."""

    name: str
    flat: Operation  # of rank 1
    pooled: tuple[int, ...]
    shape: tuple[int, ...]
    windows: dict[int, tuple[int, int, int]]
    duplicates: str
    check: bool

    def picks(self, corner: list[int], x: Any, indices: Any, strays: bool) -> Any:
        """A block's valid picks that are strays, or those that are not, in row-major order."""
        x, indices = accept(self.name, "x", x), accept(self.name, "indices", indices)
        sizes = [self.shape[place] for place in self.windows]
        valid = (indices >= 0) & (indices < np.prod(sizes))
        if self.check and not valid.all():
            bad_index(self.name, math.prod(sizes), indices[~valid][0])
        sources = [
            grid + low for grid, low in zip(np.indices(x.shape, sparse=True), corner, strict=True)
        ]
        targets, near = list(sources), valid.copy()
        cells = np.unravel_index(np.where(valid, indices, 0).astype(np.int64), sizes)
        for cell, (place, (stride, before, extent)) in zip(
            cells, self.windows.items(), strict=True
        ):
            offset, targets[place] = cell - (sources[place] * stride - before), cell
            near &= (offset >= 0) & (offset < extent)
        chosen = valid & ~near if strays else near
        picks = np.empty(chosen.sum(), [("source", "i8"), ("target", "i8"), ("value", x.dtype)])
        picks["source"] = np.ravel_multi_index(sources, self.pooled)[chosen]
        picks["target"] = np.ravel_multi_index(targets, self.shape)[chosen]
        picks["value"] = x[chosen]
        return picks

    def strays(self, sources: Ranges, numbers: Any, x: Any, indices: Any) -> Any:
        """A block with one cell, which holds them."""
        block = np.empty((1,) * x.ndim, object)
        block.flat[0] = self.picks(_corner(sources, numbers), x, indices, True)
        return block

    def fill(
        self,
        sources: Ranges,
        targets: Ranges,
        dtype: Any,
        numbers: Any,
        x: Any,
        indices: Any,
        strays: Any,
    ) -> Any:
        picks, strays = self.picks(_corner(sources, numbers), x, indices, False), strays.flat[0]
        if len(strays):
            picks = np.sort(np.concatenate([picks, strays]), order="source")
        bounds = [line[n] for line, n in zip(targets, numbers, strict=True)]
        shape = [high - low for low, high in bounds]
        cells = np.unravel_index(picks["target"], self.shape)
        inside = np.logical_and.reduce(
            [(c >= low) & (c < high) for c, (low, high) in zip(cells, bounds, strict=True)]
        )
        if not inside.any():
            return np.zeros(shape, dtype)
        local = np.ravel_multi_index(
            [c[inside] - low for c, (low, _) in zip(cells, bounds, strict=True)], shape
        )
        # As one plane, with a window that gives it the block's size
        window = {"kernel_size": math.prod(shape), "stride": 1, "padding": [(len(local) - 1, 0)]}
        given = {"x": picks["value"][inside], "indices": local, "duplicates": self.duplicates}
        return run_block(self.flat, self.flat.defaults | window | given).reshape(shape)


def _corner(ranges: Ranges, numbers: Any) -> list[int]:
    return [line[n][0] for line, n in zip(ranges, numbers, strict=True)]


def _ranges(chunks: tuple[int, ...]) -> list[tuple[int, int]]:
    return list(itertools.pairwise([0, *itertools.accumulate(chunks)]))


def _joined(blocks: Any) -> Any:
    block = np.empty((1,) * blocks.ndim, object)
    block.flat[0] = np.concatenate([*blocks.flat])
    return block


def _all_strays(call: Lazy, task: _Unpooling, x: Any, indices: Any) -> Any:
    find = functools.partial(task.strays, [_ranges(chunks) for chunks in x.chunks])
    found = map_numbered(call, find, [x, indices], [], [(1,) * n for n in x.numblocks], object)
    return found.rechunk(-1).map_blocks(
        _joined, chunks=(1,) * x.ndim, meta=call.meta(x.ndim, object)
    )


def apply(call: Lazy) -> Any:
    x, given, name = call.arrays["x"], call.settings, call.frame.name
    shape, dtype = call.call.fit.y, call.operation.result_dtype("y", call.call.given)
    if 0 in shape:
        return da.zeros(shape, dtype=dtype)
    indices = call.arrays["indices"].rechunk(x.chunks)
    window = (given[key] for key in ("kernel_size", "stride", "padding", "dilation"))
    slide = pool_sliding(name, call.frame.rank, *window)
    sources, targets, windows = [_ranges(c) for c in x.chunks], [_ranges(c) for c in x.chunks], {}
    for number, place in enumerate(call.frame.spatial_axes(x.ndim), 3 - call.frame.rank):
        axis, count = fit_axis(slide, number, shape[place], False), x.shape[place]
        stride, before, extent = axis.stride, axis.before, (axis.kernel - 1) * axis.dilation + 1
        windows[place] = stride, before, extent
        starts = {min(max(low * stride - before, 0), axis.size) for low, _ in sources[place]}
        targets[place] = list(itertools.pairwise(sorted(starts | {0, axis.size})))
        firsts = [
            min(max(ceil_div(low + before - extent + 1, stride), 0), count - 1)
            for low, _ in targets[place]
        ]
        ends = [min(ceil_div(high + before, stride), count) for _, high in targets[place]]
        sources[place] = [
            (first, max(end, first + 1)) for first, end in zip(firsts, ends, strict=True)
        ]
    flat = call.operation.family.operations[Part.FORWARD, 1]
    task = _Unpooling(
        name, flat, x.shape, shape, windows, given["duplicates"], bool(given["check_indices"])
    )
    strays = _all_strays(call, task, x, indices)
    for place in windows:
        x = take_ranges(x, place, sources[place])
        indices = take_ranges(indices, place, sources[place])
    chunks = [tuple(high - low for low, high in line) for line in targets]
    fill = functools.partial(task.fill, sources, targets, dtype)
    return map_numbered(call, fill, [x, indices], [strays], chunks, dtype)
