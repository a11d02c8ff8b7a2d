"""Vectors as ordinary values, with Python's operators.

A vector may be several registers wide; LLVM splits it. An instruction that makes a vector takes
another, `like`, for its dtype and lanes.
"""

import math
import operator
from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.extending import models, register_model

from ..._geometry.dtypes import Dtype, computed_as
from ..._jit.compiler import inlined
from ..._jit.target import VECTOR_BYTES
from .buffers import Buffer, check_range, pointer, read_lanes, scalar_as, write_lanes
from .elements import constant, convert, element_type
from .instruction import I32, I64, Ints, Llvm, Operand, Site, Value, instruction, literal

_MASK = np.dtype(bool)


class Vector(Operand, Protocol):
    """A `VectorType` value, in annotations. A comparison gives a mask, a vector of bools."""

    def __add__(self, other: "Vector") -> "Vector": ...
    def __sub__(self, other: "Vector") -> "Vector": ...
    def __mul__(self, other: "Vector") -> "Vector": ...
    def __truediv__(self, other: "Vector") -> "Vector": ...
    def __and__(self, other: "Vector") -> "Vector": ...
    def __or__(self, other: "Vector") -> "Vector": ...
    def __lt__(self, other: "Vector") -> "Vector": ...
    def __le__(self, other: "Vector") -> "Vector": ...
    def __gt__(self, other: "Vector") -> "Vector": ...
    def __eq__(self, other: "Vector") -> "Vector": ...  # type: ignore[override]
    def __invert__(self) -> "Vector": ...


class VectorType(types.Type):
    def __init__(self, element: Dtype, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"Vector[{element}x{lanes}]")

    @property
    def llvm(self) -> Llvm:
        lane = ir.IntType(1) if self.element == _MASK else element_type(self.element)
        return ir.VectorType(lane, self.lanes)

    @property
    def suffix(self) -> str:
        """How LLVM's overloaded intrinsics name this type."""
        return f"v{self.lanes}{'f' if self.element.kind == 'f' else 'i'}{8 * self.element.itemsize}"


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, kind.llvm)


def registers_of(buffer: Any, count: int) -> VectorType:
    element = computed_as(buffer.element)
    return VectorType(element, count * VECTOR_BYTES // element.itemsize)


def shuffle(builder: Any, first: Llvm, second: Llvm, lanes: list[int]) -> Llvm:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(I32, len(lanes)), lanes))


def joined(builder: Any, parts: list[Llvm]) -> Llvm:
    while len(parts) > 1:
        both = [*range(2 * parts[0].type.count)]
        parts = [shuffle(builder, parts[n], parts[n + 1], both) for n in range(0, len(parts), 2)]
    return parts[0]


def broadcast(builder: Any, scalar: Llvm, lanes: int) -> Llvm:
    one = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, I32(0))
    return shuffle(builder, one, one, [0] * lanes)


def _zero(site: Site, *_: Value) -> Llvm:
    return ir.Constant(site.result.llvm, None)


@instruction(lambda buffer, count: literal(count) and registers_of(buffer, count.literal_value))
def zeros(site: Site, buffer: Buffer, count: int) -> Vector:
    """A constant `count` of registers of the buffer's elements."""
    return _zero(site)


@instruction(
    lambda buffer, count: (
        literal(count) and VectorType(computed_as(buffer.element), count.literal_value)
    )
)
def zero_lanes(site: Site, buffer: Buffer, count: int) -> Vector:
    """A constant `count` of the buffer's elements, for rows too short for a register."""
    return _zero(site)


@instruction(lambda like, buffer: VectorType(computed_as(buffer.element), like.lanes))
def lanes_like(site: Site, like: Vector, buffer: Buffer) -> Vector:
    """A zero vector with the lanes of `like` and the buffer's elements."""
    return _zero(site)


@instruction(lambda like: types.int64)
def lanes(site: Site, like: Vector) -> int:
    return I64(like.type.lanes)


@instruction(lambda buffer, at, like: like)
def load(site: Site, buffer: Buffer, at: int, like: Vector) -> Vector:
    return read_lanes(site, buffer, site.index(at), like.type.lanes, like.type.element)


