"""Run a program from Python: in one compiled call if it is short, or else launch by launch."""

import contextlib
import ctypes
import functools
import linecache
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import types

from ..._geometry.results import check_apart
from ..._geometry.rounding import round_up
from ..._jit import private
from ..._jit.compiler import addresses_of, symbol_of
from ..._jit.target import CHECKED
from ..._jit.threads import thread_count
from ..simd.buffers import ALIGNMENT
from ..sizes import TASK_CYCLES
from . import driver
from .entry import builtin
from .flushing import set_flushing
from .program import Launch, Program, Report, load_kernels

# A long launch comes back to Python this often, so that it can be interrupted.
_TURN_SECONDS = 0.1

_team, _NO_ARENA = np.zeros(2, np.int64), np.empty(0, np.uint8)
_only_compiles = False


@functools.cache
def serial_loop() -> Callable[..., int]:
    return builtin(driver.run_serial, "nnws")


@functools.cache
def _replay() -> Callable[..., int]:
    return builtin(driver.replay_on_arrays, "wsnw")


@functools.cache
def _set_flushing() -> Callable[..., int]:
    return builtin(set_flushing, "n")


@contextlib.contextmanager
def keeping_subnormals() -> Iterator[None]:
    """For work that outlasts the call, which the calling thread's mode must leave no trace in."""
    if sys.float_info.min / 2:  # it does not flush, so nothing need be loaded
        yield
        return
    mode = _set_flushing()(0)
    try:
        yield
    finally:
        _set_flushing()(mode)


@functools.cache
def parallel_loop() -> Callable[..., int]:
    with keeping_subnormals():  # the threads would inherit a mode for good
        private.start_threads()  # this defines the symbols that the loop calls
    (_team[driver.PARALLEL_LOOP],) = addresses_of(
        lambda: [symbol_of(driver.run_parallel, driver.PARALLEL_ARGUMENTS, types.int64)]
    )
    return builtin(driver.run_parallel, "wnnnws")


def _place_of(fault: int) -> str:
    """The line of the assertion that failed, or of the access outside a buffer."""
    if fault == private.FAULT:
        return ""
    module, _, line = ctypes.string_at(fault - private.FAULT).decode().partition(":")
    path = str(sys.modules[module].__file__)
    return f" at {path}:{line}: {linecache.getline(path, int(line)).strip()}"


def _run_tasks(launch: Launch, workers: int, first: int, end: int, slots: tuple[Any, ...]) -> int:
    report = driver.BUSY
    if workers > 1:
        report = parallel_loop()(_team, workers, first, end, launch.words, slots)
    if report == driver.BUSY:
        report = serial_loop()(first, end, launch.words, slots)
    if report == driver.OUT_OF_MEMORY:
        raise MemoryError("numbapool: cannot allocate scratch memory")
    if report >= private.FAULT:
        raise RuntimeError(f"numbapool: the kernel {launch.name} failed{_place_of(report)}")
    return report


def _run_launch(launch: Launch, slots: tuple[Any, ...]) -> int:
    job, workers, first, report = launch.job, launch.most_workers, 0, 0
    if workers > 1:
        workers = min(thread_count(parallel_loop), workers)
    if job.cycles <= TASK_CYCLES:
        return _run_tasks(launch, workers, 0, job.tasks, slots)
    count = estimate = job.tasks * TASK_CYCLES * workers // job.cycles
    while first < job.tasks:
        end, began = min(first + round_up(max(count, 1), workers), job.tasks), time.perf_counter()
        report = max(report, _run_tasks(launch, workers, first, end, slots))
        growth = _TURN_SECONDS / max(time.perf_counter() - began, _TURN_SECONDS / 4)
        # Quick tasks say little of the next ones, if their work depends on the data.
        first, count = end, min(int((end - first) * growth), 2 * estimate + workers)
    return report


def _run_launches(program: Program, arrays: tuple[Any, ...]) -> None:
    nbytes = program.arena_bytes
    arena = np.empty(nbytes + ALIGNMENT, np.uint8) if nbytes else _NO_ARENA
    if CHECKED:
        arena.fill(0xFF)
    slots, alerted, was_repair = (arena, *arrays), False, False
    for launch in program.launches:
        if was_repair and launch.report is not Report.REPAIRS:
            alerted = False
        if (was_repair := launch.report is Report.REPAIRS) and not alerted:
            continue
        report = _run_launch(launch, slots)
        if report and launch.refuse and (checked := launch.arrays[1]):
            position = checked.offset // checked.dtype.itemsize + (report - 1) % checked.size
            launch.refuse(slots[checked.memory.slot].flat[position])
        alerted = alerted or (report > 0 and launch.report is Report.ALERTS)


def only_compile() -> None:
    """From now on calls leave their results unwritten, so any processor can make them."""
    global _only_compiles
    _only_compiles = True
    for load in serial_loop, _replay, parallel_loop:
        load()


def run(program: Program, arrays: tuple[Any, ...]) -> None:
    """`arrays` are in the order of the program's slots."""
    if _only_compiles:
        load_kernels(program.launches)
        return
    threads = program.is_short and (program.is_serial or thread_count(parallel_loop))
    if is_unusual := _replay()(program.words, (_NO_ARENA, *arrays), threads, _team):
        program.check(arrays)  # slower, but it says why, and knows arrays with strides
        check_apart(program.name, arrays[program.input_count :], arrays[: program.input_count])
    if is_unusual or not threads:
        _run_launches(program, arrays)
