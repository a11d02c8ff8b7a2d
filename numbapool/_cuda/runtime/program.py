"""A call as a list of launches, whose arguments are packed once."""

import ctypes
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from ..._backend import Refusal
from ..._geometry.dtypes import UINT8
from ..._geometry.programs import Recorded, current
from ..._geometry.rounding import ceil_div
from ..._geometry.spans import Span, on_first_use
from .. import sizes
from ..numbers import Build
from . import kernels, toolkit
from .kernels import Factory, Kernel
from .toolkit import binding, checked

POINTERS = 5
_MOST_BLOCKS = 2**31 - 1


def _numbers(plan: Any) -> list[Any]:
    return [n for member in plan for n in _numbers(member)] if isinstance(plan, tuple) else [plan]


class _Arguments:
    """A word for each parameter, and a list of their addresses, as the driver takes them."""

    def __init__(self, launch: "Launch") -> None:
        numbers, wide = _numbers(launch.plan), launch.kernel.build.wide
        self.words = np.zeros(len(numbers) + POINTERS, np.uint64)
        for place, number in enumerate(numbers):
            self.words[place:].view(kernels.number_type(number, wide))[0] = number
        self.pointers = (ctypes.c_uint64 * POINTERS).from_buffer(self.words.data, 8 * len(numbers))
        self.places = [
            (n, span.memory.slot, span.start) for n, span in enumerate(launch.arrays) if span
        ]
        self.list = self.words.ctypes.data + 8 * np.arange(len(self.words), dtype=np.uint64)
        self.address, self.config = self.list.ctypes.data, binding.CUlaunchConfig()
        self.config.gridDimX, self.config.blockDimX = launch.blocks, launch.block_size
        self.config.gridDimY = self.config.gridDimZ = 1
        self.config.blockDimY = self.config.blockDimZ = 1
        self.functions: dict[tuple[int, int], Any] = {}
        self.lock = threading.Lock()  # the driver copies the words before it returns


@dataclass
class Launch:
    """If it may `refuse`, its last array is 0, or one more than a bad position in its first.

    That position counts modulo the array's size.
    """

    kernel: Kernel
    blocks: int
    block_size: int
    plan: Any
    arrays: tuple[Span | None, ...] = field(repr=False)
    refuse: Refusal

    arguments = on_first_use(_Arguments)

    def __str__(self) -> str:
        factory, _, flags, _ = self.kernel
        path = factory.__module__.partition("_cuda.")[2]
        return (
            f"{path}.{factory.__name__}{flags}: {self.blocks} blocks of {self.block_size} threads"
        )

    def fire(self, slots: Sequence[int], stream: int, capability: tuple[int, int]) -> None:
        packed = self.arguments
        if capability not in packed.functions:
            packed.functions[capability] = kernels.loaded(self.kernel, capability)
        with packed.lock:
            for number, slot, start in packed.places:
                packed.pointers[number] = slots[slot] + start
            packed.config.hStream = stream
            function = packed.functions[capability]
            checked(binding.cuLaunchKernelEx(packed.config, function, packed.address, 0))


def _item(span: Any, position: int, slots: Sequence[int], stream: int) -> Any:
    address = slots[span.memory.slot] + span.start + position * span.dtype.itemsize
    return toolkit.read(address, (), span.dtype, stream)[()]


@dataclass
class Program(Recorded):
    ALIGNMENT = 256
    has_tensor_cores: bool = False  # the GPUs that it is for
    aligned_slots: set[int] = field(default_factory=set)  # to `RUN_BYTES`, or else they are copied

    def run(self, slots: Sequence[int], stream: int, capability: tuple[int, int]) -> None:
        """`slots` are the addresses of the arena, and of arrays that have passed `check`."""
        for step in self.launches:
            step.fire(slots, stream, capability)
            if step.refuse and (position := int(_item(step.arrays[-1], 0, slots, stream))):
                first: Any = step.arrays[0]
                step.refuse(_item(first, (position - 1) % first.size, slots, stream))


recording = Program.recording


def has_tensor_cores() -> bool:
    return cast(Program, current.get()).has_tensor_cores


def aligned(*arrays: Span) -> bool:
    """Whether a kernel may take them in runs. The program then holds its callers to that."""
    if any(array.start % sizes.RUN_BYTES for array in arrays):
        return False
    cast(Program, current.get()).aligned_slots |= {array.memory.slot for array in arrays} - {0}
    return True


def launch(
    factory: Factory,
    flags: tuple[Any, ...],
    threads: int,
    plan: Any,
    *arrays: Span | None,
    refuse: Refusal = None,
    block_size: int = sizes.THREADS,
) -> None:
    """Add a launch of at least `threads` threads, in whole blocks, to the program."""
    if not threads:
        return
    if (blocks := ceil_div(threads, block_size)) > _MOST_BLOCKS:
        raise ValueError(f"numbapool: an array is too large for one launch, of {blocks} blocks")
    extent = max(threads, *(array.size for array in arrays if array))
    greatest = max(abs(number) for number in _numbers(plan) if isinstance(number, int))
    wide = extent >= sizes.NARROW_EXTENT or greatest >= sizes.NARROW_NUMBER
    dtypes = [array.dtype if array else UINT8 for array in (*arrays, *[None] * POINTERS)]
    build = Build(wide, tuple(dtypes[:POINTERS]))
    kernel = Kernel(factory, build, flags, kernels.plan_type(plan, wide))
    current.get().launches.append(Launch(kernel, blocks, block_size, plan, arrays, refuse))
