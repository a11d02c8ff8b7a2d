"""Skip the taps that fall wholly on padding, by cutting a correlation into smaller ones.

A zone of results keeps only the taps that some of them have on cells. A weight gradient is the
same with results and taps swapped: a zone of taps keeps only the results that it needs.
"""

import itertools
from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Triple
from ..._geometry.correlation import Correlation, Walk, results_inside, taps_inside, taps_of
from ..._geometry.dtypes import precise
from ..._geometry.padding import repeats
from ..._geometry.rounding import ceil_div
from ..._geometry.shapes import volume
from ..memory.copy import Five, copy_box, row_major, with_channels
from ..runtime.jobs import Job, read_plan
from ..runtime.program import launch
from ..simd.buffers import Buffer
from ..sizes import STREAM_CELLS, take_block

# Of an axis's products, for zones to be costed at all. Near this they win or lose up to 30%.
_MOST_KEPT = 0.88

Zone = tuple[range, range]  # its results, and its taps


class Placing(NamedTuple):
    planes: int
    block: int
    taps: Triple
    to: int
    pitches: Five


def _swapped(walk: Walk) -> Walk:
    return walk._replace(
        results=walk.taps, taps=walk.results, stride=walk.dilation, dilation=walk.stride
    )


def _cut_at(walk: Walk, *cuts: int) -> list[Zone]:
    """A zone that is all padding keeps one tap."""
    zones = []
    for low, high in itertools.pairwise(
        sorted({0, walk.results, *(n for n in cuts if 0 < n < walk.results)})
    ):
        first = min(taps_inside(walk, high - 1)[0], walk.taps - 1)
        zones.append((range(low, high), range(first, max(taps_inside(walk, low)[1], first + 1))))
    return zones


def _products(zones: list[Zone]) -> int:
    return sum(len(results) * len(taps) for results, taps in zones)


def _zones(walk: Walk) -> list[Zone]:
    (low, high), count = results_inside(walk), walk.results
    best = [(range(count), range(walk.taps))]
    halfway, thirds = (low // 2, (high + count + 1) // 2), (count // 3, count - count // 3)
    for cuts in (), (low, high), halfway, thirds:
        if _products(zones := _cut_at(walk, *cuts)) < _MOST_KEPT * _products(best):
            best = zones
    return best


def _narrowed(problem: Correlation, zones: tuple[Zone, ...]) -> Correlation:
    walks: list[Any] = []
    to, at = problem.result.at, problem.weights.at
    for walk, (results, taps) in zip(problem.walks, zones, strict=True):
        origin = walk.origin + results.start * walk.stride + taps.start * walk.dilation
        dilation = walk.dilation if len(taps) > 1 else 1
        walks.append(
            walk._replace(results=len(results), taps=len(taps), origin=origin, dilation=dilation)
        )
        to, at = to + results.start * walk.result_step, at + taps.start * walk.weight_step
    result, weights = problem.result._replace(at=to), problem.weights._replace(at=at)
    return problem._replace(walks=(walks[0], walks[1], walks[2]), result=result, weights=weights)


def zones_of(problem: Correlation, weights: bool) -> list[Correlation]:
    """Between them they give every result once, or for `weights` every tap."""
    if repeats(problem.walks):
        return [problem]
    each = (
        [zone[::-1] for zone in _zones(_swapped(w))] if weights else _zones(w)
        for w in problem.walks
    )
    return [_narrowed(problem, zones) for zones in itertools.product(*each)]


def place_taps(task: int, scratch: Buffer, part: Buffer, out: Buffer) -> int:
    """Overwrite a box of taps, in some planes of a weight's gradient."""
    plan = read_plan(scratch, Placing)
    (_, first, count), size = take_block(task, plan.planes, plan.block), volume(plan.taps)
    steps, pitches = with_channels(size, row_major(plan.taps, 1)), plan.pitches
    to, trips = plan.to + first * pitches[1], with_channels(count, plan.taps)
    copy_box(part, first * size, steps, out, to, pitches, trips)
    return 0


def place(zone: Correlation, pitch: int, part: Array, out: Array) -> None:
    """Put a zone's weight gradient in its place in the whole, whose planes are `pitch` apart."""
    (deep, down, across), block = zone.walks, ceil_div(STREAM_CELLS, taps_of(zone.walks))
    pitches = 0, pitch, deep.weight_step, down.weight_step, across.weight_step
    taps = deep.taps, down.taps, across.taps
    plan = Placing(out.size // pitch, block, taps, zone.weights.at, pitches)
    job = Job(ceil_div(plan.planes, block), 2 * part.size, precise(out.dtype))
    launch(place_taps, job, plan, part, out)
