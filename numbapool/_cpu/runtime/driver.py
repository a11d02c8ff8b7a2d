"""The compiled loops that run launches: a serial one, and one `@njit(parallel=True)`.

They reach a kernel by its address, so they are compiled once, and the kernel is not optimised
again inside them. That works because all kernels take machine words alone, and a callee
ignores the words that it does not declare.

An encoded launch is its length, its kernel's address, whether a report stops a replay, the most
workers worth waking, a `(slot, offset, bytes)` for each buffer, and then the kernel's own words.
`slots` holds the address of the arena of temporaries, and then of each of the call's arrays.
"""

from typing import Any

from llvmlite import ir
from numba import njit, prange, types

from ..._jit import private
from ..._jit.compiler import Source, inlined, symbol_for, symbol_of
from ..._jit.private import FAULT, cgutils
from ..._jit.target import CHECKED
from ..simd.buffers import (
    ALIGNMENT,
    BYTES,
    INTS,
    Buffer,
    address,
    aligned,
    as_bytes,
    as_ints,
    clear,
    fetch_add,
    length,
    make_buffer,
    memory_at,
    pointer,
    section,
)
from ..simd.instruction import I8, I64, Site, Value, instruction
from .entry import CONTIGUOUS, LAYOUT_BYTES, WRITABLE
from .flushing import swap_flushing
from .jobs import AGAIN, SCRATCH_BYTES, TASKS, begin, mark_attempt

BUFFERS = 6
_LENGTH, _ADDRESS, _STOPS, _WORKERS, _PLACES = range(5)
_ARENA_BYTES, _INPUT_COUNT, _SLOT_COUNT, _SLOT_SIZES = range(4)  # a program's launches follow
HEAD_WORDS = _PLACES + 3 * BUFFERS
OUT_OF_MEMORY, BUSY = FAULT + 1, FAULT + 2
USERS, PARALLEL_LOOP = range(2)  # a `team`: who has the threads, and the address of `run_parallel`
PARALLEL_ARGUMENTS = INTS, types.int64, types.int64, types.int64, INTS, INTS

_SHARE = types.Tuple((types.int64,) * 4 + (INTS, INTS, BYTES))  # what all workers are told
_LINE = ALIGNMENT // 8  # each worker's counter and report have a cache line to themselves


@instruction(lambda address, task, scratch, buffers: types.int64)
def _call(site: Site, address: Any, *given: Any) -> int:
    unused = Value(types.int64, I64(0))  # the variant of a kernel that takes every buffer
    kinds, values = zip(*given[:-1], *site.members(given[-1]), unused, strict=True)
    return private.call_native(site.builder, address.llvm, kinds, values)


@instruction(lambda nbytes: BYTES)
def _allocate(site: Site, nbytes: int) -> Buffer:
    """Memory from the C library, or an empty buffer. Checked mode fills it with NaN."""
    builder = site.builder
    data = site.call("malloc", I8.as_pointer(), site.index(nbytes))
    size = builder.select(cgutils.is_null(builder, data), I64(0), site.index(nbytes))
    if CHECKED:
        cgutils.memset(builder, data, size, 0xFF)
    return make_buffer(builder, data, size)


@instruction(lambda memory: types.none)
def _free(site: Site, memory: Buffer) -> None:
    site.call("free", ir.VoidType(), pointer(site, memory))


@inlined
def _buffer(launch: Buffer, slots: Buffer, number: int) -> Buffer:
    at = _PLACES + 3 * number
    return as_bytes(memory_at(slots[launch[at]] + launch[at + 1], launch[at + 2]))


@inlined
def _run_task(task: int, launch: Buffer, slots: Buffer, scratch: Buffer) -> int:
    buffers = (
        _buffer(launch, slots, 0),
        _buffer(launch, slots, 1),
        _buffer(launch, slots, 2),
        _buffer(launch, slots, 3),
        _buffer(launch, slots, 4),
        _buffer(launch, slots, 5),
    )
    report = _call(launch[_ADDRESS], task, scratch, buffers)
    if report == AGAIN:
        mark_attempt(scratch, True)
        report = _call(launch[_ADDRESS], task, scratch, buffers)
        mark_attempt(scratch, False)
    return report


@inlined
def run_serial(first: int, end: int, launch: Buffer, slots: Buffer) -> int:
    """Run a range of tasks in the calling thread, and return the greatest report."""
    memory = _allocate(launch[HEAD_WORDS + SCRATCH_BYTES] + ALIGNMENT)
    if length(memory) == 0:
        return OUT_OF_MEMORY
    scratch, report = aligned(memory, memory), 0
    begin(scratch, section(launch, HEAD_WORDS, 1))
    for task in range(first, end):
        report = max(report, _run_task(task, launch, slots, scratch))
    _free(memory)
    return report


@inlined
def _may_overlap(program: Buffer, slots: Buffer) -> bool:
    """Whether a slot that is written starts or ends within another."""
    sizes = section(program, _SLOT_SIZES, program[_SLOT_COUNT])
    for written in range(program[_INPUT_COUNT], length(sizes)):
        for other in range(written):
            if -sizes[written] < slots[1 + written] - slots[1 + other] < sizes[other]:
                return True
    return False


@instruction(lambda address, team, workers, first, end, launch, slots: types.int64)
def _call_parallel(site: Site, address: Any, *given: Any) -> int:
    """By its address, since `run_parallel` can be loaded only once the threads have started."""
    values = [
        site.context.cast(site.builder, v.llvm, v.type, kind)
        for v, kind in zip(given, PARALLEL_ARGUMENTS, strict=True)
    ]
    return private.call_native(site.builder, address.llvm, PARALLEL_ARGUMENTS, values)


