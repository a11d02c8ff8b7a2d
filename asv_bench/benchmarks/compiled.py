"""A training step of six calls on tiny arrays, inside a caller's `@njit`."""

import time

import numpy as np
from numba import njit

import numbapool as nbp

ARRAYS = [np.random.default_rng(0).random(s, "f4") for s in [(1, 4, 8, 8), (4, 4, 3, 3), 4]]


def step(x, weight, bias):
    features = nbp.conv2d(x, weight, bias, padding=1)
    pooled, indices = nbp.max_pool2d(features, 2, return_indices=True)
    y = nbp.avg_pool2d(pooled, 2)
    grad = nbp.avg_pool2d_backward(y, pooled.shape, 2)
    grad = nbp.max_pool2d_backward(grad, features.shape, 2, indices=indices)
    return nbp.conv2d_backward(grad, x, weight, bias, padding=1)


def compiled_step():
    """The step, and the seconds that its first call took once the kernels were loaded."""
    step(*ARRAYS)
    began, function = time.perf_counter(), njit(step)
    function(*ARRAYS)
    return function, time.perf_counter() - began


class Compiled:
    def setup(self):
        self.step, self.seconds = compiled_step()

    def time_step(self):
        self.step(*ARRAYS)

    def track_compiling(self):
        return self.seconds

    track_compiling.unit = "seconds"
