"""Kernels use the sectors that they move, and those on tensor cores meet no bank conflicts."""

import pytest

from asv_bench.benchmarks.workloads import CONVOLUTION, POOLING, named

from . import traffic
from .machine_code import code_of

layouts = pytest.mark.parametrize("last", [False, True], ids=["first", "last"])

# Where the loads stay under 70%, by row and `channels_last`. docs/gpu.md says why.
LEAST_LOADS = {
    ("LeNet", "conv", False): 0.65,
    ("LeNet", "conv", True): 0.65,
    ("Pyramid", "max_pool", False): 0.55,
    ("Global", "adaptive_avg_pool", False): 0.15,
    ("SegNet", "max_unpool", False): 0.4,
    ("SegNet", "max_unpool", True): 0.4,
}
LAYERS_LEAST_LOADS = {
    "Linear, 2x up": 0.2,
    "Cubic, 0.37x": 0.3,
    "Median 3x3": 0.45,
    "Mode 2x2": 0.45,
}


def check(traces, least_loads):
    uses = [use for use in traffic.main_uses(traces) if use.kind != "atomics"]
    assert uses
    assert [
        u for u in uses if not (least_loads if u.kind == "loads" else 0.7) <= u.share <= 1
    ] == []


@layouts
@pytest.mark.parametrize("row", CONVOLUTION + POOLING, ids=lambda r: f"{r.operation}-{r.name}")
def test_the_benchmarks_rows(row, last):
    check(traffic.step_traces(row, last), LEAST_LOADS.get((row.name, row.operation, last), 0.7))


@layouts
@pytest.mark.parametrize("name", traffic.LAYERS)
def test_norms_resizing_and_statistics(name, last):
    check(traffic.layer_traces(name, last), LAYERS_LEAST_LOADS.get(name, 0.69))


@layouts
@pytest.mark.parametrize("name", ["3x3 early", "3x3 middle", "Volume"])
@pytest.mark.parametrize(("dtype", "algorithm"), [("f2", "auto"), ("f4", "tf32")])
def test_tensor_cores(name, dtype, algorithm, last):
    traces = traffic.step_traces(named(CONVOLUTION, name), last, dtype, algorithm=algorithm)
    check(traces, 0.7)
    products = [(step, trace) for step, trace in traces if "tensor" in str(step)]
    assert len(products) == 3
    for step, trace in products:
        code = code_of(step.kernel)
        assert (trace.bank_conflicts, code.stack_bytes) == (0, 0)
        assert trace.stores.wanted >= 0.7 * trace.stores.moved > 0
        needed = {"HMMA", "LDGSTS", "LDS" if dtype == "f4" and step.kernel.flags[0] else "LDSM"}
        assert needed <= {opcode.partition(".")[0] for opcode in code.opcodes}
