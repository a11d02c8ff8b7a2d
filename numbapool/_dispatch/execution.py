"""The one route from host or device arrays to a running program: accept, plan, cut, run.

`execute` takes it. `run_if_clean` is its short cut, for calls that need only a plan.
"""

import functools
import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from .._cpu import arrays as host
from .._geometry.axes import kernel_of
from .._geometry.convolution import Conv
from .._geometry.dtypes import DTYPES, native_order
from .._geometry.errors import bad_value
from .._geometry.programs import Slot, Use
from .._geometry.results import check_apart
from .._geometry.shapes import volume
from .._ops.call import Call
from .._ops.family import PLANES, Operation, Options
from . import large
from .masks import remasked, unmasked
from .means import through_sums
from .outlines import is_on_device, settings_of, stands_in
from .plans import COPIED_BYTES, Plan, Planner, in_place, log, plan_for, plan_of

_SMALL_BYTES = 2**20  # copying so little is quicker than compiling a kernel that need not


@functools.cache
def _session() -> Any:
    from .._cuda.session import Session  # the first import of anything of CUDA

    return Session


def place_of(name: str, arrays: Iterable[Any]) -> AbstractContextManager[Any]:
    """Yields the GPU that any of `arrays` is on, or else the host."""
    on_device = [*filter(is_on_device, arrays)]
    return _session()(name, on_device) if on_device else nullcontext(host)


def members_of(result: Any) -> tuple[Any, ...]:
    return result if isinstance(result, tuple) else (result,)


def one_or_all(results: Sequence[Any]) -> Any:
    return tuple(results) if len(results) > 1 else results[0]


def _outs(call: Call, out: Any) -> tuple[Any, ...]:
    """The caller's array for each result, or `None`."""
    count = len(call.results)
    if out is None or count == 1:
        return (out,) * count
    if not isinstance(out, tuple) or len(out) != count:
        bad_value(call.frame.name, "out must be a tuple of {} arrays, one for each result", count)
    for key, result, array in zip(call.result_names, call.results, out, strict=True):
        if result is None and array is not None:
            bad_value(call.frame.name, "out must have None for {0} when there is no {0}", key)
    return out


def accepted(
    place: Any, operation: Operation, arguments: Options, planner: Planner = plan_for
) -> tuple[Plan, Options]:
    """Check a call but for its `out`. Gives its plan, and its arrays by name."""
    arrays = {}
    outlines: list[Any] = []
    for key in operation.arrays:
        if stands_in(operation, key, value := arguments[key]):
            outlines.append(value if value is None else (tuple(map(int, value)), None))
        else:
            array = arrays[key] = place.accept(operation.name, key, value)
            outlines.append((array.shape, native_order(array.dtype)))
    return planner(operation, (*map(arguments.get, operation.options),), outlines), arrays


def planned(
    place: Any, operation: Operation, arguments: Options, planner: Planner = plan_for
) -> tuple[Plan, Options, Options]:
    """`accepted`, and the arrays for its results."""
    name, (plan, arrays) = operation.name, accepted(place, operation, arguments, planner)
    outs = dict(zip(plan.call.result_names, _outs(plan.call, arguments["out"]), strict=True))
    if "mask" in arguments:
        plan, arrays["mask"] = plan.masked, arguments["mask"]
    plan.call.check_gaps_show()
    results = {
        key: place.allocate(name, *y)
        if outs.get(key) is None
        else place.target(name, outs[key], *y)
        for key, y in zip(plan.call.result_names, plan.call.results, strict=True)
        if y
    }
    if memories := [place.memory_of(out) for out in outs.values() if out is not None]:
        check_apart(name, memories, [*map(place.memory_of, arrays.values())])
    return plan, arrays, results


def _run_whole(place: Any, plan: Plan, arrays: Options, results: Options) -> None:
    """On a contiguous copy of any array that is not, with shuffled spatial axes moved last."""
    call = plan.call
    is_bank = isinstance(call.geometry, Conv) and not call.geometry.bare
    if place is host and is_bank and "weight" in call.reads:
        last = np.moveaxis(arrays["weight"], 1, -1)  # as PyTorch's `channels_last` has it
        if host.is_dense(last) and not host.is_dense(arrays["weight"]):
            plan, arrays = plan.for_last_weight, arrays | {"weight": last}

    def moved(array: Any, role: Any) -> Any:
        is_moved = call.frame.is_shuffled and role in PLANES
        return place.transposed(array, call.frame.order(len(array.shape))) if is_moved else array

    slots = [
        place.dense(moved(array, call.roles[key])) if key in call.reads else array
        for key, array in arrays.items()
    ]
    targets = [moved(y, call.operation.result_role(key)) for key, y in results.items()]
    rooms = [
        y if place.is_dense(y) else place.allocate(call.frame.name, y.shape, y.dtype)
        for y in targets
    ]
    plan.run(place, (*slots, *rooms))
    for room, target in zip(rooms, targets, strict=True):
        if room is not target:
            place.copy(room, target)


def _run_in_place(plan: Plan, arrays: Options, results: Options) -> bool:
    """A forward pooling may have a kernel for arrays with strides. Tells whether it had."""
    if (
        plan.call.operation.member.pooling is None
        or len(results) > 1
        or plan.call.given.get("min_count")
    ):
        return False
    x, y = arrays["x"], results["y"]
    if any(step % array.itemsize for array in (x, y) for step in array.strides):
        return False
    slots = (
        Slot(x.shape, x.dtype, Use.READ, x.strides),
        Slot(y.shape, y.dtype, Use.WRITTEN, y.strides),
    )
    if program := in_place(plan, *slots):
        host.run(program, (x, y))
    return program is not None


