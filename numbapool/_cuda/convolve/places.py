"""What both matrix products share: their plan, and where a pixel or a tap is.

Forward, the rows of the product are pixels and its terms are taps; for the weight gradient they
swap. Its columns are filters. A source cell is at the sum of a pixel's place and a tap's, if that
is inside the source. A place is `(source offset, d, h, w, own offset)`; the own offset is in the
result or in the weight.
"""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

from ..._geometry.correlation import Correlation
from ..._geometry.rounding import ceil_div
from ..numbers import Base, base_of, indexing
from ..runtime.toolkit import cuda, device


class Numbering(NamedTuple):
    """Taps are numbered so that neighbours are close in the source."""

    results: tuple[Base, ...]
    taps: tuple[Base, ...]
    interleaved: Base  # the channels, if they are last, or else 1
    together: Base  # the terms that neighbouring threads load, before they go on to the next row
    reach: int


class Steps(NamedTuple):
    first: int  # where an operand starts, or the step from one part's sums to the next
    group: int
    filter: int


class Product(NamedTuple):
    problem: Correlation
    numbering: Numbering
    rows: int
    terms: int
    parts: int
    part_terms: int
    operand: Steps  # the weight, or for its gradient `grad`
    result: Steps
    rows_adjacent: bool  # in the result, so neighbouring threads write neighbouring rows
    biased: bool = False
    bounds: tuple[Any, Any] = 0, 0


def best_height(rows: int, heights: Iterable[int]) -> int:
    """Of a tile. Besides its rows, each loads the other operand, which costs about 24 rows."""
    return min(heights, key=lambda height: ceil_div(rows, height) * (height + 24))


def reach_of(problem: Correlation) -> int:
    """A bound on offsets in one image, on padding and past a last tile too. It picks the route."""
    ends = (
        abs(w.origin) + (w.results + 8) * w.stride + (w.taps + 8) * w.dilation
        for w in problem.walks
    )
    return sum(end * walk.source_step for end, walk in zip(ends, problem.walks, strict=True))


def numbering_of(problem: Correlation, together: int) -> Numbering:
    results, taps = zip(
        *((base_of(w.results), base_of(w.taps)) for w in problem.walks), strict=True
    )
    interleaved = base_of(problem.channels if problem.source.channel == 1 else 1)
    return Numbering(results, taps, interleaved, base_of(together), reach_of(problem))


class Places(NamedTuple):
    pixel: Any
    tap: Any
    inside: Any
    corner: Any


@functools.cache
def places(wide: bool) -> Places:
    narrow, _, split, divide, within = indexing(wide)

    @device
    def digits(number: int, bases: Any) -> Any:
        rest, k = split(number, bases[2])
        rest, j = split(rest, bases[1])
        rest, i = split(rest, bases[0])
        return rest, i, j, k

    @device
    def offset(problem: Correlation, d: int, h: int, w: int) -> int:
        deep, down, across = problem.walks
        return d * deep.source_step + h * down.source_step + w * across.source_step

    @device
    def pixel(problem: Correlation, numbering: Numbering, number: int) -> Any:
        (deep, down, across), (image, i, j, k) = problem.walks, digits(number, numbering.results)
        d, h = narrow(deep.origin + i * deep.stride), narrow(down.origin + j * down.stride)
        w = narrow(across.origin + k * across.stride)
        at = image * problem.source.image + offset(problem, d, h, w)
        own = i * deep.result_step + j * down.result_step + k * across.result_step
        return narrow(at), d, h, w, narrow(problem.result.at + image * problem.result.image + own)

    @device
    def tap(problem: Correlation, numbering: Numbering, number: int) -> Any:
        rest, fast = split(number, numbering.interleaved)
        (deep, down, across), (slow, i, j, k) = problem.walks, digits(rest, numbering.taps)
        d, h, w = narrow(i * deep.dilation), narrow(j * down.dilation), narrow(k * across.dilation)
        at = (fast + slow) * problem.source.channel + offset(problem, d, h, w)
        own = i * deep.weight_step + j * down.weight_step + k * across.weight_step
        return narrow(at), d, h, w, narrow((fast + slow) * problem.weights.channel + own)

    @device
    def inside(problem: Correlation, d: int, h: int, w: int) -> bool:
        deep, down, across = problem.walks
        return within(d, deep.size) & within(h, down.size) & within(w, across.size)

    @device
    def corner(plan: Product, height: int, width: int) -> Any:
        """This block's part, group, first row and first column."""
        rest, column = divide(cuda.blockIdx.x, (plan.problem.filters + width - 1) // width)
        rest, row = divide(rest, (plan.rows + height - 1) // height)
        group, part = divide(rest, plan.parts)
        return part, group, narrow(row * height), narrow(column * width)

    return Places(pixel, tap, inside, corner)
