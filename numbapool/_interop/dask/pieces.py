"""A task for each piece of a call, in both directions.

A task gets its piece's cells or windows. Where pieces share cells of the result, a second task for
each chunk adds up the parts that land on it. Axes that may not be cut are merged.
"""

import bisect
import functools
import itertools
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.layers import ArrayBlockIdDep

from ..._dispatch.execution import members_of, one_or_all
from ..._dispatch.pieces import Cuts, Pieces, along_channels, cuts_near, without_windows
from ..._geometry.axes import Axis
from ..._geometry.cuts import Cut, cuts_at_windows, runs_of
from ..._ops.family import PLANES, Role
from .lazy import Lazy, map_numbered, ranges_of, run_piece, take_runs


@dataclass(frozen=True)
class _Task:
    pieces: Pieces
    is_masked: bool
    units: int  # the axes to put before a result that is summed over the pieces
    number: int | None  # of the one result to keep, if they differ in their layout

    def __call__(self, numbers: tuple[int, ...], *chunks: Any) -> Any:
        cuts, names = self.pieces.cuts, self.pieces.call.reads
        mine = {place: cuts[place][number] for place, number in zip(cuts, numbers, strict=False)}
        compute = functools.partial(run_piece, is_masked=self.is_masked)
        result = self.pieces.run(compute, mine, dict(zip(names, chunks, strict=True)))
        result = result if self.number is None else members_of(result)[self.number]
        return result[(None,) * self.units] if self.units else result


def _edges(chunks: tuple[int, ...]) -> list[int]:
    return [*itertools.accumulate(chunks, initial=0)]


def _cuts(lazy: Lazy) -> Cuts:
    """They follow the chunks of the cells, if an array has those, or else of the windows."""
    call, chunks, cuts = lazy.call, lazy.cell_chunks or lazy.window_chunks, {}
    role = next(role for role in PLANES if call.is_on_windows(role) != bool(lazy.cell_chunks))
    for axis, place in sorted(call.places(role, len(chunks)).items()):
        if place in call.window_axes and not lazy.cell_chunks:
            cuts[place] = cuts_at_windows(call.window_axes[place], _edges(chunks[axis]))
        else:
            cuts[place] = cuts_near(call, place, _edges(chunks[axis]))
    return cuts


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


def _cell_chunks(lazy: Lazy, place: int, axis: Any, cuts: list[Cut]) -> tuple[int, ...]:
    if lazy.cell_chunks:
        return lazy.cell_chunks[place]
    if axis.size == axis.windows:
        return lazy.window_chunks[place]
    stride = axis.stride if isinstance(axis, Axis) else 0
    starts = (min(cut.windows.start * stride or cut.cells.start, axis.size) for cut in cuts[1:])
    return tuple(np.diff(sorted({0, axis.size, *starts})).tolist())


def _like_input(lazy: Lazy, y: Any) -> Any:
    """A result of the input's spatial size gets its chunks, on each axis of the same size."""
    chunks, axes = lazy.cell_chunks or lazy.window_chunks, lazy.call.window_axes.values()
    if not axes or any(axis.size != axis.windows for axis in axes):
        return y
    return y.rechunk({n: own for n, own in enumerate(chunks) if sum(own) == y.shape[n]})


def _taken(pieces: Pieces, array: Any, role: Role) -> Any:
    """An input, with a chunk for each piece."""
    places, spatial = pieces.call.places(role, array.ndim), pieces.call.window_axes
    sides = {axis: pieces.sides(role, place) for axis, place in places.items()}
    plain = (n for n in range(array.ndim) if places.get(n) not in spatial)
    array = array.rechunk({n: (*map(len, sides[n]),) if n in sides else -1 for n in plain})
    for axis in (n for n in places if places[n] in spatial):
        array = take_runs(array, axis, [runs_of(side, array.shape[axis]) for side in sides[axis]])
    return array


def _joined(lazy: Lazy, pieces: Pieces, y: Any, role: Role) -> Any:
    """A result, from a chunk for each piece."""
    for place, axis in lazy.call.window_axes.items():
        sides = pieces.sides(role, place)
        if lazy.call.is_on_windows(role):
            y = _summed(y, place, sides)
        else:
            y = _added(lazy, y, place, sides, _cell_chunks(lazy, place, axis, pieces.cuts[place]))
    return _like_input(lazy, y)


def _mapped(lazy: Lazy, pieces: Pieces, role: Role, number: int | None = None) -> Any:
    """An array with a chunk for each piece. It starts with each cut axis that the result lacks."""
    call, result = pieces.call, pieces.call.results[number or 0]
    shape = result.shape

    def labels(name: str, role: Role, ndim: int) -> list[str]:
        places = call.places(role, ndim)
        return [f"cut{places[n]}" if n in places else f"{name}{n}" for n in range(ndim)]

    cut, own = [f"cut{place}" for place in pieces.cuts], labels("new", role, len(shape))
    sizes = [(*map(len, pieces.sides(role, place)),) for place in pieces.cuts]
    units = [(1,) * len(own) for own in sizes]
    operands = [ArrayBlockIdDep(tuple(units)), cut] if cut else [(), None]
    for key in call.reads:
        array = _taken(pieces, lazy.arrays[key], call.roles[key])
        operands += [array, labels(key, call.roles[key], array.ndim)]
    index = [*(label for label in cut if label not in own), *own]
    chunks = {c: n if c in own else u for c, n, u in zip(cut, sizes, units, strict=True)}
    return da.blockwise(
        _Task(pieces, lazy.is_masked, len(index) - len(own), number), index, *operands,
        token=call.frame.name, meta=lazy.meta(len(index), result.dtype), concatenate=True,
        adjust_chunks=chunks,
        new_axes={label: n for label, n in zip(own, shape, strict=True) if label not in cut},
        align_arrays=False,
    )  # fmt: skip


def apply(lazy: Lazy) -> Any:
    call, shape = lazy.call, lazy.call.result.shape
    if not lazy.arrays:
        return da.zeros(shape, dtype=lazy.dtype, meta=lazy.meta(len(shape), lazy.dtype))
    for values in without_windows(call, lazy.arrays).values():
        return da.zeros(shape, dtype=lazy.dtype) + values.astype(lazy.dtype)
    pieces, role = Pieces(call, _cuts(lazy)), call.operation.result_role(call.result_names[0])
    if lazy.operation.family.saved.keys() & {*call.result_names} - {"indices"}:
        roles = map(call.operation.result_role, call.result_names)
        return tuple(_mapped(lazy, pieces, role, n) for n, role in enumerate(roles))
    parts = _mapped(lazy, pieces, role)
    if role not in PLANES:
        return parts.sum(tuple(range(parts.ndim - len(shape))), parts.dtype).astype(lazy.dtype)
    y, *indices = (
        _joined(lazy, pieces, p, role) for p in members_of(lazy.unpacked(parts, pieces.call))
    )
    if pieces.late:
        y = (y + along_channels(call, lazy.arrays["bias"]).astype(y.dtype)).rechunk(y.chunks)
    return one_or_all([y.astype(lazy.dtype), *indices])
