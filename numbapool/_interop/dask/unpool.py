"""Unpooling and its gradient across spatial chunks.

A chunk of the result gets the values whose windows overlap it. An index may also point outside
its own window: such strays, usually none, are collected first and offered to every chunk. The
gradient goes the other way: a chunk of picks gets the cells under its windows, and its strays'.
"""

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from ..._cpu.arrays import accept
from ..._dispatch.routing import call_with
from ..._geometry.axes import Axis, extent, make_axis, whole_axis
from ..._geometry.cuts import cells_under, windows_on
from ..._geometry.errors import bad_index, needs_output_size
from ..._geometry.shapes import Frame
from ..._geometry.windows import Window
from ..._ops.call import Call, Outline
from ..._ops.family import Fit, Operation, Options, Part
from ..._ops.unpool import checks_windows
from .lazy import Lazy, map_numbered, ranges_of, run_piece, take_runs

Ranges = list[list[range]]


@dataclass(frozen=True)
class _Unpooling:
    name: str
    flat: Operation  # of rank 1
    pooled: tuple[int, ...]
    shape: tuple[int, ...]
    windows: dict[int, Axis]  # by their places
    duplicates: str
    check: bool
    refuses_strays: bool

    def picks(self, corner: list[int], x: Any, indices: Any, strays: bool) -> Any:
        """A chunk's valid picks that are strays, or those that are not, in row-major order."""
        x, indices = accept(self.name, "x", x), accept(self.name, "indices", indices)
        sizes = [self.shape[place] for place in self.windows]
        valid = (indices >= 0) & (indices < np.prod(sizes))
        if self.check and not self.refuses_strays and not valid.all():
            bad_index(self.name, math.prod(sizes), indices[~valid][0])
        sources = [
            grid + low for grid, low in zip(np.indices(x.shape, sparse=True), corner, strict=True)
        ]
        targets, near = list(sources), valid.copy()
        cells = np.unravel_index(np.where(valid, indices, 0).astype(np.int64), sizes)
        for cell, (place, axis) in zip(cells, self.windows.items(), strict=True):
            offset, targets[place] = cell - (sources[place] * axis.stride - axis.before), cell
            near &= (offset >= 0) & (offset < extent(axis)) & (offset % axis.dilation == 0)
        if self.refuses_strays and not near.all():
            index = indices[~near if valid.all() else ~valid][0]
            needs_output_size(self.name, math.prod(sizes), index)
        chosen = valid & ~near if strays else near
        picks = np.empty(chosen.sum(), [("source", "i8"), ("target", "i8"), ("value", x.dtype)])
        picks["source"] = np.ravel_multi_index(sources, self.pooled)[chosen]
        picks["target"] = np.ravel_multi_index(targets, self.shape)[chosen]
        picks["value"] = x[chosen]
        return picks

    def strays(self, sources: Ranges, numbers: Any, x: Any, indices: Any) -> Any:
        return _boxed(self.picks(_corner(sources, numbers), x, indices, True), x.ndim)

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
        inside, local, shape = _within(picks["target"], self.shape, targets, numbers)
        if not inside.any():
            return np.zeros(shape, dtype)
        arrays = {"x": picks["value"][inside], "indices": local}
        return run_piece(self._on_a_line(arrays, math.prod(shape)), arrays).reshape(shape)

    def _on_a_line(self, arrays: Options, size: int) -> Call:
        """The call that puts some values anywhere among `size` cells."""
        given = self.flat.defaults | {key: Outline(a.shape, a.dtype) for key, a in arrays.items()}
        axes = whole_axis(1), whole_axis(1), make_axis(size, len(arrays["x"]), size, 0, 1, 0, 0)
        fit = Fit(Window(1, 1, axes), (size,), self.duplicates == "sum")
        return Call(
            self.flat, given | {"duplicates": self.duplicates}, Frame(self.name, 1, False), fit
        )

    def _read(self, picks: Any, targets: Ranges, numbers: Any, cells: Any) -> Any:
        inside, local, _ = _within(picks["target"], self.shape, targets, numbers)
        picks = picks[inside]
        picks["value"] = accept(self.name, "grad", cells).flat[local]
        return picks

    def read_strays(self, targets: Ranges, numbers: Any, cells: Any, strays: Any) -> Any:
        return _boxed(self._read(strays.flat[0], targets, numbers, cells), cells.ndim)

    def gather(
        self, sources: Ranges, targets: Ranges, numbers: Any, cells: Any, indices: Any, strays: Any
    ) -> Any:
        values = np.zeros(indices.shape, cells.dtype)
        near = self.picks(_corner(sources, numbers), values, indices, False)
        for picks in self._read(near, targets, numbers, cells), strays.flat[0]:
            inside, local, _ = _within(picks["source"], self.pooled, sources, numbers)
            values.flat[local] = picks["value"][inside]
        return values


def _corner(ranges: Ranges, numbers: Any) -> list[int]:
    return [line[n].start for line, n in zip(ranges, numbers, strict=True)]


def _within(flat: Any, whole: Any, ranges: Ranges, numbers: Any) -> tuple[Any, Any, list[int]]:
    """Which flat positions in a whole array are in a chunk, their places there, and its shape."""
    shape = [len(line[n]) for line, n in zip(ranges, numbers, strict=True)]
    cells = np.array(np.unravel_index(flat, whole)).T - _corner(ranges, numbers)
    inside = ((cells >= 0) & (cells < shape)).all(1)
    return inside, np.ravel_multi_index(tuple(cells[inside].T), shape), shape


