"""The type of a call in compiled code, and the code that is emitted for it."""

import functools
import hashlib
import itertools
import marshal
from collections.abc import Callable
from typing import Any, NoReturn

from llvmlite import ir
from numba import from_dtype, types

from ..._cpu.runtime.table import KEY, SERVE, SERVE_ARGUMENTS, STAMP, STAMP_WORD, TABLE_SYMBOL
from ..._cpu.simd.instruction import I8, I32, I64, Llvm, Site, Value, call
from ..._geometry.dtypes import DTYPES, FLOAT64, asked_dtype
from ..._jit import private
from ..._jit.private import TypingError, as_dtype, cgutils
from ..._ops.call import Outline
from ..._ops.family import Operation, Role
from .callback import (
    CALLBACK_SYMBOL,
    LEAVES_THE_LOOP,
    POSTED_SYMBOL,
    POSTS,
    RAISES,
    Freshness,
    Pending,
)
from .words import Words, array_type, is_shape_type, spell, spell_array


class _Constants(dict[str, Any]):
    """What the types say of the arguments. A result's type may depend on nothing else."""

    def __init__(self, operation: Operation, kinds: dict[str, Any]) -> None:
        self.name = operation.name
        for name, kind in kinds.items():
            if isinstance(kind, types.Omitted | types.Literal):
                self[name] = kind.value if isinstance(kind, types.Omitted) else kind.literal_value
            if isinstance(kind, types.DTypeSpec | types.NoneType):
                self[name] = None if kind == types.none else as_dtype(kind.dtype)
            if (
                name in operation.arrays
                and kind != types.none
                and not isinstance(kind, types.Omitted)
            ):
                array = array_type(kind) or types.float64[:]
                ndim = (
                    len(kind) if name in operation.stand_ins and is_shape_type(kind) else array.ndim
                )
                self[name] = Outline(
                    (1,) * ndim,
                    as_dtype(array.dtype) if as_dtype(array.dtype) in DTYPES else FLOAT64,
                )

        if "dtype" in kinds:
            self["dtype"] = asked_dtype(self.name, self["dtype"])

    def __missing__(self, name: str) -> NoReturn:
        raise TypingError(f"{self.name}: {name} must be a constant inside @njit")


def _new_types(operation: Operation, kinds: dict[str, Any]) -> list[Any]:
    """Of each result, if it is allocated here. A call that is invalid raises when it runs."""
    given = _Constants(operation, kinds)
    for name in operation.arrays:
        if operation.defaults[name] is not None and not given.get(name):
            given[name] = Outline((), FLOAT64)
    ndims = {name: len(given[name].shape) for name in operation.arrays if given.get(name)}
    change = {None: 0, Role.INPUT: operation.rank - 1, Role.RESULT: 1 - operation.rank}
    ndims["y"] = ndims["indices"] = max(ndims["x"] + change[operation.family.patches], 0)
    for name, role in operation.family.saved.items():
        ndims.setdefault(name, max(ndims["x"] - operation.rank, 0) if role is Role.PER_GROUP else 1)
    return [
        types.Array(from_dtype(operation.result_dtype(name, given)), ndims[name], "C")
        if name in ndims
        else types.none
        for name in operation.results(given)
    ]


def _result_type(operation: Operation, kinds: dict[str, Any]) -> Any:
    results, out = _new_types(operation, kinds), kinds["out"]
    outs = [*out] if isinstance(out, types.BaseTuple) else [out]
    if len(outs) == len(results):
        results = [
            out if isinstance(out, types.Array) else new
            for out, new in zip(outs, results, strict=True)
        ]
    return types.Tuple(results) if len(results) > 1 else results[0]


def _calling_python(site: Site) -> Any:
    """The module's function that takes the GIL and calls back. It gives the site's next step."""
    module, name = site.builder.module, "numbapool_call_python"
    if name in module.globals:
        return module.globals[name]
    function = ir.Function(module, ir.FunctionType(I64, [I64] * 6), name)
    function.linkage = "internal"
    callback, posted = (ir.GlobalVariable(module, I8, s) for s in (CALLBACK_SYMBOL, POSTED_SYMBOL))
    entry, calling, failed, called, done = (function.append_basic_block() for _ in range(5))
    builder = ir.IRBuilder(entry)
    python = site.context.get_python_api(builder)
    gil = python.gil_ensure()
    lacked_the_gil = builder.zext(builder.load(gil), I64)
    words = function.args[0], lacked_the_gil, *function.args[1:]
    numbers = [*map(python.long_from_longlong, words)]
    builder.branch(calling)

    builder.position_at_end(calling)
    result = python.call_function_objargs(callback, numbers)
    builder.cbranch(cgutils.is_null(builder, result), failed, called)

    builder.position_at_end(failed)  # by a posted error, or by Ctrl-C before its first line
    was_posted = call(builder, "PyErr_ExceptionMatches", I32, posted)
    python.err_clear()
    builder.cbranch(cgutils.is_not_null(builder, was_posted), calling, done)

    builder.position_at_end(called)
    answer = python.long_as_longlong(result)
    python.decref(result)
    builder.branch(done)

    builder.position_at_end(done)
    step = builder.phi(I64)
    step.add_incoming(I64(RAISES), failed)
    step.add_incoming(answer, called)
    for number in numbers:
        python.decref(number)
    with builder.if_then(cgutils.is_not_null(builder, builder.and_(step, I64(POSTS)))):
        thread = call(builder, "PyThread_get_thread_ident", python.long)
        call(builder, "PyThreadState_SetAsyncExc", I32, thread, posted)
    python.gil_release(gil)
    builder.ret(builder.and_(step, I64(POSTS - 1)))
    return function


