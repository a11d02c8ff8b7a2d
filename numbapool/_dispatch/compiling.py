"""Where `torch.compile` stops reading our code. It runs `_in_graph` on its stand-in tensors.

This module is imported only while that compiler is reading, so it may import PyTorch.
"""

from collections.abc import Callable
from typing import Any

import torch

from .._ops import OPERATIONS
from .routing import route


def _route(name: str, arrays: tuple[Any, ...], options: tuple[Any, ...], out: Any) -> Any:
    return route(OPERATIONS[name], arrays, options, out)


@torch.compiler.allow_in_graph
def _in_graph(name: str, arrays: tuple[Any, ...], options: tuple[Any, ...]) -> Any:
    return _route(name, arrays, options, None)


@torch.compiler.disable(reason="numbapool compiles only its operations on tensors, without out")
def outside(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    return function(*args, **options)


def enter(name: str, arrays: tuple[Any, ...], options: tuple[Any, ...], out: Any) -> Any:
    fits = all(
        array is None or isinstance(array, (torch.Tensor, tuple, float, int)) for array in arrays
    )
    if fits and out is None and isinstance(arrays[0], torch.Tensor):
        return _in_graph(name, arrays, options)
    return outside(_route, name, arrays, options, out)
