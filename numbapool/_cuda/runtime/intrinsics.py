"""The only LLVM in the backend. A 16-bit float is only bits in memory."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.cuda.extending import intrinsic

from .toolkit import before_each_jump

_GLOBAL, _WORD = ir.PointerType(ir.IntType(8), addrspace=1), ir.IntType(32)

# ptxas makes one machine instruction of this, and three of `mad.wide`.
_MULTIPLY_ADD = """{
    .reg .b32 %low, %high;
    mov.b64 {%low, %high}, $3;
    mad.lo.cc.s32 %low, $1, $2, %low;
    madc.hi.s32 %high, $1, $2, %high;
    mov.b64 $0, {%low, %high};
}""".replace("\n", " ")


def _instruction(builder: Any, result: Any, text: str, constraints: str, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(ir.InlineAsm(kind, text, constraints), args, attrs=("readnone", "nounwind"))


def _plain(text: str, constraints: str, signature: Any) -> tuple[Any, Any]:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        result = context.get_value_type(signature.return_type)
        return _instruction(builder, result, text, constraints, *args)

    return signature, emit


@intrinsic
def from_half(typing_context: Any, bits: Any) -> Any:
    return _plain("cvt.f32.f16 $0, $1;", "=f,h", types.float32(types.uint16))


@intrinsic
def to_half(typing_context: Any, value: Any) -> Any:
    return _plain("cvt.rn.f16.f32 $0, $1;", "=h,f", types.uint16(types.float32))


@intrinsic
def from_bfloat16(typing_context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.bitcast(builder.shl(builder.zext(args[0], _WORD), _WORD(16)), ir.FloatType())

    return types.float32(types.uint16), emit


@intrinsic
def to_bfloat16(typing_context: Any, value: Any) -> Any:
    """With integers: the instruction for it needs compute capability 8.0."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], _WORD)
        odd = builder.and_(builder.lshr(bits, _WORD(16)), _WORD(1))
        high = builder.lshr(builder.add(builder.add(bits, odd), _WORD(0x7FFF)), _WORD(16))
        is_nan = builder.fcmp_unordered("uno", args[0], args[0])
        return builder.trunc(builder.select(is_nan, _WORD(0x7FC0), high), ir.IntType(16))

    return types.uint16(types.float32), emit


@intrinsic
def nearest(typing_context: Any, value: Any) -> Any:
    """The nearest whole number, and the even one of two."""
    kind, constraints = ("f32", "=f,f") if value == types.float32 else ("f64", "=d,d")
    return _plain(f"cvt.rni.{kind}.{kind} $0, $1;", constraints, value(value))


@intrinsic
def magic_quotient(typing_context: Any, number: Any, magic: Any, shift: Any) -> Any:
    """`number + (number * magic >> 32) >> shift`"""
    text, word = "mad.hi.u32 $0, $1, $2, $1; shr.u32 $0, $0, $3;", types.uint32
    return _plain(text, "=r,r,r,r", word(word, word, word))


@intrinsic
def moved(typing_context: Any, pointer: Any, count: Any, step: Any) -> Any:
    """A pointer to global memory, `count * step` elements on.

    For a 32-bit count, and a step of under 2**31 bytes, that is one instruction. LLVM would make
    five of it, if it could see inside.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pitch = context.cast(builder, args[2], step, count)
        if count != types.int32:
            return builder.gep(args[0], [builder.mul(args[1], pitch)])
        start = builder.ptrtoint(builder.addrspacecast(args[0], _GLOBAL), ir.IntType(64))
        operands = args[1], builder.mul(pitch, pitch.type(pointer.dtype.bitwidth // 8)), start
        address = _instruction(builder, start.type, _MULTIPLY_ADD, "=l,r,r,l", *operands)
        return builder.addrspacecast(builder.inttoptr(address, _GLOBAL), args[0].type)

    return pointer(pointer, count, step), emit


@intrinsic
def unroll_loops(typing_context: Any) -> Any:
    """`#pragma unroll` on the caller's later loops, so that its arrays stay in registers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        module = builder.module

        @functools.cache
        def loop(header: Any) -> Any:
            node = ir.MDValue(module, [], str(len(module.metadata)))
            node.operands = node, module.add_metadata(["llvm.loop.unroll.full"])
            return node

        def mark(jump: Any) -> None:
            for target in jump.operands:
                if isinstance(target, ir.Block) and target.is_terminated:  # so it is a jump back
                    jump.set_metadata("llvm.loop", loop(target))

        before_each_jump(builder, mark)
        return context.get_dummy_value()

    return types.none(), emit
