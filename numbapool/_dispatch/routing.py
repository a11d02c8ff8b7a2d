"""Route a call by the types of its arrays: to an adapter, to a GPU, or to the CPU."""

import functools
import importlib
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .._cpu import arrays as host
from .._cpu.runtime.running import run
from .._geometry.dtypes import native_order
from .._geometry.errors import bad_value
from .._geometry.results import array_at, check_apart
from .._ops.call import Call
from .._ops.family import Operation, Options
from .outlines import SIMULATOR, is_on_device, packages_of, stands_in
from .plans import Plan, plan_for

# An array's package, and the module whose `apply(operation, arguments)` serves it. Earlier entries
# win. They are named, not imported: adapters call back into this module. Those whose arrays a
# prepared layer takes also have `are_plain`, `values` and `run`.
_ADAPTERS = {
    "autograd": "numbapool._interop.autograd",
    "dask": "numbapool._interop.dask",
    "torch": "numbapool._interop.torch",
    SIMULATOR: "numbapool._interop.simulator",
}


def members_of(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def one_or_all(results: Sequence[Any]) -> Any:
    return tuple(results) if len(results) > 1 else results[0]


def outs_of(arguments: Options) -> list[Any]:
    return [array for array in members_of(arguments["out"]) if array is not None]


def arrays_of(operation: Operation, arguments: Options) -> list[Any]:
    return [*map(arguments.get, operation.arrays), *outs_of(arguments)]


def _memory_of(array: Any) -> Any:
    """A NumPy array where an array of any kind lies, never to be read. A lazy one lies nowhere."""
    packages = packages_of(type(array))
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


def _out_parts(call: Call, out: Any) -> tuple[Any, ...]:
    count = len(call.results)
    if out is None or count == 1:
        return (out,) * count
    if not isinstance(out, tuple) or len(out) != count:
        bad_value(call.frame.name, "out must be a tuple of {} arrays, one for each result", count)
    if call.results[-1] is None and out[-1] is not None:
        bad_value(call.frame.name, "out must end with None when there is no bias")
    return out


def taken_apart(operation: Operation, arguments: Options) -> tuple[Any, Any, Any]:
    """The arrays, the options and `out`, as a public function gets them."""
    arrays, options = map(arguments.get, operation.arrays), map(arguments.get, operation.options)
    return (*arrays,), (*options,), arguments["out"]


def prepared(
    operation: Operation, given: Sequence[Any], options: Any, out: Any, place: Any = host
) -> tuple[Plan, list[Any], list[Any]]:
    """Check a call. Gives its plan, its arrays, and the contiguous arrays for its results."""
    name, arrays = operation.name, []
    outlines: list[Any] = []
    for key, value in zip(operation.arrays, given, strict=True):
        if stands_in(operation, key, value):
            outlines.append(value if value is None else (tuple(map(int, value)), None))
        else:
            arrays.append(array := place.accept(name, key, value))
            outlines.append((array.shape, native_order(array.dtype)))
    plan = plan_for(operation, options, outlines)
    if out is None:
        return plan, arrays, [y and place.allocate(name, *y) for y in plan.call.results]
    outs = _out_parts(plan.call, out)
    results = [
        y and (place.allocate(name, *y) if part is None else place.target(name, part, *y))
        for y, part in zip(plan.call.results, outs, strict=True)
    ]
    memories = [place.memory_of(part) for part in outs if part is not None]
    check_apart(name, memories, [*map(place.memory_of, arrays)])
    return plan, arrays, results


def _run_on(operation: Operation, given: Sequence[Any], options: Any, out: Any, place: Any) -> Any:
    plan, arrays, results = prepared(operation, given, options, out, place)
    for number, key in enumerate(plan.call.arrays):
        if key in plan.call.reads:
            arrays[number] = place.dense(arrays[number])
    arrays += results[:-1] if results[-1] is None else results
    if place is host:
        run(plan.program, tuple(arrays))
    else:
        place.run(plan.device_program, arrays)
    if len(results) == 1:
        return place.deliver(results[0], out)
    return tuple(map(place.deliver, results, _out_parts(plan.call, out)))


@functools.cache
def _session() -> Any:
    from .._cuda.session import Session  # the first import of anything of CUDA

    return Session


def place_of(name: str, arrays: Iterable[Any]) -> AbstractContextManager[Any]:
    """Yields the GPU that any of `arrays` is on, or else the host."""
    on_device = [*filter(is_on_device, arrays)]
    return _session()(name, on_device) if on_device else nullcontext(host)


def _run(operation: Operation, given: Sequence[Any], options: Any, out: Any) -> Any:
    with place_of(operation.name, (*given, *members_of(out))) as place:
        return _run_on(operation, given, options, out, place)


def execute(operation: Operation, arguments: Options) -> Any:
    """Run on host or device arrays, which no adapter needs to see."""
    return _run(operation, *taken_apart(operation, arguments))


@functools.lru_cache(1024)
def adapter_of(*kinds: type) -> Any:
    packages = set().union(*map(packages_of, kinds))
    modules = (module for package, module in _ADAPTERS.items() if package in packages)
    return next(map(importlib.import_module, modules), None)


def route(operation: Operation, given: Sequence[Any], options: Sequence[Any], out: Any) -> Any:
    if adapter := adapter_of(*map(type, given), *map(type, members_of(out))):
        names = *operation.arrays, *operation.options, "out"
        return adapter.apply(operation, dict(zip(names, (*given, *options, out), strict=True)))
    return _run(operation, given, options, out)


def dispatch(operation: Operation, arguments: Options) -> Any:
    """`arguments` has every parameter."""
    return route(operation, *taken_apart(operation, arguments))


def call_with(operation: Operation, known: Options) -> Any:
    """Call with those of the `known` arguments that it has, and defaults for the others."""
    return dispatch(
        operation, {name: known.get(name, value) for name, value in operation.defaults.items()}
    )
