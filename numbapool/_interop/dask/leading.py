"""Any function across chunks of the leading axes. The other axes are merged."""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from ..._autodiff.point import Point
from ..._dispatch import DEFINITIONS, Options, Public
from ..._geometry.arguments import entry_count
from ..._geometry.dtypes import precise
from ..._ops.operands import is_shape
from ..._ops.shapes_only import Outline, result_outlines
from ..roles import BATCHED, family_of, holds_patches, result_roles
from .blocks import Lazy, meta_of, one_thread


def _labels(call: Lazy, role: str, ndim: int) -> list[str]:
    """A name for each axis. Those that all batched arrays share start with "lead"."""
    has_channels = call.mixes_channels or family_of(call.function) in ("unfold", "fold")
    own = {*call.spatial_axes(ndim), *([call.channel_axis(ndim)] if has_channels else [])}
    if holds_patches(call.function, role):
        own = {ndim - 2, ndim - 1}
    return [
        f"lead{axis}" if role in BATCHED and axis not in own else f"{role}{axis}"
        for axis in range(ndim)
    ]


@dataclass(frozen=True)
class _Task:
    function: Public
    settings: Options
    names: list[str]
    leading: list[int]
    sums: bool  # the result is summed over the blocks, so it gets a unit axis for each

    def __call__(self, *blocks: Any) -> Any:
        arguments = self.settings | dict(zip(self.names, blocks, strict=True))
        if is_shape(shape := arguments["x"]):
            arguments["x"] = tuple(
                blocks[0].shape[n] if n in self.leading else size for n, size in enumerate(shape)
            )
        with one_thread():
            result = self.function(**arguments)
        return result[(None,) * len(self.leading)] if self.sums else result


def _blockwise(call: Lazy, role: str, result: Outline) -> Any:
    labels = {name: _labels(call, name, array.ndim) for name, array in call.arrays.items()}
    first, settings = next(iter(labels.values())), dict(call.settings)
    leading = [axis for axis, label in enumerate(first) if label.startswith("lead")]
    if entry_count(settings.get("output_size")) > call.rank:  # a whole shape
        settings["output_size"] = [
            settings["output_size"][axis] for axis in call.spatial_axes(len(first))
        ]
    index = [
        label if label.startswith("lead") else f"new {label}"
        for label in _labels(call, role, len(result.shape))
    ]
    new_axes = {
        label: size
        for label, size in zip(index, result.shape, strict=True)
        if label.startswith("new")
    }
    cuts = {first[axis]: next(iter(call.arrays.values())).chunks[axis] for axis in leading}
    arrays = {
        name: array.rechunk(tuple(cuts.get(label, -1) for label in labels[name]))
        for name, array in call.arrays.items()
    }
    sums, units = role not in BATCHED, [first[axis] for axis in leading]
    index = units + index if sums else index
    blocks = da.blockwise(
        _Task(call.function, settings, list(call.arrays), leading, sums),
        index,
        *(item for name, array in arrays.items() for item in (array, labels[name])),
        token=call.function.__name__,
        meta=meta_of(len(index), result.dtype),
        new_axes=new_axes,
        adjust_chunks=dict.fromkeys(units, 1) if sums else None,
        concatenate=True,
    )
    if sums:
        return blocks.sum(tuple(range(len(units))), precise(result.dtype)).astype(result.dtype)
    return blocks


def apply(call: Lazy) -> Any:
    arguments = call.arrays | call.settings
    roles = result_roles(call.function, arguments)
    if len(roles) == 1:
        return _blockwise(call, roles[0], call.results[0])
    point = Point(call.function, arguments, call.results)
    grad = call.arrays["grad"]
    bias = call.results[2]
    others = tuple(
        n for n in range(grad.ndim) if not call.mixes_channels or n != call.channel_axis(grad.ndim)
    )
    grad_bias = bias and grad.sum(others, np.float64).astype(bias.dtype)
    return point.relative("_backward_input"), point.relative("_backward_weight"), grad_bias


def auxiliary(function: Public, arguments: Options) -> Any:
    """The private operations of the derivative rules. The plain ones are Dask's own."""
    (shape, dtype), (first, *others) = result_outlines(function, arguments), arguments.values()
    pattern = DEFINITIONS[function].pattern
    if pattern in ("_add", "_cast"):
        return (first + others[0] if pattern == "_add" else first).astype(dtype)
    if pattern == "_zeros":
        return da.zeros(shape, dtype=dtype)
    if pattern == "_channel_sum":
        return (
            first.reshape(others[0].outer, others[0].cells, others[0].inner)
            .sum((0, 2), np.float64)
            .astype(dtype)
            .reshape(shape)
        )
    operands = [
        value if hasattr(value, "shape") else dask.delayed(value, traverse=False)
        for value in arguments.values()
    ]
    return da.from_delayed(dask.delayed(function)(*operands), shape, dtype)
