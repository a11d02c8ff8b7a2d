"""Programs that `test_threads` runs in processes of their own: `python -m ... NAME`."""

import collections
import hashlib
import multiprocessing
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy.random  # noqa: F401  (loaded now: a fork during an import can hang the child)
from llvmlite.binding import ffi
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUTarget

from numbapool._cpu.runtime import program, running

from .. import census
from ..checks import as_list

# These only prepare or check small arrays, and have one task in the census's calls.
ONE_TASK = {
    *("write_number", "list_roots", "transform_filter"),
    *("find_outside", "pack_groups", "place_taps", "fill_rows", "fill_columns"),
}


def digest(_=None):
    """A hash of results that are large enough for threads, from every kernel."""
    results = hashlib.sha256()
    for function, args, options in census.calls():
        for array in as_list(function(*args, **options)):
            results.update(array)
    return results.hexdigest()


def thread_counts():
    """Here any launch of several tasks takes threads, however short it is."""
    run, workers = running._run_tasks, collections.defaultdict(set)

    def noted(launch, count, *rest):
        workers[launch.kernel].add(count)
        return run(launch, count, *rest)

    running._run_tasks, program._PARALLEL_CYCLES, program._SHORT_CYCLES = noted, -1, -1
    for count in 1, 2, 7:
        numba.set_num_threads(count)
        yield digest()
        assert max(map(max, workers.values())) == count
    census.assert_all({*workers})
    alone = {kernel.__name__ for kernel, counts in workers.items() if counts == {1}}
    assert alone <= ONE_TASK, alone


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
