"""Route a call by the types of its arrays: to an adapter, to a GPU, or to the CPU."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from . import _cpu
from ._backend import Call
from ._geometry.results import check_apart

Public = Callable[..., Any]
Options = dict[str, Any]

# An array's package, and the module whose `apply(function, args, options)` serves it. Earlier
# entries win. They are named, not imported: adapters call back into the public functions.
ADAPTERS = {
    "autograd": "numbapool._interop.autograd",
    "dask": "numbapool._interop.dask",
    "torch": "numbapool._interop.torch",
}
PLAIN = frozenset({np.ndarray, int, float, bool, str, tuple, list, type(None)})


class Definition(NamedTuple):
    """What a public function runs: `body(call, *args, **options)`."""

    pattern: str  # its name with `Nd` for the rank
    call: Call
    body: Callable[..., Any]


DEFINITIONS: dict[Public, Definition] = {}


def host_call(name: str, rank: int, kind: int) -> Call:
    return Call(name, rank, tuple(range(rank)), kind, _cpu)


def outs_of(options: Options) -> list[Any]:
    out = options.get("out")
    return [array for array in (out if isinstance(out, tuple) else [out]) if array is not None]


def inputs_of(args: tuple[Any, ...], options: Options) -> list[Any]:
    return [*args, *(value for key, value in options.items() if key != "out")]


def _packages(value: object) -> Iterator[str]:
    return (kind.__module__.partition(".")[0] for kind in type(value).__mro__)


def is_on_device(value: object) -> bool:
    if type(value) in PLAIN:
        return False
    if "torch" in _packages(value):  # asking a tensor for the interface may raise
        return bool(getattr(value, "is_cuda", False))
    return hasattr(value, "__cuda_ndarray__") or hasattr(value, "__cuda_array_interface__")


def execute(function: Public, args: tuple[Any, ...], options: Options) -> Any:
    """Run on host or device arrays, which no adapter needs to see."""
    _, call, body = DEFINITIONS[function]
    outs, inputs = outs_of(options), inputs_of(args, options)
    if any(map(is_on_device, inputs + outs)):
        from ._cuda import run_on_device  # the first import of anything of CUDA

        arrays = [*filter(is_on_device, inputs)], [*filter(is_on_device, outs)]
        return run_on_device(call, body, args, options, *arrays)
    check_apart(call.name, outs, inputs)
    return body(call, *args, **options)


def dispatch(function: Public, args: tuple[Any, ...], options: Options) -> Any:
    others = [v for v in inputs_of(args, options) + outs_of(options) if type(v) not in PLAIN]
    packages = {package for value in others for package in _packages(value)}
    for package, adapter in ADAPTERS.items():
        if package in packages:
            return importlib.import_module(adapter).apply(function, args, options)
    return execute(function, args, options)
