"""Time 1x1 layers, depthwise layers and norms, against what the machine can do at best.

    python asv_bench/limits.py [--tables pointwise depthwise norms] [--rounds N]

A 1x1 layer gets its share of the rate of a large `np.matmul`. A depthwise layer gets its time as a
multiple of copying the bytes that it must move, and a norm's whole step as a multiple of copying
its input. Each call has an `out`, as those two have.
"""

import argparse
import functools
import math

import compare
import numpy as np
from benchmarks import training
from benchmarks.workloads import Workload, conv_row

import numbapool


def _pointwise(batch, channels, side, filters):
    name = f"{batch}x{channels}x{side}x{side} to {filters}"
    return conv_row(name, (batch, channels, side, side), filters, 1)


def _depthwise(batch, channels, side, stride):
    name = f"{batch}x{channels}x{side}x{side}, stride {stride}"
    shape = batch, channels, side, side
    return conv_row(name, shape, channels, 3, stride=stride, padding=1, groups=channels)


POINTWISE = [
    _pointwise(*sizes)
    for sizes in [
        (12, 512, 28, 128),
        (16, 256, 56, 64),
        (1, 1024, 14, 256),
        (16, 960, 7, 160),
        (16, 40, 28, 240),
        (8, 144, 56, 24),
        (8, 16, 112, 96),
    ]
]
DEPTHWISE = [
    _depthwise(*sizes, stride)
    for sizes in [(8, 144, 56), (8, 32, 112), (16, 192, 28), (16, 576, 14)]
    for stride in (1, 2)
]


def directions(work):
    """The forward pass, the input gradient and the weight gradient."""
    (x, weight, _), grad = work.args, work.grad
    calls = [
        (numbapool.conv2d, (x, weight), grad),
        (numbapool.conv2d_backward_input, (grad, x.shape, weight), x),
        (numbapool.conv2d_backward_weight, (grad, x, weight.shape), weight),
    ]
    return [
        functools.partial(function, *args, **work.options, out=np.empty_like(result))
        for function, args, result in calls
    ]


def share_of_matmul(work, seconds, rounds):
    return f"{work.flops[0] / seconds / _matmul_rate(np.float32):.0%}"


def over_a_copy(work, seconds, rounds):
    return f"{seconds / _copy_time(work.bytes[0], rounds):.1f}"


_copy_time = functools.cache(compare.copy_time)
_matmul_rate = functools.cache(compare.matmul_rate)


def layer_cell(judge, row, last, rounds):
    work = Workload(row, channels_last=last)
    times = compare.least_times(directions(work), rounds, pause=0, turn=0.03)
    return " / ".join(judge(work, seconds, rounds) for seconds in times)


def norm_cell(row, last, rounds):
    (seconds,) = compare.least_times([training.norm_step(row, last)], rounds, pause=0, turn=0.03)
    return f"{seconds / _copy_time(8 * math.prod(row.shape), rounds):.1f}"


_EACH = "Forward / input / weight"
TABLES = {
    "pointwise": (_EACH, POINTWISE, functools.partial(layer_cell, share_of_matmul)),
    "depthwise": (_EACH, DEPTHWISE, functools.partial(layer_cell, over_a_copy)),
    "norms": ("Forward and backward", training.NORMS, norm_cell),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rounds", type=int, default=4)
    given = parser.parse_args()
    for title, rows, cell in map(TABLES.get, given.tables):
        print(f"\n| {title} | Channels-first | Channels-last |\n|---|---|---|")
        for row in rows:
            first, last = (cell(row, last, given.rounds) for last in (False, True))
            print(f"| {row.name} | {first} | {last} |", flush=True)


if __name__ == "__main__":
    main()
