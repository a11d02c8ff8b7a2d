"""Join the emulator to numba-cuda and to the backend, and let tests watch it."""

import contextlib
import ctypes
import functools
import os
import threading
from types import SimpleNamespace
from unittest import mock

from numba.cuda.codegen import CUDACodeLibrary
from numba.cuda.cudadrv.driver import CudaAPIError

from numbapool._cuda.runtime import kernels, program
from numbapool._jit import store

from .library import last_fault, ptx_file, variable


def keeping_ptx(get_cubin):
    @functools.wraps(get_cubin)
    def build_both(library, cc=None):
        if not library._cubin_cache:
            ptx, file = library.get_lto_ptx(cc), ptx_file(library._entry_name)
            assert ".local" not in ptx, "an array that should be in registers is in memory"
            unfinished = file.with_suffix(f".{os.getpid()}")
            unfinished.write_text(ptx)
            unfinished.replace(file)
        return get_cubin(library, cc)

    return build_both


def within_its_arrays(fire):
    """Temporaries share one allocation, so a launch is held to the spans that it was given."""
    ranges, count = variable("permitted", ctypes.c_uint64 * 2 * 32), variable("permitted_count")
    one_launch = threading.Lock()

    def checked(launch, slots, *rest):
        spans = [span for span in launch.arrays if span]
        with one_launch:
            for pair, span in zip(ranges, spans, strict=False):
                pair[0] = slots[span.memory.slot] + span.start
                pair[1] = pair[0] + span.nbytes
            count.value = len(spans)
            try:
                fire(launch, slots, *rest)
            except CudaAPIError as error:
                raise AssertionError(f"{last_fault()}, in {launch}") from error
            finally:
                count.value = 0

    return checked


@contextlib.contextmanager
def stubbed():
    """Kernels are built and launched but do not run."""
    flag = variable("is_stubbed", ctypes.c_int)
    flag.value = 1
    try:
        with mock.patch.object(program.Launch, "fire", unchecked_fire):
            yield
    finally:
        flag.value = 0


@contextlib.contextmanager
def watched():
    """Yield what the driver is asked for, in order.

    Each is `("launch", stream, device)`, `("waits for", stream, other stream)` or
    `("host waits", stream, 0)`.
    """
    events, hook = [], variable("note")

    @ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_uint64, ctypes.c_uint64)
    def note(event, *numbers):
        events.append((event.decode(), *numbers))

    hook.value = ctypes.cast(note, ctypes.c_void_p).value
    try:
        yield events
    finally:
        hook.value = 0


class Traffic(ctypes.Structure):
    """Of global memory: the bytes that warps asked for, and the bytes of those sectors."""

    _fields_ = (("wanted", ctypes.c_uint64), ("moved", ctypes.c_uint64))


class Trace(ctypes.Structure):
    _fields_ = (
        *((kind, Traffic) for kind in ("loads", "stores", "atomics")),
        ("bank_conflicts", ctypes.c_uint64),
        ("blocks", ctypes.c_uint64),  # that ran
    )


@contextlib.contextmanager
def traced(accesses=300_000):
    """Yield a list that gets a launch and its `Trace` for each, from its first few blocks."""
    length, traces, fire = variable("trace_length"), [], program.Launch.fire

    def noted(launch, *rest):
        fire(launch, *rest)
        traces.append((launch, last_trace()))

    length.value = accesses
    try:
        with mock.patch.object(program.Launch, "fire", noted):
            yield traces
    finally:
        length.value = 0


def last_trace():
    return Trace.from_buffer_copy(variable("trace", Trace))


def read_with_ptx(stamp, key):
    """The cache is the one that a GPU would use, but here a kernel needs its PTX too."""
    entry = store.read(stamp, key)
    return entry if entry and ptx_file(entry.partition(b"\0")[0].decode()).exists() else None


unchecked_fire = program.Launch.fire
kernels.store = SimpleNamespace(read=read_with_ptx, write=store.write)
CUDACodeLibrary.get_cubin = keeping_ptx(CUDACodeLibrary.get_cubin)
program.Launch.fire = within_its_arrays(unchecked_fire)
