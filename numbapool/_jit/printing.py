"""`print` for kernels. Numba's own needs Python, and a kernel runs without the GIL."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .private import cgutils

_WORD, _STREAM = ir.IntType(64), ir.IntType(8).as_pointer()


def _formatted(builder: Any, kind: Any, value: Any) -> tuple[str, list[Any]]:
    """A format for C's `printf`, and its arguments."""
    if isinstance(kind, types.StringLiteral):
        return kind.literal_value.replace("%", "%%"), []
    if isinstance(value.type, ir.IntType):
        is_signed = getattr(kind, "signed", False) or getattr(kind, "kind", "") == "i"
        wide = (builder.sext if is_signed else builder.zext)(value, _WORD)
        return "%lld" if is_signed else "%llu", [wide]
    if isinstance(value.type, ir.FloatType | ir.DoubleType):
        return "%.9g", [builder.fpext(value, ir.DoubleType())]
    if isinstance(value.type, ir.VectorType):
        members = [
            (kind.element, builder.extract_element(value, _WORD(n))) for n in range(kind.lanes)
        ]
    elif isinstance(kind, types.BaseTuple):
        members = [*zip(kind, cgutils.unpack_tuple(builder, value, len(kind)), strict=True)]
    else:
        return str(kind), []
    names = [f"{name}=" for name in getattr(kind, "fields", ())] or [""] * len(members)
    parts = [_formatted(builder, *member) for member in members]
    texts = (name + text for name, (text, _) in zip(names, parts, strict=True))
    return f"({', '.join(texts)})", [argument for _, own in parts for argument in own]


@intrinsic(prefer_literal=True)
def print_values(_: Any, *given: Any) -> Any:
    """Numbers, constant strings, vectors and records. Of anything else, it prints the type."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        pairs = zip(given, cgutils.unpack_tuple(builder, args[0], len(given)), strict=True)
        parts = [_formatted(builder, *pair) for pair in pairs]
        line = " ".join(text for text, _ in parts) + "\n"
        cgutils.printf(builder, line, *(argument for _, own in parts for argument in own))
        flush = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.IntType(32), [_STREAM]), "fflush"
        )
        builder.call(flush, [_STREAM(None)])
        return context.get_dummy_value()

    return types.none(types.StarArgTuple.from_types(given)), emit
