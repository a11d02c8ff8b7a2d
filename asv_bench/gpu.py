"""The timings of `card.py`: training steps beside PyTorch and cuDNN, at 8 times the batch.

Data is made and compared on the GPU. A row that fails is reported, and the rest go on.
"""

import argparse
import contextlib
import functools
import importlib
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import peers
import torch
from benchmarks.workloads import CONVOLUTION, GPU_BATCH_FACTOR, POOLING, TINY, Workload
from report import Line, print_table

MOST_COMPILERS = 14


class Table(NamedTuple):
    title: str
    rows: list
    peer: str
    dtype: str = "float32"
    tf32: bool = False


TABLES = [
    Table("Pooling step", POOLING, "PyTorch"),
    Table("float32 convolution step", CONVOLUTION, "cuDNN, TF32 off"),
    Table("float16 convolution step", CONVOLUTION, "cuDNN", "float16"),
    Table("TF32 convolution step", CONVOLUTION, "cuDNN, TF32 on", tf32=True),
    Table("Tiny steps, with the host's time", TINY, "PyTorch"),
]


class HostEvent:
    """Stands in for a CUDA event in a rehearsal."""

    def record(self):
        self.time = time.perf_counter()

    def synchronize(self):
        pass

    def elapsed_time(self, later):
        return 1e3 * (later.time - self.time)


def least_time(call, device, with_host=False, rounds=3, repeat=5):
    """Between two events. The calls queue up behind a long product, so Python is not timed."""
    event = (
        functools.partial(torch.cuda.Event, enable_timing=True) if device == "cuda" else HostEvent
    )
    side = 8192 if device == "cuda" and not with_host else 1
    delay, times = torch.ones((side, side), device=device), []
    for _ in range(rounds):
        start, end = event(), event()
        torch.mm(delay, delay)
        start.record()
        for _ in range(repeat):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3 / repeat)
    return min(times)


def workload(table, row, last, normal, batch_factor):
    work = Workload(row, last, batch_factor=1 if row in TINY else batch_factor, normal=normal)
    work.options |= {"algorithm": "tf32"} if table.tf32 else {}
    return work


def compile_step(device, table, row, last):
    emulator = device == "cpu" and importlib.import_module("tests.emulator")
    from numba import cuda

    with emulator.stubbed() if emulator else contextlib.nullcontext():
        unset = functools.partial(cuda.device_array, dtype=table.dtype)
        workload(table, row, last, unset, GPU_BATCH_FACTOR).step()


def measure(device, table, row, last):
    torch.manual_seed(0)
    normal = functools.partial(torch.randn, device=device, dtype=getattr(torch, table.dtype))
    work = workload(table, row, last, normal, GPU_BATCH_FACTOR if device == "cuda" else 1)
    theirs, bound = peers.pytorch(work, True), 1e-3 if table.dtype == "float32" else 1e-2
    with torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=table.tf32):
        for mine, other in zip(work.step(), peers.in_our_layout(work, theirs()), strict=True):
            mine, other = mine.double(), other.reshape(mine.shape).double()
            error = float((mine - other).norm() / other.norm())
            assert error < bound, f"the results differ by {error:.1e}"
        ours, peer = (least_time(call, device, row in TINY) for call in (work.step, theirs))
    if row not in POOLING:
        return Line(row.name, ours, peer, table.peer, None)
    halves = torch.zeros((2, work.bytes[True] // 2), dtype=torch.uint8, device=device)
    copying = least_time(lambda: halves[0].copy_(halves[1]), device)
    return Line(row.name, ours, peer, table.peer, copying / ours)


def processes(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


class Runner:
    """Measures in another process, which is replaced after a failure: a fault spoils a context."""

    def __init__(self, device):
        self.device, self.pool, self.failures = device, processes(1), 0

    def result(self, future, table, row, last):
        try:
            return future.result()
        except Exception as error:
            print(f"FAILED {table.title}, {row.name}, channels_last={last}: {error!r}")
            self.pool.shutdown()
            self.pool, self.failures = processes(1), self.failures + 1
            return None

    def compile(self, cases):
        """Fill the disk cache on many cores."""
        with processes(min(multiprocessing.cpu_count(), MOST_COMPILERS)) as pool:
            futures = [pool.submit(compile_step, self.device, *case) for case in cases]
        for future, case in zip(futures, cases, strict=True):
            self.result(future, *case)

    def line(self, *case):
        return self.result(self.pool.submit(measure, self.device, *case), *case)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", nargs="*", default=[])
    parser.add_argument("--emulator", action="store_true", help="compile there, and time the CPU")
    given = parser.parse_args()
    if not given.emulator and not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU")
    if unknown := {*given.rows} - {row.name for table in TABLES for row in table.rows}:
        sys.exit(f"no row is named {min(unknown)!r}")
    print("A rehearsal: these are CPU times." if given.emulator else torch.cuda.get_device_name())

    runner = Runner("cpu" if given.emulator else "cuda")
    for table in TABLES:  # one at a time, so that the first are whole if the time runs out
        rows = [row for row in table.rows if row.name in given.rows or not given.rows]
        runner.compile([(table, row, last) for row in rows for last in (False, True)])
        for layout, last in ("first", False), ("last", True):
            if lines := [*filter(None, (runner.line(table, row, last) for row in rows))]:
                print_table(f"{table.title}, channels-{layout}", lines)
    sys.exit(f"{runner.failures} rows failed" if runner.failures else 0)


if __name__ == "__main__":
    main()
