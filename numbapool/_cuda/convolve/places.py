"""Where a pixel or a tap is. A source cell is at the sum of the two, if that is inside the source.

Each is `(source offset, own offset, d, h, w)`; the own offset is in the result or in the weight.
"""

import functools
from typing import Any, NamedTuple

from ..._geometry.correlation import Correlation
from ..numbers import indexing
from ..runtime.toolkit import device


class Places(NamedTuple):
    pixel: Any
    tap: Any
    inside: Any


@functools.cache
def places(wide: bool) -> Places:
    narrow, split, _ = indexing(wide)

    @device
    def pixel(problem: Correlation, number: int) -> Any:
        deep, down, across = problem.walks
        rest, k = split(number, across.results)
        rest, j = split(rest, down.results)
        image, i = (narrow(0), rest) if problem.batch == 1 else split(rest, deep.results)
        d, h = narrow(deep.origin + i * deep.stride), narrow(down.origin + j * down.stride)
        w = narrow(across.origin + k * across.stride)
        at = (
            image * problem.source.image
            + d * deep.source_step
            + h * down.source_step
            + w * across.source_step
        )
        own = (
            image * problem.result.image
            + i * deep.result_step
            + j * down.result_step
            + k * across.result_step
        )
        return narrow(at), narrow(problem.result.at + own), d, h, w

    @device
    def tap(problem: Correlation, number: int) -> Any:
        """Taps are numbered so that neighbours are close in the source."""
        deep, down, across = problem.walks
        if problem.source.channel == 1:
            rest, channel = split(number, problem.channels)
        else:
            channel, rest = split(number, deep.taps * down.taps * across.taps)
        rest, k = split(rest, across.taps)
        i, j = (narrow(0), rest) if deep.taps == 1 else split(rest, down.taps)
        d, h, w = narrow(i * deep.dilation), narrow(j * down.dilation), narrow(k * across.dilation)
        at = (
            channel * problem.source.channel
            + d * deep.source_step
            + h * down.source_step
            + w * across.source_step
        )
        own = (
            channel * problem.weights.channel
            + i * deep.weight_step
            + j * down.weight_step
            + k * across.weight_step
        )
        return narrow(at), narrow(own), d, h, w

    @device
    def inside(problem: Correlation, d: int, h: int, w: int) -> bool:
        deep, down, across = problem.walks
        d, h, w = narrow(d), narrow(h), narrow(w)
        return (
            (d >= 0) & (d < deep.size) & (h >= 0) & (h < down.size) & (w >= 0) & (w < across.size)
        )

    return Places(pixel, tap, inside)
