"""Flat, typed memory: what a kernel sees of an array.

A buffer is a pointer and a length, with no reference count and no negative indices. In checked
mode every access is held against the length.
"""

import operator
from typing import Any, Protocol, cast

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import models, register_model

from ..._geometry.dtypes import BOOL, Dtype, computed_as
from ..._jit import private
from ..._jit.private import cgutils
from ..._jit.target import CHECKED
from .elements import convert, element_type
from .instruction import I8, I32, I64, Llvm, Operand, Site, Value, instruction, literal

ALIGNMENT = 64


class Buffer(Operand, Protocol):
    """A `BufferType` value, in annotations."""

    def __getitem__(self, at: int) -> Any: ...
    def __setitem__(self, at: int, value: float) -> None: ...


class BufferType(types.Type):
    def __init__(self, element: Dtype | str) -> None:
        self.element = np.dtype(element)
        self.arguments = [str(self.element)]
        super().__init__(f"Buffer[{self.element}]")


BYTES, INTS, DOUBLES = BufferType("u1"), BufferType("i8"), BufferType("f8")


@register_model(BufferType)
class _BufferModel(models.StructModel):
    def __init__(self, manager: Any, kind: BufferType) -> None:
        super().__init__(manager, kind, [("data", types.voidptr), ("nbytes", types.int64)])


def make_buffer(builder: Any, data: Llvm, nbytes: Llvm) -> Llvm:
    return cgutils.make_anonymous_struct(builder, [builder.bitcast(data, I8.as_pointer()), nbytes])


def buffer_length(site: Site, buffer: Operand) -> Llvm:
    nbytes = site.builder.extract_value(buffer.llvm, 1)
    return site.builder.udiv(nbytes, I64(buffer.type.element.itemsize))


def check_range(site: Site, buffer: Operand, at: Llvm, count: Llvm) -> None:
    if CHECKED:
        builder = site.builder
        beyond = builder.icmp_signed(">", builder.add(at, count), buffer_length(site, buffer))
        with cgutils.if_unlikely(
            builder, builder.or_(beyond, builder.icmp_signed("<", at, I64(0)))
        ):
            private.emit_fault(site.context, builder)


def pointer(site: Site, buffer: Operand, *offsets: Llvm) -> Llvm:
    """The address of the element at the sum of `offsets`; leading ones can be hoisted."""
    data = site.builder.extract_value(buffer.llvm, 0)
    data = site.builder.bitcast(data, element_type(buffer.type.element).as_pointer())
    for offset in offsets:
        data = site.builder.gep(data, [offset])
    return data


def read_lanes(site: Site, buffer: Operand, at: Llvm, lanes: int, dtype: Dtype) -> Llvm:
    """`lanes` elements from `at` on, as `dtype`."""
    stored = buffer.type.element
    check_range(site, buffer, at, I64(lanes))
    kind = ir.VectorType(element_type(stored), lanes).as_pointer()
    value = site.builder.load(site.builder.bitcast(pointer(site, buffer, at), kind), align=1)
    return convert(site.builder, value, stored, dtype)


def write_lanes(site: Site, buffer: Operand, at: Llvm, value: Llvm, dtype: Dtype) -> None:
    """Store a scalar or a vector of `dtype`."""
    check_range(site, buffer, at, I64(getattr(value.type, "count", 1)))
    value = convert(site.builder, value, dtype, buffer.type.element)
    address = site.builder.bitcast(pointer(site, buffer, at), value.type.as_pointer())
    site.builder.store(value, address, align=1)


def scalar_as(site: Site, scalar: Any, dtype: Dtype) -> Llvm:
    return site.context.cast(site.builder, scalar.llvm, scalar.type, from_dtype(computed_as(dtype)))


def _element_of(buffer: Any, at: Any) -> Any:
    return from_dtype(computed_as(buffer.element)) if isinstance(buffer, BufferType) else None


@instruction(_element_of, operator.getitem, (BufferType, types.Integer))
def _get(site: Site, buffer: Operand, at: Any) -> Llvm:
    stored, place = buffer.type.element, site.index(at)
    check_range(site, buffer, place, I64(1))
    value = site.builder.load(pointer(site, buffer, place), align=1)
    return convert(site.builder, value, stored, computed_as(stored))


@instruction(
    lambda buffer, at, value: types.none if isinstance(buffer, BufferType) else None,
    operator.setitem,
    (BufferType, types.Integer, types.Any),
)
def _set(site: Site, buffer: Operand, at: Any, value: Value) -> None:
    dtype = computed_as(buffer.type.element)
    write_lanes(site, buffer, site.index(at), scalar_as(site, value, dtype), dtype)


@instruction(lambda buffer: types.int64)
def length(site: Site, buffer: Buffer) -> int:
    return buffer_length(site, buffer)


