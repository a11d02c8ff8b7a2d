"""Batch and group normalisation: sum, settle the table of statistics, and write the results.

A thread sums a few cells of one channel in float64, beside its neighbours in memory. A sum pooling
adds those up for each channel, and a thread for each statistic settles it. A last kernel turns each
channel's statistics into its *factors*, in the dtype that cells are computed in.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._backend import KEEP_NAN, Array
from .._geometry.axes import whole_axis
from .._geometry.dtypes import FLOAT64, Dtype, joint, precise
from .._geometry.norms import CONSTANT, FOUND, REMAINDER, SHIFT, SLOPE, VARIANCE, Norm, is_ordinary
from .._geometry.rounding import ceil_div
from .._geometry.spans import empty
from .._geometry.views import each_cell
from .._geometry.windows import BY_NOTHING, Window
from .numbers import Base, Build, base_of, indexing, reader, scalar_type, writer
from .pool import window_sum
from .runtime.intrinsics import moved, runs
from .runtime.threads import Line, each_thread, launch_each
from .runtime.toolkit import device
from .sizes import WARP

_TERMS = 64  # of one thread
# A channel's factors are two runs, in two tables: mean, rate, weight and bias; shift and slope.
_FIRST, _SECOND = 4, 2
_load_first, _load_second = runs(_FIRST)[0], runs(_SECOND)[0]


class Summing(NamedTuple):
    """The threads are `(samples, parts, channels, lanes)`. A part has `height` rows."""

    grid: Line
    lanes: Base
    channels: Base
    parts: Base
    group: Base
    rows: int
    cells: int
    height: int
    statistics: int
    eps: float
    bounds: tuple[Any, Any]


class Settling(NamedTuple):
    grid: Line
    channels: Base
    group: Base
    statistics: int
    step: int  # from a sample's cells to the next one's
    cells: int
    share: float
    eps: float


class Writing(NamedTuple):
    grid: Line
    cells: Base
    channels: Base
    rows: Base
    second: int  # where that table starts
    bounds: tuple[Any, Any]


def _normalised(x: Dtype, work: Any) -> Any:
    """Gives a cell's `n`, and its `y` before the clip."""
    read = reader(x, work)

    @device
    def normalised(cells: Any, at: int, factors: Any) -> Any:
        mean, rate, weight, bias = factors
        n = (read(cells, at) - mean) * rate
        return n, n * weight + bias

    return normalised


def _centre(x: Dtype, is_first: bool) -> Any:
    """What a statistic's cells are summed about: its first cell, or else its mean so far."""
    read = reader(x, np.float64)

    @device
    def centre(cells: Any, first: int, table: Any, statistic: int) -> float:
        value = read(cells, first) if is_first else table[statistic]
        return value if abs(value) < math.inf else 0.0

    return centre


def _summing(build: Build, start: Any, term: Any) -> Any:
    """`start` gives whether to sum at all, and a state for `term`, which gives two of a cell."""
    narrow, _, split, _, _ = indexing(build.wide)

    @device
    def run(plan: Summing, pointers: Any, number: int) -> None:
        rest, lane = split(number, plan.lanes)
        rest, channel = split(rest, plan.channels)
        sample, part = split(rest, plan.parts)
        is_needed, state = start(plan, pointers, sample, channel)
        first, second, row = 0.0, 0.0, narrow(part * plan.height)
        end = narrow(min(row + plan.height, plan.rows) if is_needed else 0)
        while row < end:
            at = narrow(((sample * plan.rows + row) * plan.channels.size + channel) * plan.cells)
            cell, row = lane, narrow(row + 1)
            while cell < plan.cells:
                one, other = term(plan, pointers, narrow(at + cell), state)
                first, second, cell = first + one, second + other, narrow(cell + plan.lanes.size)
        pointers[0][number], pointers[0][plan.grid.threads + number] = first, second

    return each_thread(build.wide, run)


def _cell_sums_kernel(build: Build, is_first: bool) -> Any:
    """Of `partials`, `x` and `table`."""
    split, read = indexing(build.wide).split, reader(build.dtypes[1], np.float64)
    centre, ordinary = _centre(build.dtypes[1], is_first), device(is_ordinary)

    @device
    def start(plan: Summing, pointers: Any, sample: int, channel: int) -> Any:
        at, later = split(sample * plan.channels.size + channel, plan.group)
        first = (sample * plan.rows * plan.channels.size + channel - later) * plan.cells
        table = pointers[2]
        is_done = ordinary(table[at], table[VARIANCE * plan.statistics + at], plan.eps)
        return is_first or not is_done, centre(pointers[1], first, table, at)

    @device
    def term(plan: Summing, pointers: Any, at: int, mean: float) -> Any:
        offset = read(pointers[1], at) - mean
        return offset, offset * offset

    return _summing(build, start, term)


