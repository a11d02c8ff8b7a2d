"""Make Numba's CUDA simulator strict, and quick.

A block's threads take turns, from one barrier to the next. Every access is logged, so that these
fail here as they might on a GPU: an index outside an array, negative ones too; a cell that one
thread writes plainly and another touches, with no barrier between; shared memory that is read
before it is written; and a barrier that some threads miss.
"""

import contextlib
import sys
import threading
from unittest import mock

import numpy as np
from numba.cuda.simulator import kernel, kernelapi

READ, WRITE, ATOMIC = "read", "write", "atomic"


class Hazard(AssertionError):
    pass


class Log:
    """Who touched each address: in global memory since the launch, in shared since a barrier."""

    def __init__(self):
        self.launch, self.phase, self.shared, self.atomics = {}, {}, {}, 0
        self.thread, self.in_atomic = None, False

    def record(self, touches, address, kind):
        for other_kind, threads in touches.setdefault(address, {}).items():
            if (kind == WRITE or kind != other_kind) and (
                len(threads) > 1 or self.thread not in threads
            ):
                raise Hazard(
                    f"race: a {kind} by thread {self.thread} after a {other_kind} by another"
                )
        threads = touches[address].setdefault(kind, set())
        if len(threads) < 2:
            threads.add(self.thread)


class Memory:
    """A flat array, as a kernel sees it."""

    def __init__(self, log, array, is_shared=False):
        self.log, self.array, self.address = log, array, array.ctypes.data
        self.written = set() if is_shared else None

    def _touch(self, index, kind):
        if not 0 <= index < len(self.array):
            raise Hazard(f"index {index} is outside an array of {len(self.array)}")
        log, address = self.log, self.address + int(index) * self.array.itemsize
        log.record(
            log.launch if self.written is None else log.phase,
            address,
            ATOMIC if log.in_atomic else kind,
        )

    def __getitem__(self, index):
        self._touch(index, READ)
        if self.written is not None and index not in self.written:
            raise Hazard(f"shared memory is read at {index} before it is written")
        return self.array[index]

    def __setitem__(self, index, value):
        self._touch(index, WRITE)
        if self.written is not None:
            self.written.add(index)
        self.array[index] = value


def _become(log, block, number):
    thread = threading.current_thread()
    thread.blockIdx, thread.threadIdx = kernelapi.Dim3(*block), kernelapi.Dim3(number, 0, 0)
    log.thread = block[0], number


class Worker(threading.Thread):
    """A CUDA thread that may stop at barriers. It runs only while `step` waits for it."""

    def __init__(self, log, block, number, body):
        super().__init__(daemon=True)
        self.log, self.identity, self.body = log, (block, number), body
        self.go, self.paused = threading.Semaphore(0), threading.Semaphore(0)
        self.done, self.error = False, None
        self.start()

    def _resume(self):
        self.go.acquire()
        _become(self.log, *self.identity)

    def run(self):
        self._resume()
        try:
            with np.errstate(all="ignore"):
                self.body()
        except Exception as error:
            self.error = error
        self.done = True
        self.paused.release()

    def syncthreads(self):
        self.paused.release()
        self._resume()

    def step(self):
        self.go.release()
        self.paused.acquire()
        if self.error:
            raise self.error


@contextlib.contextmanager
def strict():
    log = Log()

    def run_block(manager, block, plan, *arrays):
        if block == (0, 0, 0):
            log.launch = {}
        log.phase, log.shared = {}, {}
        args = plan, *(Memory(log, array._item._ary) for array in arrays)
        threads = range(manager._block_dim[0])
        if "shared" not in manager._f.__code__.co_names:
            for number in threads:
                _become(log, block, number)
                manager._f(*args)
            return
        workers = [Worker(log, block, number, lambda: manager._f(*args)) for number in threads]
        while not any(worker.done for worker in workers):
            log.phase = {}
            for worker in workers:
                worker.step()
        if not all(worker.done for worker in workers):
            raise Hazard("some threads of a block missed a barrier")

    def shared_array(_, size, dtype, alignment=None):
        line = sys._getframe(1).f_lineno
        return log.shared.setdefault(line, Memory(log, np.empty(size, dtype), is_shared=True))

    def atomically(operation):
        def apply(*args):
            log.in_atomic, log.atomics = True, log.atomics + 1
            try:
                return operation(*args)
            finally:
                log.in_atomic = False

        return apply

    atomic = kernelapi.FakeCUDAAtomic
    with (
        mock.patch.object(kernel.BlockManager, "run", run_block),
        mock.patch.object(kernelapi.FakeCUDAShared, "array", shared_array),
        mock.patch.multiple(atomic, add=atomically(atomic.add), max=atomically(atomic.max)),
    ):
        yield log
