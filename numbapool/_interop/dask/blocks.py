"""What the three ways of cutting a call share."""

import itertools
import operator
from typing import Any

import dask.array as da
import numpy as np
from dask.layers import ArrayBlockIdDep

from ..._cpu.arrays import accept
from ..._dispatch.routing import dispatch
from ..._jit.threads import one_thread
from ..._ops.call import Call
from ..._ops.family import Operation, Options, Role


def is_lazy(value: Any) -> bool:
    return isinstance(value, da.Array)


def lazy(name: str, argument: str, value: Any) -> Any:
    """A Dask array without empty chunks, which have no windows."""
    array = value if is_lazy(value) else da.from_array(accept(name, argument, value))
    chunks = tuple(tuple(filter(None, sizes)) or (0,) for sizes in array.chunks)
    return array if chunks == array.chunks else array.rechunk(chunks)


class Lazy:
    """A checked call, with the `arrays` that it reads. Its `settings` have the shapes of all."""

    def __init__(self, call: Call, arguments: Options) -> None:
        self.call, self.operation, self.frame = call, call.operation, call.frame
        self.arrays = {key: lazy(call.frame.name, key, arguments[key]) for key in call.reads}
        self.settings: Options = (
            call.given
            | {key: call[key] and call[key].shape for key in self.operation.arrays}
            | {"out": None}
        )
        self.like = next(
            array._meta for array in (*self.arrays.values(), *arguments.values()) if is_lazy(array)
        )
        for key, array in self.arrays.items():
            if self.operation.roles[key] is Role.SHARED:
                self.arrays[key] = array.rechunk(-1)
            elif self.operation.roles[key] is Role.PER_PLANE:
                whole = *call.frame.others(call["x"].shape), 1
                self.arrays[key] = array + da.zeros(whole, dtype=array.dtype)

    def meta(self, ndim: int, dtype: Any) -> Any:
        """An empty array of the kind that the blocks are."""
        return np.empty_like(self.like, dtype, shape=(0,) * ndim)


def run_block(operation: Operation, arguments: Options) -> Any:
    with one_thread():  # Dask already runs a task on each core
        return dispatch(operation, arguments)


def take_ranges(array: Any, axis: int, ranges: list[tuple[int, int]]) -> Any:
    """An array with one chunk along `axis` for each range of it. They may overlap."""
    edges = np.cumsum([0, *array.chunks[axis]]).tolist()
    if ranges == list(itertools.pairwise(edges)):
        return array
    pieces = (array[(slice(None),) * axis + (slice(*bounds),)] for bounds in ranges)
    return da.concatenate([piece.rechunk({axis: -1}) for piece in pieces], axis)


def map_numbered(
    call: Lazy, task: Any, arrays: list[Any], whole: list[Any], chunks: Any, dtype: Any
) -> Any:
    """`task(block's numbers, *blocks of arrays, *whole arrays)` for each block of a result."""
    index = tuple(map(str, range(len(chunks))))
    numbers = ArrayBlockIdDep(tuple(chunks))
    operands = [numbers, index, *(item for array in arrays for item in (array, index))]
    for number, array in enumerate(whole):
        operands += [array, tuple(f"{number}.{axis}" for axis in range(array.ndim))]
    return da.blockwise(
        task, index, *operands, token=call.frame.name, meta=call.meta(len(index), dtype),
        concatenate=True, align_arrays=False, adjust_chunks=dict(zip(index, chunks, strict=True)),
    )  # fmt: skip


def paired(values: Any, indices: Any) -> Any:
    """Two results in one structured array, so that one task makes both."""
    both = np.empty(values.shape, pair_dtype(values.dtype))
    both["values"], both["indices"] = values, indices
    return both


def pair_dtype(dtype: Any) -> Any:
    return np.dtype([("values", dtype), ("indices", np.int64)])


def unpaired(both: Any) -> tuple[Any, ...]:
    return tuple(
        both.map_blocks(
            operator.itemgetter(name), meta=np.empty((0,) * both.ndim, both.dtype[name])
        )
        for name in both.dtype.names
    )
