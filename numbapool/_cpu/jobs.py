"""What a kernel is, and how it learns its job.

A kernel is `kernel(task, words, scratch, *buffers, variant) -> int`. It is serial, does the one
numbered task, and returns 0 or a positive report. `words` holds its `Job` and its plan, a
`NamedTuple` of numbers. It is compiled once for each choice of buffer dtypes and `variant`, a
few flags that are constants to it; sizes are never part of that choice.
"""

import struct
import typing
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from .._geometry.dtypes import DTYPES
from .._geometry.portable import portable, round_up
from .jit import inlined
from .simd.buffers import ALIGNMENT, Buffer, aligned, as_bytes, pointer, section
from .simd.instruction import I64, Llvm, Site, Value, instruction, literal

Variant: TypeAlias = Any
"""A `VariantType` value, in annotations."""

Regions: TypeAlias = tuple[int, int, int, int, int, int, int, int]

CODES = {dtype: code for code, dtype in enumerate(DTYPES)}
ITEMSIZES = tuple(dtype.itemsize for dtype in DTYPES)
BYTE, INT32, INT64 = (CODES[np.dtype(name)] for name in ("u1", "i4", "i8"))
HALF, SINGLE, DOUBLE = (CODES[np.dtype(name)] for name in ("f2", "f4", "f8"))  # the greatest codes
VARIANTS = 1024

MEMO_BYTES = 2 * ALIGNMENT
"""The head of a worker's scratch is zero at its first task, and its own from then on."""


class Job(NamedTuple):
    tasks: int
    cycles: int  # a rough estimate, which decides whether threads are worth waking
    work: int  # the code of the scratch's dtype
    variant: int
    region_ends: Regions  # in bytes, within one worker's scratch


# Places among an encoded job's words
TASKS, FIRST_REGION, SCRATCH_BYTES, JOB_WORDS = 0, 4, 11, 12


def code_of(array: Any) -> int:
    """A small int for an array's dtype, which plans can hold."""
    return CODES[array.dtype]


@portable
def work_for(result: int) -> int:
    """The dtype that a result is summed in."""
    return SINGLE if result == HALF else result


@portable
def regions(
    a: int = 0, b: int = 0, c: int = 0, d: int = 0, e: int = 0, f: int = 0, g: int = 0, h: int = 0
) -> Regions:
    """Lay out scratch regions of these sizes in bytes, each on a cache line."""
    a = MEMO_BYTES + round_up(a, ALIGNMENT)
    b = a + round_up(b, ALIGNMENT)
    c = b + round_up(c, ALIGNMENT)
    d = c + round_up(d, ALIGNMENT)
    e = d + round_up(e, ALIGNMENT)
    f = e + round_up(f, ALIGNMENT)
    g = f + round_up(g, ALIGNMENT)
    return a, b, c, d, e, f, g, g + round_up(h, ALIGNMENT)


@inlined
def region(words: Buffer, scratch: Buffer, number: int) -> Buffer:
    start = words[FIRST_REGION + number - 1] if number else MEMO_BYTES
    return aligned(section(as_bytes(scratch), start, words[FIRST_REGION + number] - start), scratch)


def _numbers(record: Any) -> Iterator[float]:
    for member in record:
        yield from _numbers(member) if isinstance(member, tuple) else [member]


def encode(job: Job, plan: tuple[Any, ...]) -> bytes:
    numbers = list(_numbers((job, plan)))
    return struct.pack("".join("d" if isinstance(n, float) else "q" for n in numbers), *numbers)


def _record_type(annotation: Any) -> Any:
    if annotation in (int, bool, float):
        return {int: types.int64, bool: types.boolean, float: types.float64}[annotation]
    if typing.get_origin(annotation) is tuple:
        return types.BaseTuple.from_types([*map(_record_type, typing.get_args(annotation))])
    fields = typing.get_type_hints(annotation).values()
    return types.BaseTuple.from_types([*map(_record_type, fields)], annotation)


@instruction(lambda words, record: _record_type(record.instance_class))
def read_plan(site: Site, words: Value, record: Value) -> Llvm:
    """The plan in `words`, as an instance of the `NamedTuple` class `record`."""
    builder, places = site.builder, iter(range(JOB_WORDS, 1 << 16))

    def read(kind: Any) -> Llvm:
        if isinstance(kind, types.BaseTuple):
            return site.context.make_tuple(builder, kind, [read(member) for member in kind])
        word = builder.load(pointer(site, words, I64(next(places))))
        if kind == types.float64:
            return builder.bitcast(word, ir.DoubleType())
        return site.context.cast(builder, word, types.int64, kind)

    return read(site.result)


class VariantType(types.Type):
    def __init__(self, flags: int) -> None:
        self.flags = flags
        super().__init__(f"Variant[{flags}]")


register_model(VariantType)(models.OpaqueModel)


@instruction(
    lambda variant, flag: (
        literal(flag) and (variant if variant.flags & flag.literal_value else types.none)
    )
)
def only_with(site: Site, variant: Value, flag: Value) -> None:
    """`variant` if it has the flag, or else `None`.

    Numba compiles nothing that follows `if variant is None: return` in a routine given `None`.
    """


@instruction(lambda variant, flags: types.boolean)
def has(site: Site, variant: Value, flags: Value) -> Llvm:
    """Whether any of the flags is set. LLVM drops the branch that is not taken."""
    common = site.builder.and_(I64(variant.type.flags), site.index(flags))
    return site.builder.icmp_signed("!=", common, I64(0))
