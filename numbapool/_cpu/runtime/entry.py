"""Compiled functions as Python's builtins, which cost less to call than through ctypes."""

import ctypes
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from ..._jit import private
from ..._jit.compiler import Source, addresses_of, symbol_for, symbol_of
from ..._jit.private import cgutils
from ..simd.buffers import ALIGNMENT, INTS, make_buffer
from ..simd.instruction import I8, I64, Llvm, call

MOST_SLOTS = 12

# NumPy's ABI: the words of an array's object and of its dtype's, and two of its flags
_DATA, _NDIM, _SHAPE, _DTYPE, _FLAGS, _ITEMSIZE = 0, 1, 2, 5, 6, 3
CONTIGUOUS, WRITABLE, LAYOUT_BYTES = 0x1, 0x400, 0x800

_OBJECT, _FAST_CALL = I8.as_pointer(), 0x80
_definitions: list[Any] = []  # Python keeps only a pointer to each


def _field(builder: Any, array: Llvm, number: int) -> Llvm:
    """A word of an object, after Python's own."""
    fields = builder.gep(array, [I64(object.__basicsize__)])
    return builder.load(builder.gep(builder.bitcast(fields, I64.as_pointer()), [I64(number)]))


def _number(builder: Any, number: Llvm) -> Llvm:
    return call(builder, "PyLong_AsLongLong", I64, number)


def _words(builder: Any, array: Llvm) -> Llvm:
    size = builder.load(builder.inttoptr(_field(builder, array, _SHAPE), I64.as_pointer()))
    data = builder.inttoptr(_field(builder, array, _DATA), _OBJECT)
    return make_buffer(builder, data, builder.mul(size, I64(8)))


def _layout(builder: Any, array: Llvm) -> Llvm:
    """`LAYOUT_BYTES` for each of its bytes, plus its flags of those that a slot asks for."""
    kind = builder.inttoptr(_field(builder, array, _DTYPE), _OBJECT)
    shape = builder.inttoptr(_field(builder, array, _SHAPE), I64.as_pointer())
    nbytes = cgutils.alloca_once_value(builder, _field(builder, kind, _ITEMSIZE))
    with cgutils.for_range(builder, builder.and_(_field(builder, array, _NDIM), I64(0xFF))) as loop:
        size = builder.load(builder.gep(shape, [loop.index]))
        builder.store(builder.mul(builder.load(nbytes), size), nbytes)
    flags = builder.and_(_field(builder, array, _FLAGS), I64(CONTIGUOUS | WRITABLE))
    return builder.add(builder.mul(builder.load(nbytes), I64(LAYOUT_BYTES)), flags)


def _slots(builder: Any, arrays: Llvm) -> Llvm:
    table = cgutils.alloca_once(builder, I64, size=2 * MOST_SLOTS)
    count = call(builder, "PyTuple_Size", I64, arrays)
    with cgutils.for_range(builder, count) as loop:
        array = call(builder, "PyTuple_GetItem", _OBJECT, arrays, loop.index)
        builder.store(_field(builder, array, _DATA), builder.gep(table, [loop.index]))
        builder.store(_layout(builder, array), builder.gep(table, [builder.add(count, loop.index)]))
    first = builder.add(builder.load(table), I64(ALIGNMENT - 1))
    builder.store(builder.and_(first, I64(-ALIGNMENT)), table)
    return make_buffer(builder, table, builder.mul(count, I64(16)))


_ARGUMENTS = {"n": (types.int64, _number), "w": (INTS, _words), "s": (INTS, _slots)}


def _wrapper(symbol: str, letters: str, kinds: tuple[Any, ...]) -> Source:
    module = ir.Module()
    signature = ir.FunctionType(_OBJECT, [_OBJECT, _OBJECT.as_pointer(), I64])
    function = ir.Function(module, signature, "wrapper")
    builder = ir.IRBuilder(function.append_basic_block())
    given = (builder.load(builder.gep(function.args[1], [I64(n)])) for n in range(len(letters)))
    values = [_ARGUMENTS[letter][1](builder, next(given)) for letter in letters]
    thread = call(builder, "PyEval_SaveThread", _OBJECT)
    result = private.call_native(builder, symbol, kinds, values)
    call(builder, "PyEval_RestoreThread", ir.VoidType(), thread)
    builder.ret(call(builder, "PyLong_FromLongLong", _OBJECT, result))
    return Source([str(module)], function.name, [symbol])


def builtin(function: Callable[..., int], letters: str) -> Callable[..., int]:
    """The function compiled, in a wrapper that releases the GIL and checks nothing.

    Each argument has a letter: `n` for an int, `w` for a contiguous int64 array with one axis, and
    `s` for a tuple of arrays, which becomes their addresses, the first aligned, and their layouts.
    """
    kinds = tuple(_ARGUMENTS[letter][0] for letter in letters)

    def wrapper() -> list[str]:
        symbol = symbol_of(function, kinds, types.int64)
        return [symbol_for("wrapper", (symbol, letters), lambda: _wrapper(symbol, letters, kinds))]

    (address,) = addresses_of(wrapper)
    name = ctypes.create_string_buffer(function.__name__.encode())
    definition = (ctypes.c_void_p * 4)(ctypes.addressof(name), address, _FAST_CALL)
    _definitions.append((name, definition))
    new = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    return new(("PyCFunction_NewEx", ctypes.pythonapi))(definition, None, None)