@instruction(lambda buffer, at, like: like)
def load_even(site: Site, buffer: Buffer, at: int, like: Vector) -> Vector:
    """Every second element from `at` on. Reads nothing beyond the last of them."""
    count, start = like.type.lanes, site.index(at)
    low = read_lanes(site, buffer, start, count, like.type.element)
    high = read_lanes(
        site, buffer, site.builder.add(start, I64(count - 1)), count, like.type.element
    )
    return shuffle(site.builder, low, high, [2 * n + (2 * n >= count) for n in range(count)])


@instruction(lambda buffer, at, vector: types.none)
def store(site: Site, buffer: Buffer, at: int, vector: Vector) -> None:
    write_lanes(site, buffer, site.index(at), vector.llvm, vector.type.element)


def _first_lanes(site: Site, count: Any, lanes: int) -> Llvm:
    numbers = ir.Constant(ir.VectorType(I32, lanes), [*range(lanes)])
    limit = broadcast(site.builder, site.builder.trunc(site.index(count), I32), lanes)
    return site.builder.icmp_signed("<", numbers, limit)


@instruction(lambda count, vector: vector)
def only_first(site: Site, count: int, vector: Vector) -> Vector:
    """With zeros after `count` lanes."""
    mask = _first_lanes(site, count, vector.type.lanes)
    return site.builder.select(mask, vector.llvm, _zero(site))


def _masked(site: Site, buffer: Operand, at: Any, count: Any, like: Any) -> tuple[Any, ...]:
    """For the first `count` lanes: their stored type, and the operands that address them."""
    builder, stored = site.builder, VectorType(buffer.type.element, like.lanes)
    check_range(site, buffer, site.index(at), site.index(count))
    kind = ir.VectorType(element_type(stored.element), like.lanes)
    place = builder.bitcast(pointer(site, buffer, site.index(at)), kind.as_pointer())
    return kind, place, I32(1), _first_lanes(site, count, like.lanes)


def _masked_name(verb: str, kind: Llvm) -> str:
    return f"llvm.masked.{verb}.v{kind.count}{kind.element.intrinsic_name}.p0"


@instruction(lambda buffer, at, count, like: like)
def load_some(site: Site, buffer: Buffer, at: int, count: int, like: Vector) -> Vector:
    """`count` elements, at most a vector's, followed by zeros. Reads nothing beyond them."""
    kind, *operands = _masked(site, buffer, at, count, like.type)
    value = site.call(_masked_name("load", kind), kind, *operands, kind(None))
    return convert(site.builder, value, buffer.type.element, like.type.element)


@instruction(lambda buffer, at, count, vector: types.none)
def store_some(site: Site, buffer: Buffer, at: int, count: int, vector: Vector) -> None:
    kind, *operands = _masked(site, buffer, at, count, vector.type)
    value = convert(site.builder, vector.llvm, vector.type.element, buffer.type.element)
    site.call(_masked_name("store", kind), ir.VoidType(), value, *operands)


@instruction(lambda buffer, at, offsets, like: like)
def load_parts(site: Site, buffer: Buffer, at: int, offsets: Ints, like: Vector) -> Vector:
    """A vector in equal parts, one from `at + offset` for each of a tuple of `offsets`.

    Parts that overlap let one wide vector serve rows of any length down to a single part.
    """
    builder, count = site.builder, like.type.lanes // len(site.members(offsets))
    places = [builder.add(site.index(at), site.index(offset)) for offset in site.members(offsets)]
    return joined(builder, [read_lanes(site, buffer, p, count, like.type.element) for p in places])


@instruction(lambda buffer, at, offsets, vector: types.none)
def store_parts(site: Site, buffer: Buffer, at: int, offsets: Ints, vector: Vector) -> None:
    builder, count = site.builder, vector.type.lanes // len(site.members(offsets))
    for n, offset in enumerate(site.members(offsets)):
        part = shuffle(builder, vector.llvm, vector.llvm, [*range(n * count, (n + 1) * count)])
        place = builder.add(site.index(at), site.index(offset))
        write_lanes(site, buffer, place, part, vector.type.element)