@instruction(lambda buffer, at, count: buffer)
def section(site: Site, buffer: Buffer, at: int, count: int) -> Buffer:
    """`count` elements from `at` on, as a buffer."""
    check_range(site, buffer, site.index(at), site.index(count))
    nbytes = site.builder.mul(site.index(count), I64(buffer.type.element.itemsize))
    return make_buffer(site.builder, pointer(site, buffer, site.index(at)), nbytes)


@instruction(lambda buffer: types.int64)
def address(site: Site, buffer: Buffer) -> int:
    return site.builder.ptrtoint(pointer(site, buffer), I64)


@instruction(lambda address, nbytes: INTS)
def memory_at(site: Site, address: int, nbytes: int) -> Buffer:
    data = site.builder.inttoptr(site.index(address), I8.as_pointer())
    return make_buffer(site.builder, data, site.index(nbytes))


@instruction(lambda counters, at, amount: types.int64)
def fetch_add(site: Site, counters: Buffer, at: int, amount: int) -> int:
    """Add atomically, and give what was there."""
    place = pointer(site, counters, site.index(at))
    return site.builder.atomic_rmw("add", place, site.index(amount), "acq_rel")


@instruction(lambda buffer: INTS)
def as_ints(site: Site, buffer: Buffer) -> Buffer:
    return buffer.llvm


@instruction(lambda buffer: DOUBLES)
def as_doubles(site: Site, buffer: Buffer) -> Buffer:
    return buffer.llvm


@instruction(lambda buffer: BufferType("f4"))
def as_singles(site: Site, buffer: Buffer) -> Buffer:
    return buffer.llvm


@instruction(lambda buffer: BufferType(f"i{buffer.element.itemsize}"))
def as_bits(site: Site, buffer: Buffer) -> Buffer:
    return buffer.llvm


@instruction(lambda buffer: BYTES)
def as_bytes(site: Site, buffer: Buffer) -> Buffer:
    return buffer.llvm


def _moved_type(buffer: Any, other: Any) -> Any:
    bits = {1: "u1", 2: "u2", 4: "f4", 8: "f8"}[buffer.element.itemsize]
    return BufferType(bits) if buffer == other and buffer.element != BOOL else buffer


@instruction(_moved_type)
def as_moved(site: Site, buffer: Buffer, other: Buffer) -> Buffer:
    """One side of a copy. Copies that convert nothing share one dtype for each size."""
    return buffer.llvm


@instruction(lambda buffer, like: like)
def viewed_as(site: Site, buffer: Buffer, like: Buffer) -> Buffer:
    """For code that runs only where a planner has seen that the two have one dtype."""
    return buffer.llvm


def emit_prefetch(site: Site, place: Llvm) -> None:
    place = site.builder.bitcast(place, I8.as_pointer())
    site.call("llvm.prefetch.p0", ir.VoidType(), place, I32(0), I32(2), I32(1))


@instruction(lambda buffer, at: types.none)
def prefetch(site: Site, buffer: Buffer, at: int) -> None:
    """Start bringing a line to the second-level cache. `at` counts bytes, and may be outside."""
    emit_prefetch(
        site, site.builder.gep(site.builder.extract_value(buffer.llvm, 0), [site.index(at)])
    )


@instruction(lambda buffer, at: types.none)
def prefetch_element(site: Site, buffer: Buffer, at: int) -> None:
    """As `prefetch`, but `at` counts elements."""
    emit_prefetch(site, pointer(site, buffer, site.index(at)))


@instruction(lambda raw, like: like)
def aligned(site: Site, raw: Buffer, like: Buffer) -> Buffer:
    """Raw bytes from their first cache line on, as elements like those of `like`."""
    builder = site.builder
    data, nbytes = cgutils.unpack_tuple(builder, raw.llvm, 2)
    skipped = builder.and_(builder.neg(builder.ptrtoint(data, I64)), I64(ALIGNMENT - 1))
    return make_buffer(builder, builder.gep(data, [skipped]), builder.sub(nbytes, skipped))


@instruction(lambda count: literal(count) and INTS)
def stack_ints(site: Site, count: int) -> Buffer:
    """A constant number of ints that last until the function returns."""
    size = cast(Operand, count).type.literal_value
    data = cgutils.alloca_once(site.builder, I64, size=size)
    return make_buffer(site.builder, data, I64(8 * size))


@instruction(lambda buffer, at, count: types.none)
def clear(site: Site, buffer: Buffer, at: int, count: int) -> None:
    check_range(site, buffer, site.index(at), site.index(count))
    nbytes = site.builder.mul(site.index(count), I64(buffer.type.element.itemsize))
    cgutils.memset(site.builder, pointer(site, buffer, site.index(at)), nbytes, 0)


@instruction(lambda: types.none)
def keep_loops(site: Site) -> None:
    """Stop LLVM from unrolling and vectorising this function's loops, which only slows both
    compiling and short loops when the vectors are already explicit."""
    site.builder.function.attributes.add("optsize")
