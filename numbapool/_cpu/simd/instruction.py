"""How an instruction is defined."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeAlias, TypeVar

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, type_callable

Llvm: TypeAlias = Any
"""A value or type of `llvmlite.ir`."""

Ints: TypeAlias = tuple[int, ...]
"""Its length is a constant of the kernel, and often all that an instruction asks of it."""

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


_P = ParamSpec("_P")
_R = TypeVar("_R")


class Operand(Protocol):
    """An argument as an instruction gets it: its Numba type, and its value in the IR."""

    @property
    def type(self) -> Any: ...
    @property
    def llvm(self) -> Llvm: ...


class Value(NamedTuple):
    type: Any
    llvm: Llvm


@dataclass(frozen=True)
class Site:
    """Where an instruction is being emitted, and the Numba type it must produce."""

    context: Any
    builder: Any
    result: Any

    def index(self, value: Any) -> Llvm:
        return self.context.cast(self.builder, value.llvm, value.type, types.int64)

    def members(self, value: Any) -> list[Value]:
        extract = self.builder.extract_value
        return [Value(kind, extract(value.llvm, n)) for n, kind in enumerate(value.type)]

    def pack(self, members: list[Llvm]) -> Llvm:
        return self.context.make_tuple(self.builder, self.result, members)

    def call(self, name: str, result: Llvm, *args: Llvm) -> Llvm:
        return call(self.builder, name, result, *args)


def call(builder: Any, name: str, result: Llvm, *args: Llvm) -> Llvm:
    module, signature = builder.module, ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(module.globals.get(name) or ir.Function(module, signature, name), args)


def instruction(
    result: Callable[..., Any], spelled: Any = None, on: tuple[Any, ...] = ()
) -> Callable[[Callable[Concatenate[Site, _P], _R]], Callable[_P, _R]]:
    """Define an instruction from `emit(site, *operands)`, annotated as kernels call it.

    `result` maps the argument types to the result's, or to `None` if they do not apply.
    An operator is `spelled` as one, and names the argument types that it is defined `on`.
    """

    def define(emit: Callable[..., Llvm]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Llvm:
            site = Site(context, builder, signature.return_type)
            value = emit(site, *map(Value, signature.args, args))
            return context.get_dummy_value() if value is None else value

        type_callable(spelled or emit)(lambda context: result)
        lower_builtin(spelled or emit, *(on or [types.VarArg(types.Any)]))(lower)
        return emit

    return define


def constants_of(variant: Any) -> Any:
    """The record that a variant operand stands for."""
    return variant.type.constants


def literal(kind: Any) -> int | None:
    """The value of a constant argument. Numba offers it after the plain type was refused."""
    return kind.literal_value if isinstance(kind, types.IntegerLiteral) else None
