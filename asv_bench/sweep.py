"""Time training steps of random shapes beside PyTorch's, and print the worst as Markdown."""

import argparse

import compare
import numba
import peers
import torch
from benchmarks.sweep import draw
from benchmarks.workloads import Workload
from report import Line, check, mean_ratio, print_table


def measure(row, channels_last, rounds):
    work, layout = Workload(row, channels_last), "last" if channels_last else "first"
    options = [f"{key} {value}" for key, value in row.options.items() if value != 1]
    filters = [f"{row.filters} filters of {row.kernel}"] * bool(row.filters)
    name = ", ".join(
        [f"{row.operation} {'x'.join(map(str, row.shape))}", *filters, *options, layout]
    )
    theirs = peers.pytorch(work, True)
    check(name, work.step()[:1], peers.in_our_layout(work, theirs())[:1])
    times = compare.least_times([work.step, theirs], rounds, pause=0.02, turn=0.02)
    return Line(name, *times, "PyTorch", None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=["conv", "pool"], default=["conv", "pool"])
    for name, default in ("count", 400), ("seed", 0), ("rounds", 2), ("worst", 5):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    torch.set_num_threads(numba.get_num_threads())
    for kind in given.kinds:
        lines = [measure(*pair, given.rounds) for pair in draw(kind, given.count, given.seed)]
        print_table(
            f"The worst of {kind}", sorted(lines, key=lambda line: line.ratio)[: given.worst]
        )
        losing = sum(line.ratio < 0.9 for line in lines) / len(lines)
        print(
            f"Of all {len(lines)}: geometric mean {mean_ratio(lines):.2f}; {losing:.1%} under 0.9."
        )


if __name__ == "__main__":
    main()