@instruction(lambda scalar, like: like)
def splat(site: Site, scalar: float, like: Vector) -> Vector:
    return broadcast(site.builder, scalar_as(site, scalar, like.type.element), like.type.lanes)


@instruction(lambda vector, like: like)
def converted(site: Site, vector: Vector, like: Vector) -> Vector:
    """As a store to memory and a load would convert it."""
    return convert(site.builder, vector.llvm, vector.type.element, like.type.element)


@instruction(lambda vector, buffer: vector)
def as_stored(site: Site, vector: Vector, buffer: Buffer) -> Vector:
    """As a store to the buffer and a load would leave it."""
    held, stored = vector.type.element, buffer.type.element
    return convert(site.builder, convert(site.builder, vector.llvm, held, stored), stored, held)


@instruction(lambda mask, chosen, other: chosen)
def where(site: Site, mask: Vector, chosen: Vector, other: Vector) -> Vector:
    return site.builder.select(mask.llvm, chosen.llvm, other.llvm)


@instruction(lambda vector: vector)
def fenced(site: Site, vector: Vector) -> Vector:
    """Floats as they are. LLVM cannot fold their load into a `where`, to wait for its mask."""
    return site.call(f"llvm.arithmetic.fence.{vector.type.suffix}", vector.llvm.type, vector.llvm)


@instruction(lambda vector: VectorType(_MASK, vector.lanes))
def is_nan(site: Site, vector: Vector) -> Vector:
    if vector.type.element.kind != "f":
        return _zero(site)
    return site.builder.fcmp_unordered("uno", vector.llvm, vector.llvm)


@instruction(lambda mask, vector: vector)
def nan_where(site: Site, mask: Vector, vector: Vector) -> Vector:
    """Set every bit of the masked lanes: a NaN, for less than `where` costs."""
    builder = site.builder
    bits = ir.VectorType(ir.IntType(8 * vector.type.element.itemsize), vector.type.lanes)
    marked = builder.or_(builder.bitcast(vector.llvm, bits), builder.sext(mask.llvm, bits))
    return builder.bitcast(marked, vector.llvm.type)


@instruction(lambda vector: vector)
def magnitude(site: Site, vector: Vector) -> Vector:
    """The absolute value of floats. Integers, which only dead branches bring, pass through."""
    if vector.type.element.kind != "f":
        return vector.llvm
    return site.call(f"llvm.fabs.{vector.type.suffix}", vector.llvm.type, vector.llvm)


@instruction(lambda vector: vector)
def square_root(site: Site, vector: Vector) -> Vector:
    return site.call(f"llvm.sqrt.{vector.type.suffix}", vector.llvm.type, vector.llvm)


@instruction(lambda vector: vector)
def rounded(site: Site, vector: Vector) -> Vector:
    return site.call(f"llvm.rint.{vector.type.suffix}", vector.llvm.type, vector.llvm)


@instruction(lambda vector: vector)
def quartered(site: Site, vector: Vector) -> Vector:
    """A quarter of integers that are not negative, rounded half to even."""
    builder, one, two = site.builder, constant(vector.llvm.type, 1), constant(vector.llvm.type, 2)
    is_odd = builder.and_(builder.lshr(vector.llvm, two), one)
    return builder.lshr(builder.add(builder.add(vector.llvm, one), is_odd), two)


@instruction(lambda first, second: first)
def whole_mean(site: Site, first: Vector, second: Vector) -> Vector:
    """Of integers, rounded half to even. Floats, which only dead branches bring, give the first."""
    builder, kind = site.builder, first.type.element.kind
    if kind == "f":
        return first.llvm
    apart, one = builder.xor(first.llvm, second.llvm), constant(first.llvm.type, 1)
    half = (builder.ashr if kind == "i" else builder.lshr)(apart, one)
    floor = builder.add(builder.and_(first.llvm, second.llvm), half)
    return builder.add(floor, builder.and_(builder.and_(apart, floor), one))


@instruction(lambda first, second: first)
def larger(site: Site, first: Vector, second: Vector) -> Vector:
    """Of signed integers, or of floats that are not NaN."""
    builder, is_float = site.builder, first.type.element.kind == "f"
    compare = builder.fcmp_ordered if is_float else builder.icmp_signed
    return builder.select(compare(">", first.llvm, second.llvm), first.llvm, second.llvm)


