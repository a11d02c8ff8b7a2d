"""Plan once for each set of shapes, dtypes and options."""

import functools
import logging
import marshal
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from .. import _cpu
from .._backend import Backend
from .._cpu import arrays as host
from .._cpu.runtime.running import keeping_subnormals
from .._geometry.convolution import Conv, Filtering
from .._geometry.dtypes import BOOL, UINT8, is_half
from .._geometry.programs import Slot, Use, spans_of
from .._geometry.spans import Keep, on_first_use
from .._ops.call import Call, Outline, parsed
from .._ops.family import Operation, Options, Part
from .._ops.gap_filters import is_among_gaps
from . import filters
from .outlines import plain_options
from .recording import pool_at_once, record

_MOST_PLANS = 1024
COPIED_BYTES = (
    2**24
)  # a call that would copy more is cut into pieces: a quarter of the scratch bound
_KEPT_BYTES = 2**26  # of packed weights for one shape, beyond four times their own size

log = logging.getLogger("numbapool")


def _logged(call: Call, program: Any) -> Any:
    if log.isEnabledFor(logging.DEBUG):
        arrays = ", ".join(f"{key} {a.dtype}{[*a.shape]}" for key, a in call.arrays.items())
        lines = "".join(f"\n  {launch}" for launch in program.launches)
        log.debug(
            "%s(%s), %d temporary bytes%s", call.frame.name, arrays, program.arena_bytes, lines
        )
    return program


class Plan:
    """A call's program for each kind of device, recorded when it is first needed.

    A program's slots are the call's arrays, and then its results.
    """

    def __init__(self, call: Call) -> None:
        self.call = call
        self._device_programs: dict[bool, Any] = {}

    def _recorded(self, backend: Backend, keep: Keep | None = None, **traits: bool) -> Any:
        call = self.call
        uses = {key: Use.READ if key in call.reads else Use.NONE for key in call.arrays}
        slots = [Slot(a.shape, a.dtype, uses[key]) for key, a in call.arrays.items()]
        slots += [Slot(y.shape, y.dtype, Use.WRITTEN) for y in call.results if y]
        spans = iter(spans_of(slots))
        read = {key: span for key, span in zip(uses, spans, strict=False) if key in call.reads}
        named = zip(call.result_names, call.results, strict=True)
        results = {key: y and next(spans) for key, y in named}
        if keep:
            keep.slot = len(slots) + 1
            for key in read.keys() & call.operation.fixed:
                read[key].memory.keep, keep.room = keep, keep.room + 4 * read[key].nbytes
        with keeping_subnormals(), backend.recording(call.frame.name, slots, **traits) as program:
            record(backend, call, read, results)
        return _logged(call, program)

    program = on_first_use(lambda self: self._recorded(_cpu))

    def device_program(self, has_tensor_cores: bool) -> Any:
        if has_tensor_cores not in self._device_programs:
            program = self._recorded(_device(), has_tensor_cores=has_tensor_cores)
            self._device_programs.setdefault(has_tensor_cores, program)
        return self._device_programs[has_tensor_cores]

    def run(self, place: Any, arrays: tuple[Any, ...]) -> None:
        is_host = place is host
        place.run(self.program if is_host else self.device_program(place.has_tensor_cores), arrays)

    @on_first_use
    def masked(self) -> "Plan":
        """For an `x` that has a mask, which follows the other arrays."""
        return Plan(self.call.but(mask=Outline(self.call["x"].shape, BOOL)))

    @on_first_use
    def for_last_weight(self) -> "Plan":
        """For a convolution on the host, whose weight has its second axis last in memory."""
        geometry = self.call.geometry._replace(has_last_weight=True)
        return Plan(self.call.but(self.call.fit._replace(geometry=geometry)))

    looks_at_weight = on_first_use(lambda self: filters.is_worth_a_look(self.call))

    def for_filter(self, arrays: Options) -> tuple["Plan", Options]:
        """The plan that suits a bare filter's values on the host, and its arrays."""
        if not (found := self.looks_at_weight and filters.look_at(self.call, arrays["weight"])):
            return self, arrays
        filtering, table = found
        if table is None:
            return _filtering(self, filtering, None), arrays
        return _filtering(self, filtering, Outline(table.shape, table.dtype)), arrays | {
            "factors": table
        }

    @on_first_use
    def copied_bytes(self) -> int:
        """Of the temporaries on the host, if its options may make those as large as its arrays."""
        call = self.call
        is_cast = call.operation.part is Part.FORWARD and call.given.get("dtype") is not None
        has_gaps = call.nodata is not None or "mask" in call.arrays or call.given.get("min_count")
        has_gaps = has_gaps or (isinstance(call.geometry, Conv) and is_among_gaps(call.given))
        is_widened = isinstance(call.geometry, Conv) and is_half(call.result.dtype)
        copies = call.frame.rank and (is_cast or has_gaps or is_widened or call.is_padded)
        return self.program.arena_bytes if copies or call.operation.member.has_copies else 0

    @on_first_use
    def is_simple(self) -> bool:
        """Whether `run` is all that contiguous host arrays need."""
        is_unusual = self.call.frame.is_shuffled or self.call.hides_gaps or self.looks_at_weight
        return not is_unusual and self.copied_bytes <= COPIED_BYTES


