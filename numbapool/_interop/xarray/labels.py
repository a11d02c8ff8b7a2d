"""The coordinates of a result whose windows moved along a `DataArray`'s dimensions."""

import datetime
from typing import Any

import numpy as np
import xarray as xr

from ..._geometry.axes import Axis, cells_in, extent
from ..._geometry.resizing import Scale

_OF_THE_SHAPE = {
    "chunks",
    "chunksizes",
    "contiguous",
    "original_shape",
    "preferred_chunks",
    "shards",
}


def _keeps_labels(axis: Any) -> bool:
    if isinstance(axis, Scale):
        return axis.is_identity
    return isinstance(axis, Axis) and axis.size == axis.windows and axis.stride == 1


def _tiles(axis: Axis | Scale) -> bool:
    """Whether its windows are those of xarray's `coarsen`, of which the last may be partial."""
    if isinstance(axis, Scale):
        return False
    is_dense = (axis.stride, axis.dilation, axis.before) == (axis.kernel, 1, 0)
    return is_dense and not axis.mode and (axis.windows - 1) * axis.kernel < axis.size


def _centres(axis: Axis | Scale, is_transposed: bool) -> Any:
    """Where each cell of the result is, in cells of the input."""
    if isinstance(axis, Scale):
        return np.arange(axis.windows) * axis.step + axis.shift
    if axis.adaptive:
        spans = np.array([cells_in(axis, window) for window in range(axis.windows)])
        return spans[:, 0] + (spans[:, 1] - 1) / 2
    middle = (extent(axis) - 1) / 2 - axis.before
    if is_transposed:
        return (np.arange(axis.size) - middle) / axis.stride
    return np.arange(axis.windows) * axis.stride + middle


def _measured(labels: Any) -> Any:
    """With a NumPy dtype, for numbers and times. `None` if nothing lies between two labels."""
    dtype = labels.dtype
    if getattr(dtype, "tz", None):
        return xr.Variable(labels.dims, labels.to_index().tz_convert(None).to_numpy())
    if not isinstance(dtype, np.dtype):  # one of pandas', such as Int64
        is_number = dtype.kind in "iuf"
        return (
            xr.Variable(labels.dims, labels.data.to_numpy(float, na_value=np.nan))
            if is_number
            else None
        )
    if dtype.kind == "O" and labels.size:
        first = labels[(0,) * labels.ndim].values.item()
        is_time = isinstance(first, datetime.datetime) or hasattr(first, "calendar")
        return labels if is_time else None
    return labels if dtype.kind in "iufmM" else None


def _at(labels: Any, dim: Any, centres: Any) -> Any:
    """Labels at fractional positions, on straight lines through their two nearest."""
    axis, size = labels.get_axis_num(dim), labels.sizes[dim]
    cells, own = labels.data, np.clip(np.floor(centres), 0, size - 1).astype(int)
    if np.array_equal(centres, own):
        return xr.Variable(labels.dims, np.take(cells, own, axis))
    if cells.dtype.kind in "iumM":  # which have nothing between neighbours
        finer = f"{cells.dtype.kind}8[us]" if cells.dtype.kind in "mM" else float
        cells = cells.astype(np.promote_types(cells.dtype, finer))
    low = np.minimum(own, max(size - 2, 0))
    step = np.take(cells, np.minimum(low + 1, size - 1), axis) - np.take(cells, low, axis)
    shares = (centres - own).reshape(-1, *[1] * (labels.ndim - 1 - axis))
    moved = np.take(cells, own, axis) + step * shares
    return xr.Variable(labels.dims, moved.astype(cells.dtype))


def _coarsened(labels: Any, axes: dict[Any, Axis]) -> Any:
    """By xarray itself, so that the labels have the very bits of its own."""
    sizes = {dim: axis.kernel for dim, axis in axes.items()}
    ends = {dim: "pad" if a.windows * a.kernel > a.size else "trim" for dim, a in axes.items()}
    return labels.to_base_variable().coarsen(sizes, "mean", ends)


def _encoding(old: Any, new: Any) -> dict[Any, Any]:
    """Less what no longer holds. Whole numbers in a file would round the centres."""
    kept = {key: value for key, value in old.encoding.items() if key not in _OF_THE_SHAPE}
    if new.dtype.kind == "f" and old.dtype.kind != "f":
        kept.pop("dtype", None)
    return kept


def _moved(labels: Any, axes: dict[Any, Any], is_transposed: bool) -> Any:
    """`None` if they have no value at the result's cells."""
    if not all(isinstance(axis, Axis | Scale) for axis in axes.values()):
        return None  # planes differ in their windows
    if (moved := _measured(labels)) is None:
        return None
    tiled = {} if is_transposed else {dim: axis for dim, axis in axes.items() if _tiles(axis)}
    moved = _coarsened(moved, tiled) if tiled else moved
    for dim in (dim for dim in axes if dim not in tiled):
        moved = _at(moved, dim, _centres(axes[dim], is_transposed))
    cells = moved.data
    if zone := getattr(labels.dtype, "tz", None):
        cells = moved.to_index().tz_localize("UTC").tz_convert(zone)
    return xr.Variable(moved.dims, cells, labels.attrs, _encoding(labels, moved))


def moved_labels(x: Any, axes: dict[Any, Any], is_transposed: bool) -> tuple[Any, dict[Any, Any]]:
    """The coordinates that stay, and those that move. `axes` has each dimension's windows."""
    changed = {}
    for name, coordinate in x.coords.items():
        own = {d: axes[d] for d in coordinate.dims if d in axes and not _keeps_labels(axes[d])}
        if own:
            changed[name] = _moved(coordinate.variable, own, is_transposed)
    others = x.coords.to_dataset().drop_vars(changed).coords
    return others, {key: labels for key, labels in changed.items() if labels is not None}
