"""Seeded random training steps, of shapes that no named row has."""

import math

import numpy as np

from .workloads import Row, Workload, conv_row

# The work of a step that takes about 0.1 to 100 ms: multiply-adds forward, or cells times taps
_CONV_WORK, _POOL_WORK, _MOST_CELLS = (2e6, 2e9), (2e5, 1e8), 2e7


def _spread(rng, low, high):
    """Evenly over the orders of magnitude."""
    return round(math.exp(rng.uniform(math.log(low), math.log(high))))


def _channels(rng):
    count = _spread(rng, 1, 640)
    return count // 8 * 8 if count > 8 and rng.random() < 0.7 else count


def _window(rng):
    rank = int(rng.choice([1, 2, 2, 3]))
    kernel = int(rng.choice([1, 2, 3, 3, 3, 4, 5, 7, *[9, 15, 31] * (rank == 1)]))
    stride = int(rng.choice([1, 1, min(2, kernel), rng.integers(1, kernel + 1)]))
    sizes = [_spread(rng, 4, 200) ** (2 if rank == 1 else 1)] * rank
    return (_spread(rng, 1, 256), _channels(rng), *sizes), kernel, stride


def _convolution(rng):
    (batch, channels, *sizes), kernel, stride = _window(rng)
    filters = _channels(rng)
    kind = rng.choice(["plain"] * 5 + ["depthwise", "grouped", "transposed"])
    groups = {"depthwise": channels, "grouped": math.gcd(channels, filters, 32)}.get(kind, 1)
    filters = channels if kind == "depthwise" else filters
    dilation = int(rng.choice([1] * 5 + [2, 4]))
    padding = dilation * ((kernel - 1) // 2) * int(rng.random() < 0.8)
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    operation, span = "conv_transpose" if kind == "transposed" else "conv", dilation * (kernel - 1)
    windows = (
        sizes[0] if kind == "transposed" else (sizes[0] + 2 * padding - span - 1) // stride + 1
    )
    work = batch * channels * filters // groups * (max(windows, 0) * kernel) ** len(sizes)
    cells = batch * filters * (windows * (stride if kind == "transposed" else 1)) ** len(sizes)
    row = conv_row("", (batch, channels, *sizes), filters, kernel, operation, **options)
    return row, _CONV_WORK[0] <= work <= _CONV_WORK[1] and cells <= _MOST_CELLS


def _pooling(rng):
    shape, kernel, stride = _window(rng)
    operation = str(
        rng.choice(["max_pool", "max_pool", "avg_pool", "adaptive_avg_pool", "lp_pool"])
    )
    options = {"kernel_size": kernel, "stride": stride}
    overlap = (kernel / stride) ** (len(shape) - 2)
    if operation == "adaptive_avg_pool":
        options, overlap = {"output_size": min(_spread(rng, 1, 14), shape[-1])}, 1
    elif operation == "lp_pool":
        options["norm_type"] = int(rng.choice([2, 4]))  # PyTorch takes no magnitudes
    else:
        options["padding"] = kernel // 2 * int(rng.random() < 0.5)
    fits = 1 < kernel <= shape[-1] and _POOL_WORK[0] <= math.prod(shape) * overlap <= _POOL_WORK[1]
    return Row("", operation, shape, options), fits


def draw(kind, count, seed):
    """Pairs of a row and whether it is channels-last."""
    rng, rows = np.random.default_rng(seed), []
    while len(rows) < count:
        row, fits = (_convolution if kind == "conv" else _pooling)(rng)
        if fits and math.prod(row.shape) <= _MOST_CELLS:
            rows.append((row, bool(rng.integers(2))))
    return rows


class Sweep:
    params, param_names, timeout = ["conv", "pool"], ("kind",), 600

    def setup(self, kind):
        self.works = [Workload(*pair) for pair in draw(kind, 20, 0)]
        self.time_steps(kind)

    def time_steps(self, _):
        for work in self.works:
            work.step()
