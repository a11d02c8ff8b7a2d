"""Any window, an axis at a time, so that a result costs the sum of its window's sides.

A team of threads shares each window if there are too few to fill the GPU. If that is not enough,
several blocks each take a part, and a further sweep reduces the parts.
"""

import math
from typing import Any, NamedTuple

from ..._geometry.axes import Axis, overlap, whole_axis
from ..._geometry.rounding import ceil_div
from ..._geometry.spans import empty
from ..._geometry.windows import FIXED, Window
from .. import sizes
from ..numbers import Base, Build, base_of, indexing, scalar_type
from ..runtime.program import launch
from ..runtime.toolkit import cuda, device
from ..sizes import SWEEP_BLOCK, THREADS, WARP
from ..windows import Grid, axis_functions, cell_grid, window_grid
from .reductions import Arrays, Numbers, Reduction, companion_type, divisors


class Sweep(NamedTuple):
    """Reduces `(lines, sources, inner)` to `(lines, results, parts, inner)`."""

    teams: int
    inner: Base
    parts: Base
    results: Base
    sources: int
    axis: Axis
    members: Base  # of a team: a power of two
    slots: Base  # the teams of a block
    pitch: int  # what a step along the axis adds to an index
    grid: Grid  # of the last sweep's results
    numbers: Numbers


def _fetching(build: Build, reduction: Reduction, spreads: bool, is_first: bool) -> Any:
    narrow, work = indexing(build.wide).narrow, scalar_type(reduction.work)
    leaf, companion = reduction.steps(*build).leaf, companion_type(reduction, build.wide)
    is_paired, has_index = reduction.companion(build.wide) is not None, reduction.idempotent
    divisor = divisors(build.wide, reduction.shares, work)
    is_shared = spreads and reduction.shares < FIXED

    @device
    def state_at(source: Any, seconds: Any, at: int, cell: int) -> Any:
        second = companion(seconds[at]) if is_paired else companion(0)
        return work(source[at]), companion(second + cell) if has_index else second

    read = leaf if is_first else state_at

    @device
    def fetch(plan: Sweep, pointers: Any, line: Any, tap: int) -> Any:
        base, first = line
        place = narrow(first + tap * (plan.axis.shift if spreads else plan.axis.dilation))
        at = narrow(base + place * plan.inner.size)
        value, second = read(pointers[0], pointers[1], at, narrow(place * plan.pitch))
        return work(value / divisor(plan.axis, place)) if is_shared else value, second

    return fetch


def _sharing(build: Build, reduction: Reduction, spreads: bool, is_first: bool) -> Any:
    (narrow, _, split, _, _), work = indexing(build.wide), scalar_type(reduction.work)
    fetch, steps = _fetching(build, reduction, spreads, is_first), reduction.steps(*build)
    join, idempotent = steps.follow if is_first else steps.merge, reduction.idempotent
    companion = companion_type(reduction, build.wide)
    _, cells_in, windows_over, _ = axis_functions(build.wide)
    taps_of = windows_over if spreads else cells_in

    @device
    def share(plan: Sweep, pointers: Any, team: int, member: int) -> Any:
        """The state of one member's taps. They are taken in blocks, which keeps sums accurate."""
        rest, channel = split(team, plan.inner)
        rest, part = split(rest, plan.parts)
        rest, result = split(rest, plan.results)
        first, taps = taps_of(plan.axis, result)
        line = narrow(rest * plan.sources * plan.inner.size + channel), first
        tap, step = narrow(part * plan.members.size + member), plan.parts.size * plan.members.size
        state = work(0), companion(0)
        if idempotent or tap < taps:
            state = fetch(plan, pointers, line, min(tap, narrow(taps - 1)))
        tap = narrow(tap + step)
        while tap < taps:
            block = fetch(plan, pointers, line, tap)
            stop = narrow(min(tap + SWEEP_BLOCK * step, taps))
            tap = narrow(tap + step)
            while tap < stop:
                block = join(plan.numbers, block, fetch(plan, pointers, line, tap))
                tap = narrow(tap + step)
            state = join(plan.numbers, state, block)
        return state

    return share