def _run_in_pieces(plan: Plan, read: Options, results: Options, nbytes: int) -> bool:
    """Tells whether the call could be cut."""
    call = plan.call
    is_huge = (
        call.operation.family.sums
        and volume(kernel_of(call.geometry.axes)) > large.PIECE_BYTES // 32
    )
    if is_huge and not call.is_piece:
        out = results[call.result_names[0]]
        y, counts = through_sums(call, settings_of(call) | read, _call_with, out)
        if y is not out:
            out[...] = y
        if "hollow" in results:
            np.equal(counts, 0, out=results["hollow"])
        return True
    cuts = large.cuts_for(call, read, nbytes)
    if (count := math.prod(map(len, cuts.values()))) > 1:
        log.debug("%s is cut into %d pieces", call.frame.name, count)
        large.run_pieces(call, cuts, read, results, _run_piece)
    return count > 1


def _call_with(operation: Operation, known: Options) -> Any:
    mask = {"mask": known["mask"]} if "mask" in known else {}
    return execute(operation, operation.filled(known) | mask)


def _run_piece(piece: Call, arrays: Options, results: Options) -> None:
    _run_on_host(plan_of(piece), arrays, results, may_cut=False)


def _run_on_host(plan: Plan, arrays: Options, results: Options, may_cut: bool = True) -> None:
    """Large arrays are not copied whole: they are read as they lie, or else a piece at a time."""
    call, read = plan.call, {key: arrays[key] for key in plan.call.reads}
    planes = [a for key, a in read.items() if call.roles[key] in PLANES] + [*results.values()]
    copied = sum(a.nbytes for a in planes if call.frame.is_shuffled or not host.is_dense(a))
    if copied > _SMALL_BYTES and _run_in_place(plan, arrays, results):
        return
    best, arrays = plan.for_filter(arrays)
    if may_cut and copied + best.copied_bytes > COPIED_BYTES:
        nbytes = sum(a.nbytes for a in planes) + best.copied_bytes
        if _run_in_pieces(plan, read, results, nbytes):
            return
    _run_whole(host, best, arrays, results)


def execute_at(place: Any, operation: Operation, arguments: Options, planner: Planner) -> Any:
    arguments, x = unmasked(operation, arguments) if place is host else (arguments, None)
    plan, arrays, results = planned(place, operation, arguments, planner)
    if place is host:
        _run_on_host(plan, arrays, results)
    else:
        _run_whole(place, plan, arrays, results)
    names = [key for key in plan.call.result_names if key != "hollow"]
    outs = zip(names, members_of(arguments["out"]), strict=False)
    delivered = {key: place.deliver(y) for key, y in results.items()}
    delivered |= {key: out for key, out in outs if out is not None}
    if "hollow" in results:
        delivered["y"] = remasked(x, arguments, delivered["y"], results["hollow"])
    return one_or_all([delivered.get(key) for key in names])


def execute(operation: Operation, arguments: Options, planner: Planner = plan_for) -> Any:
    """Run on arrays that no adapter needs to see. `arguments` has every parameter."""
    given, out = (*map(arguments.get, operation.arrays),), arguments["out"]
    if "mask" not in arguments:
        options = (*map(arguments.get, operation.options),)
        if (result := run_if_clean(operation, given, options, out, planner)) is not None:
            return result
    with place_of(operation.name, (*given, *members_of(out))) as place:
        return execute_at(place, operation, arguments, planner)


def is_clean(array: Any) -> bool:
    return type(array) is np.ndarray and array.flags.c_contiguous and array.dtype in DTYPES


def _takes(out: Any, result: Any) -> bool:
    return type(out) is np.ndarray and (out.shape, out.dtype) == result and out.flags.carray


def run_clean(plan: Plan, arrays: Sequence[Any], out: Any) -> Any:
    """The result for clean arrays, or `None` if the plan or `out` needs the whole route.

    The program itself refuses an `out` that overlaps another array.
    """
    if not plan.is_simple:
        return None
    name, results = plan.call.frame.name, plan.call.results
    if len(results) == 1:
        if out is None:
            out = host.allocate(name, *results[0])
        elif not _takes(out, results[0]):
            return None
        plan.run(host, (*arrays, out))
        return out
    ys = []
    for result, y in zip(results, _outs(plan.call, out), strict=True):
        if y is not None and not _takes(y, result):
            return None
        ys.append(result and host.allocate(name, *result) if y is None else y)
    plan.run(host, (*arrays, *[y for y in ys if y is not None]))
    return tuple(ys)


def run_if_clean(
    operation: Operation, given: Sequence[Any], options: Any, out: Any, planner: Planner = plan_for
) -> Any:
    """`run_clean`, if each of the arrays is clean, a plain shape, or left out."""
    outlines: list[Any] = []
    arrays = []
    for value in given:
        if is_clean(value):
            outlines.append((value.shape, value.dtype))
            arrays.append(value)
        elif value is None and operation.defaults[operation.arrays[len(outlines)]] is None:
            outlines.append(None)
        elif operation.arrays[len(outlines)] in operation.stand_ins and _is_plain_shape(value):
            outlines.append((value, None))
        else:
            return None
    if out is not None and type(out) not in (np.ndarray, tuple):  # it may need an adapter
        return None
    return run_clean(planner(operation, options, outlines), arrays, out)


def _is_plain_shape(value: Any) -> bool:
    return type(value) is tuple and {int}.issuperset(map(type, value))