def _boxed(picks: Any, ndim: int) -> Any:
    """A chunk with one cell, which holds them."""
    block = np.empty((1,) * ndim, object)
    block.flat[0] = picks
    return block


def _joined(blocks: Any) -> Any:
    return _boxed(np.concatenate([*blocks.flat]), blocks.ndim)


def _collected(lazy: Lazy, find: Any, arrays: list[Any], whole: list[Any]) -> Any:
    """The picks that `find` gives for all chunks, in one."""
    (x, *_), task = arrays, functools.partial(find, [*map(ranges_of, arrays[0].chunks)])
    found = map_numbered(lazy, task, arrays, whole, [(1,) * n for n in x.numblocks], object)
    return found.rechunk(-1).map_blocks(
        _joined, chunks=(1,) * x.ndim, meta=lazy.meta(x.ndim, object)
    )


def _taken(array: Any, task: _Unpooling, ranges: Ranges) -> Any:
    for place in task.windows:
        array = take_runs(array, place, [[run] for run in ranges[place]])
    return array


def _on_axis(axis: Axis, windows: range) -> range:
    """The cells under some windows, without padding; or if there are none, the nearest."""
    under = cells_under(axis, windows)
    low = min(max(under.start, 0), axis.size - 1)
    return range(low, max(min(under.stop, axis.size), low + 1))


def _scatter(lazy: Lazy, task: _Unpooling, x: Any, indices: Any, dtype: Any) -> Any:
    sources, targets = ([*map(ranges_of, x.chunks)] for _ in range(2))
    for place, axis in task.windows.items():
        starts = {_on_axis(axis, run).start for run in sources[place]} | {0, axis.size}
        targets[place] = [range(*pair) for pair in itertools.pairwise(sorted(starts))]
        sources[place] = [windows_on(axis, run) for run in targets[place]]
    strays = _collected(lazy, task.strays, [x, indices], [])
    arrays = [_taken(a, task, sources) for a in (x, indices)]
    chunks = [(*map(len, line),) for line in targets]
    fill = functools.partial(task.fill, sources, targets, dtype)
    return map_numbered(lazy, fill, arrays, [strays], chunks, dtype)


def _gather(lazy: Lazy, task: _Unpooling, cells: Any, indices: Any) -> Any:
    sources, targets = ([*map(ranges_of, indices.chunks)] for _ in range(2))
    for place, axis in task.windows.items():
        targets[place] = [_on_axis(axis, run) for run in sources[place]]
    cells = cells.rechunk({n: own for n, own in enumerate(indices.chunks) if n not in task.windows})
    strays = _collected(lazy, task.strays, [indices.astype(cells.dtype), indices], [])
    strays = _collected(lazy, task.read_strays, [cells], [strays])
    gather = functools.partial(task.gather, sources, targets)
    arrays = [_taken(cells, task, targets), indices]
    return map_numbered(lazy, gather, arrays, [strays], indices.chunks, cells.dtype)


def _numbered(like: Any) -> Any:
    """Each cell's flat position, from 1 on."""
    numbers = 0
    for axis, (size, chunks) in enumerate(zip(like.shape, like.chunks, strict=True)):
        numbers = (
            numbers * size
            + da.arange(size, chunks=(chunks,))[(slice(None), *[None] * (like.ndim - 1 - axis))]
        )
    return numbers + 1


def _unshuffled(lazy: Lazy) -> Any:
    """The last of repeated indices is that in the order of `axes`."""
    frame, ndim = lazy.frame, len(lazy.call.fit.y)
    order = frame.order(ndim)
    known: Any = lazy.settings | {"axes": None}
    if known["output_size"] is not None:
        known["output_size"] = frame.sizes(lazy.call.fit.y)[-frame.rank :]
    known |= {key: array.transpose(order) for key, array in lazy.arrays.items()}
    known["x"] = known["x"] if "x" in lazy.arrays else known["indices"].shape
    return call_with(lazy.operation, known).transpose(np.argsort(order).tolist())


def apply(lazy: Lazy) -> Any:
    given, frame, shape, dtype = lazy.settings, lazy.frame, lazy.call.fit.y, lazy.dtype
    if 0 in shape:
        return da.zeros(lazy.call.result.shape, dtype=dtype)
    if frame.is_shuffled:
        return _unshuffled(lazy)
    places, axes = frame.spatial_axes(len(shape)), lazy.call.geometry.axes[-frame.rank :]
    windows = dict(zip(places, axes, strict=True))
    flat, indices = lazy.operation.family.operations[Part.FORWARD, 1], lazy.arrays["indices"]
    rules = given["duplicates"], bool(given["check_indices"]), checks_windows(lazy.call)
    task = _Unpooling(frame.name, flat, indices.shape, shape, windows, *rules)
    if lazy.operation.part is Part.FORWARD:
        x = lazy.arrays["x"]
        return _scatter(lazy, task, x, indices.rechunk(x.chunks), dtype)
    indices = indices.rechunk(lazy.planes.get("x", indices).chunks)
    values = _gather(lazy, task, lazy.arrays["grad"], indices).astype(dtype)
    if given["duplicates"] == "sum":
        return values
    numbers = _numbered(indices).rechunk(indices.chunks)
    writers = _scatter(lazy, task, numbers, indices, numbers.dtype)
    is_last = _gather(lazy, task, writers, indices) == numbers
    return da.map_blocks(np.where, is_last, values, dtype.type(0), meta=values._meta)
