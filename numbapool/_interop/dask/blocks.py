"""What the three ways of cutting a call share."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import dask.array as da
import numba
import numpy as np
from dask.layers import ArrayBlockIdDep

from ... import _cpu
from ..._dispatch import DEFINITIONS, Options, Public
from ..._ops.operands import is_shape
from ..._ops.shapes_only import ARRAYS, Outline
from ..roles import BATCHED


def is_lazy(value: Any) -> bool:
    return isinstance(value, da.Array)


@contextlib.contextmanager
def one_thread() -> Iterator[None]:
    """Dask already runs a task on each core. The setting is the calling thread's own."""
    before = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        yield
    finally:
        numba.set_num_threads(before)


def lazy(name: str, argument: str, value: Any) -> Any:
    """A Dask array without empty chunks, which have no windows."""
    array = value if is_lazy(value) else da.from_array(_cpu.accept(name, argument, value))
    chunks = tuple(tuple(filter(None, sizes)) or (0,) for sizes in array.chunks)
    return array if chunks == array.chunks else array.rechunk(chunks)


class Lazy:
    """A checked call: its `arrays`, its other `settings`, and the outlines of its `results`."""

    def __init__(self, function: Public, arguments: Options, results: Any) -> None:
        self.function = function
        self.rank = DEFINITIONS[function].call.rank
        name = function.__name__
        self.results = [results] if isinstance(results, Outline) else list(results)
        shapes_stand_in = "backward" in name
        self.arrays = {
            key: lazy(name, key, value)
            for key, value in arguments.items()
            if key in ARRAYS
            and value is not None
            and not (shapes_stand_in and key != "grad" and is_shape(value))
        }
        for key in self.arrays.keys() - BATCHED:
            self.arrays[key] = self.arrays[key].rechunk(-1)
        self.settings = {key: value for key, value in arguments.items() if key not in self.arrays}
        self.last = bool(arguments["channels_last"])
        weight = arguments.get("weight")
        self.mixes_channels = (
            weight is not None and len(weight if is_shape(weight) else np.shape(weight)) > self.rank
        )

    def spatial_axes(self, ndim: int) -> range:
        return range(ndim - self.last - self.rank, ndim - self.last)

    def channel_axis(self, ndim: int) -> int:
        return ndim - 1 if self.last else ndim - 1 - self.rank


def take_ranges(array: Any, axis: int, ranges: list[tuple[int, int]]) -> Any:
    """An array with one chunk along `axis` for each range of it. They may overlap."""
    edges = np.cumsum([0, *array.chunks[axis]]).tolist()
    if ranges == list(itertools.pairwise(edges)):
        return array
    pieces = (array[(slice(None),) * axis + (slice(*bounds),)] for bounds in ranges)
    return da.concatenate([piece.rechunk({axis: -1}) for piece in pieces], axis)


def meta_of(ndim: int, dtype: Any) -> Any:
    return np.empty((0,) * ndim, dtype)


def map_numbered(
    name: str, task: Any, arrays: list[Any], whole: list[Any], chunks: Any, dtype: Any
) -> Any:
    """`task(block's numbers, *blocks of arrays, *whole arrays)` for each block of a result."""
    index = tuple(map(str, range(len(chunks))))
    numbers = ArrayBlockIdDep(tuple(chunks))
    operands = [numbers, index, *(item for array in arrays for item in (array, index))]
    for number, array in enumerate(whole):
        operands += [array, tuple(f"{number}.{axis}" for axis in range(array.ndim))]
    return da.blockwise(
        task, index, *operands, token=name, meta=meta_of(len(index), dtype), concatenate=True,
        align_arrays=False, adjust_chunks=dict(zip(index, chunks, strict=True)),
    )  # fmt: skip


def paired(values: Any, indices: Any) -> Any:
    """Two results in one structured array, so that one task makes both."""
    both = np.empty(values.shape, pair_dtype(values.dtype))
    both["values"], both["indices"] = values, indices
    return both


def pair_dtype(dtype: Any) -> Any:
    return np.dtype([("values", dtype), ("indices", np.int64)])
