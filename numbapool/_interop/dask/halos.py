"""Pooling and convolution across spatial chunks, in both directions.

Each task gets a block's cells or windows. Where blocks share cells of the result, a second task
for each chunk adds up the parts that land on it.
"""

import bisect
import functools
import itertools
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from ..._dispatch.blocks import (
    Blocks,
    Stretch,
    along_channels,
    at_cells,
    at_windows,
    bias_gradient,
    haloed_axes,
    is_on_windows,
    leading_axes,
    plain_stretches,
    runs_of,
)
from ..._dispatch.routing import call_with, members_of, one_or_all
from ..._geometry.axes import Axis
from ..._geometry.dtypes import FLOAT32, is_half
from ..._ops.family import Chunking, Part, Role
from .blocks import Lazy, map_numbered, ranges_of, run_block, take_runs


@dataclass(frozen=True)
class _Task:
    blocks: Blocks
    names: list[str]
    is_masked: bool
    units: int  # the axes to put before a result that is summed over the blocks

    def __call__(self, numbers: tuple[int, ...], *arrays: Any) -> Any:
        mine = {place: own[numbers[place]] for place, own in self.blocks.cuts.items()}
        execute = functools.partial(run_block, is_masked=self.is_masked)
        result = self.blocks.run(execute, mine, dict(zip(self.names, arrays, strict=True)))
        return result[(None,) * self.units] if self.units else result


def _edges(chunks: tuple[int, ...]) -> list[int]:
    return [*itertools.accumulate(chunks, initial=0)]


def _stretches(lazy: Lazy, place: int, axis: Axis | None) -> list[Stretch]:
    edges = _edges((lazy.cell_chunks or lazy.window_chunks)[place])
    if axis is None:
        return plain_stretches(edges)
    return (at_cells if lazy.cell_chunks else at_windows)(lazy.call, axis, edges)


def _add_parts(axis: int, places: list[list[range]], sizes: Any, numbers: Any, parts: Any) -> Any:
    """`parts` follow each other along an axis. Each is added to its place in a chunk."""
    total = np.zeros_like(
        parts, shape=(*parts.shape[:axis], sizes[numbers[axis]], *parts.shape[axis + 1 :])
    )
    own, before = places[numbers[axis]], (slice(None),) * axis
    with np.errstate(all="ignore"):
        for place, part in zip(own, ranges_of([*map(len, own)]), strict=True):
            total[(*before, slice(place.start, place.stop))] += parts[
                (*before, slice(part.start, part.stop))
            ]
    return total


def _added(lazy: Lazy, parts: Any, axis: int, sides: list[range], chunks: tuple[int, ...]) -> Any:
    """The transpose of `take_runs`."""
    edges, at = _edges(chunks), 0
    if sides == ranges_of(chunks):
        return parts
    runs: list[list[range]] = [[] for _ in chunks]
    places: list[list[range]] = [[] for _ in chunks]
    for run in (run for side in sides for run in runs_of(side, edges[-1])):
        for n in range(bisect.bisect(edges, run.start) - 1, bisect.bisect_left(edges, run.stop)):
            low, high = max(run.start, edges[n]), min(run.stop, edges[n + 1])
            runs[n].append(range(at, at := at + high - low))
            places[n].append(range(low - edges[n], high - edges[n]))
    taken = take_runs(parts, axis, [own or [range(1)] for own in runs])
    task = functools.partial(_add_parts, axis, places, chunks)
    return map_numbered(
        lazy,
        task,
        [taken],
        [],
        (*parts.chunks[:axis], chunks, *parts.chunks[axis + 1 :]),
        parts.dtype,
    )


def _summed(parts: Any, axis: int, sides: list[range]) -> Any:
    """A tree for the parts of each window."""
    counts = [len([*same]) for _, same in itertools.groupby(sides)]
    if len(counts) == len(sides):
        return parts
    own = (
        parts[(slice(None),) * axis + (slice(run.start, run.stop),)] for run in ranges_of(counts)
    )
    return da.concatenate([part.sum(axis, parts.dtype, keepdims=True) for part in own], axis)