@inlined
def replay(program: Buffer, slots: Buffer, threads: int, team: Buffer) -> int:
    """Run a whole program. Unless this gives 0, Python must run it again."""
    if _may_overlap(program, slots):
        return 1
    arena = _allocate(program[_ARENA_BYTES] + ALIGNMENT)
    slots[0], at = address(aligned(arena, arena)), _SLOT_SIZES + program[_SLOT_COUNT]
    status = 0 if length(arena) else OUT_OF_MEMORY
    while status == 0 and at < length(program):
        launch = section(program, at, program[at])
        tasks, workers, report = launch[HEAD_WORDS + TASKS], min(threads, launch[_WORKERS]), BUSY
        if workers > 1:
            report = _call_parallel(team[PARALLEL_LOOP], team, workers, 0, tasks, launch, slots)
        if report == BUSY:
            report = run_serial(0, tasks, launch, slots)
        status = report if launch[_STOPS] or report >= FAULT else 0
        at += length(launch)
    _free(arena)
    return status


def replay_on_arrays(program: Buffer, slots: Buffer, threads: int, team: Buffer) -> int:
    """Gives 1 unless the slots, which their layouts follow, plainly fit. 0 `threads` only check."""
    count = program[_SLOT_COUNT]
    if length(slots) != 2 * (1 + count):
        return 1
    for n in range(count):
        layout = slots[2 + count + n] | (WRITABLE if n < program[_INPUT_COUNT] else 0)
        if layout != program[_SLOT_SIZES + n] * LAYOUT_BYTES + CONTIGUOUS + WRITABLE:
            return 1
    return replay(program, slots, threads, team) if threads else int(_may_overlap(program, slots))


@instruction(lambda address: _SHARE)
def _share_at(site: Site, address: int) -> Any:
    kind = site.context.get_value_type(_SHARE).as_pointer()
    return site.builder.load(site.builder.inttoptr(site.index(address), kind))


def _work(worker: int, share: int) -> int:
    """Work through one's own run of tasks, which are neighbours in memory, then help the others."""
    workers, first, count, flushing, launch, slots, shared = _share_at(share)
    own_flushing = swap_flushing(flushing)
    counters, nbytes = as_ints(shared), launch[HEAD_WORDS + SCRATCH_BYTES]
    scratch, report = section(shared, workers * ALIGNMENT + worker * nbytes, nbytes), 0
    begin(scratch, section(launch, HEAD_WORDS, 1))
    for turn in range(workers):
        owner = (worker + turn) % workers
        start, end = first + count * owner // workers, first + count * (owner + 1) // workers
        task = start + fetch_add(counters, owner * _LINE, 1)
        while task < end:
            report = max(report, _run_task(task, launch, slots, scratch))
            task = start + fetch_add(counters, owner * _LINE, 1)
    counters[worker * _LINE + 1] = report
    swap_flushing(own_flushing)
    return 0


@instruction(lambda address, worker, share: types.int64)
def _start(site: Site, address: Any, *given: Any) -> int:
    return private.call_native(site.builder, address.llvm, *zip(*given, strict=True))


def _parallel_loop() -> Source:
    @njit("i8(i8, i8, i8)", parallel=True, no_cfunc_wrapper=True, no_cpython_wrapper=True)
    def loop(work: int, workers: int, share: int) -> int:
        for worker in prange(workers):
            _start(work, types.int64(worker), share)
        return 0

    return Source([*loop.inspect_llvm().values()], private.native_name(loop), [])


@instruction(lambda share: types.int64 if share == _SHARE else None)
def _work_in_parallel(site: Site, share: Any) -> int:
    """Gives 0, or a fault of the loop itself."""
    builder, two = site.builder, (types.int64,) * 2
    loop, work = symbol_for("parallel", (), _parallel_loop), symbol_of(_work, two, types.int64)
    private.unit_of(site.context).calls |= {work: None, loop: None}
    places = (
        private.declare(builder.module, work, two),
        cgutils.alloca_once_value(builder, share.llvm),
    )
    work_at, share_at = (builder.ptrtoint(place, I64) for place in places)
    values = work_at, site.members(share)[0].llvm, share_at
    return private.call_native(builder, loop, (types.int64,) * 3, values)


def run_parallel(
    team: Buffer, workers: int, first: int, end: int, launch: Buffer, slots: Buffer
) -> int:
    """`run_serial` on `workers` of Numba's threads, or `BUSY` if another call has them.

    Numba's workqueue layer aborts the process on a second parallel region. `team` counts them in
    here, where no KeyboardInterrupt can come between taking and giving back.
    """
    memory = _allocate(workers * (launch[HEAD_WORDS + SCRATCH_BYTES] + ALIGNMENT) + ALIGNMENT)
    if length(memory) == 0:
        return OUT_OF_MEMORY
    shared, report = aligned(memory, memory), BUSY
    if fetch_add(team, USERS, 1) == 0:
        clear(shared, 0, workers * ALIGNMENT)
        flushing = swap_flushing(0)  # a thread that starts now would inherit it for good
        report = _work_in_parallel((workers, first, end - first, flushing, launch, slots, shared))
        swap_flushing(flushing)
        for other in range(workers):
            report = max(report, as_ints(shared)[other * _LINE + 1])
    fetch_add(team, USERS, -1)
    _free(memory)
    return report
