"""PyTorch tensors. A call goes through PyTorch's dispatcher only when something there looks on."""

from collections.abc import Iterable
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor

from ..._autodiff.chain import is_rounded
from ..._dispatch.outlines import stands_in
from ..._dispatch.routing import arrays_of, outs_of
from ..._geometry.errors import bad_value, message
from ..._ops.family import Operation, Options
from . import operators
from .graph import is_tracked, is_transformed, record
from .views import run, values

__all__ = ["apply", "are_plain", "run", "values"]

_PROXY, _PRE_DISPATCH = torch._C._TorchDispatchModeKey.PROXY, torch._C.DispatchKey.PreDispatch
_UNSEEN, _STAND_INS = torch._C._disabled_torch_dispatch_impl, (FakeTensor, FunctionalTensor)


def _is_traced(tensors: list[Any]) -> bool:
    """A tracer that did not see a call would record its result as a constant."""
    for tensor in tensors:
        is_hollow = tensor.is_meta or not torch._C._has_storage(tensor)
        if is_hollow or torch._is_functional_tensor(tensor) or isinstance(tensor, _STAND_INS):
            return True
    return bool(
        torch._C._is_tracing()
        or torch._C._get_dispatch_mode(_PROXY)
        or torch._C._dispatch_tls_is_dispatch_key_included(_PRE_DISPATCH)
    )


def _is_watched(tensors: list[Any]) -> bool:
    has_mode = torch.autograd._profiler_enabled() or torch._C._len_torch_dispatch_stack() > 0
    return has_mode or any(type(tensor).__torch_dispatch__ is not _UNSEEN for tensor in tensors)


def _tensors(name: str, arrays: Iterable[Any]) -> list[Any]:
    tensors = []
    for array in arrays:
        if isinstance(array, torch.Tensor):
            tensors.append(array)
        elif isinstance(array, torch.fx.Proxy):
            raise RuntimeError(message(name, "cannot be traced by torch.fx: use torch.export"))
    return tensors


def are_plain(name: str, arrays: Iterable[Any]) -> bool:
    tensors = _tensors(name, arrays)
    if _is_traced(tensors):
        raise RuntimeError(message(name, "cannot be traced with out, or as a prepared layer"))
    return not is_tracked(tensors)


def _has_only_tensors(operation: Operation, arguments: Options) -> bool:
    return all(
        isinstance(arguments[key], torch.Tensor) or stands_in(operation, key, arguments[key])
        for key in operation.arrays
    )


def apply(operation: Operation, arguments: Options) -> Any:
    if outs_of(arguments):
        is_plain = are_plain(operation.name, arrays_of(operation, arguments))
        if not is_plain and not is_rounded(operation, arguments):
            bad_value(operation.name, "out cannot be used with tensors that require grad")
        return run(operation, arguments)
    tensors = _tensors(operation.name, map(arguments.get, operation.arrays))
    if _is_traced(tensors) or is_transformed():
        is_node = is_transformed() and not is_rounded(operation, arguments)
        return (record if is_node else operators.call)(operation, arguments)
    is_watched = _is_watched(tensors) and _has_only_tensors(operation, arguments)
    compute: Any = operators.call if is_watched else run
    if is_tracked(tensors) and not is_rounded(operation, arguments):
        return record(operation, arguments, compute)
    return compute(operation, arguments)
