"""The kernel that reads cells by index."""

from numba import int64, uint64

from ..._jit.compiler import inlined
from ..runtime.jobs import read_plan, region
from ..simd.buffers import Buffer, clear
from ..simd.vectors import load, store, zero_lanes
from .bands import Indexing, IndexPlan, chunk_of, owned


@inlined
def _take(
    x: Buffer, base: int, place: int, out: Buffer, at: int, seen: Buffer, variant: Indexing
) -> None:
    zero = zero_lanes(out, 1)
    store(out, at, load(x, base + place, zero))
    if variant.last_only:
        if seen[place]:
            store(out, at, zero)
        seen[place] = 1


@inlined
def _take_while_owned(
    x: Buffer,
    indices: Buffer,
    at: int,
    start: int,
    out: Buffer,
    base: int,
    low: int,
    cells: int,
    inner: int,
    seen: Buffer,
    variant: Indexing,
) -> int:
    """Gather from `at` down, and return where an index is not among `cells` from `low` on."""
    if inner == 1:
        while at >= start and uint64(int64(indices[at]) - low) < uint64(cells):
            _take(x, base, int64(indices[at]) - low, out, at, seen, variant)
            at -= 1
        return at
    for first in range(at - at % inner, start - 1, -inner):
        while at >= first:
            cell = int64(indices[at]) - low
            if uint64(cell) >= uint64(cells):
                return at
            _take(x, base, cell * inner + at - first, out, at, seen, variant)
            at -= 1
    return at


def gather_band(
    task: int,
    scratch: Buffer,
    x: Buffer,
    indices: Buffer,
    survey: Buffer,
    out: Buffer,
    variant: Indexing,
) -> int:
    """Write the picks that read a band of `x`, last to first. The first band has invalid ones."""
    plan, report, seen = read_plan(scratch, IndexPlan), 0, region(scratch, 0)
    first, end, low, cells = owned(plan, task)
    inner = plan.planes.inner
    for plane in range(end - 1, first - 1, -1):
        base = (plane * plan.planes.cells + low) * inner
        if variant.last_only:
            clear(seen, 0, cells * inner)
        for chunk in range(plan.chunks - 1, -1, -1):
            start, at = chunk_of(plan, survey, plane, chunk, low, cells)
            while at > start:
                at, index = at - 1, int64(indices[at - 1])
                if uint64(index - low) < uint64(cells):
                    at = 1 + _take_while_owned(
                        x, indices, at, start, out, base, low, cells, inner, seen, variant
                    )
                elif low == 0 and uint64(index) >= uint64(plan.planes.cells):
                    out[at], report = 0, max(report, at + 1)
    return report
