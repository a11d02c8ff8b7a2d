"""The only LLVM in the backend. A 16-bit float is only bits in memory.

Shared arrays are indexed in elements here, with no check and no wrapping.
"""

import functools
from typing import Any, Literal

from llvmlite import ir
from numba import types
from numba.cuda.extending import intrinsic

from .toolkit import before_each_jump

_GLOBAL, _SHARED = (ir.PointerType(ir.IntType(8), addrspace=space) for space in (1, 3))
_WORD, _LONG = ir.IntType(32), ir.IntType(64)

# ptxas makes one machine instruction of this, and three of `mad.wide`.
_MULTIPLY_ADD = """{
    .reg .b32 %low, %high;
    mov.b64 {%low, %high}, $3;
    mad.lo.cc.s32 %low, $1, $2, %low;
    madc.hi.s32 %high, $1, $2, %high;
    mov.b64 $0, {%low, %high};
}""".replace("\n", " ")


# The greatest floats, which are common fill values, would round to infinity. They are truncated.
_ROUND_TO_TF32 = """{
    .reg .b32 %size, %near; .reg .pred %huge;
    abs.f32 %size, $1;
    setp.ge.f32 %huge, %size, 0f7F7FF000;
    cvt.rna.tf32.f32 %near, $1;
    selp.b32 $0, $1, %near, %huge;
}""".replace("\n", " ")


