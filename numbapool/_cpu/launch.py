"""Run a kernel from Python: compile it on first use, and choose threads or a plain loop."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from .. import _numba
from .._backend import Array
from .._geometry.dtypes import DTYPES, Dtype
from .._geometry.portable import CACHE_ENTRIES, portable
from . import driver
from .driver import FAULT, OUT_OF_MEMORY
from .jit import compiled, native
from .jobs import Job, VariantType, encode
from .simd.buffers import ALIGNMENT, INTS, BufferType
from .sizes import WORKERS_BYTES

Kernel = Callable[..., int]

PARALLEL_CYCLES = 100_000

# Held during a parallel launch: Numba's workqueue layer aborts the process on a second one.
# A forked child holds it for good, since GNU OpenMP does not survive a fork.
_threads = threading.Lock()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=lambda: _threads.acquire(blocking=False))

ABSENT = np.empty(0, "V1")


@functools.cache
def kernel_address(kernel: Kernel, work: int, variant: int, *dtypes: Dtype) -> int:
    """Compile `kernel`. Buffers that are absent, or of no supported dtype, get the scratch's."""
    count = kernel.__code__.co_argcount - 4
    buffers = [BufferType(dtype if dtype in DTYPES else DTYPES[work]) for dtype in dtypes[:count]]
    signature = types.int64(
        types.int64, INTS, BufferType(DTYPES[work]), *buffers, VariantType(variant)
    )
    return _numba.address_of(native(kernel, signature))


@functools.cache
def task_loop(parallel: bool) -> Callable[..., int]:
    if parallel:
        dispatcher = compiled(driver.run_parallel, driver.PARALLEL_SIGNATURE, parallel=True)
    else:
        dispatcher = compiled(driver.run_serial, driver.SERIAL_SIGNATURE)
    return _numba.entry_point(dispatcher)


# By the identity of a remembered job and plan, since hashing one takes as long as a tiny kernel.
# An entry holds both, so that their ids stay theirs.
_prepared: dict[tuple[Any, ...], tuple[int, bytes, Job, Any]] = {}
_encode = functools.lru_cache(CACHE_ENTRIES)(encode)


def _prepare(key: tuple[Any, ...], job: Job, plan: Any) -> tuple[int, bytes, Job, Any]:
    if len(_prepared) >= CACHE_ENTRIES:
        _prepared.clear()
    address = kernel_address(key[0], job.work, job.variant, *key[3:])
    entry = _prepared[key] = address, _encode(job, plan), job, plan
    return entry


def thread_count() -> int:
    """The threads that a large job would get now. No result may depend on it."""
    return 1 if _threads.locked() else numba.get_num_threads()


def _workers(job: Job) -> int:
    return min(thread_count(), job.tasks, max(WORKERS_BYTES // job.region_ends[-1], 2))


@portable
def workspace(nbytes: int) -> Array:
    """Memory that outlasts one launch. Kernels see it through `aligned`.

    There is room to read a last, partial vector whole.
    """
    return np.empty(nbytes + 4 * ALIGNMENT, np.uint8)


@portable
def checked_report(report: int) -> int:
    if report == OUT_OF_MEMORY:
        raise MemoryError("numbapool: cannot allocate scratch memory")
    if report == FAULT:
        raise RuntimeError("numbapool: a kernel reached outside its buffers")
    return report


def run(kernel: Kernel, job: Job, plan: Any, a: Array, b: Array, c: Array, d: Array) -> int:
    """Run every task of `job` on contiguous arrays, and return the greatest report.

    The kernel sees `None` as an empty buffer.
    """
    a = ABSENT if a is None else a
    b = ABSENT if b is None else b
    c = ABSENT if c is None else c
    d = ABSENT if d is None else d
    key = kernel, id(job), id(plan), a.dtype, b.dtype, c.dtype, d.dtype
    address, words, _, _ = _prepared.get(key) or _prepare(key, job, plan)
    workers = _workers(job) if job.cycles > PARALLEL_CYCLES else 1
    if workers > 1 and _threads.acquire(blocking=False):
        try:
            report = task_loop(True)(workers, address, words, a, b, c, d)
        finally:
            _threads.release()
    else:
        report = task_loop(False)(address, words, a, b, c, d)
    return report and checked_report(report)
