"""Run on tensors without a copy: on the CPU as NumPy views, and on a GPU as they are."""

import functools
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import torch

from ..._cpu.arrays import accept, dense
from ..._dispatch.execution import execute, members_of, one_or_all
from ..._dispatch.outlines import checked, dtype_of, is_on_device, plain_options, stands_in
from ..._dispatch.routing import check_outs_apart
from ..._geometry.arguments import entry_count
from ..._geometry.dtypes import DTYPES, check_dtype, is_bfloat16
from ..._geometry.errors import bad_type
from ..._jit.threads import within_threads
from ..._ops.family import PLANES, Operation, Options

NUMBERS = Real, torch.SymFloat, torch.SymInt
_NUMPY_HAS = {getattr(torch, dtype.name) for dtype in [*DTYPES] if not is_bfloat16(dtype)}


def values(name: str, argument: str, value: Any) -> Any:
    """What `execute` takes for a tensor. Negation and zeros that were put off are carried out."""
    if not isinstance(value, torch.Tensor):
        return value
    if argument != "out" and value.dtype in _NUMPY_HAS and value.is_cpu and not value.is_cuda:
        return value.numpy(force=True)
    if value.device.type not in ("cpu", "cuda"):
        bad_type(name, "{} must be on the CPU or a CUDA device, got {}", argument, value.device)
    check_dtype(name, argument, dtype := dtype_of(value))
    if value._is_zerotensor() or value.is_neg():
        value = torch._neg_view(value.detach()) if argument == "out" else value.detach().clone()
    if value.is_cuda:
        return value
    return (
        value.detach().view(torch.int16 if is_bfloat16(dtype) else value.dtype).numpy().view(dtype)
    )


def _wrapped(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        return array
    if is_bfloat16(array.dtype):
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def with_tensors(operation: Operation, arguments: Options) -> Options:
    """Host arrays become tensors too. A number stays, since it suits any device."""
    changes = {}
    for key in operation.arrays:
        value = arguments[key]
        if isinstance(value, (torch.Tensor, *NUMBERS)) or stands_in(operation, key, value):
            continue
        if not is_on_device(value):
            array = dense(accept(operation.name, key, value))
            changes[key] = _wrapped(np.require(array, requirements="W"))
    return arguments | changes


def _on_views(operation: Operation, arguments: Options, execute: Callable[..., Any]) -> Any:
    name, views, threads = operation.name, arguments.copy(), torch.get_num_threads()
    for key in operation.arrays:
        views[key] = values(name, key, arguments[key])
    wrap = _wrapped if isinstance(arguments[operation.arrays[0]], torch.Tensor) else lambda y: y
    if arguments["out"] is None:
        result = within_threads(threads, execute, operation, views)
        return tuple(map(wrap, result)) if type(result) is tuple else wrap(result)
    outs = members_of(arguments["out"])
    targets = tuple(values(name, "out", out) for out in outs)
    views["out"] = targets if isinstance(arguments["out"], tuple) else targets[0]
    tensors = (t for t in map(arguments.get, operation.arrays) if isinstance(t, torch.Tensor))
    check_outs_apart(name, arguments, (t for t in tensors if t.is_neg()))  # they were copied
    results = members_of(within_threads(threads, execute, operation, views))
    for out in outs:
        if isinstance(out, torch.Tensor):
            if out.is_neg():
                out.detach().neg_()
            torch.autograd.graph.increment_version(out)
    return one_or_all(
        [wrap(y) if out is None else out for y, out in zip(results, outs, strict=True)]
    )


def lies_channels_last(tensor: Any) -> bool:
    """Whether it has that memory format, or is a slice of a tensor that has."""
    return tensor.ndim > 2 and not tensor.is_contiguous() and tensor.stride(1) == 1


@functools.cache
def _planes_of(operation: Operation) -> list[str]:
    return [key for key, role in operation.roles.items() if role in PLANES]


def keeps_channels_last(operation: Operation, arguments: Options) -> bool:
    planes = [*map(arguments.get, _planes_of(operation))]
    tensors = [value for value in planes if isinstance(value, torch.Tensor)]
    return (
        any(map(lies_channels_last, tensors))
        and not arguments["channels_last"]
        and arguments["out"] is None
        and arguments.get("axes") is None
        and operation.family.patches is None
        and isinstance(arguments[operation.arrays[0]], torch.Tensor)
        and all(tensor.ndim == operation.rank + 2 for tensor in tensors)
        and all(
            isinstance(value, torch.Tensor) or stands_in(operation, key, value)
            for key, value in zip(_planes_of(operation), planes, strict=True)
        )
    )


def run(operation: Operation, arguments: Options, execute: Callable[..., Any] = execute) -> Any:
    """Call on tensors' values. Results keep the `channels_last` memory format."""
    if not keeps_channels_last(operation, arguments):
        return _on_views(operation, arguments, execute)
    if whole_shapes := operation.family.whole_shapes:
        arguments = arguments | plain_options(operation, arguments)
    moved: Options = {"channels_last": True}
    for key in *_planes_of(operation), *whole_shapes:
        if isinstance(value := arguments[key], torch.Tensor):
            moved[key] = value.movedim(1, -1)
        elif entry_count(value) == operation.rank + 2:
            moved[key] = (value[0], *value[2:], value[1])
    try:
        results = members_of(_on_views(operation, arguments | moved, execute))
    except (TypeError, ValueError):
        checked(operation, arguments)  # its errors show the caller's own shapes
        raise
    # Detached, they are no views to autograd, so they may be changed in place.
    return one_or_all(
        [
            a.movedim(-1, 1).detach() if operation.result_role(key) in PLANES else a
            for key, a in zip(operation.results(arguments), results, strict=True)
        ]
    )