def _cell_chunks(lazy: Lazy, place: int, axis: Axis, stretches: list[Stretch]) -> tuple[int, ...]:
    if lazy.cell_chunks:
        return lazy.cell_chunks[place]
    if axis.size == axis.windows:
        return lazy.window_chunks[place]
    edges = {
        0,
        axis.size,
        *(
            min(part.windows.start * axis.stride or part.cells.start, axis.size)
            for part in stretches[1:]
        ),
    }
    return tuple(np.diff(sorted(edges)).tolist())


def _like_input(lazy: Lazy, y: Any) -> Any:
    """A result of the input's spatial size gets its chunks, on each axis of the same size."""
    chunks = lazy.cell_chunks or lazy.window_chunks
    if any(axis.size != axis.windows for axis in haloed_axes(lazy.call).values()):
        return y
    return y.rechunk({n: own for n, own in enumerate(chunks) if sum(own) == y.shape[n]})


def _taken(lazy: Lazy, blocks: Blocks, array: Any, role: Role) -> Any:
    """An input, with a chunk for each block."""
    axes, cuts = haloed_axes(lazy.call), blocks.cuts
    others = (n for n in range(array.ndim) if n not in axes)
    array = array.rechunk(
        {n: (*(len(s.cells) for s in cuts[n]),) if n in cuts else -1 for n in others}
    )
    for place in axes:
        runs = [runs_of(blocks.side(role, part), array.shape[place]) for part in cuts[place]]
        array = take_runs(array, place, runs)
    return array


def _joined(lazy: Lazy, blocks: Blocks, y: Any, role: Role) -> Any:
    """A result, from a chunk for each block."""
    for place, axis in haloed_axes(lazy.call).items():
        sides = [blocks.side(role, part) for part in blocks.cuts[place]]
        if not is_on_windows(lazy.operation, role):
            y = _added(lazy, y, place, sides, _cell_chunks(lazy, place, axis, blocks.cuts[place]))
        elif lazy.operation.family.chunking is Chunking.SUMMED:
            y = _summed(y, place, sides)
    return _like_input(lazy, y)


def apply(lazy: Lazy) -> Any:
    call = lazy.call
    operation = lazy.operation
    axes = haloed_axes(lazy.call)
    shape = lazy.call.result.shape
    arrays, settings, ndim = dict(lazy.arrays), dict(lazy.settings), len(call.fit.y)
    role, once = operation.result_role(operation.results(settings)[0]), None
    if operation.part is Part.BACKWARD_BIAS:
        return bias_gradient(call, arrays["grad"]).astype(lazy.dtype)
    if operation.part is Part.BIAS_TANGENT:
        bias = along_channels(call, arrays["grad_grad"]).astype(lazy.dtype)
        return da.zeros(shape, dtype=lazy.dtype) + bias
    if is_half(lazy.dtype) and (role is Role.SHARED or not is_on_windows(operation, role)):
        wider = {(first := operation.arrays[0]): arrays[first].astype(FLOAT32)}  # parts are summed
        return call_with(operation, settings | lazy.planes | arrays | wider).astype(lazy.dtype)
    if "bias" in arrays and not is_on_windows(operation, role):  # blocks would each add it
        once, settings["bias"] = arrays.pop("bias"), None
    places = *leading_axes(call, Role.INPUT, ndim), *axes
    cuts = {place: _stretches(lazy, place, axes.get(place)) for place in places}
    blocks = Blocks(operation, call.frame, settings, cuts)
    keys = [k for k in arrays if operation.roles[k] is not Role.SHARED]
    planes = [_taken(lazy, blocks, arrays.pop(key), operation.roles[key]) for key in keys]
    task = _Task(blocks, [*keys, *arrays], lazy.is_masked, ndim if role is Role.SHARED else 0)
    if role is Role.SHARED:
        units = [*((1,) * len(cuts.get(n, [0])) for n in range(ndim)), *zip(shape)]
        parts = map_numbered(lazy, task, planes, [*arrays.values()], units, lazy.dtype)
        return parts.sum(tuple(range(ndim)), lazy.dtype)
    chunks = [
        (*(len(blocks.side(role, s)) for s in cuts[n]),) if n in cuts else (shape[n],)
        for n in range(ndim)
    ]
    parts = lazy.unpacked(map_numbered(lazy, task, planes, [*arrays.values()], chunks, lazy.dtype))
    y = one_or_all([_joined(lazy, blocks, part, role) for part in members_of(parts)])
    if once is None:
        return y
    return (y + along_channels(call, once).astype(y.dtype)).rechunk(y.chunks)
