"""Check the CUDA backend on a GPU: versions, the shared tests on each kind of array, and timings.

    python asv_bench/gpu.py [--kinds numba cupy torch]

Steps are timed with events at 8 times the batch, beside PyTorch with `cudnn.benchmark` on and TF32
off. A ratio is PyTorch's time over ours.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import peers
import torch
from benchmarks.workloads import CONVOLUTION, GPU_BATCH_FACTOR, POOLING, TINY, Workload
from report import Line, check, print_table

import numbapool

KINDS = ["numba", "cupy", "torch"]


def upload(array):
    return torch.from_numpy(array).cuda()


def least_time(call, rounds=3, repeat=5):
    call()
    times = []
    for _ in range(rounds):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(repeat):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / 1e3 / repeat)
    return min(times)


def step(row, channels_last):
    work = Workload(row, channels_last, batch_factor=GPU_BATCH_FACTOR, move=upload)
    theirs = peers.pytorch(work, True, on_gpu=True)
    check(
        row.name, [part.cpu().numpy() for part in work.step()], peers.in_our_layout(work, theirs())
    )
    ours, share = least_time(work.step), None
    if not row.filters:
        halves = upload(np.zeros((2, work.bytes[True] // 2), np.uint8))
        share = least_time(lambda: halves[0].copy_(halves[1])) / ours
    return Line(row.name, ours, least_time(theirs), "PyTorch", share)


def host_time(row, calls=1000):
    work = Workload(row, move=upload)
    work.forward()
    began = time.perf_counter()
    for _ in range(calls):
        work.forward()
    return (time.perf_counter() - began) / calls


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--kinds", nargs="*", choices=KINDS, default=KINDS, help="arrays to test on"
    )
    kinds = parser.parse_args().kinds
    numbapool.show_config()
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU")
    tests = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-n",
        "auto",
        "--maxprocesses",
        "12",
        "-Wdefault",
    ]
    devices = [f"--device={kind}" for kind in kinds]
    failed = devices and subprocess.run(tests + devices, cwd=Path(__file__).parents[1]).returncode

    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    for title, rows in ("Pooling", POOLING), ("float32 convolution", CONVOLUTION):
        for last in False, True:
            layout = "last" if last else "first"
            print_table(f"{title} step, channels-{layout}", (step(row, last) for row in rows))
    for row in TINY:
        print(f"\n{row.name}: {host_time(row) * 1e6:.0f} us of host time a call")
    sys.exit(failed or 0)


if __name__ == "__main__":
    main()
