"""Route a call by the types of its arrays: to an adapter, to a GPU, or to the CPU."""

import importlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .._cpu import arrays as host
from .._cpu.runtime.running import run
from .._geometry.dtypes import native_order
from .._geometry.errors import bad_value
from .._geometry.results import array_at, check_apart
from .._ops.call import Call, Outline
from .._ops.family import Operation, Options
from .outlines import plain_options, stand_ins
from .plans import Plan, plan_for

# An array's package, and the module whose `apply(operation, arguments)` serves it. Earlier entries
# win. They are named, not imported: adapters call back into this module.
_ADAPTERS = {
    "autograd": "numbapool._interop.autograd",
    "dask": "numbapool._interop.dask",
    "torch": "numbapool._interop.torch",
}


def members_of(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def one_or_all(results: Sequence[Any]) -> Any:
    return tuple(results) if len(results) > 1 else results[0]


def outs_of(arguments: Options) -> list[Any]:
    return [array for array in members_of(arguments["out"]) if array is not None]


def arrays_of(operation: Operation, arguments: Options) -> list[Any]:
    return [*map(arguments.get, operation.arrays), *outs_of(arguments)]


def _packages(value: object) -> set[str]:
    return {base.__module__.partition(".")[0] for base in type(value).__mro__}


def is_on_device(value: object) -> bool:
    if "torch" in _packages(value):  # asking a tensor for the interface may raise
        return bool(getattr(value, "is_cuda", False))
    return hasattr(value, "__cuda_ndarray__") or hasattr(value, "__cuda_array_interface__")


def _memory_of(array: Any) -> Any:
    """A NumPy array where an array of any kind lies, never to be read. A lazy one lies nowhere."""
    packages = _packages(array)
    if is_on_device(array):
        from .._cuda.arrays import library_of

        return library_of(array).view(array).phantom()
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


def _out_parts(call: Call, out: Any) -> tuple[Any, ...]:
    count = len(call.results)
    if out is None or count == 1:
        return (out,) * count
    if not isinstance(out, tuple) or len(out) != count:
        bad_value(call.frame.name, "out must be a tuple of {} arrays, one for each result", count)
    if call.results[-1] is None and out[-1] is not None:
        bad_value(call.frame.name, "out must end with None when there is no bias")
    return out


def prepared(
    operation: Operation, arguments: Options, place: Any = host
) -> tuple[Plan, list[Any], list[Any]]:
    """Check a call. Gives its plan, its arrays, and the contiguous arrays for its results."""
    name = operation.name
    given = plain_options(operation, arguments) | stand_ins(operation, arguments)
    arrays = {
        key: place.accept(name, key, arguments[key]) for key in operation.arrays if key not in given
    }
    given |= {key: Outline(array.shape, native_order(array.dtype)) for key, array in arrays.items()}
    plan = plan_for(operation, given)
    results = [
        outline
        and (place.allocate(name, *outline) if out is None else place.target(name, out, *outline))
        for outline, out in zip(
            plan.call.results, _out_parts(plan.call, arguments["out"]), strict=True
        )
    ]
    if outs := outs_of(arguments):
        check_apart(name, [*map(place.memory_of, outs)], [*map(place.memory_of, arrays.values())])
    return plan, [*arrays.values()], results


def _execute(operation: Operation, arguments: Options, place: Any) -> Any:
    plan, arrays, results = prepared(operation, arguments, place)
    call = plan.call
    arrays = [
        place.dense(a) if key in call.reads else a
        for key, a in zip(call.arrays, arrays, strict=True)
    ]
    if place is host:
        run(plan.program, (*arrays, *(result for result in results if result is not None)))
    else:
        call.compute(place, arrays, results)
    return one_or_all([*map(place.deliver, results, _out_parts(call, arguments["out"]))])


def execute(operation: Operation, arguments: Options) -> Any:
    """Run on host or device arrays, which no adapter needs to see."""
    if on_device := [*filter(is_on_device, arrays_of(operation, arguments))]:
        from .._cuda import Gpu, session_for  # the first import of anything of CUDA

        with session_for(Gpu, operation.name, on_device) as gpu:
            return _execute(operation, arguments, gpu)
    return _execute(operation, arguments, host)


def dispatch(operation: Operation, arguments: Options) -> Any:
    """`arguments` has every parameter."""
    packages = set().union(*map(_packages, arrays_of(operation, arguments)))
    for package, adapter in _ADAPTERS.items():
        if package in packages:
            return importlib.import_module(adapter).apply(operation, arguments)
    return execute(operation, arguments)


def call_with(operation: Operation, known: Options) -> Any:
    """Call with those of the `known` arguments that it has, and defaults for the others."""
    return dispatch(
        operation, {name: known.get(name, value) for name, value in operation.defaults.items()}
    )
