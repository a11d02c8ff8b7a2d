"""Programs that `test_threads` runs in processes of their own: `python -m ... NAME`."""

import hashlib
import multiprocessing
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import numbapool as nbp
from numbapool._cpu import launch


def digest(_=None):
    """A hash of results that are large enough for threads, from each kind of kernel."""
    rng, results = np.random.default_rng(0), hashlib.sha256()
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
    loop, workers = launch.task_loop, set()

    def spy(parallel):
        return lambda *args: workers.add(args[0] if parallel else 1) or loop(parallel)(*args)

    launch.task_loop = spy
    for count in 1, 2, 7:
        numba.set_num_threads(count)
        yield digest()
        assert max(workers) == count


def python_threads():
    with ThreadPoolExecutor(8) as pool:
        yield from pool.map(digest, range(16))


def children(method):
    yield digest()
    with multiprocessing.get_context(method).Pool(2) as pool:
        yield from pool.map_async(digest, range(2)).get(300)
    yield digest()


def fork_while_another_thread_computes():
    nbp.min_pool1d([1.0], 1)
    with ThreadPoolExecutor(1) as pool:
        busy = pool.map(digest, range(10))  # it is loading kernels when the fork comes
        time.sleep(0.03)
        with multiprocessing.get_context("fork").Pool(2) as processes:
            yield from processes.map_async(digest, range(2)).get(300)
        yield from busy


PROGRAMS = {
    "once": lambda: [digest()],
    "thread counts": thread_counts,
    "Python threads": python_threads,
    "fork": lambda: children("fork"),
    "spawn": lambda: children("spawn"),
    "fork while busy": fork_while_another_thread_computes,
}

if __name__ == "__main__":
    print(*PROGRAMS[sys.argv[1]]())
