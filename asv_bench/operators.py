"""Time PyTorch's operators on random layers, by themselves and with `enable()`.

    python asv_bench/operators.py [--count N] [--seed N] [--dtype NAME] [--rows FILE]

Every call is forced our way. The summary sets those that `enable()` would take beside those that it
hands back, so it shows whether `numbapool/_interop/torch/rivalry.py` still fits the kernels.
"""

import argparse
import functools
import json
import math
import random
import statistics
import time
from unittest import mock

import numba
import torch
from torch import nn

from numbapool._interop.torch import aten, recipes, rivalry
from numbapool.torch import enable

_CHANNELS = 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 1024
_SIZES = {1: (50, 200, 1000, 4000, 16000), 2: (4, 7, 14, 28, 56, 112, 224), 3: (4, 8, 16, 32, 64)}
_KINDS = ["dense"] * 5 + ["pointwise", "depthwise"] * 3 + ["stem", "grouped", "transposed"]
_POOLINGS = "MaxPool", "AvgPool", "AdaptiveAvgPool", "AdaptiveMaxPool"


def draw_layer(draw):
    """A kind, a module and the shape of its input."""
    rank, kind = draw((1, 2, 2, 2, 2, 3)), draw([*_KINDS, *_POOLINGS])
    channels, size = draw((1, 3) if kind == "stem" else _CHANNELS), draw(_SIZES[rank])
    shape = draw((1, 1, 4, 8, 32)), channels, *[size] * rank
    if kind in _POOLINGS:
        windows = [(2,), (7,)] if "Adaptive" in kind else [(2, 2), (3, 2, 1), (3, 1, 1)]
        return kind, getattr(nn, f"{kind}{rank}d")(*draw(windows)), shape
    filters = draw([n for n in _CHANNELS if kind == "stem" or channels / 6 <= n <= 6 * channels])
    if kind == "transposed":
        window, transposed = draw([(2, 2), (4, 2, 1)]), getattr(nn, f"ConvTranspose{rank}d")
        return kind, transposed(channels, filters, *window, device="meta"), shape
    kernel = 1 if kind == "pointwise" else draw((3, 3, 3, 3, 5, 7))
    groups = {"depthwise": channels, "grouped": draw((2, 8))}.get(kind, 1)
    filters = channels if kind == "depthwise" else filters
    # PyTorch 2.13 corrupts its heap in the backward pass of a thin 1x1 layer at a stride.
    stride = 1 if kernel == 1 and channels < 16 else draw((1, 1, 2))
    settings = channels, filters, kernel, stride, kernel // 2, 1, groups
    return kind, getattr(nn, f"Conv{rank}d")(*settings, device="meta"), shape


def layers(seed):
    draw = random.Random(seed).choice
    while True:
        kind, module, shape = draw_layer(draw)
        y = module(torch.empty(shape, device="meta"))
        terms = module.weight[0].numel() if hasattr(module, "weight") else 1
        if max(y.numel(), math.prod(shape), terms * shape[1]) < 7e6 and y.numel() * terms < 1.5e9:
            yield kind, module.to_empty(device="cpu"), shape, draw((False, True))


def least_time(call):
    call()
    times = []
    while len(times) < 2 or sum(times) < 0.008:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(call):
    """Our time, PyTorch's, and whether `enable()` would take the call. `None` if it cannot."""
    verdicts, ours, theirs = [], [], []
    aten._memo.cache_clear()
    force = lambda *args: not verdicts.append(rivalry.is_ahead(*args))  # noqa: E731
    for _ in range(2):
        theirs.append(least_time(call))
        with enable(), mock.patch.object(recipes, "is_ahead", force):
            ours.append(least_time(call))
    return (min(ours), min(theirs), any(verdicts)) if verdicts else None


def rows_of(kind, module, shape, is_last, dtype):
    x = torch.randn(shape, dtype=dtype)
    for parameter in module.to(dtype).parameters():
        nn.init.normal_(parameter)
    if is_last := is_last and len(shape) > 3:
        form = torch.channels_last if len(shape) == 4 else torch.channels_last_3d
        x, module = x.to(memory_format=form), module.to(memory_format=form)
    y = module(x.requires_grad_(kind != "stem"))
    wanted = [t for t in (x, *module.parameters()) if t.requires_grad]
    calls = {
        "forward": functools.partial(module, x),
        "backward": functools.partial(torch.autograd.grad, y, wanted, torch.randn_like(y), True),
    }
    for direction, call in calls.items():
        if result := measure(call):
            layer = {"kind": kind, "module": repr(module), "x": shape, "y": y.shape}
            times = dict(zip(("ours", "theirs", "taken"), result, strict=True))
            yield layer | {"last": is_last, "direction": direction} | times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--rows", help="write each call's times into this file, as JSON")
    given = parser.parse_args()
    torch.set_num_threads(numba.get_num_threads())
    rows = []
    for _, layer in zip(range(given.count), layers(given.seed), strict=False):
        rows += rows_of(*layer, getattr(torch, given.dtype))
    if given.rows:
        with open(given.rows, "w") as file:
            json.dump(rows, file)
    for title, taken in ("Taken", True), ("Handed back", False):
        if ratios := [row["theirs"] / row["ours"] for row in rows if row["taken"] == taken]:
            mean, behind = statistics.geometric_mean(ratios), sum(r < 0.9 for r in ratios)
            print(f"{title}: {len(ratios)} calls, mean {mean:.2f}, {behind} of them under 0.9")


if __name__ == "__main__":
    main()
