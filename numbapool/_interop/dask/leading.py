"""Any function across chunks of the leading axes. The other axes are merged."""

from dataclasses import dataclass
from typing import Any

import dask.array as da

from ..._dispatch.blocks import leading_axes
from ..._ops.family import Operation, Options, Role
from .blocks import Lazy, run_block


def _labels(lazy: Lazy, name: str, role: Role, ndim: int) -> list[str]:
    """A name for each axis. Those that all arrays of planes share start with "lead"."""
    axes = leading_axes(lazy.call, role, ndim)
    return [f"lead{axes.index(axis)}" if axis in axes else f"{name}{axis}" for axis in range(ndim)]


@dataclass(frozen=True)
class _Task:
    operation: Operation
    settings: Options
    names: list[str]
    leading: dict[int, int]  # an axis of `x`, and that axis of the first block
    is_masked: bool

    def __call__(self, *blocks: Any) -> Any:
        sizes = {axis: blocks[0].shape[own] for axis, own in self.leading.items()}
        shape = tuple(sizes.get(axis, size) for axis, size in enumerate(self.settings["x"]))
        arrays = {"x": shape} | dict(zip(self.names, blocks, strict=True))
        return run_block(self.operation, self.settings | arrays, self.is_masked)


def apply(lazy: Lazy) -> Any:
    operation, settings, shape = lazy.operation, lazy.settings, lazy.call.result.shape
    if not lazy.arrays:
        return da.zeros(shape, dtype=lazy.dtype, meta=lazy.meta(len(shape), lazy.dtype))
    labels = {
        name: _labels(lazy, name, operation.roles[name], a.ndim) for name, a in lazy.arrays.items()
    }
    first, x = labels[operation.arrays[0]], _labels(lazy, "x", Role.INPUT, len(settings["x"]))
    cuts = dict(zip(first, lazy.arrays[operation.arrays[0]].chunks, strict=True))
    cuts = {label: chunks for label, chunks in cuts.items() if label.startswith("lead")}
    index = _labels(lazy, "new", operation.result_role(operation.results(settings)[0]), len(shape))
    new_axes = {label: size for label, size in zip(index, shape, strict=True) if label not in cuts}
    operands = [
        item
        for name, array in lazy.arrays.items()
        for item in (
            array.rechunk(tuple(cuts.get(label, -1) for label in labels[name])),
            labels[name],
        )
    ]
    leading = {x.index(label): first.index(label) for label in cuts}
    task = _Task(operation, settings, list(lazy.arrays), leading, lazy.is_masked)
    return lazy.unpacked(da.blockwise(
        task, index, *operands, token=operation.name, meta=lazy.meta(len(index), lazy.dtype),
        new_axes=new_axes, concatenate=True,
    ))  # fmt: skip
