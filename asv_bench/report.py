"""Check a result against a peer's, and show the ratios as tables and a chart."""

import statistics
from typing import NamedTuple

import numpy as np


class Line(NamedTuple):
    name: str
    ours: float
    theirs: float
    peer: str
    share_of_limit: float | None

    @property
    def ratio(self):
        return self.theirs / self.ours


def check(name, ours, theirs, tolerance=1e-3):
    for mine, other in zip(ours, theirs, strict=True):
        other = np.asarray(other, np.float64).reshape(mine.shape)
        error = np.linalg.norm(np.nan_to_num(mine - other)) / np.linalg.norm(np.nan_to_num(other))
        assert error < tolerance, f"{name}: the results differ by {error:.1e}"


def mean_ratio(lines):
    return statistics.geometric_mean(line.ratio for line in lines)


def milliseconds(seconds):
    return f"{float(f'{seconds * 1e3:.3g}'):g}"


def two_digits(ratio):
    rounded = float(f"{ratio:.2g}")
    return f"{rounded:.{0 if rounded >= 10 else 1 if rounded >= 1 else 2}f}"


def table_of(title, lines):
    has_limit = lines[0].share_of_limit is not None
    rows = [
        f"\n## {title}\n",
        "| Row | numbapool, ms | Peer, ms | Peer | Ratio |" + " Of the limit |" * has_limit,
        "|---|--:|--:|---|--:|" + "--:|" * has_limit,
    ]
    for line in lines:
        limit = f" {line.share_of_limit:.0%} |" if has_limit else ""
        times = f"{milliseconds(line.ours)} | {milliseconds(line.theirs)}"
        rows.append(f"| {line.name} | {times} | {line.peer} | {two_digits(line.ratio)} |{limit}")
    return "\n".join(rows)


def summary_of(lines):
    """The geometric mean, and the worst row."""
    worst = min(lines, key=lambda line: line.ratio)
    return two_digits(mean_ratio(lines)), f"{two_digits(worst.ratio)}, {worst.name}"


def print_table(title, lines):
    lines = list(lines)
    print(table_of(title, lines))
    print("\nGeometric mean {}; worst row {}.".format(*summary_of(lines)), flush=True)
    return lines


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
