"""Serve PyTorch's own CPU operators, beneath autograd, autocast and every tracer."""

import contextlib
import functools
import warnings
from typing import Any

import torch
from torch import Tensor

from ..._dispatch.execution import one_or_all
from ..._jit.threads import within_threads
from .recipes import OPERATORS, recipe_for

_libraries: list[Any] = []  # while enabled, the one that holds the registrations


@functools.lru_cache(4096)
def _memo(*key: Any) -> list[Any]:
    return []


@torch.compiler.disable
def _serve(name: str, theirs: Any, keys: Any, *args: Any) -> Any:
    if torch._C._is_tracing():  # `torch.jit.trace` records from further down
        return theirs.call_boxed(keys, *args)
    threads = torch.get_num_threads()  # it and oneDNN's switch bear on PyTorch's strides
    key = [
        (a.shape, a.stride(), a.dtype) if isinstance(a, Tensor) else (*a,) if type(a) is list else a
        for a in args
    ]
    if not (memo := _memo(name, threads > 1, torch._C._get_mkldnn_enabled(), *key)):
        memo.append(recipe_for(name, args))
    if (recipe := memo[0]) is None:
        return theirs.call_boxed(keys, *args)
    results = [allocate and allocate() for allocate in recipe.results]
    addresses = [isinstance(a, Tensor) and a.const_data_ptr() for a in (*args, *results)]
    for step in recipe.steps:
        within_threads(threads, step, addresses)
    return one_or_all(results)


def enable() -> contextlib.AbstractContextManager[Any]:
    """Run PyTorch's CPU convolutions and poolings on numbapool, wherever that is faster.

    It holds for the whole process, until `disable`. A `with` statement puts the earlier state back.
    """
    afterwards = contextlib.ExitStack()
    afterwards.callback(enable if _libraries else disable)
    if not _libraries:
        _libraries.append(library := torch.library.Library("aten", "IMPL"))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
            for name in OPERATORS:
                serve = functools.partial(
                    _serve, name, torch.library.get_kernel(f"aten::{name}", "CPU")
                )
                library.impl(name, serve, "CPU", with_keyset=True)
    return afterwards


def disable() -> None:
    """Give PyTorch its operators back."""
    _libraries.clear()  # a library's registrations end with it


def convert(model: Any) -> Any:
    """`enable()`, which returns `model` unchanged."""
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"convert: model must be a torch.nn.Module, got {type(model).__name__}")
    enable()
    return model


convert.__module__ = disable.__module__ = enable.__module__ = "numbapool.torch"
