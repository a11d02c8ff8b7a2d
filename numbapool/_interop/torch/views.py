"""Run on tensors without a copy: on the CPU as NumPy views, and on a GPU as they are."""

import functools
import itertools
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
import torch

from ..._cpu import arrays as host
from ..._dispatch.execution import accepted, execute, members_of, one_or_all
from ..._dispatch.outlines import checked, is_on_device, plain_options, stands_in, translated_dtype
from ..._dispatch.routing import check_outs_apart, outs_of
from ..._geometry.arguments import entry_count
from ..._geometry.dtypes import Dtype, check_dtype, is_bfloat16
from ..._geometry.errors import bad_type
from ..._geometry.results import array_at
from ..._jit.threads import within_threads
from ..._ops.family import PLANES, Operation, Options

NUMBERS = Real, torch.SymFloat, torch.SymInt


def byte_strides(tensor: Any) -> Any:
    """As NumPy's array interface has them: `None` for a contiguous tensor."""
    return None if tensor.is_contiguous() else tuple(n * tensor.itemsize for n in tensor.stride())


def values(name: str, argument: str, value: Any) -> Any:
    """What `execute` takes for a tensor. Negation and zeros that were put off are carried out."""
    if not isinstance(value, torch.Tensor):
        return value
    if not (value.is_cpu or value.is_cuda):
        bad_type(name, "{} must be on the CPU or a CUDA device, got {}", argument, value.device)
    check_dtype(name, argument, dtype := translated_dtype(value.dtype))
    if value._is_zerotensor() or value.is_neg():
        value = torch._neg_view(value.detach()) if argument == "out" else value.detach().clone()
    if value.is_cuda:
        return value
    # After `value.numpy()`, its storage could never be resized.
    address = value.data_ptr() if argument == "out" else value.const_data_ptr()
    return array_at(address, value.shape, dtype, byte_strides(value), True, value)


def with_tensors(operation: Operation, arguments: Options) -> Options:
    """Host arrays become tensors too. A number stays, since it suits any device."""
    changes = {}
    for key in operation.arrays:
        value = arguments[key]
        is_ready = isinstance(value, (torch.Tensor, *NUMBERS)) or stands_in(operation, key, value)
        if not (is_ready or is_on_device(value)):
            array = np.require(host.dense(host.accept(operation.name, key, value)), None, "W")
            bits = array.view(np.int16) if is_bfloat16(array.dtype) else array
            changes[key] = torch.from_numpy(bits).view(torch_dtype(array.dtype))
    return arguments | changes


@functools.cache
def torch_dtype(dtype: Dtype) -> Any:
    return getattr(torch, dtype.name)


def _empty(shape: Any, dtype: Dtype) -> Any:
    return torch.empty(shape, dtype=torch_dtype(dtype), device="cpu")


def _on_views(operation: Operation, arguments: Options, execute: Callable[..., Any]) -> Any:
    name, out, first = operation.name, arguments["out"], arguments[operation.arrays[0]]
    arrays = {key: values(name, key, arguments[key]) for key in operation.arrays}
    views, outs, given = arguments | arrays, members_of(out), outs_of(arguments)
    if given:
        tensors = (t for t in map(arguments.get, arrays) if isinstance(t, torch.Tensor))
        check_outs_apart(name, arguments, (t for t in tensors if t.is_neg()))  # they were copied
    if isinstance(first, torch.Tensor) and not any(map(is_on_device, (*arrays.values(), *given))):
        # PyTorch allocates the results, since it could never resize NumPy's memory.
        outlines = accepted(host, operation, views)[0].call.results
        if out is None or len(outs) == len(outlines):
            pairs = itertools.zip_longest(outlines, outs)
            outs = tuple(y and _empty(*y) if a is None else a for y, a in pairs)
    targets = tuple(values(name, "out", array) for array in outs)
    views["out"] = targets if isinstance(out, tuple) else one_or_all(targets)
    results = members_of(within_threads(torch.get_num_threads(), execute, operation, views))
    for tensor in (array for array in given if isinstance(array, torch.Tensor)):
        if tensor.is_neg():
            tensor.detach().neg_()
        torch.autograd.graph.increment_version(tensor)
    return one_or_all([y if a is None else a for y, a in itertools.zip_longest(results, outs)])


def lies_channels_last(tensor: Any) -> bool:
    """Whether it has that memory format, or is a slice of a tensor that has."""
    return tensor.ndim > 2 and not tensor.is_contiguous() and tensor.stride(1) == 1


def keeps_channels_last(operation: Operation, arguments: Options) -> bool:
    planes = {key: arguments[key] for key, role in operation.roles.items() if role in PLANES}
    tensors = [value for value in planes.values() if isinstance(value, torch.Tensor)]
    return (
        any(map(lies_channels_last, tensors))
        and not (arguments["channels_last"] or operation.family.patches or outs_of(arguments))
        and arguments.get("axes") is None
        and isinstance(arguments[operation.arrays[0]], torch.Tensor)
        and all(tensor.ndim == operation.rank + 2 for tensor in tensors)
        and all(torch.is_tensor(a) or stands_in(operation, key, a) for key, a in planes.items())
    )


def channels_moved(operation: Operation, arguments: Options) -> Options:
    """The same call on views that have their channels last."""
    moved: Options = {"channels_last": True}
    keys = (key for key, role in operation.roles.items() if role in PLANES)
    for key in *keys, *operation.family.whole_shapes:
        if isinstance(value := arguments[key], torch.Tensor):
            moved[key] = value.movedim(1, -1)
        elif entry_count(value) == operation.rank + 2:
            moved[key] = (value[0], *value[2:], value[1])
    return arguments | moved


def run(operation: Operation, arguments: Options, execute: Callable[..., Any] = execute) -> Any:
    """Call on tensors' values. Results keep the `channels_last` memory format."""
    if not keeps_channels_last(operation, arguments):
        return _on_views(operation, arguments, execute)
    if operation.family.whole_shapes:
        arguments = arguments | plain_options(operation, arguments)
    try:
        results = members_of(_on_views(operation, channels_moved(operation, arguments), execute))
    except (TypeError, ValueError):
        checked(operation, arguments)  # its errors show the caller's own shapes
        raise
    # Detached, they are no views to autograd, so they may be changed in place.
    roles = zip(results, map(operation.result_role, operation.results(arguments)), strict=True)
    return one_or_all([a.movedim(-1, 1).detach() if role in PLANES else a for a, role in roles])
