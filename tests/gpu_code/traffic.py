"""How well the benchmark's rows use memory on sm_90, from traces of each launch's first blocks.

Global memory moves in sectors of 32 bytes. *Sector use* is the share of those bytes that a warp's
instruction asked for, with no credit for what a cache might keep for a later one.
"""

import functools
import math
from typing import NamedTuple

from .. import emulator  # isort: skip
import numpy as np
from numba import cuda

import numbapool as nbp
from asv_bench.benchmarks.workloads import GPU_BATCH_FACTOR, Workload

KINDS = "loads", "stores", "atomics"
RANDOM_CELLS = 2**20  # more than a trace reads

# A forward function, its channels-first input, and its options
LAYERS = {
    "Batch norm": ("batch_norm2d", (128, 64, 56, 56), {"clip": (0, None)}),
    "Group norm": ("group_norm2d", (128, 64, 56, 56), {"num_groups": 8}),
    "Linear, 2x up": ("interpolate2d", (64, 64, 56, 56), {"scale_factor": 2, "mode": "linear"}),
    "Cubic, 0.37x": ("interpolate2d", (8, 3, 2048, 2048), {"scale_factor": 0.37, "mode": "cubic"}),
    "Median 3x3": ("median_pool2d", (8, 3, 2048, 2048), {"kernel_size": 3, "stride": 1}),
    "Mode 2x2": ("mode_pool2d", (8, 3, 2048, 2048), {"kernel_size": 2}),
    "Variance 7x7": ("var_pool2d", (8, 3, 2048, 2048), {"kernel_size": 7, "stride": 1}),
}


class Use(NamedTuple):
    kernel: str
    kind: str
    share: float


def normal(shape, dtype="f4"):
    array = cuda.device_array(math.prod(shape), dtype)
    start = np.random.default_rng(0).standard_normal(min(array.size, RANDOM_CELLS), "f4")
    array[: start.size].copy_to_device(start.astype(dtype))
    return array.reshape(shape)


def step_traces(row, last, dtype="f4", **options):
    """Of a training step, at the batch that the benchmark gives a GPU."""
    with emulator.traced(4 * RANDOM_CELLS if row.operation.startswith("max") else 1):
        arrays = functools.partial(normal, dtype=dtype)
        work = Workload(row, last, batch_factor=GPU_BATCH_FACTOR, normal=arrays)
        work.options |= options
        saved = work.training_forward()[1]  # a longer trace, so that later ones find true indices
    with emulator.traced() as traces:
        work.training_forward(), work.backward(saved)
    return traces


def layer_traces(name, last):
    function, (batch, channels, *sizes), options = LAYERS[name]
    options = options | {"channels_last": last}
    with emulator.traced() as traces:
        x = normal((batch, *sizes, channels) if last else (batch, channels, *sizes))
        y = getattr(nbp, function)(x, **options)
        if not function.endswith("pool2d"):
            getattr(nbp, f"{function}_backward")(normal(y.shape), x, **options)
    return traces


def _name(launch):
    factory = launch.kernel.factory
    return f"{factory.__module__.rpartition('.')[2]}.{factory.__name__}"


def main_uses(traces):
    """Each kind of access that is a tenth of its launch's traffic, if that is 1% of the call's."""
    totals = [
        sum(getattr(t, kind).moved for kind in KINDS) * s.blocks / t.blocks for s, t in traces
    ]
    return [
        Use(_name(launch), kind, traffic.wanted / traffic.moved)
        for (launch, trace), total in zip(traces, totals, strict=True)
        for kind in KINDS
        if total > sum(totals) / 100
        and (traffic := getattr(trace, kind)).moved * launch.blocks / trace.blocks > total / 10
    ]


def least_use(traces, *kinds):
    return min((use.share for use in main_uses(traces) if use.kind in kinds), default=None)
