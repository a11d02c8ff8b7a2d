"""Check a call on host or device arrays, and run its program on them as they lie or on copies."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeAlias

import numpy as np

from .._cpu import arrays as host
from .._cpu.runtime.running import run
from .._geometry.axes import kernel_of
from .._geometry.dtypes import DTYPES, native_order
from .._geometry.errors import bad_value
from .._geometry.results import check_apart
from .._geometry.shapes import volume
from .._ops.call import Call
from .._ops.family import PLANES, Operation, Options
from . import large
from .blocks import settings_of
from .means import through_sums
from .outlines import is_on_device, stands_in
from .plans import COPIED_BYTES, Plan, in_place, plan_for

Runner: TypeAlias = Callable[[Any, Plan, tuple[Any, ...]], None]
"""Takes a place, a plan, and a contiguous array for each slot."""

_SMALL_BYTES = 2**20  # copying so little is quicker than compiling a kernel that need not


@functools.cache
def _session() -> Any:
    from .._cuda.session import Session  # the first import of anything of CUDA

    return Session


def place_of(name: str, arrays: Iterable[Any]) -> AbstractContextManager[Any]:
    """Yields the GPU that any of `arrays` is on, or else the host."""
    on_device = [*filter(is_on_device, arrays)]
    return _session()(name, on_device) if on_device else nullcontext(host)


def taken_apart(operation: Operation, arguments: Options) -> tuple[Any, Any, Any]:
    """The arrays, the options and `out`, as a public function gets them."""
    arrays, options = map(arguments.get, operation.arrays), map(arguments.get, operation.options)
    return (*arrays,), (*options,), arguments["out"]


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
    operation: Operation, given: Sequence[Any], options: Any, out: Any, place: Any = host
) -> tuple[Plan, list[Any], list[Any]]:
    """Check a call. Gives its plan, its arrays, and those for its results."""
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


def _run_program(place: Any, plan: Plan, slots: tuple[Any, ...]) -> None:
    if place is host:
        run(plan.program, slots)
    else:
        place.run(plan.device_program, slots)


def _moved(place: Any, call: Call, arrays: list[Any], results: list[Any]) -> Any:
    """Views with the spatial axes at the end, as a shuffled frame's geometry has them."""
    order, operation = call.frame.order(len(call.fit.y)), call.operation
    roles: Any = (
        map(operation.roles.get, call.arrays),
        map(operation.result_role, operation.results(call.given)),
    )
    return (
        [
            place.transposed(array, order) if role in PLANES and array is not None else array
            for array, role in zip(*pair, strict=True)
        ]
        for pair in zip((arrays, results), roles, strict=True)
    )


def _run_whole(
    place: Any, plan: Plan, arrays: list[Any], results: list[Any], runner: Runner
) -> None:
    """On a contiguous copy of any array that is not."""
    call = plan.call
    if call.frame.is_shuffled:
        arrays, results = _moved(place, call, arrays, results)
    slots = [
        place.dense(a) if key in call.reads else a
        for key, a in zip(call.arrays, arrays, strict=True)
    ]
    results = results[:-1] if results[-1] is None else results
    rooms = [
        y if place.is_dense(y) else place.allocate(call.frame.name, y.shape, y.dtype)
        for y in results
    ]
    runner(place, plan, (*slots, *rooms))
    for room, result in zip(rooms, results, strict=True):
        if room is not result:
            place.copy(room, result)


def _run_in_place(plan: Plan, x: Any, y: Any) -> bool:
    if any(step % array.itemsize for array in (x, y) for step in array.strides):
        return False
    strides = (tuple(step // array.itemsize for step in array.strides) for array in (x, y))
    if program := in_place(plan, x.dtype, *strides):
        run(program, (x, y))
    return program is not None


def _call_with(operation: Operation, known: Options) -> Any:
    operation = operation.masking if "mask" in known else operation
    return run_at(host, operation, *taken_apart(operation, operation.filled(known)))


def _run_block(operation: Operation, arguments: Options) -> Any:
    return run_at(host, operation, *taken_apart(operation, arguments), may_cut=False)


def _run_large(plan: Plan, arrays: list[Any], results: list[Any], may_cut: bool) -> bool:
    """Run without copying large host arrays whole. Tells whether it did."""
    call, operation = plan.call, plan.call.operation
    read = {key: a for key, a in zip(call.arrays, arrays, strict=True) if key in call.reads}
    planes = [a for key, a in read.items() if operation.roles[key] in PLANES]
    planes += [y for y in results if y is not None]
    copied = sum(a.nbytes for a in planes if call.frame.is_shuffled or not host.is_dense(a))
    if copied > _SMALL_BYTES and _run_in_place(plan, arrays[0], results[0]):
        return True
    if not may_cut or copied + plan.copied_bytes <= COPIED_BYTES:
        return False
    if operation.family.sums and volume(kernel_of(call.geometry.axes)) > large.BLOCK_BYTES // 32:
        y, counts = through_sums(call, settings_of(call) | read, _call_with, results[0])
        if y is not results[0]:
            results[0][...] = y
        for hollow in results[1:]:
            np.equal(counts, 0, out=hollow)
        return True
    cuts = large.cuts_for(call, read, sum(a.nbytes for a in planes) + plan.copied_bytes)
    if math.prod(map(len, cuts.values())) == 1:
        return False
    named = dict(zip(operation.results(call.given), results, strict=True))
    large.run_blocks(call, cuts, read, named, _run_block)
    return True


def is_clean(array: Any) -> bool:
    return type(array) is np.ndarray and array.flags.c_contiguous and array.dtype in DTYPES


def _is_plain_shape(value: Any) -> bool:
    return type(value) is tuple and {int}.issuperset(map(type, value))


def run_if_clean(operation: Operation, arrays: Sequence[Any], options: Any) -> Any:
    """The short way to a program, for plain NumPy arrays and no `out`; or else `None`."""
    outlines: list[Any] = []
    slots = []
    for array in arrays:
        if is_clean(array):
            outlines.append((array.shape, array.dtype))
            slots.append(array)
        elif array is None and operation.defaults[operation.arrays[len(outlines)]] is None:
            outlines.append(None)
        elif operation.arrays[len(outlines)] in operation.stand_ins and _is_plain_shape(array):
            outlines.append((array, None))
        else:
            return None
    if not (plan := plan_for(operation, options, outlines)).is_simple:
        return None
    if len(results := plan.call.results) == 1:
        y = host.allocate(operation.name, *plan.call.result)
        run(plan.program, (*slots, y))
        return y
    ys = [outline and host.allocate(operation.name, *outline) for outline in results]
    run(plan.program, (*slots, *ys[: len(ys) - (ys[-1] is None)]))
    return tuple(ys)


def run_at(
    place: Any,
    operation: Operation,
    given: Sequence[Any],
    options: Any,
    out: Any,
    runner: Runner = _run_program,
    may_cut: bool = True,
) -> Any:
    plan, arrays, results = prepared(operation, given, options, out, place)
    if place is not host or not _run_large(plan, arrays, results, may_cut):
        _run_whole(place, plan, arrays, results, runner)
    if len(results) == 1:
        return place.deliver(results[0]) if out is None else out
    pairs = zip(results, _out_parts(plan.call, out), strict=True)
    return tuple(place.deliver(y) if part is None and y is not None else part for y, part in pairs)
