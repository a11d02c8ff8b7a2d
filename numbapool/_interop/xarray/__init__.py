"""xarray: a forward result keeps its labels, and a lazy array stays lazy."""

from typing import Any

import numpy as np
import xarray as xr

from ..._dispatch.execution import members_of, one_or_all
from ..._dispatch.outlines import checked, outline, packages_of
from ..._dispatch.routing import dispatch, outs_of
from ..._geometry.arguments import entries_of, is_shape
from ..._geometry.errors import bad_type, bad_value
from ..._geometry.shapes import frame_of
from ..._ops.family import PLANES, Chunking, Operation, Options, Part
from . import datasets
from .labels import moved_labels


def _is_labelled(value: Any) -> bool:
    return isinstance(value, xr.DataArray | xr.Variable)


def _is_named(value: Any) -> bool:
    """The names that xarray makes up are only positions."""
    return _is_labelled(value) and value.dims != tuple(f"dim_{n}" for n in range(value.ndim))


def bare(value: Any) -> Any:
    """The array inside, which is not computed if it is lazy."""
    if not _is_labelled(value):
        return np.asarray(value) if "xarray" in packages_of(type(value)) else value
    return value.data if hasattr(value.data, "__array_function__") else value.values


def _gives_labels(operation: Operation, arguments: Options) -> bool:
    """Whether `axes` could be names in this call."""
    return (
        isinstance(arguments["x"], xr.DataArray | xr.Dataset)
        and operation.part is Part.FORWARD
        and "axes" in arguments
        and "indices" not in arguments
        and not arguments.get("return_indices")
        and _is_bare(operation, arguments.get("weight"))
    )


def _positions(operation: Operation, arguments: Options, like: Any) -> Any:
    """`axes` as numbers. Without any, a labelled bare filter names its own."""
    names = entries_of(arguments.get("axes"))
    weight: Any = arguments.get("weight")
    if names and all(isinstance(name, str) for name in names) and _is_labelled(arguments["x"]):
        if not _gives_labels(operation, arguments) and _is_bare(operation, weight):
            rule = "axes may be names only in a forward function without indices, got {}"
            bad_value(operation.name, rule, names)
        if not {*names} <= {*like.dims}:
            rule = "axes must be among the dimensions {}, got {}"
            bad_value(operation.name, rule, like.dims, names)
        return like.get_axis_num(names)
    is_free = arguments.get("axes") is None and not arguments["channels_last"]
    if (
        is_free
        and _is_named(weight)
        and _is_bare(operation, weight)
        and {*weight.dims} <= {*like.dims}
    ):
        return tuple(sorted(like.get_axis_num(weight.dims)))
    return arguments.get("axes")


def _is_bare(operation: Operation, weight: Any) -> bool:
    """Or absent."""
    shape = weight if weight is None or is_shape(weight) else outline(weight).shape
    return weight is None or len(shape) == operation.rank


def _filter_order(operation: Operation, arguments: Options, like: Any) -> list[int] | None:
    """Of a labelled weight's axes, if its dimensions are named as those of the data."""
    weight: Any = arguments.get("weight")
    name, rank = operation.name, operation.rank
    if not _is_named(weight) or not {*weight.dims[-rank:]} & {*like.dims} or like.ndim < rank:
        return None
    frame = frame_of(name, rank, bool(arguments["channels_last"]), arguments["axes"], like.shape)
    spatial = [like.dims[axis] for axis in frame.spatial_axes(like.ndim)]
    if {*spatial} != {*weight.dims[-rank:]}:
        rule = "weight must have the dimensions {} that its windows move along, got {}"
        bad_value(name, rule, spatial, weight.dims)
    return [*range(weight.ndim - rank), *weight.get_axis_num(spatial)]


def _with_turned_filter(operation: Operation, arguments: Options, order: list[int]) -> Any:
    """The weight's gradient, and an `out` for it, have the weight's own order."""

    def turned(arrays: Any, order: Any) -> Any:
        names = dict(enumerate(operation.results(arguments)))
        members = [*members_of(arrays)]
        for n, array in enumerate(members):
            if names.get(n) == "weight" and array is not None:
                members[n] = array.transpose(order)
        return one_or_all(members)

    changes = {
        "weight": arguments["weight"].transpose(order),
        "out": turned(arguments["out"], order),
    }
    return turned(dispatch(operation, arguments | changes), np.argsort(order).tolist())


def by_position(operation: Operation, arguments: Options) -> Options:
    """With numbers for `axes`, and a labelled filter in the data's order."""
    x, given = arguments["x"], dict(arguments)
    if _is_labelled(x) and "axes" in given:
        given["axes"] = _positions(operation, arguments, x)
        if order := _filter_order(operation, given, x):
            given["weight"] = bare(given["weight"]).transpose(order)
    return given


def check_order(operation: Operation, arguments: Options, x: Any, dims: Any) -> None:
    """A prepared layer goes by position, so its weight's `dims` must not say otherwise."""
    weight = xr.Variable(dims, arguments["weight"])
    if _filter_order(operation, arguments | {"weight": weight}, x) not in (
        None,
        [*range(len(dims))],
    ):
        rule = "a layer goes by position, so its weight's dimensions {} must lie as those of x, {}"
        bad_value(operation.name, rule, dims, x.dims)


def apply(operation: Operation, arguments: Options) -> Any:
    for out in outs_of(arguments):
        if "xarray" in packages_of(type(out)):
            bad_type(operation.name, "out must be a plain array, got {}", type(out).__name__)
    x, given = arguments["x"], dict(arguments)
    if isinstance(x, xr.Dataset):
        if not _gives_labels(operation, arguments):
            bad_type(
                operation.name, "x may be a Dataset only in a call that could give a DataArray"
            )
        return datasets.apply(operation, arguments, apply)
    planes = [key for key in ("x", *operation.arrays) if operation.roles[key] in PLANES]
    like, order = next((given[key] for key in planes if _is_labelled(given[key])), None), None
    if like is not None and "axes" in given:
        given["axes"] = _positions(operation, arguments, like)
        order = _filter_order(operation, given, like)
        for key in planes:
            if _is_named(given[key]) and {*given[key].dims} == {*like.dims}:
                given[key] = given[key].transpose(*like.dims)
    given |= {key: bare(given[key]) for key in operation.arrays}
    result = _with_turned_filter(operation, given, order) if order else dispatch(operation, given)
    if not _gives_labels(operation, arguments):
        return result
    call = checked(operation, by_position(operation, arguments))
    dims = (x.dims[axis] for axis in call.frame.spatial_axes(x.ndim))
    axes = dict(zip(dims, call.geometry.axes[-operation.rank :], strict=True))
    others, moved = moved_labels(x, axes, operation.family.chunking is Chunking.TRANSPOSED)
    return xr.DataArray(result, others, x.dims, x.name, x.attrs).assign_coords(moved)
