"""Arrays that do not exist yet: what a call is planned on, for either device."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .arguments import Shape
from .dtypes import Dtype, unsigned
from .rounding import round_up

_KEPT_ALIGNMENT = 256


class on_first_use:
    """`functools.cached_property` without its lock, which a forked child could find held."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __set_name__(self, _: type, name: str) -> None:
        self.name = name

    def __get__(self, owner: Any, _: Any = None) -> Any:
        return vars(owner).setdefault(self.name, self.function(owner))


@dataclass(eq=False)
class Keep:
    """A slot whose memory lasts from call to call, for what follows from fixed arrays alone."""

    slot: int
    room: int
    nbytes: int = 0


@dataclass(eq=False)
class Memory:
    """The call's array of number `slot`; or with slot 0, a temporary at `start` in the arena."""

    nbytes: int
    slot: int = 0
    start: int = 0
    keep: Keep | None = None  # if its values are the same at every call


@dataclass(frozen=True)
class Span:
    """A contiguous array, `offset` bytes into its memory."""

    memory: Memory
    shape: Shape
    dtype: Dtype
    offset: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def start(self) -> int:
        """In bytes, from the address in its slot."""
        return self.memory.start + self.offset


def empty(shape: Shape, dtype: Dtype, slot: int = 0) -> Span:
    return Span(Memory(math.prod(shape) * dtype.itemsize, slot), shape, dtype)


def made_from(source: Span, temporary: Span) -> Span:
    """A new temporary that one launch fills from `source` alone: kept, if that is fixed."""
    keep, memory = source.memory.keep, temporary.memory
    if keep and keep.nbytes + memory.nbytes <= keep.room:
        memory.slot, memory.start, memory.keep = keep.slot, keep.nbytes, keep
        keep.nbytes = round_up(keep.nbytes + memory.nbytes, _KEPT_ALIGNMENT)
    return temporary


def section(array: Span, bounds: tuple[int, int]) -> Span:
    """A flat view of a range of its elements."""
    if not 0 <= bounds[0] <= bounds[1] <= array.size:
        raise RuntimeError(f"numbapool: elements {bounds} are not in an array of {array.size}")
    offset = array.offset + bounds[0] * array.dtype.itemsize
    return replace(array, shape=(bounds[1] - bounds[0],), offset=offset)


def as_unsigned(array: Span) -> Span:
    """Its bits, so that kernels that only move cells serve all dtypes of a size."""
    return replace(array, dtype=unsigned(array.dtype))


def lay_out(launches: Iterable[Sequence[Span | None]], alignment: int) -> int:
    """Put each temporary in the first gap that is free from its first launch to its last.

    Gives the size of the arena.
    """
    uses = [[a.memory for a in arrays if a and not a.memory.slot] for arrays in launches]
    last = {memory: number for number, used in enumerate(uses) for memory in used}
    live: list[Memory] = []
    for number, used in enumerate(uses):
        live = [memory for memory in live if last[memory] >= number]
        for memory in (memory for memory in used if memory not in live):
            for other in sorted(live, key=lambda other: other.start):
                if other.start < memory.start + memory.nbytes:
                    end = round_up(other.start + other.nbytes, alignment)
                    memory.start = max(memory.start, end)
            live.append(memory)
    return max((memory.start + memory.nbytes for memory in last), default=0)