def _ask(site: Site, description: bytes, request: Llvm, runs: int, owned: list[Value]) -> None:
    """Ask the table of programs, and then Python. If that raises, release what is `owned`."""
    builder, module = site.builder, site.builder.module
    table = module.globals.get(TABLE_SYMBOL) or ir.GlobalVariable(module, I64, TABLE_SYMBOL)
    at, status = builder.ptrtoint(request, I64), cgutils.alloca_once_value(builder, I64(1))
    stamp = builder.load_atomic(builder.gep(table, [I64(STAMP)]), "acquire", 8)
    with builder.if_then(builder.icmp_signed("==", stamp, I64(STAMP_WORD)), likely=True):
        serve = builder.load(builder.gep(table, [I64(SERVE)]))
        values = (builder.ptrtoint(table, I64), at, I64(runs))
        builder.store(private.call_native(builder, serve, SERVE_ARGUMENTS, values), status)
    with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, builder.load(status))):
        text = builder.ptrtoint(site.context.insert_const_bytes(module, description), I64)
        numbers = I64(len(description)), at, I64(request.type.pointee.count), I64(runs)
        is_in_a_loop = I64(int(private.is_loop_body(builder.function)))
        step = builder.call(_calling_python(site), [is_in_a_loop, text, *numbers])
        with builder.if_then(cgutils.is_not_null(builder, step)):
            for value in owned:
                site.context.nrt.decref(builder, *value)
            with builder.if_then(builder.icmp_signed("==", step, I64(LEAVES_THE_LOOP))):
                private.emit_silent_failure(site.context, builder)
            private.emit_raise(site.context, builder, Pending)


def _spell_all(operation: Operation, site: Site, given: dict[str, Value]) -> tuple[Any, Words, int]:
    """The arguments' forms and words, and how many of the arrays are inputs."""
    words, forms = Words(), []
    for name, value in given.items():
        is_shape = name in operation.stand_ins and is_shape_type(value.type)
        inputs = len(words.addresses)  # `out` comes last
        if name in operation.arrays and not is_shape and not isinstance(value.type, types.Omitted):
            forms.append((name, spell_array(site, value, words)))
        elif not isinstance(value.type, types.Omitted):
            forms.append((name, spell(site, value, words, name == "out")))
    return forms, words, inputs


def _result(site: Site, kind: Any, out: Value | None, shape: list[Llvm]) -> Value:
    """A new reference to `out`, or a new array."""
    if out and out.type == kind:
        site.context.nrt.incref(site.builder, *out)
        return out
    if kind == types.none:
        return Value(kind, site.context.get_dummy_value())
    return Value(kind, private.empty_array(site.context, site.builder, kind, shape))


def _emit(operation: Operation, site: Site, given: dict[str, Value]) -> Llvm:
    builder, (forms, words, inputs) = site.builder, _spell_all(operation, site, given)
    new = _new_types(operation, {name: value.type for name, value in given.items()})
    expected = [(as_dtype(kind.dtype).str, kind.ndim) for kind in new if kind != types.none]
    description = marshal.dumps((STAMP_WORD, operation.name, forms, expected), 2)
    key = [I64(int(hashlib.sha256(description).hexdigest()[:15], 16)), *words.key]
    head = [I64(len(key)), I64(0), I64(0), *words.addresses[:inputs]]
    sizes = [I64(0)] * sum(ndim for _, ndim in expected)
    filled = [*head, *[I64(0)] * (KEY - len(head)), *key, *sizes, *words.addresses[::-1]]
    request = cgutils.alloca_once_value(builder, cgutils.pack_array(builder, filled))
    private.cache_beside(site.context, Freshness(STAMP_WORD))
    _ask(site, description, request, 0, [])

    word, out = functools.partial(cgutils.gep_inbounds, builder, request, 0), given["out"]
    outs = site.members(out) if isinstance(out.type, types.BaseTuple) else [out]
    results, places, slots = [], itertools.count(KEY + len(key)), itertools.count(len(head))
    for n, kind in enumerate(site.result if len(new) > 1 else [site.result]):
        shape = [builder.load(word(next(places))) for _ in range(getattr(new[n], "ndim", 0))]
        results.append(_result(site, kind, outs[n] if len(outs) == len(new) else None, shape))
        if kind != types.none:
            data = site.context.make_array(kind)(site.context, builder, results[n].llvm).data
            builder.store(builder.ptrtoint(data, I64), word(next(slots)))
    _ask(site, description, request, 1, results)
    return site.pack([result.llvm for result in results]) if len(new) > 1 else results[0].llvm


def _by_name(operation: Operation, given: Any, members: Callable[[Any], Any]) -> dict[str, Any]:
    """Types or values, in the order of `defaults`. `members` takes a pair apart."""
    named = dict(zip(operation.signature.parameters, given, strict=True))
    if operation.pair:
        named |= zip(operation.family.saved, members(named[operation.pair]), strict=True)
    return {name: named[name] for name in operation.defaults}


def register(function: Callable[..., Any], operation: Operation) -> None:
    def is_pair(kind: Any) -> bool:
        if isinstance(kind, types.Omitted | types.NoneType):
            return False
        if not isinstance(kind, types.BaseTuple) or len(kind) != 2:
            raise TypingError(f"{operation.name}: {operation.pair} must be a tuple of two arrays")
        return True

    def result(kinds: tuple[Any, ...]) -> Any:
        named = _by_name(operation, kinds, lambda kind: kind if is_pair(kind) else [kind] * 2)
        return _result_type(operation, named)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Llvm:
        site = Site(context, builder, signature.return_type)
        values = map(Value, signature.args, args)
        given = _by_name(
            operation, values, lambda v: site.members(v) if is_pair(v.type) else [v] * 2
        )
        return _emit(operation, site, given)

    private.define_call(function, result, lower, literals=True)