class KeepingPlan(Plan):
    """A prepared layer's. The launches that read only its weights run once, into a last slot."""

    def __init__(self, call: Call) -> None:
        super().__init__(call)
        self._setups: dict[bool | None, Any] = {}  # by `has_tensor_cores`, or `None` for the host
        self._kept: dict[Any, Any] = {}  # by device. Threads that race store equal values.

    def _recorded(self, backend: Backend, keep: Keep | None = None, **traits: bool) -> Any:
        program = super()._recorded(backend, keep := Keep(0, _KEPT_BYTES), **traits)
        slots = [*program.slots, Slot((keep.nbytes,), UINT8, Use.WRITTEN)]
        once: list[Any] = []
        always: list[Any] = []
        for step in program.launches:
            (once if all(a.memory.keep for a in step.arrays if a) else always).append(step)
        setup = replace(program, slots=slots, launches=once, arena_bytes=0)
        self._setups[traits.get("has_tensor_cores")] = setup
        return replace(program, slots=slots, launches=always)

    def run(self, place: Any, arrays: tuple[Any, ...]) -> None:
        kind = None if place is host else place.has_tensor_cores
        program = self.program if kind is None else self.device_program(kind)
        if (packed := self._kept.get(place.device)) is None:
            packed = place.lasting(program.slots[-1].nbytes)
            with keeping_subnormals():
                place.run(self._setups[kind], (*arrays, packed))
            place.wait()  # later calls may be on any stream
            self._kept[place.device] = packed
        place.run(program, (*arrays, packed))


Planner: TypeAlias = Callable[[Operation, tuple[Any, ...], Sequence[Any]], Plan]
"""As `plan_for`. Layers and Dask's tasks have their own."""

plan_of = functools.lru_cache(_MOST_PLANS)(Plan)
"""For a call that was made from another."""


@functools.lru_cache(_MOST_PLANS)
def _filtering(plan: Plan, filtering: Filtering, table: Outline | None) -> Plan:
    fit = plan.call.fit._replace(geometry=plan.call.geometry._replace(filtering=filtering))
    return Plan(plan.call.but(fit, factors=table))


@functools.lru_cache(64)
def in_place(plan: Plan, x: Slot, y: Slot) -> Any:
    """A host program for an `x` and a result as they lie, if one kernel takes them so."""
    call, (cells, result) = plan.call, spans_of([x, y])
    with keeping_subnormals(), _cpu.recording(call.frame.name, [x, y]) as program:
        is_taken = pool_at_once(_cpu, call, {"x": cells}, {"y": result}, x.steps, y.steps)
    return _logged(call, program) if is_taken else None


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
    return Plan(parsed(operation, given))


def plan_for(operation: Operation, options: tuple[Any, ...], outlines: Sequence[Any]) -> Plan:
    """An outline is a `(shape, dtype)` pair, or `None`."""
    try:
        key = marshal.dumps(options, 2)
    except ValueError:
        key = None
    if plan := key and remembered(operation, key, *outlines):
        return plan
    given = plain_options(operation, dict(zip(operation.options, options, strict=True)))
    plain = tuple(given.values())
    is_plain = _is_plain(plain)  # if not, they are about to be refused
    return (
        plan_for(operation, plain, outlines) if is_plain else _new_plan(operation, plain, outlines)
    )
