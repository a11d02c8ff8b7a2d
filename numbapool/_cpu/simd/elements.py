"""Element types in the IR, and conversions between them, for scalars and vectors alike."""

from typing import Any

import numpy as np
from llvmlite import ir

from ..._geometry.dtypes import (
    BOOL,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    UINT8,
    Dtype,
    is_bfloat16,
    native_order,
)
from .instruction import I32, Llvm, call


def element_type(dtype: Dtype) -> Llvm:
    if dtype in (FLOAT32, FLOAT64):
        return ir.FloatType() if dtype == FLOAT32 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)


def shaped_like(value: Llvm, element: Llvm) -> Llvm:
    """The type of as many `element`s as `value` has lanes."""
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(element, value.type.count) if is_vector else element


def constant(kind: Llvm, number: float) -> Llvm:
    return ir.Constant(kind, [number] * kind.count if isinstance(kind, ir.VectorType) else number)


# float16 is converted with integer operations: LLVM's own conversion calls a helper that the
# JIT cannot link on processors without an instruction for it.
def _from_half(builder: Any, half: Llvm) -> Llvm:
    words, floats = shaped_like(half, I32), shaped_like(half, ir.FloatType())
    bits = builder.zext(half, words)
    magnitude = builder.and_(bits, constant(words, 0x7FFF))
    shifted = builder.shl(magnitude, constant(words, 13))
    normal = builder.add(shifted, constant(words, 112 << 23))
    tiny = builder.fmul(builder.sitofp(magnitude, floats), constant(floats, 2.0**-24))
    is_tiny = builder.icmp_signed("<", magnitude, constant(words, 0x0400))
    is_finite = builder.icmp_signed("<", magnitude, constant(words, 0x7C00))
    value = builder.select(is_tiny, builder.bitcast(tiny, words), normal)
    value = builder.select(is_finite, value, builder.or_(shifted, constant(words, 0x7F800000)))
    sign = builder.shl(builder.xor(bits, magnitude), constant(words, 16))
    return builder.bitcast(builder.or_(value, sign), floats)


def _to_half(builder: Any, single: Llvm) -> Llvm:
    words = shaped_like(single, I32)

    def word(number: int) -> Llvm:
        return constant(words, number)

    bits = builder.bitcast(single, words)
    magnitude = builder.and_(bits, word(0x7FFFFFFF))
    # Adding 0.5 leaves a subnormal's rounded significand in the low bits.
    tiny = builder.fadd(builder.bitcast(magnitude, single.type), constant(single.type, 0.5))
    tiny = builder.sub(builder.bitcast(tiny, words), word(126 << 23))
    odd = builder.and_(builder.lshr(magnitude, word(13)), word(1))
    rounded = builder.add(builder.add(magnitude, word(0xFFF - (112 << 23))), odd)
    value = builder.lshr(rounded, word(13))
    value = builder.select(builder.icmp_signed("<", magnitude, word(113 << 23)), tiny, value)
    for above, special in ((143 << 23) - 1, 0x7C00), (0x7F800000, 0x7E00):
        value = builder.select(
            builder.icmp_signed(">", magnitude, word(above)), word(special), value
        )
    sign = builder.lshr(builder.xor(bits, magnitude), word(16))
    return builder.trunc(builder.or_(value, sign), shaped_like(single, ir.IntType(16)))


def _from_bfloat16(builder: Any, half: Llvm) -> Llvm:
    words = shaped_like(half, I32)
    bits = builder.shl(builder.zext(half, words), constant(words, 16))
    return builder.bitcast(bits, shaped_like(half, ir.FloatType()))


def _to_bfloat16(builder: Any, single: Llvm) -> Llvm:
    words = shaped_like(single, I32)
    bits, sixteen = builder.bitcast(single, words), constant(words, 16)
    odd = builder.and_(builder.lshr(bits, sixteen), constant(words, 1))
    value = builder.lshr(builder.add(builder.add(bits, odd), constant(words, 0x7FFF)), sixteen)
    is_nan = builder.fcmp_unordered("uno", single, single)
    value = builder.select(is_nan, constant(words, 0x7FC0), value)
    return builder.trunc(value, shaped_like(single, ir.IntType(16)))


def _intrinsic(builder: Any, name: str, value: Llvm) -> Llvm:
    kind = value.type
    is_vector = isinstance(kind, ir.VectorType)
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
    return call(builder, f"llvm.{name}.{suffix}", kind, value)


def _to_integer(builder: Any, value: Llvm, source: Dtype, target: Dtype) -> Llvm:
    """Round half to even, and clip to the target's range. NaN gives 0."""
    low, high = np.iinfo(target).min, np.iinfo(target).max
    below = source.type(high)
    below = float(below if int(below) <= high else np.nextafter(below, source.type(0)))
    least, most = constant(value.type, float(low)), constant(value.type, below)
    kept = builder.select(builder.fcmp_ordered(">", value, least), value, least)
    kept = builder.select(builder.fcmp_ordered("<", kept, most), kept, most)
    if low:
        kept = builder.select(builder.fcmp_ordered("ord", value, value), kept, value.type(None))
    kind, kept = shaped_like(value, element_type(target)), _intrinsic(builder, "rint", kept)
    if target.itemsize < 4:
        return builder.trunc(builder.fptosi(kept, shaped_like(value, I32)), kind)
    whole = builder.fptosi(kept, kind) if low else builder.fptoui(kept, kind)
    is_beyond = builder.fcmp_ordered(">", value, most)
    return builder.select(is_beyond, constant(kind, high), whole)


def convert(builder: Any, value: Llvm, source: Dtype, target: Dtype) -> Llvm:
    if source == target:
        return value
    if not source.isnative:
        source, value = native_order(source), _intrinsic(builder, "bswap", value)
        value = builder.bitcast(value, shaped_like(value, element_type(source)))
        return convert(builder, value, source, target)
    if source == BOOL:  # any byte but 0 is true, as in NumPy
        is_true = builder.icmp_unsigned("!=", value, constant(value.type, 0))
        return convert(builder, builder.zext(is_true, value.type), UINT8, target)
    if source == FLOAT16:
        return convert(builder, _from_half(builder, value), FLOAT32, target)
    if is_bfloat16(source):
        return convert(builder, _from_bfloat16(builder, value), FLOAT32, target)
    if is_bfloat16(target):
        return _to_bfloat16(builder, convert(builder, value, source, FLOAT32))
    if target == FLOAT16:
        return _to_half(builder, convert(builder, value, source, FLOAT32))
    kind, grows = shaped_like(value, element_type(target)), target.itemsize > source.itemsize
    if source.kind == "f" and target.kind == "f":
        return builder.fpext(value, kind) if grows else builder.fptrunc(value, kind)
    if source.kind == "f":
        return _to_integer(builder, value, source, target)
    if target.kind == "f":
        return builder.sitofp(value, kind) if source.kind == "i" else builder.uitofp(value, kind)
    if not grows:
        return builder.trunc(value, kind)
    return builder.sext(value, kind) if source.kind == "i" else builder.zext(value, kind)
