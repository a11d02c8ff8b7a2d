"""`xarray.Dataset`: each variable is reduced along those of the named dimensions that it has."""

import math
from collections.abc import Callable
from typing import Any

import xarray as xr

from ..._dispatch.outlines import checked
from ..._dispatch.routing import outs_of
from ..._geometry.arguments import entries_of
from ..._geometry.dtypes import FLOAT64
from ..._geometry.errors import bad_value
from ..._geometry.rounding import ceil_div
from ..._ops.call import Call, Outline
from ..._ops.family import Chunking, Operation, Options
from .labels import moved_labels

_PER_AXIS = {
    *("kernel_size", "stride", "padding", "dilation", "padding_mode"),
    *("output_size", "size", "scale_factor"),
}


def _along(whole: Call, dims: list[Any], variable: Any) -> tuple[Operation, Options]:
    """The call's options along just the dimensions that a variable has."""
    operation, options = whole.operation, {key: whole[key] for key in whole.operation.options}
    kept = [n for n, dim in enumerate(dims) if dim in variable.dims]
    for key in _PER_AXIS & options.keys():
        if isinstance(value := options[key], tuple | list) and len(value) == len(dims):
            options[key] = [value[n] for n in kept]
    options["axes"] = [dims[n] for n in kept]
    if options.get("min_count"):  # each of its cells stands for all that it would broadcast to
        axes = enumerate(whole.geometry.axes[-len(dims) :])
        options["min_count"] = ceil_div(
            options["min_count"], math.prod(a.kernel for n, a in axes if n not in kept)
        )
    return operation.family.operations[operation.part, len(kept)], options


def _whole_call(operation: Operation, arguments: Options) -> tuple[Call, list[Any]]:
    """On one array with just the named dimensions, and those."""
    dataset, axes = arguments["x"], arguments["axes"]
    weight: Any = arguments.get("weight")
    is_labelled = isinstance(weight, xr.DataArray) and {*weight.dims} <= {*dataset.dims}
    dims = (
        [d for d in dataset.dims if d in weight.dims]
        if axes is None and is_labelled
        else entries_of(axes)
    )
    if not all(isinstance(dim, str) and dim in dataset.dims for dim in dims):
        rule = "the axes of a Dataset must be among its dimensions {}, got {!r}"
        bad_value(operation.name, rule, tuple(dataset.dims), axes)
    shape = tuple(dataset.sizes[dim] for dim in dims)
    alone: Options = {"x": Outline(shape, FLOAT64), "axes": tuple(range(len(dims)))}
    if is_labelled and {*weight.dims} == {*dims}:
        alone["weight"] = weight.transpose(*dims)
    alone |= {"samples": 0.0} if "samples" in arguments else {}
    return checked(operation, arguments | alone), dims


def apply(operation: Operation, arguments: Options, of_array: Callable[..., Any]) -> Any:
    if outs_of(arguments):
        bad_value(operation.name, "out cannot be used with a Dataset")
    dataset, (whole, dims) = arguments["x"], _whole_call(operation, arguments)
    variables = dict(dataset.data_vars.variables)
    for key, variable in dataset.data_vars.variables.items():
        shared = len({*dims} & {*variable.dims})
        if 0 < shared < len(dims) and len(operation.arrays) > 1:
            rule = "the variable {!r} must have all of {} or none, got {}"
            bad_value(operation.name, rule, key, dims, variable.dims)
        if shared:
            own, options = _along(whole, dims, variable)
            try:
                variables[key] = of_array(
                    own, arguments | options | {"x": xr.DataArray(variable)}
                ).variable
            except (TypeError, ValueError) as error:
                cause = str(error).removeprefix(own.name)
                raise type(error)(f"{operation.name}{cause}, in the variable {key!r}") from None
    axes = dict(zip(dims, whole.geometry.axes[-len(dims) :], strict=True))
    others, moved = moved_labels(dataset, axes, operation.family.chunking is Chunking.TRANSPOSED)
    return xr.Dataset(variables, others, dataset.attrs).assign_coords(moved)
