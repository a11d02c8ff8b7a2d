"""Route a call by the types of its arrays: to an adapter, to a GPU, or to the CPU."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec, TypeVar

import numpy as np

from .._cpu import arrays as host
from .._geometry.results import array_at, check_apart
from .._ops.family import Operation, Options
from .masks import run_masked
from .outlines import SIMULATOR, TRACER, is_on_device, packages_of, stands_in
from .places import place_of, run_at, run_if_clean, taken_apart

_P = ParamSpec("_P")
_R = TypeVar("_R")

# An array's package, and the module whose `apply(operation, arguments)` serves it. Earlier entries
# win. They are named, not imported: adapters call back into this module. Those whose arrays a
# prepared layer takes also have `are_plain`, `values` and `run`.
_ADAPTERS = {
    "xarray": "numbapool._interop.xarray",
    "autograd": "numbapool._interop.autograd",
    TRACER: "numbapool._interop.jax",
    "dask": "numbapool._interop.dask",
    "torch": "numbapool._interop.torch",
    SIMULATOR: "numbapool._interop.simulator",
}


def members_of(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def one_or_all(results: Sequence[Any]) -> Any:
    return tuple(results) if len(results) > 1 else results[0]


def outs_of(arguments: Options) -> list[Any]:
    out = arguments["out"]
    return [] if out is None else [array for array in members_of(out) if array is not None]


def arrays_of(operation: Operation, arguments: Options) -> list[Any]:
    return [*map(arguments.get, operation.arrays), *outs_of(arguments)]


def labels_adapter(array: Any) -> Any:
    """The adapter for xarray, if the array is one of its own."""
    kind: Any = type(array)
    return adapter_of(kind) if "xarray" in packages_of(kind) else None


def unlabelled(array: Any) -> Any:
    """What a `DataArray` holds, or any other array as it is."""
    return adapter.bare(array) if (adapter := labels_adapter(array)) else array


def _memory_of(array: Any) -> Any:
    """A NumPy array where an array of any kind lies, never to be read. A lazy one lies nowhere."""
    packages = packages_of(type(array := unlabelled(array)))
    if is_on_device(array):
        from .._cuda.arrays import view_of

        return view_of(array).phantom()
    if "torch" in packages:
        strides = tuple(step * array.itemsize for step in array.stride())
        return array_at(
            array.data_ptr(), tuple(array.shape), np.dtype(f"V{array.itemsize}"), strides, False
        )
    return np.empty(0) if packages & _ADAPTERS.keys() else np.asarray(array)


def check_outs_apart(name: str, arguments: Options, others: Iterable[Any]) -> None:
    """For arrays of any kind that `execute` will not see."""
    if outs := outs_of(arguments):
        check_apart(name, [*map(_memory_of, outs)], [*map(_memory_of, others)])


def _named(operation: Operation, given: Sequence[Any], options: Any, out: Any) -> Options:
    names = *operation.arrays, *operation.options, "out"
    return dict(zip(names, (*given, *options, out), strict=True))


def _run(operation: Operation, given: Sequence[Any], options: Any, out: Any) -> Any:
    with place_of(operation.name, (*given, *members_of(out))) as place:
        if place is host and "skipna" in operation.defaults:
            arguments = _named(operation, given, options, out)
            x = arguments["x"]
            if (
                arguments["skipna"]
                and type(x) is not np.ndarray
                and not stands_in(operation, "x", x)
            ):
                return run_masked(operation, arguments)
        return run_at(place, operation, given, options, out)


def execute(operation: Operation, arguments: Options) -> Any:
    """Run on host or device arrays, which no adapter needs to see."""
    given, options, out = taken_apart(operation, arguments)
    result = run_if_clean(operation, given, options) if out is None else None
    return _run(operation, given, options, out) if result is None else result


def is_compiling() -> bool:
    """Whether `torch.compile` is reading this code. It must get no further into it."""
    return "torch._dynamo" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling()


def uncompiled(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """`torch.compile` ends its graph here, and calls the function as it is."""

    @functools.wraps(function)
    def guarded(*args: _P.args, **options: _P.kwargs) -> _R:
        if is_compiling():
            from .._interop.torch.compiling import outside

            return outside(function, *args, **options)
        return function(*args, **options)

    return guarded


@functools.lru_cache(1024)
def adapter_of(*kinds: type) -> Any:
    packages = set().union(*map(packages_of, kinds))
    modules = (module for package, module in _ADAPTERS.items() if package in packages)
    return next(map(importlib.import_module, modules), None)


def route(operation: Operation, given: Sequence[Any], options: Sequence[Any], out: Any) -> Any:
    if adapter := adapter_of(*map(type, given), *map(type, members_of(out))):
        return adapter.apply(operation, _named(operation, given, options, out))
    return _run(operation, given, options, out)


def dispatch(operation: Operation, arguments: Options) -> Any:
    """`arguments` has every parameter."""
    adapter = adapter_of(*map(type, arrays_of(operation, arguments)))
    return adapter.apply(operation, arguments) if adapter else execute(operation, arguments)


def call_with(operation: Operation, known: Options) -> Any:
    return dispatch(operation, operation.filled(known))
