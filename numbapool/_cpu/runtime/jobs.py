"""What a kernel is, and how it learns its job.

A kernel is `kernel(task, scratch, *buffers, variant) -> int`, with up to six buffers. It is
serial, does the one numbered task, and returns 0, a positive report or `AGAIN`. Its scratch leads
to its regions and its plan, a `NamedTuple` of numbers. It is compiled once for each choice of
dtypes and, if it has one, of `variant`: a `NamedTuple` whose fields are constants to it.
"""

import itertools
from typing import Any, NamedTuple

from numba import types
from numba.extending import models, register_model

from ..._geometry.dtypes import Dtype
from ..._geometry.rounding import round_up
from ..._jit import private
from ..._jit.compiler import inlined
from ..simd.buffers import (
    ALIGNMENT,
    Buffer,
    address,
    aligned,
    as_bytes,
    as_ints,
    clear,
    memory_at,
    pointer,
    section,
)
from ..simd.instruction import I64, Ints, Site, instruction
from ..simd.records import Record, read_words, record_type, words_of

_REGIONS = 12

# A worker's scratch starts with a memo, which is zero at its first task and its own from then on.
# After that comes the address of the encoded job.
_MEMO_WORDS, _HEAD_BYTES = 15, 2 * ALIGNMENT
_ATTEMPT = _MEMO_WORDS - 1  # this word is not the kernel's to write

AGAIN = -1  # a task's first attempt asks for a second


class Job(NamedTuple):
    tasks: int
    cycles: int  # a rough estimate, which decides whether threads are worth waking
    work: Dtype  # of the scratch
    regions: tuple[int, ...] = ()  # the bytes of each, in one worker's scratch
    variant: Any = None

    @property
    def region_ends(self) -> list[int]:
        sizes = (round_up(size, ALIGNMENT) for size in (*self.regions, *[0] * _REGIONS))
        return [*itertools.accumulate(sizes, initial=_HEAD_BYTES)][: _REGIONS + 1]

    @property
    def scratch_bytes(self) -> int:
        return self.region_ends[-1]


# Places among the words of an encoded job
TASKS, _FIRST_REGION, SCRATCH_BYTES, _JOB_WORDS = 0, 1, _REGIONS + 1, _REGIONS + 2


@inlined
def begin(scratch: Buffer, words: Buffer) -> None:
    clear(as_ints(scratch), 0, _MEMO_WORDS)
    as_ints(scratch)[_MEMO_WORDS] = address(words)


@inlined
def memo_in(scratch: Buffer) -> Buffer:
    """A table of ints in which a worker's tasks tell the next ones what its scratch holds."""
    return section(as_ints(scratch), 0, _ATTEMPT)


@inlined
def mark_attempt(scratch: Buffer, is_second: bool) -> None:
    as_ints(scratch)[_ATTEMPT] = is_second


@inlined
def is_second_attempt(scratch: Buffer) -> bool:
    return as_ints(scratch)[_ATTEMPT] != 0


@inlined
def region(scratch: Buffer, number: int) -> Buffer:
    words = memory_at(as_ints(scratch)[_MEMO_WORDS], 8 * _JOB_WORDS)
    start, end = words[_FIRST_REGION + number], words[_FIRST_REGION + number + 1]
    return aligned(section(as_bytes(scratch), start, end - start), scratch)


def encode(job: Job, plan: tuple[Any, ...]) -> list[int]:
    return [job.tasks, *job.region_ends, *words_of(plan)]


@instruction(lambda scratch, record: record_type(record.instance_class))
def read_plan(site: Site, scratch: Buffer, record: type[Record]) -> Record:
    """The launch's plan, as an instance of the `NamedTuple` class `record`."""
    builder = site.builder
    head = builder.bitcast(pointer(site, scratch), I64.as_pointer().as_pointer())
    words = builder.load(builder.gep(head, [I64(_MEMO_WORDS)]))
    return read_words(site, builder.gep(words, [I64(_JOB_WORDS)]))


class VariantType(types.Type):
    def __init__(self, constants: Any) -> None:
        self.constants = constants
        super().__init__(f"{type(constants).__module__}.{constants}")


register_model(VariantType)(models.OpaqueModel)
# LLVM drops the branch that `if variant.name` does not take.
private.define_constants(VariantType, lambda kind, name: getattr(kind.constants, name))


def _chosen(variant: Any, name: Any) -> Any:
    if isinstance(name, types.StringLiteral):
        return variant if getattr(variant.constants, name.literal_value) else types.none
    return None


@instruction(_chosen)
def only_with(site: Site, variant: Record, name: str) -> Record | None:
    """`variant` if its field of that name is set, or else `None`.

    Numba compiles nothing that follows `if variant is None: return` in a routine given `None`.
    """
    return None


def _counted(variant: Any, name: Any) -> Any:
    if isinstance(name, types.StringLiteral):
        return types.UniTuple(types.int64, getattr(variant.constants, name.literal_value))
    return None


@instruction(_counted)
def count_to(site: Site, variant: tuple[Any, ...], name: str) -> Ints:
    """`(0, 1, ...)`, as long as the variant's field of that name says."""
    return site.pack([I64(n) for n in range(len(site.result))])