def _grad_sums_kernel(build: Build) -> Any:
    """Of `partials`, `x`, `factors` and `grad`."""
    narrow, work = indexing(build.wide).narrow, scalar_type(build.dtypes[2])
    normalised, read = _normalised(build.dtypes[1], work), reader(build.dtypes[3], work)

    @device
    def start(plan: Summing, pointers: Any, sample: int, channel: int) -> Any:
        own = narrow(sample * plan.channels.size + channel)
        return True, _load_first(moved(pointers[2], own, _FIRST))

    @device
    def term(plan: Summing, pointers: Any, at: int, factors: Any) -> Any:
        (n, y), (low, high) = normalised(pointers[1], at, factors), plan.bounds
        passed = work(0) if y <= low or y >= high else read(pointers[3], at)
        return np.float64(passed), np.float64(passed * n)

    return _summing(build, start, term)


def _moments_kernel(build: Build, is_first: bool, work: Dtype) -> Any:
    """Of `sums`, `x` and `table`."""
    split, rounded = indexing(build.wide).split, work.type
    centre, ordinary = _centre(build.dtypes[1], is_first), device(is_ordinary)

    @device
    def run(plan: Settling, pointers: Any, at: int) -> None:
        sums, table, size, group = pointers[0], pointers[2], plan.statistics, plan.group.size
        if not is_first and ordinary(table[at], table[VARIANCE * size + at], plan.eps):
            return
        sample, channel = split(at * group, plan.channels)
        about = centre(pointers[1], sample * plan.step + channel * plan.cells, table, at)
        offset, square = 0.0, 0.0
        for n in range(at * group, (at + 1) * group):
            offset, square = offset + sums[n], square + sums[size * group + n]
        offset *= plan.share
        variance = square * plan.share - offset * offset
        variance = 0.0 if variance < 0 else variance
        mean, rough = np.float64(rounded(about + offset)), np.float64(rounded(variance))
        is_rounded = ordinary(mean, rough, plan.eps)
        table[at], table[VARIANCE * size + at] = mean, rough if is_rounded else variance
        table[REMAINDER * size + at] = 0.0 if is_rounded else about - mean + offset

    return each_thread(build.wide, run)


def _excess(work: Any) -> Any:
    """Gives a statistic's rate, and how much rounding its mean raises the normalised cells."""

    @device
    def excess(plan: Settling, table: Any, at: int) -> Any:
        rate = 1 / math.sqrt(table[VARIANCE * plan.statistics + at] + plan.eps)
        rest = table[at] - np.float64(work(table[at])) + table[REMAINDER * plan.statistics + at]
        return rate, rest * rate if 0 < abs(rest) < math.inf else 0.0

    return excess


def _factors_kernel(build: Build) -> Any:
    """Of `factors`, `affine` and `table`."""
    split, excess_of = indexing(build.wide).split, _excess(build.dtypes[0].type)

    @device
    def run(plan: Settling, pointers: Any, number: int) -> None:
        factors, affine, table, own = pointers[0], pointers[1], pointers[2], number * _FIRST
        at, channel = split(number, plan.group)[0], split(number, plan.channels)[1]
        (rate, excess), slope = excess_of(plan, table, at), table[SLOPE * plan.statistics + at]
        factors[own], factors[own + 1], factors[own + 2] = table[at], rate, affine[channel]
        factors[own + 3] = affine[plan.channels.size + channel] - excess * affine[channel]
        own = plan.grid.threads * _FIRST + number * _SECOND
        factors[own], factors[own + 1] = table[SHIFT * plan.statistics + at] - excess * slope, slope

    return each_thread(build.wide, run)


def _gradients_kernel(build: Build, is_constant: bool, work: Dtype) -> Any:
    """Of `sums`, which become the gradients for the bias and the weight, `affine` and `table`."""
    split, excess_of = indexing(build.wide).split, _excess(work.type)

    @device
    def run(plan: Settling, pointers: Any, at: int) -> None:
        sums, affine, table, size = pointers[0], pointers[1], pointers[2], plan.statistics
        excess, first = excess_of(plan, table, at)[1], at * plan.group.size
        channel, shift, slope = split(first, plan.channels)[1], 0.0, 0.0
        for n in range(plan.group.size):
            other = size * plan.group.size + first + n
            if excess:
                sums[other] -= excess * sums[first + n]
            shift += affine[channel + n] * sums[first + n]
            slope += affine[channel + n] * sums[other]
        if not is_constant:
            table[SHIFT * size + at] = shift * plan.share
            table[SLOPE * size + at] = slope * plan.share

    return each_thread(build.wide, run)


