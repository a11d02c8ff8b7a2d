"""Unpooling across spatial chunks.

A block of the result gets the values whose windows overlap it. An index may also point outside
its own window: such strays, usually none, are collected first and offered to every block.
"""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from ... import _cpu
from ..._geometry.axes import fit_axis
from ..._geometry.errors import bad_index
from ..._geometry.portable import ceil_div
from ..._geometry.windows import pool_sliding
from ..._ops.operands import OUTSIDE_PLANE
from ..._ops.unpool import max_unpool1d
from .blocks import Lazy, map_numbered, one_thread, take_ranges

Ranges = list[list[tuple[int, int]]]


@dataclass(frozen=True)
class _Unpooling:
    """`windows` has each spatial axis's `(stride, before, extent)`."""

    name: str
    pooled: tuple[int, ...]
    shape: tuple[int, ...]
    windows: dict[int, tuple[int, int, int]]
    duplicates: str
    check: bool

    def picks(self, corner: list[int], x: Any, indices: Any, strays: bool) -> Any:
        """A block's valid picks that are strays, or those that are not, in row-major order."""
        x, indices = _cpu.accept(self.name, "x", x), _cpu.accept(self.name, "indices", indices)
        sizes = [self.shape[place] for place in self.windows]
        valid = (indices >= 0) & (indices < np.prod(sizes))
        if self.check and not valid.all():
            bad_index(self.name, OUTSIDE_PLANE, np.prod(sizes), indices[~valid][0])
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

    def strays(self, corner: list[int], x: Any, indices: Any) -> Any:
        return self.picks(corner, x, indices, True)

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
        picks = self.picks(
            [line[n][0] for line, n in zip(sources, numbers, strict=True)], x, indices, False
        )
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
        with one_thread():  # as one plane, with a window that gives it the block's size
            window = int(np.prod(shape)), 1, [(len(local) - 1, 0)]
            return max_unpool1d(
                picks["value"][inside], local, *window, duplicates=self.duplicates
            ).reshape(shape)


def _ranges(chunks: tuple[int, ...]) -> list[tuple[int, int]]:
    return list(itertools.pairwise([0, *itertools.accumulate(chunks)]))


def _all_strays(task: _Unpooling, x: Any, indices: Any) -> Any:
    corners = itertools.product(*([low for low, _ in _ranges(chunks)] for chunks in x.chunks))
    blocks = (array.to_delayed(optimize_graph=False).flat for array in (x, indices))
    find = dask.delayed(task.strays, pure=True)
    found = [find(list(corner), *pair) for corner, *pair in zip(corners, *blocks, strict=True)]
    return da.from_delayed(dask.delayed(np.concatenate, pure=True)(found), (np.nan,), object)


def apply(call: Lazy) -> Any:
    x, (shape, dtype), given = call.arrays["x"], call.results[0], call.settings
    if 0 in shape:
        return da.zeros(shape, dtype=dtype)
    indices, name = call.arrays["indices"].rechunk(x.chunks), call.function.__name__
    slide = pool_sliding(
        name, call.rank, given["kernel_size"], given["stride"], given["padding"], given["dilation"]
    )
    sources, targets, windows = [_ranges(c) for c in x.chunks], [_ranges(c) for c in x.chunks], {}
    for number, place in enumerate(call.spatial_axes(x.ndim), 3 - call.rank):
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
    task = _Unpooling(
        name, x.shape, shape, windows, given["duplicates"], bool(given["check_indices"])
    )
    strays = _all_strays(task, x, indices)
    for place in windows:
        x = take_ranges(x, place, sources[place])
        indices = take_ranges(indices, place, sources[place])
    chunks = [tuple(high - low for low, high in line) for line in targets]
    return map_numbered(
        name,
        functools.partial(task.fill, sources, targets, dtype),
        [x, indices],
        [strays],
        chunks,
        dtype,
    )
