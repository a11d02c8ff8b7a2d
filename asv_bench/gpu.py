"""Time training steps on a GPU beside PyTorch, at 8 times the batch, in under five minutes.

    python asv_bench/gpu.py [--rows NAME ...] [--device cpu]

Data is made and compared on the GPU. A row that fails is reported, and the rest go on.
`--device cpu` only rehearses this script.
"""

import argparse
import functools
import itertools
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import peers
import torch
from benchmarks.workloads import CONVOLUTION, GPU_BATCH_FACTOR, POOLING, TINY, Workload
from report import Line, print_table

import numbapool

SECONDS = 280
MOST_COMPILERS = 12
TABLES = {"Pooling step": POOLING, "float32 convolution step": CONVOLUTION}


def least_time(call, device, rounds=3, repeat=5):
    wait, times = torch.get_device_module(device).synchronize, []
    for _ in range(rounds + 1):
        wait()
        began = time.perf_counter()
        for _ in range(repeat):
            call()
        wait()
        times.append((time.perf_counter() - began) / repeat)
    return min(times)


def workload(device, row, last, batch_factor=GPU_BATCH_FACTOR):
    torch.manual_seed(0)
    normal = functools.partial(torch.randn, device=device)
    return Workload(row, last, batch_factor=batch_factor, normal=normal)


def cudnn(tf32):
    return torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=tf32)


def compile_step(device, row, last):
    workload(device, row, last).step()


def step(device, row, last):
    """A line against each peer."""
    work = workload(device, row, last)
    theirs = peers.pytorch(work, True)
    with cudnn(False):
        for mine, other in zip(work.step(), peers.in_our_layout(work, theirs()), strict=True):
            error = float((mine - other.reshape(mine.shape)).norm() / other.norm())
            assert error < 1e-3, f"the results differ by {error:.1e}"
    ours = least_time(work.step, device)
    if not row.filters:
        halves = torch.zeros((2, work.bytes[True] // 2), dtype=torch.uint8, device=device)
        share = least_time(lambda: halves[0].copy_(halves[1]), device) / ours
        return [Line(row.name, ours, least_time(theirs, device), "PyTorch", share)]
    lines = []
    for tf32, peer in (False, "cuDNN, TF32 off"), (True, "cuDNN, TF32 on"):
        with cudnn(tf32):
            lines.append(Line(row.name, ours, least_time(theirs, device), peer, None))
    return lines


def tiny(device, row, last):
    work = workload(device, row, last, 1)
    times = (
        least_time(call, device, 3, 500) for call in (work.forward, peers.pytorch(work, False))
    )
    return [Line(row.name, *times, "PyTorch", None)]


def processes(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


class Runner:
    """Measures in another process, which is replaced after a failure: a fault spoils a context."""

    def __init__(self, device):
        self.device, self.pool, self.failures = device, processes(1), 0
        self.deadline = time.monotonic() + SECONDS

    def compile(self, cases):
        """Fill the disk cache on many cores. What fails here fails again when it is measured."""
        with processes(min(multiprocessing.cpu_count(), MOST_COMPILERS)) as pool:
            for case in cases:
                pool.submit(compile_step, self.device, *case)

    def lines(self, measure, row, last):
        try:
            if time.monotonic() > self.deadline:
                raise TimeoutError("no time is left; name it with --rows")
            return self.pool.submit(measure, self.device, row, last).result()
        except Exception as error:
            print(f"FAILED {row.name}, channels_last={last}: {error!r}", flush=True)
            self.pool.shutdown()
            self.pool, self.failures = processes(1), self.failures + 1
            return []

    def report(self, title, measure, rows, last):
        lines = [line for row in rows for line in self.lines(measure, row, last)]
        for peer in dict.fromkeys(line.peer for line in lines):
            print_table(f"{title}, against {peer}", [line for line in lines if line.peer == peer])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", nargs="+", help="only the rows of these names")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    given = parser.parse_args()
    numbapool.show_config()
    if not torch.get_device_module(given.device).is_available():
        sys.exit("PyTorch sees no GPU")

    def chosen(rows):
        return [row for row in rows if not given.rows or row.name in given.rows]

    runner = Runner(given.device)
    runner.compile(itertools.product(chosen(POOLING + CONVOLUTION), (False, True)))
    for (title, rows), layout in itertools.product(TABLES.items(), ("first", "last")):
        runner.report(f"{title}, channels-{layout}", step, chosen(rows), layout == "last")
    runner.report("Tiny calls", tiny, chosen(TINY), False)
    sys.exit(f"{runner.failures} rows failed" if runner.failures else 0)


if __name__ == "__main__":
    main()
