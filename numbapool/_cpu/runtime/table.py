"""Programs that compiled callers look up and replay without the GIL.

A caller fills a request of words: its key's length, a bucket, the slots, the key, and room for its
results' sizes. Python enters a program when `_serve` misses one, and frees those that it pushed out
when no caller is reading.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numba import types

from ..._jit import private, stamps
from ..._jit.compiler import addresses_of, inlined, symbol_of
from ..simd.buffers import Buffer, fetch_add, keep_loops, length, memory_at, section
from .driver import replay
from .entry import MOST_SLOTS, builtin

COUNT, BUCKET, FIRST_SLOT, KEY = 0, 1, 2, 2 + MOST_SLOTS
STAMP, SERVE, _READERS, _FIRST_WAY = 0, 1, 8, 16
TABLE_SYMBOL = "numbapool_programs"
SERVE_ARGUMENTS = (types.int64,) * 3
STAMP_WORD = int(stamps.CALLERS[:12], 16)  # other sources may lay a request out otherwise
_BUCKETS, _WAYS, _MOST_RETIRED = 512, 4, 256
_KEY, _SIZES, _PROGRAM = range(3)  # the fields of an entry
_ANY_LENGTH, _MIXER = 2**40, 0x2545F4914F6CDD1D

_table = np.zeros(_FIRST_WAY + _BUCKETS * _WAYS, np.int64)
_entries: dict[int, Any] = {}
_retired: list[Any] = []
_turns = itertools.count()
llvm.add_symbol(TABLE_SYMBOL, _table.ctypes.data)


@inlined
def _field(entry: Buffer, number: int) -> Buffer:
    """An entry starts with the bounds of its fields."""
    return section(entry, entry[number], entry[number + 1] - entry[number])


@inlined
def _equal(first: Buffer, second: Buffer) -> bool:
    differences = length(first) ^ length(second)
    for n in range(min(length(first), length(second))):
        differences |= first[n] ^ second[n]
    return differences == 0


@inlined
def _find(table: Buffer, request: Buffer) -> int:
    key, mixed = section(request, KEY, request[COUNT]), 0
    for n in range(length(key)):
        mixed = (mixed ^ key[n]) * _MIXER
        mixed ^= mixed >> 32
    request[BUCKET] = _FIRST_WAY + (mixed & (_BUCKETS - 1)) * _WAYS
    for way in range(_WAYS):
        found = table[request[BUCKET] + way]
        if found and _equal(key, _field(memory_at(found, _ANY_LENGTH), _KEY)):
            return found
    return 0


def _serve(table_at: int, request_at: int, runs: int) -> int:
    """Write the results' sizes, or run the call. Unless this gives 0, Python has to."""
    keep_loops()
    table, request = memory_at(table_at, _ANY_LENGTH), memory_at(request_at, _ANY_LENGTH)
    fetch_add(table, _READERS, 1)
    found, status = _find(table, request), 1
    entry, slots = memory_at(found, _ANY_LENGTH), section(request, FIRST_SLOT, MOST_SLOTS)
    if found and not runs:
        sizes, status = _field(entry, _SIZES), 0
        for n in range(length(sizes)):
            request[KEY + request[COUNT] + n] = sizes[n]
    elif found and length(_field(entry, _PROGRAM)):
        status = replay(_field(entry, _PROGRAM), slots, 1, section(table, 0, 0))
    fetch_add(table, _READERS, -1)
    return status


@functools.cache
def _open() -> Callable[..., int]:
    """From now on callers look their programs up. Gives `_serve` for Python."""
    serve = builtin(_serve, "nnn")
    (_table[SERVE],) = addresses_of(lambda: [symbol_of(_serve, SERVE_ARGUMENTS, types.int64)])
    _table[STAMP] = STAMP_WORD
    return serve


def enter(request: Any, sizes: list[int], program: Any) -> None:
    """For the key in `request`, unless another thread was first. It may have no `program`."""
    serve = _open()
    with private.compiling():
        if not _table[_READERS]:
            _retired.clear()
        if len(_retired) < _MOST_RETIRED and serve(_table.ctypes.data, request.ctypes.data, 0):
            fields = [request[KEY : KEY + request[COUNT]], sizes, program]
            bounds = [*itertools.accumulate(map(len, fields), initial=len(fields) + 1)]
            entry = np.concatenate([np.array(words, np.int64) for words in (bounds, *fields)])
            ways = range(request[BUCKET], request[BUCKET] + _WAYS)
            way = next((way for way in ways if way not in _entries), ways[next(_turns) % _WAYS])
            _retired.append(_entries.get(way))
            _entries[way], _table[way] = entry, entry.ctypes.data
