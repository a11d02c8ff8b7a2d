"""Arguments as words: `spell` emits them in compiled code, and `read` rebuilds them in Python.

What the types alone settle is in a form, which is a tuple of plain values.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numba import from_dtype, types

from ..._cpu.simd.instruction import I8, I64, Site, Value
from ..._geometry.results import array_at
from ..._jit import private
from ..._jit.private import as_dtype, cgutils

Form: TypeAlias = tuple[Any, ...]

_NUMBERS = types.Integer, types.Float, types.Boolean
_TEXT_WORDS, _MOST_ENTRIES = 6, 12  # no valid option has more


@dataclass
class Words:
    """The key of a call, and the addresses of its arrays, which are no part of that."""

    key: list[Any] = field(default_factory=list)
    addresses: list[Any] = field(default_factory=list)


def array_type(kind: Any) -> Any:
    """What `np.asarray` would make of a value, or `None`."""
    if isinstance(kind, types.Array):
        return kind
    is_tuple = isinstance(kind, types.BaseTuple)
    members = [*kind] if is_tuple else [kind.dtype if isinstance(kind, types.List) else kind]
    if not all(isinstance(member, _NUMBERS) for member in members):
        return None
    dtype = np.result_type(*[as_dtype(types.unliteral(m)) for m in members] or [float])
    return types.Array(from_dtype(dtype), int(not isinstance(kind, _NUMBERS)), "C")


def is_shape_type(kind: Any) -> bool:
    return isinstance(kind, types.BaseTuple) and all(isinstance(m, types.Integer) for m in kind)


def spell_array(site: Site, value: Value, words: Words) -> Form:
    builder, kind = site.builder, array_type(value.type)
    if kind is None:
        return spell(site, value, words)
    if isinstance(value.type, types.Array):
        fields = site.context.make_array(kind)(site.context, builder, value.llvm)
        data, sizes = fields.data, [*cgutils.unpack_tuple(builder, fields.shape)]
        sizes += cgutils.unpack_tuple(builder, fields.strides)
    elif isinstance(value.type, types.List):
        data, count = private.list_memory(site.context, builder, *value)
        sizes = [count, I64(as_dtype(kind.dtype).itemsize)]
    else:
        members = site.members(value) if kind.ndim else [value]
        data = cgutils.alloca_once(
            builder, site.context.get_data_type(kind.dtype), max(len(members), 1)
        )
        for n, member in enumerate(members):
            number = site.context.cast(builder, member.llvm, member.type, kind.dtype)
            site.context.pack_value(builder, kind.dtype, number, builder.gep(data, [I64(n)]))
        sizes = [I64(len(members)), I64(as_dtype(kind.dtype).itemsize)] * kind.ndim
    words.key += sizes
    words.addresses.append(builder.ptrtoint(data, I64))
    return "array", as_dtype(kind.dtype).str, kind.ndim, kind.mutable


def _spell_text(site: Site, value: Value, words: Words) -> Form:
    builder = site.builder
    text = cgutils.create_struct_proxy(value.type)(site.context, site.builder, value.llvm)
    width, most = builder.sext(text.kind, I64), I64(8 * _TEXT_WORDS)
    nbytes = builder.mul(text.length, width)
    nbytes = builder.select(builder.icmp_signed("<", nbytes, most), nbytes, most)
    copy = cgutils.alloca_once(builder, I64, _TEXT_WORDS)
    cgutils.memset(builder, copy, most, 0)
    cgutils.raw_memcpy(builder, builder.bitcast(copy, I8.as_pointer()), text.data, nbytes, 1)
    words.key += [width, *(builder.load(builder.gep(copy, [I64(n)])) for n in range(_TEXT_WORDS))]
    return ("text",)


def _spell_list(site: Site, value: Value, words: Words) -> Form:
    builder, context, member = site.builder, site.context, value.type.dtype
    count = context.compile_internal(
        builder, lambda items: len(items), types.int64(value.type), [value.llvm]
    )
    words.key.append(count)
    for n in range(_MOST_ENTRIES):
        own = Words()
        with builder.if_then(builder.icmp_signed("<", I64(n), count)):
            item = context.compile_internal(
                builder,
                lambda items, n: items[n],
                member(value.type, types.int64),
                [value.llvm, I64(n)],
            )
            form = spell(site, Value(member, item), own)
            context.nrt.decref(builder, member, item)
            kept = [
                cgutils.alloca_once(builder, I64) for _ in own.key
            ]  # zero until they are stored
            for word, place in zip(own.key, kept, strict=True):
                builder.store(word, place)
        words.key += [
            builder.select(builder.icmp_signed("<", I64(n), count), builder.load(place), I64(0))
            for place in kept
        ]
    return "list", form


def spell(site: Site, value: Value, words: Words, arrays: bool = False) -> Form:
    """An option; or with `arrays`, an `out`. One of an unknown type becomes that type's name."""
    kind = value.type
    if isinstance(kind, types.IntegerLiteral | types.BooleanLiteral | types.StringLiteral):
        return "constant", kind.literal_value
    if isinstance(kind, types.DTypeSpec):
        return "constant", as_dtype(kind.dtype).name
    if isinstance(kind, types.Float):
        words.key.append(
            site.builder.bitcast(
                site.context.cast(site.builder, value.llvm, kind, types.float64), I64
            )
        )
        return "number", "f8"
    if isinstance(kind, _NUMBERS):
        words.key.append(site.index(value))
        return "number", "?" if kind == types.boolean else "i8" if kind.signed else "u8"
    if isinstance(kind, types.BaseTuple):
        return "tuple", *(spell(site, member, words, arrays) for member in site.members(value))
    if arrays and isinstance(kind, types.Array):
        return spell_array(site, value, words)
    if isinstance(kind, types.List | types.ListType) or (
        isinstance(kind, types.Array) and kind.ndim == 1
    ):
        return _spell_list(site, value, words)
    if kind == types.unicode_type:
        return _spell_text(site, value, words)
    return "constant", None if kind == types.none else f"<{kind}>"


def read(form: Form, key: Iterator[int], addresses: Iterator[int]) -> Any:
    def take(count: int) -> tuple[int, ...]:
        return tuple(itertools.islice(key, count))

    match form:
        case "array", dtype, ndim, writable:
            return array_at(next(addresses), take(ndim), np.dtype(dtype), take(ndim), writable)
        case "number", dtype:
            word = np.int64(next(key))
            return bool(word) if dtype == "?" else word.view(dtype).item()
        case "tuple", *members:
            return tuple(read(member, key, addresses) for member in members)
        case "list", member:
            count = next(key)
            return [read(member, key, addresses) for _ in range(_MOST_ENTRIES)][:count]
        case ("text",):
            letters = np.array(take(1 + _TEXT_WORDS), np.int64)
            return "".join(map(chr, letters[1:].view(f"u{max(letters[0], 1)}"))).rstrip("\0")
    return form[1]
