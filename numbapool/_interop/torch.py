"""PyTorch tensors, without a copy: on the CPU as NumPy views, and on a GPU as they are."""

from typing import Any

import torch

from .._dispatch import DEFINITIONS, Options, Public, execute, inputs_of, outs_of
from .._geometry.arguments import entry_count
from .._geometry.dtypes import check_dtype
from .._geometry.errors import bad_type, bad_value
from .._ops.operands import is_shape
from .._ops.shapes_only import bind, dtype_of, result_outlines
from .roles import BATCHED, family_of, is_public, result_roles


def _is_host_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not value.is_cuda


def _to_numpy(name: str, argument: str, value: Any) -> Any:
    if argument == "out" and isinstance(value, tuple):
        return tuple(_to_numpy(name, argument, member) for member in value)
    if not _is_host_tensor(value):
        return value
    if value.device.type != "cpu":
        bad_type(name, "{} must be on the CPU or a CUDA device, got {}", argument, value.device)
    check_dtype(name, argument, dtype_of(value))
    return value.detach().resolve_neg().numpy()


def _members(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def _on_views(function: Public, arguments: Options) -> Any:
    name, out = function.__name__, arguments.get("out")
    views = {key: _to_numpy(name, key, value) for key, value in arguments.items()}
    result = execute(function, (), views)
    wraps = _is_host_tensor(next(iter(arguments.values())))
    outs = [None] * len(_members(result)) if out is None else _members(out)
    for written in filter(_is_host_tensor, outs):
        torch.autograd.graph.increment_version(written)

    def returned(array: Any, given: Any) -> Any:
        if given is not None:
            return given
        return torch.from_numpy(array) if wraps and array is not None else array

    results = [returned(*pair) for pair in zip(_members(result), outs, strict=True)]
    return tuple(results) if isinstance(result, tuple) else results[0]


def _has_channels_last_memory(function: Public, arguments: Options) -> bool:
    first = next(iter(arguments.values()))
    return (
        is_public(function)
        and isinstance(first, torch.Tensor)
        and not first.is_contiguous()
        and not arguments["channels_last"]
        and arguments["out"] is None
        and family_of(function) not in ("unfold", "fold")
        and first.ndim == DEFINITIONS[function].call.rank + 2
        and first.movedim(1, -1).is_contiguous()
        and all(
            is_shape(v) or isinstance(v, torch.Tensor)
            for k, v in arguments.items()
            if k in BATCHED and v is not None
        )
    )


def run(function: Public, arguments: Options) -> Any:
    """Call `function` on tensors' values. Results keep the `channels_last` memory format."""
    if not _has_channels_last_memory(function, arguments):
        return _on_views(function, arguments)
    result_outlines(function, arguments)  # errors show the caller's own shapes
    moved: Options = {"channels_last": True}
    for key, value in arguments.items():
        if key in BATCHED and isinstance(value, torch.Tensor):
            moved[key] = value.movedim(1, -1)
        elif (
            key in (*BATCHED, "output_size")
            and entry_count(value) == DEFINITIONS[function].call.rank + 2
        ):
            moved[key] = (value[0], *value[2:], value[1])
    result = _on_views(function, arguments | moved)
    roles = zip(_members(result), result_roles(function, arguments), strict=True)
    results = [array.movedim(-1, 1) if role in BATCHED else array for array, role in roles]
    return tuple(results) if isinstance(result, tuple) else results[0]


def _is_tracked(value: Any) -> bool:
    if not isinstance(value, torch.Tensor):
        return False
    if value.requires_grad and torch.is_grad_enabled():
        return True
    return torch.autograd.forward_ad.unpack_dual(value).tangent is not None


def apply(function: Public, args: tuple[Any, ...], options: Options) -> Any:
    arguments = bind(function, args, options)
    if not any(map(_is_tracked, inputs_of(args, options) + outs_of(options))):
        return run(function, arguments)
    if outs_of(options):
        bad_value(function.__name__, "out cannot be used with tensors that require grad")
    from .torch_graph import record

    return record(function, arguments)