def clamp(builder: Any, vector: Llvm, low: Llvm, high: Llvm) -> Llvm:
    """NaN passes through."""
    vector = builder.select(builder.fcmp_ordered(">", low, vector), low, vector)
    return builder.select(builder.fcmp_ordered("<", high, vector), high, vector)


@instruction(lambda vector, low, high: vector)
def clamped(site: Site, vector: Vector, low: Vector, high: Vector) -> Vector:
    return clamp(site.builder, vector.llvm, low.llvm, high.llvm)


@instruction(lambda mask: types.boolean)
def any_lane(site: Site, mask: Vector) -> bool:
    bits = site.builder.bitcast(mask.llvm, ir.IntType(mask.type.lanes))
    return site.builder.icmp_unsigned("!=", bits, bits.type(0))


@instruction(lambda vector: from_dtype(vector.element))
def greatest(site: Site, vector: Vector) -> Any:
    """The greatest lane, of signed integers or of floats that are neither negative nor NaN."""
    count, lane = vector.type.lanes, ir.IntType(8 * vector.type.element.itemsize)
    bits = site.builder.bitcast(vector.llvm, ir.VectorType(lane, count))
    top = site.call(f"llvm.vector.reduce.smax.v{count}{lane}", lane, bits)
    return site.builder.bitcast(top, vector.llvm.type.element)


def add_lanes(builder: Any, vector: Llvm) -> Llvm:
    """The sum of a floating vector's lanes, pairwise."""
    while (half := vector.type.count // 2) > 0:
        low, high = (shuffle(builder, vector, vector, [*range(n, n + half)]) for n in (0, half))
        vector = builder.fadd(low, high)
    return builder.extract_element(vector, I32(0))


@instruction(lambda vector: from_dtype(vector.element))
def total(site: Site, vector: Vector) -> Any:
    return add_lanes(site.builder, vector.llvm)


def _both(first: Any, second: Any) -> Any:
    return first if isinstance(first, VectorType) and first == second else None


def _arithmetic(spelled: Any, on_floats: str, on_ints: str) -> None:
    @instruction(_both, spelled, (VectorType, VectorType))
    def emit(site: Site, first: Value, second: Value) -> Llvm:
        if first.type.element.kind == "f":
            return getattr(site.builder, on_floats)(first.llvm, second.llvm, flags=("contract",))
        return getattr(site.builder, on_ints)(first.llvm, second.llvm)


def _comparison(spelled: Any, sign: str) -> None:
    @instruction(
        lambda first, second: _both(first, second) and VectorType(_MASK, first.lanes),
        spelled,
        (VectorType, VectorType),
    )
    def emit(site: Site, first: Value, second: Value) -> Llvm:
        method = {"f": "fcmp_ordered", "i": "icmp_signed", "u": "icmp_unsigned"}
        return getattr(site.builder, method[first.type.element.kind])(sign, first.llvm, second.llvm)


@instruction(lambda mask: _both(mask, mask), operator.invert, (VectorType,))
def _invert(site: Site, mask: Value) -> Llvm:
    return site.builder.xor(mask.llvm, constant(mask.llvm.type, 1))


_arithmetic(operator.add, "fadd", "add")
_arithmetic(operator.sub, "fsub", "sub")
_arithmetic(operator.mul, "fmul", "mul")
_arithmetic(operator.truediv, "fdiv", "sdiv")
_arithmetic(operator.and_, "", "and_")
_arithmetic(operator.or_, "", "or_")
_comparison(operator.gt, ">")
_comparison(operator.lt, "<")
_comparison(operator.le, "<=")
_comparison(operator.eq, "==")


@inlined
def signed_by(value: Vector, sign: Vector) -> Vector:
    """`value * sign(sign)`, and 0 wherever `sign` is 0."""
    zero = splat(0, value)
    unsigned = where(is_nan(sign), splat(math.nan, value), zero)
    return where(sign > zero, value, where(sign < zero, zero - value, unsigned))
