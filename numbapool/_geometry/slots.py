"""The arrays that a program is run on. It knows them, and refuses any others."""

import enum
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .arguments import Shape
from .dtypes import Dtype
from .spans import Span, empty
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


def check_slots(name: str, slots: Sequence[Slot], arrays: Sequence[Any]) -> None:
    """Of NumPy arrays, before a run, so that no mistake in Python can become a stray write."""
    if len(arrays) != len(slots):
        raise RuntimeError(f"{name} takes {len(slots)} arrays, got {len(arrays)}")
    for slot, array in zip(slots, arrays, strict=True):
        fits = array.flags.c_contiguous
        if slot.strides:
            fits = (array.shape, array.strides) == (slot.shape, slot.strides)
        fits = (
            fits and array.nbytes == slot.nbytes and (slot.use is Use.READ or array.flags.writeable)
        )
        if not fits and slot.use is not Use.NONE:
            found = f"{array.dtype}{[*array.shape]} with strides {array.strides}"
            raise RuntimeError(f"{name} takes {slot}, got {found}")
