"""The two loops that run every kernel's tasks: one serial, and one `@njit(parallel=True)`.

They reach a kernel by its address, so they are compiled once, and the kernel is not optimised
again inside them. That works because all kernels take machine words alone, and a callee
ignores the words that it does not declare.
"""

from typing import Any

from llvmlite import ir
from numba import prange, types

from .. import _numba
from .._geometry.portable import portable
from .._numba import cgutils
from .jit import CHECKED
from .jobs import MEMO_BYTES, SCRATCH_BYTES, TASKS
from .simd.buffers import (
    ALIGNMENT,
    BYTES,
    INTS,
    Buffer,
    aligned,
    as_ints,
    clear,
    length,
    make_buffer,
    pointer,
    section,
)
from .simd.instruction import I8, I64, Llvm, Site, Value, instruction

BUFFERS = 4
OUT_OF_MEMORY, FAULT = 2**62, 2**62 + 1
SERIAL_SIGNATURE = (types.int64, INTS, *[BYTES] * BUFFERS)
PARALLEL_SIGNATURE = (types.int64, *SERIAL_SIGNATURE)

_LINE = ALIGNMENT // 8  # each worker's counter and report have a cache line to themselves


@instruction(lambda address, task, words, scratch, buffers: types.int64)
def _call(site: Site, address: Value, *given: Value) -> Llvm:
    unused = Value(types.int64, I64(0))  # the variant of a kernel that takes every buffer
    kinds, values = zip(*given[:-1], *site.members(given[-1]), unused, strict=True)
    report, raised = _numba.call_address(site.context, site.builder, address.llvm, kinds, values)
    return site.builder.select(raised, I64(FAULT), report)


@instruction(lambda nbytes: BYTES)
def _allocate(site: Site, nbytes: Value) -> Llvm:
    """Memory from the C library, or an empty buffer. Checked mode fills it with NaN."""
    builder = site.builder
    data = site.call("malloc", I8.as_pointer(), nbytes.llvm)
    size = builder.select(cgutils.is_null(builder, data), I64(0), nbytes.llvm)
    if CHECKED:
        cgutils.memset(builder, data, size, 0xFF)
    return make_buffer(builder, data, size)


@instruction(lambda memory: types.none)
def _free(site: Site, memory: Value) -> None:
    site.call("free", ir.VoidType(), pointer(site, memory))


@instruction(lambda counters, at: types.int64)
def _claim(site: Site, counters: Value, at: Value) -> Llvm:
    return site.builder.atomic_rmw("add", pointer(site, counters, at.llvm), I64(1), "monotonic")


@portable
def run_serial(address: int, words: Buffer, a: Buffer, b: Buffer, c: Buffer, d: Buffer) -> int:
    """Run all tasks in the calling thread, and return the greatest report."""
    memory = _allocate(words[SCRATCH_BYTES] + ALIGNMENT)
    if length(memory) == 0:
        return OUT_OF_MEMORY
    scratch, report = aligned(memory, memory), 0
    clear(scratch, 0, MEMO_BYTES)
    for task in range(words[TASKS]):
        report = max(report, _call(address, task, words, scratch, (a, b, c, d)))
    _free(memory)
    return report


@portable
def _work(
    worker: int, workers: int, address: int, words: Buffer, shared: Buffer, buffers: Any
) -> None:
    """Work through one's own run of tasks, which are neighbours in memory, then help the others."""
    counters, nbytes = as_ints(shared), words[SCRATCH_BYTES]
    scratch, report = section(shared, workers * ALIGNMENT + worker * nbytes, nbytes), 0
    clear(scratch, 0, MEMO_BYTES)
    for turn in range(workers):
        owner = (worker + turn) % workers
        first, end = words[TASKS] * owner // workers, words[TASKS] * (owner + 1) // workers
        task = first + _claim(counters, owner * _LINE)
        while task < end:
            report = max(report, _call(address, task, words, scratch, buffers))
            task = first + _claim(counters, owner * _LINE)
    counters[worker * _LINE + 1] = report


def run_parallel(
    workers: int, address: int, words: Buffer, a: Buffer, b: Buffer, c: Buffer, d: Buffer
) -> int:
    """`run_serial` on `workers` of Numba's threads."""
    memory = _allocate(workers * (words[SCRATCH_BYTES] + ALIGNMENT) + ALIGNMENT)
    if length(memory) == 0:
        return OUT_OF_MEMORY
    shared, report = aligned(memory, memory), 0
    clear(shared, 0, workers * ALIGNMENT)
    for worker in prange(workers):
        _work(types.int64(worker), workers, address, words, shared, (a, b, c, d))
    for other in range(workers):
        report = max(report, as_ints(shared)[other * _LINE + 1])
    _free(memory)
    return report
