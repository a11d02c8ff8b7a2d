"""A call on Dask arrays, and the few things that its graph is made with."""

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.layers import ArrayBlockIdDep

from ..._cpu.arrays import accept, split_mask
from ..._dispatch.execution import execute
from ..._dispatch.masks import masked_like
from ..._dispatch.outlines import may_be_masked, settings_of
from ..._dispatch.plans import Plan, plan_of
from ..._geometry.errors import bad_value
from ..._jit.threads import within_threads
from ..._ops.call import Call, Outline
from ..._ops.family import PLANES, Operation, Options, Part, Role


def is_lazy(value: Any) -> bool:
    return isinstance(value, da.Array)


def _lazy(name: str, argument: str, arguments: Options) -> Any:
    """A Dask array without empty chunks, which have no windows."""
    array, mask = arguments[argument], None
    if not is_lazy(array) and may_be_masked(argument, arguments):
        array, mask = split_mask(name, argument, array)
    if not is_lazy(array):
        array = accept(name, argument, array)
        if mask is not None:
            array = masked_like(arguments[argument], array, mask, None)
        array = da.from_array(array)
    chunks = tuple(tuple(filter(None, sizes)) or (0,) for sizes in array.chunks)
    return array if chunks == array.chunks else array.rechunk(chunks)


class Lazy:
    """A checked call, with the `arrays` that it reads. Its `settings` have the shapes of all.

    Its `planes` are those with spatial axes whose chunks it may follow, read or not.
    """

    def __init__(self, call: Call, arguments: Options) -> None:
        self.call, self.operation, self.frame = call, call.operation, call.frame
        self.arrays = {key: _lazy(call.frame.name, key, arguments) for key in call.reads}
        self.settings, roles = settings_of(call), self.operation.roles
        planes = [key for key in call.arrays if roles[key] in PLANES]
        self.planes = {
            k: _lazy(call.frame.name, k, arguments) for k in planes if is_lazy(arguments[k])
        }
        self.planes = self.planes or {key: self.arrays[key] for key in planes if key in self.arrays}
        chunks = {call.is_on_windows(roles[k]): a.chunks for k, a in self.planes.items()}
        self.cell_chunks: Any = chunks.get(False)
        self.window_chunks: Any = chunks.get(True)
        is_public = self.operation.part is Part.FORWARD and bool(self.operation.member.doc)
        self.may_be_masked = is_public and may_be_masked("x", arguments)
        self.is_masked = self.may_be_masked and hasattr(self.arrays["x"]._meta, "mask")
        self.like = next(
            array._meta for array in (*self.arrays.values(), *arguments.values()) if is_lazy(array)
        )
        for key, array in self.arrays.items():
            if self.operation.roles[key] is Role.SHARED:
                self.arrays[key] = array.rechunk(-1)
            elif self.operation.roles[key] is Role.PER_PLANE:
                whole = *call.frame.others(call["x"].shape), call.frame.rank
                self.arrays[key] = array + da.zeros(whole, dtype=array.dtype)

    def meta(self, ndim: int, dtype: Any) -> Any:
        """An empty array of the kind that the blocks are."""
        like = np.ma.getdata(self.like) if np.ma.isMaskedArray(self.like) else self.like
        return np.empty_like(like, dtype, shape=(0,) * ndim)

    @property
    def dtype(self) -> Any:
        return self.call.result.dtype

    def unpacked(self, blocks: Any, call: Call) -> Any:
        """The results, from an array whose chunks are what the tasks give: tuples, for several."""
        metas = [self.meta(blocks.ndim, result.dtype) for result in call.results if result]
        if self.is_masked:
            metas[0] = np.ma.masked_array(metas[0])
        if len(metas) == 1:
            return blocks.map_blocks(_as_it_is, meta=metas[0]) if self.is_masked else blocks
        return tuple(blocks.map_blocks(operator.itemgetter(n), meta=m) for n, m in enumerate(metas))


