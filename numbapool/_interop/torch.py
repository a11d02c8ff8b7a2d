"""PyTorch tensors, without a copy: on the CPU as NumPy views, and on a GPU as they are."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from .._autodiff.chain import is_rounded
from .._dispatch.outlines import checked, dtype_of, plain_options, stand_ins
from .._dispatch.routing import (
    arrays_of,
    check_outs_apart,
    execute,
    members_of,
    one_or_all,
    outs_of,
)
from .._geometry.arguments import entry_count
from .._geometry.dtypes import check_dtype
from .._geometry.errors import bad_type, bad_value, message
from .._ops.family import Operation, Options, Role

_PLANES = Role.INPUT, Role.RESULT


def _refuse_tracing(name: str, tensors: list[Any]) -> None:
    """A tracer cannot see into our kernels, so it would record their result as a constant."""
    if (
        torch.jit.is_tracing()
        or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY)
        or torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch)
        or any(map(torch._C._functorch.is_functorch_wrapped_tensor, tensors))
        or any(map(torch._is_functional_tensor, tensors))
    ):
        rule = "cannot be traced or transformed by torch.jit, torch.fx, torch.export or torch.func"
        raise RuntimeError(message(name, rule))


def values(name: str, argument: str, value: Any) -> Any:
    """What `execute` takes for a tensor. Negation and zeros that were put off are carried out."""
    if not isinstance(value, torch.Tensor):
        return value
    if value.device.type not in ("cpu", "cuda"):
        bad_type(name, "{} must be on the CPU or a CUDA device, got {}", argument, value.device)
    check_dtype(name, argument, dtype_of(value))
    if value._is_zerotensor() or value.is_neg():
        value = torch._neg_view(value.detach()) if argument == "out" else value.detach().clone()
    return value if value.is_cuda else value.detach().numpy()


def _on_views(operation: Operation, arguments: Options, execute: Callable[..., Any]) -> Any:
    name, outs = operation.name, members_of(arguments["out"])
    views = arguments | {key: values(name, key, arguments[key]) for key in operation.arrays}
    targets = tuple(values(name, "out", out) for out in outs)
    views["out"] = targets if isinstance(arguments["out"], tuple) else targets[0]
    tensors = (t for t in map(arguments.get, operation.arrays) if isinstance(t, torch.Tensor))
    check_outs_apart(name, arguments, (t for t in tensors if t.is_neg()))  # they were copied
    results = [*members_of(execute(operation, views))]
    wraps = isinstance(arguments[operation.arrays[0]], torch.Tensor)
    for number, (result, out) in enumerate(itertools.zip_longest(results, outs)):
        if isinstance(out, torch.Tensor):
            if out.is_neg():
                out.detach().neg_()
            torch.autograd.graph.increment_version(out)
            results[number] = out
        elif out is None and wraps and isinstance(result, np.ndarray):
            results[number] = torch.from_numpy(result)
    return one_or_all(results)


def _has_channels_last_memory(operation: Operation, arguments: Options) -> bool:
    first = arguments[operation.arrays[0]]
    return (
        isinstance(first, torch.Tensor)
        and not first.is_contiguous()
        and not arguments["channels_last"]
        and arguments["out"] is None
        and arguments.get("axes") is None
        and operation.family.patches is None
        and first.ndim == operation.rank + 2 > 2
        and first.movedim(1, -1).is_contiguous()
        and all(
            isinstance(arguments[key], torch.Tensor) or key in stand_ins(operation, arguments)
            for key, role in operation.roles.items()
            if role in _PLANES
        )
    )


def run(operation: Operation, arguments: Options, execute: Callable[..., Any] = execute) -> Any:
    """Call on tensors' values. Results keep the `channels_last` memory format."""
    if not _has_channels_last_memory(operation, arguments):
        return _on_views(operation, arguments, execute)
    arguments = arguments | plain_options(operation, arguments)
    checked(operation, arguments)  # errors show the caller's own shapes
    moved: Options = {"channels_last": True}
    for key, value in arguments.items():
        if operation.roles.get(key) not in _PLANES and key not in operation.family.whole_shapes:
            continue
        if isinstance(value, torch.Tensor):
            moved[key] = value.movedim(1, -1)
        elif entry_count(value) == operation.rank + 2:
            moved[key] = (value[0], *value[2:], value[1])
    named = zip(
        operation.results(arguments),
        members_of(_on_views(operation, arguments | moved, execute)),
        strict=True,
    )
    # Detached, they are no views to autograd, so they may be changed in place.
    return one_or_all(
        [
            a.movedim(-1, 1).detach() if operation.result_role(key) in _PLANES else a
            for key, a in named
        ]
    )


def _is_tracked(tensor: Any) -> bool:
    if tensor.requires_grad and torch.is_grad_enabled():
        return True
    return torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def are_plain(name: str, arrays: Iterable[Any]) -> bool:
    tensors = [array for array in arrays if isinstance(array, torch.Tensor)]
    _refuse_tracing(name, tensors)
    return not any(map(_is_tracked, tensors))


def apply(operation: Operation, arguments: Options) -> Any:
    is_plain = are_plain(operation.name, arrays_of(operation, arguments))
    if is_plain or is_rounded(operation, arguments):
        return run(operation, arguments)
    if outs_of(arguments):
        bad_value(operation.name, "out cannot be used with tensors that require grad")
    from .torch_graph import record

    return record(operation, arguments)
