"""Programs that `test_threads` runs in processes of their own: `python -m ... NAME`."""

import hashlib
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUTarget
from numpy.random import default_rng  # loaded now: a fork during an import can hang the child

import numbapool as nbp
from numbapool._cpu.runtime import running


def digest(_=None):
    """A hash of results that are large enough for threads, from each kind of kernel."""
    rng, results = default_rng(0), hashlib.sha256()
    x, plane = rng.standard_normal((5, 32, 40, 40), "f4"), rng.standard_normal((700, 700), "f4")
    calls = [
        ("max_pool2d", x, 3, 2),
        ("max_pool2d", plane, 3, 1),
        ("avg_pool2d", plane, 9, 1),
        ("max_unpool2d", plane, rng.integers(0, 4 * plane.size, plane.shape), 2),
        ("conv2d", x, x[0, :, :9, :32].reshape(32, 32, 3, 3), x[0, :, 0, 0]),
        ("conv2d", x, x[0, :, :32, :1, None]),
        ("conv2d", plane, plane[:3, :3]),
    ]
    for name, *args in calls:
        y = getattr(nbp, name)(*args)
        gradients = getattr(nbp, f"{name}_backward")(y, *args)
        for array in y, *(gradients if isinstance(gradients, tuple) else [gradients]):
            results.update(b"" if array is None else array)
    return results.hexdigest()


def thread_counts():
    run, workers = running._run_tasks, set()
    running._run_tasks = lambda launch, count, *rest: (
        workers.add(count) or run(launch, count, *rest)
    )
    for count in 1, 2, 7:
        numba.set_num_threads(count)
        yield digest()
        assert max(workers) == count


def python_threads():
    with ThreadPoolExecutor(8) as pool:
        yield from pool.map(digest, range(16))


def in_children(method):
    with multiprocessing.get_context(method).Pool(2) as pool:
        return pool.map_async(digest, range(2)).get(120)


def children(method):
    return [digest(), *in_children(method), digest()]


def fork_during_a_first_call():
    """The calling thread is made to linger in the first of Numba's locks that it takes."""
    locks = global_compiler_lock._lock, vars(CPUTarget)["_toplevel_target_context"]._lock
    inside = threading.Event()

    def linger(frame, event, _):
        if not inside.is_set() and event == "call" and any(lock._is_owned() for lock in locks):
            inside.set()
            time.sleep(0.5)

    def busy():
        sys.setprofile(linger)
        return digest()

    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(busy)
        assert inside.wait(60)
        return [*in_children("fork"), result.result()]


def fork_while_another_thread_is_in_llvm():
    """Any thread may be, outside Numba's own lock: even a garbage collection frees LLVM objects."""
    inside = threading.Event()

    def busy():
        with ffi.lib._lock:
            inside.set()
            time.sleep(0.5)

    threading.Thread(target=busy).start()
    inside.wait()
    return in_children("fork")


PROGRAMS = {
    "once": lambda: [digest()],
    "thread counts": thread_counts,
    "Python threads": python_threads,
    "fork": lambda: children("fork"),
    "spawn": lambda: children("spawn"),
    "fork in a first call": fork_during_a_first_call,
    "fork in LLVM": fork_while_another_thread_is_in_llvm,
}

if __name__ == "__main__":
    print(*PROGRAMS[sys.argv[1]]())
