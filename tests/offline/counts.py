"""Count what stands in for speed on sm_90: `python -m tests.offline.counts`.

The rows are the benchmark's, in float32, at the batch that it gives a GPU.
"""

import functools
import math
import timeit

from .. import emulator  # isort: skip
from numba import cuda

import numbapool as nbp
from asv_bench.benchmarks.workloads import (
    CONVOLUTION,
    GPU_BATCH_FACTOR,
    POOLING,
    TINY,
    Row,
    Workload,
)
from numbapool._cuda.convolve import gemm, stencil
from numbapool._cuda.sizes import THREADS

from ..plans import unmade
from .machine_code import code_of, launches_of, sum_of

STENCILS = [row for row in CONVOLUTION if "groups" in row.options]
PRODUCTS = [row for row in CONVOLUTION if row not in STENCILS]
SMALL_WINDOWS = [
    row
    for row in POOLING
    if row.options.get("kernel_size") in (2, 3) and "unpool" not in row.operation
]

# Shapes that cost more than the benchmark's. They are printed, but held to no bound.
DEPTHWISE, PADDED = {"padding": 1, "groups": 144}, {"kernel_size": 3, "padding": 1}
OTHER_STENCILS = [
    Row("Depthwise, stride 2", "conv", (16, 144, 56, 56), DEPTHWISE | {"stride": 2}, 144, 3),
    Row("Depthwise, 1-D", "conv", (16, 144, 4000), DEPTHWISE, 144, 3),
]
OTHER_WINDOWS = [
    Row("Max, 3x3 at stride 3", "max_pool", (16, 64, 56, 56), PADDED),
    Row("Max, 3x3x3 at stride 2", "max_pool", (2, 32, 32, 32, 32), PADDED | {"stride": 2}),
    Row(
        "Inception avg, padding not counted",
        "avg_pool",
        (16, 192, 28, 28),
        PADDED | {"stride": 1, "count_include_pad": False},
    ),
]


def calls_of(row, last):
    """For each direction: the launches, and the sizes of the input, the result and a filter."""
    name, (batch, channels, *sizes) = f"{row.operation}{row.rank}d", row.shape
    shape = (*sizes, channels) if last else (channels, *sizes)
    args = [unmade(batch * GPU_BATCH_FACTOR, *shape)]
    options = row.options | {"channels_last": last}
    if row.filters:
        lead = row.filters, channels // options.get("groups", 1)
        args.append(unmade(*lead[:: -1 if "transpose" in name else 1], *[row.kernel] * row.rank))
    y = nbp.output_shape(getattr(nbp, name), *args, **options)
    extra = {"": {}, "_backward_input": {}, "_backward_weight": {}}
    if not row.filters:
        extra = {"": {}, "_backward": {}}
    if row.operation == "max_pool":
        extra = {"": {"return_indices": True}, "_backward": {"indices": unmade(*y, dtype="i8")}}
    for suffix, more in extra.items():
        grad, function = [unmade(*y)] * bool(suffix), getattr(nbp, name + suffix)
        sizes = map(math.prod, (args[0].shape, y, args[-1].shape[1:]))
        yield launches_of(function, *grad, *args, **options, **more), *sizes


def of_module(launches, module):
    return [step for step in launches if step.kernel.factory.__module__ == module.__name__]


def products(row, last):
    """For each direction that is a matrix product, its kernel's code."""
    steps = (of_module(launches, gemm) for launches, *_ in calls_of(row, last))
    return [code_of(found[0].kernel) if found else None for found in steps]


def share_of_fmas(code):
    return code.hottest_loop()["FFMA"] / sum_of(code.hottest_loop())


def instructions_an_fma(row, last):
    """Of whole threads. The sum of a weight gradient's parts is left out."""
    return [
        sum(
            s.blocks * THREADS * code_of(s.kernel).executed(s.plan.trips)
            for s in of_module(steps, stencil)
        )
        / (results * depth)
        for steps, _, results, depth in calls_of(row, last)
    ]


def _on_finite_cells(kernel):
    """The instructions of a thread. One that mends a mean leaves as soon as it has seen it."""
    code = code_of(kernel)
    if kernel.factory.__module__.endswith("overflow"):
        return code.opcodes.index("EXIT", code.opcodes.index("LDG.E")) + 1
    assert not code.loops
    return code.executed(1)


def instructions_a_result(row, last):
    counts = []
    for backward, (steps, cells, results, _) in enumerate(calls_of(row, last)):
        total = sum(step.blocks * THREADS * _on_finite_cells(step.kernel) for step in steps)
        counts.append(total / (cells if backward else results))
    return counts


def host_microseconds(call):
    """With its launches."""
    with emulator.stubbed():
        with emulator.watched() as events:
            call()
        return f"{min(timeit.repeat(call, number=100, repeat=300)) / 100e-6:.0f} ({len(events)})"


def host_times(row):
    """Forward and backward, each into new Numba arrays and into `out`."""
    work = Workload(row, normal=lambda shape: cuda.device_array(shape, "f4"))
    name = f"{row.operation}{row.rank}d"
    for suffix, args in ("", work.args), ("_backward", [work.grad, *work.args]):
        call = functools.partial(getattr(nbp, name + suffix), *args, **work.options)
        yield host_microseconds(call)
        yield host_microseconds(functools.partial(call, out=call()))


def print_table(title, rows, measure):
    print(f"\n| {title} | Channels-first | Channels-last |\n|---|--:|--:|")
    for row in rows:
        print(
            f"| {row.name} | {', '.join(measure(row, False))} | {', '.join(measure(row, True))} |"
        )


def main():
    print_table(
        "FMAs in the main loop",
        PRODUCTS,
        lambda *key: [f"{share_of_fmas(code):.0%}" if code else "-" for code in products(*key)],
    )
    print_table(
        "Instructions an FMA",
        STENCILS + OTHER_STENCILS,
        lambda *key: map("{:.1f}".format, instructions_an_fma(*key)),
    )
    print_table(
        "Instructions a result",
        SMALL_WINDOWS + OTHER_WINDOWS,
        lambda *key: map("{:.0f}".format, instructions_a_result(*key)),
    )
    print("\n| Host time, us (launches) | Forward | With `out` | Backward | With `out` |")
    print("|---|--:|--:|--:|--:|")
    for row in TINY:
        print(f"| {row.name} | {' | '.join(host_times(row))} |")


if __name__ == "__main__":
    main()
