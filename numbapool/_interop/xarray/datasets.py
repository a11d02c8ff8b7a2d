"""`xarray.Dataset`: each variable is reduced along those of the named dimensions that it has."""

from collections.abc import Callable
from typing import Any

import xarray as xr

from ..._dispatch.outlines import checked, plain_options
from ..._dispatch.routing import outs_of
from ..._geometry.arguments import entries_of
from ..._geometry.dtypes import FLOAT64
from ..._geometry.errors import bad_value
from ..._ops.call import Outline
from ..._ops.family import Chunking, Operation, Options
from .labels import moved_labels

_PER_AXIS = {
    *("kernel_size", "stride", "padding", "dilation", "padding_mode"),
    *("output_size", "size", "scale_factor"),
}


def _along(operation: Operation, arguments: Options, kept: list[int]) -> tuple[Operation, Options]:
    """The same call along only some of its axes."""
    options = plain_options(operation, arguments)
    for key in _PER_AXIS & options.keys():
        if isinstance(value := options[key], tuple | list) and len(value) == operation.rank:
            options[key] = [value[n] for n in kept]
    options["axes"] = [options["axes"][n] for n in kept]
    return operation.family.operations[operation.part, len(kept)], arguments | options


def apply(operation: Operation, arguments: Options, of_array: Callable[..., Any]) -> Any:
    name, dataset, dims = operation.name, arguments["x"], entries_of(arguments["axes"])
    if outs_of(arguments) or not all(isinstance(d, str) and d in dataset.dims for d in dims):
        rule = "a Dataset takes no out, and its axes must be among the dimensions {}, got {!r}"
        bad_value(name, rule, tuple(dataset.dims), arguments["axes"])
    variables = dict(dataset.data_vars.variables)
    for key, variable in dataset.data_vars.variables.items():
        kept = [n for n, dim in enumerate(dims) if dim in variable.dims]
        if 0 < len(kept) < len(dims) and len(operation.arrays) > 1:
            bad_value(
                name,
                "the variable {!r} must have all of {} or none, got {}",
                key,
                dims,
                variable.dims,
            )
        if kept:
            own, given = _along(operation, arguments | {"axes": dims}, kept)
            try:
                variables[key] = of_array(own, given | {"x": xr.DataArray(variable)}).variable
            except (TypeError, ValueError) as error:
                raise type(error)(f"{error}, in the variable {key!r}") from None
    # One array with just those dimensions has the windows that move the labels.
    alone: Options = {
        "x": Outline(tuple(dataset.sizes[dim] for dim in dims), FLOAT64),
        "axes": tuple(range(len(dims))),
    }
    if isinstance(weight := arguments.get("weight"), xr.DataArray) and {*weight.dims} == {*dims}:
        alone["weight"] = weight.transpose(*dims)
    alone |= {"samples": 0.0} if "samples" in arguments else {}
    axes = checked(operation, arguments | alone).geometry.axes[-len(dims) :]
    others, moved = moved_labels(
        dataset,
        dict(zip(dims, axes, strict=True)),
        operation.family.chunking is Chunking.TRANSPOSED,
    )
    return xr.Dataset(variables, others, dataset.attrs).assign_coords(moved)
