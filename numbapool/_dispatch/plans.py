"""Plan once for each set of shapes, dtypes and options."""

import functools
import itertools
import marshal
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .. import _cpu
from .._backend import Backend
from .._cpu.runtime.program import Program
from .._cpu.runtime.running import keeping_subnormals
from .._geometry.arguments import Shape
from .._geometry.dtypes import Dtype
from .._geometry.spans import Keep, empty, on_first_use
from .._geometry.views import all_under
from .._ops.call import Call, Outline
from .._ops.family import Operation
from .outlines import plain_options

_MOST_PLANS = 1024
COPIED_BYTES = 2**24  # a call that would copy more is cut into blocks
_KEPT_BYTES = 2**26  # of packed weights for one shape, beyond four times their own size


class Plan:
    def __init__(self, call: Call) -> None:
        self.call = call

    def _recorded(self, backend: Backend, keeps: bool = False) -> tuple[Any, Keep]:
        """A program's slots are the call's arrays, its results, and then what a layer `keeps`."""
        slots = itertools.count(1)
        arrays = {key: empty(a.shape, a.dtype, next(slots)) for key, a in self.call.arrays.items()}
        results = [y and empty(y.shape, y.dtype, next(slots)) for y in self.call.results]
        keep = Keep(next(slots), _KEPT_BYTES)
        for key in arrays.keys() & self.call.operation.fixed if keeps else ():
            arrays[key].memory.keep, keep.room = keep, keep.room + 4 * arrays[key].nbytes
        with keeping_subnormals(), backend.recording() as program:
            self.call.compute(backend, [*arrays.values()], results)
        program.slots = keep.slot - 1 + keeps
        return program, keep

    def _parted(self, backend: Backend) -> tuple[Any, Any, int]:
        """For a layer: the launches that it runs once, the others, and the bytes that it keeps."""
        program, keep = self._recorded(backend, keeps=True)
        once: list[Any] = []
        always: list[Any] = []
        for step in program.launches:
            (once if all(a.memory.keep for a in step.arrays if a) else always).append(step)
        setup = replace(program, launches=once, arena_bytes=0)
        return setup, replace(program, launches=always), keep.nbytes

    @on_first_use
    def copied_bytes(self) -> int:
        """Of the temporaries that its options call for, on the host."""
        return self.program.arena_bytes if self.call.makes_copies else 0

    @on_first_use
    def is_simple(self) -> bool:
        """Whether `program` is all that contiguous host arrays need."""
        return not self.call.frame.is_shuffled and self.copied_bytes <= COPIED_BYTES

    program = on_first_use(lambda self: self._recorded(_cpu)[0])
    parts = on_first_use(lambda self: self._parted(_cpu))
    device_program = on_first_use(lambda self: self._recorded(_device())[0])
    device_parts = on_first_use(lambda self: self._parted(_device()))


@functools.lru_cache(64)
def in_place(plan: Plan, dtype: Dtype, steps: Shape, pitches: Shape) -> Program | None:
    """A program for an `x` and a result as they lie, if one kernel takes them so."""
    call = plan.call
    if call.operation.member.pooling is None or len(call.results) > 1:
        return None
    x = all_under(call["x"].shape, steps, dtype, 1)
    y = all_under(call.result.shape, pitches, call.result.dtype, 2)
    with keeping_subnormals(), _cpu.recording() as program:
        program.slots = 2
        return program if call.pool_at_once(_cpu, {"x": x}, [y], steps, pitches) else None


def _device() -> Backend:
    from .. import _cuda

    return _cuda


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return type(value) in (int, float, bool, str, type(None))


@functools.lru_cache(_MOST_PLANS)
def remembered(operation: Operation, options: bytes, *outlines: Any) -> Plan | None:
    """The options come marshalled, which is quick, and tells 1 from 1.0 and `True`.

    It turns NumPy's scalars into bytes, so there is no plan unless they were plain values.
    """
    values = marshal.loads(options)
    return _new_plan(operation, values, outlines) if _is_plain(values) else None


def _new_plan(operation: Operation, options: Sequence[Any], outlines: Sequence[Any]) -> Plan:
    given = plain_options(operation, dict(zip(operation.options, options, strict=True)))
    given |= {
        name: pair and Outline(*pair) for name, pair in zip(operation.arrays, outlines, strict=True)
    }
    return Plan(Call(operation, given))


def _looked_up(operation: Operation, options: tuple[Any, ...], outlines: Sequence[Any]) -> Any:
    try:
        key = marshal.dumps(options, 2)
    except ValueError:
        return None
    return remembered(operation, key, *outlines)


def plan_for(operation: Operation, options: tuple[Any, ...], outlines: Sequence[Any]) -> Plan:
    """An outline is a `(shape, dtype)` pair, or `None`."""
    if plan := _looked_up(operation, options, outlines):
        return plan
    named = dict(zip(operation.options, options, strict=True))
    options = tuple(plain_options(operation, named).values())
    return _looked_up(operation, options, outlines) or _new_plan(operation, options, outlines)
