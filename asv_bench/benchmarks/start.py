"""A first training step in a new process, import included."""

import os
import subprocess
import sys
import tempfile
import time

FIRST_STEP = """
import numpy as np, numbapool as nbp
x, weight, bias = np.ones((16, 32, 28, 28), "f4"), np.ones((32, 32, 3, 3), "f4"), np.ones(32, "f4")
features = nbp.conv2d(x, weight, bias, padding=1)
y, indices = nbp.max_pool2d(features, 2, return_indices=True)
grad = nbp.max_pool2d_backward(y, features.shape, 2, indices=indices)
nbp.conv2d_backward(grad, x, weight, bias, padding=1)
"""


def seconds_of(program, **environment):
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], env=os.environ | environment, check=True)
    return time.perf_counter() - began


class Start:
    unit = "seconds"

    def track_import(self):
        return min(seconds_of("import numbapool") for _ in range(3))

    def track_cold(self):
        with tempfile.TemporaryDirectory() as empty:
            return seconds_of(FIRST_STEP, NUMBA_CACHE_DIR=empty)

    def track_warm(self):
        return min(seconds_of(FIRST_STEP) for _ in range(4))
