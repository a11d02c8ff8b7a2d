"""One call on a GPU: its device and stream, and its arrays on their way in and out."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from .._geometry.arguments import Shape
from .._geometry.dtypes import FLOAT64, UINT8, Dtype, check_dtype
from .._geometry.errors import bad_type, bad_value
from .._geometry.programs import Slot, Use, spans_of
from .._geometry.results import check_out, too_large
from .._geometry.views import reach_of
from .arrays import View, library_of, steps_of, view_of
from .memory.cellwise import write_number
from .memory.copying import copy_box
from .runtime import toolkit
from .runtime.program import Program, recording
from .sizes import RUN_BYTES

_ELSEWHERE = "{} must be on the same device as the other arrays, got {}"
_MOST_BYTES = 2**48


@functools.lru_cache(1024)
def _copying(*slots: Slot) -> Program:
    """From the first slot to the second."""
    spans = zip(spans_of(slots), slots, strict=True)
    source, target = ((span, reach_of(s.shape, s.steps)[0], s.steps) for span, s in spans)
    with recording("numbapool's copy", slots) as program:
        copy_box(source, target, slots[0].shape)
    return program


@functools.lru_cache(64)
def _writing(number: str) -> Program:
    with recording("numbapool's number", slots := [Slot((), FLOAT64, Use.WRITTEN)]) as program:
        write_number(float(number), *spans_of(slots))
    return program


class Session:
    """Results and scratch come from the library of the first array, and work goes on its stream.

    Entering it enters that array's device. Other streams are ordered before and after.
    """

    def __init__(self, name: str, arrays: list[Any]) -> None:
        self.name, self.views = name, {id(array): view_of(array) for array in arrays}
        self.lead, self.library = self.views[id(arrays[0])], library_of(type(arrays[0]))
        devices, streams = set(), {self.lead.stream or toolkit.LEGACY_STREAM: None}
        for view in self.views.values():
            if view.device is not None:
                devices.add(view.device)
            if view.stream is not None:
                streams[view.stream or toolkit.LEGACY_STREAM] = None
        if len(devices) > 1:
            bad_type(name, "all arrays must be on the same device, got {}", sorted(devices))
        self.device = devices.pop() if devices else 0
        self.context, (self.stream, *self.others) = toolkit.context_of(self.device), streams
        self.capability = self.context.device.compute_capability
        self.has_tensor_cores = self.capability >= (8, 0)  # older ones lack `cp.async`

    def __enter__(self) -> "Session":
        toolkit.checked(toolkit.binding.cuCtxPushCurrent(self.context.handle))
        self.context.prepare_for_use()
        for other in self.others:
            toolkit.order(other, self.stream)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for other in self.others:
                toolkit.order(self.stream, other)
            for view in self.views.values():
                if view.loan is not None:
                    self.wait()
        finally:
            toolkit.binding.cuCtxPopCurrent()

    def wait(self) -> None:
        toolkit.driver.cuStreamSynchronize(self.stream)

    def lasting(self, nbytes: int) -> View:
        """Memory that belongs to no stream: the driver waits for them all before it frees it."""
        memory = self.context.memalloc(max(nbytes, 1))
        return View(memory, memory.device_ctypes_pointer.value, (nbytes,), UINT8)

    def upload(self, array: Any) -> View:
        view = replace(self.lasting(array.nbytes), shape=array.shape, dtype=array.dtype)
        if array.size:
            toolkit.driver.cuMemcpyHtoDAsync(
                view.address, array.ctypes.data, array.nbytes, self.stream
            )
            self.wait()
        return view

    def download(self, array: View) -> Any:
        return toolkit.read(array.address, array.shape, array.dtype, self.stream)

    def run(self, program: Program, arrays: Sequence[View]) -> None:
        program.check([array.phantom() for array in arrays])
        size = program.arena_bytes
        arena = self.allocate(self.name, (size,), UINT8) if size else self.lead
        addresses, copies = [arena.address, *[array.address for array in arrays]], []
        for slot in program.aligned_slots:
            if (array := arrays[slot - 1]).address % RUN_BYTES:
                copy = self.allocate(self.name, array.shape, array.dtype)
                addresses[slot] = copy.address
                copies.append((copy, array, program.slots[slot - 1].use))
        for copy, array, use in copies:
            if use is Use.READ:
                self.copy(array, copy)
        program.run(addresses, self.stream, self.capability)
        for copy, array, use in copies:
            if use is Use.WRITTEN:
                self.copy(copy, array)

    def memory_of(self, array: Any) -> Any:
        return (array if isinstance(array, View) else self.views[id(array)]).phantom()

    def accept(self, name: str, argument: str, value: Any) -> View:
        if (view := value if isinstance(value, View) else self.views.get(id(value))) is None:
            if argument not in ("bias", "samples") or not isinstance(value, Real):
                bad_type(name, _ELSEWHERE, argument, f"a host {type(value).__name__}")
            view = self.allocate(name, (), FLOAT64)
            self.run(_writing(repr(float(value))), [view])
        check_dtype(name, argument, view.dtype)
        if view.masked:
            bad_type(name, "{} must not have a mask: fill it with NaN and use skipna", argument)
        if math.gcd(view.address, *view.steps or ()) % view.dtype.itemsize:
            bad_value(name, "{} must be aligned on a GPU, got strides {}", argument, view.strides)
        return view

    def allocate(self, name: str, shape: Shape, dtype: Dtype) -> View:
        if math.prod(shape) * dtype.itemsize > _MOST_BYTES:
            raise too_large(name, shape, dtype)
        try:
            return View(*self.library.empty(self.lead, shape, dtype, self.context), shape, dtype)
        except Exception as error:
            if self.library.is_out_of_memory(error):
                raise too_large(name, shape, dtype) from error
            raise

    def target(self, name: str, out: Any, shape: Shape, dtype: Dtype) -> View:
        view = self.accept(name, "out", out)
        check_out(name, view.phantom(), shape, dtype)
        return view

    def copy(self, source: View, target: View) -> None:
        uses = (source, Use.READ), (target, Use.WRITTEN)
        slots = (Slot(view.shape, view.dtype, use, view.phantom().strides) for view, use in uses)
        self.run(_copying(*slots), [source, target])

    def transposed(self, view: View, order: Sequence[int]) -> View:
        shape, strides = (tuple(sizes[n] for n in order) for sizes in (view.shape, view.strides))
        return replace(view, shape=shape, steps=steps_of(shape, view.dtype, strides))

    def is_dense(self, array: View) -> bool:
        return array.steps is None

    def dense(self, array: View) -> View:
        if array.steps is None:
            return array
        self.copy(array, clean := self.allocate(self.name, array.shape, array.dtype))
        return clean

    def deliver(self, result: View) -> Any:
        return result.owner
