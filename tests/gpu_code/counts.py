"""Count what stands in for speed: `python -m tests.gpu_code.counts > docs/gpu-counts.md`."""

import functools
import math
import timeit

from .. import emulator  # isort: skip
from llvmlite.binding import get_host_cpu_name
from numba import cuda

import numbapool as nbp
from asv_bench.benchmarks.workloads import (
    CONVOLUTION,
    GPU_BATCH_FACTOR,
    POOLING,
    TINY,
    Row,
    Workload,
    conv_row,
)
from numbapool._cuda.convolve import gemm, tensor
from numbapool._cuda.convolve.stencil import kernels as stencil
from numbapool._cuda.sizes import THREADS
from numbapool._geometry.rounding import round_up

from ..plans import unmade
from . import traffic
from .machine_code import code_of, launches_of, sum_of

STENCILS = [row for row in CONVOLUTION if "groups" in row.options]
PRODUCTS = [row for row in CONVOLUTION if row not in STENCILS]
SMALL_WINDOWS = [
    row
    for row in POOLING
    if row.options.get("kernel_size") in (2, 3) and "unpool" not in row.operation
]

DEEP = conv_row("512 to 512, 3x3, on one 7x7 image", (1, 512, 7, 7), 512, 3, padding=1)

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


def calls_of(row, last, dtype="f4", batch_factor=GPU_BATCH_FACTOR, **more_options):
    """For each direction: the launches, and the sizes of the input, the result and a filter."""
    name, (batch, channels, *sizes) = f"{row.operation}{row.rank}d", row.shape
    shape = (*sizes, channels) if last else (channels, *sizes)
    array = functools.partial(unmade, dtype=dtype)
    args = [array(batch * batch_factor, *shape)]
    options = row.options | {"channels_last": last} | more_options
    if row.filters:
        lead = row.filters, channels // options.get("groups", 1)
        args.append(array(*lead[:: -1 if "transpose" in name else 1], *[row.kernel] * row.rank))
    y = nbp.output_shape(getattr(nbp, name), *args, **options)
    extra = {"": {}, "_backward_input": {}, "_backward_weight": {}}
    if not row.filters:
        extra = {"": {}, "_backward": {}}
    if row.operation == "max_pool":
        extra = {"": {"return_indices": True}, "_backward": {"indices": unmade(*y, dtype="i8")}}
    for suffix, more in extra.items():
        grad, function = [array(*y)] * bool(suffix), getattr(nbp, name + suffix)
        sizes = map(math.prod, (args[0].shape, y, args[-1].shape[1:]))
        yield launches_of(function, *grad, *args, **options, **more), *sizes


def of_module(launches, module):
    return [step for step in launches if step.kernel.factory.__module__ == module.__name__]


def products(row, last, module=gemm, **how):
    """For each direction, the first launch of that matrix product, if it has one."""
    steps = (of_module(launches, module) for launches, *_ in calls_of(row, last, **how))
    return [found[0] if found else None for found in steps]


def useful_rows(row, last, module=gemm, **how):
    """Of the weight gradient's tiles. Channels that only fill up a run are of no use."""
    step = products(row, last, module, **how)[2]
    height = step.kernel.flags[1].size[0]
    return math.prod(row.weight_shape[1:]) / round_up(step.plan.rows, height)


def share_of_fmas(step):
    loop = code_of(step.kernel).hottest_loop()
    return loop["FFMA"] / sum_of(loop)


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
    assert len(code.loops) == ("atom.global.cas" in code.ptx)  # which only tiny terms enter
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


def print_table(heading, title, rows, measure):
    print(f"\n## {heading}\n\n| {title} | Channels-first | Channels-last |\n|---|--:|--:|")
    for row in rows:
        first, last = (", ".join(measure(row, last)) for last in (False, True))
        print(f"| {getattr(row, 'name', row)} | {first} | {last} |", flush=True)


def percent(share):
    return "-" if share is None else f"{share:.0%}"


def least_uses(traces):
    return [percent(traffic.least_use(traces, kind)) for kind in ("loads", "stores")]


def main():
    print("# GPU counts\n\n`python -m tests.gpu_code.counts` writes this page, without a GPU.")
    print("The rows are the benchmark's, for sm_90, in float32 unless a table says otherwise.")
    print("[GPU](gpu.md#what-the-counts-show) explains them.")
    sectors, traced = "Least use of a kernel: loads, stores", traffic.step_traces
    directions = "Forward, input gradient, weight gradient"
    for heading, rows in ("convolution", CONVOLUTION), ("pooling", POOLING):
        print_table(f"Sectors, {heading}", sectors, rows, lambda *k: least_uses(traced(*k)))
    print_table(
        "Sectors, float16 convolution",
        sectors,
        CONVOLUTION,
        lambda *k: least_uses(traced(*k, "f2")),
    )
    print_table(
        "Sectors, other operations",
        sectors,
        traffic.LAYERS,
        lambda *key: least_uses(traffic.layer_traces(*key)),
    )
    print_table(
        "Useful rows in the weight gradient's tiles",
        "float32, float16",
        PRODUCTS,
        lambda *key: map(percent, (useful_rows(*key), useful_rows(*key, tensor, dtype="f2"))),
    )
    print_table(
        "Blocks of a deep layer",
        directions,
        [DEEP],
        lambda *key: [str(step.blocks) for step in products(*key, batch_factor=1)],
    )
    print_table(
        "Multiply-adds in a matrix product's main loop",
        directions,
        PRODUCTS,
        lambda *key: [percent(step and share_of_fmas(step)) for step in products(*key)],
    )
    print_table(
        "A stencil's instructions for each multiply-add",
        directions,
        STENCILS + OTHER_STENCILS,
        lambda *key: map("{:.1f}".format, instructions_an_fma(*key)),
    )
    print_table(
        "Pooling's instructions for each cell that it writes",
        "Forward, backward",
        SMALL_WINDOWS + OTHER_WINDOWS,
        lambda *key: map("{:.0f}".format, instructions_a_result(*key)),
    )
    print(f"\n## The host's time\n\nWith kernels stubbed out, on one `{get_host_cpu_name()}` core.")
    print("\n| Microseconds (launches) | Forward | With `out` | Backward | With `out` |")
    print("|---|--:|--:|--:|--:|")
    for row in TINY:
        print(f"| {row.name} | {' | '.join(host_times(row))} |")


if __name__ == "__main__":
    main()
