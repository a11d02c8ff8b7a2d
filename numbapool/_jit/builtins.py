"""Python's builtins as kernels get them. Numba's own forms take much longer to compile."""

import functools
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model

from . import private
from .private import cgutils

_WORD = ir.IntType(64)


def _chooser(wins: Any) -> Any:
    """`min` or `max` of numbers, or of a tuple of them. As in Python, a NaN wins only if first."""

    @intrinsic
    def choose(typing: Any, *given: Any) -> Any:
        kinds = given[0] if len(given) == 1 else given
        kind = typing.unify_types(*map(types.unliteral, kinds))

        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[0])
            values = cgutils.unpack_tuple(builder, values[0]) if len(given) == 1 else values
            pairs = zip(values, kinds, strict=True)
            best, *rest = (context.cast(builder, *pair, kind) for pair in pairs)
            is_better = context.get_function(wins, types.boolean(kind, kind))
            for value in rest:
                best = builder.select(is_better(builder, (value, best)), value, best)
            return best

        return kind(types.StarArgTuple.from_types(given)), emit

    return choose


@intrinsic
def _int(_: Any, number: Any) -> Any:
    kind = number if isinstance(number, types.Integer) else types.int64

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return context.cast(builder, *args, number, kind)

    return kind(number), emit


class _Range(types.SimpleIterableType):
    """Its first value, its count and its step."""


class _Counter(types.SimpleIteratorType):
    """The address of those three, for what is left of a range."""


_COUNTER, _THREE = _Counter("Counter", types.int64), ir.LiteralStructType([_WORD] * 3)
_RANGE = _Range("Range", _COUNTER)
register_model(_Range)(functools.partial(models.PrimitiveModel, be_type=_THREE))
register_model(_Counter)(functools.partial(models.PrimitiveModel, be_type=_THREE.as_pointer()))


def _trips(context: Any, builder: Any, distance: Any, step: Any) -> Any:
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, step)):
        private.emit_raise(context, builder, ValueError)
    sign = builder.select(builder.icmp_signed("<", step, _WORD(0)), _WORD(-1), _WORD(1))
    return builder.sdiv(builder.add(distance, builder.sub(step, sign)), step)


@intrinsic
def _range(_: Any, *given: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pairs = zip(cgutils.unpack_tuple(builder, args[0]), given, strict=True)
        bounds = [context.cast(builder, *pair, types.int64) for pair in pairs]
        start, stop, *step = bounds if bounds[1:] else (_WORD(0), *bounds)
        count = builder.sub(stop, start)
        count = _trips(context, builder, count, *step) if step else count
        return cgutils.make_anonymous_struct(builder, [start, count, *(step or [_WORD(1)])])

    if all(isinstance(kind, types.Integer | types.Boolean) for kind in given):
        return _RANGE(types.StarArgTuple.from_types(given)), emit
    return None


@lower_builtin("getiter", _Range)
def _start(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.alloca_once_value(builder, *args)


@lower_builtin("iternext", _Counter)
def _next(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    value, count, step = cgutils.unpack_tuple(builder, builder.load(*args), 3)
    is_valid = builder.icmp_signed(">", count, _WORD(0))
    with builder.if_then(is_valid):
        rest = builder.add(value, step), builder.sub(count, _WORD(1), flags=["nsw"]), step
        builder.store(cgutils.make_anonymous_struct(builder, rest), *args)
    return cgutils.make_anonymous_struct(builder, [value, is_valid])


BUILTINS = {
    "min": _chooser(operator.lt),
    "max": _chooser(operator.gt),
    "int": _int,
    "range": _range,
}