def _instruction(builder: Any, result: Any, text: str, constraints: str, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(ir.InlineAsm(kind, text, constraints), args, attrs=("readnone", "nounwind"))


def _in_step(builder: Any, result: Any, text: str, constraints: str, *args: Any) -> Any:
    """An instruction that LLVM must not merge, drop or put under another condition."""
    kind = ir.FunctionType(result, [arg.type for arg in args])
    code = ir.InlineAsm(kind, text, constraints, side_effect=True)
    return builder.call(code, args, attrs=("convergent", "nounwind"))


def _as_tuple(builder: Any, members: list[Any]) -> Any:
    whole = ir.ArrayType(members[0].type, len(members))(ir.Undefined)
    for number, member in enumerate(members):
        whole = builder.insert_value(whole, member, number)
    return whole


def _members(builder: Any, whole: Any) -> list[Any]:
    return [builder.extract_value(whole, number) for number in range(len(whole.type))]


def _four_registers(builder: Any, kind: Any, text: str, constraints: str, *args: Any) -> Any:
    results = _in_step(builder, ir.LiteralStructType([kind] * 4), text, constraints, *args)
    return _as_tuple(builder, _members(builder, results))


def _global_address(builder: Any, pointer: Any) -> Any:
    return builder.ptrtoint(builder.addrspacecast(pointer, _GLOBAL), _LONG)


def _shared_address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    start = builder.ptrtoint(builder.addrspacecast(data, _SHARED), _WORD)
    return builder.add(start, builder.mul(at, _WORD(kind.dtype.bitwidth // 8)))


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
        start = _global_address(builder, args[0])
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


@functools.cache
def runs(count: int) -> tuple[Any, Any]:
    """`load(pointer) -> tuple` and `store(pointer, array)`: `count` elements as one access.

    Their address must be a multiple of their size, which is at most 16 bytes.
    """

    def vector(builder: Any, pointer: Any, kind: Any) -> tuple[Any, int]:
        whole = ir.PointerType(ir.VectorType(pointer.type.pointee, count), addrspace=1)
        return builder.addrspacecast(pointer, whole), count * kind.dtype.bitwidth // 8

    @intrinsic
    def load(typing_context: Any, pointer: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            place, alignment = vector(builder, args[0], pointer)
            run = builder.load(place, align=alignment)
            return _as_tuple(
                builder, [builder.extract_element(run, _WORD(n)) for n in range(count)]
            )

        return types.UniTuple(pointer.dtype, count)(pointer), emit

    @intrinsic
    def store(typing_context: Any, pointer: Any, array: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            place, alignment = vector(builder, args[0], pointer)
            data = context.make_array(array)(context, builder, args[1]).data
            run = place.type.pointee(ir.Undefined)
            for n in map(_WORD, range(count)):
                run = builder.insert_element(run, builder.load(builder.gep(data, [n])), n)
            builder.store(run, place, align=alignment)

        return types.none(pointer, array), emit

    return load, store


@intrinsic
def add_by_swapping(typing_context: Any, pointer: Any, term: Any) -> Any:
    """An atomic float32 sum that keeps subnormals, as the GPU's own does not."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        text = "atom.global.cas.b32 $0, [$1], $2, $3;"
        address, before = _global_address(builder, args[0]), builder.block
        again, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(again)
        builder.position_at_end(again)
        guess = builder.phi(_WORD)
        total = builder.bitcast(builder.fadd(builder.bitcast(guess, args[1].type), args[1]), _WORD)
        found = _in_step(builder, _WORD, text, "=r,l,r,r,~{memory}", address, guess, total)
        guess.add_incoming(_WORD(0), before)
        guess.add_incoming(found, again)
        builder.cbranch(builder.icmp_unsigned("==", found, guess), done, again)
        builder.position_at_end(done)

    return types.none(pointer, types.float32), emit


@intrinsic
def from_lane(typing_context: Any, value: Any, lane: Any) -> Any:
    """The integer that another lane of the warp passes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        text, whole = "shfl.sync.idx.b32 $0, $1, $2, 31, -1;", args[0].type(0)
        for shift in map(whole.type, range(0, value.bitwidth, 32)):
            word = builder.trunc(builder.lshr(args[0], shift), _WORD)
            word = builder.zext(_in_step(builder, _WORD, text, "=r,r,r", word, args[1]), whole.type)
            whole = builder.or_(whole, builder.shl(word, shift))
        return whole

    return value(value, types.uint32), emit


# The rest need compute capability 8.0.


@intrinsic
def to_tf32(typing_context: Any, value: Any) -> Any:
    """The bits of the nearest TF32 that is as finite, to a float32 or to its bits."""
    constraints = "=r,f" if value == types.float32 else "=r,r"
    return _plain(_ROUND_TO_TF32, constraints, types.uint32(value))


@intrinsic
def copy_later(typing_context: Any, shared: Any, at: Any, source: Any, is_read: Any) -> Any:
    """Start to fill 16 aligned bytes of a shared array: from `source`, or else with zeros."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        places = (
            _shared_address(context, builder, shared, *args[:2]),
            _global_address(builder, args[2]),
        )
        size = builder.select(args[3], _WORD(16), _WORD(0))
        text = "cp.async.cg.shared.global [$0], [$1], 16, $2;"
        _in_step(builder, ir.VoidType(), text, "r,l,r,~{memory}", *places, size)

    return types.none(shared, types.uint32, source, types.boolean), emit


def _order(text: str) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        _in_step(builder, ir.VoidType(), text, "~{memory}")

    return intrinsic(lambda typing_context: (types.none(), emit))


commit_copies = _order("cp.async.commit_group;")


@functools.cache
def copy_waiter(groups_left: int) -> Any:
    """`wait()`, for all of this thread's copies but those of its last few commits."""
    return _order(f"cp.async.wait_group {groups_left};")


@functools.cache
def matrix_loader(is_transposed: bool) -> Any:
    """`load(shared, at)`: a word of each of four matrices, whose 16-byte rows the lanes name."""
    text = f"ldmatrix.sync.aligned.m8n8.x4{'.trans' * is_transposed}.shared.b16 "
    text += "{$0, $1, $2, $3}, [$4];"

    @intrinsic
    def load(typing_context: Any, shared: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            row = _shared_address(context, builder, shared, *args)
            return _four_registers(builder, _WORD, text, "=r,=r,=r,=r,r,~{memory}", row)

        return types.UniTuple(types.uint32, 4)(shared, types.uint32), emit

    return load


@functools.cache
def matrix_multiplier(kind: Literal["f16", "bf16", "tf32"]) -> Any:
    """`multiply(a, b, sums) -> sums`, on a lane's words of a 16 by 8 product."""
    text = f"mma.sync.aligned.m16n8k{8 if kind == 'tf32' else 16}.row.col.f32.{kind}.{kind}.f32 "
    text += "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, {$10, $11, $12, $13};"
    constraints = ",".join(["=f"] * 4 + ["r"] * 6 + ["f"] * 4)

    @intrinsic
    def multiply(typing_context: Any, a: Any, b: Any, sums: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            words = [word for arg in args for word in _members(builder, arg)]
            return _four_registers(builder, ir.FloatType(), text, constraints, *words)

        return sums(a, b, sums), emit

    return multiply
