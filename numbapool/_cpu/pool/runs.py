"""The transpose of a sum over long windows of signals, as runs of one value each.

`box` has its vectors across the signals, so it is slow on a few long ones.
"""

from typing import NamedTuple

from ..._geometry.axes import Axis, cells_in, consecutive_cells, overlap, windows_over
from ..._geometry.windows import UNDIVIDED, Divisor, Window
from ..runtime.jobs import read_plan
from ..simd.buffers import Buffer, clear, keep_loops, length
from ..simd.vectors import lanes, load, splat, store, total, zero_lanes, zeros
from ..sizes import stretch_of
from .divisors import counts_of, divisors_of

_LEAST_RUN = 64  # cells for each window, which pay for finding its ends


class RunPlan(NamedTuple):
    axis: Axis
    divisor: Divisor


def has_long_runs(window: Window) -> bool:
    """No cell may be in more than two windows, and none between them."""
    *others, across = window.axes
    is_signal = window.inner == 1 and all(a.size == a.windows == a.kernel == 1 for a in others)
    is_dense = across.dilation == 1 and not across.mode and across.kernel >= across.stride
    is_long = across.size >= _LEAST_RUN * across.windows
    is_long &= not consecutive_cells(window.axes)  # those have a kernel that only stores
    return is_signal and is_dense and is_long and overlap(across) <= 2


def spread_runs(task: int, scratch: Buffer, grad: Buffer, out: Buffer) -> int:
    """Overwrite one stretch of `out`."""
    keep_loops()
    axis, divisor = read_plan(scratch, RunPlan)
    like, one = zeros(scratch, 1), zero_lanes(scratch, 1)
    start, end = stretch_of(task, length(out))
    clear(out, start, end - start)
    for signal in range(start // axis.size, (end - 1) // axis.size + 1):
        at = signal * axis.size
        for window in range(windows_over(axis, max(start - at, 0))[0], axis.windows):
            first, count = cells_in(axis, window)
            low, high = max(at + first, start), min(at + first + count, end)
            if low >= end:
                break
            share = load(grad, signal * axis.windows + window, one)
            if divisor.kind != UNDIVIDED:
                cells, taps = counts_of(axis, window)
                counted = splat(cells, one)
                share = share / divisors_of(divisor, counted, splat(taps, one), counted)
            while high - low >= lanes(like):
                store(out, low, load(out, low, like) + splat(total(share), like))
                low += lanes(like)
            for cell in range(low, high):
                store(out, cell, load(out, cell, one) + share)
    return 0
