"""Element types in the IR, and conversions between them, for scalars and vectors alike."""

from typing import Any

from llvmlite import ir

from ..._geometry.dtypes import BOOL, FLOAT16, FLOAT32, UINT8, Dtype
from .instruction import I32, Llvm


def element_type(dtype: Dtype) -> Llvm:
    if dtype.kind == "f" and dtype != FLOAT16:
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


def convert(builder: Any, value: Llvm, source: Dtype, target: Dtype) -> Llvm:
    if source == target:
        return value
    if source == BOOL:  # any byte but 0 is true, as in NumPy
        is_true = builder.icmp_unsigned("!=", value, constant(value.type, 0))
        return convert(builder, builder.zext(is_true, value.type), UINT8, target)
    if source == FLOAT16:
        return convert(builder, _from_half(builder, value), FLOAT32, target)
    if target == FLOAT16:
        return _to_half(builder, convert(builder, value, source, FLOAT32))
    kind, grows = shaped_like(value, element_type(target)), target.itemsize > source.itemsize
    if source.kind == "f" and target.kind == "f":
        return builder.fpext(value, kind) if grows else builder.fptrunc(value, kind)
    if source.kind == "f":
        return builder.fptosi(value, kind)
    if target.kind == "f":
        return builder.sitofp(value, kind) if source.kind == "i" else builder.uitofp(value, kind)
    if not grows:
        return builder.trunc(value, kind)
    return builder.sext(value, kind) if source.kind == "i" else builder.zext(value, kind)
