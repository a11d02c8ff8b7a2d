"""The workloads on a GPU, at 8 times the batch. They are skipped without one."""

import numpy as np
from asv_runner.benchmarks.mark import SkipNotImplemented
from numba import cuda

from .workloads import CONVOLUTION, GPU_BATCH_FACTOR, POOLING, Workload, named


def normal(shape):
    return cuda.to_device(np.random.default_rng(0).standard_normal(shape, np.float32))


def _benchmark(rows):
    class Step:
        params, param_names = ([row.name for row in rows], ["first", "last"]), ("row", "channels")

        def setup(self, name, channels):
            if not cuda.is_available():
                raise SkipNotImplemented("there is no GPU")
            row, last = named(rows, name), channels == "last"
            self.work = Workload(row, last, batch_factor=GPU_BATCH_FACTOR, normal=normal)
            self.time_step()

        def time_step(self, *_):
            self.work.step()
            cuda.synchronize()

    return Step


class GpuPooling(_benchmark(POOLING)):
    pass


class GpuConvolution(_benchmark(CONVOLUTION)):
    pass
