"""`xarray.DataArray`: with `axes` given as names, the result keeps its labels."""

import datetime
from typing import Any

import numpy as np
import xarray as xr

from .._dispatch.outlines import checked, packages_of
from .._dispatch.routing import dispatch, outs_of
from .._geometry.arguments import entries_of
from .._geometry.axes import Axis, cells_in
from .._geometry.errors import bad_type, bad_value
from .._ops.family import Chunking, Operation, Options, Part


def _centres(axis: Any, chunking: Chunking) -> Any:
    """Where each cell of the result is, in cells of the input; `None` if planes differ in that."""
    if not isinstance(axis, Axis):
        return None
    if axis.adaptive:
        spans = np.array([cells_in(axis, window) for window in range(axis.windows)])
        return spans[:, 0] + (spans[:, 1] - 1) / 2
    middle = (axis.kernel - 1) * axis.dilation / 2 - axis.before
    if chunking is Chunking.TRANSPOSED:
        return (np.arange(axis.size) - middle) / axis.stride
    return np.arange(axis.windows) * axis.stride + middle


def _is_measured(labels: Any) -> bool:
    """Whether there is something between two labels: numbers, and times of any calendar."""
    if labels.dtype == object and labels.size:
        first = labels.values.flat[0]
        return isinstance(first, datetime.datetime) or hasattr(first, "calendar")
    return labels.dtype.kind in "iufmM"


def _at(labels: Any, dim: str, centres: Any) -> Any:
    """Labels at fractional positions, on straight lines through their two nearest; or `None`."""
    axis, size = labels.get_axis_num(dim), labels.sizes[dim]
    if np.array_equal(centres, np.arange(size)):
        return labels
    if not _is_measured(labels):
        return None
    cells, own = labels.data, np.clip(np.floor(centres), 0, size - 1).astype(int)
    if np.array_equal(centres, own):
        return xr.Variable(labels.dims, np.take(cells, own, axis), labels.attrs)
    if cells.dtype.kind in "iumM":  # which have nothing between neighbours
        finer = f"{cells.dtype.kind}8[us]" if cells.dtype.kind in "mM" else float
        cells = cells.astype(np.promote_types(cells.dtype, finer))
    low = np.minimum(own, max(size - 2, 0))
    step = np.take(cells, np.minimum(low + 1, size - 1), axis) - np.take(cells, low, axis)
    shares = (centres - own).reshape(-1, *[1] * (labels.ndim - 1 - axis))
    moved = np.take(cells, own, axis) + step * shares
    return xr.Variable(labels.dims, moved.astype(cells.dtype), labels.attrs)


def _coordinates(x: Any, centres: dict[str, Any]) -> dict[Any, Any]:
    """Those that change. One that has no value at the centres is `None`."""
    kept = {}
    for name, coordinate in x.coords.items():
        labels = coordinate.variable
        for dim in (dim for dim in coordinate.dims if dim in centres):
            labels = (
                None if labels is None or centres[dim] is None else _at(labels, dim, centres[dim])
            )
        if labels is not coordinate.variable:
            kept[name] = labels
    return kept


def _labelled(operation: Operation, arguments: Options, x: Any, names: list[str]) -> Any:
    name = operation.name
    if (
        operation.part is not Part.FORWARD
        or arguments.get("return_indices")
        or "indices" in arguments
    ):
        bad_value(
            name, "axes may be names only in a forward function without indices, got {}", names
        )
    if not {*names} <= {*x.dims}:
        bad_value(name, "axes must be among the dimensions {}, got {}", x.dims, names)
    arguments = arguments | {"x": x.data, "axes": x.get_axis_num(names)}
    axes = checked(operation, arguments).geometry.axes[-operation.rank :]
    centres = {
        dim: _centres(axis, operation.family.chunking)
        for dim, axis in zip(names, axes, strict=True)
    }
    changed = _coordinates(x, centres)
    others = x.coords.to_dataset().drop_vars(changed).coords
    y = xr.DataArray(dispatch(operation, arguments), others, x.dims, x.name, x.attrs)
    return y.assign_coords({key: labels for key, labels in changed.items() if labels is not None})


def apply(operation: Operation, arguments: Options) -> Any:
    for out in outs_of(arguments):
        if "xarray" in packages_of(type(out)):
            bad_type(operation.name, "out must be a plain array, got {}", type(out).__name__)
    x, names = arguments["x"], entries_of(arguments.get("axes"))
    is_named = (
        isinstance(x, xr.DataArray) and bool(names) and all(isinstance(n, str) for n in names)
    )
    bare = {
        key: np.asarray(value)
        for key, value in arguments.items()
        if key in operation.arrays
        and "xarray" in packages_of(type(value))
        and not (is_named and key == "x")
    }
    return (
        _labelled(operation, arguments | bare, x, names)
        if is_named
        else dispatch(operation, arguments | bare)
    )
