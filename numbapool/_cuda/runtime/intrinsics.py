"""float16, as 16 bits in memory and one PTX instruction each way. The only LLVM in the backend."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.cuda.extending import intrinsic

_BITS, _SINGLE = ir.IntType(16), ir.FloatType()


@intrinsic
def from_half(typing_context: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.asm(
            ir.FunctionType(_SINGLE, [_BITS]), "cvt.f32.f16 $0, $1;", "=f,h", args, False
        )

    return types.float32(types.uint16), emit


@intrinsic
def to_half(typing_context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.asm(
            ir.FunctionType(_BITS, [_SINGLE]), "cvt.rn.f16.f32 $0, $1;", "=h,f", args, False
        )

    return types.uint16(types.float32), emit