def _kernel(
    build: Build, reduction: Reduction, spreads: bool, is_first: bool, is_last: bool
) -> Any:
    (narrow, unsigned, split, _, _), work = indexing(build.wide), scalar_type(reduction.work)
    share = _sharing(build, reduction, spreads, is_first)
    _, _, merge, finish = reduction.steps(*build)
    companion, locate = companion_type(reduction, build.wide), axis_functions(build.wide).locate
    is_paired = reduction.companion(build.wide) is not None

    @device
    def keep(numbers: Numbers, pointers: Any, at: int, state: Any, axes: Any, place: Any) -> None:
        pointers[3][at] = state[0]
        if is_paired:
            pointers[4][at] = state[1]

    write = finish if is_last else keep

    @cuda.jit(launch_bounds=(THREADS, 1))  # or else ptxas would spill to fit more blocks
    def kernel(plan: Sweep, a: Any, b: Any, c: Any, d: Any, e: Any) -> None:
        values, seconds = cuda.shared.array(THREADS, work), cuda.shared.array(THREADS, companion)
        me, state = unsigned(cuda.threadIdx.x), (work(0), companion(0))
        if plan.inner.size == 1:  # neighbours in memory are in one window
            (slot, member), spacing = split(me, plan.members), narrow(1)
        else:
            (member, slot), spacing = split(me, plan.slots), plan.slots.size
        team = narrow(narrow(cuda.blockIdx.x) * plan.slots.size + slot)
        half = plan.members.size >> 1
        if team < plan.teams:
            state = share(plan, (a, b), team, member)
        while half:
            if half <= member < 2 * half:
                values[me], seconds[me] = state
            cuda.syncthreads()
            if member < half:
                other = unsigned(me + half * spacing)
                state = merge(plan.numbers, state, (values[other], seconds[other]))
            half >>= 1
        if member == 0 and team < plan.teams:
            place = locate(team, plan.grid.inner, plan.grid.counts)[1:4]
            write(plan.numbers, (a, b, c, d, e), team, state, plan.grid.axes, place)

    return kernel


def _divide(teams: int, taps: int, inner: int, stride: int) -> tuple[int, int]:
    """The members of a team, and the parts of a window."""
    # Lone threads would not be coalesced if windows are far apart, nor large teams across channels.
    least = WARP if inner == 1 and stride >= 8 else 1
    members, most = 1, THREADS // min(1 << (inner - 1).bit_length(), WARP)
    while members < most and 4 * members < taps:
        is_accurate = taps <= members * SWEEP_BLOCK**2
        if teams * members >= sizes.BUSY_THREADS and members >= least and is_accurate:
            break
        members *= 2
    wanted = min(ceil_div(sizes.BUSY_THREADS, teams * members), taps // (4 * members))
    return members, max(wanted, ceil_div(taps, members * SWEEP_BLOCK**2))


def _is_identity(axis: Axis) -> bool:
    return (axis.kernel, axis.stride, axis.before, axis.windows) == (1, 1, 0, axis.size)


class _Stage(NamedTuple):
    lines: int
    inner: int
    axis: Axis
    spreads: bool
    pitch: int


def _stages(window: Window, spreads: bool, indexed: bool) -> list[_Stage]:
    """The axes that shrink most come first, so no stage holds more than the input or the result."""
    ends = [(a.windows, a.size) if spreads else (a.size, a.windows) for a in window.axes]
    shape, stages = [window.outer, *(end[0] for end in ends), window.inner], []
    swept = [
        n for n, a in enumerate(window.axes) if not _is_identity(a) or (indexed and a.size > 1)
    ]
    for number in sorted(swept or [2], key=lambda number: ends[number][1] / ends[number][0]):
        lines, inner = math.prod(shape[: number + 1]), math.prod(shape[number + 2 :])
        pitch = math.prod(axis.size for axis in window.axes[number + 1 :])
        stages.append(_Stage(lines, inner, window.axes[number], spreads, pitch))
        shape[number + 1] = ends[number][1]
    return stages


def run(
    window: Window, spreads: bool, reduction: Reduction, numbers: Numbers, arrays: Arrays
) -> None:
    stages = _stages(window, spreads, reduction.idempotent and arrays.companions is not None)
    grid = (cell_grid if spreads else window_grid)(window)
    inputs, is_first = arrays[:2], True
    while stages:
        lines, inner, axis, is_spread, pitch = stages.pop(0)
        sources, results = (axis.windows, axis.size) if is_spread else (axis.size, axis.windows)
        taps = overlap(axis) if is_spread else min(axis.kernel, axis.size)
        members, parts = _divide(lines * results * inner, taps, inner, sources // results)
        if parts > 1:
            stages.insert(0, _Stage(lines * results, inner, whole_axis(parts), False, 0))
        teams = lines * results * parts * inner
        outputs: Any = arrays[2:]
        if stages:
            dtypes = reduction.work, reduction.companion(window.planes.cells >= sizes.NARROW_NUMBER)
            outputs = None, *(None if d is None else empty((teams,), d) for d in dtypes)
        bases = base_of(inner), base_of(parts), base_of(results)
        team = base_of(members), base_of(THREADS // members)
        plan = Sweep(teams, *bases, sources, axis, *team, pitch, grid, numbers)
        flags = reduction, is_spread, is_first, not stages
        launch(_kernel, flags, teams * members, plan, *inputs, *outputs)
        inputs, is_first = outputs[1:], False