def _as_it_is(block: Any) -> Any:
    return block


def _masked_if(y: Any, hollow: Any, sample: Any, nodata: Any, is_masked: bool) -> Any:
    is_masked = is_masked or np.ma.isMaskedArray(sample)
    return masked_like(sample, y, hollow, nodata) if is_masked else y


def with_mask(lazy: Lazy, y: Any, hollow: Any) -> Any:
    """For windows that span chunks. One cell of each plane shows whether `x` is masked."""
    axes, x = lazy.frame.spatial_axes(y.ndim), lazy.arrays["x"]
    sample = x[tuple(slice(1 if n in axes else None) for n in range(y.ndim))]
    sample = sample.rechunk({n: own for n, own in enumerate(y.chunks) if n not in axes})
    arrays = y, hollow.rechunk(y.chunks), sample
    meta = np.ma.masked_array(y._meta) if lazy.is_masked else y._meta
    return da.map_blocks(
        _masked_if, *arrays, lazy.call.nodata, lazy.is_masked, chunks=y.chunks, meta=meta
    )


def run_piece(piece: Call, chunks: Options, is_masked: bool = False) -> Any:
    """On one thread, since Dask runs a task on each core."""

    def plan_for(operation: Operation, _: Any, outlines: Sequence[Any]) -> Plan:
        """Chunks need not be what Dask says of them."""
        found = {k: Outline(*o) for k, o in zip(operation.arrays, outlines, strict=True) if o}
        for key, (shape, _) in found.items():
            if shape != piece[key].shape:
                rule = "a chunk of {} must have the shape that Dask declares, {}, got {}"
                bad_value(operation.name, rule, key, piece[key].shape, shape)
        return plan_of(piece.but(**found))

    arguments = settings_of(piece) | chunks
    if arguments.get("skipna") and (is_masked or np.ma.isMaskedArray(arguments["x"])):
        arguments["mask"] = np.zeros(piece["x"].shape, bool)  # so that hollow windows are masked
    return within_threads(1, execute, piece.operation, arguments, plan_for)


def ranges_of(chunks: Sequence[int]) -> list[range]:
    edges = [*itertools.accumulate(chunks, initial=0)]
    return [*map(range, edges, edges[1:])]


def take_runs(array: Any, axis: int, runs: Sequence[Sequence[range]]) -> Any:
    """An array with one chunk along `axis` for each list of its runs. They may overlap."""
    if [*map(list, runs)] == [[run] for run in ranges_of(array.chunks[axis])]:
        return array
    joined = functools.partial(da.concatenate, axis=axis)
    pieces = (
        joined([array[(slice(None),) * axis + (slice(run.start, run.stop),)] for run in own])
        for own in runs
    )
    return joined([piece.rechunk({axis: -1}) for piece in pieces])


def map_numbered(
    call: Lazy, task: Any, arrays: list[Any], whole: list[Any], chunks: Any, dtype: Any
) -> Any:
    """`task(block's numbers, *blocks of arrays, *whole arrays)` for each block of a result.

    The result may have more axes than `arrays`, with one chunk each.
    """
    index, ndim = tuple(map(str, range(len(chunks)))), arrays[0].ndim
    numbers, shared = ArrayBlockIdDep(tuple(chunks[:ndim])), index[:ndim]
    operands = [numbers, shared, *(item for array in arrays for item in (array, shared))]
    for number, array in enumerate(whole):
        operands += [array, tuple(f"{number}.{axis}" for axis in range(array.ndim))]
    known = dict(zip(index, chunks, strict=True))
    return da.blockwise(
        task, index, *operands, token=call.frame.name, meta=call.meta(len(index), dtype),
        concatenate=True, align_arrays=False, adjust_chunks={n: known[n] for n in shared},
        new_axes={n: known[n] for n in index[ndim:]},
    )  # fmt: skip
