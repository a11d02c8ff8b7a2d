"""Any function across chunks of the leading axes. The other axes are merged."""

import itertools
from dataclasses import dataclass
from typing import Any

import dask.array as da

from ..._dispatch.routing import call_with
from ..._geometry.arguments import Shape, entry_count
from ..._geometry.dtypes import Dtype, precise
from ..._ops.family import Operation, Options, Part, Role
from .blocks import Lazy, pair_dtype, paired, run_block, unpaired

_PARTS = {"x": Part.BACKWARD_INPUT, "weight": Part.BACKWARD_WEIGHT, "bias": Part.BACKWARD_BIAS}


def _labels(lazy: Lazy, name: str, role: Role, ndim: int) -> list[str]:
    """A name for each axis. Those that all arrays of planes share start with "lead"."""
    own = {
        *lazy.frame.spatial_axes(ndim),
        *[lazy.frame.channel_axis(ndim)] * lazy.call.fit.owns_channels,
    }
    if role is lazy.operation.family.patches:
        own = {ndim - 2, ndim - 1}
    elif role in (Role.SHARED, Role.PER_PLANE):
        own = {*range(ndim)} if role is Role.SHARED else {ndim - 1}
    numbers = itertools.count()
    return [f"{name}{axis}" if axis in own else f"lead{next(numbers)}" for axis in range(ndim)]


@dataclass(frozen=True)
class _Task:
    operation: Operation
    settings: Options
    names: list[str]
    leading: dict[int, int]  # an axis of `x`, and that axis of the first block
    sums: bool  # the result is summed over the blocks, so it gets a unit axis for each

    def __call__(self, *blocks: Any) -> Any:
        sizes = {axis: blocks[0].shape[own] for axis, own in self.leading.items()}
        shape = tuple(sizes.get(axis, size) for axis, size in enumerate(self.settings["x"]))
        result = run_block(
            self.operation,
            self.settings | {"x": shape} | dict(zip(self.names, blocks, strict=True)),
        )
        if isinstance(result, tuple):
            return paired(*result)
        return result[(None,) * len(self.leading)] if self.sums else result


def _blockwise(lazy: Lazy, role: Role, shape: Shape, dtype: Dtype) -> Any:
    operation, settings = lazy.operation, dict(lazy.settings)
    labels = {
        name: _labels(lazy, name, operation.roles[name], a.ndim) for name, a in lazy.arrays.items()
    }
    first, x = labels[operation.arrays[0]], _labels(lazy, "x", Role.INPUT, len(settings["x"]))
    cuts = dict(zip(first, lazy.arrays[operation.arrays[0]].chunks, strict=True))
    cuts = {label: chunks for label, chunks in cuts.items() if label.startswith("lead")}
    for key in operation.family.whole_shapes:
        if entry_count(settings[key]) > operation.rank:
            settings[key] = lazy.frame.sizes(settings[key])[-operation.rank :]
    index = _labels(lazy, "new", role, len(shape))
    new_axes = {label: size for label, size in zip(index, shape, strict=True) if label not in cuts}
    operands = [
        item
        for name, array in lazy.arrays.items()
        for item in (
            array.rechunk(tuple(cuts.get(label, -1) for label in labels[name])),
            labels[name],
        )
    ]
    sums, leading = role is Role.SHARED, {x.index(label): first.index(label) for label in cuts}
    index = [*cuts, *index] if sums else index
    blocks = da.blockwise(
        _Task(operation, settings, list(lazy.arrays), leading, sums), index, *operands,
        token=operation.name, meta=lazy.meta(len(index), dtype), new_axes=new_axes,
        adjust_chunks=dict.fromkeys(cuts, 1) if sums else None, concatenate=True,
    )  # fmt: skip
    return blocks.sum(tuple(range(len(cuts))), precise(dtype)).astype(dtype) if sums else blocks


def apply(lazy: Lazy) -> Any:
    operation, results = lazy.operation, lazy.call.results
    names, (shape, dtype) = operation.results(lazy.settings), results[0]  # type: ignore[misc]
    if not lazy.arrays:
        return da.zeros(shape, dtype=dtype, meta=lazy.meta(len(shape), dtype))
    if len(names) == 1:
        return _blockwise(lazy, operation.result_role(names[0]), shape, dtype)
    if operation.part is Part.FORWARD:
        return unpaired(_blockwise(lazy, Role.RESULT, shape, pair_dtype(dtype)))
    known = lazy.settings | lazy.arrays
    return tuple(
        result and call_with(operation.relative(_PARTS[name]), known)
        for name, result in zip(names, results, strict=True)
    )
