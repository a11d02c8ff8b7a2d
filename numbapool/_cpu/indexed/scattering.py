"""The kernels that write cells by index."""

from numba import int64, uint64

from ..._jit.compiler import inlined
from ..compensated import settled, two_sum
from ..runtime.jobs import read_plan, region
from ..simd.buffers import Buffer, clear, keep_loops
from ..simd.vectors import load, store, zero_lanes
from .bands import Indexing, IndexPlan, chunk_of, owned


@inlined
def _put(x: Buffer, at: int, out: Buffer, to: int, variant: Indexing) -> None:
    one = zero_lanes(out, 1)
    value = load(x, at, one)
    store(out, to, load(out, to, one) + value if variant.adds else value)


@inlined
def _put_while_ready(
    x: Buffer,
    indices: Buffer,
    at: int,
    stop: int,
    out: Buffer,
    base: int,
    low: int,
    ready: int,
    inner: int,
    variant: Indexing,
) -> int:
    """Scatter from `at` on, and return where an index is not among `ready` cells from `low` on."""
    if inner == 1:
        while at < stop and uint64(int64(indices[at]) - low) < uint64(ready):
            _put(x, at, out, base - low + int64(indices[at]), variant)
            at += 1
        return at
    for first in range(at - at % inner, stop, inner):
        while at < first + inner:
            cell = int64(indices[at]) - low
            if uint64(cell) >= uint64(ready):
                return at
            _put(x, at, out, base - first + cell * inner + at, variant)
            at += 1
    return stop


def scatter_band(
    task: int,
    scratch: Buffer,
    x: Buffer,
    indices: Buffer,
    survey: Buffer,
    out: Buffer,
    variant: Indexing,
) -> int:
    """Overwrite a band of `out`, zeroing just ahead of the indices so that it is in the cache."""
    plan, report = read_plan(scratch, IndexPlan), 0
    first, end, low, cells = owned(plan, task)
    inner = plan.planes.inner
    for plane in range(first, end):
        base, zeroed = (plane * plan.planes.cells + low) * inner, 0
        for chunk in range(plan.chunks):
            at, stop = chunk_of(plan, survey, plane, chunk, low, cells)
            while at < stop:
                cell = int64(indices[at]) - low
                if uint64(cell) >= uint64(cells):
                    report = report if uint64(cell + low) < uint64(plan.planes.cells) else at + 1
                    at += 1
                    continue
                if cell >= zeroed:
                    more = min(cell + plan.ahead, cells) - zeroed
                    clear(out, base + zeroed * inner, more * inner)
                    zeroed += more
                at = _put_while_ready(x, indices, at, stop, out, base, low, zeroed, inner, variant)
        clear(out, base + zeroed * inner, (cells - zeroed) * inner)
    return report


def scatter_long_sums(
    task: int, scratch: Buffer, x: Buffer, indices: Buffer, survey: Buffer, out: Buffer
) -> int:
    """`scatter_band` for cells that may get many terms: compensated sums in float64."""
    keep_loops()
    plan, report, sums = read_plan(scratch, IndexPlan), 0, region(scratch, 0)
    first, end, low, cells = owned(plan, task)
    inner = plan.planes.inner
    for plane in range(first, end):
        clear(sums, 0, 2 * cells * inner)
        for chunk in range(plan.chunks):
            start, stop = chunk_of(plan, survey, plane, chunk, low, cells)
            channel = 0
            for at in range(start, stop):
                cell = int64(indices[at]) - low
                if uint64(cell) < uint64(cells):
                    to = 2 * (cell * inner + channel)
                    sums[to], lost = two_sum(sums[to], float(x[at]))
                    sums[to + 1] += lost
                elif uint64(cell + low) >= uint64(plan.planes.cells):
                    report = at + 1
                channel = channel + 1 if channel + 1 < inner else 0
        base = (plane * plan.planes.cells + low) * inner
        for n in range(cells * inner):
            out[base + n] = settled(sums[2 * n], sums[2 * n + 1])
    return report
