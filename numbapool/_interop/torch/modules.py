"""Modules that compute with numbapool. Each becomes an instance of a subclass made for it."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrize

from ..._dispatch.functions import PUBLIC
from .views import lies_channels_last

_FUNCTIONS = {operation.name: function for function, operation in PUBLIC.items()}
_FLOATS = torch.float16, torch.bfloat16, torch.float32, torch.float64
_POOLING = "kernel_size", "stride", "padding", "ceil_mode"
_CONVOLUTION = "stride", "padding", "dilation", "groups"

# A class, less its rank: the family, and the attributes that are options of the same names
_KINDS = {
    "Conv": ("conv", (*_CONVOLUTION, "padding_mode")),
    "ConvTranspose": ("conv_transpose", (*_CONVOLUTION, "output_padding")),
    "MaxPool": ("max_pool", (*_POOLING, "dilation", "return_indices")),
    "AvgPool": ("avg_pool", (*_POOLING, "count_include_pad", "divisor_override")),
    "AdaptiveMaxPool": ("adaptive_max_pool", ("output_size", "return_indices")),
    "AdaptiveAvgPool": ("adaptive_avg_pool", ("output_size",)),
}


def _is_served(tensor: Any) -> bool:
    return (
        type(tensor) in (torch.Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.dtype in _FLOATS
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.numel() > 0
    )


def _autocast(tensors: list[Any], rank: int) -> list[Any]:
    """As PyTorch has it: convolution in low precision, and 3-D pooling in float32."""
    if not torch.is_autocast_enabled("cpu") or (len(tensors) == 1 and rank < 3):
        return tensors
    dtype = torch.get_autocast_dtype("cpu") if len(tensors) > 1 else torch.float32
    return [t if t.dtype == torch.float64 else t.to(dtype) for t in tensors]


def _forward(kind: type[Any], function: Any, rank: int, attributes: tuple[str, ...]) -> Any:
    has_weight = "groups" in attributes

    def forward(self: Any, input: Any, *args: Any, **extra: Any) -> Any:
        if torch.jit.is_tracing() or not _is_served(input) or input.ndim - rank not in (1, 2):
            return kind.forward(self, input, *args, **extra)
        options = {key: getattr(self, key) for key in attributes if hasattr(self, key)}
        if args or extra:
            options = _with_output_size(self, rank, options, input, *args, **extra)
        tensors = [input, self.weight, self.bias] if has_weight else [input]
        x, *weights = _autocast([t for t in tensors if t is not None], rank)
        if all(_is_served(t) and t.dtype == x.dtype for t in weights):
            if weights and x.ndim == rank + 2 > 3 and lies_channels_last(weights[0]):
                x = x.movedim(1, -1).contiguous().movedim(-1, 1)  # as PyTorch's result would lie
            try:
                return function(x, *weights, **options)
            except ValueError:  # PyTorch takes a few calls that we refuse, and has its own errors
                pass
        return kind.forward(self, input, *args, **extra)

    return forward


def _with_output_size(module: Any, rank: int, options: Any, x: Any, output_size: Any) -> Any:
    sizes = module.stride, module.padding, module.kernel_size, rank, module.dilation
    return options | {"output_padding": module._output_padding(x, output_size, *sizes)}


_FORWARDS = {
    kind: _forward(kind, _FUNCTIONS[f"{family}{rank}d"], rank, attributes)
    for name, (family, attributes) in _KINDS.items()
    for rank in (1, 2, 3)
    for kind in [getattr(nn, f"{name}{rank}d")]
}


def _refuse_script(self: Any) -> None:
    raise RuntimeError("numbapool: torch.jit.script cannot take a converted model")


@functools.cache
def _converted(base: type[Any], forward: Callable[..., Any]) -> type[Any]:
    def reduce(self: Any, protocol: int) -> Any:
        """As a call of public names alone, which later releases can repeat."""
        nn.Module.__init__(blank := object.__new__(base))
        return convert, (blank,), self.__getstate__()

    # Tools that go by a class's name or module, such as torch.fx, see no change.
    members = {"__module__": base.__module__, "__doc__": base.__doc__, "forward": forward}
    members |= {"__reduce_ex__": reduce, "__prepare_scriptable__": _refuse_script}
    if becomes := getattr(base, "cls_to_become", None):  # a lazy module
        members["cls_to_become"] = _converted(becomes, forward)
    return type(base.__name__, (base,), members)


def _computes_as(module: Any, kind: type[Any]) -> bool:
    return isinstance(module, kind) and all(
        name not in vars(module) and getattr(type(module), name, None) is getattr(kind, name, None)
        for name in ("forward", "_conv_forward")
    )


def convert(model: Any) -> Any:
    """Make a model's convolutions and poolings compute with numbapool. In place; returns `model`.

    Its `ConvNd`, `ConvTransposeNd`, `MaxPoolNd`, `AvgPoolNd` and adaptive pooling modules remain
    instances of their classes, with the same parameters, hooks and `state_dict`, and they copy
    and pickle. A subclass with its own `forward` is left alone. All but floating CPU tensors go
    to PyTorch as before.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"convert: model must be a torch.nn.Module, got {type(model).__name__}")
    for module in model.modules():
        for kind, forward in _FORWARDS.items():
            if not _computes_as(module, kind):
                continue
            own: Any = type(module)
            if parametrize.is_parametrized(module):  # its removal goes back to the first base
                bases = (_converted(own.__bases__[0], forward),)
                module.__class__ = type(own.__name__, bases, dict(vars(own)))
            else:
                module.__class__ = _converted(own, forward)
    return model


convert.__module__ = "numbapool.torch"
