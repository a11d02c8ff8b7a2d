"""Records in memory: `NamedTuple`s of ints, bools, floats and other records, a word a number."""

import itertools
import typing
from collections.abc import Iterator
from typing import Any, TypeVar

import numpy as np
from numba import types

from .buffers import Buffer, check_range, pointer
from .instruction import I64, Llvm, Site, Value, instruction

Record = TypeVar("Record", bound=tuple[Any, ...])

_NUMBERS = {int: types.int64, bool: types.boolean, float: types.float64}


def words_of(record: Any) -> Iterator[int]:
    """For Python to write one."""
    for member in record:
        if isinstance(member, tuple):
            yield from words_of(member)
        elif isinstance(member, float):
            yield int(np.float64(member).view(np.int64))
        else:  # a step along an axis of one trip may be too large, and is never taken
            yield (member + 2**63) % 2**64 - 2**63


def record_type(annotation: Any) -> Any:
    if annotation in _NUMBERS:
        return _NUMBERS[annotation]
    if typing.get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([*map(record_type, typing.get_args(annotation))])
    fields = typing.get_type_hints(annotation).values()
    return types.BaseTuple.from_types([*map(record_type, fields)], annotation)


def read_words(site: Site, words: Llvm) -> Llvm:
    """Emit the loads of the instruction's result."""
    builder, places = site.builder, itertools.count()

    def read(kind: Any) -> Llvm:
        if isinstance(kind, types.BaseTuple):
            return site.context.make_tuple(builder, kind, [read(member) for member in kind])
        word = builder.load(builder.gep(words, [I64(next(places))]))
        if kind == types.float64:
            return builder.bitcast(word, site.context.get_value_type(kind))
        return site.context.cast(builder, word, types.int64, kind)

    return read(site.result)


def _row(site: Site, table: Buffer, number: int, width: int) -> Llvm:
    at = site.builder.mul(site.index(number), I64(width))
    check_range(site, table, at, I64(width))
    return pointer(site, table, at)


@instruction(lambda table, number, record: record_type(record.instance_class))
def read_row(site: Site, table: Buffer, number: int, record: type[Record]) -> Record:
    """A row of a table of ints, as a record without tuples in it."""
    return read_words(site, _row(site, table, number, len(site.result)))


@instruction(lambda table, number, record: types.none)
def write_row(site: Site, table: Buffer, number: int, record: tuple[float, ...]) -> None:
    members: list[Value] = site.members(record)
    row = _row(site, table, number, len(members))
    for n, member in enumerate(members):
        is_float = member.type == types.float64
        word = site.builder.bitcast(member.llvm, I64) if is_float else site.index(member)
        site.builder.store(word, site.builder.gep(row, [I64(n)]))
