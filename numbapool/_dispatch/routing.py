"""Route a call by the types of its arrays: to an adapter, to a GPU, or to the CPU."""

import functools
import importlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._geometry.results import array_at, check_apart
from .._ops.family import Operation, Options
from .execution import execute, members_of
from .outlines import SIMULATOR, TRACER, is_on_device, packages_of

# An array's package, and the module whose `apply(operation, arguments)` serves it. Earlier entries
# win. They are named, not imported: adapters call back into this module. Those whose arrays a
# prepared layer takes also have `are_plain`, `values` and `run`.
_ADAPTERS = {
    "xarray": "numbapool._interop.xarray",
    "autograd": "numbapool._interop.autograd",
    TRACER: "numbapool._interop.jax",
    "dask": "numbapool._interop.dask",
    "torch": "numbapool._interop.torch",
    "jaxlib": "numbapool._interop.jax",
    SIMULATOR: "numbapool._interop.simulator",
}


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


@functools.lru_cache(1024)
def adapter_of(*kinds: type) -> Any:
    packages = set().union(*map(packages_of, kinds))
    modules = (module for package, module in _ADAPTERS.items() if package in packages)
    return next(map(importlib.import_module, modules), None)


def dispatch(operation: Operation, arguments: Options) -> Any:
    """`arguments` has every parameter."""
    adapter = adapter_of(*map(type, arrays_of(operation, arguments)))
    return adapter.apply(operation, arguments) if adapter else execute(operation, arguments)


def route(operation: Operation, given: Any, options: Any, out: Any) -> Any:
    """`dispatch`, for the arguments as a public function has them."""
    names = *operation.arrays, *operation.options, "out"
    return dispatch(operation, dict(zip(names, (*given, *options, out), strict=True)))


def call_with(operation: Operation, known: Options) -> Any:
    return dispatch(operation, operation.filled(known))
