"""What programs are on any device. Each knows the arrays that it is run on, and refuses others."""

import contextlib
import enum
import math
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

from .arguments import Shape
from .dtypes import Dtype
from .spans import Span, empty, lay_out
from .views import reach_of


class Use(enum.Enum):
    READ = enum.auto()
    WRITTEN = enum.auto()
    NONE = enum.auto()  # only its shape was needed


class Slot(NamedTuple):
    """An array that is contiguous, or else has exactly these `strides`, in bytes."""

    shape: Shape
    dtype: Dtype
    use: Use = Use.READ
    strides: Shape | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def steps(self) -> Shape:
        """Its strides in elements."""
        return tuple(stride // self.dtype.itemsize for stride in self.strides or ())


def spans_of(slots: Sequence[Slot]) -> list[Span]:
    """What to plan on. A strided array is all the memory that it lies in."""
    spans = []
    for number, slot in enumerate(slots, 1):
        below, size = reach_of(slot.shape, slot.steps) if slot.strides else (0, 0)
        spans.append(empty((size,) if slot.strides else slot.shape, slot.dtype, number))
        spans[-1].memory.start = -below * slot.dtype.itemsize  # from its first element
    return spans


current: ContextVar["Recorded"] = ContextVar("program")  # that primitives add their launches to


@dataclass
class Recorded:
    """A call as a value: launches over slices of its arrays, and of one arena of temporaries."""

    ALIGNMENT: ClassVar[int]
    name: str  # for errors
    slots: Sequence[Slot]  # those that it writes come last
    launches: list[Any] = field(default_factory=list)
    arena_bytes: int = 0

    @classmethod
    @contextlib.contextmanager
    def recording(cls, name: str, slots: Sequence[Slot], **traits: Any) -> Iterator[Self]:
        token = current.set(program := cls(name, slots, **traits))
        try:
            yield program
        finally:
            current.reset(token)
        program.arena_bytes = lay_out((step.arrays for step in program.launches), cls.ALIGNMENT)

    def check(self, arrays: Sequence[Any]) -> None:
        """Of NumPy arrays, before a run, so that no mistake in Python can become a stray write."""
        if len(arrays) != len(self.slots):
            raise RuntimeError(f"{self.name} takes {len(self.slots)} arrays, got {len(arrays)}")
        for slot, array in zip(self.slots, arrays, strict=True):
            fits = array.flags.c_contiguous
            if slot.strides:
                fits = (array.shape, array.strides) == (slot.shape, slot.strides)
            fits &= array.nbytes == slot.nbytes and (slot.use is Use.READ or array.flags.writeable)
            if not fits and slot.use is not Use.NONE:
                found = f"{array.dtype}{[*array.shape]} with strides {array.strides}"
                raise RuntimeError(f"{self.name} takes {slot}, got {found}")
