"""Time numbapool beside its peers on the CPU, and print the comparison as Markdown.

    python asv_bench/compare.py [--tables NAME ...] [--rows NAME ...] [--chart FILE]

Each result is checked first. Contestants then take turns over several rounds, with a pause for
idle threads to stop spinning, and each keeps its least time. A ratio is the peer's time over ours.
"""

import argparse
import functools
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numba
import numpy as np
import peers
import torch
from benchmarks.workloads import CONVOLUTION, PLAIN, POOLING, TINY, Workload

import numbapool

PAUSE = 0.08
TURN = 0.05


class Line(NamedTuple):
    name: str
    ours: float
    theirs: float
    peer: str
    share_of_limit: float | None

    @property
    def ratio(self):
        return self.theirs / self.ours


def least_times(calls, rounds, repeat=1):
    best = [np.inf] * len(calls)
    for _ in range(rounds):
        for number, call in enumerate(calls):
            time.sleep(PAUSE)
            began, runs = time.perf_counter(), 0
            while runs < 2 or time.perf_counter() - began < TURN:
                start = time.perf_counter()
                for _ in range(repeat):
                    call()
                best[number], runs = (
                    min(best[number], (time.perf_counter() - start) / repeat),
                    runs + 1,
                )
    return best


def check(name, ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        other = np.asarray(other, np.float64).reshape(mine.shape)
        error = np.linalg.norm(np.nan_to_num(mine - other)) / np.linalg.norm(np.nan_to_num(other))
        assert error < 1e-3, f"{name}: the results differ by {error:.1e}"


@functools.cache
def matmul_rate(dtype):
    matrix = np.ones((2048, 2048), dtype)
    return 2 * len(matrix) ** 3 / least_times([lambda: matrix @ matrix], 4)[0]


def copy_time(nbytes, rounds):
    """The time that `np.copyto` takes to read and write as many bytes, on as many threads."""
    threads = numba.get_num_threads()
    parts = [np.ones((2, nbytes // (2 * threads)), np.uint8) for _ in range(threads)]
    repeat = max(2**26 // nbytes, 1)

    def copy(part):
        for _ in range(repeat):
            np.copyto(*part)

    with ThreadPoolExecutor(threads) as pool:
        return least_times([lambda: list(pool.map(copy, parts))], rounds)[0] / repeat


def share_of_limit(work, is_step, seconds, rounds):
    if work.row.filters:
        return work.flops[is_step] / seconds / matmul_rate(work.grad.dtype)
    return copy_time(work.bytes[is_step], rounds) / seconds


def step(row, rounds, channels_last=False, dtype=np.float32):
    work = Workload(row, channels_last, dtype)
    theirs = peers.pytorch(work, True)
    check(row.name, work.step(), peers.in_our_layout(work, theirs()))
    ours, peer = least_times([work.step, theirs], rounds)
    return Line(row.name, ours, peer, "PyTorch", share_of_limit(work, True, ours, rounds))


def forward(row, rounds):
    work = Workload(row)
    rivals = {
        "PyTorch": peers.pytorch(work, False),
        "ONNX Runtime": peers.onnx_runtime(work, numba.get_num_threads()),
        "JAX": peers.jitted_jax(work),
    }
    for call in rivals.values():
        check(row.name, [work.forward()], call())
    ours, *theirs = least_times([work.forward, *rivals.values()], rounds)
    name = f"{row.name} ({'convolution' if row.filters else 'pooling'})"
    return Line(
        name,
        ours,
        *min(zip(theirs, rivals, strict=True)),
        share_of_limit(work, False, ours, rounds),
    )


def plain(name, rounds):
    call, *arrays = PLAIN[name](np.random.default_rng(0))
    theirs, y = peers.plain(name, *arrays), call()
    check(name, [y], theirs())
    ours, peer = least_times([call, theirs], min(rounds, 2))
    library = "scikit-image" if name in ("Raster", "Photo") else "SciPy"
    return Line(name, ours, peer, library, copy_time(arrays[0].nbytes + y.nbytes, rounds) / ours)


def tiny(row, rounds):
    work = Workload(row)
    theirs = peers.pytorch(work, False)
    check(row.name, [work.forward()], theirs())
    return Line(row.name, *least_times([work.forward, theirs], rounds, 200), "PyTorch", None)


TABLES = {
    "pool-first": ("Pooling step, channels-first", POOLING, step),
    "pool-last": (
        "Pooling step, channels-last",
        POOLING,
        functools.partial(step, channels_last=True),
    ),
    "conv-first": ("float32 convolution step, channels-first", CONVOLUTION, step),
    "conv-last": (
        "float32 convolution step, channels-last",
        CONVOLUTION,
        functools.partial(step, channels_last=True),
    ),
    "conv-double": (
        "float64 convolution step",
        CONVOLUTION,
        functools.partial(step, dtype=np.float64),
    ),
    "forward": ("Forward alone, channels-first", POOLING + CONVOLUTION, forward),
    "plain": ("Plain arrays", list(PLAIN), plain),
    "tiny": ("Tiny calls", TINY, tiny),
}


def mean_ratio(lines):
    return statistics.geometric_mean(line.ratio for line in lines)


def milliseconds(seconds):
    return f"{float(f'{seconds * 1e3:.3g}'):g}"


def print_table(title, lines):
    print(
        f"\n### {title}\n\n| Row | numbapool, ms | Peer, ms | Peer | Ratio | Of the limit |\n|---|--:|--:|---|--:|--:|"
    )
    kept = []
    for line in lines:
        limit = "" if line.share_of_limit is None else f"{line.share_of_limit:.0%}"
        times = f"{milliseconds(line.ours)} | {milliseconds(line.theirs)}"
        print(f"| {line.name} | {times} | {line.peer} | {line.ratio:.2f} | {limit} |", flush=True)
        kept.append(line)
    worst = min(kept, key=lambda line: line.ratio)
    print(f"\nGeometric mean {mean_ratio(kept):.2f}; worst row {worst.ratio:.2f}, {worst.name}.")
    return kept


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.42 * len(results) + 1.1), layout="constrained")
    axes = figure.subplots()
    for place, lines in enumerate(results.values()):
        axes.plot(
            [line.ratio for line in lines], [place] * len(lines), "o", color="tab:blue", alpha=0.4
        )
        axes.plot(mean_ratio(lines), place, "|", color="black", markersize=16, markeredgewidth=2)
    axes.axvline(1, color="tab:red", linewidth=1)
    axes.set(
        xscale="log", xlabel="Peer's time over numbapool's: each row, and their geometric mean"
    )
    axes.set_xticks([1, 2, 5, 10, 20, 50, 100], ["1x", "2x", "5x", "10x", "20x", "50x", "100x"])
    axes.set_yticks(range(len(results)), results)
    axes.invert_yaxis()
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", nargs="+", help="only the rows of these names")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--chart", help="draw the ratios into this file")
    given = parser.parse_args()
    torch.set_num_threads(numba.get_num_threads())
    print(
        f"numbapool {numbapool.__version__}, PyTorch {torch.__version__}, {numba.get_num_threads()} threads"
    )
    results = {}
    for title, rows, measure in map(TABLES.get, given.tables):
        if chosen := [
            row for row in rows if not given.rows or getattr(row, "name", row) in given.rows
        ]:
            results[title] = print_table(title, (measure(row, given.rounds) for row in chosen))
    if given.chart:
        draw(results, given.chart)


if __name__ == "__main__":
    main()
