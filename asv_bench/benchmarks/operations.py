"""Time and peak memory of each workload on the CPU."""

import numba

from .workloads import CONVOLUTION, PATHS, POOLING, SINGLE, TINY, Workload, named

LAYOUTS = ["first", "last"]


class _Step:
    param_names = ("row", "channels")

    def setup(self, name, channels, dtype="float32"):
        self.work = Workload(named(self.rows, name), channels == "last", dtype)
        self.saved = self.work.training_forward()[1]
        self.work.step()

    def time_forward(self, *_):
        self.work.forward()

    def time_backward(self, *_):
        self.work.backward(self.saved)

    peakmem_forward, peakmem_backward = time_forward, time_backward


class Pooling(_Step):
    rows = POOLING
    params = ([row.name for row in rows], LAYOUTS)


class Convolution(_Step):
    rows = CONVOLUTION
    params = ([row.name for row in rows], LAYOUTS)


class Paths:
    """A row for each path that the workloads above leave out, and float64."""

    rows = PATHS
    params, param_names = ([row.name for row in rows], ["float32", "float64"]), ("row", "dtype")

    def setup(self, name, dtype):
        self.work = Workload(named(self.rows, name), dtype=dtype)
        self.work.step()

    def time_step(self, *_):
        self.work.step()


class Threads:
    """One image or one plane."""

    params, param_names = ([row.name for row in SINGLE], [1, 2]), ("row", "threads")

    def setup(self, name, threads):
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        self.work = Workload(named(SINGLE, name))
        self.work.step()

    def time_step(self, *_):
        self.work.step()


class Tiny:
    params, param_names = [row.name for row in TINY], ("row",)

    def setup(self, name):
        self.work = Workload(named(TINY, name))

    def time_call(self, _):
        self.work.forward()
