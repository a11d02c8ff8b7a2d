"""A convolution, or one phase of its input gradient, as a correlation between strided arrays.

Layout, rank and direction all become steps here, so the kernels know none of them.
"""

from typing import NamedTuple, TypeAlias

from .._jit.compiler import inlined
from .arguments import Triple
from .axes import Axis, each_axis, sizes_of, windows_of
from .convolution import Conv, weight_steps
from .padding import ZEROS
from .rounding import ceil_div
from .shapes import volume


class Walk(NamedTuple):
    """Tap `t` of result `i` reads `origin + i * stride + t * dilation`, or padding."""

    size: int
    results: int
    taps: int
    origin: int
    stride: int
    dilation: int
    source_step: int
    result_step: int
    weight_step: int
    mode: int = ZEROS


Walks: TypeAlias = tuple[Walk, Walk, Walk]


class Side(NamedTuple):
    """Where an array starts, and its steps along the axes that are not spatial."""

    at: int
    image: int
    channel: int


class Weights(NamedTuple):
    at: int
    group: int
    filter: int
    channel: int


NO_TRANSFORMS, LOCAL_TRANSFORMS, ANY_TRANSFORMS = range(3)
_ALLOWED = {"direct": NO_TRANSFORMS, "auto": LOCAL_TRANSFORMS, "fast": ANY_TRANSFORMS}
_ALLOWED["tf32"] = _ALLOWED["auto"]


class Correlation(NamedTuple):
    batch: int
    groups: int
    channels: int
    filters: int
    walks: Walks
    source: Side
    result: Side
    weights: Weights
    bare: bool  # the groups share one filter and one bias
    transforms: int  # which are allowed
    kept: bool = False  # the weights are packed once for many calls
    is_rounded: bool = False  # results are stored less precisely than they are summed
    of_integers: bool = False  # the source is, so whole weights must give exact results


def side_of(conv: Conv, channels: int, sizes: Triple) -> tuple[Side, Triple]:
    cells, inner = volume(sizes), conv.groups * channels if conv.channels_last else 1
    side = Side(0, conv.groups * channels * cells, 1 if conv.channels_last else cells)
    return side, (sizes[1] * sizes[2] * inner, sizes[2] * inner, inner)


def _batched(
    conv: Conv,
    channels: int,
    filters: int,
    walks: Walks,
    source: Side,
    result: Side,
    weights: Weights,
) -> Correlation:
    """An unused depth axis takes the batch, so that one box can hold several small images."""
    batch, deep = conv.batch, walks[0]
    if deep.size == deep.results == deep.taps == 1 and deep.origin == 0:
        batch, deep = 1, Walk(batch, batch, 1, 0, 1, 1, source.image, result.image, 0)
    walks = deep, walks[1], walks[2]
    options = conv.bare, _ALLOWED[conv.algorithm]
    return Correlation(
        batch, conv.groups, channels, filters, walks, source, result, weights, *options
    )._replace(of_integers=conv.of_integers)


def walk_of(axis: Axis, source_step: int = 0, result_step: int = 0, weight_step: int = 0) -> Walk:
    dilation = axis.dilation if axis.kernel > 1 else 1
    return Walk(
        axis.size, axis.windows, axis.kernel, -axis.before, axis.stride, dilation,
        source_step, result_step, weight_step, axis.mode,
    )  # fmt: skip


def forward(conv: Conv) -> Correlation:
    source, steps = side_of(conv, conv.channels, sizes_of(conv.axes))
    result, pitches = side_of(conv, conv.filters, windows_of(conv.axes))
    (depth, channel, taps), own = weight_steps(conv), 0 if conv.bare else 1
    walks = each_axis(walk_of, conv.axes, steps, pitches, taps)
    weights = Weights(0, own * conv.filters * depth, depth, channel)
    return _batched(conv, conv.channels, conv.filters, walks, source, result, weights)


def _phase_counts(conv: Conv) -> Triple:
    deep, down, across = conv.axes
    return (
        min(deep.kernel, deep.period),
        min(down.kernel, down.period),
        min(across.kernel, across.period),
    )


def phase_count(conv: Conv) -> int:
    """Input cells a stride apart are reached by the same taps: they form a phase."""
    return volume(_phase_counts(conv))


def phases_cover(conv: Conv) -> bool:
    """Whether every input cell is in some phase. The others have no tap on them."""
    return _phase_counts(conv) == (conv.axes[0].stride, conv.axes[1].stride, conv.axes[2].stride)


