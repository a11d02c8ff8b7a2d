"""A thread's mode of flushing subnormal numbers to zero, which PyTorch and JAX may have set."""

import platform

from llvmlite import ir
from numba import types

from ..simd.instruction import I32, I64, Llvm, Site, instruction

_MACHINE = platform.machine().lower()
_IS_X86, _IS_ARM = _MACHINE in ("x86_64", "amd64"), _MACHINE in ("aarch64", "arm64")
_BITS = 0x8040 if _IS_X86 else 1 << 24  # of MXCSR, for results and for operands; or of FPCR


@instruction(lambda mode: types.int64)
def swap_flushing(site: Site, mode: int) -> int:
    """Give this thread a mode, in which 0 keeps subnormals. Returns the one that it had."""
    builder = site.builder

    def changed(control: Llvm) -> Llvm:
        return builder.or_(builder.and_(control, I64(~_BITS)), site.index(mode))

    control = I64(0)
    if _IS_X86:
        with builder.goto_entry_block():
            word = builder.alloca(I32)
        site.call("llvm.x86.sse.stmxcsr", ir.VoidType(), word)
        control = builder.zext(builder.load(word), I64)
        builder.store(builder.trunc(changed(control), I32), word)
        site.call("llvm.x86.sse.ldmxcsr", ir.VoidType(), word)
    elif _IS_ARM:
        control = site.call("llvm.aarch64.get.fpcr", I64)
        site.call("llvm.aarch64.set.fpcr", ir.VoidType(), changed(control))
    return builder.and_(control, I64(_BITS))


def set_flushing(mode: int) -> int:
    return swap_flushing(mode)
