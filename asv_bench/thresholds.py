"""Measure the CPU planners' thresholds: `python asv_bench/thresholds.py [NAME ...]`.

Each is halved and doubled, and a few of the calls whose plans then change are timed both ways.
"""

import contextlib
import math
import statistics
import sys
import time
from unittest import mock

import numpy as np
from benchmarks import sweep
from benchmarks.workloads import Workload

import numbapool as nbp
from numbapool._dispatch.functions import bind
from numbapool._dispatch.outlines import checked
from numbapool._dispatch.plans import Plan

# Only planners read these, so no kernel has to be compiled anew. Accuracy does not depend on them.
NAMES = """
    STAGE_BYTES SUMS_BYTES STENCIL_BYTES NEAR_BYTES WINOGRAD_TILES DEPTHWISE_BYTES POOL_BOX_BYTES
    POOL_ROW_BYTES SLIDE_OVERLAP LEAST_TASKS _MOST_KEPT _FEW_PHASES _WHOLE_BYTES _BLOCK_BYTES
    _GRADIENT_BLOCK_BYTES _SMALL_PLANE _MANY_TAPS _PLANE_BYTES _LONG_ROW _MOST_FILTERS _LEAST_CYCLES
    _LEAST_TAPS _LINE_BYTES _MOST_GROUP _TASK_ROWS _LEAST_PLANE _WIDE_ROW _MOST_REREADS
    _MOST_REPEATS _INDEXED_BOX_MERGES _SLIDE_MERGES _MOST_DIRECT_TAPS _BOX_BYTES _LEAST_LINES
    _PANELS_BYTES _LEFT_BYTES _WEIGHT_TASKS
""".split()  # noqa: SIM905
MODULES = [module for name, module in sys.modules.items() if name.startswith("numbapool._cpu")]
MOST_TIMED = 6


def calls():
    for row, last in sweep.draw("conv", 70, 1) + sweep.draw("pool", 40, 1):
        work = Workload(row, last)
        name = f"{row.operation}{len(row.shape) - 2}d"
        yield getattr(nbp, name), work.args, work.options
        yield getattr(nbp, f"{name}_backward"), [work.grad, *work.args], work.options
    image = np.random.default_rng(0).random((1500, 1500), "f4")
    for side in 3, 5, 7, 9, 15, 31:
        yield nbp.conv2d, [image, image[:side, :side].copy()], {}
        for stride in 1, 2:
            yield nbp.avg_pool2d, [image, side, stride], {}


@contextlib.contextmanager
def scaled(name, factor):
    with contextlib.ExitStack() as stack:
        for module in (module for module in MODULES if hasattr(module, name)):
            value = getattr(module, name)
            stack.enter_context(mock.patch.object(module, name, type(value)(value * factor)))
        yield


def planned(function, args, options):
    """What it launches, and a function that runs that."""
    operation, arguments = bind("planned", function, args, options)
    plan = Plan(checked(operation, arguments))

    def run():
        arrays = [arguments[key] for key in plan.call.arrays]
        arrays += [np.empty(*result) for result in plan.call.results if result]
        began = time.perf_counter()
        plan.run(nbp._cpu.arrays, tuple(arrays))
        return time.perf_counter() - began

    return [(step.kernel, step.job, step.plan) for step in plan.program.launches], run


def main():
    every = [(call, *planned(*call)) for call in calls()]
    print("Time with the changed value over that with the present one: mean (calls)")
    for name in sys.argv[1:] or NAMES:
        cells = []
        for factor in 0.5, 2:
            with scaled(name, factor):
                others = [(own, run, *planned(*call)) for call, own, run in every]
            pairs = [(run, other) for own, run, theirs, other in others if own != theirs]
            ratios = []
            for pair in pairs[:: max(math.ceil(len(pairs) / MOST_TIMED), 1)]:
                present, changed = map(min, *([run() for run in pair] for _ in range(8)))
                ratios.append(changed / present)
            mean = f"{statistics.geometric_mean(ratios):.2f}" if ratios else "none"
            cells.append(f"times {factor}: {mean} ({len(ratios)})")
        print(f"{name:24}", *cells, sep="   ", flush=True)


if __name__ == "__main__":
    main()
