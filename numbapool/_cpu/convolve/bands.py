"""Skip the taps that fall wholly on padding, by cutting a correlation into smaller ones.

A band of results keeps only the taps that some of them have on cells. A weight gradient is the
same with results and taps swapped: a band of taps keeps only the results that it needs.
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
from ..runtime.jobs import Job, Variant, read_plan
from ..runtime.program import launch
from ..simd.buffers import Buffer
from ..sizes import STREAM_CELLS, take_block

_MOST_KEPT = 0.88  # of an axis's products, if its bands are to be worth their launches

Band = tuple[range, range]  # its results, and its taps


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


def _cut_at(walk: Walk, *cuts: int) -> list[Band]:
    """A band that is all padding keeps one tap."""
    bands = []
    for low, high in itertools.pairwise(
        sorted({0, walk.results, *(n for n in cuts if 0 < n < walk.results)})
    ):
        first = min(taps_inside(walk, high - 1)[0], walk.taps - 1)
        bands.append((range(low, high), range(first, max(taps_inside(walk, low)[1], first + 1))))
    return bands


def _products(bands: list[Band]) -> int:
    return sum(len(results) * len(taps) for results, taps in bands)


def _bands(walk: Walk) -> list[Band]:
    (low, high), count = results_inside(walk), walk.results
    best = [(range(count), range(walk.taps))]
    for cuts in (
        (),
        (low, high),
        (low // 2, (high + count + 1) // 2),
        (count // 3, count - count // 3),
    ):
        if _products(bands := _cut_at(walk, *cuts)) < _MOST_KEPT * _products(best):
            best = bands
    return best


def _piece(problem: Correlation, bands: tuple[Band, ...]) -> Correlation:
    walks: list[Any] = []
    to, at = problem.result.at, problem.weights.at
    for walk, (results, taps) in zip(problem.walks, bands, strict=True):
        origin = walk.origin + results.start * walk.stride + taps.start * walk.dilation
        dilation = walk.dilation if len(taps) > 1 else 1
        walks.append(
            walk._replace(results=len(results), taps=len(taps), origin=origin, dilation=dilation)
        )
        to, at = to + results.start * walk.result_step, at + taps.start * walk.weight_step
    result, weights = problem.result._replace(at=to), problem.weights._replace(at=at)
    return problem._replace(walks=(walks[0], walks[1], walks[2]), result=result, weights=weights)


def pieces_of(problem: Correlation, weights: bool) -> list[Correlation]:
    """Between them they give every result once, or for `weights` every tap."""
    if repeats(problem.walks):
        return [problem]
    each = (
        [band[::-1] for band in _bands(_swapped(w))] if weights else _bands(w)
        for w in problem.walks
    )
    return [_piece(problem, bands) for bands in itertools.product(*each)]


def place_taps(task: int, scratch: Buffer, part: Buffer, out: Buffer, _: Variant) -> int:
    """Overwrite a box of taps, in some planes of a weight's gradient."""
    plan = read_plan(scratch, Placing)
    (_, first, count), size = take_block(task, plan.planes, plan.block), volume(plan.taps)
    steps, pitches = with_channels(size, row_major(plan.taps, 1)), plan.pitches
    copy_box(
        part,
        first * size,
        steps,
        out,
        plan.to + first * pitches[1],
        pitches,
        with_channels(count, plan.taps),
    )
    return 0


def place(piece: Correlation, pitch: int, part: Array, out: Array) -> None:
    """Put a piece's weight gradient in its place in the whole, whose planes are `pitch` apart."""
    (deep, down, across), block = piece.walks, ceil_div(STREAM_CELLS, taps_of(piece.walks))
    pitches = 0, pitch, deep.weight_step, down.weight_step, across.weight_step
    taps = deep.taps, down.taps, across.taps
    plan = Placing(out.size // pitch, block, taps, piece.weights.at, pitches)
    launch(
        place_taps,
        Job(ceil_div(plan.planes, block), 2 * part.size, precise(out.dtype)),
        plan,
        part,
        out,
    )