def _writing_kernel(build: Build, is_backward: bool, is_constant: bool) -> Any:
    """Of `out`, `x`, `factors` and perhaps `grad`."""
    (narrow, _, split, _, _), work = indexing(build.wide), scalar_type(build.dtypes[2])
    normalised, read = _normalised(build.dtypes[1], work), reader(build.dtypes[3], work)
    write = writer(build.dtypes[0])

    @device
    def run(plan: Writing, pointers: Any, at: int) -> None:
        rest, channel = split(split(at, plan.cells)[0], plan.channels)
        own = narrow(split(rest, plan.rows)[0] * plan.channels.size + channel)
        factors, (low, high) = _load_first(moved(pointers[2], own, _FIRST)), plan.bounds
        n, y = normalised(pointers[1], at, factors)
        if not is_backward:
            write(pointers[0], at, low if y < low else high if y > high else y)
            return
        result = (work(0) if y <= low or y >= high else read(pointers[3], at)) * factors[2]
        if not is_constant:  # or else a NaN in `x` has no say
            shift, slope = _load_second(moved(pointers[2], narrow(plan.second + own * _SECOND), 1))
            result -= n * slope + shift
        write(pointers[0], at, result * factors[1])

    return each_thread(build.wide, run)


class _Steps:
    def __init__(self, norm: Norm, work: Dtype, x: Array, affine: Array, table: Array) -> None:
        self.norm, self.work, self.x, self.affine, self.table = norm, work, x, affine, table
        self.bounds = work.type(norm.low), work.type(norm.high)

    def sum(self, factory: Any, flags: tuple[Any, ...], sums: Array, *arrays: Array) -> None:
        samples, rows, channels, cells, group = self.norm[:5]
        lanes = min(cells, max(ceil_div(cells, _TERMS * WARP), 1) * WARP)
        height = max(_TERMS // ceil_div(cells, lanes), 1)
        parts = ceil_div(rows, height)
        grid = Line(samples * parts * channels * lanes)
        bases = base_of(lanes), base_of(channels), base_of(parts), base_of(group)
        sizes = rows, cells, height, self.norm.statistics
        plan = Summing(grid, *bases, *sizes, self.norm.eps, self.bounds)
        partials = empty((2 * grid.threads,), FLOAT64)
        launch_each(factory, flags, plan, partials, self.x, *arrays)
        window = Window(2 * samples, 1, (whole_axis(parts), each_cell(channels), whole_axis(lanes)))
        window_sum(partials, sums, window, BY_NOTHING, KEEP_NAN)

    def settle(self, factory: Any, flags: tuple[Any, ...], threads: int, *arrays: Array) -> None:
        _, rows, channels, cells, group = (norm := self.norm)[:5]
        sizes, share = (norm.statistics, rows * channels * cells, cells), 1 / (rows * cells * group)
        plan = Settling(Line(threads), base_of(channels), base_of(group), *sizes, share, norm.eps)
        launch_each(factory, flags, plan, *arrays, self.table)

    def find_moments(self) -> None:
        """For float32, one sum in float64 is precise enough."""
        rounds = [True] * (self.norm.source == FOUND)
        rounds += [False] * (self.norm.source != CONSTANT and (not rounds or self.work == FLOAT64))
        for is_first in rounds:
            sums = empty((2 * self.norm.samples * self.norm.channels,), FLOAT64)
            self.sum(_cell_sums_kernel, (is_first,), sums, self.table)
            self.settle(_moments_kernel, (is_first, self.work), self.norm.statistics, sums, self.x)

    def factors(self) -> Array:
        count = self.norm.samples * self.norm.channels
        factors = empty((count * (_FIRST + _SECOND),), self.work)
        self.settle(_factors_kernel, (), count, factors, self.affine)
        return factors

    def write(self, out: Array, grad: Array | None = None) -> None:
        norm = self.norm
        bases = base_of(norm.cells), base_of(norm.channels), base_of(norm.rows)
        flags = grad is not None, grad is not None and norm.source == CONSTANT
        plan = Writing(Line(out.size), *bases, norm.samples * norm.channels * _FIRST, self.bounds)
        launch_each(_writing_kernel, flags, plan, out, self.x, self.factors(), grad)


def normalise(x: Array, affine: Array, table: Array, out: Array, norm: Norm) -> None:
    steps = _Steps(norm, joint(precise(x.dtype), precise(out.dtype)), x, affine, table)
    steps.find_moments()
    steps.write(out)


def normalise_backward(
    grad: Array, x: Array, affine: Array, table: Array, out: Array | None, sums: Array, norm: Norm
) -> None:
    work = joint(*(precise(array.dtype) for array in (x, grad, out or grad)))
    steps = _Steps(norm, work, x, affine, table)
    steps.find_moments()
    steps.sum(_grad_sums_kernel, (), sums, steps.factors(), grad)
    steps.settle(_gradients_kernel, (norm.source == CONSTANT, work), norm.statistics, sums, affine)
    if out:
        steps.write(out, grad)
