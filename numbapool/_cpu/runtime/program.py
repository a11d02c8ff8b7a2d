"""A program for the host, and its launches.

Planners call `launch` on spans, which stand for memory that does not exist yet. Nothing here
depends on the values in an array, so one program serves every call of the same shapes.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import types

from ..._backend import Refusal
from ..._geometry.dtypes import Dtype
from ..._geometry.programs import Recorded, Use, current
from ..._geometry.spans import Span, empty, on_first_use
from ..._jit.compiler import addresses_of, symbol_of
from ..simd.buffers import ALIGNMENT, BufferType
from ..sizes import WORKERS_BYTES
from .driver import BUFFERS, HEAD_WORDS
from .jobs import Job, VariantType, encode

_PARALLEL_CYCLES = 60_000  # less is not worth waking threads for
# Within these, Python's share of going launch by launch would show, and Ctrl-C has no need of it.
_SHORT_CYCLES, _SHORT_BYTES = 4_000_000, 2**20


def workspace(size: int, dtype: Dtype) -> Span:
    """A temporary with room to read a last, partial vector whole."""
    return empty((size + 4 * ALIGNMENT // dtype.itemsize,), dtype)


class Report(enum.Enum):
    """What a launch has to do with the positive reports of kernels."""

    IGNORED = enum.auto()
    ALERTS = enum.auto()  # one calls for the next run of launches that repair
    REPAIRS = enum.auto()  # it runs only when called for
    REFUSES = enum.auto()  # one more than a bad position in the second array, modulo its size


@dataclass
class Launch:
    kernel: Callable[..., int]
    job: Job
    plan: Any
    arrays: tuple[Span | None, ...]
    report: Report
    refuse: Refusal

    @property
    def name(self) -> str:
        """Its kernel's, with the path that it belongs to."""
        return f"{self.kernel.__module__.rpartition('_cpu.')[2]}.{self.kernel.__name__}"

    def __str__(self) -> str:
        job = self.job
        constants = job.variant._asdict() if job.variant else {}
        flags = "".join(f", {key}={value}" for key, value in constants.items() if value)
        costs = (
            f"{job.tasks} tasks, about {job.cycles} cycles, {job.scratch_bytes} bytes of scratch"
        )
        only = ", only to repair" if self.report is Report.REPAIRS else ""
        return f"{self.name}: {costs} in {job.work}{flags}{only}"

    @on_first_use
    def most_workers(self) -> int:
        if self.job.cycles <= _PARALLEL_CYCLES:
            return 1
        return min(self.job.tasks, max(WORKERS_BYTES // self.job.scratch_bytes, 2))

    @on_first_use
    def build(self) -> tuple[Any, ...]:
        """All that the kernel is compiled for. Variants of different kinds may be equal tuples."""
        work, variant = self.job.work, self.job.variant
        dtypes = (work if array is None else array.dtype for array in self.arrays)
        return self.kernel, type(variant), variant, work, *dtypes

    @on_first_use
    def words(self) -> Any:
        """As `driver` reads it."""
        load_kernels([self])
        places = [0] * (3 * BUFFERS)
        for n, array in enumerate(self.arrays):
            if array is not None:
                places[3 * n : 3 * n + 3] = array.memory.slot, array.start, array.nbytes
        rest, stops = encode(self.job, self.plan), self.report in (Report.ALERTS, Report.REFUSES)
        head = HEAD_WORDS + len(rest), _addresses[self.build], stops, self.most_workers
        return np.array([*head, *places, *rest], np.int64)


_addresses: dict[tuple[Any, ...], int] = {}


def _symbol(kernel: Callable[..., int], _: type, variant: Any, *dtypes: Dtype) -> str:
    last = [VariantType(variant)] if variant else []
    return symbol_of(kernel, (types.int64, *map(BufferType, dtypes), *last), types.int64)


def load_kernels(launches: list[Launch]) -> None:
    if missing := [step.build for step in launches if step.build not in _addresses]:
        found = addresses_of(lambda: [_symbol(*build) for build in missing])
        _addresses.update(zip(missing, found, strict=True))


class Program(Recorded):
    ALIGNMENT = ALIGNMENT

    @property
    def input_count(self) -> int:
        return sum(slot.use is not Use.WRITTEN for slot in self.slots)

    @on_first_use
    def usual(self) -> list[Launch]:
        """All launches but the repairs, with their kernels loaded."""
        kept = [step for step in self.launches if step.report is not Report.REPAIRS]
        load_kernels(kept)
        return kept

    @on_first_use
    def is_short(self) -> bool:
        """Whether one compiled call should run all of it."""
        cycles = sum(step.job.cycles for step in self.usual)
        return cycles <= _SHORT_CYCLES and self.arena_bytes <= _SHORT_BYTES

    @on_first_use
    def is_serial(self) -> bool:
        return all(step.most_workers == 1 for step in self.usual)

    @on_first_use
    def words(self) -> Any:
        """For `driver.replay`, which leaves repairs to Python."""
        sizes = [-1 if slot.strides else slot.nbytes for slot in self.slots]  # -1 fits no array
        head = np.array([self.arena_bytes, self.input_count, len(sizes), *sizes], np.int64)
        return np.concatenate([head, *(step.words for step in self.usual)])


recording = Program.recording


def launch(
    kernel: Callable[..., int],
    job: Job,
    plan: Any,
    *arrays: Span | None,
    report: Report = Report.IGNORED,
    refuse: Refusal = None,
) -> None:
    """Add all tasks of `job` to the program. The kernel sees `None` as an empty buffer."""
    if job.tasks:
        step = Launch(kernel, job, plan, arrays, Report.REFUSES if refuse else report, refuse)
        current.get().launches.append(step)