def phase_walk(
    axis: Axis, tap: int, source_step: int, result_step: int, weight_step: int
) -> tuple[Walk, int, int]:
    """The walk of the phase whose first tap is `tap`, and where its results and weights start.

    Cell `first + i * stride` has tap `tap + j * period` of window `nearest + i - j * shift`.
    Counting `j` backwards makes that a correlation, with the weights flipped.
    """
    first = (tap * axis.dilation - axis.before) % axis.stride
    nearest = (first + axis.before - tap * axis.dilation) // axis.stride
    taps = ceil_div(axis.kernel - tap, axis.period)
    walk = Walk(
        axis.windows, max(ceil_div(axis.size - first, axis.stride), 0), taps,
        nearest - (taps - 1) * axis.shift, 1, axis.shift if taps > 1 else 1,
        source_step, axis.stride * result_step, -axis.period * weight_step,
    )  # fmt: skip
    return walk, first * result_step, (tap + (taps - 1) * axis.period) * weight_step


def backward(conv: Conv, phase: int) -> Correlation:
    """One phase of the input gradient, for zero padding. It may have no results."""
    source, steps = side_of(conv, conv.filters, windows_of(conv.axes))
    result, pitches = side_of(conv, conv.channels, sizes_of(conv.axes))
    (depth, channel, taps), counts = weight_steps(conv), _phase_counts(conv)
    rest, third = divmod(phase, counts[2])
    first, second = divmod(rest, counts[1])
    deep = phase_walk(conv.axes[0], first, steps[0], pitches[0], taps[0])
    down = phase_walk(conv.axes[1], second, steps[1], pitches[1], taps[1])
    across = phase_walk(conv.axes[2], third, steps[2], pitches[2], taps[2])
    result = Side(deep[1] + down[1] + across[1], result.image, result.channel)
    group = 0 if conv.bare else conv.filters * depth
    weights = Weights(deep[2] + down[2] + across[2], group, channel, depth)
    walks = deep[0], down[0], across[0]
    return _batched(conv, conv.filters, conv.channels, walks, source, result, weights)


@inlined
def reach(walk: Walk, results: int) -> int:
    """How far the last tap of some neighbouring results is from their first."""
    return (results - 1) * walk.stride + (walk.taps - 1) * walk.dilation


@inlined
def taps_inside(walk: Walk, result: int) -> tuple[int, int]:
    """The range of a result's taps that are not on padding. It may be empty or reversed."""
    start = walk.origin + result * walk.stride
    first, end = ceil_div(-start, walk.dilation), ceil_div(walk.size - start, walk.dilation)
    return max(first, 0), min(end, walk.taps)


@inlined
def results_inside(walk: Walk) -> tuple[int, int]:
    """Likewise of the results that have no tap on padding."""
    room = walk.size - walk.origin - reach(walk, 1)
    first, end = ceil_div(-walk.origin, walk.stride), ceil_div(room, walk.stride)
    return max(first, 0), min(end, walk.results)


def is_inside(walk: Walk) -> bool:
    return results_inside(walk) == (0, walk.results)


def merged(problem: Correlation) -> Correlation:
    """With axes of one tap that continue each other joined, so that boxes can end anywhere."""
    walks, unit = [*problem.walks], Walk(1, 1, 1, 0, 1, 1, 0, 0, 0)
    for number in 1, 0:
        outer, inner = walks[number], walks[2]
        plain = (w[:5] == (w.size, w.size, 1, 0, 1) for w in (outer, inner))
        steps = inner.size * inner.source_step, inner.size * inner.result_step
        if not all(plain) or (outer.source_step, outer.result_step) != steps:
            break
        size = outer.size * inner.size
        walks[number], walks[2] = unit, inner._replace(size=size, results=size)
    return problem._replace(walks=(walks[0], walks[1], walks[2]))


def phases_of(conv: Conv) -> list[Correlation]:
    """Those that have results."""
    phases = (backward(conv, phase) for phase in range(phase_count(conv)))
    return [problem for problem in phases if volume(results_of(problem.walks))]


@inlined
def taps_of(walks: Walks) -> int:
    return walks[0].taps * walks[1].taps * walks[2].taps


def results_of(walks: Walks) -> Triple:
    return walks[0].results, walks[1].results, walks[2].results
